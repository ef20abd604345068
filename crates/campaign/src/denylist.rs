//! Switches off the merged regions whose solutions keep diverging on the fast body.
//!
//! A solution is held against the regions that it goes through another way than its trace did:
//! only there does it rely on a merged label.

use crate::{campaign::lock, jobs::Job, solutions::Proposal, worker::Worker};
use rustc_hash::{FxHashMap, FxHashSet};
use unmaze_abi::trace::MAX_DENIED_REGIONS;
use unmaze_concolic::{Recording, Reroutes};
use unmaze_program::{Program, Site, SiteIndex};
use unmaze_store::DeniedRegion;

/// A region is switched off when this many of its solutions in a row have diverged.
const MOST_DIVERGENCES: u32 = 8;

#[derive(Default)]
pub(crate) struct Denylist {
    /// The oldest is the first, and makes room when the list is full.
    regions: Vec<DeniedRegion>,
    /// For each region, the solutions that have diverged since one took its side.
    divergences: FxHashMap<SiteIndex, u32>,
    /// Where `regions` are in this build, as found when the program had `resolved_at` edges.
    edges: Vec<u32>,
    resolved_at: usize,
}

impl Denylist {
    pub fn new(regions: Vec<DeniedRegion>) -> Self {
        Self { regions, ..Self::default() }
    }

    pub fn regions(&self) -> &[DeniedRegion] {
        &self.regions
    }

    /// The sites to switch off. They are looked for again whenever a library has been loaded.
    pub fn edges(&mut self, program: &Program) -> Vec<u32> {
        if !self.regions.is_empty() && self.resolved_at != program.edge_count() {
            self.resolved_at = program.edge_count();
            let denied: FxHashSet<&str> = self.regions.iter().map(|region| region.site.as_str()).collect();
            let sites = program.regions().filter(|site| denied.contains(site.stable_name().as_str()));
            self.edges = sites.map(|site| site.index().0).collect();
        }
        self.edges.clone()
    }

    /// Counts one solution that relied on a region.
    fn judge(&mut self, region: Site, has_diverged: bool) {
        let count = self.divergences.entry(region.index()).or_default();
        *count = if has_diverged { count.saturating_add(1) } else { 0 };
        let site = region.stable_name();
        if *count != MOST_DIVERGENCES || self.regions.iter().any(|known| known.site == site) {
            return;
        }
        self.regions.drain(..(self.regions.len() + 1).saturating_sub(MAX_DENIED_REGIONS));
        let (file, line) = region.location().map(|place| (place.file.into(), place.line)).unwrap_or_default();
        self.regions.push(DeniedRegion { site, function: region.function().name(), file, line });
        self.resolved_at = 0;
    }
}

impl Worker<'_> {
    /// Gives the exact solutions of a merged trace the regions that they rely on.
    pub fn find_regions(&self, job: &Job, recording: &Recording, proposals: &mut [Proposal]) {
        let is_judged = |proposal: &Proposal| job.is_merged && proposal.is_exact && proposal.goal.edge().is_some();
        let last = proposals.iter().filter(|proposal| is_judged(proposal)).map(|proposal| proposal.goal.event).max();
        let Some(reroutes) = last.map(|end| Reroutes::new(recording, &self.campaign.program, end)) else { return };
        for proposal in proposals.iter_mut().filter(|proposal| is_judged(proposal)) {
            proposal.regions = reroutes.of(&proposal.input, proposal.goal.event);
        }
    }

    /// Counts for or against a solution's regions whether it took its side.
    pub fn judge_regions(&mut self, proposal: &Proposal, is_flipped: bool) {
        if proposal.regions.is_empty() {
            return;
        }
        self.tally.events.add(if is_flipped { "merged_solutions_flipped" } else { "merged_solutions_diverged" }, 1);
        let mut denylist = lock(&self.campaign.denylist);
        for region in proposal.regions.iter().filter_map(|&region| self.campaign.program.site(region)) {
            denylist.judge(region, !is_flipped);
        }
    }
}
