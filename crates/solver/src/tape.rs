//! Terms compiled to a flat tape, which evaluates many assignments at once.

use rustc_hash::FxHashMap;
use unmaze_term::semantics::{self, mask};
use unmaze_term::{BinaryOp, Node, Term, Terms, UnaryOp, Walker};

/// The assignments that one run evaluates: as many as a byte has values.
pub const LANES: usize = 256;

pub type Lanes = [u64; LANES];

/// The steps that an instruction counts for, if its lanes are computed together and if they are not.
const VECTOR_COST: u64 = 12;
const SCALAR_COST: u64 = 72;

/// How the tape gets the value of a term.
pub enum Role {
    Computed,
    /// It has this value in every lane.
    Fixed(u64),
    /// The caller fills its lanes.
    Input,
}

struct Instruction {
    term: Term,
    operands: [u32; 3],
}

#[derive(Default)]
pub struct Tape {
    slots: FxHashMap<Term, u32>,
    /// One for each slot: first the inputs and the fixed terms, then one for each instruction.
    registers: Vec<Lanes>,
    inputs: Vec<Term>,
    instructions: Vec<Instruction>,
    walker: Walker,
    cost: u64,
}

impl Tape {
    /// Compiles `roots`, unless they have over `limit` operands or a part wider than 64 bits.
    /// `role` is not asked about constants, and must not leave a variable to be computed.
    pub fn compile(&mut self, terms: &Terms, roots: &[Term], limit: usize, mut role: impl FnMut(Term) -> Role) -> bool {
        let Self { slots, registers, inputs, instructions, walker, cost } = self;
        *cost = 2 * VECTOR_COST;
        slots.clear();
        inputs.clear();
        instructions.clear();
        let mut claim = |slots: &mut FxHashMap<Term, u32>, term, fill: Option<u64>| {
            if registers.len() == slots.len() {
                registers.push([0; LANES]);
            }
            if let Some(value) = fill {
                registers[slots.len()].fill(value);
            }
            slots.insert(term, slots.len() as u32);
        };
        let mut narrow = true;
        let order = walker.post_order_within(terms, roots, limit, |term| {
            match terms.as_constant(term).map_or_else(|| role(term), Role::Fixed) {
                Role::Computed => {
                    narrow &= terms.is_narrow(term);
                    return narrow;
                }
                Role::Fixed(value) => claim(slots, term, Some(value)),
                Role::Input => {
                    inputs.push(term);
                    claim(slots, term, None);
                }
            }
            false
        });
        let (Some(order), true) = (order, narrow) else { return false };
        for &term in order {
            let operands = match terms.node(term) {
                Node::Unary(_, a) | Node::Extract(a, _) | Node::Lookup(_, a) => [slots[&a]; 3],
                Node::Binary(_, a, b) => [slots[&a], slots[&b], 0],
                Node::Ite(c, a, b) => [slots[&c], slots[&a], slots[&b]],
                Node::Constant(_) | Node::WideConstant(_) | Node::Var(_) => return false,
            };
            *cost += match terms.node(term) {
                Node::Binary(op, ..) if op >= BinaryOp::FloatAdd || (BinaryOp::UDiv..=BinaryOp::SRem).contains(&op) => {
                    SCALAR_COST
                }
                Node::Unary(op, _) if op >= UnaryOp::FloatSqrt => 2 * SCALAR_COST,
                Node::Lookup(..) => SCALAR_COST,
                _ => VECTOR_COST,
            };
            instructions.push(Instruction { term, operands });
            claim(slots, term, None);
        }
        true
    }

    pub fn inputs(&self) -> &[Term] {
        &self.inputs
    }

    pub fn instruction_count(&self) -> u64 {
        self.instructions.len() as u64
    }

    /// The work of one run, in the steps that evaluating one term once would take.
    pub fn cost(&self) -> u64 {
        self.cost
    }

    pub fn has(&self, term: Term) -> bool {
        self.slots.contains_key(&term)
    }

    /// The values of a term that is on the tape.
    pub fn lanes(&self, term: Term) -> &Lanes {
        &self.registers[self.slots[&term] as usize]
    }

    pub fn lanes_mut(&mut self, input: Term) -> &mut Lanes {
        &mut self.registers[self.slots[&input] as usize]
    }

    pub fn run(&mut self, terms: &Terms) {
        let first = self.slots.len() - self.instructions.len();
        for (slot, &Instruction { term, operands }) in (first..).zip(&self.instructions) {
            let (earlier, [out, ..]) = self.registers.split_at_mut(slot) else { return };
            let ([a, b, c], width) = (operands.map(|operand| &earlier[operand as usize]), terms.width(term));
            match terms.node(term) {
                Node::Unary(UnaryOp::ZeroExtend, _) => *out = *a,
                Node::Unary(op, operand) => {
                    let from = terms.width(operand);
                    fill(out, |lane| semantics::unary(op, a[lane], from, width));
                }
                Node::Binary(op, _, right) => binary(op, out, a, b, terms.width(right)),
                Node::Extract(_, low) => fill(out, |lane| a[lane] >> low & mask(width)),
                Node::Ite(..) => fill(out, |lane| if a[lane] != 0 { b[lane] } else { c[lane] }),
                Node::Lookup(table, _) => fill(out, |lane| {
                    terms.read_table(table, a[lane], width / 8, |cell| earlier[self.slots[&cell] as usize][lane])
                }),
                Node::Constant(_) | Node::WideConstant(_) | Node::Var(_) => {}
            }
        }
    }
}

#[inline(always)]
pub fn fill(out: &mut Lanes, mut value: impl FnMut(usize) -> u64) {
    for (lane, out) in out.iter_mut().enumerate() {
        *out = value(lane);
    }
}

/// Gives each common operation a loop of its own, which the compiler can vectorise.
fn binary(op: BinaryOp, out: &mut Lanes, a: &Lanes, b: &Lanes, width: u32) {
    macro_rules! specialise {
        ($($name:ident)*) => {
            match op {
                $(BinaryOp::$name => fill(out, |lane| semantics::binary(BinaryOp::$name, a[lane], b[lane], width)),)*
                _ => fill(out, |lane| semantics::binary(op, a[lane], b[lane], width)),
            }
        };
    }
    specialise!(Add Sub Mul And Or Xor Shl LShr AShr Concat Eq Ne Ult Ule Slt Sle);
}
