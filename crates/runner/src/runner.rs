//! Runs inputs through one fork server, and replaces the server when it dies.

mod checking;
mod diagnosing;
mod recording;

pub use diagnosing::Diagnose;

use crate::{
    Batch, Comparisons, Crash, Executions, Mutants, Outcome, RunnerError, Scrutiny, Stop, Target, Trace, TraceOptions,
    Vocabulary,
    history::History,
    invoking,
    marking::Marking,
    memory::{Memory, first, unpadded},
    restoring::Restoring,
    scratch::Scratch,
    server::{Server, Silence},
};
use std::{
    io,
    sync::Arc,
    time::{Duration, Instant},
};
use unmaze_abi::{
    control::{self, MAX_PATH_BYTES, Request, RequestFlags},
    link::Body,
    probing::{Feature, FeatureKind, MAX_WAIVERS, Probing},
};
use unmaze_case::Invocation;

/// What a server may take beyond its limits before it is given up for stuck.
const GRACE: Duration = Duration::from_secs(10);
/// No call of a custom mutator starts after its batch has taken this long.
const MUTATION_TIME: Duration = Duration::from_millis(250);

/// The limits on one execution.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub timeout: Duration,
    /// Resident bytes.
    pub memory: u64,
    /// Whether each input gets a new process, even that of a harness or of a program that is restored.
    pub isolate: bool,
}

impl Default for Limits {
    fn default() -> Self {
        Self { timeout: Duration::from_secs(1), memory: 2 << 30, isolate: false }
    }
}

/// Which hits an execution reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Report {
    /// Those whose bucket is not known. After a normal end, they are known to this runner.
    News,
    AllHits,
}

impl Report {
    fn flags(self) -> u32 {
        if self == Self::AllHits { RequestFlags::ALL_HITS } else { 0 }
    }
}

/// The body that a request runs, and what it does if that is the probing one.
#[derive(Clone, Copy)]
struct Mode(Body, Probing);

impl Mode {
    const FAST: Self = Self(Body::Fast, Probing::NOTHING);
    const TRACED: Self = Self(Body::Traced, Probing::NOTHING);
}

pub struct Runner {
    target: Arc<Target>,
    stop: Stop,
    /// Absent after it died or was stopped in the middle of a batch.
    server: Option<Server>,
    memory: Arc<Memory>,
    scratch: Scratch,
    invocation: Invocation,
    /// Whether a trace labels the invocation, and not the input.
    follows_invocation: bool,
    /// While steps are recorded, the loads among them that get labels of their own.
    watched: Option<Vec<u32>>,
    /// The modules that this runner's target has announced, and those that it was told of.
    announced: u32,
    placed: Vec<control::Module>,
    /// What [`Self::set_known`] was last given.
    known: Vec<u8>,
    is_harness: bool,
    has_custom_mutator: bool,
    wants_new_child: bool,
    single: Batch,
    marking: Marking,
    /// By body, the time that the server has had.
    spent: [Duration; 3],
    scrutiny: Scrutiny,
    /// The runner with the other scrutiny, once that has been asked for.
    twin: Option<Box<Runner>>,
    history: History,
    dodges_crashes: bool,
    restoring: Restoring,
}

impl Runner {
    /// Starts the target. Call it on a thread that outlives the target's start-up.
    pub fn start(target: &Arc<Target>, stop: Stop) -> Result<Self, RunnerError> {
        Self::start_with(target, stop, Scrutiny::Quick)
    }

    fn start_with(target: &Arc<Target>, stop: Stop, scrutiny: Scrutiny) -> Result<Self, RunnerError> {
        let mut runner = Self {
            target: target.clone(),
            stop,
            server: None,
            memory: Arc::new(Memory::new().map_err(RunnerError::system("make shared memory"))?),
            scratch: Scratch::new(target.is_confined(), &target.input_name())?,
            invocation: target.completed(&Invocation::default()),
            follows_invocation: false,
            watched: None,
            announced: 0,
            placed: Vec::new(),
            known: Vec::new(),
            is_harness: false,
            has_custom_mutator: false,
            wants_new_child: false,
            single: Batch::default(),
            marking: Marking::default(),
            spent: Default::default(),
            scrutiny,
            twin: None,
            history: History::default(),
            dodges_crashes: false,
            restoring: Restoring::default(),
        };
        runner.restart()?;
        Ok(runner)
    }

