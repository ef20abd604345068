//! Runs inputs in fresh processes, and describes how each ends.

use crate::MinimizeError;
use std::{
    collections::BTreeMap,
    io, panic,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
        mpsc,
    },
    thread,
    time::{Duration, Instant},
};
use unmaze_campaign::builds::{Build, Depth, Examined};
use unmaze_case::Reproducer;
use unmaze_program::Program;
use unmaze_runner::{Diagnose, Limits, MAX_INPUT_BYTES, Runner, Stop, Target};

/// For a program with or without our runtime.
pub(crate) type AnyRunner = Box<dyn Diagnose + Send>;

/// A program, and the terms on which it is run.
pub struct Examiner {
    build: Arc<Build>,
    pub(crate) limits: Limits,
    pub(crate) jobs: usize,
    pub(crate) stop: Stop,
}

impl Examiner {
    pub fn new(target: Arc<Target>, limits: Limits, jobs: usize, stop: Stop) -> Result<Self, MinimizeError> {
        Ok(Self { build: Arc::new(Build::of(target, limits.memory)?), limits, jobs: jobs.max(1), stop })
    }

    /// One that also stops at `deadline`.
    pub(crate) fn until(&self, deadline: Instant) -> Self {
        Self { build: self.build.clone(), stop: self.stop.until(deadline), ..*self }
    }

    /// Confines all runs if one of these inputs has a side file.
    pub fn confine_for(&self, inputs: impl IntoIterator<Item = impl AsRef<Path>>) {
        self.build.target.confine_for(inputs);
    }

    pub(crate) fn start(&self) -> Result<AnyRunner, MinimizeError> {
        Ok(self.build.start(self.stop.clone())?)
    }

    pub(crate) fn examine(
        &self,
        runner: &mut AnyRunner,
        reproducer: &Reproducer,
        timeout: Duration,
        depth: Depth,
    ) -> Result<Examined, MinimizeError> {
        Ok(self.build.examine(runner.as_mut(), reproducer, &Limits { timeout, ..self.limits }, depth)?)
    }

    /// Runs files, and tells `hear` of each by its index, in their order: how it ended, or why it cannot be read. A
    /// stop leaves the rest out, and is no error.
    pub fn replay(
        &self,
        paths: &[PathBuf],
        depth: Depth,
        mut hear: impl FnMut(usize, io::Result<Examined>),
    ) -> Result<(), MinimizeError> {
        self.confine_for(paths);
        let (next, (sender, receiver)) = (&AtomicUsize::new(0), mpsc::channel());
        let work = move |runner: &mut AnyRunner| -> Result<(), MinimizeError> {
            loop {
                let index = next.fetch_add(1, Relaxed);
                let Some(path) = paths.get(index) else { return Ok(()) };
                let examined = match Reproducer::read(path, MAX_INPUT_BYTES) {
                    Ok(case) => Ok(self.examine(runner, &case, self.limits.timeout, depth)?),
                    Err(cause) => Err(cause),
                };
                // The receiver outlives every worker.
                _ = sender.send((index, examined));
            }
        };
        self.on_threads(
            paths.len(),
            || self.start(),
            work,
            || {
                let (mut early, mut due) = (BTreeMap::new(), 0);
                for (index, examined) in receiver {
                    early.insert(index, examined);
                    while let Some(examined) = early.remove(&due) {
                        hear(due, examined);
                        due += 1;
                    }
                }
                early.into_iter().for_each(|(index, examined)| hear(index, examined));
            },
        )
    }

    /// As [`Self::on_threads`], for work that needs the program to be instrumented.
    pub(crate) fn on_workers(
        &self,
        most: usize,
        work: impl Fn(&mut Runner) -> Result<(), MinimizeError> + Clone + Send,
        meanwhile: impl FnOnce(),
    ) -> Result<(), MinimizeError> {
        let target = &self.build.target;
        Program::open(target.image())?;
        self.on_threads(most, || Ok(Runner::start(target, self.stop.clone())?), work, meanwhile)
    }

    /// Does `work` on each job's thread, but on no more than `most`, and `meanwhile` on this one. The first error stops all.
    fn on_threads<R>(
        &self,
        most: usize,
        start: impl Fn() -> Result<R, MinimizeError> + Copy + Send,
        work: impl Fn(&mut R) -> Result<(), MinimizeError> + Clone + Send,
        meanwhile: impl FnOnce(),
    ) -> Result<(), MinimizeError> {
        thread::scope(|scope| {
            let mut workers = Vec::new();
            for work in vec![work; self.jobs.min(most).max(1)] {
                let run = move || match start().and_then(|mut runner| work(&mut runner)) {
                    Err(error) if error.is_stop() => Ok(()),
                    done => done.inspect_err(|_| self.stop.raise()),
                };
                workers.push(thread::Builder::new().spawn_scoped(scope, run).inspect_err(|_| self.stop.raise()));
            }
            meanwhile();
            workers.into_iter().try_for_each(|worker| {
                worker.map_err(MinimizeError::Thread)?.join().unwrap_or_else(|cause| panic::resume_unwind(cause))
            })
        })
    }
}
