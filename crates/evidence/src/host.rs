//! What the command that conducts an experiment lends to it.

use std::{path::PathBuf, time::Instant};

pub struct Host<'a> {
    /// The executable that `{unmaze}` stands for.
    pub unmaze: PathBuf,
    /// The arguments that make that executable call [`crate::keep`] on the words after them.
    pub keeper_arguments: &'a [&'a str],
    /// Changes whenever `unmaze cc` would build another program from the same source.
    pub compiler_identity: String,
    /// The folder that keeps builds from one experiment to the next.
    pub build_cache: PathBuf,
    /// The most runs at once.
    pub jobs: usize,
    /// No run starts that would end later.
    pub deadline: Option<Instant>,
    pub is_stopped: &'a (dyn Fn() -> bool + Sync),
    /// Takes a line of progress, which may hold foreign text.
    pub tell: &'a (dyn Fn(&str) + Sync),
}
