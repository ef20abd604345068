//! Puts one crash, leak, hang or excess of memory into words.

use crate::{
    grouping::{STACK_OVERFLOW, identify},
    sanitizer_report::{self as report, LEAK, Place},
};
use std::path::Path;
use unmaze_abi::control::Hit;
use unmaze_program::{EdgeIndex, Origin, Program, Symbolizer};
use unmaze_runner::{Crash, Diagnosis, Frame, Outcome, Target, signal_name};
use unmaze_search::Coverage;
use unmaze_store::{Evidence, Finding, Severity, StackFrame};

const MAX_OUTPUT_BYTES: usize = 16 << 10;
/// A fault below this address is taken for a null pointer's.
const NULL_REACH: u64 = 1 << 16;

/// What it takes to put faults into words.
pub struct Describer<'a> {
    pub target: &'a Target,
    /// None for a program that was not built with `unmaze cc`.
    pub program: Option<&'a Program>,
    pub symbolizer: &'a Symbolizer,
    /// What inputs that end well have covered, if that is known.
    pub coverage: Option<&'a Coverage>,
}

impl Describer<'_> {
    /// The fault of a run, if it had one, or else one for each place whose blocks it leaked. Only the fields that the
    /// run decides are set, and the id is the one to give it if that is not taken.
    pub fn describe(&self, run: &Diagnosis) -> Vec<Finding> {
        let text = String::from_utf8_lossy(&run.stderr);
        let faults = match (&run.outcome, report::summary(&text)) {
            (Outcome::TimedOut, _) => vec![self.stall(Finding::TIMEOUT, "ran past its time limit", run)],
            (Outcome::OutOfMemory, _) => vec![self.stall(Finding::OOM, "used more than its memory limit", run)],
            (Outcome::Finished | Outcome::Rejected | Outcome::Exited(0), _) => return Vec::new(),
            (_, Some(LEAK)) => self.leaks(&text),
            (Outcome::Crashed(crash), _) => vec![self.crash(crash, &text)],
            // libFuzzer exits after its own report.
            (_, Some(summary)) if report::is_excess_of_memory(summary) => {
                let stack = self.named(&report::first_stack(&text));
                vec![Finding { kind: Finding::OOM.into(), summary: summary.into(), stack, ..Finding::default() }]
            }
            _ => return Vec::new(),
        };
        let named = report::with_names(&text, |place| self.words_for(place));
        let output = &named[named.ceil_char_boundary(named.len().saturating_sub(MAX_OUTPUT_BYTES))..];
        let mut faults: Vec<_> =
            faults.into_iter().map(|it| identify(Finding { output: output.into(), ..it })).collect();
        faults.sort_by(|one, other| one.signature.cmp(&other.signature));
        faults.dedup_by(|one, other| one.signature == other.signature);
        faults
    }

    /// The same for a run of the search, which keeps no output but a sanitizer's.
    pub fn describe_sighting(&self, outcome: &Outcome, hits: &[Hit]) -> Option<Finding> {
        let stderr = if let Outcome::Crashed(crash) = outcome { crash.report.0.clone() } else { Vec::new() };
        let run = Diagnosis { outcome: outcome.clone(), hits: hits.into(), stderr, ..Diagnosis::default() };
        self.describe(&run).into_iter().next()
    }

    fn crash(&self, crash: &Crash, text: &str) -> Finding {
        let reported = report::first_stack(text);
        // Under a sanitizer's own handler, the instruction that faulted is mistaken for a return address.
        let exact = |frame: &Frame| {
            let next = frame.address.wrapping_add(1);
            if reported.first().is_some_and(|&(_, address)| address == next) { next } else { frame.address }
        };
        let (mut stack, is_in_sanitizer) = self.stack(crash.frames.iter().map(|frame| (&*frame.object, exact(frame))));
        if !stack.iter().any(|frame| frame.in_project) && !reported.is_empty() {
            stack = self.named(&reported);
        }
        // In a stripped program the sanitizer's frames have no names, but one of them has aborted.
        let is_own_report = is_in_sanitizer || crash.frames.is_empty() || text.trim_end().ends_with("==ABORTING");
        let verdict = report::summary(text).filter(|_| is_own_report);
        let summary = match verdict {
            Some(verdict) => verdict.into(),
            None if crash.is_deadlock => "deadlock".into(),
            None if crash.is_stack_overflow => STACK_OVERFLOW.into(),
            None if stack.iter().any(is_in_panic) => "panic".into(),
            None => signal_name(crash.signal),
        };
        let kind = match verdict {
            Some(verdict) if report::is_excess_of_memory(verdict) => Finding::OOM,
            None if !is_in_sanitizer => Finding::CRASH,
            _ => Finding::SANITIZER,
        };
        let evidence = Evidence { severity: severity(&summary, crash, text), ..Evidence::default() };
        Finding { kind: kind.into(), summary, signal: Some(crash.signal), stack, evidence, ..Finding::default() }
    }

    fn leaks(&self, text: &str) -> Vec<Finding> {
        let leak = |stack| Finding { kind: Finding::LEAK.into(), summary: LEAK.into(), stack, ..Finding::default() };
        let stacks: Vec<_> = report::leaked_stacks(text).iter().map(|stack| self.named(stack)).collect();
        if stacks.is_empty() { vec![leak(Vec::new())] } else { stacks.into_iter().map(leak).collect() }
    }

    /// The calls that all its samples share lead to the loop that does not end.
    fn stall(&self, kind: &str, summary: &str, run: &Diagnosis) -> Finding {
        let stacks = run.stacks.iter().map(|frames| self.stack(frames.iter().map(|it| (&*it.object, it.address))).0);
        let shared = stacks.filter(|stack| stack.iter().any(|frame| frame.in_project)).reduce(|mut one, other| {
            let pairs = one.iter().rev().zip(other.iter().rev());
            let same_calls = pairs.clone().take_while(|(one, other)| one == other).count();
            let is_in_same = pairs.clone().nth(same_calls).is_some_and(|(one, other)| one.function == other.function);
            one.split_off(one.len() - same_calls - usize::from(is_in_same))
        });
        let stack = shared.filter(|stack| stack.iter().any(|frame| frame.in_project));
        let stack = stack.unwrap_or_else(|| self.hottest_place(&run.hits).into_iter().collect());
        Finding { kind: kind.into(), summary: summary.into(), stack, ..Finding::default() }
    }

    /// For a run that left no stack. An edge that no good input takes goes first.
    fn hottest_place(&self, hits: &[Hit]) -> Option<StackFrame> {
        let program = self.program?;
        // A library that cannot be read costs only the name.
        self.target.modules().iter().for_each(|it| _ = program.add_module(&it.path, it.first_edge, it.edges));
        let is_new = |hit: &Hit| self.coverage.is_some_and(|coverage| !coverage.is_covered(hit.edge()));
        let hottest = hits.iter().max_by_key(|hit| (is_new(hit) && hit.count() > 1, hit.count(), is_new(hit)))?;
        let edge = program.edge(EdgeIndex(hottest.edge()))?;
        let location = edge.location().or_else(|| edge.function.location());
        let (file, line, column) = location.map_or(("", 0, 0), |at| (at.file, at.line, at.column));
        Some(StackFrame { function: edge.function.name(), file: file.into(), line, column, in_project: true })
    }

    /// The frames that are not a tool's, and whether the program had called a sanitizer.
    fn stack<'p>(&self, places: impl Iterator<Item = (&'p Path, u64)>) -> (Vec<StackFrame>, bool) {
        let frames: Vec<_> = places.flat_map(|(object, address)| self.frames_at(object, address)).collect();
        let mut inner = frames.iter().map(|(_, origin)| *origin).take_while(|origin| *origin != Origin::Project);
        let is_in_sanitizer = inner.any(|origin| origin == Origin::Sanitizer);
        let kept = frames.into_iter().filter(|(_, origin)| !matches!(origin, Origin::Runtime | Origin::Sanitizer));
        (kept.map(|(frame, _)| frame).collect(), is_in_sanitizer)
    }

    fn named(&self, places: &[Place]) -> Vec<StackFrame> {
        self.stack(places.iter().map(|&(object, address)| (self.target.object_in_report(object), address))).0
    }

    fn frames_at(&self, object: &Path, address: u64) -> impl Iterator<Item = (StackFrame, Origin)> + use<> {
        let name = self.target.original_of(object).to_string_lossy().into_owned();
        self.symbolizer.resolve(object, address).into_iter().map(move |source| {
            let frame = StackFrame {
                function: source.function.unwrap_or_else(|| format!("{address:#x}")),
                file: source.file.unwrap_or_else(|| name.clone()),
                line: source.line.unwrap_or(0),
                column: source.column.unwrap_or(0),
                in_project: source.origin == Origin::Project,
            };
            (frame, source.origin)
        })
    }

    fn words_for(&self, (object, address): Place) -> Vec<String> {
        let frames = self.frames_at(self.target.object_in_report(object), address);
        frames.filter(|(_, origin)| *origin != Origin::Runtime).map(|(frame, _)| frame.to_string()).collect()
    }
}

