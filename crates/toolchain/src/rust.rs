//! Rust programs. Stable rustc loads no plugin, so it hands its linker bitcode, and we are that linker.

use crate::{ToolchainError, clang::MAJOR_VERSION};
use std::{ffi::OsString, fs::File, io::Read, path::Path};

pub const TARGET: &str = "x86_64-unknown-linux-gnu";
const BITCODE_MAGIC: [u8; 4] = *b"BC\xc0\xde";

/// What rustc needs to leave optimising and instrumenting to `linker`. With fat LTO it also hands over the standard library.
pub fn rustc_flags(linker: &Path) -> Vec<String> {
    vec![
        format!("-Clinker={}", linker.display()),
        "-Clinker-plugin-lto".into(),
        "-Clink-arg=-fsanitize=fuzzer".into(),
        // Clang optimises, after the plugin has asked it to leave branches visible.
        "-Cno-prepopulate-passes".into(),
        "-Cforce-frame-pointers".into(),
        // Cargo builds again when a flag changes, and knows nothing of our plugin and runtime.
        format!("--cfg=unmaze=\"{}\"", env!("UNMAZE_KIT_HASH")),
    ]
}

/// Refuses a rustc whose bitcode clang cannot read, given what `rustc -vV` prints.
pub fn check_rustc(description: &str) -> Result<(), ToolchainError> {
    let version = description.lines().find_map(|line| line.strip_prefix("LLVM version: "));
    match version.and_then(|version| version.split('.').next()?.parse().ok()) {
        Some(major) if major > MAJOR_VERSION => Err(ToolchainError::NewerRust(major)),
        _ => Ok(()),
    }
}

/// If rustc calls us to link bitcode, the arguments with which clang compiles that first.
pub(crate) fn as_compilation(arguments: &[OsString]) -> Option<Vec<OsString>> {
    arguments.iter().any(is_bitcode_unit).then(|| {
        let mut clangs =
            Vec::from(["-O2", "-fPIE", "-Wno-override-module", "-fno-crash-diagnostics"].map(OsString::from));
        for argument in arguments {
            if is_bitcode_unit(argument) {
                clangs.extend(["-x".into(), "ir".into(), argument.clone(), "-x".into(), "none".into()]);
            } else if argument != "-nodefaultlibs" && !argument.as_encoded_bytes().starts_with(b"-Wl,-plugin-opt") {
                // A sanitizer needs the default libraries, and the linker gets no bitcode.
                clangs.push(argument.clone());
            }
        }
        clangs
    })
}

fn is_bitcode_unit(argument: &OsString) -> bool {
    let mut magic = [0; 4];
    argument.as_encoded_bytes().ends_with(b".rcgu.o")
        && File::open(argument).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && magic == BITCODE_MAGIC
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_newer_llvm_is_refused() {
        let check = |version| check_rustc(&format!("rustc 1.0.0\nLLVM version: {version}\n"));
        assert!(check("21.1.0").is_ok() && check("22.1.2").is_ok());
        assert!(check("23.0.0").unwrap_err().to_string().contains("LLVM 23"));
    }
}
