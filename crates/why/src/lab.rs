//! The campaign's program, started as the campaign started it, for runs that admit nothing.

use crate::{Request, WhyError};
use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};
use unmaze_campaign::{DEFAULT_MAX_LENGTH, DEFAULT_TIMEOUT, MAX_LENGTH, one_path};
use unmaze_case::Case;
use unmaze_concolic::{Explorer, Switches};
use unmaze_program::{Program, Symbolizer};
use unmaze_runner::{Limits, MAX_INPUT_BYTES, Runner, Stop, Target};

/// The limit on memory if the campaign's is not known.
const DEFAULT_MEMORY: u64 = 2 << 30;

pub(crate) struct Lab {
    pub runner: Runner,
    pub limits: Limits,
    pub explorer: Explorer,
    pub symbolizer: Symbolizer,
    pub stop: Stop,
}

impl Lab {
    pub fn start(request: &Request) -> Result<(Self, Program), WhyError> {
        let session = &request.status.session;
        let stored: Vec<OsString> = session.command.iter().map(Into::into).collect();
        let words = if request.command.is_empty() { &stored } else { request.command };
        let (name, arguments) = words.split_first().ok_or(WhyError::NoProgram)?;
        let subject = request.survey.subject.as_ref().filter(|_| request.command.is_empty());
        // The whole folder may have been moved, and then the name as it was typed may still be right.
        let path = subject.map(|it| PathBuf::from(&it.program));
        let target =
            path.iter().map(PathBuf::as_path).chain([Path::new(name)]).find_map(|it| Target::new(it, arguments).ok());
        let target = target.ok_or_else(|| WhyError::Gone(path.unwrap_or_else(|| name.into())))?;
        let program = Program::open(target.program())?;

        let runner = Runner::start(&Arc::new(target.confined_if(session.confined)), request.stop.clone())?;
        let timeout = Some(Duration::from_millis(session.timeout_millis)).filter(|it| !it.is_zero());
        let memory = Some(session.memory_bytes).filter(|&bytes| bytes > 0).unwrap_or(DEFAULT_MEMORY);
        let max_length = session.max_length.unwrap_or(DEFAULT_MAX_LENGTH).min(MAX_LENGTH);
        let lab = Self {
            runner,
            limits: Limits { timeout: timeout.unwrap_or(DEFAULT_TIMEOUT), memory, isolate: true },
            explorer: one_path::explorer(&Switches::default(), session.seed, max_length, request.stop),
            symbolizer: Symbolizer::default(),
            stop: request.stop.clone(),
        };
        lab.add_modules(&program)?;
        Ok((lab, program))
    }

    /// Reads the site tables of the modules that the program has loaded so far.
    pub fn add_modules(&self, program: &Program) -> Result<(), WhyError> {
        let modules = self.runner.target().modules();
        Ok(modules.iter().try_for_each(|it| program.add_module(&it.path, it.first_edge, it.edges))?)
    }

    /// Reads a stored input, and has the next runs get its arguments and variables. None if it has been deleted.
    pub fn load(&mut self, path: &Path) -> Option<Vec<u8>> {
        let case = path.is_file().then(|| Case::read(path, MAX_INPUT_BYTES).ok())??;
        self.runner.invoke(&case.invocation);
        Some(case.bytes)
    }
}
