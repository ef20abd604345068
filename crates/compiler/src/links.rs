//! Records where the addresses of functions go, so that the host can follow calls through pointers.

use crate::llvm::{Function, Global, Module, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use unmaze_abi::table::{Links, StableHash, Symbol};

/// What is known of a module before anything is added to it.
pub struct Addresses {
    module: Module,
    unit: u64,
    /// The variables and aliases that hold the address of a function, or of another of them.
    holders: FxHashSet<Value>,
    /// Each pair of a holder and what it holds, under the function whose record is to keep it.
    holdings: FxHashMap<Value, Vec<(Symbol, Symbol)>>,
}

impl Addresses {
    /// `subjects` are the functions that get a record, and must not be empty.
    pub fn new(module: Module, subjects: &[Function]) -> Self {
        let mut unit = StableHash::default();
        unit.bytes(module.source_path().as_bytes());
        let mut addresses =
            Self { module, unit: unit.finish(), holders: FxHashSet::default(), holdings: FxHashMap::default() };
        let has_record: FxHashSet<Value> = subjects.iter().map(|function| function.0).collect();
        // The linker may drop an inline function with its record, so an ordinary one keeps what has no better place.
        let fallback = subjects.iter().find(|function| function.global().is_external()).unwrap_or(&subjects[0]).0;
        let foreign = module.globals().into_iter().map(|global| global.0).filter(|it| it.is_declared_variable());
        for start in module.functions().into_iter().map(|function| function.0).chain(foreign) {
            let keeper = if has_record.contains(&start) { start } else { fallback };
            addresses.follow(start, keeper);
        }
        addresses
    }

    /// Finds what holds `start`, and what holds that.
    fn follow(&mut self, start: Value, keeper: Value) {
        let (mut waiting, mut seen) = (vec![(start, start)], FxHashSet::default());
        while let Some((held, part)) = waiting.pop() {
            for user in part.users().filter(|user| user.is_constant() && user.as_function().is_none()) {
                if !seen.insert((held, user)) {
                    continue;
                }
                if !user.is_global() {
                    waiting.push((held, user));
                } else if !user.name().starts_with("llvm.") {
                    let pair = (self.symbol(user), self.symbol(held));
                    self.holdings.entry(keeper).or_default().push(pair);
                    waiting.extend(self.holders.insert(user).then_some((user, user)));
                }
            }
        }
    }

    pub fn links_of(&mut self, function: Function) -> Links {
        let mut links = Links {
            unit: self.unit,
            signature: self.signature(function.ty()),
            holdings: self.holdings.remove(&function.0).unwrap_or_default(),
            ..Links::default()
        };
        for (block, number) in function.blocks().into_iter().zip(0..) {
            for instruction in block.instructions() {
                let callee = instruction.is_call().then(|| instruction.callee());
                if callee.is_some_and(|callee| !callee.is_constant() && callee.as_assembly().is_none()) {
                    links.pointer_calls.push((number, self.signature(instruction.called_type())));
                }
                // The callee is a call's last operand.
                let is_direct = callee.is_some_and(|callee| callee.as_function().is_some());
                for operand in instruction.operands().take((instruction.operand_count() - u32::from(is_direct)) as _) {
                    links.mentions.extend(self.mentioned(operand).map(|symbol| (number, symbol)));
                }
            }
        }
        links.mentions.sort_unstable();
        links.mentions.dedup();
        links
    }

    /// The function that an operand names, or the variable that may lead to one.
    fn mentioned(&self, mut operand: Value) -> Option<Symbol> {
        while operand.is_constant_expression() {
            operand = operand.operand(0);
        }
        let leads_on =
            operand.as_function().is_some() || operand.is_declared_variable() || self.holders.contains(&operand);
        leads_on.then(|| self.symbol(operand))
    }

    fn symbol(&self, global: Value) -> Symbol {
        Symbol::new(&global.name(), Global(global).is_local().then_some(self.unit))
    }

    fn signature(&self, function: Type) -> u32 {
        let mut hash = StableHash::default();
        for ty in [function.result()].into_iter().chain(function.parameters()) {
            hash.number(ty.kind() as u64);
            hash.number(if ty.is_integer() { self.module.bits_of(ty) } else { 0 });
        }
        (hash.finish() >> 32) as u32
    }
}
