//! The stages that work on a [`Problem`](crate::problem::Problem). One that says `Sat` leaves its
//! model in the trial.

mod abstraction;
mod choices;
mod context;
mod enumeration;
mod fields;
mod intervals;
mod inversion;
mod linear;
mod meeting;
mod orderings;
mod polytope;
mod recipes;
mod search;
mod smt;

pub use context::Context;
pub use fields::{as_field, fields_of};
pub use smt::Excerpt;
