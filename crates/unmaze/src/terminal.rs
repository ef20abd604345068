//! Printing: results go to standard output, and all else to standard error.

use anyhow::Context;
use std::{
    borrow::Cow,
    cell::Cell,
    fmt,
    io::{self, Write},
    sync::OnceLock,
};

/// Prints a line of the command's result. A reader that has gone away is no error.
#[macro_export]
macro_rules! say {
    () => { $crate::say!("") };
    ($($format:tt)*) => { $crate::terminal::write_output(format_args!("{}\n", format_args!($($format)*))) };
}

/// Prints a line of progress or advice to standard error.
#[macro_export]
macro_rules! note {
    () => { $crate::note!("") };
    ($($format:tt)*) => { $crate::terminal::write_note(format_args!("{}\n", format_args!($($format)*))) };
}

/// Prints a warning to standard error, made safe for a terminal.
#[macro_export]
macro_rules! warning {
    ($($format:tt)*) => { $crate::note!("warning: {}", $crate::terminal::safe_lines(&format!($($format)*))) };
}

/// The first failure to write standard output, such as a full disk.
static OUTPUT_ERROR: OnceLock<io::Error> = OnceLock::new();

/// Writes to standard output as it is. A failure is kept for the end of the command.
pub fn write_output(text: fmt::Arguments) {
    let mut output = io::stdout().lock();
    if let Err(error) = output.write_all(text.to_string().as_bytes()).and_then(|()| output.flush())
        && error.kind() != io::ErrorKind::BrokenPipe
    {
        OUTPUT_ERROR.get_or_init(|| error);
    }
}

thread_local!(static IS_QUIET: Cell<bool> = const { Cell::new(false) });

/// Does `work`, without its notes and warnings if it `is_quiet`.
pub(crate) fn quietly_if<T>(is_quiet: bool, work: impl FnOnce() -> T) -> T {
    let was_quiet = IS_QUIET.replace(is_quiet);
    let result = work();
    IS_QUIET.set(was_quiet);
    result
}

/// Writes to standard error in one piece, so that the lines of several threads do not mix.
pub fn write_note(text: fmt::Arguments) {
    if IS_QUIET.get() {
        return;
    }
    // There is nowhere left to report a failure.
    let _ = io::stderr().write_all(text.to_string().as_bytes());
}

/// Fails if part of the result could not be written.
pub(crate) fn check_output() -> anyhow::Result<()> {
    OUTPUT_ERROR.get().map_or(Ok(()), |error| Err(error).context("cannot write to standard output"))
}

/// Prints the one object that `--json` promises.
pub fn print_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    say!("{}", safe_json(value)?);
    Ok(())
}

/// JSON in which all that a terminal would act on is escaped. The format itself asks that only below U+0020.
pub fn safe_json(value: &impl serde::Serialize) -> serde_json::Result<String> {
    let mut escaped = String::new();
    for character in serde_json::to_string_pretty(value)?.chars() {
        if character != '\n' && acts_on_terminal(character) {
            escaped += &format!("\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    Ok(escaped)
}

/// Prints an error with its causes.
pub fn print_error(error: &anyhow::Error) {
    note!("error: {}", safe_lines(&format!("{error:#}")));
}

/// One line of foreign text, such as a file name, with all that a terminal would act on escaped.
pub fn safe(text: &str) -> Cow<'_, str> {
    escape(text, |_| false)
}

/// Like [`safe`], but keeps line ends and tabs: for a target's output.
pub fn safe_lines(text: &str) -> Cow<'_, str> {
    escape(text, |character| matches!(character, '\n' | '\t'))
}

/// Whether it is a control character, or reorders the text around it.
fn acts_on_terminal(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escape(text: &str, is_kept: fn(char) -> bool) -> Cow<'_, str> {
    let is_escaped = |character: char| acts_on_terminal(character) && !is_kept(character);
    if !text.contains(is_escaped) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if is_escaped(character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    Cow::Owned(escaped)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_become_text() {
        assert_eq!(safe("a\x1b[2J\r\n\u{9b}\u{202e}é"), r"a\u{1b}[2J\r\n\u{9b}\u{202e}é");
        assert_eq!(safe_lines("a\tb\n\x07"), "a\tb\n\\u{7}");
        assert_eq!(safe_json(&"\n\x7f\u{9b}\u{202e}é").unwrap(), r#""\n\u007f\u009b\u202eé""#);
    }
}
