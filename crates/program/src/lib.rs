//! Reads a built binary: its sites, control flow and source lines. It never runs it.
//!
//! Opening a program reads a few headers, and a function's record is decoded when it is first asked
//! for. Files are read, not mapped, so a rebuild that truncates one cannot raise SIGBUS here.

mod binary;
mod elf;
mod error;
mod graph;
mod handles;
mod module;
mod names;
mod program;
mod symbolizer;
mod uninstrumented;

pub use binary::Binary;
pub use error::{Cause, ProgramError};
pub use graph::{
    Behind, BlockIndex, Blocker, Distances, Graph, LineIndex, Link, LinkKind, Place, PlaceError, Reached, SourceLines,
};
pub use handles::{Edge, EdgeIndex, EdgeRole, Function, Location, Site, SiteIndex};
pub use names::{Origin, demangle};
pub use program::{BuildFacts, Program};
pub use symbolizer::{SourceFrame, Symbolizer};
pub use unmaze_abi::table::SiteKind;
