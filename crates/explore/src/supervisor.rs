//! Starts the workers, records what they commit, and keeps them within the memory cap.

use crate::{
    ExploreError, Outcome, Settings, checkpoint,
    folder::{Folder, Standing},
    ledger::{Ledger, Root},
    outcome::Ending,
    ranks::{self, Membership},
    shelf::Shelf,
    tally::{Found, Report, Tally},
    worker::Worker,
};
use std::{
    path::Path,
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU32, AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};
use unmaze_executor::{Code, Coverage, Cut, EdgeId, Example, Reason};
use unmaze_solver::Statistics;

const TICK: Duration = Duration::from_millis(20);
const CHECKPOINT_INTERVAL: Duration = Duration::from_millis(200);
/// Writing checkpoints takes at most one part in this many of the supervisor's time.
const CHECKPOINT_SHARE: u32 = 10;
/// States go to disk at this many hundredths of the cap, since saving them takes memory too.
const SQUEEZE_PERCENT: u64 = 65;
const WORKER_STACK_BYTES: usize = 16 << 20;

pub struct Shared<'a> {
    pub code: &'a Code,
    pub settings: &'a Settings,
    pub coverage: Coverage,
    pub ledger: Ledger,
    shelf: Mutex<Shelf>,
    /// The paths so far, committed or not.
    pub paths: AtomicU64,
    /// How often the workers were called on to free memory, and how many have since the last call.
    pub squeeze: AtomicU32,
    pub squeezed: AtomicU32,
}

impl<'a> Shared<'a> {
    pub fn new(code: &'a Code, settings: &'a Settings, roots: Vec<Root>, covered: Vec<u32>, shelf: Shelf) -> Self {
        let coverage = Coverage::new(code);
        covered.into_iter().for_each(|edge| _ = coverage.add(EdgeId(edge)));
        Self {
            code,
            settings,
            coverage,
            ledger: Ledger::new(roots, settings.jobs),
            shelf: Mutex::new(shelf),
            paths: 0.into(),
            squeeze: 0.into(),
            squeezed: 0.into(),
        }
    }

    /// The user's edges that have been taken.
    pub fn covered(&self) -> Vec<u32> {
        self.code.own_edges().filter(|&edge| self.coverage.has(edge)).map(|edge| edge.0).collect()
    }

    pub fn shelf(&self) -> MutexGuard<'_, Shelf> {
        self.shelf.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Progress {
    pub paths: u64,
    pub states: usize,
    pub edges: u32,
    pub bugs: usize,
}

pub trait Observer {
    /// Runs a new bug's test natively, and names the tool that shows the fault too.
    fn confirm(&mut self, found: &Found, test: &Path) -> Option<String>;

    /// Writes what goes with a test that has just been written.
    fn accompany(&mut self, _: &Example, _test: &Path) -> std::io::Result<()> {
        Ok(())
    }

    fn progress(&mut self, _: &Progress) {}
}

struct Supervisor<'a> {
    shared: &'a Shared<'a>,
    observer: &'a mut dyn Observer,
    folder: Folder,
    tally: Tally,
    solver: Statistics,
    roots: Vec<Root>,
    /// The resident memory at which the workers are next called on, once they have answered the last call.
    next_squeeze: Option<u64>,
    is_out_of_memory: bool,
}

/// Explores until no state is left, or until `settings.stop` is raised. This may raise it.
pub fn explore(code: &Code, settings: &Settings, observer: &mut dyn Observer) -> Result<Outcome, ExploreError> {
    explore_in(code, settings, observer, None)
}

/// The same, perhaps as rank 0 of a cluster, whose other ranks [assist](crate::assist).
pub fn explore_in(
    code: &Code,
    settings: &Settings,
    observer: &mut dyn Observer,
    cluster: Option<Membership>,
) -> Result<Outcome, ExploreError> {
    let mut folder = Folder::open(settings.out.as_deref(), checkpoint::identity(code, settings))?;
    let Some(Standing { roots, covered, tally, shelf }) = folder.resume(&settings.program)? else {
        let detail = "it is damaged, and was left as it is; remove OUT/explore to start again";
        return Ok(Outcome::of_nothing(Cut::general(Reason::Checkpoint, detail)));
    };
    let shared = Shared::new(code, settings, roots.clone(), covered, shelf);
    shared.paths.store(tally.counters.paths, Relaxed);
    let next_squeeze = Some(settings.memory / 100 * SQUEEZE_PERCENT);
    let mut supervisor = Supervisor {
        shared: &shared,
        observer,
        folder,
        tally,
        solver: Statistics::default(),
        roots,
        next_squeeze,
        is_out_of_memory: false,
    };
    let lending = std::thread::scope(|scope| {
        let lender = cluster.map(|membership| scope.spawn(|| ranks::lend(&shared, membership)));
        let workers: Vec<_> = (0..settings.jobs).map(|number| start_worker(scope, &shared, number)).collect();
        let supervised = supervisor.supervise().inspect_err(|_| settings.stop.raise());
        let joined: Vec<_> =
            workers.into_iter().map(|worker| worker?.join().map_err(|_| ExploreError::WorkerFailed)).collect();
        joined.into_iter().collect::<Result<(), _>>().and(supervised)?;
        lender.map(|lender| lender.join().unwrap_or(Err(ExploreError::WorkerFailed))).transpose()
    })?;
    let Supervisor { folder, tally, solver, roots, is_out_of_memory, .. } = supervisor;
    let ending = Ending { roots, is_out_of_memory, lending, out: folder.out().map(Into::into) };
    Ok(Outcome::new(code, &shared.coverage, settings, tally, solver, ending))
}

