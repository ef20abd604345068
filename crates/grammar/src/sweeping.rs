//! Finds the brackets in which a program looks up a name, and tries every one of its words there.
//!
//! Of a table's hundreds of names only a few lead to code of their own, so drawing some at random seldom meets those.

use crate::{
    Source, Stopped, Subject, digest,
    drawing::Candidate,
    lexicon::Lexicon,
    pool::Sample,
    tokens::{self, Class, Token},
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::{collections::VecDeque, ops::Range, sync::Arc};
use unmaze_mutate::Random;

const BRACKETS: [&[u8; 2]; 4] = [b"()", b"[]", b"{}", b"<>"];
/// An unclosed bracket counts if what was new lies within so many tokens after it.
const NEAR: usize = 8;
/// One kind of place is tested in so many inputs, since the program may not get to it in the first.
const MOST_TESTS: u8 = 4;
const WORDS_PER_TEST: usize = 24;
const WORDS_PER_TURN: usize = 128;

/// Signs after a bracket belong to it, as in `<!` or `(?<`.
const MOST_SIGNS: usize = 2;
/// So many openings that have themselves brought a new edge are swept with no test. That misses a table of a few names.
const MOST_UNTESTED_SWEEPS: usize = 48;

/// A kind of place: a bracket with its signs, and the byte before it.
type Kind = Box<[u8]>;

struct Place {
    kind: Kind,
    sample: Arc<Sample>,
    /// The index of its bracket.
    opener: usize,
    /// With the closing bracket, if the input has one.
    inside: Range<usize>,
    closer: u8,
    /// Whether its opening is what was new in the input.
    is_news: bool,
}

impl Place {
    /// That of the token at `index`, if it opens a bracket around the `focus`.
    fn at(sample: &Arc<Sample>, index: usize, focus: usize) -> Option<Self> {
        let (Sample { bytes, tokens, .. }, opener) = (&**sample, &sample.tokens[index]);
        let closer = BRACKETS.iter().find(|pair| bytes[opener.span()] == pair[..1])?[1];
        let partner = Some(opener.partner as usize).filter(|&partner| partner > index);
        let is_sign = |token: &&Token| token.class == Class::Mark && bytes[token.span()] != [closer];
        let last = index + tokens[index + 1..].iter().take(MOST_SIGNS).take_while(is_sign).count();
        let (start, end) = (opener.start as usize, tokens[last].end as usize);
        (focus <= partner.unwrap_or(index + NEAR)).then(|| Self {
            kind: bytes[start.saturating_sub(1)..end].into(),
            sample: sample.clone(),
            opener: index,
            inside: end..partner.map_or(end, |partner| tokens[partner].end as usize),
            closer,
            is_news: (index..=last).contains(&focus),
        })
    }

    /// The same opening with nothing around it but the token before, since the rest of its input may hide what a word does.
    fn alone(&self) -> Self {
        let (bytes, tokens) = (&self.sample.bytes, &self.sample.tokens);
        let before = tokens[self.opener.saturating_sub(1)].start as usize;
        let start = before - usize::from(bytes[..before].ends_with(b"\\"));
        let sample = Arc::new(Sample::new(&bytes[start..self.inside.start], self.sample.source, None));
        Self { kind: self.kind.clone(), inside: sample.bytes.len()..sample.bytes.len(), sample, opener: 0, ..*self }
    }

    fn with(&self, word: &[u8]) -> Candidate {
        let filling = [word.strip_suffix(&[self.closer]).unwrap_or(word), &[self.closer]].concat();
        let bytes = tokens::replaced(&self.sample.bytes, self.inside.clone(), &filling);
        Candidate { bytes, span: self.inside.start..self.inside.start + filling.len(), uses: Vec::new() }
    }
}

#[derive(Default)]
pub struct Sweeper {
    tests: FxHashMap<Kind, u8>,
    passed: FxHashSet<Kind>,
    untested: VecDeque<Place>,
    swept_alone: FxHashSet<Kind>,
    /// The places to sweep, each with how many words it has had. The first is next.
    due: VecDeque<(Place, usize)>,
}

impl Sweeper {
    /// Takes the innermost bracket around what was new in an input, if its kind falls to sweeper `number` of `count`.
    pub fn note(&mut self, sample: &Arc<Sample>, (number, count): (usize, usize)) {
        let Some(focus) = sample.focus else { return };
        let mut nearest = (0..sample.tokens.len().min(focus + 3)).rev();
        let Some(place) = nearest.find_map(|index| Place::at(sample, index, focus)) else { return };
        if (digest(&place.kind) >> 32) as usize % count != number {
            return;
        }
        let tests = self.tests.entry(place.kind.clone()).or_default();
        if *tests < MOST_TESTS && !self.passed.contains(&place.kind) {
            *tests += 1;
            self.untested.push_back(place);
        }
    }

    pub fn has_work(&self) -> bool {
        !self.due.is_empty() || !self.untested.is_empty()
    }

    /// Tests a place, and gives the next candidates of a sweep with the input that they come from.
    pub fn step(
        &mut self,
        subject: &mut dyn Subject,
        lexicon: &Lexicon,
        random: &mut Random,
    ) -> Result<Option<(Source, Vec<Candidate>)>, Stopped> {
        if let Some(place) = self.untested.pop_front().filter(|place| !self.passed.contains(&place.kind)) {
            let has_table = tells_words_apart(subject, &place, lexicon, random)?;
            let is_wanted = has_table || place.is_news && self.swept_alone.len() < MOST_UNTESTED_SWEEPS;
            let alone = (is_wanted && self.swept_alone.insert(place.kind.clone())).then(|| (place.alone(), 0));
            if has_table {
                self.passed.insert(place.kind.clone());
                [(place, 0)].into_iter().chain(alone).for_each(|sweep| self.due.push_front(sweep));
            } else {
                self.due.extend(alone);
            }
        }
        let Some((place, done)) = self.due.pop_front() else { return Ok(None) };
        let candidates: Vec<_> =
            lexicon.strings().skip(done).take(WORDS_PER_TURN).map(|word| place.with(word)).collect();
        let source = place.sample.source;
        if candidates.len() == WORDS_PER_TURN {
            self.due.push_front((place, done + WORDS_PER_TURN));
        }
        Ok(Some((source, candidates)))
    }
}

/// Whether two of some words take an edge there that no misspelling of any takes. One could be chance.
fn tells_words_apart(
    subject: &mut dyn Subject,
    place: &Place,
    lexicon: &Lexicon,
    random: &mut Random,
) -> Result<bool, Stopped> {
    let words: Vec<_> = (0..WORDS_PER_TEST).filter_map(|_| lexicon.pick_string(random)).collect();
    let misspelt = |word: &&[u8]| {
        let (mut word, middle) = (word.to_vec(), word.len() / 2);
        word.get_mut(middle).into_iter().for_each(|letter| *letter = if *letter == b'q' { b'j' } else { b'q' });
        place.with(&word).bytes
    };
    let inputs: Vec<_> = words.iter().map(misspelt).chain(words.iter().map(|word| place.with(word).bytes)).collect();
    let (mut common, mut special) = (FxHashSet::default(), 0);
    subject.run(place.sample.source, &inputs.iter().map(Vec::as_slice).collect::<Vec<_>>(), &mut |index, run| {
        let mut edges = run.hits.iter().map(|hit| hit.edge());
        if index < words.len() {
            common.extend(edges);
        } else {
            special += usize::from(edges.any(|edge| !common.contains(&edge)));
        }
    })?;
    Ok(special >= 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What becomes of an input with a word in the bracket around the byte that was new: in place, and alone.
    fn filled(input: &str, new: usize) -> [String; 2] {
        let mut sweeper = Sweeper::default();
        sweeper.note(&Arc::new(Sample::new(input.as_bytes(), Source(0), Some(new))), (0, 1));
        let place = sweeper.untested.pop_front().unwrap();
        [place.with(b"WORD"), place.alone().with(b"WORD")].map(|candidate| String::from_utf8(candidate.bytes).unwrap())
    }

    #[test]
    fn a_word_takes_the_place_of_what_the_innermost_bracket_holds() {
        assert_eq!(filled("x = (size[12] + 1);", 10), ["x = (size[WORD] + 1);", "size[WORD]"]);
        assert_eq!(filled("<!a b> c", 1), ["<!WORD> c", "<!WORD>"]);
        assert_eq!(filled("(ab\\q{", 5), ["(ab\\q{WORD}", "\\q{WORD}"]);
    }

    #[test]
    fn each_kind_of_place_falls_to_one_of_several_sweepers() {
        let mut sweepers: [Sweeper; 3] = Default::default();
        for letter in b'a'..=b'z' {
            let sample = Arc::new(Sample::new(&[letter, b'(', b'1', b')'], Source(0), Some(2)));
            sweepers.iter_mut().zip(0..).for_each(|(sweeper, number)| sweeper.note(&sample, (number, 3)));
        }
        let counts = sweepers.map(|sweeper| sweeper.untested.len());
        assert!(counts.iter().sum::<usize>() == 26 && !counts.contains(&0), "{counts:?}");
    }

    #[test]
    fn a_kind_of_place_is_tested_a_few_times_at_most() {
        let mut sweeper = Sweeper::default();
        (0..20).for_each(|number| {
            sweeper.note(&Arc::new(Sample::new(format!("f({number})").as_bytes(), Source(0), Some(2))), (0, 1))
        });
        assert_eq!(sweeper.untested.len(), usize::from(MOST_TESTS));
    }
}
