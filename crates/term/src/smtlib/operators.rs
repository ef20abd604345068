//! The operators of SMT-LIB's core and bit-vector theories, as terms.

use super::floats::{self, Rounding};
use super::write::function_name;
use super::{Sort, Value};
use crate::BinaryOp::{self, *};
use crate::{Term, Terms, Var, check};

pub struct Operator<'a> {
    pub name: &'a str,
    pub indices: Vec<u32>,
    /// Its first argument, if that is a rounding mode.
    pub rounding: Option<Rounding>,
}

/// A term of `width` bits that is made of new variables, and the first of them.
pub fn fresh(terms: &mut Terms, width: u32) -> (Var, Term) {
    let (first, whole) = (Var(terms.var_limit() as u32), width / 8);
    let low = (whole > 0).then(|| terms.word(first, whole));
    let high = (!width.is_multiple_of(8)).then(|| {
        let byte = terms.var(Var(first.0 + whole));
        terms.extract(byte, 0, width % 8)
    });
    (first, high.into_iter().chain(low).reduce(|high, low| terms.concat(high, low)).unwrap_or(Term::FALSE))
}

/// The result, if the operator exists and takes these arguments.
pub fn apply(terms: &mut Terms, operator: &Operator, arguments: &[Value]) -> Option<Value> {
    let operands: Vec<Term> = arguments.iter().map(|argument| argument.term).collect();
    let alike = |values: &[Value]| {
        values
            .windows(2)
            .all(|pair| pair[0].sort == pair[1].sort && terms.width(pair[0].term) == terms.width(pair[1].term))
    };
    let all = |sort| arguments.iter().all(|argument| argument.sort == sort);
    let plain = operator.indices.is_empty();
    let (term, sort) = match (operator.name, arguments) {
        (name, _) if name.starts_with("fp") || name.starts_with("to_fp") => {
            return floats::apply(terms, operator, arguments);
        }
        _ if operator.rounding.is_some() => return None,
        ("ite", [condition, then, otherwise]) if plain && condition.sort == Sort::Bool && alike(&arguments[1..]) => {
            (terms.ite(condition.term, then.term, otherwise.term), then.sort)
        }
        (name @ ("=" | "distinct"), [first, _, ..]) if plain && alike(arguments) => {
            let mut holds = Term::TRUE;
            for (index, &a) in operands.iter().enumerate() {
                for &b in operands[index + 1..].iter().take(if name == "=" { 1 } else { usize::MAX }) {
                    let same =
                        if first.sort == Sort::Float { floats::identical(terms, a, b) } else { terms.equal(a, b) };
                    let pair = if name == "=" { same } else { terms.not(same) };
                    holds = terms.and(holds, pair);
                }
            }
            (holds, Sort::Bool)
        }
        (name, _) if plain && all(Sort::Bool) => (logic(terms, name, &operands)?, Sort::Bool),
        _ if !all(Sort::Bits) => return None,
        (name, [a]) => (on_one(terms, name, &operator.indices, a.term)?, Sort::Bits),
        ("concat", _) if plain => (fold(terms, Concat, &operands)?, Sort::Bits),
        _ if !plain || !alike(arguments) => return None,
        (name, [a, b]) if let Some(truth) = predicate(terms, name, a.term, b.term) => (truth, Sort::Bool),
        (name, _) => (on_several(terms, name, &operands)?, Sort::Bits),
    };
    Some(Value { term, sort })
}

fn fold(terms: &mut Terms, op: BinaryOp, operands: &[Term]) -> Option<Term> {
    let (&first, rest) = operands.split_first()?;
    rest.iter()
        .try_fold(first, |a, &b| check::binary(op, terms.width(a), terms.width(b)).map(|_| terms.binary(op, a, b)))
}

fn logic(terms: &mut Terms, name: &str, operands: &[Term]) -> Option<Term> {
    match (name, operands) {
        ("not", &[a]) => Some(terms.not(a)),
        ("and" | "or", []) => Some(Terms::truth(name == "and")),
        ("and", _) => fold(terms, And, operands),
        ("or", _) => fold(terms, Or, operands),
        ("xor", _) => fold(terms, Xor, operands),
        ("=>" | "implies", [premises @ .., conclusion]) => {
            let premise = fold(terms, And, premises)?;
            Some(terms.ite(premise, *conclusion, Term::TRUE))
        }
        _ => None,
    }
}

