//! Compare-and-replace: finds a compared value in the input, and puts the other operand in its place.

use crate::{
    Hints, Probe, Random, Sites,
    change::{Change, changes, narrowed, steps},
    encoding::{Bytes, Encoding, occurrences},
    wishes::{self, Operands, Wish},
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

/// The most patches for one input.
const MAX_PATCHES: usize = 1024;
/// The most places that are tried for a wish that is open, and for any other.
const MAX_PLACES: usize = 24;
const MAX_PLACES_IF_COVERED: usize = 3;
/// The most bytes that are searched for one input, so that a large one costs a bounded time.
const MAX_SCANNED_BYTES: usize = 16 << 20;
const MAX_REMEMBERED_WISHES: usize = 1 << 18;
/// A wish is tried on this many inputs before it backs off.
const TRIES_IF_OPEN: usize = 6;
const TRIES_IF_COVERED: usize = 2;
const MAX_WIDE_HINTS: usize = 96;
const MAX_NARROW_HINTS: usize = 48;
/// A site that compares checksums or offsets has no end of operands.
const MAX_TOKENS_PER_SITE: u32 = 256;
const MAX_LEADS_PER_SITE: u32 = 128;
const MAX_VALUES_PER_SITE: u32 = 256;
const MAX_BOUNDS_PER_SITE: u32 = 32;

/// A change to an input, or to its coloured copy.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Patch {
    change: Change,
    is_for_coloured: bool,
}

/// What one run's comparisons suggest.
#[derive(Default)]
pub struct Replacements {
    /// The most promising come first.
    patches: Vec<Patch>,
    leads: Vec<Patch>,
    coloured: Vec<u8>,
    /// How many more places matched open operands than there are such operands. When this is
    /// high, a coloured input pays for itself.
    pub ambiguity: usize,
    pub hints: Hints,
    /// Operands for the dictionary that this replacer has not given before.
    pub tokens: Vec<Vec<u8>>,
    /// The keys of the wishes that were chosen.
    chosen: FxHashSet<u64>,
}

impl Replacements {
    /// The candidates, given the input that was studied.
    pub fn candidates(&self, input: &[u8]) -> impl Iterator<Item = Vec<u8>> {
        self.apply(&self.patches, input)
    }

    /// The candidates to probe even if they bring no coverage: each is the first to match, or to miss,
    /// some wide value. A look-up in a table takes the same edges for each row, but what is compared next differs.
    pub fn leads(&self, input: &[u8]) -> impl Iterator<Item = Vec<u8>> {
        self.apply(&self.leads, input)
    }

    fn apply(&self, patches: &[Patch], input: &[u8]) -> impl Iterator<Item = Vec<u8>> {
        patches.iter().map(move |patch| {
            let mut patched = if patch.is_for_coloured { self.coloured.clone() } else { input.to_vec() };
            patch.change.apply(&mut patched);
            patched
        })
    }
}

/// Remembers what was tried on other inputs, so that hopeless and covered comparisons cost little.
pub struct Replacer {
    random: Random,
    max_length: usize,
    tries: FxHashMap<u64, u32>,
    /// How many different variable operands have been tried at each covered site.
    values_per_site: FxHashMap<u32, u32>,
    tokens: FxHashSet<Bytes>,
    tokens_per_site: FxHashMap<u32, u32>,
    /// The keys of the wishes that have given a lead.
    followed: FxHashSet<u64>,
    leads_per_site: FxHashMap<u32, u32>,
}

impl Replacer {
    pub fn new(seed: u64, max_length: usize) -> Self {
        let (tries, values_per_site, tokens, tokens_per_site, followed, leads_per_site) = Default::default();
        Self {
            random: Random::new(seed),
            max_length,
            tries,
            values_per_site,
            tokens,
            tokens_per_site,
            followed,
            leads_per_site,
        }
    }

    pub fn study(&mut self, probe: Probe, sites: &impl Sites) -> Replacements {
        self.grant(wishes::collect(probe, sites), probe.input)
    }

    /// Studies a lead, of which only the comparisons that no input has made before are of interest.
    pub fn follow(&mut self, probe: Probe, sites: &impl Sites) -> Replacements {
        let mut wishes = wishes::collect(probe, sites);
        wishes.retain(|wish| (wish.is_wide() || wish.is_bound) && !self.tries.contains_key(&wish.key()));
        self.grant(wishes, probe.input)
    }

