//! Tests of the logic, on a made-up frontier and a disk in memory.

mod admission;
mod builtin;
mod ledger;

use crate::{
    PlannerError,
    admission::{Rejection, read_plan},
    frontier::{Aim, Frontier, Limits, Offer, Witness},
    ledger::{Disk, Ledger, MAX_STATE_BYTES, Proposal},
    names::{Digest, EdgeName},
    outcome::{Class, Ending, Replay, Report},
    plan::{Mode, Plan, Target},
    snapshot::Snapshot,
    state::{Binding, Origin},
};
use serde_json::{Value, json};
use std::{collections::BTreeMap, path::PathBuf};
use unmaze_store::StoreError;

/// A function that has never been entered, with two witnesses.
const PARSE: EdgeName = EdgeName { site: 1, side: None };
/// An open side in `main`, with none.
const SIDE: EdgeName = side(2);
const MAIN: EdgeName = EdgeName { site: 3, side: None };

const fn side(site: u64) -> EdgeName {
    EdgeName { site, side: Some(1) }
}

pub(crate) fn frontier() -> Frontier {
    let target = |site, function: &str| Target { site, function: function.into(), file: "/src/a.c".into(), line: 7 };
    let parse = Offer {
        target: target(PARSE, "parse"),
        distance: Some(3),
        lines_behind: 1000,
        modes: Mode::ALL.into(),
        witnesses: ["one", "two"].map(|bytes| Witness { sha256: Digest::of(bytes), bytes: 100 }).into(),
        releases: vec!["/src/a.c:30".into(), "main".into()],
        aim: Aim { function: PARSE, gate: side(9), place: None },
        ..Offer::default()
    };
    let in_main = Offer {
        target: target(SIDE, "main"),
        modes: vec![Mode::HarnessEntry],
        aim: Aim { function: MAIN, gate: SIDE, place: None },
        ..Offer::default()
    };
    let environment = vec!["TZ".into(), "LD_PRELOAD".into()];
    let limits = Limits { seconds: 600, memory_mib: 2048, input_bytes: 4096, arguments: true, environment };
    Frontier { offers: vec![parse, in_main], limits }
}

/// A good plan, with `changes` in place of its fields.
fn proposal(changes: Value) -> Value {
    let mut plan = json!({ "target": { "site": PARSE }, "mode": "harness-entry", "profile": "fuzz", "seconds": 5 });
    plan.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    plan
}

fn read(text: &str) -> Result<Plan, Rejection> {
    read_plan(serde_json::from_str(text).unwrap())
}

fn plan(changes: Value) -> Plan {
    read(&proposal(changes).to_string()).unwrap()
}

/// After `steps_left` changes it takes no more, like a full disk or a process that was killed.
#[derive(Clone, Default)]
struct Memory {
    files: BTreeMap<String, Vec<u8>>,
    steps_left: Option<usize>,
}

impl Memory {
    fn takes_a_step(&mut self) -> bool {
        let works = self.steps_left != Some(0);
        self.steps_left = self.steps_left.map(|steps| steps.saturating_sub(1));
        works
    }
}

impl Disk for Memory {
    fn folder(&self) -> PathBuf {
        "plans".into()
    }

    fn read(&self, name: &str, _: usize) -> Result<Option<Vec<u8>>, StoreError> {
        Ok(self.files.get(name).cloned())
    }

    fn write(&mut self, name: &str, bytes: &[u8]) -> Result<(), StoreError> {
        let write = self.takes_a_step().then(|| drop(self.files.insert(name.into(), bytes.into())));
        write.ok_or(StoreError::DiskFull(name.into()))
    }

    fn remove(&mut self, name: &str) {
        if self.takes_a_step() {
            self.files.remove(name);
        }
    }
}

fn open(disk: Memory) -> Result<Ledger<Memory>, PlannerError> {
    Ledger::open(disk, Binding::default(), MAX_STATE_BYTES)
}

fn corpus() -> Snapshot {
    let mut corpus = Snapshot::default();
    corpus.add(MAIN);
    corpus
}

fn round(ledger: &mut Ledger<Memory>, plans: impl IntoIterator<Item = Plan>) -> Result<(), StoreError> {
    let frontier = &frontier();
    let proposals = plans.into_iter().map(|plan| Proposal { origin: Origin::Command, plan, frontier });
    ledger.open_round(&corpus(), proposals.collect(), true)
}

/// The replay of an output that takes `inside` in the target's function, and `outside` elsewhere.
fn replay(inside: &[EdgeName], outside: &[EdgeName]) -> Replay {
    let edges: Vec<_> = inside.iter().map(|&it| (it, true)).chain(outside.iter().map(|&it| (it, false))).collect();
    Replay { input: Digest::of(format!("{edges:?}")), enters: !inside.is_empty(), edges }
}

fn report(plan: Digest, replays: &[Replay]) -> Report {
    let outputs = replays.iter().map(|replay| replay.input).collect();
    Report { plan, ending: Ending::Finished, detail: String::new(), outputs, entering: None }
}

/// Records a run of the first plan that is pending.
fn finish(ledger: &mut Ledger<Memory>, replays: Vec<Replay>) -> Result<(), StoreError> {
    let id = ledger.state().pending().next().unwrap().id;
    let keep = |disk: &mut Memory, kept: &[Digest]| kept.iter().try_for_each(|it| disk.write(&it.to_string(), b""));
    ledger.record(&corpus(), (id, 1000), Ok((report(id, &replays), replays)), keep)
}

fn classes(ledger: &Ledger<Memory>) -> Vec<(Class, u64)> {
    ledger.state().outcomes().map(|(_, outcome)| (outcome.class, outcome.gain())).collect()
}
