//! What we add before and after the user's arguments. Those reach clang as they are.

use crate::{
    Cache, Clang, ToolchainError, afl, kit,
    libstdcxx::{self, Instantiations},
    request::{ENGINE_PATH, Request},
    response, rust, sources, symbolic,
};
use std::{
    ffi::{OsStr, OsString},
    path::Path,
    process::Command,
};
use unmaze_abi::link::variable;

/// The comparisons that stay calls under `-fsanitize=fuzzer`, so that their operands can be seen.
const KEPT_AS_CALLS: [&str; 9] =
    ["bcmp", "memcmp", "strncmp", "strcmp", "strncasecmp", "strcasecmp", "strstr", "strcasestr", "memmem"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    C,
    Cxx,
}

/// The clang command that does what `arguments` ask, instrumenting.
pub fn clang_command(language: Language, arguments: &[OsString]) -> Result<Command, ToolchainError> {
    let cache = Cache::open()?;
    let clang = Clang::find(&cache)?;
    let mut command = Command::new(&clang.path);
    // Clang runs itself with one of these first, and takes them nowhere else.
    if arguments.first().is_some_and(|first| first == "-cc1" || first == "-cc1as") {
        command.args(arguments);
        return Ok(command);
    }
    let for_rust = rust::as_compilation(arguments);
    let arguments = for_rust.as_deref().unwrap_or(arguments);
    let request = Request::of(&response::expand(arguments));
    if for_rust.is_some() && request.checks_addresses {
        command.env(variable::SANITIZE_RUST, "1");
    }

    if language == Language::Cxx {
        command.arg("--driver-mode=g++");
    }
    if request.compiles {
        // It comes first, so that any -g of the user's wins.
        add_quietly(&mut command, vec!["-gline-tables-only".into()]);
    }
    add_users(&mut command, arguments);

    let mentions = sources::search(&request.preprocessing);
    let mut last = afl::definitions(mentions.names_afl_macro, &request.preprocessing);
    for (name, lines) in [
        (variable::IGNORE_LISTS, &request.ignore_lists),
        (variable::ALLOW_LISTS, &request.allow_lists),
        (variable::MODE_TESTS, &mentions.undefined_mode_tests),
    ] {
        command.envs((!lines.is_empty()).then(|| (name, lines.join("\n"))));
    }
    if !request.ignore_lists.is_empty() || !request.allow_lists.is_empty() {
        // Clang's own coverage is off, so it takes them for unused.
        last.push("-Wno-unused-command-line-argument".into());
    }
    if request.wants_fuzzer {
        // This takes them out of every list before it, also inside response files.
        last.push("-fno-sanitize=fuzzer,fuzzer-no-link".into());
    }
    if request.compiles {
        last.extend(instrumenting_flags(&cache)?);
    }
    if !request.preprocessing.files.is_empty() {
        last.extend(symbolic::include_flags(&cache)?);
    }
    if request.compiles && request.wants_fuzzer {
        last.extend(KEPT_AS_CALLS.map(|name| format!("-fno-builtin-{name}").into()));
    }
    if request.links_program && language == Language::Cxx && !request.omits_cxx_library {
        let (installation, instrumenting) = (&request.installation, &instrumenting_flags(&cache)?);
        let library = if request.uses_libcxx { &libstdcxx::LLVM } else { &libstdcxx::GNU };
        if let Some(archive) =
            (Instantiations { cache: &cache, clang: &clang, library, installation, instrumenting }).archive()?
        {
            last.extend(["-Xlinker".into(), archive.into()]);
        }
    }
    if request.links_program {
        let inputs = symbolic::archive(&cache, &clang, &instrumenting_flags(&cache)?)?;
        last.extend(inputs.into_iter().flat_map(|archive| ["-Xlinker".into(), archive.into()]));
        last.extend(linker_flags(&request, &cache)?);
    }
    add_quietly(&mut command, last);
    Ok(command)
}

/// They go last, because a later -O would turn the vectorisers on again.
fn instrumenting_flags(cache: &Cache) -> Result<Vec<OsString>, ToolchainError> {
    Ok(vec![plugin_flag(cache)?, "-fno-vectorize".into(), "-fno-slp-vectorize".into()])
}

/// The flag that has clang load the plugin.
pub fn plugin_flag(cache: &Cache) -> Result<OsString, ToolchainError> {
    Ok(joined("-fpass-plugin=", &kit::PLUGIN.unpack(cache)?))
}

/// Files go through `-Xlinker`, which keeps their order and is deaf to an earlier `-x`.
fn linker_flags(request: &Request, cache: &Cache) -> Result<Vec<OsString>, ToolchainError> {
    let mut flags: Vec<OsString> = Vec::new();
    if request.names_engine {
        // A folder that the user names comes first, and may have another engine.
        flags.push(joined("-L", &kit::ENGINE.unpack(cache)?.with_file_name("")));
    }
    if request.wants_fuzzer {
        // The harness may be in one of the user's archives, which the linker reads before ours.
        flags.extend(["-Wl,-u,LLVMFuzzerTestOneInput".into(), "-Xlinker".into(), kit::HARNESS.unpack(cache)?.into()]);
        // libFuzzer brings these with it, and harnesses count on that.
        flags.extend(["-Wl,--push-state,--as-needed", "-lstdc++", "-lm", "-Wl,--pop-state"].map(OsString::from));
    }
    flags.extend(["-Xlinker".into(), joined("--dynamic-list=", &kit::EXPORTS.unpack(cache)?)]);
    // The runtime's constructor starts the fork server. Linked last, it runs after the program's own.
    flags.extend(["-Xlinker".into(), kit::RUNTIME.unpack(cache)?.into()]);
    Ok(flags)
}

/// Clang takes all that follows `--` for inputs, our flags too. So we mark those inputs as paths instead.
fn add_users(command: &mut Command, arguments: &[OsString]) {
    let end = arguments.iter().position(|argument| argument == "--").unwrap_or(arguments.len());
    for argument in &arguments[..end] {
        let is_absent_engine = argument == ENGINE_PATH && !Path::new(ENGINE_PATH).exists();
        command.arg(if is_absent_engine { OsStr::new("-lFuzzingEngine") } else { argument });
    }
    for input in arguments.iter().skip(end + 1) {
        let looks_like_option = input != "-" && input.as_encoded_bytes().starts_with(b"-");
        command.arg(if looks_like_option { joined("./", input) } else { input.clone() });
    }
}

/// Configure scripts take any warning about an unused flag for a failure.
fn add_quietly(command: &mut Command, flags: Vec<OsString>) {
    if !flags.is_empty() {
        command.arg("--start-no-unused-arguments").args(flags).arg("--end-no-unused-arguments");
    }
}

fn joined(start: &str, rest: &impl AsRef<OsStr>) -> OsString {
    [start.as_ref(), rest.as_ref()].into_iter().collect()
}
