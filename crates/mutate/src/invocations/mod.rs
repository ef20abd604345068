//! Makes invocations: tries the options and variables that a program looks for, and mutates their values.

mod settings;

pub use settings::{Setting, compared_with_markers, markers, mentioned_in};

use crate::{Havoc, Hints, Parent, Random, Shelf};
use rustc_hash::FxHashSet;
use settings::{Form, SAMPLE_VALUES};
use unmaze_abi::invocation::{INPUT_PATH, Sought};
use unmaze_case::{Invocation, Place, Word, may_vary};

/// A program may take names from its input, and have no end of them.
const MAX_SETTINGS: usize = 4096;
const MAX_VALUES: usize = 4096;
const MAX_MUTATED_VALUE_BYTES: usize = 256;
const MAX_REPEATED_VALUE_BYTES: usize = 5000;
const MOST_STACKED: usize = 8;
/// The widths at whose limits numbers are tried.
const WIDTHS: [u32; 8] = [7, 8, 15, 16, 31, 32, 63, 64];

/// What may be varied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Varied {
    pub arguments: bool,
    pub environment: bool,
}

impl Varied {
    pub fn is_any(self) -> bool {
        self.arguments || self.environment
    }

    fn includes(self, word: &Word) -> bool {
        match word.place {
            Place::Before | Place::After => self.arguments,
            Place::Environment => self.environment,
            Place::Schedule => false,
        }
    }

    /// The words of `base` that may not be varied, and those of `changed` that may.
    fn join(self, base: &Invocation, changed: impl IntoIterator<Item = Word>) -> Invocation {
        let fixed = base.words().filter(|word| !self.includes(word));
        Invocation::new(fixed.chain(changed.into_iter().filter(|word| self.includes(word))))
    }
}

pub struct Varier {
    varied: Varied,
    /// Where arguments can go. With none of the user's, there is only one such place.
    places: &'static [Place],
    random: Random,
    havoc: Havoc,
    /// What the program was seen to look for.
    settings: Vec<Setting>,
    known_settings: FxHashSet<Setting>,
    values: Vec<Vec<u8>>,
    known_values: FxHashSet<Vec<u8>>,
}

impl Varier {
    pub fn new(seed: u64, varied: Varied, has_fixed_arguments: bool) -> Self {
        let mut random = Random::new(seed);
        let places: &[Place] = if has_fixed_arguments { &[Place::Before, Place::After] } else { &[Place::Before] };
        let havoc = Havoc::new(random.bits(), MAX_MUTATED_VALUE_BYTES);
        let (settings, known_settings, values, known_values) = Default::default();
        Self { varied, places, random, havoc, settings, known_settings, values, known_values }
    }

    /// Adds words that values are made of.
    pub fn add_values(&mut self, values: &[Vec<u8>]) {
        for value in values.iter().filter(|value| !value.contains(&0)) {
            if self.values.len() < MAX_VALUES && self.known_values.insert(value.clone()) {
                self.values.push(value.clone());
                self.havoc.add_tokens(Shelf::Mined, &[value]);
            }
        }
    }

    /// Takes in something that the program looked for when it ran with `base`. If that is new, returns the ways to try it.
    pub fn learn_sought(&mut self, kind: Sought, text: Vec<u8>, base: &Invocation) -> Vec<Invocation> {
        let form = match kind {
            Sought::Flag => Form::Flag,
            Sought::OptionWithValue => Form::Valued,
            Sought::OptionWithOptionalValue => Form::OptionallyValued,
            Sought::Variable if may_vary(&text) => Form::Variable,
            Sought::Variable | Sought::Nothing => return Vec::new(),
            Sought::Value => {
                self.add_values(&[text]);
                return Vec::new();
            }
        };
        self.learn(Setting { form, text }, base)
    }

    /// As [`Self::learn_sought`].
    pub fn learn(&mut self, setting: Setting, base: &Invocation) -> Vec<Invocation> {
        if self.known_settings.len() >= MAX_SETTINGS || !self.known_settings.insert(setting.clone()) {
            return Vec::new();
        }
        let tries = self.first_tries(&setting, base);
        self.settings.extend((!tries.is_empty()).then_some(setting));
        tries
    }

