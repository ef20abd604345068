//! The planner's history, and the check of all of it when it is loaded.

use crate::{
    admission::{self, Flaw, Rejection},
    frontier::Aim,
    names::Digest,
    outcome::{Class, Outcome},
    plan::{Plan, named},
    snapshot::Snapshot,
};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

const FORMAT: &str = "unmaze plans";
const VERSION: u32 = 1;

named!(
    /// Who proposed something, or whose report was rejected.
    Origin { BuiltIn "built-in", Random "random", Command "command", Endpoint "endpoint", Worker "worker", }
);
named!(
    /// Why no further round begins.
    End { NothingAdmitted "nothing-admitted", HistoryFull "history-full", }
);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Gift {
    Token,
    Input,
}

/// What a state is valid for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Binding {
    pub program: Digest,
    /// Of the program's fixed arguments.
    pub arguments: Digest,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Record {
    pub id: Digest,
    pub round: u32,
    pub origin: Origin,
    pub plan: Plan,
    pub aim: Aim,
    /// None while it is pending.
    pub outcome: Option<Outcome>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rejected {
    pub round: u32,
    pub origin: Origin,
    pub flaw: Flaw,
    pub reason: String,
    /// The plan, if it was a report that was rejected.
    pub plan: Option<Digest>,
}

/// A token or an input that an outside planner gave.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Given {
    pub round: u32,
    pub origin: Origin,
    pub kind: Gift,
    pub sha256: Digest,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct State {
    pub format: String,
    pub version: u32,
    pub binding: Binding,
    pub rounds: u32,
    /// The digest of the latest snapshot.
    pub coverage: Digest,
    pub plans: Vec<Record>,
    pub rejections: Vec<Rejected>,
    pub given: Vec<Given>,
    pub model_tokens: u64,
    pub end: Option<End>,
}

/// Why a stored state is refused.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("were made for another program, or for another build of it")]
    OtherProgram,
    #[error("were made for other arguments of the program")]
    OtherArguments,
    #[error("were written by a newer unmaze")]
    TooNew,
    #[error("are damaged ({0})")]
    Damaged(String),
}

fn require(holds: bool, fault: impl ToString) -> Result<(), Fault> {
    if holds { Ok(()) } else { Err(Fault::Damaged(fault.to_string())) }
}

fn damaged(error: serde_json::Error) -> Fault {
    Fault::Damaged(error.to_string())
}

impl State {
    pub fn new(binding: Binding) -> Self {
        let (plans, rejections, given, coverage) = Default::default();
        let (format, version) = (FORMAT.into(), VERSION);
        Self { format, version, binding, rounds: 0, coverage, plans, rejections, given, model_tokens: 0, end: None }
    }

    pub fn bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("every key is a string")
    }

    /// Checks all of it but what [`Self::read_coverage`] does.
    pub fn read(bytes: &[u8], binding: Binding) -> Result<Self, Fault> {
        #[derive(Deserialize)]
        struct Heading {
            format: String,
            version: u32,
        }
        let heading: Heading = serde_json::from_slice(bytes).map_err(damaged)?;
        require(heading.format == FORMAT && heading.version > 0, "it is a file of another kind")?;
        if heading.version > VERSION {
            return Err(Fault::TooNew);
        }
        let state: Self = serde_json::from_slice(bytes).map_err(damaged)?;
        match state.binding {
            Binding { program, .. } if program != binding.program => Err(Fault::OtherProgram),
            Binding { arguments, .. } if arguments != binding.arguments => Err(Fault::OtherArguments),
            _ => state.check().map(|()| state),
        }
    }

    fn check(&self) -> Result<(), Fault> {
        let mut fingerprints = BTreeSet::new();
        require(self.plans.is_sorted_by_key(|record| record.round), "its rounds are out of order")?;
        for Record { id, round, plan, outcome, .. } in &self.plans {
            let require = |holds, fault: &str| require(holds, format!("the plan {id:.12} {fault}"));
            require((1..=self.rounds).contains(round), "is of a round that never was")?;
            require(plan.id(*round) == *id, "does not have its id")?;
            require(fingerprints.insert(plan.fingerprint()), "is there twice")?;
            require(admission::check_shape(plan).is_ok(), "could not have been admitted")?;
            require(outcome.as_ref().is_none_or(is_possible), "has an outcome that cannot be")?;
        }
        let ids: BTreeSet<_> = self.plans.iter().map(|record| record.id).collect();
        let is_placed = |it: &Rejected| it.round <= self.rounds && it.plan.is_none_or(|id| ids.contains(&id));
        require(self.rejections.iter().all(is_placed), "a rejection is of an unknown round or plan")?;
        require(self.given.iter().all(|it| it.round <= self.rounds), "a proposal is of an unknown round")
    }

    /// Reads the snapshot that it names, which must hold all that it gives credit for.
    pub fn read_coverage(&self, bytes: &[u8]) -> Result<Snapshot, Fault> {
        require(Digest::of(bytes) == self.coverage, "its snapshot of coverage does not have its digest")?;
        let coverage: Snapshot = serde_json::from_slice(bytes).map_err(damaged)?;
        let ([branches, functions, _], outcomes) = (coverage.counts(), self.outcomes().map(|(_, outcome)| outcome));
        let has_inputs = outcomes.clone().flat_map(|outcome| &outcome.kept).all(|&input| coverage.has_input(input));
        let credit = outcomes.map(Outcome::gain).fold(0, u64::saturating_add);
        require(has_inputs && credit <= branches + functions, "it gives credit for more than is covered")?;
        Ok(coverage)
    }

    pub fn outcomes(&self) -> impl Iterator<Item = (&Plan, &Outcome)> + Clone {
        self.plans.iter().filter_map(|record| Some((&record.plan, record.outcome.as_ref()?)))
    }

    pub fn pending(&self) -> impl Iterator<Item = &Record> {
        self.plans.iter().filter(|record| record.outcome.is_none())
    }

    pub fn fingerprints(&self) -> BTreeSet<Digest> {
        self.plans.iter().map(|record| record.plan.fingerprint()).collect()
    }

    pub fn reject(&mut self, origin: Origin, Rejection { flaw, reason }: Rejection, plan: Option<Digest>) {
        self.rejections.push(Rejected { round: self.rounds, origin, flaw, reason, plan });
    }
}

fn is_possible(outcome: &Outcome) -> bool {
    let kept = outcome.kept.len() as u64;
    let fits_class = match outcome.class {
        Class::NewReach => outcome.new_functions > 0,
        Class::IncreasedTargetCoverage => outcome.new_branches > 0,
        Class::ReachedNoGain => outcome.outputs > 0,
        Class::NotReached => true,
        Class::Unverified => kept == 0,
    };
    fits_class && kept <= outcome.outputs.min(outcome.gain()) && (kept > 0) == (outcome.gain() > 0)
}
