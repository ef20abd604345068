//! How much of a program has run, and how much no input can reach because nothing calls it.

use crate::{inquiry::Map, sources};
use unmaze_program::{Behind, BlockIndex, EdgeIndex, Function, Reached};
use unmaze_report::{Share, Totals, Uncalled};

const NAMED_FUNCTIONS: usize = 3;

/// Whether `block` starts a function that has not run, and that nothing else calls or refers to.
pub(crate) fn is_root(reached: &Reached, block: BlockIndex) -> bool {
    let graph = reached.graph();
    let is_own = |other| graph.entry_of(other) == graph.entry_of(block);
    graph.is_entry(block) && !reached.has(block) && graph.links_to(block).iter().all(|link| is_own(link.block))
}

/// Whether a root is called by the loader or by our runtime, where edges are not counted. The
/// compiler keeps a local function that nothing refers to only if it is a constructor or its like.
pub(crate) fn is_uncounted(root: Function) -> bool {
    let record = root.record();
    record.is_local || record.name == "LLVMFuzzerInitialize" || record.name.starts_with("LLVMFuzzerCustom")
}

pub(crate) fn of(map: &Map, reached: &Reached) -> Totals {
    let (graph, lines) = (&map.graph, &map.lines);
    let files = sources::files(map, reached);
    let called = || files.iter().flat_map(|file| file.functions.values()).map(|&(_, has_run)| has_run);
    let functions =
        Share { covered: called().filter(|&has_run| has_run).count() as u64, total: called().count() as u64 };
    let was_inlined = |function: Function| {
        let file = function.location().and_then(|at| files.binary_search_by(|it| it.path.as_str().cmp(at.file)).ok());
        file.and_then(|file| files[file].functions.get(&function.record().name)).is_some_and(|&(_, has_run)| has_run)
    };
    let mut roots: Vec<EdgeIndex> = Vec::new();
    let mut starts: Vec<BlockIndex> = (0..graph.block_count() as u32).map(BlockIndex).collect();
    starts.retain(|&block| reached.has(block));
    for (function, mut blocks) in graph.functions(&map.program) {
        let Some((entry, _)) = blocks.next() else { continue };
        match is_root(reached, entry) {
            true if is_uncounted(function) => starts.push(entry),
            true if !was_inlined(function) => roots.push(function.entry()),
            _ => {}
        }
    }
    let reachable = graph.reachable_from(&starts);
    let count = |reached: &Reached| lines.covered(reached).into_iter().filter(|&has_run| has_run).count() as u64;
    let name = |root: unmaze_program::Blocker| {
        Some(Uncalled { function: map.program.edge(root.edge)?.function.name(), lines: root.lines as u64 })
    };
    Totals {
        lines: Share { covered: count(reached), total: lines.count() as u64 },
        functions,
        unreachable_lines: lines.count() as u64 - count(&reachable),
        uncalled: Behind::new(&reachable).rank(lines, &roots, NAMED_FUNCTIONS).into_iter().filter_map(name).collect(),
    }
}
