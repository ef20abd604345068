//! Prints a module that the verifier accepts.

use super::keyword;
use crate::{
    Block, Constant, Definition, FORMAT_VERSION, Function, Module, Op, Operand, Order, PlaceId, Symbol, SymbolId,
    Terminator,
};
use rustc_hash::FxHashMap;
use std::fmt::{Display, Formatter, Result, Write};

/// `bytes`, with a backslash and two digits for each that is not plain.
fn escaped(bytes: &[u8], is_plain: impl Fn(u8) -> bool) -> String {
    let mut text = String::new();
    for &byte in bytes {
        if is_plain(byte) { text.push(byte.into()) } else { _ = write!(text, "\\{byte:02x}") }
    }
    text
}

fn quoted(bytes: impl AsRef<[u8]>) -> String {
    format!("\"{}\"", escaped(bytes.as_ref(), |byte| (b' '..=b'~').contains(&byte) && !b"\"\\".contains(&byte)))
}

fn listed(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}

struct Printer<'a> {
    module: &'a Module,
    /// How each symbol is written.
    names: Vec<String>,
}

impl Display for Module {
    fn fmt(&self, out: &mut Formatter) -> Result {
        let mut counts = FxHashMap::<&str, u32>::default();
        let mut name = |name| {
            let earlier = *counts.entry(name).and_modify(|count| *count += 1).or_default();
            let plain = escaped(name.as_bytes(), |byte| byte.is_ascii_alphanumeric() || b"_.$".contains(&byte));
            if earlier == 0 { format!("@{plain}") } else { format!("@{plain}#{earlier}") }
        };
        let printer = Printer { module: self, names: self.symbols.iter().map(|symbol| name(&symbol.name)).collect() };

        writeln!(out, "version {FORMAT_VERSION}")?;
        for (word, list) in [("constructor", &self.constructors), ("destructor", &self.destructors)] {
            list.iter()
                .try_for_each(|&(priority, id)| writeln!(out, "{word} {priority} {}", printer.address(id, 0)))?;
        }
        self.symbols.iter().zip(&printer.names).try_for_each(|(symbol, name)| printer.symbol(out, symbol, name))?;
        writeln!(out)?;
        for (index, place) in self.places.iter().enumerate().skip(1) {
            let [file, function] = [place.file, place.function].map(|text| quoted(self.text(text)));
            let call = place.inlined_at.map(|call| format!(" from !{}", call.0)).unwrap_or_default();
            writeln!(out, "place !{index} {file} {} {} {function}{call}", place.line, place.column)?;
        }
        Ok(())
    }
}

