//! An executable that `unmaze cc` built, with the instrumented libraries that it has loaded.

use crate::{Cause, Edge, EdgeIndex, EdgeRole, Function, ProgramError, Site, SiteIndex, elf::Elf, module::Module};
use std::{
    path::{Path, PathBuf},
    sync::{Mutex, OnceLock, PoisonError},
};
use unmaze_abi::{
    control::MAX_MODULES,
    link::{BITCODE_SECTION, RUNTIME_SECTION, TABLE_SECTION},
};

/// Each sanitizer, by a function that only its runtime has. The others include the last one's.
const SANITIZERS: [(&str, &str); 5] = [
    ("address", "__asan_init"),
    ("memory", "__msan_init"),
    ("thread", "__tsan_init"),
    ("leak", "__lsan_init"),
    ("undefined", "__ubsan_handle_add_overflow"),
];

/// How much of one module's read-only data is given out.
const MAX_DATA_BYTES: u64 = 64 << 20;

pub struct Program {
    path: PathBuf,
    executable: Elf,
    digest: OnceLock<[u8; 32]>,
    /// Filled from the front, so that look-ups need no lock.
    modules: Box<[OnceLock<Module>]>,
    adding: Mutex<()>,
}

/// How an executable was built.
#[derive(Clone, Debug)]
pub struct BuildFacts {
    /// The sanitizer whose runtime it has, as `-fsanitize` names it.
    pub sanitizer: Option<&'static str>,
    /// Whether stacks can be given with source lines.
    pub has_line_tables: bool,
}

impl Program {
    /// Checks that `path` is an executable with this version's runtime. It has no edges until
    /// [`Self::add_module`] says where they are.
    pub fn open(path: &Path) -> Result<Self, ProgramError> {
        let executable = Elf::open(path).and_then(check_runtime).map_err(|cause| cause.of(path))?;
        let modules = (0..MAX_MODULES).map(|_| OnceLock::new()).collect();
        Ok(Self { path: path.into(), executable, digest: OnceLock::new(), modules, adding: Mutex::new(()) })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Reads the site table of an ELF object, the executable included, to which the running target
    /// gave `edges` indices from `first_edge` on. Adding it again does nothing.
    pub fn add_module(&self, path: &Path, first_edge: u32, edges: u32) -> Result<(), ProgramError> {
        let _adding = self.adding.lock().unwrap_or_else(PoisonError::into_inner);
        if self.modules().any(|module| module.first_edge == first_edge && module.path == path) {
            return Ok(());
        }
        let add = || {
            let slot = self.modules.get(self.modules().count()).ok_or(Cause::TooManyModules)?;
            let module = self.with_elf(path, |elf| Module::read(elf, path.into(), first_edge))?;
            if module.counters > edges {
                return Err(Cause::damaged("it is not the file that the running program loaded"));
            }
            slot.get_or_init(|| module);
            Ok(())
        };
        add().map_err(|cause| cause.of(path))
    }

    fn modules(&self) -> impl Iterator<Item = &Module> {
        self.modules.iter().map_while(OnceLock::get)
    }

    /// The edges that exist, without the holes between modules.
    pub fn edge_count(&self) -> usize {
        self.modules().map(Module::edge_count).sum()
    }

    /// None for an index in a hole, or in a function whose record is damaged.
    pub fn edge(&self, index: EdgeIndex) -> Option<Edge<'_>> {
        let module = self.modules().find(|module| module.edges().contains(&index.0))?;
        Function(module.function_at(index.0)?).edge(index)
    }

