//! Sets of values, and how they map back through operations.

mod bytes;
pub mod guess;
pub mod preimage;
#[cfg(test)]
mod tests;
mod values;

pub use bytes::ByteSet;
pub use values::{Ranges, ValueSet};
