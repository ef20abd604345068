//! `restore`: one child runs `main` again and again, and is put back as it was after each exit.
//!
//! The kernel hands it each of the program's system calls. One that it could not undo makes it *let go*: the call is made
//! again for real, and the process runs to its end like any forked child. So it need know only the calls that it allows.
//!
//! An entry after which the process lives on ends as [`Ending::Returned`], with the exit status as its detail.

mod calls;
mod descriptors;
mod gate;
mod heap;
mod mappings;
mod pages;
mod signals;

use super::{input_file::InputFile, input_of, may_go_on, record};
use crate::{
    kernel, sanitizers,
    shared::{atomic, shared},
    sys::{self, ProcessWide},
};
use core::{arch::asm, ffi::c_int, ptr, sync::atomic::Ordering};
use descriptors::Descriptors;
use gate::{Gate, call};
use heap::Heap;
use mappings::Mappings;
use pages::Pages;
use signals::Signals;
use unmaze_abi::control::{Ending, MAX_BATCH_INPUTS, Request, RequestFlags};

/// Far from all else, so that the program's own mappings get the addresses that they get in a forked child.
const ADDRESS: usize = 0x2a00_0000_0000;
const STACK_WORDS: usize = 1 << 14;

/// All that outlives an execution. It has a mapping of its own, and starts as zeros.
struct Restorer {
    /// Where the program's stack was left when the snapshot was taken, and where ours was.
    program_stack: usize,
    own_stack: usize,
    /// Of the running execution.
    system_calls: u32,
    exit_status: c_int,
    input_file: InputFile,
    gate: Gate,
    signals: Signals,
    descriptors: Descriptors,
    mappings: Mappings,
    heap: Heap,
    stack: Stack,
    pages: Pages,
}

#[repr(align(16))]
struct Stack([usize; STACK_WORDS]);

static RESTORER: ProcessWide<*mut Restorer> = ProcessWide::new(ptr::null_mut());

fn restorer() -> &'static mut Restorer {
    // SAFETY: every path here starts at `begin`, which maps it. The process has one thread, and no caller keeps the
    // reference across a switch of stacks.
    unsafe { &mut **RESTORER.get() }
}

/// In a new child: returns once for each input, with the process as it is now. Where that cannot be, it returns once.
pub fn begin(input_file: &InputFile) {
    // Their shadow memory is far too large to look through.
    if sanitizers::has_own_allocator() {
        return;
    }
    let (access, kind) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE);
    let place = [ADDRESS, size_of::<Restorer>(), access as usize, kind as usize, usize::MAX];
    if call(libc::SYS_mmap, place) as usize != ADDRESS {
        return;
    }
    *RESTORER.get() = ADDRESS as *mut Restorer;
    let (this, mut vector_mode, mut x87_mode) = (restorer(), 0u32, 0u16);
    this.input_file = input_file.clone();
    // SAFETY: the stack is new. We come back from a signal handler, which the kernel gives the default modes of floating
    // point, so the program's are saved to two live variables and loaded again.
    unsafe {
        asm!("stmxcsr [{}]", "fnstcw [{}]", in(reg) &raw mut vector_mode, in(reg) &raw mut x87_mode, options(nostack));
        sys::switch_stacks(&raw mut this.program_stack, sys::start_on(&mut this.stack.0, serve_batches));
        asm!("ldmxcsr [{}]", "fldcw [{}]", in(reg) &raw const vector_mode, in(reg) &raw const x87_mode, options(nostack));
    }
}

extern "C" fn serve_batches() -> ! {
    if restorer().take_snapshot().is_none() {
        restorer().let_go();
        // The process ends before this returns.
        run_program();
    }
    loop {
        let (request, first) = (shared().request, shared().progress.current);
        let is_sound = run_entries(&request, first);
        atomic(&mut shared().progress.resting).store(1, Ordering::Release);
        if !is_sound {
            sys::exit_now(0);
        }
        c!(kernel::raise(libc::SIGSTOP));
    }
}

/// Returns whether this process can be used again.
fn run_entries(request: &Request, first: u32) -> bool {
    let mut started = sys::now_nanos();
    let deadline = started.saturating_add(request.batch_micros.saturating_mul(1000));
    for entry in first..request.inputs.min(MAX_BATCH_INPUTS as u32) {
        // If the server's own write fails next, it tells the host why.
        if restorer().input_file.write(input_of(entry), request.flags & RequestFlags::STDIN != 0).is_err() {
            sys::exit_now(70);
        }
        run_program();
        let mut usage: libc::rusage = sys::blank();
        call(libc::SYS_getrusage, [libc::RUSAGE_THREAD as usize, &raw mut usage as usize]);
        // The server then records the entry, as it does for a forked child.
        if usage.ru_maxrss as u64 * 1024 > request.memory_bytes || restorer().restore(&usage).is_none() {
            sys::exit_now(restorer().exit_status);
        }
        let now = sys::now_nanos();
        record(request, entry, Ending::Returned, restorer().exit_status & 0xff, now - started);
        atomic(&mut shared().progress.current).store(entry + 1, Ordering::Release);
        if !may_go_on(now, deadline) {
            return shared().progress.is_intact();
        }
        started = now;
    }
    true
}

/// Goes on from the snapshot, and returns when the program exits.
fn run_program() {
    let this = restorer();
    this.system_calls = 0;
    this.gate.set_closed(true);
    // SAFETY: the program's stack is as `begin` left it.
    unsafe { sys::switch_stacks(&raw mut this.own_stack, this.program_stack) };
    restorer().gate.set_closed(false);
}

/// In the handler of the system call that would end the process.
fn end_execution(status: c_int) -> ! {
    let (this, mut abandoned) = (restorer(), 0);
    this.exit_status = status;
    // SAFETY: our stack waits in `run_program`. The handler has blocked no signal, so it need not return.
    unsafe { sys::switch_stacks(&mut abandoned, this.own_stack) };
    sys::exit_now(70)
}

impl Restorer {
    fn take_snapshot(&mut self) -> Option<()> {
        self.heap.note_start();
        self.signals.take_snapshot()?;
        self.descriptors.keep_input_file(&self.input_file);
        self.pages.take_snapshot(ADDRESS)?;
        self.gate.install(calls::on_system_call)
    }

    fn restore(&mut self, usage: &libc::rusage) -> Option<()> {
        self.signals.restore();
        self.descriptors.restore()?;
        self.mappings.restore();
        self.heap.restore()?;
        self.pages.restore(usage.ru_minflt + usage.ru_majflt)
    }

    /// Takes away all that tells this process from a forked child.
    fn let_go(&mut self) {
        self.gate.remove();
        self.signals.let_go();
        self.descriptors.let_go();
        self.heap.let_go();
        self.pages.let_go();
    }
}
