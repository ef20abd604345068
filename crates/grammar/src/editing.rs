//! Mutations of whole tokens and pairs. They need no grammar, so they also serve inputs that do not parse, and they
//! find the forms that the grammar lacks.

use crate::{
    chance,
    drawing::Candidate,
    lexicon::Lexicon,
    pool::Sample,
    tokens::{self, Class, Token, bytes_of, end_of_units},
};
use rustc_hash::FxHashMap;
use std::{ops::Range, sync::Arc};
use unmaze_mutate::Random;

const MOST_EDITS: usize = 4;
const MOST_UNITS: usize = 12;
const MOST_DONORS: usize = 4096;
const MOST_FINDS: usize = 512;
const SEQUELS_PER_SHAPE: usize = 256;
/// How far from an input's focus an edit near it may be, in tokens.
const NEAR: usize = 4;
const MARKS: &[u8] = b"!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~\n";
const PAIRS: [&[u8; 2]; 8] = [b"()", b"()", b"()", b"[]", b"{}", b"<>", b"\"\"", b"''"];
/// Beyond ASCII, which random bytes seldom spell: each length in UTF-8, cases, digits, marks, spaces and line ends.
const CHARACTERS: [char; 16] = [
    '\u{e9}',
    '\u{c9}',
    '\u{df}',
    '\u{85}',
    '\u{a0}',
    '\u{17f}',
    '\u{301}',
    '\u{3a3}',
    '\u{660}',
    '\u{2028}',
    '\u{20ac}',
    '\u{3000}',
    '\u{4e2d}',
    '\u{feff}',
    '\u{1f600}',
    '\u{10ffff}',
];
const NUMBERS: [&str; 16] = [
    "0",
    "1",
    "2",
    "-1",
    "255",
    "256",
    "1000",
    "65535",
    "65536",
    "2147483647",
    "4294967296",
    "9223372036854775807",
    "0.5",
    "1e308",
    "1e-9",
    "0x7f",
];

/// The inputs that edits take pieces from.
#[derive(Default)]
pub struct Donors {
    all: Vec<Arc<Sample>>,
    /// Those that brought a new edge. They are few among the rest, and what was new in them is worth the most.
    finds: Vec<Arc<Sample>>,
    /// For each shape, places just after a token of that shape in inputs that were accepted.
    sequels: FxHashMap<u64, Vec<(Arc<Sample>, usize)>>,
}

impl Donors {
    pub fn add(&mut self, sample: &Arc<Sample>, has_new_edge: bool, random: &mut Random) {
        chance::keep(random, &mut self.all, MOST_DONORS, sample.clone());
        if has_new_edge {
            chance::keep(random, &mut self.finds, MOST_FINDS, sample.clone());
        }
    }

    pub fn add_sequel(&mut self, shape: u64, sample: &Arc<Sample>, token: usize, random: &mut Random) {
        chance::keep(random, self.sequels.entry(shape).or_default(), SEQUELS_PER_SHAPE, (sample.clone(), token));
    }
}

/// An input as it is after some edits.
#[derive(Clone, Copy)]
struct Text<'t> {
    bytes: &'t [u8],
    tokens: &'t [Token],
}

impl<'t> Text<'t> {
    fn of(sample: &'t Sample) -> Self {
        Self { bytes: &sample.bytes, tokens: &sample.tokens }
    }

    fn piece(self, tokens: Range<usize>) -> &'t [u8] {
        &self.bytes[bytes_of(self.tokens, tokens)]
    }

    /// The first token from `index` on that is no space.
    fn solid(self, index: usize) -> usize {
        index + self.tokens[index..].iter().take_while(|token| token.class == Class::Space).count()
    }

    fn solid_before(self, index: usize) -> Option<&'t Token> {
        self.tokens[..index].iter().rfind(|token| token.class != Class::Space)
    }
}

/// Bytes for a range of tokens.
type Edit = (Range<usize>, Vec<u8>);

pub struct Editor<'a> {
    pub lexicon: &'a Lexicon,
    pub donors: &'a Donors,
    pub random: &'a mut Random,
}

