//! Compare-and-replace.

use proptest::prelude::*;
use unmaze_abi::control::{ComparisonFlags as Flags, NumberComparison, TextComparison};
use unmaze_mutate::{Probe, Replacements, Replacer, Sites};

/// Every switch has the same cases, and the edges below a limit are covered.
struct CoveredBelow(u32);

impl Sites for CoveredBelow {
    fn cases(&self, _: u32) -> &[u64] {
        &[0x1111, 0x2222]
    }

    fn is_covered(&self, edge: u32) -> bool {
        edge < self.0
    }
}

fn number(bytes: u16, flags: u16, left: u64, right: u64) -> NumberComparison {
    NumberComparison { site: 0, bytes, flags, left, right }
}

fn study(replacer: &mut Replacer, probe: Probe, sites: &CoveredBelow) -> Replacements {
    let mut found = replacer.study(probe, sites);
    replacer.choose(&mut found, 1000);
    found
}

fn applied(found: &Replacements, input: &[u8]) -> Vec<Vec<u8>> {
    found.candidates(input).collect()
}

#[track_caller]
fn assert_proposes(input: &[u8], comparison: NumberComparison, wanted: &[u8]) {
    let found =
        study(&mut Replacer::new(1, 100), Probe { input, numbers: &[comparison], texts: &[] }, &CoveredBelow(1));
    assert!(applied(&found, input).contains(&wanted.to_vec()), "{:?}", applied(&found, input));
}

#[test]
fn numbers_are_found_in_each_encoding() {
    let equal = |bytes, left, right| number(bytes, Flags::CONSTANT, left, right);
    assert_proposes(b".ABCD.", equal(4, 0x44434241, 0x34333231), b".1234.");
    assert_proposes(b".ABCD.", equal(4, 0x41424344, 0x31323334), b".1234.");
    assert_proposes(b".AB.", equal(8, 0x4142, 0x3132), b".12.");
    assert_proposes(b".A.", equal(4, 0x41, 0xffff_fffe), b".\xfe.");
    assert_proposes(b"n=42;", equal(4, 42, 31337), b"n=31337;");
    assert_proposes(b"n=42;", equal(4, 42, u64::from(-7i32 as u32)), b"n=-7;");
    assert_proposes(b".A.", number(1, Flags::CONSTANT | Flags::ORDER, 0x41, 0x61), b".b.");
    assert_proposes(b".AB.", number(2, 0, 0x3132, 0x4142), b".12.");
    assert_proposes(b".AB.", number(2, Flags::SWITCH, 0x4142, 0), b".\x22\x22.");
    assert_proposes(b"abc", number(8, Flags::CONSTANT | Flags::ORDER, 3, 5), b"abcccc");
    let floats = number(8, Flags::FLOAT, 1.5f64.to_bits(), 2.25f64.to_bits());
    assert_proposes(&1.5f32.to_le_bytes(), floats, &2.25f32.to_le_bytes());
}

#[test]
fn a_text_is_replaced_by_a_longer_one_and_becomes_a_token() {
    let mut text = TextComparison { site: 0, lengths: [6, 3], texts: [[0; 64]; 2] };
    text.texts[0][..6].copy_from_slice(b"DELETE");
    text.texts[1][..3].copy_from_slice(b"GET");
    let input = b"> GET /";
    let found = study(&mut Replacer::new(1, 100), Probe { input, numbers: &[], texts: &[text] }, &CoveredBelow(9));
    assert!(applied(&found, input).contains(&b"> DELETE /".to_vec()));
    assert_eq!(found.tokens, [b"DELETE"]);
}

#[test]
fn a_coloured_input_singles_out_the_place() {
    let (input, coloured) = ([0; 200], std::array::from_fn::<u8, 200, _>(|at| at as u8));
    let probe = Probe { input: &input, numbers: &[number(2, Flags::CONSTANT, 0, 0xbeef)], texts: &[] };
    let twin = Probe { input: &coloured, numbers: &[number(2, Flags::CONSTANT, 0x6564, 0xbeef)], texts: &[] };
    let mut replacer = Replacer::new(1, 200);
    let mut found = replacer.study(probe, &CoveredBelow(1));
    assert!(found.ambiguity > 100);
    replacer.refine(&mut found, &input, twin, &CoveredBelow(1));
    replacer.choose(&mut found, 100);
    assert_eq!(applied(&found, &input), [[&[0; 100][..], &[0xef, 0xbe], &[0; 98]].concat()]);
}

#[test]
fn covered_comparisons_back_off() {
    let probe = Probe { input: b"AB", numbers: &[number(2, Flags::CONSTANT, 0x4142, 0x3132)], texts: &[] };
    let tries = |covered| {
        let mut replacer = Replacer::new(1, 100);
        (0..500).filter(|_| !applied(&study(&mut replacer, probe, &CoveredBelow(covered)), b"AB").is_empty()).count()
    };
    assert!((2..25).contains(&tries(2)) && tries(1) > tries(2));
}

#[test]
fn the_first_input_to_match_or_miss_a_row_is_a_lead() {
    let numbers = [number(2, 0, 0x4142, 0x3132), number(2, 0, 0x4142, 0x4142)];
    let probe = Probe { input: b"AB", numbers: &numbers, texts: &[] };
    let mut replacer = Replacer::new(1, 100);
    assert_eq!(study(&mut replacer, probe, &CoveredBelow(2)).leads(b"AB").collect::<Vec<_>>(), [b"AC", b"12"]);
    assert_eq!(study(&mut replacer, probe, &CoveredBelow(2)).leads(b"AB").count(), 0);
    let mut found = replacer.follow(probe, &CoveredBelow(2));
    replacer.choose(&mut found, 100);
    assert_eq!(found.candidates(b"AB").count(), 0);
}

#[test]
fn a_record_grows_to_a_limit_from_a_table() {
    let input = b"\0\x02NAMEab...";
    let probe = Probe { input, numbers: &[number(4, Flags::ORDER, 2, 5)], texts: &[] };
    let found = study(&mut Replacer::new(1, 100), probe, &CoveredBelow(2));
    assert!(applied(&found, input).contains(&b"\0\x05NAMEab\0\0\0...".to_vec()));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_record_gives_patches_that_change_the_input_and_fit(
        input in prop::collection::vec(0u8..3, 0..24),
        records in prop::collection::vec((any::<u32>(), 0u16..10, 0u16..16, 0u64..600, any::<i16>()), 0..8),
        lengths: [u8; 2],
    ) {
        let numbers: Vec<_> = records.iter().map(|&(site, bytes, flags, left, right)| {
            NumberComparison { site, bytes, flags, left, right: right as u64 }
        }).collect();
        let texts = [TextComparison { site: 0, lengths: lengths.map(u16::from), texts: [[0; 64], [1; 64]] }];
        let found = study(&mut Replacer::new(1, 32), Probe { input: &input, numbers: &numbers, texts: &texts }, &CoveredBelow(0));
        prop_assert!(applied(&found, &input).iter().all(|patched| *patched != input && patched.len() <= 32));
    }
}
