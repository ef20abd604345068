//! Removes jumps that lead nowhere new, and puts the blocks in the order of the flow.

use crate::{Block, BlockId, Function, Liveness, Op, PlaceId, Terminator};

/// A chain of empty blocks may be a circle.
const MAX_SKIPPED: usize = 16;

pub fn straighten(function: &mut Function) {
    skip_empty_blocks(function);
    reorder(function);
    if join_chains(function) {
        reorder(function);
    }
}

fn take(block: &mut Block) -> Block {
    let empty = Block { instructions: Vec::new(), terminator: Terminator::Unreachable, place: PlaceId::default() };
    std::mem::replace(block, empty)
}

fn skip_empty_blocks(function: &mut Function) {
    let passes_on = |block: &Block| match block.terminator {
        Terminator::Jump(next) if block.instructions.is_empty() => Some(next),
        _ => None,
    };
    let next: Vec<_> = function.blocks.iter().map(passes_on).collect();
    // The sides of a switch must stay distinct blocks.
    for block in function.blocks.iter_mut().filter(|block| !matches!(block.terminator, Terminator::Switch(_))) {
        for target in block.terminator.targets_mut() {
            *target = (0..MAX_SKIPPED).fold(*target, |at, _| next[at.index()].unwrap_or(at));
        }
    }
}

/// The entry counts as entered once.
fn entries(function: &Function) -> Vec<u32> {
    let mut counts = vec![0; function.blocks.len()];
    counts[0] = 1;
    function.blocks.iter().flat_map(Block::successors).for_each(|next| counts[next.index()] += 1);
    counts
}

fn join_chains(function: &mut Function) -> bool {
    let (entries, mut has_joined) = (entries(function), false);
    for index in 0..function.blocks.len() {
        while let Terminator::Jump(next) = function.blocks[index].terminator
            && entries[next.index()] == 1
            && next.index() != index
        {
            let next = take(&mut function.blocks[next.index()]);
            let block = &mut function.blocks[index];
            block.instructions.extend(next.instructions);
            (block.terminator, block.place, has_joined) = (next.terminator, next.place, true);
        }
    }
    has_joined
}

/// Keeps the blocks that can be reached, in reverse postorder with the first sides first.
fn reorder(function: &mut Function) {
    let successors = |id: BlockId| function.block(id).successors().collect::<Vec<_>>();
    let mut is_seen = vec![false; function.blocks.len()];
    is_seen[0] = true;
    let (mut order, mut stack) = (Vec::new(), vec![(BlockId(0), successors(BlockId(0)))]);
    while let Some((id, rest)) = stack.last_mut() {
        match rest.pop() {
            Some(next) if std::mem::replace(&mut is_seen[next.index()], true) => {}
            Some(next) => stack.push((next, successors(next))),
            None => {
                order.push(*id);
                stack.pop();
            }
        }
    }
    order.reverse();
    let mut renamed = vec![BlockId(0); function.blocks.len()];
    order.iter().zip(0..).for_each(|(old, new)| renamed[old.index()] = BlockId(new));
    function.blocks = order.iter().map(|old| take(&mut function.blocks[old.index()])).collect();
    for block in &mut function.blocks {
        let handlers = block.instructions.iter_mut().filter_map(|instruction| match &mut instruction.op {
            Op::Call(call) => call.on_unwind.as_mut(),
            _ => None,
        });
        handlers.chain(block.terminator.targets_mut()).for_each(|target| *target = renamed[target.index()]);
    }
}

/// Moves the copies on a loop's back edge to before its branch, if the other side does not mind.
/// There they mostly vanish, and so does the jump. Returns whether any moved.
pub fn hoist_loop_copies(function: &mut Function, liveness: &Liveness) -> bool {
    let (entries, mut has_moved) = (entries(function), false);
    for index in 0..function.blocks.len() {
        let Terminator::Branch(condition, [first, second]) = function.blocks[index].terminator else { continue };
        let can_move = |&(edge, other): &(BlockId, BlockId)| {
            let is_harmless = |op: &Op| match *op {
                Op::Copy { to, .. } => condition != to.into() && liveness.at_start(other).binary_search(&to).is_err(),
                _ => false,
            };
            let block = function.block(edge);
            entries[edge.index()] == 1
                && matches!(block.terminator, Terminator::Jump(head) if head.index() <= index)
                && block.instructions.iter().all(|instruction| is_harmless(&instruction.op))
        };
        if let Some((edge, _)) = [(first, second), (second, first)].into_iter().find(can_move) {
            let copies = std::mem::take(&mut function.blocks[edge.index()].instructions);
            function.blocks[index].instructions.extend(copies);
            has_moved = true;
        }
    }
    has_moved
}
