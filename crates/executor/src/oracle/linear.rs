//! Takes comparisons of sums for linear inequalities, where they provably do not wrap around.
//!
//! Any other term is an unknown, and any other condition is dropped. So a refutation holds, and a solution is only a proposal.

use super::{
    bounds::{self, Bounds, Comparison, Range, number, whole},
    elimination::{self, Form},
};
use rustc_hash::FxHashMap;
use unmaze_term::{BinaryOp::*, Evaluator, Node, Term, Terms, UnaryOp, semantics::mask};

/// The latest conditions that count, and the most unknowns among those that bear on the goal.
const MAX_CONDITIONS: usize = 128;
const MAX_UNKNOWNS: usize = 32;
const MAX_DEPTH: u32 = 48;
/// How many systems may be tried, as disequalities are split.
const MAX_SYSTEMS: u32 = 48;
const PROPAGATION_ROUNDS: usize = 3;

pub enum Finding {
    /// Values for terms, which may meet the goal.
    Proposal(Vec<(Term, u64)>),
    Refuted,
    Nothing,
}

struct Reader<'a> {
    terms: &'a Terms,
    bounds: Bounds,
    /// Each with whether it is taken as signed.
    unknowns: Vec<(Term, bool)>,
    forms: FxHashMap<(Term, bool), Option<Form>>,
}

/// Forms that are at least zero, and forms that are not zero.
#[derive(Default)]
struct System {
    inequalities: Vec<Form>,
    disequalities: Vec<Form>,
}

impl Reader<'_> {
    fn unknown(&mut self, term: Term, is_signed: bool) -> Form {
        let key = (term, is_signed && self.bounds.range(self.terms, term, true).0 < 0);
        let index = self.unknowns.iter().position(|&known| known == key).unwrap_or_else(|| {
            self.unknowns.push(key);
            self.unknowns.len() - 1
        });
        Form::unknown(index)
    }

    fn range_of(&self, index: usize) -> Range {
        self.bounds.range(self.terms, self.unknowns[index].0, self.unknowns[index].1)
    }

    /// Leaves out the unknown `skipped`.
    fn range(&self, form: &Form, skipped: Option<usize>) -> Option<Range> {
        let mut used =
            form.factors.iter().enumerate().filter(|&(index, &factor)| factor != 0 && Some(index) != skipped);
        used.try_fold((form.constant, form.constant), |(low, high), (index, &factor)| {
            let ends = (self.range_of(index).0.checked_mul(factor)?, self.range_of(index).1.checked_mul(factor)?);
            Some((low.checked_add(ends.0.min(ends.1))?, high.checked_add(ends.0.max(ends.1))?))
        })
    }

    /// A form that equals `term`, but for a multiple of the number of its values.
    fn congruent(&mut self, term: Term, is_signed: bool, depth: u32) -> Option<Form> {
        if let Some(known) = self.forms.get(&(term, is_signed)) {
            return known.clone();
        }
        let (terms, none, depth) = (self.terms, Form::default(), depth.checked_sub(1)?);
        let constant = |term| Some(number(terms.as_constant(term)?, terms.width(term), true));
        let mut of = |term| self.congruent(term, is_signed, depth);
        let form = match terms.node(term) {
            _ if !terms.is_narrow(term) => Some(self.unknown(term, is_signed)),
            Node::Constant(_) => constant(term).map(Form::constant),
            Node::Binary(op @ (Add | Sub), a, b) => of(a)?.plus(1, &of(b)?, if op == Add { 1 } else { -1 }),
            Node::Binary(Mul, a, b) if let Some(factor) = constant(b) => of(a)?.plus(factor, &none, 0),
            Node::Binary(Shl, a, b) if let Some(count @ 0..64) = constant(b) => of(a)?.plus(1 << count, &none, 0),
            Node::Binary(Xor, a, b) if constant(b) == Some(-1) => Form::constant(-1).plus(1, &of(a)?, -1),
            Node::Extract(a, 0) => of(a),
            Node::Unary(op @ (UnaryOp::ZeroExtend | UnaryOp::SignExtend), a) => {
                Some(self.exact(a, op == UnaryOp::SignExtend, depth))
            }
            _ => Some(self.unknown(term, is_signed)),
        };
        self.forms.entry((term, is_signed)).or_insert(form).clone()
    }

    /// A form that equals `term` as that kind of number.
    fn exact(&mut self, term: Term, is_signed: bool, depth: u32) -> Form {
        let (room, values) = (whole(self.terms.width(term), is_signed), i128::from(mask(self.terms.width(term))) + 1);
        let fitted = self.congruent(term, is_signed, depth).and_then(|form| {
            let range = self.range(&form, None)?;
            let shift = range.0.checked_sub(room.0)?.div_euclid(values) * values;
            (range.1 - shift <= room.1).then(|| Form { constant: form.constant - shift, ..form })
        });
        fitted.unwrap_or_else(|| self.unknown(term, is_signed))
    }

    fn system(&mut self, comparisons: &[Comparison]) -> System {
        let (mut system, has_signs) = (System::default(), comparisons.iter().any(|comparison| comparison.is_signed()));
        self.forms.clear();
        for &comparison @ Comparison { op, a, b } in comparisons {
            let is_signed = comparison.is_signed() || (matches!(op, Eq | Ne) && has_signs);
            let (low, high) = (self.exact(a, is_signed, MAX_DEPTH), self.exact(b, is_signed, MAX_DEPTH));
            let Some(difference) = high.plus(1, &low, -1) else { continue };
            system.inequalities.extend(low.plus(1, &high, -1).filter(|_| op == Eq));
            match op {
                Ne => system.disequalities.push(difference),
                _ => system.inequalities.push(Form { constant: difference.constant - comparison.gap(), ..difference }),
            }
        }
        system
    }

    /// Narrows each unknown by the ranges of the others, which can show that more sums do not wrap.
    fn propagate(&mut self, inequalities: &[Form]) {
        for form in (0..PROPAGATION_ROUNDS).flat_map(|_| inequalities) {
            for (index, &factor) in form.factors.iter().enumerate().filter(|(_, factor)| **factor != 0) {
                let Some((_, rest)) = self.range(form, Some(index)) else { continue };
                let range = if factor > 0 {
                    (-rest.div_euclid(factor), i128::MAX)
                } else {
                    (i128::MIN, rest.div_euclid(-factor))
                };
                let known = self.range_of(index);
                // Bounds that cross would make ranges mean nothing. The elimination finds that contradiction.
                if range.0 <= known.1 && known.0 <= range.1 {
                    self.bounds.narrow(self.unknowns[index].0, self.unknowns[index].1, range);
                }
            }
        }
    }
}

