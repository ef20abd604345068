//! A parser's process, which never outlives us.

use std::{
    io,
    os::unix::process::CommandExt,
    process::{Child, Command},
};

/// It leads a group of its own, and is killed when the calling thread ends.
pub fn spawn(command: &mut Command) -> io::Result<Child> {
    // SAFETY: the closure makes one system call, and touches no memory.
    unsafe {
        command.process_group(0).pre_exec(|| {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            Ok(())
        })
    }
    .spawn()
}

/// Ends a child that has not been reaped, with all that it has started.
pub fn end(child: &mut Child) {
    // SAFETY: the call touches no memory. Until the child is reaped, its id is still ours.
    unsafe { libc::kill(-(child.id() as i32), libc::SIGKILL) };
    _ = child.wait();
}
