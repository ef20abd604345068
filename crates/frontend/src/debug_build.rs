//! The file whose debug information has a subject's types.

use crate::{
    FrontendError, Subject, sources,
    tools::{Tools, in_parallel},
};
use std::{fs, time::Instant};
use tempfile::TempDir;

impl Subject {
    /// With its unused functions too, so that any can be an entry.
    pub fn with_all_functions(mut self) -> Self {
        if let Self::Sources { flags, .. } = &mut self {
            flags.extend(["-Xclang", "-femit-all-decls"].map(Into::into));
        }
        self
    }

    /// An ELF file: a binary as it is, or sources as a library.
    pub fn debug_build(&self, deadline: Option<Instant>) -> Result<Vec<u8>, FrontendError> {
        let read = |path: &std::path::Path| {
            fs::read(path).map_err(|error| FrontendError::Unreadable { path: path.into(), error })
        };
        let (files, flags) = match self {
            Self::Binary(path) => return read(path),
            Self::Sources { files, flags } => (files, flags),
        };
        let (tools, folder) = (Tools::new(deadline)?, TempDir::with_prefix("unmaze-").map_err(FrontendError::Scratch)?);
        let objects = in_parallel(&files.iter().enumerate().collect::<Vec<_>>(), |&(index, file)| {
            let (mut clang, object) =
                (sources::command(&tools, file, flags)?, folder.path().join(format!("{index}.o")));
            // Only for optimised code does clang describe the functions that are called and not defined.
            clang.args([
                "-g",
                "-fstandalone-debug",
                "-O1",
                "-Xclang",
                "-disable-llvm-passes",
                "-fno-sanitize=all",
                "-fPIC",
            ]);
            tools.run(clang.args(["-c", "-o"]).arg(&object), &format!("compile {}", file.display())).map(|()| object)
        })?;
        let library = folder.path().join("types.so");
        let mut clang = tools.command();
        clang.args(objects).args(["-shared", "-nostdlib", "-Wl,--noinhibit-exec", "-o"]).arg(&library);
        tools.run(&mut clang, "link the sources")?;
        read(&library)
    }
}
