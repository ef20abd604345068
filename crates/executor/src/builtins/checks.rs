//! What the checks of `-fsanitize=undefined` call when they fail.

use crate::{
    Executor,
    faults::{
        DIVISION_BY_ZERO, NULL_DEREFERENCE, OUT_OF_BOUNDS, OVER_WIDE_SHIFT, SIGNED_OVERFLOW, UNDEFINED_BEHAVIOUR,
    },
    outcome::Flow,
    value::Value,
};
use unmaze_ir::{SymbolId, names};
use unmaze_term::BinaryOp;

const PREFIX: &str = "__ubsan_handle_";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Check {
    Always(&'static str),
    /// This kind if that argument is zero, and else the other.
    IfZero(usize, &'static str, &'static str),
}

pub fn find(name: &str) -> Option<Check> {
    if name == names::FAILED_CHECK {
        return Some(Check::Always(UNDEFINED_BEHAVIOUR));
    }
    Some(match name.strip_prefix(PREFIX)?.trim_end_matches("_abort") {
        "add_overflow" | "sub_overflow" | "mul_overflow" | "negate_overflow" => Check::Always(SIGNED_OVERFLOW),
        "divrem_overflow" => Check::IfZero(2, DIVISION_BY_ZERO, SIGNED_OVERFLOW),
        "shift_out_of_bounds" => Check::Always(OVER_WIDE_SHIFT),
        "out_of_bounds" => Check::Always(OUT_OF_BOUNDS),
        "type_mismatch_v1" => Check::IfZero(1, NULL_DEREFERENCE, UNDEFINED_BEHAVIOUR),
        "builtin_unreachable" | "missing_return" => Check::Always("unreachable"),
        // It asks for a closer look, which a model takes.
        "dynamic_type_cache_miss" => return None,
        _ => Check::Always(UNDEFINED_BEHAVIOUR),
    })
}

impl Executor<'_> {
    pub(super) fn failed_check(&mut self, check: Check, symbol: SymbolId, arguments: [Value; 3]) -> Flow {
        let kind = match check {
            Check::Always(kind) => kind,
            Check::IfZero(index, kind, other) => {
                let argument = self.used_term(arguments[index], 64)?;
                let is_zero = self.terms.binary_constant(BinaryOp::Eq, argument, 0);
                if self.decide(is_zero) { kind } else { other }
            }
        };
        let name = self.code.module.symbol(symbol).name.strip_prefix(PREFIX).unwrap_or("a check");
        let name = name.trim_end_matches("_abort").trim_end_matches("_v1").replace('_', " ");
        Err(self.fail(kind, format!("-fsanitize=undefined objects: {name}")))
    }
}
