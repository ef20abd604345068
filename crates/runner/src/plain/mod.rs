//! Runs a program that has no runtime: a process for each input, with a preloaded library that records its stack.

mod records;

use crate::{
    Crash, Diagnose, Diagnosis, Limits, Outcome, RunnerError, Scrutiny, Stop, Target, confinement,
    scratch::Scratch,
    server::{drain, set_up_child},
};
use std::{
    env,
    ffi::OsString,
    fs::{self, File},
    io::{self, PipeReader, Read, Seek, Write},
    os::{
        fd::{AsRawFd, FromRawFd},
        unix::process::{CommandExt, ExitStatusExt},
    },
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};
use unmaze_abi::control::{CAPTURE_FD, MEMORY_FD, PAGE_BYTES, SAMPLE_SIGNAL, STACK_SAMPLES};
use unmaze_case::Invocation;

const RECORDER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/recorder.so"));
const MAX_RECORD_BYTES: u64 = 4 << 20;
const TICK_MILLIS: i32 = 5;
const SHORT_PAUSE: Duration = Duration::from_micros(200);
const MOST_SAMPLING_TIME: Duration = Duration::from_millis(500);
/// How the dynamic loader gives up. Taken for the program's own ending, that would let every input pass.
const LOADER_STATUS: i32 = 127;
const LOADER_PHRASES: [&str; 2] = [": error while loading shared libraries: ", ": symbol lookup error: "];

pub struct PlainRunner {
    target: Arc<Target>,
    stop: Stop,
    scratch: Scratch,
    invocation: Invocation,
    recorder: File,
    /// Whether it runs the files that its arguments name, as a program with libFuzzer's `main` does.
    is_harness: bool,
    has_leak_sanitizer: bool,
}

/// A process that is ended with its group, however its run is left.
struct Process {
    child: Child,
    stderr: PipeReader,
    captured: Vec<u8>,
    records: File,
    is_reaped: bool,
}

fn memory_file() -> io::Result<File> {
    // SAFETY: the name is a C string.
    match unsafe { libc::memfd_create(c"unmaze".as_ptr(), libc::MFD_CLOEXEC) } {
        ..0 => Err(io::Error::last_os_error()),
        // SAFETY: the descriptor is new, and ours alone.
        descriptor => Ok(unsafe { File::from_raw_fd(descriptor) }),
    }
}

fn loaders_complaint(output: &[u8]) -> Option<String> {
    let text = String::from_utf8_lossy(output);
    text.lines().next().filter(|line| LOADER_PHRASES.iter().any(|phrase| line.contains(phrase))).map(String::from)
}

impl PlainRunner {
    pub fn new(
        target: &Arc<Target>,
        stop: Stop,
        is_harness: bool,
        has_leak_sanitizer: bool,
    ) -> Result<Self, RunnerError> {
        let recorder = memory_file().and_then(|mut file| file.write_all(RECORDER).map(|()| file));
        Ok(Self {
            target: target.clone(),
            stop,
            scratch: Scratch::new(target.is_confined(), &target.input_name())?,
            invocation: Invocation::default(),
            recorder: recorder.map_err(RunnerError::system("make a file in memory"))?,
            is_harness,
            has_leak_sanitizer,
        })
    }

    /// Returns the paths of the earlier inputs.
    fn write_inputs(&self, earlier: &[&[u8]], input: &[u8]) -> io::Result<Vec<PathBuf>> {
        self.scratch.tidy();
        let write = |path: PathBuf, bytes: &[u8]| {
            // The last run may have left a link there.
            _ = fs::remove_file(&path);
            File::create_new(&path)?.write_all(bytes).map(|()| path)
        };
        write(self.scratch.input.clone(), input)?;
        let numbered = earlier.iter().enumerate().filter(|_| self.is_harness);
        numbered.map(|(number, bytes)| write(self.scratch.input.with_file_name(number.to_string()), bytes)).collect()
    }

    fn spawn(&self, earlier: &[PathBuf], scrutiny: Scrutiny) -> Result<Process, RunnerError> {
        let (target, input) = (&self.target, &self.scratch.input);
        let failed = || RunnerError::system("make a channel to the target");
        let ((stderr, far_stderr), records) = (io::pipe().map_err(failed())?, memory_file().map_err(failed())?);
        // SAFETY: a plain call on an open descriptor.
        unsafe { libc::fcntl(stderr.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK) };
        let stdin = if target.takes_path() { Stdio::null() } else { File::open(input).map_err(failed())?.into() };
        let mut preloaded = env::var_os("LD_PRELOAD").unwrap_or_default();
        preloaded.push(OsString::from(format!(" /proc/self/fd/{MEMORY_FD}")));

        let mut command: Command = target.command(scrutiny);
        command.args(target.arguments_alone(earlier, input, &self.invocation, self.is_harness));
        command.envs(self.invocation.variables()).env("LD_PRELOAD", preloaded);
        command.stdin(stdin).stdout(Stdio::null()).stderr(far_stderr);
        let scratch = input.parent().filter(|_| target.is_confined());
        let rules = scratch.map(confinement::rules).transpose()?;
        command.envs(scratch.map(|scratch| ("TMPDIR", scratch)));
        let raw_rules = rules.as_ref().map(AsRawFd::as_raw_fd);
        let descriptors = [(self.recorder.as_raw_fd(), MEMORY_FD), (records.as_raw_fd(), CAPTURE_FD)];
        // SAFETY: both functions make only system calls.
        unsafe {
            command
                .pre_exec(move || raw_rules.map_or(Ok(()), confinement::enter).and_then(|()| set_up_child(descriptors)))
        };
        let child = command
            .spawn()
            .map_err(|source| RunnerError::CannotStart { program: target.program().to_owned(), source })?;
        Ok(Process { child, stderr, captured: Vec::new(), records, is_reaped: false })
    }

