//! `grammar` and `holes`: joins a worker to its learner of the input's grammar, and runs inputs for that.

use crate::{
    Technique,
    campaign::{Campaign, lock},
    corpus::{Entry, Origin},
    error::Halt,
    jobs::{Job, Sameness},
    recording,
    supervisor::Message,
    worker::Worker,
};
use std::{sync::Arc, time::Duration};
use unmaze_concolic::{Goal, Recording, Solution, looks};
use unmaze_grammar::{Arrival, Census, Ending, Knowledge, Learner, Look, Opinion, Role, Run, Source, Stopped, Subject};
use unmaze_judge::Judge;
use unmaze_program::SiteIndex;
use unmaze_runner::{Outcome, Report};
use unmaze_solver::{Query, Verdict};

/// Until it has found structure it gets this part of the time, and for each find in a text format, this many seconds.
const TRIAL_SHARE: f64 = 0.005;
const SECONDS_PER_FIND: f64 = 0.1;
const FIRST_SECONDS: f64 = 0.3;
/// The leader passes on what it knows after a part of its age, within these limits.
const PUBLISHING: (u32, Duration, Duration) = (8, Duration::from_millis(250), Duration::from_secs(10));
/// One step stops running inputs after this many have run out of time.
const MOST_TIMEOUTS: usize = 4;
const MOST_HOLES: usize = 64;
const HOLES_PER_STEP: usize = 2;
/// Sentences are passed to the solver while it has fewer urgent jobs than this.
const MOST_SUGGESTIONS: usize = 16;
/// A parser that has accepted none of so many inputs gets a warning.
const DOUBTFUL_REJECTIONS: usize = 40;

/// A solution whose bytes after `prefix` are the grammar's to choose, as far as its query allows.
struct Hole {
    entry: Arc<Entry>,
    prefix: Vec<u8>,
    /// Of the input that was solved.
    length: usize,
    query: Query,
}

pub(crate) struct Parsing {
    /// None while it is at work, when it runs inputs through the rest of the worker.
    learner: Option<Box<Learner>>,
    judge: Option<Judge>,
    is_given: bool,
    /// How many entries and mined tokens it has been shown.
    entries: usize,
    tokens: usize,
    census: Census,
    /// The seconds that it has earned by finds, less those that it has spent on trial.
    credit: f64,
    last_new_edge: Duration,
    holes: Vec<Hole>,
    /// What it has last published or adopted, and when it next does.
    shared: Arc<Knowledge>,
    next_sharing: Duration,
}

impl Parsing {
    pub fn new(Campaign { config, grammars, tokens, sharing, .. }: &Campaign, worker: usize, seed: u64) -> Self {
        let role = if worker == 0 { Role::Leader } else { Role::Follower };
        let learner = config.uses(Technique::Grammar).then(|| {
            let mut learner = Box::new(Learner::new(role, grammars.first.clone(), seed).among(sharing.place()));
            learner.add_keywords(tokens);
            learner
        });
        Self {
            learner,
            judge: (role == Role::Leader).then(|| lock(&grammars.judge).take()).flatten(),
            is_given: grammars.is_given,
            entries: 0,
            tokens: 0,
            census: Census::default(),
            credit: FIRST_SECONDS,
            last_new_edge: Duration::ZERO,
            holes: Vec::new(),
            shared: lock(&grammars.latest).clone(),
            next_sharing: Duration::ZERO,
        }
    }

    fn learn_of(&mut self, entry: &Entry, is_own: bool, now: Duration) {
        let Some(learner) = &mut self.learner else { return };
        let news = if entry.novelty.edges > 0 { &entry.novelty.hits[..] } else { &[] };
        let is_text = learner.add(Arrival {
            source: Source(entry.index.0),
            bytes: &entry.bytes,
            focus: entry.focus,
            is_seed: entry.technique == Technique::Seed,
            edges: news.iter().map(|hit| hit.edge()).collect(),
            is_own,
        });
        self.entries += 1;
        self.census.count(is_text, entry.technique == Technique::Seed && !entry.bytes.is_empty());
        if entry.novelty.edges > 0 {
            self.last_new_edge = now;
            self.credit += if entry.technique == Technique::Grammar && is_text { SECONDS_PER_FIND } else { 0.0 };
        }
    }

