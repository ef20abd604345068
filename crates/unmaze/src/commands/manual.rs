//! `unmaze manual`: writes the man pages, the shells' completions and the reference.

use crate::{Status, help};
use std::path::PathBuf;

/// Write man pages, and completions for bash, zsh and fish
#[derive(clap::Args)]
pub struct Arguments {
    /// The folder for them, such as ~/.local/share
    #[arg(short, value_name = "DIR")]
    out: PathBuf,
}

pub fn run(arguments: Arguments) -> anyhow::Result<Status> {
    help::write_files(&arguments.out).map(|()| Status::Clean)
}
