//! The numbers in the input that some terms read.

use unmaze_term::{BinaryOp, Node, Term, Terms, Var};

use crate::problem::Problem;

/// The most operands that are searched for fields.
const MAX_OPERANDS: usize = 1 << 11;

/// The bytes of a number, from its low end.
pub type Field = Vec<Var>;

/// The bytes of `term`, if it is a variable or a concatenation of at most eight.
pub fn as_field(terms: &Terms, term: Term) -> Option<Field> {
    let (mut pending, mut bytes) = (vec![term], Vec::new());
    while let Some(part) = pending.pop() {
        match terms.node(part) {
            Node::Binary(BinaryOp::Concat, high, low) if terms.width(part) <= 64 => pending.extend([high, low]),
            Node::Var(var) => bytes.push(var),
            _ => return None,
        }
    }
    Some(bytes)
}

/// Fields that hold each byte of `roots` once. Longer ones come first, and are preferred.
pub fn fields_of(problem: &mut Problem, roots: &[Term]) -> Vec<Field> {
    let (terms, mut fields) = (problem.terms, Vec::new());
    problem.notes.walker.post_order_within(terms, roots, MAX_OPERANDS, |term| {
        let may_be_one = matches!(terms.node(term), Node::Var(_) | Node::Binary(BinaryOp::Concat, ..));
        may_be_one.then(|| as_field(terms, term)).flatten().map(|field| fields.push(field)).is_none()
    });
    fields.sort_by_key(|field: &Field| std::cmp::Reverse(field.len()));
    let mut taken = rustc_hash::FxHashSet::default();
    fields.iter_mut().for_each(|field| field.retain(|&var| taken.insert(var)));
    fields.retain(|field| !field.is_empty());
    fields
}
