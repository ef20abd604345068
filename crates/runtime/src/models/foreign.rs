//! Sends the calls of code that we did not compile to the models, in a traced child only.
//!
//! A library's entries in its global offset table are pointed at thunks. Where instrumented code or
//! the runtime takes a function's address from the same entry, that stays as it is: in the
//! executable, the stub that jumps through it is given another entry instead.

use crate::{
    kernel, modules,
    sys::{self, ProcessWide},
    trace::{
        elf::{self, Object},
        memory, objects,
    },
};
use unmaze_abi::{control::PAGE_BYTES, hooks::Signature};

const MAX_TARGETS: usize = 256;
const MAX_PATCHES: usize = 1 << 12;
const THUNK_BYTES: usize = 16;

/// What one thunk stands for. The thunks know this layout.
#[derive(Clone, Copy)]
#[repr(C)]
struct Target {
    function: usize,
    model: usize,
    /// The thunk's address, for a stub to jump through.
    thunk: usize,
    name_hash: u64,
}

/// Bytes to write, and the protection to put back afterwards.
#[derive(Clone, Copy)]
struct Patch {
    address: usize,
    value: u64,
    bytes: u8,
    access: i32,
}

struct State {
    is_offering: bool,
    targets: usize,
    patches: [Patch; MAX_PATCHES],
    patch_count: usize,
}

static TARGETS: ProcessWide<[Target; MAX_TARGETS]> =
    ProcessWide::new([Target { function: 0, model: 0, thunk: 0, name_hash: 0 }; MAX_TARGETS]);
static STATE: ProcessWide<State> = ProcessWide::new(State {
    is_offering: false,
    targets: 0,
    patches: [Patch { address: 0, value: 0, bytes: 0, access: 0 }; MAX_PATCHES],
    patch_count: 0,
});

/// One thunk for each target, [`THUNK_BYTES`] apart. They use only registers that no call passes anything in.
#[unsafe(naked)]
extern "C" fn thunks() {
    core::arch::naked_asm!(
        ".set .Lthunk, 0",
        ".rept {count}",
        "2: lea r11, [rip + {targets} + {size} * .Lthunk]",
        "jmp 3f",
        ".org 2b + {spacing}, 0xcc",
        ".set .Lthunk, .Lthunk + 1",
        ".endr",
        "3: mov r10, [r11]",
        "mov fs:[__unmaze.foreign_target@TPOFF], r10",
        "mov r10, [rsp]",
        "mov fs:[__unmaze.return_address@TPOFF], r10",
        "jmp [r11 + 8]",
        count = const MAX_TARGETS,
        size = const size_of::<Target>(),
        spacing = const THUNK_BYTES,
        targets = sym TARGETS,
    )
}

fn hash(name: &[u8]) -> u64 {
    name.iter().fold(0xcbf2_9ce4_8422_2325, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3))
}

/// Opens the models that `register` adds to foreign code.
pub fn offering(register: impl FnOnce()) {
    STATE.get().is_offering = true;
    register();
    STATE.get().is_offering = false;
}

pub fn offer(name: &str, function: usize, model: usize) {
    let state = STATE.get();
    if let Some(target) = TARGETS.get().get_mut(state.targets).filter(|_| state.is_offering) {
        let thunk = thunks as *const () as usize + THUNK_BYTES * state.targets;
        *target = Target { function, model, thunk, name_hash: hash(name.as_bytes()) };
        state.targets += 1;
    }
}

pub fn are_in_one_object(one: usize, other: usize) -> bool {
    let mut are_together = false;
    modules::each_object(|info, segments| {
        let object = Object::new(info, segments);
        are_together |= object.contains(one) && object.contains(other);
    });
    are_together
}

fn plan(object: &Object, address: usize, value: u64, bytes: usize) {
    let state = STATE.get();
    if let Some(patch) = state.patches.get_mut(state.patch_count) {
        *patch = Patch { address, value, bytes: bytes as u8, access: object.access_at(address) };
        state.patch_count += 1;
    }
}

