//! Joins the units of a program into one module, with the models that it needs.

use crate::{Definition, Interner, Linkage, Module, Op, Place, PlaceId, Symbol, SymbolId, TextId};
use rustc_hash::FxHashMap;
use std::fmt;

/// A longer chain of aliases is a circle.
const MAX_ALIASES: usize = 64;

/// What to make of a second strong definition of a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Duplicates {
    Refuse,
    /// For units that a real linker has accepted.
    FirstWins,
}

/// The name that is defined twice.
#[derive(Debug, PartialEq, Eq)]
pub struct Duplicate(pub String);

impl fmt::Display for Duplicate {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "`{}` is defined more than once", self.0)
    }
}

impl std::error::Error for Duplicate {}

/// It takes units that [`crate::verify`] accepts.
#[derive(Default)]
pub struct Linker {
    module: Module,
    interner: Interner,
    shared: FxHashMap<String, SymbolId>,
}

/// A unit, and what its ids have become so far.
struct Unit {
    module: Module,
    symbols: Vec<Option<SymbolId>>,
    places: Vec<Option<PlaceId>>,
    texts: Vec<Option<TextId>>,
}

impl Unit {
    fn new(module: Module) -> Self {
        let (symbols, places, texts) = (module.symbols.len(), module.places.len(), module.texts.len());
        Self { module, symbols: vec![None; symbols], places: vec![None; places], texts: vec![None; texts] }
    }

    fn renamed(&self, id: SymbolId) -> SymbolId {
        self.symbols[id.index()].expect("a symbol is declared before what refers to it is moved")
    }
}

fn is_defined(symbol: &Symbol) -> bool {
    !matches!(symbol.definition, Definition::Missing)
}

impl Linker {
    pub fn add(&mut self, unit: Module, duplicates: Duplicates) -> Result<(), Duplicate> {
        let mut unit = Unit::new(unit);
        unit.symbols = unit.module.symbols.iter().map(|symbol| Some(self.declare(symbol))).collect();
        for id in unit.module.symbol_ids() {
            let (new, old) = (unit.module.symbol(id), self.module.symbol(unit.renamed(id)));
            let wins = match (old.linkage, new.linkage) {
                _ if !is_defined(new) => false,
                _ if !is_defined(old) => true,
                (Linkage::Strong, Linkage::Strong) if duplicates == Duplicates::Refuse => {
                    return Err(Duplicate(new.name.clone()));
                }
                pair => pair == (Linkage::Weak, Linkage::Strong),
            };
            if wins {
                self.module.symbols[unit.renamed(id).index()].linkage = new.linkage;
                self.define(&mut unit, id);
            }
        }
        let renamed = |&(priority, id): &(u32, SymbolId)| (priority, unit.renamed(id));
        self.module.constructors.extend(unit.module.constructors.iter().map(renamed));
        self.module.destructors.extend(unit.module.destructors.iter().map(renamed));
        Ok(())
    }

    /// What has been added so far.
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// The names that no unit has defined so far.
    pub fn missing(&self) -> impl Iterator<Item = &str> {
        self.module.symbols.iter().filter(|symbol| !is_defined(symbol)).map(|symbol| symbol.name.as_str())
    }

    /// Takes from `models` what is missing and no builtin, and all that it leads to. A unit's constructors come with
    /// the first of its symbols, and the `companions` with the first of all.
    ///
    /// As in a shared library, the models go on using a strong function of their own that the program also defines.
    pub fn add_models(&mut self, models: Vec<Module>, is_builtin: &dyn Fn(&str) -> bool, companions: &[&str]) {
        let mut pull = Pull::new(self, models, is_builtin);
        let roots: Vec<_> = pull.linker.missing().filter_map(|name| pull.offered.get(name).copied()).collect();
        if roots.is_empty() {
            return;
        }
        let companions: Vec<_> = companions.iter().filter_map(|&name| pull.offered.get(name).copied()).collect();
        for (unit, id) in roots.into_iter().chain(companions) {
            pull.want(unit, id);
        }
        pull.finish();
    }

