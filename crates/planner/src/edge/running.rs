//! Runs the pending plans in workers, and records their results one at a time.

use super::{
    News,
    child::{self, Bounds, Exit},
    rounds::{KEPT, Rounds},
    worker::{self, JOB, Job, OUTPUTS, REPORT, WORKER_COMMAND},
};
use crate::{
    PlannerError,
    admission::{Flaw, Rejection},
    names::Digest,
    outcome::{Ending, Replay, Report},
    state::Record,
    summary,
};
use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    path::{Path, PathBuf},
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};
use unmaze_campaign::Technique;
use unmaze_case::{Case, read_at_most};
use unmaze_runner::{MAX_INPUT_BYTES, RunnerError, Stop};
use unmaze_store::PlanFolder;

/// A run from the entry spends about this part of its time on loading a sample of the corpus.
const SAMPLE_SHARE: u32 = 8;
/// What is left of the campaign's time after a plan, for the replay of its outputs.
const LAST_MARGIN: Duration = Duration::from_secs(1);
/// A worker enforces its plan's time. It is itself ended only if it takes this much longer.
const WORKER_MARGIN: Duration = Duration::from_secs(30);
const WORKER_GRACE: Duration = Duration::from_millis(600);
/// Replaying a run's outputs may take this much longer than the run did.
const REPLAY_MARGIN: Duration = Duration::from_secs(10);
const MAX_REPORT_BYTES: usize = 1 << 20;
const MOST_CRASHES: usize = 64;

/// A worker that has ended.
struct Finished {
    id: Digest,
    time: Duration,
    /// Its report, or why there is none.
    report: Result<Vec<u8>, String>,
}

fn run_worker(job: &Job, folder: &Path, stop: &Stop) -> Finished {
    let (started, bounds) =
        (Instant::now(), Bounds { time: job.time + WORKER_MARGIN, memory: None, grace: WORKER_GRACE });
    let run = || -> io::Result<Result<Vec<u8>, String>> {
        fs::create_dir_all(folder).and_then(|()| fs::write(folder.join(JOB), serde_json::to_vec(job)?))?;
        let log = tempfile::tempfile()?;
        Ok(
            match child::run(worker::own_command(&log)?.arg(WORKER_COMMAND).arg(folder), &bounds, &|| stop.is_raised())?
            {
                Exit::Ended(status) if status.success() => Ok(read_at_most(&folder.join(REPORT), MAX_REPORT_BYTES)?),
                Exit::Ended(status) => {
                    Err(format!("its worker ended with {status}: {}", unmaze_child::last_lines(&log, 1)))
                }
                _ => Err("its worker did not end in time".into()),
            },
        )
    };
    let report = run().unwrap_or_else(|cause| Err(format!("its worker failed: {cause}")));
    Finished { id: job.id, time: started.elapsed(), report }
}

