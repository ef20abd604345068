//! Merges the arms of a branch or a switch that meet again, with no cycle and no call on the way.

use super::{
    Merger, is_scalar,
    speculation::{Speculation, stored_cells},
};
use crate::{
    llvm::{Block, Builder, IntPredicate, Opcode, Value},
    survey,
};
use unmaze_abi::table::Merged;

/// Blocks count the ones that only count an edge.
const MAX_BLOCKS: usize = 40;
const MAX_INSTRUCTIONS: usize = 32;
const MAX_RESULTS: usize = 6;

/// An edge, and the condition under which the copy takes it.
struct Edge {
    from: Block,
    to: Block,
    condition: Value,
}

fn is_forward(terminator: Value) -> bool {
    terminator.is(Opcode::LLVMBr) || terminator.is(Opcode::LLVMSwitch)
}

/// The blocks between `head` and the first one that all its paths reach, each after its
/// predecessors, and that block.
fn find(head: Block) -> Option<(Vec<Block>, Block)> {
    let (mut arms, mut open): (Vec<Block>, Vec<Block>) = (Vec::new(), Vec::new());
    let mut last = head;
    loop {
        for successor in Some(last.terminator()).filter(|&terminator| is_forward(terminator))?.successors() {
            if !open.contains(&successor) {
                open.push(successor);
            }
        }
        if arms.len() + open.len() > MAX_BLOCKS {
            return None;
        }
        if let [join] = open[..] {
            return Some((arms, join));
        }
        let is_ready = |block: &Block| {
            *block != head && block.predecessors().iter().all(|from| *from == head || arms.contains(from))
        };
        last = open.remove(open.iter().position(is_ready)?);
        arms.push(last);
    }
}

impl Merger<'_> {
    pub(super) fn merge_region(&mut self, site: Value) -> Option<Merged> {
        let (head, decider) = (site.block(), survey::decider(site)?);
        let (arms, join) = find(head)?;
        let body: Vec<Value> = arms.iter().flat_map(|&arm| self.body_of(arm)).collect();
        let before: Vec<Value> = self.body_of(head).into_iter().rev().take_while(|value| !value.is_call()).collect();
        let cells = stored_cells(self.module, &arms, &body, &before).filter(|_| body.len() <= MAX_INSTRUCTIONS)?;
        let sources: Vec<Block> = [head]
            .iter()
            .chain(&arms)
            .copied()
            .filter(|block| block.terminator().successors().contains(&join))
            .collect();
        let differs = |phi: &Value| {
            let mut values =
                phi.incoming().into_iter().filter(|(_, from)| sources.contains(from)).map(|(value, _)| value);
            values.next().is_some_and(|first| values.any(|value| value != first))
        };
        let differing: Vec<Value> = join.phis().into_iter().filter(differs).collect();
        if !(1..=MAX_RESULTS).contains(&(differing.len() + cells.len()))
            || !differing.iter().all(|phi| is_scalar(phi.ty()))
        {
            return None;
        }

        let join = join.gather_edges(&sources)?;
        let phis: Vec<Value> = join.phis().into_iter().filter(|phi| is_scalar(phi.ty())).collect();
        let detour = self.open_detour(site, site, Some(decider));
        let mut copy = Speculation::new(&self.builder, &cells);
        let mut edges = leave(&self.builder, &copy, site.block(), None);
        for &arm in &arms {
            let entering = edges.iter().filter(|edge| edge.to == arm).map(|edge| edge.condition);
            let condition = entering.reduce(|one, other| self.builder.binary(Opcode::LLVMOr, one, other));
            arm.phis().into_iter().for_each(|phi| copy.define(phi, choose(&self.builder, &copy, &edges, phi)));
            self.body_of(arm).into_iter().for_each(|instruction| copy.run(instruction, condition));
            edges.extend(leave(&self.builder, &copy, arm, condition));
        }
        let mut results: Vec<Value> = phis.iter().map(|&phi| choose(&self.builder, &copy, &edges, phi)).collect();
        results.extend(&copy.contents);
        let results = self.close_detour(&detour, &results);

        let next = join.start();
        phis.iter()
            .zip(&results)
            .for_each(|(&phi, &merged)| self.relabel_value(&detour, next, (phi, merged), |_| true));
        cells
            .iter()
            .zip(&results[phis.len()..])
            .for_each(|(cell, &merged)| self.relabel_cell(&detour, next, cell, merged));
        let sites = arms.iter().map(|arm| arm.terminator()).chain([site]);
        self.merges.released.extend(sites.map(|site| (site, detour.is_taken)));
        Some(Merged::Arms { values: phis.len() as u32, stores: cells.len() as u32 })
    }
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
