//! Follows one trace's path with a solver, and solves goals along it.

mod ordering;

pub use ordering::{Orders, Reordering, ThreadedPath};

use crate::{
    Aim, Goal, Parts, Recording, Switches, bounds, checksums, goals::Branch, lowering::Lowering, parts::Reliance,
    text::theory, variables,
};
use rustc_hash::FxHashSet;
use std::time::Duration;
use unmaze_abi::{
    table::SiteKind,
    trace::{Event, EventKind},
};
use unmaze_program::Program;
use unmaze_solver::{Budget, Config, Mark, Patch, Query, Solver, Verdict, strings::StringVerdict};
use unmaze_term::{BinaryOp, Node, Term, Terms, UnaryOp};

/// A size with no more possible values than this is tried with each.
const MOST_SIZES: u64 = 64;
/// How many other values an address gets, or a size that has too many to try.
const MOST_CHANGES: usize = 8;

/// Few, since an event can bring a table of thousands of cells.
const EVENTS_BETWEEN_STOPS: usize = 64;

/// Variations are a bonus, so they get less work than a query.
const VARYING: Budget = Budget::CHEAP.with_work(4000);

/// What came of one goal.
pub struct Solution {
    /// Of the goal with the whole path before it. `Unsat` holds for the bytes where they lie now.
    pub verdict: Verdict,
    /// Whether the verdict is `Unknown`, and a larger budget may change that.
    pub wants_more_time: bool,
    /// If the verdict is `Sat`, the first is exact. Otherwise they may leave the path earlier.
    pub inputs: Vec<Vec<u8>>,
    /// The optional parts that the goal rests on, or that answered it.
    pub parts: Parts,
    /// The solver's answer to the goal's query, from which [`Explorer::apply`] makes inputs again.
    pub patch: Option<Patch>,
}

enum Constraint {
    Hard(Term),
    /// A pinned address or size, or what a library call assumed, without which the run may well go the same way.
    Soft(Term),
}

/// One for each worker, used for one path after another.
pub struct Explorer {
    solver: Solver,
    lowering: Lowering,
    repairs_checksums: bool,
    resizes: bool,
    max_length: usize,
    /// For each event that has been followed, the end of the constraints before it.
    marks: Vec<Mark>,
    reliance: Reliance,
    /// The sites at which a checksum has been seen to agree, on any path.
    checksum_sites: FxHashSet<u64>,
    path_has_checksum: bool,
    /// How many more inputs, with other values, a side gets when it is solved exactly.
    pub variations: usize,
}

impl Explorer {
    /// No solution grows past `max_length`.
    pub fn new(switches: &Switches, config: Config, max_length: usize) -> Self {
        Self {
            lowering: Lowering::stopping_at(config.should_stop.clone()),
            solver: Solver::new(Config { disabled: switches.disabled_stages.clone(), ..config }),
            repairs_checksums: switches.repairs_checksums,
            resizes: switches.resizes,
            max_length,
            marks: Vec::new(),
            reliance: Reliance::default(),
            checksum_sites: FxHashSet::default(),
            path_has_checksum: false,
            variations: 0,
        }
    }

    pub fn solver(&mut self) -> &mut Solver {
        &mut self.solver
    }

    pub fn has_smt(&self) -> bool {
        self.solver.has_smt()
    }

    /// Starts on a path. Until the next call, the other methods must be given the same recording.
    pub fn begin(&mut self, recording: &Recording) {
        self.start_over(recording);
        if self.resizes {
            self.lowering.edits.allow(recording.input.len());
        }
        let events = (0..recording.events.len()).filter_map(|index| recording.event(index));
        let agreeing = events.filter(|(kind, event, _)| {
            self.repairs_checksums
                && *kind == EventKind::Site
                && checksums::comparison(recording, event.label).is_some_and(|comparison| comparison.agrees)
        });
        let sites: Vec<u64> = agreeing.map(|(_, event, _)| event.place).collect();
        self.path_has_checksum = !sites.is_empty();
        self.checksum_sites.extend(sites);
    }

    fn start_over(&mut self, recording: &Recording) {
        self.lowering.clear();
        self.reliance.clear();
        self.marks.clear();
        self.solver.begin(&variables::assignment(recording.input));
        let terms = &mut self.lowering.terms;
        let length = variables::length(terms);
        let is_allowed =
            terms.binary_constant(BinaryOp::Ule, length, self.max_length.max(recording.input.len()) as u64);
        self.solver.assume(terms, is_allowed);
    }

