//! Cuts an input down to what is new in it, since a lesson costs by its length.

use crate::{
    Forest, Grammar, Parse, Stopped,
    oracle::Oracle,
    tokens::{self, Class, bytes_of, end_of_units, replaced},
};
use unmaze_mutate::Random;

const MOST_ROUNDS: usize = 24;
const CUTS_PER_ROUND: usize = 12;
const BARREN_ROUNDS: usize = 3;
const PARSES_PER_ROUND: usize = 4;

/// A part of `input` that the program accepts and the grammar does not. It stops early at `enough` tokens.
pub fn reduce(
    grammar: &Grammar,
    oracle: &mut Oracle,
    input: &[u8],
    enough: usize,
    random: &mut Random,
) -> Result<Vec<u8>, Stopped> {
    let (mut least, mut barren) = (input.to_vec(), 0);
    for _ in 0..MOST_ROUNDS {
        let tokens = tokens::split(&least);
        if tokens.len() <= enough || barren == BARREN_ROUNDS {
            break;
        }
        let cut = |_| {
            let start = if random.one_in(6) { 0 } else { random.below(tokens.len()) };
            let range = start..end_of_units(&tokens, start, random.length(tokens.len()));
            let span = bytes_of(&tokens, range.clone());
            // Without its space a phrase would only fit beside signs.
            let is_blank = tokens[range].iter().all(|token| token.class == Class::Space);
            (!is_blank).then(|| if random.one_in(8) { least[span].into() } else { replaced(&least, span, b"") })
        };
        let mut cuts: Vec<Vec<u8>> = (0..CUTS_PER_ROUND).filter_map(cut).collect();
        cuts.retain(|cut| (1..least.len()).contains(&cut.len()));
        cuts.sort_by_key(Vec::len);
        cuts.dedup();
        let answers = oracle.ask(&cuts)?;
        let accepted = cuts.into_iter().zip(answers).filter(|(_, is_accepted)| *is_accepted).map(|(cut, _)| cut);
        match accepted.take(PARSES_PER_ROUND).find(|cut| Forest::of(grammar, cut).parse() == Parse::Rejected) {
            Some(cut) => (least, barren) = (cut, 0),
            None => barren += 1,
        }
    }
    Ok(least)
}
