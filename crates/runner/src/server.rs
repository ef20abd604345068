//! One fork server's process: starting it, talking to it, and ending it.

use crate::{RunnerError, Scrutiny, Stop, Target, confinement, memory::Memory, signal_name};
use std::{
    io::{self, PipeReader, Read},
    os::{
        fd::{AsRawFd, FromRawFd, OwnedFd},
        unix::process::{CommandExt, ExitStatusExt},
    },
    path::Path,
    process::{Child, Stdio},
    time::{Duration, Instant},
};
use unmaze_abi::control::{CAPTURE_FD, Greeting, MEMORY_FD, Reply, Request, SERVE_VARIABLE, SOCKET_FD};

/// How long a program may take to start.
const STARTUP_LIMIT: Duration = Duration::from_secs(600);
/// How soon a raised stop is noticed.
const POLL_MILLIS: i32 = 20;
/// How long a server gets to end its children before its whole group is killed.
const FAREWELL_MILLIS: i32 = 300;
/// The end of a child's standard error is kept, up to this many bytes.
const CAPTURE_BYTES: usize = 1 << 16;

pub struct Server {
    process: Child,
    is_reaped: bool,
    socket: OwnedFd,
    capture: PipeReader,
    /// What came through `capture` since the last request.
    pub captured: Vec<u8>,
    pub greeting: Greeting,
}

/// Why no message came.
pub enum Silence {
    Stopped,
    Dead,
    Late,
}

fn socket_pair() -> io::Result<[OwnedFd; 2]> {
    let mut ends = [0; 2];
    // SAFETY: `ends` has room for the two descriptors.
    if unsafe { libc::socketpair(libc::AF_UNIX, libc::SOCK_SEQPACKET | libc::SOCK_CLOEXEC, 0, ends.as_mut_ptr()) } < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: both are new, and ours alone.
    Ok(ends.map(|end| unsafe { OwnedFd::from_raw_fd(end) }))
}

/// Runs between `fork` and `exec`, so it calls only what is safe there.
pub(crate) fn set_up_child<const N: usize>(descriptors: [(i32, i32); N]) -> io::Result<()> {
    const ABOVE_OURS: i32 = CAPTURE_FD + 16;
    // A `core_pattern` that is a pipe ignores this limit unless it is exactly 1, which fits no file either.
    let [none, too_small] = [0, 1].map(|bytes| libc::rlimit { rlim_cur: bytes, rlim_max: bytes });
    // SAFETY: plain system calls, on descriptors that the parent keeps open until `exec`.
    unsafe {
        // In two steps, since one of them may have the number that another must get.
        let moved = descriptors.map(|(from, to)| (libc::fcntl(from, libc::F_DUPFD_CLOEXEC, ABOVE_OURS), to));
        if moved.iter().any(|&(from, to)| libc::dup2(from, to) < 0) {
            return Err(io::Error::last_os_error());
        }
        // A session of its own keeps the terminal's signals and input away from it.
        libc::setsid();
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        if libc::setrlimit(libc::RLIMIT_CORE, &too_small) < 0 {
            libc::setrlimit(libc::RLIMIT_CORE, &none);
        }
        // The same addresses in every server make runs repeatable. It may be forbidden, at no harm.
        libc::personality(libc::ADDR_NO_RANDOMIZE as libc::c_ulong);
    }
    Ok(())
}

/// Adds what a pipe holds to `captured`, of which only the end is kept. Returns whether the pipe is still open.
pub(crate) fn drain(pipe: &mut PipeReader, captured: &mut Vec<u8>) -> bool {
    let mut buffer = vec![0; CAPTURE_BYTES];
    let length = match pipe.read(&mut buffer) {
        Ok(0) => return false,
        Ok(length) => length,
        Err(_) => 0,
    };
    captured.extend_from_slice(&buffer[..length]);
    captured.drain(..captured.len().saturating_sub(CAPTURE_BYTES));
    true
}

impl Server {
    /// Starts the target and waits until it is ready.
    pub fn start(
        target: &Target,
        memory: &Memory,
        input: &Path,
        scrutiny: Scrutiny,
        stop: &Stop,
    ) -> Result<Self, RunnerError> {
        let mut server = Self::spawn(target, memory, input, scrutiny, false)?;
        let program = target.program().to_owned();
        match server.receive::<Greeting>(STARTUP_LIMIT, stop) {
            Ok(greeting) if greeting.version == unmaze_abi::VERSION => {
                server.greeting = greeting;
                Ok(server)
            }
            Ok(_) => Err(RunnerError::OtherVersion(program)),
            Err(Silence::Stopped) => Err(RunnerError::Stopped),
            Err(Silence::Late) => Err(RunnerError::NeverReady { program, seconds: STARTUP_LIMIT.as_secs() }),
            Err(Silence::Dead) => {
                let how = server.how_it_ended();
                // Once more, to hear what it says.
                let mut again = Self::spawn(target, memory, input, scrutiny, true)?;
                _ = again.receive::<Greeting>(Duration::from_secs(3), stop);
                let text = String::from_utf8_lossy(&again.captured).into_owned();
                let lines: Vec<&str> = text.lines().collect();
                Err(RunnerError::EndedAtStart {
                    program,
                    how,
                    output: lines[lines.len().saturating_sub(12)..].join("\n"),
                })
            }
        }
    }

