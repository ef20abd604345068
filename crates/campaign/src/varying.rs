//! A slice of `vary`: other arguments and variables for the bytes of an entry.
//!
//! Each entry is studied once, in a trace that follows its invocation. That shows the options and
//! variables that the program looks for, and the branches that their values decide. Every other
//! technique changes only bytes, and keeps the invocation of the entry that it works on.

use crate::{
    Config, Technique,
    comparing::probe_of,
    corpus::{Backlog, Entry, Origin},
    error::Halt,
    jobs::Job,
    recording,
    running::UNHURRIED,
    supervisor::Message,
    worker::Worker,
};
use rustc_hash::FxHashMap;
use std::{collections::VecDeque, sync::Arc, time::Duration};
use unmaze_abi::invocation::{INPUT_PATH, MAX_INVOCATION_BYTES};
use unmaze_case::{Case, Invocation, Place, Word};
use unmaze_concolic::{Aim, Goal, goals};
use unmaze_mutate::{
    Random, Replacer, dictionary,
    invocations::{self, Varied, Varier},
};
use unmaze_runner::Trace;
use unmaze_solver::Budget;

const CASES_PER_SLICE: usize = 48;
const MOST_OPERANDS: usize = 4;
const MOST_REPLACEMENTS: usize = 96;
/// One trace has this many goals solved, each at its first few visits.
const MOST_GOALS: usize = 64;
const VISITS_OF_A_GOAL: u32 = 4;
/// A goal is solved in this many traces, and from then on ever more rarely.
const FREE_TRIES: u32 = 4;
const SMT_TIME: Duration = Duration::from_millis(25);
const NOMINAL_QUERY: Duration = Duration::from_micros(30);

/// The bytes of an entry, with another invocation.
type Trial = (Arc<Entry>, Invocation);

pub(crate) struct Varying {
    varier: Varier,
    replacer: Replacer,
    to_study: Backlog,
    entries_seen: usize,
    /// The first tries of what was mined, and the candidates of studies.
    to_try: VecDeque<Trial>,
    /// The invocations of the entries that this technique made, to take words from.
    donors: Vec<Invocation>,
    /// How many traces have offered each goal.
    offers: FxHashMap<u64, u32>,
}

impl Varying {
    /// `None` unless the campaign varies something.
    pub fn new(config: &Config, varied: Varied, random: &mut Random) -> Option<Box<Self>> {
        (varied.is_any() && config.uses(Technique::Vary)).then(|| {
            Box::new(Self {
                varier: Varier::new(random.bits(), varied, !config.arguments.is_empty()),
                replacer: Replacer::new(random.bits(), MAX_INVOCATION_BYTES),
                to_study: Backlog::default(),
                entries_seen: 0,
                to_try: VecDeque::new(),
                donors: Vec::new(),
                offers: FxHashMap::default(),
            })
        })
    }

    /// Takes in the entries that are new. Their studies are dealt out to `jobs` workers in turn.
    fn catch_up(&mut self, entries: &[Arc<Entry>], worker: usize, jobs: usize) {
        let new = &entries[std::mem::replace(&mut self.entries_seen, entries.len())..];
        for entry in new.iter().filter(|entry| entry.novelty.edges > 0) {
            if entry.index.0 > 0 && entry.index.0 as usize % jobs == worker {
                self.to_study.push(entry);
            }
            self.donors.extend(chose_its_invocation(entry).then(|| entry.invocation.clone()));
        }
    }

    fn offer(&mut self, entry: &Arc<Entry>, invocations: impl IntoIterator<Item = Invocation>) {
        self.to_try.extend(invocations.into_iter().map(|invocation| (entry.clone(), invocation)));
    }

    /// Offers changed records, of which only the words that may be varied count.
    fn offer_records(&mut self, entry: &Arc<Entry>, changed: impl IntoIterator<Item = impl AsRef<[u8]>>) {
        let adopted = changed.into_iter().map(|records| self.varier.adopt_records(&entry.invocation, records.as_ref()));
        self.to_try.extend(adopted.map(|invocation| (entry.clone(), invocation)));
    }
}

/// Whether an entry has its invocation from elsewhere than its parent.
fn chose_its_invocation(entry: &Entry) -> bool {
    matches!(entry.technique, Technique::Vary | Technique::Seed | Technique::Plan)
}

/// Whether an argument may be a subcommand, behind which there are other options.
fn has_bare_word(invocation: &Invocation) -> bool {
    invocation.words().any(|word| word.place < Place::Environment && !word.text.starts_with(b"-"))
}

