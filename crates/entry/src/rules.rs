//! The file in which a user states preconditions, lengths and bounds.

use crate::{EntryError, check_format, parse_toml, wrong};
use serde::Deserialize;
use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
};
use toml::Spanned;
use unmaze_executor::shapes::{Bounds, Relation};

const DEFAULT_BOUNDS: Bounds = Bounds { objects: 5, aliases: 1, length: 300, open_length: 64 };
const MAX_OBJECTS: u32 = 1 << 10;
pub const MAX_LENGTH: u32 = 1 << 16;

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Policy {
    #[default]
    Any,
    Stop,
}

#[derive(Clone, Deserialize)]
#[serde(untagged, expecting = "a number of elements, the name of a field, or \"open\"")]
pub enum Length {
    Fixed(u32),
    Named(String),
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenBounds {
    objects: Option<Spanned<u32>>,
    aliases: Option<Spanned<u32>>,
    length: Option<Spanned<u32>>,
    open_length: Option<Spanned<u32>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    format: Option<Spanned<u64>>,
    not_null: Vec<Spanned<String>>,
    assume: Vec<Spanned<String>>,
    keep: Vec<Spanned<String>>,
    missing: Policy,
    lengths: BTreeMap<Spanned<String>, Length>,
    types: BTreeMap<Spanned<String>, String>,
    functions: BTreeMap<Spanned<String>, Policy>,
    bounds: WrittenBounds,
}

/// Each side is a number or a name.
pub struct Comparison {
    pub sides: [String; 2],
    pub relation: Relation,
    pub at: usize,
}

/// A name is an argument's, a variable's, or `TYPE.field`.
pub struct Rules {
    text: String,
    file: File,
    pub(crate) comparisons: Vec<Comparison>,
    pub(crate) bounds: Bounds,
    /// Where the rules are that have applied to something.
    used: RefCell<BTreeSet<usize>>,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            text: String::new(),
            file: File::default(),
            comparisons: Vec::new(),
            bounds: DEFAULT_BOUNDS,
            used: RefCell::default(),
        }
    }
}

impl Rules {
    pub fn parse(text: &str) -> Result<Self, EntryError> {
        let file: File = parse_toml(text)?;
        check_format(text, file.format.as_ref())?;
        let within = |written: &Option<Spanned<u32>>, range: std::ops::RangeInclusive<u32>, default| match written {
            Some(number) if !range.contains(number.get_ref()) => Err(wrong(
                text,
                number.span().start,
                format!("this bound must be from {} to {}", range.start(), range.end()),
            )),
            _ => Ok(written.as_ref().map_or(default, |number| *number.get_ref())),
        };
        let bounds = Bounds {
            objects: within(&file.bounds.objects, 1..=MAX_OBJECTS, DEFAULT_BOUNDS.objects)?,
            aliases: within(&file.bounds.aliases, 0..=MAX_OBJECTS, DEFAULT_BOUNDS.aliases)?,
            length: within(&file.bounds.length, 1..=MAX_LENGTH, DEFAULT_BOUNDS.length)?,
            open_length: within(&file.bounds.open_length, 1..=MAX_LENGTH, DEFAULT_BOUNDS.open_length)?,
        };
        let compared = |written: &Spanned<String>| {
            comparison(written).ok_or_else(|| {
                wrong(
                    text,
                    written.span().start,
                    "a precondition is two names or numbers around ==, !=, <, <=, > or >=",
                )
            })
        };
        let comparisons = file.assume.iter().map(compared).collect::<Result<_, _>>()?;
        Ok(Self { text: text.into(), file, comparisons, bounds, used: RefCell::default() })
    }

    /// Sets the bound on the bytes of every buffer.
    pub fn limit_length(&mut self, bytes: u32) {
        let bytes = bytes.clamp(1, MAX_LENGTH);
        (self.bounds.length, self.bounds.open_length) = (bytes, bytes);
    }

    pub(crate) fn note_use(&self, at: usize) {
        self.used.borrow_mut().insert(at);
    }

    pub(crate) fn wrong(&self, at: usize, message: impl Into<String>) -> EntryError {
        wrong(&self.text, at, message)
    }

    fn names(&self, written: &Spanned<String>, name: &str) -> bool {
        let is_it = written.get_ref() == name;
        self.used.borrow_mut().extend(is_it.then_some(written.span().start));
        is_it
    }

    pub(crate) fn may_be_null(&self, name: &str) -> bool {
        self.file.not_null.iter().filter(|written| self.names(written, name)).count() == 0
    }

    /// Whether a variable keeps its initial value.
    pub(crate) fn keeps(&self, name: &str) -> bool {
        self.file.keep.iter().filter(|written| self.names(written, name)).count() > 0
    }

    /// With where the rule is.
    pub(crate) fn length(&self, name: &str) -> Option<(&Length, usize)> {
        self.file
            .lengths
            .iter()
            .find(|(written, _)| self.names(written, name))
            .map(|(written, length)| (length, written.span().start))
    }

    /// The record that a pointer leads to whatever it is declared as, with where the rule is.
    pub(crate) fn pointee(&self, name: &str) -> Option<(&str, usize)> {
        let (written, record) = self.file.types.iter().find(|(written, _)| self.names(written, name))?;
        Some((record, written.span().start))
    }

    pub(crate) fn gives_any_result(&self, function: &str) -> bool {
        let own = self.file.functions.iter().find(|(written, _)| self.names(written, function));
        own.map_or(self.file.missing, |(_, policy)| *policy) == Policy::Any
    }

    /// The rules that have applied to nothing, each with its line.
    pub fn unused(&self) -> Vec<EntryError> {
        let file = &self.file;
        let all = file
            .not_null
            .iter()
            .chain(&file.assume)
            .chain(&file.keep)
            .chain(file.lengths.keys())
            .chain(file.types.keys())
            .chain(file.functions.keys());
        let unused = all.filter(|written| !self.used.borrow().contains(&written.span().start));
        unused
            .map(|written| {
                self.wrong(
                    written.span().start,
                    format!("`{}` fits nothing that the function can reach", written.get_ref()),
                )
            })
            .collect()
    }
}

fn comparison(written: &Spanned<String>) -> Option<Comparison> {
    use Relation::*;
    let relations = [
        ("==", Equal, false),
        ("!=", Unequal, false),
        ("<=", AtMost, false),
        (">=", AtMost, true),
        ("<", Below, false),
        (">", Below, true),
    ];
    let split = |(sign, relation, is_turned)| Some((written.get_ref().split_once(sign)?, relation, is_turned));
    let ((left, right), relation, is_turned) = relations.into_iter().find_map(split)?;
    let sides = if is_turned { [right, left] } else { [left, right] }.map(|side| side.trim().to_owned());
    let is_word = |side: &String| {
        !side.is_empty() && side.chars().all(|letter| letter.is_alphanumeric() || "_.-$".contains(letter))
    };
    sides.iter().all(is_word).then(|| Comparison { sides, relation, at: written.span().start })
}
