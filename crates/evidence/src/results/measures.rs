//! The figures of one run that arms are compared by.

use crate::{
    experiment::Goal,
    record::{Coverage, Record},
};

#[derive(Clone, Copy)]
pub(super) struct Measures {
    /// At the end.
    pub branches: f64,
    /// The area under the curve of coverage, over the run's time: the mean of the branches covered.
    pub area: f64,
    /// Infinite if the goal was not reached.
    pub seconds_to_goal: f64,
    pub admitted_per_cpu_hour: f64,
    pub cpu_seconds: f64,
}

impl Measures {
    pub fn of(record: &Record, coverage: &Coverage, moments: &[u64], goal: &Goal) -> Self {
        let curve: Vec<(f64, f64)> =
            moments.iter().zip(&coverage.branches).map(|(&x, &y)| (x as f64, y as f64)).collect();
        let (millis, branches) = curve.last().copied().unwrap_or_default();
        let area: f64 = curve.windows(2).map(|ends| (ends[1].0 - ends[0].0) * (ends[0].1 + ends[1].1) / 2.0).sum();
        let reached = match goal {
            Goal::Branches(goal) => coverage.branches.iter().position(|it| it >= goal).map(|sample| moments[sample]),
            Goal::Line { .. } => coverage.line_millis,
        };
        let cpu_seconds = record.cpu_millis.max(1) as f64 / 1000.0;
        Self {
            branches,
            area: area / millis,
            seconds_to_goal: reached.map_or(f64::INFINITY, |millis| millis as f64 / 1000.0),
            admitted_per_cpu_hour: record.admitted as f64 * 3600.0 / cpu_seconds,
            cpu_seconds,
        }
    }
}
