//! Shows a running campaign on standard error: as a screen on a terminal, and otherwise as lines.
//!
//! The screen is drawn below what has been printed, and each frame is one write that leaves the
//! terminal as it was. So there is nothing to restore, however the process ends.

use crate::{
    terminal::{self, safe, safe_lines},
    window::Window,
};
use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};
use unmaze_campaign::Event;
use unmaze_report::Looks;
use unmaze_store::Status;

/// Off a terminal, the pause between lines of progress doubles up to this.
const LONGEST_PAUSE_SECONDS: f64 = 300.0;

/// It takes its screen away when it is dropped.
#[derive(Default)]
pub struct Live {
    /// The lines above the cursor, each with its width.
    frame: Vec<(String, usize)>,
    /// Set when the process goes on after a stop, in which a shell has written below the frame.
    was_suspended: Arc<AtomicBool>,
    /// The campaign's age at this start.
    first_seconds: f64,
    /// Its age and executions at the last line of progress.
    last_line: (f64, u64),
}

impl Live {
    pub fn new() -> Self {
        let live = Self::default();
        // Without the flag, a frame is drawn over the shell's last lines once.
        _ = signal_hook::flag::register(signal_hook::consts::SIGCONT, live.was_suspended.clone());
        live
    }

    pub fn show(&mut self, event: Event) {
        match event {
            Event::Started(status) => {
                let (session, figures) = (&status.session, &status.telemetry);
                (self.first_seconds, self.last_line) = (figures.seconds, (figures.seconds, figures.executions));
                let resumed =
                    if status.corpus > 0 { format!(", resuming with {} inputs", status.corpus) } else { "".into() };
                let (program, jobs, seed) = (safe(&session.command[0]), session.jobs, session.seed);
                self.print(&format!("fuzzing {program} with --jobs {jobs} --seed {seed}{resumed}"));
                self.draw(status);
            }
            Event::Progress(status) => {
                if !self.draw(status) {
                    self.print_progress(status);
                }
            }
            Event::Finding(finding, session) => self.print(&safe_lines(&unmaze_report::finding(finding, session))),
            Event::Reached(target) => self.print(&safe(&unmaze_report::target(target))),
            Event::Warning(warning) => self.print(&format!("warning: {}", safe(warning))),
            Event::Note(text) => self.print(&safe(text)),
        }
    }

    /// Draws the screen, and tells whether there is a window for it.
    fn draw(&mut self, status: &Status) -> bool {
        let Some(window) = window() else { return false };
        // A blank line goes above, and the cursor below.
        let size = (window.columns, window.rows.saturating_sub(2).max(1));
        let plain = unmaze_report::screen(status, size, Looks { has_colour: false, ..window.looks });
        let lines = unmaze_report::screen(status, size, window.looks).into_iter();
        let frame = [(String::new(), 0)].into_iter().chain(lines.zip(plain.iter().map(|line| line.chars().count())));
        self.replace("", frame.collect());
        true
    }

    fn print_progress(&mut self, status: &Status) {
        let (seconds, executions) = (status.telemetry.seconds, status.telemetry.executions);
        let pause = seconds - self.last_line.0;
        if pause >= (self.last_line.0 - self.first_seconds - 0.5).min(LONGEST_PAUSE_SECONDS) {
            let speed = executions.saturating_sub(self.last_line.1) as f64 / pause.max(0.001);
            self.last_line = (seconds, executions);
            self.print(&unmaze_report::progress(status, speed));
        }
    }

    /// Prints lines that stay, above the screen.
    pub fn print(&mut self, text: &str) {
        self.replace(&format!("{text}\n"), self.frame.clone());
    }

    /// Takes the last frame away, and writes `text` and then `frame` in its place.
    fn replace(&mut self, text: &str, frame: Vec<(String, usize)>) {
        let old = std::mem::take(&mut self.frame);
        let is_below = !self.was_suspended.swap(false, Relaxed) && !old.is_empty();
        let Some(window) = window() else { return terminal::write_note(format_args!("{text}")) };
        // A window that has become narrower has folded the old lines.
        let rows: usize = old.iter().map(|(_, width)| width.div_ceil(window.columns.into()).max(1)).sum();
        let mut bytes = if is_below { format!("\r\x1b[{rows}A\x1b[J{text}") } else { text.into() };
        if frame.len() < window.rows.into() && frame.iter().all(|(_, width)| *width <= window.columns.into()) {
            bytes.extend(frame.iter().flat_map(|(line, _)| [line.as_str(), "\n"]));
            self.frame = frame;
        }
        terminal::write_note(format_args!("{bytes}"));
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        self.replace("", Vec::new());
    }
}

/// Asked for each time, since it may be resized, and the job may move to the background.
fn window() -> Option<Window> {
    Window::of(io::stderr()).filter(|window| window.is_ours)
}
