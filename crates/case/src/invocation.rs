//! The arguments and variables that a test case adds to the user's command, and the schedule of its threads.

use serde::{Serialize, Serializer, ser::SerializeMap};
use std::{ffi::OsStr, os::unix::ffi::OsStrExt, sync::Arc};
use unmaze_abi::{
    invocation::{MAX_INVOCATION_BYTES, MAX_WORDS, Place, records},
    turns::Turn,
};

/// The variables that steer the loader, the allocator, instrumentation or us, by how their names start.
const RESERVED_STARTS: [&str; 10] =
    ["LD_", "GLIBC_", "MALLOC_", "UNMAZE_", "__UNMAZE", "AFL_", "__AFL", "LLVM_PROFILE", "GCOV_", "BASH_"];
/// Those that name code to load, commands to run, or the scratch folder.
const RESERVED_NAMES: [&str; 11] =
    ["PATH", "TMPDIR", "SHELL", "IFS", "ENV", "GCONV_PATH", "LOCPATH", "NLSPATH", "EDITOR", "VISUAL", "PAGER"];
const SANITIZERS: [&str; 7] = ["ASAN_", "HWASAN_", "LSAN_", "MSAN_", "TSAN_", "UBSAN_", "SANITIZER_"];

/// Whether a test case may set the variable of this name.
pub fn may_vary(name: &[u8]) -> bool {
    !name.is_empty()
        && name.iter().all(|&byte| byte.is_ascii_graphic() && byte != b'=')
        && !RESERVED_STARTS.iter().chain(&SANITIZERS).any(|start| name.starts_with(start.as_bytes()))
        && !RESERVED_NAMES.iter().any(|reserved| name == reserved.as_bytes())
}

/// An argument, `NAME=VALUE`, or a schedule.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Word {
    pub place: Place,
    pub text: Vec<u8>,
}

impl Word {
    pub fn new(place: Place, text: impl Into<Vec<u8>>) -> Self {
        Self { place, text: text.into() }
    }

    /// The name of the variable that it sets.
    pub fn variable(&self) -> Option<&[u8]> {
        let end = self.text.iter().position(|&byte| byte == b'=').filter(|_| self.place == Place::Environment)?;
        Some(&self.text[..end])
    }

    pub(crate) fn is_allowed(&self) -> bool {
        let fits_its_place = match self.place {
            Place::Before | Place::After => true,
            Place::Environment => self.variable().is_some_and(may_vary),
            Place::Schedule => Turn::is_schedule(&self.text),
        };
        fits_its_place && !self.text.contains(&0)
    }

    fn replaces(&self, earlier: &Self) -> bool {
        let is_single = self.place == Place::Schedule || self.variable().is_some();
        is_single && (self.place, self.variable()) == (earlier.place, earlier.variable())
    }
}

/// Words that are allowed and within the limits, however it was made. It is cheap to clone, and
/// the default, which is *plain*, adds nothing and allocates nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Invocation(Option<Arc<[u8]>>);

impl Invocation {
    /// Leaves out the words that are not allowed or do not fit. Of two schedules, or two words for one variable, the later counts.
    pub fn new(words: impl IntoIterator<Item = Word>) -> Self {
        let mut kept: Vec<Word> = Vec::new();
        for word in words.into_iter().filter(Word::is_allowed) {
            kept.retain(|earlier| !word.replaces(earlier));
            kept.push(word);
        }
        kept.truncate(MAX_WORDS);
        kept.sort_by_key(|word| word.place);
        let mut bytes = Vec::new();
        for Word { place, text } in kept {
            if bytes.len() + text.len() + 2 <= MAX_INVOCATION_BYTES {
                bytes.extend([place as u8].iter().chain(&text).chain(&[0]));
            }
        }
        Self((!bytes.is_empty()).then(|| bytes.into()))
    }

    /// Takes what makes sense of any bytes, such as changed [`Self::records`].
    pub fn from_records(bytes: &[u8]) -> Self {
        Self::new(words_of(bytes))
    }

