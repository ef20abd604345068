//! One worker: it runs the states of its lease, and commits what comes of them.

use crate::{
    Settings, Tests,
    ledger::{Commit, Root},
    pool::{Doubt, Pool, Waiting},
    search::Lead,
    supervisor::{Shared, release_free_memory},
    tally::{Finished, PathRecord, Report},
};
use std::{
    sync::atomic::Ordering::Relaxed,
    time::{Duration, Instant},
};
use unmaze_executor::{Bug, Coverage, Cut, End, Executor, Options, Pause, Reason, State, persist::Memo};
use unmaze_solver::Verdict;

/// The instructions that a state may run before others get a turn.
const SLICE_STEPS: u64 = 1 << 18;
/// The SMT time of the first retry of a query. Each further one gets four times as much.
const FIRST_RETRY: Duration = Duration::from_millis(800);
/// While other states can run, retries get one part in this many of the time.
const RETRY_SHARE: u32 = 4;
/// Commits are at least this far apart, and take at most one part in so many of the time.
const COMMIT_INTERVAL: Duration = Duration::from_millis(250);
const COMMIT_SHARE: u32 = 30;
/// With more unsaved states than this a commit is due, so that the last one is quick.
const MAX_UNSAVED: usize = 1 << 16;
/// States are offered to idle workers at most this often.
const OFFER_INTERVAL: Duration = Duration::from_millis(2);
/// About what a term takes, and the part of a worker's memory that they may have.
const TERM_BYTES: u64 = 80;
const TERM_SHARE: u64 = 4;

pub struct Worker<'a> {
    number: usize,
    shared: &'a Shared<'a>,
    settings: &'a Settings,
    executor: Executor<'a>,
    memo: Memo,
    pool: Pool<'a>,
    report: Report,
    started: Instant,
    next_commit: Instant,
    next_offer: Instant,
    retry_time: Duration,
    /// The last call for memory that it has answered.
    squeeze: u32,
    max_terms: usize,
}

impl<'a> Worker<'a> {
    pub fn new(number: usize, shared: &'a Shared<'a>) -> Self {
        let Shared { code, settings, coverage, .. } = shared;
        let (started, seed) = (Instant::now(), settings.solver.seed.wrapping_add(number as u64));
        Self {
            number,
            shared,
            settings,
            executor: Executor::new(code, &settings.options, coverage, settings.solver.clone()),
            memo: Memo::default(),
            pool: Pool::new(settings.strategy.search(code, coverage, seed)),
            report: Report::default(),
            started,
            next_commit: started + COMMIT_INTERVAL,
            next_offer: started,
            retry_time: Duration::ZERO,
            squeeze: 0,
            max_terms: (settings.memory / settings.jobs as u64 / TERM_SHARE / TERM_BYTES) as usize,
        }
    }

    pub fn work(mut self) {
        while !self.settings.stop.is_raised() {
            let now = Instant::now();
            self.keep_house(now);
            let is_time_to_retry = self.pool.len() == 0 || self.retry_time * RETRY_SHARE < now - self.started;
            if let Some(doubt) = is_time_to_retry.then(|| self.pool.doubts.pop_front()).flatten() {
                self.retry(doubt);
            } else if let Some((id, waiting)) = self.pool.pick() {
                let left = self.open(waiting).map(|state| self.run_stretch(state)).unwrap_or_default();
                self.pool.replace(Some(id), left.into_iter());
            } else {
                self.commit(Vec::new());
                let Some(roots) = self.shared.ledger.lease(self.number) else { break };
                let mut waiting =
                    |root: Root| Waiting { state: root.digest.is_none().then(|| self.executor.start().into()), root };
                self.pool.replace(None, roots.into_iter().map(&mut waiting));
            }
        }
        self.commit(Vec::new());
        // Freeing a million states one by one would overrun the time limit.
        if self.pool.len() > MAX_UNSAVED {
            std::mem::forget((self.pool, self.memo));
        }
    }

    fn keep_house(&mut self, now: Instant) {
        let squeeze = self.shared.squeeze.load(Relaxed);
        if squeeze != self.squeeze || self.executor.term_count() > self.max_terms {
            self.spill();
            self.shared.squeezed.fetch_add(u32::from(squeeze != self.squeeze), Relaxed);
            self.squeeze = squeeze;
        }
        let mut offered = Vec::new();
        if self.shared.ledger.is_wanting() && now >= self.next_offer && self.pool.len() + self.pool.doubts.len() > 1 {
            offered = self.pool.doubts.pop_back().map_or_else(|| self.pool.shallowest(), |doubt| vec![doubt.waiting]);
        }
        let has_many_unsaved = self.settings.out.is_some() && self.pool.unsaved > MAX_UNSAVED;
        if !offered.is_empty() || !self.report.bugs.is_empty() || has_many_unsaved || now >= self.next_commit {
            self.commit(offered);
        }
    }

