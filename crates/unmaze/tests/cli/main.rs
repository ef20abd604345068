//! Tests of the `unmaze` executable, from outside. They are one binary because linking is slow.

pub mod support;

mod driver;
mod query;
mod usage;
