//! How the C library reads numbers from text. The runtime finds a number's extent with this, and
//! the host its meaning.

use core::ops::Range;

coded_enum! {
    pub enum NumberKind {
        /// As `strtol` reads it.
        Signed,
        /// As `strtoul` reads it.
        Unsigned,
        /// As `strtod` reads it, in decimal.
        Float,
    }
}

/// What a call was asked to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Syntax {
    pub kind: NumberKind,
    /// From 2 to 36, or 0 if the text's prefix decides.
    pub base: u8,
    /// The most bytes that the number may take, or 0 for no limit.
    pub max_bytes: u16,
}

/// Where the parts of a number lie in a text that starts with it. With no number, all are empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Numeral {
    pub is_negative: bool,
    pub base: u32,
    /// What follows the sign and the prefix: digits, among which a float may have its point.
    pub digits: Range<usize>,
    /// Past the exponent, if there is one.
    pub end: usize,
}

impl Syntax {
    pub fn new(kind: NumberKind, base: u8) -> Self {
        Self { kind, base, max_bytes: 0 }
    }

    pub fn encode(self) -> u32 {
        self.kind as u32 | u32::from(self.base) << 8 | u32::from(self.max_bytes) << 16
    }

    pub fn decode(code: u32) -> Option<Self> {
        let syntax =
            Self { kind: NumberKind::from_code(code as u8)?, base: (code >> 8) as u8, max_bytes: (code >> 16) as u16 };
        matches!(syntax.base, 0 | 2..=36).then_some(syntax)
    }

    /// The number at the very start of `text`.
    pub fn scan(self, text: &[u8]) -> Numeral {
        let at = |index: usize| text.get(index).copied().unwrap_or(0);
        let skip_digits = |from: usize, base| (from..).find(|&index| digit(at(index), base).is_none()).unwrap_or(from);
        let skip_sign = |from: usize| from + usize::from(matches!(at(from), b'+' | b'-'));
        let (first, is_negative) = (skip_sign(0), at(0) == b'-');
        if self.kind == NumberKind::Float {
            let whole = skip_digits(first, 10);
            let has_point = at(whole) == b'.';
            let last = if has_point { skip_digits(whole + 1, 10) } else { whole };
            if last - first == usize::from(has_point) {
                return Numeral { base: 10, ..Numeral::default() };
            }
            let exponent = skip_sign(last + 1);
            let has_exponent = at(last) | 0x20 == b'e' && at(exponent).is_ascii_digit();
            let end = if has_exponent { skip_digits(exponent, 10) } else { last };
            return Numeral { is_negative, base: 10, digits: first..last, end };
        }
        let has_prefix = at(first) == b'0' && at(first + 1) | 0x20 == b'x' && at(first + 2).is_ascii_hexdigit();
        let (base, first) = match self.base {
            0 | 16 if has_prefix => (16, first + 2),
            0 if at(first) == b'0' => (8, first),
            0 => (10, first),
            base => (base.into(), first),
        };
        match skip_digits(first, base) {
            end if end == first => Numeral { base, ..Numeral::default() },
            end => Numeral { is_negative, base, digits: first..end, end },
        }
    }
}

/// The value of a digit of `base`, which is at most 36.
pub fn digit(byte: u8, base: u32) -> Option<u32> {
    char::from(byte).to_digit(36).filter(|&value| value < base)
}

impl Numeral {
    /// The value of an integer, which saturates as in C, and whether it did.
    pub fn integer(&self, text: &[u8], kind: NumberKind) -> (u64, bool) {
        let step =
            |sum: u64, &byte: &u8| sum.checked_mul(self.base.into())?.checked_add(digit(byte, self.base)?.into());
        let limit = self.limit(kind);
        match text[self.digits.clone()].iter().try_fold(0, step).filter(|&magnitude| magnitude <= limit) {
            Some(magnitude) if self.is_negative => (magnitude.wrapping_neg(), false),
            Some(magnitude) => (magnitude, false),
            None => (limit, true),
        }
    }

    /// The largest magnitude that an integer with this sign can have. Past it, the result has these bits.
    pub fn limit(&self, kind: NumberKind) -> u64 {
        if kind == NumberKind::Signed { i64::MAX as u64 + u64::from(self.is_negative) } else { u64::MAX }
    }
}
