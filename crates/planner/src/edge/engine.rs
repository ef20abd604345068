//! The command of `unmaze` that carries out a plan, and where it leaves its inputs.
//!
//! What a planner wrote reaches a command line only as numbers, as names that admission knows, and as the program's arguments.

use super::{
    corpus::files_in,
    worker::{Job, STARTS, TOKENS},
};
use crate::plan::{Method, Profile, Trace};
use std::{
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};
use unmaze_case::{Case, Invocation, Place, Word, read_at_most};
use unmaze_runner::MAX_INPUT_BYTES;

const OUT: &str = "out";
/// Of a directed campaign's inputs that took no edge first, only this many are handed in.
const MOST_WITHOUT_EDGE: usize = 64;
/// One query of `explore` may take this part of a plan's time, since coverage matters here and a verdict does not.
const QUERY_SHARE: u32 = 16;

pub(super) struct Engine<'a> {
    pub job: &'a Job,
    pub folder: &'a Path,
    /// The first input that it starts from.
    pub first: Case,
}

#[derive(Default)]
struct Words(Vec<OsString>);

impl Words {
    fn word(&mut self, word: impl AsRef<OsStr>) -> &mut Self {
        self.0.push(word.as_ref().into());
        self
    }

    fn flag(&mut self, name: &str, value: impl std::fmt::Display) -> &mut Self {
        self.word(format!("--{name}={value}"))
    }
}

impl Engine<'_> {
    pub fn arguments(&self) -> Vec<OsString> {
        let (Job { plan, subject, .. }, mut words) = (self.job, Words::default());
        match (plan.profile, &plan.trace) {
            (Profile::Explore, _) => self.explore(words.word("explore")),
            (_, Some(trace)) => self.solve(trace, words.word("solve")),
            (_, None) => self.fuzz(words.word("fuzz")),
        }
        words.word("-o").word(self.folder.join(OUT)).flag("jobs", 1).flag("seed", self.job.id.seed());
        words.flag("time", format!("{}ms", self.job.time.as_millis()));
        if plan.profile == Profile::Explore {
            let varied =
                |place| self.invocation().texts_at(place).map(|it| OsStr::from_bytes(it).into()).collect::<Vec<_>>();
            words.word("--").word(self.program());
            return [words.0, varied(Place::Before), subject.arguments.clone(), varied(Place::After)].concat();
        }
        // One execution that takes too much must not end the whole run.
        words.flag("memory", subject.memory.min(self.job.memory() / 2));
        words.0.extend(subject.is_confined.then(|| "--confine".into()));
        words.word("--").word(&subject.program);
        [words.0, subject.arguments.clone()].concat()
    }

    /// `explore` does not look on the `PATH`.
    fn program(&self) -> PathBuf {
        let name = Path::new(&self.job.subject.program);
        unmaze_runner::Target::new(name, &[]).map_or(name.into(), |target| target.program().into())
    }

    /// What `explore` runs the program with.
    fn invocation(&self) -> Invocation {
        let plan = &self.job.plan;
        if plan.witness.is_some() { self.first.invocation.clone() } else { plan.invocation(&Invocation::default()) }
    }

    fn fuzz(&self, words: &mut Words) {
        let Job { plan, aim, subject, dictionaries, tokens, .. } = self.job;
        words.word("-i").word(self.folder.join(STARTS)).flag("timeout", format!("{}ms", subject.timeout.as_millis()));
        for dictionary in dictionaries.iter().cloned().chain(tokens.first().map(|_| self.folder.join(TOKENS).into())) {
            words.word("-x").word(dictionary);
        }
        match plan.symbolic.input {
            Some(bytes @ 1..) => words.flag("max-len", bytes),
            _ if plan.profile == Profile::Fuzz => {
                words.flag("max-len", subject.max_length).flag("without", "mutate,concolic")
            }
            _ => words.flag("max-len", subject.max_length),
        };
        words.0.extend((plan.profile == Profile::Concolic).then(|| "--without=mutate".into()));
        words.0.extend(subject.isolate.then(|| "--isolate".into()));
        if let Some(place) = &aim.place {
            words.flag("reach", place);
        }
        if plan.varies_arguments() {
            // `reach` would give the time to the input's bytes. And one option that is found is seldom the only one.
            words.flag("vary", "args").flag("without", "reach");
        } else if aim.place.is_some() {
            words.word("--stop-on-reach");
        }
    }

    fn solve(&self, trace: &Trace, words: &mut Words) {
        words.word("-i").word(self.folder.join(STARTS).join("0")).flag("site", self.job.aim.gate.site);
        for [start, end] in &trace.focus {
            words.flag("focus", format!("{start}..{end}"));
        }
        for other in Method::ALL.iter().filter(|&&other| trace.method.is_some_and(|method| method != other)) {
            words.flag("without", other.name());
        }
    }

    fn explore(&self, words: &mut Words) {
        let plan = &self.job.plan;
        // Its own cap is where it begins to move states to disk.
        words.flag("memory", self.job.memory() / 4 * 3).flag("max-len", plan.symbolic.input.unwrap_or(0));
        words.flag("solver-time", format!("{}ms", (self.job.time / QUERY_SHARE).as_millis()));
        for length in &plan.symbolic.arguments {
            words.flag("symbolic-arg", length);
        }
        if let Some(search) = plan.search {
            words.flag("search", search.name());
        }
        if let Some(release) = &plan.release {
            words.word("--witness").word(self.folder.join(STARTS).join("0")).flag("release", release);
        }
    }

    /// Symbolic arguments come after all others.
    fn case_of_test(&self, path: &Path) -> Option<Case> {
        path.extension().filter(|ending| *ending == "ktest")?;
        let example = unmaze_explore::example_from(read_at_most(path, MAX_INPUT_BYTES).ok()?);
        let objects = || example.objects.iter().flat_map(|(_, bytes)| bytes).copied().collect();
        let (fixed, added) =
            (self.invocation(), example.arguments.iter().map(|text| Word::new(Place::After, &text[..])));
        let invocation = Invocation::new(fixed.words().chain(added));
        Some(Case { bytes: example.input.clone().unwrap_or_else(objects), invocation })
    }

    /// The most promising first, each with whether the engine says that it reaches the target.
    pub fn outputs(&self) -> Box<dyn Iterator<Item = (Case, bool)> + '_> {
        let (plan, out) = (&self.job.plan, self.folder.join(OUT));
        let read = |(path, reaches): (PathBuf, bool)| Some((Case::read(&path, MAX_INPUT_BYTES).ok()?, reaches));
        if plan.profile == Profile::Explore {
            return Box::new(files_in(&out).into_iter().filter_map(|path| Some((self.case_of_test(&path)?, false))));
        }
        if plan.trace.is_some() {
            return Box::new(files_in(&out).into_iter().filter_map(move |path| read((path, false))));
        }
        let [reached, crashes, queue] =
            ["reached", "crashes", "queue"].map(|name| files_in(&out.join("unmaze").join(name)));
        let (with_edge, others): (Vec<_>, Vec<_>) =
            queue.into_iter().rev().partition(|path| path.as_os_str().as_bytes().ends_with(b"+cov"));
        let rest = crashes.into_iter().chain(with_edge).chain(others.into_iter().take(MOST_WITHOUT_EDGE));
        Box::new(reached.into_iter().map(|path| (path, true)).chain(rest.map(|path| (path, false))).filter_map(read))
    }
}
