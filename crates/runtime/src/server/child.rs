//! What a child of the server does: one run of `main`, or batch after batch of a harness.

use super::{afl, body_of, crash, custom, dodge, input_of, is_marking, may_go_on, record};
use crate::{
    harness::{self, TestOne},
    kernel, modules, probe, sanitizers, scheduler,
    shared::{atomic, shared},
    sys::{self, ProcessWide},
    trace::{self, input::FileIdentity},
};
use core::sync::atomic::Ordering;
use unmaze_abi::{control::*, link::Body};

/// Memory takes time to touch, so only an execution that took this long can have passed the limit.
const NANOS_TO_FILL_MEMORY: u64 = 500_000;

const DIAGNOSIS: u32 = RequestFlags::ISOLATE | RequestFlags::CAPTURE;

/// Whether this process was forked by the harness, and not by the server.
static IS_HARNESS_FORK: ProcessWide<bool> = ProcessWide::new(false);

/// Whether the harness has forked. What it leaves behind is reaped only once this process is gone.
static HAS_FORKED: ProcessWide<bool> = ProcessWide::new(false);

/// Gives up the server's descriptors.
pub fn detach(request: &Request) {
    if request.flags & RequestFlags::CAPTURE != 0 {
        c!(kernel::dup2(CAPTURE_FD, 2));
    } else if sanitizers::send_reports() {
        return [SOCKET_FD, INPUT_FD].into_iter().for_each(|descriptor| _ = c!(kernel::close(descriptor)));
    }
    if c!(kernel::close_range(SOCKET_FD, INPUT_FD)) != 0 {
        (SOCKET_FD..=INPUT_FD).for_each(|descriptor| _ = c!(kernel::close(descriptor)));
    }
}

pub fn enter_main(request: &Request, input_length: usize, file: FileIdentity) {
    let body = body_of(request);
    match body {
        Body::Fast => {}
        Body::Probing => probe::begin_execution(request.probing),
        Body::Traced => trace::begin(input_length, Some(file)),
    }
    switch_body(request);
}

/// Threads take turns in the traced body, which has no labels if the fast one was asked for.
fn switch_body(request: &Request) {
    let body = body_of(request);
    let takes_turns = scheduler::begin(request, body);
    if takes_turns && body == Body::Fast {
        trace::begin_without_labels();
    }
    modules::set_body(if takes_turns { Body::Traced } else { body }, is_marking(request));
}

/// Runs the entries from `first`, and then those of each later batch unless it `is_isolated`.
pub fn run_harness(test_one: TestOne, mut request: Request, mut first: u32, is_isolated: bool) -> ! {
    extern "C" fn note_fork() {
        *IS_HARNESS_FORK.get() = true;
    }
    extern "C" fn note_child() {
        *HAS_FORKED.get() = true;
    }
    c!(libc::pthread_atfork(None, Some(note_child), Some(note_fork)));
    loop {
        let is_sound = run_entries(test_one, &request, first);
        atomic(&mut shared().progress.resting).store(1, Ordering::Release);
        if is_isolated || !is_sound {
            sys::exit_now(0);
        }
        c!(kernel::raise(libc::SIGSTOP));
        (request, first) = (shared().request, shared().progress.current);
        modules::map_placed();
    }
}

/// Returns whether this process can be used again.
fn run_entries(test_one: TestOne, request: &Request, first: u32) -> bool {
    let body = body_of(request);
    let mut started = sys::now_nanos();
    let deadline = started.saturating_add(request.batch_micros.saturating_mul(1000));
    // A crash cannot be left behind on the stack of a program's own loop.
    let may_dodge = request.flags & RequestFlags::DODGE != 0 && afl::early_file().is_none();
    let test_one = if may_dodge { dodge::guard(test_one) } else { test_one };
    switch_body(request);
    for entry in first..request.inputs.min(MAX_BATCH_INPUTS as u32) {
        let input = input_of(entry);
        let prepare = |copy| match body {
            Body::Fast => {}
            Body::Probing => probe::begin_execution(request.probing),
            Body::Traced => {
                trace::begin(input.len(), None);
                trace::input::pass_to_harness(test_one as usize, copy);
            }
        };
        let is_kept = if request.mutant_bytes == 0 {
            let is_kept = sanitizers::checked(|| harness::run_one(test_one, input, prepare));
            *crash::EARLIER_INPUTS.get() += 1;
            is_kept
        } else {
            custom::mutate(request, entry)
        };
        if *IS_HARNESS_FORK.get() {
            sys::exit_now(0);
        }
        let now = sys::now_nanos();
        let is_bloated =
            now - started > NANOS_TO_FILL_MEMORY && body != Body::Traced && peak_bytes() > request.memory_bytes;
        let signal = dodge::take_signal();
        let ending = match is_kept {
            _ if signal.is_some() => Ending::Signalled,
            _ if is_bloated => Ending::OutOfMemory,
            true => Ending::Returned,
            false => Ending::Rejected,
        };
        if request.flags & DIAGNOSIS == DIAGNOSIS {
            sanitizers::check_leaks();
        }
        record(request, entry, ending, signal.unwrap_or(0), now - started);
        atomic(&mut shared().progress.current).store(entry + 1, Ordering::Release);
        let is_spent = is_bloated || afl::has_looped_enough() || *HAS_FORKED.get() && super::supervisor::has_children();
        if is_spent || !may_go_on(now, deadline) {
            return !is_spent && shared().progress.is_intact();
        }
        started = now;
    }
    true
}

pub fn peak_bytes() -> u64 {
    let mut usage: libc::rusage = sys::blank();
    c!(kernel::getrusage(libc::RUSAGE_SELF, &mut usage));
    usage.ru_maxrss as u64 * 1024
}
