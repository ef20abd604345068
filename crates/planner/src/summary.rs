//! The planner's state as `status` and the report show it.

use crate::{
    outcome::Outcome,
    snapshot::Snapshot,
    state::{Gift, Record, Rejected, State},
};
use unmaze_store::{PlanRow, PlanTotals, Planning, RejectionRow};

pub(crate) fn of(state: &State, coverage: &Snapshot) -> Planning {
    let [branches, functions, inputs] = coverage.counts();
    let given = |kind| state.given.iter().filter(|given| given.kind == kind).count() as u64;
    Planning {
        plans: state.plans.iter().map(row).collect(),
        rejections: state.rejections.iter().map(rejection).collect(),
        planning: PlanTotals {
            rounds: state.rounds,
            ended: state.end.map(|end| end.name().into()),
            snapshot: state.coverage.to_string(),
            branches,
            functions,
            inputs,
            proposed_tokens: given(Gift::Token),
            proposed_inputs: given(Gift::Input),
            model_tokens: state.model_tokens,
        },
    }
}

pub(crate) fn row(Record { id, round, origin, plan, outcome, .. }: &Record) -> PlanRow {
    let figure = |of: fn(&Outcome) -> u64| outcome.as_ref().map_or(0, of);
    PlanRow {
        id: id.to_string(),
        round: *round,
        origin: origin.name().into(),
        function: plan.target.function.clone(),
        file: plan.target.file.clone(),
        line: plan.target.line,
        mode: plan.mode.name().into(),
        profile: plan.profile.name().into(),
        rationale: plan.rationale.clone(),
        plan: serde_json::to_value(plan).unwrap_or_default(),
        outcome: outcome.as_ref().map_or("pending", |outcome| outcome.class.name()).into(),
        ending: outcome.as_ref().map(|outcome| outcome.ending.name().into()),
        detail: outcome.as_ref().map(|outcome| outcome.detail.clone()).unwrap_or_default(),
        seconds: figure(|outcome| outcome.millis) as f64 / 1000.0,
        outputs: figure(|outcome| outcome.outputs),
        new_branches: figure(|outcome| outcome.new_branches),
        new_functions: figure(|outcome| outcome.new_functions),
    }
}

pub(crate) fn rejection(Rejected { round, origin, flaw, reason, plan }: &Rejected) -> RejectionRow {
    let (origin, kind) = (origin.name().into(), flaw.name().into());
    RejectionRow { round: *round, origin, kind, reason: reason.clone(), plan: plan.map(String::from) }
}
