//! Terms as SMT-LIB text, in the standard theories of bit-vectors and floats.

use std::fmt::{self, Display, Write};
use std::ops::Range;

use num_bigint::BigUint;
use rustc_hash::FxHashSet;

use super::{STARTING_VALUES, Sort};
use crate::semantics::{encode_float, sign_bit};
use crate::{BinaryOp, Evaluator, Node, Table, Term, Terms, UnaryOp, Var, Walker, check, wide};

/// Declarations and one assertion, which says that some truth values all hold.
#[derive(Default)]
pub struct Formula {
    pub text: String,
    /// The variables that it declares, in ascending order. Variable 7 is named `v7`.
    pub vars: Vec<Var>,
    pub uses_floats: bool,
    /// The computed floats whose bits it declares. Those of term 9 are named `b9`.
    pub float_bits: Vec<Term>,
    /// If it was pushed together from several: where in `text` each but the last ends.
    pub frame_ends: Vec<usize>,
}

impl Formula {
    pub fn new(terms: &Terms, assertions: &[Term], walker: &mut Walker) -> Self {
        let mut writer = Writer { terms, body: String::new(), floats_as_bits: FxHashSet::default() };
        let (mut vars, mut open, mut uses_floats) = (Vec::new(), 0, false);
        let order = walker.post_order(terms, assertions);
        for &term in order {
            match terms.node(term) {
                Node::Constant(_) | Node::WideConstant(_) => {}
                Node::Var(var) => vars.push(var),
                node => {
                    uses_floats |= sort_of(terms, term) == Sort::Float || operand_sort(node) == Sort::Float;
                    writer.put(format_args!("(let ((t{} ", term.index()));
                    writer.definition(term);
                    writer.body.push_str("))\n");
                    open += 1;
                }
            }
        }
        vars.sort_unstable();
        let mut text = String::new();
        for var in &vars {
            let _ = writeln!(text, "(declare-fun v{} () (_ BitVec 8))", var.0);
        }
        writer.body.push_str("(and true true");
        for &assertion in assertions {
            writer.body.push(' ');
            writer.operand(assertion, Sort::Bool);
        }
        // The standard has no way from a float to its bits, so they are a constant that is tied to it.
        let float_bits: Vec<Term> = order.iter().copied().filter(|term| writer.floats_as_bits.contains(term)).collect();
        for &term in &float_bits {
            let (id, width) = (term.index(), terms.width(term));
            let (format, nan) = (float_format(width), encode_float(f64::NAN, width));
            let _ = writeln!(text, "(declare-fun b{id} () (_ BitVec {width}))");
            writer.put(format_args!(
                "\n(ite (fp.isNaN t{id}) (= b{id} (_ bv{nan} {width})) (= t{id} ((_ to_fp {format}) b{id})))"
            ));
        }
        let _ = writeln!(text, "(assert\n{}{})", writer.body, ")".repeat(open + 1));
        Self { text, vars, uses_floats, float_bits, frame_ends: Vec::new() }
    }

    /// Adds the assertion of `frame`, and declares its new variables. Those of floats could clash, so they give `None`.
    pub fn push(&mut self, frame: Self) -> Option<()> {
        let assertion = &frame.text[frame.text.find("(assert").filter(|_| !frame.uses_floats)?..];
        self.frame_ends.extend(Some(self.text.len()).filter(|&end| end > 0));
        for var in frame.vars {
            if let Err(place) = self.vars.binary_search(&var) {
                self.vars.insert(place, var);
                let _ = writeln!(self.text, "(declare-fun v{} () (_ BitVec 8))", var.0);
            }
        }
        self.text.push_str(assertion);
        Some(())
    }

    /// The command that tells [`Script`](super::Script) to start from the values under `assignment`.
    pub fn starting_values(&self, terms: &Terms, assignment: &[u8]) -> String {
        let (mut text, values) = (format!("(set-info {STARTING_VALUES} \""), Evaluator::of(terms, assignment));
        self.vars.iter().for_each(|var| _ = write!(text, " v{}={}", var.0, var.value_in(assignment)));
        self.float_bits.iter().for_each(|&float| _ = write!(text, " b{}={}", float.index(), values.value(float)));
        text + "\")\n"
    }

