//! Calls, and their variadic arguments.

use super::{Leaves, Lowered, function::Lowering};
use crate::llvm::Value;
use unmaze_abi::hooks::{INTEGER_SAVE_BYTES, REGISTER_SAVE_BYTES};
use unmaze_ir::{ADDRESS_WIDTH, BlockId, Call, Constant, Linkage, Op, Operand, Register, Width, names};

/// Each argument on the stack takes a multiple of this.
const SLOT_BYTES: u64 = 8;
pub const VA_LIST_BYTES: u64 = 24;

impl Lowering<'_> {
    fn call_by_name(&mut self, name: &str, arguments: &[Operand], results: Vec<Register>) {
        let callee = self.code.constant(Constant::Address(self.unit.declare(name, Linkage::Strong), 0));
        let call = Call { callee, arguments: arguments.into(), variadic: None, results, on_unwind: None };
        self.code.push(Op::Call(Box::new(call)));
    }

    /// Calls a builtin or a model that has no result.
    pub fn perform(&mut self, name: &str, arguments: &[Operand]) {
        self.call_by_name(name, arguments, Vec::new());
    }

    /// Calls one that has a result of `width` bits.
    pub fn ask(&mut self, name: &str, arguments: &[Operand], width: Width) -> Operand {
        let result = self.code.register(width);
        self.call_by_name(name, arguments, vec![result]);
        result.into()
    }

    /// Gives `body` a new object, which ends after it.
    pub fn with_scratch<T>(&mut self, bytes: u64, body: impl FnOnce(&mut Self, Operand) -> T) -> T {
        let mark = self.ask(names::STACK_SAVE, &[], ADDRESS_WIDTH);
        let scratch = self.code.allocate(bytes);
        let result = body(self, scratch);
        self.perform(names::STACK_RESTORE, &[mark]);
        result
    }

    pub fn call(&mut self, call: Value, on_unwind: Option<BlockId>) -> Lowered<Leaves> {
        let (target, given) = (call.callee(), call.arguments());
        if let Some((template, constraints)) = target.as_assembly() {
            return self.assembly(call, &template, &constraints);
        }
        if let Some(intrinsic) = target.as_function().filter(|callee| callee.name().starts_with("llvm.")) {
            return self.intrinsic(call, &intrinsic.name());
        }
        self.calls_setjmp |= call.call_has_attribute("returns_twice") || target.name().ends_with("setjmp");
        let (callee, arguments) = (self.pointer(target)?, self.leaves_of_all(&given)?);
        let results = self.registers_for(call.ty())?;
        let leaves = results.iter().copied().map(Operand::from).collect();
        let emit = |this: &mut Self, variadic| {
            this.code.push(Op::Call(Box::new(Call { callee, arguments, variadic, results, on_unwind })));
        };
        let (places, bytes) = self.lay_out_variadic(call, &given);
        if !places.is_empty() {
            self.with_scratch(bytes, |this, area| {
                places.into_iter().try_for_each(|(index, offset)| this.pass(call, index, area, offset))?;
                emit(this, Some(area));
                Ok(())
            })?;
        } else {
            // A thunk passes on the variadic arguments that it got.
            let forwards = call.is_required_tail_call() && self.source.ty().is_variadic();
            let variadic = forwards.then(|| self.ask(names::VARIADIC, &[], ADDRESS_WIDTH));
            emit(self, variadic);
        }
        Ok(leaves)
    }

    /// The index of each variadic argument with its offset on the stack, and the bytes that they take.
    fn lay_out_variadic(&self, call: Value, arguments: &[Value]) -> (Vec<(usize, u64)>, u64) {
        let (layout, mut places, mut end) = (self.unit.source, Vec::new(), 0u64);
        for (index, argument) in arguments.iter().enumerate().skip(call.called_type().parameters().len()) {
            let (ty, alignment) =
                call.by_value_argument(index).unwrap_or((argument.ty(), layout.alignment_of(argument.ty())));
            let start = end.next_multiple_of(alignment.max(SLOT_BYTES));
            places.push((index, start));
            end = start + layout.size_of(ty).next_multiple_of(SLOT_BYTES);
        }
        (places, end)
    }

    fn pass(&mut self, call: Value, index: usize, area: Operand, offset: u64) -> Lowered<()> {
        let (argument, slot) = (call.operand(index as u32), self.code.advance(area, offset));
        let leaves = self.leaves(argument)?;
        let Some((structure, _)) = call.by_value_argument(index) else {
            return self.write(slot, argument.ty(), &leaves, None);
        };
        let size = self.code.word(self.unit.source.size_of(structure));
        self.perform(names::COPY, &[slot, leaves[0], size]);
        Ok(())
    }

    /// The list says that the registers are used up, so clang's `va_arg` reads every argument from the stack.
    pub fn start_variadic(&mut self, list: Operand) {
        let used_up = self.code.word((REGISTER_SAVE_BYTES as u64) << 32 | INTEGER_SAVE_BYTES as u64);
        let fields = [used_up, self.ask(names::VARIADIC, &[], ADDRESS_WIDTH), self.code.word(0)];
        for (value, index) in fields.into_iter().zip(0..) {
            let address = self.code.advance(list, index * SLOT_BYTES);
            self.code.push(Op::Store { address, value, width: ADDRESS_WIDTH, order: None });
        }
    }
}
