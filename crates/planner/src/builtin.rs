//! The built-in planner, which needs no model, and the random one that it is measured against.

use crate::{
    admission::{self, DEFAULT_INPUT_BYTES},
    frontier::{Frontier, Offer, Witness},
    names::EdgeName,
    outcome::Class,
    plan::{Mode, Plan, Profile, Search, Symbolic},
    snapshot::Snapshot,
    state::{Record, State},
};
use std::collections::BTreeMap;
use unmaze_mutate::Random;
use unmaze_store::Cause;

/// At this distance from the entry, a target is worth half.
const HALVING_DISTANCE: f64 = 48.0;
const SYMBOLIC_ARGUMENTS: [u32; 2] = [12, 12];
/// `explore` gets no more of an input from the entry, and fuzzing no less.
const EXPLORED_BYTES: u32 = DEFAULT_INPUT_BYTES;
const FUZZED_BYTES: u32 = 4096;
/// A recipe is taken to have gained this much in this many seconds before its first run.
const PRIOR_GAIN: f64 = 2.0;
const PRIOR_SECONDS: f64 = 2.0;
/// What an outcome still counts for after each later one of its recipe.
const FADING: f64 = 0.6;

/// A profile, and whether arguments are symbolic in it.
type Recipe = (Profile, bool);

fn recipe_of(plan: &Plan) -> Recipe {
    (plan.profile, plan.varies_arguments())
}

pub(crate) struct Planner<'a> {
    pub frontier: &'a Frontier,
    pub state: &'a State,
    pub seconds: u32,
}

impl Planner<'_> {
    /// Up to `count` new plans, each for another target.
    pub fn plans(&self, count: usize) -> Vec<Plan> {
        let (mut earlier, yields) = (BTreeMap::<EdgeName, Vec<&Record>>::new(), self.yields());
        self.state.plans.iter().for_each(|record| earlier.entry(record.plan.target.site).or_default().push(record));
        let earlier = |offer: &Offer| earlier.get(&offer.target.site).map_or(&[][..], Vec::as_slice);
        let mut offers: Vec<_> = self.frontier.offers.iter().map(|it| (self.worth(it, earlier(it)), it)).collect();
        offers.sort_by(|one, other| other.0.total_cmp(&one.0));
        let known = self.state.fingerprints();
        let best = |(_, offer): (f64, &Offer)| {
            let history = History { offer, records: earlier(offer), yields: &yields };
            let new = self.candidates(offer).into_iter().filter(|plan| !known.contains(&plan.fingerprint()));
            let plan = new.min_by_key(|plan| history.order(plan))?;
            Some(Plan { rationale: history.rationale(), ..plan })
        };
        offers.into_iter().filter_map(best).take(count).collect()
    }

    /// The same, with every choice left to chance.
    pub fn random_plans(&self, count: usize, random: &mut Random) -> Vec<Plan> {
        let (known, mut offers) = (self.state.fingerprints(), self.frontier.offers.iter().collect::<Vec<_>>());
        let mut plans = Vec::new();
        while plans.len() < count && !offers.is_empty() {
            let mut new = self.candidates(offers.swap_remove(random.below(offers.len())));
            new.retain(|plan| !known.contains(&plan.fingerprint()));
            plans.extend(random.pick(&new).cloned());
        }
        plans
    }

    fn worth(&self, offer: &Offer, earlier: &[&Record]) -> f64 {
        let nearness = 1.0 / (1.0 + offer.distance.map_or(2.0, |distance| f64::from(distance) / HALVING_DISTANCE));
        let ways_in = 1.0 + offer.witnesses.len() as f64 / 4.0;
        let cause = match offer.cause {
            Cause::Solvable => 2.0,
            Cause::Independent if self.frontier.limits.arguments => 1.5,
            Cause::Independent => 0.15,
            Cause::Faults => 0.05,
            Cause::Unsat | Cause::Diverged => 0.7,
            _ => 1.0,
        };
        let after = |record: &&Record| match record.outcome.as_ref().map(|outcome| outcome.class) {
            Some(Class::NewReach | Class::IncreasedTargetCoverage) => 1.0,
            Some(Class::Unverified) => 0.8,
            Some(Class::ReachedNoGain | Class::NotReached) | None => 0.6,
        };
        (1.0 + f64::from(offer.lines_behind)).sqrt()
            * nearness
            * ways_in
            * cause
            * earlier.iter().map(after).product::<f64>()
    }

    /// What each recipe has gained in a second, with the latest runs counting most.
    fn yields(&self) -> BTreeMap<Recipe, f64> {
        let mut sums = BTreeMap::<Recipe, (f64, f64)>::new();
        for (plan, outcome) in self.state.outcomes() {
            let (gain, seconds) = sums.entry(recipe_of(plan)).or_default();
            // A run that fails at once is no bargain.
            (*gain, *seconds) = (*gain * FADING + outcome.gain() as f64, *seconds * FADING + f64::from(plan.seconds));
        }
        sums.into_iter()
            .map(|(recipe, (gain, seconds))| (recipe, (gain + PRIOR_GAIN) / (seconds + PRIOR_SECONDS)))
            .collect()
    }

    /// Every plan that it could make for a target, as admission would leave it.
    fn candidates(&self, offer: &Offer) -> Vec<Plan> {
        let mut plans = Vec::new();
        for witness in [None].into_iter().chain(offer.witnesses.iter().map(Some)) {
            for &profile in Profile::ALL {
                plans.extend([true, false].map(|has_arguments| self.plan(offer, witness, (profile, has_arguments))));
            }
        }
        let admitted = |plan| admission::admit(plan, self.frontier, &Snapshot::default()).ok();
        plans.into_iter().filter_map(admitted).map(|(plan, _)| plan).collect()
    }

    fn plan(&self, offer: &Offer, witness: Option<&Witness>, (profile, has_arguments): Recipe) -> Plan {
        let longest = witness.map_or(&offer.witnesses[..], std::slice::from_ref).iter().map(|it| it.bytes).max();
        let input = match profile {
            Profile::Fuzz if has_arguments => 0,
            Profile::Explore if witness.is_none() => EXPLORED_BYTES,
            Profile::Explore => longest.unwrap_or(0).saturating_add(EXPLORED_BYTES),
            Profile::Fuzz | Profile::Concolic => longest.unwrap_or(0).saturating_mul(2).max(FUZZED_BYTES),
        };
        let arguments = if has_arguments { SYMBOLIC_ARGUMENTS.into() } else { Vec::new() };
        let search = if witness.is_some() { Search::NearestUncovered } else { Search::Mixed };
        Plan {
            target: offer.target.clone(),
            mode: if witness.is_some() { Mode::WitnessGuided } else { Mode::HarnessEntry },
            witness: witness.map(|witness| witness.sha256),
            // What decides a branch is most often computed earlier in its function.
            release: witness.and(offer.releases.last().cloned()),
            profile,
            search: (profile == Profile::Explore).then_some(search),
            trace: None,
            seconds: self.seconds,
            memory_mib: None,
            arguments: Vec::new(),
            environment: BTreeMap::new(),
            symbolic: Symbolic { input: Some(input.min(self.frontier.limits.input_bytes)), arguments },
            distance: None,
            rationale: String::new(),
        }
    }
}