impl<'a> Editor<'a> {
    pub fn mutant(&mut self, parent: &Sample) -> Candidate {
        let mut candidate = self.edited(Text::of(parent), parent.focus);
        for _ in (1..MOST_EDITS).take_while(|_| self.random.one_in(3)).collect::<Vec<_>>() {
            let tokens = tokens::split(&candidate.bytes);
            let focus = tokens.partition_point(|token| (token.start as usize) < candidate.span.end);
            candidate = self.edited(Text { bytes: &candidate.bytes, tokens: &tokens }, Some(focus));
        }
        candidate
    }

    /// Many of the program's words in one place: that of such a word, or of the word that was new.
    pub fn with_other_words(&mut self, parent: &Sample, count: usize) -> Vec<Candidate> {
        let is_new = |index: usize| parent.focus.is_some_and(|focus| (focus..focus + NEAR).contains(&index));
        let words = parent.tokens.iter().enumerate().filter(|(_, token)| token.class == Class::Word);
        let odds = words.map(|(index, token)| match &parent.bytes[token.span()] {
            word if self.lexicon.is_string(word) => (token, 1.0),
            word if is_new(index) && !self.lexicon.knows(word) => (token, 0.2),
            _ => (token, 0.0),
        });
        let Some(span) = chance::weighted(self.random, odds).map(Token::span) else { return Vec::new() };
        let with = |word: &[u8]| Candidate {
            bytes: tokens::replaced(&parent.bytes, span.clone(), word),
            span: span.start..span.start + word.len(),
            uses: Vec::new(),
        };
        (0..count).filter_map(|_| self.lexicon.pick_string(self.random)).map(with).collect()
    }

    fn place(&mut self, text: Text, focus: Option<usize>) -> usize {
        match focus.filter(|_| self.random.one_in(2)) {
            Some(focus) => (focus + self.random.below(2 * NEAR)).saturating_sub(NEAR - 1).min(text.tokens.len()),
            None => self.random.below(text.tokens.len() + 1),
        }
    }

    fn edited(&mut self, text: Text, focus: Option<usize>) -> Candidate {
        let at = self.place(text, focus);
        let at = if self.random.one_in(4) { at } else { text.solid(at) };
        let edit = match self.random.below(32) {
            0..6 => self.exchange(text, text.solid(at)),
            7..11 => Some(self.insert(text, at)),
            11..19 => self.go_on_as_another(text, at),
            19..22 => self.graft(text, at),
            22..24 => self.move_piece(text, at),
            24..26 => Some((self.units(text, at), Vec::new())),
            26 => Some(self.repeat(text, at)),
            27..29 => Some(self.wrap(text, text.solid(at))),
            29 => self.cross(text, text.solid(at)),
            6 | 30 => self.join(text),
            _ => self.rename(text, at),
        };
        let (range, middle) = edit.unwrap_or_else(|| self.insert(text, at));
        let span = bytes_of(text.tokens, range);
        let mut bytes = Vec::with_capacity(text.bytes.len() + middle.len() + 2);
        bytes.extend_from_slice(&text.bytes[..span.start]);
        self.append(&mut bytes, &middle);
        let span_end = bytes.len();
        self.append(&mut bytes, &text.bytes[span.end..]);
        Candidate { bytes, span: span.start..span_end, uses: Vec::new() }
    }

    /// Mostly keeps two words apart, by one space.
    fn append(&mut self, bytes: &mut Vec<u8>, more: &[u8]) {
        let would_fuse = bytes.last().is_some_and(tokens::is_wordy) && more.first().is_some_and(tokens::is_wordy);
        if would_fuse && bytes.iter().nth_back(1) != Some(&b'\\') && !self.random.one_in(12) {
            bytes.push(b' ');
        }
        let would_double = bytes.last() == Some(&b' ') && more.first() == Some(&b' ');
        bytes.extend_from_slice(&more[usize::from(would_double)..]);
    }

    fn units(&mut self, text: Text, start: usize) -> Range<usize> {
        start..end_of_units(text.tokens, start, self.random.length(MOST_UNITS))
    }

