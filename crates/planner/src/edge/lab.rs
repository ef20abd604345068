//! The program, started for native replays that admit nothing.

use crate::{
    PlannerError,
    names::{Digest, EdgeName},
    outcome::Replay,
};
use serde::{Deserialize, Serialize};
use std::{ffi::OsString, path::Path, sync::Arc, time::Duration};
use unmaze_campaign::blockers::stable_edge;
use unmaze_case::Case;
use unmaze_program::{EdgeIndex, Program};
use unmaze_runner::{Batch, Limits, Outcome, Report, Runner, Stop, Target};

/// How the campaign runs its program.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Subject {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    pub is_confined: bool,
    pub isolate: bool,
    pub timeout: Duration,
    pub memory: u64,
    pub max_length: usize,
}

/// A run that ended by itself. The way to a crash has run like any other.
pub(super) struct Run {
    pub edges: Vec<EdgeIndex>,
    pub has_crashed: bool,
    pub duration: Duration,
}

pub(super) struct Lab {
    pub program: Program,
    runner: Runner,
    limits: Limits,
    edge_limit: usize,
}

impl Lab {
    pub fn start(subject: &Subject, stop: Stop) -> Result<Self, PlannerError> {
        let target = Target::new(Path::new(&subject.program), &subject.arguments)?.confined_if(subject.is_confined);
        Program::open(target.program())?;
        target.limit_allocations(subject.memory);
        // The campaign warns if there can be no copy.
        _ = unmaze_campaign::builds::copy_privately(&target);
        let (program, runner) = (Program::open(target.image())?, Runner::start(&Arc::new(target), stop)?);
        let limits = Limits { timeout: subject.timeout, memory: subject.memory, isolate: subject.isolate };
        let mut lab = Self { program, runner, limits, edge_limit: 0 };
        lab.add_modules().map(|()| lab)
    }

    /// Goes on under another stop, with the same edges.
    pub fn restart(&mut self, stop: Stop) -> Result<(), PlannerError> {
        self.runner = Runner::start(self.runner.target(), stop)?;
        Ok(())
    }

    pub fn can_take_arguments(&self) -> bool {
        !self.runner.is_harness() && !self.runner.is_deferred()
    }

    fn add_modules(&mut self) -> Result<(), PlannerError> {
        if std::mem::replace(&mut self.edge_limit, self.runner.edge_limit()) != self.edge_limit {
            for module in self.runner.target().modules() {
                self.program.add_module(&module.path, module.first_edge, module.edges)?;
            }
        }
        Ok(())
    }

    /// None if it passed a limit, or if the harness rejected it.
    pub fn run(&mut self, case: &Case) -> Result<Option<Run>, PlannerError> {
        let mut batch = Batch::default();
        if !batch.push(&case.bytes) {
            return Ok(None);
        }
        self.runner.invoke(&case.invocation);
        let runs = self.runner.run(&batch, Report::AllHits, &self.limits, Duration::ZERO)?;
        self.add_modules()?;
        let run = runs.iter().find(|run| run.outcome.is_normal() || matches!(run.outcome, Outcome::Crashed(_)));
        Ok(run.map(|run| Run {
            edges: run.hits.iter().map(|hit| EdgeIndex(hit.edge())).collect(),
            has_crashed: !run.outcome.is_normal(),
            duration: run.duration,
        }))
    }

    pub fn name(&self, edge: EdgeIndex) -> Option<EdgeName> {
        stable_edge(&self.program, edge).map(Into::into)
    }

    /// A run as the judge sees it, without the edges that are `known`.
    pub fn replay(&self, input: Digest, run: &Run, function: EdgeName, known: impl Fn(EdgeIndex) -> bool) -> Replay {
        let is_inside =
            |edge| self.program.edge(edge).is_some_and(|it| it.function.record().stable_id == function.site);
        let new = run.edges.iter().copied().filter(|&edge| !known(edge));
        let edges = new.filter_map(|edge| Some((self.name(edge)?, is_inside(edge)))).collect();
        Replay { input, enters: run.edges.iter().any(|&edge| is_inside(edge)), edges }
    }
}
