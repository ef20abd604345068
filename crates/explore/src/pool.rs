//! The states that wait in one worker, in memory or on the shelf.

use crate::{
    ledger::Root,
    search::{Lead, Search, StateId},
};
use std::collections::VecDeque;
use unmaze_executor::State;

/// One offer is one in so many of the states, up to a limit.
const OFFERED_SHARE: usize = 8;
const MOST_OFFERED: usize = 4096;

pub struct Waiting {
    /// `None` if it is only on the shelf.
    pub state: Option<Box<State>>,
    /// It has a digest once it is there.
    pub root: Root,
}

/// A state whose existence is open, and how often a solver was asked again.
pub struct Doubt {
    pub waiting: Waiting,
    pub tries: u32,
}

pub struct Pool<'a> {
    search: Box<dyn Search + 'a>,
    slots: Vec<Option<Waiting>>,
    free: Vec<StateId>,
    pub doubts: VecDeque<Doubt>,
    /// Doubts that have had all the time that they may. They stay for a later run.
    pub unresolved: Vec<Waiting>,
    /// About how many states are in memory alone.
    pub unsaved: usize,
}

impl<'a> Pool<'a> {
    pub fn new(search: Box<dyn Search + 'a>) -> Self {
        Self {
            search,
            slots: Vec::new(),
            free: Vec::new(),
            doubts: VecDeque::new(),
            unresolved: Vec::new(),
            unsaved: 0,
        }
    }

    /// The states that can run.
    pub fn len(&self) -> usize {
        self.slots.len() - self.free.len()
    }

    /// The next state to run. Its id must then be [replaced](Self::replace).
    pub fn pick(&mut self) -> Option<(StateId, Waiting)> {
        let id = self.search.pick()?;
        Some((id, self.take(id)?))
    }

    fn take(&mut self, id: StateId) -> Option<Waiting> {
        let waiting = self.slots[id.index()].take()?;
        self.unsaved = self.unsaved.saturating_sub(usize::from(waiting.root.digest.is_none()));
        Some(waiting)
    }

    pub fn replace(&mut self, gone: Option<StateId>, states: impl Iterator<Item = Waiting>) {
        let mut new: Vec<(StateId, Lead)> = Vec::new();
        for waiting in states {
            self.unsaved += usize::from(waiting.root.digest.is_none());
            if waiting.root.doubt.is_some() {
                self.doubts.push_back(Doubt { waiting, tries: 0 });
                continue;
            }
            let id = self.free.pop().unwrap_or_else(|| {
                self.slots.push(None);
                StateId(self.slots.len() as u32 - 1)
            });
            new.push((id, waiting.root.lead));
            self.slots[id.index()] = Some(waiting);
        }
        self.search.replace(gone, &new);
        self.free.extend(gone);
    }

    /// Takes out every other of the states with the fewest forks, which are likely to have the most paths ahead. Handing
    /// over costs by the size of the pool, so a larger one gives more.
    pub fn shallowest(&mut self) -> Vec<Waiting> {
        let depths =
            (0..).zip(&self.slots).filter_map(|(id, slot)| Some((slot.as_ref()?.root.lead.depth, StateId(id))));
        let mut depths: Vec<_> = depths.collect();
        depths.sort_unstable();
        let chosen = depths.iter().step_by(2).take(depths.len().div_ceil(OFFERED_SHARE).min(MOST_OFFERED));
        let take_out = |&(_, id)| {
            let waiting = self.take(id);
            self.replace(Some(id), std::iter::empty());
            waiting
        };
        chosen.filter_map(take_out).collect()
    }

    pub fn all(&mut self) -> impl Iterator<Item = &mut Waiting> {
        let doubts = self.doubts.iter_mut().map(|doubt| &mut doubt.waiting);
        self.slots.iter_mut().flatten().chain(doubts).chain(&mut self.unresolved)
    }
}
