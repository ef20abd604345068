//! Constants, and the initial values of variables.

use super::{Lowered, unit::Unit, unsupported};
use crate::llvm::{Global, Opcode, TypeKind, Value, ValueKind};
use unmaze_ir::{ADDRESS_WIDTH, Constant, Relocation, Variable, Width};

/// The low bits of `value`, or all of them with zeros above.
pub fn number(width: Width, value: u128) -> Constant {
    from_bytes(width, value.to_le_bytes().into())
}

/// As many bits of little-endian `bytes` as the width holds.
pub fn from_bytes(width: Width, mut bytes: Vec<u8>) -> Constant {
    bytes.resize(width.div_ceil(8).into(), 0);
    if let Some(top) = bytes.last_mut() {
        *top &= u8::MAX >> (7 - (width - 1) % 8);
    }
    if width > 64 {
        return Constant::Wide(width, bytes);
    }
    Constant::Bits(width, bytes.iter().rfold(0, |high, &byte| high << 8 | u64::from(byte)))
}

/// What a `getelementptr` adds to its base.
pub struct Steps {
    pub fixed: u64,
    /// Indices, each with its scale.
    pub variable: Vec<(Value, u64)>,
}

impl Unit {
    /// A scalar constant. None if it is an expression that only a run can work out.
    pub fn fold(&mut self, value: Value) -> Option<Constant> {
        use ValueKind::*;
        if value.ty().members() > 0 {
            return None;
        }
        let width = self.layouts.of(value.ty()).first()?.width as Width;
        Some(match value.kind() {
            LLVMUndefValueValueKind | LLVMPoisonValueKind => Constant::Undefined(width),
            LLVMConstantIntValueKind | LLVMConstantFPValueKind => from_bytes(width, value.constant_bytes(width)),
            LLVMConstantPointerNullValueKind => number(width, 0),
            LLVMBlockAddressValueKind => number(width, self.label(value.addressed_block()).into()),
            LLVMConstantExprValueKind if width <= 64 => return self.fold_expression(value, width),
            _ if value.is_global() => Constant::Address(self.symbol(Global(value)), 0),
            _ => return None,
        })
    }

    fn fold_expression(&mut self, value: Value, width: Width) -> Option<Constant> {
        use {Constant::*, Opcode::*};
        let first = self.fold(value.operand(0))?;
        let moved = |by: u64| match first {
            Bits(_, bits) => Some(number(width, bits.wrapping_add(by).into())),
            Address(symbol, offset) if width == ADDRESS_WIDTH => Some(Address(symbol, offset.wrapping_add(by))),
            _ => None,
        };
        match value.operation() {
            LLVMTrunc | LLVMPtrToInt | LLVMPtrToAddr | LLVMIntToPtr | LLVMBitCast | LLVMAddrSpaceCast => moved(0),
            LLVMGetElementPtr => moved(Some(self.steps(value)).filter(|steps| steps.variable.is_empty())?.fixed),
            operation @ (LLVMAdd | LLVMSub) => match (operation, &first, self.fold(value.operand(1))?) {
                (LLVMAdd, _, Bits(_, bits)) => moved(bits),
                (LLVMSub, _, Bits(_, bits)) => moved(bits.wrapping_neg()),
                (LLVMAdd, Bits(_, bits), Address(symbol, offset)) => Some(Address(symbol, offset.wrapping_add(*bits))),
                (LLVMSub, Address(one, end), Address(other, start)) if *one == other => {
                    Some(Bits(width, end.wrapping_sub(start)))
                }
                _ => None,
            },
            _ => None,
        }
    }

    pub fn steps(&self, address: Value) -> Steps {
        let (mut steps, mut ty) = (Steps { fixed: 0, variable: Vec::new() }, address.indexed_type());
        for (position, index) in address.operands().skip(1).enumerate() {
            if position > 0 && ty.kind() == TypeKind::LLVMStructTypeKind {
                // In a vector of addresses, all lanes name one field.
                let lane = if index.ty().is_vector() { index.constant_member(0) } else { Some(index) };
                let field = lane.and_then(Value::as_unsigned).unwrap_or(0) as u32;
                steps.fixed = steps.fixed.wrapping_add(self.source.field_offset(ty, field));
                ty = ty.member(field);
                continue;
            }
            ty = if position > 0 { ty.element() } else { ty };
            let scale = self.source.size_of(ty);
            match index.as_signed() {
                Some(count) => steps.fixed = steps.fixed.wrapping_add((count as u64).wrapping_mul(scale)),
                None => steps.variable.push((index, scale)),
            }
        }
        steps
    }

    pub fn variable(&mut self, global: Global) -> Lowered<Variable> {
        let mut variable = Variable {
            size: self.source.size_of(global.content_type()),
            is_constant: global.0.is_constant_global(),
            is_thread_local: global.is_thread_local(),
            bytes: Vec::new(),
            relocations: Vec::new(),
        };
        self.initialise(&mut variable, 0, global.0.operand(0))?;
        Ok(variable)
    }

    /// Static storage starts out as zeros, also where LLVM says that it is undefined.
    fn initialise(&mut self, variable: &mut Variable, at: u64, value: Value) -> Lowered<()> {
        let (ty, computed) = (value.ty(), || unsupported("a variable whose initial value the linker computes"));
        if value.is_zero() || value.is_undefined() {
            return Ok(());
        }
        if let Some(data) = value.array_data() {
            write(variable, at, data);
            return Ok(());
        }
        for index in 0..ty.members() as u32 {
            let offset = match ty.kind() {
                TypeKind::LLVMStructTypeKind => self.source.field_offset(ty, index),
                TypeKind::LLVMArrayTypeKind => self.source.size_of(ty.element()) * u64::from(index),
                _ => match self.source.bits_of(ty.element()) {
                    bits if bits.is_multiple_of(8) => bits / 8 * u64::from(index),
                    _ => return unsupported("a variable with a vector of single bits"),
                },
            };
            let Some(member) = value.constant_member(index) else { return computed() };
            self.initialise(variable, at + offset, member)?;
        }
        match self.fold(value) {
            Some(Constant::Bits(_, bits)) => write(variable, at, &bits.to_le_bytes()),
            Some(Constant::Wide(_, bytes)) => write(variable, at, &bytes),
            Some(Constant::Address(symbol, offset)) => variable.relocations.push(Relocation { at, symbol, offset }),
            _ if ty.members() > 0 => {}
            _ => return computed(),
        }
        Ok(())
    }
}

/// Parts come in ascending order, and zeros at the end of one are left out.
fn write(variable: &mut Variable, at: u64, bytes: &[u8]) {
    if let Some(last) = bytes.iter().rposition(|&byte| byte != 0) {
        variable.bytes.resize(at as usize, 0);
        variable.bytes.extend(&bytes[..=last]);
    }
}
