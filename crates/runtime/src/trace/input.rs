//! The input: which file it is, and the labels of its bytes and of its length.

use super::{expression::Labelled, is_on, memory, nodes, objects, shadow, thread};
use crate::{
    kernel,
    shared::shared,
    sys::{self, ProcessWide},
};
use unmaze_abi::{
    control::MAX_BATCH_BYTES,
    hooks::Signature,
    trace::{ByteLabel, Label, MAX_FOCUS_RANGES, NodeKind, TraceFeatures},
};

/// What makes a file the same one under any name, descriptor or stream.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct FileIdentity {
    pub device: u64,
    pub inode: u64,
}

impl FileIdentity {
    pub fn of(status: &libc::stat) -> Self {
        Self { device: status.st_dev, inode: status.st_ino }
    }
}

struct Input {
    /// The file that the server wrote, and the last copy that the program made.
    files: [Option<FileIdentity>; 2],
    length: Labelled,
    /// Where the last seek went, which may depend on the input or on its length.
    sought: Labelled,
    /// For each byte, 0 if it is unread, [`OUT_OF_FOCUS`], or its label.
    bytes: &'static mut [u32],
}

const OUT_OF_FOCUS: u32 = u32::MAX;

const ZERO: Labelled = Labelled { label: Label::CONCRETE, value: 0, width: 64 };

static INPUT: ProcessWide<Input> =
    ProcessWide::new(Input { files: [None; 2], length: ZERO, sought: ZERO, bytes: &mut [] });

pub fn begin(length: usize, file: Option<FileIdentity>) {
    let is_followed = is_on(TraceFeatures::LENGTH) && shared().trace.header.focus_ranges == 0;
    let label = if is_followed {
        nodes::make(NodeKind::Length, 0, 64, Label::CONCRETE, 0, length as u64)
    } else {
        Label::CONCRETE
    };
    let bytes = &mut sys::zeroed(length)[..length];
    *INPUT.get() = Input { files: [file, None], length: Labelled::word(label, length as u64), sought: ZERO, bytes };
}

/// Names the file that holds the input of a trace that began without one.
pub fn set_file(file: FileIdentity) {
    INPUT.get().files[0] = Some(file);
}

pub fn length() -> Labelled {
    INPUT.get().length
}

/// Whether `status` is the input's. If so, the program counts as having touched it.
pub fn is_input(status: &libc::stat) -> bool {
    is_file(FileIdentity::of(status))
}

/// As [`is_input`].
pub fn is_file(identity: FileIdentity) -> bool {
    let is_input = INPUT.get().files.contains(&Some(identity));
    shared().progress.input_touched |= u32::from(is_input);
    is_input
}

fn status_of(descriptor: i32) -> Option<libc::stat> {
    let mut status = sys::blank();
    (sys::keeping_errno(|| c!(kernel::fstat(descriptor, &mut status))) == 0).then_some(status)
}

pub fn is_input_descriptor(descriptor: i32) -> bool {
    INPUT.get().files != [None; 2] && status_of(descriptor).is_some_and(|status| is_input(&status))
}

/// The offset of the stretch of the input that `bytes` bytes at `address` hold, going by its ends.
pub fn stretch_at(address: usize, bytes: usize) -> Option<u64> {
    let last = bytes.checked_sub(1)?;
    offset_at(address).filter(|first| offset_at(address + last) == Some(first + last as u64))
}

/// Notes that the program has written these bytes to a file. If they are the whole input, and the
/// file has nothing else, it counts as the input too: so harnesses feed readers that want a path.
pub fn note_written(descriptor: i32, address: usize, bytes: usize) {
    if bytes as u64 == length().value
        && stretch_at(address, bytes) == Some(0)
        && let Some(status) = status_of(descriptor)
        && status.st_mode & libc::S_IFMT == libc::S_IFREG
        && status.st_size as usize <= bytes
    {
        INPUT.get().files[1] = Some(FileIdentity::of(&status));
    }
}

