//! Describes a campaign and its findings to people, as plain text.
//!
//! Names and output that come from the target are left as they are: whoever shows the text makes it
//! safe for where it goes.

mod finding;
mod numbers;
mod status;

pub use finding::{finding, headline, replay_command, stack};
pub use status::{progress, summary};
