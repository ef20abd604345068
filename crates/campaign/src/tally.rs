//! A worker's counters, which it adds to the campaign's now and then.

use crate::{Technique, phases::Phase, seen::Duplicate};
use std::{collections::BTreeMap, time::Duration};
use unmaze_concolic::Parts;
use unmaze_solver::{Stage, Statistics, Verdict};
use unmaze_store::Telemetry;

/// Named counters, which appear in the status under their names.
#[derive(Default)]
pub(crate) struct Counters(BTreeMap<&'static str, u64>);

impl Counters {
    /// Adding 0 makes a counter appear.
    pub fn add(&mut self, name: &'static str, amount: usize) {
        *self.0.entry(name).or_default() += amount as u64;
    }

    /// Counts candidates that were not run because they had been before.
    pub fn add_duplicates(&mut self, duplicates: &[Duplicate]) {
        self.add("duplicate", duplicates.len());
        for (kind, name) in Duplicate::ALL {
            self.add(name, duplicates.iter().filter(|&&it| it == kind).count());
        }
    }

    fn add_to(&self, sums: &mut BTreeMap<String, u64>) {
        self.0.iter().for_each(|(&name, amount)| *sums.entry(name.into()).or_default() += amount);
    }
}

type Times = [Duration; Phase::ALL.len()];

/// What one technique has cost and brought.
#[derive(Default)]
pub(crate) struct Account {
    pub cpu_seconds: f64,
    pub proposed: u64,
    pub admitted: u64,
    /// Its other steps. Unless `run` is counted here, that is all that it proposed but for duplicates.
    pub funnel: Counters,
    times: Times,
}

pub(crate) struct Tally {
    accounts: [Account; Technique::COUNT],
    /// The technique whose slice this is, and how many slices have begun.
    slice: Option<Technique>,
    slices: u32,
    times: Times,
    parts: BTreeMap<&'static str, Counters>,
    /// Steps that count for the technique of the current slice.
    pub funnel: Counters,
    pub events: Counters,
}

impl Default for Tally {
    fn default() -> Self {
        Self {
            accounts: std::array::from_fn(|_| Account::default()),
            slice: None,
            slices: 0,
            times: Times::default(),
            parts: BTreeMap::new(),
            funnel: Counters::default(),
            events: Counters::default(),
        }
    }
}

impl Tally {
    pub fn of(&mut self, technique: Technique) -> &mut Account {
        &mut self.accounts[technique as usize]
    }

    /// The counters of a switch that has no slices of its own.
    pub fn part(&mut self, name: &'static str) -> &mut Counters {
        self.parts.entry(name).or_default()
    }

    /// Counts one query of the current slice.
    pub fn count_query(&mut self, verdict: Verdict, is_solved: bool) {
        let is_unsat = !is_solved && verdict == Verdict::Unsat;
        for (step, holds) in
            [("queried", true), ("solved", is_solved), ("unsat", is_unsat), ("unknown", !is_solved && !is_unsat)]
        {
            self.funnel.add(step, holds.into());
        }
    }

    /// Adds to one step of each of some parts.
    pub fn count_parts(&mut self, parts: Parts, step: &'static str, amount: usize) {
        parts.names().for_each(|name| self.part(name).add(step, amount));
    }

    /// Counts the queries that have reached the solver's stages. A part that `is_on` and has never fired shows as that.
    pub fn count_stages(&mut self, statistics: &Statistics, is_on: Parts) {
        for name in is_on.names() {
            self.part(name)
                .add("queried", Stage::from_name(name).map_or(0, |stage| statistics.stage(stage).queries() as usize));
        }
    }

    pub fn spend(&mut self, technique: Technique, time: Duration) {
        self.of(technique).cpu_seconds += time.as_secs_f64();
    }

    pub fn add_time(&mut self, phase: Phase, time: Duration) {
        self.times[phase as usize] += time;
        if let Some(technique) = self.slice {
            self.of(technique).times[phase as usize] += time;
            self.spend(technique, time);
        }
    }

    pub fn begin_slice(&mut self, technique: Technique) {
        (self.slice, self.slices) = (Some(technique), self.slices.wrapping_add(1));
    }

    pub fn end_slice(&mut self) {
        let Some(technique) = self.slice.take() else { return };
        for (step, count) in std::mem::take(&mut self.funnel).0 {
            self.of(technique).funnel.add(step, count as usize);
        }
    }

    /// Tells the current slice from the worker's others.
    pub fn slice_number(&self) -> u32 {
        self.slices
    }

    /// Moves all counts into `total`.
    pub fn drain_into(&mut self, total: &mut Telemetry) {
        for (technique, account) in Technique::all().zip(&mut self.accounts) {
            std::mem::take(account).add_to(total, technique);
        }
        add_times(&mut total.phases, std::mem::take(&mut self.times));
        for (name, counters) in std::mem::take(&mut self.parts) {
            counters.add_to(total.parts.entry(name.into()).or_default());
        }
        std::mem::take(&mut self.events).add_to(&mut total.events);
    }
}

impl Account {
    fn add_to(mut self, total: &mut Telemetry, technique: Technique) {
        if self.cpu_seconds == 0.0 && self.proposed + self.admitted == 0 && self.funnel.0.is_empty() {
            return;
        }
        let steps = &mut self.funnel.0;
        let fresh = self.proposed.saturating_sub(steps.get("duplicate").copied().unwrap_or(0));
        steps.entry("run").or_insert(fresh);
        steps.entry("new_to_worker").or_insert(0);
        steps.extend([("proposed", self.proposed), ("admitted", self.admitted)]);
        if technique.is_solving() {
            self.funnel.add_to(&mut total.funnel);
        }
        let sum = total.techniques.entry(technique.name().into()).or_default();
        sum.cpu_seconds += self.cpu_seconds;
        sum.proposed += self.proposed;
        sum.admitted += self.admitted;
        self.funnel.add_to(&mut sum.funnel);
        add_times(&mut sum.phases, self.times);
    }
}

/// A phase that has never been entered stays absent.
fn add_times(sums: &mut BTreeMap<String, f64>, times: Times) {
    for (phase, name) in Phase::ALL.into_iter().filter(|&(phase, _)| !times[phase as usize].is_zero()) {
        *sums.entry(name.into()).or_default() += times[phase as usize].as_secs_f64();
    }
}
