//! Numbers the project's source lines, and tells which blocks have each.

use super::{BlockIndex, Graph, Lists, Reached};
use crate::{Origin, Program};
use rustc_hash::FxHashMap;

/// A source line that has code. All its inlined copies share the index.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LineIndex(pub u32);

/// The lines of the standard library's headers are left out.
pub struct SourceLines {
    files: Vec<String>,
    /// The file and the number of each line.
    lines: Vec<(u32, u32)>,
    by_block: Lists<LineIndex>,
}

impl SourceLines {
    pub fn new(program: &Program, graph: &Graph) -> Self {
        let (mut files, mut lines) = (Vec::new(), Vec::new());
        let (mut file_numbers, mut line_numbers) = (FxHashMap::default(), FxHashMap::default());
        let mut pairs = Vec::new();
        for (function, blocks) in graph.functions(program) {
            let number = |file| {
                *file_numbers.entry(file).or_insert_with(|| {
                    files.push(String::clone(file));
                    Origin::of_source(file).is_none().then_some(files.len() as u32 - 1)
                })
            };
            let own_files: Vec<Option<u32>> = function.record().files.iter().map(number).collect();
            for (index, block) in blocks {
                let known = block.lines.iter().copied().filter(|&(_, line)| line != 0);
                for line in known.filter_map(|(file, line)| Some((own_files[file as usize]?, line))) {
                    let number = *line_numbers.entry(line).or_insert_with(|| {
                        lines.push(line);
                        LineIndex(lines.len() as u32 - 1)
                    });
                    pairs.push((index, number));
                }
            }
        }
        Self { files, lines, by_block: Lists::new(graph.block_count(), pairs.iter().copied()) }
    }

    pub fn count(&self) -> usize {
        self.lines.len()
    }

    pub fn of_block(&self, block: BlockIndex) -> &[LineIndex] {
        self.by_block.of(block)
    }

    /// A line's file and number.
    pub fn locate(&self, line: LineIndex) -> (&str, u32) {
        let (file, number) = self.lines[line.0 as usize];
        (&self.files[file as usize], number)
    }

    /// For each line, whether some block that has it has run.
    pub fn covered(&self, reached: &Reached) -> Vec<bool> {
        let mut covered = vec![false; self.count()];
        for block in (0..reached.graph.block_count() as u32).map(BlockIndex).filter(|&block| reached.has(block)) {
            self.of_block(block).iter().for_each(|line| covered[line.0 as usize] = true);
        }
        covered
    }
}
