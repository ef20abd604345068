//! One attempt at a string query: the holes that it fills, and the evaluation of what is put into them.

use std::collections::BTreeSet;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Expr, Op, Place, Stretch, StringQuery};

/// Z3's time grows fast with the number of string variables.
const MAX_HOLES: usize = 10;
/// A formula with more expressions than this is not worth its time.
const MAX_PARTS: usize = 1 << 11;

/// A gap, and the bytes before it that may be replaced.
pub struct Hole {
    pub replaced: Range<usize>,
    /// A byte that is harmless here, if there is one.
    pub filler: Option<u8>,
}

/// What goes into a hole. Z3 is slow to make long strings, so most of one is only a count of fillers.
#[derive(Clone)]
pub struct Filling {
    pub text: Vec<u8>,
    pub padding: usize,
}

pub enum Piece<'a> {
    Fixed(&'a [u8]),
    Hole(usize),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Freedom {
    /// Bytes are added in one gap, the last of a stretch that the goal reads.
    Append,
    /// Bytes are added anywhere in those stretches.
    Insert,
    /// Any gap near those may also lose or change the bytes before it.
    Replace,
    /// The same, and soft constraints do not count.
    Relax,
}

pub struct Layout<'a> {
    pub query: &'a StringQuery<'a>,
    pub holes: Vec<Hole>,
    /// Whether holes may take the place of bytes.
    pub replaces: bool,
    /// The goal, and the constraints that a hole can break.
    pub assertions: Vec<Expr>,
    /// The expressions in those that depend on a hole, operands first.
    pub moving: Vec<Expr>,
}

impl<'a> Layout<'a> {
    /// `None` if no hole bears on the goal.
    pub fn new(query: &'a StringQuery<'a>, goal: Expr, freedom: Freedom) -> Option<Self> {
        let read: Vec<&Stretch> = query.parts([goal]).iter().filter_map(|part| query.ops[part.0].stretch()).collect();
        let distance = |gap: usize| {
            let from = |stretch: &&Stretch| match stretch.contains(&Place::before_gap(gap)) {
                true => (0, stretch.end.offset - gap),
                false => (1, gap.abs_diff(stretch.start.offset).min(gap.abs_diff(stretch.end.offset))),
            };
            read.iter().map(from).min().unwrap_or((1, 0))
        };
        let replaces = matches!(freedom, Freedom::Replace | Freedom::Relax);
        let may_use = |&gap: &usize| replaces || distance(gap).0 == 0;
        let mut gaps: Vec<usize> = query.gaps.iter().copied().filter(may_use).collect();
        gaps.sort_by_cached_key(|&gap| distance(gap));
        gaps.truncate(if freedom == Freedom::Append { 1 } else { MAX_HOLES });
        gaps.sort_unstable();

        let ends = query.ops.iter().filter_map(Op::stretch).flat_map(|it| [it.start.offset, it.end.offset]);
        let cuts: BTreeSet<usize> = ends.chain(gaps.iter().copied()).collect();
        let hole = |&gap: &usize| {
            let floor = if !replaces { gap } else { cuts.range(..gap).last().map_or(gap, |&cut| cut) };
            let first = (floor..gap).rfind(|offset| query.pinned.contains(offset)).map_or(floor, |pinned| pinned + 1);
            Hole { replaced: first..gap, filler: filler(query, gap) }
        };
        let mut layout = Self {
            query,
            replaces,
            holes: gaps.iter().map(hole).collect(),
            assertions: vec![goal],
            moving: Vec::new(),
        };
        let counted = query.constraints.iter().filter(|(_, is_soft)| !is_soft || freedom != Freedom::Relax);
        layout.assertions.extend(counted.map(|&(constraint, _)| constraint));
        let mut moves = FxHashSet::default();
        for part in query.parts(layout.assertions.iter().copied()) {
            let op = &query.ops[part.0];
            let has_hole = |stretch| layout.pieces(stretch).iter().any(|piece| matches!(piece, Piece::Hole(_)));
            if op.stretch().is_some_and(has_hole) || op.operands().iter().any(|operand| moves.contains(operand)) {
                moves.insert(part);
                layout.moving.push(part);
            }
        }
        let is_possible = moves.contains(&goal);
        layout.assertions.retain(|assertion| moves.remove(assertion));
        is_possible.then_some(layout)
    }

    pub fn is_too_large(&self) -> bool {
        self.moving.len() > MAX_PARTS
    }

    /// The assertions that z3 gets. It is very slow to show that a word is absent, and a model seldom
    /// has one by chance, so the path's constraints of that kind are only evaluated.
    pub fn stated(&self) -> impl Iterator<Item = Expr> {
        let op = |expr: Expr| &self.query.ops[expr.0];
        let is_absence = move |expr| matches!(op(expr), Op::Not(test) if matches!(op(*test), Op::Contains(..)));
        self.assertions
            .iter()
            .copied()
            .enumerate()
            .filter(move |&(index, it)| index == 0 || !is_absence(it))
            .map(|(_, it)| it)
    }

