//! The list of commands.
//!
//! A command is a module with a `clap::Args` struct named `Arguments`, whose doc comment is its
//! help, and a `pub fn run(arguments: Arguments) -> anyhow::Result<Status>`.

use crate::Status;

macro_rules! commands {
    ($($variant:ident => $module:ident,)*) => {
        #[derive(clap::Subcommand)]
        pub enum Command {
            $($variant(Box<$module::Arguments>),)*
        }

        impl Command {
            pub fn run(self) -> anyhow::Result<Status> {
                match self {
                    $(Self::$variant(arguments) => $module::run(*arguments),)*
                }
            }
        }
    };
}

// In the order of `unmaze --help`.
commands! {
    // Variant => module,
}
