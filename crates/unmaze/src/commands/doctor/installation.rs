//! Checks the tools that unmaze runs.

use super::{Checks, Level};
use crate::compile;
use anyhow::{Context, ensure};
use std::{
    ffi::OsString,
    path::Path,
    process::{Command, Stdio},
};
use unmaze_toolchain::{Cache, Clang, Language, clang_command};

const SAMPLE: &str = "int main(int argc, char **argv) { return argc > 1; }\n";

/// A compiler that does not work is a fault of `compiler_level`.
pub fn check(checks: &mut Checks, compiler_level: Level) {
    checks.add(Level::Ok, "unmaze", env!("CARGO_PKG_VERSION"));
    if let Err(error) = check_compiler(checks) {
        checks.add(compiler_level, "compiler", format!("{error:#}"));
    }
    let link = compile::provide_cxx_link().map(|path| path.display().to_string());
    let cure = "cannot link it to unmaze-cc, beside this executable; use CXX='unmaze c++' in its place";
    checks.add_result(Level::Warning, "unmaze-c++", link.context(cure));

    let solvers = unmaze_solver::installed_smt_solvers();
    if solvers.is_empty() {
        checks.add(
            Level::Warning,
            "solver",
            "no z3 on the PATH, so some branches stay unsolved (on Debian: apt install z3)",
        );
    }
    for solver in solvers {
        checks.add_result(Level::Warning, "solver", solver_version(&solver));
    }
}

fn check_compiler(checks: &mut Checks) -> anyhow::Result<()> {
    let cache = Cache::open()?;
    checks.add(Level::Ok, "cache", cache.folder().display().to_string());
    let clang = Clang::find(&cache)?;
    build_sample(&cache, &[])?;
    checks.add(Level::Ok, "compiler", format!("{} ({})", clang.version()?, clang.path.display()));

    let sanitized = build_sample(&cache, &["-fsanitize=address"]).map(|()| "AddressSanitizer works".into());
    let cure = "AddressSanitizer does not work (on Debian: apt install libclang-rt-22-dev)";
    checks.add_result(Level::Warning, "sanitizers", sanitized.context(cure));
    Ok(())
}

/// Builds a small program as `unmaze cc` would, and runs it.
fn build_sample(cache: &Cache, flags: &[&str]) -> anyhow::Result<()> {
    let folder = tempfile::tempdir_in(cache.folder())?;
    let (source, program) = (folder.path().join("sample.c"), folder.path().join("sample"));
    std::fs::write(&source, SAMPLE)?;
    let mut arguments: Vec<OsString> = vec![source.into(), "-o".into(), program.clone().into()];
    arguments.extend(flags.iter().map(OsString::from));
    output_of(&mut clang_command(Language::C, &arguments)?).context("cannot build a small program")?;
    output_of(Command::new(program).env("ASAN_OPTIONS", "detect_leaks=0")).context("cannot run a small program")?;
    Ok(())
}

fn solver_version(solver: &Path) -> anyhow::Result<String> {
    let printed = output_of(Command::new(solver).arg("--version"));
    let printed = printed.with_context(|| format!("{} does not run; install it again", solver.display()))?;
    Ok(format!("{} ({})", printed.lines().next().unwrap_or_default(), solver.display()))
}

fn output_of(command: &mut Command) -> anyhow::Result<String> {
    let output = command.stdin(Stdio::null()).output()?;
    ensure!(output.status.success(), "{}\n{}", output.status, String::from_utf8_lossy(&output.stderr).trim_end());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
