//! How each kind of bug shows in a native run.

use crate::{Check, turns::STANDSTILL};
use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP};
use unmaze_runner::{Crash, Diagnosis, Outcome};

const PLAIN_RUN: &str = "a native run";
const SANITIZERS: [&str; 4] = ["AddressSanitizer", "UndefinedBehaviorSanitizer", "MemorySanitizer", "ThreadSanitizer"];
/// A fault at a lower address comes of a null pointer.
const NULL_REACH: u64 = 1 << 20;

pub struct Symptoms {
    /// How to build sources so that it shows.
    pub check: Check,
    /// A sanitizer's name for it has one of these.
    names: &'static [&'static str],
    /// Without a sanitizer it ends in one of these signals, and the program says one of these things, if there are any.
    signals: &'static [i32],
    phrases: &'static [&'static str],
    is_near_null: bool,
}

impl Symptoms {
    /// None for a kind that no native tool can see.
    pub fn of(kind: &str) -> Option<Self> {
        const FAULT: &[i32] = &[SIGSEGV, SIGBUS];
        let of = |check, names, signals, phrases| {
            Some(Self { check, names, signals, phrases, is_near_null: kind == "null-dereference" })
        };
        match kind {
            "assertion" => of(Check::Nothing, &[], &[SIGABRT], &[]),
            "abort" => of(Check::Nothing, &["ILL", "TRAP"], &[SIGABRT, SIGILL, SIGTRAP], &[]),
            "uncaught-exception" => of(Check::Nothing, &[], &[SIGABRT], &["terminat"]),
            "out-of-bounds" => {
                let names =
                    &["-buffer-", "use-after-poison", "unknown-crash", "negative-size", "out-of-bounds", "SEGV", "BUS"];
                of(Check::Addresses, names, FAULT, &[])
            }
            "null-dereference" => of(Check::Nothing, &["SEGV", "null-pointer"], FAULT, &[]),
            "use-after-free" => of(Check::Addresses, &["heap-use-after-free"], &[], &[]),
            "use-after-return" => of(Check::Addresses, &["stack-use-after-return"], &[], &[]),
            "use-after-scope" => of(Check::Addresses, &["stack-use-after-scope"], &[], &[]),
            "double-free" => of(Check::Addresses, &["double-free"], &[SIGABRT], &["double free"]),
            "invalid-free" => {
                of(Check::Addresses, &["bad-free", "bad-malloc", "SEGV"], &[SIGABRT], &["invalid pointer"])
            }
            "overlapping-copy" => of(Check::Addresses, &["param-overlap"], &[], &[]),
            "write-to-constant" => of(Check::Nothing, &["SEGV"], FAULT, &[]),
            "invalid-call" => of(Check::Nothing, &["SEGV", "ILL"], &[SIGSEGV, SIGBUS, SIGILL], &[]),
            "division-by-zero" => of(Check::Arithmetic, &["divide-by-zero", "FPE"], &[SIGFPE], &[]),
            "signed-overflow" => of(Check::Arithmetic, &["signed-integer-overflow", "FPE"], &[SIGFPE], &[]),
            "over-wide-shift" => of(Check::Arithmetic, &["invalid-shift"], &[], &[]),
            "unreachable" => of(Check::Arithmetic, &["unreachable-call", "missing-return"], &[], &[]),
            "uninitialised-use" => of(Check::Initialisation, &["use-of-uninitialized-value"], &[], &[]),
            "undefined-behaviour" => of(Check::Undefined, &[""], &[SIGILL], &[]),
            "data-race" => of(Check::Races, &["data", "heap-use-after-free"], &[], &[]),
            "deadlock" => of(Check::Nothing, &[], &[SIGABRT], &[STANDSTILL]),
            _ => None,
        }
    }

    /// The tool that has shown them in a run, if one has.
    pub fn witness(&self, run: &Diagnosis) -> Option<&'static str> {
        let (Outcome::Crashed(crash), text) = (&run.outcome, String::from_utf8_lossy(&run.stderr)) else { return None };
        let summary = text.lines().rev().find_map(|line| {
            let (tool, rest) = line.strip_prefix("SUMMARY: ")?.split_once(": ")?;
            Some((SANITIZERS.into_iter().find(|&known| known == tool)?, rest.split_whitespace().next()?))
        });
        match summary {
            Some((tool, _)) if self.check == Check::Undefined && tool != SANITIZERS[1] => None,
            Some((_, "SEGV")) if self.is_near_null && !text.contains("zero page") => None,
            Some((tool, name)) => self.names.iter().any(|known| name.contains(known)).then_some(tool),
            None => self.fit_plainly(crash, &text).then_some(PLAIN_RUN),
        }
    }

    fn fit_plainly(&self, crash: &Crash, text: &str) -> bool {
        self.signals.contains(&crash.signal)
            && !crash.is_stack_overflow
            && text.contains(STANDSTILL) == self.phrases.contains(&STANDSTILL)
            && (self.phrases.is_empty() || self.phrases.iter().any(|phrase| text.contains(phrase)))
            && (!self.is_near_null || crash.fault_address < NULL_REACH)
    }
}
