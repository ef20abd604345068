//! Sets of values, and how they map back through operations.

mod bytes;
mod floats;
pub mod guess;
pub mod preimage;
#[cfg(test)]
mod tests;
mod values;

pub use bytes::ByteSet;
pub use floats::FloatRange;
pub use values::{Ranges, ValueSet};
