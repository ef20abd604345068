//! One build of a program, instrumented or plain, and what single inputs do in it.

use crate::{CampaignError, fault::Describer, sanitizer_report};
use std::{ffi::OsString, path::Path, sync::Arc, time::Duration};
use unmaze_abi::control::Hit;
use unmaze_case::Reproducer;
use unmaze_program::{Binary, Cause, Program, ProgramError, Symbolizer};
use unmaze_runner::{Diagnose, Limits, Outcome, PlainRunner, Runner, RunnerError, Scrutiny, Stop, Target};
use unmaze_store::Finding;

/// A run that keeps the stacks of its allocations gets this many times the time limit, and this much more.
const HEAP_SLOWDOWN: u32 = 10;
const HEAP_GRACE: Duration = Duration::from_secs(5);

pub const NO_LEAK_CHECK: &str =
    "LeakSanitizer cannot run here, so no leak is found; it needs ptrace, which a debugger or a container may forbid";

pub struct Build {
    pub target: Arc<Target>,
    /// None if it was not built with `unmaze cc`.
    program: Option<Program>,
    symbolizer: Symbolizer,
}

/// How much is found out. Each may take a second run, which is far slower.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// Crashes, hangs and excesses of memory.
    Faults,
    /// Also leaks.
    Leaks,
    /// Also where the block that a sanitizer reports was allocated and freed.
    Full,
}

/// How one run ended.
#[derive(Clone, Debug)]
pub struct Examined {
    pub outcome: Outcome,
    pub duration: Duration,
    pub hits: Vec<Hit>,
    /// Only leaks come several at a time.
    faults: Vec<Finding>,
    /// Whether one of the earlier inputs ended the process.
    pub has_ended_early: bool,
    /// Whether [`NO_LEAK_CHECK`] is the case.
    pub has_failed_leak_check: bool,
}

impl Examined {
    pub fn fault(&self) -> Option<&Finding> {
        self.faults.first()
    }

    pub fn faults(&self) -> impl Iterator<Item = &Finding> {
        self.faults.iter()
    }
}

impl Build {
    /// One that runs from a private copy, and in which a sanitizer allows no allocation of more than `memory`.
    pub fn open(path: &Path, arguments: &[OsString], is_confined: bool, memory: u64) -> Result<Self, CampaignError> {
        let mut build = Self::of(Arc::new(Target::new(path, arguments)?.confined_if(is_confined)), memory)?;
        // A plain build may be a script, and is run where it is. So is one that cannot be copied.
        if build.program.is_some() && copy_privately(&build.target).is_ok() {
            build.program = Some(Program::open(build.target.image())?);
        }
        Ok(build)
    }

    /// The same, run where it is.
    pub fn of(target: Arc<Target>, memory: u64) -> Result<Self, ProgramError> {
        target.limit_allocations(memory);
        let program = match Program::open(target.image()) {
            Ok(program) => Some(program),
            Err(error) => match error.cause {
                Cause::NotInstrumented | Cause::NoRuntime | Cause::OtherVersion(_) => None,
                Cause::Script | Cause::LibtoolWrapper => None,
                _ => return Err(error),
            },
        };
        Ok(Self { target, program, symbolizer: Symbolizer::default() })
    }

    pub fn start(&self, stop: Stop) -> Result<Box<dyn Diagnose + Send>, RunnerError> {
        if self.program.is_some() {
            return Ok(Box::new(Runner::start(&self.target, stop)?));
        }
        let (is_harness, has_leak_sanitizer) = Binary::open(self.target.image()).driver_and_leak_sanitizer();
        Ok(Box::new(PlainRunner::new(&self.target, stop, is_harness, has_leak_sanitizer)?))
    }

    /// Runs a case in a fresh process, on a runner from [`Self::start`].
    pub fn examine(
        &self,
        runner: &mut dyn Diagnose,
        Reproducer { earlier, case }: &Reproducer,
        limits: &Limits,
        depth: Depth,
    ) -> Result<Examined, RunnerError> {
        let Self { target, program, symbolizer } = self;
        let describer = Describer { target, program: program.as_ref(), symbolizer, coverage: None };
        runner.set_invocation(&case.invocation);
        describer.examine(runner, &earlier.iter().map(Vec::as_slice).collect::<Vec<_>>(), &case.bytes, limits, depth)
    }
}

/// Has a target run copies of its executable and its instrumented libraries, so that a rebuild does not reach it.
pub fn copy_privately(target: &Target) -> std::io::Result<()> {
    let is_wanted: fn(&Path) -> bool = |library| Binary::open(library).is_instrumented();
    target.run_private_copy(Binary::open(target.program()).is_dynamic().then_some(is_wanted))
}

impl Describer<'_> {
    /// Runs an input in a process that has run only `earlier`, and describes its faults.
    pub fn examine(
        &self,
        runner: &mut dyn Diagnose,
        earlier: &[&[u8]],
        input: &[u8],
        limits: &Limits,
        depth: Depth,
    ) -> Result<Examined, RunnerError> {
        let run = runner.diagnose_after(earlier, input, limits, Scrutiny::Quick)?;
        let (mut faults, mut has_failed_leak_check) = (self.describe(&run), false);
        let looks_closer = match faults.first() {
            None => depth >= Depth::Leaks && run.may_leak && earlier.is_empty() && self.target.detects_leaks(),
            Some(fault) => depth == Depth::Full && sanitizer_report::tells_of_allocation(&fault.output),
        };
        if looks_closer {
            let timeout = limits.timeout.saturating_mul(HEAP_SLOWDOWN).saturating_add(HEAP_GRACE);
            let closer = runner.diagnose_after(earlier, input, &Limits { timeout, ..*limits }, Scrutiny::Heap)?;
            has_failed_leak_check = sanitizer_report::has_failed_to_check(&String::from_utf8_lossy(&closer.stderr));
            let mut found = self.describe(&closer);
            found.retain(|new| faults.first().map_or(new.kind == Finding::LEAK, |old| old.signature == new.signature));
            if !found.is_empty() {
                faults = found;
            }
        }
        let (outcome, duration, hits, has_ended_early) = (run.outcome, run.duration, run.hits, run.has_ended_early);
        Ok(Examined { outcome, duration, hits, faults, has_ended_early, has_failed_leak_check })
    }
}
