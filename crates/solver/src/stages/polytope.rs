//! More models from one, by hit-and-run inside the constraints that are linear over the integers.

use unmaze_term::semantics::{mask, sign_extend};
use unmaze_term::{BinaryOp, Node, Term, Terms, UnaryOp};

use super::fields::{Field, as_field, fields_of};
use crate::Patch;
use crate::path::Atom;
use crate::problem::{Check, Problem};

const MAX_FIELDS: usize = 16;

/// The steps between two samples, for each field.
const STEPS_PER_FIELD: usize = 3;

/// Coefficients stay below this, so that no sum here overflows.
const MAX_COEFFICIENT: i128 = 1 << 48;

/// A sum of multiples of the fields, and of one at the end.
type Form = Vec<i128>;

/// Says that a form lies between two bounds.
struct Row(Form, i128, i128);

/// A box of fields, in which terms are read as linear forms.
struct Space<'a> {
    terms: &'a Terms,
    fields: &'a [Field],
    bounds: Vec<(i128, i128)>,
}

impl Space<'_> {
    fn unit(&self, index: usize, value: i128) -> Form {
        (0..=self.fields.len()).map(|at| if at == index { value } else { 0 }).collect()
    }

    /// The form that equals `term` everywhere in the box. A sum that could wrap around has none.
    /// The recursion is bounded by the term's weight.
    fn form(&self, term: Term) -> Option<Form> {
        use BinaryOp::*;
        let (terms, width) = (self.terms, self.terms.width(term));
        let combined = |a, b, factor: i128| Some(difference(&self.form(a)?, &self.form(b)?, factor));
        let scaled = |a, factor: i128| Some(difference(&self.unit(0, 0), &self.form(a)?, -factor));
        let form = match terms.node(term) {
            _ if terms.weight(term) == u8::MAX => return None,
            _ if let Some(field) = as_field(terms, term) => {
                self.unit(self.fields.iter().position(|known| *known == field)?, 1)
            }
            Node::Constant(value) => return Some(self.unit(self.fields.len(), value.into())),
            Node::Unary(UnaryOp::ZeroExtend, a) => self.form(a)?,
            Node::Binary(op, a, b) => match (op, terms.as_constant(b)) {
                (Add, Some(added)) => {
                    difference(&self.form(a)?, &self.unit(self.fields.len(), sign_extend(added, width).into()), -1)
                }
                (Add, None) => combined(a, b, -1)?,
                (Or, _) if terms.facts(a).possible & terms.facts(b).possible == 0 => combined(a, b, -1)?,
                (Sub, _) => combined(a, b, 1)?,
                (Mul, Some(factor @ 0..0x1_0000_0000)) => scaled(a, factor.into())?,
                (Shl, Some(by @ 0..32)) => scaled(a, 1 << by)?,
                _ => return None,
            },
            _ => return None,
        };
        let (&constant, coefficients) = form.split_last()?;
        if coefficients.iter().any(|coefficient| coefficient.abs() >= MAX_COEFFICIENT) {
            return None;
        }
        let extremes = coefficients
            .iter()
            .zip(&self.bounds)
            .map(|(k, (low, high))| ((k * low).min(k * high), (k * low).max(k * high)));
        let (min, max) = extremes.fold((constant, constant), |(min, max), (low, high)| (min + low, max + high));
        (min >= 0 && max <= mask(width).into()).then_some(form)
    }

    /// The convex part of `atom` around the point where its term is `value`.
    fn row(&self, atom: &Atom, value: u64) -> Option<Row> {
        use BinaryOp::*;
        const FAR: i128 = 1 << 65;
        let (low, high) = match (self.terms.node(atom.term), value) {
            (Node::Binary(Eq, ..), 1) | (Node::Binary(Ne, ..), 0) => (0, 0),
            (Node::Binary(op @ (Ult | Ule), ..), 1) => (-FAR, -i128::from(op == Ult)),
            (Node::Binary(op @ (Ult | Ule), ..), _) => ((op == Ule).into(), FAR),
            _ => {
                let &(low, high) = atom.values.ranges().iter().find(|&&(_, high)| value <= high)?;
                return Some(Row(self.form(atom.term)?, low.into(), high.into()));
            }
        };
        let Node::Binary(_, a, b) = self.terms.node(atom.term) else { return None };
        Some(Row(difference(&self.form(a)?, &self.form(b)?, 1), low, high))
    }
}

/// `a - factor * b`.
fn difference(a: &Form, b: &Form, factor: i128) -> Form {
    a.iter().zip(b).map(|(a, b)| a - factor * b).collect()
}

