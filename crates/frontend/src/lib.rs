//! From sources or a binary to one linked module, and from a test back to a native run.

mod binary;
mod debug_build;
mod error;
mod ktest;
mod models;
mod native;
mod sources;
mod subject;
mod symptoms;
mod tools;
mod turns;

pub use error::FrontendError;
pub use ktest::Ktest;
pub use native::{Check, Native};
pub use subject::Subject;
pub use turns::Turn;
