//! The hooks that make a node for an operation.

use super::{
    events::{self, lose},
    is_on, lookup,
    nodes::{self, mask},
};
use unmaze_abi::{
    hooks::Shape,
    op::{BinaryOp, UnaryOp},
    trace::{EventKind, Label, LossCause, Node, NodeKind, TraceFeatures},
};

fn as_float(bits: u64, width: u32) -> f64 {
    if width == 32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
}

/// Whether a float operation can be followed. If not, that is a loss.
pub fn follows_float(is_defined: bool) -> bool {
    if !is_on(TraceFeatures::FLOATS) {
        lose(LossCause::Unsupported);
    } else if !is_defined {
        lose(LossCause::Undefined);
    }
    is_on(TraceFeatures::FLOATS) && is_defined
}

/// Whether a unary operation's result is one that terms agree on with every processor.
fn follows_unary(op: UnaryOp, width: u32, a: Label, value: u64) -> bool {
    use UnaryOp::*;
    let operand = || as_float(nodes::get(a).value, nodes::get(a).width.into());
    let power = |bits: u32| f64::from_bits(u64::from(1023 + bits.min(1023)) << 52);
    match op {
        ZeroExtend | SignExtend | CountOnes | LeadingZeros | TrailingZeros | SwapBytes | ReverseBits => true,
        FloatToSigned => follows_float((-power(width - 1)..power(width - 1)).contains(&operand())),
        FloatToUnsigned => follows_float(operand() > -1.0 && operand() < power(width)),
        _ => follows_float(!as_float(value, width).is_nan()),
    }
}

located_hook!("__unmaze_unary" => unary);
pub extern "C" fn unary(shape: Shape, a: Label, value: u64) -> Label {
    let width = shape.width().into();
    match UnaryOp::from_code(shape.op()) {
        Some(op) if !a.is_concrete() && follows_unary(op, width, a, value) => nodes::unary(op, width, a, value),
        _ => Label::CONCRETE,
    }
}

#[unsafe(no_mangle)]
extern "C" fn __unmaze_extend(shape: Shape, a: Label, value: u64) -> Label {
    let op = if shape.op() == UnaryOp::SignExtend as u8 { UnaryOp::SignExtend } else { UnaryOp::ZeroExtend };
    nodes::unary(op, shape.width().into(), a, value)
}

#[unsafe(no_mangle)]
extern "C" fn __unmaze_add(shape: Shape, a: Label, b: Label, left: u64, right: u64, value: u64) -> Label {
    binary::<{ BinaryOp::Add as u8 }>(shape, a, b, left, right, value)
}

type Binary = extern "C" fn(Shape, Label, Label, u64, u64, u64) -> Label;

/// A copy of the hook for each operation, which has no tests but its own.
static BINARIES: [Binary; 32] = {
    macro_rules! copies {
        ($($code:literal)*) => { [$(binary::<$code>),*] };
    }
    assert!(BinaryOp::ALL.len() <= 32);
    copies!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31)
};

located_hook!("__unmaze_binary" => any_binary);
extern "C" fn any_binary(shape: Shape, a: Label, b: Label, left: u64, right: u64, value: u64) -> Label {
    BINARIES[usize::from(shape.op()) % BINARIES.len()](shape, a, b, left, right, value)
}

#[inline(always)]
extern "C" fn binary<const OP: u8>(shape: Shape, a: Label, b: Label, left: u64, right: u64, value: u64) -> Label {
    use BinaryOp::*;
    let width = u32::from(shape.width());
    let Some(op) = BinaryOp::from_code(OP).filter(|_| a.0 | b.0 != 0) else { return Label::CONCRETE };
    // A concrete operand often makes the operation idle, or its result concrete.
    let (only, other, constant) =
        if b.is_concrete() { (a, left, Some(right)) } else { (b, right, a.is_concrete().then_some(left)) };
    match (op, constant) {
        (Add | Or | Xor, Some(0)) | (Mul, Some(1)) if value == other => return only,
        (Sub | Shl | LShr | AShr, Some(0)) if b.is_concrete() && value == other => return only,
        (And | Mul, Some(0)) => return Label::CONCRETE,
        (And, Some(bits)) if bits == mask(width) && value == other => return only,
        // Such a shift is poison, which the optimiser computes early only if it is never used.
        (Shl | LShr | AShr, _) if right >= width.into() => return Label::CONCRETE,
        (UDiv | SDiv | URem | SRem, _) => events::note(EventKind::Divisor, b),
        (FloatAdd | FloatSub | FloatMul | FloatDiv, _) if !follows_float(!as_float(value, width).is_nan()) => {
            return Label::CONCRETE;
        }
        (FloatEq | FloatLt | FloatLe | FloatUnordered, _) if !follows_float(true) => return Label::CONCRETE,
        _ => {}
    }
    nodes::binary(op, width, (a, left), (b, right), value)
}

#[unsafe(no_mangle)]
extern "C" fn __unmaze_extract(shape: Shape, a: Label, value: u64) -> Label {
    nodes::extract(a, shape.op().into(), shape.width().into(), value)
}

