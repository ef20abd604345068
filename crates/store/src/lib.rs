//! A campaign's output folder, of which this crate is the only writer.
//!
//! The files in `queue/`, `crashes/` and `hangs/` are the truth. The database adds what their names
//! cannot hold, and is brought in line with them whenever a campaign starts.

mod afl;
mod cap;
mod cluster;
mod database;
mod error;
mod evidence;
mod folder;
mod learning;
mod names;
mod plans;
mod queries;
mod records;
mod regions;
mod snapshot;
mod store;
mod survey;

pub use cap::Shortage;
pub use cluster::{ClusterStatus, RankState, RankStatus, has_mark, leave_mark};
pub use error::StoreError;
pub use evidence::{Evidence, Excuse, Rate, Severity, VaryingLine};
pub use folder::is_instance;
pub use learning::{MAX_DECISION_BYTES, decisions_file, grammar_file, keep_old_grammar, prior_file};
pub use plans::{PLAN_SUMMARY, PlanFolder, PlanRow, PlanTotals, Planning, RejectionRow};
pub use queries::{
    Block, Digest, MAX_ANSWERS, QueryAnswer, QueryChange, QueryRecord, QueryVerdict, Sighting, StoredQueries,
};
pub use records::{
    Finding, FindingState, InputId, InputRecord, Sample, Session, StackFrame, Status, TargetRecord, TechniqueCounts,
    Telemetry,
};
pub use regions::DeniedRegion;
pub use snapshot::Snapshot;
pub use store::{Resumed, Store, campaigns_in, instance_folder, read_status, stored_files};
pub use survey::{Attempts, Blocker, Cause, StableEdge, Subject, Survey, SurveyNews, read_survey};
