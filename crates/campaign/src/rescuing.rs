//! `rescue`: while most candidates crash, those that were made for a purpose or showed something new are not lost.
//! Small changes are tried on each, for a neighbour that lives.

use crate::{Technique, corpus::Origin, error::Halt, running::UNHURRIED, worker::Worker};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use unmaze_abi::control::Hit;
use unmaze_case::Invocation;
use unmaze_mutate::Random;

/// The part of the latest candidates that must have crashed.
const LEAST_CRASH_RATE: f64 = 0.25;
const NEIGHBOURS_PER_ROUND: usize = 8;
const MOST_ROUNDS: usize = 6;
/// A bucket of an edge that only crashes show is the reason for this many rescues.
const TRIES_PER_EDGE: u8 = 3;
/// The limits on each of the two lists.
const MOST_WAITING: usize = 1024;
const MOST_BYTES: usize = 16 << 20;
/// Casualties that have shown nothing new are all taken until this many rescues in a row have brought nothing, and
/// then one in so many.
const PATIENCE: usize = 64;
const SAMPLED_ONE_IN: usize = 16;

#[derive(Clone, Copy)]
enum Change {
    Append,
    LastByte,
    AnyByte,
    CutTail,
    /// Gives it its parent's length.
    Refit,
}

const CHANGES: [Change; 5] = [Change::Append, Change::LastByte, Change::AnyByte, Change::CutTail, Change::Refit];

struct Casualty {
    input: Vec<u8>,
    invocation: Invocation,
    origin: Origin,
    /// What it showed, or was meant to show, that no input of the corpus shows.
    news: Vec<Hit>,
    has_new_edge: bool,
}

#[derive(Default)]
pub(crate) struct Casualties {
    /// Those with no new edge and those with some, the newest last, with their bytes in all.
    waiting: [(VecDeque<Casualty>, usize); 2],
    tries: FxHashMap<(u32, u8), u8>,
    fruitless: usize,
    /// For each kind of change, the neighbours that have run, and those that lived.
    records: [(u32, u32); CHANGES.len()],
}

impl Casualties {
    pub fn has_work(&self) -> bool {
        self.waiting.iter().any(|(list, _)| !list.is_empty())
    }

    fn push(&mut self, casualty: Casualty) {
        let (list, bytes) = &mut self.waiting[usize::from(casualty.has_new_edge)];
        *bytes += casualty.input.len();
        list.push_back(casualty);
        while list.len() > MOST_WAITING || *bytes > MOST_BYTES {
            *bytes -= list.pop_front().map_or(*bytes, |oldest| oldest.input.len());
        }
    }

    fn pop(&mut self) -> Option<Casualty> {
        let (list, bytes) = self.waiting.iter_mut().rfind(|(list, _)| !list.is_empty())?;
        list.pop_back().inspect(|casualty| *bytes -= casualty.input.len())
    }

    /// Draws a kind of change by how often it has saved an input.
    fn draw(&self, random: &mut Random) -> usize {
        let weights = self.records.map(|(runs, lives)| 1 + 1024 * (lives as usize + 1) / (runs as usize + 2));
        let mut point = random.below(weights.iter().sum());
        weights.iter().take_while(|&&weight| point.checked_sub(weight).map(|rest| point = rest).is_some()).count()
    }
}

impl Casualty {
    fn neighbour(&self, change: Change, random: &mut Random, max_length: usize) -> Vec<u8> {
        let (mut bytes, parent) = (self.input.clone(), self.origin.parent.as_ref().map(|parent| &*parent.bytes));
        let length = bytes.len();
        match (change, parent) {
            (Change::Append, _) if length < max_length => bytes.extend((0..1 + random.below(3)).map(|_| random.byte())),
            _ if length == 0 => bytes.push(random.byte()),
            (Change::LastByte, _) => bytes[length - 1] = random.byte(),
            (Change::CutTail, _) => bytes.truncate(length - 1 - random.below(length.min(4))),
            (Change::Refit, Some(parent)) if parent.len() != length => {
                bytes.extend(parent.get(length..).unwrap_or_default());
                bytes.truncate(parent.len());
            }
            _ => bytes[random.below(length)] = random.byte(),
        }
        bytes.truncate(max_length);
        bytes
    }
}

