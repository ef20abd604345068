//! Reading SMT-LIB: as other tools print it, as we print it, and damaged.

use unmaze_term::random::Generator;
use unmaze_term::smtlib::{Formula, MAX_NESTING, Script};
use unmaze_term::{Evaluator, Term, Terms, Walker};

/// Whether the assertions of each check hold under the starting values.
fn holding(text: &str) -> Vec<bool> {
    let script = Script::parse(text).unwrap_or_else(|error| panic!("{error} in {text}"));
    let values = Evaluator::of(&script.terms, &script.assignment);
    script.checks.iter().map(|check| values.value(check.assertion) == 1).collect()
}

fn refusal(text: &str) -> String {
    Script::parse(text).err().expect("a refusal").to_string()
}

const SAMPLE: &str = "\u{feff}; a comment (\r
(set-info :source |two\nlines|) (set-info :note \"a \"\"quoted\"\" )\") (set-logic QF_BV)
(define-sort Byte () (_ BitVec 8))
(declare-fun |a b| () Byte) (declare-const p Bool)
(define-fun twice ((x Byte)) Byte (bvadd x x |a b|))
(assert (! (let ((|a b| #x03) (y |a b|)) (and (= (twice |a b|) (_ bv6 8)) (= y #b00000000))) :named first))
(check-sat)
(push 2) (declare-const q Bool) (assert q) (check-sat) (pop 1) (check-sat) (pop)
(declare-const q Byte) (check-sat-assuming (first p)) (get-model) (exit) (check-sat)";

#[test]
fn scopes_bindings_and_functions_work() {
    assert_eq!(holding(SAMPLE), [true, false, true, false]);
    let script = Script::parse(SAMPLE).unwrap();
    let model = script.model(script.checks[3], &[0x2a, 1, 0, 7]);
    let values: Vec<_> = model.iter().map(|(name, _, value)| (*name, value.as_str())).collect();
    assert_eq!(values, [("a b", "#x2a"), ("p", "true"), ("q", "#x07")]);
}

#[test]
fn derived_operators_have_their_standard_values() {
    let claims = [
        "(= (bvsmod #xf9 #x03) #x02) (= (bvsmod #x07 #xfd) #xfe) (= (bvsmod #xf9 #x00) #xf9) (= (bvsmod #xfa #x03) #x00)",
        "(= ((_ rotate_left 9) #x81) #x03) (= ((_ rotate_right 1) #x81) #xc0) (= ((_ repeat 5) #b10) #b1010101010)",
        "(= (bvnand #xf0 #x3c) #xcf) (= (bvxnor #xf0 #x3c) #x33) (= (bvcomp #x1 #x1) #b1) (= (bvneg #x01) #xff)",
        "(bvsgt #x01 #xff) (bvuge #xff #x01) (distinct #x1 #x2 #x3) (not (distinct #x1 #x2 #x1)) (=> true false false)",
        "(bvumulo #x10 #x10) (not (bvumulo #x0f #x11)) (bvsaddo #x7f #x01) (bvusubo #x00 #x01) (not (bvssubo #x00 #x01))",
    ];
    for claim in claims {
        assert_eq!(holding(&format!("(assert (and {claim})) (check-sat)")), [true], "{claim}");
    }
}

#[test]
fn what_is_written_reads_back_with_the_same_value() {
    for seed in 0..1500 {
        let (mut terms, mut generator) = (Terms::new(), Generator::new(seed, 8, 1));
        let sample = generator.sample(&mut terms, 1, 3);
        let formula = Formula::new(&terms, &[sample.term], &mut Walker::default());
        let read_back = holding(&(formula.starting_values(&terms, &generator.assignments[0]) + &formula.script()));
        assert_eq!(read_back, [sample.values[0].bit(0)], "seed {seed}");
    }
}

#[test]
fn an_error_names_its_line() {
    assert_eq!(refusal("(check-sat)\n\n(assert (= x\n"), "line 3: this `(` is never closed");
    assert_eq!(refusal("\n(assert\n y)"), "line 3: `y` is not defined");
    assert!(refusal("(assert (= #x1 #x01))").starts_with("line 1: `=` is unknown, or does not take"));
    assert!(refusal("(push)\n(pop 2)").starts_with("line 2: this pops more"));
    assert!(refusal("(define-fun f ((x Bool)) Bool (f x))").contains("`f` is unknown"));
    assert!(refusal("(declare-const x (_ BitVec 0))").contains("1 to 65535 bits"));
}

#[test]
fn depth_and_expansion_are_limited() {
    let nested = |depth| format!("(assert {}true{})(check-sat)", "(not ".repeat(depth), ")".repeat(depth));
    assert_eq!(Script::parse(&nested(200_000)).unwrap().checks[0].assertion, Term::TRUE);
    assert!(refusal(&"(".repeat(MAX_NESTING + 1)).contains("nesting is over the limit"));
    let mut doubling = String::from("(define-fun f0 ((x (_ BitVec 65000))) (_ BitVec 65000) (bvnot x))");
    for level in 1..60 {
        doubling +=
            &format!("(define-fun f{level} ((x (_ BitVec 65000))) (_ BitVec 65000) (f{0} (f{0} x)))", level - 1);
    }
    assert!(refusal(&doubling).contains("expands to more than"));
}

#[test]
fn damaged_scripts_are_refused_or_read_without_a_panic() {
    let (mut rng, mut accepted) = (fastrand::Rng::with_seed(1), 0);
    for seed in 0..6000 {
        let mut terms = Terms::new();
        let sample = Generator::new(seed / 20, 4, 1).sample(&mut terms, 1, 3);
        let ours = Formula::new(&terms, &[sample.term], &mut Walker::default()).script();
        let text = if seed % 4 == 0 { SAMPLE } else { &ours }.replace('(', " ( ").replace(')', " ) ");
        let mut words: Vec<&str> = text.split(' ').filter(|word| !word.is_empty()).collect();
        let (at, from) = (rng.usize(..words.len()), rng.usize(..words.len()));
        words[at] = [words[from], words[from], "", "0", "4294967295", "()", "|", "#xé", "RNE"][rng.usize(..9)];
        if let Ok(script) = Script::parse(&words.join(" ")) {
            Evaluator::of(&script.terms, &script.assignment);
            accepted += 1;
        }
    }
    assert!((100..5000).contains(&accepted), "{accepted}");
}
