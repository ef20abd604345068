//! What a query may spend, and what it gets.

use std::time::Duration;

use unmaze_term::Var;

use crate::Stage;

/// The limits on one query.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// The steps that each cheap stage may take. One is about the evaluation of one term.
    pub work: u64,
    /// The time for SMT solvers. With none, the answer does not depend on the clock.
    pub smt: Duration,
    /// Whether constraints are dropped when the whole query is not satisfied.
    pub relax: bool,
}

impl Budget {
    /// Every stage but SMT, and relaxation.
    pub const CHEAP: Self = Self { work: 20_000, smt: Duration::ZERO, relax: true };

    pub const fn with_smt(self, smt: Duration) -> Self {
        Self { smt, ..self }
    }

    pub const fn with_work(self, work: u64) -> Self {
        Self { work, ..self }
    }

    pub const fn exact_only(self) -> Self {
        Self { relax: false, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Sat,
    /// Proved. Soft constraints count in the proof.
    Unsat,
    Unknown,
}

/// The constraints that a relaxed patch may break, from the fewest to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relaxation {
    /// The soft ones.
    WithoutSoft,
    /// Also those that share bytes with the conditions of the goal's if-then-else terms.
    Backsolved,
    /// All but the hard ones on single bytes.
    BytesOnly,
    /// All of them.
    GoalAlone,
}

#[derive(Clone, Debug)]
pub struct Answer {
    /// Of the goal with its whole prefix.
    pub verdict: Verdict,
    /// It satisfies the goal. If the verdict is `Sat`, it satisfies the prefix too.
    pub patch: Option<Patch>,
    /// What was dropped to find the patch, if the verdict is not `Sat`.
    pub relaxation: Option<Relaxation>,
    /// The stage that gave the verdict, unless that is `Unknown`.
    pub stage: Option<Stage>,
}

/// New values for some bytes of an assignment.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Patch(Vec<(Var, u8)>);

/// Of two values for one variable, the last counts.
impl FromIterator<(Var, u8)> for Patch {
    fn from_iter<I: IntoIterator<Item = (Var, u8)>>(changes: I) -> Self {
        Self(changes.into_iter().collect::<std::collections::BTreeMap<_, _>>().into_iter().collect())
    }
}

impl Patch {
    pub(crate) fn new(changes: Vec<(Var, u8)>) -> Self {
        Self(changes)
    }

    pub fn of(var: Var, value: u8) -> Self {
        Self(vec![(var, value)])
    }

    /// The changes, by ascending variable.
    pub fn changes(&self) -> &[(Var, u8)] {
        &self.0
    }

    /// Makes the changes that fall inside `assignment`.
    pub fn apply(&self, assignment: &mut [u8]) {
        for &(var, value) in &self.0 {
            if let Some(byte) = assignment.get_mut(var.index()) {
                *byte = value;
            }
        }
    }
}