#[unsafe(no_mangle)]
extern "C" fn __unmaze_choose(
    shape: Shape,
    condition: Label,
    then: Label,
    otherwise: Label,
    value: u64,
    spurned: u64,
) -> Label {
    let is_true = shape.op() != 0;
    if condition.is_concrete() {
        return if is_true { then } else { otherwise };
    }
    let (then_value, otherwise_value) = if is_true { (value, spurned) } else { (spurned, value) };
    nodes::choose(condition, shape.width().into(), (then, then_value), (otherwise, otherwise_value), value)
}

#[unsafe(no_mangle)]
extern "C" fn __unmaze_index(base: Label, mut index: Label, start: u64, count: u64, scale: u64, value: u64) -> Label {
    if !index.is_concrete() && nodes::get(index).width != 64 {
        index = nodes::unary(UnaryOp::SignExtend, 64, index, count);
    }
    let step = count.wrapping_mul(scale);
    if scale != 1 {
        index = nodes::binary(BinaryOp::Mul, 64, (index, count), (Label::CONCRETE, scale), step);
    }
    nodes::binary(BinaryOp::Add, 64, (base, start), (index, step), value)
}

located_hook!("__unmaze_cell" => cell);
extern "C" fn cell(base: Label, index: Label, start: u64, count: u64, scale: u64, is_unsigned: u32) -> Label {
    if base.0 | index.0 == 0 || lookup::has_given_up() {
        return Label::CONCRETE;
    }
    followed_cell(base, index, start, count, scale, is_unsigned)
}

/// Apart, so that the others need no frame.
#[inline(never)]
extern "C" fn followed_cell(
    base: Label,
    mut index: Label,
    start: u64,
    count: u64,
    scale: u64,
    is_unsigned: u32,
) -> Label {
    if is_unsigned != 0 && nodes::get(index).width != 64 {
        index = nodes::unary(UnaryOp::ZeroExtend, 64, index, count);
    }
    __unmaze_index(base, index, start, count, scale, start.wrapping_add(count.wrapping_mul(scale)))
}

located_hook!("__unmaze_keep_if_defined" => keep_if_defined);
extern "C" fn keep_if_defined(label: Label, is_defined: u32) -> Label {
    if is_defined != 0 || label.is_concrete() {
        return label;
    }
    lose(LossCause::Undefined);
    Label::CONCRETE
}

/// One of the values that [`wide`] is given.
#[derive(Clone, Copy, Default)]
struct Wide<'a> {
    label: Label,
    width: u32,
    words: &'a [u64],
}

impl Wide<'_> {
    /// What a node's `value` is for it.
    fn stored(self) -> Option<u64> {
        if let [word] = *self.words {
            return Some(word);
        }
        let (offset, bytes) = nodes::reserve(size_of_val(self.words))?;
        bytes.as_chunks_mut().0.iter_mut().zip(self.words).for_each(|(bytes, word)| *bytes = word.to_le_bytes());
        Some(offset)
    }

    fn as_node(self) -> Option<Label> {
        let label = if self.label.is_concrete() {
            nodes::or_constant(self.label, self.width, self.stored()?)
        } else {
            self.label
        };
        (!label.is_concrete()).then_some(label)
    }
}

located_hook!("__unmaze_wide" => wide);
extern "C" fn wide(kind: u32, op: u32, operands: u32, mut next: *const u64) -> Label {
    let mut values = [Wide::default(); 4];
    for value in values.iter_mut().take(1 + operands as usize) {
        // SAFETY: the compiler wrote this many values, each a header and the words that it implies.
        unsafe {
            let width = (*next >> 32) as u32;
            let words = core::slice::from_raw_parts(next.add(1), width.div_ceil(64) as usize);
            *value = Wide { label: Label(*next as u32), width, words };
            next = words.as_ptr_range().end;
        }
    }
    let Some(kind) = NodeKind::from_code(kind as u8).filter(|_| values.iter().any(|value| !value.label.is_concrete()))
    else {
        return Label::CONCRETE;
    };
    wide_node(kind, op, values).unwrap_or(Label::CONCRETE)
}

fn wide_node(kind: NodeKind, op: u32, [result, a, b, c]: [Wide; 4]) -> Option<Label> {
    let (op, rest) = match kind {
        NodeKind::Extract => (0, op.into()),
        NodeKind::Unary => {
            follows_unary(UnaryOp::from_code(op as u8)?, result.width, a.label, result.words[0]).then_some((op, 0))?
        }
        NodeKind::IfThenElse if a.label.is_concrete() => return Some(if a.words[0] != 0 { b.label } else { c.label }),
        NodeKind::IfThenElse => (0, Node::pair(b.as_node()?, c.as_node()?)),
        _ => {
            let is_too_far = b.words[0] >= result.width.into() || b.words[1..].iter().any(|&word| word != 0);
            if BinaryOp::from_code(op as u8)?.is_shift() && is_too_far {
                return None;
            }
            (op, Node::pair(b.as_node()?, Label::CONCRETE))
        }
    };
    Some(nodes::make(kind, op as u8, result.width, a.as_node()?, rest, result.stored()?))
}