fn on_one(terms: &mut Terms, name: &str, indices: &[u32], a: Term) -> Option<Term> {
    let width = terms.width(a);
    let valid = |width: Option<u32>| width.filter(|&width| check::width(width));
    Some(match (name, indices) {
        ("bvnot", []) => terms.not(a),
        ("bvneg", []) => {
            let zero = terms.constant(0, width);
            terms.binary(Sub, zero, a)
        }
        ("bvredor", []) => terms.binary_constant(Ne, a, 0),
        ("bvredand", []) => {
            let flipped = terms.not(a);
            terms.binary_constant(Eq, flipped, 0)
        }
        ("extract", &[high, low]) if low <= high && high < width => terms.extract(a, low, high - low + 1),
        ("zero_extend", &[more]) => terms.zero_extend(a, valid(width.checked_add(more))?),
        ("sign_extend", &[more]) => terms.sign_extend(a, valid(width.checked_add(more))?),
        ("repeat", &[times]) => {
            valid(width.checked_mul(times))?;
            // By doubling, so that the terms are few.
            (0..times.ilog2()).rev().fold(a, |so_far, bit| {
                let doubled = terms.concat(so_far, so_far);
                if times >> bit & 1 == 1 { terms.concat(doubled, a) } else { doubled }
            })
        }
        ("rotate_left" | "rotate_right", &[by]) if by.is_multiple_of(width) => a,
        ("rotate_left" | "rotate_right", &[by]) => {
            let cut = if name == "rotate_right" { by % width } else { width - by % width };
            let (low, high) = (terms.extract(a, 0, cut), terms.extract(a, cut, width - cut));
            terms.concat(low, high)
        }
        _ => return None,
    })
}

fn predicate(terms: &mut Terms, name: &str, a: Term, b: Term) -> Option<Term> {
    Some(match name {
        "bvult" => terms.binary(Ult, a, b),
        "bvule" => terms.binary(Ule, a, b),
        "bvslt" => terms.binary(Slt, a, b),
        "bvsle" => terms.binary(Sle, a, b),
        "bvugt" => terms.binary(Ult, b, a),
        "bvuge" => terms.binary(Ule, b, a),
        "bvsgt" => terms.binary(Slt, b, a),
        "bvsge" => terms.binary(Sle, b, a),
        "bvuaddo" | "bvusubo" | "bvumulo" | "bvsaddo" | "bvssubo" | "bvsmulo" => {
            let op = [Add, Sub, Mul].into_iter().find(|&op| function_name(op)[2..] == name[3..6])?;
            let double = Some(2 * terms.width(a)).filter(|&double| check::width(double))?;
            let extend = if name.starts_with("bvs") { Terms::sign_extend } else { Terms::zero_extend };
            let wrapped = terms.binary(op, a, b);
            let [a, b, wrapped] = [a, b, wrapped].map(|term| extend(terms, term, double));
            let exact = terms.binary(op, a, b);
            terms.binary(Ne, exact, wrapped)
        }
        _ => return None,
    })
}

fn on_several(terms: &mut Terms, name: &str, operands: &[Term]) -> Option<Term> {
    // Z3 marks a division whose divisor it knows not to be zero.
    let name = name.strip_suffix("_i").unwrap_or(name);
    let mut negated = |op, a, b| {
        let plain = terms.binary(op, a, b);
        terms.not(plain)
    };
    match (name, operands) {
        ("bvnand", &[a, b]) => Some(negated(And, a, b)),
        ("bvnor", &[a, b]) => Some(negated(Or, a, b)),
        ("bvxnor", &[a, b]) => Some(negated(Xor, a, b)),
        ("bvcomp", &[a, b]) => Some(terms.equal(a, b)),
        ("bvsmod", &[a, b]) => {
            let (remainder, signs) = (terms.binary(SRem, a, b), terms.binary(Xor, a, b));
            let (signs_differ, inexact) =
                (terms.binary_constant(Slt, signs, 0), terms.binary_constant(Ne, remainder, 0));
            let (adjust, adjusted) = (terms.and(signs_differ, inexact), terms.binary(Add, remainder, b));
            Some(terms.ite(adjust, adjusted, remainder))
        }
        _ => {
            let mut ops = [Add, Sub, Mul, UDiv, SDiv, URem, SRem, And, Or, Xor, Shl, LShr, AShr].into_iter();
            fold(terms, ops.find(|&op| function_name(op) == name)?, operands)
        }
    }
}
