//! Gives each job cores of its own.

use anyhow::{Context, Result, ensure};
use std::{io, mem};

/// At most `jobs` sets of `each` cores, from those that this process may use.
pub(crate) fn divide(each: usize, jobs: usize) -> Result<Vec<Vec<usize>>> {
    // SAFETY: all zeros are an empty set, the size is the set's own, and each index is below that of its last core.
    let allowed: Vec<usize> = unsafe {
        let mut set: libc::cpu_set_t = mem::zeroed();
        libc::sched_getaffinity(0, size_of_val(&set), &mut set);
        (0..libc::CPU_SETSIZE as usize).filter(|&core| libc::CPU_ISSET(core, &set)).collect()
    };
    ensure!(allowed.len() >= each, "a run needs {each} cores, and this process may use {}", allowed.len());
    Ok(allowed.chunks_exact(each).take(jobs).map(Vec::from).collect())
}

/// Confines this thread, and all that it starts from now on, to one of the sets of [`divide`].
pub(crate) fn pin(cores: &[usize]) -> Result<()> {
    // SAFETY: all zeros are an empty set, the size is the set's own, and the cores were read from such a set.
    let result = unsafe {
        let mut set: libc::cpu_set_t = mem::zeroed();
        cores.iter().for_each(|&core| libc::CPU_SET(core, &mut set));
        libc::sched_setaffinity(0, size_of_val(&set), &set)
    };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()).context("cannot pin a run to its cores") }
}
