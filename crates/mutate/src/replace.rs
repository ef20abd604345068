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
/// The chance that a wish is tried halves each time it has been tried on this many inputs.
const TRIES_IF_OPEN: u32 = 4;
const TRIES_IF_WIDE: u32 = 2;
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

/// A patch, with what it is for.
struct Proposal {
    patch: Patch,
    key: u64,
    site: u32,
    /// About how many such patches it takes to gain something. The lowest go first.
    odds: usize,
    may_lead: bool,
    /// Whether its wish counts among the limited values of its site.
    is_variable: bool,
}

/// What one run's comparisons suggest.
#[derive(Default)]
pub struct Replacements {
    /// All that [`Replacer::choose`] chooses from.
    proposals: Vec<Proposal>,
    patches: Vec<Patch>,
    leads: Vec<Patch>,
    coloured: Vec<u8>,
    /// How many more places matched open operands than there are such operands. When this is
    /// high, a coloured input pays for itself.
    pub ambiguity: usize,
    pub hints: Hints,
    /// Operands for the dictionary that this replacer has not given before.
    pub tokens: Vec<Vec<u8>>,
    /// The keys of the wishes whose turn it is.
    due: FxHashSet<u64>,
}

impl Replacements {
    /// The chosen candidates, the most promising first, given the input that was studied.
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
    /// On how many inputs each wish has been tried.
    tries: FxHashMap<u64, u32>,
    /// For each site, how many different variable operands have been tried, and how many leads it has given.
    firsts_per_site: FxHashMap<u32, (u32, u32)>,
    tokens: FxHashSet<Bytes>,
    tokens_per_site: FxHashMap<u32, u32>,
}

impl Replacer {
    pub fn new(seed: u64, max_length: usize) -> Self {
        let (tries, firsts_per_site, tokens, tokens_per_site) = Default::default();
        Self { random: Random::new(seed), max_length, tries, firsts_per_site, tokens, tokens_per_site }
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
            self.firsts_per_site.clear();
        }
        let mut found = Replacements::default();
        self.mine(&wishes, input, &mut found);
        let mut judged = FxHashSet::default();
        found.due = wishes.iter().filter(|it| judged.insert(it.key()) && self.is_due(it)).map(Wish::key).collect();
        self.propose(wishes, input, None, &mut found);
        found
    }

    /// Makes the patches again, at the places where a coloured copy of `input` has its operands.
    pub fn refine(&mut self, found: &mut Replacements, input: &[u8], coloured: Probe, sites: &impl Sites) {
        if coloured.input.len() == input.len() {
            self.propose(wishes::collect(coloured, sites), input, Some(coloured.input), found);
            found.coloured = coloured.input.to_vec();
        }
    }

    /// Chooses the best `most` patches. Only these count as tried, so the others get their turn on another input.
    pub fn choose(&mut self, found: &mut Replacements, most: usize) {
        let mut proposals = std::mem::take(&mut found.proposals);
        proposals.sort_by_key(|proposal| proposal.odds);
        let (mut seen, mut tried) = (FxHashSet::default(), FxHashSet::default());
        for proposal in &proposals {
            if found.patches.len() == most.min(MAX_PATCHES) {
                break;
            }
            found.patches.extend(seen.insert(&proposal.patch).then(|| proposal.patch.clone()));
            if tried.insert(proposal.key) {
                let tries = self.tries.entry(proposal.key).or_default();
                *tries += 1;
                if *tries == 1 {
                    let (values, leads) = self.firsts_per_site.entry(proposal.site).or_default();
                    *values += u32::from(proposal.is_variable);
                    *leads += u32::from(proposal.may_lead);
                    found
                        .leads
                        .extend((proposal.may_lead && *leads <= MAX_LEADS_PER_SITE).then(|| proposal.patch.clone()));
                }
            }
        }
    }

    /// Backs off: the tries of a wish grow with the logarithm of the times that it is met.
    fn is_due(&mut self, wish: &Wish) -> bool {
        let Some(&tries) = self.tries.get(&wish.key()) else {
            let values = self.firsts_per_site.get(&wish.site).map_or(0, |firsts| firsts.0);
            return !wish.is_variable()
                || values < if wish.is_bound { MAX_BOUNDS_PER_SITE } else { MAX_VALUES_PER_SITE };
        };
        let patience = if wish.is_open {
            TRIES_IF_OPEN
        } else if wish.is_wide() {
            TRIES_IF_WIDE
        } else {
            1
        };
        self.random.one_in(1 << (tries / patience).min(24))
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

    fn propose(&mut self, mut wishes: Vec<Wish>, input: &[u8], coloured: Option<&[u8]>, found: &mut Replacements) {
        wishes.retain(|wish| found.due.contains(&wish.key()));
        wishes.sort_by_key(|wish| (!wish.is_open, !wish.is_wide()));
        wishes.truncate(MAX_SCANNED_BYTES / 8 / (input.len() + 1) + 8);
        (found.proposals, found.ambiguity) = (Vec::new(), 0);
        for wish in &wishes {
            let most = if wish.is_open { MAX_PLACES } else { MAX_PLACES_IF_COVERED };
            let (places, matches) = self.places(wish, coloured.unwrap_or(input), most);
            if (wish.is_bound && matches > most) || found.proposals.len() > 16 * MAX_PATCHES {
                continue;
            }
            found.ambiguity += if wish.is_open { matches.saturating_sub(1) } else { 0 };
            let (key, site, is_variable) = (wish.key(), wish.site, wish.is_variable());
            let may_lead = wish.is_wide() && !wish.is_open && matches <= MAX_PLACES;
            let dullness = if wish.is_open {
                1
            } else if wish.is_wide() || wish.is_bound {
                3
            } else {
                12
            };
            let odds = dullness * (1 + self.tries.get(&key).map_or(0, |&tries| tries as usize));
            // What is wanted of the coloured input, such as its checksum, may not suit the other.
            let base = coloured.filter(|_| !wish.is_constant);
            let mut add = |change, odds| {
                if let Some(change) = narrowed(change, base.unwrap_or(input), self.max_length) {
                    let patch = Patch { change, is_for_coloured: base.is_some() };
                    found.proposals.push(Proposal { patch, key, site, odds, may_lead, is_variable });
                }
            };
            self.resizings(wish, input).for_each(|change| add(change, odds));
            for (index, (encoding, range)) in places.into_iter().enumerate() {
                // The first places match in the most bytes.
                let doubt = 1 + index + matches.isqrt();
                changes(wish, encoding, range, input).for_each(|change| add(change, odds * doubt));
            }
        }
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
