//! Describes a campaign and its findings to people, as plain text and as a page, and to tools.
//!
//! In plain text, names and output that come from the target are left as they are: whoever shows it
//! makes it safe for where it goes.

mod cluster;
mod counters;
mod explanation;
mod figures;
mod finding;
mod harnesses;
mod lcov;
mod loss;
mod numbers;
mod page;
mod plans;
mod sarif;
mod screen;
mod status;
mod triage;

pub use explanation::{Answer, Asked, Change, Explanation, Share, Spot, Totals, Uncalled};
pub use finding::{finding, headline, invoked_command, replay_command, stack};
pub use harnesses::harnesses;
pub use lcov::{SourceFile, lcov};
pub use loss::loss_words;
pub use numbers::counted;
pub use page::{FindingInput, Page};
pub use plans::{plan, rejection};
pub use sarif::sarif;
pub use screen::{Looks, screen};
pub use status::{details, finding_list, progress, summary, target};
pub use triage::{DirectRun, TriageGroup, TriageReport};
