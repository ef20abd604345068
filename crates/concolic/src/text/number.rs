//! Numbers that the C library read. One that lies in the input as it is becomes a variable, whose
//! text is written afterwards. Any other is a sum of its digits.

use super::{Text, is_between};
use crate::{
    lowering::Lowering,
    resize::{Edit, Written},
};
use unmaze_abi::{
    number::{NumberKind, Numeral, Syntax},
    trace::TextOp,
};
use unmaze_term::{BinaryOp, Term, Terms, UnaryOp};

pub fn lower(lowering: &mut Lowering, op: TextOp, text: &Text, syntax: Syntax, width: u32) -> Option<Term> {
    let numeral = syntax.scan(text.values);
    if op == TextOp::NumberShape {
        return Some(shape(&mut lowering.terms, text, syntax, &numeral));
    }
    let is_float = syntax.kind == NumberKind::Float;
    let (value, overflows) = match (is_float, op, width) {
        (true, TextOp::Number, 32 | 64) => (float_bits(&text.values[..numeral.end], width), false),
        (false, _, ..=64) => numeral.integer(text.values, syntax.kind),
        _ => return None,
    };
    let now = lowering.terms.constant(if op == TextOp::Number { value } else { overflows.into() }, width);
    let spelled = |terms: &mut Terms| match is_float {
        true => float(terms, text, &numeral, width),
        false => {
            let (value, overflows) = integer(terms, text, &numeral, syntax.kind)?;
            Some(if op == TextOp::Number { terms.resize(value, width) } else { overflows })
        }
    };
    Some(variable(lowering, op, text, (syntax, &numeral), now).or_else(|| spelled(&mut lowering.terms)).unwrap_or(now))
}

pub fn float_bits(text: &[u8], width: u32) -> u64 {
    let text = std::str::from_utf8(text).unwrap_or_default();
    if width == 32 { text.parse().map_or(0, f32::to_bits).into() } else { text.parse().map_or(0, f64::to_bits) }
}

/// The present value, `now`, plus a variable that is zero until a solution changes it.
fn variable(
    lowering: &mut Lowering,
    op: TextOp,
    text: &Text,
    (syntax, numeral): (Syntax, &Numeral),
    now: Term,
) -> Option<Term> {
    let Lowering { terms, edits, assumptions, .. } = lowering;
    let start = text.plain_start(terms).filter(|span| span.len() >= numeral.end)?.start;
    let (width, present) = (terms.width(now), terms.as_constant(now)?);
    let prefix = text.values[..numeral.digits.start].iter().copied().filter(|byte| !b"+-".contains(byte)).collect();
    let written = Written { span: start..start + numeral.end, syntax, base: numeral.base, prefix };
    let edit = match op {
        TextOp::Number => Edit::Number { written, present, width },
        _ => Edit::Overflow { written, is_negative: numeral.is_negative, overflows_now: present != 0 },
    };
    let change = edits.variable(terms, edit, width)?;
    let value = terms.binary(BinaryOp::Add, change, now);
    let room =
        u32::from(syntax.max_bytes).checked_sub(1).filter(|_| op == TextOp::Number && syntax.kind != NumberKind::Float);
    // A field of limited width holds only so many digits, and one fewer after a sign.
    if let Some(lowest) = room.and_then(|digits| u64::from(numeral.base).checked_pow(digits))
        && let Some(count) = lowest.checked_mul(u64::from(numeral.base) + 1).filter(|count| count.ilog2() < width)
    {
        let rank = terms.binary_constant(BinaryOp::Add, value, lowest - 1);
        assumptions.push(terms.binary_constant(BinaryOp::Ult, rank, count - 1));
    }
    Some(value)
}

fn is_digit(terms: &mut Terms, byte: Term, base: u32) -> Term {
    let is_figure = is_between(terms, byte, b'0', b'0' + base.min(10) as u8 - 1);
    if base <= 10 {
        return is_figure;
    }
    let folded = terms.binary_constant(BinaryOp::Or, byte, 0x20);
    let is_letter = is_between(terms, folded, b'a', b'a' + base as u8 - 11);
    terms.or(is_figure, is_letter)
}

