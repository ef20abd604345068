//! Merges the arms of a branch or a switch, with no cycle and no call on the way.
//!
//! A region with several exits also computes the number of its exit. That stays a constraint, so
//! all the ways to one exit are one path.

use super::{
    Merger, is_scalar,
    melding::Melding,
    shapes::{self, MAX_INSTRUCTIONS, Shape},
    speculation::{Cell, Speculation, stored_cells},
};
use crate::{
    llvm::{Block, Builder, IntPredicate, Opcode, Value},
    survey::{self, SITE_MARK},
};
use unmaze_abi::table::Merged;

const MAX_RESULTS: usize = 6;

/// An edge, and the condition under which the copy takes it.
struct Edge {
    from: Block,
    to: Block,
    condition: Value,
}

/// A region whose preconditions are proved.
struct Region {
    shape: Shape,
    cells: Vec<Cell>,
    melding: Option<Melding>,
}

/// The one value, or the cell, that a condition is computed from with constants alone.
fn origin(mut value: Value) -> Result<Value, Cell> {
    loop {
        if let Some(cell) = value.opcode().and_then(|_| Cell::of(value)) {
            return Err(cell);
        }
        if value.opcode().is_none() || !value.can_run_early() {
            return Ok(value);
        }
        match value.operands().filter(|operand| !operand.is_constant()).collect::<Vec<_>>()[..] {
            [operand] if operand != value => value = operand,
            _ => return Ok(value),
        }
    }
}

impl Merger<'_> {
    pub(super) fn merge_region(&mut self, site: Value) -> Option<Merged> {
        let (head, decider) = (site.block(), survey::decider(site)?);
        let before: Vec<Value> = self.body_of(head).into_iter().rev().take_while(|value| !value.is_call()).collect();
        let whole = shapes::with_one_exit(head).and_then(|shape| self.prove(shape, &before));
        let region = whole.or_else(|| self.prove(self.with_exits(head, &before)?, &before))?;
        self.rewrite(site, decider, region)
    }

    /// `before` has the accesses that are sure to have been made.
    fn prove(&self, shape: Shape, before: &[Value]) -> Option<Region> {
        let mut bodies: Vec<Vec<Value>> = Vec::new();
        for &arm in &shape.arms {
            bodies.push(self.program_code(arm)?);
            if bodies.iter().map(Vec::len).sum::<usize>() > MAX_INSTRUCTIONS {
                return None;
            }
        }
        let melding = shape.two_straight_arms().and_then(|arms| Melding::plan(self.module, arms, &bodies, before));
        let cells = match &melding {
            Some(melding) => melding.cells.clone(),
            None => stored_cells(self.module, &shape.arms, &bodies.concat(), before)?,
        };
        let phis = shape.exits.iter().flat_map(|&exit| shapes::differing_phis(exit, &shape.sources(exit)));
        let values: Vec<Value> = phis.chain(self.live_values(&shape).into_iter().map(|(value, _)| value)).collect();
        let stores = cells.len() + usize::from(melding.as_ref().is_some_and(Melding::has_moving_store));
        let is_fit = (1..=MAX_RESULTS).contains(&(values.len() + stores));
        (is_fit && values.iter().all(|value| is_scalar(value.ty()))).then_some(Region { shape, cells, melding })
    }

    /// The values that depend on the way through the arms and are used after them, each with those
    /// users. A phi that chooses among the arms is a result by itself, and does not count.
    fn live_values(&self, shape: &Shape) -> Vec<(Value, Vec<Value>)> {
        let is_choice = |user: Value| {
            user.is(Opcode::LLVMPHI)
                && shapes::differing_phis(user.block(), &shape.sources(user.block())).contains(&user)
        };
        let is_later = |user: &Value| !shape.arms.contains(&user.block()) && !is_choice(*user);
        let values = shape.mixed_arms().into_iter().flat_map(|arm| [arm.phis(), self.body_of(arm)].concat());
        let live = values.map(|value| (value, value.users().filter(is_later).collect::<Vec<_>>()));
        live.filter(|(_, users)| !users.is_empty()).collect()
    }

    fn rewrite(&mut self, site: Value, decider: Value, region: Region) -> Option<Merged> {
        let Region { mut shape, mut cells, melding } = region;
        for index in 0..shape.exits.len() {
            let exit = shape.exits[index];
            if exit.predecessors().len() > 1 {
                shape.exits[index] = exit.gather_edges(&shape.sources(exit))?;
            }
        }
        let (mixed_arms, live) = (shape.mixed_arms(), self.live_values(&shape));
        let is_mixed = |exit: Block| match shape.sources(exit)[..] {
            [only] => mixed_arms.contains(&only),
            _ => true,
        };
        let places: Vec<(Value, bool)> = shape.exits.iter().map(|&exit| (exit.start(), is_mixed(exit))).collect();
        let phis: Vec<Value> =
            shape.exits.iter().flat_map(|&exit| shapes::differing_phis(exit, &shape.sources(exit))).collect();

        let detour = self.open_detour(site, site, Some(decider));
        let mut copy = Speculation::new(&self.builder, &cells);
        let mut edges = leave(&self.builder, &copy, site.block(), None);
        let moving_store = melding
            .as_ref()
            .and_then(|melding| melding.run(&self.builder, &mut copy, [edges[0].condition, edges[1].condition]));
        for &arm in &shape.arms {
            let condition = reaching(&self.builder, &edges, arm);
            if melding.is_none() {
                arm.phis().into_iter().for_each(|phi| copy.define(phi, choose(&self.builder, &copy, &edges, phi)));
                self.body_of(arm).into_iter().for_each(|instruction| copy.run(instruction, condition));
            }
            edges.extend(leave(&self.builder, &copy, arm, condition));
        }
        let mut results: Vec<Value> = phis.iter().map(|&phi| choose(&self.builder, &copy, &edges, phi)).collect();
        results.extend(live.iter().map(|&(value, _)| copy.value(value)));
        let values = results.len();
        results.extend(&copy.contents);
        // The last result is the address of the moving store, or else the number of the exit.
        results.extend(moving_store.into_iter().flat_map(|(address, value)| [value, address]));
        results.extend((places.len() > 1).then(|| self.exit_number(&edges, &shape.exits)));
        let results = self.close_detour(&detour, &results);
        let last = results[results.len() - 1];
        cells.extend(moving_store.map(|(_, value)| Cell::at(last, value.ty())));

        for (&phi, &merged) in phis.iter().zip(&results) {
            self.relabel_value(&detour, &[phi.block().start()], (phi, merged), &phi.users().collect::<Vec<_>>());
        }
        for ((value, users), &merged) in live.iter().zip(&results[phis.len()..]) {
            self.relabel_value(&detour, &[value.block().terminator()], (*value, merged), users);
        }
        for &(next, is_mixed) in &places {
            if places.len() > 1 {
                self.note_exit(next, last);
            }
            if is_mixed {
                self.relabel_cells(&detour, next, &cells, &results[values..]);
            }
        }
        let terminators = shape.arms.iter().map(|arm| arm.terminator());
        let inner: Vec<Value> = terminators.filter(|&inner| self.module.is_marked(inner, SITE_MARK)).collect();
        self.release(&detour, site, &inner);
        // A chain of tests of one value would otherwise be copied once for each of its links.
        let tested = Some(origin(decider));
        self.covered.extend(inner.into_iter().filter(|&inner| survey::decider(inner).map(origin) == tested));

        let (values, stores) = (values as u32, cells.len() as u32);
        Some(match (melding.map_or(0, |melding| melding.pairs()), places.len() as u32) {
            (0, 1) => Merged::Arms { values, stores },
            (0, exits) => Merged::Exits { values, stores, exits },
            (pairs, _) => Merged::Melded { values, stores, pairs },
        })
    }

    fn exit_number(&self, edges: &[Edge], exits: &[Block]) -> Value {
        let byte = self.module.int(8);
        let later = exits.iter().zip(0..).skip(1);
        let taken = later.filter_map(|(&exit, number)| Some((reaching(&self.builder, edges, exit)?, number)));
        taken.fold(byte.zero(), |other, (is_taken, number)| self.builder.select(is_taken, byte.constant(number), other))
    }
}

