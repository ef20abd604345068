//! Compiles the models of the system's libraries on first need, and gives a program those that it uses.

use crate::{
    FrontendError,
    tools::{Tools, decode_verified, in_parallel},
};
use std::{
    ffi::OsString,
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::Path,
};
use unmaze_ir::{Definition, Linker, Module, names};

struct ModelFile {
    name: &'static str,
    /// Of it and all the headers.
    hash: u64,
    content: &'static [u8],
}

static FILES: &[ModelFile] = include!(concat!(env!("OUT_DIR"), "/models.rs"));

/// The optimiser makes selects of their branches, and must not make calls of their loops or tables of their switches.
#[rustfmt::skip]
const FLAGS: &[&str] = &[
    "-O1", "-gline-tables-only", "-fno-builtin", "-fwrapv", "-fno-strict-aliasing", "-fno-jump-tables", "-fno-vectorize",
    "-fno-slp-vectorize", "-fno-unroll-loops", "-fno-stack-protector", "-fexceptions",
];

struct Language {
    extension: &'static str,
    flags: &'static [&'static str],
}

const C: Language = Language { extension: ".c", flags: &["-std=gnu11"] };
const CXX: Language = Language { extension: ".cpp", flags: &["-std=gnu++17", "-fsized-deallocation"] };

/// What the names start with that the C++ library defines.
const CXX_NAMES: [&str; 6] = ["_Z", "__cxa_", "_Unwind_", "__dynamic_cast", names::CATCHES, names::TYPE_ID];
/// `exit` calls it, so nothing refers to it.
const AT_EXIT: &str = "__unmaze_at_exit";
/// The folder that their places name.
const STABLE_FOLDER: &str = "/usr/include/unmaze";

pub fn add(tools: &Tools, linker: &mut Linker, is_builtin: &dyn Fn(&str) -> bool) -> Result<(), FrontendError> {
    let missing: Vec<_> = linker.missing().filter(|name| !is_builtin(name)).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let mut models = load(tools, &C)?;
    let defines =
        |unit: &Module, name| unit.find(name).is_some_and(|id| unit.symbol(id).definition != Definition::Missing);
    let mut of_cxx = missing.into_iter().filter(|name| CXX_NAMES.iter().any(|start| name.starts_with(start)));
    if of_cxx.any(|name| !models.iter().any(|unit| defines(unit, name))) {
        models.extend(load(tools, &CXX)?);
    }
    linker.add_models(models, is_builtin, &[AT_EXIT]);
    Ok(())
}

/// Each file is cached by itself, so that a run which is short of time leaves less to do for the next.
fn load(tools: &Tools, language: &Language) -> Result<Vec<Module>, FrontendError> {
    let files: Vec<_> = FILES.iter().filter(|file| file.name.ends_with(language.extension)).collect();
    let identity = tools.clang.identity();
    let units = in_parallel(&files, |file| {
        let mut hasher = DefaultHasher::new();
        (file.hash, FLAGS, language.flags, identity).hash(&mut hasher);
        let name = format!("models/{}-{:016x}", file.name, hasher.finish());
        tools.cached(&name).map(Ok).unwrap_or_else(|| {
            let bytes = compile(tools, language, file)?;
            decode_verified(&bytes).inspect(|_| tools.keep(&name, &bytes))
        })
    })?;
    Ok(units.into_iter().flatten().collect())
}

fn compile(tools: &Tools, language: &Language, file: &ModelFile) -> Result<Vec<u8>, FrontendError> {
    let unpack = |folder: &Path| FILES.iter().try_for_each(|each| fs::write(folder.join(each.name), each.content));
    let folder = tempfile::TempDir::with_prefix("unmaze-").and_then(|folder| unpack(folder.path()).map(|()| folder));
    let (folder, mut clang) = (folder.map_err(FrontendError::Scratch)?, tools.command());
    let stable_path: OsString =
        ["-ffile-prefix-map=".as_ref(), folder.path().as_os_str(), "=".as_ref(), STABLE_FOLDER.as_ref()]
            .into_iter()
            .collect();
    clang
        .args(FLAGS)
        .args(language.flags)
        .arg(stable_path)
        .arg("-fdebug-compilation-dir=/")
        .arg(folder.path().join(file.name));
    tools.lower(&mut clang, &format!("compile the model {} against this system's headers", file.name))
}
