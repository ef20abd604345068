//! `malloc` and its family: new blocks are concrete, moved ones keep their labels.

use crate::trace::{events, expression::Labelled, memory, objects, shadow};
use unmaze_abi::trace::EventKind;

/// Notes a block that was asked for with `size`, unless it is null.
pub fn add(block: usize, size: Labelled) {
    events::note(EventKind::Size, size.label);
    if block != 0 {
        shadow::clear(block, size.value as usize);
        objects::add_block(block, size.value as usize);
    }
}

pub fn remove(block: usize) {
    if let Some(bytes) = objects::remove_block(block) {
        shadow::clear(block, bytes);
    }
}

/// Calls `reallocate`, and moves the labels with the block.
fn resize(old: usize, size: Labelled, reallocate: impl FnOnce() -> usize) -> usize {
    let known = objects::remove_block(old);
    let old_bytes = known.unwrap_or_else(|| if old == 0 { 0 } else { c!(libc::malloc_usable_size(old as *mut _)) });
    let (new, new_bytes) = (reallocate(), size.value as usize);
    events::note(EventKind::Size, size.label);
    if new == 0 {
        known.filter(|_| new_bytes != 0).into_iter().for_each(|bytes| objects::add_block(old, bytes));
        return new;
    }
    let kept = old_bytes.min(new_bytes);
    if new != old {
        shadow::copy(new, old, kept);
        shadow::clear(old, old_bytes);
    }
    shadow::clear(new + kept, new_bytes - kept);
    objects::add_block(new, new_bytes);
    new
}

pub fn register() {
    model!("malloc" | "valloc" | "_Znwm" | "_Znam", |call, real, bytes: usize| -> usize {
        let block = real(bytes);
        add(block, call.word(0, bytes));
        block
    });
    // The second argument is an alignment, or `std::nothrow`.
    model!(
        "_ZnwmRKSt9nothrow_t" | "_ZnamRKSt9nothrow_t" | "_ZnwmSt11align_val_t" | "_ZnamSt11align_val_t",
        |call, real, bytes: usize, option: usize| -> usize {
            let block = real(bytes, option);
            add(block, call.word(0, bytes));
            block
        }
    );
    model!("calloc", |call, real, count: usize, each: usize| -> usize {
        let block = real(count, each);
        add(block, call.word(0, count).times(call.word(1, each)));
        block
    });
    model!("aligned_alloc" | "memalign", |call, real, alignment: usize, bytes: usize| -> usize {
        let block = real(alignment, bytes);
        add(block, call.word(1, bytes));
        block
    });
    model!("posix_memalign", |call, real, result: usize, alignment: usize, bytes: usize| -> i32 {
        let error = real(result, alignment, bytes);
        if error == 0 {
            add(memory::written_pointer(result), call.word(2, bytes));
        }
        error
    });
    model!("realloc", |call, real, old: usize, bytes: usize| -> usize {
        resize(old, call.word(1, bytes), || real(old, bytes))
    });
    model!("reallocarray", |call, real, old: usize, count: usize, each: usize| -> usize {
        resize(old, call.word(1, count).times(call.word(2, each)), || real(old, count, each))
    });
    model!("free" | "_ZdlPv" | "_ZdaPv", |call, real, block: usize| -> () {
        remove(block);
        real(block)
    });
    model!("_ZdlPvm" | "_ZdaPvm" | "_ZdlPvSt11align_val_t" | "_ZdaPvSt11align_val_t", |call,
                                                                                       real,
                                                                                       block: usize,
                                                                                       bytes: usize|
     -> () {
        remove(block);
        real(block, bytes)
    });
}
