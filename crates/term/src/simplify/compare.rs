//! Rewrites of integer comparisons of at most 64 bits.

use crate::BinaryOp::{self, *};
use crate::UnaryOp::{SignExtend, ZeroExtend};
use crate::semantics::{mask, sign_bit, sign_extend};
use crate::{Facts, Node, Term, Terms};

/// The most links of a chain of `Ite` that one comparison is pushed down.
const MAX_CHAIN: usize = 1 << 12;

/// A comparison of some term with a constant.
#[derive(Clone, Copy)]
struct Test {
    op: BinaryOp,
    constant: Term,
    constant_first: bool,
}

impl Test {
    fn operands(self, subject: Term) -> (Term, Term) {
        if self.constant_first { (self.constant, subject) } else { (subject, self.constant) }
    }

    fn on(self, terms: &mut Terms, subject: Term) -> Term {
        let (a, b) = self.operands(subject);
        terms.binary(self.op, a, b)
    }

    /// The same kind of test, of `subject` and another constant.
    fn moved(self, terms: &mut Terms, subject: Term, constant: u64) -> Term {
        Self { constant: terms.constant(constant, terms.width(subject)), ..self }.on(terms, subject)
    }
}

impl Terms {
    pub(super) fn rewrite_comparison(&mut self, op: BinaryOp, a: Term, b: Term) -> Option<Term> {
        if a == b {
            return Some(Self::truth(matches!(op, Eq | Ule | Sle)));
        }
        if let Some(decided) = self.decided(op, a, b) {
            return Some(decided);
        }
        let sign = sign_bit(self.width(a));
        if matches!(op, Slt | Sle) && self.facts(a).max < sign && self.facts(b).max < sign {
            return Some(self.binary(if op == Slt { Ult } else { Ule }, a, b));
        }
        match (self.as_constant(a), self.as_constant(b)) {
            (_, Some(value)) => self.compare_constant(Test { op, constant: b, constant_first: false }, a, value),
            (Some(value), _) => self.compare_constant(Test { op, constant: a, constant_first: true }, b, value),
            _ => self.compare_terms(op, a, b),
        }
    }

    /// The answer, if the operands' facts give it.
    #[inline]
    fn decided(&self, op: BinaryOp, a: Term, b: Term) -> Option<Term> {
        let answer = Facts::binary(op, self.facts(a), self.facts(b), self.width(a), 1);
        (answer.min == answer.max).then(|| Self::truth(answer.min == 1))
    }

    fn compare_constant(&mut self, test: Test, subject: Term, value: u64) -> Option<Term> {
        let (width, facts, first) = (self.width(subject), self.facts(subject), test.constant_first);
        let equality = matches!(test.op, Eq | Ne);
        let with_op = |op| Test { op, ..test };
        // Nothing is below this value, or above it when the constant comes first.
        let signed_end = sign_bit(width) - u64::from(first);
        let outward = if first { value.wrapping_sub(1) } else { value.wrapping_add(1) };
        match test.op {
            Eq | Ne if width == 1 => {
                return Some(if (value == 1) == (test.op == Eq) { subject } else { self.not(subject) });
            }
            Ule => return Some(with_op(Ult).moved(self, subject, outward)),
            Sle if outward & mask(width) == signed_end => return Some(Term::TRUE),
            Sle => return Some(with_op(Slt).moved(self, subject, outward)),
            Slt if value == signed_end => return Some(Term::FALSE),
            Slt if facts.max < sign_bit(width) && value >= sign_bit(width) => return Some(Self::truth(first)),
            Ult if first && value == facts.min => return Some(with_op(Ne).on(self, subject)),
            Ult if !first && value - 1 == facts.min => return Some(with_op(Eq).moved(self, subject, facts.min)),
            _ => {}
        }
        match self.node(subject) {
            Node::Ite(..) => self.compare_chain(test, subject),
            Node::Unary(ZeroExtend, inner) if test.op != Slt => Some(test.moved(self, inner, value)),
            Node::Unary(SignExtend, inner) => {
                let number = sign_extend(value, width);
                match test.op {
                    _ if sign_extend(value, self.width(inner)) == number => Some(test.moved(self, inner, value)),
                    Eq | Ne => Some(Self::truth(test.op == Ne)),
                    Slt => Some(Self::truth((number < 0) == first)),
                    _ => None,
                }
            }
            Node::Binary(op, x, y) if let Some(operand) = self.as_constant(y) => match op {
                Add if equality || (test.op == Ult && self.keeps_order(subject).is_some()) => {
                    Some(test.moved(self, x, value.wrapping_sub(operand)))
                }
                Xor if equality => Some(test.moved(self, x, value ^ operand)),
                Shl if equality && operand < width.into() && self.facts(x).max <= mask(width) >> operand => {
                    Some(test.moved(self, x, value >> operand))
                }
                _ => None,
            },
            Node::Binary(Sub, x, y) if equality && let Some(minuend) = self.as_constant(x) => {
                Some(test.moved(self, y, minuend.wrapping_sub(value)))
            }
            Node::Binary(Sub | Xor, x, y) if equality && value == 0 => Some(self.binary(test.op, x, y)),
            _ => None,
        }
    }

