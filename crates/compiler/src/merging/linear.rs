//! Proves which values of a loop's round are affine in its variables: its phis, and then its cells.

use super::{
    Merger,
    cycles::Cycle,
    speculation::{Cell, Speculation},
};
use crate::llvm::{Builder, Opcode, Type, Value};
use rustc_hash::FxHashMap;

/// Something that has a value in each round.
#[derive(Clone, Copy, PartialEq)]
pub enum Quantity {
    /// A variable, at the start of the round.
    Variable(usize),
    Value(Value),
}

/// How a value depends on the variables, as bits by variable: linearly on those that it `reads`,
/// and with a factor of exactly one on those that it `keeps`.
#[derive(Clone, Copy, Default)]
pub struct Linear {
    pub reads: u32,
    keeps: u32,
    /// If it has been widened: the low bits for which this holds. C widens before it computes.
    only_bits: Option<u32>,
}

/// What one round does. A value with no form is not affine.
pub struct Round<'a> {
    cycle: &'a Cycle,
    forms: FxHashMap<Value, Linear>,
    /// What each phi and each load of a variable gives.
    aliases: FxHashMap<Value, Quantity>,
    /// Each variable's value for the next round.
    pub next: Vec<Quantity>,
    /// What the cells hold at each exit, one exit after another.
    pub at_exits: Vec<Quantity>,
}

/// The variables in a set of bits.
pub fn variables(bits: u32) -> impl Iterator<Item = usize> {
    (0..u32::BITS as usize).filter(move |index| bits >> index & 1 != 0)
}

impl Round<'_> {
    fn low_form(&self, quantity: Quantity) -> Option<Linear> {
        match quantity {
            Quantity::Variable(index) => Some(Linear { reads: 1 << index, keeps: 1 << index, only_bits: None }),
            Quantity::Value(value) if self.cycle.position(value).is_some() => self.forms.get(&value).copied(),
            Quantity::Value(_) => Some(Linear::default()),
        }
    }

    /// The form of all the bits of a quantity.
    pub fn form(&self, quantity: Quantity) -> Option<Linear> {
        self.low_form(quantity).filter(|form| form.only_bits.is_none())
    }

    fn form_of_pure(&self, instruction: Value) -> Option<Linear> {
        use Opcode::*;
        let forms = instruction.operands().map(|operand| self.low_form(Quantity::Value(operand)));
        let forms: Vec<Linear> = forms.collect::<Option<_>>()?;
        let reads = forms.iter().fold(0, |all, form| all | form.reads);
        let mut only_bits = forms.iter().filter_map(|form| form.only_bits).min();
        let keeps = match (instruction.arithmetic_opcode()?, &forms[..]) {
            _ if reads == 0 => 0,
            _ if instruction.ty().is_vector() => return None,
            (LLVMAdd, [a, b]) => a.keeps & !b.reads | b.keeps & !a.reads,
            (LLVMSub, [a, b]) => a.keeps & !b.reads,
            (LLVMGetElementPtr, [a, b]) if b.reads == 0 => a.keeps,
            (LLVMMul, [a, b]) if a.reads == 0 || b.reads == 0 => 0,
            (LLVMShl, [_, b]) if b.reads == 0 => 0,
            (LLVMZExt | LLVMSExt, [a]) => {
                only_bits = only_bits.or(Some(instruction.operand(0).ty().width()));
                a.keeps
            }
            (LLVMTrunc, [a]) => {
                only_bits = only_bits.filter(|&bits| bits < instruction.ty().width());
                a.keeps
            }
            _ => return None,
        };
        Some(Linear { reads, keeps, only_bits })
    }

    /// The degree of a quantity as a polynomial in the number of rounds, unless it is above `most`.
    pub fn degree(&self, quantity: Quantity, most: u32) -> Option<u32> {
        self.degree_of_sum(self.form(quantity)?.reads, most)
    }

    fn degree_of_sum(&self, reads: u32, most: u32) -> Option<u32> {
        let of_variable = |index: usize| {
            let next = self.form(self.next[index]).filter(|next| next.keeps >> index & 1 != 0)?;
            Some(1 + self.degree_of_sum(next.reads & !(1 << index), most.checked_sub(1)?)?)
        };
        variables(reads).map(of_variable).try_fold(0, |highest, degree| Some(highest.max(degree?)))
    }

    /// The variables of `reads` and all that feed them, if each of those stays affine.
    pub fn feeding(&self, reads: u32) -> Option<u32> {
        let more = variables(reads).try_fold(reads, |all, index| Some(all | self.form(self.next[index])?.reads))?;
        if more == reads { Some(reads) } else { self.feeding(more) }
    }
}

