//! What an object holds, at offsets that are known.

use super::page::{Cell, PAGE_BYTES, Page};
use crate::{
    list::List,
    tree::Tree,
    value::{Rich, Value},
};
use std::rc::Rc;
use unmaze_term::{Term, Terms};

const PAGE: u64 = PAGE_BYTES as u64;

/// A store that pages cannot hold, since its offset is symbolic or it follows one that is.
#[derive(Clone, Copy)]
pub struct Write {
    pub offset: Term,
    pub value: Rich,
}

#[derive(Clone, Default)]
pub struct Contents {
    /// Each byte of a page that is absent, or `None` if they are undefined.
    pub fill: Option<u8>,
    pub pages: Tree<Page>,
    /// These lie on top of the pages.
    pub writes: List<Write>,
}

impl Cell {
    pub(super) fn rich(self, terms: &mut Terms) -> Rich {
        self.run(terms, 1)
    }

    /// This byte and those that follow it in its value.
    fn run(self, terms: &mut Terms, bytes: u32) -> Rich {
        match self {
            Self::Plain(byte) => Rich::defined(terms.constant(byte.into(), 8)),
            Self::Undefined => Rich::undefined(terms, 8 * bytes),
            Self::Part(value, index) => value.extract(terms, 8 * u32::from(index), 8 * bytes),
        }
    }

    /// Whether `later`, `distance` bytes on, is of the same run.
    fn goes_on_with(self, later: Self, distance: u32) -> bool {
        match (self, later) {
            (Self::Undefined, Self::Undefined) => true,
            (Self::Part(a, first), Self::Part(b, second)) => a == b && u32::from(first) + distance == second.into(),
            _ => false,
        }
    }
}

/// The pieces of a range that lie in one page each: how far into the range, and how long.
fn pieces(offset: u64, bytes: u64) -> impl Iterator<Item = (u64, usize)> {
    let length = move |done: u64| (PAGE - (offset + done) % PAGE).min(bytes - done);
    let starts = std::iter::successors(Some(0), move |&done| Some(done + length(done)));
    starts.take_while(move |&done| done < bytes).map(move |done| (done, length(done) as usize))
}

fn within(offset: u64) -> usize {
    (offset % PAGE) as usize
}

/// These ignore `writes`.
impl Contents {
    pub fn filled(fill: Option<u8>) -> Self {
        Self { fill, ..Self::default() }
    }

    #[inline]
    fn page_mut(&mut self, offset: u64) -> &mut Page {
        let fill = self.fill;
        self.pages.get_mut(offset / PAGE, || Page::filled(fill))
    }

    #[inline]
    pub(super) fn cell(&self, offset: u64) -> Cell {
        self.pages.get(offset / PAGE).map_or(self.fill.into(), |page| page.cell(within(offset)))
    }

    #[inline]
    pub fn read(&self, terms: &mut Terms, offset: u64, bytes: u32) -> Value {
        if let Some(page) = self.pages.get(offset / PAGE).filter(|_| bytes <= 8) {
            if let Some(bits) = page.plain(within(offset), bytes as usize) {
                return Value::Plain(bits);
            } else if let Some(value) =
                page.whole(within(offset), bytes as usize).filter(|value| terms.width(value.bits) == 8 * bytes)
            {
                return Value::Rich(value);
            }
        }
        self.read_cells(terms, offset, bytes)
    }

    fn read_cells(&self, terms: &mut Terms, offset: u64, bytes: u32) -> Value {
        let cell = |index: u32| self.cell(offset + u64::from(index));
        let plain = |bits: u64, index| {
            if let Cell::Plain(byte) = cell(index) { Some(bits << 8 | u64::from(byte)) } else { None }
        };
        if let Some(bits) = (bytes <= 8).then(|| (0..bytes).try_rfold(0, plain)).flatten() {
            return Value::Plain(bits);
        }
        let (mut value, mut done) = (None, 0);
        while done < bytes {
            let first = cell(done);
            let length =
                (1..bytes - done).find(|&next| !first.goes_on_with(cell(done + next), next)).unwrap_or(bytes - done);
            let high = first.run(terms, length);
            value = Some(value.map_or(high, |low| Rich::concat(terms, high, low)));
            done += length;
        }
        value.map_or(Value::ZERO, |value| value.settled(terms))
    }

    #[inline]
    pub fn write(&mut self, terms: &mut Terms, offset: u64, bytes: u32, value: Value) {
        match value {
            Value::Plain(bits) if bytes <= 8 && within(offset) + bytes as usize <= PAGE_BYTES => {
                self.page_mut(offset).set_plain(within(offset), bytes as usize, bits);
            }
            _ => self.write_cells(terms, offset, bytes, value),
        }
    }

    fn write_cells(&mut self, terms: &mut Terms, offset: u64, bytes: u32, value: Value) {
        let is_unset =
            matches!(value, Value::Rich(rich) if !rich.is_defined() && rich == Rich::undefined(terms, 8 * bytes));
        for (done, length) in pieces(offset, bytes.into()) {
            let page = self.page_mut(offset + done);
            for index in done as u32..done as u32 + length as u32 {
                let cell = match (value, u8::try_from(index)) {
                    (Value::Plain(bits), _) => Cell::Plain(bits.checked_shr(8 * index).unwrap_or(0) as u8),
                    _ if is_unset => Cell::Undefined,
                    (Value::Rich(rich), Ok(index)) => Cell::Part(rich, index),
                    (Value::Rich(rich), Err(_)) => Cell::Part(rich.extract(terms, 8 * index, 8), 0),
                };
                page.set(within(offset + u64::from(index)), cell);
            }
        }
    }

    pub fn write_bytes(&mut self, offset: u64, bytes: &[u8]) {
        for (done, length) in pieces(offset, bytes.len() as u64) {
            self.page_mut(offset + done).set_bytes(within(offset + done), &bytes[done as usize..][..length]);
        }
    }

    /// `byte` has 8 bits.
    pub fn fill_range(&mut self, offset: u64, bytes: u64, byte: Value) {
        let mut source = Page::filled(if let Value::Plain(bits) = byte { Some(bits as u8) } else { None });
        if let Value::Rich(rich) = byte {
            (0..PAGE_BYTES).for_each(|at| source.set(at, Cell::Part(rich, 0)));
        }
        let mut shared = None;
        for (done, length) in pieces(offset, bytes) {
            if length == PAGE_BYTES {
                self.pages.set((offset + done) / PAGE, shared.get_or_insert_with(|| Rc::new(source.clone())).clone());
            } else {
                self.page_mut(offset + done).copy(within(offset + done), &source, 0, length);
            }
        }
    }

    pub fn copy_range(&mut self, offset: u64, source: &Self, from: u64, bytes: u64) {
        let absent = Page::filled(source.fill);
        for (done, length) in pieces(from, bytes) {
            let (to, page) = (offset + done, source.pages.get((from + done) / PAGE));
            match page {
                Some(page) if length == PAGE_BYTES && within(to) == 0 => self.pages.set(to / PAGE, page.clone()),
                _ => {
                    for (part, length) in pieces(to, length as u64) {
                        if page.is_some() || source.fill != self.fill || self.pages.get((to + part) / PAGE).is_some() {
                            let page = page.map_or(&absent, |page| page);
                            self.page_mut(to + part).copy(within(to + part), page, within(from + done + part), length);
                        }
                    }
                }
            }
        }
    }
}
