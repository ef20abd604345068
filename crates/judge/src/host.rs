//! Keeps a tree-sitter grammar in a process of its own, since its scanner is C that may crash or loop.
//!
//! A message is its length in four bytes, and then its bytes. The host first sends why it cannot load the library, or nothing.
//! To each input it answers with whether that is accepted, and then the boundaries, all in four bytes each.

use crate::{Failure, Verdict, library::Library};
use std::{
    io::{self, ErrorKind, Read, Write},
    os::{
        fd::{AsFd, OwnedFd},
        unix::net::UnixStream,
    },
    path::Path,
    process::{Child, Command, Stdio},
    time::Duration,
};
use unmaze_child::Leading;

/// The hidden command of unmaze that calls [`serve`].
pub const HOST_COMMAND: &str = "parser-host";
const PATIENCE: Duration = Duration::from_millis(20);
const MAX_MESSAGE_BYTES: usize = 256 << 20;

pub struct Host {
    child: Child,
    socket: UnixStream,
}

impl Host {
    /// The error says what is wrong with the library.
    pub fn start(library: &Path, is_late: impl Fn() -> bool) -> Result<Self, String> {
        let start = || {
            let (socket, theirs) = UnixStream::pair()?;
            socket.set_read_timeout(Some(PATIENCE))?;
            let mut command = Command::new("/proc/self/exe");
            command.args([HOST_COMMAND, "--"]).arg(library).stdin(OwnedFd::from(theirs));
            let child = unmaze_child::spawn(command.stdout(Stdio::null()).stderr(Stdio::null()), Leading::Group)?;
            io::Result::Ok(Self { child, socket })
        };
        let host = start().map_err(|cause| format!("no process can be started for it: {cause}"))?;
        match receive(&host.socket, is_late) {
            Ok(complaint) if complaint.is_empty() => Ok(host),
            Ok(complaint) => Err(String::from_utf8_lossy(&complaint).into()),
            Err(failure) => Err(format!("on being loaded it {failure}")),
        }
    }

    pub fn parse(&mut self, input: &[u8], is_late: impl Fn() -> bool) -> Result<Verdict, Failure> {
        send(&self.socket, input).map_err(|_| Failure::Died)?;
        let answer = receive(&self.socket, is_late)?;
        let mut numbers = answer.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes) as usize);
        Ok(Verdict { is_accepted: numbers.next() == Some(1), boundaries: Some(numbers.collect()) })
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        _ = unmaze_child::end(&mut self.child);
    }
}

/// Answers on the socket that is standard input, until that closes.
pub fn serve(library: &Path) -> io::Result<()> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut library = match Library::open(library) {
        Ok(library) => send(&socket, b"").map(|()| library)?,
        Err(complaint) => return send(&socket, complaint.as_bytes()),
    };
    while let Some(verdict) = receive(&socket, || false).ok().and_then(|input| library.parse(&input)) {
        let numbers = [verdict.is_accepted.into()].into_iter().chain(verdict.boundaries.into_iter().flatten());
        send(&socket, &numbers.flat_map(|number| (number as u32).to_le_bytes()).collect::<Vec<_>>())?;
    }
    Ok(())
}

fn send(mut socket: &UnixStream, message: &[u8]) -> io::Result<()> {
    socket.write_all(&[&(message.len() as u32).to_le_bytes(), message].concat())
}

fn receive(mut socket: &UnixStream, is_late: impl Fn() -> bool) -> Result<Vec<u8>, Failure> {
    let mut fill = |mut rest: &mut [u8]| {
        while !rest.is_empty() {
            match socket.read(rest).map_err(|error| error.kind()) {
                Ok(count @ 1..) => rest = &mut rest[count..],
                Err(ErrorKind::WouldBlock | ErrorKind::Interrupted) if is_late() => return Err(Failure::Late),
                Err(ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                _ => return Err(Failure::Died),
            }
        }
        Ok(())
    };
    let mut length = [0; 4];
    fill(&mut length)?;
    let mut message = vec![0; (u32::from_le_bytes(length) as usize).min(MAX_MESSAGE_BYTES)];
    fill(&mut message).map(|()| message)
}
