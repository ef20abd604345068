//! A fuzzing campaign: workers that propose candidates and run them, and the admission of what is new.
//!
//! Each worker is a thread with a target process of its own. The thread that calls [`run`] writes
//! the store and reports progress. Workers meet only at admission, under one short lock.

mod admission;
mod campaign;
mod clock;
mod comparing;
mod config;
mod corpus;
mod error;
pub mod fault;
mod findings;
pub mod inputs;
mod loading;
mod mutating;
mod running;
mod seen;
mod supervisor;
mod suspects;
mod tally;
mod technique;
mod trimming;
mod worker;

pub use config::{Config, DEFAULT_MAX_LENGTH, DEFAULT_TIMEOUT, MAX_LENGTH};
pub use error::CampaignError;
pub use supervisor::{Event, run};
pub use technique::Technique;
