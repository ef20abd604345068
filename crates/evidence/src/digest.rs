//! SHA-256 digests, in the hexadecimal that `sha256sum` prints.

use crate::files;
use anyhow::{Context, Result};
use sha2::{Digest, Sha256};
use std::{fs::File, io::Read, path::Path};

pub(crate) fn of_bytes(bytes: &[u8]) -> String {
    hexadecimal(Sha256::new_with_prefix(bytes))
}

pub(crate) fn of_file(path: &Path) -> Result<String> {
    let read = || -> std::io::Result<String> {
        let (mut file, mut hasher, mut buffer) = (File::open(path)?, Sha256::new(), vec![0; 1 << 16]);
        loop {
            match file.read(&mut buffer)? {
                0 => return Ok(hexadecimal(hasher)),
                length => hasher.update(&buffer[..length]),
            }
        }
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// Of a file, or of the names and contents of a folder's visible files.
pub(crate) fn of_tree(path: &Path) -> Result<String> {
    if path.is_file() {
        return of_file(path);
    }
    let mut hasher = Sha256::new();
    for file in files::visible_files(path)? {
        hasher.update(of_file(&file)?);
        hasher.update(file.strip_prefix(path)?.as_os_str().as_encoded_bytes());
        hasher.update([0]);
    }
    Ok(hexadecimal(hasher))
}

fn hexadecimal(hasher: Sha256) -> String {
    hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}
