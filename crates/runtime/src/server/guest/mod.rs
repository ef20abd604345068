//! The fork server for AFL++'s tools, in the older of their two protocols, which all their versions take.
//!
//! With no host to share memory with, it makes that memory itself. So the bodies and hooks work as they always do.

mod map;

use super::{
    afl, input_of,
    supervisor::{self, Supervisor},
};
use crate::{
    harness::{self, TestOne},
    kernel, modules, probe, sanitizers,
    shared::{self, shared},
    sys::{self, ProcessWide},
};
use core::{
    ffi::{CStr, c_char, c_int},
    ptr, slice,
};
use libc::pid_t;
use map::Map;
use unmaze_abi::{
    control::Entry,
    link::Body,
    probing::{FeatureKind, Probing},
};

const MAP_VARIABLE: &CStr = c"__AFL_SHM_ID";
const INPUT_VARIABLE: &CStr = c"__AFL_SHM_FUZZ_ID";
const PERSISTENT_VARIABLE: &CStr = c"__AFL_PERSISTENT";
const DATA_VARIABLE: &CStr = c"UNMAZE_AFL_DATA";
const COMMAND_FD: c_int = 198;
const STATUS_FD: c_int = 199;

/// The bits of the greeting.
const HAS_OPTIONS: u32 = 0x8000_0001;
const HAS_MAP_SIZE: u32 = 0x4000_0000;
const WANTS_SHARED_INPUT: u32 = 0x0100_0000;

static IS_SERVING: ProcessWide<bool> = ProcessWide::new(false);
/// The file that a harness's arguments name, or null.
static HARNESS_INPUT: ProcessWide<*const c_char> = ProcessWide::new(ptr::null());

/// Whether one of the tools has started this process.
pub fn is_called() -> bool {
    variable(MAP_VARIABLE).is_some()
}

/// Has a harness read its inputs from this file and not from standard input, if the tool does not share them.
pub fn read_from(path: &CStr) {
    *HARNESS_INPUT.get() = path.as_ptr();
}

/// Does the host's part for the modules that have been announced.
pub fn place_modules() {
    if *IS_SERVING.get() {
        map::place_announced();
    }
}

fn variable(name: &CStr) -> Option<&'static str> {
    let value = c!(libc::getenv(name.as_ptr()));
    (!value.is_null()).then(|| c!(CStr::from_ptr(value)).to_str().unwrap_or(""))
}

/// The System V segment whose id is in a variable.
fn segment(name: &CStr) -> Option<&'static mut [u8]> {
    let (id, mut facts) = (variable(name)?.parse().ok()?, sys::blank::<libc::shmid_ds>());
    // The programs that this one starts must not count there too.
    c!(libc::unsetenv(name.as_ptr()));
    let start = if c!(kernel::shmctl(id, libc::IPC_STAT, &mut facts)) == 0 { c!(kernel::shmat(id)) } else { -1 };
    // SAFETY: a new mapping of that size. The tool touches it only while we wait.
    (start != -1).then(|| unsafe { slice::from_raw_parts_mut(start as *mut u8, facts.shm_segsz) })
}

fn tell(word: u32) -> bool {
    c!(kernel::write(STATUS_FD, (&raw const word).cast(), size_of::<u32>())) > 0
}

fn hear() -> Option<u32> {
    let mut word = 0;
    loop {
        let length = c!(kernel::read(COMMAND_FD, (&raw mut word).cast(), size_of::<u32>()));
        if length >= 0 || sys::errno() != libc::EINTR {
            return (length == size_of::<u32>() as isize).then_some(word);
        }
    }
}

struct Guest {
    harness: Option<TestOne>,
    /// Whether the program gets its input from us, and does not read the tool's file itself.
    is_fed: bool,
    shared_input: Option<&'static mut [u8]>,
    is_persistent: bool,
    has_data: bool,
    supervisor: Supervisor,
}

/// It returns at once if no tool has started this process, and otherwise only in a child of a program with a `main`.
pub fn serve(harness: Option<TestOne>) {
    let Some(bytes) = segment(MAP_VARIABLE).filter(|_| shared::make_own()) else { return };
    *IS_SERVING.get() = true;
    c!(libc::fflush(ptr::null_mut()));
    if harness.is_some() {
        super::keep_freed_memory();
    }
    modules::announce();
    place_modules();
    modules::map_placed();
    c!(libc::atexit(modules::publish_private_counters));
    let has_data = variable(DATA_VARIABLE).is_some_and(|value| !matches!(value, "" | "0"));
    let is_fed = afl::uses_buffer() || harness.is_some() && !afl::has_loop();
    let mut guest = Guest {
        harness,
        is_fed,
        shared_input: segment(INPUT_VARIABLE).filter(|_| is_fed),
        is_persistent: variable(PERSISTENT_VARIABLE).is_some(),
        has_data,
        supervisor: Supervisor::new(),
    };
    let mut map = Map::new(bytes, has_data);
    let wish = if guest.shared_input.is_some() { WANTS_SHARED_INPUT } else { 0 };
    if !tell(HAS_OPTIONS | HAS_MAP_SIZE | wish | (map.size() as u32 - 1) << 1) {
        return guest.run_once(&mut map);
    }
    if wish != 0 && hear().is_none_or(|answer| answer & wish == 0) {
        guest.shared_input = None;
    }
    guest.run_on_demand(&mut map);
}

