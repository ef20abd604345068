//! Tells from a run whether the program accepted its input.
//!
//! Few programs say so. But nearly all have edges that they take for junk, and for most garbled copies of a good
//! input, and not for that input itself. Those are the signs of a rejection.

use crate::{
    Ending, Run, Source, Stopped, Subject,
    tokens::{self, Class},
};
use std::collections::BTreeMap;
use unmaze_abi::control::bucket;
use unmaze_mutate::Random;

/// Stands for a complaint among the edges.
const COMPLAINT: u32 = u32::MAX;
/// They have no byte in common, or the edge that tests for it would pass for a sign.
const JUNK: [&[u8]; 6] = [b")]}>\x01", b"\x02)(", b"}\")['", b"=<<&\x7f[", b"]?)\\", b"*^%`{{("];
const GARBLINGS: usize = 24;
/// A sign must show in this part of the garbled copies, with a few more counted as misses.
const LEAST_SHARE: f64 = 0.25;
const DOUBT: u32 = 8;
/// Edges that are nearly the best compete. Of those that could end a parse, the one that the most runs take is the most general.
const NEARLY: f64 = 0.6;
const MOST_SIGNS: usize = 16;

#[derive(Clone, Default)]
pub struct Acceptance {
    signs: Vec<u32>,
}

/// The bucket of a sign's count, if a run shows it.
fn bucket_of(run: &Run, sign: u32) -> Option<u8> {
    match sign {
        COMPLAINT => (run.ending == Ending::Complaint).then_some(bucket(1)),
        edge => Some(run.hits[run.hits.binary_search_by_key(&edge, |hit| hit.edge()).ok()?].bucket()),
    }
}

fn shows(run: &Run, sign: u32) -> bool {
    bucket_of(run, sign).is_some()
}

impl Acceptance {
    pub fn is_known(&self) -> bool {
        !self.signs.is_empty()
    }

    /// While no sign is known, every run that ends counts as accepted.
    pub fn accepts(&self, run: &Run) -> bool {
        let shown = self.signs.iter().filter(|&&sign| shows(run, sign)).count();
        run.ending != Ending::Fault && (shown == 0 || 2 * shown < self.signs.len())
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Votes {
    /// The garbled copies of inputs that lack the edge, and those of them that have it.
    trials: u32,
    flips: u32,
    /// All runs that have it.
    seen: u32,
    /// The seeds that have it, less those that lack it.
    in_seeds: i32,
    /// Whether some run took it again, as it does an alternative that failed. A parser gives up only once.
    is_repeated: bool,
}

impl Votes {
    /// Tells whether the run has the edge.
    fn note(&mut self, run: &Run, edge: u32) -> bool {
        let shown = bucket_of(run, edge);
        self.seen += u32::from(shown.is_some());
        self.is_repeated |= shown.is_some_and(|count| count != bucket(1));
        shown.is_some()
    }

    fn share(&self) -> f64 {
        f64::from(self.flips) / f64::from(self.trials + DOUBT)
    }
}

#[derive(Default)]
pub struct Calibration {
    /// For the edges that at least half of the junk takes.
    votes: Option<BTreeMap<u32, Votes>>,
}

impl Calibration {
    pub fn note(&mut self, run: &Run) {
        self.votes.iter_mut().flatten().for_each(|(&edge, votes)| _ = votes.note(run, edge));
    }

    /// Runs an input, and garbled copies of it.
    pub fn study(
        &mut self,
        subject: &mut dyn Subject,
        source: Source,
        (input, is_seed): (&[u8], bool),
        random: &mut Random,
    ) -> Result<(), Stopped> {
        let votes = match &mut self.votes {
            Some(votes) => votes,
            None => self.votes.insert(edges_of_junk(subject, source)?),
        };
        let count = GARBLINGS.min(4 + 2 * input.len());
        let garbled: Vec<_> = (0..count).map(|number| garble(input, number, count, random)).collect();
        let inputs: Vec<&[u8]> = [input].into_iter().chain(garbled.iter().map(Vec::as_slice)).collect();
        let mut is_lacking = vec![false; votes.len()];
        subject.run(source, &inputs, &mut |index, run| {
            for ((&edge, votes), is_lacking) in votes.iter_mut().zip(&mut is_lacking) {
                let is_shown = votes.note(&run, edge);
                if index == 0 {
                    votes.in_seeds += i32::from(is_seed) * if is_shown { 1 } else { -1 };
                    *is_lacking = !is_shown && run.ending != Ending::Fault;
                } else if *is_lacking && run.ending != Ending::Fault {
                    votes.trials += 1;
                    votes.flips += u32::from(is_shown);
                }
            }
        })
    }

    /// Puts the best signs in `acceptance`, and tells whether that changes what it has said so far.
    pub fn update(&self, acceptance: &mut Acceptance) -> bool {
        let all = || self.votes.iter().flatten();
        let least = all().map(|(_, votes)| votes.share() * NEARLY).fold(LEAST_SHARE, f64::max);
        let good = all().map(|(_, votes)| *votes).filter(|votes| votes.share() >= least);
        let Some(best) = good.max_by_key(|it| (it.in_seeds < 0, !it.is_repeated, it.seen, it.flips)) else {
            return false;
        };
        let signs: Vec<_> =
            all().filter(|(_, votes)| **votes == best).map(|(&edge, _)| edge).take(MOST_SIGNS).collect();
        let earlier = all().filter(|(edge, _)| acceptance.signs.contains(edge));
        let agreeing = earlier.filter(|(_, votes)| votes.seen == best.seen).count();
        let is_changed = 2 * agreeing <= acceptance.signs.len();
        acceptance.signs = signs;
        is_changed
    }
}

fn edges_of_junk(subject: &mut dyn Subject, source: Source) -> Result<BTreeMap<u32, Votes>, Stopped> {
    let mut votes = BTreeMap::<u32, Votes>::new();
    subject.run(source, &JUNK, &mut |_, run| {
        let edges = run.hits.iter().map(|hit| hit.edge()).chain(shows(&run, COMPLAINT).then_some(COMPLAINT));
        edges.for_each(|edge| _ = votes.entry(edge).or_default().note(&run, edge));
    })?;
    votes.retain(|_, votes| 2 * votes.seen as usize >= JUNK.len());
    Ok(votes)
}

/// The copies spread over the input, and over the ways to break one.
fn garble(input: &[u8], number: usize, count: usize, random: &mut Random) -> Vec<u8> {
    let at = (number * input.len() + random.below(input.len())) / count;
    let mark = (at..input.len()).find(|&offset| tokens::class_of(input[offset]) == Class::Mark).unwrap_or(at);
    match number % 4 {
        0 | 2 => tokens::replaced(input, at..at, JUNK[number / 2 % JUNK.len()]),
        1 => tokens::replaced(input, mark..input.len().min(mark + 1), b""),
        _ => input[..at.max(1).min(input.len())].into(),
    }
}
