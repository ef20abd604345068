//! Seeded random terms for property tests, each with the values that it should have.

use fastrand::Rng;
use num_bigint::BigUint;

use crate::{BinaryOp, Term, Terms, UnaryOp, Var, check, wide};

/// A term, and its value under each of the generator's assignments. The values are computed from
/// the operations that were asked for, without the simplifier or the 64-bit evaluator.
#[derive(Clone)]
pub struct Sample {
    pub term: Term,
    pub width: u32,
    pub values: Vec<BigUint>,
}

pub struct Generator {
    pub rng: Rng,
    pub assignments: Vec<Vec<u8>>,
    /// Whether floats, quotients and products of two terms occur. SMT solvers find them slow.
    pub hard_operations: bool,
    /// Earlier samples, which later ones share.
    pool: Vec<Sample>,
}

const WIDTHS: [u32; 14] = [1, 3, 8, 8, 8, 16, 16, 24, 32, 32, 32, 64, 64, 128];

impl Generator {
    /// A generator over `vars` variables, with `assignments` random assignments to them.
    pub fn new(seed: u64, vars: usize, assignments: usize) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut byte = || if rng.bool() { rng.u8(..) } else { [0, 0, 1, 2, 0x7f, 0x80, 0xff][rng.usize(..7)] };
        let assignments = (0..assignments).map(|_| (0..vars).map(|_| byte()).collect()).collect();
        Self { rng, assignments, hard_operations: true, pool: Vec::new() }
    }

    pub fn any_width(&mut self) -> u32 {
        WIDTHS[self.rng.usize(..WIDTHS.len())]
    }

    /// A random term of `width` bits, at most `depth` operations deep but for what it shares.
    pub fn sample(&mut self, terms: &mut Terms, width: u32, depth: u32) -> Sample {
        let shared: Vec<&Sample> = self.pool.iter().rev().take(12).filter(|old| old.width == width).collect();
        if !shared.is_empty() && self.rng.u8(..6) == 0 {
            return shared[self.rng.usize(..shared.len())].clone();
        }
        let sample = match self.rng.u8(..16) {
            _ if depth == 0 => self.leaf(terms, width),
            0..12 if width == 1 => self.comparison(terms, depth - 1),
            0..7 => self.operation(terms, width, depth - 1),
            7 | 8 => self.conversion(terms, width, depth - 1),
            9..12 => self.field(terms, width, depth - 1),
            12 if width.is_multiple_of(8) => self.lookup(terms, width, depth - 1),
            12 | 13 => self.operation(terms, width, depth - 1),
            _ => {
                let condition = self.sample(terms, 1, depth - 1);
                let [a, b] = [(); 2].map(|()| self.operand(terms, width, depth - 1));
                let term = terms.ite(condition.term, a.term, b.term);
                self.pointwise(term, width, |i| if condition.values[i].bit(0) { &a } else { &b }.values[i].clone())
            }
        };
        self.pool.push(sample.clone());
        sample
    }

    fn pointwise(&self, term: Term, width: u32, value: impl Fn(usize) -> BigUint) -> Sample {
        Sample { term, width, values: (0..self.assignments.len()).map(value).collect() }
    }

    fn leaf(&mut self, terms: &mut Terms, width: u32) -> Sample {
        let vars = self.assignments[0].len();
        let bytes = self.rng.usize(1..=vars.min(width.div_ceil(8) as usize));
        let first = self.rng.usize(..=vars - bytes);
        let word = terms.word(Var(first as u32), bytes as u32);
        let value = |i: usize| wide::truncate(&BigUint::from_bytes_le(&self.assignments[i][first..][..bytes]), width);
        self.pointwise(terms.resize(word, width), width, value)
    }

    fn constant(&mut self, terms: &mut Terms, value: BigUint, width: u32) -> Sample {
        let value = wide::truncate(&value, width);
        self.pointwise(terms.big_constant(&value, width), width, |_| value.clone())
    }

    /// A term or, as often as in programs, a telling constant.
    fn operand(&mut self, terms: &mut Terms, width: u32, depth: u32) -> Sample {
        let bit = self.rng.u32(..width);
        let value = match self.rng.u8(..14) {
            0 => self.rng.u8(..3).into(),
            1 => BigUint::from(1u8) << bit,
            2 if self.rng.bool() && width > 1 => wide::ones(width - 1),
            2 => wide::ones(width - bit) << self.rng.u32(..=bit),
            3 => wide::ones(width) - self.rng.u8(..2),
            4 => self.rng.u128(..).into(),
            5 => self.rng.u8(..).into(),
            _ => return self.sample(terms, width, depth),
        };
        self.constant(terms, value, width)
    }

    fn binary(&mut self, terms: &mut Terms, op: BinaryOp, a: &Sample, b: &Sample) -> Sample {
        let term = terms.binary(op, a.term, b.term);
        self.pointwise(term, terms.width(term), |i| wide::binary(op, &a.values[i], &b.values[i], b.width))
    }

    fn unary(&mut self, terms: &mut Terms, op: UnaryOp, a: &Sample, width: u32) -> Sample {
        self.pointwise(terms.unary(op, a.term, width), width, |i| wide::unary(op, &a.values[i], a.width, width))
    }

    fn pick_binary(&mut self, width: u32, comparison: bool) -> BinaryOp {
        use BinaryOp::*;
        loop {
            let op = BinaryOp::ALL[self.rng.usize(..BinaryOp::ALL.len())];
            let hard = check::takes_floats(op) || matches!(op, UDiv | SDiv | URem | SRem);
            let allowed = !hard || (self.hard_operations && self.rng.bool());
            if allowed && op != Concat && op.is_comparison() == comparison && check::binary(op, width, width).is_some()
            {
                return op;
            }
        }
    }

    fn comparison(&mut self, terms: &mut Terms, depth: u32) -> Sample {
        let width = self.any_width();
        let op = self.pick_binary(width, true);
        let a = self.sample(terms, width, depth);
        let b = if self.rng.bool() {
            let near = &a.values[self.rng.usize(..a.values.len())] + self.rng.u8(..4) / 3;
            self.constant(terms, near, width)
        } else {
            self.operand(terms, width, depth)
        };
        if self.rng.bool() { self.binary(terms, op, &a, &b) } else { self.binary(terms, op, &b, &a) }
    }

    fn operation(&mut self, terms: &mut Terms, width: u32, depth: u32) -> Sample {
        let op = self.pick_binary(width, false);
        let a = self.sample(terms, width, depth);
        let b = if (op.is_shift() && self.rng.u8(..5) > 0) || (op == BinaryOp::Mul && !self.hard_operations) {
            let small = if self.rng.bool() { self.rng.u32(..=width) } else { 8 * self.rng.u32(..4) };
            return self.with_constant(terms, op, &a, small);
        } else {
            self.operand(terms, width, depth)
        };
        if self.rng.u8(..4) > 0 { self.binary(terms, op, &a, &b) } else { self.binary(terms, op, &b, &a) }
    }

    fn with_constant(&mut self, terms: &mut Terms, op: BinaryOp, a: &Sample, constant: u32) -> Sample {
        let b = self.constant(terms, constant.into(), a.width);
        self.binary(terms, op, a, &b)
    }

    fn conversion(&mut self, terms: &mut Terms, width: u32, depth: u32) -> Sample {
        loop {
            let last = if self.hard_operations { UnaryOp::ALL.len() } else { UnaryOp::FloatSqrt as usize };
            let (op, from) = (UnaryOp::ALL[self.rng.usize(..last)], self.any_width());
            let from = if self.rng.u8(..8) == 0 { width } else { from };
            if check::unary(op, from, width) {
                let a = self.sample(terms, from, depth);
                return self.unary(terms, op, &a, width);
            }
        }
    }

    /// An extraction, a concatenation, or one that is written with a shift.
    fn field(&mut self, terms: &mut Terms, width: u32, depth: u32) -> Sample {
        let from = self.any_width();
        if from >= width {
            let (a, low) = (self.sample(terms, from, depth), self.rng.u32(..=from - width));
            let low = [0, low, low & !7][self.rng.usize(..3)];
            let term = terms.extract(a.term, low, width);
            return self.pointwise(term, width, |i| wide::truncate(&(&a.values[i] >> low), width));
        }
        let (high, low) = (self.operand(terms, width - from, depth), self.operand(terms, from, depth));
        if self.rng.bool() {
            return self.binary(terms, BinaryOp::Concat, &high, &low);
        }
        let [high, low] = [high, low].map(|part| self.unary(terms, UnaryOp::ZeroExtend, &part, width));
        let shifted = self.with_constant(terms, BinaryOp::Shl, &high, from);
        let op = [BinaryOp::Or, BinaryOp::Add, BinaryOp::Xor][self.rng.usize(..3)];
        self.binary(terms, op, &shifted, &low)
    }

    fn lookup(&mut self, terms: &mut Terms, width: u32, depth: u32) -> Sample {
        let (bytes, symbolic) = (width as usize / 8, self.rng.u8(..3) == 0);
        let mut cell = |generator: &mut Self| match generator.rng.u8(..6) {
            0 if symbolic => generator.leaf(terms, 8),
            value => generator.constant(terms, (value / 2 * 37).into(), 8),
        };
        let cells: Vec<Sample> = (0..self.rng.usize(..40)).map(|_| cell(self)).collect();
        let index = self.sample(terms, 3, depth);
        let index = self.unary(terms, UnaryOp::ZeroExtend, &index, 64);
        let (stride, start) = (self.rng.u32(1..7), self.rng.u32(..4));
        let scaled = self.with_constant(terms, BinaryOp::Mul, &index, stride);
        let op = if self.rng.u8(..4) == 0 { BinaryOp::Sub } else { BinaryOp::Add };
        let offset = self.with_constant(terms, op, &scaled, start);
        let table = terms.table(&cells.iter().map(|cell| cell.term).collect::<Vec<_>>());
        self.pointwise(terms.lookup(table, offset.term, width / 8), width, |i| {
            let window = cells.get(wide::low_word(&offset.values[i]) as usize..).and_then(|rest| rest.get(..bytes));
            window.unwrap_or_default().iter().rfold(BigUint::ZERO, |value, cell| value << 8u32 | &cell.values[i])
        })
    }
}
