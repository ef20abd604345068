//! The evidence that a program's arguments matter, while only plans choose them.

use crate::Technique;
use rustc_hash::FxHashSet;
use unmaze_case::{Invocation, Place, Word};

/// Fewer may be just errors of usage.
const CONVINCING: usize = 4;

/// The lists of arguments that entries have. The order in which those are noted makes no difference.
#[derive(Default)]
pub(crate) struct ArgumentFinds {
    /// What came with a seed is no find, though plans inherit it.
    given: FxHashSet<Vec<Word>>,
    found: FxHashSet<Vec<Word>>,
}

impl ArgumentFinds {
    pub fn note(&mut self, technique: Technique, invocation: &Invocation) {
        let arguments: Vec<_> = invocation.words().filter(|word| word.place < Place::Environment).collect();
        match technique {
            _ if arguments.is_empty() => {}
            Technique::Seed => {
                self.found.remove(&arguments);
                self.given.insert(arguments);
            }
            Technique::Plan | Technique::Vary if !self.given.contains(&arguments) => _ = self.found.insert(arguments),
            _ => {}
        }
    }

    pub fn are_convincing(&self) -> bool {
        self.found.len() >= CONVINCING
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_distinct_arguments_that_no_seed_has_count() {
        let mut finds = ArgumentFinds::default();
        let mut note = |technique, place, text: &str| {
            finds.note(technique, &Invocation::new([Word::new(place, text.as_bytes())]));
            finds.are_convincing()
        };
        note(Technique::Seed, Place::Before, "-s");
        note(Technique::Plan, Place::Before, "-t");
        note(Technique::Seed, Place::Before, "-t");
        note(Technique::Plan, Place::Environment, "TZ=UTC");
        note(Technique::Mutate, Place::Before, "-m");
        for option in ["-s", "-a", "-a", "-b", "-c"] {
            assert!(!note(Technique::Plan, Place::Before, option), "{option}");
        }
        assert!(note(Technique::Plan, Place::Before, "-d"));
    }
}
