//! Directs a campaign at the faults of one function, to see whether the whole program has them.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Duration,
};
use unmaze_explore::Found;
use unmaze_runner::Stop;
use unmaze_store::{Finding, FindingState, Session, Subject};

/// What a campaign needs to end.
const MARGIN: Duration = Duration::from_millis(500);
const POLL_INTERVAL: Duration = Duration::from_millis(200);

pub struct Campaign {
    out: PathBuf,
    session: Session,
    subject: Subject,
}

/// The rest is the campaign's.
pub fn time_to_explore(all: Duration) -> Duration {
    all / 2
}

impl Campaign {
    pub fn in_folder(out: &Path) -> Option<Self> {
        let (status, survey) = (unmaze_store::read_status(out).ok()?, unmaze_store::read_survey(out).ok()?);
        Some(Self { out: out.canonicalize().ok()?, session: status.session, subject: survey.subject? })
    }

    /// The campaign's finding for each bug that has one, by the number of the bug's test.
    pub fn upgrade(&self, bugs: &[Found], stop: &Stop) -> BTreeMap<u64, Finding> {
        let known = self.matches(bugs);
        let open: Vec<_> = bugs.iter().filter(|found| !known.contains_key(&found.test)).collect();
        let Some(time) = stop
            .time_left()
            .and_then(|left| left.checked_sub(MARGIN))
            .filter(|_| !open.is_empty() && !stop.is_raised())
        else {
            return known;
        };
        let mut command = Command::new(std::env::current_exe().unwrap_or_default());
        command.arg("fuzz").arg("-o").arg(&self.out).arg(format!("--time={}ms", time.as_millis().max(1)));
        command.args(open.iter().map(|found| format!("--reach={}:{}", found.bug.place.file, found.bug.place.line)));
        command.arg(format!("--jobs={}", self.session.jobs.max(1))).args(self.session.confined.then_some("--confine"));
        command.args(self.session.max_length.map(|length| format!("--max-len={length}")));
        command
            .arg("--")
            .arg(&self.subject.program)
            .args(self.session.command.iter().skip(1))
            .current_dir(&self.subject.directory);
        let ended =
            command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().and_then(|mut child| {
                while child.try_wait()?.is_none() {
                    if stop.is_raised() || self.matches(bugs).len() == bugs.len() {
                        // SAFETY: it is our own child, which has not been waited for.
                        unsafe { libc::kill(child.id() as i32, libc::SIGTERM) };
                        break;
                    }
                    std::thread::sleep(POLL_INTERVAL);
                }
                child.wait()
            });
        if ended.is_ok_and(|status| status.code() != Some(2)) {
            self.matches(bugs)
        } else {
            warning!("the campaign in {} could not be directed at these faults", self.out.display());
            known
        }
    }

    fn matches(&self, bugs: &[Found]) -> BTreeMap<u64, Finding> {
        let findings = unmaze_store::read_status(&self.out).map(|status| status.findings).unwrap_or_default();
        let same = |found: &Found| {
            let is_there = |finding: &&Finding| {
                let frame = finding.stack.iter().find(|frame| frame.in_project);
                finding.state != FindingState::Fixed
                    && [Finding::CRASH, Finding::SANITIZER].contains(&finding.kind.as_str())
                    && frame.is_some_and(|frame| {
                        frame.line == found.bug.place.line
                            && Path::new(&frame.file).file_name() == Path::new(&found.bug.place.file).file_name()
                    })
            };
            Some((found.test, findings.iter().find(is_there)?.clone()))
        };
        bugs.iter().filter_map(same).collect()
    }
}
