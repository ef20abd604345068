//! A cargo-fuzz project: finding it, and building its targets with unmaze as the linker.

use crate::{compile, planning};
use anyhow::{Context, ensure};
use serde::Deserialize;
use std::{
    env,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};
use unmaze_toolchain::{Cache, Clang, rust};

const PROFILE: [&str; 4] = ["lto=\"fat\"", "codegen-units=1", "debug=\"line-tables-only\"", "strip=false"];
/// How cargo keeps flags apart that may have spaces in them.
const FLAG_SEPARATOR: &str = "\x1f";

/// How a target is built. The names and defaults are those of cargo-fuzz.
#[derive(clap::Args)]
#[group(skip)]
pub struct Build {
    /// The sanitizer; `none` is faster, and enough for code with no `unsafe`
    #[arg(short, long, value_name = "NAME", default_value = "address", value_parser = ["address", "none"])]
    sanitizer: String,
    /// Leave out debug assertions and the checks for overflow
    #[arg(short = 'O', long)]
    release: bool,
    /// Switch these features of the fuzz crate on
    #[arg(long, value_name = "NAME,..")]
    features: Vec<String>,
    /// Switch all its features on
    #[arg(long)]
    all_features: bool,
    /// Leave its default features off
    #[arg(long)]
    no_default_features: bool,
}

pub struct Project {
    /// Where its manifest is.
    pub folder: PathBuf,
    pub targets: Vec<String>,
    build_folder: PathBuf,
}

/// What we need of `cargo metadata`.
#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
    target_directory: PathBuf,
}

#[derive(Deserialize)]
struct Package {
    manifest_path: PathBuf,
    targets: Vec<CargoTarget>,
}

#[derive(Deserialize)]
struct CargoTarget {
    name: String,
    kind: Vec<String>,
}

impl Project {
    pub fn find(given: Option<PathBuf>) -> anyhow::Result<Self> {
        let has_manifest = |folder: &PathBuf| folder.join("Cargo.toml").is_file();
        let nearest = || env::current_dir().ok()?.ancestors().map(|folder| folder.join("fuzz")).find(has_manifest);
        let folder = given.or_else(nearest).context(
            "there is no fuzz/Cargo.toml here or above; make one with `cargo fuzz init`, or name its folder with --fuzz-dir",
        )?;
        ensure!(has_manifest(&folder), "there is no Cargo.toml in {}", folder.display());
        let folder = folder.canonicalize()?;
        let described = output(cargo("metadata", &folder).args(["--no-deps", "--format-version=1"]))?;
        let metadata: Metadata = serde_json::from_str(&described).context("cannot read what `cargo metadata` says")?;
        let own = metadata.packages.into_iter().filter(|package| package.manifest_path.parent() == Some(&folder));
        let programs = own.flat_map(|package| package.targets).filter(|target| target.kind == ["bin"]);
        let targets: Vec<_> = programs.map(|target| target.name).collect();
        ensure!(!targets.is_empty(), "{} has no fuzz target; add one with `cargo fuzz add`", folder.display());
        Ok(Self { folder, targets, build_folder: metadata.target_directory })
    }

    /// Returns the path of each.
    pub fn build(&self, targets: &[String], build: &Build) -> anyhow::Result<Vec<PathBuf>> {
        for target in targets {
            ensure!(
                self.targets.contains(target),
                "there is no target `{target}`; choose from {}",
                self.targets.join(", ")
            );
        }
        let rustc = env::var_os("RUSTC").unwrap_or("rustc".into());
        rust::check_rustc(&output(Command::new(rustc).arg("-vV"))?)?;
        // Said here, a missing clang is not buried in the output of a failed link.
        let cache = Cache::open()?;
        Clang::find(&cache)?;
        let cxx = compile::provide_cxx_link().context("cannot make unmaze-c++; `unmaze doctor` says why")?;
        let cc = cxx.with_file_name("unmaze-cc");
        // Each way of building keeps its results.
        let suffix = if build.release { "-release" } else { "" };
        let folder = self.build_folder.join(format!("unmaze-{}{suffix}", build.sanitizer));

        let mut cargo = cargo("build", &self.folder);
        // With --target, the flags do not reach build scripts and procedural macros.
        cargo.args(["--release", "--target", rust::TARGET, "--target-dir"]).arg(&folder);
        cargo.args(PROFILE.map(|setting| format!("--config=profile.release.{setting}")));
        cargo.args(targets.iter().map(|target| format!("--bin={target}"))).args(build.feature_flags());
        cargo.env("CARGO_ENCODED_RUSTFLAGS", build.rustc_flags(&cc).join(FLAG_SEPARATOR));
        // libfuzzer-sys links this archive in place of libFuzzer. The linker adds our own `main`.
        cargo.env("CUSTOM_LIBFUZZER_PATH", cache.file("empty/libempty.a", b"!<arch>\n")?);
        cargo.env("CUSTOM_LIBFUZZER_STD_CXX", "none").env("CARGO_FUZZ", "1");
        for (compiler, path, flags) in [("CC", &cc, "CFLAGS"), ("CXX", &cxx, "CXXFLAGS")] {
            let for_target = |name| format!("{name}_{}", rust::TARGET.replace('-', "_"));
            let users = env::var(for_target(flags)).unwrap_or_default();
            let ours = format!("-fno-lto -fsanitize=fuzzer-no-link {}", build.sanitizer_flag().unwrap_or_default());
            cargo.env(for_target(compiler), path).env(for_target(flags), format!("{ours} {users}"));
        }
        let status = cargo.stdout(std::io::stderr()).status().context("cannot run cargo")?;
        ensure!(status.success(), "cargo could not build {}", targets.join(", "));
        Ok(targets.iter().map(|target| folder.join(rust::TARGET).join("release").join(target)).collect())
    }
}

impl Build {
    fn sanitizer_flag(&self) -> Option<&'static str> {
        (self.sanitizer == "address").then_some("-fsanitize=address")
    }

    fn rustc_flags(&self, linker: &Path) -> Vec<String> {
        let mut flags = rust::rustc_flags(linker);
        flags.push("--cfg=fuzzing".into());
        flags.extend((!self.release).then(|| "-Cdebug-assertions".into()));
        flags.extend(self.sanitizer_flag().map(|flag| format!("-Clink-arg={flag}")));
        flags.extend(env::var("RUSTFLAGS").unwrap_or_default().split_whitespace().map(String::from));
        flags
    }

    fn feature_flags(&self) -> impl Iterator<Item = String> {
        let switches = [(self.all_features, "--all-features"), (self.no_default_features, "--no-default-features")];
        let given = switches.into_iter().filter(|(is_given, _)| *is_given).map(|(_, flag)| flag.into());
        self.features.iter().map(|names| format!("--features={names}")).chain(given)
    }
}

fn cargo(command: &str, folder: &Path) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    // Build scripts are not to see it.
    cargo.env_remove(planning::KEY_VARIABLE);
    cargo.arg(command).arg("--manifest-path").arg(folder.join("Cargo.toml"));
    cargo
}

/// What a command prints. Its complaints go to the user.
fn output(command: &mut Command) -> anyhow::Result<String> {
    let name = command.get_program().display().to_string();
    let output = command.stderr(Stdio::inherit()).output().with_context(|| format!("cannot run {name}"))?;
    ensure!(output.status.success(), "{name} failed ({})", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
