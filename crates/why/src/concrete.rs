//! Examines a side whose condition no trace follows, by changing bytes and watching what it compares.

use crate::{
    WhyError,
    examination::{Examination, Witness, takes, verdict},
    steering::INDIRECT_ADVICE,
    symbolic,
};
use std::{collections::BTreeSet, ops::Range};
use unmaze_abi::{
    control::Hit,
    trace::{LossCause, TraceFeatures},
};
use unmaze_campaign::recording;
use unmaze_concolic::goals::Branch;
use unmaze_report::{Explanation, Spot, loss_words};
use unmaze_runner::{Comparisons, Trace};
use unmaze_store::Cause;

const TURNED_WITNESSES: usize = 2;
const MOST_PROBES: usize = 400;
const MOST_BYTES: usize = 8;
/// Where the stack, the heap and libraries lie. Such a number differs between inputs for no reason of theirs.
const ADDRESSES: Range<u64> = 1 << 44..1 << 47;
/// A call whose result is not followed is suspected if it is at most this many lines before the branch.
const SUSPECT_LINES: u32 = 3;

/// The pairs of numbers that the branch compared in one run.
pub(crate) type Operands = BTreeSet<(u64, u64)>;

/// What changing a witness's bytes did to the branch.
#[derive(Default)]
struct Effects {
    /// Bytes that each change what it compares.
    bytes: Vec<u32>,
    /// The edges of the run in which the first of them was changed.
    hits: Vec<Hit>,
    /// The changed inputs that still ran the branch.
    runs: usize,
    /// A change that happened to take the side.
    taken: Option<Explanation>,
}

