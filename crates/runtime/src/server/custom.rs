//! Calls a harness's own mutator and cross-over, on the entries of a batch.

use super::input_of;
use crate::{sanitizers, shared::shared};
use unmaze_abi::control::{MAX_BATCH_INPUTS, Request};

type Mutator = unsafe extern "C" fn(*mut u8, usize, usize, u32) -> usize;
type CrossOver = unsafe extern "C" fn(*const u8, usize, *const u8, usize, *mut u8, usize, u32) -> usize;

/// Where a harness has both, one mutant in this many is crossed.
const CROSSED_ONE_IN: u32 = 4;

fn functions() -> (Option<Mutator>, Option<CrossOver>) {
    let symbols = [weak_symbol!("LLVMFuzzerCustomMutator"), weak_symbol!("LLVMFuzzerCustomCrossOver")];
    // SAFETY: each symbol is absent, or the function that libFuzzer's interface describes.
    unsafe {
        (
            core::mem::transmute::<*const (), Option<Mutator>>(symbols[0]),
            core::mem::transmute::<*const (), Option<CrossOver>>(symbols[1]),
        )
    }
}

pub fn is_present() -> bool {
    !matches!(functions(), (None, None))
}

/// Replaces an entry by a mutant of it, or by a cross with the next one. Returns whether it did.
pub fn mutate(request: &Request, entry: u32) -> bool {
    let (room, seed) = (request.mutant_bytes as usize, request.seed.wrapping_add(entry).wrapping_mul(0x9e37_79b9));
    let (input, other) = (input_of(entry), input_of((entry + 1) % request.inputs.max(1)));
    // On the heap, so that a sanitizer sees a mutator that writes past its room.
    let mutant: *mut u8 = c!(libc::malloc(room)).cast();
    if !mutant.is_null() {
        sanitizers::mark_initialised(mutant, room);
    }
    let length = match functions() {
        _ if mutant.is_null() || input.len() > room => 0,
        (mutator, Some(cross)) if mutator.is_none() || entry.is_multiple_of(CROSSED_ONE_IN) => {
            c!(cross(input.as_ptr(), input.len(), other.as_ptr(), other.len(), mutant, room, seed))
        }
        (Some(mutator), _) => {
            c!(mutant.copy_from(input.as_ptr(), input.len()));
            c!(mutator(mutant, input.len(), room, seed))
        }
        (None, _) => 0,
    };
    let (memory, length) = (shared(), length.min(room));
    let place = &mut memory.entries[entry as usize % MAX_BATCH_INPUTS];
    let slot = memory.input_bytes.get_mut(place.offset as usize..place.offset as usize + length).filter(|_| length > 0);
    let is_made = slot.map(|slot| c!(mutant.copy_to(slot.as_mut_ptr(), length))).is_some();
    place.length = length as u32;
    c!(libc::free(mutant.cast()));
    is_made
}
