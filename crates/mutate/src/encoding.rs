//! The ways in which an input may spell a compared value.

use crate::wishes::Operands;

/// Every offset of `needle` in `input`, overlapping ones too. An empty needle has none.
pub(crate) fn occurrences<'a>(input: &'a [u8], needle: &'a [u8]) -> impl Iterator<Item = usize> + 'a {
    // Zeros are common in inputs, so another byte is the better one to scan for.
    let anchor = needle.iter().position(|&byte| byte != 0).unwrap_or(0);
    let starts = needle.get(anchor).into_iter().flat_map(move |&byte| memchr::memchr_iter(byte, input));
    starts.filter_map(move |at| at.checked_sub(anchor)).filter(move |&at| input[at..].starts_with(needle))
}

/// A few bytes, held without an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Bytes {
    length: u8,
    bytes: [u8; Self::MOST],
}

impl Bytes {
    const MOST: usize = unmaze_abi::control::COMPARED_TEXT_BYTES + 1;

    pub fn new(given: &[u8]) -> Self {
        let (mut bytes, length) = ([0; Self::MOST], given.len().min(Self::MOST));
        bytes[..length].copy_from_slice(&given[..length]);
        Self { length: length as u8, bytes }
    }

    /// With a terminator after it.
    pub fn terminated(mut self) -> Self {
        self.length = (self.length + 1).min(Self::MOST as u8);
        self
    }
}

impl std::ops::Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[..self.length.into()]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    /// The low bytes of a number, which the program may have widened.
    Binary {
        bytes: u8,
        is_big_endian: bool,
    },
    /// A `float` that the program widened to a `double`.
    Single {
        is_big_endian: bool,
    },
    Decimal {
        is_signed: bool,
    },
    /// The start of a text.
    Prefix(u8),
}

impl Encoding {
    /// The encodings to try for a pair of operands. Those that are least likely to match by chance come first.
    pub fn all_for(operands: &Operands, found: &mut Vec<Self>) {
        found.clear();
        let in_both_orders = |bytes| [false, true].map(|is_big_endian| Self::Binary { bytes, is_big_endian });
        match *operands {
            Operands::Numbers { bytes, is_float: true, .. } => {
                found.extend(in_both_orders(bytes));
                found.extend([false, true].map(|is_big_endian| Self::Single { is_big_endian }));
            }
            Operands::Numbers { bytes, have, want, .. } => {
                found.extend([8, 4, 3, 2].into_iter().filter(|&size| size <= bytes).flat_map(in_both_orders));
                found.push(Self::Binary { bytes: 1, is_big_endian: false });
                if bytes > 1 {
                    let is_signed = signed(have, bytes) < 0 || signed(want, bytes) < 0;
                    found.push(Self::Decimal { is_signed });
                    found.extend(is_signed.then_some(Self::Decimal { is_signed: false }));
                }
            }
            Operands::Texts { have, want } => {
                found.extend([have.len(), want.len(), 4].map(|length| Self::Prefix(length.min(have.len()) as u8)));
                found.sort_by_key(|prefix| if let Self::Prefix(length) = prefix { !length } else { 0 });
                found.dedup();
            }
        }
    }

    /// How the input would spell the value that the program has.
    pub fn spell_had(self, operands: &Operands) -> Option<Bytes> {
        match (*operands, self) {
            (Operands::Numbers { have, bytes, .. }, _) => self.spell(have, bytes),
            (Operands::Texts { have, .. }, Self::Prefix(length)) => have.get(..length.into()).map(Bytes::new),
            (Operands::Texts { .. }, _) => None,
        }
    }

    /// How it would spell the value that the program wants, plus `step`.
    pub fn spell_wanted(self, operands: &Operands, step: i64) -> Option<Bytes> {
        match *operands {
            Operands::Numbers { want, bytes, .. } => self.spell(low(want.wrapping_add_signed(step), bytes), bytes),
            Operands::Texts { want, .. } => Some(Bytes::new(want)),
        }
    }

    /// Spells a value of `size` bytes, if this encoding can.
    fn spell(self, value: u64, size: u8) -> Option<Bytes> {
        match self {
            Self::Binary { bytes, is_big_endian } => {
                let fits = low(value, bytes) == value || signed(value, bytes) == signed(value, size);
                let ordered = if is_big_endian { value.swap_bytes() >> (64 - 8 * bytes) } else { value };
                fits.then(|| Bytes::new(&ordered.to_le_bytes()[..bytes.into()]))
            }
            Self::Single { is_big_endian } if size == 8 => {
                Self::Binary { bytes: 4, is_big_endian }.spell((f64::from_bits(value) as f32).to_bits().into(), 4)
            }
            Self::Decimal { is_signed: true } => Some(Bytes::new(signed(value, size).to_string().as_bytes())),
            Self::Decimal { is_signed: false } => Some(Bytes::new(value.to_string().as_bytes())),
            Self::Single { .. } | Self::Prefix(_) => None,
        }
    }
}

/// The low `bytes` bytes of a value. There are from 1 to 8 of them.
pub(crate) fn low(value: u64, bytes: u8) -> u64 {
    value & (u64::MAX >> (64 - 8 * bytes))
}

pub(crate) fn signed(value: u64, bytes: u8) -> i64 {
    (value << (64 - 8 * bytes)) as i64 >> (64 - 8 * bytes)
}
