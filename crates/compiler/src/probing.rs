//! The probing body: tells the runtime what each site compares.

use crate::{
    bodies::Copies,
    llvm::{Builder, IntPredicate, Opcode, Value},
    runtime::Runtime,
    survey::{self, SITE_MARK},
};
use unmaze_abi::{
    control::ComparisonFlags,
    hooks::{Hook, TextKind},
};

/// The two pointers of a call that compares or searches, each with its length if the call has one.
pub struct ComparedTexts {
    kind: TextKind,
    pointers: [Value; 2],
    limits: [Option<Value>; 2],
}

/// What `call` compares, if it calls one of the C library's functions for that.
pub fn compared_texts(call: Value) -> Option<ComparedTexts> {
    let (kind, pointers, limits) = match (call.callee().as_function()?.name().as_str(), call.arguments().as_slice()) {
        ("memcmp" | "bcmp" | "__memcmpeq", &[a, b, n]) => (TextKind::Blocks, [a, b], [Some(n); 2]),
        ("memmem", &[a, n, b, m]) => (TextKind::Blocks, [a, b], [Some(n), Some(m)]),
        ("strncmp" | "strncasecmp", &[a, b, n]) => (TextKind::Strings, [a, b], [Some(n); 2]),
        ("strcmp" | "strcasecmp" | "strcoll" | "strstr" | "strcasestr", &[a, b]) => {
            (TextKind::Strings, [a, b], [None; 2])
        }
        _ => return None,
    };
    let fits = pointers.iter().all(|pointer| pointer.ty().is_flat_pointer())
        && limits.iter().flatten().all(|limit| limit.ty().is_integer());
    fits.then_some(ComparedTexts { kind, pointers, limits })
}

pub fn instrument(runtime: &Runtime, copies: &Copies) {
    let module = runtime.module;
    let builder = Builder::new(module);
    for instruction in copies.probing.instructions() {
        let Some(counter) = module.marked_number(instruction, SITE_MARK) else { continue };
        let site = builder.before(instruction).offset(copies.counters, counter);
        if let Some(texts) = instruction.is_call().then(|| compared_texts(instruction)).flatten() {
            let [left, right] = texts.pointers;
            let [left_limit, right_limit] = texts.limits.map(|limit| limit.unwrap_or(runtime.number(u64::MAX)));
            let kind = runtime.number(texts.kind as u8);
            runtime.call(&builder, Hook::ProbeTexts, &[site, kind, left, right, left_limit, right_limit]);
        } else if let Some((left, right, flags)) = compared_numbers(instruction) {
            let bits = module.bits_of(left.ty());
            if (8..=64).contains(&bits) {
                let shape = runtime.number(bits.div_ceil(8).next_power_of_two() | u64::from(flags) << 16);
                runtime.call(&builder, Hook::ProbeNumbers, &[site, shape, left, right]);
            }
        }
    }
}

/// The operands of a site's comparison, a constant last, with their [`ComparisonFlags`].
fn compared_numbers(site: Value) -> Option<(Value, Value, u16)> {
    let decider = survey::decider(site)?;
    if site.is(Opcode::LLVMSwitch) {
        return Some((decider, decider.ty().zero(), ComparisonFlags::SWITCH));
    }
    if !decider.is_comparison() {
        return None;
    }
    let (mut left, mut right) = (decider.operand(0), decider.operand(1));
    if left.is_constant() {
        std::mem::swap(&mut left, &mut right);
    }
    let kind = if left.ty().is_ordinary_float() {
        ComparisonFlags::FLOAT | ComparisonFlags::ORDER
    } else if !left.ty().is_integer() {
        return None;
    } else if matches!(decider.int_predicate(), IntPredicate::LLVMIntEQ | IntPredicate::LLVMIntNE) {
        0
    } else {
        ComparisonFlags::ORDER
    };
    Some((left, right, kind | if right.is_constant() { ComparisonFlags::CONSTANT } else { 0 }))
}
