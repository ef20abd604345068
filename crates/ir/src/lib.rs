//! The small form of a program that `explore` runs.
//!
//! A function is blocks of instructions on registers, which may be assigned any number of times.
//! The type of a register is its width in bits: an address has 64, a truth value 1, and a float
//! is the bits of its encoding. Vectors and aggregates are one register for each scalar.

mod code;
mod ids;
mod module;
pub mod names;

pub use code::{Block, Call, Constant, Function, Instruction, Op, Order, Promises, Switch, Terminator, Update};
pub use ids::{BlockId, Operand, PlaceId, Register, SymbolId, TextId};
pub use module::{Definition, Linkage, Module, Place, Relocation, Symbol, Variable};
pub use unmaze_abi::op::{BinaryOp, UnaryOp};

/// A number of bits, which is not zero.
pub type Width = u16;

pub const ADDRESS_WIDTH: Width = 64;
