//! The curves of coverage and of speed.

use super::{ACCENT, FAINT, TITLE};
use crate::numbers::{brief, count, time};
use ratatui::{
    buffer::Buffer,
    layout::Rect,
    style::Style,
    symbols::Marker,
    text::Line,
    widgets::{Axis, Chart, Dataset, GraphType, Widget},
};
use unmaze_store::Status;

/// A shorter stretch between two samples says little about speed.
const LEAST_STRETCH_SECONDS: f64 = 0.5;

pub fn coverage(status: &Status, area: Rect, buffer: &mut Buffer) {
    let samples = status.curve.iter().copied().chain([status.sample()]).filter(|sample| sample.edges > 0);
    let mut points: Vec<_> = samples.map(|sample| (sample.seconds, sample.edges as f64)).collect();
    let (least, most) = points.iter().fold((f64::MAX, 0.0f64), |(least, most), it| (least.min(it.1), most.max(it.1)));
    // The seeds' part of the coverage would leave little room for what the campaign has added.
    let least = if least < most { least } else { 0.0 };
    points.insert(0, (0.0, least));
    Curve { title: "edges", points, range: [least, most], label: count, style: ACCENT }.render(status, area, buffer);
}

pub fn speed(status: &Status, area: Rect, buffer: &mut Buffer) {
    let (mut points, mut last) = (Vec::new(), (0.0, 0));
    for sample in status.curve.iter().copied().chain([status.sample()]) {
        if sample.seconds - last.0 >= LEAST_STRETCH_SECONDS || points.is_empty() {
            let speed = sample.executions.saturating_sub(last.1) as f64 / (sample.seconds - last.0).max(0.001);
            points.extend(points.is_empty().then_some((0.0, speed)));
            points.push((sample.seconds, speed));
            last = (sample.seconds, sample.executions);
        }
    }
    let most = points.iter().fold(1.0f64, |most, point| most.max(point.1));
    Curve { title: "runs/s", points, range: [0.0, most], label: brief, style: Style::new().blue() }
        .render(status, area, buffer);
}

struct Curve {
    title: &'static str,
    /// Seconds and values.
    points: Vec<(f64, f64)>,
    range: [f64; 2],
    label: fn(u64) -> String,
    style: Style,
}

impl Curve {
    fn render(self, status: &Status, area: Rect, buffer: &mut Buffer) {
        if area.is_empty() {
            return;
        }
        Line::styled(self.title, TITLE).render(Rect { height: 1, ..area }, buffer);
        let seconds = status.telemetry.seconds.max(0.001);
        let axis = |bounds, labels: [String; 2]| {
            Axis::default().bounds(bounds).style(FAINT).labels(labels.map(|label| Line::styled(label, FAINT)))
        };
        let line = Dataset::default().marker(Marker::Braille).graph_type(GraphType::Line).style(self.style);
        Chart::new(vec![line.data(&self.points)])
            .x_axis(axis([0.0, seconds], ["0".into(), time(seconds)]))
            .y_axis(axis(self.range, self.range.map(|value| (self.label)(value as u64))))
            .render(Rect { y: area.y + 1, height: area.height - 1, ..area }, buffer);
    }
}
