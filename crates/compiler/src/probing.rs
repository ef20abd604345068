//! The probing body: tells the runtime what each site compares, and which tables are read.

use crate::{
    bodies::Copies,
    counters::OWN_MARK,
    llvm::{Builder, IntPredicate, Linkage, Module, Opcode, Value},
    runtime::Runtime,
    survey::{self, SITE_MARK},
};
use unmaze_abi::{
    control::ComparisonFlags,
    hooks::{Hook, TextKind},
    link::CASES_SECTION,
};

/// How far an address is followed back to its object.
const MOST_ADDRESS_STEPS: usize = 4;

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
    let (module, builder) = (runtime.module, Builder::new(runtime.module));
    let return_address = module.function(
        "llvm.returnaddress",
        module.pointer().function(&[module.int(32)]),
        Linkage::LLVMExternalLinkage,
    );
    // Asking at each site keeps no register busy between them.
    let caller = |builder: &Builder| builder.call(return_address, &[module.int(32).zero()]);
    for instruction in copies.probing.instructions() {
        if let Some(address) = table_address(module, instruction) {
            runtime.call(builder.before(instruction), Hook::ProbeLoad, &[address]);
        }
        let Some(counter) = module.marked_number(instruction, SITE_MARK) else { continue };
        let site = builder.before(instruction).offset(copies.counters, counter);
        let bytes_of = |value: Value| {
            let bits = module.bits_of(value.ty());
            (8..=64).contains(&bits).then(|| bits.div_ceil(8).next_power_of_two())
        };
        if let Some(texts) = instruction.is_call().then(|| compared_texts(instruction)).flatten() {
            let [left, right] = texts.pointers;
            let [left_limit, right_limit] = texts.limits.map(|limit| limit.unwrap_or(runtime.number(u64::MAX)));
            let kind = runtime.number(texts.kind as u8);
            runtime.call(&builder, Hook::ProbeTexts, &[site, kind, left, right, left_limit, right_limit]);
        } else if instruction.is(Opcode::LLVMSwitch) {
            let value = instruction.operand(0);
            let Some(bytes) = bytes_of(value).map(|bytes| runtime.number(bytes)) else { continue };
            let cases = case_table(module, instruction, copies);
            runtime.call(&builder, Hook::ProbeSwitch, &[site, bytes, value, cases, caller(&builder)]);
        } else if let Some(comparison) = survey::decider(instruction).filter(|decider| decider.is_comparison())
            && let Some((left, right, flags)) = compared_numbers(comparison)
            && let Some(bytes) = bytes_of(left)
        {
            let shape = runtime.number(bytes | u64::from(flags) << 16);
            if flags == 0 && comparison.block() == instruction.block() {
                // It may be the test of a checksum, which the runtime can let succeed.
                let operands = [site, shape, left, right, caller(builder.before(comparison))];
                let instead = runtime.call(&builder, Hook::ProbePair, &operands);
                comparison.set_operand(0, builder.resize(instead, left.ty().width()));
            } else {
                runtime.call(&builder, Hook::ProbeNumbers, &[site, shape, left, right, caller(&builder)]);
            }
        }
    }
}

/// The operands of a comparison, a constant last, with their [`ComparisonFlags`].
fn compared_numbers(comparison: Value) -> Option<(Value, Value, u16)> {
    use IntPredicate::*;
    let (mut left, mut right) = (comparison.operand(0), comparison.operand(1));
    if left.is_constant() {
        std::mem::swap(&mut left, &mut right);
    }
    let kind = if left.ty().is_ordinary_float() {
        ComparisonFlags::FLOAT | ComparisonFlags::ORDER | ComparisonFlags::SIGNED
    } else if left.ty().is_integer() {
        match comparison.int_predicate() {
            LLVMIntEQ | LLVMIntNE => 0,
            LLVMIntSLT | LLVMIntSLE | LLVMIntSGT | LLVMIntSGE => ComparisonFlags::ORDER | ComparisonFlags::SIGNED,
            _ => ComparisonFlags::ORDER,
        }
    } else {
        return None;
    };
    Some((left, right, kind | if right.is_constant() { ComparisonFlags::CONSTANT } else { 0 }))
}

/// A constant that holds the number of a switch's cases, and then the cases in ascending order.
fn case_table(module: Module, switch: Value, copies: &Copies) -> Value {
    let mut cases: Vec<u64> = switch.cases().into_iter().map(Value::low_bits).collect();
    cases.sort_unstable();
    let bytes: Vec<u8> = [cases.len() as u64].into_iter().chain(cases).flat_map(u64::to_le_bytes).collect();
    let content = module.bytes(&bytes);
    let table = module.add_global("unmaze.cases", content.ty(), Linkage::LLVMPrivateLinkage);
    table.initialise_constant(content);
    table.place(CASES_SECTION, 8);
    table.join_comdat_of(copies.original.global());
    table.0
}

/// The address of a load that may read a constant table: it has a variable index, and is not known to be elsewhere.
fn table_address(module: Module, load: Value) -> Option<Value> {
    if !load.is(Opcode::LLVMLoad) || module.is_marked(load, OWN_MARK) || !load.operand(0).ty().is_flat_pointer() {
        return None;
    }
    let (mut base, mut has_index) = (load.operand(0), false);
    for _ in 0..MOST_ADDRESS_STEPS {
        if base.is(Opcode::LLVMGetElementPtr) {
            has_index |= base.operands().skip(1).any(|index| !index.is_constant());
            base = base.operand(0);
        }
    }
    let is_writable = base.is_own_object() && !base.is_constant_global();
    (has_index && !is_writable).then(|| load.operand(0))
}
