//! What a traced run records: a table of nodes, and the events that refer to them.

/// The index of a [`Node`]. A node's operands always have smaller labels than it has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Label(pub u32);

impl Label {
    /// The label of a value that does not depend on the input.
    pub const CONCRETE: Self = Self(0);

    #[inline]
    pub fn is_concrete(self) -> bool {
        self.0 == 0
    }
}

/// What one byte of memory holds: which byte of which node's value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct ByteLabel(pub u32);

impl ByteLabel {
    /// A wider value is stored in pieces.
    pub const MAX_BYTES: usize = 8;

    /// Byte `index` of `label`'s value, counted from its low end.
    #[inline]
    pub fn new(label: Label, index: u32) -> Self {
        Self(label.0 << 3 | index)
    }

    #[inline]
    pub fn label(self) -> Label {
        Label(self.0 >> 3)
    }

    #[inline]
    pub fn index(self) -> u32 {
        self.0 & 7
    }
}

coded_enum! {
    /// How a [`Node`] uses its fields. `b` and `c` are the low and high halves of `rest`.
    pub enum NodeKind {
        /// Reserved by a thread that never wrote it.
        Unwritten,
        /// `width / 8` bytes of the input, little-endian, from offset `rest`.
        Input,
        /// The length of the input, 64 bits wide.
        Length,
        /// Just its value.
        Constant,
        /// The `UnaryOp` `op` of `a`.
        Unary,
        /// The `BinaryOp` `op` of `a` and `b`.
        Binary,
        /// The `BinaryOp` `op` of `a` and the constant `rest`, which has the width that fits.
        BinaryWithRight,
        /// The `BinaryOp` `op` of the constant `rest` and `a`.
        BinaryWithLeft,
        /// `width` bits of `a`, from bit `rest` up.
        Extract,
        /// `b` if `a` is true, or else `c`.
        IfThenElse,
        /// No value, but a snapshot of `b` bytes of memory: an object, a table or a string. `value`
        /// is the offset in the arena of its bytes. If `op` is 1, a [`ByteLabel`] for each of them
        /// follows from the next multiple of eight; if it is 0, all of them are concrete.
        Bytes,
        /// `width / 8` bytes, little-endian, from the snapshot `a` at the 64-bit offset `b`. It
        /// means something only while all of them lie inside the snapshot. `op` counts the
        /// look-ups that lead to its address, itself included.
        Lookup,
        /// The [`TextOp`] `op` of the snapshot `a`, and of `b` and `c` where it says so.
        Text,
    }
}

coded_enum! {
    /// A function of snapshots, as one node.
    pub enum TextOp {
        /// Compares `a` with the snapshot `b`, over the length of the shorter. Equal bytes give 0.
        /// Otherwise the result has the sign of the first difference, and the magnitude of the
        /// node's value (1 if that is 0), since C libraries promise only the sign.
        CompareBytes,
        /// As `CompareBytes`, but it ends after a zero that both have.
        CompareStrings,
        /// As `CompareStrings`, with ASCII letters in lower case.
        CompareStringsFolded,
        /// The offset of the first zero in `a`, or the length of `a` if there is none.
        StringLength,
        /// The offset of the first byte of `a` that is among those of the snapshot `b`. Like every
        /// search, it is 64 bits wide, and gives the length of `a` if it finds nothing.
        FindInBytes,
        /// As `FindInBytes`, for the last such byte.
        FindLastInBytes,
        /// As `FindInBytes`, but it ends after a zero.
        FindInString,
        /// As `FindLastInBytes`, but it ends after a zero.
        FindLastInString,
        /// The offset of the first byte of `a` that is zero, or is not among those of `b`.
        SpanInside,
        /// The offset of the first byte of `a` that is zero, or is among those of `b`.
        SpanOutside,
        /// The first offset at which all of the snapshot `b` lies in `a`.
        FindBytes,
        /// As `FindBytes`, but it ends after a zero.
        FindString,
        /// As `FindString`, with ASCII letters in lower case.
        FindStringFolded,
        /// The number that `a` starts with, read by the `Syntax` that the constant `b` encodes. An
        /// integer is cut to the node's width. It means something only while `NumberShape` holds.
        Number,
        /// Whether that integer is out of range.
        NumberOverflows,
        /// Whether that number's sign, prefix, digits and end are where they are now.
        NumberShape,
    }
}

/// One value that depends on the input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Node {
    /// The code of a [`NodeKind`].
    pub kind: u8,
    pub op: u8,
    /// The bits in the value.
    pub width: u16,
    pub a: Label,
    pub rest: u64,
    /// What the program computed, zero-extended. Past 64 bits, the offset in the arena of its
    /// little-endian bytes.
    pub value: u64,
}

impl Node {
    /// The `rest` that holds two labels.
    #[inline]
    pub fn pair(b: Label, c: Label) -> u64 {
        u64::from(b.0) | u64::from(c.0) << 32
    }

    #[inline]
    pub fn b(&self) -> Label {
        Label(self.rest as u32)
    }

    #[inline]
    pub fn c(&self) -> Label {
        Label((self.rest >> 32) as u32)
    }
}

