//! Terms as short, C-like text for people.

use std::fmt::Write;

use crate::BinaryOp::{self, *};
use crate::semantics::{decode_float, mask, sign_extend};
use crate::{Node, Term, Terms, UnaryOp, Var, check};

/// Deeper operands are left out, which also bounds the recursion here.
const MAX_DEPTH: u32 = 24;

/// Binds tighter than any operator.
const ATOM: u8 = 9;

impl Terms {
    /// `term` in about `limit` characters at most, with `...` for what does not fit.
    ///
    /// `name` gives the name of a little-endian run of variables, from its first and its length,
    /// such as `in[4..8]`. If it has none, the bytes are named one by one. Unlike in C, every other
    /// operator binds tighter than a comparison. Signed operators end in `s`.
    pub fn display(&self, term: Term, limit: usize, name: &dyn Fn(Var, u32) -> Option<String>) -> String {
        let mut printer = Printer { terms: self, name, limit, text: String::new(), depth: 0 };
        printer.term(term, 0);
        printer.text
    }
}

struct Printer<'a> {
    terms: &'a Terms,
    name: &'a dyn Fn(Var, u32) -> Option<String>,
    limit: usize,
    text: String,
    depth: u32,
}

impl Printer<'_> {
    /// Prints `term`, in parentheses if it binds less tightly than `context`.
    fn term(&mut self, term: Term, context: u8) {
        if self.depth == MAX_DEPTH || self.text.len() >= self.limit {
            return self.text.push_str("...");
        }
        self.depth += 1;
        let start = self.text.len();
        if self.bare(term) < context {
            self.text.insert(start, '(');
            self.text.push(')');
        }
        self.depth -= 1;
    }

    fn put(&mut self, text: std::fmt::Arguments) {
        // Writing to a string cannot fail.
        let _ = self.text.write_fmt(text);
    }

    /// Prints `term`, and returns how tightly it binds.
    fn bare(&mut self, term: Term) -> u8 {
        let (terms, width) = (self.terms, self.terms.width(term));
        if let Some(binding) = self.run_of_variables(term) {
            return binding;
        }
        match terms.node(term) {
            Node::Constant(value) if width == 1 => self.put(format_args!("{}", value == 1)),
            Node::Constant(value) => self.number(value),
            Node::WideConstant(id) if width <= 256 => self.put(format_args!("{:#x}", terms.wide_value(id))),
            Node::WideConstant(_) => self.text.push_str("0x..."),
            Node::Var(var) => self.put(format_args!("v{}", var.0)),
            Node::Unary(UnaryOp::ZeroExtend, a) => return self.unextended(a),
            Node::Unary(UnaryOp::SignExtend, a) => self.call(&format!("i{}", terms.width(a)), &[a]),
            Node::Unary(op, a) => self.call(&function_name(op, width), &[a]),
            Node::Binary(op, a, b) => return self.binary(op, a, b),
            Node::Extract(a, low) => {
                self.put(format_args!("u{width}("));
                self.term(a, if low == 0 { 0 } else { ATOM });
                if low > 0 {
                    self.put(format_args!(" >> {low}"));
                }
                self.text.push(')');
            }
            Node::Ite(condition, then, otherwise) => {
                self.term(condition, 1);
                self.text.push_str(" ? ");
                self.term(then, 1);
                self.text.push_str(" : ");
                self.term(otherwise, 0);
                return 0;
            }
            Node::Lookup(table, offset) => {
                self.put(format_args!("table{}[", terms.table_len(table)));
                self.term(offset, 0);
                self.text.push(']');
            }
        }
        ATOM
    }

    /// Zero extension is implicit, as in C.
    fn unextended(&mut self, inner: Term) -> u8 {
        self.term(inner, ATOM);
        ATOM
    }

    fn number(&mut self, value: u64) {
        if value < 10 { self.put(format_args!("{value}")) } else { self.put(format_args!("{value:#x}")) }
    }

    fn call(&mut self, function: &str, arguments: &[Term]) {
        self.text.push_str(function);
        for (index, &argument) in arguments.iter().enumerate() {
            self.text.push_str(if index == 0 { "(" } else { ", " });
            self.term(argument, 0);
        }
        self.text.push(')');
    }

    fn binary(&mut self, op: BinaryOp, a: Term, b: Term) -> u8 {
        let width = self.terms.width(a);
        let constant = self.terms.as_constant(b);
        match (op, constant) {
            (Concat, _) => self.call("concat", &[a, b]),
            (FloatUnordered, _) => self.call("isunordered", &[a, b]),
            (Xor, Some(ones)) if ones == mask(width) => {
                self.text.push(if width == 1 { '!' } else { '~' });
                self.term(a, ATOM);
            }
            (Add, Some(value)) if sign_extend(value, width) < 0 => {
                self.term(a, 5);
                self.text.push_str(" - ");
                self.number(value.wrapping_neg() & mask(width));
                return 5;
            }
            _ => {
                let (mut symbol, binding) = operator(op, width);
                let (mut a, mut b) = (a, b);
                let mirrored = symbol.replace('<', ">");
                if op.is_comparison() && self.terms.is_constant(a) {
                    (a, b, symbol) = (b, a, &mirrored);
                }
                // Few readers know the order of the bitwise operators, so they get parentheses.
                let chained = matches!(self.terms.node(a), Node::Binary(inner, ..) if inner == op);
                let tighter = if binding == 4 { ATOM } else { binding + 1 };
                self.operand(op, a, if chained && binding != 3 { binding } else { tighter });
                self.put(format_args!(" {symbol} "));
                self.operand(op, b, if binding <= 2 { binding } else { tighter });
                return binding;
            }
        }
        ATOM
    }

    fn operand(&mut self, op: BinaryOp, operand: Term, context: u8) {
        let width = self.terms.width(operand);
        match self.terms.as_constant(operand) {
            Some(bits) if check::takes_floats(op) && width == 32 => {
                self.put(format_args!("{:?}", decode_float(bits, width) as f32));
            }
            Some(bits) if check::takes_floats(op) => self.put(format_args!("{:?}", decode_float(bits, width))),
            Some(value) if matches!(op, Slt | Sle | SDiv | SRem) => {
                self.put(format_args!("{}", sign_extend(value, width)));
            }
            Some(value) if op.is_shift() => self.put(format_args!("{value}")),
            _ => self.term(operand, context),
        }
    }

    /// Prints `term` by name if it is consecutive variables in either byte order, perhaps without
    /// the low bits of the lowest.
    fn run_of_variables(&mut self, term: Term) -> Option<u8> {
        let (terms, support) = (self.terms, self.terms.support(term));
        if support.is_empty() || support.span() > 32 || terms.width(term).div_ceil(8) != support.span() {
            return None;
        }
        let dropped = 8 * support.span() - terms.width(term);
        let (mut pending, mut low_to_high) = (vec![term], Vec::new());
        while let Some(part) = pending.pop() {
            match terms.node(part) {
                Node::Binary(Concat, high, low) => pending.extend([high, low]),
                Node::Var(var) => low_to_high.push(var.0),
                Node::Extract(byte, low)
                    if low_to_high.is_empty() && low == dropped && low + terms.width(part) == 8 =>
                {
                    let Node::Var(var) = terms.node(byte) else { return None };
                    low_to_high.push(var.0);
                }
                _ => return None,
            }
        }
        let ascending = support.first.0..=support.last.0;
        let name = (self.name)(support.first, support.span())?;
        if low_to_high.iter().copied().eq(ascending.clone()) {
            self.text.push_str(&name);
        } else if low_to_high.iter().copied().eq(ascending.rev()) {
            self.put(format_args!("bswap({name})"));
        } else {
            return None;
        }
        if dropped > 0 {
            self.put(format_args!(" >> {dropped}"));
            return Some(4);
        }
        Some(ATOM)
    }
}

