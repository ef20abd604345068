//! Lists a program's merged regions, and why each qualified.

use crate::{
    flags::TargetCommand,
    terminal::{self, safe},
};
use serde::Serialize;
use std::time::Instant;
use unmaze_abi::table::Merged;
use unmaze_program::{Program, Site};
use unmaze_runner::{Runner, Stop};

/// Its fields are in the order that the list is sorted by.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct Region {
    file: String,
    /// 0 if it is unknown.
    line: u32,
    column: u32,
    function: String,
    site: String,
    kind: &'static str,
    exits: u32,
    values: u32,
    stores: u32,
    reason: String,
}

impl Region {
    fn at(site: Site) -> Option<Self> {
        let (kind, exits, values, stores, reason) = match site.record().merged? {
            Merged::Arms { values, stores } => {
                ("arms", 1, values, stores, "its arms meet again, and all of them can run early".into())
            }
            Merged::Melded { values, stores, pairs } => {
                let reason = format!("its two arms are alike, and share {}", counted(pairs, "instruction"));
                ("melded", 1, values, stores, reason)
            }
            Merged::Exits { values, stores, exits } => {
                let reason = format!("some of its arms meet again, and all can run early up to {exits} exits");
                ("exits", exits, values, stores, reason)
            }
            Merged::Loop { values, stores } => {
                ("loop", 1, values, stores, "its results are polynomials in the number of rounds".into())
            }
            Merged::AffineLoop { values, stores, exits, coupled } => {
                let results = match coupled {
                    0 => "its results are polynomials in the number of rounds".into(),
                    _ => format!("each round is one affine map of {}", counted(coupled, "variable")),
                };
                let breaks =
                    if exits > 1 { format!(", and each of its {exits} exits has a known round") } else { "".into() };
                ("loop", exits, values, stores, results + &breaks)
            }
            Merged::Within { .. } => return None,
        };
        let place = site.location().map(|place| (place.file.into(), place.line, place.column));
        let (file, line, column) = place.unwrap_or_default();
        let (function, site) = (site.function().name(), site.stable_name());
        Some(Self { file, line, column, function, site, kind, exits, values, stores, reason })
    }
}

fn counted(count: u32, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The program is started, since only that shows which libraries it loads.
pub fn list(command: &TargetCommand, deadline: Option<Instant>, as_json: bool) -> anyhow::Result<()> {
    let target = command.target()?;
    let program = Program::open(target.program())?;
    for module in Runner::start(&target, Stop::new(deadline))?.target().modules() {
        program.add_module(&module.path, module.first_edge, module.edges)?;
    }
    let mut regions: Vec<Region> = program.regions().filter_map(Region::at).collect();
    regions.sort();
    if as_json {
        terminal::print_json(&serde_json::json!({ "regions": regions }))?;
        return Ok(());
    }
    for Region { file, line, column, function, kind, values, stores, reason, .. } in &regions {
        let place = if *line == 0 { "no line".into() } else { format!("{file}:{line}:{column}") };
        let (values, stores) = (counted(*values, "value"), counted(*stores, "store"));
        say!("{}: {kind} in {}: {reason}; {values}, {stores}", safe(&place), safe(function));
    }
    say!("{} can be merged.", counted(regions.len() as u32, "region"));
    Ok(())
}