    /// Waits until the process ends, or gives the limit that it has passed.
    fn watch(&self, process: &mut Process, limits: &Limits) -> Result<Option<Outcome>, RunnerError> {
        let (started, mut is_open) = (Instant::now(), true);
        while !process.has_ended() {
            if is_open {
                let mut watched = libc::pollfd { fd: process.stderr.as_raw_fd(), events: libc::POLLIN, revents: 0 };
                // SAFETY: one live `pollfd`.
                let is_ready = unsafe { libc::poll(&mut watched, 1, TICK_MILLIS) } > 0;
                is_open = !is_ready || drain(&mut process.stderr, &mut process.captured);
            } else {
                thread::sleep(SHORT_PAUSE);
            }
            if self.stop.is_raised() {
                return Err(RunnerError::Stopped);
            } else if process.resident_bytes() > limits.memory {
                return Ok(Some(Outcome::OutOfMemory));
            } else if started.elapsed() > limits.timeout && !process.has_ended() {
                return Ok(Some(Outcome::TimedOut));
            }
        }
        Ok(None)
    }
}

impl Diagnose for PlainRunner {
    fn set_invocation(&mut self, invocation: &Invocation) {
        self.invocation.clone_from(invocation);
    }

    fn diagnose_after(
        &mut self,
        earlier: &[&[u8]],
        input: &[u8],
        limits: &Limits,
        scrutiny: Scrutiny,
    ) -> Result<Diagnosis, RunnerError> {
        if self.invocation.changes_command() && !self.scratch.is_confined {
            self.target.confine();
            self.scratch = Scratch::new(true, &self.target.input_name())?;
        }
        let earlier = self.write_inputs(earlier, input).map_err(RunnerError::system("give the target its input"))?;
        let (started, mut process) = (Instant::now(), self.spawn(&earlier, scrutiny)?);
        let (passed_limit, duration) = (self.watch(&mut process, limits)?, started.elapsed());
        if passed_limit.is_some() {
            process.sample_stacks();
        }
        let (ending, mut records) = (process.end(), Vec::new());
        drain(&mut process.stderr, &mut process.captured);
        _ = process.records.rewind().and_then(|()| (&process.records).take(MAX_RECORD_BYTES).read_to_end(&mut records));
        let (samples, mut crashes): (Vec<_>, Vec<_>) =
            records::read(&records, &self.target).into_iter().partition(|record| record.signal == SAMPLE_SIGNAL);
        if ending == Ok(LOADER_STATUS)
            && let Some(line) = loaders_complaint(&process.captured)
        {
            let (program, how) = (self.target.program().into(), "could not be loaded".into());
            return Err(RunnerError::EndedAtStart { program, how, output: line });
        }
        let outcome = passed_limit.unwrap_or_else(|| match ending {
            Ok(status) => Outcome::Exited(status),
            Err(signal) => {
                let recorded = crashes.pop().filter(|crash| crash.signal == signal);
                Outcome::Crashed(Box::new(recorded.unwrap_or(Crash { signal, ..Crash::default() })))
            }
        });
        Ok(Diagnosis {
            outcome,
            duration,
            stderr: std::mem::take(&mut process.captured),
            stacks: samples.into_iter().map(|sample| sample.frames).collect(),
            may_leak: self.has_leak_sanitizer,
            ..Diagnosis::default()
        })
    }
}

impl Process {
    /// It is not reaped, so that its number stays its group's.
    fn has_ended(&self) -> bool {
        // SAFETY: zeros are a value of the structure, which the call fills.
        unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
            libc::waitid(libc::P_PID, self.child.id(), &mut info, options) != 0 || info.si_pid() != 0
        }
    }

    /// Less those of files.
    fn resident_bytes(&self) -> u64 {
        let text = fs::read_to_string(format!("/proc/{}/statm", self.child.id())).unwrap_or_default();
        let pages = |index| text.split(' ').nth(index).and_then(|word| word.parse::<u64>().ok()).unwrap_or(0);
        pages(1).saturating_sub(pages(2)) * PAGE_BYTES as u64
    }

    fn sample_stacks(&mut self) {
        let deadline = Instant::now() + MOST_SAMPLING_TIME;
        let recorded = || self.records.metadata().map_or(0, |facts| facts.len());
        for _ in 0..STACK_SAMPLES {
            let before = recorded();
            // SAFETY: a plain system call, for a child that has not been reaped.
            unsafe { libc::kill(self.child.id() as i32, SAMPLE_SIGNAL) };
            while recorded() == before {
                if Instant::now() > deadline || self.has_ended() {
                    return;
                }
                thread::sleep(SHORT_PAUSE);
            }
            thread::sleep(SHORT_PAUSE);
        }
    }

    /// Kills what is left of its group, and gives its exit status, or else the signal that ended it.
    fn end(&mut self) -> Result<i32, i32> {
        if !std::mem::replace(&mut self.is_reaped, true) {
            // SAFETY: a plain system call, for a child that has not been reaped.
            unsafe { libc::killpg(self.child.id() as i32, libc::SIGKILL) };
        }
        let status = self.child.wait().map_err(|_| libc::SIGKILL)?;
        status.code().ok_or(status.signal().unwrap_or(libc::SIGKILL))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.end();
    }
}
