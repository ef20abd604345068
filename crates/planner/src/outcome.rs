//! Judges a planned run by the replay of its outputs, and checks its worker's report against that.

use crate::{
    admission::{self, Flaw, Rejection},
    names::{Digest, EdgeName},
    plan::named,
    snapshot::Snapshot,
};
use serde::{Deserialize, Serialize};

/// A worker hands in no more.
pub(crate) const MAX_OUTPUTS: usize = 2048;
pub(crate) const MAX_DETAIL_BYTES: usize = 1024;

named!(Class {
    NewReach "new-reach", IncreasedTargetCoverage "increased-target-coverage", ReachedNoGain "reached-no-gain",
    NotReached "not-reached", Unverified "unverified",
});
named!(
    /// How a worker's run ended.
    Ending { Finished "finished", Time "time", Memory "memory", Failed "failed", }
);

impl Class {
    pub fn is_reach(self) -> bool {
        matches!(self, Self::NewReach | Self::IncreasedTargetCoverage | Self::ReachedNoGain)
    }
}

/// What a worker says of its run. None of it earns anything.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Report {
    pub plan: Digest,
    pub ending: Ending,
    /// Why it failed.
    pub detail: String,
    /// The inputs that it made, which are also the names of their files.
    pub outputs: Vec<Digest>,
    /// One of those that it has seen enter the target's function.
    pub entering: Option<Digest>,
}

/// The valid replay of one output.
#[derive(Clone, Debug, Default)]
pub(crate) struct Replay {
    pub input: Digest,
    pub enters: bool,
    /// Its edges, each with whether it is in the target's function. Those of the corpus may be left out.
    pub edges: Vec<(EdgeName, bool)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Outcome {
    pub class: Class,
    pub ending: Ending,
    pub detail: String,
    pub millis: u64,
    pub outputs: u64,
    /// Those of them that brought something.
    pub kept: Vec<Digest>,
    pub new_branches: u64,
    pub new_functions: u64,
}

impl Outcome {
    pub fn unverified(detail: &str, millis: u64) -> Self {
        let detail = detail[..detail.floor_char_boundary(MAX_DETAIL_BYTES)].into();
        let (class, ending) = (Class::Unverified, Ending::Failed);
        Self { class, ending, detail, millis, outputs: 0, kept: Vec::new(), new_branches: 0, new_functions: 0 }
    }

    pub fn gain(&self) -> u64 {
        self.new_branches.saturating_add(self.new_functions)
    }
}

impl Report {
    pub fn read(bytes: &[u8], plan: Digest) -> Result<Self, Rejection> {
        let json = serde_json::from_slice(bytes).map_err(|error| Flaw::Malformed.because(error))?;
        let report: Self = admission::read(json, &[])?;
        Flaw::Contradiction.unless(report.plan == plan, format!("it is of the plan {}", report.plan))?;
        Flaw::TooMany.unless(report.outputs.len() <= MAX_OUTPUTS, format!("it has over {MAX_OUTPUTS} outputs"))?;
        Ok(report)
    }

    /// Judges `replays`, in their order, and adds what they bring to `coverage`. A rejection changes nothing.
    pub fn judge(
        &self,
        function: EdgeName,
        replays: &[Replay],
        millis: u64,
        coverage: &mut Snapshot,
    ) -> Result<Outcome, Rejection> {
        if let Some(claimed) = self.entering {
            let is_true = replays.iter().any(|replay| replay.input == claimed && replay.enters);
            Flaw::Contradiction.unless(is_true, format!("on replay, {claimed} does not enter the target"))?;
        }
        let (ending, outputs) = (self.ending, self.outputs.len() as u64);
        let mut outcome = Outcome { ending, outputs, ..Outcome::unverified(&self.detail, millis) };
        let (had_entered, mut gains_inside) = (coverage.has(function), false);
        for replay in replays {
            let before = outcome.gain();
            for &(edge, is_inside) in replay.edges.iter().filter(|(edge, _)| coverage.add(*edge)) {
                *if edge.side.is_some() { &mut outcome.new_branches } else { &mut outcome.new_functions } += 1;
                gains_inside |= is_inside;
            }
            if outcome.gain() > before {
                coverage.add_input(replay.input);
                outcome.kept.push(replay.input);
            }
        }
        // A run that worked and made nothing has not reached its target. One whose outputs cannot run shows nothing.
        let is_verified = !replays.is_empty() || (outputs == 0 && matches!(ending, Ending::Finished | Ending::Time));
        outcome.class = match replays.iter().any(|replay| replay.enters) {
            _ if !is_verified => Class::Unverified,
            false => Class::NotReached,
            true if !had_entered => Class::NewReach,
            true if gains_inside => Class::IncreasedTargetCoverage,
            true => Class::ReachedNoGain,
        };
        Ok(outcome)
    }
}
