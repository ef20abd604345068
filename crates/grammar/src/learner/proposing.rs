//! Makes candidates in several ways, and gives each way time by what it has brought.

use super::{Learner, Role, studying::Rank};
use crate::{
    Ending, Forest, Grammar, Nonterminal, Parse, Source, Stopped, Subject, chance, digest,
    drawing::{Candidate, Drawer, SENTENCE_CHOICES},
    editing::Editor,
    forest::Weighed,
    grafting::Grafter,
    pool::Sample,
    tokens, wide,
};
use std::{cmp::Reverse, collections::BTreeSet, sync::Arc};

const CANDIDATES_PER_TURN: usize = 32;
/// Of a turn's accepted candidates, so many are offered to the pool if they are no longer than this.
const OFFERS_PER_TURN: usize = 6;
const LONGEST_OFFER: usize = 400;
const SUGGESTIONS_PER_TURN: usize = 6;
/// A verdict on more rules than this says too little of each.
const MOST_REVIEWED_USES: usize = 12;
const RIVAL_PARENTS: usize = 6;
const ACCEPTED_FAVOUR: f64 = 4.0;
/// A way's share stays within this factor of its usual one.
const SWING: f64 = 6.0;
/// While nothing is found, deep structure is likelier to help than one more edit.
const STALLED_FAVOUR: f64 = 4.0;
/// A turn whose candidates were all made before takes no time on a clock that counts executions.
const LEAST_TURN_SECONDS: f64 = 40e-6;
/// Evidence halves after this many turns.
const HALF_LIFE: usize = 4096;
const RECENT_SLOTS: usize = 1 << 16;
const MOST_TO_WIDEN: usize = 4096;
const FILLINGS: usize = 4;
const MOST_COMPLETING_CHOICES: usize = 16;

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Tokens,
    Pool,
    Words,
    Sweeps,
    Probes,
    Trees,
    Sentences,
    Completions,
    Grimoire,
    Wide,
}

/// Each with its usual share, and the counters of its candidates and of its finds.
const WAYS: [(Way, f64, [&str; 2]); 10] = [
    (Way::Tokens, 4.0, ["tokens_proposed", "tokens_admitted"]),
    (Way::Pool, 1.0, ["pool_proposed", "pool_admitted"]),
    (Way::Words, 0.7, ["words_proposed", "words_admitted"]),
    (Way::Sweeps, 16.0, ["sweeps_proposed", "sweeps_admitted"]),
    (Way::Probes, 2.0, ["probes_proposed", "probes_admitted"]),
    (Way::Trees, 3.0, ["trees_proposed", "trees_admitted"]),
    (Way::Sentences, 1.5, ["sentences_proposed", "sentences_admitted"]),
    (Way::Completions, 0.5, ["completions_proposed", "completions_admitted"]),
    (Way::Grimoire, 0.5, ["grimoire_proposed", "grimoire_admitted"]),
    (Way::Wide, 0.5, ["wide_proposed", "wide_admitted"]),
];

#[derive(Clone, Copy, Default)]
struct Account {
    seconds: f64,
    gain: f64,
    turns: f64,
}

#[derive(Default)]
pub struct Ways {
    accounts: [Account; WAYS.len()],
    turns: usize,
    to_widen: Vec<Arc<Sample>>,
    candidates: Recent,
}

/// Digests, of which a newer one may push out an older.
#[derive(Default)]
pub struct Recent(Vec<u64>);

impl Recent {
    fn is_new(&mut self, digest: u64) -> bool {
        self.0.resize(RECENT_SLOTS, 0);
        std::mem::replace(&mut self.0[digest as usize % RECENT_SLOTS], digest) != digest
    }
}

impl Ways {
    /// Its odds of the next turn: its share of the time, over the length of its turns.
    fn odds(&self, way: Way, is_stalled: bool) -> f64 {
        let all = |of: fn(&Account) -> f64| self.accounts.iter().map(of).sum::<f64>();
        let Account { seconds, gain, turns } = self.accounts[way as usize];
        let expected = all(|it| it.gain) * seconds / all(|it| it.seconds).max(LEAST_TURN_SECONDS);
        let merit = ((gain + 1.0) / (expected + 1.0)).powi(2).clamp(1.0 / SWING, SWING);
        let is_favoured = is_stalled && matches!(way, Way::Trees | Way::Sentences);
        let share = WAYS[way as usize].1 * merit * if is_favoured { STALLED_FAVOUR } else { 1.0 };
        share * (turns + 1.0) / (seconds + all(|it| it.seconds) / (all(|it| it.turns) + 1.0) + LEAST_TURN_SECONDS)
    }

