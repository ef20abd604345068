//! Finds the merged regions through which a solution goes another way than the trace did.

use crate::{Recording, goals::Branch, lowering::Lowering, variables};
use unmaze_abi::table::SiteKind;
use unmaze_program::{Program, SiteIndex};
use unmaze_term::{Evaluator, Term};

/// The visits to merged sites in one trace.
pub struct Reroutes {
    /// Not an explorer's, whose path would gain what these terms take for granted.
    lowering: Lowering,
    /// Each visit's event, its region, and the condition for the side that it took.
    visits: Vec<(u32, SiteIndex, Term)>,
    /// The events that may lie inside a region, in order. A select does not say whether it does.
    inside: Vec<u32>,
}

impl Reroutes {
    /// Looks at the events up to `end`.
    pub fn new(recording: &Recording, program: &Program, end: u32) -> Self {
        let mut lowering = Lowering::default();
        let visit = |event: u32| {
            let branch = Branch::at(recording, program, event as usize).filter(|branch| branch.is_merged)?;
            let (region, decider) = (branch.site.region()?, lowering.term(recording, branch.label)?);
            Some((event, region.index(), branch.condition(&mut lowering.terms, decider, branch.side)?))
        };
        let visits = (0..=end).filter_map(visit).collect();
        let may_be_inside = |&event: &u32| {
            let branch = Branch::at(recording, program, event as usize);
            branch.is_some_and(|branch| branch.is_merged || *branch.site.kind() == SiteKind::Select)
        };
        Self { lowering, visits, inside: (0..=end).filter(may_be_inside).collect() }
    }

    /// The regions in which `input` takes another side before the event `end`, going by the terms.
    /// There are none if that event is itself in a region: a solution may then miss it, with every label right.
    pub fn of(&self, input: &[u8], end: u32) -> Vec<SiteIndex> {
        if self.inside.binary_search(&end).is_ok() {
            return Vec::new();
        }
        let mut assignment = variables::assignment(input);
        assignment.resize(assignment.len().max(self.lowering.terms.var_limit()), 0);
        let mut evaluator = Evaluator::default();
        evaluator.catch_up(&self.lowering.terms, &assignment);
        let earlier = self.visits.iter().take_while(|&&(event, ..)| event < end);
        let mut regions: Vec<SiteIndex> =
            earlier.filter(|&&(.., held)| evaluator.value(held) == 0).map(|&(_, region, _)| region).collect();
        regions.sort_unstable();
        regions.dedup();
        regions
    }
}
