//! Gives closed forms to the results of a loop whose rounds are affine.
//!
//! Copies of the first rounds give the steps of each exit's comparison, and so the number of rounds
//! and of the exit. They also give the differences of a result that is a polynomial of degree two at
//! most. Any other result comes from a power of the round's matrix.

use super::{
    Detour, Merger,
    cycles::Cycle,
    linear::{Factors, Quantity, Round, variables},
    powers::{dot, extrapolate},
    rounds::Bound,
    speculation::{Cell, Speculation, stored_cells},
};
use crate::{
    llvm::{IntPredicate, Opcode, Type, Value},
    survey::SITE_MARK,
};
use unmaze_abi::table::Merged;

const MAX_INSTRUCTIONS: usize = 40;
const MAX_VARIABLES: usize = 6;
/// The code that squares a matrix grows with the cube of this.
const MAX_COUPLED: u32 = 4;

/// A loop whose preconditions are proved.
struct Loop<'a> {
    cycle: &'a Cycle,
    round: Round<'a>,
    phis: Vec<Value>,
    cells: Vec<Cell>,
    /// The values that are used after it.
    live: Vec<Value>,
    /// The live values, and then the cells at each exit. Each has its degree if it is a polynomial.
    results: Vec<(Quantity, Option<u32>)>,
    /// For each test: its bound, and which of its sides move.
    bounds: Vec<(Bound, [bool; 2])>,
    /// The variables that the results with no degree depend on.
    coupled: u32,
}

/// The values of one of the first rounds.
struct Sample {
    /// At its start.
    variables: Vec<Value>,
    results: Vec<Value>,
    /// The sides of each test.
    sides: Vec<[Value; 2]>,
}

fn is_whole(ty: Type) -> bool {
    ty.is_integer() && ty.width() <= 64 || ty.is_flat_pointer()
}

