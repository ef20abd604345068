//! Puts an open side into words, and gives edges the names under which they are stored.

use unmaze_program::{Behind, EdgeIndex, EdgeRole, Graph, Program, Reached, Site, SiteKind, SourceLines};
use unmaze_store::{Attempts, Blocker, StableEdge};

const NAMED_FUNCTIONS: usize = 3;
/// The line that a side leads to is looked for in this many blocks.
const NEAR_BLOCKS: usize = 8;

pub fn stable_edge(program: &Program, edge: EdgeIndex) -> Option<StableEdge> {
    let edge = program.edge(edge)?;
    Some(match edge.role {
        EdgeRole::Entry => StableEdge { site: edge.function.record().stable_id, side: None },
        EdgeRole::Side { site, side } => StableEdge { site: site.stable_id(), side: Some(side) },
    })
}

/// Every edge of the program, with its stored name.
pub fn stable_edges(program: &Program) -> impl Iterator<Item = (EdgeIndex, StableEdge)> {
    let edges = program.functions().flat_map(|it| it.entry().0..it.entry().0 + it.record().counters).map(EdgeIndex);
    edges.filter_map(|edge| Some((edge, stable_edge(program, edge)?)))
}

/// A program's graph under some coverage.
pub struct Describer<'a> {
    program: &'a Program,
    graph: &'a Graph,
    lines: &'a SourceLines,
    covered_lines: Vec<bool>,
    behind: Behind<'a>,
}

impl<'a> Describer<'a> {
    pub fn new(program: &'a Program, reached: &'a Reached<'a>, lines: &'a SourceLines) -> Self {
        let (graph, covered_lines) = (reached.graph(), lines.covered(reached));
        Self { program, graph, lines, covered_lines, behind: Behind::new(reached) }
    }

    pub fn describe(&mut self, ranked: &unmaze_program::Blocker, attempts: Attempts) -> Option<Blocker> {
        let EdgeRole::Side { site, side } = self.program.edge(ranked.edge)?.role else { return None };
        let location = site.location().or_else(|| site.function().location());
        let (file, line, column) = location.map_or(("", 0, 0), |at| (at.file, at.line, at.column));
        let name = |&entry: &EdgeIndex| Some(self.program.edge(entry)?.function.name());
        Some(Blocker {
            file: file.into(),
            line,
            column,
            function: site.function().name(),
            lines: ranked.lines as u64,
            functions: ranked.functions.len() as u64,
            leads_to: ranked.functions.iter().filter_map(name).take(NAMED_FUNCTIONS).collect(),
            side: self.way(site, side, (file, line)),
            cause: attempts.cause(),
            attempts,
        })
    }

    /// The optimiser inverts conditions, so `true` and `false` would mislead.
    fn way(&mut self, site: Site, side: u32, (file, line): (&str, u32)) -> String {
        if let SiteKind::Switch { cases, width } = site.kind() {
            return side.checked_sub(1).map_or("to the default".into(), |case| case_name(cases[case as usize], *width));
        }
        let own_entry = Some(site.function().entry());
        let blocks = self.behind.blocks(site.edge(side), NEAR_BLOCKS).iter();
        let nearest = blocks.filter(|&&block| self.graph.entry_of(block) == own_entry).find_map(|&block| {
            let lines = self.lines.of_block(block).iter();
            let lines = lines.map(|&index| (self.covered_lines[index.0 as usize], self.lines.locate(index)));
            // A block also has the lines of what was inlined into it, and of what was moved there.
            lines
                .filter(|&(_, place)| place != (file, line))
                .min_by_key(|&(is_covered, (other, number))| (is_covered, other != file, number.wrapping_sub(line)))
        });
        match nearest {
            Some((_, (other, number))) if other == file => format!("to line {number}"),
            Some((_, (other, number))) => format!("to {}:{number}", other.rsplit('/').next().unwrap_or(other)),
            None => "the other way".into(),
        }
    }
}

/// With its letters, if it looks like a character or a tag.
fn case_name(value: u64, width: u32) -> String {
    let bytes = value.to_be_bytes();
    let letters = &bytes[(value.leading_zeros() / 8) as usize..];
    let is_text = matches!(letters.len(), 1 | 4 | 8) && letters.iter().all(|byte| (b' '..=b'~').contains(byte));
    let signed = (value << (64 - width.clamp(1, 64))) as i64 >> (64 - width.clamp(1, 64));
    let number = match signed {
        -128..0 if width >= 32 => signed.to_string(),
        _ if value < 1 << 12 => value.to_string(),
        _ => format!("{value:#x}"),
    };
    if is_text { format!("to case {number} ('{}')", letters.escape_ascii()) } else { format!("to case {number}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_case_is_named_as_the_source_may_have_it() {
        let names = [(0, 8), (65, 8), (0x6943_4350, 32), (0xffff_fffe, 32)].map(|(case, width)| case_name(case, width));
        assert_eq!(names, ["to case 0", "to case 65 ('A')", "to case 0x69434350 ('iCCP')", "to case -2"]);
    }
}
