//! What a trace could have done otherwise, found without building a term.

use crate::Recording;
use rustc_hash::FxHashMap;
use unmaze_abi::{
    control::bucket,
    table::SiteKind,
    trace::{Event, EventKind, Label},
};
use unmaze_program::{Program, Site, SiteIndex};
use unmaze_term::{BinaryOp, Term, Terms};

/// One visit to a site that the input decided.
#[derive(Clone, Copy)]
pub struct Branch<'p> {
    pub site: Site<'p>,
    /// The side that it took. For a site that goes to an address, 0.
    pub side: u32,
    /// Whether later terms hold for all its sides.
    pub is_merged: bool,
    pub(crate) label: Label,
    /// The low bits of what decided it.
    value: u64,
}

impl<'p> Branch<'p> {
    /// The event at `index`, if it is one at a site.
    #[inline]
    pub fn at(recording: &Recording, program: &'p Program, index: usize) -> Option<Self> {
        let (_, event, node) = recording.event(index).filter(|&(kind, ..)| kind == EventKind::Site)?;
        let site = program.site(SiteIndex(event.place.try_into().ok()?))?;
        let side = match site.kind() {
            SiteKind::Branch | SiteKind::Select if node.width == 1 => node.value as u32 & 1,
            SiteKind::Switch { width: width @ ..=64, cases } if *width == node.width.into() => {
                cases.iter().position(|&case| case == node.value).map_or(0, |case| case as u32 + 1)
            }
            SiteKind::IndirectCall | SiteKind::Jump { .. } if node.width == 64 => 0,
            _ => return None,
        };
        Some(Self { site, side, is_merged: event.kind & Event::MERGED != 0, label: event.label, value: node.value })
    }

    fn goes_to_address(&self) -> bool {
        matches!(self.site.kind(), SiteKind::IndirectCall | SiteKind::Jump { .. })
    }

    /// The condition for taking `side`, given the term that decides the site.
    pub(crate) fn condition(&self, terms: &mut Terms, decider: Term, side: u32) -> Option<Term> {
        Some(match self.site.kind() {
            SiteKind::Switch { cases, .. } if side == 0 => cases.iter().fold(Term::TRUE, |all, &case| {
                let differs = terms.binary_constant(BinaryOp::Ne, decider, case);
                terms.and(all, differs)
            }),
            SiteKind::Switch { cases, .. } => {
                terms.binary_constant(BinaryOp::Eq, decider, *cases.get(side as usize - 1)?)
            }
            _ if self.goes_to_address() => terms.binary_constant(BinaryOp::Eq, decider, self.value),
            _ if side == 0 => terms.not(decider),
            _ => decider,
        })
    }
}

/// What a goal wants of its event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Aim {
    /// That its site takes this side, which is this edge.
    Side { side: u32, edge: u32 },
    /// Other values for an address or a size, or the opposite of what a library call assumed.
    Change,
    /// A zero divisor, an access outside its object, or a size that wraps.
    Fault,
}

#[derive(Clone, Copy, Debug)]
pub struct Goal {
    /// The index of its event.
    pub event: u32,
    pub aim: Aim,
    /// The same for each visit to its place, in every trace of this program.
    pub key: u64,
    /// The earlier visits to its place in this trace.
    pub visit: u32,
    /// A hash of the calls that led to it.
    pub context: u16,
    /// A hash of all that was decided before it, in order.
    pub prefix: u64,
    /// A hash of the last decision before it.
    previous: u64,
    /// A hash of how often each side was taken before it, in any order.
    history: u64,
}

#[inline]
fn mix(one: u64, other: u64) -> u64 {
    let product = u128::from(one ^ 0x243f_6a88_85a3_08d3) * u128::from(other ^ 0x9e37_79b9_7f4a_7c15);
    product as u64 ^ (product >> 64) as u64
}

impl Goal {
    pub fn edge(&self) -> Option<u32> {
        if let Aim::Side { edge, .. } = self.aim { Some(edge) } else { None }
    }

    /// Its key, told apart by the calling context and by the bucket of the visit.
    pub fn key_in_context(&self) -> u64 {
        let visits = bucket(self.visit.saturating_add(1).min(255) as u8);
        mix(self.key, u64::from(self.context) << 8 | u64::from(visits))
    }

    /// Its key, told apart by the decision before it.
    pub fn key_in_pair(&self) -> u64 {
        mix(!self.key, self.previous)
    }

    /// Its key, told apart by the round of its loop.
    pub fn key_in_round(&self) -> u64 {
        mix(self.key.rotate_left(32), self.visit.into())
    }

    /// Its key, told apart by all that came before. Paths that differ only in order share one.
    pub fn key_on_path(&self) -> u64 {
        mix(self.key, self.history)
    }

    /// Whether it is among a thinning sample of the visits to its place: all of the first `dense`,
    /// and then four in each doubling.
    pub fn is_sampled(&self, dense: u32) -> bool {
        self.visit < dense || self.visit.trailing_zeros() + 2 >= self.visit.ilog2()
    }
}

/// Calls `visit` with each goal of a trace, in the order of their events.
pub fn each(recording: &Recording, program: &Program, mut visit: impl FnMut(Goal)) {
    let mut visits: FxHashMap<u64, u32> = FxHashMap::default();
    let (mut history, mut prefix, mut previous) = (0u64, 0, 0);
    for index in 0..recording.events.len() {
        let Some((kind, event, node)) = recording.event(index) else { continue };
        let place = mix(event.place, kind as u64);
        let count = visits.entry(place).or_default();
        let mut offer = |aim, key| {
            visit(Goal {
                event: index as u32,
                aim,
                key,
                visit: *count,
                context: event.context,
                prefix,
                previous,
                history,
            })
        };
        let taken = match Branch::at(recording, program, index) {
            Some(branch) if !branch.goes_to_address() => {
                for side in (0..branch.site.sides()).filter(|&side| side != branch.side) {
                    let edge = branch.site.edge(side).0;
                    offer(Aim::Side { side, edge }, edge.into());
                }
                branch.side.into()
            }
            // The other exits of a region are the goals of its own sites.
            None if matches!(kind, EventKind::Site | EventKind::Exit) => continue,
            _ => {
                if matches!(kind, EventKind::Size | EventKind::Divisor | EventKind::InBounds) {
                    offer(Aim::Fault, mix(place, 1));
                }
                if matches!(kind, EventKind::Divisor | EventKind::InBounds) {
                    0
                } else {
                    offer(Aim::Change, mix(place, 2));
                    node.value
                }
            }
        };
        *count += 1;
        previous = mix(place, taken);
        (history, prefix) = (history.wrapping_add(previous), mix(prefix, previous));
    }
}
