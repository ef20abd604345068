//! Layouts that the compiler, the runtime and the host share.
//!
//! Structures in shared memory hold plain integers only, so that any bytes are a value of the
//! type: the target can overwrite them, and the host validates what it reads.
#![no_std]

#[cfg(feature = "table")]
extern crate alloc;

/// Declares a byte-sized enum together with the checked way back from its code.
macro_rules! coded_enum {
    ($(#[$doc:meta])* pub enum $name:ident { $($(#[$note:meta])* $variant:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u8)]
        pub enum $name { $($(#[$note])* $variant,)* }

        impl $name {
            /// Every value, in the order of their codes.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The value whose code is `code`.
            #[inline]
            pub fn from_code(code: u8) -> Option<Self> {
                Self::ALL.get(usize::from(code)).copied()
            }
        }
    };
}

pub mod control;
pub mod hooks;
pub mod invocation;
pub mod link;
pub mod number;
pub mod op;
pub mod probing;
#[cfg(feature = "table")]
pub mod table;
pub mod trace;
pub mod turns;

/// Raise it whenever a layout or a meaning in this crate changes.
const REVISION: u32 = 11;

/// A program built for another version is refused. The sizes in it catch most changes by themselves.
pub const VERSION: u32 = REVISION << 16
    | (core::mem::offset_of!(control::Shared, text_comparisons)
        + size_of::<hooks::Frame>()
        + size_of::<link::Registration>()) as u32
        & 0xffff;
