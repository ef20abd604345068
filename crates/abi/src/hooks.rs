//! The calls that instrumented code makes into the runtime, and the frame that carries labels
//! across the program's own calls.

use crate::trace::Label;

macro_rules! hooks {
    ($($(#[$doc:meta])* $variant:ident = $symbol:literal, $signature:literal;)*) => {
        /// A function of the runtime. Values travel zero-extended to 64 bits. A *shape* is a
        /// [`Shape`]. A hook that returns a label returns 0 if all that it was given is concrete.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Hook { $($(#[$doc])* $variant,)* }

        impl Hook {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn symbol(self) -> &'static str {
                match self { $(Self::$variant => concat!("__unmaze_", $symbol),)* }
            }

            /// The result's type and then the parameters': `v` for none, `w` for 32 bits, `q` for
            /// 64 bits and `p` for a pointer.
            pub fn signature(self) -> &'static str {
                match self { $(Self::$variant => $signature,)* }
            }
        }
    };
}

hooks! {
    /// (registration): an ELF object was loaded.
    Register = "register", "vp";
    /// `__AFL_INIT`. The driver's macros call this and the next three.
    AflInit = "afl_init", "v";
    /// (the inputs that one process may run) gives whether there is another.
    AflLoop = "afl_loop", "ww";
    /// Gives the buffer that holds each input.
    AflBuffer = "afl_buffer", "p";
    /// Gives the address of the input's length. In memory, that can have a label.
    AflLength = "afl_length", "p";
    /// (site, bytes | flags << 16, left, right, the function's return address): see `NumberComparison`.
    ProbeNumbers = "probe_numbers", "vpwqqp";
    /// The same before a test of two variables for equality. It gives the left operand to use.
    ProbePair = "probe_pair", "qpwqqp";
    /// (site, bytes, value, the number of cases followed by the cases in ascending order, return address)
    ProbeSwitch = "probe_switch", "vpwqpp";
    /// (address), before a load that may read a constant table.
    ProbeLoad = "probe_load", "vp";
    /// (site, [`TextKind`], left, right, left limit, right limit)
    ProbeTexts = "probe_texts", "vpwppqq";
    /// (own identity, labels expected) gives the thread's [`Frame`], cleared if the caller did
    /// not fill it for this function.
    Enter = "enter", "pqw";
    /// (function, signature) gives the function to call instead: its model, or itself.
    Call = "call", "ppw";
    /// (identity, the arguments' labels or-ed, two pointer arguments) gives all ones if the callee
    /// left result labels in the frame. Otherwise it gives 0, and counts what was lost.
    Returned = "returned", "wqwpp";
    /// (`va_list`): moves the variadic arguments' labels from the frame to where they are read.
    ReceiveVariadic = "receive_variadic", "vp";
    /// (site, label, context, whether it lies in a region that is being merged)
    Site = "site", "vpwww";
    /// (site, the label that decides it) gives whether to merge the region that begins there.
    Merge = "merge", "wpw";
    /// (`EventKind`, label)
    Note = "note", "vww";
    /// (`LossCause`, label)
    Lose = "lose", "vww";
    /// (label, whether the value is defined)
    KeepIfDefined = "keep_if_defined", "www";
    /// (shape, operand label, value)
    Unary = "unary", "wwwq";
    /// (shape, left label, right label, left, right, value)
    Binary = "binary", "wwwwqqq";
    /// `Unary` and `Binary` for their commonest operations, which need no dispatch.
    Extend = "extend", "wwwq";
    Add = "add", "wwwwqqq";
    /// (shape whose operation is the lowest bit taken, operand label, value)
    Extract = "extract", "wwwq";
    /// (shape whose operation is the condition, its label, then label, else label, value, the
    /// value of the arm that was not chosen)
    Choose = "choose", "wwwwwqq";
    /// (base label, index label, base, sign-extended index, scale, value): a pointer's step.
    Index = "index", "wwwqqqq";
    /// (base label, index label, base, extended index, scale, whether a narrow index is unsigned): a step to an address
    /// that is only loaded from. Once such loads are no longer followed, it counts their loss and gives 0.
    Cell = "cell", "wwwqqqw";
    /// (`NodeKind`, operation or lowest bit, operands, words): any node with a value or an operand
    /// over 64 bits wide. The words give the result and then each operand, as one word of
    /// `label | width << 32` and the words of the value.
    Wide = "wide", "wwwwp";
    /// (address, its label, value), after a load. The label of an address may be that of any value
    /// at a constant distance from it.
    Load1 = "load1", "wpwq";
    Load2 = "load2", "wpwq";
    Load4 = "load4", "wpwq";
    Load8 = "load8", "wpwq";
    /// (address, its label, value, value's label), before a store.
    Store1 = "store1", "vpwqw";
    Store2 = "store2", "vpwqw";
    Store4 = "store4", "vpwqw";
    Store8 = "store8", "vpwqw";
    /// (address), after a store, an atomic update, a copy or a fill.
    Stored = "stored", "vp";
    /// Before an atomic update, whose load and store are one step.
    Updating = "updating", "v";
    /// (to, from, bytes, and their three labels), before a copy. A null `from` clears the labels.
    Copy = "copy", "vppqwww";
    /// (to, byte, bytes, and their three labels), before a fill.
    Fill = "fill", "vpqqwww";
    /// (address, bytes): a stack slot whose address is taken begins its life.
    StackObject = "stack_object", "vpq";
}

