//! Which bytes of a harness's input a site reads, where that shows without running it.

use crate::llvm::{Function, Opcode, Value};

pub const HARNESS: &str = "LLVMFuzzerTestOneInput";
/// A longer computation is not followed.
const MOST_STEPS: usize = 64;

/// The first offset and the end of the bytes that `decider` is computed from, if it is made of
/// nothing but constants and loads at fixed offsets of the input.
pub fn input_bytes(harness: Function, decider: Value) -> Option<(u32, u32)> {
    let data = *harness.parameters().first()?;
    let (mut pending, mut bytes) = (vec![decider], None::<(u32, u32)>);
    for _ in 0..MOST_STEPS {
        let Some(value) = pending.pop() else { return bytes };
        if value.is(Opcode::LLVMLoad) {
            let (address, ty) = value.plain_access().filter(|(_, ty)| ty.is_integer())?;
            let (base, offset) = value.base_and_offset(address);
            let start = u32::try_from(offset).ok().filter(|_| base == data)?;
            let end = start.checked_add(ty.width().div_ceil(8))?;
            bytes = Some(bytes.map_or((start, end), |(first, last)| (first.min(start), last.max(end))));
        } else if !value.is_constant() {
            (value.opcode()? != Opcode::LLVMPHI && value.can_run_early()).then_some(())?;
            pending.extend(value.operands());
        }
    }
    None
}
