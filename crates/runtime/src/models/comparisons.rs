//! The functions that compare memory and strings, or measure a string: one node each.

use super::Call;
use crate::trace::{
    events::lose,
    memory::byte_at,
    shadow, snapshot,
    text::{self, Pattern, SLACK, Text},
};
use unmaze_abi::trace::{Label, LossCause, TextOp};

/// A longer block or string is followed only if its result is decided within this many bytes.
const MAX_COMPARED_BYTES: usize = 1024;

/// The first offset at which two texts differ or both end, with the difference there.
fn first_difference(op: TextOp, [left, right]: [usize; 2], bytes: usize) -> Option<(usize, i32)> {
    let fold = |byte: u8| if op == TextOp::CompareStringsFolded { byte.to_ascii_lowercase() } else { byte };
    (0..bytes).find_map(|offset| {
        let (a, b) = (fold(byte_at(left + offset)), fold(byte_at(right + offset)));
        (a != b || a == 0 && op != TextOp::CompareBytes).then(|| (offset, i32::from(a) - i32::from(b)))
    })
}

/// The label of a comparison of at most `limit` bytes that gave `result`.
fn compare(call: &Call, op: TextOp, starts: [usize; 2], limit: usize, result: i32) -> Label {
    (0..2).for_each(|index| call.pin_pointer(index));
    let most = limit.min(MAX_COMPARED_BYTES);
    let difference = first_difference(op, starts, most);
    let read = difference.map_or(most, |(offset, _)| offset + 1);
    let reach = |start, wanted: usize| match op {
        TextOp::CompareBytes => most,
        _ => Text { start, limit, is_string: true }.reach(read, most.min(wanted)),
    };
    if !starts.iter().any(|&start| shadow::has_labels(start, most.min(read + SLACK))) {
        return Label::CONCRETE;
    }
    // Each side is kept a little past the other's end, so that the host can put one in the other's place.
    let left = reach(starts[0], read + 2 * SLACK);
    let right = reach(starts[1], left + SLACK);
    let sides = [starts[0]..starts[0] + left.min(right + SLACK), starts[1]..starts[1] + right];
    if !sides.iter().any(|side| shadow::has_labels(side.start, side.len())) || !text::can_afford(left.min(right)) {
        return Label::CONCRETE;
    }
    match difference.map_or(0, |(_, gap)| gap.signum()) {
        sign if sign == result.signum() => {
            let pointer = call.label(usize::from(!shadow::has_labels(sides[0].start, sides[0].len())));
            text::node_at(pointer, op, sides.map(snapshot::of), result as u64, 32).label
        }
        // Past the limit, or in a locale with another order.
        _ => {
            lose(if difference.is_none() { LossCause::TooLarge } else { LossCause::ForeignCall });
            Label::CONCRETE
        }
    }
}

fn compare_strings(call: &mut Call, op: TextOp, strings: [usize; 2], limit: usize, result: i32) -> i32 {
    call.result = compare(call, op, strings, limit, result);
    result
}

fn measure(call: &mut Call, start: usize, limit: usize, length: usize) -> usize {
    call.pin_pointer(0);
    let text = Text { start, limit, is_string: true };
    call.result = text.search_at(call.label(0), TextOp::StringLength, Pattern::Nothing, Some(length)).offset.label;
    length
}

pub fn register() {
    use TextOp::*;
    model!("memcmp" | "bcmp" | "__memcmpeq", |call, real, left: usize, right: usize, bytes: usize| -> i32 {
        let mut result = real(left, right, bytes);
        call.pin_size(2);
        // Two of these promise no sign, so the program cannot tell that we give it one.
        let difference = first_difference(CompareBytes, [left, right], bytes.min(MAX_COMPARED_BYTES));
        result = difference.map(|(_, gap)| gap).filter(|gap| gap.signum() != result.signum()).unwrap_or(result);
        call.result = compare(call, CompareBytes, [left, right], bytes, result);
        result
    });
    model!("strcmp" | "strcoll", |call, real, left: usize, right: usize| -> i32 {
        compare_strings(call, CompareStrings, [left, right], usize::MAX, real(left, right))
    });
    model!("strcasecmp", |call, real, left: usize, right: usize| -> i32 {
        compare_strings(call, CompareStringsFolded, [left, right], usize::MAX, real(left, right))
    });
    model!("strncmp", |call, real, left: usize, right: usize, limit: usize| -> i32 {
        call.pin_size(2);
        compare_strings(call, CompareStrings, [left, right], limit, real(left, right, limit))
    });
    model!("strncasecmp", |call, real, left: usize, right: usize, limit: usize| -> i32 {
        call.pin_size(2);
        compare_strings(call, CompareStringsFolded, [left, right], limit, real(left, right, limit))
    });
    model!("strlen", |call, real, start: usize| -> usize { measure(call, start, usize::MAX, real(start)) });
    model!("strnlen", |call, real, start: usize, limit: usize| -> usize {
        call.pin_size(1);
        measure(call, start, limit, real(start, limit))
    });
}
