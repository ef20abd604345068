//! The work that adds to what is known: lessons, gaps, packed keywords, and the opinions of another parser.

use super::{Learner, Member, Role};
use crate::{
    Agreement, Forest, Grammar, Parse, Stopped, Subject, chance,
    drawing::Drawer,
    induction::{Lesson, reduce},
    oracle::Oracle,
    pool::Sample,
    review::Remedy,
    tokens::{self, Class},
};
use std::{cmp::Reverse, collections::BTreeMap, sync::Arc, time::Duration};
use unmaze_mutate::Generalised;

/// The time for studies, as a part of the time for proposing.
const SHARE: f64 = 0.4;
const SHARE_IF_STALLED: f64 = 1.0;
/// The seconds that they start with, and that they can save up.
const MOST_CREDIT: f64 = 0.02;
/// For so many lessons it may borrow so many seconds.
const FIRST_LESSONS: usize = 6;
const FIRST_LOAN: f64 = 0.2;
const MOST_WAITING: usize = 4096;
const MOST_RULES: usize = 8000;
/// A seed of so many tokens is learned whole. Nothing is learned from an input that cannot be cut to twice that.
const WHOLE_SEED: usize = 80;
const MOST_WALKS: f64 = 8.0;
const WALKS_PER_INPUT: f64 = 0.25;
const WALKS_PER_SECOND: f64 = 4.0;
const RUNS_FOR_GAPS: usize = 40;
const MOST_GENERALISED: usize = 4096;
/// After a review, the other parser rests this many times as long as that took.
const REST_AFTER_REVIEW: u32 = 9;
const SENTENCES_PER_REVIEW: usize = 4;
/// Every second sentence is the most suspect of so many, since asking costs far more than drawing.
const DRAWS_FOR_A_SUSPECT: usize = 24;
const MOST_REVIEWED_CHOICES: usize = 24;

/// How much an input deserves a lesson.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    /// It has had one, on a part of it.
    Rest,
    Mutant,
    NewCount,
    NewEdge,
    Seed,
}

#[derive(Clone, Copy)]
enum Study {
    Lesson,
    Walk,
    Gaps,
}

pub struct Studies {
    /// By rank, and then the shortest last.
    lessons: BTreeMap<(Rank, Reverse<usize>, u64), Arc<Sample>>,
    planned: u64,
    lessons_given: usize,
    /// Inputs with the edges that they must keep, and whether they are accepted.
    to_generalise: Vec<(Arc<Sample>, Vec<u32>, bool)>,
    /// How many walks are due. A find earns all that can be, and each input a part of one.
    walks: f64,
    /// When the other parser is next asked. None once it is known that there is none.
    next_review: Option<Duration>,
    /// How many of the members the other parser has seen.
    compared: usize,
    credit: f64,
    /// How far each study is ahead of the one that is furthest behind, in seconds.
    leads: [f64; 3],
}

impl Default for Studies {
    fn default() -> Self {
        let (lessons, planned, lessons_given, to_generalise, compared, leads) = Default::default();
        Self {
            lessons,
            planned,
            lessons_given,
            to_generalise,
            walks: MOST_WALKS,
            next_review: Some(Duration::ZERO),
            compared,
            credit: MOST_CREDIT,
            leads,
        }
    }
}

impl Studies {
    pub fn earn(&mut self, proposing: Duration, is_stalled: bool) {
        let share = if is_stalled { SHARE_IF_STALLED } else { SHARE };
        self.walks = (self.walks + WALKS_PER_SECOND * proposing.as_secs_f64()).min(MOST_WALKS);
        self.credit = (self.credit + share * proposing.as_secs_f64()).min(MOST_CREDIT);
    }

    pub fn plan_lesson(&mut self, sample: &Arc<Sample>, rank: Rank) {
        self.planned += 1;
        self.lessons.insert((rank, Reverse(sample.bytes.len()), self.planned), sample.clone());
        if self.lessons.len() > MOST_WAITING {
            self.lessons.pop_first();
        }
    }

    pub(super) fn note(&mut self, member: &Member) {
        self.walks = (self.walks + WALKS_PER_INPUT).min(MOST_WALKS);
        if member.is_own && !member.edges.is_empty() && member.rank != Rank::Seed {
            self.to_generalise.drain(..(self.to_generalise.len() + 1).saturating_sub(MOST_WAITING));
            self.to_generalise.push((member.sample.clone(), member.edges.clone(), member.is_accepted));
        }
    }
}

