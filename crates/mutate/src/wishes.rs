//! Turns the comparisons of one run into wishes: a value that the program has, and one that it looks for.

use crate::encoding::{low, signed};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::hash::BuildHasher;
use unmaze_abi::control::{COMPARED_TEXT_BYTES, ComparisonFlags, NumberComparison, TextComparison};

const MAX_WISHES: usize = 4096;
/// A site that orders its operands is most often a loop's test, whose rounds are much alike.
const MAX_ORDERS_PER_SITE: u32 = 12;

/// What the campaign knows of the program's sites.
pub trait Sites {
    /// The cases of the switch whose default side is the edge `site`.
    fn cases(&self, site: u32) -> &[u64];
    fn is_covered(&self, edge: u32) -> bool;
}

/// An input, and what the program compared when it ran on it.
#[derive(Clone, Copy)]
pub struct Probe<'a> {
    pub input: &'a [u8],
    pub numbers: &'a [NumberComparison],
    pub texts: &'a [TextComparison],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operands<'a> {
    Numbers { have: u64, want: u64, bytes: u8, is_float: bool },
    Texts { have: &'a [u8], want: &'a [u8] },
}

#[derive(Clone, Copy)]
pub(crate) struct Wish<'a> {
    pub site: u32,
    pub operands: Operands<'a>,
    /// Whether it may lead to a side that no input has taken.
    pub is_open: bool,
    /// Whether the neighbours of the wanted value are worth trying too.
    pub has_neighbours: bool,
    /// Whether the wanted value is taken to be the same for every input.
    pub is_constant: bool,
    /// Whether it is a limit at a covered site, which may come from a table and differ for each kind of record.
    pub is_bound: bool,
}

impl Wish<'_> {
    /// What tells it from the wishes of other runs.
    pub fn key(&self) -> u64 {
        match self.operands {
            Operands::Numbers { .. } if self.is_open && !self.is_constant => self.site.into(),
            Operands::Numbers { want, .. } => FxBuildHasher.hash_one((self.site, want, self.has_neighbours)),
            Operands::Texts { want, .. } => FxBuildHasher.hash_one((self.site, want)),
        }
    }

    /// Whether its site is covered and may have no end of wanted values.
    pub fn is_variable(&self) -> bool {
        !self.is_constant && !self.is_open
    }

    /// Whether the wanted value is one that mutation is unlikely to hit upon.
    pub fn is_wide(&self) -> bool {
        match self.operands {
            Operands::Numbers { want, bytes, .. } => is_wide(want, bytes) && !self.is_bound,
            Operands::Texts { want, .. } => want.len() > 1,
        }
    }
}

/// The distinct wishes of a run. The latest come first: they are nearest to where the run gave up.
pub(crate) fn collect<'a>(probe: Probe<'a>, sites: &impl Sites) -> Vec<Wish<'a>> {
    let mut wishes = Vec::new();
    let mut seen = FxHashSet::default();
    for (site, [one, other]) in probe.texts.iter().rev().map(|text| (text.site, sides_of(text))) {
        if one != other && wishes.len() < MAX_WISHES / 2 && seen.insert((site, one, other)) {
            wishes.extend([(one, other), (other, one)].map(|(have, want)| {
                let operands = Operands::Texts { have, want };
                Wish { site, operands, is_open: false, has_neighbours: false, is_constant: true, is_bound: false }
            }));
        }
    }

    let is_order = |number: &NumberComparison| number.flags & ComparisonFlags::ORDER != 0;
    // For each site that orders its operands, its comparisons in all, and those that have been taken.
    let mut orders = FxHashMap::<u32, (u32, u32)>::default();
    probe.numbers.iter().filter(|it| is_order(it)).for_each(|number| orders.entry(number.site).or_default().0 += 1);
    for number in probe.numbers.iter().rev().filter(|number| matches!(number.bytes, 1 | 2 | 4 | 8)) {
        let is_open = !sites.is_covered(number.site) || !sites.is_covered(number.site.saturating_add(1));
        let is_wanted = !is_order(number)
            || orders.get_mut(&number.site).is_some_and(|(all, taken)| {
                *taken += 1;
                let is_variable = number.flags & (ComparisonFlags::CONSTANT | ComparisonFlags::FLOAT) == 0;
                if is_open { *taken <= MAX_ORDERS_PER_SITE } else { is_variable && *all <= MAX_ORDERS_PER_SITE }
            });
        if is_wanted {
            add_numbers(number, is_open, sites, &mut wishes);
        }
        if wishes.len() >= MAX_WISHES {
            break;
        }
    }
    wishes
}

fn add_numbers(number: &NumberComparison, is_open: bool, sites: &impl Sites, wishes: &mut Vec<Wish>) {
    let (site, bytes) = (number.site, number.bytes as u8);
    let has = |flag| number.flags & flag != 0;
    let is_float = has(ComparisonFlags::FLOAT);
    let is_constant = has(ComparisonFlags::CONSTANT | ComparisonFlags::SWITCH);
    let mut add = |have, want, is_open: bool| {
        let (have, want) = (low(have, bytes), low(want, bytes));
        let operands = Operands::Numbers { have, want, bytes, is_float };
        let is_bound = has(ComparisonFlags::ORDER) && !is_open;
        let has_neighbours = !is_bound && (has(ComparisonFlags::ORDER) || have == want);
        if is_open || have != want || (is_wide(want, bytes) && !is_bound) {
            wishes.push(Wish { site, operands, is_open, has_neighbours, is_constant, is_bound });
        }
    };
    if has(ComparisonFlags::SWITCH) {
        for (&case, side) in sites.cases(site).iter().zip(1..) {
            let is_open = !sites.is_covered(site.saturating_add(side));
            // Mutation hits upon the small cases by itself, and a tokeniser has a great many.
            if is_open || is_wide(case, bytes) {
                add(number.left, case, is_open);
            }
        }
    } else {
        add(number.left, number.right, is_open);
        if !is_constant {
            add(number.right, number.left, is_open);
        }
    }
}

fn is_wide(value: u64, bytes: u8) -> bool {
    signed(value, bytes).unsigned_abs() > 0xff
}

pub(crate) fn sides_of(text: &TextComparison) -> [&[u8]; 2] {
    [0, 1].map(|side| &text.texts[side][..usize::from(text.lengths[side]).min(COMPARED_TEXT_BYTES)])
}
