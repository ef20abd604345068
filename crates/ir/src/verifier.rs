//! Checks what the linker and the executor rely on:
//!
//! - Every index is in range, and a place comes after the one that it was inlined at.
//! - Operands and results have the widths that their instruction says, and constants fit theirs.
//! - No register is read before it is assigned.
//! - The cases of a switch ascend, and its targets are distinct.
//! - A variable's bytes and relocations lie within it.
//! - No two symbols that every unit can see have one name.

use crate::{
    ADDRESS_WIDTH, BinaryOp, Block, BlockId, Constant, Definition, Function, Linkage, Liveness, Module, Op, Operand,
    Terminator, UnaryOp, Variable, Width,
};
use rustc_hash::FxHashSet;
use std::fmt;

/// Places that are inlined deeper than this are refused, so that they can be walked by recursion.
const MAX_INLINING: u32 = 4096;

/// What is wrong with a module, and where.
#[derive(Debug, PartialEq, Eq)]
pub struct Flaw(pub String);

impl fmt::Display for Flaw {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for Flaw {}

impl Flaw {
    fn within(self, place: impl fmt::Display) -> Self {
        Self(format!("{place}: {self}"))
    }
}

fn require(holds: bool, otherwise: &str) -> Result<(), Flaw> {
    if holds { Ok(()) } else { Err(Flaw(otherwise.into())) }
}

pub fn verify(module: &Module) -> Result<(), Flaw> {
    require(!module.places.is_empty() && !module.texts.is_empty(), "the default place or text is missing")?;
    let mut depths = Vec::with_capacity(module.places.len());
    for place in &module.places {
        require(place.file.max(place.function).index() < module.texts.len(), "a place has no such text")?;
        let depth = place.inlined_at.map_or(Some(0), |call| depths.get(call.index()).map(|depth| depth + 1));
        depths
            .push(depth.filter(|&depth| depth <= MAX_INLINING).ok_or_else(|| Flaw("a place is badly inlined".into()))?);
    }
    let mut listed = module.constructors.iter().chain(&module.destructors);
    require(listed.all(|(_, id)| id.index() < module.symbols.len()), "there is no such constructor or destructor")?;
    let mut names = FxHashSet::default();
    for symbol in &module.symbols {
        require(symbol.linkage == Linkage::Local || names.insert(&symbol.name), "another symbol has its name")
            .and_then(|()| verify_definition(module, &symbol.definition))
            .map_err(|flaw| flaw.within(&symbol.name))?;
    }
    Ok(())
}

fn verify_definition(module: &Module, definition: &Definition) -> Result<(), Flaw> {
    let mut all_exist = true;
    definition.visit_symbols(|symbol| all_exist &= symbol.index() < module.symbols.len());
    require(all_exist, "there is no such symbol")?;
    match definition {
        Definition::Missing | Definition::Alias(..) => Ok(()),
        Definition::Unsupported(text) => require(text.index() < module.texts.len(), "there is no such text"),
        Definition::Function(function) => verify_function(module, function),
        Definition::Variable(Variable { size, bytes, relocations, .. }) => require(
            bytes.len() as u64 <= *size && relocations.iter().all(|each| *size >= 8 && each.at <= size - 8),
            "its value is larger than it is",
        ),
    }
}

fn fits(value: u64, width: Width) -> bool {
    width >= 64 || value >> width == 0
}

fn verify_function(module: &Module, function: &Function) -> Result<(), Flaw> {
    require(!function.blocks.is_empty(), "it has no block")?;
    require(function.place.index() < module.places.len(), "there is no such place")?;
    require(function.parameters as usize <= function.registers.len(), "a parameter has no register")?;
    require(!function.registers.contains(&0), "a register has no width")?;
    let is_sound = |constant: &Constant| match *constant {
        Constant::Bits(width, bits) => (1..=64).contains(&width) && fits(bits, width),
        Constant::Wide(width, ref bytes) => {
            let top = || bytes.last().is_some_and(|&top| fits(top.into(), (width - 1) % 8 + 1));
            width > 64 && bytes.len() == usize::from(width.div_ceil(8)) && top()
        }
        Constant::Undefined(width) => width > 0,
        Constant::Address(..) => true,
    };
    require(function.constants.iter().all(is_sound), "a constant does not fit its width")?;
    for (index, block) in function.blocks.iter().enumerate() {
        verify_block(module, function, block).map_err(|flaw| flaw.within(format_args!("b{index}")))?;
    }
    match Liveness::of(function).at_start(BlockId(0)).last() {
        Some(last) if last.0 >= function.parameters => {
            Err(Flaw(format!("r{} may be read before it is assigned", last.0)))
        }
        _ => Ok(()),
    }
}

fn exists(function: &Function, operand: Operand) -> bool {
    operand.index() < if operand.register().is_some() { function.registers.len() } else { function.constants.len() }
}

fn verify_block(module: &Module, function: &Function, block: &Block) -> Result<(), Flaw> {
    require(block.successors().all(|next| next.index() < function.blocks.len()), "there is no such block")?;
    for (index, instruction) in block.instructions.iter().enumerate() {
        let op = &instruction.op;
        let mut all_exist = op.results().iter().all(|result| result.index() < function.registers.len());
        op.visit_operands(|operand| all_exist &= exists(function, operand));
        all_exist &= instruction.place.index() < module.places.len();
        all_exist &= !matches!(op, Op::Unsupported(text) if text.index() >= module.texts.len());
        require(all_exist, "an index is out of range")
            .and_then(|()| require(is_well_typed(function, op), "the widths do not suit it"))
            .map_err(|flaw| flaw.within(format_args!("instruction {index}")))?;
    }
    require(block.place.index() < module.places.len(), "there is no such place")?;
    require(block.terminator.operands().iter().all(|&each| exists(function, each)), "there is no such operand")?;
    match &block.terminator {
        Terminator::Branch(condition, _) => require(function.width(*condition) == 1, "its condition is no truth value"),
        Terminator::Switch(switch) => {
            let (width, sides) = (function.width(switch.value), switch.targets.len());
            require(width <= 64, "its switch is too wide")?;
            require(switch.cases.is_sorted_by(|a, b| a.0 < b.0), "its cases do not ascend")?;
            let is_possible = |&(value, side): &(u64, u32)| fits(value, width) && (side as usize) < sides;
            require(sides > 0 && switch.cases.iter().all(is_possible), "a case has no such value or side")?;
            require(switch.targets.iter().collect::<FxHashSet<_>>().len() == sides, "two sides have one target")
        }
        _ => Ok(()),
    }
}

fn is_float(width: Width) -> bool {
    matches!(width, 32 | 64)
}

fn is_well_typed(function: &Function, op: &Op) -> bool {
    use BinaryOp::*;
    let of = |operand| function.width(operand);
    let result = op.results().first().map_or(0, |&to| of(to.into()));
    let is_access = |address, width: Width| of(address) == ADDRESS_WIDTH && width.is_multiple_of(8);
    match *op {
        Op::Copy { a, .. } | Op::Freeze { a, .. } => of(a) == result,
        Op::Unary { op, a, from, width, .. } => of(a) == from && result == width && unary_suits(op, from, width),
        Op::Binary { op, a, b, width, .. } => {
            let takes_floats = op.is_float_arithmetic() || matches!(op, FloatEq | FloatLt | FloatLe | FloatUnordered);
            [of(a), of(b), result] == [width, width, if op.is_comparison() { 1 } else { width }]
                && op != Concat
                && (!takes_floats || is_float(width))
        }
        Op::Overflows { op, a, b, width, .. } => {
            matches!(op, Add | Sub | Mul) && [of(a), of(b), result] == [width, width, 1]
        }
        Op::Concat { high, low, .. } => of(high).checked_add(of(low)) == Some(result),
        Op::Extract { a, low, width, .. } => result == width && low.checked_add(width).is_some_and(|end| end <= of(a)),
        Op::Select { condition, then, otherwise, .. } => {
            [of(condition), of(then), of(otherwise)] == [1, result, result]
        }
        Op::Offset { base, index, .. } => [of(base), of(index), result] == [ADDRESS_WIDTH; 3],
        Op::Allocate { size, .. } => [of(size), result] == [ADDRESS_WIDTH; 2],
        Op::Load { address, width, .. } => is_access(address, width) && result == width,
        Op::Store { address, value, width, .. } => is_access(address, width) && of(value) == width,
        Op::Update { update, address, value, .. } => {
            let takes_floats = matches!(update, crate::Update::FloatAdd | crate::Update::FloatSub);
            is_access(address, result) && of(value) == result && (!takes_floats || is_float(result))
        }
        Op::Exchange { address, expected, value, .. } => {
            is_access(address, result) && [of(expected), of(value)] == [result; 2]
        }
        Op::Call(ref call) => [call.callee].into_iter().chain(call.variadic).all(|each| of(each) == ADDRESS_WIDTH),
        Op::Fence(_) | Op::Unsupported(_) => true,
    }
}

fn unary_suits(op: UnaryOp, from: Width, to: Width) -> bool {
    use UnaryOp::*;
    match op {
        ZeroExtend | SignExtend => from < to,
        CountOnes | LeadingZeros | TrailingZeros | ReverseBits => from == to,
        SwapBytes => from == to && from.is_multiple_of(8),
        FloatSqrt | FloatFloor | FloatCeil | FloatTrunc | FloatRound | FloatRoundEven => from == to && is_float(from),
        FloatToFloat => is_float(from) && is_float(to),
        FloatToSigned | FloatToUnsigned => is_float(from) && to <= 128,
        SignedToFloat | UnsignedToFloat => from <= 128 && is_float(to),
    }
}
