//! Every command and flag, as one page of Markdown.

use clap::{Arg, Command};
use std::fmt::Write;

const TOP: &str = "# Commands and flags\n\n\
                   `unmaze manual` writes this page from the command line's own definitions. [Techniques](techniques.md) has \
                   the names for `--with` and `--without`.\n";

pub fn markdown(commands: &[Command]) -> String {
    let mut page = String::from(TOP);
    for command in commands {
        let name = command.get_bin_name().unwrap_or(command.get_name());
        let about = command.get_about().map(ToString::to_string).unwrap_or_default();
        let usage = command.clone().render_usage().to_string();
        let usage: Vec<_> = usage.trim_start_matches("Usage:").lines().map(str::trim).collect();
        _ = write!(page, "\n## {name}\n\n{about}.\n\n```text\n{}\n```\n", usage.join("\n"));

        let is_listed = |flag: &&Arg| !flag.is_hide_set() && !["help", "version"].contains(&flag.get_id().as_str());
        let rows: String = command.get_arguments().filter(is_listed).map(row).collect();
        if !rows.is_empty() {
            _ = write!(page, "\n| Argument | Meaning |\n|---|---|\n{rows}");
        }
    }
    page
}

fn row(flag: &Arg) -> String {
    let short = flag.get_short().filter(|_| flag.get_long().is_some()).map(|letter| format!("-{letter}, "));
    let mut meaning = flag.get_help().map(ToString::to_string).unwrap_or_default();
    if flag.get_action().takes_values() {
        let choices: Vec<_> = flag.get_possible_values().iter().map(|it| format!("`{}`", it.get_name())).collect();
        meaning.extend((!choices.is_empty()).then(|| format!(" [one of {}]", choices.join(", "))));
        meaning.extend(flag.get_default_values().iter().map(|value| format!(" [default: {}]", value.display())));
    }
    let cell = |text: &str| text.trim().replace('|', "\\|");
    let spelling = flag.to_string().replace(['<', '>'], "");
    format!("| `{}{}` | {} |\n", short.unwrap_or_default(), cell(&spelling), cell(&meaning))
}