    fn grant(&mut self, wishes: Vec<Wish>, input: &[u8]) -> Replacements {
        if self.tries.len() > MAX_REMEMBERED_WISHES {
            self.tries.clear();
            self.values_per_site.clear();
        }
        let mut found = Replacements::default();
        self.mine(&wishes, input, &mut found);
        let mut judged = FxHashSet::default();
        found.chosen = wishes.iter().filter(|it| judged.insert(it.key()) && self.is_due(it)).map(Wish::key).collect();
        self.make_patches(wishes, input, None, &mut found);
        found
    }

    /// Makes the patches again, at the places where a coloured copy of `input` has its operands.
    pub fn refine(&mut self, found: &mut Replacements, input: &[u8], coloured: Probe, sites: &impl Sites) {
        if coloured.input.len() == input.len() {
            self.make_patches(wishes::collect(coloured, sites), input, Some(coloured.input), found);
            found.coloured = coloured.input.to_vec();
        }
    }

    /// Backs off: the tries of a wish grow with the logarithm of the times that it is met.
    fn is_due(&mut self, wish: &Wish) -> bool {
        if !wish.is_constant && !wish.is_open && !self.tries.contains_key(&wish.key()) {
            let values = self.values_per_site.entry(wish.site).or_default();
            if *values >= if wish.is_bound { MAX_BOUNDS_PER_SITE } else { MAX_VALUES_PER_SITE } {
                return false;
            }
            *values += 1;
        }
        let count = self.tries.entry(wish.key()).or_default();
        let is_due =
            self.random.below(*count as usize + 1) < if wish.is_open { TRIES_IF_OPEN } else { TRIES_IF_COVERED };
        *count = count.saturating_add(1);
        is_due
    }

    /// Keeps the operands that seem to come from the input, as hints and as tokens.
    fn mine(&mut self, wishes: &[Wish], input: &[u8], found: &mut Replacements) {
        let (mut wide, mut narrow): (Vec<&Wish>, Vec<&Wish>) =
            wishes.iter().filter(|wish| !wish.is_bound).partition(|wish| wish.is_wide());
        self.random.sample(&mut wide, (MAX_SCANNED_BYTES / 8 / (input.len() + 1)).min(4 * MAX_WIDE_HINTS));
        self.random.sample(&mut narrow, MAX_NARROW_HINTS.min(MAX_SCANNED_BYTES / 8 / (input.len() + 1)));
        let (mut encodings, mut pairs) = (Vec::new(), Vec::new());
        for wish in wide.into_iter().chain(narrow) {
            Encoding::all_for(&wish.operands, &mut encodings);
            let spelled = encodings.iter().find_map(|encoding| {
                let have = encoding.spell_had(&wish.operands).filter(|it| occurrences(input, it).next().is_some())?;
                Some((have, encoding.spell_wanted(&wish.operands, 0)?))
            });
            let token = match (spelled, wish.operands) {
                (Some((_, want)), _) => Some(want).filter(|_| !wish.has_neighbours),
                // The program may have decoded the other side, so a text that the input lacks is still a token.
                (None, Operands::Texts { want, .. }) => Some(Bytes::new(want)),
                (None, Operands::Numbers { .. }) => None,
            };
            if let Some(token) = token.filter(|it| wish.is_wide() && !self.tokens.contains(it)) {
                self.add_token(wish.site, token, input, found);
            }
            pairs.extend(spelled.filter(|(have, want)| have != want));
        }
        self.random.sample(&mut pairs, MAX_WIDE_HINTS + MAX_NARROW_HINTS);
        pairs.iter().for_each(|(have, want)| found.hints.push(have, want));
    }

    fn add_token(&mut self, site: u32, token: Bytes, input: &[u8], found: &mut Replacements) {
        let count = self.tokens_per_site.entry(site).or_default();
        // What the input holds already is most often a piece of data, and splicing spreads it anyway.
        if *count < MAX_TOKENS_PER_SITE && token.len() <= 32 && occurrences(input, &token).next().is_none() {
            *count += 1;
            self.tokens.insert(token);
            found.tokens.push(token.to_vec());
        }
    }