    /// Whether solutions on this path may break a checksum, and so should go through [`Self::repair`].
    pub fn path_has_checksum(&self) -> bool {
        self.path_has_checksum
    }

    /// Builds the constraints of the events before `end`, unless it is told to stop.
    fn follow(&mut self, recording: &Recording, program: &Program, end: usize) -> Option<()> {
        for index in self.marks.len()..end.min(recording.events.len()) {
            let held = self.constraint(recording, program, index);
            if self.lowering.was_stopped || (index.is_multiple_of(EVENTS_BETWEEN_STOPS) && self.lowering.is_stopped()) {
                return None;
            }
            self.marks.push(self.solver.mark());
            match held {
                Some(Constraint::Hard(held)) => self.solver.assume(&self.lowering.terms, held),
                Some(Constraint::Soft(held)) => self.solver.assume_soft(&self.lowering.terms, held),
                None => continue,
            };
        }
        Some(())
    }

    /// The term of an event's label. What that takes for granted joins the path.
    fn event_term(&mut self, recording: &Recording, index: usize) -> Option<Term> {
        let term = self.lowering.term(recording, recording.event(index)?.1.label);
        for assumption in self.lowering.assumptions.drain(..) {
            self.solver.assume(&self.lowering.terms, assumption);
        }
        term
    }

    /// What an event adds to the path.
    fn constraint(&mut self, recording: &Recording, program: &Program, index: usize) -> Option<Constraint> {
        let (kind, event, node) = recording.event(index)?;
        match kind {
            EventKind::Site if event.kind & Event::MERGED != 0 => None,
            EventKind::Site => {
                let branch =
                    Branch::at(recording, program, index).filter(|branch| *branch.site.kind() != SiteKind::Select)?;
                let is_checksum = self.path_has_checksum
                    && self.checksum_sites.contains(&event.place)
                    && checksums::comparison(recording, event.label).is_some_and(|comparison| comparison.agrees);
                let decider = if is_checksum { return None } else { self.event_term(recording, index)? };
                branch.condition(&mut self.lowering.terms, decider, branch.side).map(Constraint::Hard)
            }
            EventKind::Assumption => self.event_term(recording, index).map(Constraint::Soft),
            EventKind::Address | EventKind::Size => {
                // What depends on the length alone moves with it, as the end of the input does.
                let term = self
                    .event_term(recording, index)
                    .filter(|&term| variables::reads_bytes(&self.lowering.terms, term))?;
                let value = self.lowering.constant(recording, &node)?;
                Some(Constraint::Soft(self.lowering.terms.equal(term, value)))
            }
            EventKind::Exit => {
                let (number, taken) = (self.event_term(recording, index)?, self.lowering.constant(recording, &node)?);
                Some(Constraint::Hard(self.lowering.terms.equal(number, taken)))
            }
            EventKind::Divisor | EventKind::InBounds | EventKind::Unwritten => None,
        }
    }

    /// The term of a goal's event, and the constraints before that.
    fn locate(&mut self, recording: &Recording, program: &Program, goal: &Goal) -> Option<(Term, Mark)> {
        let index = goal.event as usize;
        self.follow(recording, program, index)?;
        let term = self.event_term(recording, index)?;
        Some((term, if index < self.marks.len() { self.marks[index] } else { self.solver.mark() }))
    }

    /// What must hold for a goal that is one condition.
    fn condition(&mut self, recording: &Recording, program: &Program, goal: &Goal, term: Term) -> Option<Term> {
        let (kind, _, node) = recording.event(goal.event as usize)?;
        let terms = &mut self.lowering.terms;
        match (goal.aim, kind) {
            (Aim::Side { side, .. }, _) => {
                Branch::at(recording, program, goal.event as usize)?.condition(terms, term, side)
            }
            (Aim::Fault, EventKind::Divisor) => Some(terms.binary_constant(BinaryOp::Eq, term, 0)),
            (Aim::Fault, EventKind::Size) => wraps(terms, term),
            (_, EventKind::InBounds | EventKind::Assumption) => (node.width == 1).then(|| terms.not(term)),
            _ => (node.width <= 64).then(|| terms.binary_constant(BinaryOp::Ne, term, node.value)),
        }
    }