    /// Runs a state and its descendants depth-first for a while, and returns those that are left.
    fn run_stretch(&mut self, state: Box<State>) -> Vec<Waiting> {
        let (mut stack, mut postponed, last_step) = (vec![state], Vec::new(), self.executor.steps + SLICE_STEPS);
        let paths = self.report.counters.paths;
        for _ in 0..self.settings.strategy.stretch() {
            let Some(mut state) = stack.pop() else { break };
            self.executor.is_wanted = self.shared.ledger.is_wanting();
            let pause = self.executor.run(&mut state, SLICE_STEPS);
            while !self.executor.forks.is_empty() {
                for mut fork in std::mem::take(&mut self.executor.forks).into_iter().map(Box::new) {
                    if fork.is_in_doubt() {
                        postponed.push(fork);
                    } else if fork.is_urgent() {
                        self.executor.run(&mut fork, 1);
                    } else if self.is_within_depth(&fork) {
                        stack.push(fork);
                    }
                }
            }
            match pause {
                Pause::Ended(end) => self.finish(&mut state, end),
                Pause::Waiting if self.is_within_depth(&state) => stack.push(state),
                Pause::Waiting => {}
            }
            let has_news = !self.executor.bugs.is_empty() || !postponed.is_empty();
            if has_news || self.executor.steps >= last_step || (self.shared.ledger.is_wanting() && stack.len() > 1) {
                break;
            }
        }
        self.shared.paths.fetch_add(self.report.counters.paths - paths, Relaxed);
        self.collect();
        stack.into_iter().chain(postponed).map(|state| self.waiting(state)).collect()
    }

    fn is_within_depth(&mut self, state: &State) -> bool {
        let Some(most) = self.settings.max_depth.filter(|&most| state.depth() > most) else { return true };
        self.report.counters.cut += 1;
        self.note(Cut::general(Reason::Depth, format!("a path forks over {most} times")));
        false
    }

    fn note(&mut self, cut: Cut) {
        *self.report.cuts.entry(cut).or_default() += 1;
    }

    fn waiting(&self, state: Box<State>) -> Waiting {
        let detail = "a branch may or may not be feasible";
        let doubt = state.is_in_doubt().then(|| Cut {
            reason: Reason::Solver,
            detail: detail.into(),
            place: self.executor.whereabouts(&state),
        });
        Waiting {
            root: Root { digest: None, lead: Lead::of(self.shared.code, &state), doubt: doubt.map(Box::new) },
            state: Some(state),
        }
    }

    fn open(&mut self, waiting: Waiting) -> Option<Box<State>> {
        waiting.state.or_else(|| {
            let restored = self.executor.restore(waiting.root.digest?, &mut self.memo, &mut *self.shared.shelf());
            restored
                .map(Box::new)
                .map_err(|damage| self.note(Cut::general(Reason::Checkpoint, damage.to_string())))
                .ok()
        })
    }

    fn finish(&mut self, state: &mut State, end: End) {
        let counters = &mut self.report.counters;
        let (counter, result) = match end {
            End::Exited => (&mut counters.paths, "exit"),
            End::Faulted => (&mut counters.faulted, "bug"),
            End::Cut => (&mut counters.cut, "unknown"),
            End::Excluded => return counters.excluded += 1,
            End::Redundant => return counters.redundant += 1,
            End::Replaced => return,
        };
        *counter += 1;
        if state.is_following() && !self.settings.options.is_concrete {
            self.note(Cut::general(Reason::Witness, "it ends before its point of release"));
        }
        let is_wanted = self.settings.tests == Tests::All || (self.settings.tests == Tests::New && state.covers_new());
        let (gets_test, keeps_story) = (is_wanted && end != End::Faulted, self.settings.options.keeps_story);
        if gets_test || keeps_story {
            let story = if keeps_story { self.executor.story(state, end == End::Exited) } else { Default::default() };
            let inputs =
                self.settings.counts.then(|| self.executor.count(state)).flatten().map(|count| count.to_string());
            let record =
                PathRecord { story, example: self.executor.example(state), result: result.into(), inputs, test: None };
            self.report.finished.push(Finished { record, gets_test });
        }
    }

