//! A module made ready to run: where it starts, its builtins, and the numbers of its edges.

use crate::{
    StackFrame,
    builtins::{self, Builtin},
    faults,
    memory::{self, ObjectId},
    shapes::Entry,
    start,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
};
use unmaze_ir::{Block, BlockId, Definition, Function, Linkage, Module, Place, PlaceId, SymbolId, Terminator};

/// A side of a branch or of a switch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct EdgeId(pub u32);

/// Where a witness is released.
#[derive(Clone, Debug)]
pub enum Release {
    Function(String),
    /// The end of a file's path, and a line.
    Line(String, u32),
}

#[derive(Debug, thiserror::Error)]
pub enum CodeError {
    #[error("the program defines neither `main` nor `LLVMFuzzerTestOneInput`")]
    NoEntry,
    #[error("the program has over {} functions and variables", memory::MAX_OBJECTS / 2)]
    TooLarge,
    #[error("the program has no function `{0}`")]
    NoFunction(String),
    #[error("the program has no code at {0}:{1}")]
    NoLine(String, u32),
}

#[derive(Clone, Copy)]
pub(crate) struct Layout {
    pub first_block: u32,
    pub first_constant: u32,
    pub builtin: Option<Builtin>,
}

pub struct Code {
    pub module: Module,
    /// Where it starts, if that is not where the program does.
    pub entry: Option<Entry>,
    /// By symbol.
    pub(crate) layouts: Vec<Layout>,
    /// For each block of each function, and then the number of edges.
    first_edges: Vec<u32>,
    pub(crate) scaffold: start::Scaffold,
    pub(crate) releases: FxHashSet<(SymbolId, BlockId)>,
    /// Programs that mark their errors with `reach_error` use `abort` to drop inputs.
    pub abort_is_bug: bool,
    pub may_start_threads: bool,
}

/// The edges that some state has taken. All workers share it.
pub struct Coverage {
    taken: Vec<AtomicBool>,
    count: AtomicU32,
}

fn edge_count(block: &Block) -> u32 {
    if matches!(block.terminator, Terminator::Jump(_)) { 0 } else { block.terminator.targets().len() as u32 }
}

impl Code {
    /// `module` must have passed the verifier.
    pub fn new(entry: Option<Entry>, mut module: Module, release: Option<&Release>) -> Result<Self, CodeError> {
        if module.symbols.len() > memory::MAX_OBJECTS as usize / 2 {
            return Err(CodeError::TooLarge);
        }
        let scaffold = start::add_scaffold(&mut module, entry.as_ref())?;
        let (mut layouts, mut first_edges, mut constants, mut edges) = (Vec::new(), Vec::new(), 0, 0);
        for symbol in &module.symbols {
            let builtin = builtins::find(&symbol.name)
                .filter(|builtin| symbol.definition == Definition::Missing || builtin.replaces_definition());
            layouts.push(Layout { first_block: first_edges.len() as u32, first_constant: constants, builtin });
            if let Definition::Function(function) = &symbol.definition {
                constants += function.constants.len() as u32;
                for block in &function.blocks {
                    first_edges.push(edges);
                    edges += edge_count(block);
                }
            }
        }
        first_edges.push(edges);
        let abort_is_bug = !layouts.iter().any(|layout| layout.builtin == Some(Builtin::ReachError));
        let may_start_threads =
            layouts.iter().any(|layout| matches!(layout.builtin, Some(Builtin::Thread(it)) if it.starts_threads()));
        let mut code = Self {
            module,
            entry,
            layouts,
            first_edges,
            scaffold,
            releases: FxHashSet::default(),
            abort_is_bug,
            may_start_threads,
        };
        if let Some(release) = release {
            code.releases = code.blocks_at(release)?;
        }
        Ok(code)
    }

    fn blocks_at(&self, release: &Release) -> Result<FxHashSet<(SymbolId, BlockId)>, CodeError> {
        let module = &self.module;
        let is_there = |place: &Place| match release {
            Release::Function(name) => module.text(place.function) == name,
            Release::Line(file, line) => {
                place.line == *line && std::path::Path::new(module.text(place.file)).ends_with(file)
            }
        };
        let is_named = |id| matches!(release, Release::Function(name) if module.symbol(id).name == *name);
        let holds_it = |&(function, _, block): &(SymbolId, BlockId, &Block)| {
            let mut places = block.instructions.iter().map(|instruction| instruction.place).chain([block.place]);
            is_named(function) || places.any(|place| module.inlining(place).any(is_there))
        };
        let found: FxHashSet<_> =
            self.blocks().filter(holds_it).map(|(function, block, _)| (function, block)).collect();
        match release {
            _ if !found.is_empty() => Ok(found),
            Release::Function(name) => Err(CodeError::NoFunction(name.clone())),
            Release::Line(file, line) => Err(CodeError::NoLine(file.clone(), *line)),
        }
    }

    /// Every block, in the order of their numbers.
    pub fn blocks(&self) -> impl Iterator<Item = (SymbolId, BlockId, &Block)> {
        let functions = self.module.symbol_ids().filter_map(|id| Some((id, self.module.function(id)?)));
        functions
            .flat_map(|(id, function)| (0..).zip(&function.blocks).map(move |(at, block)| (id, BlockId(at), block)))
    }

