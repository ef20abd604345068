//! Looks inside response files (`@FILE`). Clang still reads them itself, and reports their errors.

use std::{ffi::OsString, fs};

/// More files than any build names. It ends a file that names itself.
const MAX_FILES: usize = 1000;

/// The arguments as clang will see them.
pub fn expand(arguments: &[OsString]) -> Vec<String> {
    let mut expanded = Vec::with_capacity(arguments.len());
    let mut pending: Vec<String> = arguments.iter().rev().map(|argument| argument.to_string_lossy().into()).collect();
    let mut files = 0;
    while let Some(argument) = pending.pop() {
        // Reading a pipe would take its content away from clang.
        let is_regular = |path: &&str| files < MAX_FILES && fs::metadata(path).is_ok_and(|found| found.is_file());
        match argument.strip_prefix('@').filter(is_regular).and_then(|path| fs::read(path).ok()) {
            Some(content) => {
                files += 1;
                pending.extend(split(&String::from_utf8_lossy(&content)).into_iter().rev());
            }
            None => expanded.push(argument),
        }
    }
    expanded
}

/// Splits as GNU tools do: quotes group, and a backslash takes the next character as it is.
fn split(content: &str) -> Vec<String> {
    let mut words = vec![String::new()];
    let mut quote = None;
    let mut characters = content.trim_start_matches('\u{feff}').chars();
    while let Some(character) = characters.next() {
        let word = words.last_mut().expect("there is always a current word");
        match (character, quote) {
            ('\\', _) => word.extend(characters.next()),
            ('\'' | '"', None) => quote = Some(character),
            (_, Some(open)) if character == open => quote = None,
            (' ' | '\t' | '\r' | '\n', None) => words.push(String::new()),
            _ => word.push(character),
        }
    }
    words.retain(|word| !word.is_empty());
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_backslashes_group_words() {
        assert_eq!(split("\u{feff}-c 'a b.c'\r\n\"-DQ=\\\"x'\"  c\\ d"), ["-c", "a b.c", "-DQ=\"x'", "c d"]);
    }

    #[test]
    fn a_file_that_names_itself_ends() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let argument = format!("@{}", file.path().display());
        fs::write(&file, format!("-c {argument}")).unwrap();
        assert_eq!(expand(&[argument.into()]).len(), MAX_FILES + 1);
    }
}