impl Problem<'_> {
    /// Adds models to `models` until it has `count`, or the work is spent. The trial is a model.
    pub fn vary_in_polytope(&mut self, models: &mut Vec<Patch>, count: usize) {
        const MAX_MISSES: u32 = 8;
        let (start, mut misses) = (self.trial.checkpoint(), 0);
        'atoms: loop {
            let fields = fields_of(self, &[self.atom_terms(), vec![self.goal]].concat());
            if !(1..=MAX_FIELDS).contains(&fields.len()) {
                return;
            }
            let rows = self.rows(&fields);
            let mut point: Form = fields.iter().map(|field| self.trial.read(field).into()).chain([1]).collect();
            while models.len() < count && misses < MAX_MISSES && self.spend((fields.len() * rows.len()) as u64) {
                (0..STEPS_PER_FIELD * fields.len()).for_each(|_| self.hit_and_run(&rows, &mut point));
                for (field, &value) in fields.iter().zip(&point) {
                    field.iter().zip(value.to_le_bytes()).for_each(|(&var, byte)| self.trial.set(var, byte));
                }
                self.settle_bytes();
                let (check, patch) = (self.check(), self.trial.patch());
                self.trial.undo(start);
                match check {
                    Check::Activated => continue 'atoms,
                    Check::Satisfied if !models.contains(&patch) => {
                        models.push(patch);
                        misses = 0;
                    }
                    _ => misses += 1,
                }
            }
            return;
        }
    }

    /// The box of `fields`, and the atoms that are linear in it.
    fn rows(&mut self, fields: &[Field]) -> Vec<Row> {
        let (terms, atoms) = (self.terms, self.notes.atoms.clone());
        let of_bytes = |field: &Field| {
            let facts = field.iter().rev().map(|&var| self.byte_values(var).facts());
            facts.fold((0, 0), |(low, high), byte| (low << 8 | i128::from(byte.min), high << 8 | i128::from(byte.max)))
        };
        let mut space = Space { terms, fields, bounds: fields.iter().map(of_bytes).collect() };
        for atom in &atoms {
            if let Some(index) =
                as_field(terms, atom.term).and_then(|field| fields.iter().position(|known| *known == field))
            {
                let (low, high) = space.bounds[index];
                space.bounds[index] = (low.max(atom.values.min().into()), high.min(atom.values.max().into()));
            }
        }
        let sides = space.bounds.iter().enumerate().map(|(index, &(low, high))| Row(space.unit(index, 1), low, high));
        sides.chain(atoms.iter().filter_map(|atom| space.row(atom, self.value(atom.term)))).collect()
    }

    /// Moves `point` to a uniform place on a chord through it. The chord runs along one axis, or
    /// along a face in the plane of two, so that thin shapes and equalities can be walked.
    fn hit_and_run(&mut self, rows: &[Row], point: &mut Form) {
        let [first, second] = [(); 2].map(|()| self.rng.usize(..point.len() - 1));
        let Row(face, ..) = &rows[self.rng.usize(..rows.len())];
        let divisor = std::iter::successors(Some((face[first].abs(), face[second].abs())), |&(a, b)| {
            (b != 0).then(|| (b, a % b))
        });
        let direction = match divisor.last() {
            Some((divisor @ 1.., _)) if first != second => {
                [(first, face[second] / divisor), (second, -face[first] / divisor)]
            }
            _ => [(first, 1), (second, 0)],
        };
        let (mut back, mut forth) = (i128::MIN, i128::MAX);
        for Row(form, low, high) in rows {
            let here: i128 = form.iter().zip(&*point).map(|(k, x)| k * x).sum();
            let slope: i128 = direction.iter().map(|&(axis, step)| form[axis] * step).sum();
            let (behind, ahead) = if slope > 0 { (low - here, high - here) } else { (here - high, here - low) };
            if slope != 0 {
                (back, forth) = (back.max(behind / slope.abs()), forth.min(ahead / slope.abs()));
            }
        }
        let distance = if back <= forth { self.rng.i128(back..=forth) } else { 0 };
        direction.into_iter().for_each(|(axis, step)| point[axis] += distance * step);
    }
}

#[cfg(test)]
mod tests {
    use unmaze_term::Var;

    use super::*;

    #[test]
    fn a_sum_that_can_wrap_never_enters_the_polytope() {
        let mut terms = Terms::new();
        let (a, b) = (terms.var(Var(0)), terms.var(Var(1)));
        let (sum, less) = (terms.binary(BinaryOp::Add, a, b), terms.binary_constant(BinaryOp::Sub, a, 10));
        let fields = [vec![Var(0)], vec![Var(1)]];
        let within = |a, b| Space { terms: &terms, fields: &fields, bounds: vec![a, b] };
        assert_eq!(within((0, 200), (0, 55)).form(sum), Some(vec![1, 1, 0]));
        assert_eq!(within((0, 200), (0, 56)).form(sum), None);
        assert_eq!(within((10, 200), (0, 0)).form(less), Some(vec![1, 0, -10]));
        assert_eq!(within((9, 200), (0, 0)).form(less), None);
    }
}
