//! The file through which a program with its own `main` gets each input.

use crate::{
    kernel,
    sys::{self, Text},
    trace::input::FileIdentity,
};
use core::ffi::CStr;
use unmaze_abi::control::{INPUT_FD, MAX_PATH_BYTES};

const MODE: libc::mode_t = 0o600;

#[derive(Clone)]
pub struct InputFile {
    path: Text<MAX_PATH_BYTES>,
    /// Made by the host for this file alone.
    folder: Text<MAX_PATH_BYTES>,
    identity: FileIdentity,
    /// Whether our standard input, which children inherit, is this file.
    is_stdin: bool,
}

fn checked(result: isize) -> Result<isize, i32> {
    if result < 0 { Err(sys::errno()) } else { Ok(result) }
}

impl InputFile {
    pub fn new(path: &CStr) -> Self {
        let mut this =
            Self { path: Text::new(), folder: Text::new(), identity: FileIdentity::default(), is_stdin: false };
        let bytes = path.to_bytes();
        this.path.push(bytes);
        this.folder.push(&bytes[..bytes.iter().rposition(|&byte| byte == b'/').unwrap_or(0)]);
        this
    }

    pub fn identity(&self) -> FileIdentity {
        self.identity
    }

    /// Makes the file hold just `input`, whatever the last child did to it.
    pub fn write(&mut self, input: &[u8], as_stdin: bool) -> Result<(), i32> {
        let mut status: libc::stat = sys::blank();
        let exists = c!(kernel::lstat(self.path.as_c_str().as_ptr(), &mut status)) == 0;
        if !exists || FileIdentity::of(&status) != self.identity || status.st_mode != libc::S_IFREG | MODE {
            status = self.create()?;
        }
        let mut written = 0;
        while written < input.len() {
            let rest = &input[written..];
            written +=
                checked(c!(kernel::pwrite(INPUT_FD, rest.as_ptr().cast(), rest.len(), written as i64)))? as usize;
        }
        if status.st_size > input.len() as i64 {
            checked(c!(kernel::ftruncate(INPUT_FD, input.len() as i64)) as isize)?;
        }
        if as_stdin && !self.is_stdin {
            self.open_as(0, libc::O_RDONLY)?;
            self.is_stdin = true;
        } else if as_stdin {
            c!(kernel::lseek(0, 0, libc::SEEK_SET));
        }
        Ok(())
    }

    /// Lets a child, which has given up the server's descriptors, write it too.
    pub fn reopen(&self) {
        // If the file is gone, the next write makes another.
        _ = self.open_as(INPUT_FD, libc::O_WRONLY);
    }

    fn create(&mut self) -> Result<libc::stat, i32> {
        c!(kernel::mkdir(self.folder.as_c_str().as_ptr(), 0o700));
        c!(kernel::unlink(self.path.as_c_str().as_ptr()));
        c!(kernel::rmdir(self.path.as_c_str().as_ptr()));
        self.open_as(INPUT_FD, libc::O_WRONLY | libc::O_CREAT | libc::O_EXCL)?;
        let mut status = sys::blank();
        c!(kernel::fchmod(INPUT_FD, MODE));
        c!(kernel::fstat(INPUT_FD, &mut status));
        (self.identity, self.is_stdin) = (FileIdentity::of(&status), false);
        Ok(status)
    }

    fn open_as(&self, descriptor: i32, flags: i32) -> Result<(), i32> {
        let opened = checked(c!(kernel::open(self.path.as_c_str().as_ptr(), flags, MODE)) as isize)? as i32;
        if opened != descriptor {
            c!(kernel::dup2(opened, descriptor));
            c!(kernel::close(opened));
        }
        Ok(())
    }

    /// The host would do this, but it may have been killed.
    pub fn remove(&self) {
        c!(kernel::unlink(self.path.as_c_str().as_ptr()));
        c!(kernel::rmdir(self.folder.as_c_str().as_ptr()));
    }
}
