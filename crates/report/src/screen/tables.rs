//! The screen's tables: techniques, the funnel of solving, findings and blockers.

use super::{ACCENT, FAINT, TITLE};
use crate::{
    figures::techniques_by_yield,
    numbers::{brief, count, time},
};
use ratatui::{
    buffer::Buffer,
    layout::{Constraint, Rect},
    style::{Style, Stylize},
    text::{Line, Span},
    widgets::{Row, Table, Widget},
};
use unmaze_store::{Finding, FindingState, Status};

const MOST_FINDINGS: usize = 8;
const MOST_BLOCKERS: usize = 5;
const BAR_COLUMNS: usize = 10;
const SPACING: usize = 2;
/// The first column is cut to this before another is dropped.
const LEAST_FIRST_COLUMNS: usize = 34;

struct Column {
    heading: &'static str,
    is_number: bool,
    /// In a narrow window, the column with the highest goes first.
    rank: u8,
}

const fn number(heading: &'static str, rank: u8) -> Column {
    Column { heading, is_number: true, rank }
}

const fn words(heading: &'static str, rank: u8) -> Column {
    Column { heading, is_number: false, rank }
}

/// A table whose first heading is its title, and whose first rows matter most.
pub struct Listing {
    columns: Vec<Column>,
    cells: Vec<Vec<Line<'static>>>,
    /// How many rows there would be with no limit.
    total: usize,
}

impl Listing {
    fn of<const N: usize>(
        columns: [Column; N],
        rows: impl Iterator<Item = [Line<'static>; N]>,
        most: usize,
    ) -> Option<Self> {
        let mut cells: Vec<_> = rows.map(Vec::from).collect();
        let total = cells.len();
        cells.truncate(most);
        (total > 0).then(|| Self { columns: columns.into(), cells, total })
    }

    /// With the headings.
    pub fn rows(&self) -> u16 {
        self.cells.len() as u16 + 1
    }

    pub fn render(mut self, area: Rect, buffer: &mut Buffer) {
        if area.is_empty() {
            return;
        }
        self.cells.truncate(usize::from(area.height) - 1);
        let mut headings: Vec<_> = self.columns.iter().map(|column| Line::styled(column.heading, FAINT)).collect();
        headings[0] = Span::styled(self.columns[0].heading, TITLE).into();
        if self.total > self.cells.len() {
            headings[0].push_span(Span::styled(format!(" +{}", self.total - self.cells.len()), FAINT));
        }
        self.cells.insert(0, headings);
        let width = |index: usize| self.cells.iter().map(|row| row[index].width()).max().unwrap_or(0);
        let mut shown: Vec<usize> = (1..self.columns.len()).collect();
        let needed = |shown: &[usize]| shown.iter().map(|&index| width(index) + SPACING).sum::<usize>();
        while needed(&shown) + width(0).min(LEAST_FIRST_COLUMNS) > area.width.into()
            && let Some(place) = (0..shown.len()).max_by_key(|&place| self.columns[shown[place]].rank)
        {
            shown.remove(place);
        }
        let widths = shown.iter().map(|&index| Constraint::Length(width(index) as u16));
        let widths: Vec<_> = [Constraint::Fill(1)].into_iter().chain(widths).collect();
        let row = |cells: &Vec<Line<'static>>| {
            let align = |&index: &usize| match self.columns[index].is_number {
                true => cells[index].clone().right_aligned(),
                false => cells[index].clone(),
            };
            Row::new([0].iter().chain(&shown).map(align))
        };
        Widget::render(Table::new(self.cells.iter().map(row), widths).column_spacing(SPACING as u16), area, buffer);
    }
}

