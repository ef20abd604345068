//! LibAFL's mutators, and the little state that they need. Its generics end here.

use crate::Random;
use libafl::{
    HasMetadata,
    corpus::{Corpus, CorpusId, InMemoryCorpus, Testcase},
    inputs::GeneralizedInputMetadata,
    mutators::{self, MutationResult, Mutator, Tokens},
    state::{HasCorpus, HasMaxSize, HasRand},
};
use libafl_bolts::{rands::StdRand, serdeany::SerdeAnyMap};
use std::{cell::Ref, sync::Once};

/// The most bytes that a worker copies for splicing.
const MAX_DONOR_BYTES: usize = 32 << 20;

/// Where a token came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shelf {
    /// The user's dictionaries.
    Given,
    /// Operands of the program's comparisons.
    Mined,
    /// The program's read-only data.
    Strings,
}

/// What mutations draw on besides the input.
pub(crate) struct State {
    pub random: Random,
    /// No mutation makes the input longer than this.
    pub max_size: usize,
    /// The shelf that token mutations take from.
    pub shelf: Shelf,
    shelves: [SerdeAnyMap; 3],
    donors: InMemoryCorpus<Vec<u8>>,
    /// For each donor, where it differs from its own parent.
    foci: Vec<usize>,
    donor_bytes: usize,
    insert_copy: mutators::BytesInsertCopyMutator,
    swap: mutators::BytesSwapMutator,
}

impl State {
    pub fn new(seed: u64) -> Self {
        static REGISTERED: Once = Once::new();
        // SAFETY: the registry has no lock. These are its only writes, and every map is made after them.
        REGISTERED.call_once(|| unsafe {
            Tokens::register();
            GeneralizedInputMetadata::register();
        });
        let shelf = || {
            let mut map = SerdeAnyMap::new();
            map.insert(Tokens::new());
            map
        };
        Self {
            random: Random::new(seed),
            max_size: 0,
            shelf: Shelf::Given,
            shelves: [shelf(), shelf(), shelf()],
            donors: InMemoryCorpus::new(),
            foci: Vec::new(),
            donor_bytes: 0,
            insert_copy: Default::default(),
            swap: Default::default(),
        }
    }

    pub fn add_token(&mut self, shelf: Shelf, token: &[u8]) {
        if let Some(tokens) = self.shelves[shelf as usize].get_mut::<Tokens>().filter(|_| !token.is_empty()) {
            tokens.add_token(&token.to_vec());
        }
    }

    /// The tokens of the current shelf.
    pub fn tokens(&mut self) -> (&[Vec<u8>], &mut Random) {
        (self.shelves[self.shelf as usize].get::<Tokens>().map_or(&[], Tokens::tokens), &mut self.random)
    }

    /// Offers an input to splice from. Past the limit it takes the place of a random one that is no shorter.
    pub fn add_donor(&mut self, bytes: &[u8], focus: usize) {
        if self.donor_bytes + bytes.len() <= MAX_DONOR_BYTES {
            if self.donors.add(Testcase::new(bytes.to_vec())).is_ok() {
                self.donor_bytes += bytes.len();
                self.foci.push(focus);
            }
        } else {
            let index = self.random.below(self.foci.len());
            if let Ok(donor) = self.donors.get(CorpusId(index))
                && let Some(held) = donor.borrow_mut().input_mut().as_mut().filter(|held| held.len() >= bytes.len())
            {
                bytes.clone_into(held);
                self.foci[index] = focus;
            }
        }
    }

    /// Offers an input with gaps to Grimoire's mutators. A state that has those has no other donors.
    pub fn add_generalised(&mut self, input: GeneralizedInputMetadata) -> bool {
        let mut donor = Testcase::new(Vec::new());
        donor.add_metadata(input);
        self.donors.add(donor).is_ok()
    }

    /// A random donor, with its focus.
    pub fn donor(&mut self) -> Option<(Ref<'_, Vec<u8>>, usize, &mut Random)> {
        let index = self.random.below(self.foci.len());
        let donor = self.donors.get(CorpusId(index)).ok()?.borrow();
        Some((Ref::filter_map(donor, |donor| donor.input().as_ref()).ok()?, self.foci[index], &mut self.random))
    }
}

/// Applies one of LibAFL's mutators that has no state of its own, and tells whether it did anything.
#[inline]
pub(crate) fn apply(mut mutator: impl Mutator<Vec<u8>, State>, state: &mut State, input: &mut Vec<u8>) -> bool {
    matches!(mutator.mutate(state, input), Ok(MutationResult::Mutated))
}

/// Like [`apply`], for the mutators that must not be called without a donor.
#[inline]
pub(crate) fn cross(mutator: impl Mutator<Vec<u8>, State>, state: &mut State, input: &mut Vec<u8>) -> bool {
    !state.foci.is_empty() && apply(mutator, state, input)
}

pub(crate) fn insert_copy(state: &mut State, input: &mut Vec<u8>) -> bool {
    apply_kept(|state| &mut state.insert_copy, state, input)
}

pub(crate) fn swap(state: &mut State, input: &mut Vec<u8>) -> bool {
    apply_kept(|state| &mut state.swap, state, input)
}

/// Applies a mutator that lives in the state, so that its scratch buffer is allocated only once.
fn apply_kept<M>(place: fn(&mut State) -> &mut M, state: &mut State, input: &mut Vec<u8>) -> bool
where
    M: Mutator<Vec<u8>, State> + Default,
{
    let mut mutator = std::mem::take(place(state));
    let result = mutator.mutate(state, input);
    *place(state) = mutator;
    matches!(result, Ok(MutationResult::Mutated))
}

impl HasRand for State {
    type Rand = StdRand;

    fn rand(&self) -> &StdRand {
        &self.random.0
    }

    fn rand_mut(&mut self) -> &mut StdRand {
        &mut self.random.0
    }
}

impl HasMaxSize for State {
    fn max_size(&self) -> usize {
        self.max_size
    }

    fn set_max_size(&mut self, max_size: usize) {
        self.max_size = max_size;
    }
}

impl HasCorpus<Vec<u8>> for State {
    type Corpus = InMemoryCorpus<Vec<u8>>;

    fn corpus(&self) -> &Self::Corpus {
        &self.donors
    }

    fn corpus_mut(&mut self) -> &mut Self::Corpus {
        &mut self.donors
    }
}

impl HasMetadata for State {
    fn metadata_map(&self) -> &SerdeAnyMap {
        &self.shelves[self.shelf as usize]
    }

    fn metadata_map_mut(&mut self) -> &mut SerdeAnyMap {
        &mut self.shelves[self.shelf as usize]
    }
}
