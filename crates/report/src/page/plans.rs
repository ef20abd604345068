//! The page's tables of plans and rejections.

use super::{Anchors, Page, Text};
use crate::{numbers::time, plans};
use std::fmt;
use unmaze_store::Planning;

/// The latest of each table.
const SHOWN_ROWS: usize = 500;

pub(super) fn write(out: &mut fmt::Formatter, page: &Page, all: &Planning, anchors: &Anchors) -> fmt::Result {
    writeln!(out, "<h2 id=plans>Plans</h2>\n<p>{}.</p>", Text(&plans::totals(all).join("; ")))?;
    write!(out, "<div class=\"tables words\"><table><tr><th>Round<th>Target<th>Run<th>Time<th>Outcome<th>By<th>Why")?;
    for row in &all.plans[all.plans.len().saturating_sub(SHOWN_ROWS)..] {
        let (function, place) = (Text(&row.function), page.place(&row.file, row.line, anchors));
        write!(out, "<tr><td>{}<td><code>{function}</code> {place}", row.round)?;
        let run = format!("{}, {}", row.profile, row.mode);
        let cells = [&run, &time(row.seconds), &plans::outcome(row), &row.origin, &row.rationale];
        cells.iter().try_for_each(|cell| write!(out, "<td>{}", Text(cell)))?;
    }
    if !all.rejections.is_empty() {
        write!(out, "</table>\n<table><tr><th>Round<th>Rejected from<th>Kind<th>Reason")?;
    }
    for row in &all.rejections[all.rejections.len().saturating_sub(SHOWN_ROWS)..] {
        write!(out, "<tr><td>{}<td>{}<td>{}<td>{}", row.round, Text(&row.origin), Text(&row.kind), Text(&row.reason))?;
    }
    writeln!(out, "</table></div>")?;
    if all.plans.len().max(all.rejections.len()) > SHOWN_ROWS {
        writeln!(out, "<p>These are the latest. <code>unmaze status --json</code> lists all.</p>")?;
    }
    Ok(())
}
