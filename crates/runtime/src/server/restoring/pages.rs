//! The process's private, writable memory as it was at the snapshot.
//!
//! Each page that had contents then has a copy. Any other was blank, and cannot have changed without becoming resident,
//! which takes a page fault. So the kernel is asked which those are only after the count of faults has grown.

use super::{
    descriptors,
    gate::{call, success},
};
use core::ffi::CStr;
use libc::{SYS_close, SYS_madvise, SYS_pread64};
use unmaze_abi::control::PAGE_BYTES;

/// Comparing more pages than this after each execution costs what a fork does.
const MAX_COPIES: usize = 2048;
const MAX_PAGES: usize = 1 << 17;
const MAX_REGIONS: usize = 2048;
const MAX_LIST_BYTES: usize = 1 << 19;
/// What lies deeper in the stack is dead, and stays as it is.
const STACK_BYTES: usize = 1 << 20;
/// The bits of a page that is in memory, or swapped out.
const HAS_CONTENTS: u64 = 0b11 << 62;
const ENTRIES_AT_ONCE: usize = 1 << 12;

type Page = [u8; PAGE_BYTES];

/// Anonymous memory.
#[derive(Clone, Copy)]
struct Region {
    start: usize,
    pages: usize,
    /// The number of its first page, among those of all regions.
    first: usize,
}

/// A page that was blank at the snapshot, and has been touched since.
#[derive(Clone, Copy)]
struct Touched {
    address: usize,
    number: u32,
    /// How many executions in a row have left it blank. At the most that this can count, it is given back.
    idle: u8,
}

#[repr(C, align(4096))]
pub struct Pages {
    blank: Page,
    copies: [Page; MAX_COPIES],
    copied: [usize; MAX_COPIES],
    copy_count: usize,
    touched: [Touched; MAX_PAGES],
    touched_count: usize,
    /// By number, whether a page is among the copied or the touched.
    is_listed: [bool; MAX_PAGES],
    regions: [Region; MAX_REGIONS],
    region_count: usize,
    /// The descriptor of `/proc/self/pagemap`, or 0.
    page_map: usize,
    faults: i64,
    entries: [u64; ENTRIES_AT_ONCE],
    list: [u8; MAX_LIST_BYTES],
}

/// A line of `/proc/self/maps` for private, writable memory.
struct Mapping {
    start: usize,
    end: usize,
    has_file: bool,
}

impl Mapping {
    fn parse(line: &[u8]) -> Option<Self> {
        let mut fields = line.split(|&byte| byte == b' ').map(|field| core::str::from_utf8(field).unwrap_or(""));
        let ((start, end), access, inode) = (fields.next()?.split_once('-')?, fields.next()?, fields.nth(2)?);
        let (start, end) = (usize::from_str_radix(start, 16).ok()?, usize::from_str_radix(end, 16).ok()?);
        let start = if line.ends_with(b" [stack]") { start.min(end - STACK_BYTES) } else { start };
        matches!(access.as_bytes(), [_, b'w', _, b'p']).then_some(Self { start, end, has_file: inode != "0" })
    }
}

fn open(path: &CStr) -> Option<usize> {
    success(call(libc::SYS_open, [path.as_ptr() as usize, libc::O_RDONLY as usize]))
}

fn page_at(address: usize) -> &'static mut Page {
    // SAFETY: it is a page of a writable mapping from before the snapshot, which no execution can change. The program
    // does not run meanwhile.
    unsafe { &mut *(address as *mut Page) }
}

