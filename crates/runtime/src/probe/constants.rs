//! Tells which addresses hold constant data, in any loaded object, instrumented or not.

use crate::{modules, sys::ProcessWide};
use core::ops::Range;

/// The segments of later objects are left out.
const MAX_SEGMENTS: usize = 128;

struct Constants {
    /// In the order of loading, which is the same in every process of a program.
    segments: [Range<usize>; MAX_SEGMENTS],
    count: usize,
    /// The extents of the executable's segments and of the libraries'. The heap and the stack lie in neither.
    extents: [Range<usize>; 2],
}

static CONSTANTS: ProcessWide<Constants> =
    ProcessWide::new(Constants { segments: [const { 0..0 }; MAX_SEGMENTS], count: 0, extents: [0..0, 0..0] });

/// Call it whenever an object has been loaded.
pub fn find_constant_data() {
    let constants = CONSTANTS.get();
    (constants.count, constants.extents) = (0, [0..0, 0..0]);
    let mut is_library = false;
    modules::each_object(|info, segments| {
        // Tables of pointers are written once, by the loader.
        let is_constant = |segment: &&libc::Elf64_Phdr| {
            segment.p_type == libc::PT_GNU_RELRO || segment.p_type == libc::PT_LOAD && segment.p_flags & libc::PF_W == 0
        };
        for segment in segments.iter().filter(is_constant).take(MAX_SEGMENTS - constants.count) {
            let start = info.dlpi_addr.wrapping_add(segment.p_vaddr) as usize;
            let (end, extent) = (start + segment.p_memsz as usize, &mut constants.extents[usize::from(is_library)]);
            *extent = if extent.end == 0 { start..end } else { extent.start.min(start)..extent.end.max(end) };
            constants.segments[constants.count] = start..end;
            constants.count += 1;
        }
        is_library = true;
    });
}

/// If `address` is constant data, its segment's number and its offset there. That is never 0.
#[inline]
pub fn place_of(address: usize) -> Option<u64> {
    let constants = CONSTANTS.get();
    if !constants.extents.iter().any(|extent| extent.contains(&address)) {
        return None;
    }
    let mut numbered = constants.segments.iter().take(constants.count).zip(1u64..);
    let (segment, number) = numbered.find(|(segment, _)| segment.contains(&address))?;
    Some(number << 40 | (address - segment.start) as u64)
}

/// Whether all of `range` lies in one segment of constant data.
#[inline]
pub fn is_constant(range: &Range<usize>) -> bool {
    let constants = CONSTANTS.get();
    constants.segments.iter().take(constants.count).any(|it| it.start <= range.start && range.end <= it.end)
}