/// The condition under which the copy gets to a block.
fn reaching(builder: &Builder, edges: &[Edge], block: Block) -> Option<Value> {
    let entering = edges.iter().filter(|edge| edge.to == block).map(|edge| edge.condition);
    entering.reduce(|one, other| builder.binary(Opcode::LLVMOr, one, other))
}

/// The edges out of a block that runs if `condition` holds, or always.
fn leave(builder: &Builder, copy: &Speculation, from: Block, condition: Option<Value>) -> Vec<Edge> {
    let terminator = from.terminator();
    let not = |truth: Value| builder.binary(Opcode::LLVMXor, truth, truth.ty().all_ones());
    let taken: Vec<Option<Value>> = match survey::decider(terminator).map(|decider| copy.value(decider)) {
        None => vec![None],
        Some(value) if terminator.is(Opcode::LLVMSwitch) => {
            let cases: Vec<Value> = terminator
                .cases()
                .into_iter()
                .map(|case| builder.compare(IntPredicate::LLVMIntEQ, value, case))
                .collect();
            let any = cases.iter().copied().reduce(|one, other| builder.binary(Opcode::LLVMOr, one, other));
            [any.map(not)].into_iter().chain(cases.into_iter().map(Some)).collect()
        }
        Some(truth) => vec![Some(truth), Some(not(truth))],
    };
    let edge = |(to, taken): (Block, Option<Value>)| {
        let condition = match (condition, taken) {
            (Some(reached), Some(taken)) => builder.binary(Opcode::LLVMAnd, reached, builder.freeze(taken)),
            (reached, taken) => reached.or(taken)?,
        };
        Some(Edge { from, to, condition })
    };
    terminator.successors().into_iter().zip(taken).filter_map(edge).collect()
}

/// A phi's value, as a choice among the edges that lead to it.
fn choose(builder: &Builder, copy: &Speculation, edges: &[Edge], phi: Value) -> Value {
    let incoming = phi.incoming();
    let value_on =
        |edge: &Edge| incoming.iter().find(|(_, from)| *from == edge.from).map(|&(value, _)| copy.value(value));
    let mut arms =
        edges.iter().filter(|edge| edge.to == phi.block()).filter_map(|edge| Some((edge.condition, value_on(edge)?)));
    let first = arms.next().map_or(phi.ty().zero(), |(_, value)| value);
    // Arms that give the same value need no choice between them.
    arms.fold(
        first,
        |chosen, (condition, value)| if value == first { chosen } else { builder.select(condition, value, chosen) },
    )
}