impl Examination<'_> {
    pub fn experiment_on(&mut self, witnesses: &[Witness]) -> Result<Option<Explanation>, WhyError> {
        let Some(first) = witnesses.first() else { return Ok(None) };
        let mut plain = Vec::new();
        for witness in witnesses {
            self.turn_to(witness);
            plain.push(self.lab.runner.probe(&witness.bytes, &self.lab.limits)?);
        }
        let (own, mut runs) = (self.operands(&plain[0]), witnesses.len());
        self.turn_to(first);
        let again = self.lab.runner.probe(&first.bytes, &self.lab.limits)?;
        if self.operands(&again) != own {
            let detail = "what it compares differs between runs of one input";
            return Ok(Some(verdict(
                Cause::Independent,
                first,
                detail,
                "Have the harness fix the time, random numbers and the like.",
            )));
        }

        let mut turned = None;
        for (witness, plain) in witnesses.iter().zip(&plain).take(TURNED_WITNESSES) {
            self.turn_to(witness);
            match self.turn_earlier(witness, plain)? {
                Some(found) if found.solution.is_some() => return Ok(Some(found)),
                found => turned = turned.or(found),
            }
        }
        let differing = plain.iter().position(|run| self.operands(run) != own);
        for index in [0].into_iter().chain(differing).filter(|_| !own.is_empty()) {
            self.turn_to(&witnesses[index]);
            let effects = self.vary(&witnesses[index], &plain[index])?;
            runs += effects.runs;
            if effects.taken.is_some() {
                return Ok(effects.taken);
            }
            if !effects.bytes.is_empty() {
                return self.follow_bytes(&witnesses[index], &plain[index].hits, &effects).map(Some);
            }
        }
        // Experiments that were cut short show no independence.
        if turned.is_some() || self.is_late() {
            return Ok(turned);
        }
        self.turn_to(first);
        let trace = self.trace(first, TraceFeatures::ALL, &[])?;
        Ok(Some(if trace.is_truncated() {
            let advice = "Add smaller seeds, or lower --max-len.";
            verdict(Cause::Lost, first, "the trace reaches its limit, perhaps before the branch", advice)
        } else if let Some((cause, spot)) = self.loss_just_before(&trace) {
            lost(first, "it may test the result of", cause, spot)
        } else if differing.is_some() {
            let detail = "no input byte flows into it, but what it compares differs between inputs";
            verdict(Cause::Indirect, first, detail, INDIRECT_ADVICE)
        } else if let Some(steered) = self.steered_call(first, &plain[0], &recording(&first.bytes, &trace)) {
            steered
        } else {
            let advice = "Have the harness set this value, or ask why of the line that sets it.";
            verdict(Cause::Independent, first, constant_detail(&own, runs), advice)
        }))
    }

    pub fn operands(&self, run: &Comparisons) -> Operands {
        let own = run.numbers.iter().filter(|it| it.site == self.site.index().0);
        let is_plain = |&(left, right): &(u64, u64)| !ADDRESSES.contains(&left) && !ADDRESSES.contains(&right);
        own.map(|it| (it.left, it.right)).filter(is_plain).collect()
    }

    /// Changes ever smaller parts of the input, and goes on into those that matter.
    fn vary(&mut self, witness: &Witness, plain: &Comparisons) -> Result<Effects, WhyError> {
        let (own, mut effects) = (self.operands(plain), Effects::default());
        let mut parts = std::collections::VecDeque::from_iter(Some(0..witness.bytes.len()).filter(|it| !it.is_empty()));
        // Some time is kept for the trace that follows.
        let spare = self.time_left() / 3;
        for _ in 0..MOST_PROBES {
            let Some(part) = parts.pop_front().filter(|_| effects.bytes.len() < MOST_BYTES && self.time_left() > spare)
            else {
                break;
            };
            let mut input = witness.bytes.clone();
            input[part.clone()].iter_mut().for_each(|byte| *byte ^= 1);
            let run = self.lab.runner.probe(&input, &self.lab.limits)?;
            if takes(&run.hits, self.edge) && part.len() == 1 {
                return Ok(Effects { taken: Some(symbolic::taken(witness, &input, &run.outcome)), ..effects });
            }
            let (has_run, is_changed) = (self.runs_branch(&run.hits), !self.operands(&run).is_subset(&own));
            let middle = part.start.midpoint(part.end);
            let halves = [part.start..middle, middle..part.end];
            effects.runs += usize::from(has_run);
            match part.len() {
                1 if is_changed => {
                    effects.hits = if effects.bytes.is_empty() { run.hits } else { effects.hits };
                    effects.bytes.push(part.start as u32);
                }
                1 => {}
                _ if is_changed => halves.into_iter().rev().for_each(|half| parts.push_front(half)),
                _ if !has_run => parts.extend(halves),
                _ => {}
            }
        }
        Ok(effects)
    }

    /// Traces the first byte that matters, to see whether a branch or a loss carries it to the condition.
    fn follow_bytes(&mut self, witness: &Witness, hits: &[Hit], effects: &Effects) -> Result<Explanation, WhyError> {
        let trace = self.trace(witness, TraceFeatures::ALL, &effects.bytes[..1])?;
        let path = recording(&witness.bytes, &trace);
        let count = |hits: &[Hit], edge: u32| hits.iter().find(|hit| hit.edge() == edge).map(|hit| hit.count());
        let mut seen = BTreeSet::new();
        let branches = (0..path.events.len()).filter_map(|index| Branch::at(&path, &self.map.program, index));
        let turned = branches.map(|branch| branch.site).filter(|site| seen.insert(site.index())).find(|site| {
            (0..site.sides()).map(|side| site.edge(side).0).any(|edge| count(hits, edge) != count(&effects.hits, edge))
        });
        let losses = trace.losses().into_iter().filter_map(|it| Some((it.cause, self.spot_of_frame(&it.frame)?)));
        let own = self.site.location().map_or(("", 0), |at| (at.file, at.line));
        let loss = losses.min_by_key(|(cause, at)| (!is_total(*cause), at.file != own.0, own.1.wrapping_sub(at.line)));

        let explanation = match (self.loss_just_before(&trace).or(loss.filter(|_| turned.is_none())), turned) {
            (Some((cause, spot)), _) => {
                lost(witness, "these bytes change what it compares, but are not followed past", cause, spot)
            }
            (None, turned) if turned.is_some() || hits != effects.hits => Explanation {
                related: turned.and_then(|site| self.spot_of_site(site)).into_iter().collect(),
                ..verdict(
                    Cause::Indirect,
                    witness,
                    "these bytes change what it compares, but only by steering the path",
                    INDIRECT_ADVICE,
                )
            },
            (None, _) => {
                let detail = "these bytes change what it compares, but reach it through code that is not traced";
                verdict(Cause::Lost, witness, detail, "Build the libraries that handle them with `unmaze cc`.")
            }
        };
        let mut offsets = effects.bytes.clone();
        offsets.sort_unstable();
        let runs = offsets.chunk_by(|one, next| one + 1 == *next).map(|run| run[0]..run[run.len() - 1] + 1);
        Ok(Explanation { bytes: runs.collect(), ..explanation })
    }

    /// A value that is not followed at all, made on the branch's own line or just before it.
    fn loss_just_before(&self, trace: &Trace) -> Option<(LossCause, Spot)> {
        let own = self.site.location()?;
        let losses = trace.losses().into_iter().filter(|loss| is_total(loss.cause));
        let losses = losses.filter_map(|loss| Some((loss.cause, self.spot_of_frame(&loss.frame)?)));
        losses
            .filter(|(_, at)| at.file == own.file && own.line.wrapping_sub(at.line) <= SUSPECT_LINES)
            .max_by_key(|(_, at)| at.line)
    }
}

/// Whether a loss drops a value, and does not only pin an address or a size.
fn is_total(cause: LossCause) -> bool {
    !matches!(cause, LossCause::LoadAddress | LossCause::StoreAddress | LossCause::Size)
}

fn lost(witness: &Witness, lead: &str, cause: LossCause, spot: Spot) -> Explanation {
    let advice = match cause {
        LossCause::ForeignCall | LossCause::Overwritten => "Build the library that is called there with `unmaze cc`.",
        LossCause::InlineAssembly => "Build the program with its assembly switched off.",
        _ => "Add a seed that goes this way, or a dictionary with what it compares.",
    };
    let detail = format!("{lead} {}", loss_words(cause).1);
    Explanation { related: vec![spot], ..verdict(Cause::Lost, witness, detail, advice) }
}

fn constant_detail(operands: &Operands, runs: usize) -> String {
    let is_watched = !operands.is_empty() && runs > 1;
    let same = if is_watched { format!(", and it compared the same values on {runs} inputs") } else { String::new() };
    format!("no input byte flows into it{same}")
}
