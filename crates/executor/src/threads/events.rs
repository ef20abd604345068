//! Atomic instructions as events, and the words that they access.

use super::{Cell, GHOST, PAUSED, Request, Rule, Status, Word};
use crate::{
    Executor, Reason,
    memory::{Access, ObjectId},
    outcome::Flow,
    value::Value,
};
use std::rc::Rc;
use unmaze_ir::{Function, Op};
use unmaze_schedules::{Label, Location, Order, Reading};
use unmaze_term::BinaryOp;

/// No atomic access has more.
pub(super) const MAX_WORD_BYTES: u64 = 64;

fn order_of(order: unmaze_ir::Order) -> Order {
    match order {
        unmaze_ir::Order::Relaxed => Order::Relaxed,
        unmaze_ir::Order::Acquire => Order::Acquire,
        unmaze_ir::Order::Release => Order::Release,
        unmaze_ir::Order::AcquireRelease => Order::AcquireRelease,
        unmaze_ir::Order::Sequential => Order::Sequential,
    }
}

impl Executor<'_> {
    /// The answer to the running instruction's `nth` request. If there is none yet, the thread stops for it.
    pub(super) fn ask(&mut self, nth: usize, request: Request) -> Flow<Value> {
        match self.state.thread().answers.get(nth) {
            Some(&answer) => Ok(answer),
            None => Err(self.wait_for(request)),
        }
    }

    pub(super) fn wait_for(&mut self, request: Request) -> crate::End {
        let most = self.options.threads.max_events;
        if self.state.thread().events >= most && self.state.all_threads().search.recording.is_none() {
            return self.cut(Reason::Bound, format!("a thread has over {most} events; see --max-events"));
        }
        self.state.thread().status = Status::Asking(request);
        PAUSED
    }

    /// For when an instruction has had all its answers.
    pub(super) fn forget_answers(&mut self) {
        let thread = self.state.thread();
        thread.answers.clear();
        thread.word = None;
    }

    /// The word that the running instruction accesses.
    pub(super) fn word_at(&mut self, pointer: Value, bytes: u32, access: Access) -> Flow<Word> {
        if let Some(word) = self.state.thread().word {
            return Ok(word);
        }
        let address = match pointer {
            Value::Plain(address)
                if self.state.memory.directly(pointer, bytes.into()).is_some() && access == Access::Read =>
            {
                address
            }
            _ => {
                let size = self.terms.constant(bytes.into(), 64);
                self.state.thread().is_locating = true;
                let located = self.locate(pointer, size, access);
                self.state.thread().is_locating = false;
                let (id, offset) = located?;
                id.address() + self.each(offset)
            }
        };
        let word = self.open_cell(address, bytes)?;
        self.watch_atomic(word, access);
        self.state.thread().word = Some(word);
        Ok(word)
    }

    fn open_cell(&mut self, address: u64, bytes: u32) -> Flow<Word> {
        let cells = &self.state.all_threads().machine.cells;
        let known = cells.get(&address).copied();
        if let Some(cell) = known.filter(|cell| cell.is_open && cell.word.bytes == bytes) {
            return Ok(cell.word);
        }
        if u64::from(bytes) > MAX_WORD_BYTES || self.open_cells(address..address + u64::from(bytes)).next().is_some() {
            return Err(self.cut(Reason::Unsupported, "atomic accesses of different sizes overlap"));
        }
        let (id, location) =
            (ObjectId::at(address), Location { address, era: known.map_or(0, |cell| cell.word.location.era + 1) });
        let offset = self.terms.constant(address - id.address(), 64);
        let word = Word { location, bytes, initial: self.read_at(id, offset, bytes) };
        Rc::make_mut(&mut self.state.machine().cells).insert(address, Cell { word, is_open: true });
        Ok(word)
    }

    /// The words in atomic use that overlap these addresses.
    pub(super) fn open_cells(&self, range: std::ops::Range<u64>) -> impl Iterator<Item = Word> {
        let near = self
            .state
            .all_threads()
            .machine
            .cells
            .range(range.start.saturating_sub(MAX_WORD_BYTES)..range.end.max(range.start));
        near.filter(move |(address, cell)| cell.is_open && **address + u64::from(cell.word.bytes) > range.start)
            .map(|(_, cell)| cell.word)
    }

    pub(super) fn read_word(&mut self, word: Word, order: Order, reading: Reading, rule: Rule) -> Flow<Value> {
        self.ask(0, Request::Read(Label::Read { location: word.location, order, reading }, word, rule))
    }

    pub(super) fn write_word(&mut self, nth: usize, word: Word, value: Value, order: Order, is_update: bool) -> Flow {
        if self.state.thread().answers.len() == nth {
            if nth > 0 && word.location.address & GHOST == 0 {
                self.watch_atomic(word, Access::Write);
            }
            self.note_release();
        }
        self.ask(nth, Request::Write(Label::Write { location: word.location, order, is_update }, word, value))
            .map(|_| ())
    }

    /// The second half of an atomic update.
    fn update_word(&mut self, word: Word, old: Value, new: Value, order: unmaze_ir::Order) -> Flow {
        if new != old {
            self.state.thread().loops.note_progress();
        }
        self.write_word(1, word, new, order_of(order), true)
    }

    /// libstdc++ loads both counts of a `shared_ptr` at once, to skip two updates if each is 1. The long way does the
    /// same, and has no accesses of mixed sizes.
    fn is_at_shared_pointer_shortcut(&self) -> bool {
        let (module, place) = (&self.code.module, self.code.module.place(self.place_of(&self.state.frame)));
        module.text(place.file).ends_with("bits/shared_ptr_base.h")
            && module.text(place.function).contains("_M_release")
    }

    /// Runs an atomic instruction of a state that has threads.
    pub(crate) fn atomic_step(&mut self, function: &Function, op: &Op) -> Flow {
        let width = |operand| u32::from(function.width(operand));
        match *op {
            Op::Load { to, width: 64, .. } if self.is_at_shared_pointer_shortcut() => self.assign(to, Value::ZERO),
            Op::Load { to, address, width, order: Some(order) } => {
                let word = self.word_at(self.read(address), u32::from(width) / 8, Access::Read)?;
                let value = self.read_word(word, order_of(order), Reading::Load, Rule::Unknown)?;
                self.assign(to, value);
            }
            Op::Store { address, value, width, order: Some(order) } => {
                let word = self.word_at(self.read(address), u32::from(width) / 8, Access::Write)?;
                self.state.thread().loops.note_progress();
                self.write_word(0, word, self.read(value), order_of(order), false)?;
            }
            Op::Update { update, to, address, value, order } => {
                let word = self.word_at(self.read(address), width(value) / 8, Access::Write)?;
                let old = self.read_word(word, Order::Relaxed, Reading::Update, Rule::Updates)?;
                let new = self.updated(update, old, self.read(value), width(value))?;
                self.update_word(word, old, new, order)?;
                self.assign(to, old);
            }
            Op::Exchange { to, address, expected, value, order, on_failure } => {
                let (word, expected) =
                    (self.word_at(self.read(address), width(value) / 8, Access::Read)?, self.read(expected));
                let old = self.read_word(word, order_of(on_failure), Reading::Update, Rule::UpdatesIf(expected))?;
                let is_expected = self.binary(BinaryOp::Eq, Default::default(), old, expected, width(value))?;
                if self.state.thread().answers.len() > 1 || self.each_value(is_expected)? == 1 {
                    self.update_word(word, old, self.read(value), order)?;
                }
                self.assign(to, old);
            }
            Op::Fence(order) => _ = self.ask(0, Request::Other(Label::Fence(order_of(order))))?,
            _ => {}
        }
        self.forget_answers();
        Ok(())
    }
}
