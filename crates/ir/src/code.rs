//! Functions and their instructions.

use crate::{BinaryOp, BlockId, Operand, PlaceId, Register, SymbolId, TextId, UnaryOp, Width};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Function {
    /// How many of the first registers are its parameters.
    pub parameters: u32,
    pub registers: Vec<Width>,
    pub constants: Vec<Constant>,
    pub blocks: Vec<Block>,
    /// An optimiser may compute what the source would not. So there a broken promise or an over-wide
    /// shift gives poison, which is a fault only when it is used. Elsewhere it is one at once.
    pub is_optimised: bool,
    pub place: PlaceId,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Constant {
    /// At most 64 bits.
    Bits(Width, u64),
    /// More than 64 bits, as little-endian bytes.
    Wide(Width, Vec<u8>),
    Undefined(Width),
    /// A symbol's address plus an offset.
    Address(SymbolId, u64),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Block {
    pub instructions: Vec<Instruction>,
    pub terminator: Terminator,
    /// That of the terminator.
    pub place: PlaceId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Instruction {
    pub op: Op,
    pub place: PlaceId,
}

/// An instruction reads all its operands before it assigns a result. `width` is that of the operands
/// where there are two, and else that of the result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Op {
    Copy {
        to: Register,
        a: Operand,
    },
    /// A float that does not fit a signed result gives that result's lowest value, as on x86.
    Unary {
        #[serde(with = "unary")]
        op: UnaryOp,
        to: Register,
        a: Operand,
        from: Width,
        width: Width,
    },
    /// Never `Concat`. A division faults on zero, and on a quotient that does not fit.
    Binary {
        #[serde(with = "binary")]
        op: BinaryOp,
        promises: Promises,
        to: Register,
        a: Operand,
        b: Operand,
        width: Width,
    },
    /// Whether `Add`, `Sub` or `Mul` wraps around.
    Overflows {
        #[serde(with = "binary")]
        op: BinaryOp,
        is_signed: bool,
        to: Register,
        a: Operand,
        b: Operand,
        width: Width,
    },
    Concat {
        to: Register,
        high: Operand,
        low: Operand,
    },
    /// `width` bits of `a`, from bit `low` up.
    Extract {
        to: Register,
        a: Operand,
        low: Width,
        width: Width,
    },
    Select {
        to: Register,
        condition: Operand,
        then: Operand,
        otherwise: Operand,
    },
    /// Gives the undefined bits of `a` some value.
    Freeze {
        to: Register,
        a: Operand,
    },
    /// `base + index * scale`, in 64 bits. It points into the object that `base` does.
    Offset {
        to: Register,
        base: Operand,
        index: Operand,
        scale: u64,
    },
    /// A new object of `size` bytes, which lives until the function returns.
    Allocate {
        to: Register,
        size: Operand,
    },
    /// Memory is read and written in whole bytes. An access with an order is atomic.
    Load {
        to: Register,
        address: Operand,
        width: Width,
        order: Option<Order>,
    },
    Store {
        address: Operand,
        value: Operand,
        width: Width,
        order: Option<Order>,
    },
    /// Atomically combines what is at `address` with `value`, and gives what was there.
    Update {
        update: Update,
        to: Register,
        address: Operand,
        value: Operand,
        order: Order,
    },
    /// Atomically stores `value` if `expected` is at `address`, and gives what was there.
    Exchange {
        to: Register,
        address: Operand,
        expected: Operand,
        value: Operand,
        order: Order,
        on_failure: Order,
    },
    Fence(Order),
    Call(Box<Call>),
    /// Ends the path that reaches it, and says what it stands for.
    Unsupported(TextId),
}

/// LLVM's `nsw`, `nuw` and `exact`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Promises {
    pub no_signed_wrap: bool,
    pub no_unsigned_wrap: bool,
    pub exact: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Order {
    Relaxed,
    Acquire,
    Release,
    AcquireRelease,
    Sequential,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Update {
    Replace,
    Add,
    Sub,
    And,
    Nand,
    Or,
    Xor,
    SignedMax,
    SignedMin,
    UnsignedMax,
    UnsignedMin,
    FloatAdd,
    FloatSub,
}

/// C lets a call disagree with its callee. Values are then cut or zero-extended, and missing ones are undefined.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub callee: Operand,
    /// All of them, the variadic ones too.
    pub arguments: Vec<Operand>,
    /// The address of the variadic arguments, laid out as on the stack of x86-64.
    pub variadic: Option<Operand>,
    /// None if the result is not used.
    pub results: Vec<Register>,
    /// Where an exception lands.
    pub on_unwind: Option<BlockId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Terminator {
    Jump(BlockId),
    /// The blocks for true and for false.
    Branch(Operand, [BlockId; 2]),
    Switch(Box<Switch>),
    Return(Box<[Operand]>),
    Unreachable,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Switch {
    /// At most 64 bits.
    pub value: Operand,
    /// Values in ascending order, each with its side: an index into `targets`. All others take side 0.
    pub cases: Vec<(u64, u32)>,
    /// Distinct blocks.
    pub targets: Vec<BlockId>,
}

impl Function {
    #[inline]
    pub fn block(&self, id: BlockId) -> &Block {
        &self.blocks[id.index()]
    }

    #[inline]
    pub fn width(&self, operand: Operand) -> Width {
        match operand.register() {
            Some(register) => self.registers[register.index()],
            None => self.constants[operand.index()].width(),
        }
    }

    /// The symbol that a call names, unless it goes through a pointer.
    pub fn direct_callee(&self, call: &Call) -> Option<SymbolId> {
        match call.callee.register().is_none().then(|| &self.constants[call.callee.index()])? {
            Constant::Address(symbol, 0) => Some(*symbol),
            _ => None,
        }
    }
}

impl Constant {
    pub fn width(&self) -> Width {
        match *self {
            Self::Bits(width, _) | Self::Wide(width, _) | Self::Undefined(width) => width,
            Self::Address(..) => crate::ADDRESS_WIDTH,
        }
    }
}

impl Block {
    pub fn calls(&self) -> impl Iterator<Item = (&Call, PlaceId)> {
        self.instructions.iter().filter_map(|instruction| match &instruction.op {
            Op::Call(call) => Some((&**call, instruction.place)),
            _ => None,
        })
    }
}

impl Terminator {
    /// The blocks that it can go to, by side.
    #[inline]
    pub fn targets(&self) -> &[BlockId] {
        match self {
            Self::Jump(target) => std::slice::from_ref(target),
            Self::Branch(_, targets) => targets,
            Self::Switch(switch) => &switch.targets,
            Self::Return(_) | Self::Unreachable => &[],
        }
    }
}

impl Switch {
    #[inline]
    pub fn side_of(&self, value: u64) -> usize {
        self.cases.binary_search_by_key(&value, |case| case.0).map_or(0, |found| self.cases[found].1 as usize)
    }
}

/// Stores an operation as its code.
macro_rules! by_code {
    ($module:ident, $op:ident) => {
        mod $module {
            use serde::{Deserialize, Deserializer, Serializer, de::Error};

            pub fn serialize<S: Serializer>(op: &crate::$op, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_u8(*op as u8)
            }

            pub fn deserialize<'a, D: Deserializer<'a>>(deserializer: D) -> Result<crate::$op, D::Error> {
                crate::$op::from_code(u8::deserialize(deserializer)?).ok_or_else(|| Error::custom("no such operation"))
            }
        }
    };
}

by_code!(unary, UnaryOp);
by_code!(binary, BinaryOp);
