//! Simulated campaigns, in which each step's chance of a find is known.

use super::*;
use crate::Shares;

const NAMES: [&str; 4] = ["mutate", "concolic", "focus", "sampling"];
const SHARES: [(f64, f64); 4] = [(0.3, 1.0), (0.08, 0.6), (0.03, 0.5), (0.03, 0.5)];
const STEP: Duration = Duration::from_millis(3);

fn share(technique: usize) -> Share {
    Share { floor: SHARES[technique].0, ceiling: SHARES[technique].1 }
}

fn bandit(has_controller: bool, prior: &Prior) -> Bandit<usize> {
    let contender =
        |technique| Contender { technique, name: NAMES[technique], share: share(technique), is_solving: technique > 0 };
    let settings = BanditSettings { seed: 1, worker: 0, workers: 1, has_controller };
    Bandit::new((0..NAMES.len()).map(contender), settings, prior)
}

/// The part of the steps that each technique gets, when a step of each finds an edge with these chances.
fn parts(bandit: &mut Bandit<usize>, chances: [f64; 4], steps: u32) -> [f64; 4] {
    let (mut random, mut parts) = (fastrand::Rng::with_seed(2), [0.0; 4]);
    for _ in 0..steps {
        let chosen = bandit.choose(|_| Some(Offer::default())).unwrap();
        let finds = random.f64() < chances[chosen];
        bandit.charge(STEP, finds.into());
        finds.then(|| bandit.note_new_edge());
        parts[chosen] += 1.0 / f64::from(steps);
    }
    parts
}

#[test]
fn solver_focus_and_sampling_each_earn_their_own_time() {
    for paying in 1..4 {
        let chances = std::array::from_fn(|technique| if technique == paying { 0.5 } else { 0.01 });
        let parts = parts(&mut bandit(true, &Prior::default()), chances, 5000);
        assert!(parts[paying] > 0.4, "{parts:?}");
        assert!((1..4).all(|other| other == paying || (0.02..0.13).contains(&parts[other])), "{parts:?}");
    }
}

#[test]
fn the_gain_of_descendants_counts_for_the_technique_that_is_credited() {
    let mut bandit = bandit(false, &Prior::default());
    let mut sums = [0.0; 4];
    for _ in 0..200 {
        bandit.credit(2, 1.0);
        sums.iter_mut().zip(parts(&mut bandit, [0.1, 0.0, 0.0, 0.0], 20)).for_each(|(sum, part)| *sum += part);
    }
    assert!(sums[2] > 2.0 * sums[3], "{sums:?}");
}

#[test]
fn the_controller_takes_barren_solving_below_its_floors_until_the_search_stalls() {
    let chances = [0.3, 0.0, 0.0, 0.0];
    let (mut free, mut held) = (bandit(false, &Prior::default()), bandit(true, &Prior::default()));
    let (without, with) = (1.0 - parts(&mut free, chances, 5000)[0], 1.0 - parts(&mut held, chances, 5000)[0]);
    assert!(with < 0.75 * without && held.stance() == Stance::Low, "{with} {without}");

    parts(&mut held, [0.0; 4], 1000);
    let stalled = parts(&mut held, [0.0; 4], 3000);
    assert!(held.is_stalled() && held.stance() == Stance::Even);
    assert!(stalled[0] > 0.3 && stalled[1..].iter().all(|&part| part > 0.1), "{stalled:?}");
}

/// Solving pays only on small inputs, and they come and go faster than a mean over time can follow.
#[test]
fn knowing_the_next_input_beats_shares_by_recent_yield() {
    let offer = |step: u32| Offer { length: if (step / 40).is_multiple_of(2) { 4 } else { 8000 }, ..Offer::default() };
    let gain = |technique, step| [0.1, if offer(step).length < 100 { 0.5 } else { 0.0 }, 0.0, 0.0][technique];
    let (mut bandit, mut shares) = (bandit(false, &Prior::default()), Shares::new((0..4).map(|it| (it, share(it)))));
    let (mut by_bandit, mut by_shares): (f64, f64) = (0.0, 0.0);
    for step in 0..20_000 {
        let chosen = bandit.choose(|_| Some(offer(step))).unwrap();
        bandit.charge(STEP, gain(chosen, step));
        bandit.note_new_edge();
        by_bandit += gain(chosen, step);
        let chosen = shares.choose(|_| true).unwrap();
        shares.charge(chosen, STEP, gain(chosen, step));
        by_shares += gain(chosen, step);
    }
    assert!(by_bandit > 1.2 * by_shares, "{by_bandit} {by_shares}");
}

#[test]
fn short_steps_fill_a_slice_and_a_technique_without_work_gets_none() {
    let mut bandit = bandit(true, &Prior::default());
    assert_eq!(bandit.choose(|_| None), None);
    let mut step = |ready: &[usize]| {
        let chosen = bandit.choose(|technique| ready.contains(&technique).then(Offer::default));
        bandit.charge(Duration::from_millis(1), 0.0);
        chosen.unwrap()
    };
    assert_eq!([(); 7].map(|()| step(&[1, 2, 3])), [1, 1, 1, 2, 2, 2, 3]);
    assert!((0..100).all(|_| step(&[0, 2]) % 2 == 0));
}

#[test]
fn the_log_repeats_thins_out_and_holds_whole_distributions() {
    let log = || {
        let mut bandit = bandit(true, &Prior::default());
        parts(&mut bandit, [0.1, 0.2, 0.0, 0.0], 33_000);
        bandit.take_decisions()
    };
    let decisions = log();
    assert!(decisions == log() && (5000..6500).contains(&decisions.len()), "{}", decisions.len());
    for decision in decisions {
        assert!((decision.choices.iter().map(|choice| choice.probability).sum::<f64>() - 1.0).abs() < 1e-5);
        assert!(decision.gain == 0.0 || NAMES[..2].contains(&decision.choices[decision.chosen].technique.as_str()));
    }
}

#[test]
fn a_prior_gives_the_next_campaign_a_head_start() {
    let (mut first, mut prior) = (bandit(false, &Prior::default()), Prior::default());
    parts(&mut first, [0.01, 0.0, 0.0, 0.5], 3000);
    first.save(&mut prior);
    let prior = Prior::mean(&[prior]);
    assert_eq!(prior.check(), Ok(()));
    let [cold, warm] = [Prior::default(), prior].map(|prior| parts(&mut bandit(false, &prior), [0.0; 4], 150)[3]);
    assert!(warm > 2.0 * cold, "{warm} {cold}");
}
