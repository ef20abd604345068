//! Linked into the target. Run alone it does nothing; under a host it serves batches of inputs,
//! counts their edges, and records comparisons and traces.
//!
//! It has no standard library and never calls `malloc` for itself, so that it changes neither the
//! program's symbols nor its heap.
#![no_std]

#[macro_use]
mod sys;

mod coverage;
mod harness;
mod invocation;
mod kernel;
mod models;
mod modules;
mod probe;
mod sanitizers;
mod scheduler;
mod server;
mod shared;
mod trace;

use core::ffi::{c_char, c_int};

core::arch::global_asm!(
    ".pushsection __unmaze_runtime,\"aR\",@progbits",
    ".long {version}",
    ".popsection",
    version = const unmaze_abi::VERSION,
);

/// The runtime is linked last, so this runs after the program's own constructors.
#[used]
#[unsafe(link_section = ".init_array")]
static SERVE_MAIN: extern "C" fn(c_int, *const *const c_char) = serve_main;

extern "C" fn serve_main(_count: c_int, arguments: *const *const c_char) {
    if weak_symbol!("__unmaze_is_harness").is_null() && !server::afl::defer() {
        let input_path = invocation::input_path();
        sanitizers::unchecked(|| server::serve(None));
        server::afl::take_input();
        invocation::enter(arguments, input_path);
    }
}

#[cfg(feature = "standalone")]
#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    sys::report(format_args!("unmaze: the runtime failed: {info}"));
    sys::exit_now(70)
}
