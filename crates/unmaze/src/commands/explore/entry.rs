//! `--entry`: the files that go in and come out when one function is explored by itself.

use crate::terminal::safe;
use anyhow::{Context, anyhow, ensure};
use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};
use unmaze_entry::{Assumptions, EntryError, MAX_TEXT_BYTES, Plan, Rules};
use unmaze_executor::{Bug, Example};
use unmaze_explore::Found;
use unmaze_frontend::Subject;
use unmaze_ir::Module;
use unmaze_report::counted;
use unmaze_store::Finding;

/// Most functions have more paths than any run can finish.
pub const DEFAULT_TIME: Duration = Duration::from_secs(10);
/// The extension of a graph's file.
pub const GRAPH: &str = "toml";

pub struct Start {
    pub plan: Plan,
    subject: Subject,
    /// A campaign's findings that have the fault of a test, by its number.
    pub upgrades: BTreeMap<u64, Finding>,
}

fn read_text(path: &Path) -> anyhow::Result<String> {
    let failure = || format!("cannot read {}", path.display());
    let found = fs::metadata(path).with_context(failure)?;
    ensure!(
        found.is_file() && found.len() <= MAX_TEXT_BYTES,
        "{} must be a file of at most {} MiB",
        path.display(),
        MAX_TEXT_BYTES >> 20
    );
    fs::read_to_string(path).with_context(failure)
}

fn in_file(path: Option<&Path>, error: EntryError) -> anyhow::Error {
    match (path, error) {
        (Some(path), error @ EntryError::Wrong { .. }) => anyhow!("{}, {error}", path.display()),
        (_, error) => error.into(),
    }
}

pub fn read_rules(path: Option<&Path>, max_length: Option<u32>) -> anyhow::Result<Rules> {
    let text = path.map(read_text).transpose()?.unwrap_or_default();
    let mut rules = Rules::parse(&text).map_err(|error| in_file(path, error))?;
    max_length.into_iter().for_each(|bytes| rules.limit_length(bytes));
    Ok(rules)
}

impl Start {
    pub fn new(
        subject: Subject,
        module: &mut Module,
        types: &[u8],
        function: &str,
        (rules, path): (&Rules, Option<&Path>),
    ) -> anyhow::Result<Self> {
        let plan = Plan::new(module, types, function, rules).map_err(|error| in_file(path, error))?;
        rules.unused().into_iter().for_each(|rule| warning!("{}", safe(&in_file(path, rule).to_string())));
        Ok(Self { plan, subject, upgrades: BTreeMap::new() })
    }

    /// A graph, or a test with its graph beside it.
    pub fn read_witness(&self, path: &Path) -> anyhow::Result<Example> {
        let is_test = path.extension().is_some_and(|extension| extension == "ktest");
        let (rest, path) = if is_test {
            (super::read_witness(path)?, path.with_extension(GRAPH))
        } else {
            (Example::default(), path.into())
        };
        let graph = self.plan.parse_graph(&read_text(&path)?).map_err(|error| in_file(Some(&path), error))?;
        Ok(Example { graph: Some(graph), ..rest })
    }

    pub fn write_graph(&self, example: &Example, test: &Path) -> io::Result<()> {
        example.graph.iter().try_for_each(|graph| fs::write(test.with_extension(GRAPH), self.plan.print_graph(graph)))
    }

    /// It is in the language of the function's file.
    pub fn harness_path(&self, test: &Path) -> PathBuf {
        test.with_extension(self.plan.file.extension().unwrap_or_default())
    }

    /// Writes a bug's harness. With sources, whose flags are known, it also builds and runs that.
    pub fn confirm(&self, bug: &Bug, test: &Path, deadline: Option<Instant>) -> Option<String> {
        let harness = self.harness_path(test);
        if let Err(error) = fs::write(&harness, self.plan.harness(bug.example.graph.as_ref()?)) {
            warning!("cannot write {}: {error}", harness.display());
            return None;
        }
        let Subject::Sources { files, flags } = &self.subject else { return None };
        let others = files.iter().filter(|file| file.canonicalize().ok() != self.plan.file.canonicalize().ok());
        let flags = flags.iter().cloned().chain(["-Dmain=unmaze_original_main".into()]).collect();
        let subject = Subject::Sources { files: std::iter::once(harness).chain(others.cloned()).collect(), flags };
        subject.native().confirm(test, &bug.kind, None, deadline)
    }

    pub fn assumptions(&self, bug: &Bug) -> Assumptions {
        bug.example.graph.as_ref().map(|graph| self.plan.assumptions(graph, &bug.kind)).unwrap_or_default()
    }

    pub fn describe_assumptions(&self, bug: &Bug) -> String {
        let Assumptions { aliases, null_arguments, globals, results, objects } = self.assumptions(bug);
        let parts = [
            (aliases, "shared object"),
            (null_arguments, "null argument"),
            (globals, "variable"),
            (results, "made-up result"),
            (objects, "object"),
        ];
        let parts: Vec<_> =
            parts.into_iter().filter(|part| part.0 > 0).map(|(count, noun)| counted(count as u64, noun)).collect();
        format!("with {}", if parts.is_empty() { "just numbers".into() } else { parts.join(", ") })
    }

    /// Those that assume least come first.
    pub fn rank(&self, bugs: &mut [Found]) {
        bugs.sort_by_cached_key(|found| self.assumptions(&found.bug));
    }
}
