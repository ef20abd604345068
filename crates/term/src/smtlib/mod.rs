//! SMT-LIB 2, in and out.

mod write;

pub use write::Formula;
