//! Asks the program whether it accepts inputs, and remembers the answers.

use crate::{Source, Stopped, Subject, acceptance::Acceptance, digest};
use rustc_hash::FxHashMap;

const MOST_ANSWERS: usize = 1 << 17;
const TAIL: &[u8] = b"\x01)]}\"";

/// For each input that was accepted, a digest of its path.
#[derive(Default)]
pub struct Answers(FxHashMap<u64, Option<u64>>);

pub struct Oracle<'a> {
    pub subject: &'a mut dyn Subject,
    source: Source,
    acceptance: &'a Acceptance,
    answers: &'a mut Answers,
    /// Whether an input counts only if its last byte matters.
    is_strict: bool,
    /// The inputs that it has had run.
    pub runs: usize,
}

impl<'a> Oracle<'a> {
    pub fn new(subject: &'a mut dyn Subject, source: Source, by: &'a Acceptance, answers: &'a mut Answers) -> Self {
        if answers.0.len() > MOST_ANSWERS {
            answers.0.clear();
        }
        Self { subject, source, acceptance: by, answers, is_strict: false, runs: 0 }
    }

    pub fn ignores_tail_of(&mut self, input: &[u8]) -> Result<bool, Stopped> {
        Ok(self.paths(&[[input, TAIL].concat()])?[0].is_some())
    }

    /// A program that stops reading after one sentence would seem to accept any text that starts with one.
    pub fn beware_of_tails(&mut self, sentence: &[u8]) -> Result<(), Stopped> {
        if self.ignores_tail_of(sentence)? {
            self.is_strict = true;
            self.is_strict = self.accepts(sentence)?;
        }
        Ok(())
    }

    pub fn accepts(&mut self, input: &[u8]) -> Result<bool, Stopped> {
        Ok(self.ask(&[input])?[0])
    }

    pub fn accepts_all(&mut self, inputs: &[impl AsRef<[u8]>]) -> Result<bool, Stopped> {
        Ok(!self.ask(inputs)?.contains(&false))
    }

    pub fn ask(&mut self, inputs: &[impl AsRef<[u8]>]) -> Result<Vec<bool>, Stopped> {
        let mut paths = self.paths(inputs)?;
        if self.is_strict {
            let doubtful: Vec<_> = (0..inputs.len()).filter(|&index| paths[index].is_some()).collect();
            let garbled = |&index: &usize| match inputs[index].as_ref() {
                [rest @ .., last] => [rest, &[!last]].concat(),
                [] => TAIL.into(),
            };
            let others = self.paths(&doubtful.iter().map(garbled).collect::<Vec<_>>())?;
            for (index, other) in doubtful.into_iter().zip(others) {
                paths[index].take_if(|path| Some(*path) == other);
            }
        }
        Ok(paths.iter().map(Option::is_some).collect())
    }

    fn paths(&mut self, inputs: &[impl AsRef<[u8]>]) -> Result<Vec<Option<u64>>, Stopped> {
        let (known, keys) = (&mut self.answers.0, inputs.iter().map(|it| digest(it.as_ref())).collect::<Vec<_>>());
        let (mut fresh, mut fresh_keys) = (Vec::new(), Vec::new());
        for (input, &key) in inputs.iter().zip(&keys) {
            known.entry(key).or_insert_with(|| {
                fresh.push(input.as_ref());
                fresh_keys.push(key);
                None
            });
        }
        self.runs += fresh.len();
        self.subject.run(self.source, &fresh, &mut |index, run| {
            known.insert(fresh_keys[index], self.acceptance.accepts(&run).then(|| run.path()));
        })?;
        Ok(keys.iter().map(|key| known[key]).collect())
    }
}
