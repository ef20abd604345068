//! Where a worker's time goes. Each moment counts for exactly one phase.

use crate::{Technique, worker::Worker};
use std::time::{Duration, Instant};
use unmaze_abi::link::Body;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    /// All that happens between slices, and the reading of seeds.
    Choose,
    /// Making candidates without a solver.
    Propose,
    Run,
    Trace,
    Solve,
    /// Confirming news, with the runs that this takes.
    Admit,
}

impl Phase {
    pub const ALL: [(Self, &str); 6] = [
        (Self::Choose, "choose"),
        (Self::Propose, "propose"),
        (Self::Run, "run"),
        (Self::Trace, "trace"),
        (Self::Solve, "solve"),
        (Self::Admit, "admit"),
    ];
}

impl Technique {
    /// Whether its candidates come from the solver.
    pub(crate) fn is_solving(self) -> bool {
        self == Self::Concolic || self.part_of().is_some_and(Self::is_solving)
    }
}

/// What a worker is doing, and since when.
pub(crate) struct Stopwatch {
    /// None while it waits for work.
    phase: Option<Phase>,
    since: Instant,
    /// What the runner had spent on runs and on traces by then.
    in_runner: [Duration; 2],
}

impl Default for Stopwatch {
    fn default() -> Self {
        Self { phase: Some(Phase::Choose), since: Instant::now(), in_runner: Default::default() }
    }
}

impl Worker<'_> {
    /// Does `work` in a phase, or as idling. The runner's time within it counts as `Run` or `Trace`.
    pub fn in_phase<T>(&mut self, phase: impl Into<Option<Phase>>, work: impl FnOnce(&mut Self) -> T) -> T {
        self.count_time();
        let outer = std::mem::replace(&mut self.stopwatch.phase, phase.into());
        let done = work(self);
        self.count_time();
        self.stopwatch.phase = outer;
        done
    }

    /// Does `work` as a slice of a technique, which gets its time and the steps of its funnel.
    pub fn in_slice<T>(&mut self, technique: Technique, work: impl FnOnce(&mut Self) -> T) -> T {
        self.in_phase(if technique.is_solving() { Phase::Solve } else { Phase::Propose }, |worker| {
            worker.tally.begin_slice(technique);
            let done = work(worker);
            worker.count_time();
            worker.tally.end_slice();
            done
        })
    }

    /// Brings the tally up to this moment.
    pub fn count_time(&mut self) {
        let (now, runner, watch) = (Instant::now(), &self.runner, &mut self.stopwatch);
        let in_runner = [
            runner.time_in(Body::Fast) + runner.time_in(Body::Probing) + self.waivers.running_time(),
            runner.time_in(Body::Traced),
        ];
        let (elapsed, [run, trace]) =
            (now - watch.since, [0, 1].map(|it| in_runner[it].saturating_sub(watch.in_runner[it])));
        (watch.since, watch.in_runner) = (now, in_runner);
        match watch.phase {
            None => {}
            Some(Phase::Admit) => self.tally.add_time(Phase::Admit, elapsed),
            Some(phase) => {
                self.tally.add_time(Phase::Run, run);
                self.tally.add_time(Phase::Trace, trace);
                self.tally.add_time(phase, elapsed.saturating_sub(run + trace));
            }
        }
    }
}