    fn spawn(
        target: &Target,
        memory: &Memory,
        input: &Path,
        scrutiny: Scrutiny,
        hears_startup: bool,
    ) -> Result<Self, RunnerError> {
        let failed = || RunnerError::system("make a channel to the target");
        let [socket, far_socket] = socket_pair().map_err(failed())?;
        let (capture, far_capture) = io::pipe().map_err(failed())?;
        // SAFETY: a plain call on an open descriptor.
        unsafe { libc::fcntl(capture.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK) };
        let stderr = if hears_startup { far_capture.try_clone().map_err(failed())?.into() } else { Stdio::null() };
        let descriptors = [
            (far_socket.as_raw_fd(), SOCKET_FD),
            (memory.descriptor(), MEMORY_FD),
            (far_capture.as_raw_fd(), CAPTURE_FD),
        ];
        let mut command = target.command(scrutiny);
        command.args(target.arguments_for(input));
        command
            .env(&*SERVE_VARIABLE.to_string_lossy(), input)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(stderr);
        let scratch = input.parent().filter(|_| target.is_confined());
        let rules = scratch.map(confinement::rules).transpose()?;
        command.envs(scratch.map(|scratch| ("TMPDIR", scratch)));
        let raw_rules = rules.as_ref().map(AsRawFd::as_raw_fd);
        // SAFETY: both functions make only system calls.
        unsafe {
            command
                .pre_exec(move || raw_rules.map_or(Ok(()), confinement::enter).and_then(|()| set_up_child(descriptors)))
        };
        let process = command
            .spawn()
            .map_err(|source| RunnerError::CannotStart { program: target.program().to_owned(), source })?;
        Ok(Self { process, is_reaped: false, socket, capture, captured: Vec::new(), greeting: Greeting::default() })
    }

    pub fn ask(&mut self, request: &Request, patience: Duration, stop: &Stop) -> Result<Reply, Silence> {
        self.captured.clear();
        // SAFETY: the pointer and the size are those of `request`.
        let sent = unsafe {
            libc::send(self.socket.as_raw_fd(), (&raw const *request).cast(), size_of::<Request>(), libc::MSG_NOSIGNAL)
        };
        if sent < 0 { Err(Silence::Dead) } else { self.receive(patience, stop) }
    }

    /// `T` is one of the protocol's messages, which are plain integers.
    fn receive<T: Default>(&mut self, patience: Duration, stop: &Stop) -> Result<T, Silence> {
        let (mut waited, mut looked) = (Duration::ZERO, Instant::now());
        let mut watched = [self.socket.as_raw_fd(), self.capture.as_raw_fd()].map(|fd| libc::pollfd {
            fd,
            events: libc::POLLIN,
            revents: 0,
        });
        loop {
            // SAFETY: the pointer and the count are those of `watched`.
            let ready = unsafe { libc::poll(watched.as_mut_ptr(), 2, POLL_MILLIS) };
            if ready > 0 && watched[1].revents != 0 && !drain(&mut self.capture, &mut self.captured) {
                watched[1].fd = -1;
            }
            if ready > 0 && watched[0].revents != 0 {
                let mut message = T::default();
                // SAFETY: the pointer and the size are those of `message`, of which any bytes are valid.
                let length =
                    unsafe { libc::recv(self.socket.as_raw_fd(), (&raw mut message).cast(), size_of::<T>(), 0) };
                return if length == size_of::<T>() as isize { Ok(message) } else { Err(Silence::Dead) };
            }
            if stop.is_raised() {
                return Err(Silence::Stopped);
            }
            // Time in which we did not run ourselves is not held against the target.
            let now = Instant::now();
            waited += (now - looked).min(Duration::from_millis(2 * POLL_MILLIS as u64));
            looked = now;
            if waited > patience {
                return Err(Silence::Late);
            }
        }
    }

    fn how_it_ended(&mut self) -> String {
        self.kill_group();
        self.is_reaped = true;
        match self.process.wait().map(|status| (status.code(), status.signal())) {
            Ok((Some(code), _)) => format!("exited with status {code}"),
            Ok((_, Some(libc::SIGKILL))) | Ok((_, None)) | Err(_) => "closed its descriptors or was killed".into(),
            Ok((_, Some(signal))) => format!("died of {}", signal_name(signal)),
        }
    }

    /// Only before the process is reaped, since its number could be another's afterwards.
    fn kill_group(&mut self) {
        // SAFETY: a plain system call.
        unsafe { libc::killpg(self.process.id() as i32, libc::SIGKILL) };
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let socket = self.socket.as_raw_fd();
        if self.greeting.version != 0 {
            let mut closed = libc::pollfd { fd: socket, events: libc::POLLRDHUP, revents: 0 };
            // SAFETY: plain calls on an open descriptor, and on one live `pollfd`.
            unsafe {
                libc::shutdown(socket, libc::SHUT_WR);
                libc::poll(&mut closed, 1, FAREWELL_MILLIS);
            }
        }
        if !self.is_reaped {
            self.kill_group();
            _ = self.process.wait();
        }
    }
}