    /// Its words as a target gets them. Equal invocations have equal records.
    pub fn records(&self) -> &[u8] {
        self.0.as_deref().unwrap_or_default()
    }

    #[inline]
    pub fn is_plain(&self) -> bool {
        self.0.is_none()
    }

    /// Whether it has an argument or a variable. Such a program can write anywhere, and so runs confined.
    pub fn changes_command(&self) -> bool {
        self.records().first().is_some_and(|&place| place != Place::Schedule as u8)
    }

    /// With one, even an empty one, the program's threads run one at a time.
    pub fn schedule(&self) -> Option<&[u8]> {
        self.texts_at(Place::Schedule).next()
    }

    pub fn with_schedule(&self, schedule: &[u8]) -> Self {
        Self::new(self.words().chain([Word::new(Place::Schedule, schedule)]))
    }

    /// In the order of their places.
    pub fn words(&self) -> impl Iterator<Item = Word> {
        words_of(self.records())
    }

    /// The name and the value of each variable.
    pub fn variables(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        self.texts_at(Place::Environment).filter_map(|text| {
            let equals = text.iter().position(|&byte| byte == b'=')?;
            Some((OsStr::from_bytes(&text[..equals]), OsStr::from_bytes(&text[equals + 1..])))
        })
    }

    pub fn texts_at(&self, place: Place) -> impl Iterator<Item = &[u8]> {
        records(self.records()).filter(move |&(code, _)| code == place as u8).map(|(_, text)| text)
    }
}

fn words_of(bytes: &[u8]) -> impl Iterator<Item = Word> {
    records(bytes).filter_map(|(code, text)| Some(Word::new(Place::from_code(code)?, text)))
}

/// What a place is called in side files and in JSON.
pub(crate) fn name_of(place: Place) -> &'static str {
    match place {
        Place::Before => "before",
        Place::After => "after",
        Place::Environment => "environment",
        Place::Schedule => "schedule",
    }
}

/// For readers only: bytes that are not UTF-8 are replaced.
impl Serialize for Invocation {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        for place in [Place::Before, Place::After, Place::Environment] {
            let texts: Vec<_> = self.texts_at(place).map(String::from_utf8_lossy).collect();
            map.serialize_entry(name_of(place), &texts)?;
        }
        if let Some(schedule) = self.schedule() {
            map.serialize_entry(name_of(Place::Schedule), &String::from_utf8_lossy(schedule))?;
        }
        map.end()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn reserved_variables_cannot_be_set_and_the_later_of_two_counts() {
        let texts = ["A=1", "LD_PRELOAD=x", "ASAN_OPTIONS=x", "__UNMAZE_SERVE=x", "PATH=.", "=x", "B", "A=2", "PATHS="];
        let invocation = Invocation::new(texts.map(|text| Word::new(Place::Environment, text)));
        assert_eq!(invocation.records(), b"\x03A=2\0\x03PATHS=\0");
        assert!(Invocation::from_records(b"\x03LD_AUDIT=x\0junk\0\x01unended").is_plain());
    }

    #[test]
    fn the_limits_hold() {
        let many = |bytes| Invocation::new(vec![Word::new(Place::After, vec![b'x'; bytes]); 100]);
        assert_eq!(many(1).words().count(), MAX_WORDS);
        assert_eq!(many(MAX_INVOCATION_BYTES / 2).words().count(), 1);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_bytes_give_an_invocation_that_survives_its_records_and_its_side_file(
            bytes in prop::collection::vec(prop_oneof![0..5u8, Just(b'='), Just(b'"'), Just(b'\\'), any::<u8>()], 0..64)
        ) {
            let invocation = Invocation::from_records(&bytes);
            prop_assert_eq!(&Invocation::from_records(invocation.records()), &invocation);
            prop_assert_eq!(crate::side_file::parse(crate::side_file::text(&invocation).as_bytes()), Ok(invocation));
        }
    }
}
