//! The order in which the built-in planner tries things.

use super::*;
use crate::{builtin::Planner, plan::Profile};
use unmaze_mutate::Random;
use unmaze_store::Cause;

fn for_harness() -> Frontier {
    let mut frontier = frontier();
    frontier.limits.arguments = false;
    frontier
}

/// All that it plans for `parse`, if each run has these outputs.
fn plans_until_none_is_left(replays: &[Replay]) -> Vec<Plan> {
    let (mut ledger, mut frontier) = (open(Memory::default()).unwrap(), for_harness());
    frontier.offers.truncate(1);
    frontier.offers[0].aim.function = MAIN;
    while let Some(plan) = (Planner { frontier: &frontier, state: ledger.state(), seconds: 2 }).plans(1).pop() {
        ledger
            .open_round(&corpus(), vec![Proposal { origin: Origin::BuiltIn, plan, frontier: &frontier }], true)
            .unwrap();
        finish(&mut ledger, replays.into()).unwrap();
    }
    assert!(ledger.state().rejections.is_empty());
    ledger.state().plans.iter().map(|record| record.plan.clone()).collect()
}

#[test]
fn it_starts_from_the_entry_and_then_takes_witnesses_and_profiles_in_turn() {
    let plans = plans_until_none_is_left(&[]);
    let (one, two) = (Some(Digest::of("one")), Some(Digest::of("two")));
    assert_eq!(plans.iter().take(3).map(|plan| plan.witness).collect::<Vec<_>>(), [None, one, two]);
    assert_eq!(plans.iter().take(3).map(|plan| plan.profile).collect::<Vec<_>>(), Profile::ALL);
    assert!(plans[1..7].iter().all(|plan| plan.mode == Mode::WitnessGuided) && plans.len() == 9);
    let after_reaching = plans_until_none_is_left(&[replay(&[MAIN], &[])]);
    assert!(after_reaching[1..7].iter().any(|plan| plan.mode == Mode::HarnessEntry));
}

#[test]
fn code_distance_witnesses_and_causes_each_decide_between_equal_targets() {
    let ledger = open(Memory::default()).unwrap();
    let first_after = |change: fn(&mut Offer)| {
        let mut frontier = for_harness();
        frontier.offers[1] = Offer { target: frontier.offers[1].target.clone(), ..frontier.offers[0].clone() };
        change(&mut frontier.offers[0]);
        Planner { frontier: &frontier, state: ledger.state(), seconds: 2 }.plans(1)[0].target.site
    };
    assert_eq!(first_after(|_| {}), PARSE);
    assert_eq!(first_after(|offer| offer.lines_behind /= 2), SIDE);
    assert_eq!(first_after(|offer| offer.distance = Some(40)), SIDE);
    assert_eq!(first_after(|offer| offer.witnesses.truncate(1)), SIDE);
    assert_eq!(first_after(|offer| offer.cause = Cause::Independent), SIDE);
}

#[test]
fn random_plans_are_new_and_can_be_admitted() {
    let (mut ledger, frontier, mut random) = (open(Memory::default()).unwrap(), frontier(), Random::new(1));
    while ledger.state().end.is_none() {
        let plans = Planner { frontier: &frontier, state: ledger.state(), seconds: 2 }.random_plans(2, &mut random);
        round(&mut ledger, plans).unwrap();
    }
    assert_eq!((ledger.state().plans.len(), ledger.state().rejections.len()), (24, 0));
}
