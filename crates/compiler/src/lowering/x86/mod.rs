//! The intrinsics that stand for instructions of x86.

mod lanes;
mod scalars;

use super::{Leaves, function::Lowering};
use crate::llvm::Value;
use unmaze_ir::{Op, Order};

impl Lowering<'_> {
    /// `words` follow `llvm.x86` in its name. None if it is not known.
    pub fn x86_intrinsic(&mut self, call: Value, words: &[&str]) -> Option<Leaves> {
        match words {
            [_, "mfence"] => self.code.push(Op::Fence(Order::Sequential)),
            [_, "pause" | "lfence" | "sfence" | "vzeroupper" | "clflush"] => {}
            _ => return self.x86_computation(call, words),
        }
        Some(Vec::new())
    }

    fn x86_computation(&mut self, call: Value, words: &[&str]) -> Option<Leaves> {
        let width = *self.widths(call.ty()).ok()?.first()?;
        let operands: Vec<_> =
            call.arguments().into_iter().map(|each| self.leaves(each).ok()).collect::<Option<_>>()?;
        match words {
            ["sse" | "sse2" | "ssse3" | "sse41" | "avx" | "avx2", rest @ ..] => {
                self.x86_lanes(call, rest, &operands, width)
            }
            _ => self.x86_scalars(words, &operands.concat(), width),
        }
    }
}
