//! The file that keeps an invocation beside its input: `.invocations/NAME` in the input's folder.
//!
//! Other fuzzers and our own search for seeds skip a hidden folder, and a copy of the whole takes it along.

use crate::{Invocation, Place, Word, invocation::name_of, read_at_most};
use std::{
    fmt::Write,
    fs, io,
    path::{Path, PathBuf},
};
use unmaze_abi::invocation::{MAX_INVOCATION_BYTES, MAX_WORDS};

pub const FOLDER: &str = ".invocations";
const HEADING: &str = "unmaze invocation ";
const VERSION: u32 = 1;
const MAX_FILE_BYTES: usize = 8 * MAX_INVOCATION_BYTES;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("it does not start with the line `{HEADING}{VERSION}`")]
    Heading,
    #[error("a later version of unmaze wrote it")]
    TooNew,
    #[error("line {0} is not `before`, `after`, `environment` or `schedule` and then text in double quotes")]
    Syntax(usize),
    #[error(
        "line {0} has a zero byte, is not NAME=VALUE for a variable that may be varied, or is not turns such as `0:12 1:3`"
    )]
    Forbidden(usize),
    #[error("it has more than {MAX_WORDS} words or {MAX_INVOCATION_BYTES} bytes of them")]
    TooLarge,
}

pub fn path_for(input: &Path) -> PathBuf {
    input.with_file_name(FOLDER).join(input.file_name().unwrap_or_default())
}

/// The invocation of the input at a path, which is plain if there is no side file.
pub fn read(input: &Path) -> io::Result<Invocation> {
    let path = path_for(input);
    if !path.is_file() {
        return Ok(Invocation::default());
    }
    read_at_most(&path, MAX_FILE_BYTES)
        .and_then(|bytes| parse(&bytes).map_err(io::Error::other))
        .map_err(|cause| io::Error::other(format!("its side file {} is of no use: {cause}", path.display())))
}

/// Whether the input at a path has arguments or variables of its own, or a side file that cannot tell.
pub fn changes_command(input: impl AsRef<Path>) -> bool {
    read(input.as_ref()).map_or(true, |invocation| invocation.changes_command())
}

/// Gives the input at a path an invocation, in place of any that it had.
pub fn write(input: &Path, invocation: &Invocation) -> io::Result<()> {
    let path = path_for(input);
    if invocation.is_plain() {
        return if path.is_file() { fs::remove_file(path) } else { Ok(()) };
    }
    fs::create_dir_all(input.with_file_name(FOLDER))?;
    fs::write(path, text(invocation))
}

pub fn text(invocation: &Invocation) -> String {
    invocation.words().fold(format!("{HEADING}{VERSION}\n"), |mut all, Word { place, text }| {
        let _ = writeln!(all, "{} \"{}\"", name_of(place), text.escape_ascii());
        all
    })
}

pub fn parse(file: &[u8]) -> Result<Invocation, Fault> {
    let file = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file);
    let line_end = if file.contains(&b'\n') { b'\n' } else { b'\r' };
    let lines = file.split(|&byte| byte == line_end).map(<[u8]>::trim_ascii).zip(1..);
    let mut lines = lines.filter(|(line, _)| !line.is_empty() && !line.starts_with(b"#"));
    let version = lines.next().and_then(|(line, _)| str::from_utf8(line).ok()?.strip_prefix(HEADING)?.parse().ok());
    match version {
        Some(VERSION) => {}
        None | Some(0) => return Err(Fault::Heading),
        Some(_) => return Err(Fault::TooNew),
    }
    let word = |(line, number)| {
        Some(word_of(line).ok_or(Fault::Syntax(number))?).filter(Word::is_allowed).ok_or(Fault::Forbidden(number))
    };
    let words = lines.map(word).collect::<Result<Vec<_>, _>>()?;
    if words.len() > MAX_WORDS || words.iter().map(|word| word.text.len() + 2).sum::<usize>() > MAX_INVOCATION_BYTES {
        return Err(Fault::TooLarge);
    }
    Ok(Invocation::new(words))
}

fn word_of(line: &[u8]) -> Option<Word> {
    let (place, rest) =
        Place::ALL.into_iter().find_map(|place| Some((place, line.strip_prefix(name_of(place).as_bytes())?)))?;
    let mut bytes = rest.trim_ascii().strip_prefix(b"\"")?.strip_suffix(b"\"")?.iter().copied();
    let mut text = Vec::new();
    while let Some(byte) = bytes.next() {
        text.push(match byte {
            b'"' => return None,
            b'\\' => unescaped(&mut bytes)?,
            _ => byte,
        });
    }
    Some(Word { place, text })
}

/// The byte that an escape stands for, given what follows its backslash.
fn unescaped(bytes: &mut impl Iterator<Item = u8>) -> Option<u8> {
    match bytes.next()? {
        b'n' => Some(b'\n'),
        b'r' => Some(b'\r'),
        b't' => Some(b'\t'),
        b'x' => (0..2).try_fold(0, |high, _| Some(high << 4 | char::from(bytes.next()?).to_digit(16)? as u8)),
        byte => b"\\\"'".contains(&byte).then_some(byte),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Case;

    #[test]
    fn a_file_may_be_written_by_hand() {
        let file = "\u{feff}# Why\r\nunmaze invocation 1\r\n\r\n  after \"\\x41 \\\"é\"\r\nbefore\t\"\"";
        let words = [Word::new(Place::Before, ""), Word::new(Place::After, "A \"é")];
        assert_eq!(parse(file.as_bytes()), Ok(Invocation::new(words)));
    }

    #[test]
    fn each_fault_is_named() {
        let body = |lines: &str| parse(format!("unmaze invocation 1\n{lines}").as_bytes()).unwrap_err();
        assert_eq!(parse(b""), Err(Fault::Heading));
        assert_eq!(parse(b"unmaze invocation 2\n"), Err(Fault::TooNew));
        for line in ["before -a", "during \"-a\"", "after \"\\x4\"", "after \"a\" \"b\"", "after \"\\\""] {
            assert_eq!(body(line), Fault::Syntax(2), "{line}");
        }
        assert_eq!(body("\nenvironment \"LD_PRELOAD=x\""), Fault::Forbidden(3));
        assert_eq!(body("schedule \"0:1 2\""), Fault::Forbidden(2));
        assert_eq!(body("after \"\\x00\""), Fault::Forbidden(2));
        assert_eq!(body(&"after \"x\"\n".repeat(MAX_WORDS + 1)), Fault::TooLarge);
    }

    #[test]
    fn a_case_that_is_written_over_another_keeps_nothing_of_it() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("input");
        for words in [vec![Word::new(Place::Before, "-v")], vec![]] {
            let case = Case { bytes: b"bytes".into(), invocation: Invocation::new(words) };
            case.write(&path).unwrap();
            assert_eq!((fs::read(&path).unwrap(), Case::read(&path, 5).unwrap()), (case.bytes.clone(), case));
        }
    }
}
