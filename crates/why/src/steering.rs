//! Examines a side whose condition no trace follows, by turning the branches that ran just before it.
//!
//! A function that tests the input and returns a constant hides that test from its caller's branch.

use crate::{
    WhyError,
    examination::{Examination, Witness, takes, verdict},
    symbolic,
};
use rustc_hash::{FxHashMap, FxHashSet};
use unmaze_abi::{control::NumberComparison, trace::TraceFeatures};
use unmaze_campaign::{one_path, recording};
use unmaze_concolic::{
    Describer, Recording,
    goals::{self, Branch},
};
use unmaze_program::{BlockIndex, LinkKind, SiteIndex};
use unmaze_report::Explanation;
use unmaze_runner::Comparisons;
use unmaze_solver::Budget;
use unmaze_store::Cause;

/// How many comparisons before the branch are looked at, how many of those that the input decided
/// are turned, and how many solutions that may make.
const LOOK_BACK: usize = 256;
const MOST_TURNED: usize = 24;
const MOST_SOLUTIONS: usize = 64;
/// A loop just before the branch must leave room for what came before the loop.
const TURNS_OF_A_SITE: u32 = 2;
const CONDITION_CHARACTERS: usize = 140;

impl Examination<'_> {
    /// `plain` is the witness's probe. None if turning nothing has an effect on the branch.
    pub fn turn_earlier(&mut self, witness: &Witness, plain: &Comparisons) -> Result<Option<Explanation>, WhyError> {
        // Most of the time is kept for the other experiments.
        let spare = self.time_left() / 4 * 3;
        let (trace, program) = (self.trace(witness, TraceFeatures::ALL, &[])?, &self.map.program);
        let path = recording(&witness.bytes, &trace);
        let events = events_of(&path, self.comparisons_before(plain));
        let mut turns = Vec::new();
        goals::each(&path, program, |goal| turns.extend(events.contains(&goal.event).then_some(goal)));

        self.lab.explorer.begin(&path);
        let (mut describer, mut solutions) = (Describer::default(), Vec::new());
        for goal in turns.iter().rev().take(MOST_SOLUTIONS) {
            let Some(branch) = Branch::at(&path, program, goal.event as usize).filter(|_| self.time_left() > spare)
            else {
                continue;
            };
            let Some(input) = self.lab.explorer.solve(&path, program, goal, Budget::CHEAP).inputs.into_iter().next()
            else {
                continue;
            };
            solutions.push((input, branch.site, describer.condition(&path, &branch, CONDITION_CHARACTERS)));
        }

        let (own, has_checksum, mut found) = (self.operands(plain), self.lab.explorer.path_has_checksum(), None);
        // Otherwise any turn would get the credit for what its repair did.
        if has_checksum
            && let Some(taken) = self.try_solution(witness, witness.bytes.clone(), true, TraceFeatures::ALL)?
        {
            let detail = format!("the closest input has a wrong checksum before it; {}", taken.detail);
            return Ok(Some(Explanation { detail, ..taken }));
        }
        for (mut input, site, condition) in solutions {
            if self.time_left() <= spare {
                break;
            }
            if has_checksum {
                let (options, limits) = self.trace_settings(TraceFeatures::ALL);
                one_path::repair(&mut self.lab.explorer, &mut self.lab.runner, &mut input, (&options, &limits))?;
            }
            let run = self.lab.runner.probe(&input, &self.lab.limits)?;
            let is_taken = takes(&run.hits, self.edge);
            let mut explanation = if is_taken {
                let taken = symbolic::taken(witness, &input, &run.outcome);
                Explanation { detail: format!("an earlier branch decides it; {}", taken.detail), ..taken }
            } else if found.is_none() && !self.operands(&run).is_subset(&own) {
                verdict(Cause::Indirect, witness, "turning the branch below changes what it compares", INDIRECT_ADVICE)
            } else {
                continue;
            };
            explanation.related.extend(self.spot_of_site(site));
            if let Some(condition) = condition {
                (explanation.bytes, explanation.reads_length) = (condition.bytes, condition.reads_length);
                explanation.condition = Some(condition.text);
            }
            found = Some(explanation);
            if is_taken {
                break;
            }
        }
        Ok(found)
    }

    /// Some if the input steered a function that the branch's own block calls, whose result it may then test.
    pub fn steered_call(&self, witness: &Witness, plain: &Comparisons, path: &Recording) -> Option<Explanation> {
        let (graph, program) = (&self.map.graph, &self.map.program);
        let mut before = graph.links_to(graph.block_after(self.edge)?).iter().map(|link| link.block);
        let block = before.find(|&block| graph.sides_of(block).any(|(edge, _)| edge == self.edge))?;
        let calls = graph.links_from(block).iter().filter(|link| link.kind == LinkKind::Call);
        let called = graph.reachable_from(&calls.map(|link| link.block).collect::<Vec<BlockIndex>>());
        let is_in_call = |comparison: &&NumberComparison| {
            let function = program.site(SiteIndex(comparison.site)).map(|site| site.function());
            function.and_then(|it| graph.block_after(it.entry())).is_some_and(|entry| called.has(entry))
        };
        let last = *events_of(path, self.comparisons_before(plain).take_while(is_in_call)).first()?;
        let detail = "no input byte flows into it, but it follows a call that the input steers, last at the line below";
        let advice = "If it tests what that call did, add a seed on which the call ends otherwise.";
        Some(Explanation {
            related: self.spot_of_site(Branch::at(path, program, last as usize)?.site).into_iter().collect(),
            ..verdict(Cause::AfterCall, witness, detail, advice)
        })
    }

    /// A trace has no event for the branch, but a probe has it, in order with the others. The nearest first.
    fn comparisons_before<'c>(&self, run: &'c Comparisons) -> impl Iterator<Item = &'c NumberComparison> + use<'c> {
        let own = run.numbers.iter().position(|comparison| comparison.site == self.site.index().0);
        run.numbers[..own.unwrap_or(0)].iter().rev().take(LOOK_BACK)
    }
}

