//! `qsort` and `bsearch`: the program's comparisons are traced, and labels move with the records.

use super::Call;
use crate::{
    kernel, sys,
    trace::{events, expression::Labelled, memory, shadow, thread},
};
use unmaze_abi::{
    hooks::Signature,
    op::BinaryOp,
    trace::{EventKind, Label},
};

/// The program's comparison, and the call that it was given to.
struct Comparison {
    function: usize,
    /// The third argument, for `qsort_r`.
    context: Option<usize>,
    place: u64,
}

/// What the C library gets in place of a record or a key. It moves these, and leaves the labelled ones alone.
#[derive(Clone, Copy)]
struct Handle {
    record: usize,
    comparison: *const Comparison,
}

impl Comparison {
    fn new(function: usize, context: Option<usize>) -> Self {
        Self { function, context, place: thread::return_address() }
    }

    /// Calls it as the traced body would.
    fn of(&self, left: usize, right: usize) -> Labelled {
        let parameters = &[64; 3][..2 + usize::from(self.context.is_some())];
        let signature = Signature::new(&[32], parameters);
        let identity = signature.identity(self.function as u64);
        let thread = thread::current();
        (thread.frame.callee, thread.frame.returner, thread.modelled) = (identity, 0, self.function);
        thread.frame.labels[..parameters.len()].fill(Label::CONCRETE);
        // It may be `strcmp` itself.
        let function = super::find(self.function, signature).unwrap_or(self.function);
        // SAFETY: the program gave this function to compare these records. It ignores an argument too many.
        let order = unsafe {
            core::mem::transmute::<usize, unsafe extern "C" fn(usize, usize, usize) -> i32>(function)(
                left,
                right,
                self.context.unwrap_or(0),
            )
        };
        thread::set_return_address(self.place);
        let frame = &mut thread::current().frame;
        frame.callee = 0;
        Labelled::new(if frame.returner == identity { frame.labels[0] } else { Label::CONCRETE }, order as u64, 32)
    }
}

impl Handle {
    fn compare_with(&self, record: usize) -> Labelled {
        // SAFETY: the model that made this handle is still running, and owns the comparison.
        unsafe { &*self.comparison }.of(self.record, record)
    }
}

extern "C" fn compare_records(left: &Handle, right: &Handle) -> i32 {
    let order = left.compare_with(right.record);
    events::assume(order.like(0).binary(BinaryOp::Slt, order, (order.value as i32 > 0).into()));
    order.value as i32
}

extern "C" fn compare_key(key: &Handle, record: usize) -> i32 {
    let order = key.compare_with(record);
    events::assume(order.equals(order.like(0)));
    if order.value != 0 {
        events::assume(order.is_negative());
    }
    order.value as i32
}

/// Sorts handles with `real`, which makes the same comparisons whatever the size of an element,
/// and then moves the records.
fn sort(call: &Call, [start, count, size]: [usize; 3], comparison: Comparison, real: impl Fn([usize; 4])) {
    const MAX_SORTED_BYTES: usize = 1 << 28;
    call.pin_pointer(0);
    events::note(EventKind::Size, call.label(1));
    let bytes = count.saturating_mul(size);
    if count < 2 || bytes > MAX_SORTED_BYTES || !shadow::has_labels(start, bytes) {
        return real([start, count, size, comparison.function]);
    }
    let (handles, sorted) = sys::keeping_errno(|| (sys::zeroed::<Handle>(count), sys::zeroed::<u8>(bytes)));
    for (index, handle) in handles.iter_mut().enumerate() {
        *handle = Handle { record: start + index * size, comparison: &comparison };
    }
    real([handles.as_mut_ptr() as usize, count, size_of::<Handle>(), compare_records as *const () as usize]);
    let copy = |to, from, bytes| {
        memory::copy_values(to, from, bytes);
        shadow::copy(to, from, bytes);
    };
    let spare = sorted.as_mut_ptr() as usize;
    handles.iter().enumerate().for_each(|(index, handle)| copy(spare + index * size, handle.record, size));
    copy(start, spare, bytes);
    shadow::clear(spare, bytes);
    for (start, bytes) in [(handles.as_ptr() as usize, size_of_val(handles)), (spare, bytes)] {
        c!(kernel::munmap(start as *mut _, bytes));
    }
}

pub fn register() {
    model!("qsort", |call, real, start: usize, count: usize, size: usize, compare: usize| -> () {
        sort(call, [start, count, size], Comparison::new(compare, None), |[a, b, c, d]| real(a, b, c, d))
    });
    model!("qsort_r", |call, real, start: usize, count: usize, size: usize, compare: usize, context: usize| -> () {
        let comparison = Comparison::new(compare, Some(context));
        sort(call, [start, count, size], comparison, |[a, b, c, d]| real(a, b, c, d, context))
    });
    model!("bsearch", |call, real, key: usize, start: usize, count: usize, size: usize, compare: usize| -> usize {
        (0..2).for_each(|index| call.pin_pointer(index));
        events::note(EventKind::Size, call.label(2));
        let comparison = Comparison::new(compare, None);
        let handle = Handle { record: key, comparison: &comparison };
        real(&raw const handle as usize, start, count, size, compare_key as *const () as usize)
    });
}
