//! What can be told of any ELF file, whoever built it.

use crate::elf::Elf;
use std::path::Path;
use unmaze_abi::link::TABLE_SECTION;

/// A file that is no x86-64 ELF object, such as a script, has nothing.
pub struct Binary(Option<Elf>);

impl Binary {
    pub fn open(path: &Path) -> Self {
        Self(Elf::open(path).ok())
    }

    fn has_section(&self, name: &str) -> bool {
        self.0.as_ref().is_some_and(|elf| elf.section(name).is_some())
    }

    /// Whether it is an executable that the dynamic loader starts.
    pub fn is_dynamic(&self) -> bool {
        self.has_section(".interp")
    }

    pub fn is_instrumented(&self) -> bool {
        self.has_section(TABLE_SECTION)
    }

    /// Whether it has the `main` of a fuzzing engine, which runs the files that its arguments name; and whether it may
    /// have LeakSanitizer.
    pub fn driver_and_leak_sanitizer(&self) -> (bool, bool) {
        let Some(symbols) = self.0.as_ref().and_then(|elf| elf.function_symbols().ok()) else { return (false, true) };
        let has = |names: &[&str]| symbols.iter().any(|symbol| names.contains(&symbol.name.as_str()));
        (has(&["LLVMFuzzerRunDriver"]), has(&["__asan_init", "__lsan_init"]))
    }
}
