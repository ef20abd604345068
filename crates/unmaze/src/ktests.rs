//! Replays `.ktest` files, and any input on source files: each has a command of its own.

use crate::flags::TargetCommand;
use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Instant,
};
use tempfile::TempDir;
use unmaze_frontend::{Check, Ktest, Native, Subject};
use unmaze_minimize::{Depth, Examined, Examiner};
use unmaze_runner::{Limits, MAX_INPUT_BYTES, Outcome, Stop, Target};
use unmaze_toolchain::symbolic::MISFIT_STATUS;

const MAX_TEST_BYTES: usize = 256 << 20;

pub fn is_test(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "ktest")
}

pub fn read(path: &Path) -> io::Result<Ktest> {
    Ktest::decode(&unmaze_case::read_at_most(path, MAX_TEST_BYTES)?).map_err(io::Error::other)
}

pub struct Replayer<'a> {
    command: &'a TargetCommand,
    program: PathBuf,
    /// It owns the program, if that was built from sources.
    native: Option<Native>,
    scratch: TempDir,
}

impl<'a> Replayer<'a> {
    /// None if the program is built already, and no input is a test.
    pub fn new(
        command: &'a TargetCommand,
        inputs: &[PathBuf],
        deadline: Option<Instant>,
    ) -> anyhow::Result<Option<Self>> {
        let mut native = Subject::of_sources(&command.words).map(|subject| subject.native());
        let program = match &mut native {
            Some(native) => native.program(Check::Usual, deadline)?,
            None if inputs.iter().any(|path| is_test(path)) => command.target()?.program().into(),
            None => return Ok(None),
        };
        Ok(Some(Self { command, program, native, scratch: TempDir::with_prefix("unmaze-")? }))
    }

    /// The command for one input, and a file with the bytes that it is given.
    pub fn prepare(&self, path: &Path) -> io::Result<(Target, PathBuf)> {
        let arguments = if self.native.is_some() { &[] } else { self.command.arguments() };
        let (target, input) = if is_test(path) {
            let test = read(path)?;
            if test.input().len() > MAX_INPUT_BYTES {
                return Err(unmaze_case::too_large(MAX_INPUT_BYTES));
            }
            let input = self.scratch.path().join("input");
            fs::write(&input, test.input())?;
            (test.target(path, &self.program, arguments), input)
        } else {
            (Target::new(&self.program, arguments), path.into())
        };
        Ok((target.map_err(io::Error::other)?.confined_if(self.command.confine), input))
    }

    /// As [`Examiner::replay`].
    pub fn replay(
        &self,
        paths: &[PathBuf],
        limits: Limits,
        stop: &Stop,
        mut hear: impl FnMut(usize, io::Result<Examined>),
    ) -> anyhow::Result<()> {
        for (index, path) in paths.iter().enumerate().take_while(|_| !stop.is_raised()) {
            let (target, input) = match self.prepare(path) {
                Ok(prepared) => prepared,
                Err(cause) => {
                    hear(index, Err(cause));
                    continue;
                }
            };
            let fitting = |run: Examined| match run.outcome {
                Outcome::Exited(MISFIT_STATUS) => {
                    Err(io::Error::other("it does not hold the inputs that the program asks for"))
                }
                _ => Ok(run),
            };
            let examiner = Examiner::new(Arc::new(target), limits, 1, stop.clone())?;
            examiner.replay(&[input], Depth::Full, |_, run| hear(index, run.and_then(fitting)))?;
        }
        Ok(())
    }
}
