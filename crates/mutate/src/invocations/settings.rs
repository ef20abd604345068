//! The options and variables of a program: how each is spelled, and how to find those that no table lists.

use crate::wishes::sides_of;
use rustc_hash::FxHashSet;
use unmaze_abi::{control::TextComparison, invocation::INPUT_PATH};
use unmaze_case::Invocation;

/// What a value is first tried with: a number that is likely to be allowed, and a word. Both are easy to find again.
pub(super) const SAMPLE_VALUES: [&[u8]; 2] = [b"13", b"wxyz"];
/// No program has an option that starts so.
const MARKER: &[u8] = b"zq7kv";
const MAX_MENTIONS: usize = 512;
const MAX_MENTION_BYTES: usize = 48;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Form {
    Flag,
    Valued,
    OptionallyValued,
    /// An argument of a program that parses them itself.
    Unknown,
    Variable,
}

/// An option with its dashes, a subcommand, or the name of a variable.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Setting {
    pub(super) form: Form,
    pub(super) text: Vec<u8>,
}

impl Setting {
    /// The lists of words that may give it, with `value` if it takes one.
    pub(super) fn spellings(&self, value: &[u8]) -> Vec<Vec<Vec<u8>>> {
        let joined = |between: &[u8]| vec![[&self.text, between, value].concat()];
        let (alone, apart) = (vec![self.text.clone()], vec![self.text.clone(), value.to_vec()]);
        // Mutation cannot part an option from a value that is in the same word.
        let attached = joined(if self.text.starts_with(b"--") { b"=" } else { b"" });
        match self.form {
            Form::Flag => vec![alone],
            Form::Valued if value.is_empty() || value == INPUT_PATH => vec![apart],
            Form::Valued => vec![attached],
            Form::OptionallyValued => vec![alone, attached],
            Form::Unknown if self.text.ends_with(b"=") => vec![joined(b"")],
            Form::Unknown => vec![alone, apart, attached],
            Form::Variable => vec![joined(b"=")],
        }
    }
}

/// Arguments that match nothing, and so are compared with all that a long option, a short one or a subcommand may be.
pub fn markers() -> impl Iterator<Item = Vec<u8>> {
    ["--", "-", ""].into_iter().map(|dashes| [dashes.as_bytes(), MARKER].concat())
}

/// What the program compared the [`markers`] among the words of `invocation` with.
pub fn compared_with_markers(invocation: &Invocation, comparisons: &[TextComparison]) -> Vec<Setting> {
    let mut found = Vec::new();
    for marker in markers().filter(|marker| invocation.words().any(|word| word.text == *marker)) {
        for (had, wanted) in comparisons.iter().map(sides_of).flat_map(|[one, other]| [(one, other), (other, one)]) {
            // The program may have stepped over the dashes, and may compare only a start.
            let skipped = (0..=marker.len() - MARKER.len()).find(|&dashes| marker[dashes..].starts_with(had));
            let wanted = wanted.split(|&byte| byte == 0).next().unwrap_or_default();
            if let Some(skipped) = skipped.filter(|_| had.len() > 1 && !wanted.is_empty() && !marker.ends_with(wanted))
            {
                found.push(Setting { form: Form::Unknown, text: [&marker[..skipped], wanted].concat() });
            }
        }
    }
    found
}

/// What looks like an option in the strings of read-only data, such as those of a help text or of a table that is hashed.
pub fn mentioned_in(data: &[u8]) -> Vec<Setting> {
    let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_".contains(byte);
    let is_text = |string: &&[u8]| string.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
    let is_option = |word: &&[u8]| {
        let name = word.strip_prefix(b"--").or(word.strip_prefix(b"-"));
        word.len() <= MAX_MENTION_BYTES && name.and_then(<[u8]>::first).is_some_and(u8::is_ascii_alphabetic)
    };
    let words = data.split(|&byte| byte == 0).filter(is_text).flat_map(|string| string.split(|byte| !is_in_name(byte)));
    let mut seen = FxHashSet::default();
    let options = words.filter(is_option).filter(|word| seen.insert(*word)).take(MAX_MENTIONS);
    options.map(|word| Setting { form: Form::Unknown, text: word.to_vec() }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use unmaze_case::{Place, Word};

    fn texts(settings: Vec<Setting>) -> Vec<String> {
        settings.into_iter().map(|setting| String::from_utf8(setting.text).unwrap()).collect()
    }

    #[test]
    fn a_help_text_mentions_options() {
        let data = b"usage: x [-v] [--dry-run] --level=N a-b -1 --\n\0\xff-q\0--dry-run\0";
        assert_eq!(texts(mentioned_in(data)), ["-v", "--dry-run", "--level"]);
    }

    #[test]
    fn what_a_marker_is_compared_with_keeps_the_dashes_that_were_skipped() {
        let compared = |sides: [&str; 2]| TextComparison {
            site: 0,
            lengths: sides.map(|side| side.len() as u16),
            texts: sides.map(|side| std::array::from_fn(|at| side.as_bytes().get(at).copied().unwrap_or(0))),
        };
        let comparisons = [["--zq7kv", "-v"], ["size=", "zq7kv"], ["--zq", "--in"], ["other", "text"]].map(compared);
        let invocation = Invocation::new([Word::new(Place::After, "--zq7kv")]);
        assert_eq!(texts(compared_with_markers(&invocation, &comparisons)), ["-v", "--size=", "--in"]);
    }
}
