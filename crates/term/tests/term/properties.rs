//! Seeded random terms against the values that their operations should give.

use unmaze_term::random::Generator;
use unmaze_term::{BinaryOp, Digests, Evaluator, Node, Terms, Var, Walker};

#[test]
fn simplified_terms_keep_their_values_and_their_facts() {
    let mut terms = Terms::new();
    for seed in 0..4000 {
        terms.clear();
        let mut generator = Generator::new(seed, 8, 6);
        let samples: Vec<_> = (0..8)
            .map(|index| {
                let width = if index % 2 == 0 { 1 } else { generator.any_width() };
                generator.sample(&mut terms, width, 1 + index / 2)
            })
            .collect();
        let roots: Vec<_> = samples.iter().map(|sample| sample.term).collect();
        for (index, assignment) in generator.assignments.iter().enumerate() {
            let values = Evaluator::of(&terms, assignment);
            for sample in &samples {
                let shown = || terms.display(sample.term, 400, &|_, _| None);
                assert_eq!(terms.width(sample.term), sample.width, "seed {seed}: {}", shown());
                assert_eq!(values.big_value(sample.term), sample.values[index], "seed {seed}: {}", shown());
            }
            for &term in Walker::default().post_order(&terms, &roots) {
                assert!(terms.facts(term).admit(values.value(term)), "seed {seed}: {:?}", terms.node(term));
                if let Node::Lookup(table, offset) = terms.node(term) {
                    let (at, bytes) = (values.value(offset), terms.width(term) / 8);
                    let listed = terms.lookup_offsets(table, offset, bytes).iter().any(|listed| listed == at);
                    assert_eq!(listed, terms.table_window(table, at, bytes).is_some(), "seed {seed}");
                }
            }
        }
    }
}

#[test]
fn the_support_spans_exactly_the_variables() {
    for seed in 0..300 {
        let mut terms = Terms::new();
        let term = Generator::new(seed, 12, 1).sample(&mut terms, 32, 3).term;
        let (vars, support) = (Walker::default().vars(&terms, &[term]), terms.support(term));
        assert_eq!(vars.first().copied(), (!support.is_empty()).then_some(support.first));
        assert_eq!(vars.last().copied(), (!support.is_empty()).then_some(support.last));
    }
}

#[test]
fn digests_follow_structure_and_not_the_arena() {
    let mut seen = std::collections::HashMap::new();
    let (mut crowded, mut crowded_digests) = (Terms::new(), Digests::default());
    for seed in 0..300 {
        let mut fresh = Terms::new();
        let alone = Generator::new(seed, 8, 1).sample(&mut fresh, 16, 3).term;
        let among = Generator::new(seed, 8, 1).sample(&mut crowded, 16, 3).term;
        let digest = crowded_digests.of(&crowded, among);
        assert_eq!(Digests::default().of(&fresh, alone), digest, "seed {seed}");
        assert_eq!(*seen.entry(digest).or_insert(among), among, "seed {seed}");
    }
}

#[test]
fn a_term_can_be_a_million_deep() {
    let mut terms = Terms::new();
    let (input, mut expected) = (terms.word(Var(0), 4), 7u32);
    let mut deep = input;
    for _ in 0..500_000 {
        let shifted = terms.binary_constant(BinaryOp::Mul, deep, 33);
        deep = terms.binary(BinaryOp::Xor, shifted, input);
        expected = expected.wrapping_mul(33) ^ 7;
    }
    assert_eq!(Evaluator::of(&terms, &[7]).value(deep), u64::from(expected));
    assert_eq!(Walker::default().vars(&terms, &[deep]).len(), 4);
    assert!(terms.display(deep, 80, &|_, _| None).len() < 400);
    let mut digests = Digests::default();
    assert_ne!(digests.of(&terms, deep), digests.of(&terms, input));
}
