//! Tests of the `term` crate.

mod properties;
mod scripts;
mod shapes;
