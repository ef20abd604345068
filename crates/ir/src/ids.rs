//! Typed indices.

use serde::{Deserialize, Serialize};

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub u32);

        impl $name {
            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

ids! {
    /// A function or a variable of a module.
    SymbolId,
    /// A place in a module's source. The default is the unknown one.
    PlaceId,
    /// A name or a message of a module. The default is the empty one.
    TextId,
    /// A block of a function. The default is its entry.
    BlockId,
    /// A register of a function.
    Register,
}

/// A register or a constant of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Operand(u32);

impl Operand {
    pub fn constant(index: usize) -> Self {
        Self((index as u32) << 1 | 1)
    }

    #[inline]
    pub fn register(self) -> Option<Register> {
        (self.0 & 1 == 0).then_some(Register(self.0 >> 1))
    }

    /// Among the registers if it is one, and else among the constants.
    #[inline]
    pub fn index(self) -> usize {
        (self.0 >> 1) as usize
    }
}

impl From<Register> for Operand {
    fn from(register: Register) -> Self {
        Self(register.0 << 1)
    }
}