    pub fn finish(mut self) -> Module {
        let alias_of = |symbol: &Symbol| match symbol.definition {
            Definition::Alias(target, offset) => Some((target, offset)),
            _ => None,
        };
        let mut aliases: Vec<_> = self.module.symbols.iter().map(alias_of).collect();
        for index in 0..aliases.len() {
            let chain = std::iter::successors(aliases[index], |(target, _)| aliases[target.index()]);
            if chain.take(MAX_ALIASES).count() == MAX_ALIASES {
                let text = self.interner.text(&mut self.module, "an alias of itself");
                (self.module.symbols[index].definition, aliases[index]) = (Definition::Unsupported(text), None);
            }
        }
        let resolve = |symbol: &mut SymbolId, offset: &mut u64| {
            while let Some((target, further)) = aliases[symbol.index()] {
                (*symbol, *offset) = (target, offset.wrapping_add(further));
            }
        };
        self.module.symbols.iter_mut().for_each(|symbol| symbol.definition.change_addresses(resolve));
        for list in [&mut self.module.constructors, &mut self.module.destructors] {
            list.iter_mut().for_each(|(_, symbol)| resolve(symbol, &mut 0));
            list.sort_by_key(|&(priority, _)| priority);
        }
        self.module
    }

    fn add_symbol(&mut self, name: &str, linkage: Linkage) -> SymbolId {
        self.module.symbols.push(Symbol {
            name: name.into(),
            linkage,
            is_model: false,
            definition: Definition::Missing,
        });
        SymbolId(self.module.symbols.len() as u32 - 1)
    }

    /// The symbol here that a unit's symbol stands for.
    fn declare(&mut self, symbol: &Symbol) -> SymbolId {
        if symbol.linkage == Linkage::Local {
            return self.add_symbol(&symbol.name, Linkage::Local);
        }
        let id = self.shared.get(&symbol.name).copied().unwrap_or_else(|| {
            let id = self.add_symbol(&symbol.name, symbol.linkage);
            self.shared.insert(symbol.name.clone(), id);
            id
        });
        let known = &mut self.module.symbols[id.index()];
        if !is_defined(known) && symbol.linkage == Linkage::Strong {
            known.linkage = Linkage::Strong;
        }
        id
    }

    /// Moves a definition here.
    fn define(&mut self, unit: &mut Unit, id: SymbolId) {
        let symbol = &mut unit.module.symbols[id.index()];
        let (is_model, mut definition) =
            (symbol.is_model, std::mem::replace(&mut symbol.definition, Definition::Missing));
        definition.change_addresses(|symbol, _| *symbol = unit.renamed(*symbol));
        match &mut definition {
            Definition::Unsupported(text) => *text = self.text(unit, *text),
            Definition::Function(function) => {
                function.place = self.place(unit, function.place);
                for block in &mut function.blocks {
                    for instruction in &mut block.instructions {
                        instruction.place = self.place(unit, instruction.place);
                        if let Op::Unsupported(text) = &mut instruction.op {
                            *text = self.text(unit, *text);
                        }
                    }
                    block.place = self.place(unit, block.place);
                }
            }
            _ => {}
        }
        let symbol = &mut self.module.symbols[unit.renamed(id).index()];
        (symbol.is_model, symbol.definition) = (is_model, definition);
    }

    fn text(&mut self, unit: &mut Unit, id: TextId) -> TextId {
        *unit.texts[id.index()].get_or_insert_with(|| self.interner.text(&mut self.module, unit.module.text(id)))
    }

    fn place(&mut self, unit: &mut Unit, id: PlaceId) -> PlaceId {
        if let Some(known) = unit.places[id.index()] {
            return known;
        }
        let old = *unit.module.place(id);
        let inlined_at = old.inlined_at.map(|call| self.place(unit, call));
        let place =
            Place { file: self.text(unit, old.file), function: self.text(unit, old.function), inlined_at, ..old };
        *unit.places[id.index()].insert(self.interner.place(&mut self.module, place))
    }
}

