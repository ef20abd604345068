//! Instrumented copies of the strings and streams that the C++ library keeps in its shared object.
//!
//! They are compiled once from the user's own headers, into an archive. A program takes only the
//! members that it uses, and the dynamic linker binds the library's own calls to them.

use crate::{Cache, Clang, ToolchainError};
use std::{
    env,
    ffi::OsString,
    fs::{self, File},
    hash::{DefaultHasher, Hash, Hasher},
    os::unix::{ffi::OsStringExt, fs::MetadataExt},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

/// Set to anything, it leaves all of the C++ library uninstrumented.
const PLAIN_LIBSTDCXX_VARIABLE: &str = "UNMAZE_PLAIN_LIBSTDCXX";

/// An implementation of the C++ library, with the sources of the copies that it gets.
pub struct Library {
    name: &'static str,
    sources: &'static [(&'static str, &'static str)],
}

const STRINGS: (&str, &str) = ("strings", include_str!("../libstdcxx/strings.cpp"));
pub const GNU: Library =
    Library { name: "libstdc++", sources: &[STRINGS, ("streams", include_str!("../libstdcxx/streams.cpp"))] };
pub const LLVM: Library = Library { name: "libc++", sources: &[STRINGS] };

/// No sanitizer is among them, as none is in the library, so one archive serves every build.
const FLAGS: [&str; 6] = ["-std=gnu++17", "-O2", "-fPIC", "-fno-strict-aliasing", "-gline-tables-only", "-w"];

pub struct Instantiations<'a> {
    pub cache: &'a Cache,
    pub clang: &'a Clang,
    pub library: &'a Library,
    /// The user's options that choose among installations of the library.
    pub installation: &'a [String],
    /// Our options that instrument.
    pub instrumenting: &'a [OsString],
}

impl Instantiations<'_> {
    /// The archive, or None if these headers do not compile: the input is then lost in the library,
    /// which a trace reports, and the link goes on.
    pub fn archive(&self) -> Result<Option<PathBuf>, ToolchainError> {
        if env::var_os(PLAIN_LIBSTDCXX_VARIABLE).is_some_and(|value| !value.is_empty()) {
            return Ok(None);
        }
        let archive = self.cache.folder().join(format!("libstdcxx-{:016x}.a", self.key()?));
        if !archive.exists() {
            self.build_once(&archive).map_err(|error| self.cache.failure(error))?;
        }
        Ok(Some(archive).filter(|archive| archive.exists()))
    }

    fn clang(&self) -> Command {
        let mut clang = Command::new(&self.clang.path);
        clang.args(["--driver-mode=g++", &format!("-stdlib={}", self.library.name)]);
        clang.args(self.installation).stdin(Stdio::null());
        clang
    }

    /// Changes with the sources, the compiler and the installed library.
    fn key(&self) -> Result<u64, ToolchainError> {
        let answer = self.clang().arg(format!("-print-file-name={}.so", self.library.name)).output();
        let library = OsString::from_vec(answer.map_err(|error| self.clang.failure(error))?.stdout.trim_ascii().into());
        let installed = fs::metadata(&library).ok().map(|found| (found.len(), found.mtime()));
        let mut hasher = DefaultHasher::new();
        (self.library.sources, FLAGS, self.clang.identity(), self.installation, library, installed).hash(&mut hasher);
        Ok(hasher.finish())
    }

    /// The other links of a parallel make wait here for the first. Its messages stay in the log,
    /// because configure scripts take any output for a failure.
    fn build_once(&self, archive: &Path) -> std::io::Result<()> {
        let log = File::options().create(true).append(true).open(archive.with_extension("log"))?;
        // Where the file system has no locks, the work is merely done twice.
        let _ = log.lock();
        if archive.exists() {
            return Ok(());
        }
        let folder = tempfile::tempdir_in(self.cache.folder())?;
        let mut compilers = Vec::new();
        let mut objects = Vec::new();
        for (name, text) in self.library.sources {
            let source = folder.path().join(name).with_extension("cpp");
            fs::write(&source, text)?;
            let mut clang = self.clang();
            // Stacks and site ids then hold a path that is the same every time, and plainly the library's.
            let mut stable_path = OsString::from("-ffile-prefix-map=");
            stable_path.extend([folder.path().as_os_str(), "=/usr/include/c++/unmaze".as_ref()]);
            clang.args(FLAGS).args(self.instrumenting).arg(stable_path).arg("-c").arg(&source);
            compilers.push(clang.arg("-o").arg(source.with_extension("o")).stderr(log.try_clone()?).spawn()?);
            objects.push(source.with_extension("o"));
        }
        let mut compiled = true;
        for mut compiler in compilers {
            compiled &= compiler.wait()?.success();
        }
        let succeeds = |command: &mut Command, output: &Path| {
            let status = log.try_clone().and_then(|log| command.arg(output).args(&objects).stderr(log).status());
            status.is_ok_and(|status| status.success())
        };
        let (trial, packed) = (folder.path().join("trial.so"), folder.path().join("packed.a"));
        // Another release's headers may need a symbol that its library hides. That must not fail users' links.
        if compiled
            && succeeds(self.clang().args(["-shared", "-Wl,--no-undefined", "-o"]), &trial)
            && succeeds(Command::new("ar").arg("crsD"), &packed)
        {
            fs::rename(packed, archive)?;
        }
        Ok(())
    }
}
