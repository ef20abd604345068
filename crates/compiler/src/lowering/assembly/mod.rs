//! Inline assembly: barriers, hints, fences, and integer code with no jump.

mod integers;
mod machine;

use super::{Leaves, Lowered, function::Lowering, unsupported};
use crate::llvm::Value;
use machine::Machine;
use unmaze_ir::{Op, Order, names};

/// So much of a statement is quoted.
const QUOTED_CHARACTERS: usize = 40;

impl Lowering<'_> {
    pub fn assembly(&mut self, call: Value, template: &str, constraints: &str) -> Lowered<Leaves> {
        let refuse = |text: &str| {
            let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
            unsupported(format!("the inline assembly `{}`", words.chars().take(QUOTED_CHARACTERS).collect::<String>()))
        };
        let Some(mut machine) = Machine::enter(self, call, constraints) else { return refuse(template) };
        let statements = template.lines().flat_map(|line| line.split('#').next().unwrap_or_default().split(';'));
        for statement in statements.map(str::trim) {
            match statement.split_whitespace().collect::<Vec<_>>()[..] {
                [] | ["pause" | "nop" | "lfence" | "sfence" | "cld"] | ["rep", "nop"] => {}
                ["rep"] if template.trim_end().ends_with("nop") => {}
                [".p2align" | ".align" | ".balign" | "prefetcht0" | "prefetchnta" | "prefetchw", ..] => {}
                ["mfence"] => machine.lowering.code.push(Op::Fence(Order::Sequential)),
                ["ud2" | "int3"] | ["int", "$$3" | "$$0x03"] => machine.lowering.perform(names::TRAP, &[]),
                _ if !call.callee().has_intel_syntax() && machine.run(statement).is_some() => {}
                _ => return refuse(statement),
            }
        }
        machine.leave().map_or_else(|| refuse(template), Ok)
    }
}
