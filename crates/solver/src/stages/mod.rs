//! The stages that work on a [`Problem`](crate::problem::Problem). One that says `Sat` leaves its
//! model in the trial.

mod enumeration;
mod intervals;
mod inversion;
mod linear;
mod orderings;
mod search;
mod smt;

pub use smt::Excerpt;
