//! A rank's end of the socket to its relay. Two threads serve it, so that nothing else ever waits for the relay.

use crate::{
    MpiError,
    frame::{Frame, Kind, VERSION},
};
use std::{
    env,
    io::{self, BufReader, BufWriter, Write},
    os::{fd::OwnedFd, unix::net::UnixStream},
    process::{Child, Command},
    sync::mpsc::{self, Receiver, RecvTimeoutError, Sender},
    thread,
    time::Duration,
};
use unmaze_cluster::{Rank, Transport};

/// Of a rank's part in [`Link::gather`], this much arrives.
pub const MAX_GATHERED_BYTES: usize = 2046;
const RELAY: &str = "unmaze-mpi";
/// How the variables start by which a launcher makes a process one of its ranks.
const LAUNCHERS_VARIABLES: [&str; 5] = ["OMPI_", "ORTE_", "OPAL_", "PMIX_", "PMI_"];
/// Where ranks outnumber cores, Open MPI would give the CPU away in each call. The relay sleeps between its rounds anyway.
const YIELDING: &str = "OMPI_MCA_mpi_yield_when_idle";
const BURST_BYTES: usize = 64 << 10;
/// A relay that has been told to give up gets this much longer to do it.
const GRACE: Duration = Duration::from_secs(2);

pub struct Link {
    pub rank: Rank,
    pub ranks: u32,
    relay: Child,
    outgoing: Sender<Frame>,
    gathered: Receiver<Vec<u8>>,
}

/// The packets of a link.
pub struct Port {
    outgoing: Sender<Frame>,
    incoming: Receiver<(Rank, Vec<u8>)>,
}

impl Link {
    /// Joins the job, and hides it from the programs that this process starts later. Without a launcher there is one rank.
    ///
    /// # Safety
    ///
    /// It changes the environment, so there must be no other thread yet.
    pub unsafe fn open() -> Result<(Self, Port), MpiError> {
        let path = env::current_exe().map_or_else(|_| RELAY.into(), |own| own.with_file_name(RELAY));
        let start = || {
            let (ours, theirs) = UnixStream::pair()?;
            let relay =
                Command::new(&path).env(YIELDING, "0").stdin(OwnedFd::from(theirs)).stdout(io::stderr()).spawn()?;
            Ok((relay, BufReader::new(ours.try_clone()?), ours))
        };
        let (relay, mut reader, writer) = start().map_err(|cause| MpiError::NoRelay(path.clone(), cause))?;
        for (name, _) in env::vars_os() {
            if LAUNCHERS_VARIABLES.iter().any(|start| name.as_encoded_bytes().starts_with(start.as_bytes())) {
                // SAFETY: the caller has seen to that.
                unsafe { env::remove_var(name) };
            }
        }
        let [rank, ranks] = match Frame::read(&mut reader).map_err(|_| MpiError::Broken)? {
            Frame { kind: Kind::Joined, numbers, bytes } if bytes == VERSION.as_bytes() => numbers,
            Frame { kind: Kind::NoLibrary, bytes, .. } => {
                return Err(MpiError::NoLibrary(String::from_utf8_lossy(&bytes).into()));
            }
            _ => return Err(MpiError::OtherRelay(path)),
        };
        let ((outgoing, frames), (packets, incoming), (parts, gathered)) =
            (mpsc::channel::<Frame>(), mpsc::channel(), mpsc::channel());
        thread::spawn(move || write_in_bursts(&frames, writer));
        thread::spawn(move || {
            while let Ok(Frame { kind, numbers: [from, _], bytes }) = Frame::read(&mut reader) {
                _ = if kind == Kind::Gather { parts.send(bytes).ok() } else { packets.send((Rank(from), bytes)).ok() };
            }
        });
        let port = Port { outgoing: outgoing.clone(), incoming };
        Ok((Self { rank: Rank(rank), ranks, relay, outgoing, gathered }, port))
    }

    /// Waits until each rank has given its part, and returns them in order.
    pub fn gather(&self, part: Vec<u8>) -> Result<Vec<Vec<u8>>, MpiError> {
        self.outgoing.send(Frame { kind: Kind::Gather, numbers: [0; 2], bytes: part }).map_err(|_| MpiError::Broken)?;
        (0..self.ranks).map(|_| self.gathered.recv().map_err(|_| MpiError::Broken)).collect()
    }

    /// Has the relay look for packets `factor` times less often.
    pub fn slow_down(&self, factor: u32) {
        _ = self.outgoing.send(Frame { kind: Kind::SlowDown, numbers: [factor, 0], bytes: Vec::new() });
    }

    /// Leaves the job together with all others. If they have not come within `patience`, it ends them, with `status`.
    pub fn close(mut self, status: u8, patience: Option<Duration>) {
        let millis = patience.map_or(u32::MAX, |patience| patience.as_millis() as u32);
        _ = self.outgoing.send(Frame { kind: Kind::Close, numbers: [status.into(), millis], bytes: Vec::new() });
        // Nothing more is gathered, so this returns when the relay has gone.
        let ended = self.gathered.recv_timeout(patience.map_or(Duration::MAX, |patience| patience + GRACE));
        if ended != Err(RecvTimeoutError::Disconnected) {
            _ = self.relay.kill();
        }
        _ = self.relay.wait();
    }
}

/// Frames that wait together wake the relay once.
fn write_in_bursts(frames: &Receiver<Frame>, socket: UnixStream) -> io::Result<()> {
    let mut writer = BufWriter::with_capacity(BURST_BYTES, socket);
    for first in frames {
        [first].into_iter().chain(frames.try_iter()).try_for_each(|frame| frame.write(&mut writer))?;
        writer.flush()?;
    }
    Ok(())
}

impl Transport for Port {
    fn send(&mut self, to: Rank, packet: Vec<u8>) {
        // If the relay has gone, the next `receive` says so.
        _ = self.outgoing.send(Frame { kind: Kind::Packet, numbers: [to.0, 0], bytes: packet });
    }

    fn receive(&mut self, wait: Duration) -> io::Result<Option<(Rank, Vec<u8>)>> {
        match self.incoming.recv_timeout(wait) {
            Ok(packet) => Ok(Some(packet)),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => Err(io::Error::other(format!("{RELAY} has ended"))),
        }
    }
}