impl Worker<'_> {
    /// Begins to vary arguments once plans have shown that they matter. Short runs would leave most of that gain behind.
    pub fn take_over_arguments(&mut self) {
        if self.argument_finds.take_if(|finds| finds.are_convincing()).is_some() {
            let config = &self.campaign.config;
            self.varying = Varying::new(config, Varied { arguments: true, ..config.varied }, &mut self.random);
            if self.number == 0 && self.varying.is_some() {
                self.send(Message::Note("plans have shown that arguments matter, so the campaign now varies them too"));
            }
        }
    }

    pub fn has_varying_work(&self) -> bool {
        self.varying.is_some() && !self.entries.is_empty()
    }

    /// Seeks a first entry for a program that fails whenever it has too few arguments.
    pub fn start_with_operands(&mut self) -> Result<(), Halt> {
        let counts = (1..=MOST_OPERANDS).filter(|_| self.campaign.config.varied.arguments);
        let given = counts.map(|count| {
            let invocation = Invocation::new(vec![Word::new(Place::After, INPUT_PATH); count]);
            (Case { bytes: self.stand_in.clone(), invocation }, Origin::new(Technique::Seed, None))
        });
        self.run_given(&given.collect::<Vec<_>>())?;
        self.catch_up()
    }

    pub fn vary(&mut self) -> Result<(), Halt> {
        let Some(mut varying) = self.varying.take() else { return Ok(()) };
        let done = self.vary_with(&mut varying);
        self.varying = Some(varying);
        done
    }

    fn vary_with(&mut self, varying: &mut Varying) -> Result<(), Halt> {
        let is_first = varying.entries_seen == 0;
        varying.catch_up(&self.entries, self.number, self.campaign.config.jobs);
        if is_first {
            return self.survey(varying);
        }
        if !varying.to_try.is_empty() {
            return self.run_trials(varying);
        }
        // Mutation gets its turns however many entries wait.
        match if self.random.one_in(8) { None } else { varying.to_study.pop() } {
            Some(index) => self.study_entry(varying, &self.entries[index.0 as usize].clone()),
            None => self.mutate_invocations(varying),
        }
    }

    /// Every worker begins with the first entry, and with the program's strings.
    fn survey(&mut self, varying: &mut Varying) -> Result<(), Halt> {
        let (campaign, first) = (self.campaign, self.entries[0].clone());
        varying.varier.add_values(&campaign.tokens);
        self.study_entry(varying, &first)?;
        for data in campaign.program.read_only_data()? {
            varying.varier.add_values(&dictionary::strings(&data));
            for setting in invocations::mentioned_in(&data) {
                varying.offer(&first, varying.varier.guess(&setting, &first.invocation));
            }
        }
        Ok(())
    }

    fn study_entry(&mut self, varying: &mut Varying, entry: &Arc<Entry>) -> Result<(), Halt> {
        self.study(varying, entry, &entry.invocation, chose_its_invocation(entry))?;
        if entry.index.0 == 0 || (chose_its_invocation(entry) && has_bare_word(&entry.invocation)) {
            let scouts = varying.varier.scouts(&entry.invocation);
            scouts.iter().try_for_each(|scout| self.study(varying, entry, scout, true))?;
            varying.offer(entry, scouts);
        }
        Ok(())
    }

    /// Mines and solves one run. Unless its invocation `is_new`, it is probed only if that decides an open goal.
    fn study(
        &mut self,
        varying: &mut Varying,
        entry: &Arc<Entry>,
        invocation: &Invocation,
        is_new: bool,
    ) -> Result<(), Halt> {
        let (options, limits) = self.trace_limits(&Job::of(entry.clone(), 0));
        self.runner.invoke(invocation);
        self.count_executions(1);
        let (trace, vocabulary) = self.runner.trace_invocation(&entry.bytes, &options, &limits)?;
        self.catch_up()?;
        self.tally.events.add("invocations_studied", 1);
        for (kind, text) in vocabulary {
            let tries = varying.varier.learn_sought(kind, text, &entry.invocation);
            self.tally.events.add("settings_mined", usize::from(!tries.is_empty()));
            varying.offer(entry, tries);
        }
        let has_goals = self.solve_values(varying, entry, invocation, &trace);
        if !invocation.changes_command() || !(is_new || has_goals) {
            return Ok(());
        }
        let comparisons = self.probe(&entry.bytes, entry.duration)?;
        for setting in invocations::compared_with_markers(invocation, &comparisons.texts) {
            let tries = varying.varier.learn(setting, &entry.invocation);
            self.tally.events.add("settings_mined", usize::from(!tries.is_empty()));
            varying.offer(entry, tries);
        }
        if self.campaign.config.uses(Technique::Compare) {
            let records = invocation.records();
            let mut found = varying.replacer.study(probe_of(records, &comparisons), self.campaign);
            varying.replacer.choose(&mut found, MOST_REPLACEMENTS);
            varying.offer_records(entry, found.candidates(records));
        }
        Ok(())
    }

    /// Solves the open goals that an invocation decides, and tells whether any was due.
    fn solve_values(
        &mut self,
        varying: &mut Varying,
        entry: &Arc<Entry>,
        invocation: &Invocation,
        trace: &Trace,
    ) -> bool {
        let (campaign, recording) = (self.campaign, recording(invocation.records(), trace));
        let (mut chosen, mut is_due) = (Vec::<Goal>::new(), FxHashMap::default());
        goals::each(&recording, &campaign.program, |goal| {
            let is_open = match goal.aim {
                Aim::Side { edge, .. } => campaign.coverage.known(edge) == 0,
                Aim::Fault => campaign.config.switches.seeks_faults,
                Aim::Change => true,
            };
            let count_offer = || {
                let offers = varying.offers.entry(goal.key).or_default();
                *offers += 1;
                *offers <= FREE_TRIES || offers.is_power_of_two()
            };
            let has_room = chosen.len() < MOST_GOALS && goal.visit < VISITS_OF_A_GOAL;
            if is_open && has_room && *is_due.entry(goal.key).or_insert_with(count_offer) {
                chosen.push(goal);
            }
        });
        if !chosen.is_empty() && campaign.config.uses(Technique::Concolic) {
            self.explorer.begin(&recording);
            for goal in &chosen {
                let solution =
                    self.explorer.solve(&recording, &campaign.program, goal, Budget::CHEAP.with_smt(SMT_TIME));
                self.clock.charge(NOMINAL_QUERY);
                self.tally.events.add("invocations_solved", usize::from(!solution.inputs.is_empty()));
                varying.offer_records(entry, &solution.inputs);
            }
        }
        !chosen.is_empty()
    }

    fn mutate_invocations(&mut self, varying: &mut Varying) -> Result<(), Halt> {
        let plain = Invocation::default();
        for _ in 0..CASES_PER_SLICE {
            let Some((index, ..)) = self.schedule.next_turn() else { break };
            let (entry, donor) = (&self.entries[index.0 as usize], self.random.pick(&varying.donors).unwrap_or(&plain));
            let mutant = varying.varier.mutate(&entry.invocation, donor);
            varying.offer(entry, [mutant]);
        }
        let sample = varying.to_try.front().cloned();
        self.run_trials(varying)?;
        // Two options may meet in a branch though together they cover nothing new.
        sample.map_or(Ok(()), |(entry, mutant)| self.study(varying, &entry, &mutant, false))
    }

    /// Runs one batch of the waiting trials.
    fn run_trials(&mut self, varying: &mut Varying) -> Result<(), Halt> {
        let (campaign, proposer) = (self.campaign, self.proposer());
        let (mut trials, mut duplicates) = (Vec::<Trial>::new(), Vec::new());
        let (mut batch, most) = (self.fill_batch(&[] as &[&[u8]]), CASES_PER_SLICE.min(campaign.runs_left().max(1)));
        while trials.len() < most
            && let Some((entry, invocation)) = varying.to_try.pop_front()
        {
            if let Some(duplicate) = campaign.seen.propose(&entry.bytes, proposer.invoking(&invocation)) {
                duplicates.push(duplicate);
            } else if batch.push(&entry.bytes) {
                batch.invoke(trials.len()..batch.len(), &invocation);
                trials.push((entry, invocation));
            } else {
                break;
            }
        }
        self.runner.invoke(&Invocation::default());
        let timeout = self.short_timeout(trials.iter().map(|(entry, _)| entry.duration).max().unwrap_or_default());
        // Even a slice of duplicates must use up a budget of executions.
        self.count_executions(usize::from(trials.is_empty()));
        let results = self.run_for_news(&batch, timeout, UNHURRIED)?;
        let account = self.tally.of(Technique::Vary);
        account.proposed += (results.costs.len() + duplicates.len()) as u64;
        account.funnel.add_duplicates(&duplicates);
        self.tally.events.add("duplicate_candidates", duplicates.len());
        let origin = |index: usize| {
            let entry = &trials[index].0;
            Origin { focus: entry.focus.or(Some(0)), ..Origin::new(Technique::Vary, Some(entry)) }
        };
        self.settle(&batch, results, origin)?;
        self.batch = batch;
        Ok(())
    }
}
