//! A worker: the process that runs one plan in a folder of its own, and reports the inputs that the run has made.

use super::{
    child::{self, Bounds, Exit},
    engine::Engine,
    lab::{Lab, Subject},
};
use crate::{
    PlannerError,
    frontier::Aim,
    names::Digest,
    outcome::{Ending, MAX_OUTPUTS, Report},
    plan::Plan,
};
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeSet,
    ffi::OsString,
    fs::{self, File},
    io,
    path::Path,
    process::{Command, Stdio},
    time::{Duration, Instant},
};
use unmaze_case::Case;
use unmaze_runner::{MAX_INPUT_BYTES, Stop};

/// The hidden command of `unmaze` that calls [`work`].
pub const WORKER_COMMAND: &str = "plan-worker";
pub(super) const JOB: &str = "job.json";
pub(super) const REPORT: &str = "report.json";
pub(super) const OUTPUTS: &str = "outputs";
pub(super) const STARTS: &str = "starts";
pub(super) const TOKENS: &str = "tokens";
/// An engine keeps its own time. This long after that it gets SIGTERM, and as long again until SIGKILL.
const GRACE: Duration = Duration::from_millis(500);

#[derive(Serialize, Deserialize)]
pub(super) struct Job {
    pub id: Digest,
    pub plan: Plan,
    pub aim: Aim,
    /// The plan's, unless the campaign has less left.
    pub time: Duration,
    pub subject: Subject,
    /// The files of the corpus that it starts from. For a plan with a witness, just that.
    pub starts: Vec<OsString>,
    pub dictionaries: Vec<OsString>,
    pub tokens: Vec<Vec<u8>>,
}

/// Starts this executable again, even if its file has been replaced.
pub(super) fn own_command(log: &File) -> io::Result<Command> {
    let mut command = Command::new("/proc/self/exe");
    std::os::unix::process::CommandExt::arg0(&mut command, "unmaze");
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log.try_clone()?);
    Ok(command)
}

/// Does the job that lies in `folder`, and leaves a report there unless `stop` is raised first.
pub fn work(folder: &Path, stop: &Stop) -> Result<(), PlannerError> {
    let work = || {
        let job: Job = serde_json::from_slice(&fs::read(folder.join(JOB))?)?;
        job.run(folder, stop)?.map_or(Ok(()), |report| fs::write(folder.join(REPORT), serde_json::to_vec(&report)?))
    };
    work().map_err(PlannerError::file(folder))
}

impl Job {
    pub fn memory(&self) -> u64 {
        u64::from(self.plan.memory_mib.unwrap_or_default()) << 20
    }

    fn run(&self, folder: &Path, stop: &Stop) -> io::Result<Option<Report>> {
        let (mut known, first) = self.lay_out(folder)?;
        let (engine, log, started) = (Engine { job: self, folder, first }, tempfile::tempfile()?, Instant::now());
        let bounds = Bounds { time: self.time + GRACE, memory: Some(self.memory()), grace: GRACE };
        let (ending, detail) =
            match child::run(own_command(&log)?.args(engine.arguments()), &bounds, &|| stop.is_raised())? {
                Exit::CalledOff => return Ok(None),
                Exit::Memory => (Ending::Memory, String::new()),
                // Status 1 is a finding, and 3 an exploration that did not end.
                Exit::Ended(status) if !matches!(status.code(), Some(0 | 1 | 3)) => {
                    (Ending::Failed, format!("{status}: {}", unmaze_child::last_lines(&log, 1)))
                }
                Exit::Ended(_) if started.elapsed() < self.time => (Ending::Finished, String::new()),
                Exit::Ended(_) | Exit::Time => (Ending::Time, String::new()),
            };
        let mut report = Report { plan: self.id, ending, detail, outputs: Vec::new(), entering: None };
        for (case, is_said_to_reach) in engine.outputs() {
            let digest = Digest::of_case(&case);
            if report.outputs.len() < MAX_OUTPUTS && case.bytes.len() <= self.subject.max_length && known.insert(digest)
            {
                case.write(&folder.join(OUTPUTS).join(digest.to_string()))?;
                report.outputs.push(digest);
                report.entering = report.entering.or((is_said_to_reach && self.enters(&case, stop)).then_some(digest));
            }
        }
        Ok(Some(report))
    }

    /// Writes what the engine reads. Returns the digests of the corpus's inputs, which are none of its outputs, and its first start.
    fn lay_out(&self, folder: &Path) -> io::Result<(BTreeSet<Digest>, Case)> {
        [OUTPUTS, STARTS, TOKENS].iter().try_for_each(|name| fs::create_dir_all(folder.join(name)))?;
        for (number, token) in self.tokens.iter().enumerate() {
            fs::write(folder.join(TOKENS).join(number.to_string()), token)?;
        }
        let read = self.starts.iter().filter_map(|path| Case::read(Path::new(path), MAX_INPUT_BYTES).ok());
        let mut starts: Vec<Case> = read.collect();
        if starts.is_empty() && self.plan.witness.is_some() {
            return Err(io::Error::other("the witness is no longer in the corpus"));
        }
        let known = starts.iter().map(Digest::of_case).collect();
        starts.extend(starts.is_empty().then(Case::default));
        for (number, start) in starts.iter_mut().enumerate() {
            start.invocation = self.plan.invocation(&start.invocation);
            start.write(&folder.join(STARTS).join(number.to_string()))?;
        }
        Ok((known, starts.swap_remove(0)))
    }

    fn enters(&self, case: &Case, stop: &Stop) -> bool {
        let replay = || {
            let mut lab = Lab::start(&self.subject, stop.clone()).ok()?;
            let run = lab.run(case).ok()??;
            Some(lab.replay(Digest::default(), &run, self.aim.function, |_| true))
        };
        replay().is_some_and(|replay| replay.enters)
    }
}
