//! Learning which SMT solver to ask first, and how long to give it before the next one joins.

use std::time::Duration;

use rustc_hash::FxHashMap;
use unmaze_term::{BinaryOp, Node, Term, Terms};

use super::Kind;

/// The class of a query, by what makes solvers differ.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Features {
    /// The logarithm of its terms, to base 8.
    size: u32,
    multiplies: bool,
    looks_up: bool,
    floats: bool,
}

impl Features {
    /// The class of a query that is made of `parts`.
    pub fn of(terms: &Terms, parts: &[Term], floats: bool) -> Self {
        use BinaryOp::*;
        let any = |test: fn(Node) -> bool| parts.iter().any(|&part| test(terms.node(part)));
        Self {
            size: parts.len().max(1).ilog(8),
            multiplies: any(|node| matches!(node, Node::Binary(Mul | UDiv | SDiv | URem | SRem, ..))),
            looks_up: any(|node| matches!(node, Node::Lookup(..))),
            floats,
        }
    }

    /// The class of two queries together.
    pub fn with(self, other: Self) -> Self {
        Self {
            size: self.size.max(other.size),
            multiplies: self.multiplies || other.multiplies,
            looks_up: self.looks_up || other.looks_up,
            floats: self.floats || other.floats,
        }
    }
}

/// Each record keeps this share of its weight when a newer one comes.
const MEMORY: f64 = 0.97;

/// The seconds that a solver has run on a class, and the answers that it gave in them.
#[derive(Clone, Copy, Default)]
struct Record {
    seconds: f64,
    answers: f64,
}

#[derive(Default)]
pub struct Schedule {
    records: FxHashMap<(Features, usize), Record>,
}

impl Schedule {
    /// The expected time to an answer. A run that was cut short adds its time and no answer, which
    /// is the estimate for censored exponential times. The prior is hopeful, so each solver is tried.
    pub fn expected(&self, features: Features, solver: usize, kind: Kind) -> Duration {
        let record = self.records.get(&(features, solver)).copied().unwrap_or_default();
        let prior = 0.002 * f64::from(1 + kind as u8);
        Duration::from_secs_f64((record.seconds + prior) / (record.answers + 1.0))
    }

    pub fn record(&mut self, features: Features, solver: usize, time: Duration, answered: bool) {
        let record = self.records.entry((features, solver)).or_default();
        record.seconds = record.seconds * MEMORY + time.as_secs_f64();
        record.answers = record.answers * MEMORY + f64::from(u8::from(answered));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_outs_count_against_a_solver_in_their_class_only() {
        let (mut schedule, hard) = (Schedule::default(), Features { multiplies: true, ..Features::default() });
        for _ in 0..5 {
            schedule.record(hard, 0, Duration::from_millis(50), false);
            schedule.record(hard, 1, Duration::from_millis(80), true);
        }
        assert!(schedule.expected(hard, 1, Kind::Z3) < schedule.expected(hard, 0, Kind::Yices));
        let easy = Features::default();
        assert!(schedule.expected(easy, 0, Kind::Yices) < schedule.expected(easy, 1, Kind::Z3));
    }
}