/// The position of a descriptor, if it is open on the input.
pub fn position_of(descriptor: i32) -> Option<u64> {
    let ask = || sys::keeping_errno(|| c!(kernel::lseek(descriptor, 0, libc::SEEK_CUR)));
    is_input_descriptor(descriptor).then(ask)?.try_into().ok()
}

pub fn note_seek(position: Labelled) {
    INPUT.get().sought = position;
}

/// A position in the input, with the label of the last seek if that went there.
pub fn position(value: u64) -> Labelled {
    let sought = INPUT.get().sought;
    if sought.value == value { sought } else { sought.like(value) }
}

/// The offset of the input byte that the memory at `address` holds unchanged, if its label tells.
#[inline]
pub fn offset_at(address: usize) -> Option<u64> {
    let label = shadow::get(address);
    let node = nodes::get(label.label());
    (label.0 != 0 && node.kind == NodeKind::Input as u8 && memory::is_current(label, memory::byte_at(address)))
        .then(|| node.rest + u64::from(label.index()))
}

fn is_in_focus(offset: usize) -> bool {
    let header = &shared().trace.header;
    let ranges = &header.focus[..MAX_FOCUS_RANGES.min(header.focus_ranges as usize)];
    ranges.is_empty() || ranges.iter().any(|&[start, end]| (start..end).contains(&(offset as u32)))
}

/// The label of the byte at `offset`, which the program saw as `value`.
#[inline]
pub fn byte(offset: u64, value: u8) -> Labelled {
    let (offset, memory) = (offset as usize, shared());
    // The program may have written to the file, or pushed another byte back.
    let is_original = memory.input_bytes[offset % MAX_BATCH_BYTES] == value;
    let label = INPUT.get().bytes.get_mut(offset).filter(|_| is_original).map_or(OUT_OF_FOCUS, |slot| {
        if *slot == 0 {
            memory.trace.header.input_bytes_read = memory.trace.header.input_bytes_read.wrapping_add(1);
            *slot = if is_in_focus(offset) {
                nodes::make(NodeKind::Input, 0, 8, Label::CONCRETE, offset as u64, value.into()).0
            } else {
                0
            };
            *slot = if *slot == 0 { OUT_OF_FOCUS } else { *slot };
        }
        *slot
    });
    Labelled::new(Label(if label == OUT_OF_FOCUS { 0 } else { label }), value.into(), 8)
}

/// Labels `bytes` bytes at `address` as those of the input from `offset` on.
pub fn label_memory(address: usize, offset: u64, bytes: usize) {
    for (address, offset) in (address..address + bytes).zip(offset..) {
        shadow::set(address, ByteLabel::new(byte(offset, memory::byte_at(address)).label, 0));
    }
}

/// As [`label_memory`], without reading the memory: a mapping may not allow that yet.
pub fn label_mapping(address: usize, offset: u64, bytes: usize) {
    for (address, offset) in (address..address + bytes).zip(offset..) {
        shadow::set(address, ByteLabel::new(byte(offset, original(offset)).label, 0));
    }
}

/// The byte that the input had at `offset` when the run began.
#[inline]
pub fn original(offset: u64) -> u8 {
    shared().input_bytes[offset as usize % MAX_BATCH_BYTES]
}

/// How many bytes a read of `wanted` bytes at `position` gives.
pub fn available(position: Labelled, wanted: Labelled) -> Labelled {
    let length = length();
    let left = if position.value == 0 && position.label.is_concrete() {
        length
    } else {
        length.below(position).choose(length.like(0), length.minus(position))
    };
    if left.label == wanted.label && left.value == wanted.value {
        left
    } else {
        left.below(wanted).choose(left, wanted)
    }
}

/// Labels the arguments with which a harness is about to be called.
pub fn pass_to_harness(test_one: usize, data: *const u8) {
    let length = length();
    label_memory(data as usize, 0, length.value as usize);
    objects::add_block(data as usize, length.value as usize);
    let frame = &mut thread::current().frame;
    frame.callee = Signature::new(&[32], &[64, 64]).identity(test_one as u64);
    (frame.labels[0], frame.labels[1]) = (Label::CONCRETE, length.label);
}