    /// The ways to try what may be an option. Mutation uses it only once an admitted input has it.
    pub fn guess(&self, setting: &Setting, base: &Invocation) -> Vec<Invocation> {
        let is_known = self.settings.iter().any(|known| known.text == setting.text);
        if is_known { Vec::new() } else { self.first_tries(setting, base) }
    }

    fn first_tries(&self, setting: &Setting, base: &Invocation) -> Vec<Invocation> {
        let (is_varied, places) = match setting.form {
            Form::Variable => (self.varied.environment, &[Place::Environment][..]),
            _ => (self.varied.arguments, self.places),
        };
        if !is_varied {
            return Vec::new();
        }
        let mut spellings: Vec<_> = SAMPLE_VALUES.iter().flat_map(|value| setting.spellings(value)).collect();
        let mut seen = FxHashSet::default();
        spellings.retain(|texts| seen.insert(texts.clone()));
        places.iter().flat_map(|&place| spellings.iter().map(move |texts| extended(base, place, texts))).collect()
    }

    /// `base` with each of the [`markers`] in each place, to see what a further argument is compared with.
    pub fn scouts(&self, base: &Invocation) -> Vec<Invocation> {
        let places = self.places.iter().filter(|_| self.varied.arguments);
        places.flat_map(|&place| markers().map(move |marker| extended(base, place, &[marker]))).collect()
    }

    /// A few random changes to `parent`, some of which take words from `donor`.
    pub fn mutate(&mut self, parent: &Invocation, donor: &Invocation) -> Invocation {
        let [mut words, donated] =
            [parent, donor].map(|it| it.words().filter(|word| self.varied.includes(word)).collect::<Vec<_>>());
        for _ in 0..self.random.length(MOST_STACKED) {
            match self.random.below(16) {
                0..=4 => self.add_setting(&mut words),
                5..=8 => {
                    // What the parent has already would only run the parser once more.
                    let piece =
                        if self.random.one_in(2) { 0..donated.len() } else { self.random.piece(donated.len(), 2) };
                    let is_repeat = |word: &&Word| word.text.starts_with(b"-") && words.contains(word);
                    let new: Vec<_> = donated[piece].iter().filter(|word| !is_repeat(word)).cloned().collect();
                    words.extend(new);
                }
                9..=12 => self.change_value(&mut words),
                13 => drop(words.drain(self.random.piece(words.len(), 3))),
                14 => {
                    let moved: Vec<_> = words.drain(self.random.piece(words.len(), 2)).collect();
                    let at = self.random.below(words.len() + 1);
                    words.splice(at..at, moved);
                }
                _ if self.varied.arguments => words.push(Word::new(self.place_among(&words), self.value(b""))),
                _ => self.add_setting(&mut words),
            }
        }
        self.varied.join(parent, words)
    }

    /// What changed [`Invocation::records`] of `base` stand for, with all that may not be varied as it was.
    pub fn adopt_records(&self, base: &Invocation, records: &[u8]) -> Invocation {
        self.varied.join(base, Invocation::from_records(records).words())
    }

    /// Most often the place that has worked for these words.
    fn place_among(&mut self, words: &[Word]) -> Place {
        let usual = words.iter().map(|word| word.place).find(|place| self.places.contains(place));
        usual.filter(|_| !self.random.one_in(8)).unwrap_or_else(|| self.places[self.random.below(self.places.len())])
    }

    fn add_setting(&mut self, words: &mut Vec<Word>) {
        let Some(setting) = self.random.pick(&self.settings).cloned() else { return };
        let place = if setting.form == Form::Variable { Place::Environment } else { self.place_among(words) };
        let spellings = setting.spellings(&self.value(b""));
        words.extend(self.random.pick(&spellings).into_iter().flatten().map(|text| Word::new(place, text.clone())));
    }

    fn change_value(&mut self, words: &mut [Word]) {
        let valued = words.iter().enumerate().filter_map(|(index, word)| Some((index, value_start(word)?)));
        if let Some(&(index, start)) = self.random.pick(&valued.collect::<Vec<_>>()) {
            let old = words[index].text.split_off(start);
            words[index].text.extend(self.value(&old));
        }
    }

