//! Runs a test on the real program.

use crate::{
    FrontendError, Ktest, Subject, sources,
    symptoms::Symptoms,
    tools::{Tools, in_parallel},
    turns::{self, Turn},
};
use std::{
    collections::HashMap,
    ffi::{OsStr, OsString},
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
    time::{Duration, Instant},
};
use tempfile::TempDir;
use unmaze_program::Binary;
use unmaze_runner::{Diagnose, Diagnosis, Limits, PlainRunner, RunnerError, Scrutiny, Stop, Target};
use unmaze_toolchain::symbolic;

const HARNESS_MAIN: &str = include_str!("../native/main.c");
const RUN_LIMIT: Duration = Duration::from_secs(10);

/// What a native build of sources looks out for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Check {
    Nothing,
    Addresses,
    Arithmetic,
    Initialisation,
    Races,
    /// All that `-fsanitize=undefined` and the user's own flags do.
    Undefined,
    /// Addresses and arithmetic, unless the user's flags choose a sanitizer that cannot go with those.
    Usual,
}

fn sanitizer_lists(flags: &[OsString]) -> impl Iterator<Item = &str> {
    flags.iter().filter_map(|flag| flag.to_str()?.strip_prefix("-fsanitize="))
}

impl Check {
    fn flags(self, given: &[OsString]) -> Vec<String> {
        const ARITHMETIC: &str = "signed-integer-overflow,integer-divide-by-zero,shift-exponent,unreachable,return";
        let (dropped, added) = match self {
            Self::Nothing => ("all", "".into()),
            Self::Addresses => ("all", "address".into()),
            Self::Arithmetic => ("all", ARITHMETIC.into()),
            Self::Initialisation => ("all", "memory".into()),
            Self::Races => ("all", "thread".into()),
            Self::Undefined => ("address,memory,thread", "undefined".into()),
            Self::Usual if sanitizer_lists(given).any(|list| list.contains("memory") || list.contains("thread")) => {
                ("fuzzer", "".into())
            }
            Self::Usual => ("fuzzer", format!("address,{ARITHMETIC}")),
        };
        let added = (!added.is_empty()).then(|| format!("-fsanitize={added}"));
        [format!("-fno-sanitize={dropped},fuzzer-no-link")].into_iter().chain(added).collect()
    }
}

/// A subject's native builds, which last as long as this does.
pub struct Native {
    subject: Subject,
    /// The folder of each, or None if it has failed, by its check and whether it has the scheduler.
    builds: HashMap<(Check, bool), Option<TempDir>>,
}

impl Native {
    pub(crate) fn new(subject: Subject) -> Self {
        Self { subject, builds: HashMap::new() }
    }

    /// The name of the native tool that shows a fault of that kind on that test, if one does. Only a build of sources
    /// can be made to take `turns`.
    pub fn confirm(
        &mut self,
        test: &Path,
        kind: &str,
        turns: Option<&[Turn]>,
        deadline: Option<Instant>,
    ) -> Option<String> {
        let (symptoms, decoded) = (Symptoms::of(kind)?, Ktest::decode(&fs::read(test).ok()?).ok()?);
        // The user's own checks object to more than ours do.
        let has_own =
            matches!(&self.subject, Subject::Sources { flags, .. } if sanitizer_lists(flags).next().is_some());
        let own = (has_own && symptoms.check != Check::Undefined).then_some(Check::Undefined);
        let mut checks = [symptoms.check].into_iter().chain(own);
        checks.find_map(|check| symptoms.witness(&self.run(test, &decoded, check, turns, deadline)?)).map(String::from)
    }

    /// It is confined where the kernel can do that.
    fn run(
        &mut self,
        path: &Path,
        test: &Ktest,
        check: Check,
        turns: Option<&[Turn]>,
        deadline: Option<Instant>,
    ) -> Option<Diagnosis> {
        let has_failed = self.builds.get(&(check, turns.is_some())).is_some_and(Option::is_none);
        if has_failed || (turns.is_some() && matches!(self.subject, Subject::Binary(_))) {
            return None;
        }
        let program = self.built(check, turns.is_some(), deadline).ok()?;
        if let Some(turns) = turns {
            fs::write(program.with_extension(turns::EXTENSION), turns::encode(turns)).ok()?;
        }
        let is_harness =
            matches!(self.subject, Subject::Binary(_)) && Binary::open(&program).driver_and_leak_sanitizer().0;
        let run = |is_confined| {
            let target = Arc::new(test.target(path, &program, &[])?.confined_if(is_confined));
            let limits = Limits { timeout: RUN_LIMIT, isolate: true, ..Limits::default() };
            let mut runner = PlainRunner::new(&target, Stop::new(deadline), is_harness, false)?;
            runner.diagnose_after(&[], test.input(), &limits, Scrutiny::Quick)
        };
        match run(true) {
            Err(RunnerError::CannotConfine(_)) => run(false).ok(),
            other => other.ok(),
        }
    }

