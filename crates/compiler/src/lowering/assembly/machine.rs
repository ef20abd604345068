//! The registers and flags of one piece of assembly, and its operands in AT&T's syntax.
//!
//! None always means that the assembly is not understood.

use crate::{
    llvm::Value,
    lowering::{Leaves, code::Code, function::Lowering},
};
use rustc_hash::FxHashMap;
use unmaze_ir::{BinaryOp, Op, Operand, Width};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Name {
    /// By its index in [`LETTERS`].
    Real(usize),
    /// The one that the compiler chooses for a constraint.
    Chosen(usize),
}

pub const AX: Name = Name::Real(0);
pub const DX: Name = Name::Real(3);
const LETTERS: [&str; 14] = ["ax", "bx", "cx", "dx", "si", "di", "8", "9", "10", "11", "12", "13", "14", "15"];

#[derive(Clone, Copy, PartialEq)]
pub enum Location {
    Register(Name, Width),
    Memory(Operand),
    Immediate(u64),
}

/// Each is there if an instruction that is understood has set it.
#[derive(Clone, Copy, Default)]
pub struct Flags {
    pub carry: Option<Operand>,
    pub overflow: Option<Operand>,
    /// What the zero and the sign flag are of.
    pub result: Option<Operand>,
}

enum Output<'c> {
    Register(Name, Width),
    Condition(&'c str, Width),
}

pub struct Machine<'m, 'u> {
    pub lowering: &'m mut Lowering<'u>,
    pub flags: Flags,
    /// As much of each as has been written.
    registers: FxHashMap<Name, Operand>,
    /// What `$0`, `$1` and so on stand for.
    numbered: Vec<Location>,
    outputs: Vec<Output<'m>>,
}

fn real_register(name: &str) -> Option<(Name, Width)> {
    LETTERS.iter().enumerate().find_map(|(index, letters)| {
        let names = if index < 6 {
            [
                format!("r{letters}"),
                format!("e{letters}"),
                letters.to_string(),
                format!("{}l", letters.trim_end_matches('x')),
            ]
        } else {
            ["", "d", "w", "b"].map(|size| format!("r{letters}{size}"))
        };
        Some((Name::Real(index), 64 >> names.iter().position(|known| known == name)?))
    })
}

fn number(text: &str) -> Option<u64> {
    match (text.strip_prefix('-'), text.strip_prefix("0x")) {
        (Some(magnitude), _) => number(magnitude).map(u64::wrapping_neg),
        (_, Some(digits)) => u64::from_str_radix(digits, 16).ok(),
        _ => u64::from_str_radix(text, if text.starts_with('0') { 8 } else { 10 }).ok(),
    }
}

impl<'m, 'u> Machine<'m, 'u> {
    /// Outputs in memory and all inputs have an argument each, and the other outputs are the call's results.
    pub fn enter(lowering: &'m mut Lowering<'u>, call: Value, constraints: &'m str) -> Option<Self> {
        let (mut results, mut arguments) = (lowering.widths(call.ty()).ok()?.into_iter(), call.arguments().into_iter());
        let (flags, registers, numbered, outputs) = Default::default();
        let mut this = Self { lowering, flags, registers, numbered, outputs };
        for (index, constraint) in constraints.split(',').take_while(|each| !each.starts_with(['~', '!'])).enumerate() {
            let code = constraint.trim_start_matches(['=', '&', '%']);
            let braced = code.strip_prefix('{').and_then(|code| code.strip_suffix('}'));
            let name = braced.and_then(real_register).map_or(Name::Chosen(index), |(name, _)| name);
            let location = if code.is_empty() {
                continue;
            } else if code.starts_with('*') {
                Location::Memory(this.lowering.pointer(arguments.next()?).ok()?)
            } else if constraint.starts_with('=') {
                let (width, condition) = (results.next()?, braced.and_then(|code| code.strip_prefix("@cc")));
                this.outputs
                    .push(condition.map_or(Output::Register(name, width), |code| Output::Condition(code, width)));
                Location::Register(name, width)
            } else {
                let argument = arguments.next()?;
                let value = this.lowering.scalar(argument).ok()?;
                let name = match code.parse().map(|output: usize| this.numbered.get(output)) {
                    Ok(Some(&Location::Register(shared, _))) => shared,
                    _ => name,
                };
                this.registers.insert(name, value);
                match argument.as_signed() {
                    Some(known) if braced.is_none() && code.contains(['i', 'n', 'I', 'J', 'K', 'N', 'e']) => {
                        Location::Immediate(known as u64)
                    }
                    _ => Location::Register(name, this.code().width(value)),
                }
            };
            this.numbered.push(location);
        }
        results.next().is_none().then_some(this)
    }

