//! Tests of the `solver` crate.

mod depth;
mod kinds;
mod misbehaviour;
mod paths;
mod properties;
mod queries;
mod reuse;
mod support;
