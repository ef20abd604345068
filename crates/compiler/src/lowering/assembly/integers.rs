//! x86's plain integer instructions, as big numbers and constant-time code use them.

use super::machine::{AX, DX, Flags, Location, Machine};
use unmaze_ir::{BinaryOp::*, Operand, UnaryOp, Width};

#[rustfmt::skip]
const MNEMONICS: &[&str] = &[
    "adc", "add", "and", "bswap", "cmp", "dec", "imul", "inc", "lea", "mov", "mul", "neg", "not", "or", "rol", "ror", "sal",
    "sar", "sbb", "shl", "shr", "sub", "test", "xor",
];

/// The pieces between the commas that are not in parentheses.
fn operands(text: &str) -> impl Iterator<Item = &str> {
    let mut is_inside = false;
    let parts = move |letter| {
        is_inside = letter == '(' || is_inside && letter != ')';
        letter == ',' && !is_inside
    };
    text.split(parts).map(str::trim)
}

impl Machine<'_, '_> {
    pub fn run(&mut self, statement: &str) -> Option<()> {
        let (mnemonic, rest) = statement.split_once(char::is_whitespace)?;
        let places: Vec<_> = operands(rest).map(|text| self.location(text)).collect::<Option<_>>()?;
        if let (Some(code), &[target]) = (mnemonic.strip_prefix("set"), &places[..]) {
            let holds = self.condition(code)?;
            let byte = self.code().resize(holds, false, 8);
            return self.write(target, byte);
        }
        if let (Some(code), &[source, target @ Location::Register(_, width)]) =
            (mnemonic.strip_prefix("cmov"), &places[..])
        {
            let holds = self.condition(code).or_else(|| self.condition(code.strip_suffix(['w', 'l', 'q'])?))?;
            let (new, old) = (self.read(source, width), self.read(target, width));
            let chosen = self.code().select(holds, new, old);
            return self.write(target, chosen);
        }
        let sized =
            |(letter, width)| Some((mnemonic.strip_suffix(letter).filter(|name| MNEMONICS.contains(name))?, width));
        let natural = places.iter().rev().find_map(|place| match *place {
            Location::Register(_, width @ (8 | 16 | 32 | 64)) => Some((mnemonic, width)),
            _ => None,
        });
        let (name, width) = [('b', 8), ('w', 16), ('l', 32), ('q', 64)].into_iter().find_map(sized).or(natural)?;
        self.operate(name, width, &places)
    }

    fn operate(&mut self, name: &str, width: Width, places: &[Location]) -> Option<()> {
        let (&target, carry) = (places.last()?, self.flags.carry);
        let result = match (name, places) {
            ("mov", &[source, _]) => self.read(source, width),
            ("lea", &[Location::Memory(address), _]) => self.code().extract(address, 0, width),
            ("mul" | "imul", &[source]) if width > 8 => return self.multiply(name == "imul", source, width),
            // The old value does not matter, and may be undefined.
            ("xor" | "sub" | "sbb", &[source, _]) if source == target => {
                let zero = self.code().zero(width);
                self.combine(name, zero, zero)?
            }
            ("rol" | "ror" | "sal" | "sar" | "shl" | "shr", &[count, _]) => self.shift(name, count, target, width),
            (_, &[source, _]) => {
                let (a, b) = (self.read(target, width), self.read(source, width));
                self.combine(name, a, b)?
            }
            (_, [_]) => {
                let (a, zero, one) =
                    (self.read(target, width), self.code().zero(width), self.code().number(width, 1u8));
                match name {
                    "not" => self.code().with(Xor, a, u64::MAX),
                    "bswap" => self.code().unary(UnaryOp::SwapBytes, a, width),
                    "neg" => self.combine("sub", zero, a)?,
                    "inc" => self.combine("add", a, one).inspect(|_| self.flags.carry = carry)?,
                    "dec" => self.combine("sub", a, one).inspect(|_| self.flags.carry = carry)?,
                    _ => return None,
                }
            }
            _ => return None,
        };
        if matches!(name, "cmp" | "test") { Some(()) } else { self.write(target, result) }
    }

    /// An operation on two values that sets the flags.
    fn combine(&mut self, name: &str, a: Operand, b: Operand) -> Option<Operand> {
        let (op, incoming) = match name {
            "add" => (Add, None),
            "sub" | "cmp" => (Sub, None),
            "adc" => (Add, Some(self.flags.carry?)),
            "sbb" => (Sub, Some(self.flags.carry?)),
            "imul" => (Mul, None),
            "and" | "test" => (And, None),
            "or" => (Or, None),
            "xor" => (Xor, None),
            _ => return None,
        };
        let code = self.code();
        let mut result = code.binary(op, a, b);
        let [mut carry, mut overflow] = [op == Mul, true].map(|is_signed| {
            if matches!(op, Add | Sub | Mul) { code.overflows(op, is_signed, a, b) } else { code.zero(1) }
        });
        if let Some(incoming) = incoming {
            let incoming = code.resize(incoming, false, code.width(a));
            // If both steps overflow, the second has undone the first.
            [carry, overflow] = [(carry, false), (overflow, true)].map(|(first, is_signed)| {
                let second = code.overflows(op, is_signed, result, incoming);
                code.binary(Xor, first, second)
            });
            result = code.binary(op, result, incoming);
        }
        self.flags = Flags { carry: Some(carry), overflow: Some(overflow), result: (op != Mul).then_some(result) };
        Some(result)
    }

    fn multiply(&mut self, is_signed: bool, source: Location, width: Width) -> Option<()> {
        let [low, high] = [AX, DX].map(|name| Location::Register(name, width));
        let [a, b] = [low, source].map(|place| {
            let value = self.read(place, width);
            self.code().resize(value, is_signed, 2 * width)
        });
        let product = self.code().binary(Mul, a, b);
        self.flags = Flags::default();
        [(low, 0), (high, width)].into_iter().try_for_each(|(place, start)| {
            let half = self.code().extract(product, start, width);
            self.write(place, half)
        })
    }

    fn shift(&mut self, name: &str, count: Location, target: Location, width: Width) -> Operand {
        let (count, value, wide) = (self.read(count, 8), self.read(target, width), width.max(32));
        self.flags = Flags::default();
        if name.starts_with("ro") {
            let count = self.code().resize(count, false, width);
            return self.lowering.funnel_shift(name == "rol", [value, value, count]);
        }
        let op = match name {
            "sar" => AShr,
            "shr" => LShr,
            _ => Shl,
        };
        let code = self.code();
        let (value, count) = (code.resize(value, op == AShr, wide), code.resize(count, false, wide));
        let count = code.with(And, count, wide - 1);
        let shifted = code.binary(op, value, count);
        code.extract(shifted, 0, width)
    }
}
