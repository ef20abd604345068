//! What a round offers to planners: the open targets, and the bounds that plans must keep.

use crate::{
    names::{Digest, EdgeName},
    plan::{Mode, Target},
};
use serde::{Deserialize, Serialize};
use unmaze_store::{Blocker, Cause};

/// A corpus input that was replayed to a target's release points.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Witness {
    pub sha256: Digest,
    pub bytes: u32,
}

/// What workers and the judge need to know of a target.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Aim {
    /// The entry of its function.
    pub function: EdgeName,
    pub gate: EdgeName,
    /// A place for `--reach` that has not run, if there is one.
    pub place: Option<String>,
}

/// The open side that a target is, or lies behind.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct Gate {
    pub file: String,
    pub line: u32,
    pub never_goes: String,
}

impl Gate {
    pub fn of(blocker: &Blocker) -> Self {
        Self { file: blocker.file.clone(), line: blocker.line, never_goes: blocker.side.clone() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub(crate) struct Offer {
    pub target: Target,
    pub gate: Gate,
    /// The branches and calls between the program's entry and it, if a way is known.
    pub distance: Option<u32>,
    pub lines_behind: u32,
    pub cause: Cause,
    pub modes: Vec<Mode>,
    pub witnesses: Vec<Witness>,
    /// Its gate's line, and that one's function.
    pub releases: Vec<String>,
    #[serde(skip)]
    pub aim: Aim,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Limits {
    pub seconds: u32,
    pub memory_mib: u32,
    pub input_bytes: u32,
    /// Whether a plan may have arguments, fixed or symbolic.
    pub arguments: bool,
    /// The variables that it may set.
    pub environment: Vec<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct Frontier {
    /// The one with the most code behind it is the first.
    pub offers: Vec<Offer>,
    pub limits: Limits,
}

impl Frontier {
    pub fn offer(&self, site: EdgeName) -> Option<&Offer> {
        self.offers.iter().find(|offer| offer.target.site == site)
    }
}
