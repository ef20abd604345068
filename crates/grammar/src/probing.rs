//! Finds the tokens that can come next in an input, and so grows a new construct one token at a time.
//!
//! A parser that runs on tables takes no new edge before a construct is whole, and compares nothing that a trace could
//! show. But it stops at a wrong token. So a token fits if what stands after it makes a difference to the run.

use crate::{
    Source, Stopped, Subject, chance,
    drawing::Candidate,
    editing::Donors,
    lexicon::Lexicon,
    pool::Sample,
    tokens::{self, Class},
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;
use unmaze_mutate::Random;

const MOST_STEPS: usize = 10;
const LONGEST_INPUT: usize = 512;
/// A full trial has so many keywords, or if there are few, so many other words. Any other has so many known successors.
const MOST_KEYWORDS: usize = 200;
const LEAST_WORDS: usize = 48;
const KNOWN_SUCCESSORS: usize = 8;
const MOST_SUCCESSORS: usize = 64;
const MOST_FINISHED: usize = 24;
/// What the odds of a token have beside its novelty, past the first.
const LATER_KEYWORD: f64 = 0.05;
const LATER_OTHER: f64 = 0.2;
const NAME: &[u8] = b"q";
const USUAL: [&[u8]; 6] = [NAME, b"1", b"'q'", b"(", b")", b","];
const SIGNS: &[u8] = b"!#%&*+-./:;<=>?[]{|}~";
/// These go after a token, in turn. They start alike, since a scanner looks past a token for its end.
const SENTINELS: [&[u8]; 2] = [b" \x01", b" 1"];
/// Where any name fits, a keyword that has always fitted in such places is taken for one, but for one time in this many.
const NAME_LIKE: usize = 16;

/// An input into which tokens are being put.
struct Site {
    source: Source,
    before: Vec<u8>,
    after: Vec<u8>,
    steps: usize,
}

#[derive(Default)]
struct Shape {
    successors: Vec<Box<[u8]>>,
    /// How often all tokens were tried after it, and how often it was chosen to go on from.
    trials: usize,
    uses: usize,
}

#[derive(Default)]
pub struct Prober {
    site: Option<Site>,
    shapes: FxHashMap<u64, Shape>,
    /// The shapes of words that did not fit where a name did.
    reserved: FxHashSet<u64>,
}

fn joined(parts: &[&[u8]]) -> Vec<u8> {
    parts.iter().fold(Vec::new(), |mut bytes, part| {
        let would_fuse = bytes.last().is_some_and(tokens::is_wordy) && part.first().is_some_and(tokens::is_wordy);
        bytes.extend(would_fuse.then_some(b' ').iter().chain(*part));
        bytes
    })
}

fn last_shape(lexicon: &Lexicon, text: &[u8]) -> u64 {
    tokens::split(text).iter().rfind(|token| token.class != Class::Space).map_or(0, |token| lexicon.shape(text, token))
}

impl Prober {
    pub fn is_idle(&self) -> bool {
        self.site.is_none()
    }

    /// Starts at a place in an accepted input, by preference after a token that has seldom been tried.
    pub fn begin(&mut self, parent: &Sample, lexicon: &Lexicon, random: &mut Random) {
        let places = (0..3).map(|_| tokens::offset(&parent.tokens, random.below(parent.tokens.len() + 1)));
        let uses = |at: &usize| self.shapes.get(&last_shape(lexicon, &parent.bytes[..*at])).map_or(0, |it| it.uses);
        let Some(at) = places.min_by_key(uses).filter(|_| parent.bytes.len() <= LONGEST_INPUT) else { return };
        let (before, after) = parent.bytes.split_at(at);
        self.site = Some(Site { source: parent.source, before: before.into(), after: after.into(), steps: 0 });
    }

    /// Adds one token, and returns inputs that end the construct with each token that fitted.
    pub fn step(
        &mut self,
        subject: &mut dyn Subject,
        (lexicon, donors): (&Lexicon, &mut Donors),
        random: &mut Random,
    ) -> Result<Option<(Source, Vec<Candidate>)>, Stopped> {
        let Some(mut site) = self.site.take() else { return Ok(None) };
        let shape = last_shape(lexicon, &site.before);
        let tried = self.choices(shape, &site, lexicon, random);
        let probe = |token: &[u8]| {
            SENTINELS.map(|sentinel| joined(&[&site.before, token.strip_suffix(b" ").unwrap_or(token), sentinel]))
        };
        let probes: Vec<_> = tried.iter().flat_map(|token| probe(token)).collect();
        let mut paths = vec![None; probes.len()];
        subject.run(site.source, &probes.iter().map(Vec::as_slice).collect::<Vec<_>>(), &mut |index, run| {
            paths[index] = Some(run.path());
        })?;
        let (mut fitting, others): (Vec<_>, Vec<_>) =
            tried.into_iter().zip(paths.chunks(2).map(|pair| pair[0] != pair[1])).partition(|(_, fits)| *fits);
        if fitting.iter().any(|(token, _)| **token == *NAME) {
            self.reserved.extend(others.iter().map(|(token, _)| last_shape(lexicon, token)));
            fitting.retain(|(token, _)| {
                let is_name_like = lexicon.knows(token) && !self.reserved.contains(&last_shape(lexicon, token));
                !is_name_like || random.one_in(NAME_LIKE)
            });
        }

        let longer = |token: &[u8]| joined(&[&site.before, token]);
        let known = &mut self.shapes.entry(shape).or_default().successors;
        for (token, _) in &fitting {
            if !known.contains(token) {
                chance::keep(random, known, MOST_SUCCESSORS, token.clone());
                donors.add_sequel(shape, &Arc::new(Sample::new(token, site.source, None)), 0, random);
            }
        }
        let novelty =
            |token: &[u8]| 1.0 / (1 + self.shapes.get(&last_shape(lexicon, token)).map_or(0, |it| it.uses)) as f64;
        // The first token should be a new one. Later ones should rather lead to an end.
        let odds = |token: &[u8]| match site.steps {
            0 => novelty(token),
            _ => novelty(token) + if lexicon.knows(token) { LATER_KEYWORD } else { LATER_OTHER },
        };
        let next = chance::weighted(random, fitting.iter().map(|(token, _)| (token, odds(token)))).map(|it| longer(it));
        random.sample(&mut fitting, MOST_FINISHED);
        let finish = |(token, _): &(Box<[u8]>, bool)| {
            let start = longer(token);
            let span = site.before.len()..start.len();
            [joined(&[&start, &site.after]), joined(&[&start, b"1", &site.after]), start].map(|bytes| Candidate {
                bytes,
                span: span.clone(),
                uses: Vec::new(),
            })
        };
        let finished = (site.source, fitting.iter().flat_map(finish).collect());
        site.steps += 1;
        self.site = next.filter(|_| site.steps < MOST_STEPS).map(|before| Site { before, ..site });
        Ok(Some(finished))
    }

    /// A construct has been finished. Some go on, since more may follow.
    pub fn note_sentence(&mut self, random: &mut Random) {
        self.site.take_if(|site| site.steps > 1 && random.one_in(2));
    }

    /// The tokens to try after one of a shape: all of them ever more seldom, and otherwise those that have fitted.
    fn choices(&mut self, shape: u64, site: &Site, lexicon: &Lexicon, random: &mut Random) -> Vec<Box<[u8]>> {
        let known = self.shapes.entry(shape).or_default();
        let mut choices = known.successors.clone();
        random.sample(&mut choices, KNOWN_SUCCESSORS);
        known.uses += 1;
        if known.uses > 4 * known.trials * known.trials {
            known.trials += 1;
            let mut words: Vec<&[u8]> = lexicon.keywords().collect();
            random.sample(&mut words, MOST_KEYWORDS);
            words.extend((words.len()..LEAST_WORDS).filter_map(|_| lexicon.pick(random)));
            choices.extend(words.into_iter().chain(SIGNS.chunks(1)).map(Box::from));
        }
        // A name that the input has may have been declared.
        let own = tokens::split(&site.before).into_iter().filter(|token| token.class == Class::Word);
        let mut names: Vec<_> = own.map(|token| &site.before[token.span()]).filter(|it| !lexicon.knows(it)).collect();
        random.sample(&mut names, 3);
        choices.extend(names.into_iter().chain(USUAL).map(Box::from));
        choices.sort_unstable();
        choices.dedup();
        choices
    }
}
