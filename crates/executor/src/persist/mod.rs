//! States as blobs that are named by their content, so that what they share is kept once.
//!
//! A blob is the number of blobs that it refers to, their digests, and then its own fields. Terms,
//! pages, the nodes of trees and the links of lists are one blob each.

mod fields;
mod terms;
mod threads;

use crate::{Executor, State};
use fields::Field;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::{
    any::{Any, TypeId},
    rc::{Rc, Weak},
};
use unmaze_term::{Table, Term, Terms, Walker};

const DIGEST_BYTES: usize = 16;

/// The first half of a blob's BLAKE3 hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Digest(pub [u8; DIGEST_BYTES]);

impl Digest {
    pub fn of(blob: &[u8]) -> Self {
        Self(std::array::from_fn({
            let hash = blake3::hash(blob);
            move |index| hash.as_bytes()[index]
        }))
    }
}

pub trait Blobs {
    fn put(&mut self, digest: Digest, blob: &[u8]);
    fn get(&mut self, digest: Digest) -> Option<Vec<u8>>;
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("a saved state is missing or damaged")]
pub struct Damaged;

type Loaded<T> = Result<T, Damaged>;

/// The digests that a blob refers to, and its own fields.
pub fn split_blob(blob: &[u8]) -> Loaded<(impl Iterator<Item = Digest>, &[u8])> {
    let (count, rest) = blob.split_first_chunk().ok_or(Damaged)?;
    let (digests, own) = rest.split_at_checked(u32::from_le_bytes(*count) as usize * DIGEST_BYTES).ok_or(Damaged)?;
    Ok((digests.as_chunks().0.iter().map(|&bytes| Digest(bytes)), own))
}

/// What one executor has saved or loaded, so that it does neither twice and loaded states share as they did.
///
/// A weak reference keeps an address from being used again, and makes a change move the value elsewhere.
#[derive(Default)]
pub struct Memo {
    digests: FxHashMap<*const (), (Weak<dyn Any>, Digest)>,
    shared: FxHashMap<(Digest, TypeId), Weak<dyn Any>>,
    term_digests: FxHashMap<Term, Digest>,
    terms: FxHashMap<Digest, Term>,
    table_digests: FxHashMap<Table, Digest>,
    tables: FxHashMap<Digest, Table>,
    walker: Walker,
    /// How many entries were left when the dead ones were last dropped.
    kept: usize,
}

impl Memo {
    fn note<T: 'static>(&mut self, item: &Rc<T>, digest: Digest) {
        if self.digests.len() > 2 * self.kept + (1 << 12) {
            self.drop_dead();
        }
        let weak: Weak<dyn Any> = Rc::downgrade(item) as Weak<T>;
        self.digests.insert(Rc::as_ptr(item).cast(), (weak.clone(), digest));
        self.shared.insert((digest, TypeId::of::<T>()), weak);
    }

    /// The terms that were saved or loaded.
    pub fn term_count(&self) -> usize {
        self.term_digests.len()
    }

    /// Frees the memory of what no state holds any more.
    fn drop_dead(&mut self) {
        self.digests.retain(|_, (weak, _)| weak.strong_count() > 0);
        self.shared.retain(|_, weak| weak.strong_count() > 0);
        self.kept = self.digests.len();
    }

    fn digest_of<T>(&self, item: &Rc<T>) -> Option<Digest> {
        self.digests.get(&Rc::as_ptr(item).cast()).map(|&(_, digest)| digest)
    }

    fn find<T: 'static>(&self, digest: Digest) -> Option<Rc<T>> {
        self.shared.get(&(digest, TypeId::of::<T>()))?.upgrade()?.downcast().ok()
    }
}

/// A blob that is being written.
#[derive(Default)]
struct Draft {
    children: Vec<u8>,
    own: Vec<u8>,
}

struct Writer<'a> {
    terms: &'a Terms,
    memo: &'a mut Memo,
    blobs: &'a mut dyn Blobs,
    draft: Draft,
}

impl Writer<'_> {
    fn blob(&mut self, write: impl FnOnce(&mut Self)) -> Digest {
        let outer = std::mem::take(&mut self.draft);
        write(self);
        let Draft { children, own } = std::mem::replace(&mut self.draft, outer);
        let blob = [&((children.len() / DIGEST_BYTES) as u32).to_le_bytes()[..], &children, &own].concat();
        let digest = Digest::of(&blob);
        self.blobs.put(digest, &blob);
        digest
    }

    fn child(&mut self, digest: Digest) {
        self.draft.children.extend(digest.0);
    }

    fn number(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.draft.own.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.draft.own.push(number as u8);
    }

    fn bytes(&mut self, bytes: &[u8]) {
        self.number(bytes.len() as u64);
        self.draft.own.extend(bytes);
    }
}

/// What is left of a blob that is being read.
#[derive(Default)]
struct Rest {
    children: std::vec::IntoIter<Digest>,
    own: std::vec::IntoIter<u8>,
}

struct Reader<'a> {
    terms: &'a mut Terms,
    memo: &'a mut Memo,
    blobs: &'a mut dyn Blobs,
    rest: Rest,
}

impl Reader<'_> {
    fn fetch(&mut self, digest: Digest) -> Loaded<Rest> {
        let blob = self.blobs.get(digest).filter(|blob| Digest::of(blob) == digest).ok_or(Damaged)?;
        let (children, own) = split_blob(&blob)?;
        Ok(Rest { children: children.collect::<Vec<_>>().into_iter(), own: Vec::from(own).into_iter() })
    }

    fn within<T>(&mut self, blob: Rest, read: impl FnOnce(&mut Self) -> Loaded<T>) -> Loaded<T> {
        let outer = std::mem::replace(&mut self.rest, blob);
        let item = read(self);
        self.rest = outer;
        item
    }

    fn blob<T>(&mut self, digest: Digest, read: impl FnOnce(&mut Self) -> Loaded<T>) -> Loaded<T> {
        let blob = self.fetch(digest)?;
        self.within(blob, read)
    }

    fn child(&mut self) -> Loaded<Digest> {
        self.rest.children.next().ok_or(Damaged)
    }

    fn number(&mut self) -> Loaded<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.rest.own.next().ok_or(Damaged)?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err(Damaged)
    }

    fn bytes(&mut self) -> Loaded<Vec<u8>> {
        let length = self.number()? as usize;
        if length > self.rest.own.len() { Err(Damaged) } else { Ok(self.rest.own.by_ref().take(length).collect()) }
    }
}

impl Executor<'_> {
    /// `memo` must be new since the executor last forgot its terms, and have seen no other `blobs`.
    pub fn save(&self, state: &State, memo: &mut Memo, blobs: &mut dyn Blobs) -> Digest {
        Writer { terms: &self.terms, memo, blobs, draft: Draft::default() }.blob(|writer| state.write(writer))
    }

    /// Of a state that was saved from the same code with the same options.
    pub fn restore(&mut self, digest: Digest, memo: &mut Memo, blobs: &mut dyn Blobs) -> Loaded<State> {
        let state = Reader { terms: &mut self.terms, memo, blobs, rest: Rest::default() }.blob(digest, State::read)?;
        let module = &self.code.module;
        let fits = |frame: &crate::state::Frame| {
            let function =
                (frame.function.index() < module.symbols.len()).then(|| module.function(frame.function))??;
            let block = function.blocks.get(frame.block.index())?;
            Some(frame.at as usize <= block.instructions.len() && frame.registers.len() == function.registers.len())
        };
        if state.frames().all(|frame| fits(frame) == Some(true)) { Ok(state) } else { Err(Damaged) }
    }
}