/// What has been tried on one target.
struct History<'a> {
    offer: &'a Offer,
    records: &'a [&'a Record],
    yields: &'a BTreeMap<Recipe, f64>,
}

impl History<'_> {
    fn was_reached(&self) -> bool {
        self.records.iter().filter_map(|record| record.outcome.as_ref()).any(|outcome| outcome.class.is_reach())
    }

    /// The least is the best.
    fn order(&self, plan: &Plan) -> impl Ord + use<> {
        let uses = |is_like: &dyn Fn(&Plan) -> bool| self.records.iter().filter(|it| is_like(&it.plan)).count();
        let is_wrong_way = match plan.mode {
            Mode::HarnessEntry => !self.records.is_empty() && !self.was_reached(),
            Mode::WitnessGuided => self.records.is_empty(),
        };
        let promise = self.yields.get(&recipe_of(plan)).unwrap_or(&(PRIOR_GAIN / PRIOR_SECONDS)) * self.fit(plan);
        (
            is_wrong_way,
            uses(&|other| other.profile == plan.profile),
            uses(&|other| other.witness == plan.witness),
            // Floats above zero are in the order of their bits.
            std::cmp::Reverse(promise.to_bits()),
        )
    }

    /// How well a recipe answers the cause that keeps the target closed.
    fn fit(&self, plan: &Plan) -> f64 {
        let by_cause = match (self.offer.cause, plan.profile) {
            (Cause::Solvable, Profile::Concolic) => 4.0,
            (Cause::Unsat | Cause::Indirect | Cause::AfterCall | Cause::Lost, Profile::Explore) => 2.0,
            (Cause::Timeout | Cause::Diverged | Cause::Lost, Profile::Fuzz) => 2.0,
            _ => 1.0,
        };
        // The campaign has begun with nothing but the input. `explore` does not mine options.
        by_cause * if plan.varies_arguments() && plan.profile != Profile::Explore { 3.0 } else { 1.0 }
    }

    fn rationale(&self) -> String {
        let (lines, cause) = (self.offer.lines_behind, self.offer.cause.phrase());
        match self.records.len() {
            0 => format!("lines behind it: {lines}; {cause}"),
            runs if self.was_reached() => format!("lines behind it: {lines}; {cause}; earlier runs: {runs}"),
            runs => format!("lines behind it: {lines}; {cause}; earlier runs, of which none reached it: {runs}"),
        }
    }
}
