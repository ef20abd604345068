//! Trimming and colouring.

use proptest::prelude::*;
use unmaze_mutate::{Random, colourise, trim};

fn judge(is_good: impl Fn(&[u8]) -> bool) -> impl FnMut(&[Vec<u8>]) -> Result<Vec<bool>, ()> {
    move |inputs| Ok(inputs.iter().map(|input| is_good(input)).collect())
}

#[test]
fn trimming_keeps_what_matters_and_follows_the_focus() {
    let input = [&[b'.'; 300][..], b"KEY", &[b'.'; 700]].concat();
    let trimmed = trim(&input, 301, 100, judge(|input| input.windows(3).any(|it| it == b"KEY"))).unwrap();
    assert_eq!((trimmed.bytes.as_slice(), trimmed.focus), (&b"KEY"[..], 1));
}

#[test]
fn colouring_changes_all_that_does_not_matter() {
    let coloured = colourise(&[0; 64], &mut Random::new(1), 100, judge(|input| input[20..22] == [0, 0])).unwrap();
    let unchanged: Vec<_> = (0..64).filter(|&at| coloured[at] == 0).collect();
    assert_eq!(unchanged, [20, 21]);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_trimmed_input_is_good_and_cost_its_budget(input in prop::collection::vec(0u8..4, 0..200), runs in 0usize..80) {
        let sum = |input: &[u8]| input.iter().map(|&byte| usize::from(byte)).sum::<usize>();
        let is_good = |candidate: &[u8]| sum(candidate) * 2 >= sum(&input);
        let mut spent = 0;
        let trimmed = trim(&input, input.len(), runs, |inputs| {
            spent += inputs.len();
            judge(is_good)(inputs)
        }).unwrap();
        prop_assert!(is_good(&trimmed.bytes) && spent <= runs + 5);
        prop_assert_eq!(trimmed.focus, trimmed.bytes.len());
    }
}
