//! How much of a program's coverage is the same each time that an input runs.

use crate::{campaign::Campaign, corpus::Corpus};
use std::collections::BTreeSet;
use unmaze_program::EdgeIndex;
use unmaze_store::{Telemetry, VaryingLine};

const MOST_LINES: usize = 100;
/// Naming an edge decodes its function, so only this many are.
const MOST_NAMED_EDGES: usize = 1024;

impl Campaign {
    /// Sets the stability, and the lines that vary, by the edges that have varied since this start.
    pub fn show_stability(&self, corpus: &Corpus, telemetry: &mut Telemetry) {
        let uncovered = corpus.varied.iter().filter(|&&edge| !self.coverage.is_covered(edge)).count();
        let seen = corpus.log.covered_edges() + uncovered;
        if !self.loading.is_done() || seen == 0 {
            return;
        }
        telemetry.stability = Some(1.0 - corpus.varied.len() as f64 / seen as f64);
        let line_of = |&edge: &u32| {
            let edge = self.program.edge(EdgeIndex(edge))?;
            let at = edge.location().or_else(|| edge.function.location())?;
            Some(VaryingLine { file: at.file.into(), line: at.line, function: edge.function.name() })
        };
        let lines: BTreeSet<_> = corpus.varied.iter().take(MOST_NAMED_EDGES).filter_map(line_of).collect();
        telemetry.varying_lines = lines.into_iter().take(MOST_LINES).collect();
    }
}
