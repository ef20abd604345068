//! Objects and their lifetimes.
//!
//! An address is an object's id and then 32 bits of offset. An id is never given twice: when its
//! place in the table is used again, its generation changes.

mod access;
mod bulk;
mod contents;
mod page;
mod scattered;

pub use access::Access;
pub use contents::{Contents, Write};
pub use page::{PAGE_BYTES, Page};
pub use scattered::MAX_WINDOW;

use crate::{
    tree::Tree,
    value::{Rich, Value},
};
use unmaze_term::{Term, Terms};

const SLOT_BITS: u32 = 22;
pub const MAX_OBJECTS: u32 = 1 << SLOT_BITS;
/// Addresses stay positive.
const ID_LIMIT: u32 = 1 << 31;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ObjectId(pub u32);

impl ObjectId {
    pub const NULL: Self = Self(0);
    /// For an address whose object only its value tells.
    pub const UNKNOWN: Self = Self(u32::MAX);

    #[inline]
    pub fn at(address: u64) -> Self {
        Self((address >> 32) as u32)
    }

    #[inline]
    pub fn address(self) -> u64 {
        u64::from(self.0) << 32
    }

    #[inline]
    fn slot(self) -> u64 {
        (self.0 % MAX_OBJECTS).into()
    }

    /// A pointer that belongs to this object, however far from it `offset` leads.
    pub fn pointer(self, terms: &mut Terms, offset: u64) -> Value {
        let address = self.address().wrapping_add(offset);
        if Self::at(address) == self {
            return Value::Plain(address);
        }
        Value::Rich(Rich { object: self, ..Rich::defined(terms.constant(address, 64)) })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    Stack,
    Heap,
    Global,
    Constant,
    Function,
    /// A symbol for which we have nothing.
    #[default]
    Absent,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Life {
    #[default]
    Live,
    OutOfScope,
    Ended,
}

#[derive(Clone, Default)]
pub struct Object {
    pub id: ObjectId,
    pub kind: Kind,
    pub life: Life,
    /// Its size, or the least that it can be.
    pub size: u64,
    pub symbolic_size: Option<Term>,
    pub contents: Contents,
    /// Once it has ended: the one of its kind that ended before it, and whose place is free.
    pub next_free: ObjectId,
}

impl Object {
    pub fn size_term(&self, terms: &mut Terms) -> Term {
        self.symbolic_size.unwrap_or_else(|| terms.constant(self.size, 64))
    }

    /// Whether `bytes` bytes at `offset` may be read whatever the input.
    #[inline]
    fn surely_holds(&self, id: ObjectId, offset: u64, bytes: u64) -> bool {
        self.id == id && self.life == Life::Live && offset.saturating_add(bytes) <= self.size
    }
}

#[derive(Clone, Default)]
pub struct Memory {
    pub objects: Tree<Object>,
    pub slots: u32,
    /// The places between two that it takes, which are those of other threads.
    pub gap: u32,
    /// The stack object and the heap object that ended last. A place keeps its kind, so a stale pointer tells what it was.
    pub free: [ObjectId; 2],
}

impl Memory {
    /// What is in the place of `id`: that object, or a later one.
    #[inline]
    pub fn occupant(&self, id: ObjectId) -> Option<&Object> {
        self.objects.get(id.slot()).map(|object| &**object)
    }

    pub fn live(&self, id: ObjectId) -> Option<&Object> {
        self.occupant(id).filter(|object| object.id == id && object.life == Life::Live)
    }

    /// Of an id that was checked.
    pub fn object(&self, id: ObjectId) -> &Object {
        self.occupant(id).expect("the id was checked")
    }

    #[inline]
    pub fn object_mut(&mut self, id: ObjectId) -> &mut Object {
        self.objects.get_mut(id.slot(), Object::default)
    }

    pub fn live_ids(&self) -> impl Iterator<Item = ObjectId> {
        let objects = self.objects.indices().into_iter().filter_map(|slot| self.objects.get(slot));
        objects.filter(|object| object.life == Life::Live).map(|object| object.id)
    }

    /// A new object, each byte of which is `fill` or else undefined. `None` if the table is full.
    pub fn allocate(
        &mut self,
        kind: Kind,
        size: u64,
        symbolic_size: Option<Term>,
        fill: Option<u8>,
    ) -> Option<ObjectId> {
        let id = match self.free.get(kind as usize).copied().filter(|&free| free != ObjectId::NULL) {
            Some(free) => {
                self.free[kind as usize] = self.object(free).next_free;
                ObjectId(free.0 + MAX_OBJECTS)
            }
            None if self.slots + 1 + self.gap >= MAX_OBJECTS => return None,
            None => {
                self.slots += 1 + self.gap;
                ObjectId(self.slots)
            }
        };
        *self.object_mut(id) =
            Object { id, kind, size, symbolic_size, contents: Contents::filled(fill), ..Object::default() };
        Some(id)
    }

    /// Ends a stack or heap object.
    pub fn release(&mut self, id: ObjectId) {
        let object = self.objects.get_mut(id.slot(), Object::default);
        (object.life, object.contents) = (Life::Ended, Contents::default());
        if let Some(free) = self.free.get_mut(object.kind as usize).filter(|_| id.0 + MAX_OBJECTS < ID_LIMIT) {
            object.next_free = std::mem::replace(free, id);
        }
    }
}
