//! Execution graphs of threads, their memory models, and the search that visits each graph once.
//!
//! A [`Graph`] says which write each read takes, and in which order the writes of a location are. All
//! interleavings that agree on that are one graph. The search is the TruSt algorithm, and knows nothing of
//! programs or of values. Its driver:
//!
//! 1. runs the program along a graph, in the order of its events;
//! 2. [extends](Graph::extend) the graph with the next event of any thread that can go on, but an
//!    [urgent](Label::is_urgent) one first, and collects the [`Alternative`]s;
//! 3. when no thread can go on, [offers](Graph::offer) each read that waits;
//! 4. takes the newest alternative, and starts again with its [`Branch`].

mod clock;
mod consistency;
mod event;
mod graph;
mod rc11;
mod search;

pub use clock::Clock;
pub use event::{EventId, Label, Location, Model, Order, Pick, Position, Reading, Step, ThreadId};
pub use graph::Graph;
pub use search::{Alternative, Branch, Reaction};
