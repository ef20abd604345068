//! Takes in new inputs: finds out whether the program accepts them, and learns from those that it does.

use super::{Learner, Member, Role, studying::Rank};
use crate::{
    Forest, Look, Parse, Source, Stopped, Subject, Weights, chance, digest, forest::Weighed, pool::Sample,
    reading::Reading, tokens::Class,
};
use std::sync::Arc;

const ARRIVALS_PER_STEP: usize = 4;
const MOST_MEMBERS: usize = 1 << 13;
/// Inputs with only a new count are many. All are parsed while there are this few members, and then ever fewer.
const PARSED_LESSER_INPUTS: usize = 128;
/// The signs of rejection come from so many seeds. If those show none, so many other inputs are tried, and then a few.
const CALIBRATED_SEEDS: usize = 8;
const CALIBRATED_OTHERS: usize = 16;
const LATE_CALIBRATIONS: usize = 16;
/// Signs that do not come from seeds can change until there are so many members.
const NOTED_INPUTS: usize = 128;

#[derive(Default)]
pub struct Calibrated {
    seeds: usize,
    others: usize,
    is_by_seeds: bool,
}

impl Learner {
    pub(super) fn take_in(&mut self, subject: &mut dyn Subject) -> Result<(), Stopped> {
        for _ in 0..ARRIVALS_PER_STEP {
            let Some(mut member) = self.arrivals.pop_front() else { break };
            let (sample, done) = (&member.sample, &self.calibrated);
            let is_open = self.role == Role::Leader
                && match member.rank {
                    Rank::Seed => done.seeds < CALIBRATED_SEEDS,
                    _ => !done.is_by_seeds && (self.members.len() < NOTED_INPUTS || !self.known.acceptance.is_known()),
                };
            subject.run(sample.source, &[&sample.bytes], &mut |_, run| {
                member.is_accepted = self.known.acceptance.accepts(&run);
                if is_open {
                    self.calibration.note(&run);
                }
            })?;
            if is_open && !std::mem::replace(&mut member.is_calibrated, true) && self.calibrate(subject, &member)? {
                self.arrivals.push_front(member);
                self.known.epoch += 1;
                (self.known.grammar, self.known.weights) = (self.given.clone(), Weights::default());
                self.start_over();
                continue;
            }
            if member.rank == Rank::NewEdge && member.is_own && !member.is_accepted {
                self.complete(subject, &member.sample)?;
            }
            self.studies.note(&member);
            self.enrol(member);
        }
        Ok(())
    }

    pub(super) fn enrol(&mut self, member: Member) {
        self.count("inputs", 1);
        self.donors.add(&member.sample, member.rank == Rank::NewEdge, &mut self.random);
        if member.rank == Rank::NewEdge && self.role == Role::Leader {
            self.found.sweeper.note(&member.sample, self.place);
        }
        if member.is_accepted {
            self.count("inputs_accepted", 1);
            self.note_shapes(&member.sample, true);
            if member.rank > Rank::NewCount || self.random.below(self.members.len()) < PARSED_LESSER_INPUTS {
                self.note_sentence(&member.sample, member.rank);
            }
        }
        if member.rank > Rank::NewCount && member.is_own {
            self.ways.plan_widening(&member.sample);
        }
        chance::keep(&mut self.random, &mut self.members, MOST_MEMBERS, member);
    }

    /// Tells whether the signs of rejection have changed.
    fn calibrate(&mut self, subject: &mut dyn Subject, member: &Member) -> Result<bool, Stopped> {
        let (done, sample, is_seed) = (&mut self.calibrated, &member.sample, member.rank == Rank::Seed);
        let is_due = done.others < CALIBRATED_OTHERS || self.random.one_in(LATE_CALIBRATIONS);
        if is_seed || (member.is_accepted && member.rank == Rank::NewEdge && is_due) {
            *if is_seed { &mut done.seeds } else { &mut done.others } += 1;
            let extent = self.read(subject, sample.source, &sample.bytes)?.extent;
            let input = if extent == 0 { &sample.bytes } else { &sample.bytes[..extent] };
            self.calibration.study(subject, sample.source, (input, is_seed), &mut self.random)?;
        }
        let is_changed = self.calibration.update(&mut self.known.acceptance);
        self.calibrated.is_by_seeds |= is_seed && is_changed;
        self.count("signs_of_rejection_chosen", is_changed.into());
        Ok(is_changed)
    }

    /// Traces an input, and keeps the keywords that the program looked for in it.
    pub(super) fn trace(
        &mut self,
        subject: &mut dyn Subject,
        source: Source,
        input: &[u8],
    ) -> Result<Vec<Look>, Stopped> {
        let looks = subject.looks(source, input)?.unwrap_or_default();
        looks.iter().filter(|look| look.wanted.len() > 1).for_each(|look| self.add_keyword(&look.wanted));
        self.count("traces", 1);
        Ok(looks)
    }

    pub(super) fn read(&mut self, subject: &mut dyn Subject, source: Source, input: &[u8]) -> Result<Reading, Stopped> {
        Ok(Reading::of(input, &self.trace(subject, source, input)?))
    }

    /// Offers an accepted input to the pool, for the shapes that follow one another in it. Tells whether it got in.
    pub(super) fn note_shapes(&mut self, sample: &Arc<Sample>, is_admitted: bool) -> bool {
        let (mut features, mut before, mut after_last, mut index) = (Vec::new(), 0, 0, 0);
        while let Some(token) = sample.tokens.get(index) {
            let is_quote = matches!(sample.bytes[token.start as usize], b'"' | b'\'');
            let next = 1 + if is_quote { index.max(token.partner as usize) } else { index };
            if token.class != Class::Space {
                let shape = self.known.lexicon.shape(&sample.bytes, token);
                let feature = digest((before, shape));
                let is_at_focus = is_admitted && sample.focus.is_some_and(|focus| (after_last..next).contains(&focus));
                if is_at_focus || !(self.found.pool.has_seen(feature) || features.contains(&feature)) {
                    self.donors.add_sequel(before, sample, after_last, &mut self.random);
                }
                features.push(feature);
                (before, after_last) = (shape, next);
            }
            index = next;
        }
        let is_kept = self.found.pool.offer(sample, &features, &mut self.random);
        self.count("kept_for_shape", is_kept.into());
        is_kept
    }

    /// Learns weights and phrases from an accepted input, or else plans a lesson on it.
    pub(super) fn note_sentence(&mut self, sample: &Arc<Sample>, rank: Rank) {
        if self.role == Role::Follower {
            return;
        }
        let (grammar, found) = (&self.known.grammar, &mut self.found);
        let forest = Forest::of(grammar, &sample.bytes);
        let weighed = Weighed::new(grammar, &self.known.weights, &forest);
        let Some((tree, weighed)) = weighed.and_then(|it| Some((it.tree(&mut self.random)?, it))) else {
            if forest.parse() == Parse::Rejected && self.known.acceptance.is_known() {
                self.studies.plan_lesson(sample, rank);
            }
            return;
        };
        self.known.weights.learn(grammar, &weighed, &tree);
        found.phrases.learn(&sample.bytes, &tree, &mut self.random);
        if self.given.nonterminal_count() > 1 {
            found.kinds.adopt(grammar, self.given.nonterminal_count(), &sample.bytes, &tree, &mut self.random);
        }
        let features: Vec<_> = tree.iter().map(|branch| digest((branch.place.slot, branch.rule))).collect();
        let is_kept = found.pool.offer(sample, &features, &mut self.random);
        self.count("kept_for_rules", is_kept.into());
        self.count("inputs_parsed", 1);
    }
}
