//! A child process that is written to and read from without ever blocking.

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{ChildStdin, ChildStdout, Command, Stdio};
use std::time::Duration;
use unmaze_child::Leading;

/// A reply that grows past this is nonsense.
const MAX_REPLY_BYTES: usize = 64 << 20;

pub struct Child {
    process: std::process::Child,
    input: ChildStdin,
    output: ChildStdout,
    unsent: Vec<u8>,
    sent: usize,
    received: Vec<u8>,
    /// How much of `received` has been searched for the end of a reply, and the parentheses open there.
    scanned: usize,
    open: i64,
}

impl Child {
    /// Starts `program` with at most `memory` bytes. It is killed when the calling thread ends.
    pub fn spawn(program: &Path, arguments: &[&str], memory: u64) -> io::Result<Self> {
        let mut command = Command::new(program);
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let confine = move || {
            // SAFETY: a plain system call, with a pointer to a value that outlives it.
            unsafe { libc::setrlimit(libc::RLIMIT_AS, &libc::rlimit { rlim_cur: memory, rlim_max: memory }) };
            Ok(())
        };
        // SAFETY: between fork and exec, `confine` neither allocates nor takes a lock.
        unsafe { command.pre_exec(confine) };
        let mut process = unmaze_child::spawn(&mut command, Leading::Group)?;
        let (input, output) = process.stdin.take().zip(process.stdout.take()).ok_or(ErrorKind::BrokenPipe)?;
        for pipe in [input.as_raw_fd(), output.as_raw_fd()] {
            // SAFETY: the descriptor is open, and this changes only its flags.
            unsafe { libc::fcntl(pipe, libc::F_SETFL, libc::O_NONBLOCK) };
        }
        Ok(Self { process, input, output, unsent: Vec::new(), sent: 0, received: Vec::new(), scanned: 0, open: 0 })
    }

    /// Queues `text`, which [`exchange`](Self::exchange) sends.
    pub fn send(&mut self, text: &str) {
        self.unsent.extend_from_slice(text.as_bytes());
    }

    /// Moves what bytes it can each way, and returns the next reply if that is whole: a line, or as
    /// many lines as close its parentheses.
    pub fn exchange(&mut self) -> io::Result<Option<String>> {
        let unless_busy = |result: io::Result<usize>| match result {
            Ok(0) => Err(io::Error::from(ErrorKind::UnexpectedEof)),
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => Ok(0),
            other => other,
        };
        if !self.unsent.is_empty() {
            self.sent += unless_busy(self.input.write(&self.unsent[self.sent..]))?;
            if self.sent == self.unsent.len() {
                self.unsent.clear();
                self.sent = 0;
            }
        }
        let mut buffer = [0; 1 << 14];
        let count = unless_busy(self.output.read(&mut buffer))?;
        self.received.extend_from_slice(&buffer[..count]);
        while let Some(&byte) = self.received.get(self.scanned) {
            self.scanned += 1;
            self.open += i64::from(byte == b'(') - i64::from(byte == b')');
            if byte == b'\n' && self.open <= 0 {
                let reply: Vec<u8> = self.received.drain(..self.scanned).collect();
                (self.scanned, self.open) = (0, 0);
                if !reply.trim_ascii().is_empty() {
                    return Ok(Some(String::from_utf8_lossy(reply.trim_ascii()).into_owned()));
                }
            }
        }
        if self.received.len() > MAX_REPLY_BYTES { Err(ErrorKind::InvalidData.into()) } else { Ok(None) }
    }

    /// Sleeps until one of `children` can move bytes, or for `limit`.
    pub fn wait_for_any<'a>(children: impl Iterator<Item = &'a Self>, limit: Duration) {
        let mut pipes = Vec::new();
        for child in children {
            pipes.push(libc::pollfd { fd: child.output.as_raw_fd(), events: libc::POLLIN, revents: 0 });
            if !child.unsent.is_empty() {
                pipes.push(libc::pollfd { fd: child.input.as_raw_fd(), events: libc::POLLOUT, revents: 0 });
            }
        }
        // SAFETY: the pointer and the length are those of `pipes`.
        unsafe { libc::poll(pipes.as_mut_ptr(), pipes.len() as libc::nfds_t, limit.as_millis() as i32 + 1) };
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // The whole group goes, since a solver may be a script around the real one.
        _ = unmaze_child::end(&mut self.process);
    }
}
