//! Outcomes, and the state through failed writes, kills and damage.

use super::*;
use crate::{
    admission::Flaw,
    ledger::{RESERVED_BYTES, STATE},
    state::{End, Fault},
};

fn with_pending(count: u32) -> Ledger<Memory> {
    let mut ledger = open(Memory::default()).unwrap();
    round(&mut ledger, (1..=count).map(|seconds| plan(json!({ "seconds": seconds })))).unwrap();
    ledger
}

#[test]
fn each_class_comes_from_replay_alone() {
    let mut ledger = with_pending(5);
    finish(&mut ledger, vec![replay(&[], &[MAIN, side(20)])]).unwrap();
    finish(&mut ledger, vec![replay(&[PARSE, side(10)], &[MAIN])]).unwrap();
    finish(&mut ledger, vec![replay(&[PARSE], &[]), replay(&[PARSE, side(11)], &[])]).unwrap();
    finish(&mut ledger, vec![replay(&[PARSE, side(11)], &[side(21)])]).unwrap();
    finish(&mut ledger, Vec::new()).unwrap();
    use Class::*;
    let expected = [(NotReached, 1), (NewReach, 2), (IncreasedTargetCoverage, 1), (ReachedNoGain, 1), (NotReached, 0)];
    assert_eq!(classes(&ledger), expected);
    assert!(ledger.state().outcomes().take(4).all(|(_, outcome)| outcome.kept.len() == 1));

    let of_nothing = report(Digest::default(), &[]);
    let unrunnable = report(Digest::default(), &[replay(&[PARSE], &[])]);
    for report in [Report { ending: Ending::Failed, ..of_nothing }, unrunnable] {
        let outcome = report.judge(PARSE, &[], 0, &mut corpus()).unwrap();
        assert_eq!((outcome.class, outcome.gain(), outcome.class.is_reach()), (Unverified, 0, false));
    }
}

#[test]
fn of_two_workers_that_finish_together_with_the_same_gain_only_one_gets_it() {
    let mut ledger = with_pending(2);
    let replays = vec![replay(&[PARSE, side(10)], &[])];
    (0..2).for_each(|_| finish(&mut ledger, replays.clone()).unwrap());
    assert_eq!(classes(&ledger), [(Class::NewReach, 2), (Class::ReachedNoGain, 0)]);
}

#[test]
fn what_the_campaign_found_meanwhile_earns_nothing_and_coverage_never_shrinks() {
    let (mut ledger, replays, mut grown) = (with_pending(1), vec![replay(&[PARSE], &[])], corpus());
    grown.add(PARSE);
    let id = ledger.state().plans[0].id;
    ledger.record(&grown, (id, 0), Ok((report(id, &replays), replays)), |_, _| Ok(())).unwrap();
    assert_eq!(classes(&ledger), [(Class::ReachedNoGain, 0)]);
    ledger.advance(&Snapshot::default()).unwrap();
    assert_eq!((ledger.coverage(), ledger.state().coverage), (&grown, Digest::of(grown.bytes())));
}