    /// The executable: a binary as it is, or a build of the sources with `check`.
    pub fn program(&mut self, check: Check, deadline: Option<Instant>) -> Result<PathBuf, FrontendError> {
        self.built(check, false, deadline)
    }

    fn built(&mut self, check: Check, takes_turns: bool, deadline: Option<Instant>) -> Result<PathBuf, FrontendError> {
        const NAME: &str = "program";
        let (files, flags) = match &self.subject {
            Subject::Binary(path) => return Ok(Path::new(".").join(path)),
            Subject::Sources { files, flags } => (files, flags),
        };
        let slot = self.builds.entry((check, takes_turns)).or_default();
        if let Some(folder) = slot {
            return Ok(folder.path().join(NAME));
        }
        let folder = TempDir::with_prefix("unmaze-").map_err(FrontendError::Scratch)?;
        build(&Tools::new(deadline)?, files, flags, (check, takes_turns), &folder.path().join(NAME))?;
        Ok(slot.insert(folder).path().join(NAME))
    }
}

fn build(
    tools: &Tools,
    files: &[PathBuf],
    flags: &[OsString],
    (check, takes_turns): (Check, bool),
    program: &Path,
) -> Result<(), FrontendError> {
    let main = program.with_file_name("main.c");
    fs::write(&main, HARNESS_MAIN).map_err(FrontendError::Scratch)?;
    let own = |arguments: Vec<OsString>| {
        let mut clang = tools.command();
        clang.args(arguments);
        clang
    };
    let misfit = format!("-DMISFIT_STATUS={}", symbolic::MISFIT_STATUS);
    let objects = in_parallel(&(0..files.len() + 2 + usize::from(takes_turns)).collect::<Vec<_>>(), |&index| {
        let object = program.with_file_name(format!("{index}.o"));
        if index == files.len() + 2 {
            return turns::compile(tools, check == Check::Races, &object).map(|()| object);
        }
        let mut clang: Command = match files.get(index) {
            Some(file) => sources::command(tools, file, flags)?,
            None if index == files.len() => own(symbolic::source_arguments(&tools.cache)?),
            None => own(vec![misfit.clone().into(), main.clone().into()]),
        };
        clang.args(turns::atomics_flags().filter(|_| takes_turns && check != Check::Races));
        tools.run(clang.args(check.flags(flags)).args(["-c", "-o"]).arg(&object), "build the program").map(|()| object)
    })?;
    let mut clang = tools.command();
    clang.args((!files.iter().all(|file| sources::is_c(file))).then_some("--driver-mode=g++"));
    if let Some(scheduler) = objects.last().filter(|_| takes_turns) {
        clang.args(turns::link_flags(&fs::read(scheduler).map_err(FrontendError::Scratch)?));
    }
    // The path of a test calls nothing that is missing, though others may.
    clang.args(objects).args(flags).args(check.flags(flags)).args([
        "-lm",
        "-no-pie",
        "-Wl,--unresolved-symbols=ignore-all",
    ]);
    tools.run(clang.arg("-o").arg(program), "link the program")
}

impl Ktest {
    /// The bytes of the harness's buffer, the `@@` file or standard input.
    pub fn input(&self) -> &[u8] {
        self.named(Self::INPUT).next().unwrap_or_default()
    }

    /// `program` as this test runs it, from the file at `path`. If there are `arguments`, they replace its fixed ones.
    pub fn target(&self, path: &Path, program: &Path, arguments: &[OsString]) -> Result<Target, RunnerError> {
        let word =
            |bytes: &[u8]| OsStr::from_bytes(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).to_owned();
        let fixed = self.arguments.iter().skip(1).filter(|_| arguments.is_empty()).map(|bytes| word(bytes));
        let all: Vec<_> = arguments.iter().cloned().chain(fixed).chain(self.named(Self::ARGUMENT).map(word)).collect();
        let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
        Ok(Target::new(program, &all)?.with_variable("KTEST_FILE", path.into()))
    }
}
