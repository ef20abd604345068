//! Joins the states of a fork where they meet again.
//!
//! Each state's conditions since the fork are its guard. The joined state holds where any guard
//! does, and each of its values is a choice by those guards.

use crate::{
    End, Executor, State,
    interpret::Meeting,
    memory::{Contents, Memory, PAGE_BYTES},
    outcome::Flow,
    path::Path,
    state::Mode,
    value::{Rich, Value},
};
use petgraph::{algo::dominators, graph::DiGraph};
use rustc_hash::FxHashMap;
use std::rc::Rc;
use unmaze_ir::{BlockId, Function, SymbolId, Terminator};
use unmaze_term::{Term, Terms};

/// The instructions that the states of one fork may run before they must have met, and how many they may become.
const MAX_STEPS: u64 = 1 << 12;
const MAX_STATES: usize = 32;

/// For each block of a function, the nearest one that all its ways to a return go through.
#[derive(Default)]
pub struct Joins(FxHashMap<SymbolId, Rc<[Option<BlockId>]>>);

/// What a state was before it forked.
pub struct Origin {
    path: Path,
    meeting: Meeting,
    forks: usize,
}

fn post_dominators(function: &Function) -> Rc<[Option<BlockId>]> {
    let exit = function.blocks.len() as u32;
    let links = (0..).zip(&function.blocks).flat_map(|(from, block)| {
        let returns = matches!(block.terminator, Terminator::Return(_)).then_some(exit);
        block.terminator.targets().iter().map(|to| to.0).chain(returns).map(move |to| (to, from))
    });
    let reversed = DiGraph::<(), ()>::from_edges(links.chain([(exit, exit)]));
    let found = dominators::simple_fast(&reversed, exit.into());
    let join = |block: u32| Some(found.immediate_dominator(block.into())?.index() as u32).filter(|&join| join != exit);
    (0..exit).map(|block| join(block).map(BlockId)).collect()
}

impl State {
    #[inline]
    pub(crate) fn is_at(&self, (block, callers): Meeting) -> bool {
        self.frame.block == block && self.frame.at == 0 && self.callers.len() == callers
    }
}