    pub fn solve(&mut self, recording: &Recording, program: &Program, goal: &Goal, budget: Budget) -> Solution {
        let parts =
            self.reliance.of_event(recording, goal.event as usize) | Parts::FAULTS.only_if(goal.aim == Aim::Fault);
        let mut solution =
            Solution { verdict: Verdict::Unknown, wants_more_time: false, inputs: Vec::new(), parts, patch: None };
        let Some((term, mark)) = self.locate(recording, program, goal) else {
            return Solution { wants_more_time: true, ..solution };
        };
        let Some(condition) = self.condition(recording, program, goal, term) else { return solution };
        let is_value = goal.aim == Aim::Change && self.lowering.terms.width(term) > 1;
        // A change that leaves the path, or a fault that is not reached, is only a mutation.
        let budget = if matches!(goal.aim, Aim::Side { .. }) { budget } else { budget.exact_only() };
        let answer = self.solver.solve_at(&self.lowering.terms, mark, condition, budget);
        (solution.verdict, solution.patch) = (answer.verdict, answer.patch.clone());
        solution.wants_more_time = answer.verdict == Verdict::Unknown;
        let rewrites = answer.patch.as_ref().is_some_and(|patch| self.lowering.edits.are_made_by(patch.changes()));
        solution.parts |= Parts::of_answer(&answer) | Parts::RESIZE.only_if(rewrites);
        let patches = match answer.patch {
            Some(patch) if is_value => self.more_values(recording, (term, mark), condition, patch),
            Some(patch) if goal.aim == Aim::Fault => self.aimed(recording, goal, mark).unwrap_or(vec![patch]),
            Some(patch) if answer.verdict == Verdict::Sat && self.variations > 0 => {
                let more =
                    self.solver.more_models(&self.lowering.terms, mark, condition, &patch, self.variations, VARYING);
                [patch].into_iter().chain(more).collect()
            }
            patch => patch.into_iter().collect(),
        };
        solution.inputs.extend(patches.iter().flat_map(|patch| self.inputs_of(recording, patch)));
        if answer.verdict != Verdict::Sat && self.needs_trace(recording, goal) {
            self.solve_as_strings(recording, program, goal, budget.smt, &mut solution);
        }
        solution
    }

    /// Whether a goal that has been solved or exported can go to the theory of strings, which its query alone cannot.
    pub fn needs_trace(&mut self, recording: &Recording, goal: &Goal) -> bool {
        self.solver.has_strings() && theory::applies_to(&mut self.lowering, recording, goal)
    }

    /// For a goal that no change of the bytes where they lie was found to reach.
    fn solve_as_strings(
        &mut self,
        recording: &Recording,
        program: &Program,
        goal: &Goal,
        time: Duration,
        solution: &mut Solution,
    ) {
        let (verdict, inputs) = if time.is_zero() {
            (StringVerdict::Unknown, Vec::new())
        } else {
            let max_length = self.max_length.max(recording.input.len());
            match theory::query(&mut self.lowering, recording, program, goal, max_length) {
                Some((query, wanted)) => self.solver.solve_strings(&query, wanted, time),
                None => (StringVerdict::Futile, Vec::new()),
            }
        };
        solution.inputs.splice(..0, inputs);
        solution.wants_more_time |= verdict == StringVerdict::Unknown;
        // A model of strings is only a proposal, so it is not `Sat`, but it does unsettle a refutation.
        if verdict != StringVerdict::Unsat {
            solution.verdict = Verdict::Unknown;
        }
    }

    /// The inputs that a patch on the current path stands for.
    fn inputs_of(&self, recording: &Recording, patch: &Patch) -> Vec<Vec<u8>> {
        let patched = variables::patched(recording.input, patch, self.max_length);
        self.lowering.edits.apply(patched, patch.changes(), self.max_length)
    }

    /// For a goal that leaves an object: patches that do so where the fault will show, if there are any.
    fn aimed(&mut self, recording: &Recording, goal: &Goal, mark: Mark) -> Option<Vec<Patch>> {
        let (_, _, node) = recording.event(goal.event as usize).filter(|&(kind, ..)| kind == EventKind::InBounds)?;
        let aims = bounds::aims(&mut self.lowering, &node)?;
        let solve = |aim| self.solver.solve_at(&self.lowering.terms, mark, aim, Budget::CHEAP.exact_only()).patch;
        Some(aims.into_iter().filter_map(solve).collect()).filter(|patches: &Vec<_>| !patches.is_empty())
    }

