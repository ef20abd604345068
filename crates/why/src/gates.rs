//! What stands between the code that has run and a place that has not.

use crate::{inquiry::Map, totals};
use unmaze_program::{BlockIndex, Blocker, Distances, EdgeRole, Function, LinkKind, Place, Reached, SiteKind};
use unmaze_report::{Explanation, Spot};
use unmaze_store::Cause;

const MOST_NAMED: usize = 3;

pub(crate) enum Gate {
    /// An open side, which has yet to be examined.
    Side(Blocker),
    /// Something that the graph alone explains.
    Explained(Box<Explanation>),
}

/// The open sides of the branches at a line that has run.
pub(crate) fn at(map: &Map, reached: &Reached, place: &Place, count: usize) -> Vec<Gate> {
    let is_here = |edge: &_| {
        let location = map.program.edge(*edge).and_then(|edge| edge.location());
        location.is_some_and(|at| format!("{}:{}", at.file, at.line) == place.name)
    };
    let sides = place.blocks.iter().filter(|&&block| has_branched(reached, block));
    let open = sides
        .flat_map(|&block| map.graph.sides_of(block))
        .filter(|&(edge, next)| !reached.has_edge(edge) && (reached.has(next) || !map.lines.of_block(next).is_empty()));
    open.map(|(edge, _)| edge).filter(is_here).take(count).map(|edge| Gate::Side(map.weigh(reached, edge))).collect()
}

/// The nearest first. There is at least one.
pub(crate) fn before(map: &Map, reached: &Reached, place: &Place, count: usize) -> Vec<Gate> {
    let (graph, distances) = (&map.graph, reached.distances_to(&place.blocks));
    let mut blocks: Vec<BlockIndex> = (0..graph.block_count() as u32).map(BlockIndex).collect();
    blocks.retain(|&block| distances.of_block(block).is_some());
    blocks.sort_by_key(|&block| distances.of_block(block));
    let last_run = blocks.iter().filter(|&&block| reached.has(block));
    let gates: Vec<Gate> = last_run.filter_map(|&block| gate(map, reached, &distances, block)).take(count).collect();
    if gates.is_empty() { vec![Gate::Explained(never_reached(map, reached, place, &blocks).into())] } else { gates }
}

/// The other open sides that lead to the first function behind `side`, or to its own block if there is none.
pub(crate) fn other_ways(map: &Map, reached: &Reached, side: &Blocker) -> Vec<Spot> {
    let start = map.graph.block_after(*side.functions.first().unwrap_or(&side.edge));
    let distances = reached.distances_to(start.filter(|&block| !reached.has(block)).as_slice());
    let mut others: Vec<_> = reached.open_sides().filter_map(|edge| Some((distances.of_edge(edge)?, edge))).collect();
    others.sort_unstable();
    let line = |edge| map.program.edge(edge).and_then(|it| it.location()).map(|at| (at.file, at.line));
    let mut seen = std::collections::BTreeSet::from([line(side.edge)]);
    let spot = |(_, edge)| {
        let (file, number) = line(edge).filter(|_| seen.insert(line(edge)))?;
        Some(map.sources.spot(file, number, map.program.edge(edge)?.function.name()))
    };
    others.into_iter().filter_map(spot).take(MOST_NAMED).collect()
}

fn has_branched(reached: &Reached, block: BlockIndex) -> bool {
    reached.graph().sides_of(block).any(|(edge, _)| reached.has_edge(edge))
}

/// Why the run has not gone on from `block`, which is the last that has run on some way to the place.
fn gate(map: &Map, reached: &Reached, distances: &Distances, block: BlockIndex) -> Option<Gate> {
    let graph = &map.graph;
    let onward = graph.links_from(block).iter().filter(|link| !reached.has(link.block));
    let (_, link) = onward.filter_map(|link| Some((distances.of_block(link.block)?, link))).min_by_key(|it| it.0)?;
    let explanation = match link.kind {
        LinkKind::Side if has_branched(reached, block) => {
            let (edge, _) = graph.sides_of(block).find(|&(_, next)| next == link.block)?;
            return Some(Gate::Side(map.weigh(reached, edge)));
        }
        LinkKind::Address => return None,
        LinkKind::Pointer => behind_pointer(map, reached, block, link.block)?,
        LinkKind::Unwind => Explanation {
            detail: "it handles an exception that the call here has not been seen to throw".into(),
            advice: "Ask why the line that throws has not run.".into(),
            ..explanation_at(spot_of(map, block)?, Cause::CutShort)
        },
        LinkKind::Side | LinkKind::Next | LinkKind::Call => {
            let (_, record) = graph.describe(&map.program, block)?;
            let names: Vec<String> = record.callees.iter().map(|name| unmaze_program::demangle(name)).collect();
            let calls = if names.is_empty() { "the code here".into() } else { names.join(" or ") };
            Explanation {
                detail: format!("each run that got here ended, jumped or threw in {calls}"),
                advice: "Look for a finding here, or ask why that code's last line has not run.".into(),
                input: input_of(map, reached, block),
                ..explanation_at(spot_of(map, block)?, Cause::CutShort)
            }
        }
    };
    Some(Gate::Explained(explanation.into()))
}

