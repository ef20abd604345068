//! A path's condition, an example that meets it, and what it leaves of each byte.

use crate::{list::List, oracle::Rows, tree::Tree};
use std::rc::Rc;
use unmaze_solver::{ByteSet, Patch};
use unmaze_term::{Support, Term, Var};

pub const GROUP: usize = 8;

/// Consecutive variables.
#[derive(Clone)]
pub struct Group {
    pub values: [u8; GROUP],
    pub allowed: [ByteSet; GROUP],
    /// A bit for each that has one value left.
    pub pinned: u8,
}

impl Default for Group {
    fn default() -> Self {
        Self { values: [0; GROUP], allowed: [ByteSet::ALL; GROUP], pinned: 0 }
    }
}

#[derive(Clone, Default)]
pub struct Path {
    pub conditions: List<Term>,
    pub groups: Tree<Group>,
    /// How many variables there are.
    pub vars: u32,
    /// Ascending ranges, with their ends, of the variables that may be bound by more than their allowed values.
    pub tied: Rc<Vec<(u32, u32)>>,
    /// All solutions for some of those. They can be made again, and are not saved.
    pub lists: Rc<[Rc<Rows>]>,
    /// Tells this example from all others of its executor. Zero is for one that has no name yet.
    pub example_id: u64,
}

impl Path {
    #[inline]
    fn group(&self, var: Var) -> Option<&Group> {
        self.groups.get((var.index() / GROUP) as u64).map(|group| &**group)
    }

    fn group_mut(&mut self, var: Var) -> &mut Group {
        self.groups.get_mut((var.index() / GROUP) as u64, Group::default)
    }

    #[inline]
    pub fn value(&self, var: Var) -> u8 {
        self.group(var).map_or(0, |group| group.values[var.index() % GROUP])
    }

    /// A superset of the values that the conditions leave `var`. It is exact unless `var` is tied.
    #[inline]
    pub fn allowed(&self, var: Var) -> ByteSet {
        self.group(var).map_or(ByteSet::ALL, |group| group.allowed[var.index() % GROUP])
    }

    #[inline]
    pub fn is_pinned(&self, var: Var) -> bool {
        self.pinned(var).is_some()
    }

    /// The value of `var`, if it has just one left.
    #[inline]
    pub fn pinned(&self, var: Var) -> Option<u8> {
        let (group, index) = (self.group(var)?, var.index() % GROUP);
        (group.pinned >> index & 1 == 1).then_some(group.values[index])
    }

    /// Says whether that took any value away.
    pub fn narrow(&mut self, var: Var, values: ByteSet) -> bool {
        let before = self.allowed(var);
        let narrows = before & values != before;
        if narrows {
            let (group, index) = (self.group_mut(var), var.index() % GROUP);
            group.allowed[index] = before & values;
            group.pinned |= u8::from((before & values).len() == 1) << index;
        }
        narrows
    }

    pub fn set(&mut self, var: Var, value: u8) {
        if self.value(var) != value {
            self.group_mut(var).values[var.index() % GROUP] = value;
            self.example_id = 0;
        }
    }

    pub fn apply(&mut self, patch: &Patch) {
        patch.changes().iter().for_each(|&(var, value)| self.set(var, value));
    }

    /// Adds variables with these values, and returns the first.
    pub fn extend(&mut self, values: &[u8]) -> Var {
        let first = self.vars;
        self.vars += values.len() as u32;
        (first..).zip(values).for_each(|(var, &value)| self.set(Var(var), value));
        Var(first)
    }

    pub fn example(&self) -> Vec<u8> {
        self.values(Var(0), self.vars)
    }

    pub fn values(&self, first: Var, count: u32) -> Vec<u8> {
        (first.0..first.0 + count).map(|var| self.value(Var(var))).collect()
    }

    #[inline]
    pub fn is_tied(&self, var: Var) -> bool {
        let next = self.tied.partition_point(|&(_, last)| last < var.0);
        self.tied.get(next).is_some_and(|&(first, _)| first <= var.0)
    }

    pub fn tie(&mut self, support: Support) {
        let (first, last) = (support.first.0, support.last.0);
        let start = self.tied.partition_point(|range| range.1 + 1 < first);
        let end = self.tied.partition_point(|range| range.0 <= last.saturating_add(1));
        let joined =
            self.tied[start..end].iter().fold((first, last), |all, range| (all.0.min(range.0), all.1.max(range.1)));
        if !support.is_empty() && self.tied[start..end] != [joined] {
            Rc::make_mut(&mut self.tied).splice(start..end, [joined]);
        }
    }
}
