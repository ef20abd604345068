//! Turns the counters that one execution left into reported hits, and clears them.

use crate::{modules, shared::shared, sys::ProcessWide};
use core::arch::x86_64::*;
use unmaze_abi::control::{EDGES_PER_MARK, Hit, MAX_EDGES, MAX_HITS, bucket};

const BLOCK: usize = 64;
/// This many marks are tested at once.
const MARK_GROUP: usize = 128;

static HAS_AVX2: ProcessWide<bool> = ProcessWide::new(false);

#[derive(Clone, Copy, PartialEq)]
pub enum Reporting {
    All,
    /// Only the buckets that are not known.
    News,
    /// The same, and from then on they are known.
    NewsOnce,
}

pub fn detect_processor() {
    const OS_SAVES_STATE: u32 = 1 << 27;
    const AVX2: u32 = 1 << 5;
    const VECTOR_STATE: u64 = 0b110;
    *HAS_AVX2.get() = __cpuid(1).ecx & OS_SAVES_STATE != 0
        && __cpuid_count(7, 0).ebx & AVX2 != 0
        // SAFETY: the system has enabled the instruction, as tested above.
        && unsafe { _xgetbv(0) } & VECTOR_STATE == VECTOR_STATE;
}

/// Whether the hits of one more execution are sure to fit.
pub fn has_room() -> bool {
    shared().progress.hits as usize <= MAX_HITS - MAX_EDGES
}

/// Appends the hits, and returns where they end. If the execution `has_marked`, only counters with a mark are read.
pub fn collect(reporting: Reporting, has_marked: bool) -> u32 {
    modules::publish_private_counters();
    modules::each_counter_array(BLOCK, |first_edge, counters| match has_marked {
        true => collect_marked(first_edge, counters, reporting),
        false => collect_all(first_edge, counters, reporting),
    });
    shared().progress.hits
}

#[inline]
fn collect_all(first_edge: usize, counters: &mut [u8], reporting: Reporting) {
    let known = &mut shared().known.0[first_edge..first_edge + counters.len()];
    let (counters, known) = (counters.as_chunks_mut().0, known.as_chunks_mut().0);
    if *HAS_AVX2.get() && reporting != Reporting::All {
        // SAFETY: the processor has AVX2.
        unsafe { collect_news(first_edge, counters, known, reporting) };
    } else {
        for (index, (counts, known)) in counters.iter_mut().zip(known).enumerate() {
            if counted_in(counts) != 0 {
                report_block(first_edge + index * BLOCK, counts, known, reporting);
            }
        }
    }
}

/// Clears the marks that it follows. A group may also hold those of another module, which stay.
#[inline(never)]
fn collect_marked(first_edge: usize, counters: &mut [u8], reporting: Reporting) {
    let own = first_edge / EDGES_PER_MARK..(first_edge + counters.len()).div_ceil(EDGES_PER_MARK);
    let groups = shared().marks.0.as_chunks_mut::<MARK_GROUP>().0.iter_mut().enumerate();
    for (number, group) in groups.take(own.end.div_ceil(MARK_GROUP)).skip(own.start / MARK_GROUP) {
        let words = group.as_chunks_mut::<8>().0;
        if words.iter().fold(0, |any, word| any | u64::from_le_bytes(*word)) == 0 {
            continue;
        }
        for (word, marks) in words.iter_mut().enumerate() {
            let mut rest = u64::from_le_bytes(*marks);
            while rest != 0 {
                let byte = rest.trailing_zeros() as usize / 8;
                rest &= !(0xff << (8 * byte));
                let mark = number * MARK_GROUP + word * 8 + byte;
                if own.contains(&mark) {
                    marks[byte] = 0;
                    let start = (mark - own.start) * EDGES_PER_MARK;
                    let end = counters.len().min(start + EDGES_PER_MARK);
                    collect_all(first_edge + start, &mut counters[start..end], reporting);
                }
            }
        }
    }
}

/// Nearly every block has no news. Those are judged and cleared with no branch on their contents,
/// which change with each input and so cannot be predicted.
#[target_feature(enable = "avx2")]
fn collect_news(first_edge: usize, counters: &mut [[u8; BLOCK]], known: &mut [[u8; BLOCK]], reporting: Reporting) {
    let by_nibble = |shift: u32| {
        let table: [u8; 32] = core::array::from_fn(|index| bucket(((index % 16) << shift) as u8));
        // SAFETY: both types are 32 bytes of plain data.
        unsafe { core::mem::transmute::<[u8; 32], __m256i>(table) }
    };
    let (low_buckets, high_buckets, nibble) = (by_nibble(0), by_nibble(4), _mm256_set1_epi8(15));
    for (index, (counts, known)) in counters.iter_mut().zip(known).enumerate() {
        let news_in = |half: usize| {
            // SAFETY: each half is 32 bytes of a block.
            let (counts, known) = unsafe {
                (_mm256_loadu_si256(counts[half..].as_ptr().cast()), _mm256_loadu_si256(known[half..].as_ptr().cast()))
            };
            let low = _mm256_shuffle_epi8(low_buckets, _mm256_and_si256(counts, nibble));
            let high = _mm256_shuffle_epi8(high_buckets, _mm256_and_si256(_mm256_srli_epi16::<4>(counts), nibble));
            // A high nibble's bucket is above that of any low one.
            _mm256_andnot_si256(known, _mm256_max_epu8(low, high))
        };
        let news = _mm256_or_si256(news_in(0), news_in(32));
        if _mm256_testz_si256(news, news) == 0 {
            report_block(first_edge + index * BLOCK, counts, known, reporting);
        }
        *counts = [0; BLOCK];
    }
}

/// A bit for each counter that is not 0. One loop over those is mispredicted once, where one for each word is eight times.
#[inline(always)]
fn counted_in(counts: &[u8; BLOCK]) -> u64 {
    let zeros = counts.as_chunks::<16>().0.iter().rfold(0, |zeros, part| {
        // SAFETY: every x86-64 has SSE2, and a part is 16 bytes.
        let own =
            unsafe { _mm_movemask_epi8(_mm_cmpeq_epi8(_mm_loadu_si128(part.as_ptr().cast()), _mm_setzero_si128())) };
        zeros << 16 | own as u64
    });
    !zeros
}

#[inline(never)]
fn report_block(first_edge: usize, counts: &mut [u8; BLOCK], known: &mut [u8; BLOCK], reporting: Reporting) {
    let (memory, mut rest) = (shared(), counted_in(counts));
    let mut reported = memory.progress.hits;
    while rest != 0 {
        let index = rest.trailing_zeros() as usize % BLOCK;
        rest &= rest - 1;
        let hit = Hit::new((first_edge + index) as u32, core::mem::take(&mut counts[index]));
        if reporting != Reporting::All && known[index] & hit.bucket() != 0 {
            continue;
        }
        if reporting == Reporting::NewsOnce {
            known[index] |= hit.bucket();
        }
        if let Some(slot) = memory.hits.get_mut(reported as usize) {
            *slot = hit;
            reported += 1;
        }
    }
    memory.progress.hits = reported;
}
