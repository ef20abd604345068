//! The screen fits any window, and the target's text stays text.

use super::*;
use unmaze_store::{Blocker, Finding, Sample, StackFrame, TechniqueCounts};

const UNICODE: Looks = Looks { has_colour: false, has_unicode: true };

fn campaign(name: &str) -> Status {
    let mut status = Status { running: true, corpus: 812, last_admission_seconds: 100.0, ..Status::default() };
    status.session.command = vec![format!("./{name}"), "@@".into()];
    let sample =
        |second: u64| Sample { seconds: second as f64, executions: 5000 * second, edges: 900 + second, corpus: 1 };
    status.curve = (1..120).map(sample).collect();
    let figures = &mut status.telemetry;
    (figures.seconds, figures.executions, figures.edges, figures.total_edges) = (120.0, 600_000, 1020, 4000);
    for (technique, admitted) in [("mutate", 700), ("concolic", 112), ("trim", 0)] {
        let counts = TechniqueCounts { cpu_seconds: 40.0, proposed: 200_000, admitted, ..TechniqueCounts::default() };
        figures.techniques.insert(technique.into(), counts);
    }
    figures.funnel.extend([("seen".into(), 9000), ("queried".into(), 400)]);
    let frame =
        StackFrame { function: name.into(), file: format!("/src/{name}.c"), line: 7, column: 1, in_project: true };
    let finding =
        Finding { id: "12ab34cd".into(), summary: "SIGSEGV".into(), stack: vec![frame], ..Finding::default() };
    status.findings = vec![finding; 12];
    status.blockers = vec![Blocker { file: format!("{name}.c"), line: 52, lines: 340, ..Blocker::default() }];
    status
}

#[test]
fn a_common_window_shows_every_part() {
    let text = screen(&campaign("parse"), (80, 23), UNICODE).join("\n");
    let parts = ["./parse @@", "running 2m00s", "1,020 edges", "5,000 runs/s", "12 findings", "concolic", "goals seen"];
    for part in parts.into_iter().chain(["SIGSEGV in parse", "parse.c:7", "parse.c:52", "340"]) {
        assert!(text.contains(part), "no `{part}` in\n{text}");
    }
}

#[test]
fn it_fits_every_window_and_holds_nothing_that_a_terminal_acts_on() {
    let mut odd = campaign(&"\x1b[2J\n\u{9b}\u{202e}宽".repeat(40));
    odd.curve[3] = Sample { seconds: f64::INFINITY, executions: u64::MAX >> 1, edges: u64::MAX >> 1, corpus: 0 };
    for status in [campaign("parse"), odd, Status::default()] {
        for window in
            [0, 1, 27, 28, 40, 77, 78, 300].into_iter().flat_map(|it| [1, 6, 7, 9, 14, 23, 99].map(|rows| (it, rows)))
        {
            let lines = screen(&status, window, UNICODE);
            assert!(lines.len() <= window.1.into(), "{window:?}");
            for line in lines {
                assert!(Span::raw(&line).width() <= window.0.into(), "{window:?}: {line}");
                assert!(!line.contains(|it: char| it.is_control() || it == '\u{202e}'), "{line:?}");
            }
            assert!(screen(&status, window, Looks::default()).concat().is_ascii());
        }
    }
}

#[test]
fn colour_changes_no_text_and_ends_with_its_line() {
    let (status, looks) = (campaign("parse"), Looks { has_colour: true, ..UNICODE });
    for (coloured, plain) in screen(&status, (100, 40), looks).iter().zip(screen(&status, (100, 40), UNICODE)) {
        let pieces: Vec<_> = coloured.split('\x1b').skip(1).map(|piece| piece.split_once('m').unwrap()).collect();
        let start = coloured.split('\x1b').next().unwrap().to_owned();
        assert_eq!(pieces.iter().fold(start, |text, piece| text + piece.1), plain);
        assert!(pieces.last().is_none_or(|piece| piece.0 == "[0"));
    }
}
