//! What a corpus covers, as native replay has shown it.

use crate::names::{Digest, EdgeName};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// It only grows, and its lists are sorted, so equal coverage has equal bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Snapshot {
    branches: BTreeSet<EdgeName>,
    functions: BTreeSet<EdgeName>,
    inputs: BTreeSet<Digest>,
}

impl Snapshot {
    pub fn has(&self, edge: EdgeName) -> bool {
        if edge.side.is_some() { &self.branches } else { &self.functions }.contains(&edge)
    }

    pub fn has_input(&self, input: Digest) -> bool {
        self.inputs.contains(&input)
    }

    /// Tells whether it is new.
    pub fn add(&mut self, edge: EdgeName) -> bool {
        if edge.side.is_some() { &mut self.branches } else { &mut self.functions }.insert(edge)
    }

    pub fn add_input(&mut self, input: Digest) {
        self.inputs.insert(input);
    }

    pub fn joined(&self, other: &Self) -> Self {
        Self {
            branches: &self.branches | &other.branches,
            functions: &self.functions | &other.functions,
            inputs: &self.inputs | &other.inputs,
        }
    }

    /// Its branches, functions and inputs.
    pub fn counts(&self) -> [u64; 3] {
        [self.branches.len(), self.functions.len(), self.inputs.len()].map(|count| count as u64)
    }

    /// Their digest identifies it.
    pub fn bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("lists of strings are JSON")
    }
}
