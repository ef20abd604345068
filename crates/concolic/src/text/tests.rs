//! The terms of texts against plain implementations, and their edits against reading the result.

use crate::{Recording, lowering::Lowering, variables};
use fastrand::Rng;
use unmaze_abi::{
    number::{NumberKind, Syntax},
    trace::{ByteLabel, Label, Node, NodeKind, TextOp},
};
use unmaze_solver::{Budget, Config, Solver};
use unmaze_term::{BinaryOp, Evaluator, Term};

/// A trace whose first labels are those of the input's bytes.
struct Trace {
    input: Vec<u8>,
    nodes: Vec<Node>,
    arena: Vec<u8>,
}

impl Trace {
    fn new(input: &[u8]) -> Self {
        let mut trace = Self { input: input.to_vec(), nodes: vec![Node::default()], arena: Vec::new() };
        for (offset, &byte) in input.iter().enumerate() {
            trace.add(NodeKind::Input, 0, 8, [Label::CONCRETE, Label(offset as u32)], byte.into());
        }
        trace
    }

    fn add(&mut self, kind: NodeKind, op: u8, width: u16, [a, b]: [Label; 2], value: u64) -> Label {
        self.nodes.push(Node { kind: kind as u8, op, width, a, rest: b.0.into(), value });
        Label(self.nodes.len() as u32 - 1)
    }

    /// A snapshot of the input's first `bytes` bytes, and then of `fixed`.
    fn snapshot(&mut self, bytes: usize, fixed: &[u8]) -> Label {
        let (start, length) = (self.arena.len(), bytes + fixed.len());
        self.arena.extend(self.input[..bytes].iter().chain(fixed));
        self.arena.resize(start + length.next_multiple_of(8), 0);
        let label = |index| if index < bytes { ByteLabel::new(Label(index as u32 + 1), 0).0 } else { 0 };
        self.arena.extend((0..length).flat_map(|index| label(index).to_le_bytes()));
        self.add(NodeKind::Bytes, 1, 0, [Label::CONCRETE, Label(length as u32)], start as u64)
    }

    fn lower(&mut self, op: TextOp, operands: [Label; 2], width: u16, allows_edits: bool) -> (Lowering, Term) {
        let (label, mut lowering) = (self.add(NodeKind::Text, op as u8, width, operands, 0), Lowering::default());
        if allows_edits {
            lowering.edits.allow(self.input.len());
        }
        let recording = Recording { input: &self.input, nodes: &self.nodes, events: &[], arena: &self.arena };
        let term = lowering.term(&recording, label).unwrap();
        (lowering, term)
    }

    fn number(&mut self, op: TextOp, syntax: Syntax, width: u16, allows_edits: bool) -> (Lowering, Term) {
        let syntax = self.add(NodeKind::Constant, 0, 32, [Label::CONCRETE; 2], syntax.encode().into());
        let text = self.snapshot(self.input.len(), b"\0");
        self.lower(op, [text, syntax], width, allows_edits)
    }

    /// The inputs with which the cheap stages give `term` the value `wanted`.
    fn solve(&self, (mut lowering, term): (Lowering, Term), wanted: u64) -> Vec<Vec<u8>> {
        let mut solver = Solver::new(Config::default());
        solver.begin(&variables::assignment(&self.input));
        let goal = lowering.terms.binary_constant(BinaryOp::Eq, term, wanted);
        let patch = solver.solve(&lowering.terms, goal, Budget::CHEAP).patch.expect("a solution");
        lowering.edits.apply(variables::patched(&self.input, &patch, usize::MAX), patch.changes(), usize::MAX)
    }
}

fn value((lowering, term): &(Lowering, Term), input: &[u8]) -> u64 {
    Evaluator::of(&lowering.terms, &variables::assignment(input)).value(*term)
}

fn random_text(random: &mut Rng, alphabet: &[u8], length: usize) -> Vec<u8> {
    (0..length).map(|_| alphabet[random.usize(..alphabet.len())]).collect()
}

fn search(op: TextOp, text: &[u8], pattern: &[u8]) -> Option<usize> {
    use TextOp::*;
    let string = &text[..text.iter().position(|&byte| byte == 0).map_or(text.len(), |end| end + 1)];
    let is_member = |byte: &u8| pattern.contains(byte);
    match op {
        StringLength => text.iter().position(|&byte| byte == 0),
        FindInBytes => text.iter().position(is_member),
        FindLastInBytes => text.iter().rposition(is_member),
        FindInString => string.iter().position(is_member),
        FindLastInString => string.iter().rposition(is_member),
        SpanInside => text.iter().position(|byte| *byte == 0 || !is_member(byte)),
        SpanOutside => text.iter().position(|byte| *byte == 0 || is_member(byte)),
        FindBytes => text.windows(pattern.len()).position(|window| window == pattern),
        FindString => string.windows(pattern.len()).position(|window| window == pattern),
        _ => string.windows(pattern.len()).position(|window| window.eq_ignore_ascii_case(pattern)),
    }
}

