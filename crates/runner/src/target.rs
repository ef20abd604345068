//! The program under test, and the edge indices that all its runners share.

use crate::{Options, Restorations, RunnerError, Scrutiny, private_copy::PrivateCopy, sanitizers};
use std::{
    env,
    ffi::{OsStr, OsString},
    io,
    os::unix::{
        ffi::{OsStrExt, OsStringExt},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::Command,
    sync::{
        Mutex, OnceLock,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
};
use unmaze_abi::{
    control::{MAX_EDGES, MAX_MODULES, PAGE_BYTES},
    invocation::INPUT_PATH,
};
use unmaze_case::{Invocation, Place};

const PLACEHOLDER: &[u8] = b"@@";
const MAX_EXTENSION_BYTES: usize = 64;

/// An instrumented ELF object, with its range of edges.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Module {
    pub path: PathBuf,
    pub first_edge: u32,
    pub edges: u32,
    /// The name by which the target's loader knows it.
    pub(crate) loaded_as: Vec<u8>,
}

pub struct Target {
    program: PathBuf,
    arguments: Vec<OsString>,
    options: Options,
    variable: Option<(&'static str, OsString)>,
    modules: Mutex<Vec<Module>>,
    is_confined: AtomicBool,
    takes_turns: bool,
    /// 0 for no limit.
    largest_allocation: AtomicU64,
    copy: OnceLock<PrivateCopy>,
    restorations: Restorations,
}

impl Target {
    /// A `program` with no slash in its name is looked for on the `PATH`, and then here.
    pub fn new(program: &Path, arguments: &[OsString]) -> Result<Self, RunnerError> {
        let folders =
            if program.components().count() == 1 { env::var_os("PATH").unwrap_or_default() } else { OsString::new() };
        let found = env::split_paths(&folders)
            .map(|folder| folder.join(program))
            .chain([program.to_owned()])
            .find(|path| path.is_file());
        let program = found
            .and_then(|path| std::path::absolute(path).ok())
            .ok_or_else(|| RunnerError::NotFound(program.to_owned()))?;
        Ok(Self {
            options: Options::of(&program)?,
            program,
            arguments: arguments.to_vec(),
            variable: None,
            modules: Mutex::default(),
            is_confined: false.into(),
            takes_turns: false,
            largest_allocation: 0.into(),
            copy: OnceLock::new(),
            restorations: Restorations::default(),
        })
    }

    /// Has it run with no TCP, and able to write only to a scratch folder, which `TMPDIR` names.
    pub fn confined_if(self, is_confined: bool) -> Self {
        Self { is_confined: is_confined.into(), ..self }
    }

    /// Has its threads run one at a time, also for a test case with no schedule.
    pub fn taking_turns_if(self, takes_turns: bool) -> Self {
        Self { takes_turns, ..self }
    }

    /// What it runs with, given a test case's invocation.
    pub(crate) fn completed(&self, invocation: &Invocation) -> Invocation {
        if self.takes_turns && invocation.schedule().is_none() {
            invocation.with_schedule(b"")
        } else {
            invocation.clone()
        }
    }

    /// Has it run with one more environment variable.
    pub fn with_variable(self, name: &'static str, value: OsString) -> Self {
        Self { variable: Some((name, value)), ..self }
    }

    /// Confines it if one of these inputs has arguments or variables, so that no run depends on which came before.
    pub fn confine_for(&self, inputs: impl IntoIterator<Item = impl AsRef<Path>>) {
        if inputs.into_iter().any(unmaze_case::side_file::changes_command) {
            self.confine();
        }
    }

    /// Confines the servers that start from now on.
    pub(crate) fn confine(&self) {
        self.is_confined.store(true, Relaxed);
    }

    pub fn is_confined(&self) -> bool {
        self.is_confined.load(Relaxed)
    }

    /// Whether it is restored in place after each input, if it has a `main`. By default it is not.
    pub fn restorations(&self) -> &Restorations {
        &self.restorations
    }

    /// The executable's absolute path.
    pub fn program(&self) -> &Path {
        &self.program
    }

    /// The arguments as they were given.
    pub fn arguments(&self) -> &[OsString] {
        &self.arguments
    }

    /// Whether an argument has `@@`.
    pub fn takes_path(&self) -> bool {
        self.arguments
            .iter()
            .any(|argument| argument.as_bytes().windows(PLACEHOLDER.len()).any(|pair| pair == PLACEHOLDER))
    }

    /// What the `.options` file beside it asks for.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// What the input's name must end in: `.png` for `@@.png`. Beside a bare `@@`, that would name another file.
    pub fn extension(&self) -> &str {
        let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || b"._-+".contains(byte);
        let endings = self.arguments.iter().map(|argument| argument.as_bytes()).flat_map(|bytes| {
            let uses = (0..bytes.len()).filter_map(|at| bytes[at..].strip_prefix(PLACEHOLDER));
            uses.map(|rest| &rest[..rest.iter().take_while(is_part).count()])
        });
        let endings: Vec<_> = endings.collect();
        let first = endings.iter().find(|ending| ending.starts_with(b".") && ending.len() <= MAX_EXTENSION_BYTES);
        first.filter(|_| endings.iter().all(|it| !it.is_empty())).and_then(|it| str::from_utf8(it).ok()).unwrap_or("")
    }

    /// The name for a file that holds its input.
    pub fn input_name(&self) -> String {
        format!("input{}", self.extension())
    }

    /// The arguments, so that they name `input`, which ends in [`Self::extension`].
    pub fn arguments_for(&self, input: &Path) -> Vec<OsString> {
        let input = input.as_os_str().as_bytes();
        let stem = input.strip_suffix(self.extension().as_bytes()).unwrap_or(input);
        let fill = |argument: &OsString| {
            let (mut filled, mut rest) = (Vec::new(), argument.as_bytes());
            while let Some(at) = rest.windows(PLACEHOLDER.len()).position(|pair| pair == PLACEHOLDER) {
                filled.extend_from_slice(&rest[..at]);
                filled.extend_from_slice(stem);
                rest = &rest[at + PLACEHOLDER.len()..];
            }
            OsString::from_vec([&filled, rest].concat())
        };
        self.arguments.iter().map(fill).collect()
    }

    /// The arguments for a run with no server. A harness is given its inputs as files.
    pub fn arguments_alone(
        &self,
        earlier: &[PathBuf],
        input: &Path,
        invocation: &Invocation,
        is_harness: bool,
    ) -> Vec<OsString> {
        let word = |text| if text == INPUT_PATH { input.into() } else { OsStr::from_bytes(text).to_owned() };
        let varied = |place| invocation.texts_at(place).map(word);
        let mut arguments: Vec<_> = varied(Place::Before).chain(self.arguments_for(input)).collect();
        arguments.extend(varied(Place::After));
        if is_harness {
            arguments.retain(|argument| argument != input);
            arguments.extend(earlier.iter().map(Into::into).chain([input.into()]));
        }
        arguments
    }

    /// Has a sanitizer report each allocation of more than this, in the processes that start from now on.
    pub fn limit_allocations(&self, bytes: u64) {
        self.largest_allocation.store(bytes, Relaxed);
    }

    /// Has copies run in place of the program, and of those of its libraries that `is_wanted` chooses.
    /// Give none for a static program. Call it before any runner starts.
    pub fn run_private_copy(&self, is_wanted: Option<fn(&Path) -> bool>) -> io::Result<()> {
        PrivateCopy::of(&self.program, is_wanted).map(|copy| _ = self.copy.set(copy))
    }

    /// The file that runs: the program, or its private copy.
    pub fn image(&self) -> &Path {
        self.copy.get().map_or(&self.program, |copy| &copy.executable)
    }

    /// The user's file that an ELF object is, or is a copy of.
    pub fn original_of<'a>(&'a self, object: &'a Path) -> &'a Path {
        self.copy.get().map_or(object, |copy| copy.original_of(object))
    }

    /// The ELF object that a sanitizer's report means by a name.
    pub fn object_in_report<'a>(&'a self, name: &'a str) -> &'a Path {
        // The kernel says this of a file with no name, or of one that has been replaced.
        if name.ends_with(" (deleted)") { self.image() } else { Path::new(name) }
    }

    /// False if the user's options switch LeakSanitizer off.
    pub fn detects_leaks(&self) -> bool {
        sanitizers::detects_leaks(|name| self.given(name))
    }

    /// The user's value of a variable.
    fn given(&self, name: &str) -> OsString {
        [self.options.for_variable(name).into(), env::var_os(name).unwrap_or_default()].into_iter().collect()
    }

    /// The program with its environment, but no arguments yet.
    pub(crate) fn command(&self, scrutiny: Scrutiny) -> Command {
        // A sanitizer's symbolizer cannot open a file that has no name.
        let needs_name = sanitizers::needs_names(scrutiny, |name| self.given(name));
        let copy = self.copy.get().filter(|copy| !(needs_name && copy.is_current(&self.program)));
        let mut command = Command::new(copy.map_or(&self.program, |copy| &copy.executable));
        command.arg0(&self.program).envs(self.environment(scrutiny));
        command.envs(self.copy.get().and_then(|copy| copy.search_path.clone()));
        command
    }

    /// The same as [`Self::environment`], but with reports for people to read.
    pub fn environment_for_debugger(&self) -> Vec<(&'static str, OsString)> {
        let mut variables = self.environment(Scrutiny::Quick);
        let options = variables.iter_mut().filter(|(name, _)| name.ends_with("SAN_OPTIONS"));
        options.for_each(|(_, options)| options.push(":symbolize=1:malloc_context_size=30:stack_trace_format=DEFAULT"));
        variables
    }

    /// The variables that the target gets beside our own environment.
    pub fn environment(&self, scrutiny: Scrutiny) -> Vec<(&'static str, OsString)> {
        let largest_allocation = Some(self.largest_allocation.load(Relaxed)).filter(|&bytes| bytes > 0);
        let mut variables = sanitizers::options(scrutiny, largest_allocation, |name| self.given(name));
        variables.extend(self.variable.clone());
        // Otherwise each child would bind the same symbols again.
        if env::var_os("LD_BIND_LAZY").is_none() {
            variables.push(("LD_BIND_NOW", "1".into()));
        }
        variables
    }

    /// The modules that any runner has seen so far, in the order of their edges.
    pub fn modules(&self) -> Vec<Module> {
        self.modules.lock().unwrap_or_else(|poisoned| poisoned.into_inner()).clone()
    }

    /// The file that the target's loader calls `loaded_as`.
    pub(crate) fn object_path(&self, loaded_as: &[u8]) -> PathBuf {
        if loaded_as.is_empty() { self.image().into() } else { OsStr::from_bytes(loaded_as).into() }
    }

    /// Gives a module its edges, unless it has them. A name that is no file was scribbled.
    pub(crate) fn place(&self, loaded_as: &[u8], edges: u32) -> Result<(), RunnerError> {
        let mut modules = self.modules.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let path = self.object_path(loaded_as);
        if let Some(known) = modules.iter().find(|module| module.loaded_as == loaded_as) {
            return if known.edges == edges { Ok(()) } else { Err(RunnerError::Changed(path)) };
        }
        if edges == 0 || !path.is_file() {
            return Ok(());
        }
        let first_edge =
            modules.last().map_or(0, |last| (last.first_edge + last.edges).next_multiple_of(PAGE_BYTES as u32));
        if modules.len() == MAX_MODULES || first_edge as usize + edges as usize > MAX_EDGES {
            return Err(RunnerError::TooLarge);
        }
        modules.push(Module { path, first_edge, edges, loaded_as: loaded_as.to_vec() });
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(arguments: &[&str]) -> Target {
        Target::new(Path::new("sh"), &arguments.iter().map(OsString::from).collect::<Vec<_>>()).unwrap()
    }

    #[test]
    fn the_placeholder_is_filled_inside_arguments() {
        let target = target(&["-x", "@@", "--in=@@,@@", "a@b"]);
        assert!(target.takes_path());
        assert_eq!(target.arguments_for(Path::new("/f")), ["-x", "/f", "--in=/f,/f", "a@b"]);
    }

    #[test]
    fn an_extension_after_the_placeholder_is_the_inputs_unless_one_is_bare() {
        let archive = target(&["--in=@@.tar.gz", "-o", "@@.out"]);
        assert_eq!(archive.arguments_for(Path::new(&archive.input_name())), ["--in=input.tar.gz", "-o", "input.out"]);
        assert_eq!([archive.input_name(), target(&["-o", "@@.out", "@@"]).input_name()], ["input.tar.gz", "input"]);
    }

    #[test]
    fn modules_start_on_pages_and_keep_their_edges() {
        let target = target(&[]);
        for (name, edges) in [(&b""[..], 5000), (b"/no/such/library", 7), (b"/bin/sh", 10), (b"", 5000)] {
            target.place(name, edges).unwrap();
        }
        let ranges: Vec<_> = target.modules().iter().map(|module| (module.first_edge, module.edges)).collect();
        assert_eq!(ranges, [(0, 5000), (8192, 10)]);
        assert!(matches!(target.place(b"", 6000), Err(RunnerError::Changed(_))));
    }
}
