//! Carries a cluster's packets over Open MPI, and finds a rank's share of its machine.
//!
//! MPI lives in a process of its own, the [`relay`], to which each rank has a [`Link`]. So its signal handlers, memory
//! hooks and threads never meet a process that forks targets. The relay loads the library when it starts, so one build
//! serves machines with and without MPI.

mod frame;
mod library;
mod link;
pub mod machine;
pub mod relay;

pub use link::{Link, MAX_GATHERED_BYTES, Port};

use std::{io, path::PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum MpiError {
    #[error("--mpi needs the program {0}, which cannot be started: {1}; `make install` puts it beside unmaze")]
    NoRelay(PathBuf, io::Error),
    #[error("{0} is of another version than unmaze; install both again")]
    OtherRelay(PathBuf),
    #[error(
        "--mpi needs Open MPI, which cannot be loaded: {0}; install it (on Debian: apt-get install openmpi-bin), or set \
         UNMAZE_LIBMPI to the path of its libmpi.so"
    )]
    NoLibrary(String),
    #[error("the link to MPI has broken")]
    Broken,
}
