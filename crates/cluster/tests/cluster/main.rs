//! The real protocol over a seeded, simulated network.

mod network;
mod spreading;
mod working;
