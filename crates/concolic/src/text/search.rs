//! Searches and lengths: a chain of choices with one link for each offset.

use super::{Text, is_between, is_zero, lower_case};
use crate::{lowering::Lowering, resize::Edit};
use unmaze_abi::trace::TextOp::{self, *};
use unmaze_term::{BinaryOp, Term, Terms};

/// A string grows by less than two to this power at a time.
const GROWTH_BITS: u32 = 12;

/// Bytes that are sought: the constant ones as ranges, and the others.
struct ByteSet {
    ranges: Vec<(u8, u8)>,
    others: Vec<Term>,
}

impl ByteSet {
    fn of(terms: &Terms, members: &[Term]) -> Self {
        let mut constants: Vec<u8> = members.iter().filter_map(|&cell| Some(terms.as_constant(cell)? as u8)).collect();
        constants.sort_unstable();
        Self {
            ranges: constants.chunk_by(|a, b| b - a <= 1).map(|run| (run[0], run[run.len() - 1])).collect(),
            others: members.iter().copied().filter(|&cell| !terms.is_constant(cell)).collect(),
        }
    }

    fn has(&self, terms: &mut Terms, byte: Term) -> Term {
        let in_ranges = self.ranges.iter().fold(Term::FALSE, |any, &(first, last)| {
            let is_inside = is_between(terms, byte, first, last);
            terms.or(any, is_inside)
        });
        self.others.iter().fold(in_ranges, |any, &other| {
            let is_same = terms.equal(byte, other);
            terms.or(any, is_same)
        })
    }
}

/// For each offset, whether the search would stop there if it came that far.
fn matches(terms: &mut Terms, op: TextOp, text: &[Term], pattern: &[Term]) -> Vec<Term> {
    if let FindBytes | FindString | FindStringFolded = op {
        let [text, pattern] = [text, pattern].map(|cells| -> Vec<Term> {
            cells.iter().map(|&cell| if op == FindStringFolded { lower_case(terms, cell) } else { cell }).collect()
        });
        let starts_at = |offset: usize| {
            let fits = Terms::truth(offset + pattern.len() <= text.len());
            text[offset..].iter().zip(&pattern).fold(fits, |all, (&a, &b)| {
                let is_same = if all == Term::FALSE { all } else { terms.equal(a, b) };
                terms.and(all, is_same)
            })
        };
        return (0..text.len()).map(starts_at).collect();
    }
    let set = ByteSet::of(terms, pattern);
    let stops_at = |&byte: &Term| {
        let is_member = set.has(terms, byte);
        let stops = if op == SpanInside { terms.not(is_member) } else { is_member };
        let ends = if let StringLength | SpanInside | SpanOutside = op { is_zero(terms, byte) } else { Term::FALSE };
        terms.or(ends, stops)
    };
    text.iter().map(stops_at).collect()
}

/// What a string's end gives in place of its offset or of a failure, if the input may grow there.
fn grown(lowering: &mut Lowering, op: TextOp, text: &Text, pattern: &Text) -> Option<(usize, Term)> {
    let Lowering { terms, edits, .. } = lowering;
    let span = text.plain_string(terms)?;
    let length = span.len();
    edits.note_string(span.clone());
    // A line keeps its end.
    let kept = usize::from(text.values[length - 1] == b'\n');
    let at = span.end - kept;
    let result = match op {
        StringLength | SpanInside | SpanOutside => {
            let filler = text.values[..length - kept].last().copied().unwrap_or(b'a');
            let added = edits.variable(terms, Edit::Repeat { at, filler }, GROWTH_BITS)?;
            let added = terms.zero_extend(added, 64);
            terms.binary_constant(BinaryOp::Add, added, length as u64)
        }
        FindString | FindStringFolded if pattern.values.len() > length - kept => {
            let wanted = pattern.fixed(terms, pattern.values.len())?.to_vec();
            let is_added = edits.variable(terms, Edit::Replace { span: at..at, text: wanted }, 1)?;
            let [there, none] = [length - kept, text.cells.len()].map(|offset| terms.constant(offset as u64, 64));
            terms.ite(is_added, there, none)
        }
        _ => return None,
    };
    Some((length, result))
}

pub fn lower(lowering: &mut Lowering, op: TextOp, text: &Text, pattern: &Text) -> Term {
    let is_string = !matches!(op, FindInBytes | FindLastInBytes | FindBytes);
    let grown = if is_string { grown(lowering, op, text, pattern) } else { None };
    let terms = &mut lowering.terms;
    let stops = matches(terms, op, &text.cells, &pattern.cells);
    let none = terms.constant(text.cells.len() as u64, 64);
    let links = text.cells.iter().zip(stops).enumerate();
    if let FindLastInBytes | FindLastInString = op {
        let mut is_reached = Term::TRUE;
        return links.fold(none, |earlier, (offset, (&byte, stops))| {
            let (counts, here) = (terms.and(is_reached, stops), terms.constant(offset as u64, 64));
            if is_string {
                let goes_on = terms.binary_constant(BinaryOp::Ne, byte, 0);
                is_reached = terms.and(is_reached, goes_on);
            }
            terms.ite(counts, here, earlier)
        });
    }
    let fails_at_zero = matches!(op, FindInString | FindString | FindStringFolded);
    let (reach, last) = grown.unwrap_or((text.cells.len(), none));
    links.take(reach).rfold(last, |later, (offset, (&byte, stops))| {
        let (ends, here) =
            (if fails_at_zero { is_zero(terms, byte) } else { Term::FALSE }, terms.constant(offset as u64, 64));
        let later = terms.ite(ends, none, later);
        terms.ite(stops, here, later)
    })
}
