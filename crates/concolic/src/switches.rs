//! The optional parts of tracing and solving, by name.

use unmaze_abi::trace::TraceFeatures;
use unmaze_solver::Stage;

/// A technique that `--with` and `--without` take.
#[derive(Clone, Copy)]
pub struct Switch {
    pub name: &'static str,
    pub summary: &'static str,
    pub is_on_by_default: bool,
}

const TRACED: [(u32, &str, &str); 3] = [
    (TraceFeatures::LENGTH, "length", "Follows the input's length, so that solutions can grow and shrink it"),
    (TraceFeatures::TABLES, "tables", "Follows loads and stores at an address that depends on the input"),
    (TraceFeatures::FLOATS, "floats", "Follows floating-point arithmetic"),
];
const CHECKSUMS: (&str, &str) = ("checksums", "Leaves checksums out of queries, and repairs them in solutions");
const FAULTS: (&str, &str) = ("faults", "Also solves for zero divisors, accesses past an object and sizes that wrap");
const RESIZE: (&str, &str) =
    ("resize", "Writes keywords and numbers of another length, and moves the rest of the input");
const BACK_OFF: (&str, &str) =
    ("back-off", "Asks ever more seldom about a goal that the cheap stages keep giving up on");

#[derive(Clone, Debug)]
pub struct Switches {
    /// Bits of `TraceFeatures`.
    pub trace_features: u32,
    pub repairs_checksums: bool,
    pub seeks_faults: bool,
    pub resizes: bool,
    pub backs_off: bool,
    pub disabled_stages: Vec<Stage>,
}

fn optional_stages() -> impl Iterator<Item = Stage> {
    Stage::ALL.iter().copied().filter(|stage| stage.is_optional())
}

impl Switches {
    pub fn all() -> impl Iterator<Item = Switch> {
        let traced = TRACED.into_iter().map(|(_, name, summary)| (name, summary));
        let stages = optional_stages().map(|stage| (stage.name(), stage.summary()));
        traced.chain([CHECKSUMS, FAULTS, RESIZE, BACK_OFF]).chain(stages).map(|(name, summary)| Switch {
            name,
            summary,
            is_on_by_default: Stage::from_name(name).is_none_or(Stage::is_on_by_default),
        })
    }

    pub fn choose(is_on: impl Fn(Switch) -> bool) -> Self {
        let is_on = |name: &str| Self::all().any(|switch| switch.name == name && is_on(switch));
        Self {
            trace_features: TRACED.iter().filter(|(_, name, _)| is_on(name)).fold(0, |all, (bit, ..)| all | bit),
            repairs_checksums: is_on(CHECKSUMS.0),
            seeks_faults: is_on(FAULTS.0),
            resizes: is_on(RESIZE.0),
            backs_off: is_on(BACK_OFF.0),
            disabled_stages: optional_stages().filter(|stage| !is_on(stage.name())).collect(),
        }
    }
}

impl Default for Switches {
    fn default() -> Self {
        Self::choose(|switch| switch.is_on_by_default)
    }
}
