//! More models from one, by giving free bytes new values and recomputing the bytes that depend on them.

use unmaze_term::Var;

use crate::Patch;
use crate::problem::{Check, Problem};

/// A byte stops counting as free after this many failures in a row.
const MAX_FAILURES: u8 = 3;

impl Problem<'_> {
    /// Adds models to `models` until it has `count`, or the work is spent. The trial is a model.
    ///
    /// The recipe is the list of atoms, which grows by each constraint that a variation breaks.
    /// Each step inverts one atom, and may not touch the bytes that were varied or computed before.
    pub fn vary_by_recipe(&mut self, models: &mut Vec<Patch>, count: usize) {
        let vars = self.vars_of(&[self.goal], 1 << 11).unwrap_or_default();
        let mut free: Vec<(Var, u8)> =
            vars.into_iter().filter(|&var| self.byte_values(var).len() > 1).map(|var| (var, 0)).collect();
        let start = self.trial.checkpoint();
        while models.len() < count && !free.is_empty() && self.spend(16) {
            let chosen = self.rng.usize(..free.len());
            let (var, failures) = &mut free[chosen];
            if let Some(value) = self.byte_values(*var).random(&mut self.rng) {
                self.trial.set(*var, value);
            }
            let patch = self.follow_recipe(start).then(|| self.trial.patch()).filter(|patch| !models.contains(patch));
            *failures = if patch.is_some() { 0 } else { *failures + 1 };
            if *failures == MAX_FAILURES {
                free.swap_remove(chosen);
            }
            models.extend(patch);
            self.trial.undo(start);
        }
    }

    fn follow_recipe(&mut self, start: usize) -> bool {
        for step in 0.. {
            if step == self.notes.atoms.len() {
                match self.check() {
                    Check::Activated => {}
                    check => return check == Check::Satisfied,
                }
            }
            let (atom, fixed) = (self.notes.atoms[step].clone(), self.trial.set_since(start));
            if !self.satisfy(&atom, &fixed, false) {
                break;
            }
        }
        false
    }
}
