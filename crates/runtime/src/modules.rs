//! The instrumented ELF objects of this process: their counters, their edges and their bodies.

use crate::{
    shared::{self, path_bytes, shared},
    sys::{self, ProcessWide},
};
use core::{
    ffi::{CStr, c_int, c_void},
    ops::Range,
    ptr, slice,
};
use unmaze_abi::{
    control::{self, EDGES_PER_MARK, LoadedObject, MAX_EDGES, MAX_MODULES, ModuleList, PAGE_BYTES},
    link::{Body, MARKING_FAST_BODY, Registration},
};

#[derive(Clone, Copy)]
struct Module {
    registration: Registration,
    /// Known once the host has placed the module.
    first_edge: Option<u32>,
    /// Whether its counters are mapped onto the shared ones.
    is_shared: bool,
    is_announced: bool,
}

impl Module {
    fn counters(&self) -> Range<usize> {
        self.registration.counters_start as usize..self.registration.counters_end as usize
    }

    /// The value for its `mark_base`.
    fn mark_base(&self) -> usize {
        let first = match self.first_edge.filter(|_| self.is_shared) {
            Some(edge) => shared().marks.0.as_ptr() as usize + edge as usize / EDGES_PER_MARK,
            None => shared().idle_marks.as_ptr() as usize,
        };
        first.wrapping_sub(self.counters().start / EDGES_PER_MARK)
    }

    /// Whether nothing else lies on the counters' pages.
    fn owns_its_pages(&self) -> bool {
        let counters = self.counters();
        self.registration.padding_before as usize + PAGE_BYTES == counters.start
            && self.registration.padding_after as usize == counters.end.next_multiple_of(PAGE_BYTES)
    }
}

struct Modules {
    all: [Option<Module>; MAX_MODULES],
    count: usize,
    /// What their body bytes hold.
    body: u8,
}

static MODULES: ProcessWide<Modules> =
    ProcessWide::new(Modules { all: [None; MAX_MODULES], count: 0, body: Body::Fast as u8 });

fn modules() -> impl Iterator<Item = &'static mut Module> {
    let modules = MODULES.get();
    modules.all[..modules.count].iter_mut().flatten()
}

#[unsafe(no_mangle)]
extern "C" fn __unmaze_register(registration: &Registration) {
    let state = MODULES.get();
    if registration.version != unmaze_abi::VERSION as usize || registration.counters_start.is_null() {
        return;
    }
    let module = Module { registration: *registration, first_edge: None, is_shared: false, is_announced: false };
    // A library that was closed and opened again may come back at its old address.
    if let Some(old) = modules().find(|old| old.counters() == module.counters()) {
        *old = module;
    } else if state.count < MAX_MODULES {
        state.all[state.count] = Some(module);
        state.count += 1;
    }
    if shared::is_attached() {
        sys::keeping_errno(|| {
            announce();
            crate::server::guest::place_modules();
            map_placed();
        });
        set_body_byte(state.body);
    }
}

/// Calls `visit` with each loaded ELF object.
pub fn each_object(mut visit: impl FnMut(&libc::dl_phdr_info, &[libc::Elf64_Phdr])) {
    type Visit<'a> = &'a mut dyn FnMut(&libc::dl_phdr_info, &[libc::Elf64_Phdr]);
    unsafe extern "C" fn step(info: *mut libc::dl_phdr_info, _: usize, visit: *mut c_void) -> c_int {
        // SAFETY: the loader gives a valid description, and `visit` is the pointer passed below.
        unsafe {
            (*visit.cast::<Visit>())(&*info, slice::from_raw_parts((*info).dlpi_phdr, (*info).dlpi_phnum.into()))
        };
        0
    }
    let mut visit: Visit = &mut visit;
    c!(libc::dl_iterate_phdr(Some(step), (&raw mut visit).cast()));
}

fn extent(info: &libc::dl_phdr_info, segments: &[libc::Elf64_Phdr]) -> Range<u64> {
    let loaded = || segments.iter().filter(|segment| segment.p_type == libc::PT_LOAD);
    let start = loaded().map(|segment| segment.p_vaddr).min().unwrap_or(0);
    let end = loaded().map(|segment| segment.p_vaddr + segment.p_memsz).max().unwrap_or(0);
    info.dlpi_addr.wrapping_add(start)..info.dlpi_addr.wrapping_add(end)
}

fn path_of(info: &libc::dl_phdr_info) -> control::PathBytes {
    path_bytes(if info.dlpi_name.is_null() { &[] } else { c!(CStr::from_ptr(info.dlpi_name)).to_bytes() })
}

fn path_of_module(module: &Module) -> control::PathBytes {
    let mut path = path_bytes(&[]);
    each_object(|info, segments| {
        if extent(info, segments).contains(&(module.counters().start as u64)) {
            path = path_of(info);
        }
    });
    path
}

/// Tells the host where every ELF object is loaded.
pub fn describe_objects() {
    let mut count = 0;
    each_object(|info, segments| {
        if let Some(slot) = shared().loaded.get_mut(count) {
            let Range { start, end } = extent(info, segments);
            *slot = LoadedObject { path: path_of(info), bias: info.dlpi_addr, start, end };
            count += 1;
        }
    });
    shared().loaded_count = count as u32;
}