/// The target that an object's import leads to, unless it has been bound to something else.
fn target_of(object: &Object, import: &elf::Import) -> Option<&'static Target> {
    let name_hash = hash(import.name);
    let target = TARGETS.get()[..STATE.get().targets].iter().find(|target| target.name_hash == name_hash)?;
    let bound = c!((import.slot as *const usize).read_volatile());
    // An entry that is bound lazily still points back into its own object.
    let is_unbound = import.is_only_called && object.contains(bound);
    // The function's address may be the object's own stub for it, which the model will call.
    (!object.contains(target.function) && (bound == target.function || is_unbound)).then_some(target)
}

fn survey_object(object: &Object, is_first_survey: bool) {
    let is_executable = object.contains(thunks as *const () as usize);
    // The C library and the loader call themselves on the way through the models.
    let is_system = [libc::dl_iterate_phdr as *const (), weak_symbol!("_r_debug")]
        .iter()
        .any(|&symbol| !is_executable && object.contains(symbol as usize));
    if is_system || (is_executable && !is_first_survey) {
        return;
    }
    let is_instrumented = object.is_instrumented();
    let mut shared_slots = [0; MAX_TARGETS];
    for import in object.imports() {
        let Some(target) = target_of(object, &import) else { continue };
        if import.is_only_called || !is_instrumented {
            plan(object, import.slot, target.thunk as u64, size_of::<usize>());
        } else {
            shared_slots[(target.thunk - thunks as *const () as usize) / THUNK_BYTES] = import.slot;
        }
    }
    if is_executable {
        object.each_stub(|displacement, slot| {
            let Some(index) = shared_slots.iter().position(|&shared| shared == slot) else { return };
            let entry = &raw const TARGETS.get()[index].thunk as usize;
            if let Ok(distance) = i32::try_from(entry.wrapping_sub(displacement + size_of::<i32>()) as isize) {
                plan(object, displacement, distance as u64, size_of::<i32>());
            }
        });
    }
}

fn survey_objects(is_first_survey: bool) {
    STATE.get().patch_count = 0;
    modules::each_object(|info, segments| survey_object(&Object::new(info, segments), is_first_survey));
    let state = STATE.get();
    state.patches[..state.patch_count].sort_unstable_by_key(|patch| patch.address);
}

/// In the server: finds what each child will have to change.
pub fn survey() {
    sys::keeping_errno(|| survey_objects(true));
}

/// Makes the changes that the last survey found. Where the system forbids one, those calls stay unseen.
pub fn redirect() {
    let state = STATE.get();
    for page in state.patches[..state.patch_count].chunk_by(|a, b| a.address / PAGE_BYTES == b.address / PAGE_BYTES) {
        let (start, access) = (page[0].address - page[0].address % PAGE_BYTES, page[0].access);
        let is_writable = access & libc::PROT_WRITE != 0;
        let change = |access| sys::keeping_errno(|| c!(kernel::mprotect(start as *mut _, PAGE_BYTES, access))) == 0;
        let protect = |access| is_writable || change(access);
        if protect(access | libc::PROT_WRITE) {
            for patch in page {
                if usize::from(patch.bytes) == size_of::<u64>() {
                    // In one piece, since another thread may be calling through it.
                    c!((patch.address as *mut u64).write_volatile(patch.value));
                } else {
                    memory::copy_values(patch.address, &raw const patch.value as usize, patch.bytes.into());
                }
            }
            protect(access);
        }
    }
}

/// After a call that had no model: if it loaded libraries, learns and redirects those too. A model of `dlopen`
/// would change what it does, since it searches by where it is called from.
#[inline]
pub fn note_return(identity: u64) {
    static IS_BUSY: sys::Guarded<()> = sys::Guarded::new(());
    const DLOPEN: Signature = Signature::new(&[64], &[64, 32]);
    if identity == DLOPEN.identity(weak_symbol!("dlopen") as u64) {
        IS_BUSY.with(|()| {
            sys::keeping_errno(objects::survey);
            survey_objects(false);
            redirect();
        });
    }
}
