//! The site table: what the compiler knows about each function, stored in the binary.
//!
//! The section holds one record after another, with no padding: [`crate::VERSION`], the length of
//! the body, the distance from the record's first byte to the function's first counter (signed),
//! each as four little-endian bytes, and then the body, a [`Function`] and its [`Links`] in postcard's
//! encoding.
//!
//! A function's counter 0 counts its entries. Each side of each site has one of the others.

use alloc::{string::String, vec::Vec};
use serde::{Deserialize, Serialize};

/// The bytes of a record before its body.
pub const HEADER_BYTES: usize = 12;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Function {
    /// The linkage name.
    pub name: String,
    /// Whether the name is visible in its own translation unit only.
    pub is_local: bool,
    /// A hash of the name, the source path if it is local, and the shape of the control flow.
    pub stable_id: u64,
    /// Whether the probing and traced bodies exist. Some inline assembly cannot be copied.
    pub has_all_bodies: bool,
    pub counters: u32,
    /// The source paths that [`Position::file`] indexes, absolute where the compiler knew them.
    pub files: Vec<String>,
    pub position: Position,
    /// The entry block is the first.
    pub blocks: Vec<Block>,
    /// In the order of their counters.
    pub sites: Vec<Site>,
    /// They follow the rest of the record, and are empty in one that ends without them.
    #[serde(skip)]
    pub links: Links,
}

/// A hash of the linkage name of a function, a variable or an alias.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Symbol(u64);

impl Symbol {
    /// A local name comes with its [`Links::unit`].
    pub fn new(name: &str, unit: Option<u64>) -> Self {
        let mut hash = StableHash::default();
        hash.bytes(name.as_bytes());
        unit.into_iter().for_each(|unit| hash.number(unit));
        Self(hash.finish())
    }
}

/// What joins a function to the rest of the program, besides its direct calls.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Links {
    /// A hash of its translation unit's path.
    pub unit: u64,
    /// A hash of its type, in which all pointers are alike.
    pub signature: u32,
    /// The block and the signature of each call through a pointer.
    pub pointer_calls: Vec<(u32, u32)>,
    /// Each block that uses the address of a function, or of a variable that may hold one.
    pub mentions: Vec<(u32, Symbol)>,
    /// Variables and aliases of its unit, each with a symbol that its initial value holds.
    pub holdings: Vec<(Symbol, Symbol)>,
}

/// A place in the source. Line 0 is an unknown one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Block {
    pub instructions: u32,
    /// If the block ends in a site, side `n` leads to successor `n`.
    pub successors: Vec<u32>,
    /// The linkage names of the functions that it calls directly.
    pub callees: Vec<String>,
    /// The distinct (file, line) pairs of its instructions.
    pub lines: Vec<(u32, u32)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Site {
    pub kind: SiteKind,
    /// The counter of side 0, within the function's. The other sides follow it.
    pub first_counter: u32,
    pub block: u32,
    pub position: Position,
    /// Whether the traced body can merge the paths from here.
    pub merged: Option<Merged>,
    /// In a harness, the first offset and the end of the only input bytes that decide it, if they are fixed.
    pub reads: Option<(u32, u32)>,
}

/// Why a region qualified for merging, and its results: values, and stores to places that are
/// proved to be readable and apart.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Merged {
    /// The site's arms meet again, and all of them can run early.
    Arms { values: u32, stores: u32 },
    /// The site ends a loop whose results are polynomials in the number of rounds.
    Loop { values: u32, stores: u32 },
    /// As `Arms`, and the two arms have `pairs` instructions that are melded into one each.
    Melded { values: u32, stores: u32, pairs: u32 },
    /// Some of the site's arms meet again. Which of its `exits` is taken stays a constraint.
    Exits { values: u32, stores: u32, exits: u32 },
    /// As `Loop`, with breaks, or with `coupled` variables whose values come from a matrix's power.
    AffineLoop { values: u32, stores: u32, exits: u32, coupled: u32 },
    /// The site begins no region, but is part of that of the site with this first counter.
    Within { region: u32 },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum SiteKind {
    /// Side 0 is taken when the condition is false, side 1 when it is true.
    Branch,
    /// Side 0 is the default, and side `n` is case `n - 1`. A switch wider than 64 bits gives the
    /// low bits of its cases.
    Switch { width: u32, cases: Vec<u64> },
    /// A select, or a comparison whose result is used as data. Its sides are a branch's, but the
    /// path does not depend on which is taken.
    Select,
    /// A computed `goto` or an `asm goto`, with a side for each destination.
    Jump { destinations: u32 },
    /// A call of `memcmp`, `strcmp` or their like. Its one side counts the calls.
    CompareCall,
    /// A call through a pointer. Its one side counts the calls.
    IndirectCall,
}

impl SiteKind {
    pub fn sides(&self) -> u32 {
        match self {
            Self::Branch | Self::Select => 2,
            Self::Switch { cases, .. } => cases.len() as u32 + 1,
            Self::Jump { destinations } => *destinations,
            Self::CompareCall | Self::IndirectCall => 1,
        }
    }
}

impl Function {
    /// The id of the site at `index`. It survives rebuilds that leave this function's shape alone.
    pub fn stable_site_id(&self, index: usize) -> u64 {
        let mut hash = StableHash(self.stable_id);
        hash.number(index as u64);
        hash.finish()
    }

    pub fn symbol(&self) -> Symbol {
        Symbol::new(&self.name, self.is_local.then_some(self.links.unit))
    }

    /// The body of this function's record.
    pub fn encode(&self) -> Vec<u8> {
        postcard::to_allocvec(&(self, &self.links)).expect("a record holds nothing that postcard refuses")
    }

    /// Reads the body of a record.
    pub fn decode(body: &[u8]) -> Option<Self> {
        let (function, rest) = postcard::take_from_bytes(body).ok()?;
        let links = if rest.is_empty() { Links::default() } else { postcard::from_bytes(rest).ok()? };
        Some(Self { links, ..function })
    }
}

/// FNV-1a. Stored ids depend on it, so it must never change.
#[derive(Clone, Copy)]
pub struct StableHash(u64);

impl Default for StableHash {
    fn default() -> Self {
        Self(0xcbf2_9ce4_8422_2325)
    }
}

impl StableHash {
    pub fn bytes(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.0 = (self.0 ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        }
    }

    pub fn number(&mut self, number: u64) {
        self.bytes(&number.to_le_bytes());
    }

    pub fn finish(self) -> u64 {
        self.0
    }
}
