//! The table of techniques: the mechanisms that have a name, counters and a switch.

use unmaze_engine::Kind;
use unmaze_search::Share;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Technique {
    /// Not a technique that can be switched, but the origin of the first inputs.
    Seed,
    /// Nor are these, whose inputs come from outside the campaign.
    Sync,
    Plan,
    Advice,
    Afl,
    LibFuzzer,
    Honggfuzz,
    Fuzzer,
    OnePath,
    Concolic,
    Compare,
    Trim,
    Mutate,
    Dictionary,
    Strings,
    Retry,
    Paths,
    Merging,
    Focus,
    Sampling,
    Custom,
    Vary,
    Sizes,
    Sums,
    Patches,
    Grammar,
    Holes,
    Data,
    Callers,
    Ngrams,
    Splits,
    Reach,
    Ranking,
    Covers,
    Prefixes,
    Foresight,
    Dodge,
    Restore,
    Rescue,
    Schedules,
    Orders,
}

struct Row {
    technique: Technique,
    name: &'static str,
    summary: &'static str,
    is_on_by_default: bool,
    /// Switching that one off switches this one off too.
    part_of: Option<Technique>,
    /// Its part of the CPU, if it has slices of its own.
    share: Option<Share>,
}

/// The pattern of the origins that have no switch and no slices.
macro_rules! outside {
    () => {
        Technique::Seed | Technique::Sync | Technique::Plan | Technique::Advice
    };
}
pub(crate) use outside;

/// The pattern of the techniques that work within the slices of others.
macro_rules! within_others {
    () => {
        Technique::Dictionary
            | Technique::Strings
            | Technique::Sums
            | Technique::Ranking
            | Technique::Foresight
            | Technique::Dodge
            | Technique::Restore
            | Technique::Covers
            | Technique::Prefixes
    };
}
pub(crate) use within_others;

/// The pattern of those that `--engine` gives slices.
macro_rules! engines {
    () => {
        Technique::Afl | Technique::LibFuzzer | Technique::Honggfuzz | Technique::Fuzzer | Technique::OnePath
    };
}
pub(crate) use engines;

const ENGINE_SHARE: Option<Share> = Some(Share { floor: 0.1, ceiling: 1.0 });

const fn source(technique: Technique, name: &'static str, share: Option<Share>) -> Row {
    Row { technique, name, summary: "", is_on_by_default: true, part_of: None, share }
}

