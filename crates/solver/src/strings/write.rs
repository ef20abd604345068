//! An attempt at a string query as SMT-LIB text, and z3's model of it as fillings.

use std::fmt::Write;

use rustc_hash::FxHashMap;

use super::layout::{Filling, Layout, Piece};
use super::{Expr, Op, Stretch};

/// The most that one hole takes of bytes that z3 chooses, and of fillers.
const MAX_TEXT: usize = 128;
const MAX_PADDING: usize = 4095;

/// Up to this many bytes are avoided one by one, which z3 finds easier than a regular expression.
const FEW_BYTES: usize = 8;

fn literal(bytes: &[u8]) -> String {
    let escaped = |&byte: &u8| match byte.is_ascii_alphanumeric() {
        true => char::from(byte).to_string(),
        false => format!("\\u{{{byte:x}}}"),
    };
    format!("\"{}\"", bytes.iter().map(escaped).collect::<String>())
}

fn number(value: i128) -> String {
    if value < 0 { format!("(- {})", value.unsigned_abs()) } else { value.to_string() }
}

/// Hole 3 is the string `s3` and then `n3` fillers.
pub fn script(layout: &Layout) -> String {
    let mut writer = Writer { layout, names: FxHashMap::default(), text: String::new() };
    for (index, hole) in layout.holes.iter().enumerate() {
        let padding = if hole.filler.is_some() { MAX_PADDING } else { 0 };
        let _ = writeln!(writer.text, "(declare-const s{index} String) (declare-const n{index} Int)");
        let _ = writeln!(writer.text, "(assert (and (<= (str.len s{index}) {MAX_TEXT}) (<= 0 n{index} {padding})))");
    }
    writer.text.push_str("(assert\n");
    for &part in &layout.moving {
        let (definition, is_truth) = writer.definition(&layout.query.ops[part.0]);
        let _ = writeln!(writer.text, "(let ((e{} {definition}))", part.0);
        writer.names.insert(part, is_truth);
    }
    let all: Vec<String> = layout.stated().map(|assertion| writer.truth(assertion)).collect();
    format!("{}(and true {}){})\n", writer.text, all.join(" "), ")".repeat(layout.moving.len()))
}

struct Writer<'a> {
    layout: &'a Layout<'a>,
    /// The expressions that have a name, and whether that is of the sort Bool.
    names: FxHashMap<Expr, bool>,
    text: String,
}

