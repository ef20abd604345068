//! The few calls of Open MPI that the relay makes, none of which waits. An error in any ends the job, as is MPI's default.
//!
//! Open MPI 3, 4 and 5 have one binary interface, in which a handle is the address of a symbol.

use std::{
    ffi::{CStr, CString, c_char, c_int, c_void},
    os::unix::ffi::OsStringExt,
    ptr,
};

const NAME: &CStr = c"libmpi.so.40";
const ANY_SOURCE: c_int = -1;
const TAG: c_int = 0;

type Handle = *mut c_void;

#[derive(Default)]
#[repr(C)]
struct Status {
    source: c_int,
    tag: c_int,
    error: c_int,
    /// More room than the library's own fields take.
    private: [u64; 4],
}

macro_rules! functions {
    ($($field:ident = $name:literal ($($argument:ty),*);)*) => {
        struct Functions {
            $($field: unsafe extern "C" fn($($argument),*) -> c_int,)*
        }

        impl Functions {
            fn find(symbol: impl Fn(&CStr) -> Result<Handle, String>) -> Result<Self, String> {
                // SAFETY: each has the signature that the MPI standard gives it, with Open MPI's handles.
                unsafe {
                    Ok(Self {
                        $($field: std::mem::transmute::<Handle, unsafe extern "C" fn($($argument),*) -> c_int>(symbol($name)?),)*
                    })
                }
            }
        }
    };
}

functions! {
    init = c"MPI_Init" (*mut c_int, *mut *mut *mut c_char);
    finalize = c"MPI_Finalize" ();
    abort = c"MPI_Abort" (Handle, c_int);
    rank = c"MPI_Comm_rank" (Handle, *mut c_int);
    size = c"MPI_Comm_size" (Handle, *mut c_int);
    send = c"MPI_Isend" (*const u8, c_int, Handle, c_int, c_int, Handle, *mut Handle);
    probe = c"MPI_Iprobe" (c_int, c_int, Handle, *mut c_int, *mut Status);
    count = c"MPI_Get_count" (*const Status, Handle, *mut c_int);
    receive = c"MPI_Irecv" (*mut u8, c_int, Handle, c_int, c_int, Handle, *mut Handle);
    gather = c"MPI_Iallgather" (*const u8, c_int, Handle, *mut u8, c_int, Handle, Handle, *mut Handle);
    test = c"MPI_Test" (*mut Handle, *mut c_int, *mut Status);
}

/// A call that is under way, with the memory that MPI uses until it is done.
pub(crate) struct Request {
    /// None once it is done.
    handle: Option<Handle>,
    buffers: [Vec<u8>; 2],
}

impl Drop for Request {
    fn drop(&mut self) {
        if self.handle.is_some() {
            std::mem::forget(std::mem::take(&mut self.buffers));
        }
    }
}

/// MPI, started. It stays on the thread that started it.
pub(crate) struct Mpi {
    functions: Functions,
    world: Handle,
    byte: Handle,
    pub rank: u32,
    pub ranks: u32,
}

fn loader_error() -> String {
    // SAFETY: the result is null or a string, which is copied before the next call of the loader.
    unsafe { libc::dlerror().as_ref().map(|text| CStr::from_ptr(text).to_string_lossy().into()).unwrap_or_default() }
}

impl Mpi {
    /// Call it once. It returns when all ranks have.
    pub fn start() -> Result<Self, String> {
        let chosen = std::env::var_os("UNMAZE_LIBMPI").and_then(|path| CString::new(path.into_vec()).ok());
        // SAFETY: the name is a string. The library's plugins need its symbols, so they are global.
        let library =
            unsafe { libc::dlopen(chosen.as_deref().unwrap_or(NAME).as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL) };
        if library.is_null() {
            return Err(loader_error());
        }
        let symbol = |name: &CStr| {
            // SAFETY: the library is open, and is never closed.
            Some(unsafe { libc::dlsym(library, name.as_ptr()) }).filter(|it| !it.is_null()).ok_or_else(loader_error)
        };
        let (world, byte) = (symbol(c"ompi_mpi_comm_world")?, symbol(c"ompi_mpi_byte")?);
        let (functions, mut rank, mut ranks) = (Functions::find(symbol)?, 0, 0);
        // SAFETY: MPI takes null for the command line, and writes one integer through each other pointer.
        unsafe {
            (functions.init)(ptr::null_mut(), ptr::null_mut());
            (functions.rank)(world, &mut rank);
            (functions.size)(world, &mut ranks);
        }
        Ok(Self { functions, world, byte, rank: rank as u32, ranks: ranks as u32 })
    }

    /// `bytes` must be fewer than 2 GiB.
    pub fn send(&self, to: u32, bytes: Vec<u8>) -> Request {
        let (mut handle, count) = (ptr::null_mut(), bytes.len() as c_int);
        // SAFETY: the request keeps the bytes until it is done.
        unsafe { (self.functions.send)(bytes.as_ptr(), count, self.byte, to as c_int, TAG, self.world, &mut handle) };
        Request { handle: Some(handle), buffers: [Vec::new(), bytes] }
    }

    /// Begins to receive the next packet, if one has been announced, and tells its sender.
    pub fn receive(&self) -> Option<(u32, Request)> {
        let (mut is_there, mut status, mut count, mut handle) = (0, Status::default(), 0, ptr::null_mut());
        // SAFETY: the pointers are to locals. Packets of one sender keep their order, so the one that is received is the
        // one that was measured, and the request keeps its room until it is done.
        unsafe {
            (self.functions.probe)(ANY_SOURCE, TAG, self.world, &mut is_there, &mut status);
            if is_there == 0 {
                return None;
            }
            (self.functions.count)(&status, self.byte, &mut count);
            let mut bytes = vec![0; count as usize];
            (self.functions.receive)(bytes.as_mut_ptr(), count, self.byte, status.source, TAG, self.world, &mut handle);
            Some((status.source as u32, Request { handle: Some(handle), buffers: [bytes, Vec::new()] }))
        }
    }

    /// Begins to collect a part from each rank. All must give the same number of bytes.
    pub fn gather(&self, part: Vec<u8>) -> Request {
        let (mut all, count, mut handle) =
            (vec![0; part.len() * self.ranks as usize], part.len() as c_int, ptr::null_mut());
        // SAFETY: there is room for each rank's part, and the request keeps both buffers until it is done.
        unsafe {
            (self.functions.gather)(
                part.as_ptr(),
                count,
                self.byte,
                all.as_mut_ptr(),
                count,
                self.byte,
                self.world,
                &mut handle,
            )
        };
        Request { handle: Some(handle), buffers: [all, part] }
    }

    /// What a request has received, once it is done.
    pub fn result(&self, request: &mut Request) -> Option<Vec<u8>> {
        let mut is_done = 0;
        // SAFETY: the handle is that of a request that is under way.
        unsafe { (self.functions.test)(request.handle.as_mut()?, &mut is_done, &mut Status::default()) };
        request.handle.take_if(|_| is_done != 0).map(|_| std::mem::take(&mut request.buffers[0]))
    }

    /// Returns when all ranks have called it.
    pub fn finish(self) {
        // SAFETY: MPI has been started, and is not used again.
        unsafe { (self.functions.finalize)() };
    }

    /// Ends all ranks.
    pub fn abort(self, status: u32) {
        // SAFETY: as above.
        unsafe { (self.functions.abort)(self.world, status as c_int) };
    }
}
