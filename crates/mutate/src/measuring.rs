//! Finds out by experiment what a field measures, and remembers that for the place in the program that used it.
//!
//! Raising a size makes the program lose its way. If it finds its way again when as many bytes are
//! added at some place, the size measures up to that place.

use crate::layout::{Field, Layout, Measure, Size};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// Where spans start, in bytes past the end of their field. Others start at the field, or just before it.
const GAPS: [i8; 5] = [0, 1, 2, 4, 8];
const LEAD_INS: [i8; 4] = [0, 1, 2, 4];
const UNITS: [u8; 7] = [2, 3, 4, 6, 8, 12, 16];
/// A length grows by this much, which keeps what follows aligned.
const STEP: usize = 4;
/// An experiment must lose this many edges to tell anything.
const LEAST_LOST_EDGES: usize = 2;
/// A place needs no more experiments once this many agree, or after this many in all.
const ENOUGH_VOTES: u32 = 4;
const MOST_EXPERIMENTS: u32 = 16;
/// Of the edges that a raised size loses, at most this many eighths may stay lost once the bytes are
/// added. Many do where records fill one another exactly, until the inner sizes are known too.
const MOST_EIGHTHS_MISSING: usize = 6;
const MAX_PLACES: usize = 1 << 14;
const EXPERIMENTS_FOR_AN_INPUT: usize = 8;

#[derive(Default)]
struct Evidence {
    votes: Vec<(Measure, u32)>,
    experiments: u32,
    /// The tries in which raising the field changed nothing, as in an input that is malformed already.
    idle_tries: u32,
}

impl Evidence {
    fn leader(&self) -> Option<(Measure, u32)> {
        // Bytes may be added anywhere in a span, so among equals the one that ends last is right.
        self.votes.iter().copied().max_by_key(|&(measure, votes)| (votes, measure.origin))
    }

    fn is_settled(&self) -> bool {
        self.experiments + self.idle_tries / 4 >= MOST_EXPERIMENTS
            || self.leader().is_some_and(|(_, votes)| votes >= ENOUGH_VOTES)
    }

    /// An experiment may succeed by chance, and one on a record of a fixed size fails.
    fn measure(&self) -> Option<Measure> {
        self.leader().filter(|&(_, votes)| 3 * votes > self.experiments).map(|(measure, _)| measure)
    }

    fn record(&mut self, fitting: Option<Vec<Measure>>) {
        let Some(fitting) = fitting else { return self.idle_tries += 1 };
        self.experiments += 1;
        for measure in fitting {
            match self.votes.iter_mut().find(|(known, _)| *known == measure) {
                Some((_, votes)) => *votes += 1,
                None => self.votes.push((measure, 1)),
            }
        }
    }
}

/// What is known of the places that use fields as sizes, by place, width and byte order.
#[derive(Default)]
pub struct Surveyor(FxHashMap<(u64, usize, bool), Evidence>);

fn measures(field: Field) -> impl Iterator<Item = Measure> {
    let width = field.width as i8;
    let origins = GAPS.map(|gap| width + gap).into_iter().chain(LEAD_INS.map(|lead_in| -lead_in));
    let lengths = origins.map(Some).chain([None]).map(|origin| Measure { origin, unit: 1 });
    lengths.chain(UNITS.map(|unit| Measure { origin: Some(width), unit }))
}

impl Surveyor {
    /// The layout of an input. `uses` are the runs of its bytes that a place has used like a size.
    /// `lost_edges` runs variants, and gives for each the input's edges that it does not take, in order.
    pub fn survey<E>(
        &mut self,
        input: &[u8],
        uses: &[(u64, Range<usize>)],
        mut lost_edges: impl FnMut(&[Vec<u8>]) -> Result<Vec<Vec<u32>>, E>,
    ) -> Result<Layout, E> {
        let fields = uses.iter().flat_map(|(place, bytes)| {
            let orders = [false, true].into_iter().take(bytes.len().min(2));
            orders.map(|is_big_endian| (*place, Field { offset: bytes.start, width: bytes.len(), is_big_endian }))
        });
        let is_plausible = |(_, field): &(u64, Field)| field.read(input).is_some_and(|it| it <= input.len() as u64);
        let fields: Vec<_> = fields.filter(is_plausible).collect();
        let key = |place: u64, field: Field| (place, field.width, field.is_big_endian);
        let layout = |known: &FxHashMap<_, Evidence>| {
            let sizes = fields
                .iter()
                .filter_map(|&(place, field)| Size::new(input, field, known.get(&key(place, field))?.measure()?));
            sizes.fold(Layout::default(), |mut layout, size| {
                layout.add(size);
                layout
            })
        };
        let mut left = EXPERIMENTS_FOR_AN_INPUT;
        for &(place, field) in &fields {
            let is_open = self.0.get(&key(place, field)).map_or(self.0.len() < MAX_PLACES, |it| !it.is_settled());
            if is_open && left > 0 {
                left -= 1;
                let fitting = experiment(input, field, &layout(&self.0), &mut lost_edges)?;
                self.0.entry(key(place, field)).or_default().record(fitting);
            }
        }
        Ok(layout(&self.0))
    }
}

