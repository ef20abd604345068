//! How the host drives a target: the messages on its socket, and the memory that they share.
//!
//! The target becomes a *server* once it has started. It never runs an input itself, so the host
//! can trust its messages. It forks *children* that do, and limits, reaps and replaces them.

use crate::{
    invocation::Invocations,
    probing::{FEATURE_SLOTS, Feature, MAX_FEATURES, Probing, Waivers},
    trace::TraceMemory,
    turns::StepLog,
};

/// Set for a target that should serve. It holds the path of the file that inputs are written to.
pub const SERVE_VARIABLE: &core::ffi::CStr = c"__UNMAZE_SERVE";
/// The server's end of a sequenced-packet socket.
pub const SOCKET_FD: i32 = 200;
/// The memory file that holds a [`Shared`].
pub const MEMORY_FD: i32 = 201;
/// The server's descriptor for writing the input file.
pub const INPUT_FD: i32 = 203;
/// A pipe that takes a child's standard error when the request asks for that. Otherwise it takes the reports of
/// sanitizers, each followed by the number of its entry between two zero bytes.
pub const CAPTURE_FD: i32 = 202;

pub const MAX_BATCH_INPUTS: usize = 4096;
/// The bytes of all the inputs of a batch, and so the limit on one input.
pub const MAX_BATCH_BYTES: usize = 1 << 26;
pub const MAX_EDGES: usize = 1 << 24;
/// Room for every edge once, so that the report of one input always fits.
pub const MAX_HITS: usize = 2 * MAX_EDGES;
/// A function that is entered marks each stretch of this many edges in which it has one.
pub const EDGES_PER_MARK: usize = 256;
pub const MAX_MARKS: usize = MAX_EDGES / EDGES_PER_MARK;
pub const MAX_MODULES: usize = 256;
pub const MAX_OBJECTS: usize = 256;
pub const MAX_PATH_BYTES: usize = 1024;
pub const MAX_FRAMES: usize = 64;
/// Of a deeper stack, this many of those are its outermost.
pub const OUTER_FRAMES: usize = 20;
/// SIGURG. It has a child that has passed a limit record its stack, this many times.
pub const SAMPLE_SIGNAL: i32 = 23;
pub const STACK_SAMPLES: usize = 32;
/// A batch ends early after this many crashes.
pub const MAX_CRASHES: usize = 64;
pub const MAX_NUMBER_COMPARISONS: usize = 1 << 15;
pub const MAX_TEXT_COMPARISONS: usize = 1 << 11;
pub const COMPARED_TEXT_BYTES: usize = 64;
pub const PAGE_BYTES: usize = 4096;

/// The server's first message.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Greeting {
    pub version: u32,
    /// Not 0 for a libFuzzer harness, 0 for a program with its own `main`.
    pub is_harness: u32,
    /// The threads that were running. A fork keeps only one of them.
    pub threads: u32,
    /// Not 0 if the harness has a mutator or a cross-over of its own.
    pub has_custom_mutator: u32,
    /// Not 0 if the server started after `main` did.
    pub is_deferred: u32,
}

/// Asks the server to run the first `inputs` entries of the batch.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Request {
    pub inputs: u32,
    /// The code of a [`crate::link::Body`].
    pub body: u32,
    /// Bits of [`RequestFlags`].
    pub flags: u32,
    /// The limit on one execution.
    pub timeout_millis: u32,
    /// No input starts after this long, but for the first.
    pub batch_micros: u64,
    /// The limit on one execution's resident memory.
    pub memory_bytes: u64,
    /// If not 0, the entries are not run. Each has this much room, and the harness's own mutator
    /// replaces it, with random choices from `seed`. One that it gives nothing for is rejected.
    pub mutant_bytes: u32,
    pub seed: u32,
    /// What the probing body does.
    pub probing: Probing,
}

pub struct RequestFlags;