/// That each digit stays one, that all else in the number stays as it is, and that it still ends.
fn shape(terms: &mut Terms, text: &Text, syntax: Syntax, numeral: &Numeral) -> Term {
    let is_float = syntax.kind == NumberKind::Float;
    // Where the text chooses the base, its first digit does.
    let decides_base = |offset| !is_float && syntax.base == 0 && numeral.base != 16 && offset == numeral.digits.start;
    let cells = text.cells.iter().zip(text.values).enumerate().take(numeral.end + 1);
    cells.fold(Term::TRUE, |all, (offset, (&cell, &value))| {
        let holds = if offset == numeral.end {
            let goes_on = is_digit(terms, cell, numeral.base);
            terms.not(goes_on)
        } else if !numeral.digits.contains(&offset) || value == b'.' || (decides_base(offset) && value == b'0') {
            terms.binary_constant(BinaryOp::Eq, cell, value.into())
        } else if decides_base(offset) {
            is_between(terms, cell, b'1', b'9')
        } else {
            is_digit(terms, cell, numeral.base)
        };
        terms.and(all, holds)
    })
}

/// The value of `digits`, in a width that holds any of them, with the largest that they can have.
fn magnitude(terms: &mut Terms, digits: &[Term], base: u32) -> Option<(Term, u128)> {
    let largest = u128::from(base).checked_pow(digits.len() as u32)? - 1;
    let width = if largest <= u64::MAX.into() { 64 } else { 128 };
    let zero = terms.constant(0, width);
    let sum = digits.iter().fold(zero, |sum, &byte| {
        let mut digit = terms.binary_constant(BinaryOp::Sub, byte, b'0'.into());
        if base > 10 {
            let (is_figure, folded) =
                (is_between(terms, byte, b'0', b'9'), terms.binary_constant(BinaryOp::Or, byte, 0x20));
            let letter = terms.binary_constant(BinaryOp::Sub, folded, (b'a' - 10).into());
            digit = terms.ite(is_figure, digit, letter);
        }
        // This changes no digit, and tells the solver how little each can add.
        let digit = terms.binary_constant(BinaryOp::URem, digit, base.into());
        let (higher, digit) = (terms.binary_constant(BinaryOp::Mul, sum, base.into()), terms.zero_extend(digit, width));
        terms.binary(BinaryOp::Add, higher, digit)
    });
    Some((sum, largest))
}

/// An integer's 64 bits, and whether it is out of range.
fn integer(terms: &mut Terms, text: &Text, numeral: &Numeral, kind: NumberKind) -> Option<(Term, Term)> {
    let (magnitude, largest) = magnitude(terms, &text.cells[numeral.digits.clone()], numeral.base)?;
    let limit = numeral.limit(kind);
    let fits =
        if largest <= limit.into() { Term::TRUE } else { terms.binary_constant(BinaryOp::Ule, magnitude, limit) };
    let (zero, low, limit) = (terms.constant(0, 64), terms.resize(magnitude, 64), terms.constant(limit, 64));
    let signed = if numeral.is_negative { terms.binary(BinaryOp::Sub, zero, low) } else { low };
    Some((terms.ite(fits, signed, limit), terms.not(fits)))
}

/// A float with no exponent and few digits. Those and the power of ten are exact, so their
/// quotient is rounded as the text would be.
fn float(terms: &mut Terms, text: &Text, numeral: &Numeral, width: u32) -> Option<Term> {
    let range = numeral.digits.clone();
    if range.end != numeral.end || range.len() > if width == 32 { 7 } else { 15 } {
        return None;
    }
    let digits: Vec<Term> = range.clone().filter(|&at| text.values[at] != b'.').map(|at| text.cells[at]).collect();
    let decimals = range.rev().position(|at| text.values[at] == b'.').unwrap_or(0);
    let scale = 10u64.pow(decimals as u32) as f64 * if numeral.is_negative { -1.0 } else { 1.0 };
    let (whole, _) = magnitude(terms, &digits, 10)?;
    let whole = terms.unary(UnaryOp::UnsignedToFloat, whole, width);
    let scale = if width == 32 { (scale as f32).to_bits().into() } else { scale.to_bits() };
    Some(terms.binary_constant(BinaryOp::FloatDiv, whole, scale))
}