    pub fn site(&self, index: SiteIndex) -> Option<Site<'_>> {
        match self.edge(EdgeIndex(index.0))?.role {
            EdgeRole::Side { site, side: 0 } => Some(site),
            _ => None,
        }
    }

    /// Every function of every module. This decodes them all.
    pub fn functions(&self) -> impl Iterator<Item = Function<'_>> {
        self.modules().flat_map(Module::functions).map(Function)
    }

    /// Every site that begins a merged region. This decodes all functions.
    pub fn regions(&self) -> impl Iterator<Item = Site<'_>> {
        let begins_one = |site: &Site| site.region().is_some_and(|region| region.index() == site.index());
        self.functions().flat_map(Function::sites).filter(begins_one)
    }

    /// The BLAKE3 hash of the executable, as it was when it was opened.
    pub fn digest(&self) -> Result<[u8; 32], ProgramError> {
        if let Some(digest) = self.digest.get() {
            return Ok(*digest);
        }
        let digest = self.executable.digest().map_err(|cause| cause.of(&self.path))?;
        Ok(*self.digest.get_or_init(|| digest))
    }

    /// One hash of the executable and of the libraries that have been added, wherever they lie.
    pub fn build_digest(&self) -> Result<[u8; 32], ProgramError> {
        let libraries = self.modules().map(|module| &module.path).filter(|path| **path != self.path);
        let digest = |path: &PathBuf| Elf::open(path).and_then(|elf| elf.digest()).map_err(|cause| cause.of(path));
        let mut digests = libraries.map(digest).collect::<Result<Vec<_>, _>>()?;
        digests.push(self.digest()?);
        digests.sort_unstable();
        digests.dedup();
        Ok(blake3::hash(digests.as_flattened()).into())
    }

    /// The constants and string literals of each module that has been added.
    pub fn read_only_data(&self) -> Result<Vec<Vec<u8>>, ProgramError> {
        let read = |elf: &Elf| elf.section(".rodata").map_or(Ok(Vec::new()), |at| elf.read_start(at, MAX_DATA_BYTES));
        self.read_modules(read)
    }

    fn read_modules<T>(&self, read: impl Fn(&Elf) -> Result<T, Cause>) -> Result<Vec<T>, ProgramError> {
        self.modules()
            .map(|module| self.with_elf(&module.path, &read).map_err(|cause| cause.of(&module.path)))
            .collect()
    }

    /// The executable stays open, and so stays the same through a rebuild.
    fn with_elf<T>(&self, path: &Path, read: impl Fn(&Elf) -> Result<T, Cause>) -> Result<T, Cause> {
        if path == self.path { read(&self.executable) } else { read(&Elf::open(path)?) }
    }

    /// The bitcode of each of the executable's translation units, before instrumentation.
    pub fn bitcode(&self) -> Result<Vec<Vec<u8>>, ProgramError> {
        self.bitcode_of(&self.path)
    }

    /// The same of one of its libraries. One that was not built with `unmaze cc` has none.
    pub fn bitcode_of(&self, path: &Path) -> Result<Vec<Vec<u8>>, ProgramError> {
        let mut units = Vec::new();
        for bytes in self.with_elf(path, read_bitcode).map_err(|cause| cause.of(path))? {
            split_units(&bytes, &mut units).map_err(|cause| cause.of(path))?;
        }
        Ok(units)
    }

    pub fn build_facts(&self) -> Result<BuildFacts, ProgramError> {
        let symbols =
            Elf::open(&self.path).and_then(|elf| elf.function_symbols()).map_err(|cause| cause.of(&self.path))?;
        let has = |name: &str| symbols.iter().any(|symbol| symbol.name == name);
        Ok(BuildFacts {
            sanitizer: SANITIZERS.iter().find(|(_, function)| has(function)).map(|&(name, _)| name),
            has_line_tables: self.executable.section(".debug_line").is_some(),
        })
    }
}

fn check_runtime(elf: Elf) -> Result<Elf, Cause> {
    if elf.is_object_file {
        return Err(Cause::ObjectFile);
    }
    let Some(section) = elf.section(RUNTIME_SECTION) else {
        return Err(match elf.section(TABLE_SECTION) {
            _ if !elf.has_entry_point => Cause::SharedLibrary,
            Some(_) => Cause::NoRuntime,
            None => Cause::NotInstrumented,
        });
    };
    let bytes = elf.read(section)?;
    let version = bytes.first_chunk().ok_or_else(|| Cause::damaged("its runtime has no version"))?;
    match u32::from_le_bytes(*version) {
        unmaze_abi::VERSION => Ok(elf),
        other => Err(Cause::OtherVersion(other)),
    }
}

fn read_bitcode(elf: &Elf) -> Result<Vec<Vec<u8>>, Cause> {
    elf.sections_named(BITCODE_SECTION).map(|section| elf.read(section)).collect()
}

fn split_units(mut bytes: &[u8], units: &mut Vec<Vec<u8>>) -> Result<(), Cause> {
    while !bytes.is_empty() {
        let (unit, rest) = bytes
            .split_first_chunk()
            .and_then(|(length, rest)| rest.split_at_checked(u64::from_le_bytes(*length) as usize))
            .ok_or_else(|| Cause::damaged("its bitcode is cut short"))?;
        units.push(unit.to_vec());
        bytes = rest;
    }
    Ok(())
}
