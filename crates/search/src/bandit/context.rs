//! What is known of a step of work before it is done, as numbers between about -1 and 1.

use std::time::Duration;

/// The names under which features are stored.
pub const FEATURES: [&str; 10] =
    ["bias", "size", "slowness", "depth", "novelty", "solved", "seed", "staleness", "drought", "barrenness"];

pub type Features = [f64; FEATURES.len()];

/// The input that a technique would take next.
#[derive(Clone, Copy, Debug, Default)]
pub struct Offer {
    pub length: usize,
    /// The time of one run.
    pub duration: Duration,
    /// How many ancestors it has.
    pub depth: u32,
    /// The edges that it was the first to take.
    pub new_edges: usize,
    /// Whether a solver made it.
    pub is_solved: bool,
    pub is_seed: bool,
    /// How many inputs have been admitted since.
    pub successors: usize,
}

/// 0 at `middle`, and 1 or -1 at `doublings` from it. The scales are fixed, so a prior fits any program.
fn scaled(value: f64, middle: f64, doublings: f64) -> f64 {
    (((value + 1.0) / (middle + 1.0)).log2() / doublings).clamp(-1.0, 1.0)
}

impl Offer {
    /// `drought` is how long the campaign has had no new edge, as a part of its patience. `barren` is the time
    /// that the technique has had since its own last find.
    pub(super) fn features(&self, drought: f64, barren: Duration) -> Features {
        [
            1.0,
            scaled(self.length as f64, 128.0, 7.0),
            scaled(self.duration.as_secs_f64() * 1e6, 20.0, 8.0),
            scaled(self.depth.into(), 6.0, 4.0),
            scaled(self.new_edges as f64, 1.0, 4.0),
            self.is_solved.into(),
            self.is_seed.into(),
            scaled(self.successors as f64, 16.0, 8.0),
            drought / (1.0 + drought),
            scaled(barren.as_secs_f64() * 1e3, 30.0, 8.0),
        ]
    }
}