    pub fn add_data(&mut self, data: &[u8]) {
        self.learner.iter_mut().for_each(|learner| learner.add_data(data));
    }

    /// Whether it has shown that it is worth what the bandit would give it.
    fn is_established(&self) -> bool {
        self.is_given || (self.census.is_text_format() && self.learner.as_ref().is_some_and(|it| it.has_structure()))
    }

    fn has_work(&self, now: Duration) -> bool {
        let credit = if self.census.is_text_format() { self.credit } else { (self.credit - FIRST_SECONDS).min(0.0) };
        self.entries > 0
            && self.learner.as_ref().is_some_and(|learner| learner.has_work())
            && (self.is_established() || credit + TRIAL_SHARE * now.as_secs_f64() > 0.0)
    }
}

impl Worker<'_> {
    pub fn has_grammar_work(&self) -> bool {
        self.parsing.has_work(self.clock.now())
    }

    /// Shows the learner the entries and tokens that are new. That cannot be done while it is at work.
    pub fn show_news_to_learner(&mut self) {
        let parsing = &mut self.parsing;
        let Some(learner) = parsing.learner.as_mut().filter(|_| parsing.entries < self.entries.len()) else { return };
        let corpus = lock(&self.campaign.corpus);
        learner.add_operands(&corpus.tokens[std::mem::replace(&mut parsing.tokens, corpus.tokens.len())..]);
        drop(corpus);
        for entry in &self.entries[parsing.entries..] {
            let is_own = self.is_dealt(entry);
            self.parsing.learn_of(entry, is_own, self.clock.now());
        }
    }

    /// A slice of `grammar`.
    pub fn work_on_grammar(&mut self) -> Result<(), Halt> {
        self.fill_holes()?;
        let (started, is_on_trial) = (self.clock.now(), !self.parsing.is_established());
        let is_stalled = started - self.parsing.last_new_edge > (started / 16).max(Duration::from_millis(500));
        let Some(mut learner) = self.parsing.learner.take() else { return Ok(()) };
        let mut errand = Errand { worker: self, halt: None, timeouts: 0 };
        let halt = learner.step(&mut errand, is_stalled).err().and(errand.halt);
        for (name, count) in learner.take_counts() {
            self.tally.part(Technique::Grammar.name()).add(name, count);
        }
        self.parsing.learner = Some(learner);
        // A step that runs nothing must still move a counted clock, and so must not go on for ever.
        self.clock.charge_executions(1);
        let now = self.clock.now();
        self.parsing.credit -= if is_on_trial { (now - started).as_secs_f64() } else { 0.0 };
        if now >= self.parsing.next_sharing {
            self.parsing.next_sharing = now + (now / PUBLISHING.0).clamp(PUBLISHING.1, PUBLISHING.2);
            self.share_grammar();
        }
        halt.map_or(Ok(()), Err)
    }

    /// The leader has what it knows stored, and passes it on. Any other worker takes that over.
    pub fn share_grammar(&mut self) {
        let (Parsing { learner: Some(learner), shared, .. }, latest) =
            (&mut self.parsing, &self.campaign.grammars.latest)
        else {
            return;
        };
        if self.number != 0 {
            let published = lock(latest).clone();
            if !Arc::ptr_eq(shared, &published) {
                learner.adopt(&published);
                *shared = published;
            }
            return;
        }
        if self.campaign.config.jobs > 1 {
            *lock(latest) = Arc::new(learner.knowledge().clone());
        }
        if let Some(text) = learner.knowledge().text() {
            self.send(Message::Grammar(text + &self.campaign.grammars.origin));
        }
    }

    /// Keeps the exact solution of an open goal, to be finished by the grammar.
    pub fn note_hole(&mut self, job: &Job, recording: &Recording, goal: &Goal, solution: &Solution) {
        let is_wanted = solution.verdict == Verdict::Sat && !solution.parts.names().any(|part| part == "resize");
        if !is_wanted || !self.campaign.config.uses(Technique::Holes) || !self.parsing.is_established() {
            return;
        }
        let Some(solved) = solution.inputs.first() else { return };
        let Some(last) = solved.iter().zip(job.input()).rposition(|(new, old)| new != old) else { return };
        if let Some(query) = self.explorer.export(recording, &self.campaign.program, goal) {
            let holes = &mut self.parsing.holes;
            holes.drain(..(holes.len() + 1).saturating_sub(MOST_HOLES));
            holes.push(Hole {
                entry: job.entry.clone(),
                prefix: solved[..=last].into(),
                length: job.input().len(),
                query,
            });
        }
    }

    fn fill_holes(&mut self) -> Result<(), Halt> {
        for _ in 0..HOLES_PER_STEP {
            let (Some(hole), Some(learner)) = (self.parsing.holes.pop(), &mut self.parsing.learner) else { break };
            let mut fillings = learner.fillings(&hole.prefix);
            let (filled, holds) = (fillings.len(), unmaze_concolic::checker(&hole.query, hole.length));
            fillings.retain(|input| holds(input));
            let counters = self.tally.part(Technique::Holes.name());
            counters.add("filled", filled);
            counters.add("broke_the_query", filled - fillings.len());
            self.try_candidates(Technique::Holes, &hole.entry, fillings)?;
        }
        Ok(())
    }
}

