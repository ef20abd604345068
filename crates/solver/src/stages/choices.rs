//! The combinations of values of a few bytes, numbered.

use unmaze_term::{Node, Terms, Var};

use crate::problem::Problem;
use crate::tape::{self, Tape};
use crate::trial::Trial;

/// Combinations are numbered as digits are, with the first byte changing fastest.
#[derive(Default)]
pub struct Choices(Vec<(Var, Vec<u8>)>);

impl Choices {
    /// Adds `var`, unless it has only one value. Its own comes first, so that an early combination
    /// changes little.
    pub fn add(&mut self, problem: &mut Problem, var: Var) {
        let mut values: Vec<u8> = problem.byte_values(var).iter().collect();
        let own = values.partition_point(|&value| value < problem.trial.byte(var));
        values.rotate_left(own);
        if values.len() > 1 {
            self.0.push((var, values));
        }
    }

    /// The variables, ascending.
    pub fn vars(&self) -> Vec<Var> {
        let mut vars: Vec<Var> = self.0.iter().map(|&(var, _)| var).collect();
        vars.sort_unstable();
        vars
    }

    pub fn count(&self) -> u64 {
        self.0.iter().fold(1, |count, (_, values)| count.saturating_mul(values.len() as u64))
    }

    /// The bytes of combination `number`.
    pub fn get(&self, mut number: u64) -> impl Iterator<Item = (Var, u8)> {
        self.0.iter().map(move |(var, values)| {
            let digit = number % values.len() as u64;
            number /= values.len() as u64;
            (*var, values[digit as usize])
        })
    }

    pub fn apply(&self, number: u64, trial: &mut Trial) {
        self.get(number).for_each(|(var, value)| trial.set(var, value));
    }

    /// Runs `tape` on the combinations from number `start` on.
    pub fn run(&self, start: u64, terms: &Terms, tape: &mut Tape) {
        let mut period = 1;
        for (var, values) in &self.0 {
            if let Some(input) = tape.inputs().iter().copied().find(|&input| terms.node(input) == Node::Var(*var)) {
                let (mut digit, mut phase) = ((start / period) as usize % values.len(), start % period);
                tape::fill(tape.lanes_mut(input), |_| {
                    let value = values[digit];
                    phase += 1;
                    if phase == period {
                        (phase, digit) = (0, if digit + 1 == values.len() { 0 } else { digit + 1 });
                    }
                    value.into()
                });
            }
            period *= values.len() as u64;
        }
        tape.run(terms);
    }
}