pub(crate) const INDIRECT_ADVICE: &str = "The solver cannot aim at it. Add a seed that has what it tests for.";

/// The events of the first few comparisons that the input decided. A probe logs equal ones once, so each
/// is the first event at its site that has its value.
fn events_of<'c>(path: &Recording, comparisons: impl Iterator<Item = &'c NumberComparison>) -> Vec<u32> {
    let comparisons: Vec<&NumberComparison> = comparisons.collect();
    let sites: FxHashSet<u64> = comparisons.iter().map(|it| it.site.into()).collect();
    let at_sites: Vec<_> = path.events.iter().zip(0..).filter(|(event, _)| sites.contains(&event.place)).collect();
    let event_of = |comparison: &NumberComparison| {
        let mask = u64::MAX >> (64 - 8 * u32::from(comparison.bytes));
        let is_compared = |value: u64| [comparison.left, comparison.right].iter().any(|it| (it ^ value) & mask == 0);
        let has_value = |label: u32| {
            let node = path.nodes.get(label as usize)?;
            // A switch is decided by its value, and a branch by a comparison of it.
            Some(is_compared(if node.width == 1 { path.nodes.get(node.a.0 as usize)?.value } else { node.value }))
        };
        let mut own = at_sites.iter().filter(|(event, _)| event.place == u64::from(comparison.site));
        own.find(|(event, _)| has_value(event.label.0) == Some(true)).map(|&(_, index)| index)
    };
    let mut turns = FxHashMap::<u64, u32>::default();
    let has_room = |&index: &u32| {
        let count = turns.entry(path.events[index as usize].place).or_default();
        *count += 1;
        *count <= TURNS_OF_A_SITE
    };
    comparisons.into_iter().filter_map(event_of).filter(has_room).take(MOST_TURNED).collect()
}
