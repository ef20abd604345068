//! Replays a test that has a schedule: in the executor, and natively too if its threads merely take turns.

use super::{text, threads};
use crate::{flags::TargetCommand, ktests, terminal::safe};
use serde_json::{Value, json};
use std::{io, os::unix::ffi::OsStrExt, path::Path, time::Instant};
use unmaze_executor::{Bug, Code, Coverage, End, Executor, Options, Pause};
use unmaze_frontend::{Ktest, Native, Subject};
use unmaze_runner::Stop;

/// The instructions between two looks at the clock.
const SLICE_STEPS: u64 = 1 << 18;

pub fn has_schedule(path: &Path) -> bool {
    ktests::is_test(path) && ktests::read(path).is_ok_and(|test| test.named(Ktest::SCHEDULE).next().is_some())
}

pub struct ScheduleReplayer {
    code: Code,
    native: Native,
    /// They replace a test's own, if there are any.
    arguments: Vec<Vec<u8>>,
    deadline: Option<Instant>,
}

pub struct Replayed {
    /// The test's own bug, if it has one, and the native tool that shows it too.
    pub bug: Option<(Bug, Option<String>)>,
    seconds: f64,
}

impl ScheduleReplayer {
    pub fn new(command: &TargetCommand, deadline: Option<Instant>) -> anyhow::Result<Self> {
        let (subject, arguments) = match Subject::of_sources(&command.words) {
            Some(subject) => (subject, &[][..]),
            None => (Subject::of(&[command.target()?.program().into()], Vec::new())?, command.arguments()),
        };
        let code = Code::new(None, subject.load(&unmaze_executor::is_builtin, deadline)?.0, None)?;
        let arguments = arguments.iter().map(|word| word.as_bytes().into()).collect();
        Ok(Self { code, native: subject.native(), arguments, deadline })
    }

    /// `None` if it was stopped.
    pub fn replay(&mut self, path: &Path, stop: &Stop) -> io::Result<Option<Replayed>> {
        let (started, test) = (Instant::now(), ktests::read(path)?);
        let mut arguments = test.arguments.clone();
        if !self.arguments.is_empty() {
            arguments.splice(arguments.len().min(1).., self.arguments.clone());
        }
        let witness = unmaze_explore::example_from(test.encode());
        let options = Options { arguments, witness: Some(witness.clone()), is_concrete: true, ..Options::default() };
        let coverage = Coverage::new(&self.code);
        let mut executor = Executor::new(&self.code, &options, &coverage, Default::default());
        let mut state = executor.start();
        let end = loop {
            match executor.run(&mut state, SLICE_STEPS) {
                Pause::Ended(end) => break end,
                Pause::Waiting if stop.is_raised() => return Ok(None),
                Pause::Waiting => {}
            }
        };
        let bug = executor.bugs.into_iter().min_by_key(|bug| bug.example.schedule != witness.schedule);
        if bug.is_none() && end != End::Exited {
            let reason =
                executor.cuts.first().map_or("it does not come to the program's end".into(), ToString::to_string);
            return Err(io::Error::other(reason));
        }
        let confirmed = bug.as_ref().and_then(|bug| threads::confirm(&mut self.native, bug, path, self.deadline));
        Ok(Some(Replayed { bug: bug.map(|bug| (bug, confirmed)), seconds: started.elapsed().as_secs_f64() }))
    }
}

impl Replayed {
    fn outcome(&self) -> &str {
        self.bug.as_ref().map_or("ran to its end", |(bug, _)| &bug.kind)
    }

    pub fn describe(&self, name: &str) -> Value {
        let finding = self.bug.as_ref().map(|(bug, confirmed_by)| {
            json!({
                "kind": bug.kind, "summary": bug.message, "stack": bug.stack, "interleaving": bug.interleaving,
                "confirmed_by": confirmed_by,
            })
        });
        json!({ "input": name, "outcome": self.outcome(), "seconds": self.seconds, "finding": finding })
    }

    pub fn print(&self, name: &str) {
        match &self.bug {
            Some((bug, confirmed_by)) => text::print_fault(&format!("{name}: "), bug, confirmed_by.as_deref()),
            None => say!("{}: {}", safe(name), self.outcome()),
        }
    }
}
