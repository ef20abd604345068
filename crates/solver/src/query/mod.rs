//! A query as data: bytes that can be stored, named by their digest, and solved on their own.
//!
//! After the header come records, each a tag and some LEB128 numbers. A term's record precedes its
//! first use, and refers to its operands by their distance back. The constraints are those that
//! share bytes with the goal, directly or not, in the order of the path. The goal comes last.

mod decode;
mod encode;
mod float_bits;
mod slice;

use unmaze_term::smtlib::Formula;
use unmaze_term::{Evaluator, Term, Terms, Walker};

pub(crate) use encode::export;
pub(crate) use float_bits::Untied;
pub(crate) use slice::slice;

/// The format's name and its version.
const HEADER: &[u8] = b"UMZQ\x01";

/// The most bytes in a query.
pub const MAX_QUERY_BYTES: usize = 16 << 20;

/// The highest variable in a query, plus one.
const MAX_VARS: u64 = 1 << 26;

/// A block ends after this many constraints.
const BLOCK_CONSTRAINTS: usize = 64;

mod tag {
    /// Its width, and its little-endian bytes with their count.
    pub const CONSTANT: u8 = 0;
    /// Its id and its value.
    pub const VAR: u8 = 1;
    /// The operation, the width and the operand.
    pub const UNARY: u8 = 2;
    /// The operation and the operands.
    pub const BINARY: u8 = 3;
    /// The lowest bit, the width and the operand.
    pub const EXTRACT: u8 = 4;
    pub const ITE: u8 = 5;
    /// The table's number, the width and the offset.
    pub const LOOKUP: u8 = 6;
    /// The bytes with their count.
    pub const CONSTANT_TABLE: u8 = 7;
    /// The cells with their count.
    pub const TABLE: u8 = 8;
    /// Its softness, its term, the known bits and their values, and the ranges with their count.
    pub const CONSTRAINT: u8 = 9;
    pub const GOAL: u8 = 10;
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum QueryError {
    #[error("this is not a query, or is one from another version of unmaze")]
    Foreign,
    #[error("the query is over the limit of {} MiB", MAX_QUERY_BYTES >> 20)]
    TooLarge,
    #[error("the query is damaged at byte {0}")]
    Damaged(usize),
}

/// A goal, the constraints that can bear on it, and the values of their bytes. Equal queries have
/// equal bytes, whatever else their arenas and paths held.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Query {
    bytes: Vec<u8>,
    block_ends: Vec<usize>,
}

/// A query in an arena of its own.
pub(crate) struct Opened {
    pub terms: Terms,
    pub assignment: Vec<u8>,
    /// Each with whether it is soft.
    pub constraints: Vec<(Term, bool)>,
    pub goal: Term,
}

impl Query {
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, QueryError> {
        let (_, block_ends) = decode::decode(bytes)?;
        Ok(Self { bytes: bytes.into(), block_ends })
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The BLAKE3 hash of its bytes.
    pub fn digest(&self) -> [u8; 32] {
        blake3::hash(&self.bytes).into()
    }

    /// Its bytes in pieces. Queries whose constraints start alike have their first pieces in
    /// common, so a store that keeps pieces by content keeps a shared prefix once.
    pub fn blocks(&self) -> impl Iterator<Item = &[u8]> {
        let starts = std::iter::once(&0).chain(&self.block_ends);
        starts.zip(&self.block_ends).map(|(&start, &end)| &self.bytes[start..end])
    }

    pub(crate) fn open(&self) -> Opened {
        decode::decode(&self.bytes).expect("a query holds only bytes that were encoded or checked").0
    }

    /// A test of the goal and the hard constraints, under other values of the first variables.
    pub fn checker(&self) -> impl Fn(&[u8]) -> bool + use<> {
        let Opened { terms, assignment, constraints, goal } = self.open();
        move |first| {
            let values = Evaluator::of(&terms, &[first, assignment.get(first.len()..).unwrap_or_default()].concat());
            values.value(goal) != 0 && constraints.iter().all(|&(term, is_soft)| is_soft || values.value(term) != 0)
        }
    }

    /// A script that asks for the goal with all constraints. Variable 7 is named `v7`.
    pub fn to_smtlib(&self) -> String {
        let Opened { terms, assignment, constraints, goal } = self.open();
        let assertions: Vec<Term> = constraints.into_iter().map(|(constraint, _)| constraint).chain([goal]).collect();
        let formula = Formula::new(&terms, &assertions, &mut Walker::default());
        formula.starting_values(&terms, &assignment) + &formula.script()
    }
}
