//! The functions that the executor has itself, by name.

mod checks;
mod heap;
mod mathematics;
mod verification;

use crate::{
    End, Executor, Reason,
    faults::ASSERTION,
    memory::{Access, Life, MAX_WINDOW, ObjectId},
    outcome::Flow,
    story::Output,
    threads,
    value::Value,
};
use unmaze_ir::{SymbolId, names};
use unmaze_term::BinaryOp;

/// `(status)`: the program's end.
pub const END: &str = "__unmaze_end";
/// `() -> count, arguments, environment`
pub const ARGUMENTS: &str = "__unmaze_arguments";
/// `() -> data, size`
pub const INPUT: &str = "__unmaze_input";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Builtin {
    Copy {
        may_overlap: bool,
    },
    Fill,
    Scope(Life),
    StackSave,
    StackRestore,
    Variadic,
    ThreadLocal,
    Unwind,
    Unwinding,
    SetJump,
    LongJump,
    Exit,
    End,
    Abort,
    ReachError,
    /// A fault of this kind, with a message first among the arguments.
    Fail(&'static str),
    /// For the models.
    Arguments,
    Enter,
    Input,
    InputIsFile,
    Write,
    Example,
    IsSymbolic,
    Each,
    Fix,
    ResultIsUsed,
    Room,
    CanRead,
    Choose,
    Fault,
    Unsupported,
    Check(checks::Check),
    Heap(heap::Operation),
    Mathematics(mathematics::Function),
    Verification(verification::Request),
    Thread(threads::Operation),
}

/// Whether a program needs no definition of this function.
pub fn is_builtin(name: &str) -> bool {
    find(name).is_some()
}

pub fn find(name: &str) -> Option<Builtin> {
    use Builtin::*;
    Some(match name {
        names::COPY | "memcpy" => Copy { may_overlap: false },
        names::MOVE | "memmove" => Copy { may_overlap: true },
        names::FILL | "memset" => Fill,
        names::SCOPE_BEGIN => Scope(Life::Live),
        names::SCOPE_END => Scope(Life::OutOfScope),
        names::STACK_SAVE => StackSave,
        names::STACK_RESTORE => StackRestore,
        names::VARIADIC => Variadic,
        names::THREAD_LOCAL => ThreadLocal,
        names::UNWIND => Unwind,
        names::UNWINDING => Unwinding,
        "setjmp" | "_setjmp" | "__sigsetjmp" => SetJump,
        "longjmp" | "_longjmp" | "siglongjmp" | "__longjmp_chk" => LongJump,
        "exit" => Exit,
        END | "_exit" | "_Exit" | "klee_silent_exit" => End,
        "abort" | "klee_abort" | names::TRAP => Abort,
        "reach_error" | "__VERIFIER_error" => ReachError,
        "__assert_fail" | "__assert" => Fail(ASSERTION),
        ARGUMENTS => Arguments,
        crate::entry::ENTER => Enter,
        INPUT => Input,
        "__unmaze_input_is_file" => InputIsFile,
        "__unmaze_write" => Write,
        "__unmaze_example" => Example,
        "__unmaze_is_symbolic" | "klee_is_symbolic" => IsSymbolic,
        "__unmaze_each" => Each,
        "__unmaze_fix" => Fix,
        "__unmaze_result_is_used" => ResultIsUsed,
        "__unmaze_room" => Room,
        "__unmaze_can_read" => CanRead,
        "__unmaze_choose" => Choose,
        "__unmaze_fault" => Fault,
        "__unmaze_unsupported" => Unsupported,
        _ => {
            return (checks::find(name).map(Check))
                .or_else(|| threads::find(name).map(Thread))
                .or_else(|| heap::find(name).map(Heap))
                .or_else(|| mathematics::find(name).map(Mathematics))
                .or_else(|| verification::find(name).map(Verification));
        }
    })
}

impl Builtin {
    /// Verification tasks define `reach_error` as they please, and it is an error all the same.
    pub fn replaces_definition(self) -> bool {
        self == Self::ReachError
    }
}

impl Executor<'_> {
    pub(crate) fn call_builtin(&mut self, builtin: Builtin, symbol: SymbolId, given: &[Value]) -> Flow {
        use Builtin::*;
        let [a, b, c] =
            [0, 1, 2].map(|index| if index < given.len() { self.nth(given, index, 64) } else { Value::ZERO });
        let result = match builtin {
            Copy { may_overlap } => self.copy(a, b, c, may_overlap).map(|()| a)?,
            Fill => {
                let byte = self.nth(given, 1, 8);
                self.fill(a, byte, c).map(|()| a)?
            }
            Scope(life) => {
                self.set_scope(a, life);
                a
            }
            StackSave => Value::Plain(self.state.frame.objects.len() as u64),
            StackRestore => {
                let kept = self.each_value(a)?;
                self.restore_stack(kept);
                a
            }
            Variadic => Value::Plain(self.state.frame.variadic),
            ThreadLocal => self.thread_local(a)?,
            Thread(operation) => self.thread_builtin(operation, [a, b, c])?,
            Unwind => return self.unwind(a),
            Unwinding => self.state.carried.unwrap_or(Value::ZERO),
            SetJump => self.set_jump(a).map(|()| Value::ZERO)?,
            LongJump => {
                let result = self.nth(given, 1, 32);
                return self.long_jump(a, result);
            }
            Exit => return self.enter_function(self.code.scaffold.finish, given, 0),
            End => return Err(self.end(given)),
            Abort if !self.code.abort_is_bug => return Err(crate::End::Excluded),
            Abort => return Err(self.fail("abort", "the program aborts")),
            ReachError => {
                return Err(self.fail(ASSERTION, format!("`{}` is called", self.code.module.symbol(symbol).name)));
            }
            Fail(kind) => {
                let condition = self.load_text(a);
                return Err(self.fail(kind, format!("`{condition}` does not hold")));
            }
            Arguments => return self.command_line().map(|results| self.finish_call(&results)),
            Input => return self.input().map(|results| self.finish_call(&results)),
            Enter if self.code.entry.is_some() => return self.enter_entry(),
            Enter => return Err(self.absent(symbol)),
            InputIsFile => Value::Plain(self.input_is_file().into()),
            Write => self.write_output(a, b, c).map(|()| c)?,
            Example => {
                let bits = self.used_term(a, 64)?;
                Value::Plain(self.example_of(bits))
            }
            IsSymbolic => Value::Plain(matches!(a, Value::Rich(rich) if !self.terms.is_constant(rich.bits)).into()),
            Each => Value::Plain(self.each_value(a)?),
            Fix => Value::Plain(self.fix(a, "a library function")?),
            ResultIsUsed => {
                let call = self.state.callers.iter().next().and_then(|caller| self.call_of(caller));
                Value::Plain(call.is_some_and(|call| !call.results.is_empty()).into())
            }
            Room => self.room(a)?,
            CanRead => Value::Plain(self.can_read(a).into()),
            Choose => self.make_symbolic(a, b, None).map(|()| a)?,
            Fault => {
                let (kind, message) = (self.load_text(a), self.load_text(b));
                return Err(self.fail(&kind, message));
            }
            Unsupported => {
                let what = self.load_text(a);
                return Err(self.cut(Reason::Unsupported, what));
            }
            Check(check) => self.failed_check(check, symbol, [a, b, c]).map(|()| a)?,
            Heap(operation) => self.heap(operation, [a, b, c])?,
            Mathematics(function) => self.mathematics(function, symbol, given)?,
            Verification(request) => self.verification(request, symbol, [a, b, c])?,
        };
        self.finish_call(&[result]);
        Ok(())
    }

    fn end(&mut self, given: &[Value]) -> End {
        let status = self.nth(given, 0, 32);
        match self.used(status) {
            Ok(status) => self.state.carried = Some(status),
            Err(end) => return end,
        }
        End::Exited
    }

    /// Of a symbolic size, the example's is recorded.
    fn write_output(&mut self, stream: Value, from: Value, size: Value) -> Flow {
        let size = self.used_term(size, 64)?;
        let is_empty = self.terms.binary_constant(BinaryOp::Eq, size, 0);
        if self.must_hold(is_empty) {
            return Ok(());
        }
        let (id, start) = self.locate(from, size, Access::Read)?;
        if self.options.keeps_story {
            let (stream, start, size) = (self.load_text(stream), self.example_of(start), self.example_of(size));
            let byte = |at| {
                let offset = self.terms.constant(at, 64);
                self.read_at(id, offset, 1)
            };
            let bytes = (start..start + size).map(byte).collect();
            self.state.output.push(Output { stream, bytes });
        }
        Ok(())
    }

    /// Whether a byte is there and defined for every input of the path. This neither forks nor faults.
    fn can_read(&mut self, pointer: Value) -> bool {
        let (id, offset) = match pointer {
            Value::Plain(address) => (ObjectId::at(address), self.terms.constant(address as u32 as u64, 64)),
            Value::Rich(rich) if rich.is_defined() && rich.object != ObjectId::UNKNOWN => {
                (rich.object, self.terms.binary_constant(BinaryOp::Sub, rich.bits, rich.object.address()))
            }
            Value::Rich(_) => return false,
        };
        let Some(object) = self.state.memory.live(id) else { return false };
        let size = object.size_term(&mut self.terms);
        let is_inside = self.terms.binary(BinaryOp::Ult, offset, size);
        let may_fork = !self.terms.is_constant(offset) && self.most_bytes(id) > MAX_WINDOW;
        if may_fork || !self.holds_for_good(is_inside) {
            return false;
        }
        let undefined = self.read_at(id, offset, 1).rich(&mut self.terms, 8).has_undefined(&mut self.terms);
        let is_defined = self.terms.not(undefined);
        self.holds_for_good(is_defined)
    }

    /// The bytes from a pointer to the end of its object: none if it is in none.
    fn room(&mut self, pointer: Value) -> Flow<Value> {
        let (id, offset) = self.split(pointer)?;
        let Some(object) = self.state.memory.live(id) else { return Ok(Value::ZERO) };
        let terms = &mut self.terms;
        let (size, none) = (object.size_term(terms), terms.constant(0, 64));
        let (is_inside, rest) = (terms.binary(BinaryOp::Ule, offset, size), terms.binary(BinaryOp::Sub, size, offset));
        let room = terms.ite(is_inside, rest, none);
        Ok(Value::of(terms, room))
    }
}
