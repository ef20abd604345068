//! `unmaze fuzz`, `status` and `replay`.

mod cluster;
mod directed;
mod feedback;
mod findings;
mod grammar;
mod kinds;
mod lasting;
mod mischief;
mod others;
mod planning;
mod preferences;
mod queries;
mod refusals;
mod reports;
mod restoring;
mod resuming;
mod scheduling;
mod searching;
mod steering;
mod threads;
mod varying;

use crate::support::{Finished, Scratch, UNMAZE, program_source};
use serde_json::Value;
use std::{
    fs,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

/// One of the programs under `programs/campaign`, built in a folder of its own.
struct Subject {
    scratch: Scratch,
    /// The program and its arguments.
    words: Vec<String>,
    variable: (&'static str, String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Harness,
    File,
    StandardInput,
}

impl Subject {
    fn new(name: &str, way: Way, flags: &[&str]) -> Self {
        let mut subject = Self { scratch: Scratch::default(), words: Vec::new(), variable: ("UNUSED", String::new()) };
        subject.build(name, way, flags);
        subject
    }

    fn build(&mut self, name: &str, way: Way, flags: &[&str]) {
        let kind: &[&str] = if way == Way::Harness { &["-O1", "-DHARNESS", "-fsanitize=fuzzer"] } else { &["-O1"] };
        self.words = vec![self.scratch.build(&program_source(&format!("campaign/{name}.c")), &[kind, flags].concat())];
        self.words.extend((way == Way::File).then(|| "@@".into()));
    }

    /// Sets the variable that tells the program what to do.
    fn with(self, name: &'static str, value: &str) -> Self {
        Self { variable: (name, value.into()), ..self }
    }

    fn command(&self, line: &str) -> Command {
        let mut command = self.scratch.command(UNMAZE);
        command.args(line.split_whitespace()).arg("--").args(&self.words).env(self.variable.0, &self.variable.1);
        command
    }

    /// Runs a repeatable campaign in `out`, unless `flags` has `--jobs`.
    fn fuzz(&self, flags: &str) -> Finished {
        let jobs = if flags.contains("--jobs") { "" } else { "--jobs 1" };
        let seed = if flags.contains("--seed") { "" } else { "--seed 1" };
        Finished::of(&mut self.command(&format!("fuzz -o out --json {seed} {jobs} {flags}")))
    }

    /// Starts a campaign that has no end, and waits until it has admitted some inputs.
    fn start(&self, flags: &str) -> Running {
        let mut command = self.command(&format!("fuzz -o out --json --jobs 2 --time 5m {flags}"));
        let running = Running(Some(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()));
        wait_until(|| fs::read_dir(self.scratch.path("out/unmaze/queue")).is_ok_and(|files| files.count() >= 3));
        running
    }

    fn contents(&self, folder: &str) -> Vec<Vec<u8>> {
        self.scratch.files(&format!("out/unmaze/{folder}")).iter().map(|path| fs::read(path).unwrap()).collect()
    }

    /// How many live processes run the program.
    fn processes(&self) -> usize {
        let program = self.scratch.path(&self.words[0]).canonicalize().unwrap();
        // What runs is a copy, under the program's name.
        let lines =
            fs::read_dir("/proc").unwrap().flatten().flat_map(|it| fs::read_to_string(it.path().join("cmdline")));
        lines.filter(|line| line.split('\0').next() == program.to_str()).count()
    }
}

/// A campaign in the background, which a failed test does not leave behind.
struct Running(Option<Child>);

impl Running {
    fn signal(&self, name: &str) {
        let id = self.0.as_ref().unwrap().id();
        assert!(Command::new("sh").arg("-c").arg(format!("kill -{name} {id}")).status().unwrap().success());
    }

    fn wait(mut self) -> Finished {
        let output = self.0.take().unwrap().wait_with_output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let (stdout, stderr) = (text(&output.stdout), text(&output.stderr));
        Finished { command: "unmaze fuzz".into(), status: output.status, stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            _ = child.kill().and_then(|()| child.wait());
        }
    }
}

#[track_caller]
fn wait_until(mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(120), "waited in vain");
        thread::sleep(Duration::from_millis(5));
    }
}

/// For each finding its state, its kind, its summary and its innermost function in the program, sorted.
fn findings(status: &Value) -> Vec<String> {
    let describe = |finding: &Value| {
        let frame = finding["stack"].as_array().unwrap().iter().find(|frame| frame["in_project"] == true);
        let fields = [
            &finding["state"],
            &finding["kind"],
            &finding["summary"],
            frame.map_or(&Value::Null, |it| &it["function"]),
        ];
        fields.map(|field| field.as_str().unwrap_or("?")).join(", ")
    };
    let mut findings: Vec<_> = status["findings"].as_array().unwrap().iter().map(describe).collect();
    findings.sort();
    findings
}