pub fn start_worker<'scope>(
    scope: &'scope std::thread::Scope<'scope, '_>,
    shared: &'scope Shared,
    number: usize,
) -> Result<std::thread::ScopedJoinHandle<'scope, ()>, ExploreError> {
    /// Whether the worker ends, fails or never starts, nobody may wait for it.
    struct Presence<'a>(&'a Shared<'a>);
    impl Drop for Presence<'_> {
        fn drop(&mut self) {
            if std::thread::panicking() {
                self.0.settings.stop.raise();
            }
            self.0.ledger.leave();
        }
    }
    let presence = Presence(shared);
    let work = move || {
        let presence = presence;
        Worker::new(number, presence.0).work();
    };
    std::thread::Builder::new().stack_size(WORKER_STACK_BYTES).spawn_scoped(scope, work).map_err(ExploreError::NoThread)
}

impl Supervisor<'_> {
    fn supervise(&mut self) -> Result<(), ExploreError> {
        let (shared, mut next_checkpoint, mut is_saved) = (self.shared, Instant::now() + CHECKPOINT_INTERVAL, true);
        loop {
            let mut is_last = false;
            if let Some(snapshot) = shared.ledger.snapshot(TICK) {
                (self.roots, is_last, is_saved) = (snapshot.roots, snapshot.is_last, false);
                snapshot.reports.into_iter().try_for_each(|report| self.record(report))?;
            }
            if !is_saved && (is_last || Instant::now() >= next_checkpoint) {
                let started = Instant::now();
                self.save()?;
                (next_checkpoint, is_saved) =
                    (started + CHECKPOINT_INTERVAL.max(started.elapsed() * CHECKPOINT_SHARE), true);
            }
            if is_last {
                return Ok(());
            }
            self.watch_memory()?;
            let (paths, edges) = (shared.paths.load(Relaxed), shared.coverage.count());
            self.observer.progress(&Progress { paths, states: self.roots.len(), edges, bugs: self.tally.bugs.len() });
        }
    }

    fn record(&mut self, report: Report) -> Result<(), ExploreError> {
        let (settings, known) = (self.shared.settings, self.tally.bugs.len());
        self.solver.merge(&report.solver);
        for (number, example) in self.tally.add(report, settings.options.keeps_story) {
            self.folder.write_test(number, &example, &settings.options.arguments)?;
            let path = self.folder.test_path(number);
            self.observer.accompany(&example, &path).map_err(|error| ExploreError::CannotWrite { path, error })?;
        }
        for found in &mut self.tally.bugs[known..] {
            if settings.stops_at_bug {
                settings.stop.raise();
            }
            found.confirmed_by = self.observer.confirm(found, &self.folder.test_path(found.test));
        }
        Ok(())
    }

    fn save(&mut self) -> Result<(), ExploreError> {
        if self.shared.settings.out.is_none() {
            return Ok(());
        }
        let covered = self.shared.covered();
        let needs_blobs = self.roots.iter().any(|root| root.digest.is_some());
        let flushed = if needs_blobs { self.shared.shelf().flush() } else { Ok((0, None)) };
        self.folder.save(&self.roots, covered, &self.tally, flushed)
    }

    fn watch_memory(&mut self) -> Result<(), ExploreError> {
        let (shared, cap, resident) = (self.shared, self.shared.settings.memory, resident_bytes());
        if let Ok(mut shelf) = shared.shelf.try_lock()
            && let Some(error) = shelf.take_failure()
        {
            return Err(ExploreError::CannotWrite { path: shelf.path(), error });
        }
        match self.next_squeeze {
            Some(next) if resident > next => {
                shared.squeezed.store(0, Relaxed);
                shared.squeeze.fetch_add(1, Relaxed);
                self.next_squeeze = None;
            }
            None if shared.squeezed.load(Relaxed) as usize >= shared.ledger.busy_workers() => {
                if resident > cap {
                    self.is_out_of_memory = true;
                    shared.settings.stop.raise();
                }
                self.next_squeeze = Some((cap / 100 * SQUEEZE_PERCENT).max(resident + cap / 10));
            }
            _ => {}
        }
        Ok(())
    }
}

fn resident_bytes() -> u64 {
    const PAGE_BYTES: u64 = 4096;
    let pages =
        std::fs::read_to_string("/proc/self/statm").ok().and_then(|text| text.split(' ').nth(1)?.parse::<u64>().ok());
    pages.unwrap_or(0) * PAGE_BYTES
}

pub fn release_free_memory() {
    // SAFETY: `malloc_trim` has no preconditions.
    unsafe { libc::malloc_trim(0) };
}
