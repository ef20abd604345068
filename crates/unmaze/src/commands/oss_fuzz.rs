//! `unmaze oss-fuzz`: runs a project's `build.sh` with the variables that OSS-Fuzz would give it.

use crate::{Status, compile, terminal::safe};
use anyhow::{Context, ensure};
use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};
use unmaze_abi::link::FUZZING_MACRO;

/// Old projects count on these being warnings, as they are in OSS-Fuzz.
const LENIENCE: &str = "-Wno-error=implicit-function-declaration -Wno-error=implicit-int -Wno-error=int-conversion \
                        -Wno-error=incompatible-pointer-types -Wno-error=incompatible-function-pointer-types \
                        -Wno-error=deprecated-declarations -Wno-error=vla-cxx-extension";
const COVERAGE: &str = "-fsanitize=fuzzer-no-link";
const UNDEFINED_CHECKS: &str = "array-bounds,bool,builtin,enum,function,integer-divide-by-zero,null,object-size,return,\
                                returns-nonnull-attribute,shift,signed-integer-overflow,unreachable,vla-bound,vptr";

/// Build a project's harnesses with its OSS-Fuzz build.sh, run in the current folder
#[derive(clap::Args)]
pub struct Arguments {
    /// The project's build.sh
    #[arg(value_name = "SCRIPT")]
    script: PathBuf,
    /// The folder for the harnesses, which the script knows as $OUT
    #[arg(short, value_name = "DIR")]
    out: PathBuf,
    /// The folder that the script knows as $SRC [default: the one above the current folder]
    #[arg(long, value_name = "DIR")]
    src: Option<PathBuf>,
    /// The sanitizer to build with
    #[arg(long, value_name = "NAME", default_value = "address", value_parser = ["address", "undefined", "memory", "none"])]
    sanitizer: String,
}

pub fn run(arguments: Arguments) -> anyhow::Result<Status> {
    let script = &arguments.script;
    ensure!(script.is_file(), "there is no script {}; give the path of the project's build.sh", script.display());
    let cxx = compile::provide_cxx_link().context("cannot make unmaze-c++; `unmaze doctor` says why")?;
    let out = fs::create_dir_all(&arguments.out).and_then(|()| arguments.out.canonicalize());
    let out = out.with_context(|| format!("cannot make {}", arguments.out.display()))?;
    let src = arguments.src.unwrap_or("..".into());
    let src = src.canonicalize().with_context(|| format!("cannot find {}", src.display()))?;
    let work = tempfile::Builder::new().prefix("unmaze-work-").tempdir().context("cannot make a folder for $WORK")?;

    let sanitizing = match arguments.sanitizer.as_str() {
        "address" => "-fsanitize=address".into(),
        "memory" => "-fsanitize=memory -fsanitize-memory-track-origins".into(),
        "undefined" => format!("-fsanitize={UNDEFINED_CHECKS} -fno-sanitize-recover={UNDEFINED_CHECKS}"),
        _ => String::new(),
    };
    let flags = format!("-O1 -fno-omit-frame-pointer {LENIENCE} -D{FUZZING_MACRO} {sanitizing} {COVERAGE}");
    let library = if has_libcxx(&cxx) {
        "-stdlib=libc++"
    } else {
        warning!("libc++ is missing, so C++ gets libstdc++ (on Debian: apt install libc++-22-dev libc++abi-22-dev)");
        ""
    };
    let with_users = |name: &str, ours: String| format!("{ours} {}", env::var(name).unwrap_or_default());
    let mut shell = Command::new("bash");
    shell.arg("-eu").arg(Path::new(".").join(script)).env("CC", cxx.with_file_name("unmaze-cc")).env("CXX", &cxx);
    shell
        .env("CXXFLAGS", with_users("CXXFLAGS", format!("{flags} {library}")))
        .env("CFLAGS", with_users("CFLAGS", flags));
    shell.env("OUT", &out).env("SRC", src).env("WORK", work.path()).env("SANITIZER", &arguments.sanitizer).envs([
        ("LIB_FUZZING_ENGINE", "-fsanitize=fuzzer"),
        ("LIB_FUZZING_ENGINE_DEPRECATED", "-lFuzzingEngine"),
        ("SANITIZER_FLAGS", &sanitizing),
        ("COVERAGE_FLAGS", COVERAGE),
        ("CXXFLAGS_EXTRA", library),
        ("FUZZER_LDFLAGS", ""),
        ("FUZZING_ENGINE", "libfuzzer"),
        ("FUZZING_LANGUAGE", "c++"),
        ("ARCHITECTURE", "x86_64"),
    ]);
    shell.env("CCC", &cxx);
    // Tools that the build makes and runs often leak.
    shell.env("ASAN_OPTIONS", format!("detect_leaks=0:{}", env::var("ASAN_OPTIONS").unwrap_or_default()));
    let status = shell.status().context("cannot run bash")?;
    ensure!(status.success(), "{} failed ({status})", script.display());

    let built = super::harnesses::in_folder(&out)?;
    note!("built {}", unmaze_report::counted(built.len() as u64, "program"));
    note!("fuzz with: unmaze fuzz -o OUT --time 10m --harnesses {}", safe(&arguments.out.to_string_lossy()));
    Ok(Status::Clean)
}

fn has_libcxx(compiler: &Path) -> bool {
    let mut probe = Command::new(compiler);
    probe.args(["-stdlib=libc++", "-include", "cxxabi.h", "-include", "version", "-E", "-x", "c++", "/dev/null"]);
    probe.stdout(Stdio::null()).stderr(Stdio::null()).status().is_ok_and(|status| status.success())
}