/// A worker, as its learner's subject.
struct Errand<'w, 'c> {
    worker: &'w mut Worker<'c>,
    halt: Option<Halt>,
    timeouts: usize,
}

impl Errand<'_, '_> {
    fn entry(&self, source: Source) -> Arc<Entry> {
        self.worker.entries[source.0 as usize].clone()
    }

    /// Runs the first of some inputs, at least one, and returns how many.
    fn run_batch(
        &mut self,
        parent: &Arc<Entry>,
        inputs: &[&[u8]],
        show: &mut dyn FnMut(usize, Run),
    ) -> Result<usize, Halt> {
        let worker = &mut *self.worker;
        let (timeout, origin) = (worker.short_timeout(parent.duration), Origin::new(Technique::Grammar, Some(parent)));
        worker.runner.invoke(&parent.invocation);
        let (batch, limits) = (worker.fill_batch(inputs), worker.campaign.limits(timeout));
        let executions = worker.runner.run(&batch, Report::AllHits, &limits, worker.batch_time(timeout * 4))?;
        worker.batch = batch;
        worker.count_executions(executions.len());
        worker.tally.of(Technique::Grammar).proposed += executions.len() as u64;
        for (index, run) in executions.iter().enumerate() {
            let ending = match run.outcome {
                Outcome::Finished | Outcome::Exited(0) => Ending::Quiet,
                Outcome::Rejected | Outcome::Exited(_) => Ending::Complaint,
                Outcome::Crashed(_) | Outcome::TimedOut | Outcome::OutOfMemory => Ending::Fault,
            };
            let (news, mut gain) = (worker.news_to_worker(run.hits), 0.0);
            if run.outcome.is_normal() {
                gain = worker.consider(inputs[index], &news, &origin)?.map_or(0.0, |entry| entry.gain());
            } else {
                self.timeouts += usize::from(*run.outcome == Outcome::TimedOut);
                worker.handle_fault(inputs[index], run.outcome, &news, timeout, &origin)?;
            }
            show(index, Run { hits: run.hits, ending, gain });
        }
        Ok(executions.len().max(1))
    }

