//! The command line as its readers see it: help on a screen, man pages, completions and the reference.

mod files;
mod reference;

pub use files::write_files;

use clap::{Arg, ArgAction, Command};

/// The flags of `fuzz` by heading: those that `--help` describes, and those that it only names.
const FUZZ_HEADINGS: [(&str, &[&str], &[&str]); 7] = [
    ("Inputs", &["seeds", "out", "dictionaries", "max_len", "vary"], &["grammar", "parser", "harnesses"]),
    ("When to stop", &["time", "runs", "stop_on_crash"], &["stop_on_reach", "max_disk"]),
    ("Each execution", &["timeout", "memory"], &["isolate", "confine"]),
    (
        "The search",
        &["reach", "with", "without", "list", "seed", "plan"],
        &["reach_diff", "profile", "prior", "dump_queries"],
    ),
    ("Cores and machines", &["jobs", "mpi", "sync"], &["snapshot", "engine"]),
    ("Results", &["json"], &["also", "fail_on", "known", "baseline", "min_edges"]),
    (
        "Planners",
        &[],
        &["plan_env", "planner_command", "planner_url", "planner_model", "planner_tokens", "planner_timeout"],
    ),
];
const SCREEN_COLUMNS: usize = 100;

/// All of `unmaze`.
pub fn command() -> Command {
    let command = <crate::CommandLine as clap::CommandFactory>::command();
    command.mut_subcommands(|command| if command.get_name() == "fuzz" { arranged(command) } else { command })
}

/// `--help` keeps to a screen, and `unmaze help fuzz` has everything.
fn arranged(mut fuzz: Command) -> Command {
    let (mut named, mut order) = (Vec::new(), 0..);
    for (heading, common, rare) in FUZZ_HEADINGS {
        for (id, place) in common.iter().chain(rare).zip(&mut order) {
            fuzz = fuzz.mut_arg(id, |flag| {
                named.extend(flag.get_long().filter(|_| rare.contains(id)).map(|name| format!("--{name}")));
                flag.help_heading(heading).display_order(place).hide_short_help(rare.contains(id))
            });
        }
    }
    let help = Arg::new("help").short('h').long("help").action(ArgAction::HelpShort).hide(true);
    let more = format!("`unmaze help fuzz` also describes:{}", filled(&named));
    fuzz.disable_help_flag(true).arg(help).after_help(more).after_long_help("")
}

/// The words on indented lines that fit the screen.
fn filled(words: &[String]) -> String {
    let (mut text, mut column) = (String::new(), SCREEN_COLUMNS);
    for word in words {
        if column + 1 + word.len() > SCREEN_COLUMNS {
            text.push_str("\n ");
            column = 1;
        }
        text.extend([" ", word]);
        column += 1 + word.len();
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_help_of_fuzz_fits_a_screen_and_names_every_flag() {
        let mut all = command();
        all.build();
        let fuzz = all.find_subcommand_mut("fuzz").unwrap();
        let help = fuzz.render_help().to_string();
        assert!(help.lines().count() <= 50 && help.lines().all(|line| line.len() <= SCREEN_COLUMNS), "{help}");
        for flag in fuzz.get_arguments().filter(|flag| !flag.is_positional() && !flag.is_hide_set()) {
            let is_placed = FUZZ_HEADINGS.iter().any(|(heading, ..)| flag.get_help_heading() == Some(heading));
            assert!(is_placed && flag.get_long().is_none_or(|name| help.contains(name)), "{flag}");
        }
    }
}