impl Learner {
    /// Looks for more packed keywords, and tells whether there was anything to look at.
    pub(super) fn unpack(&mut self, subject: &mut dyn Subject) -> Result<bool, Stopped> {
        let word = |sample: &Sample| sample.tokens.iter().find(|token| token.class == Class::Word).map(|it| it.start);
        let members =
            if self.unpacker.has_work() && self.known.acceptance.is_known() { &self.members[..] } else { &[] };
        let mut accepted = members.iter().filter(|member| member.is_accepted).map(|member| &member.sample);
        let Some((sample, start)) = accepted.find_map(|sample| Some((sample, word(sample)?))) else { return Ok(false) };
        let keywords = self.unpacker.step(subject, sample.source, &sample.bytes[..start as usize])?;
        self.count("keywords_unpacked", keywords.len());
        self.add_keywords(&keywords);
        Ok(true)
    }

    /// Does one study if it is time for one, and tells whether it did.
    pub(super) fn study(&mut self, subject: &mut dyn Subject) -> Result<bool, Stopped> {
        // A clock that counts executions stands still while none is made.
        let started = subject.now();
        let taken = |subject: &dyn Subject| (subject.now() - started).max(Duration::from_micros(200));
        // Reviews have their own time, so that a slow parser does not hold up the learning.
        let is_due = self.studies.next_review.is_some_and(|time| started >= time);
        if is_due && self.role == Role::Leader && self.has_sentences() {
            let has_answered = self.ask_parser(subject);
            self.studies.next_review = has_answered.then(|| subject.now() + REST_AFTER_REVIEW * taken(subject));
            return Ok(true);
        }
        let is_ready = |study: &Study| match study {
            Study::Lesson => !self.studies.lessons.is_empty() && self.known.grammar.rule_count() < MOST_RULES,
            Study::Walk => {
                let is_idle = self.role == Role::Leader && self.studies.lessons.is_empty();
                is_idle && self.studies.walks >= 1.0 && self.members.len() > 1
            }
            Study::Gaps => !self.studies.to_generalise.is_empty(),
        };
        let lead = |study: Study| self.studies.leads[study as usize];
        let ready = [Study::Lesson, Study::Walk, Study::Gaps].into_iter().filter(is_ready);
        // The first rules are worth more than any candidate.
        let is_urgent =
            |study| matches!(study, Study::Lesson | Study::Walk) && self.studies.lessons_given < FIRST_LESSONS;
        let affordable = ready.filter(|&study| self.studies.credit > if is_urgent(study) { -FIRST_LOAN } else { 0.0 });
        let next = affordable.min_by(|&one, &other| lead(one).total_cmp(&lead(other)));
        let Some((study, least)) = next.map(|study| (study, lead(study))) else { return Ok(false) };
        match study {
            Study::Lesson => self.give_lesson(subject)?,
            Study::Walk => self.studies.walks = if self.walk(subject)? { MOST_WALKS } else { self.studies.walks - 1.0 },
            Study::Gaps => self.find_gaps(subject)?,
        }
        let seconds = taken(subject).as_secs_f64();
        self.studies.credit -= seconds;
        self.studies.leads[study as usize] += seconds;
        self.studies.leads.iter_mut().for_each(|lead| *lead = (*lead - least).max(0.0));
        Ok(true)
    }

    fn give_lesson(&mut self, subject: &mut dyn Subject) -> Result<(), Stopped> {
        let Some(((rank, ..), sample)) = self.studies.lessons.pop_last() else { return Ok(()) };
        let (source, is_new) =
            (sample.source, |grammar: &Grammar, it: &[u8]| Forest::of(grammar, it).parse() == Parse::Rejected);
        let mut input = sample.bytes.to_vec();
        if Oracle::new(subject, source, &self.known.acceptance, &mut self.found.answers).ignores_tail_of(&input)? {
            input
                .truncate(Some(self.read(subject, source, &input)?.extent).filter(|&it| it > 0).unwrap_or(input.len()));
        }
        let mut oracle = Oracle::new(subject, source, &self.known.acceptance, &mut self.found.answers);
        if !oracle.accepts(&input)? {
            input = sample.bytes.to_vec();
        }
        let whole = Arc::new(Sample::new(&input, source, sample.focus.map(|it| tokens::offset(&sample.tokens, it))));
        if is_new(&self.known.grammar, &input) {
            oracle.beware_of_tails(&input)?;
            let enough = if rank == Rank::Seed { WHOLE_SEED } else { 1 };
            let part = reduce(&self.known.grammar, &mut oracle, &input, enough, &mut self.random)?;
            if tokens::split(&part).len() > 2 * WHOLE_SEED {
                return Ok(());
            }
            self.learn_rules(subject, &Arc::new(Sample::new(&part, source, None)))?;
        }
        // Each further lesson on it has a lower rank.
        match rank {
            Rank::Rest if is_new(&self.known.grammar, &input) => {}
            Rank::Seed => self.note_sentence(&whole, Rank::NewEdge),
            Rank::NewEdge => self.note_sentence(&whole, Rank::NewCount),
            _ => self.note_sentence(&whole, Rank::Rest),
        }
        Ok(())
    }

