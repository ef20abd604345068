//! Hash-consed bit-vector terms, and the one meaning of each operation.
//!
//! A [`Terms`] arena owns the terms, and its constructors simplify as they build. A truth value is
//! one bit wide, and a float is the bits of its IEEE 754 encoding. Variables are bytes, and an
//! assignment is a slice indexed by [`Var`], in which a missing byte counts as zero.
//!
//! Nothing here recurses on the depth of a term.

mod arena;
pub mod check;
mod copy;
mod digest;
mod eval;
mod facts;
mod print;
pub mod random;
pub mod semantics;
mod simplify;
pub mod smtlib;
mod table;
mod walk;
mod wide;

pub use arena::{Node, Term, Terms, Var, Wide};
pub use copy::Copier;
pub use digest::{Digest, Digests};
pub use eval::Evaluator;
pub use facts::{Facts, Support};
pub use num_bigint::BigUint;
pub use table::{Offsets, Table};
pub use unmaze_abi::op::{BinaryOp, UnaryOp};
pub use walk::{Marks, Walker};

/// The most bits that a term can have.
pub const MAX_WIDTH: u32 = u16::MAX as u32;
