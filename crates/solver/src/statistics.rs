//! The stages by name, and counters of what they did.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Answer, Verdict};

macro_rules! stages {
    ($($variant:ident $name:literal $summary:literal,)*) => {
        /// A part of the solver that has its own counters.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Stage { $(#[doc = $summary] $variant,)* }

        impl Stage {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// Its name for `--with`, `--without` and `status`.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub fn summary(self) -> &'static str {
                match self { $(Self::$variant => $summary,)* }
            }
        }
    };
}

stages! {
    Values "value-sets" "Solves conditions on single bytes by their sets of values",
    Intervals "intervals" "Narrows ranges and known bits, and refutes a goal when none is left",
    Orderings "orderings" "Refutes a comparison by a chain of earlier comparisons",
    Inversion "inversion" "Undoes operations from the goal down, and repairs the constraints that this breaks",
    Cache "exact-cache" "Remembers what the dear stages made of the very same goal and constraints",
    Cores "unsat-cores" "Refutes a goal by constraints that refuted it before",
    Models "model-reuse" "Tries the models of earlier queries, also at other offsets, widths and byte orders",
    Enumeration "enumeration" "Tries every value of a goal's few bytes",
    Search "local-search" "Descends on the distance to the goal",
    Meeting "meet-in-the-middle" "Inverts a short hash from both ends",
    Abstraction "abstraction" "Refutes a deep goal by asking an SMT solver about the top of its terms alone",
    Smt "smt" "Asks an SMT solver",
    Patience "smt-patience" "Shortens a brief SMT budget for a class of query that keeps running out of it",
    Contexts "smt-contexts" "Keeps the constraints of a path asserted in the SMT solver from one query to the next",
    Strings "string-theory" "Asks z3's theory of strings when a search or a field needs the input's parts to move",
    Portfolio "portfolio" "Races the SMT solvers that are installed on hard queries",
    Backsolver "backsolver" "Drops the constraints on the conditions of a goal's if-then-else terms",
    Optimistic "optimistic" "Solves the goal without its prefix when nothing else does",
    Recipes "recipes" "Makes more models by varying free bytes and recomputing those that depend on them",
    Polytopes "polytopes" "Makes more models by a random walk inside the linear constraints",
}

impl Stage {
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|stage| stage.name() == name)
    }

    /// Whether it can be switched off.
    pub fn is_optional(self) -> bool {
        self != Self::Values
    }

    pub fn is_on_by_default(self) -> bool {
        self != Self::Contexts
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub sat: u64,
    pub unsat: u64,
    pub unknown: u64,
    pub nanoseconds: u64,
}

impl Counts {
    pub fn queries(&self) -> u64 {
        self.sat + self.unsat + self.unknown
    }

    pub(crate) fn record(&mut self, verdict: Verdict, time: Duration) {
        *match verdict {
            Verdict::Sat => &mut self.sat,
            Verdict::Unsat => &mut self.unsat,
            Verdict::Unknown => &mut self.unknown,
        } += 1;
        self.nanoseconds += time.as_nanos() as u64;
    }

    fn merge(&mut self, other: &Self) {
        self.sat += other.sat;
        self.unsat += other.unsat;
        self.unknown += other.unknown;
        self.nanoseconds += other.nanoseconds;
    }
}

/// The latency histogram has this many buckets for each doubling of the time.
const BUCKETS_PER_DOUBLING: f64 = 4.0;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Statistics {
    /// All queries, by the verdict on the goal with its whole prefix.
    pub total: Counts,
    /// The queries that got a relaxed patch.
    pub relaxed: u64,
    /// The queries that got a verdict or a patch, and never reached an SMT solver.
    pub answered_without_smt: u64,
    /// The times that an SMT solver died, overran its time or printed nonsense.
    pub smt_failures: u64,
    /// The races in which two SMT solvers gave opposite answers.
    pub smt_disagreements: u64,
    /// By the name of the stage. A stage counts only the queries that reached it.
    stages: std::collections::BTreeMap<String, Counts>,
    /// The queries by the logarithm of their nanoseconds.
    latencies: Vec<u64>,
}

impl Statistics {
    pub fn stage(&self, stage: Stage) -> Counts {
        self.stages.get(stage.name()).copied().unwrap_or_default()
    }

    /// The time within which `share` of the queries ended, to within a fifth.
    pub fn latency(&self, share: f64) -> Option<Duration> {
        let (rank, mut below) = ((self.total.queries() as f64 * share).max(1.0), 0);
        let bucket = self.latencies.iter().position(|count| {
            below += count;
            below as f64 >= rank
        })?;
        Some(Duration::from_nanos(((bucket + 1) as f64 / BUCKETS_PER_DOUBLING).exp2() as u64))
    }

    pub fn merge(&mut self, other: &Self) {
        self.total.merge(&other.total);
        self.relaxed += other.relaxed;
        self.answered_without_smt += other.answered_without_smt;
        self.smt_failures += other.smt_failures;
        self.smt_disagreements += other.smt_disagreements;
        for (name, counts) in &other.stages {
            self.stages.entry(name.clone()).or_default().merge(counts);
        }
        self.latencies.resize(self.latencies.len().max(other.latencies.len()), 0);
        self.latencies.iter_mut().zip(&other.latencies).for_each(|(own, more)| *own += more);
    }

    pub(crate) fn record_stage(&mut self, stage: Stage, verdict: Verdict, time: Duration) {
        match self.stages.get_mut(stage.name()) {
            Some(counts) => counts.record(verdict, time),
            None => self.stages.entry(stage.name().into()).or_default().record(verdict, time),
        }
    }

    pub(crate) fn record_query(&mut self, answer: &Answer, used_smt: bool, time: Duration) {
        self.total.record(answer.verdict, time);
        self.relaxed += u64::from(answer.relaxation.is_some());
        self.answered_without_smt +=
            u64::from(!used_smt && (answer.patch.is_some() || answer.verdict == Verdict::Unsat));
        let bucket = ((time.as_nanos() as f64).log2() * BUCKETS_PER_DOUBLING) as usize;
        self.latencies.resize(self.latencies.len().max(bucket + 1), 0);
        self.latencies[bucket] += 1;
    }
}