/// The taking of models, by reachability.
struct Pull<'a> {
    linker: &'a mut Linker,
    units: Vec<Unit>,
    /// The unit and the symbol that define each name which is no builtin.
    offered: FxHashMap<String, (usize, SymbolId)>,
    /// Declared here, and still to be defined.
    pending: Vec<(usize, SymbolId)>,
}

impl<'a> Pull<'a> {
    fn new(linker: &'a mut Linker, models: Vec<Module>, is_builtin: &dyn Fn(&str) -> bool) -> Self {
        let mut offered = FxHashMap::default();
        for linkage in [Linkage::Strong, Linkage::Weak] {
            for (unit, module) in models.iter().enumerate() {
                for (id, symbol) in module.symbol_ids().zip(&module.symbols) {
                    if symbol.linkage == linkage && is_defined(symbol) && !is_builtin(&symbol.name) {
                        offered.entry(symbol.name.clone()).or_insert((unit, id));
                    }
                }
            }
        }
        Self { linker, units: models.into_iter().map(Unit::new).collect(), offered, pending: Vec::new() }
    }

    /// Declares a unit's symbol, and sees to it that it gets the definition that there is.
    fn want(&mut self, unit: usize, id: SymbolId) -> SymbolId {
        if let Some(known) = self.units[unit].symbols[id.index()] {
            return known;
        }
        let symbol = self.units[unit].module.symbol(id);
        let is_local = symbol.linkage == Linkage::Local;
        let renamed = match if is_local { Some((unit, id)) } else { self.offered.get(&symbol.name).copied() } {
            None => self.linker.declare(symbol),
            Some(home) if home != (unit, id) => self.want(home.0, home.1),
            Some(home) => {
                let mut renamed = self.linker.declare(symbol);
                if symbol.linkage == Linkage::Strong
                    && matches!(symbol.definition, Definition::Function(_))
                    && is_defined(self.linker.module.symbol(renamed))
                {
                    renamed = self.linker.add_symbol(&symbol.name, Linkage::Local);
                }
                self.pending.extend((!is_defined(self.linker.module.symbol(renamed))).then_some(home));
                renamed
            }
        };
        *self.units[unit].symbols[id.index()].insert(renamed)
    }

    fn finish(mut self) {
        let mut is_used = vec![false; self.units.len()];
        while let Some((unit, id)) = self.pending.pop() {
            let (module, mut wanted) = (&mut self.units[unit].module, Vec::new());
            module.symbols[id.index()].is_model = true;
            module.symbol(id).definition.visit_symbols(|symbol| wanted.push(symbol));
            if !std::mem::replace(&mut is_used[unit], true) {
                wanted.extend(module.constructors.iter().chain(&module.destructors).map(|&(_, symbol)| symbol));
            }
            for symbol in wanted {
                self.want(unit, symbol);
            }
            self.linker.define(&mut self.units[unit], id);
        }
        // A library starts before the program and ends after it, whatever their priorities.
        let first = |list: fn(&Module) -> &[(u32, SymbolId)]| {
            let used = self.units.iter().zip(&is_used).filter(|(_, is_used)| **is_used);
            let mut all: Vec<_> =
                used.flat_map(|(unit, _)| list(&unit.module).iter().map(move |at| (at, unit))).collect();
            all.sort_by_key(|((priority, _), _)| *priority);
            all.into_iter().map(|((_, id), unit)| (0, unit.renamed(*id))).collect::<Vec<_>>()
        };
        let (constructors, destructors) = (first(|module| &module.constructors), first(|module| &module.destructors));
        self.linker.module.constructors.splice(..0, constructors);
        self.linker.module.destructors.splice(..0, destructors);
    }
}
