//! Makes a function shorter and its frame smaller. Its branches, accesses, calls and faults stay as they are.

mod copies;
mod flow;
mod numbering;

use crate::{Function, Liveness};

/// A function that `calls_setjmp` can be entered again after any call, so its registers keep all their values.
pub fn tidy(function: &mut Function, calls_setjmp: bool) {
    flow::straighten(function);
    if !calls_setjmp {
        let mut liveness = Liveness::of(function);
        if function.is_optimised && flow::hoist_loop_copies(function, &liveness) {
            flow::straighten(function);
            liveness = Liveness::of(function);
        }
        // These make nothing live at the start of a block that was not.
        copies::sweep(function, &liveness);
        copies::propagate(function);
        copies::sweep(function, &liveness);
        numbering::recycle_registers(function, &Liveness::of(function));
        flow::straighten(function);
    }
    numbering::compact_constants(function);
}