/// `relay` stands for the calls through pointers of the type of the function that starts at `entry`.
fn behind_pointer(map: &Map, reached: &Reached, relay: BlockIndex, entry: BlockIndex) -> Option<Explanation> {
    let (graph, (function, _)) = (&map.graph, map.graph.describe(&map.program, entry)?);
    let calls: Vec<BlockIndex> =
        graph.links_to(relay).iter().map(|it| it.block).filter(|&it| reached.has(it)).collect();
    let call_spot = |&block: &BlockIndex| {
        let location = graph.edges_in(block).find_map(|edge| match map.program.edge(edge)?.role {
            EdgeRole::Side { site, .. } if *site.kind() == SiteKind::IndirectCall => site.location(),
            _ => None,
        })?;
        Some(map.sources.spot(location.file, location.line, graph.describe(&map.program, block)?.0.name()))
    };
    let mut related: Vec<Spot> = calls.iter().filter_map(call_spot).collect();
    let own = heading(map, function);
    related.sort_by_key(|spot| (spot.file != own.file, spot.file.clone(), spot.line));
    related.dedup();
    let count = related.len();
    related.truncate(MOST_NAMED);
    Some(Explanation {
        detail: format!("its address is in use, but no call of its type has gone to it ({count} of those have run)"),
        advice: "Find what selects this function, and add a seed that has it.".into(),
        related,
        ..explanation_at(own, Cause::Pointer)
    })
}

/// `leading` has the blocks that lead to the place, the nearest first.
fn never_reached(map: &Map, reached: &Reached, place: &Place, leading: &[BlockIndex]) -> Explanation {
    let graph = &map.graph;
    let function = |block: BlockIndex| Some(graph.describe(&map.program, block)?.0);
    let roots = leading.iter().filter(|&&block| totals::is_root(reached, block)).filter_map(|&block| function(block));
    let (uncounted, uncalled): (Vec<Function>, Vec<Function>) = roots.partition(|&it| totals::is_uncounted(it));
    let names = |all: &[Function]| all.iter().take(MOST_NAMED).map(|it| it.name()).collect::<Vec<_>>().join(" or ");
    let (detail, advice) = if !uncounted.is_empty() {
        let through = names(&uncounted);
        (
            format!("it is reached through {through}, which runs outside any input's run and so is not counted"),
            "".into(),
        )
    } else if leading.iter().any(|&block| reached.has(block)) {
        let detail = "the address of a function that leads to it is in use, but nothing has called that";
        (detail.into(), "Have the harness use the feature that makes this call.".into())
    } else if !uncalled.is_empty() {
        let advice = format!("Have the harness call {}.", names(&uncalled));
        ("no way leads to it from the code that has run".into(), advice)
    } else {
        ("no way leads to it from any function that is called".into(), "It is dead code in this build.".into())
    };
    let own = place.blocks.first().and_then(|&block| function(block));
    let spot = own.map(|function| heading(map, function)).unwrap_or_default();
    Explanation { detail, advice, ..explanation_at(spot, Cause::NeverReached) }
}

/// An input that runs `block`.
pub(crate) fn input_of(map: &Map, reached: &Reached, block: BlockIndex) -> Option<String> {
    let graph = &map.graph;
    let mut next = Some(block).filter(|&block| reached.has(block));
    // A block with no edge in it or into it runs whenever the one before it does.
    for _ in 0..graph.block_count() {
        let block = next?;
        let before = || graph.links_to(block).iter().filter(|link| reached.has(link.block));
        let entering = before().flat_map(|link| graph.sides_of(link.block)).filter(|&(_, to)| to == block);
        let edges = graph.edges_in(block).chain(entering.map(|(edge, _)| edge));
        let mut edges = edges.chain(graph.entry_of(block).filter(|_| graph.is_entry(block)));
        if let Some(input) = edges.find_map(|edge| map.coverage.input_of(edge)) {
            return Some(input.to_string_lossy().into_owned());
        }
        next = before().find(|link| link.kind == LinkKind::Next).map(|link| link.block);
    }
    None
}

fn heading(map: &Map, function: Function) -> Spot {
    let (file, line) = function.location().map_or(("", 0), |at| (at.file, at.line));
    map.sources.spot(file, line, function.name())
}

/// The first line of a block in its function's own file.
fn spot_of(map: &Map, block: BlockIndex) -> Option<Spot> {
    let (function, _) = map.graph.describe(&map.program, block)?;
    let start = heading(map, function);
    let lines = map.lines.of_block(block).iter().map(|&line| map.lines.locate(line));
    let first = lines.min_by_key(|&(file, line)| (file != start.file, line <= start.line, line));
    Some(first.map_or(start, |(file, line)| map.sources.spot(file, line, function.name())))
}

fn explanation_at(Spot { file, line, function, .. }: Spot, cause: Cause) -> Explanation {
    let blocker = unmaze_store::Blocker { file, line, function, cause, ..Default::default() };
    Explanation { blocker, ..Explanation::default() }
}
