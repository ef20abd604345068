//! Solutions that rewrite a stretch of the input with text of another length.
//!
//! Terms are over a fixed number of bytes. So each rewrite that a trace allows gets variables past
//! the input's, which are zero as long as it is not made, and a patch of those becomes a splice.

use crate::variables;
use rustc_hash::FxHashMap;
use std::ops::Range;
use unmaze_abi::number::{NumberKind, Syntax};
use unmaze_term::{Term, Terms, Var, semantics};

/// One path offers this many edits, and notes this many strings.
const MAX_EDITS: usize = 1 << 12;
/// Each edit has this many variables, used or not.
const EDIT_BYTES: u32 = 8;

/// Where and how a number is written.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Written {
    pub span: Range<usize>,
    pub syntax: Syntax,
    pub base: u32,
    /// `0x`, if it has that.
    pub prefix: Vec<u8>,
}

/// A rewrite, and what its variable means.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Edit {
    /// Whether `text` takes the place of `span`.
    Replace { span: Range<usize>, text: Vec<u8> },
    /// How many more of `filler` there are at `at`.
    Repeat { at: usize, filler: u8 },
    /// What is added to the `width` bits of a number.
    Number { written: Written, present: u64, width: u32 },
    /// Whether an integer goes out of range, or comes back into it.
    Overflow { written: Written, is_negative: bool, overflows_now: bool },
}

/// How an edit is made where there is a choice.
#[derive(Clone, Copy, PartialEq)]
enum Fit {
    /// Later bytes stay where they are, as fields of a fixed size need.
    InPlace,
    /// The text takes the room that it needs and no more.
    Tight,
}

/// The edits of one path. By default there are none.
#[derive(Default)]
pub struct Edits {
    /// The first of their variables, if they are allowed.
    first: Option<Var>,
    all: Vec<(Edit, u32)>,
    terms: FxHashMap<Edit, Term>,
    /// Stretches of the input that the program used as whole strings.
    strings: Vec<Range<usize>>,
}

impl Edits {
    /// Starts on the path of an input of `length` bytes.
    pub fn allow(&mut self, length: usize) {
        *self = Self { first: Some(variables::at_offset(length as u32)), ..Self::default() };
    }

    /// The variable of an edit, of at most 64 bits.
    pub fn variable(&mut self, terms: &mut Terms, edit: Edit, width: u32) -> Option<Term> {
        if let Some(&known) = self.terms.get(&edit) {
            return Some(known);
        }
        let first = self.first.filter(|_| self.all.len() < MAX_EDITS)?;
        let word = terms.word(Var(first.0 + EDIT_BYTES * self.all.len() as u32), width.div_ceil(8));
        let term = terms.extract(word, 0, width);
        self.all.push((edit.clone(), width));
        self.terms.insert(edit, term);
        Some(term)
    }

    pub fn note_string(&mut self, span: Range<usize>) {
        if self.first.is_some() && self.strings.len() < MAX_EDITS && self.strings.last() != Some(&span) {
            self.strings.push(span);
        }
    }

    /// The edits whose variables `changes` sets, with their values.
    fn chosen(&self, changes: &[(Var, u8)]) -> Vec<(&Edit, u64)> {
        let mut values: FxHashMap<u32, u64> = FxHashMap::default();
        for &(var, byte) in changes {
            if let Some(place) = self.first.and_then(|first| var.0.checked_sub(first.0)) {
                *values.entry(place / EDIT_BYTES).or_default() |= u64::from(byte) << (8 * (place % EDIT_BYTES));
            }
        }
        let with_edit = |(index, value): (u32, u64)| {
            let (edit, width) = self.all.get(index as usize)?;
            Some((edit, value & semantics::mask(*width))).filter(|&(_, value)| value != 0)
        };
        values.into_iter().filter_map(with_edit).collect()
    }

    /// The ends of strings that `changes` cuts off with a zero. Without them, what follows is still seen.
    fn cut_off(&self, changes: &[(Var, u8)]) -> impl Iterator<Item = Range<usize>> {
        let zeros = changes.iter().filter(|(_, byte)| *byte == 0).filter_map(|&(var, _)| variables::offset_of(var));
        zeros.filter_map(|zero| {
            let string = self.strings.iter().rfind(|string| string.contains(&(zero as usize)))?;
            Some(zero as usize..string.end)
        })
    }

    /// Whether `changes` rewrites or cuts off any text.
    pub fn are_made_by(&self, changes: &[(Var, u8)]) -> bool {
        !self.chosen(changes).is_empty() || self.cut_off(changes).next().is_some()
    }