/// In the order of the enum, which is also the order of the first slices.
const TABLE: &[Row] = &[
    source(Technique::Seed, "seed", None),
    source(Technique::Sync, "sync", None),
    source(Technique::Plan, "plan", None),
    source(Technique::Advice, "advice", None),
    source(Technique::Afl, Kind::Afl.name(), ENGINE_SHARE),
    source(Technique::LibFuzzer, Kind::LibFuzzer.name(), ENGINE_SHARE),
    source(Technique::Honggfuzz, Kind::Honggfuzz.name(), ENGINE_SHARE),
    source(Technique::Fuzzer, Kind::Fuzzer.name(), ENGINE_SHARE),
    source(Technique::OnePath, Kind::OnePath.name(), ENGINE_SHARE),
    Row {
        technique: Technique::Concolic,
        name: "concolic",
        summary: "trace each new input, and solve for the sides that no input has taken",
        is_on_by_default: true,
        part_of: None,
        share: Some(Share { floor: 0.08, ceiling: 0.6 }),
    },
    Row {
        technique: Technique::Compare,
        name: "compare",
        summary: "find a compared value in the input, and put the other operand in its place",
        is_on_by_default: true,
        part_of: Some(Technique::Mutate),
        share: Some(Share { floor: 0.08, ceiling: 0.6 }),
    },
    Row {
        technique: Technique::Trim,
        name: "trim",
        summary: "mutate a shorter copy of each input, which keeps what was new in it",
        is_on_by_default: true,
        part_of: Some(Technique::Mutate),
        share: Some(Share { floor: 0.08, ceiling: 0.08 }),
    },
    Row {
        technique: Technique::Mutate,
        name: "mutate",
        summary: "stack random changes, splices and the tokens of -x",
        is_on_by_default: true,
        part_of: None,
        share: Some(Share { floor: 0.3, ceiling: 1.0 }),
    },
    Row {
        technique: Technique::Dictionary,
        name: "dictionary",
        summary: "take tokens from the operands of comparisons",
        is_on_by_default: true,
        part_of: Some(Technique::Mutate),
        share: None,
    },
    Row {
        technique: Technique::Strings,
        name: "strings",
        summary: "take tokens from the words in the program's read-only data",
        is_on_by_default: true,
        part_of: Some(Technique::Mutate),
        share: None,
    },
    Row {
        technique: Technique::Retry,
        name: "retry",
        summary: "give the goals that were too hard, and the traces that were too long, growing budgets",
        is_on_by_default: true,
        part_of: Some(Technique::Concolic),
        share: Some(Share { floor: 0.04, ceiling: 0.5 }),
    },
    Row {
        technique: Technique::Paths,
        name: "paths",
        summary: "go on from solutions that took their side and brought no coverage",
        is_on_by_default: true,
        part_of: Some(Technique::Concolic),
        share: Some(Share { floor: 0.04, ceiling: 0.5 }),
    },
    Row {
        technique: Technique::Merging,
        name: "merging",
        summary: "trace again with the paths of branches and loops merged, to get past implicit flow",
        is_on_by_default: true,
        part_of: Some(Technique::Concolic),
        share: Some(Share { floor: 0.02, ceiling: 0.3 }),
    },
    Row {
        technique: Technique::Focus,
        name: "focus",
        summary: "where a trace was cut short, find the bytes that later goals depend on, and trace only those",
        is_on_by_default: true,
        part_of: Some(Technique::Concolic),
        share: Some(Share { floor: 0.02, ceiling: 0.3 }),
    },
    Row {
        technique: Technique::Sampling,
        name: "sampling",
        summary: "make many solutions of one that took a new side, by recipes and polytopes",
        is_on_by_default: false,
        part_of: Some(Technique::Concolic),
        share: Some(Share { floor: 0.02, ceiling: 0.3 }),
    },
    Row {
        technique: Technique::Custom,
        name: "custom",
        summary: "call the harness's own mutator and cross-over, if it has them",
        is_on_by_default: true,
        part_of: Some(Technique::Mutate),
        share: Some(Share { floor: 0.4, ceiling: 1.0 }),
    },
    Row {
        technique: Technique::Vary,
        name: "vary",
        summary: "under --vary or --plan, mine options and variables, and mutate, replace and solve their values",
        is_on_by_default: true,
        part_of: None,
        share: Some(Share { floor: 0.12, ceiling: 0.7 }),
    },
    Row {
        technique: Technique::Sizes,
        name: "sizes",
        summary: "learn which fields are lengths, counts and offsets, repair them, and move whole records",
        is_on_by_default: true,
        part_of: Some(Technique::Mutate),
        share: Some(Share { floor: 0.03, ceiling: 0.4 }),
    },
    Row {
        technique: Technique::Sums,
        name: "sums",
        summary: "let mutants past checksums, and put those right in the ones that find something",
        is_on_by_default: true,
        part_of: Some(Technique::Mutate),
        share: None,
    },
    Row {
        technique: Technique::Patches,
        name: "patches",
        summary: "protect the bytes that were solved, and try each solution's change on other inputs",
        is_on_by_default: true,
        part_of: Some(Technique::Mutate),
        share: Some(Share { floor: 0.02, ceiling: 0.1 }),
    },
    Row {
        technique: Technique::Grammar,
        name: "grammar",
        summary: "learn the grammar of inputs that are text, and mutate their tokens and trees",
        is_on_by_default: true,
        part_of: Some(Technique::Mutate),
        share: Some(Share { floor: 0.35, ceiling: 0.7 }),
    },
    Row {
        technique: Technique::Holes,
        name: "holes",
        summary: "with grammar, finish each solution as a sentence, in the bytes that its query leaves free",
        is_on_by_default: true,
        part_of: Some(Technique::Mutate),
        share: None,
    },
    Row {
        technique: Technique::Data,
        name: "data",
        summary: "keep the inputs that come nearest to each constant, or that read a new entry of a table",
        is_on_by_default: true,
        part_of: Some(Technique::Mutate),
        share: Some(Share { floor: 0.05, ceiling: 0.5 }),
    },
    Row {
        technique: Technique::Callers,
        name: "callers",
        summary: "keep the inputs that decide a comparison anew under some caller",
        is_on_by_default: false,
        part_of: Some(Technique::Mutate),
        share: Some(Share { floor: 0.05, ceiling: 0.5 }),
    },
    Row {
        technique: Technique::Ngrams,
        name: "ngrams",
        summary: "keep the inputs that decide three comparisons in a row anew",
        is_on_by_default: false,
        part_of: Some(Technique::Mutate),
        share: Some(Share { floor: 0.05, ceiling: 0.5 }),
    },
    Row {
        technique: Technique::Splits,
        name: "splits",
        summary: "keep the inputs that match another number of the bytes of a comparison",
        is_on_by_default: false,
        part_of: Some(Technique::Mutate),
        share: Some(Share { floor: 0.05, ceiling: 0.5 }),
    },
    Row {
        technique: Technique::Reach,
        name: "reach",
        summary: "under --reach, give time to the inputs and goals that stand before a target",
        is_on_by_default: true,
        part_of: None,
        share: Some(Share { floor: 1.0, ceiling: 1.0 }),
    },
    Row {
        technique: Technique::Ranking,
        name: "ranking",
        summary: "rank inputs and hard goals by the code that has not run behind their open sides",
        is_on_by_default: true,
        part_of: None,
        share: None,
    },
    Row {
        technique: Technique::Covers,
        name: "covers",
        summary: "rank hard goals by minimum path covers of their function",
        is_on_by_default: true,
        part_of: Some(Technique::Concolic),
        share: None,
    },
    Row {
        technique: Technique::Prefixes,
        name: "prefixes",
        summary: "try an open goal once under each prefix, and anew under other callers",
        is_on_by_default: true,
        part_of: Some(Technique::Concolic),
        share: None,
    },
    Row {
        technique: Technique::Foresight,
        name: "foresight",
        summary: "under focus, take the bytes of a harness's own branches from the compiler, with no survey",
        is_on_by_default: true,
        part_of: Some(Technique::Concolic),
        share: None,
    },
    Row {
        technique: Technique::Dodge,
        name: "dodge",
        summary: "go on in the same process after a known crash, and give up the goals that lead to one",
        is_on_by_default: true,
        part_of: None,
        share: None,
    },
    Row {
        technique: Technique::Restore,
        name: "restore",
        summary: "put a program with main back as it was after each input, in place of a fork for each",
        is_on_by_default: true,
        part_of: None,
        share: None,
    },
    Row {
        technique: Technique::Rescue,
        name: "rescue",
        summary: "while most candidates crash, change the promising ones a little until they live",
        is_on_by_default: true,
        part_of: Some(Technique::Mutate),
        share: Some(Share { floor: 0.2, ceiling: 0.7 }),
    },
    Row {
        technique: Technique::Schedules,
        name: "schedules",
        summary: "run threads one at a time, keep their schedule with each input, and reorder the steps that contend",
        is_on_by_default: false,
        part_of: None,
        share: Some(Share { floor: 0.3, ceiling: 0.8 }),
    },
    Row {
        technique: Technique::Orders,
        name: "orders",
        summary: "with schedules, solve for the input, the order of steps and what each load reads, in one query",
        is_on_by_default: true,
        part_of: Some(Technique::Schedules),
        share: Some(Share { floor: 0.1, ceiling: 0.5 }),
    },
];