/// The measures that explain `field` best, or None if the input tells nothing of it.
/// The other fields of `known` are kept right.
fn experiment<E>(
    input: &[u8],
    field: Field,
    known: &Layout,
    lost_edges: &mut impl FnMut(&[Vec<u8>]) -> Result<Vec<Vec<u32>>, E>,
) -> Result<Option<Vec<Measure>>, E> {
    let mut others = Layout::default();
    // Repairing the lengths inside its span would favour an end inside those.
    let is_outer =
        |size: &&Size| size.field.offset < field.offset || size.field != field && size.measure.origin.is_none();
    known.sizes().iter().filter(is_outer).for_each(|size| others.add(size.clone()));
    let step = |measure: Measure| if measure.unit == 1 { STEP } else { 1 };
    let raised = |by: usize| {
        let mut variant = input.to_vec();
        field.write(&mut variant, field.read(input)? + by as u64).then_some(variant)
    };
    let (Some(long), Some(counted)) = (raised(STEP), raised(1)) else { return Ok(None) };
    let Ok([lost_if_long, lost_if_counted]) = <[Vec<u32>; 2]>::try_from(lost_edges(&[long, counted])?) else {
        return Ok(None);
    };
    if lost_if_long.len().max(lost_if_counted.len()) < LEAST_LOST_EDGES {
        return Ok(None);
    }
    let lost_by = |measure: Measure| if measure.unit == 1 { &lost_if_long } else { &lost_if_counted };
    let filled = |measure: Measure| {
        let Range { start, end } = Size::new(input, field, measure)?.span;
        // A copy of the span's own bytes is the likeliest to be accepted. Its last ones might be a closing mark, and
        // would then make a span that ends too late look right.
        let count = step(measure) * usize::from(measure.unit);
        let own = input.get(start.max(field.bytes().end)..end).and_then(|own| own.get(..count));
        let filling = own.map_or_else(|| vec![0; count], <[u8]>::to_vec);
        let is_telling = end >= field.bytes().end && lost_by(measure).len() >= LEAST_LOST_EDGES;
        let raised = raised(step(measure)).filter(|_| is_telling)?;
        Some((measure, others.spliced(&raised, end..end, &filling, true)))
    };
    let (tried, variants): (Vec<_>, Vec<_>) = measures(field).filter_map(filled).unzip();
    // What counts is the part of the lost edges that stays lost, in eighths.
    let missing = |(&measure, lost): (&Measure, Vec<u32>)| {
        let still = lost_by(measure).iter().filter(|edge| lost.binary_search(edge).is_ok()).count();
        (8 * still).div_ceil(lost_by(measure).len())
    };
    let missing: Vec<usize> = tried.iter().zip(lost_edges(&variants)?).map(missing).collect();
    let least = missing.iter().copied().min().filter(|&least| least <= MOST_EIGHTHS_MISSING);
    Ok(Some(tried.into_iter().zip(missing).filter(|&(_, missing)| Some(missing) == least).map(|(it, _)| it).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::convert::Infallible;

    /// The tags of records that have a length of two bytes, then a tag, a body, and a full stop.
    fn tags(mut input: &[u8]) -> Vec<u8> {
        let mut seen = Vec::new();
        while let [0, length, tag, rest @ ..] = input
            && rest.get(usize::from(*length)) == Some(&b'.')
        {
            seen.push(*tag);
            input = &rest[usize::from(*length) + 1..];
        }
        seen
    }

    #[test]
    fn it_learns_where_a_length_counts_from_and_leaves_other_numbers_alone() {
        let input = b"\0\x05Aabcde.\0\x06Bf\x03ghij.\0\x04Cklmn.\0\x07Dopqrstu.";
        let lost = |variant: &Vec<u8>| {
            let kept = tags(variant);
            let lost_tags = tags(input).into_iter().filter(|tag| !kept.contains(tag));
            lost_tags.flat_map(|tag| [2 * u32::from(tag), 2 * u32::from(tag) + 1]).collect()
        };
        let uses = [(1, 0..2), (1, 9..11), (2, 13..14), (1, 19..21), (1, 27..29)];
        let mut surveyor = Surveyor::default();
        let layout = surveyor.survey(input, &uses, |variants| Ok::<_, Infallible>(variants.iter().map(lost).collect()));
        let spans: Vec<_> = layout.unwrap().sizes().iter().map(|size| size.span.clone()).collect();
        assert_eq!(spans, [3..8, 12..18, 22..26, 30..37]);

        let known = surveyor.survey(b"\0\x01Zz.", &[(1, 0..2)], |_| Err("a place that is known needs no run"));
        assert_eq!(known.unwrap().sizes()[0].span, 3..4);
    }
}
