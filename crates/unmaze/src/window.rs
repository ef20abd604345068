//! The terminal that a stream goes to: its size, and what it can show.

use std::{
    env,
    os::fd::{AsFd, AsRawFd},
};
use unmaze_report::Looks;

/// What a terminal that does not know its size is taken to have.
const USUAL_SIZE: (u16, u16) = (80, 24);

#[derive(Clone, Copy)]
pub struct Window {
    pub columns: u16,
    pub rows: u16,
    pub looks: Looks,
    /// Whether this process has the terminal, and is no background job of a shell.
    pub is_ours: bool,
}

impl Window {
    /// None for a pipe, a file, or a terminal that cannot move its cursor.
    pub fn of(stream: impl AsFd) -> Option<Self> {
        let descriptor = stream.as_fd().as_raw_fd();
        let mut size = libc::winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
        // SAFETY: the descriptor is open, and this request writes one `winsize`.
        let is_terminal = unsafe { libc::ioctl(descriptor, libc::TIOCGWINSZ, &raw mut size) } == 0;
        if !is_terminal || variable("TERM").is_some_and(|name| name == "dumb") {
            return None;
        }
        // SAFETY: neither call touches memory.
        let (foreground, own) = unsafe { (libc::tcgetpgrp(descriptor), libc::getpgrp()) };
        let (columns, rows) =
            if size.ws_col == 0 || size.ws_row == 0 { USUAL_SIZE } else { (size.ws_col, size.ws_row) };
        let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(variable).unwrap_or_default();
        let has_unicode = locale.to_lowercase().replace('-', "").contains("utf8");
        let looks = Looks { has_colour: variable("NO_COLOR").is_none(), has_unicode };
        Some(Self { columns, rows, looks, is_ours: foreground <= 0 || foreground == own })
    }
}

/// An empty variable counts as one that is not set.
fn variable(name: &str) -> Option<String> {
    env::var_os(name).filter(|value| !value.is_empty()).map(|value| value.to_string_lossy().into_owned())
}
