//! Pointers: their arithmetic, their objects, and the checks on an access through one.

use super::{Contents, Kind, Life, ObjectId};
use crate::{
    End, Executor, Reason,
    faults::{Complaint, NULL_DEREFERENCE, OUT_OF_BOUNDS},
    oracle::{is_word, pinned_value},
    outcome::Flow,
    value::{Rich, Value},
};
use unmaze_ir::Promises;
use unmaze_term::{BinaryOp::*, Node, Term};

/// AddressSanitizer guards at least this many bytes around an object.
const RED_ZONE: u64 = 16;
/// A native run can allocate this much without trouble.
const MODEST_SIZE: u64 = 1 << 20;
/// A number below this, used as an address, is a field of a null pointer.
const NULL_REACH: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
}

impl Access {
    fn describe(self, bytes: Option<u64>) -> String {
        let name = if self == Self::Read { "a read" } else { "a write" };
        bytes.map_or(name.into(), |bytes| format!("{name} of {}", plural(bytes)))
    }
}

fn plural(bytes: u64) -> String {
    format!("{bytes} byte{}", if bytes == 1 { "" } else { "s" })
}

impl Executor<'_> {
    pub(crate) fn allocate(&mut self, kind: Kind, size: Value, fill: Option<u8>) -> Flow<ObjectId> {
        let (least, symbolic) = match self.used(size)? {
            Value::Plain(size) => (size, None),
            Value::Rich(size) => (self.terms.facts(size.bits).min, Some(size.bits)),
        };
        let id = self.state.memory.allocate(kind, least, symbolic, fill);
        id.ok_or_else(|| self.cut(Reason::Memory, format!("a path has over {} objects", super::MAX_OBJECTS)))
    }

    #[inline(always)]
    pub(crate) fn offset(&mut self, base: Value, index: Value, scale: u64) -> Value {
        if let (Value::Plain(base), Value::Plain(index)) = (base, index) {
            let address = base.wrapping_add(index.wrapping_mul(scale));
            if ObjectId::at(address) == ObjectId::at(base) {
                return Value::Plain(address);
            }
        }
        self.far_offset(base, index, scale)
    }

    fn far_offset(&mut self, mut base: Value, index: Value, scale: u64) -> Value {
        if let Value::Rich(rich) = base
            && rich.is_defined()
            && rich.object == ObjectId::UNKNOWN
        {
            // A pointer of an entry's input is settled before a symbolic step, which keeps that step simple.
            let is_choice = self.code.entry.is_some() && self.terms.support(rich.bits).single().is_some();
            let settled = (is_choice && !matches!(index, Value::Plain(_))).then(|| self.each(rich.bits));
            base = settled
                .or_else(|| pinned_value(&self.terms, self.state.lasting_path(), rich.bits))
                .map_or(base, Value::Plain);
        }
        let mut arithmetic =
            |op, a, b| self.binary(op, Promises::default(), a, b, 64).expect("sums and products cannot fault");
        let step = if scale == 1 { index } else { arithmetic(Mul, index, Value::Plain(scale)) };
        let (address, step) = (arithmetic(Add, base, step).rich(&mut self.terms, 64), step.rich(&mut self.terms, 64));
        let object = match base {
            // Programs make a pointer from a number by adding it to null.
            Value::Plain(0) if scale == 1 && self.terms.facts(step.bits).max > u32::MAX.into() => ObjectId::UNKNOWN,
            Value::Plain(base) => ObjectId::at(base),
            // A long step could land in another object, so the base's own is settled first.
            Value::Rich(base)
                if base.object == ObjectId::UNKNOWN && self.terms.facts(step.bits).max > i32::MAX as u64 =>
            {
                let id = ObjectId::at(self.example_of(base.bits));
                let is_live = base.is_defined() && self.state.memory.live(id).is_some();
                if is_live { self.enter_region(base.bits, id) } else { ObjectId::UNKNOWN }
            }
            Value::Rich(base) => base.object,
        };
        Rich { object, ..address }.settled(&self.terms)
    }

    #[inline(always)]
    pub(crate) fn load(&mut self, pointer: Value, bytes: u32) -> Flow<Value> {
        if self.state.has_threads() {
            self.watch_direct(pointer, bytes.into(), Access::Read, None);
        }
        let value = match self.state.memory.directly(pointer, bytes.into()) {
            Some((object, offset)) => object.contents.read(&mut self.terms, offset, bytes),
            None => self.checked_load(pointer, bytes)?,
        };
        Ok(match value {
            Value::Rich(rich) if rich.is_defined() && rich.object == ObjectId::UNKNOWN => {
                pinned_value(&self.terms, self.state.lasting_path(), rich.bits).map_or(value, Value::Plain)
            }
            _ => value,
        })
    }

    fn checked_load(&mut self, pointer: Value, bytes: u32) -> Flow<Value> {
        // `-fsanitize=function` looks before a function for a mark of its type.
        if let Value::Rich(rich) = pointer
            && self.state.memory.live(rich.object).is_some_and(|object| object.kind == Kind::Function)
            && self.terms.as_constant(rich.bits).is_some_and(|address| rich.object.address().wrapping_sub(address) <= 8)
        {
            return Ok(Value::ZERO);
        }
        let size = self.terms.constant(bytes.into(), 64);
        let (id, offset) = self.locate(pointer, size, Access::Read)?;
        Ok(self.read_at(id, offset, bytes))
    }

    #[inline(always)]
    pub(crate) fn store(&mut self, pointer: Value, bytes: u32, value: Value) -> Flow {
        if self.state.has_threads() {
            self.watch_direct(pointer, bytes.into(), Access::Write, Some(value));
        }
        match self.state.memory.directly(pointer, bytes.into()) {
            Some((object, offset)) if object.kind != Kind::Constant => {
                let id = object.id;
                self.state.memory.object_mut(id).contents.write(&mut self.terms, offset, bytes, value);
            }
            _ => {
                let size = self.terms.constant(bytes.into(), 64);
                let (id, offset) = self.locate(pointer, size, Access::Write)?;
                self.write_at(id, offset, bytes, value);
            }
        }
        Ok(())
    }

    /// Whether an address is bytes of the input, or those and a step.
    fn is_made_of_input(&self, address: Term) -> bool {
        let base = self.terms.with_constant(Add, address).map_or(address, |(base, _)| base);
        matches!(self.terms.node(base), Node::Binary(Concat, ..)) && is_word(&self.terms, base)
    }

    fn is_in_region(&mut self, address: Term, id: ObjectId) -> Term {
        let region = self.terms.extract(address, 32, 32);
        self.terms.binary_constant(Eq, region, id.0.into())
    }

    /// Goes on with the inputs for which `address` points to `id`, as it does for the example.
    fn enter_region(&mut self, address: Term, id: ObjectId) -> ObjectId {
        let is_there = self.is_in_region(address, id);
        self.decide(is_there);
        id
    }

    /// The object of a pointer. If it can have several, copies take the others.
    pub(crate) fn object_under(&mut self, pointer: Rich) -> Flow<ObjectId> {
        if pointer.object != ObjectId::UNKNOWN {
            return Ok(pointer.object);
        }
        if self.code.entry.is_some() && self.is_made_of_input(pointer.bits) {
            return Err(self.cut(Reason::Unsupported, "a pointer where the debug types show none"));
        }
        let id = ObjectId::at(self.example_of(pointer.bits));
        if id == ObjectId::NULL
            || self.terms.is_constant(pointer.bits)
            || self.state.memory.occupant(id).is_some_and(|object| object.id == id)
        {
            return Ok(self.enter_region(pointer.bits, id));
        }
        // All that points to no object is one case, or a wild pointer would fork without end.
        let mut is_known = self.is_in_region(pointer.bits, ObjectId::NULL);
        for other in self.state.memory.live_ids().collect::<Vec<_>>() {
            let is_there = self.is_in_region(pointer.bits, other);
            is_known = self.terms.or(is_known, is_there);
        }
        self.decide(is_known);
        Ok(id)
    }

    /// A pointer's object, which may not exist, and its offset in that.
    pub(crate) fn split(&mut self, pointer: Value) -> Flow<(ObjectId, Term)> {
        let (id, offset) = self.object_and_offset(pointer)?;
        self.use_object(id).map(|()| (id, offset))
    }

    fn object_and_offset(&mut self, pointer: Value) -> Flow<(ObjectId, Term)> {
        let (id, address) = match self.used(pointer)? {
            Value::Plain(address) => {
                return Ok((ObjectId::at(address), self.terms.constant(address as u32 as u64, 64)));
            }
            Value::Rich(rich) => (self.object_under(rich)?, rich),
        };
        let mut offset = self.terms.binary_constant(Sub, address.bits, id.address());
        if let Some(pinned) = pinned_value(&self.terms, self.state.lasting_path(), offset) {
            offset = self.terms.constant(pinned, 64);
        }
        Ok((id, offset))
    }

    /// Checks an access of `bytes` bytes, and returns its object and its offset.
    pub(crate) fn locate(&mut self, pointer: Value, bytes: Term, access: Access) -> Flow<(ObjectId, Term)> {
        let (id, offset) = self.split(pointer)?;
        let size = match self.state.memory.live(id) {
            Some(object) if object.kind == Kind::Constant && access == Access::Write => {
                return Err(self.fail("write-to-constant", "a write to a constant"));
            }
            Some(object) if object.kind != Kind::Absent => object.size_term(&mut self.terms),
            _ => return Err(self.no_object(id, offset, &access.describe(self.terms.as_constant(bytes)))),
        };
        let terms = &mut self.terms;
        let is_inside = match (terms.as_constant(offset), terms.as_constant(bytes)) {
            (Some(offset), Some(bytes)) => {
                let end = terms.constant(offset.saturating_add(bytes), 64);
                if offset.checked_add(bytes).is_some() { terms.binary(Ule, end, size) } else { Term::FALSE }
            }
            (_, Some(1)) => terms.binary(Ult, offset, size),
            _ => {
                let (is_room, last) = (terms.binary(Ule, bytes, size), terms.binary(Sub, size, bytes));
                let starts_in_time = terms.binary(Ule, offset, last);
                terms.and(is_room, starts_in_time)
            }
        };
        self.stay_in_text(id, offset, bytes, size)?;
        if self.stay_in_open_buffer(id, is_inside)? {
            return Ok((id, offset));
        }
        self.require(is_inside, OUT_OF_BOUNDS, |executor| executor.out_of_bounds(id, (offset, bytes, size), access))?;
        if self.state.has_threads() {
            self.watch_located(id, offset, bytes, access);
        }
        Ok((id, offset))
    }

    /// Ends a path that uses an object which is not there.
    pub(crate) fn no_object(&mut self, id: ObjectId, offset: Term, what: &str) -> End {
        let occupant = self.state.memory.occupant(id).filter(|object| id.0 <= object.id.0);
        let (kind, place) = match occupant
            .map(|object| (object.kind, object.id == id && object.life == Life::OutOfScope))
        {
            Some((Kind::Heap, _)) => ("use-after-free", "in memory that was freed"),
            Some((Kind::Stack, true)) => ("use-after-scope", "in a variable whose scope has ended"),
            Some((Kind::Stack, false)) => ("use-after-return", "in a variable of a function that has returned"),
            Some(_) if let Some(symbol) = self.code.symbol_of(id) => return self.absent(symbol),
            _ if id == ObjectId::NULL => {
                let wishes = vec![self.terms.binary_constant(Ult, offset, NULL_REACH)];
                return self
                    .fail(NULL_DEREFERENCE, Complaint { message: format!("{what} through a null pointer"), wishes });
            }
            _ => (OUT_OF_BOUNDS, "at an address that is in no object"),
        };
        let wishes = vec![self.terms.binary_constant(Eq, offset, 0)];
        self.fail(kind, Complaint { message: format!("{what} {place}"), wishes })
    }

    /// AddressSanitizer sees an access just past an object best, and one just before it next.
    fn out_of_bounds(&mut self, id: ObjectId, (offset, bytes, size): (Term, Term, Term), access: Access) -> Complaint {
        let name = match (self.code.symbol_of(id), self.state.memory.object(id).kind) {
            (Some(symbol), _) => format!("`{}`", self.code.module.symbol(symbol).name),
            (None, Kind::Stack) => "a variable on the stack".into(),
            (None, Kind::Heap) => "a block on the heap".into(),
            _ => "its buffer".into(),
        };
        let terms = &mut self.terms;
        let extent = terms.as_constant(size).map_or(String::new(), |size| format!(", which has {}", plural(size)));
        let at = terms.as_constant(offset).map_or(String::new(), |offset| format!(" at offset {}", offset as i64));
        let message = format!("{}{at} goes outside {name}{extent}", access.describe(terms.as_constant(bytes)));
        let (beyond, before) = (terms.binary(Sub, offset, size), terms.not(offset));
        let end = terms.binary(Add, beyond, bytes);
        let places = [(beyond, 1), (beyond, RED_ZONE), (end, RED_ZONE), (before, RED_ZONE), (beyond, MODEST_SIZE)];
        let is_modest = terms.binary_constant(Ult, size, MODEST_SIZE);
        let wish = |(distance, limit)| {
            let is_near = terms.binary_constant(Ult, distance, limit);
            terms.and(is_near, is_modest)
        };
        Complaint { message, wishes: places.into_iter().map(wish).chain([is_modest]).collect() }
    }

    /// Starts or ends the scope of a stack object.
    pub(crate) fn set_scope(&mut self, pointer: Value, life: Life) {
        let Value::Plain(address) = pointer else { return };
        let id = ObjectId::at(address);
        if self
            .state
            .memory
            .occupant(id)
            .is_some_and(|object| object.id == id && object.kind == Kind::Stack && object.life != Life::Ended)
        {
            if self.state.has_threads() {
                self.watch_whole(id);
            }
            let object = self.state.memory.object_mut(id);
            (object.life, object.contents) = (life, Contents::default());
        }
    }
}

impl super::Memory {
    /// The object and the offset of an access that needs no check and no look at symbolic writes.
    #[inline(always)]
    pub fn directly(&self, pointer: Value, bytes: u64) -> Option<(&super::Object, u64)> {
        let Value::Plain(address) = pointer else { return None };
        let (id, offset) = (ObjectId::at(address), address as u32 as u64);
        let object = self.occupant(id)?;
        (object.surely_holds(id, offset, bytes) && object.contents.writes.is_empty()).then_some((object, offset))
    }
}
