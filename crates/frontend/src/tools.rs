//! Runs clang within a deadline, and keeps what it has lowered.

use crate::FrontendError;
use std::{
    fs,
    io::Read,
    os::fd::AsRawFd,
    process::{Command, Stdio},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
    time::Instant,
};
use tempfile::NamedTempFile;
use unmaze_ir::{Module, variable};
use unmaze_toolchain::{Cache, Clang};

/// So much of what clang says is kept.
const MAX_MESSAGE_BYTES: usize = 16 << 10;

pub struct Tools {
    pub cache: Cache,
    pub clang: Clang,
    deadline: Option<Instant>,
}

impl Tools {
    pub fn new(deadline: Option<Instant>) -> Result<Self, FrontendError> {
        let cache = Cache::open()?;
        Ok(Self { clang: Clang::find(&cache)?, cache, deadline })
    }

    pub fn command(&self) -> Command {
        let mut clang = Command::new(&self.clang.path);
        clang.args(["-Qunused-arguments", "-w", "-fno-crash-diagnostics"]);
        clang
    }

    /// `task` completes "clang cannot".
    pub fn run(&self, clang: &mut Command, task: &str) -> Result<(), FrontendError> {
        let spawned = clang.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn();
        let mut child = spawned.map_err(|error| self.clang.failure(error))?;
        let (mut messages, mut buffer) = (Vec::<u8>::new(), [0; 4096]);
        while let Some(pipe) = &mut child.stderr {
            let left = self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            if left.is_some_and(|left| left.is_zero()) {
                _ = child.kill().and_then(|()| child.wait());
                return Err(FrontendError::OutOfTime);
            }
            let mut watched = libc::pollfd { fd: pipe.as_raw_fd(), events: libc::POLLIN, revents: 0 };
            let millis = left.map_or(-1, |left| i32::try_from(left.as_millis() + 1).unwrap_or(i32::MAX));
            // SAFETY: one live `pollfd`.
            if unsafe { libc::poll(&mut watched, 1, millis) } > 0 {
                match pipe.read(&mut buffer) {
                    Ok(length @ 1..) => messages.extend(&buffer[..length.min(MAX_MESSAGE_BYTES - messages.len())]),
                    _ => break,
                }
            }
        }
        let status = child.wait().map_err(|error| self.clang.failure(error))?;
        let messages = match String::from_utf8_lossy(&messages).trim_end() {
            "" => format!("it ended with {status}"),
            text => text.to_owned(),
        };
        if status.success() { Ok(()) } else { Err(FrontendError::Rejected { task: task.into(), messages }) }
    }

    /// Has the plugin lower what `clang` would compile, and gives the encoded result.
    pub fn lower(&self, clang: &mut Command, task: &str) -> Result<Vec<u8>, FrontendError> {
        let output = NamedTempFile::with_prefix("unmaze-").map_err(FrontendError::Scratch)?;
        clang.arg(unmaze_toolchain::plugin_flag(&self.cache)?).args(["-c", "-o", "/dev/null"]);
        self.run(clang.env(variable::LOWER_TO, output.path()), task)?;
        match fs::read(output.path()).map_err(FrontendError::Scratch)? {
            bytes if bytes.is_empty() => Err(FrontendError::Rejected {
                task: task.into(),
                messages: "with these flags it generates no code".into(),
            }),
            bytes => Ok(bytes),
        }
    }

    /// What the cache holds under `name`, unless that is damaged.
    pub fn cached(&self, name: &str) -> Option<Vec<Module>> {
        let stored = fs::read(self.cache.folder().join(name)).ok()?;
        let (digest, bytes) = stored.split_first_chunk::<32>()?;
        (blake3::hash(bytes) == *digest).then(|| unmaze_ir::decode(bytes).ok())?
    }

    /// Takes verified modules. A cache that cannot be written only costs time.
    pub fn keep(&self, name: &str, bytes: &[u8]) {
        _ = fs::remove_file(self.cache.folder().join(name));
        _ = self.cache.file(name, &[blake3::hash(bytes).as_bytes(), bytes].concat());
    }
}

pub fn decode_verified(bytes: &[u8]) -> Result<Vec<Module>, FrontendError> {
    let modules = unmaze_ir::decode(bytes)?;
    modules.iter().try_for_each(unmaze_ir::verify)?;
    Ok(modules)
}

/// Does `work` for each item, on as many threads as there are cores. After a failure no more are started.
pub fn in_parallel<T: Sync, R: Send>(
    items: &[T],
    work: impl Fn(&T) -> Result<R, FrontendError> + Sync,
) -> Result<Vec<R>, FrontendError> {
    if items.len() <= 1 {
        return items.iter().map(work).collect();
    }
    let next = AtomicUsize::new(0);
    let take_all = || {
        let taken = std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&index| index < items.len());
        taken
            .map(|index| (index, work(&items[index]).inspect_err(|_| next.store(items.len(), Relaxed))))
            .collect::<Vec<_>>()
    };
    let mut results = thread::scope(|scope| {
        let threads = thread::available_parallelism().map_or(1, usize::from).min(items.len());
        let others: Vec<_> =
            (1..threads).filter_map(|_| thread::Builder::new().spawn_scoped(scope, take_all).ok()).collect();
        let mut results = take_all();
        for other in others {
            results.extend(other.join().unwrap_or_else(|cause| std::panic::resume_unwind(cause)));
        }
        results
    });
    results.sort_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}
