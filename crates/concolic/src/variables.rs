//! How an input is an assignment: four bytes for its length, its own, and then those of its edits.

use unmaze_solver::{Patch, Query};
use unmaze_term::{Term, Terms, Var};

pub const LENGTH_BYTES: u32 = 4;

pub fn assignment(input: &[u8]) -> Vec<u8> {
    [&(input.len() as u32).to_le_bytes(), input].concat()
}

pub fn at_offset(offset: u32) -> Var {
    Var(LENGTH_BYTES + offset)
}

/// `None` for a byte of the length.
pub fn offset_of(var: Var) -> Option<u32> {
    var.0.checked_sub(LENGTH_BYTES)
}

/// The input's length, 64 bits wide.
pub fn length(terms: &mut Terms) -> Term {
    let word = terms.word(Var(0), LENGTH_BYTES);
    terms.zero_extend(word, 64)
}

/// Whether a term reads any of the input's own bytes.
pub fn reads_bytes(terms: &Terms, term: Term) -> bool {
    let support = terms.support(term);
    !support.is_empty() && offset_of(support.last).is_some()
}

/// A test of whether inputs satisfy a query, which was exported from the path of an input of `length` bytes.
pub fn checker(query: &Query, length: usize) -> impl Fn(&[u8]) -> bool {
    let holds = query.checker();
    move |input| {
        // The variables after the old input's are its edits, which stay as they were.
        let mut values = assignment(input);
        values.resize(LENGTH_BYTES as usize + length, 0);
        holds(&values)
    }
}

/// The input that a patch makes of `input`. It grows by zeros, up to `max_length`.
pub fn patched(input: &[u8], patch: &Patch, max_length: usize) -> Vec<u8> {
    let mut length = (input.len() as u32).to_le_bytes();
    patch.apply(&mut length);
    let mut result = input.to_vec();
    result.resize((u32::from_le_bytes(length) as usize).min(max_length.max(input.len())), 0);
    for &(var, value) in patch.changes() {
        if let Some(byte) = offset_of(var)
            .map(|offset| offset as usize)
            .filter(|&offset| offset < input.len())
            .and_then(|offset| result.get_mut(offset))
        {
            *byte = value;
        }
    }
    result
}
