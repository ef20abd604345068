//! The options that the sanitizers of a target get.

use std::ffi::OsString;

/// How closely a process watches its heap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scrutiny {
    /// As little as finding faults needs.
    Quick,
    /// It keeps the stack of each allocation, and looks for leaks at its end. That is many times slower.
    Heap,
}

/// What lets us read a report. We name its frames ourselves, and only once for each finding.
const READABLE: &str =
    "abort_on_error=1:log_path=stderr:print_summary=1:color=never:stack_trace_format='    #%n %p (%m+%o)'";

/// Each sanitizer's variable: our defaults, then what `given` has for it, then what we need. Later options win, and
/// AddressSanitizer also reads the last two variables, so those have no default that it knows.
pub(crate) fn options(
    scrutiny: Scrutiny,
    largest_allocation: Option<u64>,
    given: impl Fn(&str) -> OsString,
) -> Vec<(&'static str, OsString)> {
    let allocation = match largest_allocation {
        Some(bytes) => format!("allocator_may_return_null=0:max_allocation_size_mb={}", (bytes >> 20).max(1)),
        None => "allocator_may_return_null=1".into(),
    };
    let heap = match scrutiny {
        Scrutiny::Quick => "detect_leaks=0",
        Scrutiny::Heap => "malloc_context_size=128:fast_unwind_on_malloc=0",
    };
    let symbolize = u8::from(needs_names(scrutiny, &given));
    // A plain build is given a library of ours before its sanitizer's.
    let address = format!("malloc_context_size=0:detect_odr_violation=0:verify_asan_link_order=0:{allocation}");
    let variables = [
        ("ASAN_OPTIONS", address, heap),
        ("MSAN_OPTIONS", format!("halt_on_error=1:{allocation}"), ""),
        ("TSAN_OPTIONS", format!("halt_on_error=1:{allocation}"), ""),
        ("LSAN_OPTIONS", String::new(), heap),
        ("UBSAN_OPTIONS", "halt_on_error=1:report_error_type=1".into(), ""),
    ];
    let merge = |(name, defaults, needed)| {
        let mut options = OsString::from(format!("symbolize={symbolize}:{defaults}:"));
        options.push(given(name));
        options.push(format!(":{needed}:{READABLE}"));
        (name, options)
    };
    variables.into_iter().map(merge).collect()
}

/// The last value of one of LeakSanitizer's options.
fn leak_option(name: &str, given: impl Fn(&str) -> OsString) -> Option<String> {
    let all = ["ASAN_OPTIONS", "LSAN_OPTIONS"].map(|variable| given(variable).to_string_lossy().into_owned()).join(":");
    let mut options = all.split(|letter: char| letter.is_whitespace() || ":,".contains(letter));
    options.rfind(|option| option.split('=').next() == Some(name))?.split('=').nth(1).map(String::from)
}

/// Whether the sanitizer must name frames itself, as it does to match them with the user's suppressions.
pub(crate) fn needs_names(scrutiny: Scrutiny, given: impl Fn(&str) -> OsString) -> bool {
    scrutiny == Scrutiny::Heap && leak_option("suppressions", given).is_some()
}

pub(crate) fn detects_leaks(given: impl Fn(&str) -> OsString) -> bool {
    !matches!(leak_option("detect_leaks", given).as_deref(), Some("0" | "no" | "false"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_word_on_leaks_counts() {
        let detects = |address: &str, leak: &str| {
            detects_leaks(|name| if name == "ASAN_OPTIONS" { address } else { leak }.into())
        };
        assert!(detects("", "") && detects("detect_leaks=0", "detect_leaks=1") && detects("no_detect_leaks=0", ""));
        assert!(!detects("a=1,detect_leaks=false b=2", "") && !detects("detect_leaks=1", "detect_leaks=0"));
    }
}
