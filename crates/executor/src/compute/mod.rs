//! Operations on values that are symbolic, wide, partly undefined or at fault.

mod definedness;
mod overflow;

pub use overflow::SignedRanges;

use crate::{
    Executor,
    faults::{DIVISION_BY_ZERO, SIGNED_OVERFLOW},
    outcome::Flow,
    value::{Cause, Poison, Rich, Value},
};
use unmaze_ir::{Promises, Update};
use unmaze_term::{
    BinaryOp::{self, *},
    Term, UnaryOp,
    semantics::{self, mask, sign_bit},
};

/// Whether an operation on plain values surely has no fault and keeps its promises.
#[inline(always)]
pub fn is_sound(op: BinaryOp, promises: Promises, a: u64, b: u64, width: u32) -> bool {
    let Promises { no_signed_wrap, no_unsigned_wrap, exact } = promises;
    let wraps = |op, b| {
        (no_signed_wrap && overflow::plain(op, true, a, b, width))
            || (no_unsigned_wrap && overflow::plain(op, false, a, b, width))
    };
    match op {
        Add | Sub | Mul => !wraps(op, b),
        Shl => b < u64::from(width) && !wraps(Mul, 1 << b) && !(no_signed_wrap && b + 1 == u64::from(width)),
        LShr | AShr => b < u64::from(width) && !(exact && a & ((1 << b) - 1) != 0),
        UDiv | URem => b != 0 && (!exact || a.is_multiple_of(b)),
        SDiv | SRem => {
            b != 0 && (a, b) != (sign_bit(width), mask(width)) && (!exact || semantics::binary(SRem, a, b, width) == 0)
        }
        _ => true,
    }
}

/// The lowest float that is too large for a signed integer of `width` bits.
fn signed_limit(width: u32) -> f64 {
    2f64.powi(width as i32 - 1)
}

#[inline(always)]
pub fn plain_unary(op: UnaryOp, a: u64, from: u32, width: u32) -> u64 {
    let fits = || semantics::decode_float(a, from) < signed_limit(width);
    if op == UnaryOp::FloatToSigned && !fits() { sign_bit(width) } else { semantics::unary(op, a, from, width) }
}