pub fn techniques(status: &Status) -> Option<Listing> {
    let techniques = techniques_by_yield(status);
    let total: f64 = techniques.iter().map(|(_, counts)| counts.cpu_seconds.max(0.0)).sum();
    let rows = techniques.into_iter().map(|(name, counts)| {
        let share = counts.cpu_seconds.max(0.0) / total.max(1e-9);
        let halves = (share * 2.0 * BAR_COLUMNS as f64).round() as usize;
        let bar = format!("{:<BAR_COLUMNS$}", "━".repeat(halves / 2) + &"╸".repeat(halves % 2));
        let style = if counts.admitted > 0 { Style::new() } else { FAINT };
        let each = (counts.admitted > 0).then(|| cost(counts.cpu_seconds.max(0.0) / counts.admitted as f64));
        [
            Line::styled(name.to_owned(), style),
            Line::styled(format!("{:.0}%", 100.0 * share), style),
            Line::styled(bar, ACCENT),
            Line::styled(brief(counts.proposed), style),
            Line::styled(count(counts.admitted), style),
            Line::styled(each.unwrap_or_default(), FAINT),
        ]
    });
    let columns = [
        words("techniques", 0),
        number("cpu", 1),
        words("", 4),
        number("proposed", 2),
        number("admitted", 0),
        number("cpu each", 3),
    ];
    Listing::of(columns, rows, usize::MAX)
}

fn cost(seconds: f64) -> String {
    if seconds < 0.9995 { format!("{:.0}ms", (seconds * 1e3).max(1.0)) } else { time(seconds) }
}

/// The steps that go on; `status` has those that drop out.
pub fn funnel(status: &Status) -> Option<Listing> {
    const STEPS: [(&str, &str); 7] = [
        ("seen", "goals seen"),
        ("queried", "queried"),
        ("solved", "solved"),
        ("proposed", "inputs proposed"),
        ("run", "run"),
        ("flipped", "flipped"),
        ("admitted", "admitted"),
    ];
    let funnel = &status.telemetry.funnel;
    let rows = STEPS.into_iter().filter_map(|(step, label)| Some([label.into(), brief(*funnel.get(step)?).into()]));
    Listing::of([words("solving", 0), number("", 0)], rows, usize::MAX)
}

/// Those that are not fixed come first, and among them the newest.
pub fn findings(status: &Status) -> Option<Listing> {
    let mut findings: Vec<&Finding> = status.findings.iter().rev().collect();
    findings.sort_by_key(|finding| finding.state == FindingState::Fixed);
    let rows = findings.into_iter().map(|finding| {
        let style = match finding.state {
            FindingState::Open | FindingState::Regressed if !finding.is_hang() => Style::new().red(),
            FindingState::Fixed => FAINT,
            _ => Style::new().yellow(),
        };
        let frame = finding.stack.iter().find(|frame| frame.in_project).or(finding.stack.first());
        let function = frame.map_or_else(String::new, |frame| format!(" in {}", frame.function));
        [
            Line::from(vec![Span::styled(finding.summary.clone(), style), function.into()]),
            frame.map_or_else(String::new, |frame| place(&frame.file, frame.line)).into(),
            Line::styled(finding.state.name(), style),
            Line::styled(time(finding.seconds), FAINT),
            Line::styled(ending(&finding.id, 16), FAINT),
        ]
    });
    Listing::of(
        [words("findings", 0), words("", 1), words("", 0), number("at", 3), words("id", 2)],
        rows,
        MOST_FINDINGS,
    )
}

pub fn blockers(status: &Status) -> Option<Listing> {
    let rows = status.blockers.iter().take(MOST_BLOCKERS).map(|blocker| {
        let place = format!("{} ", place(&blocker.file, blocker.line));
        [
            Line::from(vec![place.into(), blocker.function.clone().dim()]),
            blocker.cause.phrase().into(),
            count(blocker.lines).into(),
        ]
    });
    Listing::of([words("blockers", 0), words("", 1), number("lines behind", 0)], rows, MOST_BLOCKERS)
}

/// A file's own name, and a line unless that is unknown.
fn place(path: &str, line: u32) -> String {
    let name = ending(path.rsplit('/').next().unwrap_or(path), 32);
    if line == 0 { name } else { format!("{name}:{line}") }
}

/// As much of the end of a text as fits in `columns`.
pub fn ending(text: &str, columns: usize) -> String {
    let width = |text: &str| Span::raw(text).width();
    if width(text) <= columns {
        return text.into();
    }
    let starts = text.char_indices().rev().take(columns).map(|(start, _)| start);
    let start = starts.take_while(|&start| width(&text[start..]) < columns).last().unwrap_or(text.len());
    format!("…{}", &text[start..])
}
