//! The kinds of check that programs make, each of which must be passed without SMT.

use unmaze_solver::{Budget, Config, Solver, Stage, Verdict};
use unmaze_term::{BinaryOp, Term, UnaryOp, Var};

use crate::support::{Walk, solver_with};

const HELPERS: &str = "(define-sort W () (_ BitVec 32)) (define-sort Q () (_ BitVec 64))
    (define-fun mix ((x W) (by W)) W (bvxor x (bvlshr x by)))
    (define-fun mix64 ((x Q) (by Q)) Q (bvxor x (bvlshr x by)))
    (define-fun u ((x (_ BitVec 8))) W ((_ zero_extend 24) x))
    (define-fun f ((x W)) Float32 ((_ to_fp 8 24) x)) (define-fun d ((x Q)) Float64 ((_ to_fp 11 53) x))";

#[track_caller]
fn pass(conditions: &[&str]) -> Walk {
    let mut walk = Walk::new(HELPERS, conditions);
    walk.pass_all(&mut Solver::new(Config::default()), Budget::CHEAP);
    walk
}

#[test]
fn bijections() {
    pass(&[
        "(= (bvadd (bvmul (mix w0 #x0000000f) #x85ebca6b) #x00001234) #xdeadbeef)",
        "(= (mix64 (bvmul (mix64 q8 (_ bv30 64)) #xbf58476d1ce4e5b9) (_ bv27 64)) #x0123456789abcdef)",
        "(= (bvmul w16 #x00000018) #x00000108)",
        "(= (bvsub #x00001000 ((_ rotate_left 7) (bvnot w20))) #x12345678)",
        "(= (bvor (bvshl (bvmul w24 #x00000003) #x0000000b) (bvlshr w28 #x00000015)) #xcbb3186f)",
        "(= (bvxor (bvshl q32 (bvand (bvor q40 (_ bv1 64)) (_ bv31 64))) q32) #x599349960e3a1617)",
    ]);
}

#[test]
fn division_and_remainder() {
    pass(&[
        "(= (bvudiv w0 #x000003e8) #x00001234)",
        "(= (bvurem w0 #x000003e8) #x000001c0)",
        "(= (bvsdiv w8 #xffffff8f) (_ bv17589861 32))",
        "(= (bvsrem w8 #xffffff8f) #xffffffe4)",
        "(= (bvudiv w12 (bvadd (u b16) #x00000100)) #x0074d02d)",
        "(= (bvurem w12 (bvadd (u b16) #x00000100)) #x00000020)",
    ]);
}

#[test]
fn a_decimal_number_is_written_digit_by_digit() {
    let digits: Vec<_> = (0..8).map(|at| format!("(bvule (bvsub b{at} #x30) #x09)")).collect();
    let number = (0..8).fold("#x00000000".into(), |high: String, at| {
        format!("(bvadd (bvmul {high} #x0000000a) (bvsub (u b{at}) #x00000030))")
    });
    let walk = pass(&[
        &format!("(and {})", digits.join(" ")),
        &format!("(= (mix {number} #x00000004) (mix (_ bv73019428 32) #x00000004))"),
    ]);
    assert_eq!(&walk.input[..8], b"73019428");
}

#[test]
fn a_stored_sum_is_repaired() {
    let sum =
        (0..16).fold("#x00000001".into(), |sum: String, at| format!("(bvadd (bvmul {sum} #x0000001f) (u b{at}))"));
    pass(&[&format!("(= (bvurem {sum} #x0000fff1) w16)"), "(= (mix w4 #x0000000a) #x70a593de)"]);
}

#[test]
fn a_crc_is_forged() {
    let bit =
        "(define-fun bit ((c W)) W (bvxor (bvlshr c #x00000001) (bvand #xedb88320 (bvneg (bvand c #x00000001)))))";
    let byte =
        "(define-fun byte ((c W) (x (_ BitVec 8))) W (bit (bit (bit (bit (bit (bit (bit (bit (bvxor c (u x)))))))))))";
    let crc = (0..6).fold("#xffffffff".into(), |crc: String, at| format!("(byte {crc} b{at})"));
    let mut walk = Walk::new(&format!("{HELPERS}{bit}{byte}"), &[&format!("(= {crc} #x12345678)")]);
    assert_eq!(walk.pass_all(&mut Solver::new(Config::default()), Budget::CHEAP), [Stage::Inversion]);
}

#[test]
fn a_short_hash_is_inverted_from_both_ends() {
    let rounds = ["(bvmul (bvxor h (u x)) #x01000193)", "(mix (bvmul (bvadd h (u x)) #x00000401) #x00000006)"];
    for (round, bytes) in rounds.into_iter().zip([4, 9]) {
        let hash = |bytes: &mut dyn Iterator<Item = String>| {
            bytes.fold("#x811c9dc5".into(), |hash: String, byte| format!("(round {hash} {byte})"))
        };
        let of_input = hash(&mut (0..bytes).map(|at| format!("b{at}")));
        let of_secret = hash(&mut (0..bytes).map(|at| format!("(_ bv{} 8)", 23 * at + 7)));
        let definitions = format!("{HELPERS} (define-fun round ((h W) (x (_ BitVec 8))) W {round})");
        let mut walk = Walk::new(&definitions, &[&format!("(= {of_input} {of_secret})")]);
        assert_eq!(walk.solve_last(&mut Solver::new(Config::default()), Budget::CHEAP).verdict, Verdict::Unknown);
        let mut solver = Solver::new(Config { smt_solvers: Vec::new(), ..Config::default() });
        assert_eq!(
            walk.pass_all(&mut solver, Budget::CHEAP.with_smt(std::time::Duration::from_secs(1))),
            [Stage::Meeting]
        );
    }
}