    fn donor(&mut self) -> Option<(Text<'a>, usize)> {
        let Donors { all, finds, .. } = self.donors;
        let from = if finds.is_empty() || self.random.one_in(3) { all } else { finds };
        let donor = self.random.pick(from)?;
        Some((Text::of(donor), self.place(Text::of(donor), donor.focus)))
    }

    /// A token of a class, from the input itself, from another, or from what the program knows.
    fn token(&mut self, text: Text, class: Class) -> Vec<u8> {
        let from = match self.random.below(8) {
            0 => Some((text, self.random.below(text.tokens.len()))),
            1..3 => self.donor(),
            _ => None,
        };
        let found = from
            .and_then(|(text, at)| Some(&text.bytes[text.tokens[at..].iter().find(|it| it.class == class)?.span()]));
        let random = &mut *self.random;
        match (found, class) {
            (Some(found), _) => found.into(),
            (None, Class::Number) if random.one_in(2) => (random.length(128) - 1).to_string().into(),
            (None, Class::Number) => NUMBERS[random.below(NUMBERS.len())].into(),
            (None, Class::Word) if random.one_in(8) => CHARACTERS[random.below(CHARACTERS.len())].to_string().into(),
            (None, Class::Word) => match self.lexicon.pick(random).filter(|_| !random.one_in(8)) {
                Some(word) => word.into(),
                None => vec![letter(random)],
            },
            (None, _) => vec![MARKS[random.below(MARKS.len())]],
        }
    }

    fn any_token(&mut self, text: Text) -> Vec<u8> {
        let class =
            [Class::Word, Class::Word, Class::Word, Class::Mark, Class::Mark, Class::Number][self.random.below(6)];
        self.token(text, class)
    }

    /// Another token, mostly of the same class.
    fn exchange(&mut self, text: Text, at: usize) -> Option<Edit> {
        let old = text.tokens.get(at)?;
        let is_letter = old.class == Class::Word && old.span().len() == 1;
        let new = match self.random.below(4) {
            0 => self.any_token(text),
            1 if is_letter => vec![letter(self.random)],
            _ => self.token(text, old.class),
        };
        // One end of a pair takes the whole pair with it.
        Some((at..end_of_units(text.tokens, at, 1).max(at + 1), new))
    }

    /// A few tokens, each perhaps with what has followed its like elsewhere.
    fn insert(&mut self, text: Text, at: usize) -> Edit {
        let mut bytes = self.any_token(text);
        while self.random.one_in(2) {
            let last = tokens::split(&bytes).pop().map(|token| self.lexicon.shape(&bytes, &token));
            let sequel = last.filter(|_| !self.random.one_in(3)).and_then(|shape| self.sequel(shape));
            let more = sequel.map_or_else(|| self.any_token(text), <[u8]>::to_vec);
            self.append(&mut bytes, &more);
        }
        (at..at, bytes)
    }

