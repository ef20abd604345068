//! A planner that is a program: it reads a briefing, and writes a reply.

use super::Failure;
use crate::{
    advice::{Briefing, MAX_REPLY_BYTES},
    edge::child::{self, Bounds, Exit},
};
use std::{
    io::{self, Read, Seek, Write},
    process::Command,
    time::Duration,
};
use unmaze_runner::Stop;

pub(super) fn ask(words: &[String], briefing: &Briefing, timeout: Duration, stop: &Stop) -> Result<Vec<u8>, Failure> {
    let (program, arguments) = words.split_first().ok_or_else(|| Failure::lasting("its command is empty"))?;
    // With files in place of pipes, a planner that does not read, or that leaves a child behind, blocks nothing.
    let run = || -> io::Result<Result<Vec<u8>, String>> {
        let (mut input, mut output, errors) = (tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?);
        writeln!(input, "{}", briefing.text()).and_then(|()| input.rewind())?;
        let mut command = Command::new(program);
        command.args(arguments).stdin(input).stdout(output.try_clone()?).stderr(errors.try_clone()?);
        let is_flooded =
            || [&output, &errors].iter().any(|it| it.metadata().is_ok_and(|it| it.len() > MAX_REPLY_BYTES as u64));
        let bounds = Bounds { time: timeout, memory: None, grace: Duration::ZERO };
        let exit = child::run(&mut command, &bounds, &|| stop.is_raised() || is_flooded())?;
        Ok(match exit {
            _ if is_flooded() => Err(format!("it wrote over {} MiB", MAX_REPLY_BYTES >> 20)),
            Exit::Ended(status) if status.success() => {
                let mut reply = Vec::new();
                output.rewind().and_then(|()| output.take(MAX_REPLY_BYTES as u64).read_to_end(&mut reply))?;
                Ok(reply)
            }
            Exit::Ended(status) => Err(format!("it ended with {status}: {}", unmaze_child::last_lines(&errors, 1))),
            Exit::Time | Exit::Memory | Exit::CalledOff => Err(format!("it gave no reply within {timeout:?}")),
        })
    };
    run().map_err(|cause| Failure::passing(format!("cannot run {program}: {cause}")))?.map_err(Failure::passing)
}
