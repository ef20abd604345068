//! The files that the executable carries for clang and the linker. The build script makes them.

use crate::{Cache, ToolchainError};
use std::path::PathBuf;

pub struct Part {
    name: &'static str,
    content: &'static [u8],
}

macro_rules! built {
    ($name:literal) => {
        Part { name: $name, content: include_bytes!(concat!(env!("OUT_DIR"), "/", $name)) }
    };
}

pub static PLUGIN: Part = built!("plugin.so");
pub static RUNTIME: Part = built!("runtime.o");
/// Two members: `main`, and `LLVMFuzzerRunDriver`.
pub static HARNESS: Part = built!("harness.a");
/// The same, under the name that older OSS-Fuzz projects link.
pub static ENGINE: Part = Part { name: "libFuzzingEngine.a", content: HARNESS.content };
/// The symbols that an executable offers to instrumented libraries, as a dynamic list.
pub static EXPORTS: Part = built!("exports.list");

impl Part {
    pub fn unpack(&self, cache: &Cache) -> Result<PathBuf, ToolchainError> {
        cache.file(self.name, self.content)
    }
}
