//! Tests of the `term` crate.

mod properties;
mod shapes;