    /// Patches that give `term` different values, beginning with `first`, which satisfies `differs`.
    fn more_values(
        &mut self,
        recording: &Recording,
        (term, mark): (Term, Mark),
        mut differs: Term,
        first: Patch,
    ) -> Vec<Patch> {
        let (terms, budget) = (&mut self.lowering.terms, Budget::CHEAP.exact_only());
        let facts = terms.facts(term);
        if facts.max - facts.min < MOST_SIZES {
            let now = self.solver.values(terms).value(term);
            let solve = |value| {
                let wanted = terms.binary_constant(BinaryOp::Eq, term, value);
                self.solver.solve_at(terms, mark, wanted, budget).patch
            };
            return (facts.min..=facts.max)
                .filter(|&value| value != now && facts.admit(value))
                .filter_map(solve)
                .collect();
        }
        let (mut patches, original) = (vec![first], variables::assignment(recording.input));
        while let Some(last) = patches.last().filter(|_| patches.len() < MOST_CHANGES) {
            let mut assignment = original.clone();
            assignment.resize(assignment.len().max(terms.var_limit()), 0);
            last.apply(&mut assignment);
            let Some(value) = value_under(terms, term, &assignment) else { break };
            let is_another = terms.binary_constant(BinaryOp::Ne, term, value);
            differs = terms.and(differs, is_another);
            let Some(next) = self.solver.solve_at(terms, mark, differs, budget).patch else { break };
            patches.push(next);
        }
        patches
    }

    /// The query of a goal, to be stored or printed.
    pub fn export(&mut self, recording: &Recording, program: &Program, goal: &Goal) -> Option<Query> {
        let (term, mark) = self.locate(recording, program, goal)?;
        let condition = self.condition(recording, program, goal, term)?;
        self.solver.export(&self.lowering.terms, mark, condition)
    }

    /// The inputs that the answer to a goal's exported query stands for. Rewrites are numbered along
    /// the path, so no other goal may have been solved on it before the export or before this.
    pub fn apply(&mut self, recording: &Recording, program: &Program, goal: &Goal, patch: &Patch) -> Vec<Vec<u8>> {
        self.locate(recording, program, goal).map_or_else(Vec::new, |_| self.inputs_of(recording, patch))
    }

    /// Tells it of sites that test checksums, besides those on the paths that it has solved.
    pub fn expect_checksums(&mut self, sites: &[u32]) {
        self.checksum_sites.extend(sites.iter().map(|&site| u64::from(site)));
    }

    /// The recorded input with its first wrong checksum put right. This ends the current path.
    pub fn repair(&mut self, recording: &Recording) -> Option<Vec<u8>> {
        let wrong =
            (0..recording.events.len()).filter_map(|index| recording.event(index)).find_map(|(kind, event, _)| {
                let is_known = kind == EventKind::Site && self.checksum_sites.contains(&event.place);
                is_known.then(|| checksums::comparison(recording, event.label))?.filter(|comparison| !comparison.agrees)
            })?;
        self.start_over(recording);
        let stored = self.lowering.term(recording, wrong.stored)?;
        let agrees = self.lowering.terms.binary_constant(BinaryOp::Eq, stored, wrong.computed);
        let patch = self.solver.solve_alone(&self.lowering.terms, agrees, Budget::CHEAP).patch?;
        Some(variables::patched(recording.input, &patch, self.max_length))
    }
}

/// The value of a small term under another assignment.
fn value_under(terms: &Terms, term: Term, assignment: &[u8]) -> Option<u64> {
    const MOST_PARTS: usize = 1 << 10;
    let mut values = rustc_hash::FxHashMap::default();
    for &part in unmaze_term::Walker::default().post_order_within(terms, &[term], MOST_PARTS, |_| true)? {
        let value = terms
            .is_narrow(part)
            .then(|| terms.step(part, |var| var.value_in(assignment), |operand| values[&operand]))?;
        values.insert(part, value);
    }
    values.get(&term).copied()
}

/// The condition that the last sum or product of a size wraps around.
fn wraps(terms: &mut Terms, size: Term) -> Option<Term> {
    let size =
        if let Node::Unary(UnaryOp::ZeroExtend | UnaryOp::SignExtend, inner) = terms.node(size) { inner } else { size };
    let Node::Binary(op, a, b) = terms.node(size) else { return None };
    let width = terms.width(size);
    let is_subtraction = terms.as_constant(b).is_some_and(|constant| width <= 64 && constant >> (width - 1) != 0);
    match op {
        BinaryOp::Add if !is_subtraction => Some(terms.binary(BinaryOp::Ult, size, a)),
        BinaryOp::Add | BinaryOp::Sub => Some(terms.binary(BinaryOp::Ult, a, size)),
        BinaryOp::Mul | BinaryOp::Shl if width <= 64 => {
            let (a, b) = (terms.zero_extend(a, 2 * width), terms.zero_extend(b, 2 * width));
            let exact = terms.binary(op, a, b);
            let high = terms.extract(exact, width, width);
            Some(terms.binary_constant(BinaryOp::Ne, high, 0))
        }
        _ => None,
    }
}