    /// A whole script, which asks whether the formula can be satisfied.
    pub fn script(&self) -> String {
        let logic = if self.uses_floats { "QF_BVFP" } else { "QF_BV" };
        format!("(set-logic {logic})\n{}(check-sat)\n", self.text)
    }
}

/// The computed float whose sign `term` clears. As `fp.abs`, that needs none of its bits.
fn absolute_of(terms: &Terms, term: Term) -> Option<Term> {
    let (float, kept) = terms.with_constant(BinaryOp::And, term)?;
    let is_computed =
        !matches!(terms.node(float), Node::Binary(BinaryOp::And, ..)) && sort_of(terms, float) == Sort::Float;
    (is_computed && kept == sign_bit(terms.width(term)) - 1).then_some(float)
}

/// The sort that a term's own name has.
fn sort_of(terms: &Terms, term: Term) -> Sort {
    use UnaryOp::*;
    match terms.node(term) {
        Node::Binary(op, ..) if op.is_comparison() => Sort::Bool,
        Node::Binary(op, ..) if op.is_float_arithmetic() || absolute_of(terms, term).is_some() => Sort::Float,
        Node::Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Xor, ..) | Node::Ite(..) if terms.width(term) == 1 => {
            Sort::Bool
        }
        Node::Unary(op, _) if op >= FloatSqrt && !matches!(op, FloatToSigned | FloatToUnsigned) => Sort::Float,
        _ => Sort::Bits,
    }
}

fn operand_sort(node: Node) -> Sort {
    use UnaryOp::*;
    match node {
        Node::Binary(op, ..) if check::takes_floats(op) => Sort::Float,
        Node::Unary(op, _) if op >= FloatSqrt && !matches!(op, SignedToFloat | UnsignedToFloat) => Sort::Float,
        _ => Sort::Bits,
    }
}

pub(super) fn float_format(width: u32) -> &'static str {
    if width == 32 { "8 24" } else { "11 53" }
}

struct Literal<T>(T, u32);

impl<T: Display> Display for Literal<T> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "(_ bv{} {})", self.0, self.1)
    }
}

struct Writer<'a> {
    terms: &'a Terms,
    body: String,
    floats_as_bits: FxHashSet<Term>,
}

