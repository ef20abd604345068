//! The fields of an input that hold lengths, counts and offsets, and their repair after bytes come or go.

use crate::{Random, encoding::occurrences, operators::replace, splice::Splice};
use serde::{Deserialize, Serialize};
use std::ops::Range;

const MAX_SIZES: usize = 256;
/// The most units that a span grows by at once.
const MOST_ADDED_UNITS: usize = 1024;

/// An unsigned binary number in the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    pub offset: usize,
    /// At most eight bytes.
    pub width: usize,
    pub is_big_endian: bool,
}

impl Field {
    pub fn bytes(self) -> Range<usize> {
        self.offset..self.offset + self.width
    }

    pub fn read(self, input: &[u8]) -> Option<u64> {
        let (bytes, shift_in) = (input.get(self.bytes())?.iter(), |value: u64, &byte| value << 8 | u64::from(byte));
        Some(if self.is_big_endian { bytes.fold(0, shift_in) } else { bytes.rev().fold(0, shift_in) })
    }

    /// Returns whether the field is there, and can hold the value.
    pub fn write(self, input: &mut [u8], value: u64) -> bool {
        let fits = value.checked_shr(8 * self.width as u32).unwrap_or(0) == 0;
        let Some(bytes) = input.get_mut(self.bytes()).filter(|_| fits) else { return false };
        bytes.copy_from_slice(&value.to_le_bytes()[..self.width]);
        if self.is_big_endian {
            bytes.reverse();
        }
        true
    }
}

/// Writes `new` over the field that holds `old`, if just one field does and it is too wide to do so by chance.
pub fn put_in_place_of(input: &mut [u8], old: u64, new: u64) -> bool {
    let width = ((old | new).max(1).ilog2() as usize / 8 + 1).next_power_of_two().max(2);
    let places = |is_big_endian| {
        let (field, mut spelt) = (Field { offset: 0, width, is_big_endian }, [0; 8]);
        field.write(&mut spelt, old);
        occurrences(input, &spelt[..width]).take(2).map(|offset| Field { offset, ..field }).collect::<Vec<_>>()
    };
    matches!([false, true].map(places).concat()[..], [field] if field.write(input, new))
}

/// What a field measures: how many units lie between an origin and some place after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Measure {
    /// Its distance from the field's first byte. None stands for the input's start, as in an offset.
    pub origin: Option<i8>,
    /// In bytes.
    pub unit: u8,
}

/// A field, and the bytes that it measures.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Size {
    pub field: Field,
    pub measure: Measure,
    pub span: Range<usize>,
}

impl Size {
    /// None if the span would not lie in the input.
    pub fn new(input: &[u8], field: Field, measure: Measure) -> Option<Self> {
        let start = measure.origin.map_or(Some(0), |distance| field.offset.checked_add_signed(distance.into()))?;
        let bytes = usize::try_from(field.read(input)?).ok()?.checked_mul(measure.unit.into())?;
        let end = start.checked_add(bytes).filter(|&end| end <= input.len())?;
        Some(Self { field, measure, span: start..end })
    }