    /// What a stretch consists of.
    pub fn pieces(&self, stretch: &Stretch) -> Vec<Piece<'a>> {
        let (mut pieces, mut done) = (Vec::new(), stretch.start.offset);
        let fixed = |range| self.query.input.get(range).filter(|bytes: &&[u8]| !bytes.is_empty()).map(Piece::Fixed);
        for (index, Hole { replaced, .. }) in self.holes.iter().enumerate() {
            // Replaced bytes are their hole's, so a stretch that ends just after them has all of it.
            let place = if replaced.is_empty() { Place::before_gap } else { Place::past_gap }(replaced.start);
            if stretch.contains(&place) {
                pieces.extend(fixed(done..replaced.start).into_iter().chain([Piece::Hole(index)]));
                done = replaced.end;
            }
        }
        pieces.extend(fixed(done..stretch.end.offset));
        pieces
    }

    fn text(&self, stretch: &Stretch, fillings: &[Filling]) -> Vec<u8> {
        let mut text = Vec::new();
        for piece in self.pieces(stretch) {
            match piece {
                Piece::Fixed(bytes) => text.extend(bytes),
                Piece::Hole(index) => {
                    text.extend(&fillings[index].text);
                    text.resize(text.len() + fillings[index].padding, self.holes[index].filler.unwrap_or_default());
                }
            }
        }
        text
    }

    pub fn input(&self, fillings: &[Filling]) -> Vec<u8> {
        self.text(&(Place::before_gap(0)..Place::past_gap(self.query.input.len())), fillings)
    }

    /// Whether the goal and the constraints hold. No input leaves the solver unless they do.
    pub fn is_satisfied_by(&self, fillings: &[Filling]) -> bool {
        let mut values = FxHashMap::default();
        for &part in &self.moving {
            let op = &self.query.ops[part.0];
            let text = op.stretch().map(|stretch| self.text(stretch, fillings)).unwrap_or_default();
            let of = |operand| values.get(&operand).copied().unwrap_or_else(|| self.query.present(operand));
            values.insert(part, op.value(&text, of));
        }
        self.assertions.iter().all(|assertion| values[assertion] != 0)
    }

    /// Makes `change` to one filling if the query stays satisfied, and says whether it did.
    pub fn try_change(&self, fillings: &mut [Filling], hole: usize, change: impl FnOnce(&mut Filling)) -> bool {
        let before = fillings[hole].clone();
        change(&mut fillings[hole]);
        let is_kept = self.is_satisfied_by(fillings);
        if !is_kept {
            fillings[hole] = before;
        }
        is_kept
    }

    /// Takes back what a model changed for no reason.
    pub fn tidy(&self, fillings: &mut [Filling]) {
        for (index, hole) in self.holes.iter().enumerate() {
            let present = &self.query.input[hole.replaced.clone()];
            if self.try_change(fillings, index, |filling| *filling = Filling { text: present.into(), padding: 0 }) {
                continue;
            }
            for at in (0..fillings[index].text.len()).rev() {
                if !self.try_change(fillings, index, |filling| _ = filling.text.remove(at)) {
                    let mut plain = present.get(at).copied().into_iter().chain(hole.filler);
                    plain.any(|byte| self.try_change(fillings, index, |filling| filling.text[at] = byte));
                }
            }
            let mut step = fillings[index].padding;
            while step > 0 {
                if !self.try_change(fillings, index, |filling| filling.padding -= step) {
                    step /= 2;
                }
                step = step.min(fillings[index].padding);
            }
        }
    }
}

/// A byte that no stretch around `gap` avoids, and if possible one that is in no text that is sought.
fn filler(query: &StringQuery, gap: usize) -> Option<u8> {
    let (mut is_avoided, mut is_sought) = ([false; 256], [false; 256]);
    for (index, op) in query.ops.iter().enumerate() {
        let Some((_, bytes)) = op.test().filter(|(at, _)| at.contains(&Place::before_gap(gap))) else { continue };
        let holds = matches!(op, Op::Avoids(..)) && query.present(Expr(index)) != 0;
        bytes.iter().for_each(|&byte| if holds { &mut is_avoided } else { &mut is_sought }[usize::from(byte)] = true);
    }
    let liked = (b'a'..=b'z').chain(b'0'..=b'9').chain(b' '..=u8::MAX).chain(0..b' ');
    liked.filter(|&byte| !is_avoided[usize::from(byte)]).min_by_key(|&byte| is_sought[usize::from(byte)])
}