impl Printer<'_> {
    fn address(&self, symbol: SymbolId, offset: u64) -> String {
        let name = &self.names[symbol.index()];
        if offset == 0 { name.clone() } else { format!("{name}{:+}", offset as i64) }
    }

    /// Ends a line that has a place.
    fn at(&self, place: PlaceId) -> String {
        if place == PlaceId::default() {
            String::new()
        } else {
            format!(" !{} ; {}", place.0, self.module.place(place).line)
        }
    }

    fn symbol(&self, out: &mut Formatter, symbol: &Symbol, name: &str) -> Result {
        let flag = |holds: bool, word: &'static str| if holds { word } else { "" };
        let head = format!("{name} {}{}", keyword(symbol.linkage), flag(symbol.is_model, " model"));
        match &symbol.definition {
            Definition::Missing => writeln!(out, "{head} missing"),
            Definition::Alias(target, offset) => writeln!(out, "{head} alias {}", self.address(*target, *offset)),
            Definition::Unsupported(text) => writeln!(out, "{head} unsupported {}", quoted(self.module.text(*text))),
            Definition::Variable(variable) => {
                let flags = [flag(variable.is_constant, " constant"), flag(variable.is_thread_local, " threadlocal")];
                writeln!(out, "{head} variable{} {} {}", flags.concat(), variable.size, quoted(&variable.bytes))?;
                let mut all = variable.relocations.iter();
                all.try_for_each(|each| writeln!(out, "  at {} {}", each.at, self.address(each.symbol, each.offset)))
            }
            Definition::Function(function) => {
                let flag = flag(function.is_optimised, " optimised");
                writeln!(out, "\n{head} function{flag} {}{}", function.parameters, self.at(function.place))?;
                writeln!(
                    out,
                    "  registers{}",
                    function.registers.iter().map(|width| format!(" {width}")).collect::<String>()
                )?;
                for (index, block) in function.blocks.iter().enumerate() {
                    writeln!(out, "b{index}:")?;
                    self.block(out, function, block)?;
                }
                writeln!(out)
            }
        }
    }

    fn operand(&self, function: &Function, operand: Operand) -> String {
        if let Some(register) = operand.register() {
            return format!("r{}", register.0);
        }
        match &function.constants[operand.index()] {
            Constant::Bits(width, bits) if *width > 1 && bits >> (width - 1) == 1 => {
                format!("{}:{width}", (bits << (64 - width)) as i64 >> (64 - width))
            }
            Constant::Bits(width, bits) => format!("{bits}:{width}"),
            Constant::Wide(width, bytes) => {
                format!("0x{}:{width}", bytes.iter().rev().map(|byte| format!("{byte:02x}")).collect::<String>())
            }
            Constant::Undefined(width) => format!("undefined:{width}"),
            Constant::Address(symbol, offset) => self.address(*symbol, *offset),
        }
    }

    fn operands(&self, function: &Function, operands: &[Operand]) -> String {
        listed(operands.iter().map(|&each| self.operand(function, each)))
    }

    fn block(&self, out: &mut Formatter, function: &Function, block: &Block) -> Result {
        for instruction in &block.instructions {
            let results = listed(instruction.op.results().iter().map(|result| format!("r{}", result.0)));
            let assigns = if results.is_empty() { "" } else { " = " };
            writeln!(out, "  {results}{assigns}{}{}", self.op(function, &instruction.op), self.at(instruction.place))?;
        }
        let (operands, targets) = (self.operands(function, block.terminator.operands()), block.terminator.targets());
        let targets = listed(targets.iter().map(|target| format!("b{}", target.0)));
        let text = match &block.terminator {
            Terminator::Jump(_) => format!("jump {targets}"),
            Terminator::Branch(..) => format!("branch {operands}, {targets}"),
            Terminator::Switch(switch) => {
                let case = |&(value, side): &(u64, u32)| format!("{value} b{}", switch.targets[side as usize].0);
                format!("switch {operands}, {targets} cases {}", listed(switch.cases.iter().map(case)))
            }
            Terminator::Return(_) => format!("return {operands}"),
            Terminator::Unreachable => "unreachable".into(),
        };
        writeln!(out, "  {}{}", text.trim_end(), self.at(block.place))
    }

    fn op(&self, function: &Function, op: &Op) -> String {
        let atomic = |order: Option<Order>| order.map(|order| format!(" {}", keyword(order))).unwrap_or_default();
        let head = match *op {
            Op::Copy { .. } => "copy".into(),
            Op::Unary { op, .. } => keyword(op),
            Op::Binary { op, promises, .. } => {
                let all = [
                    (promises.no_signed_wrap, " nsw"),
                    (promises.no_unsigned_wrap, " nuw"),
                    (promises.exact, " exact"),
                ];
                all.iter().filter(|flag| flag.0).fold(keyword(op), |text, flag| text + flag.1)
            }
            Op::Overflows { op, is_signed, .. } => {
                format!("overflows {}{}", if is_signed { "signed " } else { "" }, keyword(op))
            }
            Op::Concat { .. } => "concat".into(),
            Op::Extract { low, .. } => format!("extract {low}"),
            Op::Select { .. } => "select".into(),
            Op::Freeze { .. } => "freeze".into(),
            Op::Offset { scale, .. } => format!("offset {scale}"),
            Op::Allocate { .. } => "allocate".into(),
            Op::Load { order, .. } => format!("load{}", atomic(order)),
            Op::Store { order, .. } => format!("store{}", atomic(order)),
            Op::Update { update, order, .. } => format!("update {} {}", keyword(update), keyword(order)),
            Op::Exchange { order, on_failure, .. } => format!("exchange {} {}", keyword(order), keyword(on_failure)),
            Op::Fence(order) => return format!("fence {}", keyword(order)),
            Op::Unsupported(text) => return format!("unsupported {}", quoted(self.module.text(text))),
            Op::Call(ref call) => {
                let variadic = call.variadic.map(|area| format!(" variadic {}", self.operand(function, area)));
                let handler = call.on_unwind.map(|handler| format!(" unwind b{}", handler.0));
                let operands = self.operands(function, &[&[call.callee], &call.arguments[..]].concat());
                return format!("call {operands}{}{}", variadic.unwrap_or_default(), handler.unwrap_or_default());
            }
        };
        let mut operands = Vec::new();
        op.visit_operands(|operand| operands.push(operand));
        format!("{head} {}", self.operands(function, &operands))
    }
}