/// `example` has the values of all terms, and meets `conditions`.
pub fn examine(terms: &Terms, example: &Evaluator, conditions: &[Term], goal: Term) -> Finding {
    let (inner, differs) = terms.with_constant(Xor, goal).map_or((goal, true), |(inner, _)| (inner, false));
    let cases = match terms.node(inner) {
        Node::Binary(Xor, a, b) => vec![vec![(a, true), (b, !differs)], vec![(a, false), (b, differs)]],
        _ => vec![vec![(goal, true)]],
    };
    let mut verdict = Finding::Refuted;
    for case in cases {
        let mut comparisons = Vec::new();
        case.into_iter().for_each(|(term, truth)| bounds::add_comparisons(terms, term, truth, &mut comparisons));
        match examine_comparisons(terms, example, conditions, comparisons) {
            Finding::Refuted => {}
            Finding::Nothing => verdict = Finding::Nothing,
            proposal => return proposal,
        }
    }
    verdict
}

fn examine_comparisons(
    terms: &Terms,
    example: &Evaluator,
    conditions: &[Term],
    mut comparisons: Vec<Comparison>,
) -> Finding {
    let Some(mut reach) =
        comparisons.iter().flat_map(|own| [own.a, own.b]).map(|term| terms.support(term)).reduce(|a, b| a.join(b))
    else {
        return Finding::Nothing;
    };
    let mut others: Vec<Term> = conditions.iter().rev().take(MAX_CONDITIONS).copied().collect();
    while let Some(index) = others.iter().position(|&other| terms.support(other).overlaps(reach)) {
        reach = reach.join(terms.support(others[index]));
        bounds::add_comparisons(terms, others.swap_remove(index), true, &mut comparisons);
    }
    let mut reader =
        Reader { terms, bounds: Bounds::of(terms, &comparisons), unknowns: Vec::new(), forms: FxHashMap::default() };
    let first = reader.system(&comparisons);
    if reader.unknowns.len() > MAX_UNKNOWNS {
        return Finding::Nothing;
    }
    reader.propagate(&first.inequalities);
    reader.unknowns.clear();
    let mut system = reader.system(&comparisons);
    for index in 0..reader.unknowns.len() {
        let (unknown, range) = (Form::unknown(index), reader.range_of(index));
        system.inequalities.extend(
            [unknown.plus(1, &Form::constant(range.0), -1), unknown.plus(-1, &Form::constant(range.1), 1)]
                .into_iter()
                .flatten(),
        );
    }
    let values: Vec<i128> = reader
        .unknowns
        .iter()
        .map(|&(term, is_signed)| number(example.value(term), terms.width(term), is_signed))
        .collect();
    match split(&mut system, &values, &mut { MAX_SYSTEMS }) {
        elimination::Result::Refuted => Finding::Refuted,
        elimination::Result::Open => Finding::Nothing,
        elimination::Result::Solved(values) => Finding::Proposal(
            reader.unknowns.iter().zip(values).map(|(&(term, _), value)| (term, value as u64)).collect(),
        ),
    }
}

/// Tries both sides of each disequality that a solution breaks.
fn split(system: &mut System, example: &[i128], tries: &mut u32) -> elimination::Result {
    let Some(left) = tries.checked_sub(1) else { return elimination::Result::Open };
    *tries = left;
    let result = elimination::solve(&system.inequalities, example);
    let elimination::Result::Solved(values) = &result else { return result };
    let Some(broken) = system.disequalities.iter().find(|form| form.value(values) == Some(0)).cloned() else {
        return result;
    };
    let mut verdict = elimination::Result::Refuted;
    for sign in [1, -1] {
        let Some(side) = broken.plus(sign, &Form::constant(1), -1) else { return elimination::Result::Open };
        system.inequalities.push(side);
        let result = split(system, example, tries);
        system.inequalities.pop();
        match result {
            elimination::Result::Refuted => {}
            elimination::Result::Open => verdict = result,
            solved => return solved,
        }
    }
    verdict
}
