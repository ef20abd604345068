//! `rescue`: while most candidates crash, those that were made for a purpose or showed something new are not lost.
//! Small changes are tried on each, for a neighbour that lives.

use crate::{Technique, campaign::Campaign, corpus::Origin, error::Halt, worker::Worker};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use unmaze_abi::control::Hit;
use unmaze_case::Invocation;
use unmaze_mutate::Random;

/// The part of the latest candidates that must have crashed.
const LEAST_CRASH_RATE: f64 = 0.25;
const NEIGHBOURS_PER_ROUND: usize = 8;
const CASUALTIES_PER_SLICE: usize = 32;
const BYTES_PER_SLICE: usize = 32 << 10;
const MOST_ROUNDS: usize = 6;
/// A bucket of an edge that only crashes show is the reason for this many rescues.
const TRIES_PER_EDGE: u8 = 3;
/// The limits on each of the two lists.
const MOST_WAITING: usize = 1024;
const MOST_BYTES: usize = 16 << 20;
/// Casualties that have shown nothing new are all taken until this many of their rounds in a row have brought nothing, and
/// then one in so many.
const PATIENCE: usize = 128;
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
    /// Whether a hit is still worth its rescue.
    fn wants(&self, hit: Hit, campaign: &Campaign) -> bool {
        if self.has_new_edge { campaign.coverage.known(hit.edge()) == 0 } else { campaign.coverage.is_news(hit) }
    }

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

    /// A slice of `rescue`. Casualties share their batches, since a batch costs as much as many runs.
    pub fn rescue(&mut self) -> Result<(), Halt> {
        let (campaign, mut bytes) = (self.campaign, 0);
        let mut open = Vec::new();
        while open.len() < CASUALTIES_PER_SLICE
            && bytes < BYTES_PER_SLICE
            && let Some(mut casualty) = self.casualties.pop()
        {
            bytes += casualty.input.len();
            let is_blind = casualty.news.is_empty();
            casualty.news = casualty.news.iter().copied().filter(|&hit| casualty.wants(hit, campaign)).collect();
            open.extend((is_blind || !casualty.news.is_empty()).then_some(casualty));
        }
        for _ in 0..MOST_ROUNDS {
            if open.is_empty() || campaign.runs_left() == 0 {
                break;
            }
            let mut has_survivor = self.try_neighbours(&open)?.into_iter();
            open.retain(|casualty| {
                let is_saved = has_survivor.next() == Some(true) && casualty.news.is_empty();
                !is_saved && casualty.news.iter().all(|&hit| casualty.wants(hit, campaign))
            });
        }
        Ok(())
    }

    /// Runs a round of neighbours of each casualty, and tells for each whether one lived.
    fn try_neighbours(&mut self, casualties: &[Casualty]) -> Result<Vec<bool>, Halt> {
        let (campaign, count) = (self.campaign, casualties.len() * NEIGHBOURS_PER_ROUND);
        let of = |index: usize| &casualties[index / NEIGHBOURS_PER_ROUND];
        let changes: Vec<usize> =
            (0..count.min(campaign.runs_left())).map(|_| self.casualties.draw(&mut self.random)).collect();
        let neighbour = |(index, &change): (usize, &usize)| {
            of(index).neighbour(CHANGES[change], &mut self.random, campaign.config.max_length)
        };
        let neighbours: Vec<_> = changes.iter().enumerate().map(neighbour).collect();
        let mut batch = self.fill_batch(&neighbours);
        self.runner.invoke(&Invocation::default());
        (0..batch.len()).for_each(|index| batch.invoke(index..index + 1, &of(index).invocation));
        let limit = |it: &Casualty| {
            it.origin.parent.as_ref().map_or(campaign.config.timeout, |parent| self.short_timeout(parent.duration))
        };
        let timeout = casualties.iter().map(limit).max().unwrap_or_default();
        let results = self.run_for_news(&batch, timeout, timeout * 4)?;
        self.tally.of(Technique::Rescue).proposed += results.costs.len() as u64;
        let mut has_survivor = vec![false; casualties.len()];
        for (index, (&change, &(_, is_fault))) in changes.iter().zip(&results.costs).enumerate() {
            let (runs, lives) = &mut self.casualties.records[change];
            (*runs, *lives) = (runs.saturating_add(1), lives.saturating_add((!is_fault).into()));
            has_survivor[index / NEIGHBOURS_PER_ROUND] |= !is_fault;
        }
        let origin = |index| Origin::new(Technique::Rescue, of(index).origin.parent.as_ref());
        let admitted = self.settle(&batch, results, origin)?;
        self.batch = batch;
        let blind = casualties.iter().filter(|it| it.news.is_empty()).count();
        let is_fruitful = admitted.iter().any(|(index, _)| of(*index).news.is_empty());
        self.casualties.fruitless = if is_fruitful { 0 } else { self.casualties.fruitless + blind };
        Ok(has_survivor)
    }
}
