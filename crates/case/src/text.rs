//! The lines of a text file that a user wrote, with whatever editor.

use std::borrow::Cow;

const UTF8_MARK: &[u8] = b"\xef\xbb\xbf";

/// Those that are not blank, each after its number and without the spaces around it.
pub fn lines(file: &[u8]) -> Vec<(usize, Vec<u8>)> {
    let text = without_mark(file);
    let line_end = if text.contains(&b'\n') { b'\n' } else { b'\r' };
    // Files that were joined have a mark in the middle, and DOS ends a file with Ctrl-Z.
    let lines =
        text.split(|&byte| byte == line_end).map(|line| line.strip_prefix(UTF8_MARK).unwrap_or(line).trim_ascii());
    (1..)
        .zip(lines)
        .filter(|(_, line)| !matches!(line, [] | [0x1a]))
        .map(|(number, line)| (number, line.into()))
        .collect()
}

/// The same for a file of words, without the comments that a `#` or `;` starts at the start of a word.
pub fn lines_without_comments(file: &[u8]) -> Vec<(usize, String)> {
    let uncommented = |(number, line): (usize, Vec<u8>)| {
        let line = String::from_utf8_lossy(&line);
        let starts_word = |&at: &usize| line[..at].chars().next_back().is_none_or(char::is_whitespace);
        let end = line.match_indices(['#', ';']).map(|(at, _)| at).find(starts_word).unwrap_or(line.len());
        (number, line[..end].trim().to_owned())
    };
    lines(file).into_iter().map(uncommented).filter(|(_, line)| !line.is_empty()).collect()
}

/// Drops a byte order mark, and turns the UTF-16 that it may announce into UTF-8.
fn without_mark(file: &[u8]) -> Cow<'_, [u8]> {
    let (rest, unit): (_, fn([u8; 2]) -> u16) = match file {
        [0xff, 0xfe, rest @ ..] => (rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => (rest, u16::from_be_bytes),
        _ => return file.strip_prefix(UTF8_MARK).unwrap_or(file).into(),
    };
    let units: Vec<u16> = rest.as_chunks().0.iter().copied().map(unit).collect();
    String::from_utf16_lossy(&units).into_bytes().into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn line_ends_spaces_and_comments_change_no_line(
            words in prop::collection::vec("[a-z][a-z#=]{0,5}", 0..6),
            end in "\n|\r\n|\r",
            space in "[ \t\u{a0}]{0,2}",
            comment in "( [#;].{0,4})?".prop_filter("one line", |it| !it.contains('\r')),
        ) {
            let file: String = words.iter().map(|word| format!("{space}{word}{space}{comment}{end}{end}")).collect();
            let expected: Vec<_> = (1..).step_by(2).zip(words).collect();
            prop_assert_eq!(lines_without_comments(file.as_bytes()), expected);
        }
    }
}
