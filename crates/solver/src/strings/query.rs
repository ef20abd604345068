//! The language of string queries, and the one meaning of each of its operations.

use std::collections::BTreeSet;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

/// A point before a byte of the input, on one side of the gap that may be there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub offset: usize,
    pub is_past_gap: bool,
}

impl Place {
    pub fn before_gap(offset: usize) -> Self {
        Self { offset, is_past_gap: false }
    }

    pub fn past_gap(offset: usize) -> Self {
        Self { offset, is_past_gap: true }
    }
}

pub type Stretch = Range<Place>;

/// A whole number. A truth value is 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Expr(pub(super) usize);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Number(i128),
    Length(Stretch),
    /// The first offset of the bytes in the stretch, or -1.
    IndexOf(Stretch, Vec<u8>),
    Contains(Stretch, Vec<u8>),
    StartsWith(Stretch, Vec<u8>),
    Equals(Stretch, Vec<u8>),
    /// Whether the stretch has none of the bytes.
    Avoids(Stretch, Vec<u8>),
    Sum(Expr, Expr),
    Multiple(Expr, i128),
    /// Rounded down. The divisor is positive.
    Quotient(Expr, i128),
    Less(Expr, Expr),
    Same(Expr, Expr),
    Not(Expr),
    Both(Expr, Expr),
    Choice(Expr, Expr, Expr),
}

impl Op {
    pub(super) fn stretch(&self) -> Option<&Stretch> {
        if let Self::Length(stretch) = self { Some(stretch) } else { self.test().map(|(stretch, _)| stretch) }
    }

    /// Where it looks, and for what.
    pub(super) fn test(&self) -> Option<(&Stretch, &[u8])> {
        use Op::*;
        match self {
            IndexOf(at, it) | Contains(at, it) | StartsWith(at, it) | Equals(at, it) | Avoids(at, it) => Some((at, it)),
            _ => None,
        }
    }

    pub(super) fn operands(&self) -> Vec<Expr> {
        use Op::*;
        match *self {
            Multiple(a, _) | Quotient(a, _) | Not(a) => vec![a],
            Sum(a, b) | Less(a, b) | Same(a, b) | Both(a, b) => vec![a, b],
            Choice(a, b, c) => vec![a, b, c],
            _ => Vec::new(),
        }
    }

    /// Its value, given the bytes of its stretch and the values of its operands.
    pub(super) fn value(&self, text: &[u8], of: impl Fn(Expr) -> i128) -> i128 {
        let index = |sought: &[u8]| (0..=text.len()).find(|&at| text[at..].starts_with(sought));
        match self {
            Self::Number(number) => *number,
            Self::Length(_) => text.len() as i128,
            Self::IndexOf(_, sought) => index(sought).map_or(-1, |at| at as i128),
            Self::Contains(_, sought) => index(sought).is_some().into(),
            Self::StartsWith(_, start) => text.starts_with(start).into(),
            Self::Equals(_, whole) => (text == whole).into(),
            Self::Avoids(_, bytes) => (!text.iter().any(|byte| bytes.contains(byte))).into(),
            Self::Sum(a, b) => of(*a).saturating_add(of(*b)),
            Self::Multiple(a, factor) => of(*a).saturating_mul(*factor),
            Self::Quotient(a, divisor) => of(*a).div_euclid((*divisor).max(1)),
            Self::Less(a, b) => (of(*a) < of(*b)).into(),
            Self::Same(a, b) => (of(*a) == of(*b)).into(),
            Self::Not(a) => (of(*a) == 0).into(),
            Self::Both(a, b) => (of(*a) != 0 && of(*b) != 0).into(),
            Self::Choice(condition, a, b) => of(if of(*condition) != 0 { *a } else { *b }),
        }
    }
}

/// What is known of an input, and where it may change.
pub struct StringQuery<'a> {
    pub(super) input: &'a [u8],
    pub(super) ops: Vec<Op>,
    /// The values of `ops` on the input as it is.
    values: Vec<i128>,
    known: FxHashMap<Op, Expr>,
    /// Each with whether it is soft.
    pub(super) constraints: Vec<(Expr, bool)>,
    pub(super) gaps: BTreeSet<usize>,
    pub(super) pinned: FxHashSet<usize>,
}

impl<'a> StringQuery<'a> {
    pub fn new(input: &'a [u8]) -> Self {
        let (known, gaps, pinned) = Default::default();
        Self { input, ops: Vec::new(), values: Vec::new(), known, constraints: Vec::new(), gaps, pinned }
    }

    /// The expression of an operation, whose stretch lies in the input.
    pub fn make(&mut self, mut op: Op) -> Expr {
        if let Some(&known) = self.known.get(&op) {
            return known;
        }
        let text = op.stretch().and_then(|stretch| self.input.get(stretch.start.offset..stretch.end.offset));
        let value = op.value(text.unwrap_or_default(), |operand| self.present(operand));
        let is_fixed = |&operand: &Expr| matches!(self.ops[operand.0], Op::Number(_));
        match op {
            Op::Choice(condition, a, b) if is_fixed(&condition) => {
                return if self.present(condition) != 0 { a } else { b };
            }
            _ if op.stretch().is_none() && op.operands().iter().all(is_fixed) => op = Op::Number(value),
            _ => {}
        }
        *self.known.entry(op).or_insert_with_key(|op| {
            self.ops.push(op.clone());
            self.values.push(value);
            Expr(self.ops.len() - 1)
        })
    }

    /// The value of an expression on the input as it is.
    pub fn present(&self, expr: Expr) -> i128 {
        self.values[expr.0]
    }

    /// Adds a constraint, if it is true of the input. A soft one is dropped if nothing else helps.
    pub fn assume(&mut self, condition: Expr, is_soft: bool) {
        if self.present(condition) != 0 && !matches!(self.ops[condition.0], Op::Number(_)) {
            self.constraints.push((condition, is_soft));
        }
    }

    /// Lets the input grow before the byte at `offset`, and the bytes before that be replaced.
    pub fn open_gap(&mut self, offset: usize) {
        self.gaps.insert(offset.min(self.input.len()));
    }

    /// Lets these bytes move, but not change.
    pub fn pin(&mut self, offsets: Range<usize>) {
        self.pinned.extend(offsets);
    }

    /// The expressions that `roots` are made of, operands first.
    pub(super) fn parts(&self, roots: impl IntoIterator<Item = Expr>) -> Vec<Expr> {
        let (mut pending, mut seen) = (Vec::from_iter(roots), BTreeSet::new());
        while let Some(next) = pending.pop() {
            if seen.insert(next.0) {
                pending.extend(self.ops[next.0].operands());
            }
        }
        seen.into_iter().map(Expr).collect()
    }
}