    fn restart(&mut self) -> Result<(), RunnerError> {
        self.memory.write(|shared| shared.announced.count = 0);
        self.scratch.reset();
        let server = Server::start(&self.target, &self.memory, &self.scratch.input, self.scrutiny, &self.stop)?;
        self.scratch.keep_contents();
        self.is_harness = server.greeting.is_harness != 0;
        self.has_custom_mutator = server.greeting.has_custom_mutator != 0;
        self.server = Some(server);
        // No input has run yet, so these announcements can be believed.
        for module in first(&self.memory.read().announced.modules, self.memory.read().announced.count) {
            self.target.place(unpadded(&module.path), module.edges)?;
        }
        self.adopt_modules();
        let edge_limit = self.edge_limit();
        self.memory.write(|shared| shared.counters.0[..edge_limit].fill(0));
        if self.placed.is_empty() {
            Err(RunnerError::NotInstrumented(self.target.program().to_owned()))
        } else {
            Ok(())
        }
    }

    /// Takes over the target's list of modules. Returns whether it has grown.
    fn adopt_modules(&mut self) -> bool {
        let before = self.placed.len();
        self.announced = self.memory.read().announced.count;
        self.placed.extend(self.target.modules().iter().skip(before).map(|module| {
            let mut path = [0; MAX_PATH_BYTES];
            path[..module.loaded_as.len()].copy_from_slice(&module.loaded_as);
            control::Module { path, edges: module.edges, first_edge: module.first_edge }
        }));
        self.placed.len() > before
    }

    /// Places the libraries that the last batch opened. Returns whether there were any.
    fn place_opened_libraries(&mut self) -> bool {
        let announced = &self.memory.read().announced;
        if announced.count == self.announced {
            return false;
        }
        // A list that cannot be placed was scribbled on, and is of no account.
        for module in first(&announced.modules, announced.count) {
            _ = self.target.place(unpadded(&module.path), module.edges);
        }
        self.adopt_modules()
    }

    pub fn target(&self) -> &Arc<Target> {
        &self.target
    }

    /// Whether the program is a libFuzzer harness, and has no `main` of its own.
    pub fn is_harness(&self) -> bool {
        self.is_harness
    }

    /// Whether the harness has a mutator or a cross-over of its own.
    pub fn has_custom_mutator(&self) -> bool {
        self.has_custom_mutator
    }

    /// Whether its server starts after `main` has, at one of AFL++'s macros.
    pub fn is_deferred(&self) -> bool {
        self.server.as_ref().is_some_and(|server| server.greeting.is_deferred != 0)
    }

    /// The ELF objects that it has loaded so far, instrumented or not.
    pub fn loaded_objects(&self) -> Vec<std::path::PathBuf> {
        let shared = self.memory.read();
        first(&shared.loaded, shared.loaded_count)
            .iter()
            .map(|it| self.target.object_path(unpadded(&it.path)))
            .collect()
    }

    /// The threads that the program's start-up left running, which the children do not have.
    pub fn threads_lost(&self) -> u32 {
        self.server.as_ref().map_or(0, |server| server.greeting.threads.saturating_sub(1))
    }

    /// How long the program has run in one of its bodies, in all.
    pub fn time_in(&self, body: Body) -> Duration {
        self.spent[body as usize]
    }

    /// One past the highest edge that this runner can report. It grows when a library is opened.
    pub fn edge_limit(&self) -> usize {
        self.placed.last().map_or(0, |last| (last.first_edge + last.edges) as usize)
    }

    /// Sets, for each edge, the buckets that are no news. The target can spoil its copy, so this
    /// should be called again now and then.
    pub fn set_known(&mut self, buckets: &[u8]) {
        buckets.clone_into(&mut self.known);
        self.send_known();
    }

    fn send_known(&self) {
        let (edge_limit, given) = (self.edge_limit(), self.known.len().min(self.edge_limit()));
        self.memory.write(|shared| {
            shared.known.0[..given].copy_from_slice(&self.known[..given]);
            shared.known.0[given..edge_limit].fill(0);
        });
    }

    /// Takes back what the last request added to the counters and the known buckets.
    fn undo_request(&self) {
        self.memory.write(|shared| shared.counters.0[..self.edge_limit()].fill(0));
        self.send_known();
    }

