//! Examines a side whose condition a trace follows: solves it, and runs what the solver gives.

use crate::{
    WhyError,
    examination::{Examination, Witness, takes, verdict},
};
use std::{fmt::Write, time::Duration};
use unmaze_campaign::{one_path, recording};
use unmaze_concolic::{
    Describer, Goal, Recording,
    goals::{self, Branch},
};
use unmaze_report::{Change, Explanation};
use unmaze_runner::{Outcome, Trace};
use unmaze_solver::{Budget, Verdict};
use unmaze_store::Cause;

/// This many visits to the branch are solved at each end of a path.
const VISITS_AT_AN_END: usize = 2;
const LONGEST_QUERY: Duration = Duration::from_secs(5);
const CONDITION_CHARACTERS: usize = 140;
const MOST_WRITES: usize = 64;

/// Each says more than those before it: one path that is not refuted outweighs all that are.
const STRENGTH: [Cause; 5] = [Cause::Unsat, Cause::Timeout, Cause::Diverged, Cause::Faults, Cause::Solvable];

fn strength(explanation: &Explanation) -> Option<usize> {
    STRENGTH.iter().position(|&cause| cause == explanation.blocker.cause)
}

impl Examination<'_> {
    /// None if no trace shows the input in the condition.
    pub fn solve_on(&mut self, witnesses: &[Witness], features: u32) -> Result<Option<Explanation>, WhyError> {
        let mut best: Option<Explanation> = None;
        for witness in witnesses {
            if self.is_late() || best.as_ref().is_some_and(|best| best.solution.is_some()) {
                break;
            }
            self.turn_to(witness);
            let found = self.solve_path(witness, features, best.is_none())?;
            best = found.into_iter().chain(best).max_by_key(strength);
        }
        Ok(best)
    }

    fn solve_path(
        &mut self,
        witness: &Witness,
        features: u32,
        is_first: bool,
    ) -> Result<Option<Explanation>, WhyError> {
        let (trace, program) = (self.trace(witness, features, &[])?, &self.map.program);
        let (path, mut visits) = (recording(&witness.bytes, &trace), Vec::new());
        goals::each(&path, program, |goal| visits.extend((goal.edge() == Some(self.edge.0)).then_some(goal)));
        if visits.len() > 2 * VISITS_AT_AN_END {
            visits.drain(VISITS_AT_AN_END..visits.len() - VISITS_AT_AN_END);
        }
        let Some(first) = visits.first() else { return Ok(None) };

        self.lab.explorer.begin(&path);
        let (mut describer, mut solved) = (Describer::default(), Vec::new());
        for goal in &visits {
            let budget = Budget::CHEAP.with_smt((self.time_left() / 3).min(LONGEST_QUERY));
            let solution = self.lab.explorer.solve(&path, program, goal, budget);
            let branch = Branch::at(&path, program, goal.event as usize);
            solved.push((solution, branch.and_then(|it| describer.condition(&path, &it, CONDITION_CHARACTERS))));
        }
        let has_checksum = self.lab.explorer.path_has_checksum();
        // The next run ends the trace, so what refutes the goal is looked for now.
        let is_refuted = solved.iter().all(|(solution, _)| solution.verdict == Verdict::Unsat);
        let refutation = (is_refuted && is_first).then(|| self.refutation(witness, &trace, first));

        let mut found = Vec::new();
        for (solution, condition) in solved {
            let mut explanation = match solution.verdict {
                Verdict::Unsat => refutation.clone().unwrap_or_else(|| verdict(Cause::Unsat, witness, "", "")),
                Verdict::Unknown => {
                    let advice = "Add a seed that passes this test, or leave the test out of the build that is fuzzed.";
                    verdict(Cause::Timeout, witness, "it could neither solve the condition nor refute it", advice)
                }
                Verdict::Sat => {
                    let detail = "the solution satisfies all that the trace recorded, but its run does not go this way";
                    let advice =
                        "Run `unmaze trace` on the input to see where it is lost, or add a seed that goes this way.";
                    verdict(Cause::Diverged, witness, detail, advice)
                }
            };
            for input in solution.inputs {
                if let Some(taken) = self.try_solution(witness, input, has_checksum, features)? {
                    explanation = taken;
                    break;
                }
            }
            if let Some(condition) = condition.filter(|it| it.reads_length || !it.bytes.is_empty()) {
                (explanation.bytes, explanation.reads_length) = (condition.bytes, condition.reads_length);
                explanation.condition = Some(condition.text);
            }
            found.push(explanation);
        }
        // Of equals the last is taken, and the refutation is of the first visit.
        Ok(found.into_iter().rev().max_by_key(strength))
    }

    /// Some if the input takes the side.
    pub fn try_solution(
        &mut self,
        witness: &Witness,
        mut input: Vec<u8>,
        has_checksum: bool,
        features: u32,
    ) -> Result<Option<Explanation>, WhyError> {
        let (options, limits) = self.trace_settings(features);
        if has_checksum {
            one_path::repair(&mut self.lab.explorer, &mut self.lab.runner, &mut input, (&options, &limits))?;
        }
        let run = self.lab.runner.diagnose(&input, &self.lab.limits)?;
        Ok(takes(&run.hits, self.edge).then(|| taken(witness, &input, &run.outcome)))
    }

    /// Finds the shortest start of the path that refutes the goal. Its last step is what conflicts with it.
    fn refutation(&mut self, witness: &Witness, trace: &Trace, goal: &Goal) -> Explanation {
        let (path, program) = (recording(&witness.bytes, trace), &self.map.program);
        let (mut low, mut high) = (0, goal.event as usize);
        while low < high && !self.is_late() {
            // A condition that can never hold is common, so the empty path is tried first.
            let middle = if low == 0 { 0 } else { low.midpoint(high) };
            let events = [&path.events[..middle], &[path.events[goal.event as usize]]].concat();
            let (shorter, mut moved) = (Recording { events: &events, ..path }, *goal);
            moved.event = middle as u32;
            self.lab.explorer.begin(&shorter);
            let budget = Budget::CHEAP.exact_only().with_smt((self.time_left() / 8).min(LONGEST_QUERY));
            match self.lab.explorer.solve(&shorter, program, &moved, budget).verdict {
                Verdict::Unsat => high = middle,
                _ => low = middle + 1,
            }
        }
        let advice = "Add a seed that gets here by another way. If there is none, this side is dead code.";
        let Some(step) = high.checked_sub(1) else {
            return verdict(Cause::Unsat, witness, "on this path no value of its bytes goes this way", advice);
        };
        let (detail, spot) = match Branch::at(&path, program, step) {
            _ if low < high => ("the branches before it rule it out", None),
            Some(branch) => ("the way that an earlier branch went rules it out", self.spot_of_site(branch.site)),
            None => (
                "it needs an earlier address, size or library call to change too",
                self.spot_of_frame(&trace.frame(path.events[step].place)),
            ),
        };
        Explanation { related: spot.into_iter().collect(), ..verdict(Cause::Unsat, witness, detail, advice) }
    }
}

