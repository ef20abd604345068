//! Tests of the `unmaze` executable, from outside. They are one binary because linking is slow.

pub mod support;

mod campaign;
mod driver;
mod query;
mod usage;
