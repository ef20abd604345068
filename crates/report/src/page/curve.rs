//! The covered edges over time, as a drawing.

use crate::numbers::{count, time};
use std::fmt;
use unmaze_store::Status;

const WIDTH: f64 = 960.0;
const HEIGHT: f64 = 240.0;
/// The room for labels to the left of the plot, and on its other sides.
const LEFT: f64 = 70.0;
const MARGIN: f64 = 26.0;
const TICKS: u64 = 4;

pub(super) fn write(out: &mut fmt::Formatter, status: &Status) -> fmt::Result {
    let samples = status.curve.iter().map(|sample| (sample.seconds, sample.edges));
    let now = (status.telemetry.seconds, status.telemetry.edges);
    let points: Vec<(f64, u64)> = samples.chain([now]).filter(|(seconds, _)| (0.0..=now.0).contains(seconds)).collect();
    let step = round_step(points.iter().map(|&(_, edges)| edges).max().unwrap_or(0).div_ceil(TICKS));
    let x = |seconds: f64| LEFT + (WIDTH - LEFT - MARGIN) * seconds / now.0.max(0.001);
    let y = |edges: f64| HEIGHT - MARGIN - (HEIGHT - 2.0 * MARGIN) * edges / (step as f64 * TICKS as f64);

    let label = format!("{} edges after {}", count(now.1), time(now.0));
    write!(out, "<svg viewBox=\"0 0 {WIDTH} {HEIGHT}\" role=img aria-label=\"{label}\">")?;
    for tick in 0..=TICKS {
        let (edges, seconds) = (step.saturating_mul(tick), now.0 * tick as f64 / TICKS as f64);
        let height = y(edges as f64);
        write!(out, "<path class=grid d=\"M{LEFT} {height:.1}H{}\"/>", WIDTH - MARGIN)?;
        write!(out, "<text x={} y={:.1} text-anchor=end>{}</text>", LEFT - 8.0, height + 4.0, count(edges))?;
        write!(out, "<text x={:.1} y={} text-anchor=middle>{}</text>", x(seconds), HEIGHT - 6.0, time(seconds))?;
    }
    write!(out, "<path class=line d=\"M{LEFT} {:.1}", y(0.0))?;
    points.iter().try_for_each(|&(seconds, edges)| write!(out, "L{:.1} {:.1}", x(seconds), y(edges as f64)))?;
    writeln!(out, "\"/></svg>")
}

/// The least number of one significant digit that is at least `step`.
fn round_step(step: u64) -> u64 {
    step.max(1).next_multiple_of(10_u64.pow(step.max(1).ilog10()))
}