#[test]
fn a_search_means_the_same_on_any_other_input() {
    let mut random = Rng::with_seed(1);
    let searches = &TextOp::ALL[TextOp::StringLength as usize..TextOp::Number as usize];
    for round in 0..2000 {
        let (op, length, sought) = (searches[round % searches.len()], random.usize(1..12), random.usize(1..4));
        let pattern = random_text(&mut random, b"abB", sought);
        let mut trace = Trace::new(&random_text(&mut random, b"aabbABc\0", length));
        let operands = [trace.snapshot(length, b"\0"), trace.snapshot(0, &pattern)];
        let lowered = trace.lower(op, operands, 64, random.bool());
        let other = random_text(&mut random, b"aabbABc\0", length);
        let expected = search(op, &[&other[..], b"\0"].concat(), &pattern).unwrap_or(length + 1);
        assert_eq!(value(&lowered, &other), expected as u64, "{op:?} of {pattern:?} in {other:?}");
    }
}

#[test]
fn a_sum_of_digits_is_the_number_while_its_shape_holds() {
    let (mut random, mut compared) = (Rng::with_seed(2), 0);
    for _ in 0..2000 {
        let kind = NumberKind::ALL[random.usize(..3)];
        let syntax = Syntax::new(kind, [0, 2, 8, 10, 16, 36][random.usize(..6)]);
        let length = random.usize(1..if kind == NumberKind::Float { 12 } else { 22 });
        let start: &[u8] = [&b""[..], b"-", b"+", b"0x", b"-0", b"1."][random.usize(..6)];
        let [one, other] = [(); 2].map(|()| [start, &random_text(&mut random, b"0111779", length)].concat());
        let mut trace = Trace::new(&one);
        if value(&trace.number(TextOp::NumberShape, syntax, 1, false), &other) == 0
            || syntax.scan(&one) != syntax.scan(&other)
        {
            continue;
        }
        let numeral = syntax.scan(&other);
        let expected = match kind {
            NumberKind::Float => super::number::float_bits(&other[..numeral.end], 64),
            _ => numeral.integer(&other, kind).0,
        };
        assert_eq!(value(&trace.number(TextOp::Number, syntax, 64, false), &other), expected, "{syntax:?} {other:?}");
        compared += 1;
    }
    assert!(compared > 500, "{compared}");
}

#[test]
fn a_wanted_integer_is_written_so_that_it_reads_back() {
    let mut random = Rng::with_seed(3);
    for _ in 0..500 {
        let syntax = Syntax::new(NumberKind::ALL[random.usize(..2)], [0, 2, 8, 10, 16, 36][random.usize(..6)]);
        let mut trace =
            Trace::new([&b"1,x"[..], b"-0101010101,x", b"0x1,x", b"+11111111111111111111111,x"][random.usize(..4)]);
        let wanted = (random.i64(..) >> random.u32(..64)) as u64;
        let lowered = trace.number(TextOp::Number, syntax, 64, true);
        let is_lone_zero = trace.input.starts_with(b"0x") && !matches!(syntax.base, 0 | 16 | 36);
        for input in trace.solve(lowered, wanted) {
            let text = input.trim_ascii_start();
            assert_eq!(syntax.scan(text).integer(text, syntax.kind).0, wanted, "{syntax:?} {input:?}");
            assert!(input.ends_with(if is_lone_zero { b"x1,x" } else { b",x" }));
        }
    }
}

#[test]
fn a_wanted_float_is_written_in_place_or_tightly() {
    let mut trace = Trace::new(b"1234.5678;");
    let lowered = trace.number(TextOp::Number, Syntax::new(NumberKind::Float, 0), 64, true);
    assert_eq!(trace.solve(lowered, (-0.25f64).to_bits()), [&b"-00000.25;"[..], b"-0.25;"]);
}

#[test]
fn a_token_grows_and_shrinks_to_a_keyword() {
    let solve = |keyword: &[u8]| {
        let mut trace = Trace::new(b"list all");
        let operands = [trace.snapshot(4, b"\0"), trace.snapshot(0, keyword)];
        let lowered = trace.lower(TextOp::CompareStrings, operands, 32, true);
        trace.solve(lowered, 0)
    };
    assert_eq!(solve(b"enumerate\0"), [b"enumerate all"]);
    assert_eq!(solve(b"rm\0"), [&b"rm\0t all"[..], b"rm all"]);
}

#[test]
fn a_line_grows_to_a_length_and_keeps_its_end() {
    let mut trace = Trace::new(b"ab\nnext");
    let text = trace.snapshot(3, b"\0");
    let lowered = trace.lower(TextOp::StringLength, [text, Label::CONCRETE], 64, true);
    assert_eq!(trace.solve(lowered, 7), [b"abbbbb\nnext"]);
}
