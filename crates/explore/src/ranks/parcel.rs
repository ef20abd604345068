//! States on their way to another rank, with only those of their blobs that it lacks.

use crate::{ledger::Root, shelf::Shelf, tally::Report};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use unmaze_executor::persist::{self, Blobs, Damaged, Digest};

/// Past this many, what another rank has is forgotten, and sent again.
const MAX_KNOWN_BLOBS: usize = 1 << 20;

#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    /// It comes first, so that it can be read alone.
    pub number: u64,
    /// The last lease of this rank whose result was taken in.
    pub last_accepted: u64,
    pub parcel: Parcel,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Yield {
    pub parcel: Parcel,
    pub reports: Vec<Report>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Parcel {
    pub roots: Vec<Root>,
    /// The edges that the sender knows to have been taken.
    pub covered: Vec<u32>,
    blobs: Vec<Vec<u8>>,
}

/// The blobs that another rank is known to have, and so with each all that it refers to.
#[derive(Default)]
pub(super) struct Known(FxHashSet<Digest>);

impl Known {
    pub fn add(&mut self, digests: Vec<Digest>) {
        if self.0.len() > MAX_KNOWN_BLOBS {
            self.0.clear();
        }
        self.0.extend(digests);
    }
}

impl Parcel {
    /// Also returns the digests of the blobs in it, and how many more it would have had directly but for `known`.
    pub fn pack(
        roots: Vec<Root>,
        covered: Vec<u32>,
        shelf: &mut Shelf,
        known: &Known,
    ) -> Result<(Self, Vec<Digest>, usize), Damaged> {
        let mut pending: Vec<Digest> = roots.iter().filter_map(|root| root.digest).collect();
        let (mut seen, mut packed, mut blobs) = (FxHashSet::default(), Vec::new(), Vec::new());
        while let Some(digest) = pending.pop() {
            if seen.insert(digest) && !known.0.contains(&digest) {
                let blob = shelf.get(digest).ok_or(Damaged)?;
                pending.extend(persist::split_blob(&blob)?.0);
                packed.push(digest);
                blobs.push(blob);
            }
        }
        let spared = seen.len() - packed.len();
        Ok((Self { roots, covered, blobs }, packed, spared))
    }

    /// Shelves its blobs and returns their digests, unless one of its states would still lack some.
    pub fn unpack(&mut self, shelf: &mut Shelf) -> Result<Vec<Digest>, Damaged> {
        let blobs = std::mem::take(&mut self.blobs);
        let digests: Vec<Digest> = blobs.iter().map(|blob| Digest::of(blob)).collect();
        let brought: FxHashSet<&Digest> = digests.iter().collect();
        let mut needed = self.roots.iter().map(|root| root.digest.ok_or(Damaged)).collect::<Result<Vec<_>, _>>()?;
        for blob in &blobs {
            needed.extend(persist::split_blob(blob)?.0);
        }
        if !needed.iter().all(|digest| brought.contains(digest) || shelf.has(*digest)) {
            return Err(Damaged);
        }
        digests.iter().zip(&blobs).for_each(|(&digest, blob)| shelf.put(digest, blob));
        Ok(digests)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shelve(shelf: &mut Shelf, children: &[Digest], own: &str) -> Digest {
        let count = (children.len() as u32).to_le_bytes();
        let blob: Vec<u8> = count.into_iter().chain(children.iter().flat_map(|it| it.0)).chain(own.bytes()).collect();
        shelf.put(Digest::of(&blob), &blob);
        Digest::of(&blob)
    }

    #[test]
    fn a_shared_page_travels_once_and_a_state_without_it_is_refused() {
        let (mut here, mut there, mut known) = (Shelf::default(), Shelf::default(), Known::default());
        let page = shelve(&mut here, &[], "page");
        let [first, second] = ["first", "second"].map(|own| shelve(&mut here, &[page], own));
        let mut pack = |state, known: &Known| {
            Parcel::pack(vec![Root { digest: Some(state), ..Root::default() }], Vec::new(), &mut here, known).unwrap()
        };
        let (mut parcel, packed, _) = pack(first, &known);
        assert_eq!(parcel.unpack(&mut there), Ok(vec![first, page]));
        known.add(packed);

        let (mut parcel, _, spared) = pack(second, &known);
        assert_eq!((parcel.unpack(&mut there), spared), (Ok(vec![second]), 1));
        assert_eq!(pack(second, &known).0.unpack(&mut Shelf::default()), Err(Damaged));
    }
}