impl RequestFlags {
    /// Report every edge that ran, and leave the known buckets alone. Otherwise only the edges
    /// whose bucket is not known are reported, and then it is.
    pub const ALL_HITS: u32 = 1;
    /// Run each input in a process of its own, even for a harness.
    pub const ISOLATE: u32 = 2;
    /// Send a new child's standard error to [`CAPTURE_FD`], and sample the stack of one that passes a limit. With
    /// `ISOLATE`, a harness also looks for leaks if its sanitizer's options let it.
    pub const CAPTURE: u32 = 4;
    /// Replace a harness's long-lived child before the batch.
    pub const RECYCLE: u32 = 8;
    /// The input file is also standard input.
    pub const STDIN: u32 = 16;
    /// Functions set their marks, and only the counters behind those are read.
    pub const MARK: u32 = 1 << 14;
    /// Each entry has an invocation in [`Shared::invocations`].
    pub const INVOKE: u32 = 1 << 8;
    /// A trace labels the invocation's records, and not the input. It goes with `INVOKE`.
    pub const FOLLOW_INVOCATION: u32 = 1 << 9;
    /// A harness's child goes on to the next entry after a fatal signal, if it can.
    pub const DODGE: u32 = 1 << 10;
    /// Each entry has an invocation, and the threads of one that has a schedule take turns. It goes with `ISOLATE`.
    pub const SCHEDULE: u32 = 1 << 11;
    /// Their steps are written to [`Shared::steps`].
    pub const RECORD: u32 = 1 << 12;
}

/// The server's answer to a [`Request`].
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Reply {
    /// The entries that have a result.
    pub finished: u32,
    /// The `errno` that kept the server from running the next one, or 0.
    pub error: i32,
}

coded_enum! {
    /// How one execution ended.
    pub enum Ending {
        /// The harness returned.
        Returned,
        /// The harness returned -1: the input must not be kept.
        Rejected,
        /// The process exited. The detail is its status.
        Exited,
        /// A signal ended the process. The detail is its number.
        Signalled,
        TimedOut,
        OutOfMemory,
    }
}

/// Where one input lies in [`Shared::input_bytes`].
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Entry {
    pub offset: u32,
    pub length: u32,
}

#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct EntryResult {
    /// The code of an [`Ending`].
    pub ending: u16,
    pub detail: u16,
    /// How long it ran, saturating.
    pub nanos: u32,
    /// Its hits end here in [`Shared::hits`], and start where the previous entry's end.
    pub hits_end: u32,
    /// The same in [`Shared::features`].
    pub features_end: u32,
    /// Under LeakSanitizer, how many more heap blocks it allocated than it freed.
    pub kept_blocks: u32,
}

/// An edge that ran: its index above its count, which takes the low eight bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Hit(pub u32);

impl Hit {
    #[inline]
    pub fn new(edge: u32, count: u8) -> Self {
        Self(edge << 8 | u32::from(count))
    }

    #[inline]
    pub fn edge(self) -> u32 {
        self.0 >> 8
    }

    #[inline]
    pub fn count(self) -> u8 {
        self.0 as u8
    }

    #[inline]
    pub fn bucket(self) -> u8 {
        /// Counts follow no pattern, so a table beats the comparisons.
        const BUCKETS: [u8; 256] = {
            let (mut buckets, mut count) = ([0; 256], 0);
            while count < buckets.len() {
                buckets[count] = bucket(count as u8);
                count += 1;
            }
            buckets
        };
        BUCKETS[usize::from(self.count())]
    }
}

/// The one bit that stands for a count: 1, 2, 3, 4 to 7, 8 to 15, 16 to 31, 32 to 127, or more.
#[inline]
pub const fn bucket(count: u8) -> u8 {
    match count {
        0..=2 => count,
        3 => 4,
        4..=7 => 8,
        8..=15 => 16,
        16..=31 => 32,
        32..=127 => 64,
        128.. => 128,
    }
}

/// A path, padded with zeros.
pub type PathBytes = [u8; MAX_PATH_BYTES];

/// An instrumented ELF object.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Module {
    /// Empty for the executable.
    pub path: PathBytes,
    /// Its counters, in bytes.
    pub edges: u32,
    /// The index of its first counter: a multiple of the page size.
    pub first_edge: u32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct ModuleList {
    pub count: u32,
    pub modules: [Module; MAX_MODULES],
}

/// Where any ELF object is loaded, so that the host can name an address.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct LoadedObject {
    /// Empty for the executable.
    pub path: PathBytes,
    /// What was added to the addresses in the file.
    pub bias: u64,
    pub start: u64,
    pub end: u64,
}