    /// Has inputs run with these arguments and variables from now on, but for those to which a batch gives
    /// others. Those confine the program for good. A harness heeds only the schedule.
    #[inline]
    pub fn invoke(&mut self, invocation: &Invocation) {
        self.invocation = self.target.completed(invocation);
    }

    /// What [`Self::invoke`] was last given.
    pub fn invocation(&self) -> &Invocation {
        &self.invocation
    }

    /// Traces an input with the records of the invocation as the trace's input, and its own bytes concrete.
    pub fn trace_invocation(
        &mut self,
        input: &[u8],
        options: &TraceOptions,
        limits: &Limits,
    ) -> Result<(Trace, Vocabulary), RunnerError> {
        self.follows_invocation = true;
        let trace = self.trace(input, options, limits);
        self.follows_invocation = false;
        Ok((trace?, invoking::vocabulary(&self.memory.read().invocations)))
    }

    fn confine(&mut self) -> Result<(), RunnerError> {
        self.target.confine();
        self.server = None;
        self.scratch = Scratch::new(true, &self.target.input_name())?;
        Ok(())
    }

    /// Has the next batch of a harness start in a new process.
    pub fn recycle(&mut self) {
        self.wants_new_child = true;
    }

    /// Runs the inputs of a batch in the fast body, in order, until `batch_time` has passed.
    pub fn run(
        &mut self,
        batch: &Batch,
        report: Report,
        limits: &Limits,
        batch_time: Duration,
    ) -> Result<Executions, RunnerError> {
        let executions = self.execute(batch, Mode::FAST, report.flags(), limits, batch_time)?;
        if self.fails_due_check(batch, &executions, limits) {
            self.undo_request();
            return self.execute(batch, Mode::FAST, report.flags(), limits, batch_time);
        }
        Ok(executions)
    }

    /// The same in the probing body, for news and for the features of one kind.
    pub fn run_for_features(
        &mut self,
        batch: &Batch,
        kind: FeatureKind,
        limits: &Limits,
        batch_time: Duration,
    ) -> Result<Executions, RunnerError> {
        self.execute(batch, Mode(Body::Probing, Probing::features(kind)), 0, limits, batch_time)
    }

    /// Sets the score that a later run must beat for its feature to be reported.
    pub fn set_score(&mut self, feature: Feature, score: u8) {
        self.memory.write(|shared| shared.scores.get_mut(feature.slot()).into_iter().for_each(|best| *best = score));
    }

    /// Names the sites whose comparisons succeed in waived runs.
    pub fn set_waivers(&mut self, sites: &[u32]) {
        let count = sites.len().min(MAX_WAIVERS);
        self.memory.write(|shared| {
            shared.waivers.sites[..count].copy_from_slice(&sites[..count]);
            shared.waivers.count = count as u32;
        });
    }

    /// As [`Self::run`], in the probing body with the waivers. What it shows is no more than a proposal.
    pub fn run_waived(
        &mut self,
        batch: &Batch,
        report: Report,
        limits: &Limits,
        batch_time: Duration,
    ) -> Result<Executions, RunnerError> {
        self.execute(batch, Mode(Body::Probing, Probing::WAIVE), report.flags(), limits, batch_time)
    }

    /// Runs one input with the waivers, and gives the comparisons that succeeded only for that.
    pub fn probe_waived(&mut self, input: &[u8], limits: &Limits) -> Result<Comparisons, RunnerError> {
        self.probe_with(input, Probing::LOG.with(Probing::WAIVE), limits)
    }

    /// Has the harness's own mutator make up to `room` bytes of each parent, or cross it with the next.
    pub fn mutate(
        &mut self,
        parents: &[&[u8]],
        room: usize,
        seed: u32,
        limits: &Limits,
    ) -> Result<Mutants, RunnerError> {
        let mut batch = Batch::default();
        parents.iter().take_while(|parent| batch.push_with_room(parent, room)).for_each(drop);
        let request = self.request(&batch, Mode::FAST, 0, limits, MUTATION_TIME);
        let request = Request { mutant_bytes: room.max(1) as u32, seed, ..request };
        let executions = self.serve(&batch, request, MUTATION_TIME + limits.timeout.saturating_mul(2))?;
        let (shared, mut made) = (self.memory.read(), Mutants::default());
        for ((execution, sent), left) in executions.iter().zip(&batch.entries).zip(&shared.entries) {
            match execution.outcome {
                Outcome::Finished => made
                    .mutants
                    .push(shared.input_bytes[sent.offset as usize..][..room.min(left.length as usize)].to_vec()),
                Outcome::Rejected => {}
                _ => made.failures += 1,
            }
        }
        Ok(made)
    }

