//! Text in UTF-16. A program that reads it often does so in code of its own for each order of bytes.

use crate::drawing::Candidate;
use unmaze_mutate::Random;

const MARK: u16 = 0xfeff;

/// A text in both orders, perhaps with a mark.
pub fn widened(input: &[u8], random: &mut Random) -> Vec<Candidate> {
    let text = String::from_utf8_lossy(input);
    let encode = |order: fn(u16) -> [u8; 2]| {
        let units = random.one_in(2).then_some(MARK).into_iter().chain(text.encode_utf16());
        Candidate { bytes: units.flat_map(order).collect(), ..Candidate::default() }
    };
    [u16::to_le_bytes, u16::to_be_bytes].map(encode).into()
}

/// The UTF-8 of an input that is mostly ASCII in UTF-16.
pub fn narrowed(input: &[u8]) -> Option<Vec<u8>> {
    const MAX_BYTES: usize = 2048;
    let decode = |order: fn([u8; 2]) -> u16| {
        let units: Vec<_> = input.as_chunks().0.iter().copied().map(order).skip_while(|&unit| unit == MARK).collect();
        let ascii = units.iter().filter(|unit| (9..0x7f).contains(*unit)).count();
        (ascii > 2 && 3 * ascii >= 2 * units.len()).then(|| String::from_utf16_lossy(&units).into_bytes())
    };
    [u16::from_le_bytes, u16::from_be_bytes].into_iter().filter(|_| input.len() <= MAX_BYTES).find_map(decode)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_widened_narrows_again() {
        let (text, mut random) = ("<a>caf\u{e9}</a>".as_bytes(), Random::new(1));
        assert!((0..4).flat_map(|_| widened(text, &mut random)).all(|wide| narrowed(&wide.bytes).unwrap() == text));
        assert_eq!(narrowed(text), None);
    }
}
