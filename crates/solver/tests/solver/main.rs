//! Tests of the `solver` crate.

mod properties;
mod support;