    /// Writes the new number, if `splice` lies in the span. Returns whether it did.
    fn repair(&self, changed: &mut [u8], splice: Splice, grows_at_end: bool) -> bool {
        let is_at_end = splice.at == self.span.end && self.measure.origin.is_some();
        let is_inside = self.span.start <= splice.at && splice.before().end <= self.span.end;
        let Some(offset) = splice.moved(self.field.bytes()).filter(|_| is_inside && (grows_at_end || !is_at_end))
        else {
            return false;
        };
        let (bytes, unit) = (self.span.len() + splice.added - splice.removed, usize::from(self.measure.unit));
        bytes.is_multiple_of(unit) && Field { offset, ..self.field }.write(changed, (bytes / unit) as u64)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Layout(Vec<Size>);

impl Layout {
    pub const EMPTY: &Self = &Self(Vec::new());

    pub fn sizes(&self) -> &[Size] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, size: Size) {
        if self.0.len() < MAX_SIZES && self.0.iter().all(|known| known.field.offset != size.field.offset) {
            self.0.push(size);
        }
    }

    /// What is left of the layout of `parent` in `child`.
    pub fn inherited(&self, parent: &[u8], child: &[u8]) -> Self {
        let splice = Splice::between(parent, child);
        let carry = |size: &Size| {
            Size::new(child, Field { offset: splice.moved(size.field.bytes())?, ..size.field }, size.measure)
        };
        Self(self.0.iter().filter_map(carry).collect())
    }

    /// Repairs the fields of a mutant of `parent`, whatever made it. Returns whether any was written.
    pub(crate) fn repair(&self, parent: &[u8], mutant: &mut [u8], random: &mut Random) -> bool {
        self.repair_after(mutant, Splice::between(parent, mutant), random.one_in(2))
    }

    fn repair_after(&self, changed: &mut [u8], splice: Splice, grows_at_end: bool) -> bool {
        self.0.iter().filter(|size| size.repair(changed, splice, grows_at_end)).count() > 0
    }

    /// `input` with `bytes` in the place of `range`, and its fields repaired. Bytes that are put right
    /// behind a record become a part of it if it `grows_at_end`.
    pub fn spliced(&self, input: &[u8], range: Range<usize>, bytes: &[u8], grows_at_end: bool) -> Vec<u8> {
        let (mut changed, splice) =
            (input.to_vec(), Splice { at: range.start, removed: range.len(), added: bytes.len() });
        replace(&mut changed, range, bytes);
        self.repair_after(&mut changed, splice, grows_at_end);
        changed
    }

    /// Where the record that ends with the span of `size` lies: from the last end of a span before its field.
    fn record_of(&self, size: &Size) -> Option<Range<usize>> {
        size.measure.origin?;
        let ends = self.0.iter().filter(|other| other.measure == size.measure).map(|other| other.span.end);
        let start = ends.filter(|&end| end <= size.field.offset).max()?;
        Some(start..size.span.end).filter(|record| !record.is_empty())
    }

    /// The smallest record around `offset`.
    pub fn record_at(&self, offset: usize) -> Option<Range<usize>> {
        let records = self.0.iter().filter_map(|size| self.record_of(size));
        records.filter(|record| record.contains(&offset)).min_by_key(Range::len)
    }

    /// A random change that keeps the layout whole: a span grows or shrinks, or a record comes or goes.
    pub fn restructure(&self, input: &[u8], foreign: &[Box<[u8]>], random: &mut Random) -> Option<Vec<u8>> {
        let size = random.pick(&self.0)?;
        let (Range { start, end }, unit) = (size.span.clone(), usize::from(size.measure.unit));
        Some(match random.below(8) {
            0 | 1 => {
                let (count, filling) = (unit * random.length(MOST_ADDED_UNITS), random.below(3));
                let mut again = input[end - unit * random.length((end - start) / unit)..end].iter().copied().cycle();
                let mut next = || [0, random.byte(), again.next().unwrap_or(0)][filling];
                self.spliced(input, end..end, &(0..count).map(|_| next()).collect::<Vec<u8>>(), true)
            }
            2 => self.spliced(input, end - unit * random.length((end - start) / unit)..end, &[], true),
            3 => self.spliced(input, self.record_of(size)?, &[], false),
            4 => self.spliced(input, end..end, &input[self.record_of(random.pick(&self.0)?)?], false),
            5 => self.spliced(input, self.record_of(size)?, random.pick(foreign)?, false),
            _ => self.spliced(input, end..end, random.pick(foreign)?, false),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LENGTH: Measure = Measure { origin: Some(2), unit: 1 };

    /// A total length, and then records that each start with a big-endian length. None if it is malformed.
    fn parse(input: &[u8]) -> Option<Layout> {
        let (mut layout, mut offset) = (Layout::default(), 4);
        let total = Field { offset: 0, width: 4, is_big_endian: false };
        layout.add(Size::new(input, total, Measure { origin: None, unit: 1 }).filter(|it| it.span.end == input.len())?);
        while offset < input.len() {
            let size = Size::new(input, Field { offset, width: 2, is_big_endian: true }, LENGTH)?;
            offset = size.span.end;
            layout.add(size);
        }
        Some(layout)
    }

    const SAMPLE: &[u8] = b"\x15\0\0\0\0\x03abc\0\x02de\0\x06fghijk";

    #[test]
    fn bytes_that_come_or_go_inside_a_record_are_counted() {
        let (layout, mut random) = (parse(SAMPLE).unwrap(), Random::new(1));
        let mut mutant = b"\x15\0\0\0\0\x03abc\0\x02dXYe\0\x06fghijk".to_vec();
        assert!(layout.repair(SAMPLE, &mut mutant, &mut random));
        assert_eq!(mutant, b"\x17\0\0\0\0\x03abc\0\x04dXYe\0\x06fghijk");
        assert_eq!(layout.spliced(SAMPLE, 16..20, b"", false), b"\x11\0\0\0\0\x03abc\0\x02de\0\x02fk");
    }

    #[test]
    fn a_child_inherits_the_fields_that_moved() {
        let child = b"\x15\0\0\0\0\x03aXYbc\0\x02de\0\x06fghijk";
        let inherited = parse(SAMPLE).unwrap().inherited(SAMPLE, child);
        assert_eq!(inherited.sizes().iter().map(|size| size.field.offset).collect::<Vec<_>>(), [0, 4, 11, 15]);
    }

    #[test]
    fn changes_to_records_keep_the_input_well_formed() {
        let (layout, mut random) = (parse(SAMPLE).unwrap(), Random::new(1));
        assert_eq!(layout.record_at(11), Some(9..13));
        let foreign = [Box::from(&b"\0\x01z"[..])];
        let changed: Vec<_> = (0..400).filter_map(|_| layout.restructure(SAMPLE, &foreign, &mut random)).collect();
        // Only shrinking the total, which cuts through records, breaks them.
        assert!(changed.iter().filter(|input| parse(input).is_some()).count() * 10 > changed.len() * 9);
    }

    #[test]
    fn a_number_that_does_not_fit_is_not_written() {
        let (field, mut input) = (Field { offset: 1, width: 1, is_big_endian: false }, [7, 7]);
        assert!(!field.write(&mut input, 256) && field.write(&mut input, 255));
        assert_eq!(input, [7, 255]);
    }
}
