//! The loop that runs instructions, and the branches between blocks.

use crate::{
    EdgeId, Executor, Reason, State, compute,
    outcome::Flow,
    state::Mode,
    story::Passage,
    value::{Rich, Value},
};
use std::rc::Rc;
use unmaze_ir::{Block, BlockId, Function, Op, Operand, Register, Switch, Terminator};
use unmaze_term::{BinaryOp, Term, semantics};

/// A block to stop at, in the frame that has this many callers.
pub type Meeting = (BlockId, usize);

impl State {
    #[inline]
    pub(crate) fn enter(&mut self, block: BlockId) {
        (self.frame.block, self.frame.at) = (block, 0);
    }

    /// Sends a copy down a side of the terminator that it was forked at.
    fn take_side(&mut self, block: &Block, first_edge: u32, side: usize, keeps_story: bool) {
        self.heading = Some(EdgeId(first_edge + side as u32));
        self.note_side(side, keeps_story);
        self.enter(block.terminator.targets()[side]);
    }

    fn note_side(&mut self, side: usize, keeps_story: bool) {
        if keeps_story {
            self.passages.push(Passage { function: self.frame.function, block: self.frame.block, side: side as u32 });
        }
    }
}

impl<'a> Executor<'a> {
    #[inline(always)]
    pub(crate) fn read(&self, operand: Operand) -> Value {
        match operand.register() {
            Some(register) => self.state.frame.registers[register.index()],
            None => self.constants[self.first_constant + operand.index()],
        }
    }

    #[inline(always)]
    pub(crate) fn assign(&mut self, to: Register, value: Value) {
        self.state.frame.registers[to.index()] = value;
    }

