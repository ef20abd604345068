//! The pages of the manual, and the blocks of code in them.

use std::{fs, path::PathBuf};

pub const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
/// Stands on the line before a block whose commands need nothing but the repository's examples.
const TESTED: &str = "<!-- tested -->";

pub struct Page {
    pub path: PathBuf,
    pub text: String,
}

pub struct Block<'a> {
    pub language: &'a str,
    pub is_tested: bool,
    pub text: &'a str,
}

impl Page {
    pub fn read(name: &str) -> Self {
        let path = PathBuf::from(ROOT).join(name);
        Self { text: fs::read_to_string(&path).unwrap_or_else(|error| panic!("{name}: {error}")), path }
    }

    pub fn all() -> Vec<Self> {
        let names = fs::read_dir(format!("{ROOT}/docs")).unwrap().map(|entry| entry.unwrap().file_name());
        let docs = names.map(|name| format!("docs/{}", name.display())).filter(|name| name.ends_with(".md"));
        docs.chain(["README.md", "benchmarks/README.md"].map(String::from)).map(|name| Self::read(&name)).collect()
    }

    pub fn blocks(&self) -> Vec<Block<'_>> {
        let pieces: Vec<_> = self.text.split("\n```").collect();
        let pairs = pieces.as_chunks().0.iter().map(|[before, inside]| {
            let (language, text) = inside.split_once('\n').unwrap();
            Block { language, is_tested: before.ends_with(TESTED), text }
        });
        pairs.collect()
    }

    /// All that is not in a block.
    pub fn prose(&self) -> String {
        self.text.split("\n```").step_by(2).collect()
    }

    /// The anchors of its headings, as GitHub makes them.
    pub fn anchors(&self) -> Vec<String> {
        let anchor = |heading: &str| {
            let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
            words.chars().filter(|&letter| letter.is_alphanumeric() || "-_".contains(letter)).collect()
        };
        self.prose().lines().filter(|line| line.starts_with('#')).map(anchor).collect()
    }
}
