//! Models of the C library, by topic.
//!
//! The traced body asks before each call whether its target has a model, so the fast body pays
//! nothing and no symbol of the program is replaced. A model calls the real function, which may be
//! a sanitizer's interceptor, and then labels what that did.

/// Registers one model for functions that share a C signature.
///
/// In the body, `call` is the [`Call`], and `real` calls whichever of them the program asked for.
macro_rules! model {
    ($($name:literal)|+, |$call:ident, $real:ident $(, $argument:ident: $ty:ty)*| -> $result:ty $body:block) => {{
        extern "C" fn model($($argument: $ty),*) -> $result {
            let $call = &mut $crate::models::Call::begin();
            let (function, return_address) = ($call.function, $crate::trace::thread::return_address());
            let $real = |$($argument: $ty),*| -> $result {
                // SAFETY: the program made this very call, with this signature.
                let call = || unsafe { core::mem::transmute::<usize, unsafe extern "C" fn($($ty),*) -> $result>(function)($($argument),*) };
                let result = $crate::sanitizers::checked(call);
                // The function may have called back into the program.
                $crate::trace::thread::set_return_address(return_address);
                result
            };
            let result = $body;
            $call.finish();
            result
        }
        let signature = const {
            use $crate::models::Scalar;
            unmaze_abi::hooks::Signature::new(<$result>::WIDTHS, &[$(<$ty>::WIDTHS[0]),*])
        };
        $($crate::models::add($name, weak_symbol!($name) as usize, signature, model as *const () as usize);)+
    }};
}

/// Sends variadic functions, each with the types of its fixed parameters, to the model of the
/// function that takes a `va_list` instead. All of them return an `int`.
macro_rules! variadic {
    ($($name:literal ($($ty:ty),*) => $listed:literal;)*) => {$(
        $crate::models::variadic::add(
            $name,
            [weak_symbol!($name) as usize, weak_symbol!($listed) as usize],
            &[$(<$ty as $crate::models::Scalar>::WIDTHS[0]),*],
        );
    )*};
}

/// Calls a function of the thread library, which a program that takes turns has. Each argument is a word or less.
macro_rules! threading {
    ($name:literal $(, $argument:expr)*) => {{
        let function = weak_symbol!($name);
        // SAFETY: it is that function, given what it expects.
        unsafe { core::mem::transmute::<*const (), unsafe extern "C" fn(...) -> i32>(function)($($argument),*) }
    }};
}

mod allocation;
mod characters;
mod clocks;
mod comparisons;
mod copies;
mod descriptors;
pub mod foreign;
mod lines;
mod locks;
mod mappings;
mod mathematics;
mod numbers;
pub mod options;
mod printing;
mod scanning;
mod searches;
mod sorting;
mod streams;
mod threads;
mod variadic;

use crate::{
    sys::ProcessWide,
    trace::{events, expression::Labelled, thread},
};
use unmaze_abi::{
    hooks::Signature,
    trace::{EventKind, Label, LossCause},
};

const SLOTS: usize = 1024;
const MAX_ARGUMENTS: usize = 8;

#[derive(Clone, Copy)]
struct Entry {
    function: usize,
    signature: Signature,
    /// For a sink, the function itself.
    model: usize,
}

/// A hash table with linear probing, in which function 0 marks a free slot.
static MODELS: ProcessWide<[Entry; SLOTS]> =
    ProcessWide::new([Entry { function: 0, signature: Signature(0), model: 0 }; SLOTS]);

pub fn prepare() {
    // These leave their labels in memory, so they are worth calling from any code.
    foreign::offering(|| {
        allocation::register();
        copies::register();
        descriptors::register();
        lines::register();
        mappings::register();
        printing::register();
        scanning::register();
        streams::register();
    });
    characters::register();
    comparisons::register();
    mathematics::register();
    numbers::register();
    searches::register();
    sorting::register();
    foreign::survey();
}

/// Adds those that only the scheduler needs.
pub fn prepare_threads() {
    foreign::offering(|| {
        clocks::register();
        locks::register();
        threads::register();
    });
    foreign::survey();
}

pub fn begin() {
    foreign::redirect();
}

/// The slot that has `function`, or else the free one that it would get.
#[inline]
fn slot_of(function: usize) -> &'static mut Entry {
    let mut slot = function.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 54;
    while ![0, function].contains(&MODELS.get()[slot % SLOTS].function) {
        slot += 1;
    }
    &mut MODELS.get()[slot % SLOTS]
}

fn add(name: &'static str, function: usize, signature: Signature, model: usize) {
    if function != 0 {
        *slot_of(function) = Entry { function, signature, model };
        foreign::offer(name, function, model);
    }
}

/// Notes a function that only takes values out of the program, so that nothing is lost in it.
fn add_sink(function: usize) {
    if function != 0 {
        *slot_of(function) = Entry { function, signature: Signature(0), model: function };
    }
}

pub fn is_sink(function: usize) -> bool {
    slot_of(function).model == function
}

/// The model of the function at an address, if it has one and is called as its C signature says.
#[inline]
pub fn find(function: usize, signature: Signature) -> Option<usize> {
    let entry = slot_of(function);
    (entry.function != 0 && entry.signature == signature).then_some(entry.model)
}

/// A C type, by the widths of its scalars.
trait Scalar {
    const WIDTHS: &[u32];
}

macro_rules! scalars {
    ($($ty:ty: $widths:expr),*) => { $(impl Scalar for $ty { const WIDTHS: &[u32] = $widths; })* };
}
scalars!(f32: &[32], f64: &[64], u16: &[16]);
scalars!((): &[], i32: &[32], u32: &[32], i64: &[64], u64: &[64], isize: &[64], usize: &[64]);

/// One call of a model. Pointers are plain addresses here.
struct Call {
    function: usize,
    /// `None` if the caller is not instrumented.
    identity: Option<u64>,
    arguments: [Label; MAX_ARGUMENTS],
    result: Label,
}

impl Call {
    #[inline]
    fn begin() -> Self {
        let result = Label::CONCRETE;
        if let Some(function) = thread::foreign_target() {
            thread::set_foreign_target(None);
            return Self { function, identity: None, arguments: [Label::CONCRETE; MAX_ARGUMENTS], result };
        }
        let thread = thread::current();
        let arguments = core::array::from_fn(|index| thread.frame.labels[index]);
        Self { function: thread.modelled, identity: Some(core::mem::take(&mut thread.frame.callee)), arguments, result }
    }

    /// The label of an argument.
    fn label(&self, index: usize) -> Label {
        self.arguments[index]
    }

    /// A 64-bit argument with its label.
    fn word(&self, index: usize, value: usize) -> Labelled {
        Labelled::word(self.label(index), value as u64)
    }

    /// A 32-bit argument with its label.
    fn int(&self, index: usize, value: i32) -> Labelled {
        Labelled::new(self.label(index), value as u64, 32)
    }

    /// Follows only the value of a pointer argument that is read from.
    fn pin_pointer(&self, index: usize) {
        events::pin(EventKind::Address, self.label(index), LossCause::LoadAddress);
    }

    /// Follows only the value of an argument that is a size.
    fn pin_size(&self, index: usize) {
        events::pin(EventKind::Size, self.label(index), LossCause::Size);
    }

    #[inline]
    fn finish(&self) {
        if let Some(identity) = self.identity {
            let frame = &mut thread::current().frame;
            (frame.returner, frame.labels[0]) = (identity, self.result);
        }
    }
}