impl Executor<'_> {
    /// What [`merge_forks`](Self::merge_forks) needs to know from before a branch.
    #[inline]
    pub(crate) fn origin(&mut self) -> Option<Origin> {
        if !self.options.merges || self.code.may_start_threads || self.state.mode != Mode::Forking {
            return None;
        }
        let frame = &self.state.frame;
        let joins =
            self.joins.0.entry(frame.function).or_insert_with(|| post_dominators(self.code.function(frame.function)));
        let meeting = (joins[frame.block.index()]?, self.state.callers.len());
        Some(Origin { path: self.state.path.clone(), meeting, forks: self.forks.len() })
    }

    /// Runs the states of a branch to where they meet, and joins those that can be. The others go on by themselves.
    #[inline]
    pub(crate) fn merge_forks(&mut self, origin: Option<Origin>, outer: Option<Meeting>) -> Flow {
        // The forks inside a region are joined at its end.
        match origin.filter(|origin| outer.is_none() && self.forks.len() > origin.forks) {
            Some(origin) => self.merge(origin),
            None => Ok(()),
        }
    }

    fn merge(&mut self, origin: Origin) -> Flow {
        let (last_step, mut met, mut apart) = (self.steps + MAX_STEPS, Vec::<State>::new(), Vec::new());
        self.forks.push(std::mem::take(&mut self.state));
        self.has_dropped_inputs = false;
        while let Some(state) = (self.forks.len() > origin.forks).then(|| self.forks.pop()).flatten() {
            let states = met.len() + apart.len() + self.forks.len() - origin.forks;
            if state.is_in_doubt() || state.is_urgent() {
                apart.push(state);
            } else if state.is_at(origin.meeting) && state.heading.is_none() {
                met.push(state);
            } else if self.steps >= last_step || states >= MAX_STATES {
                apart.push(state);
            } else {
                // One that ends on the way starts again later, so that its end is seen as any other's.
                let (before, marks) = (state.clone(), (self.forks.len(), self.cuts.len()));
                self.state = state;
                if self.interpret(last_step, Some(origin.meeting)).is_ok() {
                    self.forks.push(std::mem::take(&mut self.state));
                } else {
                    self.forks.truncate(marks.0);
                    self.cuts.truncate(marks.1);
                    apart.push(State { covers_new: self.state.covers_new, ..before });
                }
            }
        }
        let is_whole = apart.is_empty() && !self.has_dropped_inputs;
        self.forks.extend(apart);
        while let Some(first) = met.pop() {
            let (mut guard, mut joined, count) = (self.guard(&first, &origin), first, met.len());
            for other in std::mem::take(&mut met) {
                let Some(both) = self.join(&joined, guard, &other) else {
                    met.push(other);
                    continue;
                };
                let other_guard = self.guard(&other, &origin);
                (guard, joined) = (self.terms.or(guard, other_guard), both);
            }
            if met.len() < count {
                self.merged += (count - met.len()) as u64;
                let (example, mut path) =
                    (joined.path.example(), Path { vars: joined.path.vars, ..origin.path.clone() });
                (0..).zip(example).for_each(|(var, value)| path.set(unmaze_term::Var(var), value));
                path.example_id = 0;
                // If no state was left out, the guards say nothing.
                if !is_whole || self.forks.len() > origin.forks || !met.is_empty() {
                    self.oracle.add(&self.terms, &mut path, guard);
                }
                joined.path = path;
            }
            self.forks.push(joined);
        }
        Err(End::Replaced)
    }

    fn guard(&mut self, state: &State, origin: &Origin) -> Term {
        let conditions = state.path.conditions.since(origin.path.conditions.len());
        conditions.into_iter().fold(Term::TRUE, |all, &condition| self.terms.and(all, condition))
    }

    /// `a` where `guard` holds and else `b`, unless they differ in more than values.
    fn join(&mut self, a: &State, guard: Term, b: &State) -> Option<State> {
        let is_alike = a.inputs.sources.is_same(&b.inputs.sources)
            && Rc::ptr_eq(&a.nodes.all, &b.nodes.all)
            && a.output.is_same(&b.output)
            && a.frame.objects == b.frame.objects;
        let memory = is_alike.then(|| join_memory(&mut self.terms, guard, &a.memory, &b.memory)).flatten()?;
        let mut joined =
            State { memory, covers_new: a.covers_new || b.covers_new, forks: a.forks.min(b.forks), ..a.clone() };
        let widths = &self.code.function(a.frame.function).registers;
        for ((value, &other), &width) in joined.frame.registers.iter_mut().zip(&b.frame.registers).zip(widths) {
            *value = choose(&mut self.terms, guard, *value, other, width.into());
        }
        Some(joined)
    }
}

fn choose(terms: &mut Terms, guard: Term, a: Value, b: Value, width: u32) -> Value {
    if a == b {
        return a;
    }
    let (a, b) = (a.rich(terms, width), b.rich(terms, width));
    Rich::choose(terms, guard, a, b).settled(terms)
}

fn join_memory(terms: &mut Terms, guard: Term, a: &Memory, b: &Memory) -> Option<Memory> {
    let mut joined = (a.slots == b.slots && a.free == b.free).then(|| a.clone())?;
    for slot in a.objects.differences(&b.objects) {
        let (first, second) = (a.objects.get(slot)?, b.objects.get(slot)?);
        let shape = |object: &crate::memory::Object| {
            (object.id, object.life, object.size, object.symbolic_size, object.next_free)
        };
        (shape(first) == shape(second) && first.contents.fill == second.contents.fill).then_some(())?;
        let (mut mine, mut theirs): (Contents, Contents) = (first.contents.clone(), second.contents.clone());
        if !mine.writes.is_same(&theirs.writes) {
            let size = first.symbolic_size.map_or(first.size, |size| terms.facts(size).max);
            (mine.settle(terms, size) && theirs.settle(terms, size)).then_some(())?;
        }
        for page in mine.pages.differences(&theirs.pages) {
            for at in (page * PAGE_BYTES as u64..).step_by(8).take(PAGE_BYTES / 8) {
                let (own, other) = (mine.read(terms, at, 8), theirs.read(terms, at, 8));
                if own != other {
                    let value = choose(terms, guard, own, other, 64);
                    mine.write(terms, at, 8, value);
                }
            }
        }
        joined.object_mut(first.id).contents = mine;
    }
    Some(joined)
}
