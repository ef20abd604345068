//! A plan: one bounded run at one target. Also what makes two plans the same.

use crate::names::{Digest, EdgeName};
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::collections::BTreeMap;
use unmaze_case::{Invocation, Place, Word};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Target {
    pub site: EdgeName,
    /// Admission fills in those of these three that a proposal leaves out.
    #[serde(default)]
    pub function: String,
    #[serde(default)]
    pub file: String,
    #[serde(default)]
    pub line: u32,
}

/// Declares an enum whose values have names, which are the same in JSON and on a command line.
macro_rules! named {
    ($(#[$doc:meta])* $name:ident { $($(#[$own_doc:meta])* $variant:ident $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
        pub(crate) enum $name { $($(#[$own_doc])* #[serde(rename = $text)] $variant,)* }

        impl $name {
            #[allow(dead_code, reason = "not every such enum is listed")]
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $text,)* }
            }
        }
    };
}
pub(crate) use named;

named!(Mode { HarnessEntry "harness-entry", WitnessGuided "witness-guided", });
named!(Profile { Fuzz "fuzz", Concolic "concolic", Explore "explore", });
named!(Search {
    Mixed "mixed", DepthFirst "depth-first", BreadthFirst "breadth-first", RandomPath "random-path",
    NearestUncovered "nearest-uncovered", PathCovers "path-covers",
});
named!(
    /// A stage of the solver.
    Method { Inversion "inversion", Enumeration "enumeration", LocalSearch "local-search", Smt "smt", }
);

/// The inputs that a run may change, by their greatest lengths.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Symbolic {
    /// 0 leaves the input as it is. Admission fills it in.
    pub input: Option<u32>,
    pub arguments: Vec<u32>,
}

/// Asks for one trace of the witness, in which only the branch before the target is solved.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Trace {
    /// Ranges of offsets, each up to but not including its end. With none, all bytes are followed.
    pub focus: Vec<[u32; 2]>,
    pub method: Option<Method>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Plan {
    pub target: Target,
    pub mode: Mode,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub witness: Option<Digest>,
    /// `FILE:LINE` of a branch, or a function.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub release: Option<String>,
    pub profile: Profile,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub search: Option<Search>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trace: Option<Trace>,
    pub seconds: u32,
    /// Admission fills it in.
    #[serde(default)]
    pub memory_mib: Option<u32>,
    #[serde(default)]
    pub arguments: Vec<String>,
    #[serde(default)]
    pub environment: BTreeMap<String, String>,
    #[serde(default)]
    pub symbolic: Symbolic,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub distance: Option<u32>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub rationale: String,
}

impl Plan {
    /// Of just what affects its execution.
    pub fn fingerprint(&self) -> Digest {
        let (release, arguments) = match self.profile {
            Profile::Explore => (self.release.as_ref(), json!(self.symbolic.arguments)),
            // The others run natively from the start, and find the lengths of arguments themselves.
            Profile::Fuzz | Profile::Concolic => (None, json!(self.varies_arguments())),
        };
        let input = self.symbolic.input.filter(|_| self.trace.is_none());
        let way = json!([self.target.site, self.mode, self.witness, release, self.profile, self.search, self.trace]);
        let surface = json!([self.arguments, self.environment, input, arguments]);
        Digest::of(json!([way, self.seconds, self.memory_mib, surface]).to_string())
    }

    pub fn id(&self, round: u32) -> Digest {
        Digest::of(format!("{round}:{}", self.fingerprint()))
    }

    pub fn varies_arguments(&self) -> bool {
        !self.symbolic.arguments.is_empty()
    }

    /// Its arguments, which go before the user's, and its variables.
    pub fn words(&self) -> impl Iterator<Item = Word> {
        let variable = |(name, value)| Word::new(Place::Environment, format!("{name}={value}"));
        let arguments = self.arguments.iter().map(|argument| Word::new(Place::Before, argument.as_str()));
        arguments.chain(self.environment.iter().map(variable))
    }

    /// What an input with the invocation `own` runs with under this plan.
    pub fn invocation(&self, own: &Invocation) -> Invocation {
        Invocation::new(own.words().chain(self.words()))
    }
}
