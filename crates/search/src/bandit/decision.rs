//! The lines of the log of decisions.

use super::context::{FEATURES, Features};
use serde::{Deserialize, Serialize};

/// The first line.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct LogHeader {
    pub format: String,
    pub version: u32,
    pub features: Vec<String>,
}

impl Default for LogHeader {
    fn default() -> Self {
        Self { format: "unmaze decisions".into(), version: 1, features: FEATURES.map(String::from).into() }
    }
}

/// One draw for a slice, and what came of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub worker: usize,
    /// The seconds that the worker had dealt out since its start.
    pub age: f64,
    pub choices: Vec<Choice>,
    /// An index into `choices`.
    pub chosen: usize,
    pub seconds: f64,
    pub gain: f64,
    /// Gain per second. A slice that ended early counts as a whole one.
    pub reward: f64,
}

/// A technique that could have been drawn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    pub technique: String,
    pub probability: f64,
    /// The reward that the model expected, before the draw.
    pub expected: f64,
    pub features: Features,
}

/// Keeps stored numbers short.
pub(crate) fn rounded(value: f64, decimals: i32) -> f64 {
    (value * 10f64.powi(decimals)).round() / 10f64.powi(decimals)
}