    /// A new value, or one made of `old`.
    fn value(&mut self, old: &[u8]) -> Vec<u8> {
        let random = &mut self.random;
        let token = random.pick(&self.values).map_or(SAMPLE_VALUES[1], Vec::as_slice);
        match random.below(if old.is_empty() { 12 } else { 20 }) {
            0..=3 => (random.length(64) - 1).to_string().into(),
            4 | 5 => {
                let number = (1i128 << WIDTHS[random.below(WIDTHS.len())]) + random.below(3) as i128 - 1;
                if random.one_in(4) { -number } else { number }.to_string().into()
            }
            6..=8 => token.to_vec(),
            9 => INPUT_PATH.to_vec(),
            10 => token.iter().copied().cycle().take(random.length(MAX_REPEATED_VALUE_BYTES)).collect(),
            11 => (1..random.length(4)).map(|_| b' ' + random.below(95) as u8).collect(),
            12 | 13 => [old, &[b",:=. "[random.below(5)]], token].concat(),
            _ => self
                .havoc
                .mutate(Parent::new(old, old.len(), &Hints::default()))
                .0
                .iter()
                .copied()
                .filter(|&byte| byte != 0)
                .collect(),
        }
    }
}

fn extended(base: &Invocation, place: Place, texts: &[Vec<u8>]) -> Invocation {
    Invocation::new(base.words().chain(texts.iter().map(|text| Word::new(place, text.clone()))))
}

/// Where the value starts in `NAME=VALUE`, `--name=VALUE`, `-xVALUE` or `VALUE`.
fn value_start(word: &Word) -> Option<usize> {
    let after_name = word.text.iter().position(|&byte| byte == b'=').map(|at| at + 1);
    match word.text[..] {
        _ if word.place == Place::Environment => after_name,
        [b'-', b'-', ..] => after_name,
        [b'-', _, _, ..] => after_name.or(Some(2)),
        [b'-', letter] if !letter.is_ascii_digit() => None,
        _ => Some(0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The places of the words that first tries and a chain of mutants have.
    fn places_used(varied: Varied) -> FxHashSet<Place> {
        let (mut varier, mut last) = (Varier::new(1, varied, true), Invocation::default());
        let sought = [(Sought::OptionWithValue, "-n"), (Sought::Variable, "HOME"), (Sought::Variable, "LD_AUDIT")];
        let mut all = sought.map(|(kind, text)| varier.learn_sought(kind, text.into(), &last)).concat();
        all.extend(varier.scouts(&last));
        for _ in 0..500 {
            last = varier.mutate(&last, &all[all.len() / 2]);
            all.push(last.clone());
        }
        let words = || all.iter().flat_map(Invocation::words);
        assert!(words().all(|word| word.variable().is_none_or(|name| name == b"HOME")));
        words().map(|word| word.place).collect()
    }

    #[test]
    fn words_of_the_other_kind_stay_as_they_are() {
        let both = |text: &str| Invocation::new([Place::Before, Place::Environment].map(|it| Word::new(it, text)));
        let (parent, donor) = (both("A=1"), both("B=2"));
        for (arguments, fixed) in [(true, Place::Environment), (false, Place::Before)] {
            let mut varier = Varier::new(1, Varied { arguments, environment: !arguments }, false);
            let mut all: Vec<_> = (0..200).map(|_| varier.mutate(&parent, &donor)).collect();
            all.push(varier.adopt_records(&parent, donor.records()));
            assert!(all.iter().all(|it| it.texts_at(fixed).eq(parent.texts_at(fixed))));
            assert!(all.iter().any(|it| *it != parent));
        }
    }

    #[test]
    fn only_what_was_asked_for_is_varied() {
        let only = |arguments| places_used(Varied { arguments, environment: !arguments });
        assert_eq!(only(true), FxHashSet::from_iter([Place::Before, Place::After]));
        assert_eq!(only(false), FxHashSet::from_iter([Place::Environment]));
    }
}