/// The stack of a child when a fatal signal arrived.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Crash {
    pub entry: u32,
    pub signal: u32,
    /// How many inputs its process had run before.
    pub earlier_inputs: u32,
    /// Not 0 if the fault was a write to memory.
    pub is_write: u16,
    /// Not 0 if the scheduler raised the signal, since no thread could go on.
    pub is_deadlock: u16,
    pub fault_address: u64,
    pub stack_pointer: u64,
    pub depth: u64,
    /// The interrupted instruction, and then return addresses.
    pub frames: [u64; MAX_FRAMES],
}

/// Two numbers that the probing body compared. For a switch, `right` is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct NumberComparison {
    /// The edge of the site's side 0.
    pub site: u32,
    /// The size of an operand: 1, 2, 4 or 8.
    pub bytes: u16,
    /// Bits of [`ComparisonFlags`].
    pub flags: u16,
    pub left: u64,
    pub right: u64,
}

pub struct ComparisonFlags;

impl ComparisonFlags {
    /// `right` is a constant of the program.
    pub const CONSTANT: u16 = 1;
    /// It tests an order, not equality.
    pub const ORDER: u16 = 2;
    /// `left` is the value of a switch, whose cases are in the site table.
    pub const SWITCH: u16 = 4;
    /// The operands are the encodings of floats.
    pub const FLOAT: u16 = 8;
    /// It tests the order of signed numbers.
    pub const SIGNED: u16 = 16;
}

/// The starts of two strings or blocks that the probing body compared or searched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct TextComparison {
    pub site: u32,
    /// Without a string's terminator.
    pub lengths: [u16; 2],
    pub texts: [[u8; COMPARED_TEXT_BYTES]; 2],
}

/// How far the running batch has come. The server resets it.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Progress {
    /// The entry that is running.
    pub current: u32,
    /// Not 0 once a harness's child has done its part of the batch, up to `current`.
    pub resting: u32,
    pub hits: u32,
    pub features: u32,
    pub crashes: u32,
    pub number_comparisons: u32,
    pub text_comparisons: u32,
    /// Not 0 once a traced child has seen the input file opened or read.
    pub input_touched: u32,
    /// The running entry's allocations less its releases, as a signed number.
    pub kept_blocks: u32,
    /// Not 0 while the server waits for a sample of the child's stack.
    pub is_sampling: u32,
    /// [`Self::CANARY`], unless the program has written over the start of the shared memory.
    pub canary: u64,
}

impl Progress {
    pub const CANARY: u64 = 0x5ca1_ab1e_b1ad_e0f5;

    /// Whether the batch's entries and results, which lie right after this, can still be believed.
    #[inline]
    pub fn is_intact(&self) -> bool {
        self.canary == Self::CANARY
    }
}

/// An array that starts on a page.
#[repr(C, align(4096))]
pub struct Paged<T>(pub T);

/// All the memory that the host shares with one server and its children.
#[repr(C, align(4096))]
pub struct Shared {
    pub progress: Progress,
    /// A copy for the long-lived child, which has no socket.
    pub request: Request,
    pub loaded_count: u32,
    pub entries: [Entry; MAX_BATCH_INPUTS],
    pub results: [EntryResult; MAX_BATCH_INPUTS],
    /// The modules that the target has loaded, with no `first_edge`.
    pub announced: ModuleList,
    /// The modules that the host has given their edges. Only these are counted.
    pub placed: ModuleList,
    pub loaded: [LoadedObject; MAX_OBJECTS],
    pub crashes: [Crash; MAX_CRASHES],
    pub number_comparisons: [NumberComparison; MAX_NUMBER_COMPARISONS],
    pub text_comparisons: [TextComparison; MAX_TEXT_COMPARISONS],
    /// Each module's counters are mapped onto their part of this, so they outlive a crash.
    pub counters: Paged<[u8; MAX_EDGES]>,
    /// Not 0 for each stretch of counters that may have counted since it was last read.
    pub marks: Paged<[u8; MAX_MARKS]>,
    /// Takes the marks of modules whose counters are not shared. Nothing reads it.
    pub idle_marks: [u8; MAX_MARKS + 1],
    /// For each edge, the buckets that are no news.
    pub known: Paged<[u8; MAX_EDGES]>,
    pub waivers: Waivers,
    /// For each feature, the best score so far.
    pub scores: [u8; FEATURE_SLOTS],
    pub features: [Feature; MAX_FEATURES],
    pub hits: [Hit; MAX_HITS],
    pub input_bytes: [u8; MAX_BATCH_BYTES],
    pub trace: TraceMemory,
    pub invocations: Invocations,
    pub steps: StepLog,
}
