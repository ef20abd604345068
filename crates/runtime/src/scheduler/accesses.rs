//! Makes steps of the loads and stores that the traced body tells of.

use super::{COUNTS_STEPS, Member, SCHEDULER};
use crate::{
    shared::shared,
    trace::{input, memory, nodes, thread},
};
use unmaze_abi::{
    trace::{Label, NodeKind},
    turns::{MAX_WATCHED, Step, StepKind, WATCHED_BYTES},
};

#[inline(always)]
pub fn are_counted() -> bool {
    *COUNTS_STEPS.get()
}

/// After a load. Returns the label that its value has from here on.
#[cold]
pub fn loaded(address: usize, bytes: usize, value: u64, label: Label) -> Label {
    let Some(member) = Member::current() else { return label };
    let (own, access) = (own_label(bytes, value).unwrap_or(label), &mut thread::current().access);
    let step = Step { before: value, after: value, labels: [label; 2], ..step_at(StepKind::Load, address, bytes) };
    if access.kind == StepKind::Update as u8 {
        *access = Step { kind: access.kind, ..step };
    } else {
        member.note(step);
        member.proceed();
    }
    own
}

fn step_at(kind: StepKind, address: usize, bytes: usize) -> Step {
    Step { bytes: bytes as u8, ..Step::new(kind, address) }
}

/// A new label, if the load that is about to be counted is watched.
fn own_label(bytes: usize, value: u64) -> Option<Label> {
    let log = &shared().steps;
    let watched = &log.watched[..MAX_WATCHED.min(log.watched_count as usize)];
    let index = watched.binary_search(&SCHEDULER.get().rota.steps.try_into().ok()?).ok()?;
    let offset = input::length().value + (index * WATCHED_BYTES) as u64;
    Some(nodes::make(NodeKind::Input, 0, 8 * bytes as u32, Label::CONCRETE, offset, value))
}

/// Before a store.
#[cold]
pub fn storing(address: usize, bytes: usize) {
    if SCHEDULER.get().is_recording && thread::current().access.kind != StepKind::Update as u8 {
        let before = memory::read(address, bytes);
        thread::current().access =
            Step { before: before.value, labels: [before.label; 2], ..step_at(StepKind::Store, address, bytes) };
    }
}

#[unsafe(no_mangle)]
extern "C" fn __unmaze_updating() {
    if are_counted() {
        thread::current().access = step_at(StepKind::Update, 0, 0);
    }
}

/// Every traced store calls this, so it does as little as it can while no steps count.
#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn __unmaze_stored() {
    core::arch::naked_asm!(
        "cmp byte ptr [rip + {counts}], 0",
        "jne 2f",
        "ret",
        "2: mov r11, [rsp]",
        "mov fs:[__unmaze.return_address@TPOFF], r11",
        "jmp {stored}",
        counts = sym COUNTS_STEPS,
        stored = sym stored,
    )
}

extern "C" fn stored(address: usize) {
    let mut step = core::mem::take(&mut thread::current().access);
    let Some(member) = Member::current() else { return };
    if step.address != address as u64 {
        // A copy, or a value in several pieces.
        step = step_at(StepKind::Store, address, 0);
    } else if SCHEDULER.get().is_recording {
        let after = memory::read(address, step.bytes.into());
        (step.after, step.labels[1]) = (after.value, after.label);
    }
    member.note(step);
    member.proceed();
}
