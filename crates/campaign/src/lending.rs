//! `--engine`: a worker lends its core to another fuzzer for a slice, and runs what that has written.
//!
//! Each fuzzer belongs to one worker. A one-path command runs on all, each with its part of the corpus.

use crate::{
    Hold, Technique,
    campaign::Campaign,
    corpus::{Backlog, Entry, Origin},
    error::Halt,
    phases::Phase,
    worker::Worker,
};
use std::{
    collections::VecDeque,
    path::PathBuf,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};
use unmaze_engine::{Ending, Engine, Kind, Subject};

/// Long enough that pausing an engine and listing its folders cost little beside it.
const TURN: Duration = Duration::from_millis(200);
const FILES_PER_BATCH: usize = 64;
const REST_PAUSE: Duration = Duration::from_millis(5);

pub(crate) struct Lent {
    engine: Engine,
    technique: Technique,
    /// How many of the worker's entries it has been given, or has put on its backlog.
    known_entries: usize,
    /// What a one-path command has yet to run, and what it ran last.
    backlog: Backlog,
    parent: Option<Arc<Entry>>,
    /// Its files that have not been run.
    outputs: VecDeque<PathBuf>,
    /// Keeps the campaign going while it rests.
    hold: Option<Hold>,
}

impl Lent {
    /// The engines of one worker.
    pub fn all(campaign: &Campaign, worker: usize) -> VecDeque<Self> {
        let (config, target) = (&campaign.config, &campaign.target);
        let subject = Subject {
            command: [target.program().into()].into_iter().chain(target.arguments().iter().cloned()).collect(),
            extension: target.extension().into(),
            timeout: config.timeout,
            memory: config.memory,
            max_length: config.max_length,
        };
        // From the last worker down, since the first has other chores.
        let is_own = |index: usize| config.jobs - 1 - index % config.jobs == worker;
        let own =
            config.engines.iter().enumerate().filter(|(index, spec)| spec.kind == Kind::OnePath || is_own(*index));
        own.map(|(_, spec)| Self {
            engine: Engine::new(spec.clone(), subject.clone()),
            technique: Technique::of_engine(spec.kind),
            known_entries: 0,
            backlog: Backlog::default(),
            parent: None,
            outputs: VecDeque::new(),
            hold: None,
        })
        .collect()
    }

    fn is_one_path(&self) -> bool {
        self.engine.kind() == Kind::OnePath
    }

    fn has_work(&self, technique: Technique, entries: usize) -> bool {
        let has_input = || !self.is_one_path() || self.known_entries < entries || !self.backlog.is_empty();
        self.technique == technique
            && (self.engine.is_running() || !self.outputs.is_empty() || has_input() && !self.engine.is_resting())
    }
}

/// Other fuzzers pass over empty inputs, and know nothing of invocations.
fn is_shared(entry: &Entry) -> bool {
    !entry.bytes.is_empty() && !entry.invocation.changes_command()
}

