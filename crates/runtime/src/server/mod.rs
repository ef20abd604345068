//! The fork server: takes requests from the host, and has children run their inputs.

pub mod afl;
mod child;
mod crash;
mod custom;
mod dodge;
pub mod guest;
mod input_file;
mod restoring;
mod supervisor;

use crate::{
    coverage::{self, Reporting},
    harness::TestOne,
    kernel, modules, sanitizers,
    shared::{self, atomic, shared},
    sys,
};
use core::{ffi::CStr, sync::atomic::Ordering};
use input_file::InputFile;
use supervisor::{Fate, Supervisor};
use unmaze_abi::{control::*, link::Body};

/// A long-lived child is replaced after this many executions, which bounds what state can pile up.
const EXECUTIONS_IN_A_CHILD: u64 = 250_000;

struct Server {
    harness: Option<TestOne>,
    input_file: InputFile,
    supervisor: Supervisor,
    /// The long-lived child, stopped between batches, and the inputs that it has run.
    resting: Option<(libc::pid_t, u64)>,
}

/// Why a batch ended before its time.
enum Interruption {
    /// This process is the child that should go on into `main`.
    IsChild,
    HostGone,
    System(i32),
}

/// Serves the host or one of AFL++'s tools, if there is one. It returns at once if there is none, and otherwise only in a
/// child of a program that has its own `main`.
pub fn serve(harness: Option<TestOne>) {
    let path = c!(libc::getenv(SERVE_VARIABLE.as_ptr()));
    if path.is_null() {
        return guest::serve(harness);
    }
    if !shared::attach() {
        return;
    }
    let input_file = afl::early_file().unwrap_or_else(|| InputFile::new(c!(CStr::from_ptr(path))));
    // Programs that the target starts are not ours to serve.
    c!(libc::unsetenv(SERVE_VARIABLE.as_ptr()));
    // What start-up printed would otherwise be printed again by every child.
    c!(libc::fflush(core::ptr::null_mut()));
    kernel::find_clock();
    if harness.is_some() {
        keep_freed_memory();
    }
    coverage::detect_processor();
    crash::install_handlers();
    sanitizers::watch_heap();
    modules::announce();
    c!(libc::atexit(modules::publish_private_counters));
    let mut server = Server { harness, input_file, supervisor: Supervisor::new(), resting: None };

    let threads = sys::thread_count().unwrap_or(1) as u32;
    if threads > 1 {
        crate::scheduler::note_outsiders();
    }
    let mut is_connected = send(&Greeting {
        version: unmaze_abi::VERSION,
        is_harness: harness.is_some().into(),
        threads,
        has_custom_mutator: (harness.is_some() && custom::is_present()).into(),
        is_deferred: afl::early_file().is_some().into(),
    });
    while let Some(request) = is_connected.then(receive).flatten() {
        let mut reply = Reply::default();
        match server.run_batch(&request, &mut reply.finished) {
            Ok(()) => {}
            Err(Interruption::IsChild) => return,
            Err(Interruption::HostGone) => break,
            Err(Interruption::System(error)) => reply.error = error,
        }
        is_connected = send(&reply);
    }
    server.retire_child();
    server.supervisor.end_all();
    server.input_file.remove();
    sys::exit_now(0);
}

/// Giving the heap back to the system after each input, and faulting it in for the next, can cost as
/// much as the input does. glibc stops doing that for sizes up to the largest block that it has freed.
fn keep_freed_memory() {
    const BLOCK_BYTES: usize = 16 << 20;
    c!(libc::free(core::hint::black_box(libc::malloc(BLOCK_BYTES))));
}

fn send<T>(message: &T) -> bool {
    c!(kernel::send(SOCKET_FD, (&raw const *message).cast(), size_of::<T>(), libc::MSG_NOSIGNAL)) > 0
}

fn receive() -> Option<Request> {
    let mut request = Request::default();
    loop {
        let length = c!(kernel::recv(SOCKET_FD, (&raw mut request).cast(), size_of::<Request>(), 0));
        if length >= 0 || sys::errno() != libc::EINTR {
            return (length == size_of::<Request>() as isize).then_some(request);
        }
    }
}

fn body_of(request: &Request) -> Body {
    Body::from_code(request.body as u8).unwrap_or(Body::Fast)
}

fn is_marking(request: &Request) -> bool {
    request.flags & RequestFlags::MARK != 0
}

/// The bytes of one entry. If the target has spoilt its bounds, there are none.
fn input_of(entry: u32) -> &'static [u8] {
    let memory = shared();
    let Entry { offset, length } = memory.entries[entry as usize % MAX_BATCH_INPUTS];
    memory.input_bytes.get(offset as usize..offset as usize + length as usize).unwrap_or(&[])
}