    /// The function that a frame runs.
    #[inline]
    pub fn function(&self, id: SymbolId) -> &Function {
        self.module.function(id).expect("frames are made only for functions")
    }

    /// A block's number among those of all functions.
    #[inline]
    pub fn block_number(&self, function: SymbolId, block: BlockId) -> usize {
        (self.layouts[function.index()].first_block + block.0) as usize
    }

    pub fn block_count(&self) -> usize {
        self.first_edges.len() - 1
    }

    /// The edges of a block, by side.
    #[inline]
    pub fn edges(&self, function: SymbolId, block: BlockId) -> std::ops::Range<u32> {
        let number = self.block_number(function, block);
        self.first_edges[number]..self.first_edges[number + 1]
    }

    /// The edges of the user's own code.
    pub fn own_edges(&self) -> impl Iterator<Item = EdgeId> {
        let own = self.blocks().filter(|&(function, ..)| !self.module.symbol(function).is_model);
        own.flat_map(|(function, block, _)| self.edges(function, block)).map(EdgeId)
    }

    /// The numbers of the blocks at which a witness is released, in ascending order.
    pub fn release_blocks(&self) -> Vec<usize> {
        let mut numbers: Vec<_> =
            self.releases.iter().map(|&(function, block)| self.block_number(function, block)).collect();
        numbers.sort_unstable();
        numbers
    }

    pub fn is_harness(&self) -> bool {
        self.scaffold.is_harness
    }

    pub(crate) fn is_scaffold(&self, function: SymbolId) -> bool {
        [self.scaffold.start, self.scaffold.finish].contains(&function)
    }

    pub(crate) fn object_of(&self, id: SymbolId) -> ObjectId {
        let symbol = self.module.symbol(id);
        let is_absent = symbol.linkage == Linkage::Weak && symbol.definition == Definition::Missing;
        if is_absent && self.layouts[id.index()].builtin.is_none() { ObjectId::NULL } else { ObjectId(id.0 + 1) }
    }

    /// The symbol whose object this is.
    #[inline]
    pub(crate) fn symbol_of(&self, object: ObjectId) -> Option<SymbolId> {
        Some(SymbolId(object.0.checked_sub(1)?)).filter(|id| id.index() < self.layouts.len())
    }

    /// The frames of the source that one place stands for, from the inside out.
    pub(crate) fn frames_at(&self, function: SymbolId, place: PlaceId) -> impl Iterator<Item = StackFrame> {
        self.module.inlining(place).map(move |place| {
            let name = Some(self.module.text(place.function)).filter(|name| !name.is_empty());
            let function = name.unwrap_or(&self.module.symbol(function).name).into();
            StackFrame { function, file: self.module.text(place.file).into(), line: place.line }
        })
    }

    /// The user's assertions whose condition no path has tested.
    pub fn unreached_assertions(&self, coverage: &Coverage) -> Vec<StackFrame> {
        let (mut tested, mut assertions) = (FxHashMap::<_, Vec<_>>::default(), Vec::new());
        let is_own = |id: SymbolId| !self.module.symbol(id).is_model && self.layouts[id.index()].builtin.is_none();
        let is_failure = |id: SymbolId| self.layouts[id.index()].builtin == Some(Builtin::Fail(faults::ASSERTION));
        for (id, at, block) in self.blocks().filter(|&(id, ..)| is_own(id)) {
            if self.edges(id, at).any(|edge| coverage.has(EdgeId(edge))) {
                block.terminator.targets().iter().for_each(|&to| tested.entry((id, to)).or_default().push(block.place));
            }
            let calls = block.calls().filter(|(call, _)| self.function(id).direct_callee(call).is_some_and(is_failure));
            assertions.extend(calls.map(|(_, place)| (id, at, place)));
        }
        // An assertion's own branches are in the arguments of its macro, and so come after its start.
        let position = |place| (self.module.place(place).line, self.module.place(place).column);
        let mut reached = BTreeMap::<_, bool>::new();
        for (id, at, place) in assertions {
            let is_tested = tested.get(&(id, at)).into_iter().flatten().any(|&test| position(test) >= position(place));
            self.frames_at(id, place).take(1).for_each(|frame| *reached.entry(frame).or_default() |= is_tested);
        }
        reached.into_iter().filter(|&(_, is_tested)| !is_tested).map(|(frame, _)| frame).collect()
    }
}

impl Coverage {
    /// The edges of our own models count as taken, so nothing seeks them.
    pub fn new(code: &Code) -> Self {
        let taken: Vec<_> = (0..code.first_edges[code.block_count()]).map(|_| AtomicBool::new(true)).collect();
        code.own_edges().for_each(|edge| taken[edge.0 as usize].store(false, Relaxed));
        Self { taken, count: AtomicU32::new(0) }
    }

    #[inline]
    pub fn has(&self, edge: EdgeId) -> bool {
        self.taken.get(edge.0 as usize).is_none_or(|taken| taken.load(Relaxed))
    }

    /// Says whether the edge is new.
    #[inline]
    pub fn add(&self, edge: EdgeId) -> bool {
        let is_new = !self.has(edge) && !self.taken[edge.0 as usize].swap(true, Relaxed);
        if is_new {
            self.count.fetch_add(1, Relaxed);
        }
        is_new
    }

    /// How many of the user's edges were taken.
    pub fn count(&self) -> u32 {
        self.count.load(Relaxed)
    }
}
