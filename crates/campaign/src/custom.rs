//! A slice of the harness's own mutator: it makes a batch of mutants, which are then run as any others.

use crate::{Technique, error::Halt, worker::Worker};

const MUTANTS: usize = 128;
/// A mutant may be twice as long as its parent, and always this long. A mutator that writes a
/// structure out cannot make do with a few bytes more.
const LEAST_ROOM: usize = 4096;
/// One parent in this many is another entry, for a cross-over to draw on.
const OTHERS_ONE_IN: usize = 4;

impl Worker<'_> {
    pub fn has_custom_work(&self) -> bool {
        self.campaign.config.uses(Technique::Custom) && self.runner.has_custom_mutator() && !self.entries.is_empty()
    }

    pub fn mutate_by_harness(&mut self) -> Result<(), Halt> {
        let Some((index, ..)) = self.schedule.next_turn() else { return Ok(()) };
        let (campaign, parent, started) = (self.campaign, self.entries[index.0 as usize].clone(), self.clock.now());
        let room = (2 * parent.bytes.len()).max(LEAST_ROOM).min(campaign.config.max_length);
        let pick = |number: usize| {
            let entry = if number % OTHERS_ONE_IN == 1 {
                &self.entries[self.random.below(self.entries.len())]
            } else {
                &parent
            };
            &entry.bytes[..entry.bytes.len().min(room)]
        };
        let parents: Vec<&[u8]> = (0..MUTANTS.min(campaign.runs_left())).map(pick).collect();
        let seed = self.random.bits() as u32;
        let made = self.runner.mutate(&parents, room, seed, &campaign.limits(campaign.config.timeout))?;
        self.tally.events.add("custom_mutator_failures", made.failures);
        // Even a mutator that gives nothing must use up a budget of executions.
        self.count_executions(1);
        let tried = self.try_candidates(Technique::Custom, &parent, made.mutants)?;
        self.schedule.charge(index, tried.ran.max(1), self.clock.now() - started);
        tried.admitted.iter().for_each(|entry| self.schedule.reward(index, entry.gain()));
        Ok(())
    }
}
