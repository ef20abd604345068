//! What the models of threads and locks are built on. `models/threading.h` describes each function.

use super::{Alarm, DEADLOCK, GHOST, Note, PAUSED, Request, Rule, Status, Threads, Word, spinning::Landmark};
use crate::{
    End, Executor, Reason,
    memory::{Access, Kind, ObjectId},
    outcome::Flow,
    value::Value,
};
use unmaze_ir::{Definition, SymbolId};
use unmaze_schedules::{Label, Location, Order, Position, Reaction, Reading, ThreadId};

/// Of a lock's word.
const WORD_BYTES: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    Spawn,
    Number,
    Join,
    Finish,
    Take,
    TakeUnless,
    TakeIf,
    Put,
    Set,
    Choice,
    Sleep,
    Alarm,
    Barrier,
    Landmark(bool),
    Progress,
    Redundant,
    WasAlone,
    Note,
    Uses,
}

pub fn find(name: &str) -> Option<Operation> {
    Some(match name.strip_prefix("__unmaze_thread_")? {
        "spawn" => Operation::Spawn,
        "number" => Operation::Number,
        "join" => Operation::Join,
        "finish" => Operation::Finish,
        "take" => Operation::Take,
        "take_unless" => Operation::TakeUnless,
        "take_if" => Operation::TakeIf,
        "put" => Operation::Put,
        "set" => Operation::Set,
        "choice" => Operation::Choice,
        "sleep" => Operation::Sleep,
        "alarm" => Operation::Alarm,
        "barrier" => Operation::Barrier,
        "at_wait" => Operation::Landmark(true),
        "at_rest" => Operation::Landmark(false),
        "progress" => Operation::Progress,
        "redundant" => Operation::Redundant,
        "was_alone" => Operation::WasAlone,
        "note" => Operation::Note,
        "uses" => Operation::Uses,
        _ => return None,
    })
}

impl Operation {
    pub fn starts_threads(self) -> bool {
        matches!(self, Self::Spawn | Self::Join | Self::Finish | Self::Choice | Self::Sleep | Self::Barrier)
    }

    fn rule(self, number: u64) -> Rule {
        if self == Self::Take { Rule::Unknown } else { Rule::WaitsWhile(number, self == Self::TakeUnless) }
    }
}

fn ghost(pointer: Value) -> Option<Word> {
    let Value::Plain(address @ GHOST..) = pointer else { return None };
    Some(Word { location: Location { address, era: 0 }, bytes: 8, initial: Value::ZERO })
}

