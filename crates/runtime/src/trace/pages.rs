//! Puts the tables of a long trace on huge pages.
//!
//! Making and freeing small pages of shared memory costs several times what filling them does.
//! Most systems give such memory no huge pages by themselves, but do when asked to collapse it.

use crate::sys;
use core::ops::Range;
use unmaze_abi::trace::HUGE_PAGE_BYTES;

/// A table is looked after whenever it has grown by this many items.
pub const STRIDE: u32 = 1 << 12;
const MADV_COLLAPSE: i32 = 25;

/// Readies the stride from `index`.
#[cold]
pub fn grow<T>(table: &mut [T], index: u32, huge_bytes: &mut u32) {
    ready(table, index..index + STRIDE, huge_bytes);
}

/// Readies these items. The first `huge_bytes` of the table are ready already, perhaps from an
/// earlier trace. Where the kernel refuses, small pages serve.
#[cold]
pub fn ready<T>(table: &mut [T], items: Range<u32>, huge_bytes: &mut u32) {
    let needed = size_of_val(table).min(items.end as usize * size_of::<T>());
    let first = (*huge_bytes as usize).max(items.start as usize * size_of::<T>()) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
    for start in (first..needed).step_by(HUGE_PAGE_BYTES) {
        *huge_bytes = (start + HUGE_PAGE_BYTES) as u32;
        let page = table.as_mut_ptr().cast::<u8>().wrapping_add(start);
        // SAFETY: it lies within the table. A range with no page at all cannot be collapsed.
        unsafe { page.read_volatile() };
        sys::keeping_errno(|| c!(libc::madvise(page.cast(), HUGE_PAGE_BYTES, MADV_COLLAPSE)));
    }
}
