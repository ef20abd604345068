//! Grimoire: finds the gaps of an input, which can be empty without loss, and fills them with pieces of others.
//!
//! The mutators are LibAFL's. Its search for gaps runs one input at a time, so that part is ours.

use crate::{
    edits::harmless_ranges,
    toolkit::{Shelf, State},
};
use libafl::{
    inputs::GeneralizedInputMetadata,
    mutators::{
        GrimoireExtensionMutator, GrimoireRandomDeleteMutator, GrimoireRecursiveReplacementMutator,
        GrimoireStringReplacementMutator, Mutator,
    },
};
use std::ops::Range;

const MOST_INPUTS: usize = 4096;
/// A recursive replacement fills up to 64 gaps. A much longer result than this says no more.
const MOST_GROWTH: usize = 1024;

/// An input with gaps.
pub struct Generalised(GeneralizedInputMetadata);

impl Generalised {
    /// Finds gaps in about `runs` runs. They begin and end at `cuts`: rising offsets from 0 to the input's length.
    pub fn of<E>(
        input: &[u8],
        cuts: &[usize],
        runs: usize,
        judge: impl FnMut(&[Vec<u8>]) -> Result<Vec<bool>, E>,
    ) -> Result<Self, E> {
        let with_gaps = |gaps: &[Range<usize>]| {
            let mut bytes: Vec<_> = input.iter().copied().map(Some).collect();
            gaps.iter().for_each(|gap| bytes[cuts[gap.start]..cuts[gap.end]].fill(None));
            bytes
        };
        let without = |gaps: &[Range<usize>]| with_gaps(gaps).into_iter().flatten().collect();
        let mut bytes = with_gaps(&harmless_ranges(cuts.len().saturating_sub(1), runs, without, judge)?);
        bytes.dedup_by(|one, other| one.is_none() && other.is_none());
        Ok(Self(GeneralizedInputMetadata::generalized_from_options(&bytes)))
    }

    /// With all its gaps empty.
    pub fn bytes(&self) -> Vec<u8> {
        self.0.generalized_to_bytes()
    }
}

pub struct Grimoire {
    state: State,
    inputs: usize,
    extend: GrimoireExtensionMutator<Vec<u8>>,
    fill: GrimoireRecursiveReplacementMutator<Vec<u8>>,
    rename: GrimoireStringReplacementMutator<Vec<u8>>,
    delete: GrimoireRandomDeleteMutator<Vec<u8>>,
}

impl Grimoire {
    pub fn new(seed: u64) -> Self {
        let (extend, fill, rename, delete) = Default::default();
        Self { state: State::new(seed), inputs: 0, extend, fill, rename, delete }
    }

    pub fn add_token(&mut self, token: &[u8]) {
        self.state.add_token(Shelf::Given, token);
    }

    /// Offers an input to take pieces from.
    pub fn add(&mut self, input: &Generalised) {
        if self.inputs < MOST_INPUTS {
            self.inputs += usize::from(self.state.add_generalised(input.0.clone()));
        }
    }

    pub fn mutate(&mut self, parent: &Generalised) -> Option<Vec<u8>> {
        let (state, mut mutant) = (&mut self.state, (self.inputs > 0).then(|| parent.0.clone())?);
        for _ in 0..state.random.length(2) {
            match state.random.below(8) {
                0..2 => self.extend.mutate(state, &mut mutant),
                2..5 => self.fill.mutate(state, &mut mutant),
                5 => self.rename.mutate(state, &mut mutant),
                _ => self.delete.mutate(state, &mut mutant),
            }
            .ok()?;
            if mutant.generalized_len() > parent.0.generalized_len() + MOST_GROWTH {
                return None;
            }
        }
        Some(mutant.generalized_to_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gap_is_found_and_filled_from_another_input() {
        let generalise = |input: &[u8], needed: &[u8]| {
            let judge = |inputs: &[Vec<u8>]| {
                Ok::<_, ()>(inputs.iter().map(|input| needed.iter().all(|byte| input.contains(byte))).collect())
            };
            Generalised::of(input, &Vec::from_iter(0..=input.len()), 64, judge).unwrap()
        };
        let (pair, word, mut grimoire) = (generalise(b"(abc)", b"()"), generalise(b"x", b"x"), Grimoire::new(1));
        assert_eq!((pair.bytes(), grimoire.mutate(&pair)), (b"()".into(), None));
        grimoire.add(&word);
        assert!((0..5000).filter_map(|_| grimoire.mutate(&pair)).any(|mutant| mutant == b"(x)"));
    }
}
