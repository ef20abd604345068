//! Opens a campaign for the commands that explain it.

use anyhow::Context;
use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    time::Instant,
};
use unmaze_runner::Stop;
use unmaze_store::{Status, Survey};
use unmaze_why::{Inquiry, Request, WhyError};

/// Past this, a path is shown by its last few parts.
const LONGEST_SHOWN_PATH: usize = 60;

#[derive(clap::Args)]
#[group(skip)]
pub struct OtherProgram {
    /// The program and its arguments [default: the campaign's own]
    #[arg(last = true, value_name = "PROG")]
    words: Vec<OsString>,
}

pub struct Inspection {
    pub status: Status,
    pub survey: Survey,
    /// The folder that the user is in. [`Self::inquire`] may leave it.
    pub here: PathBuf,
    stop: Stop,
}

impl Inspection {
    pub fn open(out: &Path) -> anyhow::Result<Self> {
        let (status, survey) = (unmaze_store::read_status(out)?, unmaze_store::read_survey(out)?);
        let here = std::env::current_dir().context("cannot find the current folder")?;
        Ok(Self { status, survey, here, stop: Stop::new(None) })
    }

    /// Starts the program. The campaign's own runs in the campaign's folder, since its arguments may name files there.
    pub fn inquire(&self, program: &OtherProgram, deadline: Instant) -> anyhow::Result<Result<Inquiry, WhyError>> {
        crate::signals::stop_on_signals(&self.stop)?;
        if let Some(subject) = self.survey.subject.as_ref().filter(|_| program.words.is_empty())
            && Path::new(&subject.program).exists()
        {
            _ = std::env::set_current_dir(&subject.directory);
        }
        let (status, survey, command, stop) = (&self.status, &self.survey, &program.words, &self.stop);
        match Inquiry::open(&Request { status, survey, command, deadline, stop }) {
            Err(error) if !command.is_empty() && !stop.is_raised() => Err(error.into()),
            opened => Ok(opened),
        }
    }

    /// A path as the user would type it here.
    pub fn relative(&self, path: &str) -> String {
        let inside = Path::new(path).strip_prefix(&self.here).ok().filter(|_| self.here.parent().is_some());
        inside.map_or_else(|| path.into(), |inside| inside.to_string_lossy().into_owned())
    }

    /// The same, but a long path of a source file is cut to its end, which `why` takes as well.
    pub fn short(&self, path: &str) -> String {
        let relative = self.relative(path);
        match relative.rmatch_indices('/').nth(1) {
            Some((at, _)) if relative.len() > LONGEST_SHOWN_PATH && !Path::new(path).starts_with(&self.survey.root) => {
                relative[at + 1..].into()
            }
            _ => relative,
        }
    }
}
