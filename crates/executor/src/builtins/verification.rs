//! The functions that programs written for KLEE and for SV-COMP call.

use crate::{Executor, faults::ASSERTION, outcome::Flow, value::Value};
use unmaze_ir::SymbolId;
use unmaze_term::BinaryOp::*;

const ANY_PREFIX: &str = "__VERIFIER_nondet_";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Request {
    MakeSymbolic,
    /// A number of this many bytes.
    Any(u8),
    AnyTruth,
    NamedInteger,
    Range,
    Assume,
    Assert,
    Report,
    /// One value of the argument, which has this width.
    Value(u8),
    /// It only informs KLEE's user, or steers its search.
    Ignored,
}

pub fn find(name: &str) -> Option<Request> {
    Some(match name {
        "klee_make_symbolic" => Request::MakeSymbolic,
        "klee_int" => Request::NamedInteger,
        "klee_range" => Request::Range,
        "klee_assume" | "__VERIFIER_assume" => Request::Assume,
        "__VERIFIER_assert" => Request::Assert,
        "klee_report_error" => Request::Report,
        "klee_get_value_i32" | "klee_get_valuef" => Request::Value(32),
        "klee_get_value_i64" | "klee_get_valuel" | "klee_get_valuell" | "klee_get_valued" => Request::Value(64),
        "klee_warning" | "klee_warning_once" | "klee_print_expr" | "klee_print_range" | "klee_prefer_cex"
        | "klee_stack_trace" | "klee_open_merge" | "klee_close_merge" => Request::Ignored,
        _ => match name.strip_prefix(ANY_PREFIX)? {
            "bool" | "_Bool" => Request::AnyTruth,
            "char" | "uchar" | "u8" => Request::Any(1),
            "short" | "ushort" | "u16" => Request::Any(2),
            "int" | "uint" | "unsigned" | "u32" | "float" => Request::Any(4),
            "long" | "ulong" | "longlong" | "ulonglong" | "u64" | "double" | "size_t" | "loff_t" | "sector_t"
            | "pthread_t" => Request::Any(8),
            "int128" | "uint128" => Request::Any(16),
            _ => return None,
        },
    })
}

impl Executor<'_> {
    pub(super) fn verification(&mut self, request: Request, symbol: SymbolId, [a, b, c]: [Value; 3]) -> Flow<Value> {
        let own_name = self.code.module.symbol(symbol).name.trim_start_matches(ANY_PREFIX);
        let result = match request {
            Request::MakeSymbolic => {
                let name = self.load_text(c);
                return self.make_symbolic(a, b, Some(name)).map(|()| a);
            }
            Request::Any(bytes) => self.any_number(own_name.into(), bytes.into(), None)?,
            Request::AnyTruth => self.any_number(own_name.into(), 1, Some(1))?,
            Request::NamedInteger => {
                let name = self.load_text(a);
                self.any_number(name, 4, None)?
            }
            Request::Range => return self.any_in_range(a, b, c),
            Request::Assume | Request::Assert => {
                let condition = self.used_term(a, 64)?;
                let holds = self.terms.binary_constant(Ne, condition, 0);
                match request {
                    Request::Assume => self.assume(holds)?,
                    _ => self.require(holds, ASSERTION, |_| "an assertion does not hold".into())?,
                }
                holds
            }
            Request::Report => {
                let message = self.load_text(c);
                return Err(self.fail(ASSERTION, message));
            }
            Request::Value(width) => {
                let value = a.fitted(&mut self.terms, width.into());
                return self.fix(value, &format!("`{own_name}`")).map(Value::Plain);
            }
            Request::Ignored => return Ok(a),
        };
        Ok(Value::of(&self.terms, result))
    }

    /// An `int` from `start` up to but not including `end`.
    fn any_in_range(&mut self, start: Value, end: Value, name: Value) -> Flow<Value> {
        let [start, end] = [start, end].map(|bound| bound.fitted(&mut self.terms, 32));
        let (start, end, name) = (self.used_term(start, 32)?, self.used_term(end, 32)?, self.load_text(name));
        let is_some = self.terms.binary(Slt, start, end);
        self.assume(is_some)?;
        let (first, lowest) = (unmaze_term::Var(self.state.path.vars), self.example_of(start) as u32);
        let number = self.any_number(name, 4, None)?;
        let bounds = (self.terms.binary(Sle, start, number), self.terms.binary(Slt, number, end));
        let is_in_range = self.terms.and(bounds.0, bounds.1);
        if !self.holds(is_in_range) {
            if self.state.is_following() {
                return Err(crate::End::Excluded);
            }
            (first.0..)
                .zip(lowest.to_le_bytes())
                .for_each(|(var, byte)| self.state.path.set(unmaze_term::Var(var), byte));
        }
        self.keep_only(is_in_range);
        Ok(Value::of(&self.terms, number))
    }
}