    /// Runs one input in the probing body.
    pub fn probe(&mut self, input: &[u8], limits: &Limits) -> Result<Comparisons, RunnerError> {
        self.probe_with(input, Probing::LOG, limits)
    }

    fn probe_with(&mut self, input: &[u8], probing: Probing, limits: &Limits) -> Result<Comparisons, RunnerError> {
        let executions = self.execute_one(input, Mode(Body::Probing, probing), 0, limits)?;
        Ok(Comparisons::read(self.memory.read(), executions.get(0), self.edge_limit()))
    }

    /// Runs one input in the traced body. The trace is good until this runner makes another.
    pub fn trace(&mut self, input: &[u8], options: &TraceOptions, limits: &Limits) -> Result<Trace, RunnerError> {
        loop {
            let edge_limit = self.edge_limit();
            self.memory.write(|shared| options.prepare(&mut shared.trace));
            let executions = self.execute_one(input, Mode::TRACED, 0, limits)?;
            if self.edge_limit() == edge_limit {
                return Ok(Trace::read(self.memory.clone(), options, executions.get(0), &self.target, self.is_harness));
            }
        }
    }

    fn execute_one(
        &mut self,
        input: &[u8],
        mode: Mode,
        flags: u32,
        limits: &Limits,
    ) -> Result<Executions, RunnerError> {
        let mut batch = std::mem::take(&mut self.single);
        batch.clear();
        if !batch.push(input) {
            return Err(RunnerError::InputTooLarge(input.len()));
        }
        let executions = self.execute(&batch, mode, flags | RequestFlags::ALL_HITS, limits, Duration::ZERO);
        self.single = batch;
        executions
    }

    fn execute(
        &mut self,
        batch: &Batch,
        mode: Mode,
        flags: u32,
        limits: &Limits,
        batch_time: Duration,
    ) -> Result<Executions, RunnerError> {
        let request = self.request(batch, mode, flags, limits, batch_time);
        self.serve(batch, request, batch_time.saturating_add(limits.timeout.saturating_mul(2)))
    }

    fn request(&mut self, batch: &Batch, mode: Mode, flags: u32, limits: &Limits, batch_time: Duration) -> Request {
        let invocations = || batch.invocations.iter().chain([&self.invocation]);
        let is_invoked = invocations().any(Invocation::changes_command) || self.follows_invocation;
        let wanted = [
            (invocations().any(|it| it.schedule().is_some()), RequestFlags::SCHEDULE | RequestFlags::ISOLATE),
            (self.watched.is_some(), RequestFlags::RECORD),
            (is_invoked && !self.is_harness, RequestFlags::INVOKE),
            (self.follows_invocation, RequestFlags::FOLLOW_INVOCATION),
            (limits.isolate || !self.is_harness && !self.is_restoring(), RequestFlags::ISOLATE),
            (self.marking.pays(mode.0, self.edge_limit()), RequestFlags::MARK),
            (std::mem::take(&mut self.wants_new_child), RequestFlags::RECYCLE),
            (flags & RequestFlags::CAPTURE == 0 && self.history.calls_for_new_process(), RequestFlags::RECYCLE),
            (self.dodges_crashes, RequestFlags::DODGE),
            (!self.target.takes_path(), RequestFlags::STDIN),
        ];
        Request {
            inputs: batch.len() as u32,
            body: mode.0 as u32,
            probing: mode.1,
            flags: wanted.iter().filter(|(is_wanted, _)| *is_wanted).fold(flags, |all, (_, flag)| all | flag),
            timeout_millis: limits.timeout.as_millis().try_into().unwrap_or(u32::MAX),
            batch_micros: batch_time.as_micros().try_into().unwrap_or(u64::MAX),
            memory_bytes: limits.memory,
            ..Request::default()
        }
    }

