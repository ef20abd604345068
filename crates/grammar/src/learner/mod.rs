//! One worker's grammar work: it takes in the corpus, studies it, and proposes candidates, a small step at a time.

mod intake;
mod parses;
mod proposing;
mod studying;
mod walking;

use crate::{
    Grammar, Source, Stopped, Subject, Weights,
    acceptance::{Acceptance, Calibration},
    drawing::Phrases,
    editing::Donors,
    induction::Kinds,
    lexicon::Lexicon,
    notation,
    oracle::Answers,
    packed::Unpacker,
    pool::{Pool, Sample},
    probing::Prober,
    review::Review,
    rules::RuleId,
    sweeping::Sweeper,
    tokens, wide,
};
use parses::Parses;
use proposing::Ways;
use rustc_hash::FxHashSet;
use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};
use studying::{Rank, Studies};
use unmaze_mutate::{Generalised, Grimoire, Random, dictionary};

/// An input is text if this part of it is.
const TEXT_SHARE: f64 = 0.75;
const MAX_BYTES: usize = 16 << 10;
/// Only so many inputs past this length are kept, with their tokens.
const LONG: usize = 1 << 10;
const MOST_LONG_INPUTS: usize = 256;
const MOST_ARRIVALS: usize = 1 << 14;

/// Of a campaign's learners one leads. The others take over what it knows, and only propose.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Leader,
    Follower,
}

/// An input that has been admitted.
pub struct Arrival<'a> {
    pub source: Source,
    pub bytes: &'a [u8],
    /// Where it differs from its parent.
    pub focus: Option<usize>,
    pub is_seed: bool,
    /// What it was admitted for, if some of these edges were new.
    pub edges: Vec<u32>,
    /// Whether the work that one learner of a campaign does on it falls to this one.
    pub is_own: bool,
}

/// All that a leader passes on.
#[derive(Clone, Default)]
pub struct Knowledge {
    grammar: Grammar,
    weights: Weights,
    acceptance: Acceptance,
    lexicon: Lexicon,
    /// How often the grammar has been started anew.
    epoch: u32,
}

impl Knowledge {
    /// The grammar as a file, if it has a sentence.
    pub fn text(&self) -> Option<String> {
        self.grammar.derives_something(Grammar::START).then(|| notation::write(&self.grammar, &self.weights))
    }
}

/// An input of the corpus.
struct Member {
    sample: Arc<Sample>,
    rank: Rank,
    /// Those that it was admitted for, if some were new.
    edges: Vec<u32>,
    is_own: bool,
    is_accepted: bool,
    is_calibrated: bool,
    /// Its turns as a parent since it last had offspring.
    turns: u32,
}

impl Member {
    fn new(sample: Arc<Sample>, rank: Rank, edges: Vec<u32>) -> Self {
        Self { sample, rank, edges, is_own: true, is_accepted: false, is_calibrated: false, turns: 0 }
    }
}

/// What rests on one notion of acceptance, and is dropped when that changes.
#[derive(Default)]
struct Findings {
    kinds: Kinds,
    answers: Answers,
    phrases: Phrases,
    parses: Parses,
    pool: Pool,
    prober: Prober,
    sweeper: Sweeper,
    by_program: Review,
    by_parser: Review,
    /// The paths of accepted candidates.
    paths: proposing::Recent,
    /// The rules that have brought coverage.
    fruitful: FxHashSet<RuleId>,
}

pub struct Learner {
    role: Role,
    /// Its number among the leaders of a cluster, and how many there are.
    place: (usize, usize),
    random: Random,
    is_stalled: bool,
    /// The grammar that it starts from.
    given: Grammar,
    known: Knowledge,
    found: Findings,
    arrivals: VecDeque<Member>,
    long_inputs: usize,
    members: Vec<Member>,
    donors: Donors,
    calibration: Calibration,
    calibrated: intake::Calibrated,
    unpacker: Unpacker,
    studies: Studies,
    ways: Ways,
    grimoire: Grimoire,
    generalised: Vec<(Generalised, Source)>,
    /// How many of the keywords Grimoire has.
    shared_keywords: usize,
    counts: BTreeMap<&'static str, usize>,
}

impl Learner {
    pub fn new(role: Role, given: Grammar, seed: u64) -> Self {
        Self {
            role,
            place: (0, 1),
            random: Random::new(seed),
            is_stalled: false,
            known: Knowledge { grammar: given.clone(), ..Knowledge::default() },
            given,
            found: Findings::default(),
            arrivals: VecDeque::new(),
            long_inputs: 0,
            members: Vec::new(),
            donors: Donors::default(),
            calibration: Calibration::default(),
            calibrated: Default::default(),
            unpacker: Unpacker::default(),
            studies: Studies::default(),
            ways: Ways::default(),
            grimoire: Grimoire::new(!seed),
            generalised: Vec::new(),
            shared_keywords: 0,
            counts: BTreeMap::new(),
        }
    }

