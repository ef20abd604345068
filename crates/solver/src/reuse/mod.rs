//! What dear answers leave behind for later queries, on this path and on others.

mod cores;
mod models;

pub use cores::Cores;
pub use models::Models;
