//! Queries about an input whose parts may change their lengths, for z3's theory of strings.
//!
//! The input may grow at its *gaps*, and all that follows a gap then moves. Conditions speak of
//! stretches between places that move along, and of whole numbers. Z3 only proposes what goes into
//! the gaps: its model is evaluated here, and its unsat proves nothing about the program.

mod ask;
mod layout;
mod query;
#[cfg(test)]
mod tests;
mod write;

pub(crate) use ask::StringSolver;
pub use ask::StringVerdict;
pub use query::{Expr, Op, Place, Stretch, StringQuery};
