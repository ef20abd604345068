//! KLEE's test files.

use crate::FrontendError;

const MAGIC: &[u8] = b"KTEST";
/// What KLEE's first releases wrote.
const OLD_MAGIC: &[u8] = b"BOUT\n";
const VERSION: u32 = 3;

/// The inputs of one path.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ktest {
    /// The program's name and its fixed arguments, with `@@` as written.
    pub arguments: Vec<Vec<u8>>,
    /// Those that the program asks for, in that order, and then ours.
    pub objects: Vec<(String, Vec<u8>)>,
}

impl Ktest {
    /// The object with the bytes of a harness's buffer, of the `@@` file or of standard input.
    pub const INPUT: &str = "unmaze.input";
    /// One object for each symbolic argument, which is appended to the command.
    pub const ARGUMENT: &str = "unmaze.argument";
    /// What the environment chose. It has no native meaning.
    pub const CHOICE: &str = "unmaze.choice";
    /// The events of the program's threads, and what each reads.
    pub const SCHEDULE: &str = "unmaze.schedule";

    /// Whether a file with this start is meant to be one.
    pub fn is_start(bytes: &[u8]) -> bool {
        bytes.starts_with(MAGIC) || bytes.starts_with(OLD_MAGIC)
    }

    pub fn named(&self, name: &str) -> impl Iterator<Item = &[u8]> {
        self.objects.iter().filter(move |object| object.0 == name).map(|object| object.1.as_slice())
    }

    pub fn encode(&self) -> Vec<u8> {
        let number = |out: &mut Vec<u8>, value: usize| out.extend((value as u32).to_be_bytes());
        let string = |out: &mut Vec<u8>, bytes: &[u8]| {
            number(out, bytes.len());
            out.extend(bytes);
        };
        let mut out = [MAGIC, &VERSION.to_be_bytes()].concat();
        number(&mut out, self.arguments.len());
        self.arguments.iter().for_each(|argument| string(&mut out, argument));
        // The count and the length of KLEE's own symbolic arguments.
        out.extend([0; 8]);
        number(&mut out, self.objects.len());
        for (name, bytes) in &self.objects {
            string(&mut out, name.as_bytes());
            string(&mut out, bytes);
        }
        out
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, FrontendError> {
        if !Self::is_start(bytes) {
            return Err(FrontendError::BadTest("it does not start with KTEST"));
        }
        let mut reader = Reader(&bytes[MAGIC.len()..]);
        let version = reader.number()?;
        if !(1..=VERSION).contains(&version) {
            return Err(FrontendError::BadTest("its version is not 1, 2 or 3"));
        }
        let mut test = Self::default();
        for _ in 0..reader.number()? {
            test.arguments.push(reader.string()?.to_vec());
        }
        if version > 1 {
            reader.take(8)?;
        }
        for _ in 0..reader.number()? {
            test.objects.push((String::from_utf8_lossy(reader.string()?).into_owned(), reader.string()?.to_vec()));
        }
        Ok(test)
    }
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, count: usize) -> Result<&'a [u8], FrontendError> {
        self.0.split_off(..count).ok_or(FrontendError::BadTest("it is cut short"))
    }

    fn number(&mut self) -> Result<u32, FrontendError> {
        Ok(self.take(4)?.iter().fold(0, |high, &byte| high << 8 | u32::from(byte)))
    }

    fn string(&mut self) -> Result<&'a [u8], FrontendError> {
        let length = self.number()?;
        self.take(length as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    #[test]
    fn the_bytes_are_those_that_klee_writes() {
        let test = Ktest { arguments: vec![b"p".into()], objects: vec![("x".into(), vec![7, 0])] };
        let expected = b"KTEST\0\0\0\x03\0\0\0\x01\0\0\0\x01p\0\0\0\0\0\0\0\0\0\0\0\x01\0\0\0\x01x\0\0\0\x02\x07\0";
        assert_eq!(test.encode(), expected);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_test_comes_back_whole_or_not_at_all(
            arguments in vec(vec(any::<u8>(), 0..6), 0..4),
            objects in vec((".{0,5}", vec(any::<u8>(), 0..9)), 0..4),
        ) {
            let test = Ktest { arguments, objects };
            let bytes = test.encode();
            prop_assert_eq!(Ktest::decode(&bytes).unwrap(), test);
            prop_assert!((0..bytes.len()).all(|end| Ktest::decode(&bytes[..end]).is_err()));
        }
    }
}