    fn learn_rules(&mut self, subject: &mut dyn Subject, sample: &Arc<Sample>) -> Result<(), Stopped> {
        let (reading, rules) = (self.read(subject, sample.source, &sample.bytes)?, self.known.grammar.rule_count());
        let mut oracle = Oracle::new(subject, sample.source, &self.known.acceptance, &mut self.found.answers);
        oracle.beware_of_tails(&sample.bytes)?;
        let (grammar, kinds, random) = (&mut self.known.grammar, &mut self.found.kinds, &mut self.random);
        Lesson { grammar, kinds, oracle: &mut oracle, random, input: sample.bytes.clone().into(), reading: &reading }
            .learn()?;
        self.count("lessons", 1);
        self.studies.lessons_given += 1;
        self.count("rules_learned", self.known.grammar.rule_count() - rules);
        self.note_sentence(sample, Rank::Rest);
        Ok(())
    }

    /// Finds what can be cut from an input with its new edges kept. The rest is a parent and a donor from now on.
    fn find_gaps(&mut self, subject: &mut dyn Subject) -> Result<(), Stopped> {
        let Some((sample, edges, is_accepted)) = self.studies.to_generalise.pop() else { return Ok(()) };
        let cuts: Vec<_> = (0..=sample.tokens.len()).map(|index| tokens::offset(&sample.tokens, index)).collect();
        let generalised = Generalised::of(&sample.bytes, &cuts, RUNS_FOR_GAPS, |inputs| {
            let mut verdicts = vec![false; inputs.len()];
            subject.run(sample.source, &inputs.iter().map(Vec::as_slice).collect::<Vec<_>>(), &mut |index, run| {
                let has = |edge: &u32| run.hits.binary_search_by_key(edge, |hit| hit.edge()).is_ok();
                verdicts[index] = edges.iter().all(has) && (!is_accepted || self.known.acceptance.accepts(&run));
            })?;
            Ok(verdicts)
        })?;
        let core = generalised.bytes();
        if !core.is_empty() && core.len() < sample.bytes.len() * 3 / 4 {
            let sample = Arc::new(Sample::new(&core, sample.source, None));
            self.enrol(Member { is_accepted, ..Member::new(sample, Rank::NewCount, Vec::new()) });
        }
        self.grimoire.add(&generalised);
        chance::keep(&mut self.random, &mut self.generalised, MOST_GENERALISED, (generalised, sample.source));
        self.count("inputs_generalised", 1);
        Ok(())
    }

    /// Shows the other parser a few short sentences, and an input of the corpus. Tells whether it answered.
    fn ask_parser(&mut self, subject: &mut dyn Subject) -> bool {
        let (mut agreement, mut answers) = (Agreement::default(), 0);
        for number in 0..SENTENCES_PER_REVIEW {
            let (grammar, weights, phrases) = (&self.known.grammar, &self.known.weights, &Default::default());
            let draws = (0..if number % 2 == 0 { 1 } else { DRAWS_FOR_A_SUSPECT }).map(|_| {
                let choices = self.random.length(MOST_REVIEWED_CHOICES);
                let sentence =
                    Drawer { grammar, weights, phrases, boldness: 0.25, random: &mut self.random }.sentence(choices);
                (self.found.by_parser.suspicion(&sentence.uses, &self.found.fruitful), sentence)
            });
            let Some((_, sentence)) = draws.max_by(|one, other| one.0.total_cmp(&other.0)) else { continue };
            let Some(opinion) = subject.opinion(&sentence.bytes) else { continue };
            answers += 1;
            agreement.add(grammar, &sentence.bytes, &opinion);
            let found = &mut self.found;
            let remedy =
                found.by_parser.note(&mut self.known.grammar, &sentence.uses, opinion.is_accepted, &found.fruitful);
            self.count_remedy(remedy);
        }
        if let Some(member) = self.members.get(self.studies.compared).filter(|_| answers > 0) {
            self.studies.compared += 1;
            let input = &member.sample.bytes;
            subject.opinion(input).into_iter().for_each(|opinion| agreement.add(&self.known.grammar, input, &opinion));
        }
        if answers > 0 {
            agreement.counts().into_iter().for_each(|(name, count)| self.count(name, count));
        }
        answers > 0
    }

    pub(super) fn count_remedy(&mut self, remedy: Option<Remedy>) {
        match remedy {
            Some(Remedy::Split) => self.count("rules_split", 1),
            Some(Remedy::Withdrawn) => self.count("rules_withdrawn", 1),
            None => {}
        }
    }
}