impl Merger<'_> {
    pub(super) fn study<'a>(&self, cycle: &'a Cycle, phis: &[Value], cells: &[Cell]) -> Round<'a> {
        let (forms, aliases) = Default::default();
        let mut round = Round { cycle, forms, aliases, next: Vec::new(), at_exits: Vec::new() };
        let alias = |round: &mut Round, value: Value, quantity: Quantity| {
            round.aliases.insert(value, quantity);
            round.low_form(quantity)
        };
        for (index, &phi) in phis.iter().enumerate() {
            let form = alias(&mut round, phi, Quantity::Variable(index));
            round.forms.extend(form.map(|form| (phi, form)));
        }
        let mut contents: Vec<Quantity> = (phis.len()..phis.len() + cells.len()).map(Quantity::Variable).collect();
        for &block in &cycle.blocks {
            for instruction in self.body_of(block) {
                let cell = Cell::of(instruction);
                let form = match cells.iter().position(|&known| Some(known) == cell) {
                    Some(index) if instruction.is(Opcode::LLVMStore) => {
                        contents[index] = Quantity::Value(instruction.operand(0));
                        None
                    }
                    Some(index) => alias(&mut round, instruction, contents[index]),
                    None if cell.is_some() => Some(Linear::default()),
                    None => round.form_of_pure(instruction),
                };
                round.forms.extend(form.map(|form| (instruction, form)));
            }
            if block.terminator().branch_condition().is_some() {
                round.at_exits.extend(&contents);
            }
        }
        round.next = phis.iter().map(|&phi| Quantity::Value(cycle.incoming(phi, true))).chain(contents).collect();
        round
    }
}

/// Writes the factors with which affine quantities depend on the variables. Most fold to constants.
pub struct Factors<'a> {
    round: &'a Round<'a>,
    builder: &'a Builder,
    /// A copy that has run a round, and so has the values that are the same in all.
    copy: &'a Speculation<'a>,
    ty: Type,
    known: FxHashMap<(Value, usize), Value>,
}

impl<'a> Factors<'a> {
    pub fn new(round: &'a Round, builder: &'a Builder, copy: &'a Speculation, ty: Type) -> Self {
        Self { round, builder, copy, ty, known: FxHashMap::default() }
    }

    pub fn of(&mut self, quantity: Quantity, variable: usize) -> Value {
        match quantity {
            _ if self.reads(quantity) >> variable & 1 == 0 => self.ty.zero(),
            Quantity::Variable(_) => self.ty.constant(1),
            Quantity::Value(value) => self.known.get(&(value, variable)).copied().unwrap_or_else(|| {
                let factor = self.of_instruction(value, variable);
                self.known.insert((value, variable), factor);
                factor
            }),
        }
    }

    fn reads(&self, quantity: Quantity) -> u32 {
        self.round.low_form(quantity).map_or(0, |form| form.reads)
    }

    fn of_instruction(&mut self, instruction: Value, variable: usize) -> Value {
        use Opcode::*;
        if let Some(&quantity) = self.round.aliases.get(&instruction) {
            return self.of(quantity, variable);
        }
        let (builder, operand) = (self.builder, |index: u32| Quantity::Value(instruction.operand(index)));
        let fixed = |index: u32| self.copy.value(instruction.operand(index));
        let (moving, scale) = match instruction.arithmetic_opcode() {
            Some(opcode @ (LLVMAdd | LLVMSub)) => {
                return builder.binary(opcode, self.of(operand(0), variable), self.of(operand(1), variable));
            }
            Some(LLVMMul) if self.reads(operand(0)) == 0 => (1, fixed(0)),
            Some(LLVMMul) => (0, fixed(1)),
            Some(LLVMShl) => (0, builder.binary(LLVMShl, instruction.ty().constant(1), fixed(1))),
            _ => return self.of(operand(0), variable),
        };
        builder.binary(LLVMMul, self.of(operand(moving), variable), builder.resize(scale, self.ty.width()))
    }
}
