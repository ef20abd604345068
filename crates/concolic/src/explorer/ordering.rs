//! One query over a threaded run: its input, the order of its steps, and what each load reads.
//!
//! Each step of a window has a small number, its *delay*. Steps are made by rising delay, and in the recorded order where those
//! are equal, so with all delays 0 the query describes the run itself. The highest delay leaves a step out, and with it
//! what its thread had decided since the step before. What the loads read and the delays follow the input's own bytes.

use super::{Constraint, Explorer};
use crate::{Goal, Recording, variables};
use unmaze_abi::{
    trace::Label,
    turns::{StepKind, WATCHED_BYTES},
};
use unmaze_interleave::{Cell, Position, Run, Section, StepIndex, Window};
use unmaze_program::Program;
use unmaze_solver::{Budget, Patch, Query, Verdict};
use unmaze_term::{BinaryOp, Term, Terms};

/// More would allow more changes of thread, and cost an SMT solver far more time.
const DELAY_BITS: u32 = 4;
const LEFT_OUT: u8 = (1 << DELAY_BITS) - 1;

/// A run whose trace has watched the reads of its window.
pub struct Orders<'a> {
    run: &'a Run,
    window: &'a Window,
    input_length: usize,
    /// The input, what the reads gave, and the delays.
    bytes: Vec<u8>,
}

/// What came of one goal.
pub struct Reordering {
    pub verdict: Verdict,
    /// An input and its schedule.
    pub case: Option<(Vec<u8>, String)>,
}

/// A stretch of one thread between two steps of the window.
#[derive(Clone, Copy, PartialEq)]
struct Gap {
    after: Option<StepIndex>,
    before: Option<StepIndex>,
}

/// A trace whose events have been followed through a window.
pub struct ThreadedPath<'a> {
    recording: &'a Recording<'a>,
    program: &'a Program,
    orders: &'a Orders<'a>,
    /// The condition of each event, with its number and where it lies.
    decisions: Vec<(u32, Gap, Term)>,
}

impl<'a> Orders<'a> {
    pub fn new(input: &[u8], run: &'a Run, window: &'a Window) -> Self {
        let values = window.reads.iter().flat_map(|&read| run.step(read).before.to_le_bytes());
        let bytes = input.iter().copied().chain(values).chain(window.steps.iter().map(|_| 0)).collect();
        Self { run, window, input_length: input.len(), bytes }
    }

    /// What the trace's recording must have as its input.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Whether an event comes after the first step, and before the window ends.
    pub fn covers(&self, event: u32) -> bool {
        (1..=self.window.end.0).contains(&self.run.position_of(event).steps)
    }

    fn gap_of(&self, event: u32) -> Gap {
        let Position { thread, steps } = self.run.position_of(event);
        let (earlier, later) = self.window.steps.split_at(self.window.steps.partition_point(|it| it.0 < steps));
        let is_own = |step: &StepIndex| self.run.step(*step).thread == thread;
        Gap { after: earlier.iter().copied().rfind(is_own), before: later.iter().copied().find(is_own) }
    }

    fn delay_offset(&self, step: StepIndex) -> usize {
        self.bytes.len() - self.window.steps.len() + self.window.steps.partition_point(|&other| other < step)
    }

    fn delay(&self, terms: &mut Terms, step: StepIndex) -> Term {
        if step == StepIndex(0) {
            return terms.constant(0, DELAY_BITS);
        }
        let byte = terms.var(variables::at_offset(self.delay_offset(step) as u32));
        let own = terms.extract(byte, 0, DELAY_BITS);
        let Some(&leader) = self.window.leaders.get(&step) else { return own };
        let (is_left_out, leaders) =
            (terms.binary_constant(BinaryOp::Eq, own, LEFT_OUT.into()), self.delay(terms, leader));
        terms.ite(is_left_out, own, leaders)
    }

