use crate::*;
use proptest::prelude::*;
use unmaze_abi::turns::{
    Step,
    StepKind::{self, *},
    Turn,
};

const WORD: u64 = 0x1000;
const LOCK: u64 = 0x2000;

/// Thread 0 creates thread 1, which begins before its first step. Each step has a place of its own.
fn run(steps: &[(u16, StepKind, u64)]) -> Run {
    let (before, after) = steps.split_at(steps.iter().position(|step| step.0 == 1).unwrap_or(steps.len()));
    let all = [&[(0, Create, 1)], before, &[(1, Begin, 0)], after].concat();
    let step = |(place, (thread, kind, address)): (u64, (u16, StepKind, u64))| Step {
        kind: kind as u8,
        bytes: 4,
        thread,
        address,
        place,
        ..Step::default()
    };
    Run::new(&(0..).zip(all).map(step).collect::<Vec<_>>())
}

#[test]
fn a_racing_step_is_moved_before_or_right_behind_its_rival() {
    let run = run(&[(0, Load, WORD), (0, Store, WORD), (1, Load, WORD)]);
    let [pair] = pairs(&run)[..] else { panic!("two loads do not conflict") };
    assert!(pair.is_unguarded);
    assert_eq!(Way::ALL.map(|way| pair.schedule(&run, way).unwrap()), ["0:1 1:2 0:1", "0:1 1:3", "0:2 1:3"]);
}

#[test]
fn steps_that_wait_for_each_other_are_no_pair() {
    for (first, second) in [((1, End, 0), (0, Join, 1)), ((1, Notify, 7), (0, Wake, 7)), ((1, Arrive, 7), (0, Wake, 7))]
    {
        assert_eq!(pairs(&run(&[(1, Store, WORD), first, second, (0, Store, WORD)])), []);
        assert_eq!(pairs(&run(&[(1, Store, WORD), first, (0, Store, WORD), second])).len(), 1);
    }
}

#[test]
fn under_a_common_lock_whole_sections_move() {
    let section = |thread| [(thread, Acquire, LOCK), (thread, Store, WORD), (thread, Release, LOCK)];
    let run = run(&[section(0), section(1)].concat());
    let [locks, accesses] = pairs(&run)[..] else { panic!("one pair of each") };
    assert!(!locks.is_unguarded && !accesses.is_unguarded);
    assert_eq!(accesses.schedule(&run, Way::Swap).unwrap(), "1:4 0:1");
    let window = Window::of(&run);
    assert_eq!((window.steps.len(), window.exclusions.len(), window.cells.len(), window.leaders.len()), (8, 1, 1, 4));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_log_gives_schedules_that_parse_and_a_window_that_the_run_itself_obeys(
        log in prop::collection::vec((0..15u8, 0..4u16, 0..4u64, 0..6u64, 0..9u8), 0..400)
    ) {
        let step = |&(kind, thread, address, place, bytes)| Step { kind, thread, address, place, bytes, ..Step::default() };
        let run = Run::new(&log.iter().map(step).collect::<Vec<_>>());
        for schedule in pairs(&run).iter().flat_map(|pair| Way::ALL.map(|way| pair.schedule(&run, way))) {
            prop_assert!(Turn::is_schedule(schedule.unwrap().as_bytes()));
        }
        let window = Window::of(&run);
        for (first, second) in &window.orders {
            prop_assert!(first < second && window.steps.contains(first) && window.steps.contains(second));
        }
        for end in window.exclusions.iter().flat_map(|(one, other)| [one.end, other.end]).flatten() {
            prop_assert!(window.steps.contains(&end));
        }
    }
}
