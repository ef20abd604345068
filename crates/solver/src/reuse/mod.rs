//! What dear answers leave behind for later queries, on this path and on others.

mod cores;
mod exact;
mod models;

pub use cores::Cores;
pub use exact::{ExactCache, Key, Spent};
pub use models::Models;
