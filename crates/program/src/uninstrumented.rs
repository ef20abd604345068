//! Finds the code of a program that `unmaze cc` did not compile, apart from the system's.

use crate::{Origin, Program, ProgramError, demangle, elf::Elf};
use std::{
    collections::{BTreeSet, HashSet},
    path::{Path, PathBuf},
};
use unmaze_abi::link::{MODE_TESTS_SECTION, RESUMED_SUFFIX};

/// Parts of the C library that only a sanitizer's runtime brings in.
const SANITIZERS_LIBRARIES: [&str; 2] = ["libresolv.so", "libutil.so"];
/// The few functions that glibc puts into the executable.
const STATIC_PART_OF_LIBC: [&str; 3] = ["atexit", "at_quick_exit", "pthread_atfork"];
/// How names start that are mangled in the namespace `std`.
const STANDARD_PREFIXES: [&str; 4] = ["_ZSt", "_ZNS", "_ZNKS", "_ZN9__gnu_cxx"];

impl Program {
    /// Those of the `loaded` ELF objects that are neither the system's nor among the `instrumented`.
    pub fn plain_libraries(loaded: Vec<PathBuf>, instrumented: &[&Path]) -> Vec<PathBuf> {
        let is_system = |path: &Path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            Origin::of_object(path).is_some() || SANITIZERS_LIBRARIES.iter().any(|start| name.starts_with(start))
        };
        loaded.into_iter().filter(|path| !is_system(path) && !instrumented.contains(&path.as_path())).collect()
    }

    /// The functions of the executable that are not instrumented, though instrumented code calls them. A static
    /// executable gives none, since the C library could not be told from the rest. This decodes all functions.
    pub fn plain_callees(&self) -> Result<BTreeSet<String>, ProgramError> {
        let read = |elf: Elf| if elf.section(".interp").is_some() { elf.function_symbols() } else { Ok(Vec::new()) };
        let mut symbols = Elf::open(self.path()).and_then(read).map_err(|cause| cause.of(self.path()))?;
        symbols.retain(|symbol| symbol.address != 0);
        let records: Vec<_> = self.functions().map(|function| function.record()).collect();
        let own: HashSet<&str> = records.iter().map(|record| record.name.trim_end_matches(RESUMED_SUFFIX)).collect();
        let called: HashSet<&String> = records.iter().flat_map(|it| &it.blocks).flat_map(|it| &it.callees).collect();
        // Going by address also covers aliases, such as a constructor's second name.
        let known = symbols.iter().filter(|symbol| own.contains(symbol.name.as_str()));
        let addresses: HashSet<u64> = known.map(|symbol| symbol.address).collect();
        let intercepted: HashSet<&str> =
            symbols.iter().filter_map(|it| it.name.strip_prefix("__interceptor_")).collect();
        let is_system = |name: &str| {
            Origin::of_symbol(name).is_some()
                || intercepted.contains(name)
                || STATIC_PART_OF_LIBC.contains(&name)
                || name.starts_with('_') && !name.starts_with("_Z")
                || STANDARD_PREFIXES.iter().any(|start| name.starts_with(start))
        };
        let plain = symbols.iter().filter(|it| called.contains(&it.name) && !addresses.contains(&it.address));
        Ok(plain.filter(|symbol| !is_system(&symbol.name)).map(|symbol| demangle(&symbol.name)).collect())
    }

    /// Each `FILE:LINE` at which the sources of an ELF object test the fuzzing macro, and were compiled without it.
    pub fn undefined_mode_tests(object: &Path) -> Result<BTreeSet<String>, ProgramError> {
        let read = |elf: Elf| elf.sections_named(MODE_TESTS_SECTION).map(|section| elf.read(section)).collect();
        let sections: Vec<_> = Elf::open(object).and_then(read).map_err(|cause| cause.of(object))?;
        Ok(String::from_utf8_lossy(&sections.concat()).lines().map(String::from).collect())
    }
}