fn is_in_panic(frame: &StackFrame) -> bool {
    !frame.in_project && frame.file.ends_with("/library/core/src/panicking.rs")
}

fn severity(summary: &str, crash: &Crash, text: &str) -> Severity {
    const OF_LIFETIME: [&str; 4] = ["use-after-", "double-free", "bad-free", "-mismatch"];
    const OF_BOUNDS: [&str; 5] = ["-buffer-", "container-overflow", "unknown-crash", "out-of-bounds", "-overlap"];
    /// What glibc says before it aborts.
    const OF_CORRUPTION: [&str; 6] =
        ["free(): ", "malloc(): ", "double free or", "corrupted ", "stack smashing detected", "overflow detected"];
    let mentions = |text: &str, words: &[&str]| words.iter().any(|word| text.contains(word));
    let by_access = if crash.is_write || report::is_write(text) { Severity::High } else { Severity::Medium };
    // An address that cannot exist at all is reported as 0.
    let is_near_null = report::is_near_null(text) || summary.starts_with("SIG") && crash.fault_address < NULL_REACH;
    let is_wild_jump = crash.frames.first().is_some_and(|frame| frame.object.as_os_str().is_empty());
    match summary {
        "SIGSEGV" | "SIGBUS" | "SEGV" | "BUS" if is_near_null => Severity::Low,
        "SIGSEGV" if is_wild_jump => Severity::High,
        "SIGSEGV" | "SIGBUS" | "SEGV" | "BUS" | "use-after-poison" => by_access,
        "SIGABRT" if text.lines().last().is_some_and(|line| mentions(line, &OF_CORRUPTION)) => Severity::High,
        "negative-size-param" => Severity::High,
        "use-of-uninitialized-value" => Severity::Medium,
        _ if mentions(summary, &OF_LIFETIME) => Severity::High,
        _ if mentions(summary, &OF_BOUNDS) => by_access,
        _ => Severity::Low,
    }
}
