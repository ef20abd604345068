//! What a register or a run of memory holds.

use crate::memory::ObjectId;
use std::num::NonZeroU32;
use unmaze_ir::PlaceId;
use unmaze_term::{BinaryOp, Term, Terms, semantics::mask};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    /// Known and defined, zero-extended. As an address, it names its object itself.
    Plain(u64),
    Rich(Rich),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rich {
    pub bits: Term,
    /// A mask of the bits that are undefined. If none can be, it is `FALSE`, whatever the width.
    pub undefined: Term,
    pub cause: Cause,
    /// The object that an address was computed from, wherever it has strayed.
    pub object: ObjectId,
}

/// Why bits are undefined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cause(pub NonZeroU32);

/// What gives poison in optimised code, and is a fault at once in other code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Poison {
    SignedOverflow,
    WideShift,
    BrokenPromise,
}

impl Cause {
    pub const UNINITIALISED: Self = Self(NonZeroU32::MIN);

    pub fn poisoned(poison: Poison, place: PlaceId) -> Self {
        Self(NonZeroU32::MIN.saturating_add(place.0 << 2 | (poison as u32 + 1)))
    }

    pub fn poison(self) -> Option<(Poison, PlaceId)> {
        let code = self.0.get() - 1;
        let poison = [None, Some(Poison::SignedOverflow), Some(Poison::WideShift), Some(Poison::BrokenPromise)];
        Some((poison[code as usize % 4]?, PlaceId(code >> 2)))
    }
}

impl Value {
    pub const ZERO: Self = Self::Plain(0);

    pub fn of(terms: &Terms, bits: Term) -> Self {
        Rich::defined(bits).settled(terms)
    }

    pub fn undefined(terms: &mut Terms, width: u32) -> Self {
        Self::Rich(Rich::undefined(terms, width))
    }

    #[inline]
    pub fn rich(self, terms: &mut Terms, width: u32) -> Rich {
        match self {
            Self::Plain(bits) => Rich::defined(terms.constant(bits, width)),
            Self::Rich(rich) => rich,
        }
    }

    /// Cut or zero-extended to `width` bits.
    #[inline]
    pub fn fitted(self, terms: &mut Terms, width: u32) -> Self {
        match self {
            Self::Plain(bits) => Self::Plain(bits & mask(width)),
            Self::Rich(rich) if terms.width(rich.bits) == width => self,
            Self::Rich(rich) => rich.moved(terms, |terms, bits| terms.resize(bits, width)).settled(terms),
        }
    }
}

impl Rich {
    pub fn defined(bits: Term) -> Self {
        Self { bits, undefined: Term::FALSE, cause: Cause::UNINITIALISED, object: ObjectId::UNKNOWN }
    }

    pub fn undefined(terms: &mut Terms, width: u32) -> Self {
        let zero = terms.constant(0, width);
        let undefined = if width <= 64 { terms.constant(u64::MAX, width) } else { terms.not(zero) };
        Self { undefined, ..Self::defined(zero) }
    }

    /// `bits`, of which the mask `undefined` names those that mean nothing.
    pub fn masked(terms: &mut Terms, bits: Term, undefined: Term, cause: Cause) -> Self {
        if undefined == terms.constant(0, terms.width(undefined)) {
            return Self::defined(bits);
        }
        Self { undefined, cause, ..Self::defined(bits) }
    }

    #[inline]
    pub fn is_defined(self) -> bool {
        self.undefined == Term::FALSE
    }

    /// The mask of undefined bits, at the value's width.
    pub fn mask(self, terms: &mut Terms) -> Term {
        if self.is_defined() { terms.constant(0, terms.width(self.bits)) } else { self.undefined }
    }

    /// The condition under which some bit is undefined.
    pub fn has_undefined(self, terms: &mut Terms) -> Term {
        if self.is_defined() { Term::FALSE } else { terms.binary_constant(BinaryOp::Ne, self.undefined, 0) }
    }

    /// The cause for a result of both.
    pub fn cause_with(self, other: Self) -> Cause {
        if self.is_defined() { other.cause } else { self.cause }
    }

    /// The simplest value that says the same.
    #[inline]
    pub fn settled(self, terms: &Terms) -> Value {
        match terms.as_constant(self.bits) {
            Some(bits) if self.is_defined() && [ObjectId::UNKNOWN, ObjectId::at(bits)].contains(&self.object) => {
                Value::Plain(bits)
            }
            _ => Value::Rich(self),
        }
    }

    /// The result of an operation that only moves or copies bits.
    pub fn moved(self, terms: &mut Terms, operation: impl Fn(&mut Terms, Term) -> Term) -> Self {
        let bits = operation(terms, self.bits);
        if self.is_defined() {
            return Self::defined(bits);
        }
        let undefined = operation(terms, self.undefined);
        Self::masked(terms, bits, undefined, self.cause)
    }

    pub fn extract(self, terms: &mut Terms, low: u32, width: u32) -> Self {
        if width == terms.width(self.bits) {
            return self;
        }
        self.moved(terms, |terms, bits| terms.extract(bits, low, width))
    }

    pub fn concat(terms: &mut Terms, high: Self, low: Self) -> Self {
        Self::combined(terms, high, low, Terms::concat)
    }

    /// `then` if `condition` holds, and else `otherwise`.
    pub fn choose(terms: &mut Terms, condition: Term, then: Self, otherwise: Self) -> Self {
        match condition {
            Term::TRUE => then,
            Term::FALSE => otherwise,
            _ => {
                let chosen = Self::combined(terms, then, otherwise, |terms, a, b| terms.ite(condition, a, b));
                if then.object == otherwise.object { Self { object: then.object, ..chosen } } else { chosen }
            }
        }
    }

    fn combined(terms: &mut Terms, a: Self, b: Self, operation: impl Fn(&mut Terms, Term, Term) -> Term) -> Self {
        let bits = operation(terms, a.bits, b.bits);
        if a.is_defined() && b.is_defined() {
            return Self::defined(bits);
        }
        let masks = (a.mask(terms), b.mask(terms));
        let undefined = operation(terms, masks.0, masks.1);
        Self::masked(terms, bits, undefined, a.cause_with(b))
    }
}
