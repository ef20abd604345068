//! A campaign as one screen: its figures, curves, techniques, findings and blockers, fitted to a window.

mod charts;
mod paint;
mod tables;

pub use paint::Looks;

use crate::{
    figures::{open_findings, recent_speed},
    numbers::{count, counted, time},
    progress,
};
use ratatui::{
    buffer::Buffer,
    layout::Rect,
    style::{Color, Style, Stylize},
    text::{Line, Span},
    widgets::Widget,
};
use tables::Listing;
use unmaze_store::Status;

const ACCENT: Style = Style::new().fg(Color::Cyan);
const TITLE: Style = Style::new().bold();
const FAINT: Style = Style::new().dim();

/// Rows that are wider than this are hard to follow.
const MOST_COLUMNS: u16 = 120;
/// A smaller window gets the one line of progress.
const LEAST_COLUMNS: u16 = 28;
const LEAST_ROWS: u16 = 7;
/// From this width on, a panel has a smaller one beside it.
const COLUMNS_FOR_TWO: u16 = 78;
const GUTTER: u16 = 4;
const CHART_ROWS: (u16, u16) = (6, 9);

/// The lines of the screen, for a window of `columns` and at most `rows`. Nothing in them that
/// comes from the target can act on a terminal.
pub fn screen(status: &Status, (columns, rows): (u16, u16), looks: Looks) -> Vec<String> {
    let columns = columns.min(MOST_COLUMNS);
    if columns < LEAST_COLUMNS || rows < LEAST_ROWS {
        let mut buffer = Buffer::empty(Rect::new(0, 0, columns, 1));
        Line::raw(progress(status, recent_speed(status)).trim_start()).render(buffer.area, &mut buffer);
        return paint::lines(&buffer, looks);
    }
    let heading = heading(status, columns);
    let has_two = columns >= COLUMNS_FOR_TWO;
    let (techniques, funnel) = (tables::techniques(status), tables::funnel(status).filter(|_| has_two));
    let (findings, blockers) = (tables::findings(status), tables::blockers(status));
    let needs = |listing: Option<&Listing>| listing.map_or((0, 0), |it| (it.rows().min(3), it.rows()));
    let work = needs(techniques.as_ref()).max(needs(funnel.as_ref()));
    let chart = if status.telemetry.edges > 0 { CHART_ROWS } else { (0, 0) };
    let [findings_rows, work_rows, chart_rows, blockers_rows] = share_rows(
        rows.saturating_sub(heading.len() as u16),
        [needs(findings.as_ref()), work, chart, needs(blockers.as_ref())],
    );

    let mut top = heading.len() as u16;
    let [chart, work, findings_area, blockers_area] =
        [chart_rows, work_rows, findings_rows, blockers_rows].map(|rows| {
            top += rows + u16::from(rows > 0);
            Rect::new(0, top - rows, columns, rows)
        });
    let mut buffer = Buffer::empty(Rect::new(0, 0, columns, top));
    for (line, area) in heading.iter().zip(buffer.area.rows()) {
        line.render(area, &mut buffer);
    }
    let ([coverage, speed], [techniques_area, funnel_area]) = (split(chart, has_two), split(work, has_two));
    charts::coverage(status, coverage, &mut buffer);
    charts::speed(status, speed, &mut buffer);
    let listings =
        [(techniques, techniques_area), (funnel, funnel_area), (findings, findings_area), (blockers, blockers_area)];
    for (listing, area) in listings {
        listing.into_iter().for_each(|listing| listing.render(area, &mut buffer));
    }
    paint::lines(&buffer, looks)
}

/// A main area and a smaller one to its right, which is empty unless there `are_two`.
fn split(area: Rect, are_two: bool) -> [Rect; 2] {
    let side = if are_two { area.width / 3 } else { 0 };
    let main = area.width - if are_two { side + GUTTER } else { 0 };
    [Rect { width: main, ..area }, Rect { x: area.width - side, width: side, ..area }]
}

/// Deals rows out to panels that need some and want more, the most important first. Each also takes a blank row.
fn share_rows<const N: usize>(mut left: u16, panels: [(u16, u16); N]) -> [u16; N] {
    let mut shares = panels.map(|(least, _)| {
        let fits = least > 0 && least < left;
        left -= if fits { least + 1 } else { 0 };
        if fits { least } else { 0 }
    });
    for _ in 0..panels.iter().map(|panel| panel.1).max().unwrap_or(0) {
        for (share, (_, most)) in shares.iter_mut().zip(panels) {
            if left > 0 && (1..most).contains(share) {
                (*share, left) = (*share + 1, left - 1);
            }
        }
    }
    shares
}

/// The program and the campaign's age, and then its main figures on as many lines as they need.
fn heading(status: &Status, columns: u16) -> Vec<Line<'static>> {
    let figures = &status.telemetry;
    let state = match status.running {
        true => format!("running {}", time(figures.seconds)).green(),
        false => Span::styled(format!("ran {}", time(figures.seconds)), FAINT),
    };
    let room = usize::from(columns).saturating_sub("unmaze ".len() + state.width() + 2);
    let command = Span::raw(tables::ending(&status.session.command.join(" "), room));
    let gap = Span::raw(" ".repeat(room.saturating_sub(command.width()) + 2));
    let mut lines = vec![Line::from(vec![Span::styled("unmaze ", ACCENT.bold()), command, gap, state])];
    if figures.total_edges == 0 {
        let text = if status.running { "waiting for the program to start" } else { "the program has not run" };
        return [lines, vec![Line::styled(text, FAINT)]].concat();
    }

    let share = 100.0 * figures.edges as f64 / figures.total_edges as f64;
    let last = match status.running {
        true => format!(" last {} ago", time((figures.seconds - status.last_admission_seconds).max(0.0))),
        false => format!(" last at {}", time(status.last_admission_seconds)),
    };
    let findings = match open_findings(status) {
        0 => Span::styled("no findings", FAINT),
        open => counted(open, "finding").red().bold(),
    };
    let items = [
        vec![counted(figures.edges, "edge").bold(), Span::styled(format!(" {share:.1}%"), FAINT)],
        vec![counted(status.corpus, "input").bold(), Span::styled(last, FAINT)],
        vec![format!("{} runs/s", count(recent_speed(status) as u64)).bold()],
        vec![findings],
    ];
    let unstable = figures.stability.filter(|&part| part < 1.0);
    let unstable = unstable.map(|part| vec![format!("{:.1}% stable", (part * 1000.0).floor() / 10.0).yellow()]);
    let cluster = crate::cluster::overview(status).map(|overview| vec![Span::raw(overview)]);
    for (index, item) in items.into_iter().chain(unstable).chain(cluster).enumerate() {
        let width = item.iter().map(Span::width).sum::<usize>() + 3;
        match lines.last_mut().filter(|line| index > 0 && line.width() + width <= columns.into()) {
            Some(line) => line.spans.extend([Span::raw("   ")].into_iter().chain(item)),
            None => lines.push(item.into()),
        }
    }
    lines
}

#[cfg(test)]
mod tests;
