//! A trace's branches, for people to read.

use crate::{Recording, goals::Branch, lowering::Lowering, variables};
use std::ops::Range;
use unmaze_abi::table::SiteKind;
use unmaze_term::{Term, Var, Walker};

/// A term that has more parts than this is described by the span of its bytes.
const MAX_WALKED_TERMS: usize = 1 << 12;

/// What held at a branch.
pub struct Condition {
    pub text: String,
    /// The input bytes that it reads.
    pub bytes: Vec<Range<u32>>,
    pub reads_length: bool,
}

#[derive(Default)]
pub struct Describer {
    lowering: Lowering,
    walker: Walker,
}

/// The name of `bytes` variables from `first`.
pub(crate) fn name(first: Var, bytes: u32) -> Option<String> {
    match (variables::offset_of(first), bytes) {
        (Some(offset), 1) => Some(format!("in[{offset}]")),
        (Some(offset), _) => Some(format!("in[{offset}..{}]", offset + bytes)),
        (None, variables::LENGTH_BYTES) if first.0 == 0 => Some("length".into()),
        (None, 1) => Some(format!("length[{}]", first.0)),
        (None, _) => None,
    }
}

impl Describer {
    /// Every call must be for the same recording. The text is cut after `max_chars`.
    pub fn condition(&mut self, recording: &Recording, branch: &Branch, max_chars: usize) -> Option<Condition> {
        let decider = self.lowering.term(recording, branch.label)?;
        self.lowering.assumptions.clear();
        let terms = &mut self.lowering.terms;
        let text = match branch.site.kind() {
            SiteKind::Switch { .. } if branch.side == 0 => {
                format!("{} is no case", terms.display(decider, max_chars, &name))
            }
            _ => {
                let held = branch.condition(terms, decider, branch.side)?;
                terms.display(held, max_chars, &name)
            }
        };
        let vars = self.variables(decider);
        let mut bytes: Vec<Range<u32>> = Vec::new();
        for offsets in vars
            .iter()
            .filter_map(|vars| Some(variables::offset_of(vars.0).unwrap_or(0)..variables::offset_of(vars.1)? + 1))
        {
            match bytes.last_mut() {
                Some(last) if last.end == offsets.start => last.end = offsets.end,
                _ => bytes.push(offsets),
            }
        }
        Some(Condition {
            text,
            bytes,
            reads_length: vars.first().is_some_and(|vars| variables::offset_of(vars.0).is_none()),
        })
    }

    /// Runs of variables, each as its first and its last.
    fn variables(&mut self, term: Term) -> Vec<(Var, Var)> {
        let terms = &self.lowering.terms;
        if self.walker.post_order_within(terms, &[term], MAX_WALKED_TERMS, |_| true).is_none() {
            return vec![(terms.support(term).first, terms.support(term).last)];
        }
        self.walker.vars(terms, &[term]).into_iter().map(|var| (var, var)).collect()
    }
}