    fn stop_on<T>(&mut self, result: Result<T, Halt>) -> Result<T, Stopped> {
        result.map_err(|halt| {
            self.halt = Some(halt);
            Stopped
        })
    }
}

impl Subject for Errand<'_, '_> {
    fn run(&mut self, source: Source, inputs: &[&[u8]], show: &mut dyn FnMut(usize, Run)) -> Result<(), Stopped> {
        let (campaign, parent) = (self.worker.campaign, self.entry(source));
        let fitting = inputs.iter().copied().enumerate().filter(|(_, input)| input.len() <= campaign.config.max_length);
        let ((indices, inputs), mut done): ((Vec<_>, Vec<_>), _) = (fitting.unzip(), 0);
        while done < inputs.len() && self.timeouts < MOST_TIMEOUTS {
            let count = Some(campaign.runs_left().min(inputs.len() - done)).filter(|&it| it > 0).ok_or(Stopped)?;
            let ran =
                self.run_batch(&parent, &inputs[done..][..count], &mut |index, run| show(indices[done + index], run));
            done += self.stop_on(ran)?;
        }
        Ok(())
    }

    fn looks(&mut self, source: Source, input: &[u8]) -> Result<Option<Vec<Look>>, Stopped> {
        let parent = self.entry(source);
        self.worker.runner.invoke(&parent.invocation);
        let trace = self.worker.trace_briefly(input, self.worker.short_timeout(parent.duration));
        let (trace, mut all) = (self.stop_on(trace)?, Vec::new());
        looks::each(&recording(input, &trace), &self.worker.campaign.program, |look| {
            let looks::Look { bytes, site, context, wanted, is_match } = look;
            all.push(Look { bytes, site, context, wanted, is_match });
        });
        Ok((!trace.is_truncated()).then_some(all))
    }

    fn suggest(&mut self, source: Source, input: &[u8]) {
        let (entry, worker) = (self.entry(source), &mut *self.worker);
        let is_on = [Technique::Holes, Technique::Concolic].iter().all(|&it| worker.campaign.config.uses(it));
        if is_on && worker.jobs.follow_ups.len() < MOST_SUGGESTIONS {
            let job = Job { solution: Some(input.into()), sameness: Sameness::OpenOnly, ..Job::of(entry, 0) };
            worker.jobs.follow_ups.push(job);
            worker.tally.part(Technique::Holes.name()).add("sentences_for_the_solver", 1);
        }
    }

    fn function_at(&self, site: u32) -> Option<String> {
        Some(self.worker.campaign.program.site(SiteIndex(site))?.function().name())
    }

    fn preferred(&mut self) -> Option<Source> {
        self.worker.leaning().map(|entry| Source(entry.index.0))
    }

    fn promise(&self, source: Source) -> f64 {
        /// What it takes to make a candidate, and to hand it over.
        const OVERHEAD: Duration = Duration::from_micros(5);
        let (worker, entry) = (&*self.worker, &self.worker.entries[source.0 as usize]);
        let worth = entry.standing.worth(&worker.campaign.coverage, |edge| worker.outlook.weight(edge));
        worth / (entry.duration + OVERHEAD).as_secs_f64()
    }

    fn opinion(&mut self, input: &[u8]) -> Option<Opinion> {
        let (stop, judge) = (&self.worker.campaign.stop, self.worker.parsing.judge.as_mut()?);
        match (judge.judge(input, || stop.is_raised()), judge.doubt_after(DOUBTFUL_REJECTIONS)) {
            (Ok(verdict), doubt) => {
                doubt.into_iter().for_each(|doubt| self.worker.warn(doubt));
                return Some(Opinion { is_accepted: verdict.is_accepted, boundaries: verdict.boundaries });
            }
            (Err(_), _) if stop.is_raised() => {}
            (Err(failure), _) => self.worker.warn(format!("the parser {failure}, and is not asked again")),
        }
        self.worker.parsing.judge = None;
        None
    }

    fn now(&self) -> Duration {
        self.worker.clock.now()
    }
}
