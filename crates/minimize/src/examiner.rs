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
    time::Duration,
};
use unmaze_campaign::fault::Describer;
use unmaze_case::Case;
use unmaze_program::{Program, Symbolizer};
use unmaze_runner::{Limits, MAX_INPUT_BYTES, Outcome, Runner, Stop, Target};
use unmaze_store::Finding;

/// A program, and the terms on which it is run.
pub struct Examiner {
    target: Arc<Target>,
    program: Program,
    symbolizer: Symbolizer,
    pub(crate) limits: Limits,
    pub(crate) jobs: usize,
    pub(crate) stop: Stop,
}

/// How one run ended.
#[derive(Clone, Debug)]
pub struct Examined {
    pub outcome: Outcome,
    pub duration: Duration,
    pub fault: Option<Finding>,
}

impl Examiner {
    pub fn new(target: Arc<Target>, limits: Limits, jobs: usize, stop: Stop) -> Result<Self, MinimizeError> {
        let program = Program::open(target.program())?;
        Ok(Self { target, program, symbolizer: Symbolizer::default(), limits, jobs: jobs.max(1), stop })
    }

    /// Confines all runs if one of these inputs has a side file.
    pub fn confine_for(&self, inputs: impl IntoIterator<Item = impl AsRef<Path>>) {
        self.target.confine_for(inputs);
    }

    pub(crate) fn start(&self) -> Result<Runner, MinimizeError> {
        Ok(Runner::start(&self.target, self.stop.clone())?)
    }

    pub(crate) fn examine(
        &self,
        runner: &mut Runner,
        case: &Case,
        timeout: Duration,
    ) -> Result<Examined, MinimizeError> {
        runner.invoke(&case.invocation);
        let run = runner.diagnose(&case.bytes, &Limits { timeout, isolate: true, ..self.limits })?;
        for module in self.target.modules() {
            self.program.add_module(&module.path, module.first_edge, module.edges)?;
        }
        let describer = Describer { program: &self.program, symbolizer: &self.symbolizer, coverage: None };
        let fault = describer.describe(&run.outcome, &run.hits, &run.stderr);
        Ok(Examined { outcome: run.outcome, duration: run.duration, fault })
    }

    /// Runs files, and tells `hear` of each by its index, in their order: how it ended, or why it cannot be read. A
    /// stop leaves the rest out, and is no error.
    pub fn replay(
        &self,
        paths: &[PathBuf],
        mut hear: impl FnMut(usize, io::Result<Examined>),
    ) -> Result<(), MinimizeError> {
        self.confine_for(paths);
        let (next, (sender, receiver)) = (&AtomicUsize::new(0), mpsc::channel());
        let work = move |runner: &mut Runner| -> Result<(), MinimizeError> {
            loop {
                let index = next.fetch_add(1, Relaxed);
                let Some(path) = paths.get(index) else { return Ok(()) };
                let examined = match Case::read(path, MAX_INPUT_BYTES) {
                    Ok(case) => Ok(self.examine(runner, &case, self.limits.timeout)?),
                    Err(cause) => Err(cause),
                };
                // The receiver outlives every worker.
                _ = sender.send((index, examined));
            }
        };
        self.on_workers(paths.len(), work, || {
            let (mut early, mut due) = (BTreeMap::new(), 0);
            for (index, examined) in receiver {
                early.insert(index, examined);
                while let Some(examined) = early.remove(&due) {
                    hear(due, examined);
                    due += 1;
                }
            }
            early.into_iter().for_each(|(index, examined)| hear(index, examined));
        })
    }

    /// Does `work` on each job's thread, but on no more than `most`, and `meanwhile` on this one. The first error stops all.
    pub(crate) fn on_workers(
        &self,
        most: usize,
        work: impl Fn(&mut Runner) -> Result<(), MinimizeError> + Clone + Send,
        meanwhile: impl FnOnce(),
    ) -> Result<(), MinimizeError> {
        thread::scope(|scope| {
            let mut workers = Vec::new();
            for work in vec![work; self.jobs.min(most).max(1)] {
                let run = move || match self.start().and_then(|mut runner| work(&mut runner)) {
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
