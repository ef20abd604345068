//! A campaign's findings so far, and what is known to belong to them.

use rustc_hash::{FxHashMap, FxHashSet, FxHasher};
use std::hash::{Hash, Hasher};
use unmaze_runner::Crash;
use unmaze_store::{Evidence, Finding, FindingState, Rate};

pub(crate) const MAX_FINDINGS: usize = 2000;
/// How many raw frames tell crashes apart before they are symbolised. Aborts and sanitizers add several.
const RAW_FRAMES: usize = 16;
const MAX_RAW_STACKS: usize = 1 << 16;

/// A hash of a crash's addresses.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct RawStack(u64);

impl RawStack {
    pub fn of(crash: &Crash) -> Self {
        let mut hasher = FxHasher::default();
        crash.signal.hash(&mut hasher);
        crash.frames.iter().take(RAW_FRAMES).for_each(|frame| frame.address.hash(&mut hasher));
        Self(hasher.finish())
    }
}

#[derive(Default)]
pub(crate) struct Registry {
    pub findings: Vec<Finding>,
    /// For each raw stack how often it was seen, or None once it is known to belong to an open finding.
    sightings: FxHashMap<RawStack, Option<u64>>,
    /// The edges that confirmed hangs and excesses of memory take.
    pub stalled_edges: FxHashSet<u32>,
    /// The signatures of all that the inputs of findings leak. One missing clean-up often loses several blocks.
    pub leaks: FxHashSet<String>,
}

impl Registry {
    pub fn new(stored: &[Finding]) -> Self {
        Self { findings: stored.to_vec(), ..Self::default() }
    }

    /// Counts a raw stack, and gives the count if it is time to look into it. That is ever more seldom.
    pub fn sight(&mut self, raw: RawStack) -> Option<u64> {
        if self.sightings.len() >= MAX_RAW_STACKS {
            self.sightings.clear();
        }
        let count = self.sightings.entry(raw).or_insert(Some(0)).as_mut()?;
        *count += 1;
        Some(*count).filter(|count| count.is_power_of_two())
    }

    /// Notes that a raw stack belongs to an open finding.
    pub fn settle(&mut self, raw: RawStack) {
        self.sightings.insert(raw, None);
    }

    pub fn is_settled(&self, raw: RawStack) -> bool {
        self.sightings.get(&raw) == Some(&None)
    }

    pub fn is_open(&self, matches: impl Fn(&Finding) -> bool) -> bool {
        self.findings.iter().any(|finding| finding.state.repeats() && matches(finding))
    }

    /// Whether a fault would add nothing to the open findings.
    pub fn has(&self, fault: &Finding) -> bool {
        self.is_open(|known| known.signature == fault.signature && !is_worse(fault, known))
    }

    /// If a fault is flaky and so is its group's finding, which keeps its first report: gives that the new rate, and
    /// returns it.
    pub fn update_rate(&mut self, fault: &Finding) -> Option<Finding> {
        let is_flaky = |finding: &Finding| finding.state == FindingState::Flaky && finding.signature == fault.signature;
        let known = self.findings.iter_mut().find(|known| is_flaky(known) && is_flaky(fault))?;
        let (old, new) = (known.evidence.rate.unwrap_or_default(), fault.evidence.rate.unwrap_or_default());
        known.evidence.rate = Some(Rate { sightings: new.sightings, executions: new.executions, ..old });
        Some(known.clone())
    }

    /// Adds a finding, or lets it take the place of one of its group that is less sure. Returns it if it did either.
    pub fn enter(&mut self, mut finding: Finding) -> Option<Finding> {
        if self.has(&finding) {
            return None;
        }
        // The signature of one that is fixed has the lines of an old build.
        let is_back = |known: &Finding| known.state == FindingState::Fixed && known.base_id() == finding.id;
        let same = self.findings.iter().position(|known| known.signature == finding.signature);
        let Some(index) = same.or_else(|| self.findings.iter().position(is_back)) else { return self.add(finding) };
        let known = &mut self.findings[index];
        if matches!(known.state, FindingState::Fixed | FindingState::Regressed) && finding.state.repeats() {
            finding.state = FindingState::Regressed;
        }
        finding.id.clone_from(&known.id);
        *known = without_inputs(&finding);
        Some(finding)
    }

    fn add(&mut self, mut finding: Finding) -> Option<Finding> {
        if self.findings.len() >= MAX_FINDINGS {
            return None;
        }
        let numbered = (2..).map(|number| format!("{}-{number}", finding.id));
        let mut ids = [finding.id.clone()].into_iter().chain(numbered);
        finding.id = ids.find(|id| self.findings.iter().all(|known| known.id != *id))?;
        self.findings.push(without_inputs(&finding));
        Some(finding)
    }
}

/// A loop that was only slow has been seen not to end.
fn is_worse(fault: &Finding, known: &Finding) -> bool {
    known.kind == Finding::SLOW && fault.kind == Finding::TIMEOUT
}

fn without_inputs(finding: &Finding) -> Finding {
    Finding { evidence: Evidence { earlier: Vec::new(), ..finding.evidence.clone() }, ..finding.clone() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use FindingState::*;

    fn finding(line: u32, state: FindingState) -> Finding {
        Finding { id: "ab".into(), signature: format!("f\n{line}"), state, ..Finding::default() }
    }

    #[test]
    fn a_group_has_one_finding_and_a_fixed_one_comes_back_under_its_id() {
        let mut registry = Registry::new(&[finding(1, Fixed)]);
        let mut enter = |line, state| registry.enter(finding(line, state)).map(|it| (it.id, it.state));
        assert_eq!(enter(5, Open), Some(("ab".into(), Regressed)));
        assert_eq!([enter(5, Open), enter(5, Flaky)], [None, None]);
        assert_eq!(enter(9, Flaky), Some(("ab-2".into(), Flaky)));
        assert_eq!(enter(9, Open), Some(("ab-2".into(), Open)));
    }
}
