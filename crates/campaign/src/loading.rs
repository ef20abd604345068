//! The start of a campaign: checks the program, then runs the stored corpus and the seeds.
//!
//! Seeds that are not done after a few seconds take turns with the search.

use crate::{
    CampaignError, DEFAULT_MAX_LENGTH, MAX_LENGTH, Technique,
    campaign::lock,
    corpus::{Entry, Origin},
    error::Halt,
    running::UNHURRIED,
    seeds::Seed,
    supervisor::Message,
    worker::Worker,
};
use std::{
    collections::VecDeque,
    io,
    path::PathBuf,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    thread,
    time::{Duration, Instant},
};
use unmaze_case::{Case, Invocation, side_file};
use unmaze_runner::{Outcome, TraceOptions};
use unmaze_store::{InputRecord, Resumed};

const FILES_PER_BATCH: usize = 32;
const BATCH_TIME: Duration = Duration::from_millis(100);
/// The search waits this long for the seeds, or half of the time that it has.
const LONGEST_WAIT_FOR_SEEDS: Duration = Duration::from_secs(5);
const WAIT_PAUSE: Duration = Duration::from_millis(1);
/// Where a campaign without seeds starts. No two pieces are alike, so a compared one is easy to find.
const FIRST_INPUT: &[u8] = b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.\n";

/// An input to run, with its record if it is in the corpus already.
type Source = (Seed, Option<InputRecord>);

/// The inputs that the campaign was given, which all workers share.
pub(crate) struct Loading {
    waiting: Mutex<VecDeque<Source>>,
    /// Those, and the ones that workers have taken and not yet run.
    left: AtomicUsize,
    /// The build that the stored findings were last checked against, and their files that have no record.
    build: Option<String>,
    unexplained: Vec<PathBuf>,
    is_checked: AtomicBool,
    busy_workers: AtomicUsize,
    is_done: AtomicBool,
}

impl Loading {
    pub fn new(resumed: Resumed, seeds: Vec<Seed>, workers: usize) -> Self {
        let stored = resumed.inputs.into_iter().map(|(record, path)| (path.into(), Some(record)));
        let others = resumed.strays.into_iter().map(Seed::from).chain(seeds);
        let waiting: VecDeque<Source> = stored.chain(others.map(|seed| (seed, None))).collect();
        Self {
            left: AtomicUsize::new(waiting.len()),
            waiting: Mutex::new(waiting),
            build: resumed.build,
            unexplained: resumed.unexplained,
            is_checked: AtomicBool::new(false),
            busy_workers: AtomicUsize::new(workers),
            is_done: AtomicBool::new(false),
        }
    }

    /// Whether the stored corpus has been run, and the search has begun.
    pub fn is_done(&self) -> bool {
        self.is_done.load(SeqCst)
    }

    /// The inputs that have not been run.
    pub fn left(&self) -> usize {
        self.left.load(SeqCst)
    }

    fn has_stored_input(&self) -> bool {
        lock(&self.waiting).front().is_some_and(|(_, record)| record.is_some())
    }

    fn take(&self) -> Vec<Source> {
        let mut waiting = lock(&self.waiting);
        let count = waiting.len().min(FILES_PER_BATCH);
        waiting.drain(..count).collect()
    }
}

