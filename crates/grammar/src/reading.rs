//! How the program read one input, by its trace: the keywords, the delimiters, and the calls that consumed them.

use crate::{
    Look,
    tokens::{self, Token},
};
use std::ops::Range;

/// Calls that are nested deeper are taken for siblings.
const MOST_FRAMES: usize = 64;

#[derive(Default)]
pub struct Reading {
    /// In order, and apart.
    keywords: Vec<Range<usize>>,
    /// For each byte, the last site that matched it, or else the first that looked at it.
    sites: Vec<Option<u32>>,
    /// Whether each was equal to a constant that it was tested for.
    is_matched: Vec<bool>,
    /// What single calls consumed.
    pub calls: Vec<Range<usize>>,
    /// Where the bytes end that decided anything.
    pub extent: usize,
}

impl Reading {
    pub fn of(input: &[u8], looks: &[Look]) -> Self {
        let (sites, is_matched) = (vec![None; input.len()], vec![false; input.len()]);
        let (mut reading, mut frames) = (Self { sites, is_matched, ..Self::default() }, Vec::new());
        for look in looks.iter().filter(|look| !look.bytes.is_empty() && look.bytes.end <= input.len()) {
            reading.extent = reading.extent.max(look.bytes.end);
            for offset in look.bytes.clone() {
                let site = &mut reading.sites[offset];
                *site = site.filter(|_| !look.is_match).or(Some(look.site));
                reading.is_matched[offset] |= look.is_match;
            }
            let is_escape = input[look.bytes.clone()] == *b"\\" && look.bytes.end < input.len();
            if look.is_match && (look.bytes.len() > 1 || is_escape) {
                reading.keywords.push(look.bytes.start..look.bytes.end + usize::from(is_escape));
            }
            reading.follow_calls(&mut frames, look);
        }
        reading.calls.sort_by_key(|call| (call.len(), call.start));
        reading.calls.dedup();
        reading.keywords.sort_by_key(|keyword| (keyword.start, std::cmp::Reverse(keyword.end)));
        reading.keywords.dedup_by(|later, kept| later.start < kept.end);
        reading
    }

    /// A context that is on the stack means that the calls above it have returned.
    fn follow_calls(&mut self, frames: &mut Vec<(u16, Range<usize>)>, look: &Look) {
        let depth = frames.iter().rposition(|(context, _)| *context == look.context);
        let returned = frames.drain(depth.map_or(frames.len().min(MOST_FRAMES), |depth| depth + 1)..);
        self.calls.extend(returned.map(|(_, span)| span).filter(|span| span.len() > 1));
        if depth.is_none() {
            frames.push((look.context, look.bytes.start..look.bytes.start));
        }
        if look.is_match {
            frames.iter_mut().for_each(|(_, span)| span.end = span.end.max(look.bytes.end));
        }
    }

    /// The tokens of the input, or of a prefix of it.
    pub fn tokens(&self, input: &[u8]) -> Vec<Token> {
        tokens::split_around(input, &self.keywords[..self.keywords.partition_point(|it| it.end <= input.len())])
    }

    pub fn is_delimiter(&self, token: &Token) -> bool {
        token.class == tokens::Class::Keyword
            || (token.class == tokens::Class::Mark && self.is_matched.get(token.start as usize) == Some(&true))
    }

    pub fn site_at(&self, offset: usize) -> Option<u32> {
        *self.sites.get(offset)?
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_make_tokens_and_calls_make_spans() {
        let input = b"do x;{ab}unread";
        let look = |bytes, context, is_match| Look { bytes, site: 7, context, wanted: Vec::new(), is_match };
        let looks = [(0..3, 1, true), (3..4, 1, false), (5..6, 2, true), (8..9, 2, true), (9..10, 1, false)];
        let reading = Reading::of(input, &looks.map(|(bytes, context, is_match)| look(bytes, context, is_match)));
        let tokens = reading.tokens(&input[..reading.extent]);
        let texts: Vec<_> = tokens.iter().map(|token| str::from_utf8(&input[token.span()]).unwrap()).collect();
        assert_eq!(texts, ["do ", "x", ";", "{", "ab", "}", "u"]);
        assert!(reading.is_delimiter(&tokens[3]) && !reading.is_delimiter(&tokens[2]));
        assert!(reading.calls.len() == 1 && reading.calls[0] == (5..9));
    }
}
