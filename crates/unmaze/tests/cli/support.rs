//! Builds programs in a temporary folder, and runs them and `unmaze` there.

use std::{
    fs,
    os::unix::process::ExitStatusExt,
    path::{Path, PathBuf},
    process::{Command, ExitStatus},
};
use tempfile::TempDir;

pub const UNMAZE: &str = env!("CARGO_BIN_EXE_unmaze");

/// The path of a file under `tests/programs`.
pub fn program_source(name: &str) -> String {
    format!("{}/tests/programs/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// A temporary folder. Commands run inside it, so their paths can be relative.
pub struct Scratch(TempDir);

impl Default for Scratch {
    fn default() -> Self {
        Self(tempfile::tempdir().expect("a temporary folder"))
    }
}

impl Scratch {
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file, and makes the folders on its way.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// The visible files of a folder, sorted.
    pub fn files(&self, folder: &str) -> Vec<PathBuf> {
        let is_visible =
            |path: &PathBuf| path.is_file() && !path.file_name().unwrap().to_string_lossy().starts_with('.');
        let entries = fs::read_dir(self.path(folder)).unwrap_or_else(|error| panic!("{folder}: {error}"));
        let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).filter(is_visible).collect();
        files.sort();
        files
    }

    /// A command that will run in this folder. Give it to [`Finished::of`], or spawn it.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(if program.contains('/') { self.path(program) } else { program.into() });
        command.current_dir(self.0.path()).env("XDG_CACHE_HOME", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
        command.env("UNMAZE_VERIFY", "1");
        command
    }

    pub fn run(&self, program: &str, arguments: &[&str]) -> Finished {
        Finished::of(self.command(program).args(arguments))
    }

    pub fn unmaze(&self, arguments: &[&str]) -> Finished {
        self.run(UNMAZE, arguments)
    }

    /// Builds `source` with `unmaze cc`, or `unmaze c++` if it ends in `.cpp`, into `./STEM`, and returns that.
    pub fn build(&self, source: &str, flags: &[&str]) -> String {
        let output = format!("./{}", stem(source));
        let driver = if source.ends_with(".cpp") { "c++" } else { "cc" };
        self.unmaze(&[&[driver, source, "-o", &output], flags].concat()).expect_status(0);
        output
    }

    /// Builds `source` with clang alone into `./STEM.plain`, and returns that.
    pub fn build_plain(&self, source: &str, flags: &[&str]) -> String {
        let output = format!("./{}.plain", stem(source));
        let clang = if source.ends_with(".cpp") { "clang++-22" } else { "clang-22" };
        self.run(clang, &[&[source, "-o", &output], flags].concat()).expect_status(0);
        output
    }
}

/// One of AFL++'s tools with its arguments, set up for a machine that is not tuned for it.
pub fn afl_tool(scratch: &Scratch, line: &str) -> Command {
    let mut words = line.split_whitespace();
    let mut command = scratch.command(words.next().expect("a tool"));
    let switches = ["AFL_NO_UI", "AFL_NO_AFFINITY", "AFL_SKIP_CPUFREQ", "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES"];
    command.args(words).envs(switches.map(|name| (name, "1")));
    command
}

fn stem(source: &str) -> &str {
    Path::new(source).file_stem().and_then(|stem| stem.to_str()).expect("the name of a source file")
}

/// A command that has ended.
#[derive(Debug)]
pub struct Finished {
    pub command: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let (stdout, stderr) = (text(&output.stdout), text(&output.stderr));
        Self { command: format!("{command:?}"), status: output.status, stdout, stderr }
    }

    #[track_caller]
    pub fn expect_status(self, status: i32) -> Self {
        assert_eq!(self.status.code(), Some(status), "{self}");
        self
    }

    /// Expects status 2, and each of `phrases` in the message.
    #[track_caller]
    pub fn expect_refusal(self, phrases: &[&str]) -> Self {
        for phrase in phrases {
            assert!(self.stderr.contains(phrase), "no `{phrase}` from {self}");
        }
        self.expect_status(2)
    }

    /// Whether it was refused, and properly, since this kernel cannot confine a program.
    pub fn could_not_confine(&self) -> bool {
        let is_refused = self.stderr.contains("Landlock");
        assert!(!is_refused || (self.status.code() == Some(2) && self.stderr.contains("Linux 6.7")), "{self}");
        is_refused
    }

    pub fn aborted(&self) -> bool {
        const SIGABRT: i32 = 6;
        self.status.signal() == Some(SIGABRT)
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("not one JSON object ({error}): {self}"))
    }
}

impl std::fmt::Display for Finished {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { command, status, stdout, stderr } = self;
        write!(formatter, "{command}\n{status}\n--- stdout\n{stdout}--- stderr\n{stderr}")
    }
}
