//! Runs given inputs again, and finds fewer or smaller ones that do the same.
//!
//! An [`Examiner`] says how an input ends. [`shrink_finding`] makes a failing one smaller, and
//! [`reduce_corpus`] keeps the coverage of many in few. [`sort_into_groups`] tells which failing inputs are one bug.

mod corpus;
mod cover;
mod error;
mod examiner;
mod files;
mod finding;
mod shrink;
mod triage;

pub use corpus::{Reduction, reduce_corpus};
pub use error::MinimizeError;
pub use examiner::Examiner;
pub use files::{Folders, check_is_no_campaign, list_inputs, write_reproducer, write_whole};
pub use finding::{Shrinking, Shrunk, shrink_finding};
pub use shrink::shrink;
pub use triage::{Group, Triage, sort_into_groups};
pub use unmaze_campaign::builds::{Depth, Examined};
