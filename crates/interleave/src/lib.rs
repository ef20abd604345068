//! One recorded run of threads: what orders its steps, and the schedules that would order them otherwise.
//!
//! A [`Run`] knows which steps must come before which, and the locks that each holds. [`pairs`] are the steps whose
//! order may matter and is free. A [`Window`] is the part of a run that one query can rearrange.

mod pairs;
mod run;
#[cfg(test)]
mod tests;
mod window;

pub use pairs::{Pair, Way, pairs};
pub use run::{Position, Run, StepIndex};
pub use window::{Cell, Section, Window};
