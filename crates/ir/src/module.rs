//! A module: its symbols, and the places in its source.

use crate::{Function, PlaceId, SymbolId, TextId};
use serde::{Deserialize, Serialize};

/// One translation unit, or several that were linked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Module {
    pub symbols: Vec<Symbol>,
    pub places: Vec<Place>,
    pub texts: Vec<String>,
    /// Each with its priority, of which the lowest runs first. Linking leaves them in that order.
    pub constructors: Vec<(u32, SymbolId)>,
    /// As the constructors, but they run from the last to the first.
    pub destructors: Vec<(u32, SymbolId)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Symbol {
    pub name: String,
    pub linkage: Linkage,
    /// Whether it is one of our models of the system's libraries, and so no part of the user's program.
    pub is_model: bool,
    pub definition: Definition,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Linkage {
    Local,
    /// A strong definition replaces it. If it stays missing, and is no builtin, its address is null.
    Weak,
    Strong,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Definition {
    Missing,
    Function(Function),
    Variable(Variable),
    /// Another symbol's address plus an offset. Linking leaves nothing that refers to one.
    Alias(SymbolId, u64),
    /// Something that cannot be expressed, and what. A path that uses it ends there.
    Unsupported(TextId),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variable {
    pub size: u64,
    pub is_constant: bool,
    pub is_thread_local: bool,
    /// Its first bytes. The rest are zero.
    pub bytes: Vec<u8>,
    pub relocations: Vec<Relocation>,
}

/// The eight bytes at `at` hold the address of `symbol` plus `offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Relocation {
    pub at: u64,
    pub symbol: SymbolId,
    pub offset: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Place {
    pub file: TextId,
    pub line: u32,
    pub column: u32,
    /// The name in the source of the function that holds it.
    pub function: TextId,
    /// The call that this function was inlined at. It comes earlier in the module.
    pub inlined_at: Option<PlaceId>,
}

impl Default for Module {
    fn default() -> Self {
        let (places, texts) = (vec![Place::default()], vec![String::new()]);
        Self { symbols: Vec::new(), places, texts, constructors: Vec::new(), destructors: Vec::new() }
    }
}

impl Module {
    #[inline]
    pub fn symbol(&self, id: SymbolId) -> &Symbol {
        &self.symbols[id.index()]
    }

    pub fn place(&self, id: PlaceId) -> &Place {
        &self.places[id.index()]
    }

    pub fn text(&self, id: TextId) -> &str {
        &self.texts[id.index()]
    }

    #[inline]
    pub fn function(&self, id: SymbolId) -> Option<&Function> {
        match &self.symbol(id).definition {
            Definition::Function(function) => Some(function),
            _ => None,
        }
    }

    pub fn symbol_ids(&self) -> impl Iterator<Item = SymbolId> + use<> {
        (0..self.symbols.len() as u32).map(SymbolId)
    }

    /// The symbol of that name that every unit can see.
    pub fn find(&self, name: &str) -> Option<SymbolId> {
        self.symbol_ids().find(|&id| self.symbol(id).linkage != Linkage::Local && self.symbol(id).name == name)
    }

    /// A place, and then the calls that it was inlined at, from the inside out.
    pub fn inlining(&self, id: PlaceId) -> impl Iterator<Item = &Place> {
        std::iter::successors(Some(self.place(id)), |place| Some(self.place(place.inlined_at?)))
    }
}
