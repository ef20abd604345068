//! The functions that lowered code calls for what has no instruction.

// The executor has these built in.

/// `(to, from, size)`: copies bytes that do not overlap, unless they are the same.
pub const COPY: &str = "__unmaze_copy";
/// `(to, from, size)`: copies bytes that may overlap.
pub const MOVE: &str = "__unmaze_move";
/// `(to, byte, size)`
pub const FILL: &str = "__unmaze_fill";
/// `(address)`: an allocated object comes into scope, with undefined contents.
pub const SCOPE_BEGIN: &str = "__unmaze_scope_begin";
/// `(address)`: it goes out of scope.
pub const SCOPE_END: &str = "__unmaze_scope_end";
/// `() -> mark`: how far the calling function has allocated.
pub const STACK_SAVE: &str = "__unmaze_stack_save";
/// `(mark)`: ends the objects that it has allocated since.
pub const STACK_RESTORE: &str = "__unmaze_stack_restore";
/// `() -> address`: the calling function's variadic arguments.
pub const VARIADIC: &str = "__unmaze_variadic";
/// `(variable) -> address`: this thread's copy of a thread-local variable.
pub const THREAD_LOCAL: &str = "__unmaze_thread_local";
/// `(exception)`: goes to the nearest call that has a block to unwind to, one of the calling function's excepted.
pub const UNWIND: &str = "__unmaze_unwind";
/// `() -> exception`: what the last unwinding was given.
pub const UNWINDING: &str = "__unmaze_unwinding";
/// `()`: LLVM's `trap`.
pub const TRAP: &str = "__unmaze_trap";
/// `(check)`: LLVM's `ubsantrap`.
pub const FAILED_CHECK: &str = "__unmaze_failed_check";

// The model of the C++ library has these.

/// `(selector, exception, type) -> selector`: a selector that is not zero stays. Otherwise the result is the id of
/// `type` if a handler for it takes the exception, and else zero. A null type takes all.
pub const CATCHES: &str = "__unmaze_catches";
/// `(type) -> id`: a positive number of 32 bits.
pub const TYPE_ID: &str = "__unmaze_type_id";
