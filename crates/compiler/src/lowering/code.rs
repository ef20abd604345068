//! Writes the instructions of a function, each with a fresh register for its result.

use super::constants::{from_bytes, number};
use rustc_hash::FxHashMap;
use std::cmp::Ordering;
use unmaze_ir::{
    ADDRESS_WIDTH, BinaryOp, Block, BlockId, Constant, Function, Instruction, Op, Operand, PlaceId, Promises, Register,
    Terminator, UnaryOp, Width,
};

#[derive(Default)]
pub struct Code {
    pub function: Function,
    /// Where instructions go, and the place that they get.
    pub block: BlockId,
    pub place: PlaceId,
    constants: FxHashMap<Constant, Operand>,
}

impl Code {
    pub fn add_block(&mut self) -> BlockId {
        self.function.blocks.push(Block {
            instructions: Vec::new(),
            terminator: Terminator::Unreachable,
            place: self.place,
        });
        BlockId(self.function.blocks.len() as u32 - 1)
    }

    pub fn end_block(&mut self, terminator: Terminator) {
        let block = &mut self.function.blocks[self.block.index()];
        (block.terminator, block.place) = (terminator, self.place);
    }

    pub fn register(&mut self, width: Width) -> Register {
        self.function.registers.push(width);
        Register(self.function.registers.len() as u32 - 1)
    }

    pub fn width(&self, operand: Operand) -> Width {
        self.function.width(operand)
    }

    pub fn push(&mut self, op: Op) {
        self.function.blocks[self.block.index()].instructions.push(Instruction { op, place: self.place });
    }

    pub fn compute(&mut self, width: Width, op: impl FnOnce(Register) -> Op) -> Operand {
        let to = self.register(width);
        self.push(op(to));
        to.into()
    }

    pub fn constant(&mut self, constant: Constant) -> Operand {
        *self.constants.entry(constant).or_insert_with_key(|constant| {
            self.function.constants.push(constant.clone());
            Operand::constant(self.function.constants.len() - 1)
        })
    }

    fn as_constant(&self, operand: Operand) -> Option<&Constant> {
        operand.register().is_none().then(|| &self.function.constants[operand.index()])
    }

    pub fn as_number(&self, operand: Operand) -> Option<u64> {
        match self.as_constant(operand)? {
            Constant::Bits(_, bits) => Some(*bits),
            _ => None,
        }
    }

    pub fn number(&mut self, width: Width, value: impl Into<u128>) -> Operand {
        self.constant(number(width, value.into()))
    }

    pub fn word(&mut self, value: u64) -> Operand {
        self.number(ADDRESS_WIDTH, value)
    }

    pub fn zero(&mut self, width: Width) -> Operand {
        self.number(width, 0u8)
    }

    pub fn undefined(&mut self, width: Width) -> Operand {
        self.constant(Constant::Undefined(width))
    }

    /// A constant whose low `count` bits are set.
    pub fn low_ones(&mut self, width: Width, count: Width) -> Operand {
        let mut bytes = vec![u8::MAX; (count / 8).into()];
        bytes.push((1 << (count % 8)) - 1);
        self.constant(from_bytes(width, bytes))
    }

    pub fn sign_bit(&mut self, width: Width) -> Operand {
        let mut bytes = vec![0; ((width - 1) / 8).into()];
        bytes.push(1 << ((width - 1) % 8));
        self.constant(from_bytes(width, bytes))
    }

    pub fn copy(&mut self, a: Operand) -> Operand {
        self.compute(self.width(a), |to| Op::Copy { to, a })
    }

    pub fn unary(&mut self, op: UnaryOp, a: Operand, width: Width) -> Operand {
        let from = self.width(a);
        self.compute(width, |to| Op::Unary { op, to, a, from, width })
    }

    pub fn binary(&mut self, op: BinaryOp, a: Operand, b: Operand) -> Operand {
        self.promising(op, Promises::default(), a, b)
    }

    pub fn promising(&mut self, op: BinaryOp, promises: Promises, a: Operand, b: Operand) -> Operand {
        let width = self.width(a);
        self.compute(if op.is_comparison() { 1 } else { width }, |to| Op::Binary { op, promises, to, a, b, width })
    }

    /// With a constant as the right operand.
    pub fn with(&mut self, op: BinaryOp, a: Operand, b: impl Into<u128>) -> Operand {
        let b = self.number(self.width(a), b);
        self.binary(op, a, b)
    }

    pub fn overflows(&mut self, op: BinaryOp, is_signed: bool, a: Operand, b: Operand) -> Operand {
        let width = self.width(a);
        self.compute(1, |to| Op::Overflows { op, is_signed, to, a, b, width })
    }

    /// Of a truth value.
    pub fn not(&mut self, a: Operand) -> Operand {
        self.with(BinaryOp::Xor, a, 1u8)
    }

    pub fn is_negative(&mut self, a: Operand) -> Operand {
        self.extract(a, self.width(a) - 1, 1)
    }

    pub fn select(&mut self, condition: Operand, then: Operand, otherwise: Operand) -> Operand {
        self.compute(self.width(then), |to| Op::Select { to, condition, then, otherwise })
    }

    pub fn concat(&mut self, high: Operand, low: Operand) -> Operand {
        self.compute(self.width(high) + self.width(low), |to| Op::Concat { to, high, low })
    }

    pub fn extract(&mut self, a: Operand, low: Width, width: Width) -> Operand {
        match self.as_number(a) {
            _ if width == self.width(a) => a,
            Some(bits) => self.number(width, bits >> low),
            None => self.compute(width, |to| Op::Extract { to, a, low, width }),
        }
    }

    /// Cuts or extends.
    pub fn resize(&mut self, a: Operand, is_signed: bool, width: Width) -> Operand {
        match (self.width(a).cmp(&width), self.as_number(a)) {
            (Ordering::Less, Some(bits)) if !is_signed || bits >> (self.width(a) - 1) == 0 => self.number(width, bits),
            (Ordering::Less, _) => {
                self.unary(if is_signed { UnaryOp::SignExtend } else { UnaryOp::ZeroExtend }, a, width)
            }
            _ => self.extract(a, 0, width),
        }
    }

    pub fn offset(&mut self, base: Operand, index: Operand, scale: u64) -> Operand {
        self.compute(ADDRESS_WIDTH, |to| Op::Offset { to, base, index, scale })
    }

    pub fn advance(&mut self, base: Operand, bytes: u64) -> Operand {
        match self.as_constant(base) {
            _ if bytes == 0 => base,
            Some(&Constant::Address(symbol, offset)) => {
                self.constant(Constant::Address(symbol, offset.wrapping_add(bytes)))
            }
            _ => {
                let index = self.word(bytes);
                self.offset(base, index, 1)
            }
        }
    }

    pub fn allocate(&mut self, bytes: u64) -> Operand {
        let size = self.word(bytes);
        self.compute(ADDRESS_WIDTH, |to| Op::Allocate { to, size })
    }
}
