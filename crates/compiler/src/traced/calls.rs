//! Carries labels across calls and returns, through the thread's frame.

use super::Tracer;
use crate::{
    bodies::EFFECT_ATTRIBUTES,
    llvm::{Function, IntPredicate, Opcode, Type, TypeKind, Value},
};
use std::mem::offset_of;
use unmaze_abi::{
    hooks::{Frame, Hook, JUMP_IDENTITY, MAX_BY_VALUE, MAX_CALL_LABELS, Signature},
    table::StableHash,
    trace::LossCause,
};

const LONG_JUMPS: [&str; 4] = ["longjmp", "_longjmp", "siglongjmp", "__longjmp_chk"];
/// The sanitizers' reporting functions, which the front end calls.
const REPORTER_PREFIXES: [&str; 2] = ["__ubsan_", "__sanitizer_"];

impl Tracer<'_> {
    pub(super) fn field(&self, offset: usize) -> Value {
        self.main.offset(self.frame, offset as u64)
    }

    fn label_field(&self, index: usize) -> Value {
        self.field(offset_of!(Frame, labels) + 4 * index)
    }

    fn by_value_field(&self, index: usize) -> Value {
        self.field(offset_of!(Frame, by_value) + 8 * index)
    }

    fn signature(&mut self, ty: Type) -> Signature {
        Signature::new(&self.layouts.widths(&[ty.result()]), &self.layouts.widths(&ty.parameters()))
    }

    fn identity(&mut self, function: Value, ty: Type) -> Value {
        let offset = self.signature(ty).identity(0);
        // As a constant, this sum would be folded into a relocation that cannot hold it.
        self.main.binary(Opcode::LLVMAdd, self.main.freeze(self.main.bits(function)), self.runtime.number(offset))
    }

    fn own_identity(&mut self) -> Value {
        self.identity(self.copies.original.0, self.copies.original.ty())
    }

    /// Reads `count` labels from the frame, from the one at `first` on.
    fn read_labels(&self, first: usize, count: usize) -> Vec<Value> {
        let read = |index| match index {
            ..MAX_CALL_LABELS => self.main.load(self.concrete.ty(), self.label_field(index)),
            _ => self.concrete,
        };
        (first..first + count).map(read).collect()
    }

    fn write_labels(&self, labels: &[Value]) {
        for (index, &label) in labels.iter().enumerate().take(MAX_CALL_LABELS) {
            self.main.store(label, self.label_field(index));
        }
    }

    /// Receives the parameters' labels, before `start`.
    pub(super) fn enter(&mut self, start: Value) {
        let function = self.copies.traced;
        self.main.before(start);
        let identity = self.own_identity();
        let expected = self.layouts.widths(&function.ty().parameters()).len().min(MAX_CALL_LABELS);
        self.frame = self.runtime.call(&self.main, Hook::Enter, &[identity, self.runtime.number(expected as u64)]);
        self.context = self.main.load(self.concrete.ty(), self.field(offset_of!(Frame, context)));
        let (mut first, mut by_value) = (0, 0);
        for (index, parameter) in function.parameters().into_iter().enumerate() {
            let count = self.layouts.of(parameter.ty()).len();
            if let Some(structure) = function.by_value_parameter(index) {
                let pointer = self.module.pointer();
                let source = if by_value < MAX_BY_VALUE {
                    self.main.load(pointer, self.by_value_field(by_value))
                } else {
                    pointer.zero()
                };
                self.copy_labels(parameter, source, self.module.size_of(structure));
                by_value += 1;
            } else if parameter.users().next().is_some() {
                self.set_labels(parameter, self.read_labels(first, count));
            }
            first += count;
        }
        self.receive_variadic();
    }

    pub(super) fn follow_return(&mut self) {
        let exit = self.current;
        // Nothing may come between a required tail call and its return.
        if self.copies.forwards_results && exit.block().instructions().into_iter().any(Value::is_required_tail_call) {
            return;
        }
        self.close_group(exit);
        let labels = exit.operands().next().map(|value| self.labels_of(value)).unwrap_or_default();
        self.main.before(exit);
        self.write_labels(&labels);
        let identity = self.own_identity();
        self.main.store(identity, self.field(offset_of!(Frame, returner)));
    }

    pub(super) fn follow_call(&mut self, next: Option<Value>) {
        let (call, callee) = (self.current, self.current.callee());
        let name = callee.as_function().map(Function::name).unwrap_or_default();
        if let Some(intrinsic) = name.strip_prefix("llvm.") {
            return self.follow_intrinsic(intrinsic, next);
        }
        if let Some((template, constraints)) = callee.as_assembly() {
            return self.follow_assembly(&template, &constraints, next.is_some());
        }
        if REPORTER_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) {
            return self.close_group(call);
        }
        self.close_group(call);
        EFFECT_ATTRIBUTES.iter().for_each(|attribute| call.remove_call_attribute(attribute));
        self.main.before(call);
        let after = next.unwrap_or_else(|| call.successor(0).start());
        match call.arguments().as_slice() {
            &[_, value] if LONG_JUMPS.contains(&name.as_str()) => self.follow_long_jump(value),
            _ if call.call_has_attribute("returns_twice") => self.follow_jump_target(after),
            _ => self.follow_ordinary_call(after),
        }
    }

    fn follow_ordinary_call(&mut self, after: Value) {
        let (call, callee, ty) = (self.current, self.current.callee(), self.current.called_type());
        let arguments = call.arguments();
        let fixed = ty.parameters().len();
        self.pass_variadic(&arguments, fixed);
        let labels: Vec<Value> = arguments[..fixed].iter().flat_map(|&argument| self.labels_of(argument)).collect();
        self.main.before(call);
        self.write_labels(&labels);
        let by_value = (0..fixed).filter(|&index| call.by_value_argument(index).is_some());
        for (slot, index) in by_value.enumerate().take(MAX_BY_VALUE) {
            self.main.store(arguments[index], self.by_value_field(slot));
        }
        let context = self.callee_context();
        self.main.store(context, self.field(offset_of!(Frame, context)));

        // An ifunc's address is not that of the code that runs, and taking it can crash LLVM's LTO.
        let address = if callee.is_resolved_function() { self.module.pointer().zero() } else { callee };
        let identity = self.identity(address, ty);
        let direct = self.bodies.direct_target(call, self.copies);
        if direct.is_some() {
            self.main.store(identity, self.field(offset_of!(Frame, callee)));
        } else {
            let signature = self.signature(ty).0;
            let chosen = self.runtime.call(&self.main, Hook::Call, &[address, self.runtime.number(signature)]);
            call.set_callee(if address == callee { chosen } else { callee });
        }
        if call.is_required_tail_call() || after.is(Opcode::LLVMUnreachable) {
            return;
        }

        let results = if call.users().next().is_some() { self.layouts.of(call.ty()).len() } else { 0 };
        if direct.is_some_and(|target| !target.forwards_results) {
            self.main.before(after);
            return self.set_labels(call, self.read_labels(0, results));
        }
        let all_labels: Vec<Value> = arguments.iter().flat_map(|&argument| self.labels_of(argument)).collect();
        let any = self.union(&self.main, &all_labels);
        let mut pointers =
            arguments.iter().copied().filter(|argument| argument.ty().is_flat_pointer() && !argument.is_constant());
        let [first, second] = [(); 2].map(|()| pointers.next().unwrap_or(self.module.pointer().zero()));
        let mask =
            self.runtime.call(self.main.before(after).locate_at(call), Hook::Returned, &[identity, any, first, second]);
        let labels =
            self.read_labels(0, results).into_iter().map(|label| self.main.binary(Opcode::LLVMAnd, label, mask));
        self.set_labels(call, labels.collect());
    }

    /// Mixes this call into the context by exclusive or, so that recursion folds.
    fn callee_context(&mut self) -> Value {
        let mut hash = StableHash::default();
        hash.bytes(self.copies.original.name().as_bytes());
        hash.number(self.calls_seen);
        self.calls_seen += 1;
        self.main.binary(Opcode::LLVMXor, self.context, self.concrete.ty().constant(hash.finish() >> 48))
    }

    fn follow_long_jump(&mut self, value: Value) {
        // `setjmp` gives 1 in place of 0.
        let label =
            self.main.select(self.main.is_not_zero(self.main.bits(value)), self.label_of(value, 0), self.concrete);
        self.write_labels(&[label]);
        self.main.store(self.runtime.number(JUMP_IDENTITY), self.field(offset_of!(Frame, returner)));
    }

    fn follow_jump_target(&mut self, after: Value) {
        let returner = self.field(offset_of!(Frame, returner));
        self.main.store(self.runtime.number(0u8), returner);
        if self.current.ty() != self.module.int(32) {
            return;
        }
        let from = self.main.before(after).load(self.module.int(64), returner);
        let jumped = self.main.compare(IntPredicate::LLVMIntEQ, from, self.runtime.number(JUMP_IDENTITY));
        let label = self.main.select(jumped, self.read_labels(0, 1)[0], self.concrete);
        self.set_labels(self.current, vec![label]);
    }

    /// An empty statement leaves each output that is tied to an input as it was.
    fn follow_assembly(&mut self, template: &str, constraints: &str, falls_through: bool) {
        if !template.trim().is_empty() || !falls_through {
            return self.lose(LossCause::InlineAssembly);
        }
        let call = self.current;
        let mut labels = self.labels_of(call);
        let takes_argument = |constraint: &&str| !constraint.starts_with(['=', '~', '!']) || constraint.contains('*');
        let is_result = |constraint: &&str| constraint.starts_with('=') && !constraint.contains('*');
        for (constraint, argument) in constraints.split(',').filter(takes_argument).zip(call.arguments()) {
            let Ok(output) = constraint.parse::<usize>() else { continue };
            let field = constraints.split(',').take(output).filter(is_result).count() as u32;
            let is_tuple = call.ty().kind() == TypeKind::LLVMStructTypeKind;
            let (path, ty) = if is_tuple { (vec![field], call.ty().member(field)) } else { (Vec::new(), call.ty()) };
            if ty == argument.ty() {
                let place = self.layouts.within(call.ty(), &path);
                labels.splice(place, self.labels_of(argument));
            }
        }
        self.set_labels(call, labels);
    }
}
