//! Reads which lines a unified diff changes.

use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum DiffError {
    #[error("line {0}: a hunk starts with `@@ -LINE,COUNT +LINE,COUNT @@`, after a line `+++ FILE`")]
    BadHunk(usize),
    #[error("it is no unified diff, such as `git diff` and `diff -u` print")]
    NotUnified,
}

/// `LINE,COUNT`, or `LINE` for one.
fn range(text: &str) -> Option<(u32, u32)> {
    let (line, count) = text.split_once(',').unwrap_or((text, "1"));
    Some((line.parse().ok()?, count.parse().ok()?))
}

/// The lines of a hunk on the old and the new side, and the number of the first new one.
fn hunk(header: &str) -> Option<([u32; 2], u32)> {
    let mut words = header.split_whitespace();
    let (old, new) = (range(words.next()?.strip_prefix('-')?)?, range(words.next()?.strip_prefix('+')?)?);
    // An empty side is numbered by the line before it.
    Some(([old.1, new.1], new.0.saturating_add((new.1 == 0).into())))
}

/// By file, the lines that are new, and those that follow a removal.
pub(crate) fn changed_lines(patch: &[u8]) -> Result<BTreeMap<String, BTreeSet<u32>>, DiffError> {
    let text = String::from_utf8_lossy(patch);
    let text = text.trim_start_matches('\u{feff}');
    let (mut files, mut file) = (BTreeMap::<String, BTreeSet<u32>>::new(), None);
    let (mut left, mut next) = ([0u32; 2], 0u32);
    for (line, number) in text.lines().zip(1..) {
        if let Some(file) = file.as_ref().filter(|_| left != [0, 0] && !line.starts_with("@@ ")) {
            let sides = match line.chars().next() {
                Some('-') => [1, 0],
                Some('+') => [0, 1],
                Some('\\') => [0, 0],
                _ => [1, 1],
            };
            if sides[0] != sides[1] {
                files.entry(String::clone(file)).or_default().insert(next);
            }
            left = [left[0].saturating_sub(sides[0]), left[1].saturating_sub(sides[1])];
            next = next.saturating_add(sides[1]);
        } else if let Some(name) = line.strip_prefix("+++ ") {
            file = name.split('\t').next().map(|name| name.trim().trim_matches('"').to_owned());
        } else if let Some(header) = line.strip_prefix("@@ ") {
            (left, next) = hunk(header).filter(|_| file.is_some()).ok_or(DiffError::BadHunk(number))?;
        }
    }
    // A change of names or modes has no hunk, and neither has a change of nothing.
    let is_diff = file.is_some() || text.trim().is_empty() || text.lines().any(|line| line.starts_with("diff "));
    files.remove("/dev/null");
    is_diff.then_some(files).ok_or(DiffError::NotUnified)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(patch: &str) -> Vec<(String, Vec<u32>)> {
        changed_lines(patch.as_bytes())
            .unwrap()
            .into_iter()
            .map(|(file, lines)| (file, Vec::from_iter(lines)))
            .collect()
    }

    #[test]
    fn added_lines_and_those_after_removals_are_changed() {
        let patch = "diff --git a/x.c b/x.c\n--- a/x.c\n+++ b/x.c\t2020-01-01\n@@ -3,4 +3,5 @@ int f()\n same\n\
                     +++ not a header\n+more\n\n--- gone\n last\n@@ -20 +20,0 @@\n-gone\n\\ No newline at end of file\n\
                     --- a/old.c\n+++ /dev/null\n@@ -1 +0,0 @@\n-all\n";
        assert_eq!(lines(patch), [("b/x.c".into(), vec![4, 5, 7, 21])]);
        assert_eq!(lines(&format!("\u{feff}{}", patch.replace('\n', "\r\n"))), lines(patch));
    }

    #[test]
    fn other_text_is_refused_and_an_empty_patch_is_not() {
        assert_eq!(changed_lines(b"+++ b/x.c\n@@ -1 +x @@\n"), Err(DiffError::BadHunk(2)));
        assert_eq!(changed_lines(b"int main() {}\n"), Err(DiffError::NotUnified));
        assert!(lines("").is_empty());
    }
}
