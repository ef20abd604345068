//! Where a trace stopped following the input, by source line.

use crate::terminal::safe;
use serde::Serialize;
use std::{cmp::Reverse, collections::BTreeMap};
use unmaze_program::Symbolizer;
use unmaze_runner::Trace;

#[derive(Serialize)]
pub struct Loss {
    /// The source file, or the ELF object if there is no line.
    file: String,
    line: u32,
    function: String,
    cause: &'static str,
    #[serde(skip)]
    explanation: &'static str,
    count: u64,
}

/// The most frequent first.
pub fn of(trace: &Trace) -> Vec<Loss> {
    let symbolizer = Symbolizer::default();
    let mut counts = BTreeMap::<_, u64>::new();
    for loss in trace.losses() {
        let frame = symbolizer.resolve(&loss.frame.object, loss.frame.address).into_iter().next();
        let (function, file, line) = frame.map_or((None, None, None), |frame| (frame.function, frame.file, frame.line));
        let file = file.unwrap_or_else(|| loss.frame.object.to_string_lossy().into_owned());
        *counts.entry((file, line.unwrap_or(0), function.unwrap_or_default(), loss.cause)).or_default() +=
            u64::from(loss.count);
    }
    let describe = |((file, line, function, cause), count)| {
        let (cause, explanation) = unmaze_report::loss_words(cause);
        Loss { file, line, function, cause, explanation, count }
    };
    let mut losses: Vec<Loss> = counts.into_iter().map(describe).collect();
    losses.sort_by_key(|loss| Reverse(loss.count));
    losses
}

impl std::fmt::Display for Loss {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { file, line, function, explanation, count, .. } = self;
        write!(out, "{count:>9}  {}:{line} in {}: {explanation}", safe(file), safe(function))
    }
}