impl Guest {
    fn run_on_demand(&mut self, map: &mut Map) {
        let mut resting = None;
        while let Some(has_timed_out) = hear() {
            // The tool's signal may have come just after the child had stopped itself.
            resting.take_if(|_| has_timed_out != 0).into_iter().for_each(supervisor::end);
            self.fetch_input();
            let woken = resting.take().inspect(|&child| _ = c!(kernel::kill(child, libc::SIGCONT)));
            let Some(child) = woken.or_else(|| self.fork()) else { return };
            if !tell(child as u32) {
                break;
            }
            let status = wait_for(child, self.harness.is_some() && self.is_persistent);
            resting = libc::WIFSTOPPED(status).then_some(child);
            if resting.is_none() {
                self.supervisor.end_strays(None);
            }
            map.take_counts();
            tell(status as u32);
        }
        self.supervisor.end_all();
        sys::exit_now(0);
    }

    /// `afl-showmap` runs a single input with no server. It still takes a child, whose counts outlive its crash.
    fn run_once(&mut self, map: &mut Map) {
        (self.shared_input, self.is_persistent) = (None, false);
        self.fetch_input();
        let Some(child) = self.fork() else { return };
        let status = wait_for(child, false);
        map.take_counts();
        self.supervisor.end_all();
        if libc::WIFSIGNALED(status) {
            c!(libc::signal(libc::WTERMSIG(status), libc::SIG_DFL));
            c!(kernel::raise(libc::WTERMSIG(status)));
            c!(kernel::raise(libc::SIGKILL));
        }
        sys::exit_now(libc::WEXITSTATUS(status));
    }

    /// Makes the tool's input the one entry of the batch.
    fn fetch_input(&self) {
        let room = &mut shared().input_bytes;
        let length = match self.shared_input.as_deref().and_then(<[u8]>::split_first_chunk) {
            Some((length, bytes)) => {
                let length = (u32::from_ne_bytes(*length) as usize).min(bytes.len()).min(room.len());
                room[..length].copy_from_slice(&bytes[..length]);
                length
            }
            None if self.is_fed => read_input(room),
            None => 0,
        };
        (shared().entries[0], shared().progress.current) = (Entry { offset: 0, length: length as u32 }, 0);
    }

    /// Returns the child, or `None` in a child that should go on into `main`.
    fn fork(&self) -> Option<pid_t> {
        let child = self.supervisor.fork().unwrap_or_else(|error| {
            sys::report(format_args!("unmaze: the runtime cannot fork (error {error})"));
            sys::exit_now(70)
        });
        if child.is_none() {
            [COMMAND_FD, STATUS_FD].into_iter().for_each(|descriptor| _ = c!(kernel::close(descriptor)));
            if self.has_data {
                probe::begin_execution(Probing::features(FeatureKind::Data));
                modules::set_body(Body::Probing, false);
            }
            if let Some(test_one) = self.harness {
                self.run_harness(test_one);
            }
        }
        child
    }

    fn run_harness(&self, test_one: TestOne) -> ! {
        let own = c!(kernel::getpid());
        for executions in 1.. {
            let is_kept = sanitizers::checked(|| harness::run_one(test_one, input_of(0), |_| {}));
            modules::publish_private_counters();
            if !is_kept {
                map::drop_counts();
            }
            let is_spent = executions >= super::EXECUTIONS_IN_A_CHILD || afl::has_looped_enough();
            if !self.is_persistent || is_spent || c!(kernel::getpid()) != own {
                break;
            }
            c!(kernel::kill(own, libc::SIGSTOP));
        }
        sys::exit_now(0)
    }
}

fn wait_for(child: pid_t, may_stop: bool) -> c_int {
    let (mut status, options) = (0, if may_stop { libc::WUNTRACED } else { 0 });
    while c!(kernel::wait4(child, &mut status, options, ptr::null_mut())) < 0 && sys::errno() == libc::EINTR {}
    status
}

/// Reads the harness's file, or standard input, which the tool has rewound. Returns the length.
fn read_input(room: &mut [u8]) -> usize {
    let (path, mut length) = (*HARNESS_INPUT.get(), 0);
    let file = if path.is_null() { 0 } else { c!(kernel::open(path, libc::O_RDONLY, 0)) };
    while let count @ 1.. = c!(kernel::read(file, room[length..].as_mut_ptr().cast(), room.len() - length)) {
        length += count as usize;
    }
    if !path.is_null() {
        c!(kernel::close(file));
    }
    length
}
