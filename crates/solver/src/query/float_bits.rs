//! Undoing how SMT-LIB has to name the bits of a computed float: as a constant that is tied to it.
//!
//! Left as it is, such a tie is an equation that every trial breaks, and no range passes through it.

use rustc_hash::{FxHashMap, FxHashSet};
use unmaze_term::semantics::encode_float;
use unmaze_term::{BinaryOp, Copier, Evaluator, Node, Term, Terms, Var, Walker};

use crate::Patch;
use crate::stages::as_field;

/// A formula in an arena of its own, with each tied constant replaced by its float.
pub struct Untied {
    pub terms: Terms,
    pub formula: Term,
    /// The variables that are gone, and what stands for each.
    replaced: FxHashMap<Var, Term>,
}

/// The float and the constant, if `term` says that the constant holds the float's bits.
fn as_tie(terms: &mut Terms, term: Term) -> Option<(Term, Term)> {
    let Node::Ite(is_nan, then, _) = terms.node(term) else { return None };
    let Node::Binary(BinaryOp::FloatUnordered, float, _) = terms.node(is_nan) else { return None };
    let (width, (bits, _)) = (terms.width(float), terms.with_constant(BinaryOp::Eq, then)?);
    (terms.width(bits) == width).then_some(())?;
    let [x, y] = [float, bits].map(|value| terms.binary(BinaryOp::FloatUnordered, value, value));
    let (both_nan, same) = (terms.and(x, y), terms.equal(float, bits));
    let (identical, is_quiet_nan) =
        (terms.or(same, both_nan), terms.binary_constant(BinaryOp::Eq, bits, encode_float(f64::NAN, width)));
    (terms.ite(x, is_quiet_nan, identical) == term).then_some((float, bits))
}

impl Untied {
    /// The conjunction of `conjuncts`, if there is a tie among them.
    pub fn of(source: &mut Terms, conjuncts: &[Term]) -> Option<Self> {
        let mut ties: Vec<_> = conjuncts.iter().filter_map(|&term| Some((term, as_tie(source, term)?))).collect();
        // A float comes after those whose bits it reads.
        ties.sort_by_key(|&(_, (float, _))| float.index());
        (!ties.is_empty()).then_some(())?;
        let (mut terms, mut replaced, mut copier) = (Terms::new(), FxHashMap::default(), Copier::default());
        let (mut taken, mut undone, mut walker) = (FxHashSet::default(), FxHashSet::default(), Walker::default());
        let mut copy = |terms: &mut Terms, replaced: &FxHashMap<Var, Term>, root| {
            let byte = |terms: &mut Terms, var| replaced.get(&var).copied().unwrap_or_else(|| terms.var(var));
            copier.copy(source, root, terms, usize::MAX, byte)
        };
        let mut walked = FxHashSet::default();
        for (tie, (float, bits)) in ties {
            for &part in walker.post_order_within(source, &[float], usize::MAX, |part| walked.insert(part))? {
                taken.extend(source.support(part).single());
            }
            let Some(field) = as_field(source, bits).filter(|field| field.iter().all(|&var| taken.insert(var))) else {
                continue;
            };
            let value = copy(&mut terms, &replaced, float)?;
            let value = with_quiet_nan(&mut terms, value);
            replaced.extend((0..).zip(field).map(|(index, var)| (var, terms.extract(value, 8 * index, 8))));
            undone.insert(tie);
        }
        let mut formula = Term::TRUE;
        for &conjunct in conjuncts.iter().filter(|conjunct| !undone.contains(conjunct)) {
            let conjunct = copy(&mut terms, &replaced, conjunct)?;
            formula = terms.and(formula, conjunct);
        }
        Some(Self { terms, formula, replaced })
    }

    /// A model of the original formula, from one of this.
    pub fn complete(&self, assignment: &[u8], patch: &Patch) -> Patch {
        let mut model = assignment.to_vec();
        model.resize(model.len().max(self.terms.var_limit()), 0);
        patch.apply(&mut model);
        let values = Evaluator::of(&self.terms, &model);
        let tied = self.replaced.iter().map(|(&var, &byte)| (var, values.value(byte) as u8));
        patch.changes().iter().copied().chain(tied).collect()
    }
}

/// `float`, with the positive quiet one for whatever is not a number. Arithmetic gives no other.
fn with_quiet_nan(terms: &mut Terms, float: Term) -> Term {
    use unmaze_term::UnaryOp::{FloatSqrt, FloatToSigned, FloatToUnsigned};
    match terms.node(float) {
        Node::Binary(op, ..) if op.is_float_arithmetic() => float,
        Node::Unary(op, _) if op >= FloatSqrt && !matches!(op, FloatToSigned | FloatToUnsigned) => float,
        _ => {
            let (width, is_nan) = (terms.width(float), terms.binary(BinaryOp::FloatUnordered, float, float));
            let nan = terms.constant(encode_float(f64::NAN, width), width);
            terms.ite(is_nan, nan, float)
        }
    }
}
