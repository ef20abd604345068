//! Where to aim an access that could leave its object.

use crate::lowering::Lowering;
use unmaze_abi::trace::{Node, NodeKind};
use unmaze_term::{BinaryOp, Term};

/// AddressSanitizer guards at least this many bytes after every object.
const GUARDED_BYTES: u64 = 16;
/// With no sanitizer, only an access this far away is likely to fault.
const FAR_BYTES: u64 = 1 << 28;

/// The conditions that an access ends just past its object, and far from it. `node` has been
/// lowered, and is the condition `used <= room` that keeps it inside.
pub fn aims(lowering: &mut Lowering, node: &Node) -> Option<[Term; 2]> {
    let labelled = lowering.known(node.a).filter(|&term| lowering.terms.width(term) == 64)?;
    let (used, room) = match NodeKind::from_code(node.kind).filter(|_| node.op == BinaryOp::Ule as u8)? {
        NodeKind::Binary => (labelled, lowering.known(node.b())?),
        NodeKind::BinaryWithRight => (labelled, lowering.terms.constant(node.rest, 64)),
        _ => return None,
    };
    let terms = &mut lowering.terms;
    let excess = terms.binary(BinaryOp::Sub, used, room);
    Some([(1, GUARDED_BYTES), (FAR_BYTES, FAR_BYTES.wrapping_neg())].map(|(least, most)| {
        let rank = terms.binary_constant(BinaryOp::Sub, excess, least);
        terms.binary_constant(BinaryOp::Ule, rank, most - least)
    }))
}
