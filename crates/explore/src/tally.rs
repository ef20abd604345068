//! What the states that are done have given.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use unmaze_executor::{Answered, Bug, Cut, Example, Story};
use unmaze_solver::Statistics;

/// Further paths are counted, and not described.
const MAX_RECORDS: usize = 1 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counters {
    /// Paths by their end.
    pub paths: u64,
    pub faulted: u64,
    pub excluded: u64,
    pub cut: u64,
    /// Schedules in which a thread waits in vain.
    pub redundant: u64,
    pub instructions: u64,
    pub merged: u64,
    /// States that went to disk for want of memory.
    pub spilled: u64,
    pub answered: Answered,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PathRecord {
    pub story: Story,
    pub example: Example,
    /// How the path ended, in a word.
    pub result: String,
    /// In decimal. `None` if they were not counted, or are too many to count.
    pub inputs: Option<String>,
    /// The number of its test.
    pub test: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Found {
    pub bug: Bug,
    pub test: u64,
    /// The native tool that shows it too.
    pub confirmed_by: Option<String>,
}

/// A path that gets a test, a record or both.
#[derive(Serialize, Deserialize)]
pub struct Finished {
    pub record: PathRecord,
    pub gets_test: bool,
}

/// What one worker has to tell since its last commit.
#[derive(Default, Serialize, Deserialize)]
pub struct Report {
    pub counters: Counters,
    pub finished: Vec<Finished>,
    /// Each has been replayed.
    pub bugs: Vec<Bug>,
    pub cuts: BTreeMap<Cut, u64>,
    pub sizes: BTreeMap<String, u64>,
    pub solver: Statistics,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub counters: Counters,
    pub bugs: Vec<Found>,
    /// What was left out for good, and how often.
    pub cuts: BTreeMap<Cut, u64>,
    /// The most symbolic bytes under each name.
    pub sizes: BTreeMap<String, u64>,
    pub records: Vec<PathRecord>,
    /// The numbers of the tests that were written.
    pub tests: std::ops::Range<u64>,
}

impl Counters {
    pub fn add(&mut self, more: Self) {
        self.paths += more.paths;
        self.faulted += more.faulted;
        self.excluded += more.excluded;
        self.cut += more.cut;
        self.redundant += more.redundant;
        self.instructions += more.instructions;
        self.merged += more.merged;
        self.spilled += more.spilled;
        self.answered.by_bytes += more.answered.by_bytes;
        self.answered.by_lists += more.answered.by_lists;
        self.answered.by_elimination += more.answered.by_elimination;
    }
}

impl Tally {
    fn next_test(&mut self) -> u64 {
        self.tests.end += 1;
        self.tests.end - 1
    }

    /// Takes in a report, and returns the tests that are to be written.
    pub(crate) fn add(&mut self, report: Report, keeps_records: bool) -> Vec<(u64, Example)> {
        self.counters.add(report.counters);
        report.cuts.into_iter().for_each(|(cut, count)| *self.cuts.entry(cut).or_default() += count);
        for (name, size) in report.sizes {
            self.sizes.entry(name).and_modify(|most| *most = size.max(*most)).or_insert(size);
        }
        let mut tests = Vec::new();
        for bug in report.bugs {
            if !self.bugs.iter().any(|found| (&found.bug.kind, &found.bug.place) == (&bug.kind, &bug.place)) {
                let test = self.next_test();
                tests.push((test, bug.example.clone()));
                self.bugs.push(Found { bug, test, confirmed_by: None });
            }
        }
        for Finished { mut record, gets_test } in report.finished {
            record.test = gets_test.then(|| self.next_test());
            tests.extend(record.test.map(|test| (test, record.example.clone())));
            if keeps_records && self.records.len() < MAX_RECORDS {
                self.records.push(record);
            }
        }
        tests
    }
}