    fn charge(&mut self, way: Way, seconds: f64, gain: f64) {
        let account = &mut self.accounts[way as usize];
        account.seconds += seconds.max(LEAST_TURN_SECONDS);
        account.gain += gain;
        account.turns += 1.0;
        self.turns += 1;
        if self.turns.is_multiple_of(HALF_LIFE) {
            for Account { seconds, gain, turns } in &mut self.accounts {
                [seconds, gain, turns].into_iter().for_each(|figure| *figure /= 2.0);
            }
        }
    }

    pub fn plan_widening(&mut self, sample: &Arc<Sample>) {
        self.to_widen.extend((self.to_widen.len() < MOST_TO_WIDEN).then(|| sample.clone()));
    }
}

impl Learner {
    fn can_go(&self, way: Way) -> bool {
        match way {
            Way::Tokens | Way::Pool | Way::Words | Way::Probes => !self.members.is_empty(),
            Way::Trees | Way::Completions => !self.members.is_empty() && self.has_sentences(),
            Way::Sweeps => self.found.sweeper.has_work(),
            Way::Sentences => self.has_sentences(),
            Way::Grimoire => !self.generalised.is_empty(),
            Way::Wide => !self.ways.to_widen.is_empty(),
        }
    }

    pub(super) fn propose(&mut self, subject: &mut dyn Subject) -> Result<(), Stopped> {
        let shares =
            WAYS.map(|(way, ..)| (way, if self.can_go(way) { self.ways.odds(way, self.is_stalled) } else { 0.0 }));
        let Some(way) = chance::weighted(&mut self.random, shares.into_iter()) else { return Ok(()) };
        let (started, member) = (subject.now(), self.choose_member(subject, way));
        let other = match way {
            Way::Wide => self.ways.to_widen.pop(),
            Way::Trees if !self.random.one_in(3) => None,
            Way::Trees | Way::Pool => self.found.pool.pick(&mut self.random).cloned(),
            _ => None,
        };
        let member = member.filter(|_| other.is_none());
        let parent = other.or_else(|| Some(self.members[member?].sample.clone()));
        let mut source = parent.as_ref().map_or(Source(0), |parent| parent.source);
        let mut candidates = match (way, &parent) {
            (Way::Tokens | Way::Pool, Some(parent)) => self.edits_of(parent),
            (Way::Words, Some(parent)) => self.editor().with_other_words(parent, CANDIDATES_PER_TURN),
            (Way::Sweeps, _) => {
                let (own, candidates) =
                    self.found.sweeper.step(subject, &self.known.lexicon, &mut self.random)?.unzip();
                source = own.unwrap_or(source);
                candidates.unwrap_or_default()
            }
            (Way::Probes, Some(parent)) => self.probe(subject, parent, &mut source)?,
            (Way::Trees, Some(parent)) => self.grafts_of(parent),
            (Way::Completions, Some(parent)) => self.completions_of(parent),
            (Way::Wide, Some(parent)) => wide::widened(&parent.bytes, &mut self.random),
            (Way::Grimoire, _) => self.fill_gaps(&mut source),
            _ => self.drawn(CANDIDATES_PER_TURN, SENTENCE_CHOICES, |drawer, choices| drawer.sentence(choices)),
        };
        candidates.retain(|candidate| self.ways.candidates.is_new(digest(&candidate.bytes)));
        let gain = self.try_out(subject, way, source, &candidates)?;
        if let Some(member) =
            member.filter(|_| candidates.len() > FILLINGS && way != Way::Probes).map(|index| &mut self.members[index])
        {
            member.turns = if gain > 0.0 { 0 } else { member.turns + 1 };
        }
        self.ways.charge(way, (subject.now() - started).as_secs_f64(), gain);
        Ok(())
    }

    /// The best of a few: short, accepted, with rare edges, and with few turns so far.
    fn choose_member(&mut self, subject: &mut dyn Subject, way: Way) -> Option<usize> {
        let favour = match way {
            Way::Sentences | Way::Sweeps | Way::Grimoire | Way::Wide => return None,
            Way::Probes => ACCEPTED_FAVOUR.powi(4),
            Way::Completions => 1.0 / ACCEPTED_FAVOUR,
            _ => ACCEPTED_FAVOUR,
        };
        let place_of = |source: Source| self.members.binary_search_by_key(&source.0, |it| it.sample.source.0).ok();
        if let Some(preferred) = subject.preferred().and_then(place_of) {
            return Some(preferred);
        }
        let rival = |_| {
            let index = self.random.below(self.members.len());
            let member = self.members.get(index)?;
            let cost = f64::from(1 + member.turns) * (member.sample.bytes.len() as f64 + 16.0).sqrt();
            Some((index, subject.promise(member.sample.source) * if member.is_accepted { favour } else { 1.0 } / cost))
        };
        (0..RIVAL_PARENTS).filter_map(rival).max_by(|one, other| one.1.total_cmp(&other.1)).map(|(index, _)| index)
    }