impl Writer<'_> {
    fn put(&mut self, text: fmt::Arguments) {
        // Writing to a string cannot fail.
        let _ = self.body.write_fmt(text);
    }

    /// Writes a reference to `term`, converted to the sort `wanted`.
    fn operand(&mut self, term: Term, wanted: Sort) {
        let (id, width) = (term.index(), self.terms.width(term));
        match (sort_of(self.terms, term), wanted, self.terms.node(term)) {
            (_, Sort::Bool, Node::Constant(value)) => self.put(format_args!("{}", value == 1)),
            (Sort::Bits, Sort::Bool, _) => self.put(format_args!("(= t{id} #b1)")),
            (Sort::Bits, Sort::Float, _) => {
                self.call(format_args!("(_ to_fp {})", float_format(width)), &[term], Sort::Bits);
            }
            (Sort::Bool, Sort::Bits, _) => self.put(format_args!("(ite t{id} #b1 #b0)")),
            (Sort::Float, Sort::Bits, _) => {
                self.floats_as_bits.insert(term);
                self.put(format_args!("b{id}"));
            }
            (_, _, Node::Constant(value)) => self.put(format_args!("{}", Literal(value, width))),
            (_, _, Node::WideConstant(id)) => self.put(format_args!("{}", Literal(self.terms.wide_value(id), width))),
            (_, _, Node::Var(var)) => self.put(format_args!("v{}", var.0)),
            _ => self.put(format_args!("t{id}")),
        }
    }

    /// The text of [`operand`](Self::operand), for a definition that repeats it.
    fn reference(&mut self, term: Term, wanted: Sort) -> String {
        let start = self.body.len();
        self.operand(term, wanted);
        self.body.split_off(start)
    }

    fn call(&mut self, function: impl Display, operands: &[Term], sort: Sort) {
        self.put(format_args!("({function}"));
        for &operand in operands {
            self.body.push(' ');
            self.operand(operand, sort);
        }
        self.body.push(')');
    }

    fn definition(&mut self, term: Term) {
        let (width, sort) = (self.terms.width(term), sort_of(self.terms, term));
        match self.terms.node(term) {
            Node::Constant(_) | Node::WideConstant(_) | Node::Var(_) => self.operand(term, sort),
            _ if let Some(float) = absolute_of(self.terms, term) => self.call("fp.abs", &[float], Sort::Float),
            Node::Unary(op, a) => self.unary(op, a, width),
            Node::Binary(BinaryOp::FloatUnordered, a, b) => {
                let (a, b) = (self.reference(a, Sort::Float), self.reference(b, Sort::Float));
                self.put(format_args!("(or (fp.isNaN {a}) (fp.isNaN {b}))"));
            }
            Node::Binary(op, a, b) if sort == Sort::Bool && !op.is_comparison() => {
                self.call(&function_name(op)["bv".len()..], &[a, b], Sort::Bool);
            }
            node @ Node::Binary(op, a, b) => self.call(function_name(op), &[a, b], operand_sort(node)),
            Node::Extract(a, low) => self.call(format_args!("(_ extract {} {low})", low + width - 1), &[a], Sort::Bits),
            Node::Ite(condition, a, b) => {
                let condition = self.reference(condition, Sort::Bool);
                self.call(format_args!("ite {condition}"), &[a, b], sort);
            }
            Node::Lookup(table, offset) => self.lookup(table, offset, width),
        }
    }

    fn unary(&mut self, op: UnaryOp, a: Term, width: u32) {
        use UnaryOp::*;
        let (from, format) = (self.terms.width(a), float_format(width));
        let x = self.reference(a, operand_sort(Node::Unary(op, a)));
        let field = |low: u32, bits: u32| format!("((_ extract {} {low}) {x})", low + bits - 1);
        match op {
            ZeroExtend => self.put(format_args!("((_ zero_extend {}) {x})", width - from)),
            SignExtend => self.put(format_args!("((_ sign_extend {}) {x})", width - from)),
            CountOnes => {
                let narrow = from.ilog2() + 1;
                self.put(format_args!("((_ zero_extend {}) (bvadd {}", width - narrow, Literal(0, narrow)));
                (0..from).for_each(|bit| self.put(format_args!(" ((_ zero_extend {}) {})", narrow - 1, field(bit, 1))));
                self.body.push_str("))");
            }
            LeadingZeros | TrailingZeros => {
                for zeros in 0..from {
                    let bit = field(if op == LeadingZeros { from - 1 - zeros } else { zeros }, 1);
                    self.put(format_args!("(ite (= {bit} #b1) {} ", Literal(zeros, width)));
                }
                self.put(format_args!("{}{}", Literal(from, width), ")".repeat(from as usize)));
            }
            SwapBytes | ReverseBits => {
                let unit = if op == SwapBytes { 8 } else { 1 };
                let last = from / unit - 1;
                (0..last).for_each(|index| self.put(format_args!("(concat {} ", field(index * unit, unit))));
                self.put(format_args!("{}{}", field(last * unit, unit), ")".repeat(last as usize)));
            }
            FloatSqrt => self.put(format_args!("(fp.sqrt RNE {x})")),
            FloatFloor => self.put(format_args!("(fp.roundToIntegral RTN {x})")),
            FloatCeil => self.put(format_args!("(fp.roundToIntegral RTP {x})")),
            FloatTrunc => self.put(format_args!("(fp.roundToIntegral RTZ {x})")),
            FloatRound => self.put(format_args!("(fp.roundToIntegral RNA {x})")),
            FloatRoundEven => self.put(format_args!("(fp.roundToIntegral RNE {x})")),
            FloatToFloat | SignedToFloat => self.put(format_args!("((_ to_fp {format}) RNE {x})")),
            UnsignedToFloat => self.put(format_args!("((_ to_fp_unsigned {format}) RNE {x})")),
            FloatToSigned | FloatToUnsigned => {
                // The standard leaves the result open where it does not fit. Ours saturates.
                let magnitude = width - u32::from(op == FloatToSigned);
                let (limit, highest) = (2f64.powi(magnitude as i32), wide::ones(magnitude));
                let (floor, lowest, function) = match op {
                    FloatToSigned => (-limit, &highest + 1u8, "to_sbv"),
                    _ => (0.0, BigUint::ZERO, "to_ubv"),
                };
                let float =
                    |value| format!("((_ to_fp {}) {})", float_format(from), Literal(encode_float(value, from), from));
                self.put(format_args!("(ite (fp.isNaN {x}) {} ", Literal(0, width)));
                self.put(format_args!("(ite (fp.geq {x} {}) {} ", float(limit), Literal(highest, width)));
                self.put(format_args!("(ite (fp.leq {x} {}) {} ", float(floor), Literal(lowest, width)));
                self.put(format_args!("((_ fp.{function} {width}) RTZ {x}))))"));
            }
        }
    }

    /// A binary search over the runs of equal values, at only the offsets that can occur.
    fn lookup(&mut self, table: Table, offset: Term, width: u32) {
        let (terms, bytes) = (self.terms, width as usize / 8);
        let window = |start: u64| start as usize..start as usize + bytes;
        let same = |a: u64, b: u64| match terms.table_bytes(table) {
            Some(constant) => constant[window(a)] == constant[window(b)],
            None => terms.table_cells(table)[window(a)] == terms.table_cells(table)[window(b)],
        };
        let offsets = terms.lookup_offsets(table, offset, width / 8);
        let mut starts: Vec<u64> = offsets.iter().collect();
        let Some(&last) = starts.last() else { return self.put(format_args!("{}", Literal(0, width))) };
        starts.dedup_by(|next, start| same(*next, *start));
        let (at, bits) = (self.reference(offset, Sort::Bits), last.max(1).ilog2() + 1);
        self.put(format_args!("(ite (bvule {at} {}) ", Literal(last, 64)));
        self.put(format_args!("(let ((i ((_ extract {} 0) {at}))) ", bits - 1));
        self.search(table, &starts, bytes, bits);
        self.put(format_args!(") {})", Literal(0, width)));
    }

    fn search(&mut self, table: Table, starts: &[u64], bytes: usize, bits: u32) {
        if let [start] = *starts {
            return self.cells(table, start as usize..start as usize + bytes);
        }
        let (low, high) = starts.split_at(starts.len() / 2);
        self.put(format_args!("(ite (bvult i {}) ", Literal(high[0], bits)));
        self.search(table, low, bytes, bits);
        self.body.push(' ');
        self.search(table, high, bytes, bits);
        self.body.push(')');
    }

    fn cells(&mut self, table: Table, window: Range<usize>) {
        let (terms, bytes) = (self.terms, window.len());
        if let Some(constant) = terms.table_bytes(table) {
            self.body.push_str("#x");
            return constant[window].iter().rev().for_each(|byte| self.put(format_args!("{byte:02x}")));
        }
        for (index, &cell) in terms.table_cells(table)[window].iter().enumerate().rev() {
            self.body.push_str(if index > 0 { " (concat " } else { " " });
            self.operand(cell, Sort::Bits);
        }
        self.body.push_str(&")".repeat(bytes - 1));
    }
}

pub(super) fn function_name(op: BinaryOp) -> &'static str {
    use BinaryOp::*;
    match op {
        Add => "bvadd",
        Sub => "bvsub",
        Mul => "bvmul",
        UDiv => "bvudiv",
        SDiv => "bvsdiv",
        URem => "bvurem",
        SRem => "bvsrem",
        And => "bvand",
        Or => "bvor",
        Xor => "bvxor",
        Shl => "bvshl",
        LShr => "bvlshr",
        AShr => "bvashr",
        Concat => "concat",
        Eq => "=",
        Ne => "distinct",
        Ult => "bvult",
        Ule => "bvule",
        Slt => "bvslt",
        Sle => "bvsle",
        FloatAdd => "fp.add RNE",
        FloatSub => "fp.sub RNE",
        FloatMul => "fp.mul RNE",
        FloatDiv => "fp.div RNE",
        FloatEq => "fp.eq",
        FloatLt => "fp.lt",
        FloatLe => "fp.leq",
        FloatUnordered => "fp.isNaN",
    }
}