coded_enum! {
    /// What an [`Event`] says of its label.
    pub enum EventKind {
        /// Reserved by a thread that never wrote it.
        Unwritten,
        /// It decided the site whose side 0 is the edge `place`: as a condition, as the value of a
        /// switch, or as the address of an indirect call.
        Site,
        /// It was an address at the instruction `place`, and only its value was followed.
        Address,
        /// It was the size of a copy, a read or an allocation at the instruction `place`, and only
        /// its value was followed.
        Size,
        /// It was a divisor at the instruction `place`.
        Divisor,
        /// It is a true condition that keeps the access at the instruction `place` in its object.
        InBounds,
        /// It is a true condition that a library call at the instruction `place` took for granted:
        /// that a line ends where it does, say.
        Assumption,
        /// It was the number of the exit by which a merged region was left.
        Exit,
    }
}

/// A use of a labelled value that steered the run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Event {
    /// The code of an [`EventKind`], and perhaps [`Self::MERGED`].
    pub kind: u16,
    /// A hash of the calls that led here.
    pub context: u16,
    pub label: Label,
    /// An edge's index or a return address, as the kind says.
    pub place: u64,
}

impl Event {
    /// Marks a site in a merged region. Later labels hold for all its sides, so it is no constraint.
    pub const MERGED: u16 = 1 << 8;
}

coded_enum! {
    /// Why a value stopped being followed.
    pub enum LossCause {
        /// An instruction or an intrinsic that the traced body does not follow.
        Unsupported,
        InlineAssembly,
        /// It went to a function that is neither instrumented nor modelled.
        ForeignCall,
        /// Code that is not instrumented wrote over labelled memory.
        Overwritten,
        /// A load from an address that depends on the input.
        LoadAddress,
        /// A store to an address that depends on the input.
        StoreAddress,
        /// A copy whose length depends on the input.
        Size,
        /// Past the limit on look-ups whose address comes from other look-ups.
        LookupDepth,
        /// The result is undefined or not a number.
        Undefined,
        /// Past the limit on a value's width, on a call's arguments or on a string's length.
        TooLarge,
    }
}

/// How often one instruction lost the input for one cause.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Loss {
    /// A return address in the instrumented code. 0 marks a free slot.
    pub address: u64,
    /// The code of a [`LossCause`].
    pub cause: u32,
    pub count: u32,
}

pub const HUGE_PAGE_BYTES: usize = 1 << 21;
pub const MAX_NODES: usize = 1 << 25;
pub const MAX_EVENTS: usize = 1 << 23;
pub const ARENA_BYTES: usize = 1 << 27;
pub const LOSS_SLOTS: usize = 1 << 10;
pub const MAX_FOCUS_RANGES: usize = 256;
pub const MAX_DENIED_REGIONS: usize = 1 << 10;

/// The limits that the host sets before a traced run, and the counts that the run leaves.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct TraceHeader {
    pub node_limit: u32,
    pub event_limit: u32,
    pub arena_limit: u32,
    /// The [`TraceFeatures`] that are on.
    pub features: u32,
    /// The nodes reserved so far, the unused node 0 included. It can pass the limit.
    pub nodes: u32,
    pub events: u32,
    pub arena_used: u32,
    /// Not 0 once a limit was hit. Later values are concrete.
    pub truncated: u32,
    /// The distinct input bytes that the program read.
    pub input_bytes_read: u32,
    /// How much of each table is on huge pages. These outlast a trace.
    pub huge_node_bytes: u32,
    pub huge_event_bytes: u32,
    pub huge_arena_bytes: u32,
    /// If not 0, only the bytes in this many of `focus` get labels.
    pub focus_ranges: u32,
    /// Each is a first offset and an end.
    pub focus: [[u32; 2]; MAX_FOCUS_RANGES],
    /// A hash table. The losses that do not fit are added to the last slot that was tried.
    pub losses: [Loss; LOSS_SLOTS],
    /// The regions that begin at the first `denied_regions` sites of `denied` are not merged.
    pub denied_regions: u32,
    /// In rising order.
    pub denied: [u32; MAX_DENIED_REGIONS],
}

/// The optional parts of tracing, as bits.
pub struct TraceFeatures;

impl TraceFeatures {
    /// The input's length has a label.
    pub const LENGTH: u32 = 1;
    /// Loads and stores at a labelled address are followed through snapshots.
    pub const TABLES: u32 = 2;
    /// Floating-point operations are followed.
    pub const FLOATS: u32 = 4;
    /// What a branch or a loop chose is followed, where the compiler could merge its paths.
    pub const MERGING: u32 = 1 << 16;
    /// All but merging, which makes every later term larger and so has traces of its own.
    pub const ALL: u32 = Self::LENGTH | Self::TABLES | Self::FLOATS;
}

/// The shared memory that a trace is written to. Pages that are never touched cost nothing.
/// It starts on a huge page.
#[repr(C, align(0x20_0000))]
pub struct TraceMemory {
    pub nodes: [Node; MAX_NODES],
    pub events: [Event; MAX_EVENTS],
    pub arena: [u8; ARENA_BYTES],
    pub header: TraceHeader,
}