    fn make_patches(&mut self, mut wishes: Vec<Wish>, input: &[u8], coloured: Option<&[u8]>, found: &mut Replacements) {
        wishes.retain(|wish| found.chosen.contains(&wish.key()));
        wishes.sort_by_key(|wish| (!wish.is_open, !wish.is_wide()));
        wishes.truncate(MAX_SCANNED_BYTES / 8 / (input.len() + 1) + 8);
        let (mut ranked, max_length) = (Vec::new(), self.max_length);
        found.ambiguity = 0;
        for wish in &wishes {
            let most = if wish.is_open { MAX_PLACES } else { MAX_PLACES_IF_COVERED };
            let (places, matches) = self.places(wish, coloured.unwrap_or(input), most);
            found.ambiguity += if wish.is_open { matches.saturating_sub(1) } else { 0 };
            // Every wish gets its first places before any gets its later ones.
            let rank = |index: usize| if wish.is_open { index / 4 } else { 1 + index };
            // What is wanted of the coloured input, such as its checksum, may not suit the other.
            let base = coloured.filter(|_| !wish.is_constant);
            let patch = |change| {
                let change = narrowed(change, base.unwrap_or(input), max_length)?;
                Some(Patch { change, is_for_coloured: base.is_some() })
            };
            if wish.is_bound && matches > most {
                continue;
            }
            let first = ranked.len();
            for (index, (encoding, range)) in places.into_iter().enumerate() {
                ranked.extend(changes(wish, encoding, range, input).filter_map(patch).map(|it| (rank(index), it)));
            }
            if matches <= MAX_PLACES && ranked.len() > first && self.is_lead(wish) {
                found.leads.push(ranked[first].1.clone());
            }
            ranked.extend(self.resizings(wish, input).filter_map(patch).map(|it| (rank(0), it)));
            if ranked.len() > 8 * MAX_PATCHES {
                break;
            }
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        let mut seen = FxHashSet::default();
        let patches = ranked.iter().map(|(_, patch)| patch).filter(|&patch| seen.insert(patch));
        found.patches = patches.take(MAX_PATCHES).cloned().collect();
    }

    fn is_lead(&mut self, wish: &Wish) -> bool {
        let count = self.leads_per_site.entry(wish.site).or_default();
        let is_lead =
            wish.is_wide() && !wish.is_open && *count < MAX_LEADS_PER_SITE && self.followed.insert(wish.key());
        *count += u32::from(is_lead);
        is_lead
    }

    /// At most `most` places where the input spells the value that the program has, and how many there are.
    fn places(&mut self, wish: &Wish, input: &[u8], most: usize) -> (Vec<Place>, usize) {
        let (mut places, mut matches, mut encodings) = (Vec::new(), 0, Vec::new());
        Encoding::all_for(&wish.operands, &mut encodings);
        for encoding in encodings {
            let Some(have) = encoding.spell_had(&wish.operands) else { continue };
            // A limit is worth a try only where its field is plain to see.
            let is_clear = !wish.is_bound || matches!(encoding, Encoding::Binary { bytes: 2.., .. });
            if places.len() >= most || !is_clear || encoding.spell_wanted(&wish.operands, 0).is_none() {
                continue;
            }
            // A narrower match within a wider one is the same field.
            let is_new = |at: &usize| {
                !places.iter().any(|(other, range): &Place| {
                    is_same_kind(*other, encoding) && range.start <= *at && at + have.len() <= range.end
                })
            };
            let mut starts: Vec<usize> = occurrences(input, &have).filter(is_new).take(4096).collect();
            starts.extend(have.is_empty().then_some(input.len()));
            matches += starts.len();
            self.random.sample(&mut starts, most - places.len());
            places.extend(starts.into_iter().map(|at| (encoding, at..at + have.len())));
        }
        (places, matches)
    }

    /// The program may be comparing the input's length.
    fn resizings(&self, wish: &Wish, input: &[u8]) -> impl Iterator<Item = Change> {
        let wanted = match wish.operands {
            Operands::Numbers { have, want, is_float: false, .. } if wish.is_open && have == input.len() as u64 => {
                usize::try_from(want).ok().filter(|&want| want <= self.max_length)
            }
            _ => None,
        };
        let steps = steps(wish);
        wanted
            .into_iter()
            .flat_map(|want| steps.iter().filter_map(move |&step| want.checked_add_signed(step as isize)))
            .map(Change::Resize)
    }
}

type Place = (Encoding, Range<usize>);

/// Whether two encodings would make the same change where the narrower lies within the wider.
fn is_same_kind(wide: Encoding, narrow: Encoding) -> bool {
    match (wide, narrow) {
        (Encoding::Binary { bytes: wide, .. }, Encoding::Binary { bytes: narrow, .. }) => wide > narrow,
        _ => matches!((wide, narrow), (Encoding::Prefix(_), Encoding::Prefix(_))),
    }
}
