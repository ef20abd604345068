//! Finds a function's sites and describes it for the site table.

use crate::{
    llvm::{Block, Function, Module, Opcode, Value},
    reads,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::path::Path;
use unmaze_abi::table::{self, Position, SiteKind, StableHash};

/// The metadata that holds a site's first counter, on the instruction that is the site.
pub const SITE_MARK: &str = "unmaze.site";

pub struct Survey {
    pub record: table::Function,
    /// The instruction of each of the record's sites.
    pub instructions: Vec<Value>,
}

/// Describes `function`, and marks its sites.
pub fn survey(module: Module, function: Function) -> Survey {
    let blocks = function.blocks();
    let numbers: FxHashMap<Block, u32> = blocks.iter().copied().zip(0..).collect();
    let mut files = Files::new(module);
    let mut record = table::Function {
        name: function.name(),
        is_local: function.global().is_local(),
        counters: 1,
        position: files.position(function.0),
        ..Default::default()
    };
    let mut instructions = Vec::new();
    let is_harness = record.name == reads::HARNESS;
    let mut selected = FxHashSet::default();
    for (&block, number) in blocks.iter().zip(0..) {
        for instruction in block.instructions() {
            let Some(kind) = site_kind(instruction, &mut selected) else { continue };
            let first_counter = record.counters;
            record.counters += kind.sides();
            module.mark(instruction, SITE_MARK, &[module.int(32).constant(first_counter.into())]);
            let position = files.position(best_located(instruction));
            let reads = decider(instruction).filter(|_| is_harness).and_then(|it| reads::input_bytes(function, it));
            record.sites.push(table::Site { kind, first_counter, block: number, position, merged: None, reads });
            instructions.push(instruction);
        }
        record.blocks.push(describe(block, &numbers, &mut files));
    }
    record.stable_id = stable_id(module, &record);
    record.files = files.paths;
    Survey { record, instructions }
}

/// The value that decides a site, unless the site is a direct call.
pub fn decider(site: Value) -> Option<Value> {
    match site.opcode()? {
        Opcode::LLVMBr => site.branch_condition(),
        Opcode::LLVMSwitch | Opcode::LLVMSelect | Opcode::LLVMIndirectBr => Some(site.operand(0)),
        Opcode::LLVMICmp | Opcode::LLVMFCmp => Some(site),
        Opcode::LLVMCall | Opcode::LLVMInvoke => Some(site.callee()).filter(|callee| !callee.is_constant()),
        _ => None,
    }
}

/// The successors of a terminator in the order of its sides, as indices.
pub fn successors_by_side(terminator: Value) -> Vec<u32> {
    let count = terminator.successors().len() as u32;
    if terminator.branch_condition().is_some() { vec![1, 0] } else { (0..count).collect() }
}

/// `selected` holds the conditions that have a select site already.
fn site_kind(instruction: Value, selected: &mut FxHashSet<Value>) -> Option<SiteKind> {
    let is_bit = |value: Value| value.ty().is_integer() && value.ty().width() == 1;
    let is_branched_on = |condition: Value| condition.users().any(|user| user.is(Opcode::LLVMBr));
    match instruction.opcode()? {
        Opcode::LLVMBr => instruction.branch_condition().filter(|value| !value.is_constant()).map(|_| SiteKind::Branch),
        Opcode::LLVMSwitch => {
            let cases: Vec<u64> = instruction.cases().into_iter().map(Value::low_bits).collect();
            (!cases.is_empty()).then(|| SiteKind::Switch { width: instruction.operand(0).ty().width(), cases })
        }
        Opcode::LLVMIndirectBr | Opcode::LLVMCallBr => {
            let destinations = instruction.successors().len() as u32;
            (destinations > 0).then_some(SiteKind::Jump { destinations })
        }
        Opcode::LLVMICmp | Opcode::LLVMFCmp => {
            (is_bit(instruction) && !is_branched_on(instruction)).then_some(SiteKind::Select)
        }
        // A comparison is a site itself, and a select of truth values is an `and` or an `or`.
        Opcode::LLVMSelect => {
            let condition = instruction.operand(0);
            let is_new =
                is_bit(condition) && !is_bit(instruction) && !condition.is_comparison() && !condition.is_constant();
            (is_new && !is_branched_on(condition) && selected.insert(condition)).then_some(SiteKind::Select)
        }
        Opcode::LLVMCall | Opcode::LLVMInvoke => {
            let callee = instruction.callee();
            if crate::probing::compared_texts(instruction).is_some() {
                Some(SiteKind::CompareCall)
            } else {
                (!callee.is_constant() && callee.as_assembly().is_none()).then_some(SiteKind::IndirectCall)
            }
        }
        _ => None,
    }
}

/// The instruction that best says where a site is: a condition is placed more exactly than the
/// branch on it, and the optimiser leaves some instructions with no line.
fn best_located(site: Value) -> Value {
    let condition = decider(site).filter(|value| value.is_comparison());
    let nearby = || site.block().instructions().into_iter().rev().find(|value| value.line() != 0);
    condition.into_iter().chain([site]).find(|value| value.line() != 0).or_else(nearby).unwrap_or(site)
}

fn describe(block: Block, numbers: &FxHashMap<Block, u32>, files: &mut Files) -> table::Block {
    let instructions = block.instructions();
    let terminator = block.terminator();
    let mut callees: Vec<String> = (instructions.iter().filter(|value| value.is_call()))
        .filter_map(|call| call.callee().as_function())
        .filter(|callee| !callee.is_intrinsic())
        .map(Function::name)
        .collect();
    callees.sort();
    callees.dedup();
    let mut lines: Vec<(u32, u32)> = instructions
        .iter()
        .filter(|value| value.line() != 0)
        .map(|&value| (files.index(value), value.line()))
        .collect();
    lines.sort_unstable();
    lines.dedup();
    table::Block {
        instructions: instructions.len() as u32,
        successors: successors_by_side(terminator)
            .into_iter()
            .map(|index| numbers[&terminator.successor(index)])
            .collect(),
        callees,
        lines,
    }
}

fn stable_id(module: Module, record: &table::Function) -> u64 {
    let mut hash = StableHash::default();
    hash.bytes(record.name.as_bytes());
    if record.is_local {
        hash.bytes(module.source_path().as_bytes());
    }
    for block in &record.blocks {
        hash.number(block.successors.len() as u64);
        block.successors.iter().for_each(|&successor| hash.number(successor.into()));
    }
    record.sites.iter().for_each(|site| hash.number(site.block.into()));
    hash.finish()
}

/// The source files of one function.
struct Files {
    main_source: String,
    paths: Vec<String>,
    by_key: FxHashMap<usize, u32>,
}

impl Files {
    fn new(module: Module) -> Self {
        Self { main_source: module.source_path(), paths: Vec::new(), by_key: FxHashMap::default() }
    }

    fn index(&mut self, located: Value) -> u32 {
        *self.by_key.entry(located.file_key()).or_insert_with(|| {
            let location = located.location();
            let file = if location.file.is_empty() { &self.main_source } else { &location.file };
            let path = Path::new(&location.directory).join(file);
            // Only the file system knows where `..` leads.
            let direct = path.iter().any(|part| part == "..").then(|| path.canonicalize().ok()).flatten();
            self.paths.push(direct.unwrap_or(path).to_string_lossy().into_owned());
            self.paths.len() as u32 - 1
        })
    }

    fn position(&mut self, located: Value) -> Position {
        let location = located.location();
        Position { file: self.index(located), line: location.line, column: location.column }
    }
}