impl Worker<'_> {
    pub fn load(&mut self) -> Result<(), Halt> {
        let (loading, started) = (&self.campaign.loading, Instant::now());
        self.stand_in = FIRST_INPUT[..FIRST_INPUT.len().min(self.campaign.config.max_length)].to_vec();
        self.catch_up()?;
        if self.number == 0 {
            if self.runner.threads_lost() > 0 {
                self.warn("the program starts threads before it takes input, and its runs will not have them".into());
            }
            if self.campaign.config.varied.is_any() && self.runner.is_deferred() {
                return Err(CampaignError::VariedTooLate(self.campaign.config.program.clone()).into());
            }
            if self.campaign.config.varied.is_any() && self.runner.is_harness() {
                return Err(CampaignError::NothingToVary(self.campaign.config.program.clone()).into());
            }
            self.check_input_is_read()?;
            let build = blake3::Hash::from(self.campaign.program.build_digest()?).to_string();
            self.recheck_findings(loading.build.as_ref() != Some(&build), &loading.unexplained)?;
            self.excuse_stored_findings()?;
            self.send(Message::Build(build));
            loading.is_checked.store(true, SeqCst);
        }
        self.wait_for(&loading.is_checked)?;

        let wait =
            self.campaign.stop.time_left().map_or(LONGEST_WAIT_FOR_SEEDS, |left| LONGEST_WAIT_FOR_SEEDS.min(left / 2));
        // With a budget of executions, what is run must not depend on a time.
        let search_at = self.campaign.config.runs.is_none().then(|| Instant::now() + wait);
        while (search_at.is_none_or(|time| Instant::now() < time) || loading.has_stored_input()) && self.load_batch()? {
            self.hand_in_tally();
        }
        if loading.busy_workers.fetch_sub(1, SeqCst) == 1 {
            self.make_a_start()?;
            loading.is_done.store(true, SeqCst);
        }
        self.tally.spend(Technique::Seed, started.elapsed());
        self.wait_for(&loading.is_done)
    }

    /// Gives half of the time to the seeds that are left, or all of it if the worker `is_idle`. Tells whether it ran any.
    pub fn load_late_seeds(&mut self, is_idle: bool) -> Result<bool, Halt> {
        if self.campaign.loading.left() == 0 || !is_idle && self.clock.now() < self.seeds_are_due {
            return Ok(false);
        }
        let started = Instant::now();
        let had_any = self.load_batch()?;
        self.tally.spend(Technique::Seed, started.elapsed());
        self.seeds_are_due = self.clock.now() + started.elapsed();
        Ok(had_any)
    }

    /// Runs the next few inputs that wait, and tells whether there were any.
    fn load_batch(&mut self) -> Result<bool, Halt> {
        self.check_stop()?;
        let loading = &self.campaign.loading;
        let (taken, mut sources, mut inputs) = (loading.take(), Vec::new(), Vec::new());
        if taken.is_empty() {
            return Ok(false);
        }
        for source in taken {
            match self.read(&source)? {
                Some(input) => {
                    inputs.push(input);
                    sources.push(source);
                }
                None => _ = loading.left.fetch_sub(1, SeqCst),
            }
        }
        if !inputs.is_empty() {
            self.run_first(&inputs, BATCH_TIME, |ran| {
                loading.left.fetch_sub(ran, SeqCst);
                let mut waiting = lock(&loading.waiting);
                sources.drain(ran..).rev().for_each(|source| waiting.push_front(source));
            })?;
        }
        Ok(true)
    }

    fn wait_for(&self, flag: &AtomicBool) -> Result<(), Halt> {
        while !flag.load(SeqCst) {
            self.check_stop()?;
            thread::sleep(WAIT_PAUSE);
        }
        Ok(())
    }

    /// Refuses a program that is not seen to touch its input, and that runs the same way whatever that is.
    /// The second test spares a program whose way of reading is hidden from the trace.
    fn check_input_is_read(&mut self) -> Result<(), Halt> {
        let campaign = self.campaign;
        // With other arguments a program may read its input after all, and it may need no input but those.
        if self.runner.is_harness() || campaign.config.varied.is_any() || campaign.config.sideline.chooses_arguments {
            return Ok(());
        }
        let first = lock(&campaign.loading.waiting).iter().take(4).map(|(seed, _)| seed.clone()).collect::<Vec<_>>();
        let mut samples = vec![FIRST_INPUT.to_vec(), Vec::new(), (0..4096).map(|_| self.random.byte()).collect()];
        samples.extend(first.iter().filter_map(|seed| Some(seed.read(DEFAULT_MAX_LENGTH).ok()?.ok()?.bytes)));
        let limits = campaign.limits(campaign.config.timeout);
        let mut path = None;
        for sample in &samples {
            let run = self.observe(&[sample], &limits, UNHURRIED)?.pop().map(|run| run.map(|run| run.hits));
            // One that is given no path often dies of that, the same way each time.
            let is_uniform =
                matches!(run, Some(Ok(_) | Err(Outcome::Crashed(_)))) && path.as_ref().is_none_or(|path| *path == run);
            if !is_uniform {
                return Ok(());
            }
            path = Some(run);
        }
        self.count_executions(1);
        let trace = self.runner.trace(FIRST_INPUT, &TraceOptions::default(), &limits)?;
        let has_invocation = |(seed, _): &Source| seed.path().is_some_and(|path| side_file::path_for(path).is_file());
        // The order of its threads is input enough.
        let is_fed = trace.input_touched() || campaign.config.uses(Technique::Schedules);
        if is_fed || trace.is_truncated() || lock(&campaign.loading.waiting).iter().any(has_invocation) {
            return Ok(());
        }
        let program = campaign.config.program.clone();
        Err(match campaign.target.takes_path() {
            true => CampaignError::InputFileUnread(program).into(),
            false => CampaignError::StandardInputUnread(program).into(),
        })
    }

    fn read(&self, (seed, record): &Source) -> Result<Option<(Case, Origin)>, CampaignError> {
        let max_length = self.campaign.config.max_length;
        let limit = if record.is_some() { MAX_LENGTH } else { max_length.max(DEFAULT_MAX_LENGTH) };
        let skip = |cause: &io::Error| {
            let cure = if cause.kind() == io::ErrorKind::FileTooLarge { "; --max-len raises the limit" } else { "" };
            self.warn(format!("skipped {seed}: {cause}{cure}"));
        };
        let Ok(mut case) = seed.read(limit)?.inspect_err(skip) else { return Ok(None) };
        let mut origin = Origin::new(Technique::Seed, None);
        match record {
            Some(record) => {
                origin.technique = Technique::named(&record.technique).unwrap_or(Technique::Seed);
                origin.stored_as = Some(record.id);
            }
            None if case.bytes.len() > max_length => {
                self.warn(format!("only the first {max_length} bytes of {seed} are used, as --max-len asks"));
                case.bytes.truncate(max_length);
            }
            None => {}
        }
        Ok(Some((case, origin)))
    }

    /// Runs every one of the inputs, under the full time limit.
    pub fn run_given(&mut self, mut inputs: &[(Case, Origin)]) -> Result<(), Halt> {
        while !inputs.is_empty() {
            self.run_first(inputs, UNHURRIED, |ran| inputs = &inputs[ran..])?;
        }
        Ok(())
    }

    /// Runs as many of the inputs as one batch and `time` allow. `note` hears how many, before any is admitted.
    /// Returns what it admitted, with its place among the inputs.
    pub fn run_first(
        &mut self,
        inputs: &[(Case, Origin)],
        time: Duration,
        note: impl FnOnce(usize),
    ) -> Result<Vec<(usize, Arc<Entry>)>, Halt> {
        self.runner.invoke(&Invocation::default());
        let mut batch = self.fill_batch(&inputs.iter().map(|(case, _)| &case.bytes).collect::<Vec<_>>());
        (0..batch.len()).for_each(|index| batch.invoke(index..index + 1, &inputs[index].0.invocation));
        let results = self.run_for_news(&batch, self.campaign.config.timeout, time)?;
        let ran = results.costs.len().max(1);
        for (_, origin) in inputs[..ran].iter().filter(|(_, origin)| origin.stored_as.is_none()) {
            self.tally.of(origin.technique).proposed += 1;
        }
        note(ran);
        let admitted = self.settle(&batch, results, |index| inputs[index].1.clone())?;
        self.batch = batch;
        Ok(admitted)
    }

    /// Gives the search something to work on, if the seeds have not.
    fn make_a_start(&mut self) -> Result<(), Halt> {
        self.catch_up()?;
        self.wait_for_first_arrival()?;
        if self.entries.iter().all(|entry| entry.bytes.is_empty()) {
            let origin = Origin::new(Technique::Seed, None);
            let stand_in = Case { bytes: self.stand_in.clone(), ..Case::default() };
            self.run_given(&[(stand_in, origin.clone()), (Case::default(), origin)])?;
            self.catch_up()?;
        }
        if self.entries.is_empty() && self.campaign.config.uses(Technique::Vary) {
            self.start_with_operands()?;
        }
        if self.entries.is_empty() {
            self.warn("every input so far crashes, hangs or is rejected; searching for one that does not (if the program is only slow, raise --timeout)".into());
        }
        Ok(())
    }
}
