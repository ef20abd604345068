//! Records a trace: the hooks of the traced body, and the state behind them.
//!
//! A traced run has a process to itself, so all of this state starts clean and is never freed.

/// Defines a hook that may count a loss or record an event at its caller. A stub notes the return
/// address for the thread, and jumps to the function.
macro_rules! located_hook {
    ($(#[$doc:meta])* $symbol:literal => $function:path) => {
        const _: () = {
            #[unsafe(naked)]
            #[unsafe(export_name = $symbol)]
            extern "C" fn stub() {
                core::arch::naked_asm!(
                    "mov r11, [rsp]",
                    "mov fs:[__unmaze.return_address@TPOFF], r11",
                    "jmp {}",
                    sym $function,
                )
            }
        };
    };
}

pub mod arithmetic;
pub mod calls;
mod counting;
pub mod elf;
pub mod events;
pub mod expression;
pub mod input;
pub mod lookup;
pub mod memory;
pub mod nodes;
pub mod objects;
mod pages;
mod range;
pub mod shadow;
pub mod snapshot;
pub mod text;
pub mod thread;

use crate::{shared::shared, sys::ProcessWide};
use input::FileIdentity;

static FEATURES: ProcessWide<u32> = ProcessWide::new(0);

/// In the server: does once, for all the traced children to come, what does not depend on an input.
pub fn prepare() {
    static IS_DONE: ProcessWide<bool> = ProcessWide::new(false);
    if !core::mem::replace(IS_DONE.get(), true) {
        crate::sys::keeping_errno(objects::survey);
        counting::prepare();
        crate::models::prepare();
    }
}

/// Starts the trace of an input of `length` bytes, which the program will read from `file`.
pub fn begin(length: usize, file: Option<FileIdentity>) {
    *FEATURES.get() = shared().trace.header.features;
    begin_parts(length, file);
}

/// Lets the traced body run, and leaves the last trace as it is.
pub fn begin_without_labels() {
    begin_parts(0, None);
}

fn begin_parts(length: usize, file: Option<FileIdentity>) {
    counting::begin();
    nodes::begin();
    events::begin();
    shadow::begin();
    objects::begin();
    input::begin(length, file);
    crate::models::begin();
}

/// Whether one of the `TraceFeatures` is on.
#[inline]
pub fn is_on(feature: u32) -> bool {
    *FEATURES.get() & feature != 0
}
