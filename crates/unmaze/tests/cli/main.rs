//! Tests of the `unmaze` executable, from outside. They are one binary because linking is slow.

pub mod launcher;
pub mod support;

mod bench;
mod bodies;
mod campaign;
mod csmith;
mod doctor;
mod driver;
mod explore;
mod harnesses;
mod instructions;
mod ktests;
mod libc;
mod libstdcxx;
mod linking;
mod lowering;
mod manual;
mod merging;
mod minimize;
mod query;
mod solving;
mod stored;
mod triage;
mod usage;
mod watching;
