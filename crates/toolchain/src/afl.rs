//! AFL++'s macros. Only a compilation whose sources name one gets them, so any other is preprocessed as by clang.

use crate::request::Preprocessing;
use std::{env, ffi::OsString};
use unmaze_abi::hooks::Hook;

/// `1` defines the macros for every source, and `0` for none.
const CHOICE_VARIABLE: &str = "UNMAZE_AFL_MACROS";
const PREFIX: &str = "__AFL_";
/// The names that ask for the macros, after their prefix.
const NAMES: [&str; 6] = ["HAVE_MANUAL_CONTROL", "INIT", "LOOP", "FUZZ_INIT", "FUZZ_TESTCASE_BUF", "FUZZ_TESTCASE_LEN"];

pub fn is_named_in(text: &str) -> bool {
    text.contains(PREFIX) && text.split(PREFIX).skip(1).any(|rest| NAMES.iter().any(|name| rest.starts_with(name)))
}

/// The `-D` options for sources that do or do not name a macro. One that the command line mentions is left to it.
pub fn definitions(is_named: bool, preprocessing: &Preprocessing) -> Vec<OsString> {
    let is_wanted = env::var_os(CHOICE_VARIABLE).filter(|it| !it.is_empty()).map_or(is_named, |choice| choice != "0");
    if !is_wanted || preprocessing.files.is_empty() {
        return Vec::new();
    }
    // The label keeps the name plain in C++, where a block cannot say `extern "C"`.
    let call = |result: &str, hook: Hook, parameter: &str, argument: &str| {
        let name = hook.symbol();
        format!(
            "(__extension__({{ extern __attribute__((nothrow, visibility(\"default\"))) {result} {name}({parameter}) \
             __asm__(\"{name}\"); {name}({argument}); }}))"
        )
    };
    // By this text, afl-fuzz knows that one process runs many inputs.
    let signed = |call: String| {
        format!(
            "(__extension__({{ static const char __unmaze_afl_signature[] __attribute__((used, retain)) = \
             \"##SIG_AFL_PERSISTENT##\"; {call}; }}))"
        )
    };
    let macros = [
        ("COMPILER", "", "1".into()),
        ("HAVE_MANUAL_CONTROL", "", "1".into()),
        ("INIT", "()", call("void", Hook::AflInit, "void", "")),
        ("LOOP", "(most)", signed(call("int", Hook::AflLoop, "unsigned", "most"))),
        ("FUZZ_INIT", "()", String::new()),
        ("FUZZ_TESTCASE_BUF", "", call("unsigned char *", Hook::AflBuffer, "void", "")),
        ("FUZZ_TESTCASE_LEN", "", format!("(+*{})", call("const unsigned *", Hook::AflLength, "void", ""))),
    ];
    let is_ours = |name: &str| preprocessing.defines(&format!("{PREFIX}{name}")).is_none();
    let ours = macros.into_iter().filter(|(name, ..)| is_ours(name));
    ours.map(|(name, parameters, text)| format!("-D{PREFIX}{name}{parameters}={text}").into()).collect()
}
