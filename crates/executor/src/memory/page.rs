//! The unit of memory that states share.

use crate::value::Rich;

pub const PAGE_BYTES: usize = 128;

const PLAIN: u8 = 0;
const UNDEFINED: u8 = 1;
/// Marks from this one up count through a page's values.
const FIRST_VALUE: u8 = 2;

/// One byte.
#[derive(Clone, Copy, PartialEq)]
pub enum Cell {
    Plain(u8),
    Undefined,
    /// That byte of a value.
    Part(Rich, u8),
}

impl From<Option<u8>> for Cell {
    fn from(fill: Option<u8>) -> Self {
        fill.map_or(Self::Undefined, Self::Plain)
    }
}

#[derive(Clone)]
pub struct Page {
    /// A plain byte, or which byte of its value it is.
    pub bytes: [u8; PAGE_BYTES],
    pub marks: [u8; PAGE_BYTES],
    pub values: Vec<Rich>,
}

#[inline(always)]
fn number(bytes: &[u8]) -> u64 {
    match *bytes {
        [a] => a.into(),
        [a, b] => u16::from_le_bytes([a, b]).into(),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
        _ => bytes.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte)),
    }
}

#[inline(always)]
fn set_number(bytes: &mut [u8], number: u64) {
    let from = number.to_le_bytes();
    match bytes.len() {
        1 => bytes[0] = from[0],
        4 => bytes.copy_from_slice(&from[..4]),
        8 => bytes.copy_from_slice(&from),
        length => bytes.copy_from_slice(&from[..length]),
    }
}

impl Page {
    pub fn filled(fill: Option<u8>) -> Self {
        let mark = if fill.is_some() { PLAIN } else { UNDEFINED };
        Self { bytes: [fill.unwrap_or(0); PAGE_BYTES], marks: [mark; PAGE_BYTES], values: Vec::new() }
    }

    /// Whether each mark names a value that it has.
    pub fn is_whole(&self) -> bool {
        self.marks.iter().all(|&mark| usize::from(mark) < usize::from(FIRST_VALUE) + self.values.len())
    }

    /// At most 8 bytes, if they are all here and plain.
    #[inline(always)]
    pub fn plain(&self, at: usize, bytes: usize) -> Option<u64> {
        (number(self.marks.get(at..at + bytes)?) == 0).then(|| number(&self.bytes[at..at + bytes]))
    }

    /// The value whose first bytes, at most 8, are these.
    #[inline]
    pub fn whole(&self, at: usize, bytes: usize) -> Option<Rich> {
        let (marks, all) = (self.marks.get(at..at + bytes)?, u64::MAX >> (64 - 8 * bytes));
        let is_run = number(marks) == (u64::from(marks[0]) * 0x0101_0101_0101_0101) & all
            && number(&self.bytes[at..at + bytes]) == 0x0706_0504_0302_0100 & all;
        self.values.get(usize::from(marks[0].checked_sub(FIRST_VALUE)?)).copied().filter(|_| is_run)
    }

    #[inline(always)]
    pub fn set_plain(&mut self, at: usize, bytes: usize, value: u64) {
        set_number(&mut self.bytes[at..at + bytes], value);
        set_number(&mut self.marks[at..at + bytes], 0);
    }

    pub fn set_bytes(&mut self, at: usize, bytes: &[u8]) {
        self.bytes[at..at + bytes.len()].copy_from_slice(bytes);
        self.marks[at..at + bytes.len()].fill(PLAIN);
    }

    #[inline]
    pub fn cell(&self, at: usize) -> Cell {
        match self.marks[at] {
            PLAIN => Cell::Plain(self.bytes[at]),
            UNDEFINED => Cell::Undefined,
            mark => Cell::Part(self.values[usize::from(mark - FIRST_VALUE)], self.bytes[at]),
        }
    }

    #[inline]
    pub fn set(&mut self, at: usize, cell: Cell) {
        (self.bytes[at], self.marks[at]) = match cell {
            Cell::Plain(byte) => (byte, PLAIN),
            Cell::Undefined => (0, UNDEFINED),
            Cell::Part(value, index) => {
                if self.values.last() != Some(&value) {
                    if self.values.len() > PAGE_BYTES + PAGE_BYTES / 2 {
                        self.drop_unused_values();
                    }
                    self.values.push(value);
                }
                (index, self.values.len() as u8 - 1 + FIRST_VALUE)
            }
        };
    }

    fn drop_unused_values(&mut self) {
        let old = std::mem::replace(self, Self::filled(None));
        (0..PAGE_BYTES).for_each(|at| self.set(at, old.cell(at)));
    }

    pub fn copy(&mut self, at: usize, source: &Self, from: usize, bytes: usize) {
        if source.values.is_empty() {
            self.bytes[at..at + bytes].copy_from_slice(&source.bytes[from..from + bytes]);
            self.marks[at..at + bytes].copy_from_slice(&source.marks[from..from + bytes]);
        } else {
            (0..bytes).for_each(|index| self.set(at + index, source.cell(from + index)));
        }
    }
}
