//! Finishes inputs that the program rejects: a trace shows what it looked for where it gave up, and one of those goes there.
//!
//! The corpus has few accepted inputs, since the end of a sentence is seldom new coverage. Lessons need more.

use super::{Learner, studying::Rank};
use crate::{Forest, Look, Parse, Stopped, Subject, pool::Sample};
use std::sync::Arc;

const MOST_STEPS: usize = 6;
const MOST_CHOICES: usize = 12;
/// No parser takes this, so the program tries all that it would.
const BLANK: u8 = 1;
/// What a program may want that it tests by ranges.
const GUESSES: [&[u8]; 4] = [b"2", b"7", b"a", b" "];

/// The offset of the last look, and the constants that the bytes there were not.
fn wishes(looks: &[Look]) -> Option<(usize, Vec<&[u8]>)> {
    let at = looks.last()?.bytes.start;
    let missed = looks.iter().filter(|look| look.bytes.start == at && !look.is_match);
    let mut wanted: Vec<_> = missed.map(|look| &look.wanted[..]).filter(|it| !matches!(it, [] | [0])).collect();
    wanted.sort_unstable();
    wanted.dedup();
    Some((at, wanted))
}

impl Learner {
    /// Tells whether it found a sentence that the grammar lacks.
    pub(super) fn walk(&mut self, subject: &mut dyn Subject) -> Result<bool, Stopped> {
        let rivals = (0..4).filter_map(|_| self.random.pick(&self.members));
        let Some(start) = rivals.min_by_key(|it| (it.is_accepted, it.turns)).map(|it| it.sample.clone()) else {
            return Ok(false);
        };
        let (source, mut input, mut has_found) = (start.source, start.bytes.to_vec(), false);
        for _ in 0..MOST_STEPS {
            input.push(BLANK);
            let looks = self.trace(subject, source, &input)?;
            let Some((at, mut wanted)) = wishes(&looks) else { break };
            if wanted.is_empty() {
                wanted.extend(self.random.pick(&GUESSES));
            }
            self.random.sample(&mut wanted, MOST_CHOICES);
            input.truncate(at);
            let longer: Vec<_> = wanted.iter().map(|token| [&input, *token].concat()).collect();
            let mut is_accepted = vec![false; longer.len()];
            subject.run(source, &longer.iter().map(Vec::as_slice).collect::<Vec<_>>(), &mut |index, run| {
                is_accepted[index] = self.known.acceptance.accepts(&run);
            })?;
            let (sentences, open): (Vec<_>, Vec<_>) = longer.into_iter().zip(is_accepted).partition(|it| it.1);
            for (sentence, _) in sentences {
                if self.known.acceptance.is_known()
                    && Forest::of(&self.known.grammar, &sentence).parse() == Parse::Rejected
                {
                    self.studies.plan_lesson(&Arc::new(Sample::new(&sentence, source, Some(at))), Rank::NewCount);
                    has_found = true;
                }
            }
            // Of two ways on, it takes the one that the input has more seldom: that is likelier to close than to open.
            let uses = |it: &&(Vec<u8>, bool)| input.windows(it.0.len() - at).filter(|old| **old == it.0[at..]).count();
            let Some((next, _)) = (0..2).filter_map(|_| self.random.pick(&open)).min_by_key(uses) else { break };
            input = next.clone();
        }
        self.count("walks", 1);
        Ok(has_found)
    }
}