impl Merger<'_> {
    pub(super) fn merge_loop(&mut self, site: Value) -> Option<Merged> {
        let cycle = Cycle::find(site)?;
        let proved = self.prove_loop(&cycle)?;
        let entering = cycle.entry.terminator().successors().iter().position(|&to| to == cycle.blocks[0])?;
        let mut detour =
            self.open_detour(site, cycle.entry.terminator().split_edge(entering as u32).terminator(), None);
        let closed = self.closed_forms(&mut detour, &proved);
        let closed = self.close_detour(&detour, &closed);
        self.relabel_loop(&detour, &proved, &closed);
        let breaks: Vec<Value> = cycle.exits[1..].iter().map(|exit| exit.site).collect();
        self.release(&detour, site, &breaks);
        self.covered.extend(breaks);
        let (values, stores) = (proved.live.len() as u32, proved.cells.len() as u32);
        Some(match (cycle.exits.len() as u32, proved.coupled.count_ones()) {
            (1, 0) => Merged::Loop { values, stores },
            (exits, coupled) => Merged::AffineLoop { values, stores, exits, coupled },
        })
    }

    fn prove_loop<'a>(&self, cycle: &'a Cycle) -> Option<Loop<'a>> {
        let bodies: Vec<Vec<Value>> =
            cycle.blocks.iter().map(|&block| self.program_code(block)).collect::<Option<_>>()?;
        let (phis, body) = (cycle.blocks[0].phis(), bodies.concat());
        if body.len() > MAX_INSTRUCTIONS || !cycle.exits.iter().all(|exit| self.module.is_marked(exit.site, SITE_MARK))
        {
            return None;
        }
        let surely_run = bodies[..=cycle.position(cycle.exits[0].site)?].concat();
        let cells = stored_cells(self.module, &cycle.blocks, &body, &surely_run)
            .filter(|cells| phis.len() + cells.len() <= MAX_VARIABLES)?;
        let round = self.study(cycle, &phis, &cells);

        let mut bounds = Vec::new();
        for (test, _) in cycle.tests().filter(|(test, _)| is_whole(test.comparison.operand(0).ty())) {
            let moves = |side| Some(round.degree(Quantity::Value(test.comparison.operand(side)), 1)? == 1);
            bounds.push((Bound::of(test)?, Some([moves(0)?, moves(1)?]).filter(|moves| moves.contains(&true))?));
        }
        let is_live = |value: &Value| value.users().any(|user| cycle.position(user).is_none());
        let live: Vec<Value> = phis.iter().chain(&body).copied().filter(is_live).collect();
        let quantities = live.iter().copied().map(Quantity::Value).chain(round.at_exits.iter().copied());
        let results: Vec<_> = quantities.map(|quantity| (quantity, round.degree(quantity, 2))).collect();
        let mut others = results.iter().filter(|(_, degree)| degree.is_none());
        let coupled =
            round.feeding(others.try_fold(0, |all, &(quantity, _)| Some(all | round.form(quantity)?.reads))?)?;

        let coupled_phis = variables(coupled).filter_map(|index| phis.get(index));
        let mut types = live.iter().chain(coupled_phis).map(|value| value.ty()).chain(cells.iter().map(|cell| cell.ty));
        let is_fit = !results.is_empty()
            && bounds.len() == cycle.tests().count()
            && coupled.count_ones() <= MAX_COUPLED
            && types.all(is_whole);
        is_fit.then_some(Loop { cycle, round, phis, cells, live, results, bounds, coupled })
    }

    /// Runs a copy of the first round, or else of the next.
    fn sample(&self, proved: &Loop, copy: &mut Speculation, is_later: bool) -> Sample {
        let Loop { cycle, phis, .. } = proved;
        let mut variables: Vec<Value> = phis.iter().map(|&phi| copy.value(cycle.incoming(phi, is_later))).collect();
        phis.iter().zip(&variables).for_each(|(&phi, &start)| copy.define(phi, start));
        variables.extend(&copy.contents);
        for &block in &cycle.blocks {
            self.body_of(block).into_iter().for_each(|instruction| copy.run(instruction, None));
        }
        let value_of = |&(quantity, _): &(Quantity, _)| match quantity {
            Quantity::Variable(index) => variables[index],
            Quantity::Value(value) => copy.value(value),
        };
        let sides = |comparison: Value| [0, 1].map(|side| self.builder.bits(copy.value(comparison.operand(side))));
        let results = proved.results.iter().map(value_of).collect();
        Sample { results, sides: cycle.tests().map(|(test, _)| sides(test.comparison)).collect(), variables }
    }

    /// How many rounds are completed, and the number of the exit that the next one takes.
    fn count_rounds(&self, proved: &Loop, samples: &[Sample]) -> (Value, Value) {
        let (builder, has_others) = (&self.builder, proved.bounds.len() > 1);
        let ends =
            proved.bounds.iter().zip(proved.cycle.tests()).enumerate().map(|(index, (&(bound, moves), (_, exit)))| {
                let side = |side: usize| [0, usize::from(moves[side])].map(|round| samples[round].sides[index][side]);
                (bound.rounds(builder, [side(0), side(1)], has_others), self.module.int(8).constant(exit))
            });
        let soonest = ends.reduce(|(rounds, exit), (other_rounds, other_exit)| {
            let is_sooner = builder.compare(IntPredicate::LLVMIntULT, other_rounds, rounds);
            (builder.select(is_sooner, other_rounds, rounds), builder.select(is_sooner, other_exit, exit))
        });
        soonest.expect("a cycle has an exit, and an exit a test")
    }

    /// Writes the results, and then the number of the exit if there are several.
    fn closed_forms(&self, detour: &mut Detour, proved: &Loop) -> Vec<Value> {
        let builder = &self.builder;
        let mut copy = Speculation::new(builder, &proved.cells);
        let highest = proved.results.iter().filter_map(|&(_, degree)| degree).fold(1, u32::max);
        let samples: Vec<Sample> = (0..=highest).map(|round| self.sample(proved, &mut copy, round > 0)).collect();
        let (rounds, exit) = self.count_rounds(proved, &samples);

        // A narrow variable never feeds a wider one, so all can be computed as wide as the widest.
        let coupled: Vec<usize> = variables(proved.coupled).collect();
        let widths = coupled.iter().map(|&index| self.module.bits_of(samples[0].variables[index].ty()) as u32);
        let width = widths.max().unwrap_or(1);
        let mut factors = Factors::new(&proved.round, builder, &copy, self.module.int(width));
        let mut row = |quantity| coupled.iter().map(|&index| factors.of(quantity, index)).collect::<Vec<_>>();
        let matrix: Vec<Value> = coupled.iter().flat_map(|&index| row(proved.round.next[index])).collect();
        let first_step = |&index: &usize| {
            let [first, second] = [0, 1].map(|round| builder.bits(samples[round].variables[index]));
            builder.resize(builder.binary(Opcode::LLVMSub, second, first), width)
        };
        let steps: Vec<Value> = coupled.iter().map(first_step).collect();
        // How far each coupled variable has come from its start.
        let travelled = if coupled.is_empty() { Vec::new() } else { self.repeat(detour, &matrix, &steps, rounds) };

        let mut closed: Vec<Value> = Vec::new();
        for (index, &(quantity, degree)) in proved.results.iter().enumerate() {
            let (ty, early) =
                (samples[0].results[index].ty(), |round: u32| builder.bits(samples[round as usize].results[index]));
            let same = proved.results[..index].iter().position(|&(other, _)| other == quantity);
            let bits = match (same, degree) {
                (Some(same), _) => closed[same],
                (None, Some(degree)) => extrapolate(builder, &(0..=degree).map(early).collect::<Vec<_>>(), rounds),
                (None, None) => {
                    let (first, change) = (early(0), dot(builder, &row(quantity), travelled.iter().copied()));
                    builder.binary(Opcode::LLVMAdd, first, builder.resize(change, first.ty().width()))
                }
            };
            closed.push(if bits.ty() == ty { bits } else { builder.cast(Opcode::LLVMIntToPtr, bits, ty) });
        }
        closed.extend((proved.cycle.exits.len() > 1).then_some(exit));
        closed
    }

    fn relabel_loop(&mut self, detour: &Detour, proved: &Loop, closed: &[Value]) {
        let Loop { cycle, cells, live, .. } = proved;
        // A phi at an exit has one edge, and would come before the new labels.
        for phi in cycle.exits.iter().flat_map(|exit| exit.block.phis()) {
            phi.replace_with(phi.operand(0));
            phi.erase();
        }
        let starts: Vec<Value> = cycle.exits.iter().map(|exit| exit.block.start()).collect();
        for (&value, &merged) in live.iter().zip(closed) {
            let later =
                cycle.exits.iter().zip(&starts).filter(|(exit, _)| cycle.position(exit.site) >= cycle.position(value));
            let users: Vec<Value> = value.users().filter(|&user| cycle.position(user).is_none()).collect();
            self.relabel_value(detour, &later.map(|(_, &start)| start).collect::<Vec<_>>(), (value, merged), &users);
        }
        for (number, &start) in starts.iter().enumerate() {
            if starts.len() > 1 {
                self.note_exit(start, closed[closed.len() - 1]);
            }
            self.relabel_cells(detour, start, cells, &closed[live.len() + number * cells.len()..]);
        }
    }
}
