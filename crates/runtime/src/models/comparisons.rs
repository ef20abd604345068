//! The functions that compare memory and strings, or measure a string: one node each.

use super::Call;
use crate::trace::{
    events::{self, lose},
    memory::byte_at,
    nodes, objects, shadow, snapshot,
};
use unmaze_abi::trace::{EventKind, Label, LossCause, Node, NodeKind, TextOp};

/// A longer block or string is followed only if its result is decided within this many bytes.
const MAX_TEXT_BYTES: usize = 1024;

/// How many bytes from `start` could belong to the string there with another input, its terminator
/// included: up to a concrete zero, or as far past the present one as there are labels.
pub fn string_reach(start: usize, limit: usize) -> usize {
    let limit = limit.min(MAX_TEXT_BYTES);
    let Some(length) = (0..limit).find(|&index| byte_at(start + index) == 0) else { return limit };
    if shadow::get(start + length).0 == 0 {
        return length + 1;
    }
    let room = limit.min(objects::readable_around(start + length).end - start);
    (length + 1..room).find(|&index| shadow::get(start + index).0 == 0).map_or(room, |concrete| concrete + 1)
}

fn pin_operands(call: &Call) {
    (0..2).for_each(|index| events::pin(EventKind::Address, call.label(index), LossCause::LoadAddress));
}

/// The label of a comparison of `bytes` bytes that gave `result`. If `is_cut`, more were compared.
fn compare(op: TextOp, [left, right]: [usize; 2], bytes: usize, is_cut: bool, result: i32) -> Label {
    if !shadow::has_labels(left, bytes) && !shadow::has_labels(right, bytes) {
        return Label::CONCRETE;
    }
    let fold = |byte: u8| if op == TextOp::CompareStringsFolded { byte.to_ascii_lowercase() } else { byte };
    let ends = |index| {
        let (a, b) = (fold(byte_at(left + index)), fold(byte_at(right + index)));
        a != b || a == 0 && op != TextOp::CompareBytes
    };
    if is_cut && !(0..bytes).any(ends) {
        lose(LossCause::TooLarge);
        return Label::CONCRETE;
    }
    let [a, b] = [left, right].map(|start| snapshot::of(start..start + bytes));
    if a.is_concrete() || b.is_concrete() {
        return Label::CONCRETE;
    }
    nodes::make(NodeKind::Text, op as u8, 32, a, Node::pair(b, Label::CONCRETE), (result as u32).into())
}

fn compare_strings(call: &mut Call, op: TextOp, strings: [usize; 2], limit: usize, result: i32) -> i32 {
    pin_operands(call);
    let bytes = string_reach(strings[1], string_reach(strings[0], limit));
    call.result = compare(op, strings, bytes, bytes == MAX_TEXT_BYTES && limit > bytes, result);
    result
}

fn measure(call: &mut Call, start: usize, limit: usize, length: usize) -> usize {
    events::pin(EventKind::Address, call.label(0), LossCause::LoadAddress);
    let bytes = string_reach(start, limit);
    if !shadow::has_labels(start, bytes) {
        return length;
    }
    let text = if length <= bytes { snapshot::of(start..start + bytes) } else { Label::CONCRETE };
    if text.is_concrete() {
        lose(LossCause::TooLarge);
    } else {
        call.result = nodes::make(NodeKind::Text, TextOp::StringLength as u8, 64, text, 0, length as u64);
    }
    length
}

pub fn register() {
    model!("memcmp" | "bcmp" | "__memcmpeq", |call, real, left: usize, right: usize, bytes: usize| -> i32 {
        let mut result = real(left, right, bytes);
        pin_operands(call);
        events::pin(EventKind::Size, call.label(2), LossCause::Size);
        let followed = bytes.min(MAX_TEXT_BYTES);
        // Two of these promise no sign, so the program cannot tell that we give it one.
        let difference = (0..followed)
            .map(|index| i32::from(byte_at(left + index)) - i32::from(byte_at(right + index)))
            .find(|&gap| gap != 0);
        result = difference.filter(|gap| gap.signum() != result.signum()).unwrap_or(result);
        call.result = compare(TextOp::CompareBytes, [left, right], followed, followed < bytes, result);
        result
    });
    model!("strcmp", |call, real, left: usize, right: usize| -> i32 {
        compare_strings(call, TextOp::CompareStrings, [left, right], usize::MAX, real(left, right))
    });
    model!("strcasecmp", |call, real, left: usize, right: usize| -> i32 {
        compare_strings(call, TextOp::CompareStringsFolded, [left, right], usize::MAX, real(left, right))
    });
    model!("strncmp", |call, real, left: usize, right: usize, limit: usize| -> i32 {
        events::pin(EventKind::Size, call.label(2), LossCause::Size);
        compare_strings(call, TextOp::CompareStrings, [left, right], limit, real(left, right, limit))
    });
    model!("strncasecmp", |call, real, left: usize, right: usize, limit: usize| -> i32 {
        events::pin(EventKind::Size, call.label(2), LossCause::Size);
        compare_strings(call, TextOp::CompareStringsFolded, [left, right], limit, real(left, right, limit))
    });
    model!("strlen", |call, real, start: usize| -> usize { measure(call, start, usize::MAX, real(start)) });
    model!("strnlen", |call, real, start: usize, limit: usize| -> usize {
        events::pin(EventKind::Size, call.label(1), LossCause::Size);
        measure(call, start, limit, real(start, limit))
    });
}