impl Worker<'_> {
    pub fn has_engine_work(&self, technique: Technique) -> bool {
        self.engines.iter().any(|lent| lent.has_work(technique, self.entries.len()))
    }

    /// Engines of one kind take turns.
    pub fn lend_core(&mut self, technique: Technique) -> Result<(), Halt> {
        let index = self.engines.iter().position(|lent| lent.has_work(technique, self.entries.len()));
        let Some(mut lent) = index.and_then(|index| self.engines.remove(index)) else { return Ok(()) };
        if lent.outputs.is_empty() {
            if lent.is_one_path() {
                self.give_path(&mut lent)
            } else {
                self.give_corpus(&mut lent)
            }
            self.give_turn(&mut lent);
        }
        let done = self.run_outputs(&mut lent);
        lent.hold = (!lent.is_one_path() || !lent.backlog.is_empty()).then(|| self.campaign.config.inbox.hold());
        self.engines.push_back(lent);
        done
    }

    fn give_corpus(&mut self, lent: &mut Lent) {
        let first = if lent.engine.is_running() { lent.known_entries } else { 0 };
        let entries: Vec<_> = self.entries[first..].iter().filter(|entry| is_shared(entry)).cloned().collect();
        lent.known_entries = self.entries.len();
        if lent.engine.is_running() {
            let fed = entries.iter().filter(|entry| lent.engine.feed(&entry.bytes)).count();
            self.tally.part(lent.technique.name()).add("inputs_given", fed);
        } else {
            let stand_in = entries.is_empty().then(|| self.stand_in.clone());
            let seeds: Vec<&[u8]> = entries.iter().map(|entry| &*entry.bytes).chain(stand_in.as_deref()).collect();
            self.start_engine(lent, &seeds);
        }
    }

    fn give_path(&mut self, lent: &mut Lent) {
        let is_own = |entry: &&Arc<Entry>| entry.index.0 as usize % self.campaign.config.jobs == self.number;
        let new = self.entries[lent.known_entries..].iter().filter(is_own);
        new.filter(|entry| is_shared(entry)).for_each(|entry| lent.backlog.push(entry));
        lent.known_entries = self.entries.len();
        if !lent.engine.is_running()
            && let Some(index) = lent.backlog.pop()
        {
            let entry = self.entries[index.0 as usize].clone();
            self.start_engine(lent, &[&entry.bytes]);
            lent.parent = Some(entry);
        }
    }

    fn start_engine(&mut self, lent: &mut Lent, seeds: &[&[u8]]) {
        let counters = self.tally.part(lent.technique.name());
        counters.add("starts", 1);
        counters.add("inputs_given", seeds.len());
        if let Err(warning) = lent.engine.start(seeds, self.random.bits() as u32 >> 1) {
            self.note_ending(lent, Ending::Died(warning));
        }
    }

    fn give_turn(&mut self, lent: &mut Lent) {
        let (stop, started) = (&self.campaign.stop, Instant::now());
        let turn = self.in_phase(None, |_| {
            let turn = lent.engine.turn(TURN, || stop.is_raised());
            // One that has used several cores pays that back, so that --jobs still bounds the whole.
            while started.elapsed() < turn.cpu && !stop.is_raised() {
                thread::sleep(REST_PAUSE);
            }
            turn
        });
        self.tally.add_time(if lent.is_one_path() { Phase::Solve } else { Phase::Propose }, turn.cpu);
        self.clock.charge(started.elapsed());
        lent.outputs.extend(turn.outputs);
        turn.ending.into_iter().for_each(|ending| self.note_ending(lent, ending));
    }

    fn note_ending(&mut self, lent: &Lent, ending: Ending) {
        let counters = self.tally.part(lent.technique.name());
        match ending {
            Ending::Finished => {}
            Ending::CutShort => counters.add("cut_short", 1),
            Ending::Died(warning) => {
                counters.add("deaths", 1);
                self.warn(warning);
            }
        }
    }

    /// What is left after about a turn's time waits for the next slice.
    fn run_outputs(&mut self, lent: &mut Lent) -> Result<(), Halt> {
        let (started, origin) = (Instant::now(), Origin::new(lent.technique, lent.parent.as_ref()));
        while !lent.outputs.is_empty() && started.elapsed() < TURN {
            let taken: Vec<_> = lent.outputs.drain(..lent.outputs.len().min(FILES_PER_BATCH)).collect();
            let read = |path: PathBuf| Some(((self.read_foreign(lent.technique, &path)?, origin.clone()), path));
            let (inputs, mut paths): (Vec<_>, Vec<_>) = taken.into_iter().filter_map(read).unzip();
            if !inputs.is_empty() {
                self.run_first(&inputs, TURN, |ran| {
                    paths.drain(ran..).rev().for_each(|it| lent.outputs.push_front(it))
                })?;
            }
        }
        Ok(())
    }
}
