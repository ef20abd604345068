//! Lowers the bitcode that `unmaze cc` has left in a program and its libraries.

use crate::{
    FrontendError,
    tools::{Tools, decode_verified, in_parallel},
};
use std::{fs, path::Path, process::Command};
use tempfile::NamedTempFile;
use unmaze_ir::{Duplicates, Linker, Module, variable};
use unmaze_program::{Binary, Program};
use unmaze_toolchain::symbolic;

const CACHE_FOLDER: &str = "lowered";
/// Past this, the programs that were lowered first leave the cache.
const MAX_CACHE_BYTES: u64 = 512 << 20;
/// One run of clang lowers about this much bitcode.
const BATCH_BYTES: usize = 2 << 20;
/// Where the copies of the C++ library that `unmaze c++` links claim to come from.
const LIBRARY_COPIES: &str = "/usr/include/c++/unmaze/";

pub fn link(tools: &Tools, path: &Path) -> Result<Linker, FrontendError> {
    let batches = bitcode(path)?;
    let mut hasher = blake3::Hasher::new();
    batches.iter().for_each(|batch| _ = hasher.update(batch));
    let name = format!("{CACHE_FOLDER}/{}", hasher.finalize());
    let units = match tools.cached(&name) {
        Some(units) => units,
        None => {
            let units: Vec<_> =
                in_parallel(&batches, |batch| lower(tools, path, batch))?.into_iter().flatten().collect();
            make_room(&tools.cache.folder().join(CACHE_FOLDER));
            tools.keep(&name, &unmaze_ir::encode(&units));
            units
        }
    };
    let mut linker = Linker::default();
    // The executor has its own input functions.
    for mut unit in units.into_iter().filter(|unit| unit.find(symbolic::MARKER).is_none()) {
        if unit.texts.iter().any(|text| text.starts_with(LIBRARY_COPIES)) {
            unit.symbols.iter_mut().for_each(|symbol| symbol.is_model = true);
        }
        linker
            .add(unit, Duplicates::FirstWins)
            .map_err(|duplicate| FrontendError::Duplicate { path: path.into(), duplicate })?;
    }
    Ok(linker)
}

/// The units in the order in which the loader would search them, in batches as the plugin reads them.
fn bitcode(path: &Path) -> Result<Vec<Vec<u8>>, FrontendError> {
    let program = Program::open(path)?;
    let mut units = program.bitcode()?;
    if Binary::open(path).is_dynamic() {
        let libraries = std::path::absolute(path).and_then(|path| unmaze_runner::libraries_of(&mut Command::new(path)));
        // What the loader cannot find stays missing, and the paths that need it say so.
        for library in libraries.unwrap_or_default() {
            units.extend(program.bitcode_of(&library)?);
        }
    }
    let mut batches = Vec::<Vec<u8>>::new();
    for unit in units {
        let framed = [&(unit.len() as u64).to_le_bytes()[..], &unit].concat();
        match batches.last_mut() {
            Some(batch) if batch.len() < BATCH_BYTES => batch.extend(framed),
            _ => batches.push(framed),
        }
    }
    Ok(batches)
}

fn lower(tools: &Tools, path: &Path, batch: &[u8]) -> Result<Vec<Module>, FrontendError> {
    let file = NamedTempFile::with_prefix("unmaze-").and_then(|file| fs::write(&file, batch).map(|()| file));
    let (file, mut clang) = (file.map_err(FrontendError::Scratch)?, tools.command());
    clang.args(["-x", "c", "/dev/null"]).env(variable::LOWER_FROM, file.path());
    decode_verified(&tools.lower(&mut clang, &format!("read the bitcode in {}", path.display()))?)
}

fn make_room(folder: &Path) {
    let describe = |entry: fs::DirEntry| {
        let facts = entry.metadata().ok()?;
        Some((facts.modified().ok()?, facts.len(), entry.path()))
    };
    let mut files: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().filter_map(describe).collect();
    files.sort();
    let mut total = 0;
    for (_, bytes, path) in files.into_iter().rev() {
        total += bytes;
        if total > MAX_CACHE_BYTES {
            _ = fs::remove_file(path);
        }
    }
}