impl Technique {
    pub(crate) const COUNT: usize = TABLE.len();

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        TABLE.iter().map(|row| row.technique)
    }

    /// Those that `--with` and `--without` take.
    pub fn switchable() -> impl Iterator<Item = Self> {
        Self::all().filter(|technique| !matches!(technique, outside!() | engines!()))
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::all().find(|technique| technique.name() == name)
    }

    pub(crate) fn of_engine(kind: Kind) -> Self {
        Self::named(kind.name()).unwrap_or(Self::Fuzzer)
    }

    fn row(self) -> &'static Row {
        &TABLE[self as usize]
    }

    pub fn name(self) -> &'static str {
        self.row().name
    }

    pub fn summary(self) -> &'static str {
        self.row().summary
    }

    pub fn is_on_by_default(self) -> bool {
        self.row().is_on_by_default
    }

    pub fn part_of(self) -> Option<Self> {
        self.row().part_of
    }

    /// Whether it proposes nothing, and only decides what others work on.
    pub(crate) fn only_steers(self) -> bool {
        use Technique::*;
        matches!(self, Reach | Ranking | Covers | Prefixes | Foresight | Dodge | Restore)
    }

    /// Whether it judges runs in which threads cannot take turns: those of the probing body, or of a used process.
    pub(crate) fn runs_threads_freely(self) -> bool {
        use Technique::*;
        matches!(self, Data | Callers | Ngrams | Splits | Sums | Dodge | Restore)
    }

    pub(crate) fn share(self) -> Option<Share> {
        self.row().share
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_is_in_the_order_of_the_enum() {
        assert!(Technique::all().enumerate().all(|(index, technique)| technique as usize == index));
    }
}