/// The verdict when `input`, made from the witness, has taken the side.
pub(crate) fn taken(witness: &Witness, input: &[u8], outcome: &Outcome) -> Explanation {
    let explanation = if outcome.is_normal() {
        let advice = "Let the campaign run longer, or add the changed input as a seed.";
        verdict(Cause::Solvable, witness, "the change below goes this way", advice)
    } else {
        let detail = format!("the change below goes this way, and then the program {outcome}");
        verdict(Cause::Faults, witness, detail, "Replay the changed input: the code behind opens once that ends well.")
    };
    Explanation { solution: Some(change(&witness.bytes, input)), ..explanation }
}

fn change(before: &[u8], after: &[u8]) -> Change {
    let (mut writes, mut end): (Vec<(usize, String)>, _) = (Vec::new(), 0);
    for offset in (0..after.len()).filter(|&offset| before.get(offset) != after.get(offset)) {
        // Past the limit, the last write takes in the bytes between.
        if writes.is_empty() || (offset > end && writes.len() < MOST_WRITES) {
            writes.push((offset, String::new()));
            end = offset;
        }
        if let Some((_, text)) = writes.last_mut() {
            after[end..=offset].iter().for_each(|byte| _ = write!(text, "{byte:02x}"));
        }
        end = offset + 1;
    }
    Change { length: after.len(), writes }
}
