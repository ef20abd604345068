//! The list of commands.
//!
//! A command is a module with a `clap::Args` struct named `Arguments`, whose doc comment is its
//! help, and a `pub fn run(arguments: Arguments) -> anyhow::Result<Status>`.

mod bench;
mod doctor;
pub mod explore;
mod fuzz;
mod grammar;
mod harnesses;
mod lower;
mod manual;
mod minimize;
mod oss_fuzz;
mod policy;
mod query;
mod replay;
mod report;
mod solve;
mod status;
mod trace;
mod triage;
mod why;

use crate::{Status, compile};
use std::ffi::OsString;
use unmaze_toolchain::Language;

#[derive(clap::Args)]
pub struct ClangArguments {
    /// Any of clang's arguments
    #[arg(allow_hyphen_values = true, value_name = "ARGS")]
    words: Vec<OsString>,
}

macro_rules! commands {
    ($($variant:ident => $module:ident,)*) => {
        #[derive(clap::Subcommand)]
        pub enum Command {
            /// Compile and link C as clang does, instrumenting it
            Cc(ClangArguments),
            /// Compile and link C++ as clang++ does, instrumenting it
            #[command(name = "c++")]
            Cxx(ClangArguments),
            #[command(name = unmaze_planner::WORKER_COMMAND, hide = true)]
            PlanWorker { folder: std::path::PathBuf },
            #[command(name = unmaze_judge::HOST_COMMAND, hide = true)]
            ParserHost { library: std::path::PathBuf },
            $($variant(Box<$module::Arguments>),)*
        }

        impl Command {
            pub fn run(self) -> anyhow::Result<Status> {
                match self {
                    Self::Cc(given) => compile::run(Language::C, &given.words),
                    Self::Cxx(given) => compile::run(Language::Cxx, &given.words),
                    Self::PlanWorker { folder } => crate::planning::work(folder),
                    Self::ParserHost { library } => Ok(unmaze_judge::serve(&library).map(|()| Status::Clean)?),
                    $(Self::$variant(arguments) => $module::run(*arguments),)*
                }
            }
        }
    };
}

// In the order of `unmaze --help`.
commands! {
    Fuzz => fuzz,
    Explore => explore,
    Solve => solve,
    Trace => trace,
    Replay => replay,
    Minimize => minimize,
    Triage => triage,
    Status => status,
    Why => why,
    Report => report,
    Grammar => grammar,
    Query => query,
    Lower => lower,
    Bench => bench,
    OssFuzz => oss_fuzz,
    Doctor => doctor,
    Manual => manual,
}
