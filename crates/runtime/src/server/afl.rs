//! What AFL++'s macros call: a server that starts within `main`, a persistent loop, and a buffer for the input.
//!
//! To the server, the loop is a harness. It runs on a stack of its own, and a call of that harness goes over
//! to the program's stack for one round.

use super::{body_of, guest, input_file::InputFile, input_of, serve};
use crate::{
    invocation, kernel, sanitizers,
    shared::{self, shared},
    sys::{self, ProcessWide},
    trace::{input, memory, objects, shadow},
};
use core::ffi::{CStr, c_int};
use unmaze_abi::{
    control::{MAX_BATCH_BYTES, RequestFlags},
    link::Body,
    trace::ByteLabel,
};

unsafe extern "C" {
    static mut stdin: *mut libc::FILE;
    fn __fpurge(stream: *mut libc::FILE);
}

struct State {
    /// Under a host, the input file of a program that serves from a macro.
    file: Option<InputFile>,
    /// Whether a macro has a host to serve, or one of AFL++'s tools.
    will_serve: bool,
    /// Where each of the two stacks was left.
    program_stack: usize,
    server_stack: usize,
    /// The rounds that this process has begun, and how many it may.
    rounds: u32,
    most_rounds: u32,
    buffer: &'static mut [u8],
    length: u32,
    has_input: bool,
}

static STATE: ProcessWide<State> = ProcessWide::new(State {
    file: None,
    will_serve: false,
    program_stack: 0,
    server_stack: 0,
    rounds: 0,
    most_rounds: u32::MAX,
    buffer: &mut [],
    length: 0,
    has_input: false,
});

pub(super) fn has_loop() -> bool {
    !weak_symbol!("__unmaze_has_afl_loop").is_null()
}

pub(super) fn uses_buffer() -> bool {
    !weak_symbol!("__unmaze_has_afl_buffer").is_null()
}

/// Whether a macro will start the server. If so, the input file is made now: start-up may look for it, or open it.
pub fn defer() -> bool {
    let (is_deferred, path) =
        (has_loop() || !weak_symbol!("__unmaze_has_afl_init").is_null(), invocation::input_path());
    if is_deferred && !path.is_null() {
        // The server's first write fails in the same way, and tells the host.
        _ = STATE.get().file.insert(InputFile::new(c!(CStr::from_ptr(path)))).write(&[], false);
    }
    STATE.get().will_serve = is_deferred && (!path.is_null() || guest::is_called());
    is_deferred
}

pub(super) fn early_file() -> Option<InputFile> {
    STATE.get().file.clone()
}

/// Whether this process has run as many inputs as its loop allows.
#[inline]
pub(super) fn has_looped_enough() -> bool {
    STATE.get().rounds >= STATE.get().most_rounds
}

/// In a child that runs one input: puts that into the buffer, if the program uses it.
pub fn take_input() {
    if shared::is_attached() && uses_buffer() {
        fill_buffer(input_of(shared().progress.current));
    }
}

/// A loop's server waits for the loop, so that no input's time limit includes what lies between the two.
#[unsafe(no_mangle)]
extern "C" fn __unmaze_afl_init() {
    if STATE.get().will_serve && !has_loop() && !shared::is_attached() {
        sanitizers::unchecked(|| serve(None));
        take_input();
    }
}

/// With no host there is one round.
#[unsafe(no_mangle)]
extern "C" fn __unmaze_afl_loop(most_rounds: u32) -> c_int {
    let state = STATE.get();
    if !state.will_serve {
        return (core::mem::replace(&mut state.rounds, 1) == 0).into();
    }
    if state.server_stack == 0 {
        state.most_rounds = if most_rounds == 0 { u32::MAX } else { most_rounds };
        state.server_stack = sys::new_stack(serve_loop);
    }
    // SAFETY: the server's stack is new, or waits in `run_round`.
    unsafe { sys::switch_stacks(&mut state.program_stack, state.server_stack) };
    1
}

extern "C" fn serve_loop() -> ! {
    sanitizers::unchecked(|| serve(Some(run_round)));
    sys::report(format_args!("unmaze: the runtime cannot map the host's memory"));
    sys::exit_now(70)
}

unsafe extern "C" fn run_round(data: *const u8, length: usize) -> c_int {
    // SAFETY: a harness is given that many bytes.
    let input = if length == 0 { &[][..] } else { unsafe { core::slice::from_raw_parts(data, length) } };
    let is_stdin = shared().request.flags & RequestFlags::STDIN != 0;
    if uses_buffer() {
        fill_buffer(input);
    }
    if !uses_buffer() || !is_stdin {
        sanitizers::unchecked(|| write_file(input, is_stdin));
    }
    let state = STATE.get();
    state.rounds += 1;
    // SAFETY: the program's stack waits in `__unmaze_afl_loop`.
    unsafe { sys::switch_stacks(&mut state.server_stack, state.program_stack) };
    0
}

fn is_traced() -> bool {
    body_of(&shared().request) == Body::Traced
}

fn write_file(input: &[u8], is_stdin: bool) {
    let state = STATE.get();
    // AFL++'s tools write the file themselves.
    let Some(file) = &mut state.file else { return rewind_stream() };
    if state.rounds == 0 {
        file.reopen();
    }
    // The last round may have closed our descriptor.
    if file.write(input, is_stdin).is_err() {
        file.reopen();
        _ = file.write(input, is_stdin);
    }
    if is_stdin {
        rewind_stream();
    }
    if is_traced() {
        input::set_file(file.identity());
    }
}

/// Standard input's stream would keep the rest of the last input, or the end that it has met.
fn rewind_stream() {
    c!(__fpurge(stdin));
    c!(libc::clearerr(stdin));
}

fn fill_buffer(input: &[u8]) {
    let (start, state) = (__unmaze_afl_buffer() as usize, STATE.get());
    memory::copy_values(start, input.as_ptr() as usize, input.len());
    // What is left of a longer input must not decide what this one does.
    state.buffer.get_mut(input.len()..state.length as usize).unwrap_or_default().fill(0);
    (state.length, state.has_input) = (input.len() as u32, true);
    if is_traced() {
        shared().progress.input_touched = 1;
        input::label_memory(start, 0, input.len());
        objects::add_block(start, input.len());
        let (length, label) = (&raw const state.length as usize, input::length().label);
        if !label.is_concrete() {
            (0..u32::BITS / 8).for_each(|byte| shadow::set(length + byte as usize, ByteLabel::new(label, byte)));
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn __unmaze_afl_buffer() -> *mut u8 {
    let state = STATE.get();
    if state.buffer.is_empty() {
        // A program may end the input with a zero.
        state.buffer = sys::zeroed(MAX_BATCH_BYTES + 1);
    }
    state.buffer.as_mut_ptr()
}

/// With no host, it first reads standard input into the buffer.
#[unsafe(no_mangle)]
extern "C" fn __unmaze_afl_length() -> *const u32 {
    let (start, state) = (__unmaze_afl_buffer(), STATE.get());
    while !state.has_input {
        let filled = state.length as usize;
        match c!(kernel::read(0, start.add(filled).cast(), MAX_BATCH_BYTES - filled)) {
            count @ 1.. => state.length += count as u32,
            _ => state.has_input = true,
        }
    }
    &state.length
}
