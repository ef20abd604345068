//! A slice of random mutation: one batch of mutants, from the entries whose turn it is.

use crate::{
    Technique,
    corpus::{Entry, Origin, first_difference},
    error::Halt,
    running::Results,
    tuning::Knob,
    worker::Worker,
};
use std::{
    ops::Range,
    time::{Duration, Instant},
};
use unmaze_mutate::{Hints, Parent, Recipe, Shelf};
use unmaze_runner::Batch;
use unmaze_search::{EntryIndex, Schedule};

/// How long a batch should take. A longer one would delay the use of what it finds.
const BATCH_TIME: Duration = Duration::from_millis(3);
/// A batch stops growing here, so that it stays in the processor's cache.
const BATCH_BYTES: usize = 256 << 10;
/// In place of [`Knob::WholeTurns`], since a trimmed copy has no layout.
const WHOLE_TURNS_IF_LAID_OUT: usize = 2;
/// Replacing a process is taken to cost as much as handing this many inputs to it.
const FAULT_OVERHEAD: f64 = 200.0;
const STAND_IN_MUTANTS: usize = 16;

/// The entries that a slice draws its parents from.
#[derive(Clone, Copy)]
pub(crate) enum Parents {
    All,
    /// Those that take a route to a target.
    OnRoutes,
}

/// A run of mutants with one parent.
struct Turn {
    entry: EntryIndex,
    is_trimmed: bool,
    mutants: Range<usize>,
}

fn technique_of(recipe: Recipe) -> Technique {
    match recipe.shelf() {
        None | Some(Shelf::Given) => Technique::Mutate,
        Some(Shelf::Mined) => Technique::Dictionary,
        Some(Shelf::Strings) => Technique::Strings,
    }
}

