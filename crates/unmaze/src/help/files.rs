//! Writes man pages, completions and the reference where a system looks for them.

use super::{command, reference};
use anyhow::Context;
use clap::{Command, CommandFactory};
use clap_complete::Shell;
use std::{fs, path::Path};

const COMPLETIONS: [(Shell, &str); 3] = [
    (Shell::Bash, "bash-completion/completions/unmaze"),
    (Shell::Zsh, "zsh/site-functions/_unmaze"),
    (Shell::Fish, "fish/vendor_completions.d/unmaze.fish"),
];

/// `share` is a folder such as `/usr/share`.
pub fn write_files(share: &Path) -> anyhow::Result<()> {
    let write = |name: &str, content: &[u8]| {
        let path = share.join(name);
        let written = fs::create_dir_all(path.parent().unwrap_or(share)).and_then(|()| fs::write(&path, content));
        written.with_context(|| format!("cannot write {}", path.display()))
    };
    for (shell, name) in COMPLETIONS {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut command(), "unmaze", &mut script);
        write(name, &script)?;
    }
    let pages: Vec<_> = [command(), crate::cargo::CommandLine::command()].into_iter().flat_map(with_parts).collect();
    for page in &pages {
        let source = concat!("unmaze ", env!("CARGO_PKG_VERSION"));
        let (manual, mut text) = (clap_mangen::Man::new(page.clone()).source(source), Vec::new());
        manual.render(&mut text)?;
        write(&format!("man/man1/{}", manual.get_filename()), &text)?;
    }
    write("doc/unmaze/docs/reference.md", reference::markdown(&pages).as_bytes())
}

/// A command, and then each of its own.
fn with_parts(command: Command) -> Vec<Command> {
    let mut command = command.disable_help_subcommand(true);
    command.build();
    let parts: Vec<_> = command.get_subcommands().filter(|part| !part.is_hide_set()).cloned().collect();
    [command].into_iter().chain(parts).collect()
}