    /// The same, under an assignment.
    fn delay_in(&self, bytes: &[u8], step: StepIndex) -> u8 {
        let own = if step == StepIndex(0) { 0 } else { bytes[self.delay_offset(step)] & LEFT_OUT };
        self.window.leaders.get(&step).filter(|_| own != LEFT_OUT).map_or(own, |&leader| self.delay_in(bytes, leader))
    }

    fn is_made(&self, terms: &mut Terms, step: StepIndex) -> Term {
        let delay = self.delay(terms, step);
        terms.binary_constant(BinaryOp::Ne, delay, LEFT_OUT.into())
    }

    fn precedes(&self, terms: &mut Terms, one: StepIndex, other: StepIndex) -> Term {
        let (first, second) = (self.delay(terms, one), self.delay(terms, other));
        terms.binary(if one < other { BinaryOp::Ule } else { BinaryOp::Ult }, first, second)
    }

    fn if_made(&self, terms: &mut Terms, step: StepIndex, condition: Term) -> Term {
        let is_made = self.is_made(terms, step);
        let is_left_out = terms.not(is_made);
        terms.or(is_left_out, condition)
    }

    fn are_apart(&self, terms: &mut Terms, one: Section, other: Section) -> Term {
        let mut ends_first = |first: Section, second: Section| {
            first.end.map_or(Term::FALSE, |end| self.precedes(terms, end, second.start))
        };
        let (forwards, backwards) = (ends_first(one, other), ends_first(other, one));
        let either = terms.or(forwards, backwards);
        [one, other].iter().fold(either, |condition, section| self.if_made(terms, section.start, condition))
    }

    fn value_read(&self, terms: &mut Terms, read: StepIndex, bytes: u8) -> Term {
        let offset = self.input_length + WATCHED_BYTES * self.window.reads.partition_point(|&other| other < read);
        terms.word(variables::at_offset(offset as u32), bytes.into())
    }

    fn case_of(&self, patch: &Patch, last: u16) -> Option<(Vec<u8>, String)> {
        let mut bytes = variables::patched(&self.bytes, patch, self.bytes.len());
        bytes.resize(self.bytes.len(), 0);
        let delay = |step: &StepIndex| self.delay_in(&bytes, *step);
        let mut order: Vec<StepIndex> = self.window.steps.iter().copied().filter(|it| delay(it) != LEFT_OUT).collect();
        order.sort_by_key(delay);
        Some((bytes[..self.input_length].to_vec(), self.run.schedule(order, last)?))
    }
}

