//! From a code address to functions and source lines.

use crate::{
    Origin, demangle,
    elf::{Elf, FunctionSymbol},
};
use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

/// How many symbols away we look for the tool that an unmarked function belongs to.
const NEIGHBOURS: usize = 64;
/// The sections that give lines and inlined calls. The others can be large.
const DWARF_SECTIONS: [gimli::SectionId; 10] = {
    use gimli::SectionId::*;
    [
        DebugAbbrev,
        DebugAddr,
        DebugAranges,
        DebugInfo,
        DebugLine,
        DebugLineStr,
        DebugRanges,
        DebugRngLists,
        DebugStr,
        DebugStrOffsets,
    ]
};

type Dwarf = addr2line::Context<gimli::EndianArcSlice<gimli::LittleEndian>>;

/// One call in the source. An address has several where functions were inlined.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceFrame {
    /// Demangled, and the same for all three bodies.
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub column: Option<u32>,
    pub origin: Origin,
}

/// Loads each object's debug information when one of its addresses is first asked for.
#[derive(Default)]
pub struct Symbolizer {
    objects: Mutex<HashMap<PathBuf, DebugInformation>>,
}

impl Symbolizer {
    /// The frames at a file address, innermost first. There is always one, however little is known.
    pub fn resolve(&self, object: &Path, address: u64) -> Vec<SourceFrame> {
        let mut objects = self.objects.lock().unwrap_or_else(PoisonError::into_inner);
        let information = objects.entry(object.into()).or_insert_with(|| DebugInformation::load(object));
        let mut frames = information.source_frames(address);
        let has_lines = !frames.is_empty();
        if !has_lines {
            frames.push(SourceFrame { function: None, file: None, line: None, column: None, origin: Origin::Project });
        }

        let aliases = information.aliases_at(address);
        let names = || information.symbols[aliases.clone()].iter().map(|symbol| symbol.name.as_str());
        // Line tables hold bare names, where the symbol has the class and the parameters too.
        let plainest = names().min_by_key(|name| (name.starts_with("__"), name.len()));
        if let (Some(outermost), Some(name)) = (frames.last_mut(), plainest) {
            outermost.function = Some(demangle(name));
        }

        let origin = Origin::of_object(object)
            .or_else(|| names().find_map(Origin::of_symbol))
            .or_else(|| (!has_lines && !aliases.is_empty()).then(|| information.surrounding_tool(aliases.start))?);
        for frame in &mut frames {
            frame.origin = origin.or_else(|| Origin::of_source(frame.file.as_deref()?)).unwrap_or(Origin::Project);
        }
        frames
    }
}

/// The path with no `..` in it, as the site table has it, if the file is on this machine.
fn without_detours(file: &str) -> String {
    let direct = file.contains("/../").then(|| Path::new(file).canonicalize().ok()).flatten();
    direct.map_or(file.into(), |path| path.to_string_lossy().into_owned())
}

/// What could be read of one object. A missing or damaged one has nothing.
#[derive(Default)]
struct DebugInformation {
    dwarf: Option<Dwarf>,
    /// By address.
    symbols: Vec<FunctionSymbol>,
}

impl DebugInformation {
    fn load(path: &Path) -> Self {
        let Ok(elf) = Elf::open(path) else { return Self::default() };
        let read = |id: gimli::SectionId| {
            let section = elf.section(id.name()).filter(|_| DWARF_SECTIONS.contains(&id));
            let bytes = section.and_then(|section| elf.read(section).ok()).unwrap_or_default();
            Ok::<_, gimli::Error>(gimli::EndianArcSlice::new(Arc::from(bytes), gimli::LittleEndian))
        };
        let dwarf = gimli::Dwarf::load(read).and_then(Dwarf::from_dwarf).ok();
        Self { dwarf, symbols: elf.function_symbols().unwrap_or_default() }
    }

    fn source_frames(&self, address: u64) -> Vec<SourceFrame> {
        let found = self.dwarf.as_ref().and_then(|dwarf| dwarf.find_frames(address).skip_all_loads().ok());
        let Some(mut found) = found else { return Vec::new() };
        std::iter::from_fn(|| found.next().ok()?)
            .map(|frame| {
                let location = frame.location.as_ref();
                SourceFrame {
                    function: frame.function.and_then(|function| Some(demangle(&function.raw_name().ok()?))),
                    file: location.and_then(|location| location.file).map(without_detours),
                    line: location.and_then(|location| location.line).filter(|&line| line != 0),
                    column: location.and_then(|location| location.column).filter(|&column| column != 0),
                    origin: Origin::Project,
                }
            })
            .collect()
    }

    /// The range of `symbols` that name the function around `address`.
    fn aliases_at(&self, address: u64) -> std::ops::Range<usize> {
        let end = self.symbols.partition_point(|symbol| symbol.address <= address);
        let start_address = self.symbols[..end].last().map_or(0, |symbol| symbol.address);
        let start = self.symbols.partition_point(|symbol| symbol.address < start_address);
        let is_inside = self.symbols[start..end].iter().any(|symbol| address - start_address < symbol.size);
        if is_inside { start..end } else { end..end }
    }

    /// A tool's helpers and interposers have ordinary names, but the linker keeps its code together.
    fn surrounding_tool(&self, index: usize) -> Option<Origin> {
        let tool = |symbol: &FunctionSymbol| Origin::of_tool_symbol(&symbol.name);
        let before = self.symbols[..index].iter().rev().take(NEIGHBOURS).find_map(tool)?;
        let after = self.symbols[index..].iter().take(NEIGHBOURS).find_map(tool)?;
        (before == after).then_some(before)
    }
}
