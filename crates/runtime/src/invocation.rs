//! Calls `main` with the arguments and the environment of a test case, in a child of the server.

use crate::{
    models,
    shared::{self, shared},
    sys,
    trace::input,
};
use core::{
    ffi::{CStr, c_char, c_int, c_void},
    ptr,
};
use unmaze_abi::{
    control::{Entry, MAX_BATCH_INPUTS, RequestFlags, SERVE_VARIABLE},
    invocation::{INPUT_PATH, MAX_INVOCATION_BYTES, MAX_WORDS, Place, records},
};

type Text = *const c_char;
type Main = unsafe extern "C" fn(c_int, *const Text, *const Text) -> c_int;

unsafe extern "C" {
    static mut environ: *const Text;
    fn __libc_start_main(
        main: Main,
        count: c_int,
        arguments: *const Text,
        constructors: extern "C" fn(),
        destructors: *const c_void,
        loaders_destructors: *const c_void,
        stack_end: *const c_void,
    ) -> !;
}

/// The path that inputs are written to. Ask before the server starts, which hides it.
pub fn input_path() -> Text {
    c!(libc::getenv(SERVE_VARIABLE.as_ptr()))
}

/// Returns if this process has no invocation. `given` is the list that the kernel gave the server.
pub fn enter(given: *const Text, input_path: Text) {
    if !shared::is_attached() || shared().request.flags & RequestFlags::INVOKE == 0 {
        return;
    }
    let (words, main) = (own_words(), weak_symbol!("main"));
    if shared().request.flags & RequestFlags::FOLLOW_INVOCATION != 0 {
        follow(words);
    }
    if !words.is_empty() && !main.is_null() {
        let (count, arguments) = lay_out(words, given, input_path);
        // SAFETY: it is the program's `main`.
        start(unsafe { core::mem::transmute::<*const (), Main>(main) }, count, arguments);
    }
}

/// A copy of the running entry's records. The program may write to its arguments, and the next entry may share them.
fn own_words() -> &'static [u8] {
    let memory = shared();
    let Entry { offset, length } = memory.invocations.spans[memory.progress.current as usize % MAX_BATCH_INPUTS];
    let sent = memory.invocations.bytes.get(offset as usize..offset as usize + length as usize).unwrap_or(&[]);
    let words = &mut sys::zeroed::<u8>(MAX_INVOCATION_BYTES)[..sent.len().min(MAX_INVOCATION_BYTES)];
    words.copy_from_slice(&sent[..words.len()]);
    words
}

/// The running entry's, if the request has invocations.
pub fn schedule() -> Option<&'static [u8]> {
    records(own_words()).find(|&(code, _)| code == Place::Schedule as u8).map(|(_, text)| text)
}

/// Makes the records the input of this trace, in the file's place.
fn follow(words: &[u8]) {
    shared().input_bytes[..words.len()].copy_from_slice(words);
    input::begin(words.len(), None);
    for (code, text) in records(words).filter(|&(code, _)| code != Place::Schedule as u8) {
        let name_bytes = if code == Place::Environment as u8 { name_of(text).len() + 1 } else { 0 };
        let value = text.get(name_bytes..).unwrap_or(&text[..0]);
        let address = value.as_ptr() as usize;
        input::label_memory(address, (address - words.as_ptr() as usize) as u64, value.len());
    }
    models::options::register();
}

fn name_of(variable: &[u8]) -> &[u8] {
    variable.split(|&byte| byte == b'=').next().unwrap_or(variable)
}

/// The items of a list that a null pointer ends.
pub fn items(list: *const Text) -> impl Iterator<Item = Text> {
    // SAFETY: the list is read no further than its end.
    (0..).map_while(move |index| (!list.is_null()).then(|| unsafe { *list.add(index) }).filter(|item| !item.is_null()))
}

/// Makes the list of arguments, and behind it the environment, as the kernel does.
fn lay_out(words: &[u8], given: *const Text, input_path: Text) -> (c_int, *const Text) {
    let at = |place: Place| {
        records(words).take(MAX_WORDS).filter(move |&(code, _)| code == place as u8).map(|(_, text)| text)
    };
    let pointer = |text: &[u8]| if text == INPUT_PATH { input_path } else { text.as_ptr().cast() };
    let arguments = || {
        let (name, fixed) = (items(given).take(1), items(given).skip(1));
        name.chain(at(Place::Before).map(pointer)).chain(fixed).chain(at(Place::After).map(pointer))
    };
    let is_kept = |variable: &Text| {
        at(Place::Environment).all(|varied| name_of(varied) != name_of(c!(CStr::from_ptr(*variable)).to_bytes()))
    };
    // SAFETY: a child has one thread.
    let inherited = unsafe { environ };
    let environment = at(Place::Environment).map(pointer).chain(items(inherited).filter(is_kept));
    let (count, list) =
        (arguments().count(), sys::zeroed::<Text>(items(given).count() + items(inherited).count() + MAX_WORDS + 2));
    list.iter_mut().zip(arguments().chain([ptr::null()]).chain(environment)).for_each(|(slot, item)| *slot = item);
    // SAFETY: as above, and the list is never freed.
    unsafe { environ = list.as_ptr().add(count + 1) };
    (count as c_int, list.as_ptr())
}

/// The C library has its count of arguments where a constructor cannot change it, so we never return to it.
fn start(main: Main, count: c_int, arguments: *const Text) -> ! {
    extern "C" fn have_run() {}
    let none = ptr::null();
    // Only the library can call `main` so that `pthread_exit` works in it. A static one would also set itself up again.
    if c!(libc::getauxval(libc::AT_BASE)) != 0 {
        c!(__libc_start_main(main, count, arguments, have_run, none, none, none));
    }
    c!(libc::exit(main(count, arguments, environ)))
}
