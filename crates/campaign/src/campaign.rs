//! What the workers of a campaign share.

use crate::{
    CampaignError, Config, QueryDump, Technique, corpus::Corpus, denylist::Denylist, dodging::Strikes,
    featuring::Pools, figures, loading::Loading, opinions::OtherBuild, outlook::Lookout, query_queue::QueryQueue,
    registry::Registry, seen::Seen, solving::Witness, targets::Targets,
};
use std::{
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};
use unmaze_program::{Graph, Program, Symbolizer};
use unmaze_runner::{Limits, Stop, Target};
use unmaze_search::{Coverage, Frontier, PrefixGraph, Tried};
use unmaze_solver::Statistics;
use unmaze_store::Telemetry;

pub(crate) struct Campaign {
    pub config: Config,
    pub target: Arc<Target>,
    pub program: Program,
    pub symbolizer: Symbolizer,
    pub others: Vec<OtherBuild>,
    /// The build of `--baseline`.
    pub baseline: Option<crate::builds::Build>,
    /// The tokens of the user's dictionaries.
    pub tokens: Vec<Vec<u8>>,
    pub grammars: crate::syntax::Grammars,
    pub stop: Stop,
    pub started: Instant,
    /// How long the campaign ran before this start.
    pub earlier: Duration,

    pub coverage: Coverage,
    pub corpus: Mutex<Corpus>,
    /// Grows with each change to `corpus`, so that a worker takes the lock only when there is news.
    pub version: AtomicU64,
    pub seen: Seen,
    pub pools: Pools,
    pub frontier: Mutex<Frontier<Witness>>,
    pub prefixes: Mutex<PrefixGraph>,
    pub targets: Targets,
    /// The program's graph once it is needed, with the number of edges that it was built for.
    pub graph: Mutex<Option<(usize, Arc<Graph>)>>,
    pub lookout: Mutex<Lookout>,
    pub queries: Mutex<QueryQueue>,
    pub dump: Option<QueryDump>,
    pub answers: crate::surveying::Answers,
    /// The goals on covered sides that have been solved.
    pub tried: Tried,
    pub denylist: Mutex<Denylist>,
    pub findings: Mutex<Registry>,
    pub lacks_leak_check: AtomicBool,
    pub strikes: Strikes,
    pub loading: Loading,
    pub sharing: crate::sharing::Sharing,

    /// The executions since this start.
    pub executions: AtomicU64,
    /// For each worker that has nothing to do, one more than the version that it has seen.
    pub idle_at: Vec<AtomicU64>,
    /// The counters that workers have handed in, and those of earlier runs.
    pub totals: Mutex<Telemetry>,
    /// The same for the solvers, since this start.
    pub solver: Mutex<Statistics>,
}

/// A worker that panics ends the campaign, so what it left behind is only read on the way out.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Campaign {
    /// How long the campaign has run, over all its starts.
    pub fn age(&self) -> Duration {
        self.earlier + self.started.elapsed()
    }

    pub fn limits(&self, timeout: Duration) -> Limits {
        Limits { timeout, memory: self.config.memory, isolate: self.config.isolate }
    }

    /// What is left of the budget of executions.
    pub fn runs_left(&self) -> usize {
        self.config.runs.map_or(usize::MAX, |runs| runs.saturating_sub(self.executions.load(Relaxed)) as usize)
    }

    /// Changes the corpus, and lets the workers know.
    pub fn change<T>(&self, change: impl FnOnce(&mut Corpus) -> T) -> T {
        let mut corpus = lock(&self.corpus);
        self.version.fetch_add(1, Relaxed);
        change(&mut corpus)
    }

    /// Reads the site tables of the modules that the target has loaded so far.
    pub fn add_modules(&self) -> Result<(), CampaignError> {
        for module in self.target.modules() {
            self.program.add_module(&module.path, module.first_edge, module.edges)?;
        }
        Ok(())
    }

    pub fn telemetry(&self) -> Telemetry {
        let mut telemetry = lock(&self.totals).clone();
        telemetry.seconds = self.age().as_secs_f64();
        telemetry.executions += self.executions.load(Relaxed);
        figures::add_solver_figures(&mut telemetry.solver, &lock(&self.solver));
        lock(&self.queries).show(&mut telemetry.solver);
        telemetry.denied_regions = lock(&self.denylist).regions().to_vec();
        // Until the corpus has been replayed, the figures of the last run are nearer the truth.
        let floor = |earlier: u64| if self.loading.is_done() { 0 } else { earlier };
        let corpus = lock(&self.corpus);
        telemetry.total_edges = floor(telemetry.total_edges).max(self.program.edge_count() as u64);
        telemetry.edges = floor(telemetry.edges).max(corpus.log.covered_edges() as u64);
        telemetry.not_run = self.loading.left() as u64;
        telemetry.varying_edges = corpus.log.masked_edges() as u64;
        self.show_stability(&corpus, &mut telemetry);
        telemetry.depth = telemetry.depth.max(corpus.depth.into());
        if self.config.is_directed() {
            telemetry.targets = lock(&self.targets.records).clone();
        }
        self.pools.count_into(&mut telemetry.events);
        for (name, count) in self.target.restorations().counts().into_iter().filter(|&(_, count)| count > 0) {
            *telemetry.parts.entry(Technique::Restore.name().into()).or_default().entry(name.into()).or_default() +=
                count;
        }
        self.sharing.count_into(&mut telemetry);
        telemetry
    }
}
