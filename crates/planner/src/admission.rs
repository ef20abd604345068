//! Decides whether a proposed plan may run. The same proposal and frontier always get the same answer.

use crate::{
    frontier::{Aim, Frontier, Limits, Offer},
    plan::{Mode, Plan, Profile, Search, named},
    snapshot::Snapshot,
    strict::Json,
};
use serde::de::DeserializeOwned;
use unmaze_case::{Invocation, may_vary};

pub(crate) const DEFAULT_MEMORY_MIB: u32 = 2048;
pub(crate) const DEFAULT_INPUT_BYTES: u32 = 64;
const LEAST_MEMORY_MIB: u32 = 64;
const MAX_SYMBOLIC_ARGUMENTS: usize = 8;
const MAX_SYMBOLIC_ARGUMENT_BYTES: u32 = 4096;
const MAX_FOCUS_RANGES: usize = 64;
/// Longer rationales and reasons are cut.
const MAX_TEXT_CHARACTERS: usize = 400;

named!(Flaw {
    Malformed "malformed", UnknownField "unknown-field", RepeatedKey "repeated-key", Budget "budget",
    TargetNotOpen "target-not-open", Mode "mode", Witness "witness", Arguments "arguments",
    Environment "environment", Duplicate "duplicate", TooMany "too-many",
    /// A worker's report does not agree with the replay.
    Contradiction "contradiction",
    /// An outside planner gave no reply.
    NoReply "no-reply",
});

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Rejection {
    pub flaw: Flaw,
    pub reason: String,
}

impl Flaw {
    pub fn because(self, reason: impl ToString) -> Rejection {
        Rejection { flaw: self, reason: shortened(&reason.to_string()) }
    }

    pub fn unless(self, holds: bool, reason: impl ToString) -> Result<(), Rejection> {
        if holds { Ok(()) } else { Err(self.because(reason)) }
    }
}

fn shortened(text: &str) -> String {
    text.chars().take(MAX_TEXT_CHARACTERS).collect()
}

/// Reads an object that has no repeated key, no unknown field, and whole numbers as its `budgets`.
pub(crate) fn read<T: DeserializeOwned>(json: Json, budgets: &[&str]) -> Result<T, Rejection> {
    let value = json.into_value().map_err(|key| Flaw::RepeatedKey.because(format!("`{key}` is given twice")))?;
    Flaw::Malformed.unless(value.is_object(), "it is not an object")?;
    for (name, budget) in budgets.iter().filter_map(|name| Some((name, value.get(name)?))) {
        let is_whole = budget.as_u64().is_some_and(|number| number <= u32::MAX.into());
        Flaw::Budget.unless(is_whole, format!("`{name}` is {budget}, and not a whole number within the limits"))?;
    }
    serde_json::from_value(value).map_err(|error| {
        if error.to_string().starts_with("unknown field") { Flaw::UnknownField } else { Flaw::Malformed }.because(error)
    })
}

pub(crate) fn read_plan(json: Json) -> Result<Plan, Rejection> {
    read(json, &["seconds", "memory_mib"])
}

/// The plan with all that it left out filled in. Whether it is new is for the state to say.
pub(crate) fn admit(mut plan: Plan, frontier: &Frontier, coverage: &Snapshot) -> Result<(Plan, Aim), Rejection> {
    let site = plan.target.site;
    let offer = frontier.offer(site).filter(|_| !coverage.has(site));
    let offer = offer.ok_or_else(|| Flaw::TargetNotOpen.because(format!("{site} is not among the open targets")))?;
    check_target(&plan, offer)?;
    let witness_bytes = check_way_in(&plan, offer)?;
    let limits = &frontier.limits;

    (plan.target, plan.distance, plan.rationale) = (offer.target.clone(), offer.distance, shortened(&plan.rationale));
    plan.memory_mib.get_or_insert(DEFAULT_MEMORY_MIB.min(limits.memory_mib));
    plan.symbolic.input.get_or_insert(DEFAULT_INPUT_BYTES.max(witness_bytes).min(limits.input_bytes));
    plan.search = plan.search.or((plan.profile == Profile::Explore).then_some(Search::Mixed));
    plan.release = plan.release.or(plan.witness.and(offer.releases.first().cloned()));

    check_shape(&plan)?;
    check_limits(&plan, limits)?;
    if let Some(trace) = &mut plan.trace {
        trace.focus = joined_within(&trace.focus, witness_bytes)?;
    }
    let is_cut = plan.symbolic.input.is_some_and(|bytes| (1..witness_bytes).contains(&bytes));
    Flaw::Witness.unless(!is_cut, format!("the witness has {witness_bytes} bytes, more than `symbolic.input`"))?;
    Ok((plan, offer.aim.clone()))
}

/// The one way to write the bytes that `ranges` name in a witness, so that equal runs have equal fingerprints.
fn joined_within(ranges: &[[u32; 2]], length: u32) -> Result<Vec<[u32; 2]>, Rejection> {
    let (mut sorted, mut joined) = (ranges.to_vec(), Vec::<[u32; 2]>::new());
    sorted.sort_unstable();
    for [start, end] in sorted {
        Flaw::Witness
            .unless(start < length, format!("`focus` starts at {start}, past the witness's {length} bytes"))?;
        match joined.last_mut() {
            Some([_, last_end]) if start <= *last_end => *last_end = end.min(length).max(*last_end),
            _ => joined.push([start, end.min(length)]),
        }
    }
    Ok(joined)
}

