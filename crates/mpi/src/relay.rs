//! The program `unmaze-mpi`: passes packets between MPI and the rank whose socket is its standard input.

use crate::{
    MAX_GATHERED_BYTES,
    frame::{Frame, Kind, VERSION},
    library::{Mpi, Request},
};
use std::{
    collections::{BTreeMap, VecDeque},
    io::{self, Write},
    os::{
        fd::{AsFd, AsRawFd},
        unix::net::UnixStream,
    },
    process::ExitCode,
    thread,
    time::{Duration, Instant},
};

/// MPI cannot wake a sleeper, so it is polled: often for a while after traffic, and seldom otherwise.
const BUSY_PAUSE: Duration = Duration::from_millis(2);
const QUIET_PAUSE: Duration = Duration::from_millis(6);
const BUSY_TIME: Duration = Duration::from_millis(5);
/// A look that finds nothing reads the network, and only the next finds what that has brought.
const LOOKS: usize = 2;

struct Relay {
    mpi: Mpi,
    socket: UnixStream,
    /// By receiver. Only the oldest of each is tested, so those for a stalled rank cost nothing.
    sending: BTreeMap<u32, VecDeque<Request>>,
    receiving: Vec<(u32, Request)>,
}

pub fn main() -> ExitCode {
    let socket = io::stdin().as_fd().try_clone_to_owned().map(UnixStream::from);
    let Ok(mut socket) = socket.and_then(|socket| socket.local_addr().map(|_| socket)) else {
        eprintln!("error: unmaze-mpi is started by unmaze; run `mpirun -np N unmaze fuzz --mpi ...`");
        return ExitCode::from(2);
    };
    // SAFETY: neither call touches memory. A signal to the whole job must leave the ranks their way to end together.
    unsafe {
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
            libc::signal(signal, libc::SIG_IGN);
        }
    }
    let done = match Mpi::start() {
        Ok(mpi) => Relay { mpi, socket, sending: BTreeMap::new(), receiving: Vec::new() }.serve(),
        Err(cause) => Frame { kind: Kind::NoLibrary, numbers: [0; 2], bytes: cause.into() }.write(&mut socket),
    };
    ExitCode::from(if done.is_ok() { 0 } else { 2 })
}

impl Relay {
    /// An error means that the rank has died, which the launcher sees by itself.
    fn serve(mut self) -> io::Result<()> {
        Frame { kind: Kind::Joined, numbers: [self.mpi.rank, self.mpi.ranks], bytes: VERSION.into() }
            .write(&mut self.socket)?;
        let (mut last_traffic, mut slowness) = (Instant::now(), 1);
        loop {
            let is_busy = last_traffic.elapsed() < BUSY_TIME || !self.receiving.is_empty();
            let mut wait = slowness * if is_busy { BUSY_PAUSE } else { QUIET_PAUSE };
            while self.has_frame(std::mem::take(&mut wait)) {
                last_traffic = Instant::now();
                match Frame::read(&mut self.socket)? {
                    Frame { kind: Kind::Packet, numbers: [to, _], bytes } if to < self.mpi.ranks => {
                        self.sending.entry(to).or_default().push_back(self.mpi.send(to, bytes))
                    }
                    Frame { kind: Kind::Gather, bytes, .. } => self.gather(bytes)?,
                    Frame { kind: Kind::SlowDown, numbers: [factor, _], .. } => slowness = factor,
                    Frame { kind: Kind::Close, numbers: [status, millis], .. } => {
                        self.close(status, (millis < u32::MAX).then(|| Duration::from_millis(millis.into())));
                        return Ok(());
                    }
                    _ => return Err(io::ErrorKind::InvalidData.into()),
                }
            }
            let mut burst = Vec::new();
            for (from, bytes) in self.make_progress() {
                last_traffic = Instant::now();
                Frame { kind: Kind::Packet, numbers: [from, 0], bytes }.write(&mut burst)?;
            }
            self.socket.write_all(&burst)?;
        }
    }

    fn has_frame(&self, wait: Duration) -> bool {
        let mut watched = libc::pollfd { fd: self.socket.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: it is given one record.
        unsafe { libc::poll(&mut watched, 1, wait.as_millis() as i32) > 0 }
    }

    /// Returns the packets that have come in whole.
    fn make_progress(&mut self) -> Vec<(u32, Vec<u8>)> {
        let (mpi, mut packets) = (&self.mpi, Vec::new());
        self.sending.retain(|_, requests| {
            while requests.pop_front_if(|request| mpi.result(request).is_some()).is_some() {}
            !requests.is_empty()
        });
        for _ in 0..LOOKS {
            self.receiving.extend(std::iter::from_fn(|| mpi.receive()));
        }
        self.receiving.retain_mut(|(from, request)| mpi.result(request).map(|it| packets.push((*from, it))).is_none());
        packets
    }

    /// Each part travels in a block of fixed size, after its length.
    fn gather(&mut self, mut part: Vec<u8>) -> io::Result<()> {
        let length = (part.len().min(MAX_GATHERED_BYTES) as u16).to_le_bytes();
        part.resize(MAX_GATHERED_BYTES, 0);
        let mut request = self.mpi.gather([&length[..], &part].concat());
        let all = loop {
            match self.mpi.result(&mut request) {
                Some(all) => break all,
                None => thread::sleep(BUSY_PAUSE),
            }
        };
        all.chunks(length.len() + MAX_GATHERED_BYTES).try_for_each(|block| {
            let length = usize::from(u16::from_le_bytes([block[0], block[1]])).min(MAX_GATHERED_BYTES);
            Frame { kind: Kind::Gather, numbers: [0; 2], bytes: block[2..][..length].into() }.write(&mut self.socket)
        })
    }

    /// MPI would wait for a stalled rank for ever, so it is finished only once all ranks are known to be here.
    fn close(mut self, status: u32, patience: Option<Duration>) {
        let (started, mut meeting) = (Instant::now(), None);
        while patience.is_none_or(|patience| started.elapsed() < patience) {
            self.make_progress();
            if self.sending.is_empty()
                && self.mpi.result(meeting.get_or_insert_with(|| self.mpi.gather(vec![0]))).is_some()
            {
                return self.mpi.finish();
            }
            thread::sleep(BUSY_PAUSE);
        }
        self.mpi.abort(status);
    }
}