#[test]
fn floats() {
    let scaled = "(fp.sub RNE (fp.mul RNE (f w0) (f #x40200000)) (f #x40e00000))";
    let shifted = "(fp.add RNE (fp.div RNE (f w4) (f #x40400000)) (f w0))";
    pass(&[
        &format!("(fp.gt {scaled} (f #x447a1000))"),
        &format!("(fp.lt {scaled} (f #x447a10a4))"),
        &format!("(and (fp.gt {shifted} (f #xc1480000)) (fp.lt {shifted} (f #xc147d70a)))"),
        "(= ((_ fp.to_sbv 64) RTZ (fp.mul RNE ((_ to_fp 11 53) RNE w8) (d #x405f400000000000))) (bvneg (_ bv91752410375 64)))",
    ]);
}

#[test]
fn sums_of_several_fields() {
    pass(&[
        "(and (bvslt b1 #x00) (bvslt w4 #x00000000))",
        "(= (bvadd (bvmul ((_ sign_extend 32) w4) #x0000000080000000) ((_ zero_extend 32) (mix w8 #x00000007)) ((_ sign_extend 56) b1))
            (bvnot (_ bv2651209187574691 64)))",
        "(bvugt (bvmul ((_ zero_extend 32) w16) ((_ zero_extend 32) w20)) #xf000000000000000)",
        "(= (bvadd (u b24) (u b25) (u b26) (u b27) (u b28)) #x000004f0)",
"(bvumulo q32 (_ bv3 64))",
    ]);
}

#[test]
fn counts_of_bits() {
    let mut walk = Walk::new("", &[]);
    let terms = &mut walk.terms;
    let word = terms.word(Var(0), 8);
    let masked = terms.binary_constant(BinaryOp::Xor, word, 0x1234_5678_9abc_def0);
    let counts = [(UnaryOp::CountOnes, 50), (UnaryOp::LeadingZeros, 4), (UnaryOp::TrailingZeros, 2)];
    let all = counts.into_iter().fold(Term::TRUE, |all, (op, wanted)| {
        let count = terms.unary(op, masked, 64);
        let matches = terms.binary_constant(BinaryOp::Eq, count, wanted);
        terms.and(all, matches)
    });
    walk.conditions.push(all);
    walk.pass_all(&mut Solver::new(Config::default()), Budget::CHEAP);
}

#[test]
fn decoding_through_a_table() {
    let mut walk = Walk::new("", &[]);
    let (terms, mut values) = (&mut walk.terms, [0xff; 256]);
    (b'A'..=b'Z')
        .chain(b'a'..=b'z')
        .chain(b'0'..=b'9')
        .chain(*b"+/")
        .zip(0..)
        .for_each(|(digit, value)| values[usize::from(digit)] = value);
    let (table, mut bits) = (terms.table_of_bytes(&values), terms.constant(0, 64));
    for at in 0..8 {
        let digit = terms.var(Var(at));
        let offset = terms.zero_extend(digit, 64);
        let value = terms.lookup(table, offset, 1);
        walk.conditions.push(terms.binary_constant(BinaryOp::Ult, value, 64));
        let (shifted, extended) = (terms.binary_constant(BinaryOp::Shl, bits, 6), terms.zero_extend(value, 64));
        bits = terms.or(shifted, extended);
    }
    let (shifted, plain) = (terms.binary_constant(BinaryOp::LShr, bits, 11), u64::from_be_bytes(*b"\0\0unmaze"));
    let mixed = terms.binary(BinaryOp::Xor, bits, shifted);
    walk.conditions.push(terms.binary_constant(BinaryOp::Eq, mixed, plain ^ plain >> 11));
    walk.pass_all(&mut Solver::new(Config::default()), Budget::CHEAP);
    assert_eq!(&walk.input[..8], b"dW5tYXpl");
}

#[test]
fn each_cheap_stage_decides_a_query_that_the_others_cannot() {
    use Stage::*;
    let cases: [(Stage, Verdict, &[&str]); 6] = [
        (Intervals, Verdict::Unsat, &["(bvult w0 #x50000000)", "(bvugt (bvadd w0 (u b4)) #x60000000)"]),
        (Orderings, Verdict::Unsat, &["(bvule w0 w4)", "(bvule w4 w8)", "(bvugt w0 w8)"]),
        (Orderings, Verdict::Unsat, &["(bvult w0 #x50000000)", "(bvult (bvmul w0 #x00000003) w0)"]),
        (Inversion, Verdict::Sat, &["(= (mix (bvmul (mix w0 #x0000000d) #x85ebca6b) #x00000003) #x12345678)"]),
        (Enumeration, Verdict::Unsat, &["(= (bvmul h0 h0) #x0002)"]),
        (
            Search,
            Verdict::Sat,
            &["(= (bvmul ((_ zero_extend 32) w0) ((_ zero_extend 32) w0)) (_ bv1524157875019052100 64))"],
        ),
    ];
    for (stage, verdict, conditions) in cases {
        let walk = Walk::new(HELPERS, conditions);
        let answer = walk.solve_last(&mut solver_with(Stage::ALL), Budget::CHEAP);
        assert_eq!((answer.verdict, answer.stage), (verdict, Some(stage)));
        let mut without = Solver::new(Config { disabled: vec![stage], ..Config::default() });
        assert_eq!(walk.solve_last(&mut without, Budget::CHEAP).verdict, Verdict::Unknown, "{stage:?}");
    }
}