impl Worker<'_> {
    fn schedule_of(&mut self, parents: Parents) -> &mut Schedule {
        match parents {
            Parents::All => &mut self.schedule,
            Parents::OnRoutes => &mut self.direction.schedule,
        }
    }

    pub fn mutate(&mut self, parents: Parents) -> Result<(), Halt> {
        if self.entries.is_empty() {
            return self.mutate_stand_in();
        }
        let (started, measured) = (self.clock.now(), Instant::now());
        let mut batch = std::mem::take(&mut self.batch);
        let (turns, recipes) = self.make_mutants(parents, &mut batch);
        let slowest = turns.iter().map(|turn| self.entries[turn.entry.0 as usize].duration).max().unwrap_or_default();
        let results = self.run_for_news(&batch, self.short_timeout(slowest), BATCH_TIME * 4)?;
        self.charge_turns(parents, &turns, &results, self.clock.now() - started);
        self.count_mutants(&recipes[..results.costs.len()], measured.elapsed());

        let turn_of = |index: usize| &turns[turns.partition_point(|turn| turn.mutants.end <= index)];
        let origin = |index: usize| {
            let (turn, technique) = (turn_of(index), technique_of(recipes[index]));
            let parent = &self.entries[turn.entry.0 as usize];
            let focus = Some(first_difference(parent.as_parent(turn.is_trimmed, |_| 0).bytes, batch.get(index)));
            (index, Origin { focus, ..Origin::new(technique, Some(parent)) })
        };
        let origins: Vec<_> = results.notables.iter().map(|notable| origin(notable.index)).collect();
        let origin = |index| origins[origins.partition_point(|(other, _)| *other < index)].1.clone();
        for (index, entry) in self.settle(&batch, results, origin)? {
            self.havoc.reward(recipes[index], entry.gain());
            self.schedule_of(parents).reward(turn_of(index).entry, entry.gain());
        }
        self.batch = batch;
        Ok(())
    }

    /// A parent is as fertile for this worker as it has been for another.
    pub fn reward_if_mutated_elsewhere(&mut self, entry: &Entry) {
        let is_mutant = matches!(entry.technique, Technique::Mutate | Technique::Dictionary | Technique::Strings);
        let is_foreign = entry.provenance.is_import || entry.admitted_by != self.number;
        if let Some(parent) = entry.made_from.filter(|_| is_mutant && is_foreign) {
            self.schedule.reward(parent, entry.gain());
        }
    }

    fn make_mutants(&mut self, parents: Parents, batch: &mut Batch) -> (Vec<Turn>, Vec<Recipe>) {
        let (mut turns, mut recipes) = (Vec::new(), Vec::with_capacity(1024));
        let (mut planned, mut bytes_made, runs_left) = (Duration::ZERO, 0, self.campaign.runs_left().max(1));
        let mut has_room = true;
        batch.clear();
        while has_room && planned < BATCH_TIME {
            let Some((index, count, time)) = self.schedule_of(parents).next_turn() else { break };
            let entry = &self.entries[index.0 as usize];
            let whole_turns =
                if entry.layout().is_empty() { self.knob(Knob::WholeTurns) } else { WHOLE_TURNS_IF_LAID_OUT };
            let is_trimmed = entry.trimmed.get().is_some() && !self.random.one_in(whole_turns);
            let (parent, first) = (entry.as_parent(is_trimmed, |limit| self.random.below(limit)), recipes.len());
            while has_room && recipes.len() < first + count {
                let (mutant, recipe) = self.havoc.mutate(parent);
                let fits = batch.push(mutant);
                recipes.extend(fits.then_some(recipe));
                bytes_made += mutant.len();
                has_room = fits && bytes_made < BATCH_BYTES && recipes.len() < runs_left;
            }
            batch.invoke(first..recipes.len(), &entry.invocation);
            turns.push(Turn { entry: index, is_trimmed, mutants: first..recipes.len() });
            planned += time;
        }
        (turns, recipes)
    }

    /// Charges each parent the time of its mutants, and their part of what the batch took besides.
    fn charge_turns(&mut self, parents: Parents, turns: &[Turn], results: &Results, elapsed: Duration) {
        let sum = |costs: &[(Duration, bool)]| {
            let (time, load) = costs.iter().fold((Duration::ZERO, 0.0), |(time, load), &(duration, is_fault)| {
                (time + self.clock.execution(duration), load + if is_fault { FAULT_OVERHEAD } else { 1.0 })
            });
            (self.clock.share_of(time), load)
        };
        let ran = |turn: &Turn| turn.mutants.start.min(results.costs.len())..turn.mutants.end.min(results.costs.len());
        let sums: Vec<_> = turns.iter().map(|turn| sum(&results.costs[ran(turn)])).collect();
        let overhead = elapsed.saturating_sub(sums.iter().map(|sum| sum.0).sum());
        let total_load: f64 = sums.iter().map(|sum| sum.1).sum();
        for (turn, (time, load)) in turns.iter().zip(sums).filter(|(_, (_, load))| *load > 0.0) {
            self.schedule_of(parents).charge(turn.entry, ran(turn).len(), time + overhead.mul_f64(load / total_load));
        }
    }

    /// A mutant with a mined token counts, with its part of the time, for the technique that mined it.
    fn count_mutants(&mut self, recipes: &[Recipe], elapsed: Duration) {
        let count = |is_counted: fn(&Recipe) -> bool| recipes.iter().filter(|recipe| is_counted(recipe)).count();
        for (name, count) in
            [("sizes_repaired", count(|it| it.is_repaired)), ("patches_protected", count(|it| it.is_protected))]
        {
            if count > 0 {
                self.tally.events.add(name, count);
            }
        }
        let each = elapsed.as_secs_f64() / recipes.len().max(1) as f64;
        for technique in [Technique::Mutate, Technique::Dictionary, Technique::Strings] {
            let count = recipes.iter().filter(|&&recipe| technique_of(recipe) == technique).count();
            self.tally.of(technique).proposed += count as u64;
            self.tally.of(technique).cpu_seconds += each * count as f64;
            self.tally.of(Technique::Mutate).cpu_seconds -= each * count as f64;
        }
    }

    /// While every input so far has crashed, hung or been rejected, searches for one that does not.
    fn mutate_stand_in(&mut self) -> Result<(), Halt> {
        let hints = Hints::default();
        let parent = Parent::new(&self.stand_in, 0, &hints);
        let count = STAND_IN_MUTANTS.min(self.campaign.runs_left().max(1));
        let mutants: Vec<_> = (0..count).map(|_| self.havoc.mutate(parent).0.to_vec()).collect();
        let (batch, timeout) = (self.fill_batch(&mutants), self.campaign.config.timeout);
        let results = self.run_for_news(&batch, timeout, BATCH_TIME)?;
        self.tally.of(Technique::Mutate).proposed += results.costs.len() as u64;
        self.settle(&batch, results, |_| Origin::new(Technique::Mutate, None))?;
        self.batch = batch;
        Ok(())
    }
}
