//! Which waiting state runs next.

mod random_path;
mod ranked;
mod rankings;

use random_path::RandomPath;
use ranked::Ranked;
use rankings::{Covers, Distances};
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;
use unmaze_executor::{Code, Coverage, State};

/// The frames of a state that count towards its distance from what is not covered.
const LEAD_FRAMES: usize = 4;

/// A waiting state of one worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StateId(pub u32);

impl StateId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// All that a search knows of a state, which may be on disk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lead {
    pub depth: u32,
    /// The edge that it is about to take.
    pub heading: Option<u32>,
    /// The numbers of the blocks that its frames are in, from the inside out.
    pub blocks: [Option<u32>; LEAD_FRAMES],
}

impl Lead {
    pub fn of(code: &Code, state: &State) -> Self {
        let mut blocks = state.positions().map(|(function, block)| code.block_number(function, block) as u32);
        Self {
            depth: state.depth(),
            heading: state.heading().map(|edge| edge.0),
            blocks: std::array::from_fn(|_| blocks.next()),
        }
    }
}

pub trait Search {
    /// Forgets `gone`, and adds the states that came of it, in the order in which they were forked off.
    fn replace(&mut self, gone: Option<StateId>, new: &[(StateId, Lead)]);

    /// One of its states, which stays until it is replaced.
    fn pick(&mut self) -> Option<StateId>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// Random path and nearest uncovered in turn, each followed by a stretch of depth-first.
    Mixed,
    DepthFirst,
    BreadthFirst,
    RandomPath,
    NearestUncovered,
    PathCovers,
}

impl Strategy {
    pub const ALL: [Self; 6] =
        [Self::Mixed, Self::DepthFirst, Self::BreadthFirst, Self::RandomPath, Self::NearestUncovered, Self::PathCovers];

    pub fn name(self) -> &'static str {
        match self {
            Self::Mixed => "mixed",
            Self::DepthFirst => "depth-first",
            Self::BreadthFirst => "breadth-first",
            Self::RandomPath => "random-path",
            Self::NearestUncovered => "nearest-uncovered",
            Self::PathCovers => "path-covers",
        }
    }

    /// How many runs, from a fork to the next, a picked state and its descendants get.
    pub(crate) fn stretch(self) -> u32 {
        if matches!(self, Self::Mixed | Self::DepthFirst) { 128 } else { 1 }
    }

    pub(crate) fn search<'a>(self, code: &'a Code, coverage: &'a Coverage, seed: u64) -> Box<dyn Search + 'a> {
        let nearest = || Ranked::new(Distances::new(code), coverage);
        match self {
            Self::Mixed => {
                Box::new(InTurn { searches: [Box::new(RandomPath::new(seed)), Box::new(nearest())], turn: 0 })
            }
            Self::DepthFirst => Box::new(Line { states: VecDeque::new(), takes_newest: true }),
            Self::BreadthFirst => Box::new(Line { states: VecDeque::new(), takes_newest: false }),
            Self::RandomPath => Box::new(RandomPath::new(seed)),
            Self::NearestUncovered => Box::new(nearest()),
            Self::PathCovers => Box::new(Ranked::new(Covers::new(code), coverage)),
        }
    }
}

/// Depth-first or breadth-first.
struct Line {
    states: VecDeque<StateId>,
    takes_newest: bool,
}

impl Search for Line {
    fn replace(&mut self, gone: Option<StateId>, new: &[(StateId, Lead)]) {
        if gone.is_some() && self.states.back() == gone.as_ref() {
            self.states.pop_back();
        } else if let Some(at) = gone.and_then(|gone| self.states.iter().position(|&id| id == gone)) {
            self.states.remove(at);
        }
        self.states.extend(new.iter().map(|&(id, _)| id));
    }

    fn pick(&mut self) -> Option<StateId> {
        if self.takes_newest { self.states.back().copied() } else { self.states.front().copied() }
    }
}

struct InTurn<'a> {
    searches: [Box<dyn Search + 'a>; 2],
    turn: usize,
}

impl Search for InTurn<'_> {
    fn replace(&mut self, gone: Option<StateId>, new: &[(StateId, Lead)]) {
        self.searches.iter_mut().for_each(|search| search.replace(gone, new));
    }

    fn pick(&mut self) -> Option<StateId> {
        self.turn = (self.turn + 1) % self.searches.len();
        self.searches[self.turn].pick()
    }
}