/// An operation's code and the width of its result, as one argument.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Shape(pub u32);

impl Shape {
    pub fn new(op: u8, width: u32) -> Self {
        Self(u32::from(op) | width << 16)
    }

    #[inline]
    pub fn op(self) -> u8 {
        self.0 as u8
    }

    #[inline]
    pub fn width(self) -> u16 {
        (self.0 >> 16) as u16
    }
}

coded_enum! {
    /// What the pointers of [`Hook::ProbeTexts`] point to.
    pub enum TextKind {
        /// As many bytes as the limit says.
        Blocks,
        /// Bytes up to a zero, or to the limit.
        Strings,
    }
}

/// Labels are passed for this many scalars of a call's arguments or result.
pub const MAX_CALL_LABELS: usize = 256;
pub const MAX_BY_VALUE: usize = 16;
/// The System V register save area: six integer registers, and then eight vector registers.
pub const INTEGER_SAVE_BYTES: usize = 48;
pub const REGISTER_SAVE_BYTES: usize = 176;
pub const VARIADIC_BYTES: usize = 1024;
/// The identity under which `longjmp` passes its value to `setjmp`.
pub const JUMP_IDENTITY: u64 = 1;

/// Each thread has one. A function's *identity* is its address plus its [`Signature`], so labels
/// pass only where both sides are instrumented and agree on the types.
#[repr(C)]
pub struct Frame {
    /// The identity that the arguments' labels are meant for.
    pub callee: u64,
    /// The identity that left the result's labels.
    pub returner: u64,
    /// A hash of the calls that lead to the callee.
    pub context: u32,
    /// How much of `variadic` the call uses.
    pub variadic_bytes: u32,
    /// One for each scalar of the fixed arguments, or of the result.
    pub labels: [Label; MAX_CALL_LABELS],
    /// Where the caller keeps each structure that is passed by value.
    pub by_value: [*const u8; MAX_BY_VALUE],
    /// Only its labels matter. They are laid out as the register save area and then the stack.
    pub variadic: [u8; VARIADIC_BYTES],
}

/// A hash of the widths of a function's result and of its fixed parameters, scalar by scalar.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Signature(pub u32);

impl Signature {
    pub const fn new(results: &[u32], parameters: &[u32]) -> Self {
        Self(0).with(results).with(&[0]).with(parameters)
    }

    const fn with(mut self, widths: &[u32]) -> Self {
        let mut index = 0;
        while index < widths.len() {
            self.0 = (self.0 ^ (widths[index] + 1)).wrapping_mul(0x0100_0193).rotate_left(5);
            index += 1;
        }
        self
    }

    #[inline]
    pub fn identity(self, function: u64) -> u64 {
        function.wrapping_add(u64::from(self.0) << 32)
    }
}
