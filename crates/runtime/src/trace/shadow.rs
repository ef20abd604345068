//! Shadow memory: a [`ByteLabel`] for each byte of the program's.
//!
//! A directory has a table for each gigabyte, and a table has a shadow for each page that has ever
//! held a label. No address range is reserved, so it lives beside any sanitizer.

use crate::sys::{self, Guarded, ProcessWide};
use core::{ptr, slice};
use unmaze_abi::{control::PAGE_BYTES, trace::ByteLabel};

const ADDRESS_BITS: u32 = 47;
const TABLE_SHIFT: u32 = 30;
const TABLES: usize = 1 << (ADDRESS_BITS - TABLE_SHIFT);
const PAGES_IN_A_TABLE: usize = (1 << TABLE_SHIFT) / PAGE_BYTES;
/// Shadows are cut from blocks of this many. After the first, blocks ask for huge pages.
const PAGES_IN_A_BLOCK: [usize; 2] = [32, 1024];

type Page = [ByteLabel; PAGE_BYTES];
type Table = [*mut Page; PAGES_IN_A_TABLE];

static DIRECTORY: ProcessWide<*mut *mut Table> = ProcessWide::new(ptr::null_mut());
static SPARE_PAGES: Guarded<Option<&'static mut [Page]>> = Guarded::new(None);

pub fn begin() {
    *DIRECTORY.get() = sys::zeroed(TABLES).as_mut_ptr();
}

#[inline(always)]
fn table_slot(address: usize) -> &'static mut *mut Table {
    // SAFETY: `begin` made the directory with this many entries, before any hook can run.
    unsafe { &mut *DIRECTORY.get().add((address >> TABLE_SHIFT) % TABLES) }
}

/// The shadow of the page that holds `address`, if that has one.
#[inline(always)]
pub fn page(address: usize) -> Option<&'static mut Page> {
    // SAFETY: each entry is null, or points to memory that is never freed.
    unsafe { table_slot(address).as_mut()?[address / PAGE_BYTES % PAGES_IN_A_TABLE].as_mut() }
}

#[cold]
fn add_page(address: usize) -> Option<&'static mut Page> {
    let add = |spare: &mut Option<&'static mut [Page]>| {
        if table_slot(address).is_null() {
            *table_slot(address) = sys::zeroed::<Table>(1).as_mut_ptr();
        }
        // SAFETY: the table exists now, and is never freed.
        let slot = unsafe { &mut (**table_slot(address))[address / PAGE_BYTES % PAGES_IN_A_TABLE] };
        if !slot.is_null() {
            return;
        }
        let block = match spare.take() {
            None => sys::zeroed(PAGES_IN_A_BLOCK[0]),
            Some([]) => {
                let block = sys::zeroed::<Page>(PAGES_IN_A_BLOCK[1]);
                c!(libc::madvise(block.as_mut_ptr().cast(), size_of_val(block), libc::MADV_HUGEPAGE));
                block
            }
            Some(block) => block,
        };
        let (first, rest) = block.split_at_mut(1);
        (*slot, *spare) = (first.as_mut_ptr(), Some(rest));
    };
    sys::keeping_errno(|| SPARE_PAGES.with(add));
    page(address)
}

#[inline(always)]
pub fn page_for_writing(address: usize) -> Option<&'static mut Page> {
    page(address).or_else(|| add_page(address))
}

#[inline]
pub fn get(address: usize) -> ByteLabel {
    page(address).map_or(ByteLabel(0), |page| page[address % PAGE_BYTES])
}

#[inline]
pub fn set(address: usize, label: ByteLabel) {
    if let Some(page) = if label.0 == 0 { page(address) } else { page_for_writing(address) } {
        page[address % PAGE_BYTES] = label;
    }
}

/// Calls `visit` with the offset and the shadow of each part of a range that has one.
#[inline]
pub fn each_part(start: usize, bytes: usize, mut visit: impl FnMut(usize, &mut [ByteLabel])) {
    let end = start.saturating_add(bytes).min(1 << ADDRESS_BITS);
    let mut address = start;
    while address < end {
        // A huge block that was only reserved must not cost a step for each of its pages.
        let unit = if table_slot(address).is_null() { 1 << TABLE_SHIFT } else { PAGE_BYTES };
        let next = (address + 1).next_multiple_of(unit).min(end);
        if let Some(page) = page(address) {
            visit(address - start, &mut page[address % PAGE_BYTES..][..(next - address).min(PAGE_BYTES)]);
        }
        address = next;
    }
}

pub fn clear(start: usize, bytes: usize) {
    each_part(start, bytes, |_, labels| labels.fill(ByteLabel(0)));
}

#[inline]
pub fn any_in(labels: &[ByteLabel]) -> bool {
    labels.iter().fold(0, |all, label| all | label.0) != 0
}

pub fn has_labels(start: usize, bytes: usize) -> bool {
    let mut found = false;
    each_part(start, bytes, |_, labels| found = found || any_in(labels));
    found
}

/// Copies labels as `memmove` copies bytes.
pub fn copy(to: usize, from: usize, bytes: usize) {
    // A wild length is about to crash the program; it must not keep us busy first.
    let bytes = bytes.min(1 << 32);
    let is_backwards = to.wrapping_sub(from) < bytes;
    let mut left = bytes;
    while left > 0 {
        let room = |address: usize| {
            if is_backwards {
                address.wrapping_add(left - 1) % PAGE_BYTES + 1
            } else {
                PAGE_BYTES - address.wrapping_add(bytes - left) % PAGE_BYTES
            }
        };
        let count = left.min(room(to)).min(room(from));
        let offset = if is_backwards { left - count } else { bytes - left };
        copy_within_pages(to.wrapping_add(offset), from.wrapping_add(offset), count);
        left -= count;
    }
}

#[inline]
fn copy_within_pages(to: usize, from: usize, count: usize) {
    let source = page(from).map(|page| page[from % PAGE_BYTES..].as_ptr());
    // SAFETY: both ranges lie within one page's shadow, and `ptr::copy` lets them overlap.
    unsafe {
        match source
            .filter(|&source| any_in(slice::from_raw_parts(source, count)))
            .and_then(|source| Some((source, page_for_writing(to)?)))
        {
            Some((source, target)) => ptr::copy(source, target[to % PAGE_BYTES..].as_mut_ptr(), count),
            None => page(to).into_iter().for_each(|target| target[to % PAGE_BYTES..][..count].fill(ByteLabel(0))),
        }
    }
}
