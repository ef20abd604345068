//! The figures that each rank reports, and their sum at the root.

use super::Sharing;
use crate::campaign::lock;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use unmaze_cluster::Rank;
use unmaze_store::{ClusterStatus, RankState, RankStatus, Telemetry};

const SAMPLED_QUERIES: usize = 512;

/// The smallest keys of a rank's queries. Those of all ranks together hold a fair sample of all queries.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Sample(BTreeSet<u64>);

impl Sample {
    pub fn add(&mut self, key: u64) {
        if self.0.len() < SAMPLED_QUERIES || self.0.last().is_some_and(|&last| key < last) {
            self.0.insert(key);
        }
        if self.0.len() > SAMPLED_QUERIES {
            self.0.pop_last();
        }
    }

    /// The part of the queries that another rank had made as well, if there are any.
    fn repeated_part<'s>(samples: impl Iterator<Item = &'s Self> + Clone) -> Option<f64> {
        let full = samples.clone().filter(|sample| sample.0.len() == SAMPLED_QUERIES);
        let limit = full.filter_map(|sample| sample.0.last().copied()).min().unwrap_or(u64::MAX);
        let keys: Vec<&u64> = samples.flat_map(|sample| sample.0.range(..=limit)).collect();
        (!keys.is_empty()).then(|| 1.0 - keys.iter().collect::<BTreeSet<_>>().len() as f64 / keys.len() as f64)
    }
}

/// One rank's, since this start. It travels as JSON, since some of its fields are left out when they are empty.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Figures {
    pub row: RankStatus,
    /// The digest of the program and its libraries, once they are loaded.
    pub build: Option<String>,
    pub sample: Sample,
    /// Empty for the root, whose own are in its campaign.
    pub counts: Telemetry,
}

#[derive(Default)]
pub(super) struct Census {
    /// The own rank's, as its workers note them.
    pub build: Option<String>,
    pub sample: Sample,
    pub slowest_delivery: f64,
    /// At the root: the latest figures of each rank, and what the root knows of it besides.
    pub figures: BTreeMap<Rank, Figures>,
    pub standings: Vec<Standing>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Standing {
    pub is_live: bool,
    pub stalls: u32,
    pub credited_edges: u64,
}

impl Census {
    pub fn note_delivery(&mut self, seconds: f64) {
        self.slowest_delivery = self.slowest_delivery.max(seconds);
    }

    fn rows(&self) -> impl Iterator<Item = RankStatus> {
        (0..).zip(&self.standings).map(|(rank, &Standing { is_live, stalls, credited_edges })| {
            let row = self.figures.get(&Rank(rank)).map(|figures| figures.row.clone()).unwrap_or_default();
            let (state, active_workers) =
                if is_live { (row.state, row.active_workers) } else { (RankState::Stalled, 0) };
            RankStatus { rank, state, active_workers, stalls, credited_edges, ..row }
        })
    }

    /// The ranks that have workers at work, in order.
    pub fn searching_workers(&self) -> Vec<(Rank, usize)> {
        self.rows().filter(|row| row.active_workers > 0).map(|row| (Rank(row.rank), row.active_workers)).collect()
    }
}

impl Sharing {
    /// At the root, adds what the other ranks have done since this start.
    pub fn count_into(&self, telemetry: &mut Telemetry) {
        telemetry.cluster = None;
        let Some(post) = self.post.as_ref().filter(|post| post.view.own() == Rank::ROOT) else { return };
        let census = lock(&post.census);
        census.figures.values().for_each(|figures| add_counts(telemetry, &figures.counts, 1.0));
        let ranks: Vec<RankStatus> = census.rows().collect();
        telemetry.cluster = Some(ClusterStatus {
            workers: ranks.iter().map(|row| row.workers).sum(),
            active_workers: ranks.iter().map(|row| row.active_workers).sum(),
            cpu_seconds: ranks.iter().map(|row| row.cpu_seconds).sum(),
            repeated_queries: Sample::repeated_part(census.figures.values().map(|figures| &figures.sample)),
            ranks,
        });
    }
}

/// Adds a multiple of the counters that can be summed over ranks. Admissions cannot: the root counts each input itself,
/// when it stores it. Nor can the figures that tell a present size.
pub(super) fn add_counts(sums: &mut Telemetry, counts: &Telemetry, factor: f64) {
    let add = |sum: &mut u64, count: u64| *sum = (*sum as f64 + factor * count as f64) as u64;
    let add_all = |sums: &mut BTreeMap<String, u64>, counts: &BTreeMap<String, u64>, is_left_out: fn(&str) -> bool| {
        for (name, &count) in counts.iter().filter(|(name, _)| !is_left_out(name)) {
            add(sums.entry(name.clone()).or_default(), count);
        }
    };
    let add_times = |sums: &mut BTreeMap<String, f64>, times: &BTreeMap<String, f64>| {
        times.iter().for_each(|(name, time)| *sums.entry(name.clone()).or_default() += factor * time);
    };
    add(&mut sums.executions, counts.executions);
    for (name, counts) in &counts.techniques {
        let sums = sums.techniques.entry(name.clone()).or_default();
        sums.cpu_seconds += factor * counts.cpu_seconds;
        add(&mut sums.proposed, counts.proposed);
        add_times(&mut sums.phases, &counts.phases);
        add_all(&mut sums.funnel, &counts.funnel, |step| step == "admitted");
    }
    for (name, counts) in &counts.parts {
        add_all(sums.parts.entry(name.clone()).or_default(), counts, |_| false);
    }
    add_times(&mut sums.phases, &counts.phases);
    add_all(&mut sums.funnel, &counts.funnel, |step| step == "admitted");
    add_all(&mut sums.solver, &counts.solver, |name| name.starts_with("store.") || name == crate::figures::MEDIAN);
    add_all(&mut sums.events, &counts.events, |name| name.ends_with("_features") || name.ends_with("_pool"));
}

#[cfg(test)]
mod tests {
    use super::*;
    use unmaze_mutate::Random;

    #[test]
    fn samples_tell_how_many_queries_were_made_twice() {
        let (mut random, mut samples) = (Random::new(1), [(); 3].map(|()| Sample::default()));
        assert_eq!(Sample::repeated_part(samples.iter()), None);
        for query in 0..40_000 {
            let key = random.bits();
            samples[query % 3].add(key);
            samples[(query + usize::from(query % 4 == 0)) % 3].add(key);
        }
        assert!(Sample::repeated_part(samples.iter()).is_some_and(|part| (0.17..0.23).contains(&part)));
    }
}
