//! The words that the program may know.

use crate::{
    digest,
    tokens::{self, Class, Token},
};
use rustc_hash::FxHashSet;
use unmaze_mutate::Random;

const MOST_WORDS: usize = 8192;
const LENGTHS: std::ops::RangeInclusive<usize> = 2..=40;

#[derive(Clone, Default)]
struct Shelf {
    words: Vec<Box<[u8]>>,
    has: FxHashSet<u64>,
}

#[derive(Clone, Default)]
pub struct Lexicon {
    /// What the program has been seen to test for, and the user's tokens.
    keywords: Shelf,
    /// What only stands in its data.
    strings: Shelf,
}

fn folded(word: &[u8]) -> u64 {
    word.iter().fold(0, |sum, byte| digest((sum, byte.to_ascii_lowercase())))
}

impl Shelf {
    fn add(&mut self, word: &[u8]) -> bool {
        let fits = LENGTHS.contains(&word.len()) && word.iter().all(tokens::is_plain) && self.words.len() < MOST_WORDS;
        let is_new = fits && self.has.insert(folded(word));
        self.words.extend(is_new.then(|| word.into()));
        is_new
    }
}

impl Lexicon {
    /// Tells whether it is new.
    pub fn add_keyword(&mut self, word: &[u8]) -> bool {
        self.keywords.add(word)
    }

    pub fn add_string(&mut self, word: &[u8]) {
        self.strings.add(word);
    }

    pub fn keywords(&self) -> impl Iterator<Item = &[u8]> {
        self.keywords.words.iter().map(|word| &word[..])
    }

    pub fn pick(&self, random: &mut Random) -> Option<&[u8]> {
        let (keywords, strings) = (&self.keywords.words, &self.strings.words);
        // A few keywords are soon tried everywhere.
        let takes_keyword = random.below(4 * keywords.len() + strings.len()) < 4 * keywords.len();
        random.pick(if takes_keyword { keywords } else { strings }).map(|word| &word[..])
    }

    pub fn knows(&self, word: &[u8]) -> bool {
        let word = folded(word);
        self.keywords.has.contains(&word) || self.strings.has.contains(&word)
    }

    /// Whether a word is only in the program's data, as the name of a built-in function or a setting is.
    pub fn is_string(&self, word: &[u8]) -> bool {
        self.knows(word) && !self.keywords.has.contains(&folded(word))
    }

    pub fn strings(&self) -> impl Iterator<Item = &[u8]> {
        self.strings.words.iter().map(|word| &word[..])
    }

    pub fn pick_string(&self, random: &mut Random) -> Option<&[u8]> {
        random.pick(&self.strings.words).map(|word| &word[..])
    }

    /// What a token is to a parser: a sign or a known word is itself, and any other is only of its class.
    pub fn shape(&self, input: &[u8], token: &Token) -> u64 {
        let own = matches!(token.class, Class::Word | Class::Mark).then(|| folded(&input[token.span()]));
        let is_known = |own: &u64| self.keywords.has.contains(own) || self.strings.has.contains(own);
        own.filter(|own| token.class == Class::Mark || is_known(own)).unwrap_or(token.class as u64 + 1)
    }
}
