//! The verdict, and all that keeps it from being `safe`.

use crate::{Settings, folder::test_name, ledger::Root, tally::Tally};
use std::{collections::BTreeMap, path::PathBuf};
use unmaze_executor::{Code, Coverage, Cut, Reason, StackFrame};
use unmaze_solver::Statistics;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Safe,
    Unsafe,
    Unknown,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Safe => "safe",
            Self::Unsafe => "unsafe",
            Self::Unknown => "unknown",
        }
    }
}

/// How a run came to its end.
pub struct Ending {
    pub roots: Vec<Root>,
    pub is_out_of_memory: bool,
    pub lending: Option<crate::Lending>,
    pub out: Option<PathBuf>,
}

#[derive(Default)]
pub struct Outcome {
    pub tally: Tally,
    /// All that was not explored, and how many paths or states each reason holds for.
    pub incomplete: BTreeMap<Cut, u64>,
    pub unreached_assertions: Vec<StackFrame>,
    /// The states that a further run would go on with.
    pub states: usize,
    /// The user's edges that were taken, and all of them.
    pub edges: (u32, usize),
    /// Of this run alone.
    pub solver: Statistics,
    pub lending: Option<crate::Lending>,
    out: Option<PathBuf>,
}

impl Outcome {
    /// Of a run that could not start, for this reason.
    pub fn of_nothing(cut: Cut) -> Self {
        Self { incomplete: [(cut, 1)].into(), ..Self::default() }
    }

    pub(crate) fn new(
        code: &Code,
        coverage: &Coverage,
        settings: &Settings,
        tally: Tally,
        solver: Statistics,
        ending: Ending,
    ) -> Self {
        let mut incomplete = tally.cuts.clone();
        let unfinished = match settings.stop.time_left() {
            _ if ending.is_out_of_memory => Cut::general(Reason::Memory, "the cap was reached with all states on disk"),
            Some(left) if left.is_zero() => Cut::general(Reason::Time, "the limit came with states left"),
            _ => Cut::general(Reason::Stopped, "the run was stopped with states left"),
        };
        for root in &ending.roots {
            *incomplete.entry(root.doubt.as_deref().unwrap_or(&unfinished).clone()).or_default() += 1;
        }
        let counters = tally.counters;
        let has_no_end = counters.paths + counters.faulted + counters.cut == 0 && ending.roots.is_empty();
        if counters.redundant > 0 && counters.excluded == 0 && has_no_end {
            incomplete.insert(Cut::general(Reason::Bound, "in every schedule, some thread keeps trying for ever"), 1);
        }
        if counters.excluded > 0 && has_no_end {
            let detail = "they contradict each other, so no input comes to the end";
            incomplete.insert(Cut::general(Reason::Assumptions, detail), counters.excluded);
        }
        if settings.options.witness.is_some() {
            let detail = "only inputs that go as it does were explored";
            incomplete.insert(Cut::general(Reason::Witness, detail), 1);
        }
        let (unreached_assertions, edges) =
            (code.unreached_assertions(coverage), (coverage.count(), code.own_edges().count()));
        let Ending { roots, lending, out, .. } = ending;
        Self { tally, incomplete, unreached_assertions, states: roots.len(), edges, solver, lending, out }
    }

    pub fn verdict(&self) -> Verdict {
        match (self.tally.bugs.is_empty(), self.incomplete.is_empty()) {
            (false, _) => Verdict::Unsafe,
            (true, true) => Verdict::Safe,
            (true, false) => Verdict::Unknown,
        }
    }

    pub fn test_path(&self, number: u64) -> PathBuf {
        self.out.clone().unwrap_or_default().join(test_name(number))
    }
}
