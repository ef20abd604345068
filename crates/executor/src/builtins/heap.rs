//! `malloc` and its kin. Allocation does not fail.

use crate::{
    Executor,
    memory::{Kind, Life, ObjectId},
    outcome::Flow,
    value::Value,
};
use unmaze_term::BinaryOp::*;

const INVALID_FREE: &str = "invalid-free";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    Allocate,
    /// Every object is aligned to 4 GiB.
    Aligned,
    AlignedInto,
    Zeroed,
    Resize,
    Free,
    Size,
}

pub fn find(name: &str) -> Option<Operation> {
    Some(match name {
        "malloc" | "valloc" | "_Znwm" | "_Znam" => Operation::Allocate,
        "aligned_alloc" | "memalign" => Operation::Aligned,
        "posix_memalign" => Operation::AlignedInto,
        "calloc" => Operation::Zeroed,
        "realloc" => Operation::Resize,
        "free" | "_ZdlPv" | "_ZdaPv" | "_ZdlPvm" | "_ZdaPvm" => Operation::Free,
        "malloc_usable_size" => Operation::Size,
        _ => return None,
    })
}

impl Executor<'_> {
    pub(super) fn heap(&mut self, operation: Operation, [a, b, c]: [Value; 3]) -> Flow<Value> {
        match operation {
            Operation::Allocate => self.new_block(a, None),
            Operation::Aligned => self.new_block(b, None),
            Operation::AlignedInto => {
                let size = self.used(c)?;
                // This makes the decisions that the store needs, before anything is allocated.
                self.store(a, 8, Value::ZERO)?;
                let block = self.new_block(size, None)?;
                self.store(a, 8, block).map(|()| Value::ZERO)
            }
            Operation::Zeroed => {
                let (count, each) = (self.used_term(a, 64)?, self.used_term(b, 64)?);
                let wraps = self.ranges.overflow(&mut self.terms, Mul, false, count, each);
                let size = self.terms.binary(Mul, count, each);
                if self.decide(wraps) { Ok(Value::ZERO) } else { self.new_block(Value::of(&self.terms, size), Some(0)) }
            }
            Operation::Resize => self.resize(a, b),
            Operation::Free => {
                self.block_at(a)?.into_iter().for_each(|block| self.release(block));
                Ok(Value::ZERO)
            }
            Operation::Size => {
                let size = self.block_at(a)?.map(|block| self.state.memory.object(block).size_term(&mut self.terms));
                Ok(size.map_or(Value::ZERO, |size| Value::of(&self.terms, size)))
            }
        }
    }

    fn new_block(&mut self, size: Value, fill: Option<u8>) -> Flow<Value> {
        Ok(Value::Plain(self.allocate(Kind::Heap, size, fill)?.address()))
    }

    /// The live block that starts at `pointer`, unless that is null.
    fn block_at(&mut self, pointer: Value) -> Flow<Option<ObjectId>> {
        let (id, offset) = self.split(pointer)?;
        let occupant = self.state.memory.occupant(id).filter(|object| object.kind == Kind::Heap && id.0 <= object.id.0);
        let is_live = occupant.map(|object| object.id == id && object.life == Life::Live);
        if is_live.is_none() && id != ObjectId::NULL {
            return Err(self.fail(INVALID_FREE, "what is freed was not allocated on the heap"));
        }
        let is_start = self.terms.binary_constant(Eq, offset, 0);
        self.require(is_start, INVALID_FREE, |_| "what is freed is not the start of a block".into())?;
        if is_live == Some(false) {
            return Err(self.fail("double-free", "what is freed was freed before"));
        }
        Ok(is_live.map(|_| id))
    }

    fn resize(&mut self, pointer: Value, size: Value) -> Flow<Value> {
        let new_size = self.used_term(size, 64)?;
        let Some(old) = self.block_at(pointer)? else { return self.new_block(size, None) };
        let is_empty = self.terms.binary_constant(Eq, new_size, 0);
        let mut block = Value::ZERO;
        if !self.decide(is_empty) {
            let old_size = self.state.memory.object(old).size_term(&mut self.terms);
            let shrinks = self.terms.binary(Ult, new_size, old_size);
            // Nothing was written past the end of a block that started undefined, so what it gains is undefined too.
            let keeps_all = self.state.memory.object(old).contents.fill.is_none() && !self.decide(shrinks);
            let kept = self.terms.ite(shrinks, new_size, old_size);
            let kept = (!keeps_all).then(|| self.each(kept));
            let new = self.allocate(Kind::Heap, Value::of(&self.terms, new_size), None)?;
            block = Value::Plain(new.address());
            match kept {
                Some(kept) => self.copy(block, Value::Plain(old.address()), Value::Plain(kept), true)?,
                None => self.state.memory.object_mut(new).contents = self.state.memory.object(old).contents.clone(),
            }
        }
        self.release(old);
        Ok(block)
    }
}
