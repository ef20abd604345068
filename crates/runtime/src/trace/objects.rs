//! The bounds of the program's objects, and of the memory that is safe to read.

use super::{
    elf::Object,
    events::{self, Allowance},
    expression::Labelled,
    nodes, shadow, thread,
};
use crate::{
    modules,
    sys::{self, Guarded, ProcessWide},
};
use core::ops::Range;
use unmaze_abi::{
    control::PAGE_BYTES,
    trace::{EventKind, Label},
};

/// Heap blocks past this many at once have unknown bounds.
const MAX_HEAP_OBJECTS: usize = 1 << 15;
/// Globals past this many have unknown bounds.
const MAX_GLOBALS: usize = 1 << 17;
const MAX_SEGMENTS: usize = 512;
/// One instruction asks this often whether it can leave its object.
const MOST_BOUNDS_EVENTS: u16 = 4;

/// Ranges that do not overlap, in order. Zeros are an empty list.
pub struct ObjectList<const N: usize> {
    count: usize,
    ranges: [(usize, usize); N],
}

impl<const N: usize> ObjectList<N> {
    fn all(&self) -> &[(usize, usize)] {
        &self.ranges[..self.count.min(N)]
    }

    fn find(&self, address: usize) -> Option<Range<usize>> {
        let &(start, end) = self.all().get(self.all().partition_point(|&(_, end)| end <= address))?;
        (start <= address).then_some(start..end)
    }

    /// Forgets all that overlaps `range`, and then adds `new` in its place if there is room.
    fn replace(&mut self, range: Range<usize>, new: Option<Range<usize>>) {
        let first = self.all().partition_point(|&(_, end)| end <= range.start);
        let after = first + self.all()[first..].iter().take_while(|&&(start, _)| start < range.end).count();
        let new = new.filter(|new| !new.is_empty() && self.count - (after - first) < N);
        let rest = first + usize::from(new.is_some());
        if rest != after {
            self.ranges.copy_within(after..self.count, rest);
            self.count = self.count + rest - after;
        }
        if let Some(new) = new {
            self.ranges[first] = (new.start, new.end);
        }
    }
}

static HEAP: Guarded<Option<&'static mut ObjectList<MAX_HEAP_OBJECTS>>> = Guarded::new(None);
/// The loaded parts of ELF objects.
static SEGMENTS: ProcessWide<ObjectList<MAX_SEGMENTS>> =
    ProcessWide::new(ObjectList { count: 0, ranges: [(0, 0); MAX_SEGMENTS] });

static GLOBALS: ProcessWide<Option<&'static mut ObjectList<MAX_GLOBALS>>> = ProcessWide::new(None);

pub fn begin() {
    HEAP.with(|heap| *heap = sys::zeroed(1).first_mut());
}

/// Learns the segments and the globals of the ELF objects that are loaded now.
pub fn survey() {
    SEGMENTS.get().count = 0;
    modules::each_object(|info, segments| {
        for segment in
            segments.iter().filter(|segment| segment.p_type == libc::PT_LOAD && segment.p_flags & libc::PF_R != 0)
        {
            let start = info.dlpi_addr.wrapping_add(segment.p_vaddr) as usize;
            let range = start..start + segment.p_memsz as usize;
            SEGMENTS.get().replace(range.clone(), Some(range));
        }
    });
    // A new list, since other threads may be reading the old one.
    let globals = &mut sys::zeroed::<ObjectList<MAX_GLOBALS>>(1)[0];
    modules::each_object(|info, segments| {
        let object = Object::new(info, segments);
        let table = if object.is_instrumented() { object.globals() } else { &[] };
        for (slot, global) in globals.ranges[globals.count..].iter_mut().zip(table) {
            *slot = (global.start, global.start.saturating_add(global.bytes));
            globals.count += 1;
        }
    });
    globals.ranges[..globals.count].sort_unstable();
    *GLOBALS.get() = Some(globals);
}

fn with_heap<R>(action: impl FnOnce(&mut ObjectList<MAX_HEAP_OBJECTS>) -> R) -> Option<R> {
    HEAP.with(|heap| heap.as_deref_mut().map(action))?
}

pub fn add_block(start: usize, bytes: usize) {
    let range = start..start.saturating_add(bytes);
    with_heap(|heap| heap.replace(range.clone(), Some(range)));
}

/// Forgets the heap block at `start`, and returns its size if that was known.
pub fn remove_block(start: usize) -> Option<usize> {
    with_heap(|heap| {
        let block = heap.find(start).filter(|block| block.start == start)?;
        heap.replace(block.clone(), None);
        Some(block.len())
    })?
}

/// An address below the frames of all the instrumented functions that are running.
#[inline(always)]
fn stack_floor() -> usize {
    let pointer;
    // SAFETY: it only reads a register.
    unsafe { core::arch::asm!("mov {}, rsp", out(reg) pointer, options(nomem, nostack, preserves_flags)) };
    pointer
}

#[unsafe(no_mangle)]
extern "C" fn __unmaze_stack_object(start: usize, bytes: usize) {
    /// A sanitizer or a coroutine may keep slots far from the stack pointer.
    const STACK_REACH: usize = 1 << 23;
    shadow::clear(start, bytes);
    let (objects, floor) = (&mut thread::current().stack_objects, stack_floor());
    objects.replace(floor.saturating_sub(STACK_REACH)..floor, None);
    objects.replace(start..start.saturating_add(bytes), Some(start..start.saturating_add(bytes)));
}

/// The stack slot, global or heap block that holds `address`.
pub fn find(address: usize) -> Option<Range<usize>> {
    let global = || GLOBALS.get().as_ref()?.find(address);
    thread::current().stack_objects.find(address).or_else(global).or_else(|| with_heap(|heap| heap.find(address))?)
}

/// Memory around a readable address that is readable too: its object, its segment or its page.
pub fn readable_around(address: usize) -> Range<usize> {
    let page = address - address % PAGE_BYTES;
    find(address).or_else(|| SEGMENTS.get().find(address)).unwrap_or(page..page + PAGE_BYTES)
}

/// The distance of `address` from `base`, where `label` is that of a value at a constant distance
/// from the address.
pub fn offset_from(base: usize, address: usize, label: Label) -> Labelled {
    let labelled = Labelled::word(label, if label.is_concrete() { address as u64 } else { nodes::get(label).value });
    labelled.plus(labelled.like((address.wrapping_sub(base) as u64).wrapping_sub(labelled.value)))
}

/// Records what keeps an access of `size` bytes inside the object that it is in.
pub fn note_bounds(address: usize, label: Label, size: Labelled) {
    if address == 0 || !events::spend(Allowance::Event(EventKind::InBounds), MOST_BOUNDS_EVENTS) {
        return;
    }
    let Some(object) = find(address) else { return };
    let offset = offset_from(object.start, address, label);
    let room = offset.like(object.len() as u64);
    let fits =
        if size.label.is_concrete() { offset.at_most(room.minus(size)) } else { size.at_most(room.minus(offset)) };
    if fits.value != 0 {
        events::note_always(EventKind::InBounds, fits.label);
    }
}
