//! Turns a compiler's command line into clang's, with the plugin and the runtime that it carries.

mod afl;
mod cache;
mod clang;
mod driver;
mod kit;
mod libstdcxx;
mod request;
mod response;
pub mod rust;
mod sources;
pub mod symbolic;

pub use cache::Cache;
pub use clang::{CLANG_VARIABLE, Clang, find_on_path};
pub use driver::{Language, clang_command, plugin_flag};
pub use request::SOURCE_EXTENSIONS;

use clang::MAJOR_VERSION;
use std::{io, path::PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum ToolchainError {
    #[error("clang {MAJOR_VERSION} was not found. {}", ways_to_clang())]
    NoClang,
    #[error("{CLANG_VARIABLE} names {}, which is not an executable; set it to clang {MAJOR_VERSION}'s path", .0.display())]
    NoSuchClang(PathBuf),
    #[error("{} is {found}, but the plugin loads only into clang {MAJOR_VERSION}. {}", path.display(), ways_to_clang())]
    WrongClang { path: PathBuf, found: String },
    #[error(
        "this rustc has LLVM {0}, whose bitcode clang {MAJOR_VERSION} cannot read; choose one with LLVM {MAJOR_VERSION} or \
         older, as by `cargo +1.95 unmaze`"
    )]
    NewerRust(u32),
    #[error("cannot run {}: {error}", path.display())]
    CannotRun { path: PathBuf, error: io::Error },
    #[error("cannot write to {}: {error}; set XDG_CACHE_HOME to a folder that is writable", path.display())]
    CannotCache { path: PathBuf, error: io::Error },
}

fn ways_to_clang() -> String {
    format!(
        "Put that on the PATH, or set {CLANG_VARIABLE} to its path. To install it:\n  \
         on Debian:      apt install clang-{MAJOR_VERSION} libclang-rt-{MAJOR_VERSION}-dev z3\n  \
         with no root:   micromamba create -n unmaze -c conda-forge clangxx={MAJOR_VERSION} compiler-rt={MAJOR_VERSION} z3-solver\n                  \
         micromamba activate unmaze"
    )
}