#[test]
fn a_false_report_is_rejected_and_its_plan_stays_pending_until_the_third() {
    let (mut ledger, replays) = (with_pending(1), vec![replay(&[], &[side(20)])]);
    let id = ledger.state().plans[0].id;
    let honest = serde_json::to_string(&report(id, &replays)).unwrap();
    let boast = serde_json::to_string(&Report { entering: Some(replays[0].input), ..report(id, &replays) }).unwrap();
    let of_another = honest.replace(&id.to_string(), &Digest::default().to_string());
    for text in [boast, honest.replacen('{', r#"{"class":"new-reach","#, 1), of_another] {
        assert_eq!(ledger.state().pending().count(), 1);
        let run = Report::read(text.as_bytes(), id).map(|report| (report, replays.clone()));
        ledger.record(&corpus(), (id, 0), run, |_, _| Ok(())).unwrap();
    }
    let flaws: Vec<_> = ledger.state().rejections.iter().map(|rejected| rejected.flaw).collect();
    assert_eq!(flaws, [Flaw::Contradiction, Flaw::UnknownField, Flaw::Contradiction]);
    assert_eq!((classes(&ledger), ledger.coverage()), (vec![(Class::Unverified, 0)], &corpus()));
}

#[test]
fn a_fingerprint_is_never_admitted_twice_and_a_round_without_a_plan_is_the_last() {
    let mut ledger = open(Memory::default()).unwrap();
    round(&mut ledger, [plan(json!({})), plan(json!({ "rationale": "again" }))]).unwrap();
    assert_eq!(ledger.state().end, None);
    let mut ledger = open(ledger.disk).unwrap();
    round(&mut ledger, [plan(json!({}))]).unwrap();
    let state = ledger.state();
    assert_eq!((state.plans.len(), state.end), (1, Some(End::NothingAdmitted)));
    assert!(state.rejections.iter().map(|it| (it.round, it.flaw)).eq([(1, Flaw::Duplicate), (2, Flaw::Duplicate)]));
    ledger.resume().unwrap();
    assert_eq!(ledger.state().end, None);
}

/// Admits two plans unless they are there, and runs those that are pending.
fn carry_on(ledger: &mut Ledger<Memory>) -> Result<(), StoreError> {
    ledger.resume()?;
    if ledger.state().rounds == 0 {
        round(ledger, [1, 2].map(|seconds| plan(json!({ "seconds": seconds }))))?;
    }
    while ledger.state().pending().next().is_some() {
        finish(ledger, vec![replay(&[PARSE, side(10)], &[])])?;
    }
    ledger.advance(&corpus())
}

#[test]
fn after_a_failed_write_or_a_kill_at_any_step_a_restart_comes_to_the_same_end() {
    let mut whole = open(Memory { steps_left: Some(1000), ..Memory::default() }).unwrap();
    carry_on(&mut whole).unwrap();
    let steps = 1000 - whole.disk.steps_left.unwrap();
    assert!(steps > 10);
    for step in 0..steps {
        let mut broken = open(Memory { steps_left: Some(step), ..Memory::default() }).unwrap();
        assert!(carry_on(&mut broken).is_err());
        let mut restarted = open(Memory { steps_left: None, ..broken.disk.clone() }).unwrap();
        assert_eq!((restarted.state(), restarted.coverage()), (broken.state(), broken.coverage()), "step {step}");
        let mut kept = restarted.state().outcomes().flat_map(|(_, outcome)| outcome.kept.clone());
        assert!(kept.all(|input| restarted.disk.files.contains_key(&input.to_string())));
        drop(kept);
        carry_on(&mut restarted).unwrap();
        assert_eq!(restarted.state(), whole.state(), "step {step}");
    }
}

#[test]
fn a_full_history_stops_the_planning_and_loses_nothing() {
    let mut ledger = Ledger::open(Memory::default(), Binding::default(), 2 * RESERVED_BYTES + 4096).unwrap();
    let mut admitted = 0;
    while ledger.state().end.is_none() {
        round(&mut ledger, [plan(json!({ "seconds": admitted + 1 }))]).unwrap();
        if ledger.state().pending().next().is_some() {
            finish(&mut ledger, Vec::new()).unwrap();
            admitted += 1;
        }
    }
    let mut ledger = open(ledger.disk).unwrap();
    ledger.resume().unwrap();
    assert!(admitted > 1);
    assert_eq!((ledger.state().end, classes(&ledger).len()), (Some(End::HistoryFull), admitted));
}

#[test]
fn a_foreign_or_damaged_state_is_refused() {
    let mut ledger = open(Memory::default()).unwrap();
    carry_on(&mut ledger).unwrap();
    let fault = |disk, binding| match Ledger::open(disk, binding, MAX_STATE_BYTES) {
        Err(PlannerError::State { fault, .. }) => fault,
        _ => panic!("it was not refused"),
    };
    let (disk, other, own) = (ledger.disk, Digest::of("other"), Binding::default());
    assert_eq!(fault(disk.clone(), Binding { program: other, ..own }), Fault::OtherProgram);
    assert_eq!(fault(disk.clone(), Binding { arguments: other, ..own }), Fault::OtherArguments);
    let edited = |start: &str, from: &str, to: &str| {
        let mut disk = disk.clone();
        let (_, file) = disk.files.iter_mut().find(|(name, _)| name.starts_with(start)).unwrap();
        *file = String::from_utf8_lossy(file).replacen(from, to, 1).into_bytes();
        fault(disk, own)
    };
    assert_eq!(edited(STATE, r#""version":1"#, r#""version":2,"more":1"#), Fault::TooNew);
    for (file, from, to) in [
        (STATE, r#""seconds":1"#, r#""seconds":9"#),
        (STATE, r#""rounds":1"#, r#""rounds":0"#),
        (STATE, r#""rounds":1"#, r#""rounds":1,"more":1"#),
        (STATE, "reached-no-gain", "new-reach"),
        (STATE, r#""new_branches":1"#, r#""new_branches":50"#),
        (STATE, "}", ""),
        ("coverage-", "a.1", "b.1"),
    ] {
        assert!(matches!(edited(file, from, to), Fault::Damaged(_)), "{to}");
    }
}

#[test]
fn the_state_of_0_1_is_read_whole() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../unmaze/tests/stored/0.1/campaign/out/unmaze/plans");
    let read = |name: &str| std::fs::read(format!("{folder}/{name}")).unwrap();
    let plain: Value = serde_json::from_slice(&read(STATE)).unwrap();
    let binding = serde_json::from_value(plain["binding"].clone()).unwrap();
    let state = crate::state::State::read(&read(STATE), binding).unwrap();
    state.read_coverage(&read(&format!("coverage-{}.json", state.coverage))).unwrap();
    assert_eq!(state.outcomes().count(), plain["plans"].as_array().unwrap().len());
    assert!(!state.plans.is_empty() && !state.rejections.is_empty());
}