impl Writer<'_> {
    fn number(&self, expr: Expr) -> String {
        match self.names.get(&expr) {
            None => number(self.layout.query.present(expr)),
            Some(true) => format!("(ite e{} 1 0)", expr.0),
            Some(false) => format!("e{}", expr.0),
        }
    }

    fn truth(&self, expr: Expr) -> String {
        match self.names.get(&expr) {
            None => (self.layout.query.present(expr) != 0).to_string(),
            Some(true) => format!("e{}", expr.0),
            Some(false) => format!("(distinct e{} 0)", expr.0),
        }
    }

    /// `function` of `unit` and of what `each` makes of the pieces of a stretch.
    fn over(&self, stretch: &Stretch, (function, unit): (&str, &str), each: impl Fn(Piece) -> String) -> String {
        let parts: Vec<String> = self.layout.pieces(stretch).into_iter().map(each).collect();
        format!("({function} {unit} {})", parts.join(" "))
    }

    /// One filler stands for any number of them.
    fn string(&self, stretch: &Stretch) -> String {
        self.over(stretch, ("str.++", "\"\""), |piece| match piece {
            Piece::Fixed(bytes) => literal(bytes),
            Piece::Hole(index) => {
                format!("s{index} (ite (> n{index} 0) {} \"\")", literal(self.layout.holes[index].filler.as_slice()))
            }
        })
    }

    fn avoids(&self, stretch: &Stretch, avoided: &[u8]) -> String {
        self.over(stretch, ("and", "true"), |piece| match piece {
            Piece::Fixed(bytes) => (!bytes.iter().any(|byte| avoided.contains(byte))).to_string(),
            Piece::Hole(index) => {
                let is_harmful = self.layout.holes[index].filler.is_some_and(|filler| avoided.contains(&filler));
                let mut text = if is_harmful { format!("(= n{index} 0)") } else { String::new() };
                if avoided.len() <= FEW_BYTES {
                    let lacks = |&byte: &u8| format!(" (not (str.contains s{index} {}))", literal(&[byte]));
                    return text + &avoided.iter().map(lacks).collect::<String>();
                }
                let allowed: Vec<u8> = (0..=u8::MAX).filter(|byte| !avoided.contains(byte)).collect();
                let _ = write!(text, " (str.in_re s{index} (re.* (re.union re.none re.none");
                for run in allowed.chunk_by(|a, b| b - a == 1) {
                    let _ = write!(text, " (re.range {} {})", literal(&run[..1]), literal(&run[run.len() - 1..]));
                }
                text + ")))"
            }
        })
    }

    /// The text of an operation, and whether it is of the sort Bool.
    fn definition(&self, op: &Op) -> (String, bool) {
        let text = match op {
            Op::Number(value) => number(*value),
            Op::Length(stretch) => self.over(stretch, ("+", "0"), |piece| match piece {
                Piece::Fixed(bytes) => bytes.len().to_string(),
                Piece::Hole(index) => format!("(str.len s{index}) n{index}"),
            }),
            Op::IndexOf(stretch, sought) => format!("(str.indexof {} {} 0)", self.string(stretch), literal(sought)),
            // Z3 needs seconds to build a long word around fixed bytes, so at first the word has a hole to itself.
            Op::Contains(stretch, sought) if !self.layout.replaces => {
                self.over(stretch, ("or", "false"), |piece| match piece {
                    Piece::Fixed(bytes) => (op.value(bytes, |_| 0) != 0).to_string(),
                    Piece::Hole(index) => format!("(= s{index} {})", literal(sought)),
                })
            }
            Op::Contains(stretch, sought) => format!("(str.contains {} {})", self.string(stretch), literal(sought)),
            Op::StartsWith(stretch, start) => format!("(str.prefixof {} {})", literal(start), self.string(stretch)),
            Op::Equals(stretch, whole) => format!("(= {} {})", self.string(stretch), literal(whole)),
            Op::Avoids(stretch, avoided) => self.avoids(stretch, avoided),
            Op::Sum(a, b) => format!("(+ {} {})", self.number(*a), self.number(*b)),
            Op::Multiple(a, factor) => format!("(* {} {})", number(*factor), self.number(*a)),
            Op::Quotient(a, divisor) => format!("(div {} {})", self.number(*a), (*divisor).max(1)),
            Op::Less(a, b) => format!("(< {} {})", self.number(*a), self.number(*b)),
            Op::Same(a, b) => format!("(= {} {})", self.number(*a), self.number(*b)),
            Op::Not(a) => format!("(not {})", self.truth(*a)),
            Op::Both(a, b) => format!("(and {} {})", self.truth(*a), self.truth(*b)),
            Op::Choice(test, a, b) => format!("(ite {} {} {})", self.truth(*test), self.number(*a), self.number(*b)),
        };
        use Op::*;
        (text, !matches!(op, Number(_) | Length(_) | IndexOf(..) | Sum(..) | Multiple(..) | Quotient(..) | Choice(..)))
    }
}

/// The command that asks for the fillings. They come as numbers, since versions of z3 escape strings differently.
pub fn request_for_lengths(holes: usize) -> String {
    format!("(get-value ({}))\n", (0..holes).map(|index| format!("(str.len s{index}) n{index} ")).collect::<String>())
}

/// Fillings of the right lengths, from the reply to [`request_for_lengths`].
pub fn blank_fillings(reply: &str, holes: usize) -> Option<Vec<Filling>> {
    let numbers = values(reply).filter(|numbers| numbers.len() == 2 * holes)?;
    let filling = |&[length, padding]: &[usize; 2]| {
        (length <= MAX_TEXT && padding <= MAX_PADDING).then(|| Filling { text: vec![0; length], padding })
    };
    numbers.as_chunks().0.iter().map(filling).collect()
}

/// The command that asks for the bytes of `fillings`. A command may not ask for nothing, so it starts with a zero.
pub fn request_for_bytes(fillings: &[Filling]) -> String {
    let mut request = String::from("(get-value (0");
    for (index, filling) in fillings.iter().enumerate() {
        (0..filling.text.len()).for_each(|at| _ = write!(request, " (str.to_code (str.at s{index} {at}))"));
    }
    request + "))\n"
}

/// Writes the reply to [`request_for_bytes`] into `fillings`.
pub fn read_bytes(reply: &str, fillings: &mut [Filling]) -> Option<()> {
    let mut codes = values(reply)?.into_iter().skip(1);
    for byte in fillings.iter_mut().flat_map(|filling| &mut filling.text) {
        // A character past the bytes is one that no constraint names.
        *byte = codes.next()?.try_into().unwrap_or(u8::MAX);
    }
    Some(())
}

/// The number that ends each pair of a reply to `get-value`.
fn values(reply: &str) -> Option<Vec<usize>> {
    let (mut open, mut values) = (0, Vec::new());
    for (at, byte) in reply.bytes().enumerate() {
        open += i32::from(byte == b'(') - i32::from(byte == b')');
        if byte == b')' && open == 1 {
            values.push(reply[..at].rsplit(char::is_whitespace).next()?.parse().ok()?);
        }
    }
    Some(values)
}