    /// The inputs that `changes` stands for, given `patched`, which has those of its own bytes.
    pub fn apply(&self, patched: Vec<u8>, changes: &[(Var, u8)], max_length: usize) -> Vec<Vec<u8>> {
        let (chosen, cuts): (_, Vec<_>) = (self.chosen(changes), self.cut_off(changes).collect());
        if chosen.is_empty() && cuts.is_empty() {
            return vec![patched];
        }
        let rewrite = |fit| {
            let mut splices: Vec<_> = chosen.iter().map(|(edit, value)| edit.splice(*value, fit)).collect();
            splices.extend(cuts.iter().filter(|_| fit == Fit::Tight).map(|cut| (cut.clone(), Vec::new())));
            spliced(&patched, splices)
        };
        let mut inputs = Vec::from([Fit::InPlace, Fit::Tight].map(rewrite));
        inputs.dedup();
        inputs.retain(|input| input.len() <= max_length.max(patched.len()));
        inputs
    }
}

/// `input` with each range replaced. Of two that overlap, the first is.
fn spliced(input: &[u8], mut splices: Vec<(Range<usize>, Vec<u8>)>) -> Vec<u8> {
    splices
        .sort_unstable_by(|(one, text), (other, more)| (one.start, one.end, text).cmp(&(other.start, other.end, more)));
    let (mut result, mut done) = (Vec::with_capacity(input.len()), 0);
    for (range, text) in splices {
        if let Some(between) = input.get(done..range.start) {
            result.extend(between.iter().chain(&text));
            done = range.end.min(input.len());
        }
    }
    result.extend(&input[done..]);
    result
}

impl Edit {
    /// What takes the place of which bytes, if its variable has `value`.
    fn splice(&self, value: u64, fit: Fit) -> (Range<usize>, Vec<u8>) {
        match self {
            Self::Replace { span, text } => (span.clone(), text.clone()),
            Self::Repeat { at, filler } => (*at..*at, vec![*filler; value as usize]),
            Self::Number { written, present, width } => {
                let bits = present.wrapping_add(value) & semantics::mask(*width);
                let signed = semantics::sign_extend(bits, *width);
                let (is_negative, digits) = match written.syntax.kind {
                    NumberKind::Float => (signed < 0, float_digits(bits & semantics::mask(width - 1), *width)),
                    NumberKind::Signed => (signed < 0, written.digits(signed.unsigned_abs().into())),
                    // A field that is too narrow for an unsigned value may hold its negation.
                    NumberKind::Unsigned => {
                        let digits = written.digits(bits.into());
                        let is_too_long = (1..digits.len()).contains(&written.syntax.max_bytes.into()) && signed < 0;
                        if is_too_long { (true, written.digits(signed.unsigned_abs().into())) } else { (false, digits) }
                    }
                };
                written.splice(is_negative, &digits, fit)
            }
            Self::Overflow { written, is_negative, overflows_now } => {
                written.splice(*is_negative, &written.digits(if *overflows_now { 1 } else { 1 << 65 }), fit)
            }
        }
    }
}

/// The shortest text that reads back as the positive float with these bits.
fn float_digits(bits: u64, width: u32) -> String {
    let [plain, scientific] = match width {
        32 => [format!("{}", f32::from_bits(bits as u32)), format!("{:e}", f32::from_bits(bits as u32))],
        _ => [format!("{}", f64::from_bits(bits)), format!("{:e}", f64::from_bits(bits))],
    };
    // Many formats have no exponents, so one must save a few bytes.
    if plain.len() > scientific.len() + 8 { scientific } else { plain }
}

impl Written {
    fn digits(&self, magnitude: u128) -> String {
        let base = u128::from(self.base);
        let rests = std::iter::successors(Some(magnitude), |rest| Some(rest / base).filter(|&higher| higher != 0));
        let digits: Vec<char> = rests.filter_map(|rest| char::from_digit((rest % base) as u32, self.base)).collect();
        let marks_octal = self.syntax.base == 0 && self.base == 8;
        marks_octal.then_some(&'0').into_iter().chain(digits.iter().rev()).collect()
    }

    fn splice(&self, is_negative: bool, digits: &str, fit: Fit) -> (Range<usize>, Vec<u8>) {
        let mut text = if is_negative { vec![b'-'] } else { Vec::new() };
        let needed = text.len() + self.prefix.len() + digits.len();
        // A leading zero would make it octal, and cannot stand before `inf`.
        let makes_octal = self.syntax.kind != NumberKind::Float && self.syntax.base == 0 && self.base == 10;
        let takes_zeros = !makes_octal && (self.base > 10 || digits.starts_with(|first: char| first.is_ascii_digit()));
        let spare = if fit == Fit::InPlace { self.span.len().saturating_sub(needed) } else { 0 };
        text.extend(&self.prefix);
        if takes_zeros {
            text.resize(text.len() + spare, b'0');
        } else {
            text.splice(..0, std::iter::repeat_n(b' ', spare));
        }
        text.extend(digits.bytes());
        // Where there was no number, one can also be written over what is there.
        let end = if fit == Fit::InPlace && self.span.is_empty() { self.span.start + needed } else { self.span.end };
        (self.span.start..end, text)
    }
}