impl Executor<'_> {
    pub(crate) fn thread_builtin(&mut self, operation: Operation, arguments: [Value; 3]) -> Flow<Value> {
        if operation == Operation::Uses {
            return Ok(Value::Plain(self.use_of(arguments[0])));
        } else if operation.starts_threads() {
            self.need_threads()?;
        } else if !self.state.has_threads() {
            return self.without_threads(operation, arguments);
        }
        let result = self.with_threads(operation, arguments)?;
        self.forget_answers();
        Ok(result)
    }

    fn without_threads(&mut self, operation: Operation, [a, b, _]: [Value; 3]) -> Flow<Value> {
        match operation {
            _ if ghost(a).is_some() => {}
            Operation::Take | Operation::TakeUnless | Operation::TakeIf => {
                let (value, number) = (self.load(a, WORD_BYTES)?, self.each_value(b)?);
                if let (Some(_), Value::Rich(unknown)) = (&self.code.entry, value) {
                    // A lock that a function is given is taken to be free.
                    let free = u64::from(operation == Operation::TakeUnless && number == 0);
                    let is_free = self.terms.binary_constant(unmaze_term::BinaryOp::Eq, unknown.bits, free);
                    self.assume(is_free)?;
                }
                let value = Value::Plain(self.each_value(value)?);
                if operation.rule(number).reaction(value) == Reaction::Waits {
                    return Err(self.fail(DEADLOCK, "the only thread waits for ever"));
                }
                return Ok(value);
            }
            Operation::Put | Operation::Set => {
                let value = Value::Plain(self.each_value(b)?);
                self.store(a, WORD_BYTES, value)?;
            }
            Operation::Redundant => return Err(End::Redundant),
            _ => {}
        }
        Ok(Value::ZERO)
    }

    fn with_threads(&mut self, operation: Operation, [a, b, c]: [Value; 3]) -> Flow<Value> {
        if matches!(operation, Operation::Spawn | Operation::Join | Operation::Barrier | Operation::Progress) {
            self.state.thread().loops.note_progress();
        }
        match operation {
            Operation::Spawn => {
                let entry = self.code.symbol_of(ObjectId::at(self.each_value(a)?));
                let takes_one =
                    |&entry: &SymbolId| self.code.module.function(entry).is_some_and(|entry| entry.parameters == 1);
                let Some(entry) = entry.filter(takes_one) else {
                    return Err(self.fail("invalid-call", "a thread starts at no function"));
                };
                let handle = self.each_value(b)?;
                self.ask(0, Request::Spawn(entry, handle))?;
            }
            Operation::Number => return Ok(Value::Plain(self.state.machine().current.0.into())),
            Operation::Join => {
                let handle = self.each_value(a)?;
                let Some(thread) = self.state.machine().thread_of(handle) else {
                    return Err(self.fail("thread-misuse", "what is joined is no thread"));
                };
                self.ask(0, Request::Join(thread))?;
            }
            Operation::Finish => {
                if self.state.frames().any(|frame| self.call_of(frame).is_some_and(|call| call.on_unwind.is_some())) {
                    return Err(self.cut(Reason::Unsupported, "a thread exits or is cancelled with destructors to run"));
                }
                let mut objects: Vec<_> = self.state.frames().flat_map(|frame| &frame.objects).copied().collect();
                objects.extend(self.state.thread().locals.iter().map(|&(_, object)| object));
                objects.into_iter().for_each(|object| self.release(object));
                return Err(self.wait_for(Request::Finish));
            }
            Operation::Take | Operation::TakeUnless | Operation::TakeIf => {
                let (number, (word, order)) = (self.each_value(b)?, self.lock_word(a, Access::Read, Order::Acquire)?);
                let word = Word { initial: Value::Plain(self.each_value(word.initial)?), ..word };
                let reading = if operation == Operation::Take { Reading::Update } else { Reading::Wait };
                return self.read_word(word, order, reading, operation.rule(number));
            }
            Operation::Put | Operation::Set => {
                let (value, (word, order)) =
                    (self.each_value(b)?, self.lock_word(a, Access::Write, Order::AcquireRelease)?);
                let taken = if operation == Operation::Put { Some(self.last_taken(word)?) } else { None };
                self.write_word(0, word, Value::Plain(value), order, taken.is_some())?;
                if ghost(a).is_none() {
                    self.state.thread().loops.note_lock(word.location.address, taken.is_some_and(|old| old < value));
                }
            }
            Operation::Choice => {
                let ways = (self.each_value(a)? as u32).max(1);
                self.state.thread().loops.note_choice();
                return self.ask(0, Request::Other(Label::Choice(ways)));
            }
            Operation::Sleep => {
                self.state.thread().status = Status::Asleep;
                return Err(PAUSED);
            }
            Operation::Alarm => match (self.each_value(a)?, self.each_value(b)?, self.each_value(c)?) {
                (0, ..) => self.state.thread().alarms.clear(),
                (address, mask, value) => self.state.thread().alarms.push(Alarm { address, mask, value }),
            },
            Operation::Barrier => return self.barrier(a, b),
            Operation::Landmark(is_wait) => self.pass(if is_wait { Landmark::Wait } else { Landmark::Rest })?,
            Operation::Redundant => return Err(End::Redundant),
            Operation::WasAlone => {
                let (read, Threads { machine, search }) = (self.last_read(), self.state.all_threads());
                let write = read.and_then(|read| search.graph.source(read));
                return Ok(Value::Plain(
                    write.is_some_and(|write| search.graph.id(write).thread == machine.current).into(),
                ));
            }
            Operation::Note => {
                let (site, machine) = (self.site(), self.state.machine());
                machine.notes.push(Note { after: machine.history.len() - 1, text: a, subject: b, outcome: c, site });
            }
            Operation::Progress | Operation::Uses => {}
        }
        Ok(Value::ZERO)
    }

    /// With the order for its access. A ghost word does not synchronise.
    fn lock_word(&mut self, pointer: Value, access: Access, order: Order) -> Flow<(Word, Order)> {
        ghost(pointer)
            .map_or_else(|| Ok((self.word_at(pointer, WORD_BYTES, access)?, order)), |word| Ok((word, Order::Relaxed)))
    }

    fn last_read(&self) -> Option<Position> {
        let Threads { machine, search } = self.state.all_threads();
        machine.last_read(&search.graph, 0)
    }

    /// The value of the current thread's last read, which must be of `word`.
    fn last_taken(&mut self, word: Word) -> Flow<u64> {
        let Threads { machine, search } = self.state.all_threads();
        let read = self.last_read().filter(|&at| search.graph.step(at).label.location() == Some(word.location));
        match read.map(|read| machine.history[read].value) {
            Some(Value::Plain(value)) => Ok(value),
            _ => Err(self.cut(Reason::Unsupported, "a lock is overwritten while it is in use")),
        }
    }

    fn barrier(&mut self, barrier: Value, count: Value) -> Flow<Value> {
        let (barrier, count) = (self.each_value(barrier)?, self.each_value(count)? as usize);
        let answer = self.ask(0, Request::Arrive(barrier))?;
        let round = self.each_value(answer)? as u32;
        if self.state.machine().arrived(barrier, round).count() > count {
            return Err(self.cut(Reason::Unsupported, "more threads come to a barrier at once than it counts"));
        }
        self.ask(1, Request::Leave(barrier, round, count)).map(|_| answer)
    }

    /// 0 if the program does not refer to the function of that name, 2 if it may use its result, and else 1.
    fn use_of(&mut self, name: Value) -> u64 {
        let (name, code) = (self.load_text(name), self.code);
        *self.shapes.uses.entry(name).or_insert_with_key(|name| {
            let Some(symbol) = code.module.find(name) else { return 0 };
            let (mut is_called, mut is_used) = (false, false);
            for (function, _, block) in code.blocks() {
                for (call, _) in
                    block.calls().filter(|(call, _)| code.function(function).direct_callee(call) == Some(symbol))
                {
                    (is_called, is_used) = (true, is_used || !call.results.is_empty());
                }
            }
            if is_called && !is_used { 1 } else { 2 }
        })
    }

    /// The current thread's copy of a variable. The main thread has the variable itself.
    pub(crate) fn thread_local(&mut self, variable: Value) -> Flow<Value> {
        let (Some(threads), Value::Plain(address)) = (&self.state.threads, variable) else { return Ok(variable) };
        let (code, original) = (self.code, ObjectId::at(address));
        let Some(symbol) = code.symbol_of(original).filter(|_| threads.machine.current != ThreadId::MAIN) else {
            return Ok(variable);
        };
        let Definition::Variable(definition) = &code.module.symbol(symbol).definition else { return Ok(variable) };
        let known = self.state.thread().locals.iter().find(|local| local.0 == symbol).map(|local| local.1);
        let copy = match known {
            Some(copy) => copy,
            None => {
                let copy = self.allocate(Kind::Stack, Value::Plain(definition.size), Some(0))?;
                let contents = &mut self.state.memory.object_mut(copy).contents;
                contents.write_bytes(0, &definition.bytes);
                for relocation in &definition.relocations {
                    let pointer = code.object_of(relocation.symbol).pointer(&mut self.terms, relocation.offset);
                    contents.write(&mut self.terms, relocation.at, 8, pointer);
                }
                self.state.thread().locals.push((symbol, copy));
                copy
            }
        };
        Ok(Value::Plain(copy.address() + (address - original.address())))
    }
}