fn listed(list: &ModuleList) -> &[control::Module] {
    &list.modules[..MAX_MODULES.min(list.count as usize)]
}

/// Asks the host to place the modules that it has not heard of.
pub fn announce() {
    describe_objects();
    crate::probe::find_constant_data();
    for module in modules().filter(|module| !module.is_announced) {
        module.is_announced = true;
        let (path, list) = (path_of_module(module), &mut shared().announced);
        let count = listed(list).len();
        if count < MAX_MODULES && listed(list).iter().all(|known| known.path != path) {
            list.modules[count] = control::Module { path, edges: module.counters().len() as u32, first_edge: 0 };
            list.count = count as u32 + 1;
        }
    }
}

/// Gives their edges to the modules that the host has placed since the last call.
pub fn map_placed() {
    for module in modules().filter(|module| module.first_edge.is_none()) {
        let (path, counters) = (path_of_module(module), module.counters());
        let is_this = |placed: &&control::Module| placed.path == path && placed.edges as usize == counters.len();
        let Some(placed) = listed(&shared().placed).iter().find(is_this) else { continue };
        let (first, bytes) = (placed.first_edge as usize, counters.len().next_multiple_of(PAGE_BYTES));
        let Some(pages) = shared().counters.0.get_mut(first..first + bytes) else { continue };
        module.first_edge = Some(placed.first_edge);
        // A length of zero asks for a second mapping of the same pages, and needs no descriptor.
        let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
        module.is_shared = module.owns_its_pages()
            && c!(libc::mremap(pages.as_mut_ptr().cast(), 0, bytes, flags, counters.start)) != libc::MAP_FAILED;
        if !module.is_shared {
            // SAFETY: the linker's bounds of this module's counters.
            unsafe { ptr::write_bytes(module.registration.counters_start, 0, counters.len()) };
        }
    }
}

/// Moves the counts of modules that a linker script kept from being mapped to the shared counters.
pub extern "C" fn publish_private_counters() {
    for module in modules().filter(|module| !module.is_shared) {
        let Some(first) = module.first_edge else { continue };
        // SAFETY: the linker's bounds of this module's counters.
        let own = unsafe { slice::from_raw_parts_mut(module.registration.counters_start, module.counters().len()) };
        for (count, shared) in own.iter_mut().zip(&mut shared().counters.0[first as usize..]) {
            *shared = shared.wrapping_add(core::mem::take(count));
        }
        shared().marks.0[first as usize / EDGES_PER_MARK..][..own.len().div_ceil(EDGES_PER_MARK)].fill(1);
    }
}

/// Forgets the libraries that were closed, whose memory is gone.
fn forget_unloaded() {
    let state = MODULES.get();
    // The executable is the last to register at start-up, and a lone module cannot be a plugin's.
    if state.count < 2 {
        return;
    }
    let mut is_loaded = [false; MAX_MODULES];
    each_object(|info, segments| {
        let extent = extent(info, segments);
        for (module, is_loaded) in state.all[..state.count].iter().zip(&mut is_loaded) {
            *is_loaded |= module.is_some_and(|module| extent.contains(&(module.counters().start as u64)));
        }
    });
    state.all.iter_mut().zip(is_loaded).filter(|(_, is_loaded)| !is_loaded).for_each(|(module, _)| *module = None);
}

/// Makes every instrumented function run `body` from its next call on, and set its marks if it `must_mark`.
pub fn set_body(body: Body, must_mark: bool) {
    set_body_byte(if body == Body::Fast && must_mark { MARKING_FAST_BODY } else { body as u8 });
}

fn set_body_byte(body: u8) {
    let state = MODULES.get();
    if body == Body::Fast as u8 && state.body == body {
        return;
    }
    state.body = body;
    forget_unloaded();
    for module in modules() {
        // SAFETY: the module is loaded, and gave these addresses for its variables.
        unsafe {
            module.registration.mark_base.write_volatile(module.mark_base());
            module.registration.body.write_volatile(body);
        }
    }
}

/// The edge whose counter is at `address`.
#[inline]
pub fn edge_at(address: usize) -> Option<u32> {
    let module = modules().find(|module| module.counters().contains(&address))?;
    Some(module.first_edge? + (address - module.counters().start) as u32)
}

/// Calls `visit` with the first edge and the counters of each placed module, in whole blocks of
/// `block` bytes.
#[inline]
pub fn each_counter_array(block: usize, mut visit: impl FnMut(usize, &mut [u8])) {
    let state = MODULES.get();
    for placed in listed(&shared().placed) {
        let (first, length) = (placed.first_edge as usize, (placed.edges as usize).next_multiple_of(block));
        if first + length > MAX_EDGES {
            continue;
        }
        // Some processors' caches are slow to see one page at two addresses, so a lone module,
        // which cannot have been closed, is read where the program writes it.
        let own = state.all[0]
            .filter(|module| state.count == 1 && module.is_shared && module.first_edge == Some(placed.first_edge));
        match own.filter(|module| module.counters().len() == placed.edges as usize) {
            Some(module) => {
                // SAFETY: the counters own their pages, so rounding up stays inside the mapping.
                visit(first, unsafe { slice::from_raw_parts_mut(module.registration.counters_start, length) })
            }
            None => visit(first, &mut shared().counters.0[first..first + length]),
        }
    }
}