impl Rounds<'_> {
    /// Returns the edges that they have gained. None begins after `stretch`, and one that a signal cuts short stays pending.
    pub fn run_pending(&mut self, stretch: Duration) -> Result<u64, PlannerError> {
        let ((sender, receiver), stop) = (mpsc::channel(), self.config.stop.part(None));
        let gained = thread::scope(|scope| {
            let (mut running, mut gain, started) = (BTreeSet::new(), 0, Instant::now());
            let mut serve = || loop {
                while running.len() < self.slots()
                    && started.elapsed() < stretch
                    && let Some(job) = self.next_job(&running)
                {
                    running.insert(job.id);
                    let (folder, sender, stop) = (self.folder_of(job.id), sender.clone(), &stop);
                    let work = move || sender.send(run_worker(&job, &folder, stop)).is_ok();
                    thread::Builder::new().spawn_scoped(scope, work).map_err(PlannerError::Thread)?;
                }
                self.config.sideline.borrow_cores(running.len());
                let finished = if running.is_empty() { None } else { receiver.recv().ok() };
                let Some(finished) = finished else { return Ok(gain) };
                running.remove(&finished.id);
                gain += self.record(&finished)?;
                _ = fs::remove_dir_all(self.folder_of(finished.id));
            };
            let gained = serve();
            stop.raise();
            gained
        });
        self.config.sideline.borrow_cores(0);
        self.ledger.disk.clear_runs();
        gained
    }

    fn folder_of(&self, id: Digest) -> PathBuf {
        self.ledger.disk.runs().join(format!("{id:.16}"))
    }

    fn next_job(&mut self, running: &BTreeSet<Digest>) -> Option<Job> {
        let left = self.config.stop.time_left().map_or(Duration::MAX, |left| left.saturating_sub(LAST_MARGIN));
        let asked = |record: &Record| Duration::from_secs(record.plan.seconds.into());
        // With less than half of its time, a failure would say little of a plan. It waits for the next start.
        let record = self.ledger.state().pending().find(|it| !running.contains(&it.id) && asked(it) / 2 <= left)?;
        let (time, Record { id, plan, aim, .. }) = (asked(record).min(left), record.clone());
        let starts = match plan.witness {
            Some(witness) => self.corpus.input(witness).into_iter().collect(),
            None => self.corpus.sample(time / SAMPLE_SHARE, &mut self.random),
        };
        let starts = starts.iter().map(|input| input.path.clone().into()).collect();
        let dictionaries = self.config.dictionaries.iter().map(Into::into).collect();
        Some(Job {
            id,
            plan,
            aim,
            time,
            subject: self.subject.clone(),
            starts,
            dictionaries,
            tokens: self.tokens.clone(),
        })
    }

    fn record(&mut self, &Finished { id, time, ref report }: &Finished) -> Result<u64, PlannerError> {
        if self.config.stop.is_raised() {
            return Err(RunnerError::Stopped.into());
        }
        self.replay_corpus()?;
        let report = match report {
            Ok(bytes) => Report::read(bytes, id),
            Err(why) => Ok(Report {
                plan: id,
                ending: Ending::Failed,
                detail: why.clone(),
                outputs: Vec::new(),
                entering: None,
            }),
        };
        let (mut cases, mut crashes) = (BTreeMap::new(), Vec::new());
        let run = match report {
            Ok(report) => self.replay(&report, time, &mut cases, &mut crashes)?.map(|replays| (report, replays)),
            Err(rejection) => Err(rejection),
        };
        let keep = |disk: &mut PlanFolder, kept: &[Digest]| {
            disk.write_cases(KEPT, kept.iter().map(|digest| (digest.to_string(), &cases[digest])))
        };
        self.ledger.record(&self.corpus.snapshot, (id, time.as_millis() as u64), run, keep)?;
        self.tell_rejections();

        let record = self.ledger.state().plans.iter().find(|record| record.id == id);
        let Some((record, outcome)) = record.and_then(|it| Some((it, it.outcome.as_ref()?))) else { return Ok(0) };
        self.tell(News::Outcome(summary::row(record).into()));
        // A crash is a finding whether or not it covers anything new.
        let delivered = outcome.kept.iter().chain(crashes.iter().take(MOST_CRASHES));
        delivered.filter_map(|digest| cases.remove(digest)).for_each(|case| self.deliver(Technique::Plan, case));
        Ok(outcome.gain())
    }

    /// Replays a run's outputs. Those that may bring something go into `cases`.
    fn replay(
        &mut self,
        report: &Report,
        time: Duration,
        cases: &mut BTreeMap<Digest, Case>,
        crashes: &mut Vec<Digest>,
    ) -> Result<Result<Vec<Replay>, Rejection>, PlannerError> {
        let record = self.ledger.state().pending().find(|record| record.id == report.plan);
        let (function, started) = (record.map(|record| record.aim.function).unwrap_or_default(), Instant::now());
        let (folder, mut replays, mut met) = (self.folder_of(report.plan).join(OUTPUTS), Vec::new(), BTreeSet::new());
        for &digest in report.outputs.iter().take_while(|_| started.elapsed() < time + REPLAY_MARGIN) {
            let case = Case::read(&folder.join(digest.to_string()), MAX_INPUT_BYTES).ok();
            let Some(case) = case.filter(|case| Digest::of_case(case) == digest) else {
                return Ok(Err(Flaw::Contradiction.because(format!("there is no output {digest}"))));
            };
            let Some(run) = self.lab.run(&case)? else { continue };
            let mut replay = self.lab.replay(digest, &run, function, |edge| self.corpus.has(edge));
            replay.edges.retain(|&(edge, _)| met.insert(edge));
            crashes.extend(run.has_crashed.then_some(digest));
            cases.extend((run.has_crashed || !replay.edges.is_empty()).then_some((digest, case)));
            replays.push(replay);
        }
        Ok(Ok(replays))
    }
}
