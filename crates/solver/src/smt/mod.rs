//! SMT solvers, as child processes that speak SMT-LIB.

mod child;
mod conformance;
mod patience;
mod portfolio;
mod schedule;
mod session;

pub use child::Child;
pub use portfolio::Portfolio;
pub use schedule::Features;
pub use session::{Kind, Outcome};