    /// The operands of `x + constant`, if it wraps around for every `x` or for none.
    fn keeps_order(&self, sum: Term) -> Option<(Term, u64)> {
        let (inner, constant) = self.with_constant(Add, sum)?;
        let (facts, room) = (self.facts(inner), mask(self.width(sum)) - constant);
        (facts.max <= room || facts.min > room).then_some((inner, constant))
    }

    fn compare_terms(&mut self, op: BinaryOp, a: Term, b: Term) -> Option<Term> {
        if let (Node::Unary(kind, x), Node::Unary(other, y)) = (self.node(a), self.node(b))
            && kind == other
            && (kind == SignExtend || (kind == ZeroExtend && !matches!(op, Slt | Sle)))
        {
            let width = self.width(x).max(self.width(y));
            let (x, y) = (self.unary(kind, x, width), self.unary(kind, y, width));
            return Some(self.binary(op, x, y));
        }
        let ((x, left), (y, right)) = (self.with_constant(Add, a)?, self.with_constant(Add, b)?);
        let all = mask(self.width(a));
        let never_wraps = self.facts(x).max <= all - left && self.facts(y).max <= all - right;
        // Two pointers into one object lose their base.
        (matches!(op, Eq | Ne) || (matches!(op, Ult | Ule) && never_wraps)).then(|| {
            let base = left.min(right);
            let (x, y) = (self.binary_constant(Add, x, left - base), self.binary_constant(Add, y, right - base));
            self.binary(op, x, y)
        })
    }

    /// Turns a test of a chain of `Ite` into logic on its conditions, as far as each link has an
    /// arm that the test is plain for. Comparisons of strings have this shape.
    fn compare_chain(&mut self, test: Test, head: Term) -> Option<Term> {
        let key = |subject| {
            let (a, b) = test.operands(subject);
            (test.op, a, b)
        };
        let (mut links, mut rest, fuel) = (Vec::new(), head, self.rewriting.fuel);
        let mut answer = loop {
            self.rewriting.fuel = fuel;
            if let Some(&known) = self.rewriting.chains.get(&key(rest)) {
                break known;
            } else if let Some(plain) = self.plain_test(test, rest) {
                break plain;
            }
            let Node::Ite(condition, then, otherwise) = self.node(rest) else { break test.on(self, rest) };
            let link = match (self.plain_test(test, then), self.plain_test(test, otherwise)) {
                _ if links.len() == MAX_CHAIN => None,
                (Some(plain), _) => Some((true, plain, otherwise)),
                (_, Some(plain)) => Some((false, plain, then)),
                _ => None,
            };
            let Some((plain_when, plain, next)) = link else {
                let (op, a, b) = key(rest);
                break self.intern(Node::Binary(op, a, b), 1);
            };
            links.push((condition, plain_when, plain));
            rest = next;
        };
        let fuel = self.rewriting.fuel;
        for &(condition, plain_when, plain) in links.iter().rev() {
            self.rewriting.fuel = fuel;
            answer = if plain_when { self.ite(condition, plain, answer) } else { self.ite(condition, answer, plain) };
        }
        if links.len() > 1 {
            self.rewriting.chains.insert(key(head), answer);
        }
        Some(answer)
    }

    /// The test of `subject`, if that needs no comparison.
    fn plain_test(&mut self, test: Test, subject: Term) -> Option<Term> {
        if self.is_constant(subject) {
            return Some(test.on(self, subject));
        }
        let (a, b) = test.operands(subject);
        self.decided(test.op, a, b).or_else(|| self.map_choice(subject, |terms, arm| test.on(terms, arm)))
    }
}