    fn collect(&mut self) {
        std::mem::take(&mut self.executor.cuts).into_iter().for_each(|cut| self.note(cut));
        for bug in std::mem::take(&mut self.executor.bugs) {
            if self.settings.options.is_concrete || self.repeats(&bug) {
                self.report.bugs.push(bug);
            } else {
                let detail = format!("a fault of the kind {} was not seen again on its own input", bug.kind);
                self.note(Cut { reason: Reason::Replay, detail, place: Some(bug.place) });
            }
        }
    }

    /// Whether a run with nothing symbolic, on the bug's example, has the same fault.
    fn repeats(&self, bug: &Bug) -> bool {
        /// A replay that is under way may take this many instructions past the time limit.
        const GRACE_STEPS: u64 = 1 << 24;
        let witness = Some(bug.example.clone());
        let options =
            Options { witness, is_concrete: true, keeps_story: false, merges: false, ..self.settings.options.clone() };
        let coverage = Coverage::new(self.shared.code);
        let mut executor = Executor::new(self.shared.code, &options, &coverage, self.settings.solver.clone());
        let mut state = executor.start();
        loop {
            let pause = executor.run(&mut state, SLICE_STEPS);
            if executor.bugs.iter().any(|other| (&other.kind, &other.place) == (&bug.kind, &bug.place)) {
                return true;
            } else if pause != Pause::Waiting || (executor.steps > GRACE_STEPS && self.settings.stop.is_raised()) {
                return false;
            }
        }
    }

    fn retry(&mut self, Doubt { waiting, tries }: Doubt) {
        let Some(mut state) = self.open(waiting) else { return };
        let (started, most) = (Instant::now(), self.settings.solver_time);
        let is_alone = self.pool.len() == 0 && self.pool.doubts.is_empty();
        let time = if is_alone { most } else { FIRST_RETRY.saturating_mul(4u32.saturating_pow(tries)).min(most) };
        if is_alone {
            self.pool.doubts.push_back(Doubt { waiting: self.waiting(state.clone()), tries });
            self.commit(Vec::new());
            self.pool.doubts.clear();
        }
        match self.executor.settle(&mut state, time) {
            Verdict::Sat => self.pool.replace(None, std::iter::once(self.waiting(state))),
            Verdict::Unsat => {}
            Verdict::Unknown if time == most => self.pool.unresolved.push(self.waiting(state)),
            Verdict::Unknown => self.pool.doubts.push_back(Doubt { waiting: self.waiting(state), tries: tries + 1 }),
        }
        self.retry_time += started.elapsed();
    }

    /// Moves all states to the shelf, and forgets all terms.
    fn spill(&mut self) {
        for waiting in self.pool.all() {
            shelve(waiting, &self.executor, &mut self.memo, self.shared);
            self.report.counters.spilled += u64::from(waiting.state.take().is_some());
        }
        self.executor.forget_terms();
        // If most terms are in use, forgetting them again soon would gain nothing.
        self.max_terms = self.max_terms.max(2 * (self.memo.term_count() + self.executor.term_count()));
        (self.memo, self.pool.unsaved) = (Memo::default(), 0);
        release_free_memory();
    }

    fn commit(&mut self, mut offered: Vec<Waiting>) {
        let (started, is_durable) = (Instant::now(), self.settings.out.is_some());
        for waiting in offered.iter_mut().chain(self.pool.all().filter(|_| is_durable)) {
            shelve(waiting, &self.executor, &mut self.memo, self.shared);
        }
        self.pool.unsaved = 0;
        let counters = &mut self.report.counters;
        (counters.instructions, counters.merged) =
            (std::mem::take(&mut self.executor.steps), std::mem::take(&mut self.executor.merged));
        (counters.answered, self.report.solver) = self.executor.take_statistics();
        self.report.sizes = std::mem::take(&mut self.executor.sizes);
        let kept = self.pool.all().map(|waiting| waiting.root.clone()).collect();
        let offered = offered.into_iter().map(|waiting| waiting.root).collect();
        self.shared.ledger.commit(self.number, Commit { kept, offered, report: std::mem::take(&mut self.report) });
        let now = Instant::now();
        let rest = (now - started) * COMMIT_SHARE;
        self.next_commit = now + COMMIT_INTERVAL.max(rest).max((now - self.started) / COMMIT_SHARE);
        self.next_offer = now + OFFER_INTERVAL.max(now - started);
    }
}

fn shelve(waiting: &mut Waiting, executor: &Executor, memo: &mut Memo, shared: &Shared) {
    if let (Some(state), None) = (&waiting.state, waiting.root.digest) {
        waiting.root.digest = Some(executor.save(state, memo, &mut *shared.shelf()));
    }
}
