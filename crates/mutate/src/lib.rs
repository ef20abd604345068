//! Makes candidates without a solver: random mutation, replacing compared operands, and trimming.
//!
//! Nothing here runs the program. A search that needs runs is given a function that does them.

mod change;
pub mod dictionary;
mod edits;
mod encoding;
mod grimoire;
mod havoc;
mod hints;
pub mod invocations;
mod layout;
mod measuring;
mod odds;
mod operators;
mod patch;
mod random;
mod records;
mod replace;
mod splice;
mod swarms;
mod toolkit;
mod wishes;

pub use edits::{Trimmed, colourise, trim};
pub use grimoire::{Generalised, Grimoire};
pub use havoc::{Havoc, Parent, Recipe};
pub use hints::Hints;
pub use layout::{Layout, put_in_place_of};
pub use measuring::Surveyor;
pub use patch::Patch;
pub use random::Random;
pub use replace::{Replacements, Replacer};
pub use toolkit::Shelf;
pub use wishes::{Probe, Sites};
