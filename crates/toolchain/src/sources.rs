//! Looks through a compilation's sources, and the project's headers that they include, for fuzzers' macros.
//!
//! It does not preprocess: an `#include` is followed whatever condition it stands under.

use crate::{afl, request::Preprocessing};
use std::{
    collections::HashSet,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};
use unmaze_abi::link::FUZZING_MACRO;

const MAX_FILES: usize = 2000;
const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_MODE_TESTS: usize = 16;

#[derive(Debug, Default, PartialEq)]
pub struct Mentions {
    pub names_afl_macro: bool,
    /// Each `FILE:LINE` that tests [`FUZZING_MACRO`], unless something defines that.
    pub undefined_mode_tests: Vec<String>,
}

pub fn search(preprocessing: &Preprocessing) -> Mentions {
    let mut found = Mentions::default();
    let mut defines_mode = preprocessing.defines(FUZZING_MACRO) == Some(true);
    let mut pending: Vec<PathBuf> = preprocessing.files.iter().map(PathBuf::from).collect();
    let (mut visited, mut looked_for) = (HashSet::new(), HashSet::new());
    while let Some(path) = pending.pop().filter(|_| visited.len() < MAX_FILES) {
        // Reading a pipe would take its content away from clang.
        let is_new = |facts: fs::Metadata| {
            facts.is_file() && facts.len() <= MAX_FILE_BYTES && visited.insert((facts.dev(), facts.ino()))
        };
        let Some(Ok(bytes)) = fs::metadata(&path).is_ok_and(is_new).then(|| fs::read(&path)) else { continue };
        let text = String::from_utf8_lossy(&bytes);
        found.names_afl_macro |= afl::is_named_in(&text);
        for (directive, number) in directives(&text) {
            if let Some((name, is_quoted)) = included(directive) {
                let beside = path.with_file_name(name);
                if is_quoted && beside.is_file() {
                    pending.push(beside);
                } else if looked_for.insert(name.to_owned()) {
                    pending.extend(
                        preprocessing.folders.iter().map(|it| Path::new(it).join(name)).find(|it| it.is_file()),
                    );
                }
            } else if let Some((before, _)) = directive.split_once(FUZZING_MACRO) {
                defines_mode |= before.trim_end() == "define";
                if (before.starts_with("if") || before.starts_with("elif"))
                    && found.undefined_mode_tests.len() < MAX_MODE_TESTS
                {
                    let path = path.canonicalize().unwrap_or_else(|_| path.clone());
                    found.undefined_mode_tests.push(format!("{}:{number}", path.display()));
                }
            }
        }
    }
    found.undefined_mode_tests.retain(|_| !defines_mode);
    found
}

/// What follows each `#` that starts a line, up to the end of its last continuation, with the number of that line.
fn directives(text: &str) -> impl Iterator<Item = (&str, usize)> {
    let mut start = 0;
    text.split_inclusive('\n').zip(1..).filter_map(move |(line, number)| {
        let rest = &text[start..];
        start += line.len();
        let indented = line.len() - line.trim_start_matches([' ', '\t', '\u{feff}']).len();
        let directive = rest[indented..].strip_prefix('#')?;
        let continued = directive.split_inclusive('\n').take_while(|line| line.trim_end().ends_with('\\'));
        let last = continued.map(str::len).sum::<usize>();
        let end = directive[last..].find('\n').map_or(directive.len(), |end| last + end);
        Some((directive[..end].trim(), number))
    })
}

/// The file that a directive includes, and whether its name is in quotes.
fn included(directive: &str) -> Option<(&str, bool)> {
    let operand = directive.strip_prefix("include")?.trim_start();
    let name = operand.strip_prefix(['"', '<'])?.split(['"', '>']).next()?;
    Some((name, operand.starts_with('"')))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headers_are_followed_once_and_a_definition_settles_the_tests() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let write = |name: &str, text: &str| fs::write(root.join(name), text.replace("MODE", FUZZING_MACRO)).unwrap();
        fs::create_dir(root.join("inc")).unwrap();
        write(
            "a.c",
            "// MODE\r\n #  include \"b.h\"\r\n#include <stdio.h>\r\n#if A && \\\r\n  !defined(MODE)\r\n#endif",
        );
        write("b.h", "#include \"b.h\"\n#include <c.h>\n");
        write("inc/c.h", "#ifdef __AFL_HAVE_MANUAL_CONTROL\n#endif\n");
        let path = |name: &str| root.join(name).to_string_lossy().into_owned();
        let mut given = Preprocessing { files: vec![path("a.c")], ..Preprocessing::default() };
        assert_eq!(search(&given), Mentions { names_afl_macro: false, undefined_mode_tests: vec![path("a.c:4")] });
        given.folders.push(path("inc"));
        write("b.h", "#include <c.h>\n#define MODE 1\n");
        assert_eq!(search(&given), Mentions { names_afl_macro: true, undefined_mode_tests: vec![] });
    }
}