    fn sequel(&mut self, shape: u64) -> Option<&'a [u8]> {
        let (donor, start) = self.random.pick(self.donors.sequels.get(&shape)?)?;
        Some(Text::of(donor).piece(self.units(Text::of(donor), *start)))
    }

    /// Goes on after a token as an accepted input does after its like, in place of some units or before them.
    fn go_on_as_another(&mut self, text: Text, at: usize) -> Option<Edit> {
        let shape = text.solid_before(at).map_or(0, |token| self.lexicon.shape(text.bytes, token));
        let (donor, start) = self.random.pick(self.donors.sequels.get(&shape)?)?;
        let (donor, mut theirs, mut ours) = (Text::of(donor), self.units(Text::of(donor), *start), at..at);
        // The seam at the end holds best where both go on with the same shape.
        let shape_at = |text: Text, at| text.tokens.get(text.solid(at)).map(|it| self.lexicon.shape(text.bytes, it));
        for attempt in 0..8 {
            ours.end = if self.random.one_in(3) { at } else { self.units(text, at).end };
            if shape_at(text, ours.end) == shape_at(donor, theirs.end) {
                break;
            } else if attempt % 2 == 1 {
                theirs = self.units(donor, *start);
            }
        }
        Some((ours, donor.piece(theirs).into()))
    }

    fn put(&mut self, text: Text, at: usize, piece: &[u8]) -> Option<Edit> {
        let range = if self.random.one_in(2) { at..at } else { self.units(text, at) };
        (!piece.is_empty()).then(|| (range, piece.into()))
    }

    fn graft(&mut self, text: Text, at: usize) -> Option<Edit> {
        let (donor, start) = self.donor()?;
        let piece = donor.piece(self.units(donor, start));
        self.put(text, at, piece)
    }

    fn move_piece(&mut self, text: Text, at: usize) -> Option<Edit> {
        let start = self.random.below(text.tokens.len());
        let piece = text.piece(self.units(text, start));
        self.put(text, at, piece)
    }

    fn repeat(&mut self, text: Text, at: usize) -> Edit {
        let (piece, most) = (text.piece(self.units(text, at)), if self.random.one_in(16) { 128 } else { 4 });
        let mut bytes = Vec::new();
        (0..self.random.length(most)).for_each(|_| self.append(&mut bytes, piece));
        (at..at, bytes)
    }

    /// Puts some units in a new pair, or in the place of some within a pair of another input.
    fn wrap(&mut self, text: Text, at: usize) -> Edit {
        let range = self.units(text, at);
        let inner = text.piece(range.clone());
        if let Some((donor, start)) = self.donor().filter(|_| self.random.one_in(2))
            && let Some(open) = (start..donor.tokens.len()).find(|&it| donor.tokens[it].partner as usize > it)
        {
            let (first, close) = (open.saturating_sub(self.random.below(2)), donor.tokens[open].partner as usize);
            let from = open + 1 + self.random.below(close - open);
            let hole = self.units(donor, from);
            let mut bytes = donor.piece(first..hole.start).to_vec();
            self.append(&mut bytes, inner);
            self.append(&mut bytes, donor.piece(hole.end.min(close)..close + 1));
            return (range, bytes);
        }
        let [open, close] = *PAIRS[self.random.below(PAIRS.len())];
        let name = if self.random.one_in(2) { self.token(text, Class::Word) } else { Vec::new() };
        (range, [&name, &[open][..], inner, &[close]].concat())
    }

    /// Ends as another input does after a token of the same shape.
    fn cross(&mut self, text: Text, at: usize) -> Option<Edit> {
        let shape = self.lexicon.shape(text.bytes, text.tokens.get(at)?);
        let (donor, start) = self.random.pick(self.donors.sequels.get(&shape)?)?;
        Some((at + 1..text.tokens.len(), Text::of(donor).piece(*start..donor.tokens.len()).into()))
    }

    fn join(&mut self, text: Text) -> Option<Edit> {
        let ((donor, _), end) = (self.donor()?, text.tokens.len());
        Some(match self.random.below(4) {
            0 => (0..0, donor.bytes.into()),
            1 => (end..end, donor.bytes.into()),
            // What stands first often sets a mode for all the rest.
            _ => (0..0, donor.piece(0..end_of_units(donor.tokens, 0, 1)).into()),
        })
    }

    /// Changes a word in all its places, as an opening and a closing tag must be.
    fn rename(&mut self, text: Text, at: usize) -> Option<Edit> {
        let word = |token: &Token| (token.class == Class::Word).then(|| &text.bytes[token.span()]);
        let (old, new) = (text.tokens[at..].iter().find_map(word)?, self.token(text, Class::Word));
        let first = text.tokens.iter().position(|token| word(token) == Some(old))?;
        let renamed = |token: &Token| if word(token) == Some(old) { &new } else { &text.bytes[token.span()] };
        Some((first..text.tokens.len(), text.tokens[first..].iter().flat_map(renamed).copied().collect()))
    }
}

fn letter(random: &mut Random) -> u8 {
    (if random.one_in(2) { b'a' } else { b'A' }) + random.below(26) as u8
}
