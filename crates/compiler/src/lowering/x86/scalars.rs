//! x86's operations on single numbers: carries, bit fields and CRC-32C.

use crate::lowering::{Leaves, function::Lowering};
use unmaze_ir::{BinaryOp::*, Operand, Width};

/// Castagnoli's polynomial, with its bits reversed.
const CRC_POLYNOMIAL: u32 = 0x82f6_3b78;

impl Lowering<'_> {
    /// `width` is that of the first result.
    pub(super) fn x86_scalars(&mut self, words: &[&str], operands: &[Operand], width: Width) -> Option<Leaves> {
        let result = match (words, operands) {
            (&[name @ ("addcarry" | "subborrow"), _], &[carry, a, b]) => {
                let (op, bits) = (if name == "addcarry" { Add } else { Sub }, self.code.width(a));
                let carry = self.code.with(Ne, carry, 0u8);
                let [a, b, carry] = [a, b, carry].map(|each| self.code.resize(each, false, bits + 1));
                let partial = self.code.binary(op, a, b);
                let whole = self.code.binary(op, partial, carry);
                let carry = self.code.is_negative(whole);
                return Some(vec![self.code.resize(carry, false, width), self.code.extract(whole, 0, bits)]);
            }
            (["bmi", "bzhi", _], &[a, count]) => self.low_bits(a, count),
            (["bmi", "bextr", _], &[a, field]) => {
                let (start, count) = (self.code.extract(field, 0, 8), self.code.extract(field, 8, 8));
                let moved = self.shift_lane("psrl", a, start);
                self.low_bits(moved, count)
            }
            (&["bmi", name @ ("pext" | "pdep"), _], &[a, mask]) => self.move_by_mask(name == "pext", a, mask),
            (["sse42", "crc32", ..], &[crc, data]) => self.crc(crc, data),
            _ => return None,
        };
        Some(vec![result])
    }

    /// As many bits of `a` as the low byte of `count` says.
    fn low_bits(&mut self, a: Operand, count: Operand) -> Operand {
        let (count, ones) = (self.code.extract(count, 0, 8), self.code.number(self.code.width(a), u64::MAX));
        let high = self.shift_lane("psll", ones, count);
        let low = self.code.binary(Xor, high, ones);
        self.code.binary(And, a, low)
    }

    /// Gathers the bits that `mask` names at the low end, or spreads those there out to where it says.
    fn move_by_mask(&mut self, gathers: bool, a: Operand, mask: Operand) -> Operand {
        let width = self.code.width(a);
        let (mut result, mut packed) = (self.code.zero(width), self.code.zero(width));
        for bit in 0..width {
            let (spread, named) = (self.code.number(width, bit), self.code.extract(mask, bit, 1));
            let (named, (from, to)) =
                (self.code.resize(named, false, width), if gathers { (spread, packed) } else { (packed, spread) });
            let lowered = self.code.binary(LShr, a, from);
            let kept = self.code.binary(And, lowered, named);
            let moved = self.code.binary(Shl, kept, to);
            (result, packed) = (self.code.binary(Or, result, moved), self.code.binary(Add, packed, named));
        }
        result
    }

    fn crc(&mut self, start: Operand, data: Operand) -> Operand {
        let (low, zero, polynomial) =
            (self.code.extract(start, 0, 32), self.code.word(0), self.code.word(CRC_POLYNOMIAL.into()));
        let [low, wide] = [low, data].map(|each| self.code.resize(each, false, 64));
        let mut crc = self.code.binary(Xor, low, wide);
        for _ in 0..self.code.width(data) {
            let (is_odd, half) = (self.code.extract(crc, 0, 1), self.code.with(LShr, crc, 1u8));
            let term = self.code.select(is_odd, polynomial, zero);
            crc = self.code.binary(Xor, half, term);
        }
        self.code.extract(crc, 0, self.code.width(start))
    }
}
