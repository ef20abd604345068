//! The profiles: named sets of techniques and budgets that go together.

#[derive(Debug)]
pub struct Profile {
    pub name: &'static str,
    pub summary: &'static str,
    /// The techniques whose default it changes.
    with: &'static [&'static str],
    without: &'static [&'static str],
    /// Whether it forbids all of `APPROXIMATIONS`.
    pub(crate) is_exact: bool,
    /// Factors on the floors of the solving techniques, and on the budgets of one step.
    pub(crate) solving_floors: f64,
    pub(crate) budgets: f64,
}

/// The techniques that drop constraints of a path, or that let a run past a check that it fails.
const APPROXIMATIONS: &[&str] = &["optimistic", "backsolver", "merging", "focus", "checksums", "sums", "string-theory"];

const BALANCED: Profile = Profile {
    name: "balanced",
    summary: "The defaults",
    with: &[],
    without: &[],
    is_exact: false,
    solving_floors: 1.0,
    budgets: 1.0,
};

impl Profile {
    /// The first is the default.
    pub const ALL: &[Self] = &[
        BALANCED,
        Self {
            name: "quick",
            summary: "Only cheap solving, on half the budgets, for runs of seconds",
            without: &["retry", "paths", "merging", "focus"],
            budgets: 0.5,
            ..BALANCED
        },
        Self {
            name: "deep",
            summary: "Three times the floors and four times the budgets for solving, with sampling",
            with: &["sampling"],
            without: &["controller"],
            solving_floors: 3.0,
            budgets: 4.0,
            ..BALANCED
        },
        Self {
            name: "wide",
            summary: "Every kind of feedback, sampling and tuning, for runs of hours",
            with: &["data", "callers", "ngrams", "splits", "sampling", "tuning"],
            ..BALANCED
        },
        Self { name: "exact", summary: "No approximation, whatever --with or a prior say", is_exact: true, ..BALANCED },
    ];

    /// Whether a technique is on unless the user says otherwise.
    pub fn has_on(&self, technique: &str, is_on_by_default: bool) -> bool {
        (is_on_by_default || self.with.contains(&technique)) && !self.without.contains(&technique)
    }

    /// Whether it is off even then.
    pub fn forbids(&self, technique: &str) -> bool {
        self.is_exact && APPROXIMATIONS.contains(&technique)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Scheduling, Technique};
    use unmaze_concolic::Switches;

    #[test]
    fn profiles_name_only_techniques_that_exist() {
        let switches = Switches::all().chain(Scheduling::switches().map(|(switch, _)| switch));
        let known: Vec<_> = switches.map(|it| it.name).chain(Technique::switchable().map(Technique::name)).collect();
        for name in Profile::ALL.iter().flat_map(|it| [it.with, it.without, APPROXIMATIONS]).flatten() {
            assert!(known.contains(name), "{name}");
        }
    }
}
