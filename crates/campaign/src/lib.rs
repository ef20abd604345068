//! A fuzzing campaign: workers that propose candidates and run them, and the admission of what is new.
//!
//! Each worker is a thread with a target process of its own. The thread that calls [`run`] writes
//! the store and reports progress. Workers meet only at admission, under one short lock.

mod admission;
mod backing_off;
pub mod blockers;
mod campaign;
mod clock;
mod comparing;
mod config;
mod corpus;
mod custom;
mod denylist;
mod diff;
mod directing;
mod error;
pub mod fault;
mod featuring;
mod figures;
mod findings;
mod focusing;
pub mod inputs;
mod jobs;
mod loading;
mod mutating;
pub mod one_path;
mod outlook;
mod phases;
mod profile;
mod query_dump;
mod query_queue;
mod retrying;
mod running;
mod sampling;
mod scheduling;
mod seen;
mod solutions;
mod solving;
mod spending;
mod structuring;
mod supervisor;
mod surveying;
mod suspects;
mod tally;
mod targets;
mod technique;
mod trimming;
mod tuning;
mod varying;
mod waiving;
mod worker;

pub use config::{Config, DEFAULT_MAX_LENGTH, DEFAULT_TIMEOUT, MAX_LENGTH};
pub use error::CampaignError;
pub use figures::solver_figures;
pub use one_path::{missing_smt_warning, recording};
pub use profile::Profile;
pub use query_dump::QueryDump;
pub use scheduling::{Scheduling, read_prior};
pub use supervisor::{Event, run};
pub use technique::Technique;
pub use unmaze_mutate::invocations::Varied;
