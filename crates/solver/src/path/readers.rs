//! An index from a variable to the subjects that may read it.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use unmaze_term::{Support, Term, Terms, Var, Walker};

use super::SubjectId;

/// A term whose variables lie this close together counts as reading all of them.
const DENSE_SPAN: u32 = 8;

/// The variables of a term are summed up in this many ranges, by closing the smallest gaps.
const MAX_RANGES: usize = 4;

/// Each level of the index has blocks of `8^(level + 1)` variables.
const LEVELS: usize = 11;

type Reads = SmallVec<[Support; MAX_RANGES]>;

/// A range is filed under the one or two blocks that hold it, on the lowest level where they can.
/// So filing takes constant time, however many variables a subject reads.
#[derive(Default)]
pub struct Readers {
    levels: [Vec<Vec<(Support, SubjectId)>>; LEVELS],
    reads: FxHashMap<Term, Reads>,
    walker: Walker,
}

fn block(var: Var, level: usize) -> usize {
    var.index() >> (3 * level + 3)
}

impl Readers {
    pub fn clear(&mut self) {
        self.levels.iter_mut().flatten().for_each(Vec::clear);
        self.reads.clear();
    }

    /// Files `subject`, whose id is higher than all before it.
    pub fn add(&mut self, terms: &Terms, term: Term, subject: SubjectId) {
        for range in self.reads(terms, term) {
            let level = (0..LEVELS).find(|&level| block(range.last, level) - block(range.first, level) < 2);
            let level = level.unwrap_or(LEVELS - 1);
            let (blocks, last) = (&mut self.levels[level], block(range.last, level));
            if blocks.len() <= last {
                blocks.resize_with(last + 1, Vec::new);
            }
            blocks[block(range.first, level)..=last].iter_mut().for_each(|filed| filed.push((range, subject)));
        }
    }

    /// Adds to `found` the subjects below `end` that may read one of `vars`, which ascend. Some may
    /// come twice. It returns how many entries it looked at.
    pub fn find(&self, vars: &[Var], end: SubjectId, found: &mut Vec<SubjectId>) -> u64 {
        let mut looked_at = 0;
        for (level, blocks) in self.levels.iter().enumerate().filter(|(_, blocks)| !blocks.is_empty()) {
            for near in vars.chunk_by(|&a, &b| block(a, level) == block(b, level)) {
                let filed = blocks.get(block(near[0], level)).into_iter().flatten();
                for &(range, subject) in filed.take_while(|&&(_, subject)| subject < end) {
                    looked_at += 1;
                    if near.get(near.partition_point(|&var| var < range.first)).is_some_and(|&var| var <= range.last) {
                        found.push(subject);
                    }
                }
            }
        }
        looked_at
    }

    /// A few ranges that hold all the variables of `root`.
    pub fn reads(&mut self, terms: &Terms, root: Term) -> Reads {
        let Self { reads, walker, .. } = self;
        let is_sparse = |term| terms.support(term).span() > DENSE_SPAN;
        if !is_sparse(root) {
            return [terms.support(root)].into_iter().filter(|support| !support.is_empty()).collect();
        }
        let new =
            walker.post_order_within(terms, &[root], usize::MAX, |term| is_sparse(term) && !reads.contains_key(&term));
        let mut ranges = Vec::new();
        for &term in new.unwrap_or_default() {
            ranges.clear();
            terms.for_each_operand(term, |operand| match terms.support(operand) {
                support if support.is_empty() => {}
                _ if is_sparse(operand) => ranges.extend_from_slice(&reads[&operand]),
                support => ranges.push(support),
            });
            reads.insert(term, summarise(&mut ranges));
        }
        reads[&root].clone()
    }
}

fn summarise(ranges: &mut [Support]) -> Reads {
    ranges.sort_unstable_by_key(|range| range.first);
    let mut merged: SmallVec<[Support; MAX_RANGES + 1]> = SmallVec::new();
    for &range in ranges.iter() {
        match merged.last_mut() {
            Some(last) if range.first.0 <= last.last.0.saturating_add(1) => *last = last.join(range),
            _ => merged.push(range),
        }
        if merged.len() > MAX_RANGES {
            let closest =
                (1..merged.len()).min_by_key(|&next| merged[next].first.0 - merged[next - 1].last.0).unwrap_or(1);
            merged[closest - 1].last = merged.remove(closest).last;
        }
    }
    Reads::from_slice(&merged)
}
