//! The shapes that compiled code makes, and what they simplify to.

use unmaze_term::BinaryOp::*;
use unmaze_term::{Term, Terms, Var, check};

fn show(terms: &Terms, term: Term) -> String {
    let name = |first: Var, bytes| match bytes {
        1 => Some(format!("in[{}]", first.0)),
        _ => Some(format!("in[{}..{}]", first.0, first.0 + bytes)),
    };
    terms.display(term, 200, &name)
}

fn byte(terms: &mut Terms, index: u32, width: u32) -> Term {
    let var = terms.var(Var(index));
    terms.zero_extend(var, width)
}

#[test]
fn shifted_bytes_become_a_word_in_any_order() {
    let terms = &mut Terms::new();
    for order in [[0, 1, 2, 3], [1, 0, 3, 2], [3, 0, 2, 1]] {
        let mut word = terms.constant(0, 32);
        for index in order {
            let extended = byte(terms, index, 32);
            let shifted = terms.binary_constant(Shl, extended, (24 - 8 * index).into());
            word = terms.binary(Add, word, shifted);
        }
        assert_eq!(show(terms, word), "bswap(in[0..4])");
    }
}

#[test]
fn a_masked_field_reads_only_its_bytes() {
    let terms = &mut Terms::new();
    let word = terms.word(Var(4), 4);
    let shifted = terms.binary_constant(LShr, word, 8);
    let field = terms.binary_constant(And, shifted, 0xff);
    let test = terms.binary_constant(Eq, field, 42);
    assert_eq!(show(terms, test), "in[5] == 0x2a");
    let shifted = terms.binary_constant(LShr, word, 10);
    let mixed = terms.binary(Xor, word, shifted);
    assert_eq!(show(terms, mixed), "in[4..8] ^ (in[5..8] >> 2)");
}

#[test]
fn a_value_that_is_stored_and_loaded_by_bytes_is_itself() {
    let terms = &mut Terms::new();
    let word = terms.word(Var(0), 4);
    let value = terms.binary_constant(Mul, word, 77);
    let bytes = [0, 8, 16, 24].map(|low| terms.extract(value, low, 8));
    assert_eq!(bytes.into_iter().reduce(|low, high| terms.concat(high, low)), Some(value));
}

#[test]
fn pointer_arithmetic_cancels() {
    let terms = &mut Terms::new();
    let (index, base) = (byte(terms, 0, 64), 0x5555_0000_1000);
    let mut pointer = terms.binary_constant(Add, index, base + 3);
    for _ in 0..3 {
        pointer = terms.binary_constant(Sub, pointer, 1);
    }
    assert_eq!(terms.binary_constant(Sub, pointer, base), index);
    let inside = terms.binary_constant(Ult, pointer, base + 16);
    assert_eq!(show(terms, inside), "in[0] < 0x10");
    assert_eq!(terms.binary_constant(Ult, pointer, base + 256), Term::TRUE);
}

#[test]
fn a_string_comparison_becomes_equalities_of_bytes() {
    let terms = &mut Terms::new();
    let (below, above, mut order) = (terms.constant(u64::MAX, 32), terms.constant(1, 32), terms.constant(0, 32));
    for (index, letter) in b"GIF".iter().enumerate().rev() {
        let var = terms.var(Var(index as u32));
        let [differs, less] = [Ne, Ult].map(|op| terms.binary_constant(op, var, (*letter).into()));
        let sign = terms.ite(less, below, above);
        order = terms.ite(differs, sign, order);
    }
    let equal = terms.binary_constant(Eq, order, 0);
    assert_eq!(show(terms, equal), "in[0] == 0x47 && in[1] == 0x49 && in[2] == 0x46");
}

#[test]
fn widths_that_do_not_fit_are_refused() {
    assert_eq!(check::binary(Concat, 8, 24), Some(32));
    assert_eq!(check::binary(Concat, 65535, 1), None);
    assert_eq!(check::binary(Add, 8, 16), None);
    assert_eq!(check::binary(FloatAdd, 80, 80), None);
    assert!(!check::extract(32, u64::MAX, 8) && !check::extract(32, 0, 0) && check::extract(32, 24, 8));
}