    pub fn leave(mut self) -> Option<Leaves> {
        let outputs = std::mem::take(&mut self.outputs).into_iter();
        outputs
            .map(|output| match output {
                Output::Register(name, width) => Some(self.read(Location::Register(name, width), width)),
                Output::Condition(code, width) => {
                    self.condition(code).map(|holds| self.code().resize(holds, false, width))
                }
            })
            .collect()
    }

    pub fn code(&mut self) -> &mut Code {
        &mut self.lowering.code
    }

    pub fn location(&mut self, text: &str) -> Option<Location> {
        if let Some(digits) = text.strip_prefix("$$") {
            return number(digits).map(Location::Immediate);
        }
        if let Some((displacement, parts)) = text.strip_suffix(')').and_then(|text| text.split_once('(')) {
            return self.address(displacement, parts).map(Location::Memory);
        }
        if let Some(name) = text.strip_prefix('%') {
            return real_register(name).map(|(name, width)| Location::Register(name, width));
        }
        let inner = text.strip_prefix('$')?.trim_matches(['{', '}']);
        let (index, modifier) = inner.split_once(':').unwrap_or((inner, ""));
        let size = ["b", "w", "k", "q", ""].iter().position(|&known| known == modifier)?;
        Some(match *self.numbered.get(index.parse::<usize>().ok()?)? {
            Location::Register(name, _) if !modifier.is_empty() => Location::Register(name, 8 << size),
            other => other,
        })
    }

    fn address(&mut self, displacement: &str, parts: &str) -> Option<Operand> {
        let mut parts = parts.split(',').map(str::trim);
        let mut register = |this: &mut Self| match parts.next() {
            None | Some("") => Some(this.code().word(0)),
            Some(text) => this.location(text).map(|location| this.read(location, 64)),
        };
        let (base, index) = (register(self)?, register(self)?);
        let (scale, displacement) =
            (parts.next().unwrap_or("1"), if displacement.is_empty() { "0" } else { displacement });
        let address = self.code().offset(base, index, number(scale)?);
        Some(self.code().advance(address, number(displacement)?))
    }

    pub fn read(&mut self, location: Location, width: Width) -> Operand {
        match location {
            Location::Immediate(value) => self.code().number(width, value),
            Location::Memory(address) => self.code().compute(width, |to| Op::Load { to, address, width, order: None }),
            Location::Register(name, _) => match self.registers.get(&name).copied() {
                Some(value) => self.code().resize(value, false, width),
                None => self.code().undefined(width),
            },
        }
    }

    pub fn write(&mut self, location: Location, mut value: Operand) -> Option<()> {
        let width = self.code().width(value);
        match location {
            Location::Immediate(_) => return None,
            Location::Memory(address) => self.code().push(Op::Store { address, value, width, order: None }),
            Location::Register(name, _) => {
                // Writing 32 bits clears the rest, but writing fewer does not.
                if width < 32 {
                    let whole = self.read(location, 64);
                    let rest = self.code().extract(whole, width, 64 - width);
                    value = self.code().concat(rest, value);
                }
                self.registers.insert(name, value);
            }
        }
        Some(())
    }

    /// What follows `set` or `cmov` in a mnemonic.
    pub fn condition(&mut self, code: &str) -> Option<Operand> {
        let Flags { carry, overflow, result } = self.flags;
        let mut either = |op, [a, b]: [&str; 2]| {
            let (a, b) = (self.condition(a)?, self.condition(b)?);
            Some(self.code().binary(op, a, b))
        };
        match code {
            "c" | "b" => carry,
            "o" => overflow,
            "l" => either(BinaryOp::Xor, ["s", "o"]),
            "be" => either(BinaryOp::Or, ["c", "z"]),
            "le" => either(BinaryOp::Or, ["l", "z"]),
            "z" | "e" => Some(self.code().with(BinaryOp::Eq, result?, 0u8)),
            "s" => Some(self.code().is_negative(result?)),
            _ => {
                let opposite =
                    [("a", "be"), ("ae", "b"), ("g", "le"), ("ge", "l")].into_iter().find(|pair| pair.0 == code);
                let holds = self.condition(opposite.map(|pair| pair.1).or(code.strip_prefix('n'))?)?;
                Some(self.code().not(holds))
            }
        }
    }
}