    /// Has a request answered, by a new server if need be. It should take no longer than `time`.
    fn serve(&mut self, batch: &Batch, mut request: Request, time: Duration) -> Result<Executions, RunnerError> {
        if batch.is_empty() {
            return Ok(Executions::default());
        }
        let patience = time.saturating_add(GRACE);
        let mut has_failed = false;
        loop {
            match self.ask(batch, &request, patience)? {
                // The last input that ran wrote over the results of the others, so those run again.
                Ok(finished) if !self.memory.read().progress.is_intact() => {
                    let spoilt = Executions::read(self.memory.read(), finished, self.edge_limit(), &self.target);
                    self.undo_request();
                    if finished == 1 {
                        let outcome = spoilt.get(0).outcome;
                        return Ok(Executions::bare(if outcome.is_normal() {
                            Outcome::Rejected
                        } else {
                            outcome.clone()
                        }));
                    }
                    request.inputs = finished - 1;
                }
                // The edges of a library that was only now placed were not counted.
                Ok(_) if self.place_opened_libraries() && request.body != Body::Traced as u32 => self.undo_request(),
                Ok(finished) => {
                    let mut executions =
                        Executions::read(self.memory.read(), finished, self.edge_limit(), &self.target);
                    if !self.is_harness {
                        self.note_restorations(&request, &mut executions);
                    }
                    let first = self.history.next_number().saturating_sub(finished.into());
                    executions.complete_crashes(first, self.server.as_ref().map_or(&[], |server| &server.captured));
                    return Ok(executions);
                }
                Err(Silence::Stopped) => return Err(RunnerError::Stopped),
                // Any input may have done it. The first runs alone, and the caller offers the rest again.
                Err(_) if !has_failed => {
                    self.undo_request();
                    (has_failed, request.inputs) = (true, 1);
                }
                Err(Silence::Late) => return Ok(Executions::bare(Outcome::TimedOut)),
                Err(Silence::Dead) => {
                    let crash = Crash { signal: libc::SIGKILL, ..Crash::default() };
                    return Ok(Executions::bare(Outcome::Crashed(Box::new(crash))));
                }
            }
        }
    }

    /// Sends one request, and returns how many of its inputs were run.
    fn ask(
        &mut self,
        batch: &Batch,
        request: &Request,
        patience: Duration,
    ) -> Result<Result<u32, Silence>, RunnerError> {
        if self.stop.is_raised() {
            return Err(RunnerError::Stopped);
        }
        let is_invoked = request.flags & RequestFlags::INVOKE != 0;
        if is_invoked && !self.scratch.is_confined {
            self.confine()?;
        }
        if self.server.is_none() {
            self.restart()?;
        }
        // A harness's process may count on the files that it has made, so it goes with them.
        let was_tidied = (self.scratch.is_confined || !self.is_harness) && self.scratch.tidy();
        let request =
            &Request { flags: request.flags | if was_tidied { RequestFlags::RECYCLE } else { 0 }, ..*request };
        self.memory.write(|shared| {
            if request.flags & (RequestFlags::INVOKE | RequestFlags::SCHEDULE | RequestFlags::RECORD) != 0 {
                invoking::send(&mut shared.invocations, batch, &self.invocation, &self.target);
                invoking::watch(&mut shared.steps, self.watched.as_deref().unwrap_or_default());
            }
            shared.entries[..batch.entries.len()].copy_from_slice(&batch.entries);
            shared.input_bytes[..batch.bytes.len()].copy_from_slice(&batch.bytes);
            shared.placed.modules[..self.placed.len()].copy_from_slice(&self.placed);
            shared.placed.count = self.placed.len() as u32;
        });
        let Some(server) = &mut self.server else { return Ok(Err(Silence::Dead)) };
        let (started, answer) = (Instant::now(), server.ask(request, patience, &self.stop));
        self.spent[request.body as usize] += started.elapsed();
        if let (Ok(reply), true) = (&answer, request.body == Body::Fast as u32) {
            self.marking.note(started.elapsed(), reply.finished);
        }
        match answer {
            Ok(reply) if reply.finished == 0 => Err(RunnerError::system("give the target its input or a process")(
                io::Error::from_raw_os_error(reply.error),
            )),
            Ok(reply) => {
                let finished = reply.finished.min(request.inputs);
                let is_apart =
                    request.flags & (RequestFlags::ISOLATE | RequestFlags::CAPTURE | RequestFlags::DODGE) != 0;
                if self.is_harness && !is_apart && request.mutant_bytes == 0 && request.body != Body::Traced as u32 {
                    self.history.push(batch, finished as usize);
                }
                Ok(Ok(finished))
            }
            Err(silence) => {
                self.server = None;
                Ok(Err(silence))
            }
        }
    }
}
