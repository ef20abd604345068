//! The mappings that an execution makes. It may change those as it likes, but none from before.

use super::{
    calls::Handled,
    gate::{call, success},
};
use core::{ffi::c_int, ops::Range};
use libc::{SYS_mmap, SYS_mremap, SYS_munmap};
use unmaze_abi::control::PAGE_BYTES;

const MAX_MAPPINGS: usize = 256;

pub struct Mappings {
    /// Parts of them may have been unmapped since. Nothing from before lies in any.
    ranges: [Range<usize>; MAX_MAPPINGS],
    count: usize,
}

fn pages(start: usize, bytes: usize) -> Range<usize> {
    start..start.saturating_add(bytes).checked_next_multiple_of(PAGE_BYTES).unwrap_or(usize::MAX)
}

impl Mappings {
    fn holder_of(&self, range: &Range<usize>) -> Option<usize> {
        self.ranges[..self.count].iter().position(|own| own.start <= range.start && range.end <= own.end)
    }

    fn note(&mut self, result: isize, bytes: usize) -> Handled {
        let Some(range) = success(result).map(|start| pages(start, bytes)).filter(|it| self.holder_of(it).is_none())
        else {
            return Handled::Done(result);
        };
        let Some(slot) = self.ranges.get_mut(self.count) else { return Handled::Lasting(result) };
        (*slot, self.count) = (range, self.count + 1);
        Handled::Done(result)
    }

    pub fn map(&mut self, arguments: [usize; 6]) -> Handled {
        let [start, bytes, _, flags, ..] = arguments;
        let has = |flag: c_int| flags as c_int & flag != 0;
        if has(libc::MAP_GROWSDOWN) || has(libc::MAP_FIXED) && self.holder_of(&pages(start, bytes)).is_none() {
            return Handled::Refused;
        }
        self.note(call(SYS_mmap, arguments), bytes)
    }

    /// Makes a call whose first arguments are the start and the size of what it changes.
    pub fn change(&mut self, number: i64, arguments: [usize; 6]) -> Handled {
        let [start, bytes, new_bytes, flags, ..] = arguments;
        let range = pages(start, bytes);
        let is_plain = number != SYS_mremap || flags as c_int & !libc::MREMAP_MAYMOVE == 0;
        let Some(holder) = self.holder_of(&range).filter(|_| is_plain && bytes > 0) else { return Handled::Refused };
        let result = call(number, arguments);
        if number == SYS_munmap && result == 0 && self.ranges[holder] == range {
            self.count -= 1;
            self.ranges.swap(holder, self.count);
        }
        if number == SYS_mremap { self.note(result, new_bytes) } else { Handled::Done(result) }
    }

    pub fn restore(&mut self) {
        let ranges = &self.ranges[..core::mem::take(&mut self.count)];
        ranges.iter().for_each(|range| _ = call(SYS_munmap, [range.start, range.len()]));
    }
}
