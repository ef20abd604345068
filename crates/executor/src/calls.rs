//! Frames: calls, returns, and the jumps that leave several at once.

use crate::{
    Executor, Reason,
    faults::NULL_DEREFERENCE,
    memory::{Kind, ObjectId},
    outcome::Flow,
    state::Frame,
    value::Value,
};
use smallvec::SmallVec;
use unmaze_ir::{BlockId, Call, Definition, Op, Operand, SymbolId};

/// The usual size of a native stack.
const STACK_BYTES: u64 = 8 << 20;
/// That holds fewer.
const MAX_FRAMES: usize = 1 << 19;

pub type Values = SmallVec<[Value; 6]>;

impl<'a> Executor<'a> {
    pub(crate) fn new_frame(&self, function: SymbolId) -> Frame {
        let registers = vec![Value::ZERO; self.code.function(function).registers.len()];
        Frame { function, registers, ..Frame::default() }
    }

    /// The call that a frame is making.
    pub(crate) fn call_of(&self, frame: &Frame) -> Option<&'a Call> {
        match &self.code.function(frame.function).block(frame.block).instructions.get(frame.at as usize)?.op {
            Op::Call(call) => Some(call),
            _ => None,
        }
    }

    pub(crate) fn call(&mut self, call: &Call) -> Flow {
        let callee = self.callee(self.read(call.callee))?;
        let arguments: Values = call.arguments.iter().map(|&argument| self.read(argument)).collect();
        if let Some(builtin) = self.code.layouts[callee.index()].builtin {
            return self.call_builtin(builtin, callee, &arguments);
        }
        if let Some(shape) = self.stub_shape(callee) {
            return self.call_stub(callee, shape);
        }
        let variadic = call.variadic.map_or(Ok(0), |area| self.each_value(self.read(area)))?;
        self.enter_function(callee, &arguments, variadic)
    }

    fn callee(&mut self, pointer: Value) -> Flow<SymbolId> {
        let address = match self.used(pointer)? {
            Value::Plain(address) => address,
            Value::Rich(rich) => {
                self.object_under(rich)?;
                self.each(rich.bits)
            }
        };
        let object = ObjectId::at(address);
        match self.code.symbol_of(object).filter(|_| address == object.address()) {
            Some(symbol) => Ok(symbol),
            None if address == 0 => Err(self.fail(NULL_DEREFERENCE, "a call through a null pointer")),
            None => Err(self.fail("invalid-call", "a call of an address that is no function's")),
        }
    }

    pub(crate) fn enter_function(&mut self, callee: SymbolId, arguments: &[Value], variadic: u64) -> Flow {
        let symbol = self.code.module.symbol(callee);
        let function = match &symbol.definition {
            Definition::Function(_) if self.state.callers.len() >= MAX_FRAMES => {
                return Err(self.cut(Reason::Depth, format!("calls are nested over {MAX_FRAMES} deep")));
            }
            Definition::Function(function) => function,
            Definition::Variable(_) => return Err(self.fail("invalid-call", "a call of a variable")),
            _ => return Err(self.absent(callee)),
        };
        let mut frame = Frame { variadic, stack_bytes: self.state.frame.stack_bytes, ..self.new_frame(callee) };
        for (index, &width) in function.registers[..function.parameters as usize].iter().enumerate() {
            frame.registers[index] = self.nth(arguments, index, width.into());
        }
        let caller = std::mem::replace(&mut self.state.frame, frame);
        self.state.callers.push(caller);
        Ok(())
    }

    /// Ends a path that uses a symbol for which we have nothing.
    pub(crate) fn absent(&mut self, id: SymbolId) -> crate::End {
        let symbol = self.code.module.symbol(id);
        match symbol.definition {
            Definition::Unsupported(what) => {
                self.cut(Reason::Unsupported, format!("`{}`: {}", symbol.name, self.code.module.text(what)))
            }
            _ => self.cut(Reason::NoModel, format!("`{}` has no definition and no model", symbol.name)),
        }
    }

    /// One of the values that a call passes or gives back, as its receiver takes it.
    #[inline]
    pub(crate) fn nth(&mut self, values: &[Value], index: usize, width: u32) -> Value {
        match values.get(index) {
            Some(value) => value.fitted(&mut self.terms, width),
            None => Value::undefined(&mut self.terms, width),
        }
    }

    pub(crate) fn leave(&mut self, values: &[Operand]) {
        let values: Values = values.iter().map(|&value| self.read(value)).collect();
        self.pop_frame();
        self.finish_call(&values);
    }

    /// Says whether there was a caller to go back to.
    fn pop_frame(&mut self) -> bool {
        let Some(caller) = self.state.callers.pop() else { return false };
        for object in std::mem::replace(&mut self.state.frame, caller).objects {
            self.release(object);
        }
        true
    }

    /// Gives the running frame the results of its call.
    #[inline]
    pub(crate) fn finish_call(&mut self, values: &[Value]) {
        let function = self.code.function(self.state.frame.function);
        for (index, &to) in self.call_of(&self.state.frame).iter().flat_map(|call| &call.results).enumerate() {
            let value = self.nth(values, index, function.registers[to.index()].into());
            self.assign(to, value);
        }
        self.state.frame.at += 1;
    }

    pub(crate) fn allocate_on_stack(&mut self, size: Value) -> Flow<Value> {
        let room = STACK_BYTES.saturating_sub(self.state.frame.stack_bytes);
        if !matches!(size, Value::Plain(size) if size <= room) {
            let size = self.used_term(size, 64)?;
            let fits = self.terms.binary_constant(unmaze_term::BinaryOp::Ule, size, room);
            self.bound(fits, "the stack can grow past 8 MiB")?;
        }
        let object = self.allocate(Kind::Stack, size, None)?;
        self.state.frame.stack_bytes += self.state.memory.object(object).size;
        self.state.frame.objects.push(object);
        Ok(Value::Plain(object.address()))
    }

    /// Ends all but the first `kept` objects of the running frame.
    pub(crate) fn restore_stack(&mut self, kept: u64) {
        while let Some(object) =
            (self.state.frame.objects.len() as u64 > kept).then(|| self.state.frame.objects.pop()).flatten()
        {
            let frame = &mut self.state.frame;
            frame.stack_bytes = frame.stack_bytes.saturating_sub(self.state.memory.object(object).size);
            self.release(object);
        }
    }

    pub(crate) fn unwind(&mut self, exception: Value) -> Flow {
        let landing = |(depth, frame)| Some((depth, self.call_of(frame)?.on_unwind?));
        let Some((depth, block)) = self.state.callers.iter().enumerate().find_map(landing) else {
            return Err(self.fail("uncaught-exception", "nothing catches an exception"));
        };
        for _ in 0..=depth {
            self.pop_frame();
        }
        self.state.carried = Some(exception);
        self.state.enter(block);
        Ok(())
    }

    /// Writes where the running frame is into a `jmp_buf`.
    pub(crate) fn set_jump(&mut self, buffer: Value) -> Flow {
        let frame = &self.state.frame;
        let words = [self.state.callers.len() as u32, frame.function.0, frame.block.0, frame.at];
        let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        let bits = self.terms.constant_from_bytes(&bytes, 128);
        self.store(buffer, 16, Value::of(&self.terms, bits))
    }

    pub(crate) fn long_jump(&mut self, buffer: Value, result: Value) -> Flow {
        let (saved, mut words) = (self.load(buffer, 16)?, [0; 4]);
        let saved = self.used_term(saved, 128)?;
        for (index, word) in (0..).zip(&mut words) {
            let part = self.terms.extract(saved, 32 * index, 32);
            *word = self.each(part) as u32;
        }
        let [callers, function, block, at] = words;
        let left = self.state.callers.len().checked_sub(callers as usize);
        let is_there = left.and_then(|left| self.state.frames().nth(left)).is_some_and(|frame| {
            let saved = Frame { function: frame.function, block: BlockId(block), at, ..Frame::default() };
            frame.function.0 == function
                && (block as usize) < self.code.function(frame.function).blocks.len()
                && self.call_of(&saved).is_some()
        });
        if !is_there {
            return Err(self.fail("use-after-return", "a `longjmp` to a function that has returned"));
        }
        let result = self.used_term(result, 32)?;
        let is_zero = self.terms.binary_constant(unmaze_term::BinaryOp::Eq, result, 0);
        let one = self.terms.constant(1, 32);
        let result = self.terms.ite(is_zero, one, result);
        while self.state.callers.len() > callers as usize {
            self.pop_frame();
        }
        (self.state.frame.block, self.state.frame.at) = (BlockId(block), at);
        self.finish_call(&[Value::of(&self.terms, result)]);
        Ok(())
    }
}