impl Pages {
    /// The mapping that starts at `own` is left out.
    pub fn take_snapshot(&mut self, own: usize) -> Option<()> {
        // A huge page can come about with no fault of ours.
        call(libc::SYS_prctl, [libc::PR_SET_THP_DISABLE as usize, 1]);
        let page_map = open(c"/proc/self/pagemap")?;
        self.page_map = descriptors::hidden_copy(page_map).unwrap_or(0);
        call(SYS_close, [page_map]);
        let (length, mut at, mut first) = (self.read_list().filter(|_| self.page_map != 0)?, 0, 0);
        while let Some(line_bytes) = self.list[at..length].iter().position(|&byte| byte == b'\n') {
            match Mapping::parse(&self.list[at..at + line_bytes]).filter(|mapping| mapping.start != own) {
                Some(Mapping { start, end, has_file: true }) => {
                    (start..end).step_by(PAGE_BYTES).try_for_each(|address| self.copy(address))?
                }
                Some(Mapping { start, end, .. }) => {
                    let region = Region { start, pages: (end - start) / PAGE_BYTES, first };
                    first = Some(first + region.pages).filter(|&pages| pages <= MAX_PAGES)?;
                    (*self.regions.get_mut(self.region_count)?, self.region_count) = (region, self.region_count + 1);
                }
                None => {}
            }
            at += line_bytes + 1;
        }
        self.list_resident(|this, address, _| this.copy(address))
    }

    fn read_list(&mut self) -> Option<usize> {
        let (file, mut length) = (open(c"/proc/self/maps")?, 0);
        let last = loop {
            let room = &mut self.list[length..];
            match call(libc::SYS_read, [file, room.as_mut_ptr() as usize, room.len()]) {
                count @ 1.. => length += count as usize,
                last => break last,
            }
        };
        call(SYS_close, [file]);
        (last == 0 && length < MAX_LIST_BYTES).then_some(length)
    }

    fn copy(&mut self, address: usize) -> Option<()> {
        self.copies.get_mut(self.copy_count)?.copy_from_slice(page_at(address));
        (self.copied[self.copy_count], self.copy_count) = (address, self.copy_count + 1);
        Some(())
    }

    /// Calls `add` with the address and the number of each page that has contents and is not listed yet.
    fn list_resident(&mut self, add: impl Fn(&mut Self, usize, usize) -> Option<()>) -> Option<()> {
        for index in 0..self.region_count {
            let region = self.regions[index];
            for done in (0..region.pages).step_by(ENTRIES_AT_ONCE) {
                let (count, first) = (ENTRIES_AT_ONCE.min(region.pages - done), region.first + done);
                if self.is_listed[first..first + count].iter().all(|&is_listed| is_listed) {
                    continue;
                }
                let (bytes, offset) = (count * size_of::<u64>(), (region.start / PAGE_BYTES + done) * size_of::<u64>());
                let read = call(SYS_pread64, [self.page_map, self.entries.as_mut_ptr() as usize, bytes, offset]);
                success(read).filter(|&read| read == bytes)?;
                for page in 0..count {
                    if self.entries[page] & HAS_CONTENTS != 0 && !self.is_listed[first + page] {
                        self.is_listed[first + page] = true;
                        add(self, region.start + (done + page) * PAGE_BYTES, first + page)?;
                    }
                }
            }
        }
        Some(())
    }

    /// `faults` is how many the process has had in its life.
    pub fn restore(&mut self, faults: i64) -> Option<()> {
        if core::mem::replace(&mut self.faults, faults) != faults {
            self.list_resident(|this, address, number| {
                this.touched[this.touched_count] = Touched { address, number: number as u32, idle: 0 };
                this.touched_count += 1;
                Some(())
            })?;
        }
        for (copy, &address) in self.copies.iter().zip(&self.copied[..self.copy_count]) {
            if page_at(address) != copy {
                page_at(address).copy_from_slice(copy);
            }
        }
        for index in (0..self.touched_count).rev() {
            let Touched { address, number, idle } = self.touched[index];
            if *page_at(address) != self.blank {
                page_at(address).fill(0);
                self.touched[index].idle = 0;
            } else if idle < u8::MAX {
                self.touched[index].idle += 1;
            } else if call(SYS_madvise, [address, PAGE_BYTES, libc::MADV_DONTNEED as usize]) == 0 {
                (self.is_listed[number as usize], self.touched_count) = (false, self.touched_count - 1);
                self.touched[index] = self.touched[self.touched_count];
            }
        }
        Some(())
    }

    pub fn let_go(&mut self) {
        if self.page_map != 0 {
            call(SYS_close, [core::mem::take(&mut self.page_map)]);
        }
    }
}
