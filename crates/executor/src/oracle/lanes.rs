//! Evaluates one condition for many assignments at once.

use rustc_hash::FxHashMap;
use unmaze_term::{BinaryOp, Node, Term, Terms, UnaryOp, Var, Walker, semantics};

const LANES: usize = 128;

#[derive(Default)]
pub struct Lanes {
    walker: Walker,
    /// Where each term's values are.
    places: FxHashMap<Term, usize>,
    values: Vec<[u64; LANES]>,
}

/// A loop for each common operation, which the compiler can then make simple.
fn binary(op: BinaryOp, width: u32, a: &[u64], b: &[u64], results: &mut [u64]) {
    macro_rules! each {
        ($op:expr) => {
            results
                .iter_mut()
                .zip(a.iter().zip(b))
                .for_each(|(result, (&a, &b))| *result = semantics::binary($op, a, b, width))
        };
    }
    macro_rules! among {
        ($($name:ident)*) => {
            match op {
                $(BinaryOp::$name => each!(BinaryOp::$name),)*
                _ => each!(op),
            }
        };
    }
    among!(Add Sub Mul And Or Xor Shl LShr AShr Concat Eq Ne Ult Ule Slt Sle)
}

fn unary(op: UnaryOp, [from, width]: [u32; 2], a: &[u64], results: &mut [u64]) {
    let pairs = results.iter_mut().zip(a);
    match op {
        UnaryOp::ZeroExtend => pairs.for_each(|(result, &a)| *result = a),
        UnaryOp::SignExtend => {
            pairs.for_each(|(result, &a)| *result = semantics::unary(UnaryOp::SignExtend, a, from, width))
        }
        _ => pairs.for_each(|(result, &a)| *result = semantics::unary(op, a, from, width)),
    }
}

impl Lanes {
    /// For each of `count` assignments, whether it meets `condition`. `None` if that is too wide, or needs more
    /// than `work` evaluations of a term. `column` gives a variable's value in each assignment.
    pub fn matches<C: Fn(usize) -> u8>(
        &mut self,
        terms: &Terms,
        condition: Term,
        (count, column): (usize, impl Fn(Var) -> C),
        work: &mut u64,
    ) -> Option<Vec<bool>> {
        let Self { walker, places, values } = self;
        let most = (*work / count.max(1) as u64).min(1 << 14) as usize;
        let order = walker.post_order_within(terms, &[condition], 2 * most, |_| true)?;
        *work = work.checked_sub((order.len() * count) as u64)?;
        order.iter().all(|&term| terms.is_narrow(term)).then_some(())?;
        places.clear();
        places.extend(order.iter().copied().zip(0..));
        values.resize(values.len().max(order.len()), [0; LANES]);
        let mut matches = Vec::with_capacity(count);
        for first in (0..count).step_by(LANES) {
            let lanes = LANES.min(count - first);
            for (place, &term) in order.iter().enumerate() {
                let (earlier, rest) = values.split_at_mut(place);
                let (results, of) = (&mut rest[0][..lanes], |operand| &earlier[places[&operand]]);
                match terms.node(term) {
                    Node::Constant(_) if first > 0 => {}
                    Node::Constant(value) => results.fill(value),
                    Node::Var(var) => {
                        let column = column(var);
                        results.iter_mut().zip(first..).for_each(|(result, row)| *result = column(row).into());
                    }
                    Node::Binary(op, a, b) => binary(op, terms.width(b), of(a), of(b), results),
                    Node::Unary(op, a) => unary(op, [a, term].map(|it| terms.width(it)), of(a), results),
                    Node::Extract(a, low) => {
                        let mask = semantics::mask(terms.width(term));
                        results.iter_mut().zip(of(a)).for_each(|(result, &a)| *result = a >> low & mask);
                    }
                    Node::Lookup(table, offset) => {
                        let bytes = terms.width(term) / 8;
                        for (lane, (result, &offset)) in results.iter_mut().zip(of(offset)).enumerate() {
                            *result = terms.read_table(table, offset, bytes, |cell| of(cell)[lane]);
                        }
                    }
                    Node::Ite(condition, then, otherwise) => {
                        let (condition, then, otherwise) = (of(condition), of(then), of(otherwise));
                        (0..lanes).for_each(|lane| {
                            results[lane] = if condition[lane] != 0 { then[lane] } else { otherwise[lane] }
                        });
                    }
                    _ => {
                        (0..lanes).for_each(|lane| results[lane] = terms.step(term, |_| 0, |operand| of(operand)[lane]))
                    }
                }
            }
            matches.extend(values[order.len() - 1][..lanes].iter().map(|&truth| truth == 1));
        }
        Some(matches)
    }
}
