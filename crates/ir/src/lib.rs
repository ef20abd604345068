//! The small form of a program that `explore` runs.
//!
//! A function is blocks of instructions on registers, which may be assigned any number of times.
//! The type of a register is its width in bits: an address has 64, a truth value 1, and a float
//! is the bits of its encoding. Vectors and aggregates are one register for each scalar.

mod code;
mod encoding;
mod ids;
mod interning;
#[cfg(feature = "host")]
mod linker;
mod liveness;
mod module;
pub mod names;
#[cfg(feature = "host")]
mod text;
mod tidy;
#[cfg(feature = "host")]
mod verifier;
mod visit;

pub use code::{Block, Call, Constant, Function, Instruction, Op, Order, Promises, Switch, Terminator, Update};
pub use encoding::{DecodeError, FORMAT_VERSION, decode, encode, variable};
pub use ids::{BlockId, Operand, PlaceId, Register, SymbolId, TextId};
pub use interning::Interner;
pub use liveness::{Liveness, RegisterSet};
pub use module::{Definition, Linkage, Module, Place, Relocation, Symbol, Variable};
pub use tidy::tidy;
pub use unmaze_abi::op::{BinaryOp, UnaryOp};
#[cfg(feature = "host")]
pub use {
    linker::{Duplicate, Duplicates, Linker},
    text::{ParseError, parse},
    verifier::{Flaw, verify},
};

/// A number of bits, which is not zero.
pub type Width = u16;

pub const ADDRESS_WIDTH: Width = 64;
