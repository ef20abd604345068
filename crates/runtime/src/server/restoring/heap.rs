//! The program's break. Faulting the heap in again would cost more than many executions do, so the pages that it gives
//! back are kept, cleared and out of its reach.

use super::gate::{call, success};
use libc::{SYS_brk, SYS_mprotect};
use unmaze_abi::control::PAGE_BYTES;

const MOST_KEPT_BYTES: usize = 4 << 20;

pub struct Heap {
    /// The break at the snapshot, and as the program knows it now.
    start: usize,
    end: usize,
    /// The end of the pages that the kernel has given us.
    mapped: usize,
}

fn protect(start: usize, end: usize, access: i32) -> Option<()> {
    (start >= end || call(SYS_mprotect, [start, end - start, access as usize]) == 0).then_some(())
}

impl Heap {
    pub fn note_start(&mut self) {
        let start = call(SYS_brk, [0]) as usize;
        *self = Self { start, end: start, mapped: start.next_multiple_of(PAGE_BYTES) };
    }

    /// Does what `brk` does, unless that would take away memory from before.
    pub fn set_break(&mut self, wanted: usize) -> Option<usize> {
        if wanted == 0 {
            return Some(self.end);
        }
        let old = self.end.next_multiple_of(PAGE_BYTES);
        let new = wanted.checked_next_multiple_of(PAGE_BYTES).filter(|_| wanted >= self.start)?;
        let kept = self.mapped.min(self.start.next_multiple_of(PAGE_BYTES) + MOST_KEPT_BYTES);
        let (reused, mapped) = (self.mapped.min(new), new.max(kept));
        if mapped != self.mapped && success(call(SYS_brk, [mapped]))? != mapped {
            return None;
        }
        self.mapped = mapped;
        protect(old, reused, libc::PROT_READ | libc::PROT_WRITE)?;
        let given_back = new..old.min(mapped);
        // SAFETY: these pages are mapped, and the program has just given them up.
        unsafe { (given_back.start as *mut u8).write_bytes(0, given_back.len()) };
        protect(given_back.start, given_back.end, libc::PROT_NONE)?;
        self.end = wanted;
        Some(wanted)
    }

    pub fn restore(&mut self) -> Option<()> {
        self.set_break(self.start).map(drop)
    }

    pub fn let_go(&mut self) {
        call(SYS_brk, [core::mem::take(&mut self.end)]);
    }
}