impl Executor<'_> {
    pub(crate) fn unary(&mut self, op: UnaryOp, a: Value, from: u32, width: u32) -> Value {
        let terms = &mut self.terms;
        let a = a.rich(terms, from);
        if matches!(op, UnaryOp::ZeroExtend | UnaryOp::SignExtend | UnaryOp::SwapBytes | UnaryOp::ReverseBits) {
            return a.moved(terms, |terms, bits| terms.unary(op, bits, width)).settled(terms);
        }
        let mut bits = terms.unary(op, a.bits, width);
        if op == UnaryOp::FloatToSigned && width <= 64 {
            let fits = terms.binary_constant(FloatLt, a.bits, semantics::encode_float(signed_limit(width), from));
            let lowest = terms.constant(sign_bit(width), width);
            bits = terms.ite(fits, bits, lowest);
        }
        let is_undefined = a.has_undefined(terms);
        definedness::spoiled_if(terms, Rich::defined(bits), is_undefined, a.cause).settled(terms)
    }

    pub(crate) fn binary(&mut self, op: BinaryOp, promises: Promises, a: Value, b: Value, width: u32) -> Flow<Value> {
        let divides = matches!(op, UDiv | URem | SDiv | SRem);
        let b = if divides { self.used(b)? } else { b };
        let (a, mut b) = (a.rich(&mut self.terms, width), b.rich(&mut self.terms, width));
        if divides {
            self.check_division(op, a.bits, b.bits)?;
        }
        let mut faults = [(Term::FALSE, Poison::WideShift); 3];
        if op.is_shift() {
            let fits = self.terms.binary_constant(Ult, b.bits, width.into());
            faults[0].0 = self.terms.not(fits);
            if fits != Term::TRUE && width.is_power_of_two() {
                // As the machine does.
                b.bits = self.terms.binary_constant(And, b.bits, u64::from(width.max(32) - 1));
            }
        }
        let bits = self.terms.binary(op, a.bits, b.bits);
        if promises != Promises::default() {
            faults[1..].copy_from_slice(&self.broken_promises(op, promises, (a.bits, b.bits), bits));
        }
        let mut result = definedness::binary(&mut self.terms, op, a, b, bits);
        for (bad, poison) in faults.into_iter().filter(|&(bad, _)| bad != Term::FALSE) {
            if self.code.function(self.state.frame.function).is_optimised {
                let cause = Cause::poisoned(poison, self.place_of(&self.state.frame));
                result = definedness::spoiled_if(&mut self.terms, result, bad, cause);
            } else {
                let is_undefined = result.has_undefined(&mut self.terms);
                let bad = self.terms.ite(is_undefined, Term::FALSE, bad);
                self.beware(bad, poison, None);
            }
        }
        Ok(result.settled(&self.terms))
    }

    fn check_division(&mut self, op: BinaryOp, a: Term, b: Term) -> Flow {
        let is_not_zero = self.terms.binary_constant(Ne, b, 0);
        self.require(is_not_zero, DIVISION_BY_ZERO, |_| "the divisor is zero".into())?;
        if matches!(op, SDiv | SRem) {
            let terms = &mut self.terms;
            let (lowest, inverted) = (definedness::sign_bit(terms, terms.width(a)), terms.not(b));
            let parts = (terms.binary(Ne, a, lowest), terms.binary_constant(Ne, inverted, 0));
            let fits = terms.or(parts.0, parts.1);
            self.require(fits, SIGNED_OVERFLOW, |_| "the lowest value of a type is divided by -1".into())?;
        }
        Ok(())
    }

    /// The conditions under which an operation overflows as signed, and breaks another promise.
    fn broken_promises(
        &mut self,
        op: BinaryOp,
        promises: Promises,
        (a, b): (Term, Term),
        result: Term,
    ) -> [(Term, Poison); 2] {
        let mut wraps = |is_signed| match op {
            Add | Sub | Mul => self.ranges.overflow(&mut self.terms, op, is_signed, a, b),
            Shl => {
                let back = self.terms.binary(if is_signed { AShr } else { LShr }, result, b);
                self.terms.binary(Ne, back, a)
            }
            _ => Term::FALSE,
        };
        let signed = if promises.no_signed_wrap { wraps(true) } else { Term::FALSE };
        let mut other = if promises.no_unsigned_wrap { wraps(false) } else { Term::FALSE };
        if promises.exact {
            let back = self.terms.binary(if op.is_shift() { Shl } else { Mul }, result, b);
            other = self.terms.binary(Ne, back, a);
        }
        [(signed, Poison::SignedOverflow), (other, Poison::BrokenPromise)]
    }

    pub(crate) fn overflows(&mut self, op: BinaryOp, is_signed: bool, a: Value, b: Value, width: u32) -> Value {
        if let (Value::Plain(a), Value::Plain(b), ..=64) = (a, b, width) {
            return Value::Plain(overflow::plain(op, is_signed, a, b, width).into());
        }
        let terms = &mut self.terms;
        let (a, b) = (a.rich(terms, width), b.rich(terms, width));
        let wraps = self.ranges.overflow(terms, op, is_signed, a.bits, b.bits);
        definedness::of_both(terms, a, b, wraps).settled(terms)
    }

    pub(crate) fn select(&mut self, condition: Rich, then: Value, otherwise: Value, width: u32) -> Value {
        let terms = &mut self.terms;
        let (then, otherwise) = (then.rich(terms, width), otherwise.rich(terms, width));
        definedness::select(terms, condition, then, otherwise).settled(terms)
    }

    /// Poison keeps the bits that the machine computes. What was never set can be anything.
    pub(crate) fn freeze(&mut self, value: Value) -> Flow<Value> {
        let Value::Rich(rich) = value else { return Ok(value) };
        let mut bits = rich.bits;
        if !rich.is_defined() && rich.cause == Cause::UNINITIALISED {
            let any = self.choose(self.terms.width(bits))?;
            let change = self.terms.and(any, rich.undefined);
            bits = self.terms.binary(Xor, bits, change);
        }
        Ok(Rich { object: rich.object, ..Rich::defined(bits) }.settled(&self.terms))
    }

    /// What an atomic update leaves in memory.
    pub(crate) fn updated(&mut self, update: Update, old: Value, value: Value, width: u32) -> Flow<Value> {
        let op = match update {
            Update::Replace => return Ok(value),
            Update::Add => Add,
            Update::Sub => Sub,
            Update::And | Update::Nand => And,
            Update::Or => Or,
            Update::Xor => Xor,
            Update::FloatAdd => FloatAdd,
            Update::FloatSub => FloatSub,
            Update::SignedMax | Update::SignedMin => Slt,
            Update::UnsignedMax | Update::UnsignedMin => Ult,
        };
        let result = self.binary(op, Promises::default(), old, value, width)?;
        let (lower, higher) = match update {
            Update::Nand => return self.binary(Xor, Promises::default(), result, Value::Plain(mask(width)), width),
            Update::SignedMax | Update::UnsignedMax => (value, old),
            Update::SignedMin | Update::UnsignedMin => (old, value),
            _ => return Ok(result),
        };
        let old_is_lower = result.rich(&mut self.terms, 1);
        Ok(self.select(old_is_lower, lower, higher, width))
    }
}
