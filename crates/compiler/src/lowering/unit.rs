//! A translation unit: its symbols, its constructors and the places in its source.

use super::{Lowered, Unsupported, function, unsupported};
use crate::{
    llvm::{self, Block, DebugLocation, DebugScope, Global, Type, Value, ValueKind},
    traced::leaves::{Layouts, Leaf},
};
use rustc_hash::FxHashMap;
use std::{
    path::{Path, PathBuf},
    rc::Rc,
};
use unmaze_ir::{Constant, Definition, Interner, Linkage, Module, Place, PlaceId, Symbol, SymbolId, TextId};

/// That of a constructor which states none.
const DEFAULT_PRIORITY: u32 = 65535;

pub struct Unit {
    pub source: llvm::Module,
    pub layouts: Layouts,
    module: Module,
    interner: Interner,
    symbols: FxHashMap<Value, SymbolId>,
    shared: FxHashMap<String, SymbolId>,
    /// The file and the function of each.
    scopes: FxHashMap<DebugScope, (TextId, TextId)>,
    labels: FxHashMap<Block, u64>,
}

pub fn lower(source: llvm::Module) -> Module {
    let mut unit = Unit {
        source,
        layouts: Layouts::new(source),
        module: Module::default(),
        interner: Interner::default(),
        symbols: FxHashMap::default(),
        shared: FxHashMap::default(),
        scopes: FxHashMap::default(),
        labels: FxHashMap::default(),
    };
    let functions = source.functions().into_iter().map(llvm::Function::global);
    let all = source.globals().into_iter().chain(source.indirect_globals()).chain(functions);
    for global in all.filter(|global| global.is_defined()) {
        match global.0.name().as_str() {
            "llvm.global_ctors" => unit.add_listed(global, |module| &mut module.constructors),
            "llvm.global_dtors" => unit.add_listed(global, |module| &mut module.destructors),
            name if name.starts_with("llvm.") => {}
            _ => unit.define(global),
        }
    }
    unit.module
}

type List = fn(&mut Module) -> &mut Vec<(u32, SymbolId)>;

impl Unit {
    fn define(&mut self, global: Global) {
        let id = self.symbol(global);
        let definition = self.definition(global);
        let definition = definition.unwrap_or_else(|Unsupported(what)| Definition::Unsupported(self.text(&what)));
        if let Definition::Variable(variable) = &definition {
            let section = global.section();
            let lists: [(_, List); 2] =
                [(".init_array", |module| &mut module.constructors), (".fini_array", |module| &mut module.destructors)];
            for (name, list) in lists {
                let Some(rest) = section.strip_prefix(name) else { continue };
                let priority = rest.trim_start_matches('.').parse().unwrap_or(DEFAULT_PRIORITY);
                list(&mut self.module).extend(variable.relocations.iter().map(|entry| (priority, entry.symbol)));
            }
        }
        let symbol = &mut self.module.symbols[id.index()];
        (symbol.linkage, symbol.definition) = (linkage(global), definition);
    }

    fn definition(&mut self, global: Global) -> Lowered<Definition> {
        match global.0.kind() {
            ValueKind::LLVMFunctionValueKind => {
                function::lower(self, llvm::Function(global.0)).map(Definition::Function)
            }
            ValueKind::LLVMGlobalVariableValueKind => self.variable(global).map(Definition::Variable),
            ValueKind::LLVMGlobalAliasValueKind => match self.fold(global.0.operand(0)) {
                Some(Constant::Address(symbol, offset)) => Ok(Definition::Alias(symbol, offset)),
                _ => unsupported("an alias of an expression"),
            },
            _ => unsupported("a function that a resolver chooses"),
        }
    }

    fn add_listed(&mut self, entries: Global, list: List) {
        let entries = entries.0.operand(0);
        for entry in (0..entries.ty().members() as u32).filter_map(|index| entries.constant_member(index)) {
            let [priority, function] = [0, 1].map(|field| self.fold(entry.constant_member(field)?));
            if let (Some(Constant::Bits(_, priority)), Some(Constant::Address(function, _))) = (priority, function) {
                list(&mut self.module).push((priority as u32, function));
            }
        }
    }

    pub fn symbol(&mut self, global: Global) -> SymbolId {
        if let Some(&known) = self.symbols.get(&global.0) {
            return known;
        }
        // This byte says that the name is the assembler's as it stands.
        let id = self.declare(global.0.name().trim_start_matches('\u{1}'), linkage(global));
        self.symbols.insert(global.0, id);
        id
    }

    pub fn declare(&mut self, name: &str, linkage: Linkage) -> SymbolId {
        let id = SymbolId(self.module.symbols.len() as u32);
        if linkage != Linkage::Local {
            if let Some(&known) = self.shared.get(name) {
                return known;
            }
            self.shared.insert(name.into(), id);
        }
        self.module.symbols.push(Symbol {
            name: name.into(),
            linkage,
            is_model: false,
            definition: Definition::Missing,
        });
        id
    }

    /// The small number that stands for a block's address.
    pub fn label(&mut self, block: Block) -> u64 {
        let next = self.labels.len() as u64 + 1;
        *self.labels.entry(block).or_insert(next)
    }

    pub fn leaves(&mut self, ty: Type) -> Lowered<Rc<[Leaf]>> {
        use llvm::TypeKind::*;
        let leaves = self.layouts.of(ty);
        let is_sized =
            matches!(ty.kind(), LLVMIntegerTypeKind | LLVMVectorTypeKind | LLVMArrayTypeKind | LLVMStructTypeKind);
        if !leaves.is_empty() || ty.kind() == LLVMVoidTypeKind || is_sized && self.source.size_of(ty) == 0 {
            return Ok(leaves);
        }
        unsupported(if is_sized { "a value with very many parts or bits" } else { "a value of a special type" })
    }

    pub fn text(&mut self, text: &str) -> TextId {
        self.interner.text(&mut self.module, text)
    }

    pub fn place(&mut self, location: DebugLocation) -> PlaceId {
        let (file, function) = self.scopes.get(&location.scope).copied().unwrap_or_else(|| {
            let joined = |[folder, name]: [String; 2]| Path::new(&folder).join(name).components().collect::<PathBuf>();
            let path = location.scope.file().map(joined).unwrap_or_default();
            let texts = (self.text(&path.to_string_lossy()), self.text(&location.scope.function_name()));
            *self.scopes.entry(location.scope).or_insert(texts)
        });
        let inlined_at = location.inlined_at().map(|call| self.place(call));
        let place = Place { file, line: location.line, column: location.column, function, inlined_at };
        self.interner.place(&mut self.module, place)
    }

    /// A function that was built without lines still has its name.
    pub fn place_of(&mut self, function: llvm::Function) -> PlaceId {
        function.debug_location().map(|head| self.place(head)).unwrap_or_else(|| {
            let place = Place { function: self.text(&function.name()), ..Place::default() };
            self.interner.place(&mut self.module, place)
        })
    }
}

fn linkage(global: Global) -> Linkage {
    match global.linkage() {
        _ if global.is_local() || global.0.name().is_empty() => Linkage::Local,
        llvm::Linkage::LLVMExternalLinkage | llvm::Linkage::LLVMAvailableExternallyLinkage => Linkage::Strong,
        _ => Linkage::Weak,
    }
}
