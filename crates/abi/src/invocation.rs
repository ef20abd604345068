//! How arguments and variables reach a child, and how it tells which ones the program looks for.
//!
//! Both are lists of *records*: the code of a kind, text without a zero byte, and a zero byte.

use crate::control::{Entry, MAX_BATCH_INPUTS};

/// The limits on one invocation: its words, and the bytes of their records.
pub const MAX_WORDS: usize = 64;
pub const MAX_INVOCATION_BYTES: usize = 1 << 14;
pub const MAX_VOCABULARY_BYTES: usize = 1 << 17;
/// An argument that is just this stands for the input's path.
pub const INPUT_PATH: &[u8] = b"@@";

/// Where a word of an invocation goes. The codes are not text, so what a change to one record
/// leaves of it is not taken for another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(u8)]
pub enum Place {
    /// Between the program's name and the user's arguments.
    Before = 1,
    /// After the user's arguments.
    After,
    /// Into the environment, as `NAME=VALUE`.
    Environment,
    /// To the scheduler, as the [turns](crate::turns::Turn) of its threads.
    Schedule,
}

impl Place {
    pub const ALL: [Self; 4] = [Self::Before, Self::After, Self::Environment, Self::Schedule];

    pub fn from_code(code: u8) -> Option<Self> {
        Self::ALL.into_iter().find(|&place| place as u8 == code)
    }
}

coded_enum! {
    /// What a program was seen to look for. An option's text has its dashes.
    pub enum Sought {
        /// Code 0 would end a record.
        Nothing,
        Flag,
        OptionWithValue,
        OptionWithOptionalValue,
        /// A word that an option's value is compared with.
        Value,
        Variable,
    }
}

/// The code and the text of each whole record.
pub fn records(bytes: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    bytes.split_inclusive(|&byte| byte == 0).filter_map(|record| match record {
        [code, text @ .., 0] => Some((*code, text)),
        _ => None,
    })
}

/// The invocations of a batch, and what a child has to tell of them.
#[repr(C)]
pub struct Invocations {
    /// How much of `vocabulary` is used. The host resets it.
    pub vocabulary_bytes: u32,
    /// Where each entry's records, of [`Place`], lie in `bytes`.
    pub spans: [Entry; MAX_BATCH_INPUTS],
    /// Records of [`Sought`], from a trace that follows the invocation.
    pub vocabulary: [u8; MAX_VOCABULARY_BYTES],
    pub bytes: [u8; MAX_BATCH_INPUTS * MAX_INVOCATION_BYTES],
}
