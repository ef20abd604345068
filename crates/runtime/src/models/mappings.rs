//! Mappings of the input, and the labels of memory that is mapped, moved or unmapped.

use crate::trace::{events, input, shadow};
use unmaze_abi::{control::PAGE_BYTES, trace::EventKind};

const FAILED: usize = usize::MAX;

/// The kernel maps whole pages.
fn whole_pages(bytes: usize) -> usize {
    bytes.checked_next_multiple_of(PAGE_BYTES).unwrap_or(bytes)
}

/// Labels the part of a new mapping of the input that lies within the file.
fn label_mapping(start: usize, bytes: usize, offset: u64) {
    let in_file = input::length().value.saturating_sub(offset) as usize;
    input::label_mapping(start, offset, in_file.min(whole_pages(bytes)));
}

fn follow_move(old: usize, old_bytes: usize, new: usize, new_bytes: usize) {
    let (old_bytes, new_bytes) = (whole_pages(old_bytes), whole_pages(new_bytes));
    let kept = old_bytes.min(new_bytes);
    if new != old {
        shadow::copy(new, old, kept);
        shadow::clear(old, kept);
    }
    shadow::clear(old + kept, old_bytes - kept);
    shadow::clear(new + kept, new_bytes - kept);
}

pub fn register() {
    model!("mmap" | "mmap64", |call,
                               real,
                               hint: usize,
                               bytes: usize,
                               access: i32,
                               flags: i32,
                               file: i32,
                               offset: u64|
     -> usize {
        let start = real(hint, bytes, access, flags, file, offset);
        events::note(EventKind::Size, call.label(1));
        events::note(EventKind::Address, call.label(5));
        if start != FAILED {
            shadow::clear(start, whole_pages(bytes));
            if flags & libc::MAP_ANONYMOUS == 0 && input::is_input_descriptor(file) {
                label_mapping(start, bytes, offset);
            }
        }
        start
    });
    model!("munmap", |call, real, start: usize, bytes: usize| -> i32 {
        let error = real(start, bytes);
        if error == 0 {
            shadow::clear(start, whole_pages(bytes));
        }
        error
    });

    /// It is variadic, and a fifth argument comes in its register as a fixed one would.
    extern "C" fn remap(old: usize, old_bytes: usize, new_bytes: usize, flags: i32, target: usize) -> usize {
        let call = super::Call::begin();
        // SAFETY: the program made this very call.
        let new = unsafe {
            core::mem::transmute::<usize, unsafe extern "C" fn(usize, usize, usize, i32, ...) -> usize>(call.function)(
                old, old_bytes, new_bytes, flags, target,
            )
        };
        events::note(EventKind::Size, call.label(2));
        if new != FAILED {
            follow_move(old, old_bytes, new, new_bytes);
        }
        call.finish();
        new
    }
    let signature = unmaze_abi::hooks::Signature::new(&[64], &[64, 64, 64, 32]);
    super::add("mremap", weak_symbol!("mremap") as usize, signature, remap as *const () as usize);
}
