//! The text form of a module, which docs/ir.md describes. A module prints as it, with `Display`.

mod code;
mod parse;
mod print;
mod words;

pub use parse::parse;

use crate::{Linkage, Order, Update};
use std::fmt::{self, Debug};

#[derive(Debug, PartialEq, Eq)]
pub struct ParseError {
    pub line: usize,
    pub message: String,
}

impl fmt::Display for ParseError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "line {}: {}", self.line, self.message)
    }
}

impl std::error::Error for ParseError {}

const LINKAGES: &[Linkage] = &[Linkage::Local, Linkage::Weak, Linkage::Strong];
const ORDERS: &[Order] = &[Order::Relaxed, Order::Acquire, Order::Release, Order::AcquireRelease, Order::Sequential];
const UPDATES: &[Update] = {
    use Update::*;
    &[Replace, Add, Sub, And, Nand, Or, Xor, SignedMax, SignedMin, UnsignedMax, UnsignedMin, FloatAdd, FloatSub]
};

/// The word for an operation, an order or a linkage.
fn keyword(value: impl Debug) -> String {
    format!("{value:?}").to_ascii_lowercase()
}