    /// The running function. This must be called whenever that may have changed.
    #[inline]
    pub(crate) fn resume_function(&mut self) -> &'a Function {
        self.first_constant = self.code.layouts[self.state.frame.function.index()].first_constant as usize;
        self.code.function(self.state.frame.function)
    }

    /// Runs to the end of a block in which the state forks, `last_step` passes, or to `meeting`.
    pub(crate) fn interpret(&mut self, last_step: u64, meeting: Option<Meeting>) -> Flow {
        if let Some(edge) = self.state.heading.take() {
            self.state.covers_new |= self.coverage.add(edge);
            if self.state.has_threads() {
                self.watch_loop()?;
            }
        }
        let (mut function, known_forks) = (self.resume_function(), self.forks.len());
        'blocks: loop {
            if meeting.is_some_and(|meeting| self.state.is_at(meeting)) {
                return Ok(());
            } else if self.state.mode == Mode::Following && !self.code.releases.is_empty() {
                self.release_if_there();
            }
            let block = function.block(self.state.frame.block);
            let first = self.state.frame.at;
            for instruction in &block.instructions[first as usize..] {
                if let Op::Call(call) = &instruction.op {
                    self.steps += u64::from(self.state.frame.at - first) + 1;
                    self.call(call)?;
                    if self.state.mode == Mode::Probing {
                        return Ok(());
                    }
                    function = self.resume_function();
                    if self.steps < last_step { continue 'blocks } else { return Ok(()) }
                }
                self.step(function, &instruction.op)?;
                self.state.frame.at += 1;
            }
            self.steps += u64::from(self.state.frame.at - first) + 1;
            match &block.terminator {
                Terminator::Jump(target) => self.state.enter(*target),
                Terminator::Branch(condition, _) => match self.read(*condition) {
                    Value::Plain(truth) => self.go(block, usize::from(truth == 0)),
                    condition => self.branch(block, condition, meeting)?,
                },
                Terminator::Switch(switch) => match self.read(switch.value) {
                    Value::Plain(value) => self.go(block, switch.side_of(value)),
                    value => self.switch(block, switch, value, meeting)?,
                },
                Terminator::Return(values) => {
                    self.leave(values);
                    function = self.resume_function();
                }
                Terminator::Unreachable => {
                    return Err(self.fail("unreachable", "the program has come where it said that it never would"));
                }
            }
            if self.state.has_threads() {
                self.watch_loop()?;
            }
            if self.steps >= last_step || self.forks.len() > known_forks || self.state.mode == Mode::Probing {
                return Ok(());
            }
        }
    }

    #[cold]
    fn release_if_there(&mut self) {
        if self.code.releases.contains(&(self.state.frame.function, self.state.frame.block)) {
            self.state.mode = Mode::Forking;
        }
    }

    #[inline(always)]
    fn step(&mut self, function: &Function, op: &Op) -> Flow {
        use Value::Plain;
        let (to, value) = match *op {
            Op::Copy { to, a } => (to, self.read(a)),
            Op::Binary { op, promises, to, a, b, width } => match (self.read(a), self.read(b), u32::from(width)) {
                (Plain(a), Plain(b), width @ ..=64) if compute::is_sound(op, promises, a, b, width) => {
                    (to, Plain(semantics::binary(op, a, b, width)))
                }
                (a, b, width) => (to, self.binary(op, promises, a, b, width)?),
            },
            Op::Unary { op, to, a, from, width } => match self.read(a) {
                Plain(a) if from.max(width) <= 64 => {
                    (to, Plain(compute::plain_unary(op, a, from.into(), width.into())))
                }
                a => (to, self.unary(op, a, from.into(), width.into())),
            },
            Op::Extract { to, a, low, width } => match self.read(a) {
                Plain(a) => (to, Plain(a.checked_shr(low.into()).unwrap_or(0) & semantics::mask(width.into()))),
                Value::Rich(a) => (to, a.extract(&mut self.terms, low.into(), width.into()).settled(&self.terms)),
            },
            Op::Select { to, condition, then, otherwise } => match self.read(condition) {
                Plain(truth) => (to, self.read(if truth != 0 { then } else { otherwise })),
                Value::Rich(condition) => {
                    (to, self.select(condition, self.read(then), self.read(otherwise), function.width(then).into()))
                }
            },
            Op::Offset { to, base, index, scale } => (to, self.offset(self.read(base), self.read(index), scale)),
            Op::Load { order: Some(_), .. } | Op::Store { order: Some(_), .. } if self.state.has_threads() => {
                return self.atomic_step(function, op);
            }
            Op::Load { to, address, width, .. } => (to, self.load(self.read(address), u32::from(width) / 8)?),
            Op::Store { address, value, width, .. } => {
                return self.store(self.read(address), u32::from(width) / 8, self.read(value));
            }
            _ => return self.rare_step(function, op),
        };
        self.assign(to, value);
        Ok(())
    }

    #[inline(never)]
    fn rare_step(&mut self, function: &Function, op: &Op) -> Flow {
        let width = |operand| u32::from(function.width(operand));
        let (to, value) = match *op {
            Op::Allocate { to, size } => (to, self.allocate_on_stack(self.read(size))?),
            Op::Overflows { op, is_signed, to, a, b, width } => {
                (to, self.overflows(op, is_signed, self.read(a), self.read(b), width.into()))
            }
            Op::Concat { to, high, low } => {
                let [high, low] = [high, low].map(|part| self.read(part).rich(&mut self.terms, width(part)));
                (to, Rich::concat(&mut self.terms, high, low).settled(&self.terms))
            }
            Op::Freeze { to, a } => (to, self.freeze(self.read(a))?),
            Op::Update { .. } | Op::Exchange { .. } | Op::Fence(_) if self.state.has_threads() => {
                return self.atomic_step(function, op);
            }
            Op::Update { update, to, address, value, .. } => {
                let (address, width, value) = (self.read(address), width(value), self.read(value));
                let old = self.load(address, width / 8)?;
                let new = self.updated(update, old, value, width)?;
                self.store(address, width / 8, new)?;
                (to, old)
            }
            Op::Exchange { to, address, expected, value, .. } => {
                let (address, width) = (self.read(address), width(value));
                let old = self.load(address, width / 8)?;
                let is_expected = self.binary(BinaryOp::Eq, Default::default(), old, self.read(expected), width)?;
                let is_expected = is_expected.rich(&mut self.terms, 1);
                let new = self.select(is_expected, self.read(value), old, width);
                self.store(address, width / 8, new)?;
                (to, old)
            }
            Op::Unsupported(what) => return Err(self.cut(Reason::Unsupported, self.code.module.text(what))),
            _ => return Ok(()),
        };
        self.assign(to, value);
        Ok(())
    }

    #[inline]
    fn first_edge(&self) -> u32 {
        self.code.edges(self.state.frame.function, self.state.frame.block).start
    }

    #[inline]
    fn go(&mut self, block: &Block, side: usize) {
        if self.state.mode != Mode::Probing && self.coverage.add(EdgeId(self.first_edge() + side as u32)) {
            self.state.covers_new = true;
        }
        self.state.enter(block.terminator.targets()[side]);
    }

    fn branch(&mut self, block: &Block, condition: Value, meeting: Option<Meeting>) -> Flow {
        let condition = self.used_term(condition, 1)?;
        let (first_edge, keeps_story, origin) = (self.first_edge(), self.options.keeps_story, self.origin());
        let holds = self.decide_and(condition, |copy, truth| {
            copy.take_side(block, first_edge, usize::from(!truth), keeps_story);
        });
        self.state.note_side(usize::from(!holds), keeps_story);
        self.go(block, usize::from(!holds));
        self.merge_forks(origin, meeting)
    }

    fn switch(&mut self, block: &Block, switch: &Switch, value: Value, meeting: Option<Meeting>) -> Flow {
        let value = self.used_term(value, 64)?;
        let (first_edge, keeps_story, origin) = (self.first_edge(), self.options.keeps_story, self.origin());
        let (conditions, taken) = (self.sides_of(switch, first_edge, value), switch.side_of(self.example_of(value)));
        let mut has_others = false;
        for side in (0..conditions.len()).filter(|&side| side != taken) {
            has_others |= self.fork(conditions[side], |copy| copy.take_side(block, first_edge, side, keeps_story));
        }
        if has_others {
            self.constrain(conditions[taken]);
            self.state.forks += u32::from(self.state.mode == Mode::Forking);
        }
        self.state.note_side(taken, keeps_story);
        self.go(block, taken);
        self.merge_forks(origin, meeting)
    }

    /// The condition of each side.
    fn sides_of(&mut self, switch: &Switch, first_edge: u32, value: Term) -> Rc<[Term]> {
        let terms = &mut self.terms;
        let conditions = || {
            let (mut sides, mut is_default) = (vec![Term::FALSE; switch.targets.len()], Term::TRUE);
            for &(case, side) in switch.cases.iter().filter(|case| case.1 != 0) {
                let [is_case, is_other] = [BinaryOp::Eq, BinaryOp::Ne].map(|op| terms.binary_constant(op, value, case));
                sides[side as usize] = terms.or(sides[side as usize], is_case);
                is_default = terms.and(is_default, is_other);
            }
            sides[0] = is_default;
            sides.into()
        };
        self.sides.entry((EdgeId(first_edge), value)).or_insert_with(conditions).clone()
    }
}
