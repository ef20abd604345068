//! Indices of edges and sites, and the small handles that describe them.

use crate::{demangle, module::Decoded};
use std::fmt;
use unmaze_abi::table::{self, Merged, Position, SiteKind};

/// An edge's place in the campaign's map: a function's entry, or one side of a site.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EdgeIndex(pub u32);

/// A site, named by the index of the edge of its side 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SiteIndex(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location<'p> {
    pub file: &'p str,
    pub line: u32,
    /// 0 if it is not known.
    pub column: u32,
}

impl fmt::Display for Location<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}", self.file, self.line)?;
        if self.column == 0 { Ok(()) } else { write!(formatter, ":{}", self.column) }
    }
}

#[derive(Clone, Copy)]
pub struct Edge<'p> {
    pub function: Function<'p>,
    pub role: EdgeRole<'p>,
}

#[derive(Clone, Copy)]
pub enum EdgeRole<'p> {
    /// It counts the function's calls.
    Entry,
    Side {
        site: Site<'p>,
        side: u32,
    },
}

impl<'p> Edge<'p> {
    pub fn location(self) -> Option<Location<'p>> {
        match self.role {
            EdgeRole::Entry => self.function.location(),
            EdgeRole::Side { site, .. } => site.location(),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Function<'p>(pub(crate) &'p Decoded);

impl<'p> Function<'p> {
    /// The name, demangled.
    pub fn name(self) -> String {
        demangle(&self.0.record.name)
    }

    /// All that the compiler recorded. Its indices of blocks, files and counters are in range.
    pub fn record(self) -> &'p table::Function {
        &self.0.record
    }

    pub fn entry(self) -> EdgeIndex {
        EdgeIndex(self.0.first_edge)
    }

    pub fn location(self) -> Option<Location<'p>> {
        self.locate(self.0.record.position)
    }

    pub fn sites(self) -> impl ExactSizeIterator<Item = Site<'p>> {
        (0..self.0.record.sites.len() as u32).map(move |number| Site { function: self, number })
    }

    pub(crate) fn edge(self, edge: EdgeIndex) -> Option<Edge<'p>> {
        let role = match edge.0.checked_sub(self.0.first_edge)? {
            0 => EdgeRole::Entry,
            counter => {
                let site = Site { function: self, number: self.0.site_at(counter)? };
                EdgeRole::Side { site, side: counter - site.record().first_counter }
            }
        };
        Some(Edge { function: self, role })
    }

    fn locate(self, Position { file, line, column }: Position) -> Option<Location<'p>> {
        let file = self.0.record.files.get(file as usize).filter(|_| line != 0)?;
        Some(Location { file, line, column })
    }
}

#[derive(Clone, Copy)]
pub struct Site<'p> {
    function: Function<'p>,
    /// Its place among the function's sites.
    number: u32,
}

impl<'p> Site<'p> {
    pub fn index(self) -> SiteIndex {
        SiteIndex(self.edge(0).0)
    }

    pub fn record(self) -> &'p table::Site {
        &self.function.record().sites[self.number as usize]
    }

    pub fn kind(self) -> &'p SiteKind {
        &self.record().kind
    }

    pub fn sides(self) -> u32 {
        self.kind().sides()
    }

    /// The edge of `side`, which must be below [`Self::sides`].
    pub fn edge(self, side: u32) -> EdgeIndex {
        EdgeIndex(self.function.entry().0 + self.record().first_counter + side)
    }

    /// An id that survives rebuilds which leave the function's shape alone.
    pub fn stable_id(self) -> u64 {
        self.function.record().stable_site_id(self.number as usize)
    }

    /// The stable id, as it is stored and shown.
    pub fn stable_name(self) -> String {
        format!("{:016x}", self.stable_id())
    }

    /// The site that begins the merged region which this one is part of.
    pub fn region(self) -> Option<Self> {
        match self.record().merged? {
            Merged::Within { region } => Some(Self { number: self.function.0.site_at(region)?, ..self }),
            _ => Some(self),
        }
    }

    pub fn function(self) -> Function<'p> {
        self.function
    }

    pub fn location(self) -> Option<Location<'p>> {
        self.function.locate(self.record().position)
    }
}
