//! Minimum path covers of a function's control flow, with its loops folded.
//!
//! A cover is a smallest set of paths that together visit every block. A side is promising when a
//! path of some cover has come the way that an input did, and goes on through much that has not run.

use rustc_hash::FxHashMap;

/// The covers of one function, each from another maximum matching.
const COVERS: u64 = 3;
/// A larger function has no covers. This also bounds the depth of the search for a matching.
pub const MAX_COVERED_BLOCKS: usize = 2048;
/// The sides before a goal that are compared with the input's.
const COMPARED_SIDES: usize = 16;

/// A link to a block of the same function, with the edge that counts it, if any does.
pub type Step = (usize, Option<u32>);

#[derive(Default)]
pub struct PathCovers {
    /// The edges of each path, from the function's entry on.
    paths: Vec<Vec<u32>>,
    /// For each edge, the paths that take it and where they do.
    places: FxHashMap<u32, Vec<(u32, u32)>>,
}

/// The links that close no cycle, and for each block the link by which a search from the entry first met it.
fn fold_loops(successors: &[Vec<Step>]) -> (Vec<Vec<Step>>, Vec<Option<Step>>) {
    let (mut forward, mut parents) = (vec![Vec::new(); successors.len()], vec![None; successors.len()]);
    let (mut stack, mut is_on_stack) = (vec![(0, 0)], vec![false; successors.len()]);
    while let Some((block, taken)) = stack.pop() {
        is_on_stack[block] = taken < successors[block].len();
        let Some(&(next, edge)) = successors[block].get(taken) else { continue };
        stack.push((block, taken + 1));
        if !is_on_stack[next] {
            forward[block].push((next, edge));
            if parents[next].is_none() {
                parents[next] = Some((block, edge));
                stack.push((next, 0));
            }
        }
    }
    (forward, parents)
}

/// Gives `block` a successor of its own, moving others to other ones if need be.
fn augment(block: usize, forward: &[Vec<Step>], before: &mut [Option<Step>], is_tried: &mut [bool]) -> bool {
    forward[block].iter().any(|&(next, edge)| {
        let is_free = !std::mem::replace(&mut is_tried[next], true)
            && before[next].is_none_or(|(rival, _)| augment(rival, forward, before, is_tried));
        if is_free {
            before[next] = Some((block, edge));
        }
        is_free
    })
}

/// The paths of one cover. Each is led in from the entry.
fn cover(forward: &mut [Vec<Step>], parents: &[Option<Step>], random: &mut fastrand::Rng) -> Vec<Vec<u32>> {
    let mut order: Vec<usize> = (0..forward.len()).filter(|&block| block == 0 || parents[block].is_some()).collect();
    random.shuffle(&mut order);
    forward.iter_mut().for_each(|steps| random.shuffle(steps));
    let mut before = vec![None; forward.len()];
    let ends: Vec<usize> = order
        .into_iter()
        .filter(|&block| !augment(block, forward, &mut before, &mut vec![false; forward.len()]))
        .collect();
    let back = |block: usize| before[block].or(parents[block]);
    let path_to = |end: usize| {
        let steps = std::iter::successors(back(end), |&(block, _)| back(block));
        let mut edges: Vec<u32> = steps.filter_map(|(_, edge)| edge).collect();
        edges.reverse();
        edges
    };
    ends.into_iter().map(path_to).collect()
}

impl PathCovers {
    /// `successors` has the links of each block. Block 0 is the entry.
    pub fn new(successors: &[Vec<Step>]) -> Self {
        if !(1..=MAX_COVERED_BLOCKS).contains(&successors.len()) {
            return Self::default();
        }
        let (mut forward, parents) = fold_loops(successors);
        let covers = (0..COVERS).flat_map(|seed| cover(&mut forward, &parents, &mut fastrand::Rng::with_seed(seed)));
        let mut paths: Vec<_> = covers.collect();
        paths.sort_unstable();
        paths.dedup();
        let mut places: FxHashMap<u32, Vec<_>> = FxHashMap::default();
        for (path, number) in paths.iter().zip(0..) {
            path.iter().zip(0..).for_each(|(&edge, place)| places.entry(edge).or_default().push((number, place)));
        }
        Self { paths, places }
    }

    /// The most open sides from `side` on, among the paths that come to it as an input did.
    pub fn gain(&self, side: u32, is_taken: impl Fn(u32) -> bool, is_open: impl Fn(u32) -> bool) -> usize {
        let split = |&(path, place): &(u32, u32)| self.paths[path as usize].split_at(place as usize);
        let agreeing = (self.places.get(&side).into_iter().flatten().map(split))
            .filter(|(before, _)| before.iter().rev().take(COMPARED_SIDES).all(|&edge| is_taken(edge)));
        agreeing.map(|(_, rest)| rest.iter().filter(|&&edge| is_open(edge)).count()).max().unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    /// The link from `a` to `b` has the edge `10 * a + b`.
    fn graph(blocks: usize, links: &[(usize, usize)]) -> Vec<Vec<Step>> {
        let mut successors = vec![Vec::new(); blocks];
        links.iter().for_each(|&(from, to)| successors[from].push((to, Some((10 * from + to) as u32))));
        successors
    }

    #[test]
    fn two_diamonds_in_a_loop_are_covered_by_three_disjoint_paths() {
        let diamonds = graph(7, &[(0, 1), (0, 2), (1, 3), (2, 3), (3, 4), (3, 5), (4, 6), (5, 6), (6, 0)]);
        let (mut forward, parents) = fold_loops(&diamonds);
        assert_eq!(cover(&mut forward, &parents, &mut fastrand::Rng::with_seed(1)).len(), 3);
    }

    #[test]
    fn an_input_narrows_the_paths_that_count() {
        let covers = PathCovers::new(&graph(6, &[(0, 1), (0, 5), (1, 2), (2, 3), (3, 4)]));
        assert_eq!(covers.gain(12, |edge| edge == 1, |edge| edge > 10), 3);
        assert_eq!(covers.gain(12, |edge| edge == 5, |edge| edge > 10), 0);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_cover_visits_every_reachable_block_by_real_links(links in prop::collection::vec((0..9usize, 0..9usize), 0..24)) {
            let (mut forward, parents) = fold_loops(&graph(9, &links));
            let paths = cover(&mut forward, &parents, &mut fastrand::Rng::with_seed(1));
            for path in &paths {
                prop_assert!(path.first().is_none_or(|edge| edge / 10 == 0));
                prop_assert!(path.windows(2).all(|pair| pair[0] % 10 == pair[1] / 10));
            }
            for block in (1..9).filter(|&block| parents[block].is_some()) {
                prop_assert!(paths.iter().flatten().any(|edge| edge % 10 == block as u32));
            }
        }
    }
}