fn function_name(op: UnaryOp, width: u32) -> String {
    use UnaryOp::*;
    match op {
        CountOnes => "popcount".into(),
        LeadingZeros => "clz".into(),
        TrailingZeros => "ctz".into(),
        SwapBytes => "bswap".into(),
        ReverseBits => "bitreverse".into(),
        FloatSqrt => "sqrt".into(),
        FloatFloor => "floor".into(),
        FloatCeil => "ceil".into(),
        FloatTrunc => "trunc".into(),
        FloatRound => "round".into(),
        FloatRoundEven => "roundeven".into(),
        FloatToSigned | SignExtend => format!("to_i{width}"),
        FloatToUnsigned | ZeroExtend => format!("to_u{width}"),
        FloatToFloat | SignedToFloat | UnsignedToFloat => format!("to_f{width}"),
    }
}

/// The symbol of `op`, and how tightly it binds.
fn operator(op: BinaryOp, width: u32) -> (&'static str, u8) {
    match op {
        Or if width == 1 => ("||", 1),
        And if width == 1 => ("&&", 2),
        Eq | FloatEq => ("==", 3),
        Ne | FloatUnordered => ("!=", 3),
        Ult | FloatLt => ("<", 3),
        Ule | FloatLe => ("<=", 3),
        Slt => ("<s", 3),
        Sle => ("<=s", 3),
        And => ("&", 4),
        Or | Concat => ("|", 4),
        Xor => ("^", 4),
        Shl => ("<<", 4),
        LShr => (">>", 4),
        AShr => (">>s", 4),
        Add | FloatAdd => ("+", 5),
        Sub | FloatSub => ("-", 5),
        Mul | FloatMul => ("*", 6),
        UDiv | FloatDiv => ("/", 6),
        SDiv => ("/s", 6),
        URem => ("%", 6),
        SRem => ("%s", 6),
    }
}