    fn drawer(&mut self) -> Drawer<'_> {
        let (grammar, weights, phrases) = (&self.known.grammar, &self.known.weights, &self.found.phrases);
        // The weights lead back to what the corpus has.
        let boldness = if self.is_stalled { [0.25, 0.9, 0.9] } else { [0.0, 0.25, 0.9] }[self.random.below(3)];
        Drawer { grammar, weights, phrases, boldness, random: &mut self.random }
    }

    /// So many candidates, each with up to `most` choices.
    fn drawn(&mut self, count: usize, most: usize, draw: impl Fn(&mut Drawer, usize) -> Candidate) -> Vec<Candidate> {
        let once = |_| {
            let choices = self.random.length(most).max(self.random.length(most));
            draw(&mut self.drawer(), choices)
        };
        (0..count).map(once).collect()
    }

    fn edits_of(&mut self, parent: &Sample) -> Vec<Candidate> {
        (0..CANDIDATES_PER_TURN).map(|_| self.editor().mutant(parent)).collect()
    }

    fn editor(&mut self) -> Editor<'_> {
        Editor { lexicon: &self.known.lexicon, donors: &self.donors, random: &mut self.random }
    }

    /// Goes on with the construct that it has begun, or else begins one in `parent`.
    fn probe(
        &mut self,
        subject: &mut dyn Subject,
        parent: &Sample,
        source: &mut Source,
    ) -> Result<Vec<Candidate>, Stopped> {
        let (prober, lexicon) = (&mut self.found.prober, &self.known.lexicon);
        if prober.is_idle() {
            prober.begin(parent, lexicon, &mut self.random);
        }
        let (own, candidates) = prober.step(subject, (lexicon, &mut self.donors), &mut self.random)?.unzip();
        *source = own.unwrap_or(*source);
        Ok(candidates.unwrap_or_default())
    }

    /// A parent that does not parse is first made a sentence, unless that would lose what it was admitted for.
    fn grafts_of(&mut self, parent: &Sample) -> Vec<Candidate> {
        let (mut input, mut forest) = (parent.bytes.to_vec(), self.found.parses.of(&self.known.grammar, &parent.bytes));
        if forest.parse() != Parse::Accepted {
            if parent.focus.is_some_and(|focus| tokens::offset(&parent.tokens, focus) > forest.reach()) {
                return Vec::new();
            }
            input = self.drawer().completion(&input, &forest, 0).bytes;
            forest = self.found.parses.of(&self.known.grammar, &input);
        }
        let weighed = Weighed::new(&self.known.grammar, &self.known.weights, &forest);
        let Some(tree) = weighed.and_then(|weighed| weighed.tree(&mut self.random)) else { return Vec::new() };
        if self.role == Role::Follower {
            self.found.phrases.learn(&input, &tree, &mut self.random);
        }
        let mut grafter = Grafter { drawer: self.drawer(), input: &input, tree: &tree };
        (0..CANDIDATES_PER_TURN).filter_map(|_| grafter.mutant()).collect()
    }

    /// Sentences that start as the parent does, for as long as the grammar can follow it.
    fn completions_of(&mut self, parent: &Sample) -> Vec<Candidate> {
        let forest = self.found.parses.of(&self.known.grammar, &parent.bytes);
        let complete = |drawer: &mut Drawer, choices| drawer.completion(&parent.bytes, &forest, choices);
        let shortest = complete(&mut self.drawer(), 0);
        self.drawn(FILLINGS - 1, MOST_COMPLETING_CHOICES, complete).into_iter().chain([shortest]).collect()
    }

    /// What has just brought a new edge is finished at once.
    pub(super) fn complete(&mut self, subject: &mut dyn Subject, sample: &Sample) -> Result<(), Stopped> {
        let mut candidates = if self.has_structure() { self.completions_of(sample) } else { Vec::new() };
        candidates.retain(|candidate| self.ways.candidates.is_new(digest(&candidate.bytes)));
        self.try_out(subject, Way::Completions, sample.source, &candidates).map(drop)
    }

    /// Inputs that start with all of `prefix`, and go on by the grammar.
    pub fn fillings(&mut self, prefix: &[u8]) -> Vec<Vec<u8>> {
        if !self.has_sentences() {
            return Vec::new();
        }
        let forest = Forest::of(&self.known.grammar, prefix);
        let fill = |drawer: &mut Drawer, choices| {
            let completion = drawer.completion(prefix, &forest, choices);
            if completion.bytes.starts_with(prefix) {
                return completion;
            }
            // The grammar lacks the last token. It may take a phrase, or stand for one, and what is open must still be closed.
            let mut own = Candidate { bytes: prefix.into(), ..Candidate::default() };
            let any = Nonterminal(drawer.random.below(drawer.grammar.nonterminal_count()) as u32);
            if drawer.random.one_in(2) {
                let is_start = drawer.random.one_in(2);
                drawer.phrase(if is_start { Grammar::START } else { any }, Default::default(), choices, &mut own);
            }
            own.bytes.extend_from_slice(&completion.bytes[completion.span]);
            own
        };
        self.drawn(FILLINGS, MOST_COMPLETING_CHOICES, fill).into_iter().map(|candidate| candidate.bytes).collect()
    }

    fn fill_gaps(&mut self, source: &mut Source) -> Vec<Candidate> {
        for keyword in self.known.lexicon.keywords().skip(self.shared_keywords) {
            self.grimoire.add_token(keyword);
            self.shared_keywords += 1;
        }
        let Some((parent, own)) = self.random.pick(&self.generalised) else { return Vec::new() };
        *source = *own;
        let mutants = (0..CANDIDATES_PER_TURN).filter_map(|_| self.grimoire.mutate(parent));
        mutants.map(|bytes| Candidate { bytes, ..Candidate::default() }).collect()
    }

    /// Runs candidates, learns from what the program makes of them, and returns their gain.
    fn try_out(
        &mut self,
        subject: &mut dyn Subject,
        way: Way,
        source: Source,
        candidates: &[Candidate],
    ) -> Result<f64, Stopped> {
        let (inputs, mut results) = (candidates.iter().map(|it| &it.bytes[..]).collect::<Vec<_>>(), Vec::new());
        let mut offers = Vec::new();
        subject.run(source, &inputs, &mut |index, run| {
            let (candidate, is_accepted) = (&candidates[index], self.known.acceptance.accepts(&run));
            results.extend((run.ending != Ending::Fault).then_some((candidate, is_accepted, run.gain)));
            let is_fit = is_accepted && run.gain == 0.0 && candidate.bytes.len() <= LONGEST_OFFER;
            // On a known path, its change lies in a comment, or in a tail that the program ignores.
            if is_fit && offers.len() < OFFERS_PER_TURN && self.found.paths.is_new(run.path()) {
                offers.push(candidate);
            }
        })?;
        let [proposed, admitted] = WAYS[way as usize].2;
        self.count(proposed, inputs.len());
        self.count(admitted, results.iter().filter(|(.., gain)| *gain > 0.0).count());
        let all_gain = results.iter().map(|(.., gain)| gain).sum();
        if !self.known.acceptance.is_known() || way == Way::Wide {
            return Ok(all_gain);
        }
        // The grammar gives a shape, and the solver the values in it. A sentence of many rules has the most for it to find.
        if self.is_stalled && matches!(way, Way::Trees | Way::Sentences) {
            let mut accepted: Vec<_> = results.iter().filter(|it| it.1 && it.0.bytes.len() <= LONGEST_OFFER).collect();
            accepted
                .sort_by_key(|(it, ..)| Reverse(it.uses.iter().map(|(_, rule)| rule).collect::<BTreeSet<_>>().len()));
            accepted.iter().take(SUGGESTIONS_PER_TURN).for_each(|(it, ..)| subject.suggest(source, &it.bytes));
        }
        if way == Way::Probes && results.iter().any(|(_, is_accepted, _)| *is_accepted) {
            self.found.prober.note_sentence(&mut self.random);
        }
        for Candidate { bytes, span, uses } in offers {
            let sample = Arc::new(Sample::new(bytes, source, Some(span.start)));
            let may_be_new = uses.is_empty() && bytes.iter().all(tokens::is_plain);
            if self.note_shapes(&sample, false) && may_be_new && self.role == Role::Leader {
                self.studies.plan_lesson(&sample, Rank::Mutant);
            }
        }
        for (Candidate { uses, .. }, is_accepted, gain) in results {
            self.count("candidates_accepted", is_accepted.into());
            // Almost any long sentence runs some loop a new number of times, which says nothing for its rules.
            if gain >= 1.0 {
                self.found.fruitful.extend(uses.iter().map(|&(_, rule)| rule));
            }
            if self.role == Role::Leader && way != Way::Completions && (1..=MOST_REVIEWED_USES).contains(&uses.len()) {
                let remedy =
                    self.found.by_program.note(&mut self.known.grammar, uses, is_accepted, &self.found.fruitful);
                self.count_remedy(remedy);
            }
        }
        Ok(all_gain)
    }
}