impl Explorer {
    /// Starts on all the orders of a run, in place of one path.
    pub fn begin_orders<'a>(
        &mut self,
        recording: &'a Recording,
        program: &'a Program,
        orders: &'a Orders,
    ) -> ThreadedPath<'a> {
        self.start_over(recording);
        self.path_has_checksum = false;
        for &(first, second) in &orders.window.orders {
            let kept = orders.precedes(&mut self.lowering.terms, first, second);
            self.solver.assume(&self.lowering.terms, kept);
        }
        for &(one, other) in &orders.window.exclusions {
            let kept = orders.are_apart(&mut self.lowering.terms, one, other);
            self.solver.assume(&self.lowering.terms, kept);
        }
        orders.window.cells.iter().for_each(|cell| self.tie_reads(recording, orders, cell));
        let is_in_window = |&event: &u32| orders.run.position_of(event).steps <= orders.window.end.0;
        let mut decisions = Vec::new();
        for event in (0..recording.events.len() as u32).take_while(is_in_window) {
            let Some(Constraint::Hard(held) | Constraint::Soft(held)) =
                self.constraint(recording, program, event as usize)
            else {
                continue;
            };
            let gap = orders.gap_of(event);
            decisions.push((event, gap, held));
            if let Some(next) = gap.before {
                let kept = orders.if_made(&mut self.lowering.terms, next, held);
                self.solver.assume(&self.lowering.terms, kept);
            }
        }
        ThreadedPath { recording, program, orders, decisions }
    }

    /// Has each read of a cell give what the last store before it wrote.
    fn tie_reads(&mut self, recording: &Recording, orders: &Orders, Cell { bytes, accesses }: &Cell) {
        let (run, width) = (orders.run, 8 * u32::from(*bytes));
        let mut value = |label: Label, seen: u64| {
            let term = self.lowering.term(recording, label).filter(|&term| self.lowering.terms.width(term) == width);
            term.unwrap_or_else(|| self.lowering.terms.constant(seen, width))
        };
        let Some(first) = accesses.first().map(|&first| run.step(first)) else { return };
        let initial = value(first.labels[0], first.before);
        let stores = accesses.iter().filter(|&&access| run.kind(access) != StepKind::Load);
        let stores: Vec<_> = stores.map(|&it| (it, value(run.step(it).labels[1], run.step(it).after))).collect();
        let terms = &mut self.lowering.terms;
        for &read in accesses.iter().filter(|&&access| run.kind(access) != StepKind::Store) {
            let (mut latest, mut its_delay) = (initial, terms.constant(0, DELAY_BITS));
            for &(store, written) in stores.iter().filter(|(store, _)| !run.leads_to(read, *store)) {
                let (delay, is_earlier) = (orders.delay(terms, store), orders.precedes(terms, store, read));
                let is_later = terms.binary(BinaryOp::Ule, its_delay, delay);
                let wins = terms.and(is_earlier, is_later);
                (latest, its_delay) = (terms.ite(wins, written, latest), terms.ite(wins, delay, its_delay));
            }
            let got = orders.value_read(terms, read, *bytes);
            let agrees = terms.equal(got, latest);
            let tie = orders.if_made(terms, read, agrees);
            // If it does not hold, code that we do not see has written there.
            if !self.solver.assume(terms, tie) {
                let stays = terms.binary_constant(BinaryOp::Eq, got, run.step(read).before);
                self.solver.assume(terms, stays);
            }
        }
    }

    /// That a goal's thread comes as far as its event, and then takes its side. `None` if no read can change that.
    fn aim(&mut self, path: &ThreadedPath, goal: &Goal) -> Option<Term> {
        let ThreadedPath { recording, program, orders, decisions } = path;
        let gap = orders.gap_of(goal.event);
        let decider = self.event_term(recording, goal.event as usize)?;
        let wanted = self.condition(recording, program, goal, decider)?;
        let terms = &mut self.lowering.terms;
        let support = Some(terms.support(decider)).filter(|support| !support.is_empty())?;
        variables::offset_of(support.last).filter(|&offset| offset as usize >= orders.input_length)?;
        let earlier = decisions.iter().filter(|(event, other, _)| *event < goal.event && *other == gap);
        let on_the_way = earlier.fold(wanted, |so_far, &(.., held)| terms.and(so_far, held));
        let arrives = orders.is_made(terms, gap.after?);
        let stops = gap.before.map_or(Term::TRUE, |next| orders.if_made(terms, next, Term::FALSE));
        let is_there = terms.and(arrives, stops);
        Some(terms.and(is_there, on_the_way))
    }

    /// Solves a goal of the run that [`Self::begin_orders`] was last given, unless the order has no part in it.
    pub fn reorder(&mut self, path: &ThreadedPath, goal: &Goal, budget: Budget) -> Option<Reordering> {
        let aim = self.aim(path, goal)?;
        let answer = self.solver.solve(&self.lowering.terms, aim, budget.exact_only());
        let thread = path.orders.run.position_of(goal.event).thread;
        let case = answer.patch.and_then(|patch| path.orders.case_of(&patch, thread));
        Some(Reordering { verdict: answer.verdict, case })
    }

    /// The query that [`Self::reorder`] answers.
    pub fn export_order(&mut self, path: &ThreadedPath, goal: &Goal) -> Option<Query> {
        let aim = self.aim(path, goal)?;
        self.solver.export(&self.lowering.terms, self.solver.mark(), aim)
    }
}
