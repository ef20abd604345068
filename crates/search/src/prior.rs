//! What a campaign has learned of its techniques, in the form in which another can start from it.

use crate::bandit::{FEATURES, Features, rounded};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const FORMAT: &str = "unmaze prior";
const VERSION: u32 = 1;
/// No number in a prior is further from 0 than this.
const LIMIT: f64 = 1000.0;

/// Names that this version does not know are passed over, and what is missing has its default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prior {
    format: String,
    version: u32,
    /// By technique, the weight of each feature in its relative yield.
    #[serde(default)]
    pub(crate) weights: Table,
    /// By parameter, the relative yield of each value.
    #[serde(default)]
    pub(crate) parameters: Table,
}

type Table = BTreeMap<String, BTreeMap<String, f64>>;

impl Default for Prior {
    fn default() -> Self {
        Self { format: FORMAT.into(), version: VERSION, weights: Table::new(), parameters: Table::new() }
    }
}

impl Prior {
    /// Says what is wrong with one that was read.
    pub fn check(&self) -> Result<(), String> {
        if self.format != FORMAT {
            return Err(format!("its format is not `{FORMAT}`"));
        }
        if self.version != VERSION {
            return Err(format!("it has version {}, and this unmaze reads version {VERSION}", self.version));
        }
        for (table, least) in [(&self.weights, -LIMIT), (&self.parameters, 0.0)] {
            for (name, row) in table {
                if let Some((key, _)) = row.iter().find(|(_, number)| !(least..=LIMIT).contains(*number)) {
                    return Err(format!("`{key}` of `{name}` is not between {least} and {LIMIT}"));
                }
            }
        }
        Ok(())
    }

    /// By default a technique yields what the mean one does, on any input.
    pub fn weights_of(&self, technique: &str) -> Features {
        let row = self.weights.get(technique);
        FEATURES.map(|name| row.and_then(|row| row.get(name)).copied().unwrap_or((name == FEATURES[0]).into()))
    }

    /// Each number is the mean over those of `priors` that have it.
    pub fn mean(priors: &[Self]) -> Self {
        let mean_of = |table: fn(&Self) -> &Table| {
            let mut sums = BTreeMap::<_, (f64, f64)>::new();
            for (name, row) in priors.iter().flat_map(table) {
                for (key, number) in row {
                    let (sum, count) = sums.entry((name, key)).or_default();
                    (*sum, *count) = (*sum + number.clamp(-LIMIT, LIMIT), *count + 1.0);
                }
            }
            let mut means = Table::new();
            for ((name, key), (sum, count)) in sums {
                means.entry(name.clone()).or_default().insert(key.clone(), rounded(sum / count, 3));
            }
            means
        };
        Self { weights: mean_of(|it| &it.weights), parameters: mean_of(|it| &it.parameters), ..Self::default() }
    }
}