fn check_target(plan: &Plan, offer: &Offer) -> Result<(), Rejection> {
    let (named, real) = (&plan.target, &offer.target);
    let agrees = (named.function.is_empty() || named.function == real.function)
        && (named.file.is_empty() || std::path::Path::new(&real.file).ends_with(&named.file))
        && (named.line == 0 || named.line == real.line);
    Flaw::TargetNotOpen.unless(agrees, format!("{} is in {} at {}:{}", real.site, real.function, real.file, real.line))
}

/// Returns the length of the witness.
fn check_way_in(plan: &Plan, offer: &Offer) -> Result<u32, Rejection> {
    let mode = plan.mode.name();
    Flaw::Mode.unless(offer.modes.contains(&plan.mode), format!("{} does not support {mode}", offer.target.site))?;
    let Some(digest) = plan.witness.filter(|_| plan.mode == Mode::WitnessGuided) else { return Ok(0) };
    if let Some(release) = plan.release.as_ref().filter(|release| !offer.releases.contains(release)) {
        return Err(Flaw::Witness.because(format!("no witness of this target was replayed to `{release}`")));
    }
    let witness = offer.witnesses.iter().find(|witness| witness.sha256 == digest);
    let unknown = || Flaw::Witness.because(format!("{digest} was not replayed to this target's release point"));
    witness.map(|witness| witness.bytes).ok_or_else(unknown)
}

/// What holds of every admitted plan, whatever the frontier was.
pub(crate) fn check_shape(plan: &Plan) -> Result<(), Rejection> {
    let (is_guided, is_explore) = (plan.mode == Mode::WitnessGuided, plan.profile == Profile::Explore);
    Flaw::Witness.unless(!is_guided || plan.witness.is_some(), "witness-guided needs a `witness`")?;
    Flaw::Mode.unless(is_guided || plan.witness.is_none(), "harness-entry takes no `witness`")?;
    Flaw::Mode.unless(is_guided == plan.release.is_some(), "only witness-guided has a `release`")?;
    Flaw::Malformed.unless(is_explore == plan.search.is_some(), "only explore has a `search`")?;
    Flaw::Budget.unless(plan.seconds > 0, "`seconds` must be at least 1")?;
    let has_memory = plan.memory_mib >= Some(LEAST_MEMORY_MIB);
    Flaw::Budget.unless(has_memory, format!("`memory_mib` must be at least {LEAST_MEMORY_MIB}"))?;
    if plan.symbolic.input.unwrap_or(0) == 0 {
        Flaw::Malformed.unless(plan.varies_arguments(), "neither the input nor an argument is symbolic")?;
        Flaw::Mode.unless(!(is_guided && is_explore), "explore makes all of a witness symbolic")?;
    }
    if let Some(trace) = &plan.trace {
        let is_one_path = is_guided && plan.profile == Profile::Concolic && !plan.varies_arguments();
        Flaw::Mode.unless(is_one_path, "a `trace` needs witness-guided, concolic, and no symbolic argument")?;
        let are_ranges = trace.focus.len() <= MAX_FOCUS_RANGES && trace.focus.iter().all(|[start, end]| start < end);
        Flaw::Malformed.unless(are_ranges, format!("`focus` is up to {MAX_FOCUS_RANGES} ranges [start, end]"))?;
    }
    let lengths = &plan.symbolic.arguments;
    Flaw::Budget.unless(
        lengths.len() <= MAX_SYMBOLIC_ARGUMENTS
            && lengths.iter().all(|it| (1..=MAX_SYMBOLIC_ARGUMENT_BYTES).contains(it)),
        format!(
            "up to {MAX_SYMBOLIC_ARGUMENTS} arguments can be symbolic, of 1 to {MAX_SYMBOLIC_ARGUMENT_BYTES} bytes"
        ),
    )?;
    if let Some(name) = plan.environment.keys().find(|name| !may_vary(name.as_bytes())) {
        return Err(Flaw::Environment.because(format!("`{name}` is never varied")));
    }
    let is_whole = plan.invocation(&Invocation::default()).words().count() == plan.words().count();
    Flaw::Arguments.unless(is_whole, "its arguments and variables are too many, too long, or have a zero byte")
}

fn check_limits(plan: &Plan, limits: &Limits) -> Result<(), Rejection> {
    for (name, asked, limit) in [
        ("seconds", Some(plan.seconds), limits.seconds),
        ("memory_mib", plan.memory_mib, limits.memory_mib),
        ("symbolic.input", plan.symbolic.input, limits.input_bytes),
    ] {
        Flaw::Budget.unless(asked <= Some(limit), format!("`{name}` is over the limit of {limit}"))?;
    }
    let has_arguments = plan.varies_arguments() || !plan.arguments.is_empty();
    Flaw::Arguments.unless(limits.arguments || !has_arguments, "this campaign's arguments are fixed")?;
    match plan.environment.keys().find(|name| !limits.environment.contains(name)) {
        Some(name) => Err(Flaw::Environment.because(format!("`{name}` is not among the allowed variables"))),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_focus_has_one_spelling() {
        assert_eq!(joined_within(&[[20, 99], [4, 8], [0, 4], [2, 3]], 30), Ok(vec![[0, 8], [20, 30]]));
        assert_eq!(joined_within(&[[30, 31]], 30).unwrap_err().flaw, Flaw::Witness);
    }
}