/// Writes the result of an execution that has ended, with its hits.
#[inline]
fn record(request: &Request, entry: u32, ending: Ending, detail: i32, nanos: u64) {
    let reporting = match ending {
        _ if request.flags & RequestFlags::ALL_HITS != 0 => Reporting::All,
        // A mutator's edges are only cleared.
        _ if request.mutant_bytes != 0 => Reporting::News,
        Ending::Returned | Ending::Exited => Reporting::NewsOnce,
        _ => Reporting::News,
    };
    shared().results[entry as usize % MAX_BATCH_INPUTS] = EntryResult {
        ending: ending as u16,
        detail: detail as u16,
        nanos: nanos.try_into().unwrap_or(u32::MAX),
        hits_end: coverage::collect(reporting, is_marking(request)),
        features_end: shared().progress.features,
        kept_blocks: sanitizers::take_kept_blocks(),
    };
}

/// Whether another input may start in a batch that ends at `deadline`.
#[inline]
fn may_go_on(now: u64, deadline: u64) -> bool {
    let progress = &shared().progress;
    now < deadline && progress.is_intact() && coverage::has_room() && (progress.crashes as usize) < MAX_CRASHES
}

impl Server {
    fn run_batch(&mut self, request: &Request, finished: &mut u32) -> Result<(), Interruption> {
        let count = request.inputs.min(MAX_BATCH_INPUTS as u32);
        let deadline = sys::now_nanos().saturating_add(request.batch_micros.saturating_mul(1000));
        let is_isolated = request.flags & RequestFlags::ISOLATE != 0 || body_of(request) == Body::Traced;
        if request.flags & RequestFlags::RECYCLE != 0 {
            self.retire_child();
        }
        if request.flags & RequestFlags::SCHEDULE != 0 {
            crate::scheduler::prepare();
        } else if body_of(request) == Body::Traced {
            crate::trace::prepare();
        }
        modules::map_placed();
        shared().progress = Progress { canary: Progress::CANARY, ..Progress::default() };
        while *finished < count && (*finished == 0 || may_go_on(sys::now_nanos(), deadline)) {
            let first = *finished;
            let end = if is_isolated { first + 1 } else { count };
            let started = sys::now_nanos();
            let left = deadline.saturating_sub(started);
            let part = Request { inputs: end, batch_micros: left / 1000, ..*request };
            let (child, earlier) = self.start(&part, first, is_isolated)?;
            let fate = self.supervisor.watch(child, request, first..end).ok_or(Interruption::HostGone)?;
            let progress = &mut shared().progress;
            let current = atomic(&mut progress.current).load(Ordering::Acquire);
            match fate {
                Fate::Resting { peak_bytes } => {
                    *finished = current.clamp(first + 1, end);
                    let executions = earlier + u64::from(*finished - first);
                    self.resting = Some((child, executions));
                    self.supervisor.end_strays(Some(child));
                    // Leaks must not add up to the limit, or an innocent input would get the blame.
                    if executions >= EXECUTIONS_IN_A_CHILD || peak_bytes > request.memory_bytes / 2 {
                        self.retire_child();
                    }
                    break;
                }
                Fate::Ended { ending, detail, started_last } => {
                    self.supervisor.end_strays(self.resting.map(|(child, _)| child));
                    if progress.resting != 0 && ending == Ending::Exited && (self.harness.is_some() || !is_isolated) {
                        *finished = current.clamp(first + 1, end);
                    } else {
                        let entry = current.clamp(first, end - 1);
                        record(request, entry, ending, detail, sys::now_nanos() - started_last.unwrap_or(started));
                        *finished = entry + 1;
                    }
                }
            }
        }
        Ok(())
    }

    /// Has a child start on the entries from `first`. Returns it, with the inputs that it ran before.
    fn start(&mut self, request: &Request, first: u32, is_isolated: bool) -> Result<(libc::pid_t, u64), Interruption> {
        let memory = shared();
        (memory.request, memory.progress.current, memory.progress.resting) = (*request, first, 0);
        if let Some((child, executions)) = self.resting.take_if(|_| !is_isolated) {
            c!(kernel::kill(child, libc::SIGCONT));
            return Ok((child, executions));
        }
        if self.harness.is_none() {
            let is_stdin = request.flags & RequestFlags::STDIN != 0;
            self.input_file.write(input_of(first), is_stdin).map_err(Interruption::System)?;
        }
        match self.supervisor.fork().map_err(Interruption::System)? {
            Some(child) => Ok((child, 0)),
            None => {
                child::detach(request);
                match self.harness {
                    Some(test_one) => child::run_harness(test_one, *request, first, is_isolated),
                    None if is_isolated => {}
                    None => restoring::begin(&self.input_file),
                }
                child::enter_main(&shared().request, input_of(first).len(), self.input_file.identity());
                Err(Interruption::IsChild)
            }
        }
    }

    fn retire_child(&mut self) {
        if let Some((child, _)) = self.resting.take() {
            supervisor::end(child);
            self.supervisor.end_strays(None);
        }
    }
}
