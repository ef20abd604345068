//! Reads what planners are told beside the graph: the causes that `why` gives, and excerpts of source and witnesses.

use super::{corpus::Corpus, offers::Causes};
use crate::{
    advice::Described,
    frontier::{Gate, Offer},
    names::to_hex,
};
use std::{
    path::Path,
    time::{Duration, Instant},
};
use unmaze_case::read_at_most;
use unmaze_runner::{MAX_INPUT_BYTES, Stop};
use unmaze_why::{Inquiry, Request};

const EXAMINED_GATES: usize = 4;
const MAX_SOURCE_BYTES: usize = 32 << 20;
const LINES_BEFORE: usize = 10;
const LINES_AFTER: usize = 6;
const LONGEST_LINE: usize = 200;
const SHOWN_WITNESS_BYTES: usize = 64;

impl Causes {
    /// Without the store's word, every side counts as untried.
    pub fn read_attempts(&mut self, out: &Path) {
        let attempts = unmaze_store::read_survey(out).map(|survey| survey.attempts).unwrap_or_default();
        self.attempts = attempts.into_iter().map(|(edge, attempts)| (edge.into(), attempts)).collect();
    }

    /// Gives `why` some time for the first offers, unless it has had that for the very first.
    pub fn examine(&mut self, offers: &mut [Offer], out: &Path, time: Duration, stop: &Stop) {
        if offers.first().is_none_or(|first| self.examined.contains_key(&first.gate)) {
            return;
        }
        let ask = || {
            let (status, survey) = (unmaze_store::read_status(out).ok()?, unmaze_store::read_survey(out).ok()?);
            survey.subject.as_ref()?;
            let (deadline, stop) = (Instant::now() + time, &stop.part(Some(2 * time)));
            let request = Request { status: &status, survey: &survey, command: &[], deadline, stop };
            Some(Inquiry::open(&request).and_then(|mut inquiry| inquiry.rank(EXAMINED_GATES)).ok())
        };
        let Some(answer) = ask() else { return };
        self.examined.insert(offers[0].gate.clone(), None);
        let blockers = answer.iter().flat_map(|answer| &answer.blockers).map(|it| &it.blocker);
        self.examined.extend(blockers.map(|blocker| (Gate::of(blocker), Some(blocker.cause))));
        offers.iter_mut().for_each(|it| it.cause = self.examined.get(&it.gate).copied().flatten().unwrap_or(it.cause));
    }
}

pub(super) fn describe(offer: &Offer, corpus: &Corpus) -> Described {
    let witness = offer.witnesses.first().and_then(|witness| corpus.input(witness.sha256));
    let mut bytes = witness.and_then(|input| read_at_most(&input.path, MAX_INPUT_BYTES).ok()).unwrap_or_default();
    bytes.truncate(SHOWN_WITNESS_BYTES);
    Described { offer: offer.clone(), source: excerpt(&offer.gate).unwrap_or_default(), witness_hex: to_hex(&bytes) }
}

/// A `#line` can name any file, and this text may leave the machine. So only what is named like source is read.
fn excerpt(Gate { file, line, .. }: &Gate) -> Option<String> {
    const ENDINGS: &str = "c h cc hh cpp hpp cxx hxx c++ h++ inc inl ipp tcc def y yy l ll re rl";
    let ending = Path::new(file).extension()?.to_str()?;
    let is_source = ENDINGS.split(' ').any(|known| known.eq_ignore_ascii_case(ending)) && Path::new(file).is_file();
    let text = is_source.then(|| read_at_most(Path::new(file), MAX_SOURCE_BYTES).ok())??;
    let (text, first) = (String::from_utf8_lossy(&text), (*line as usize).saturating_sub(LINES_BEFORE + 1));
    let lines = text.lines().zip(1..).take(*line as usize + LINES_AFTER).skip(first);
    Some(lines.map(|(text, number): (_, usize)| format!("{number}: {:.LONGEST_LINE$}\n", text.trim())).collect())
}