impl Worker<'_> {
    /// Keeps an input that has crashed with `news`, if it may be worth a rescue.
    pub fn note_casualty(&mut self, input: &[u8], news: &[Hit], origin: &Origin) {
        let (campaign, casualties) = (self.campaign, &mut self.casualties);
        if self.dodging.crash_rate() < LEAST_CRASH_RATE || origin.technique == Technique::Rescue {
            return;
        }
        let is_worth_a_try = |hit: &Hit| {
            let tries = casualties.tries.entry((hit.edge(), hit.bucket())).or_default();
            *tries = tries.saturating_add(1);
            *tries <= TRIES_PER_EDGE
        };
        let mut news: Vec<Hit> =
            news.iter().copied().filter(|&hit| campaign.coverage.is_news(hit)).filter(is_worth_a_try).collect();
        let is_uncovered = |hit: &Hit| campaign.coverage.known(hit.edge()) == 0;
        let has_new_edge = news.iter().any(is_uncovered);
        news.retain(|hit| !has_new_edge || is_uncovered(hit));
        // A crash may have come before the code that such a candidate was made for.
        let has_purpose =
            origin.technique.is_solving() || matches!(origin.technique, Technique::Compare | Technique::Seed);
        let is_taken = || casualties.fruitless < PATIENCE || self.random.one_in(SAMPLED_ONE_IN);
        if (!news.is_empty() || has_purpose.then(is_taken) == Some(true)) && campaign.config.uses(Technique::Rescue) {
            let invocation = self.runner.invocation().clone();
            casualties.push(Casualty { input: input.into(), invocation, origin: origin.clone(), news, has_new_edge });
        }
    }

    /// A slice of `rescue`.
    pub fn rescue(&mut self) -> Result<(), Halt> {
        let (campaign, Some(mut casualty)) = (self.campaign, self.casualties.pop()) else { return Ok(()) };
        let (is_blind, mut is_fruitful) = (casualty.news.is_empty(), false);
        let has_new_edge = casualty.has_new_edge;
        let is_wanted = |hit: &Hit| {
            if has_new_edge { campaign.coverage.known(hit.edge()) == 0 } else { campaign.coverage.is_news(*hit) }
        };
        casualty.news.retain(is_wanted);
        let parent = casualty.origin.parent.as_ref();
        let timeout = parent.map_or(campaign.config.timeout, |parent| self.short_timeout(parent.duration));
        let origin = Origin::new(Technique::Rescue, parent);
        self.runner.invoke(&casualty.invocation);
        for _ in (0..MOST_ROUNDS).filter(|_| is_blind || !casualty.news.is_empty()) {
            let count = NEIGHBOURS_PER_ROUND.min(campaign.runs_left());
            let changes: Vec<usize> = (0..count).map(|_| self.casualties.draw(&mut self.random)).collect();
            let neighbour =
                |&change: &usize| casualty.neighbour(CHANGES[change], &mut self.random, campaign.config.max_length);
            let neighbours: Vec<_> = changes.iter().map(neighbour).collect();
            let batch = self.fill_batch(&neighbours);
            let results = self.run_for_news(&batch, timeout, UNHURRIED)?;
            self.tally.of(Technique::Rescue).proposed += results.costs.len() as u64;
            let mut has_survivor = false;
            for (&change, &(_, is_fault)) in changes.iter().zip(&results.costs) {
                let (runs, lives) = &mut self.casualties.records[change];
                (*runs, *lives) = (runs.saturating_add(1), lives.saturating_add((!is_fault).into()));
                has_survivor |= !is_fault;
            }
            is_fruitful |= !self.settle(&batch, results, |_| origin.clone())?.is_empty();
            self.batch = batch;
            if is_blind && has_survivor || !casualty.news.iter().all(is_wanted) {
                break;
            }
        }
        if is_blind {
            self.casualties.fruitless = if is_fruitful { 0 } else { self.casualties.fruitless + 1 };
        }
        Ok(())
    }
}
