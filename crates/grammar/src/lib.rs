//! Learns the grammar of a program's input, and makes candidates from it.
//!
//! Nothing here runs the program. The [`Learner`] is given a [`Subject`], which runs and traces inputs for it.

mod acceptance;
mod agreement;
mod byte_set;
mod census;
mod chance;
mod drawing;
mod earley;
mod editing;
mod facts;
mod forest;
mod grafting;
mod induction;
mod learner;
mod lexicon;
pub mod notation;
mod oracle;
mod packed;
mod pool;
mod probing;
mod reading;
mod review;
mod rules;
mod subject;
mod sweeping;
mod tokens;
mod weights;
mod wide;

pub use agreement::{Agreement, Opinion};
pub use byte_set::ByteSet;
pub use census::Census;
pub use drawing::sentences;
pub use earley::{Forest, Parse};
pub use learner::{Arrival, Knowledge, Learner, Role};
pub use rules::{Count, Grammar, Nonterminal, Symbol};
pub use subject::{Ending, Look, Run, Source, Stopped, Subject};
pub use weights::Weights;

fn digest(value: impl std::hash::Hash) -> u64 {
    std::hash::BuildHasher::hash_one(&rustc_hash::FxBuildHasher, value)
}