    /// Makes it the leader with this `number` of `count`, which divide the sweeps among them.
    pub fn among(self, (number, count): (usize, usize)) -> Self {
        Self { place: (number, count), ..self }
    }

    /// Takes an input if it is text, and tells whether it is. One with only a new count is left to its own learner.
    pub fn add(&mut self, Arrival { source, bytes, focus, is_seed, edges, is_own }: Arrival) -> bool {
        let rank = if is_seed {
            Rank::Seed
        } else if edges.is_empty() {
            Rank::NewCount
        } else {
            Rank::NewEdge
        };
        let is_text = |bytes: &[u8]| bytes.len() <= MAX_BYTES && tokens::text_share(bytes) >= TEXT_SHARE;
        if !is_text(bytes) {
            let narrow = wide::narrowed(bytes).filter(|narrow| rank > Rank::NewCount && is_text(narrow));
            let sample = narrow.map(|narrow| Arc::new(Sample::new(&narrow, source, focus.map(|focus| focus / 2))));
            sample
                .into_iter()
                .for_each(|sample| self.arrive(Member { is_own, ..Member::new(sample, Rank::NewEdge, Vec::new()) }));
            return false;
        }
        if is_own || rank > Rank::NewCount {
            self.arrive(Member { is_own, ..Member::new(Arc::new(Sample::new(bytes, source, focus)), rank, edges) });
        }
        true
    }

    fn arrive(&mut self, member: Member) {
        let length = member.sample.bytes.len();
        self.long_inputs += usize::from(length > LONG);
        if self.arrivals.len() < MOST_ARRIVALS && (length <= LONG || self.long_inputs <= MOST_LONG_INPUTS) {
            self.arrivals.push_back(member);
        }
    }

    /// Tells it of operands of comparisons, of which many are no tokens.
    pub fn add_operands(&mut self, operands: &[Vec<u8>]) {
        operands.iter().filter(|operand| operand.len() > 2).for_each(|operand| self.known.lexicon.add_string(operand));
    }

    /// Tells it of tokens that the program is known to take.
    pub fn add_keywords(&mut self, words: &[Vec<u8>]) {
        words.iter().for_each(|word| self.add_keyword(word));
    }

    fn add_keyword(&mut self, word: &[u8]) {
        if self.role == Role::Leader && self.known.lexicon.add_keyword(word) {
            self.count("keywords", 1);
        }
    }

    /// Shows it the program's read-only data.
    pub fn add_data(&mut self, data: &[u8]) {
        if self.role == Role::Leader {
            dictionary::strings(data).iter().for_each(|word| self.known.lexicon.add_string(word));
            self.unpacker.search(data);
        }
    }

    pub fn knowledge(&self) -> &Knowledge {
        &self.known
    }

    pub fn adopt(&mut self, knowledge: &Knowledge) {
        if std::mem::replace(&mut self.known, knowledge.clone()).epoch != knowledge.epoch {
            self.start_over();
        }
    }

    /// Drops what was found, and takes the corpus in again.
    fn start_over(&mut self) {
        (self.found, self.studies, self.donors) = Default::default();
        self.members.drain(..).rev().for_each(|member| self.arrivals.push_front(member));
    }

    fn has_sentences(&self) -> bool {
        self.known.grammar.derives_something(Grammar::START)
    }

    pub fn has_work(&self) -> bool {
        !self.arrivals.is_empty() || !self.members.is_empty() || self.has_sentences()
    }

    /// Whether there is a grammar to speak of.
    pub fn has_structure(&self) -> bool {
        self.has_sentences() && self.known.grammar.nonterminal_count() > 1
    }

    /// Does a little work. While coverage has stalled, more of it is the study of new structure.
    pub fn step(&mut self, subject: &mut dyn Subject, is_stalled: bool) -> Result<(), Stopped> {
        self.is_stalled = is_stalled;
        if !self.arrivals.is_empty() {
            self.take_in(subject)?;
        }
        if self.study(subject)? || (!self.random.one_in(3) && self.unpack(subject)?) {
            return Ok(());
        }
        let started = subject.now();
        self.propose(subject)?;
        self.studies.earn(subject.now() - started, is_stalled);
        Ok(())
    }

    fn count(&mut self, name: &'static str, amount: usize) {
        *self.counts.entry(name).or_default() += amount;
    }

    /// What it has counted since the last call.
    pub fn take_counts(&mut self) -> BTreeMap<&'static str, usize> {
        std::mem::take(&mut self.counts)
    }
}
