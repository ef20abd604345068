//! The libFuzzer interface: starts a harness, and runs files through it when there is no host.

use crate::{kernel, sanitizers, server, sys};
use core::ffi::{CStr, c_char, c_int};

pub type TestOne = unsafe extern "C" fn(*const u8, usize) -> c_int;
type Initialize = unsafe extern "C" fn(*mut c_int, *mut *mut *mut c_char) -> c_int;

/// Gives `test_one` a copy of `input` in a block of just its size, so that a sanitizer sees reads
/// past its end. `prepare` sees the copy first. Returns whether the input may be kept.
#[inline]
pub fn run_one(test_one: TestOne, input: &[u8], prepare: impl FnOnce(*const u8)) -> bool {
    let copy: *mut u8 = c!(libc::malloc(input.len())).cast();
    if copy.is_null() && !input.is_empty() {
        c!(libc::abort());
    }
    c!(libc::memcpy(copy.cast(), input.as_ptr().cast(), input.len()));
    sanitizers::mark_initialised(copy, input.len());
    sanitizers::unchecked(|| prepare(copy));
    let verdict = c!(test_one(copy, input.len()));
    c!(libc::free(copy.cast()));
    verdict != -1
}

#[unsafe(no_mangle)]
extern "C" fn __unmaze_run_driver(count: &mut c_int, arguments: &mut *mut *mut c_char, test_one: TestOne) -> c_int {
    let initialize = weak_symbol!("LLVMFuzzerInitialize");
    // SAFETY: the symbol is absent, or the function that libFuzzer's interface describes.
    if let Some(initialize) = unsafe { core::mem::transmute::<*const (), Option<Initialize>>(initialize) } {
        c!(initialize(count, arguments));
    }
    // SAFETY: these are `main`'s arguments.
    let words = (1..*count as usize).map(|index| unsafe { CStr::from_ptr(*arguments.add(index)) });
    let paths = words.filter(|word| !word.to_bytes().starts_with(b"-"));
    paths.clone().take(1).for_each(server::guest::read_from);
    sanitizers::unchecked(|| server::serve(Some(test_one)));

    let count = paths.clone().count();
    if count == 0 {
        sys::report(format_args!(
            "This is a fuzzing harness. Give it files to run, or fuzz it: unmaze fuzz -o OUT -- PROGRAM"
        ));
        return 2;
    }
    c_int::from(sanitizers::unchecked(|| paths.filter(|path| !run_path(test_one, path, count > 1)).count()) > 0)
}

/// Runs a file, or each file under a folder. Returns whether all could be read.
fn run_path(test_one: TestOne, path: &CStr, is_one_of_many: bool) -> bool {
    let folder = c!(libc::opendir(path.as_ptr()));
    if folder.is_null() {
        // Otherwise nothing would tell which of them has crashed.
        if is_one_of_many {
            sys::report(format_args!("Running: {}", path.to_bytes().escape_ascii()));
        }
        return run_file(test_one, path);
    }
    let mut all_read = true;
    while let Some(entry) = c!(libc::readdir(folder).as_ref()) {
        let name = c!(CStr::from_ptr(entry.d_name.as_ptr())).to_bytes();
        if !name.starts_with(b".") {
            let mut inner = sys::Text::<{ libc::PATH_MAX as usize }>::new();
            [path.to_bytes(), b"/", name].iter().for_each(|part| inner.push(part));
            all_read &= run_path(test_one, inner.as_c_str(), true);
        }
    }
    c!(libc::closedir(folder));
    all_read
}

fn run_file(test_one: TestOne, path: &CStr) -> bool {
    let file = c!(kernel::open(path.as_ptr(), libc::O_RDONLY | libc::O_CLOEXEC, 0));
    let (mut buffer, mut length, mut capacity) = (core::ptr::null_mut::<u8>(), 0, 0);
    let outcome = loop {
        if length == capacity {
            capacity = 2 * capacity + 4096;
            buffer = c!(libc::realloc(buffer.cast(), capacity)).cast();
        }
        if file < 0 || buffer.is_null() {
            break -1;
        }
        match c!(kernel::read(file, buffer.add(length).cast(), capacity - length)) {
            got @ 1.. => length += got as usize,
            end => break end,
        }
    };
    if outcome < 0 {
        c!(libc::perror(path.as_ptr()));
    }
    c!(kernel::close(file));
    if outcome == 0 {
        sanitizers::checked(|| run_one(test_one, c!(core::slice::from_raw_parts(buffer, length)), |_| {}));
    }
    c!(libc::free(buffer.cast()));
    outcome == 0
}

/// What custom mutators call for one ordinary change: to the `size` bytes at `data`, which has room
/// for `max_size`. Returns the new size.
#[unsafe(export_name = "LLVMFuzzerMutate")]
extern "C" fn mutate(data: *mut u8, size: usize, max_size: usize) -> usize {
    const MOST_MOVED: usize = 16;
    static CALLS: sys::ProcessWide<u64> = sys::ProcessWide::new(0);
    if max_size == 0 {
        return 0;
    }
    // SAFETY: libFuzzer's interface gives that much room.
    let (bytes, size) = (unsafe { core::slice::from_raw_parts_mut(data, max_size) }, size.min(max_size));
    let below = |bound: usize| {
        *CALLS.get() += 1;
        let spread = u128::from(CALLS.get().wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let mixed = spread * (spread ^ 0xd6e8_feb8_6659_fd93);
        (mixed ^ mixed >> 64) as usize % bound
    };
    let at = below(size.max(1));
    match if size == 0 { 0 } else { below(4) } {
        0 if size < max_size => {
            let count = 1 + below(MOST_MOVED.min(max_size - size));
            bytes.copy_within(at..size, at + count);
            bytes[at..at + count].fill_with(|| below(256) as u8);
            return size + count;
        }
        1 if size > 1 => {
            let count = 1 + below(MOST_MOVED.min(size - at).min(size - 1));
            bytes.copy_within(at + count..size, at);
            return size - count;
        }
        2 => bytes[at] ^= 1 << below(8),
        _ => bytes[at] ^= 1 + below(255) as u8,
    }
    size
}
