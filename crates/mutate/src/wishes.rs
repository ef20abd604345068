//! Turns the comparisons of one run into wishes: a value that the program has, and one that it looks for.

use crate::encoding::{low, signed};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::hash::BuildHasher;
use unmaze_abi::control::{COMPARED_TEXT_BYTES, ComparisonFlags, NumberComparison, TextComparison};

/// The most wishes of one run, and the most different comparisons that one site adds to them.
const MAX_WISHES: usize = 4096;
const MAX_PER_SITE: u32 = 96;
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
    /// The same comparison, as the coloured input made it.
    pub coloured: Option<Operands<'a>>,
    /// Whether it may lead to a side that no input has taken.
    pub is_open: bool,
    /// Whether the neighbours of the wanted value are worth trying too.
    pub has_neighbours: bool,
    /// Whether the wanted value is a constant of the program.
    pub is_constant: bool,
}

impl Wish<'_> {
    /// What tells it from the wishes of other runs.
    pub fn key(&self) -> u64 {
        match self.operands {
            Operands::Numbers { .. } if self.is_open && !self.is_constant => self.site.into(),
            Operands::Numbers { want, .. } => FxBuildHasher.hash_one((self.site, want)),
            Operands::Texts { want, .. } => FxBuildHasher.hash_one((self.site, want)),
        }
    }

    /// Whether the wanted value is one that mutation is unlikely to hit upon.
    pub fn is_wide(&self) -> bool {
        match self.operands {
            Operands::Numbers { want, bytes, .. } => signed(want, bytes).unsigned_abs() > 0xff,
            Operands::Texts { want, .. } => want.len() > 1,
        }
    }
}

/// The distinct wishes of a run. The latest come first: they are nearest to where the run gave up.
pub(crate) fn collect<'a>(probe: Probe<'a>, coloured: Option<Probe<'a>>, sites: &impl Sites) -> Vec<Wish<'a>> {
    let mut wishes = Vec::new();
    let mut per_site = FxHashMap::<u32, u32>::default();
    let mut admits = |site, most| {
        let count = per_site.entry(site).or_default();
        *count += 1;
        *count <= most
    };

    let mut seen = FxHashSet::default();
    let twins = pair(probe.texts, coloured.map_or(&[], |it| it.texts), |text| text.site);
    for (text, twin) in probe.texts.iter().zip(twins).rev() {
        let sides = sides_of(text);
        if sides[0] != sides[1]
            && seen.insert((text.site, sides, twin.map(sides_of)))
            && admits(text.site, MAX_PER_SITE * 4)
        {
            wishes.extend([0, 1].map(|had| {
                let operands = |sides: [&'a [u8]; 2]| Operands::Texts { have: sides[had], want: sides[1 - had] };
                let (operands, coloured) = (operands(sides), twin.map(sides_of).map(operands));
                Wish { site: text.site, operands, coloured, is_open: false, has_neighbours: false, is_constant: false }
            }));
        }
    }

    let mut seen = FxHashSet::default();
    let twins = pair(probe.numbers, coloured.map_or(&[], |it| it.numbers), |number| number.site);
    for (number, twin) in probe.numbers.iter().zip(twins).rev() {
        if wishes.len() >= MAX_WISHES {
            break;
        }
        let &NumberComparison { site, flags, left, right, .. } = number;
        let is_order = flags & ComparisonFlags::ORDER != 0;
        let is_open = !sites.is_covered(site) || !sites.is_covered(site.saturating_add(1));
        if matches!(number.bytes, 1 | 2 | 4 | 8)
            && (is_open || !is_order)
            && seen.insert((site, left, right, twin.map(|twin| (twin.left, twin.right))))
            && admits(site, if is_order { MAX_ORDERS_PER_SITE } else { MAX_PER_SITE })
        {
            add_numbers(number, twin, is_open, sites, &mut wishes);
        }
    }
    wishes
}

fn add_numbers(
    number: &NumberComparison,
    twin: Option<&NumberComparison>,
    is_open: bool,
    sites: &impl Sites,
    wishes: &mut Vec<Wish>,
) {
    let (site, bytes) = (number.site, number.bytes as u8);
    let has = |flag| number.flags & flag != 0;
    let is_float = has(ComparisonFlags::FLOAT);
    let is_constant = has(ComparisonFlags::CONSTANT | ComparisonFlags::SWITCH);
    let mut add = |had: fn(&NumberComparison) -> u64, want, is_open| {
        let operands = |have| Operands::Numbers { have: low(have, bytes), want: low(want, bytes), bytes, is_float };
        let is_met = low(had(number) ^ want, bytes) == 0;
        let has_neighbours = has(ComparisonFlags::ORDER) || is_met;
        if is_open || !is_met {
            let (operands, coloured) = (operands(had(number)), twin.map(had).map(operands));
            wishes.push(Wish { site, operands, coloured, is_open, has_neighbours, is_constant });
        }
    };
    if has(ComparisonFlags::SWITCH) {
        for (&case, side) in sites.cases(site).iter().zip(1..) {
            add(|number| number.left, case, !sites.is_covered(site.saturating_add(side)));
        }
    } else {
        add(|number| number.left, number.right, is_open);
        if !is_constant {
            add(|number| number.right, number.left, is_open);
        }
    }
}

fn sides_of(text: &TextComparison) -> [&[u8]; 2] {
    [0, 1].map(|side| &text.texts[side][..usize::from(text.lengths[side]).min(COMPARED_TEXT_BYTES)])
}

/// For each comparison of one run, the one that another run made at the same visit to the same site.
/// A site that the two runs did not visit equally often has no pairs.
fn pair<'a, T>(ours: &[T], theirs: &'a [T], site: fn(&T) -> u32) -> Vec<Option<&'a T>> {
    if theirs.is_empty() || ours.iter().map(site).eq(theirs.iter().map(site)) {
        return (0..ours.len()).map(|index| theirs.get(index)).collect();
    }
    let mut visits = FxHashMap::<u32, (usize, Vec<&T>)>::default();
    ours.iter().for_each(|one| visits.entry(site(one)).or_default().0 += 1);
    theirs.iter().rev().for_each(|one| visits.entry(site(one)).or_default().1.push(one));
    visits.retain(|_, (count, twins)| *count == twins.len());
    ours.iter().map(|one| visits.get_mut(&site(one))?.1.pop()).collect()
}
