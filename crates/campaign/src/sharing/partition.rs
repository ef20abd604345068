//! Cuts a call graph into regions of about equal weight, and deals them out. Functions are numbered from 0.

use petgraph::{
    algo::kosaraju_scc,
    graph::{DiGraph, NodeIndex},
};

/// A region stays with its owner while that has no more than this many times its share.
const TOLERANCE: f64 = 1.2;

/// The sets of functions that call each other, callers first.
fn fold_recursion(callees: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut graph = DiGraph::<(), (), usize>::default();
    let nodes: Vec<_> = callees.iter().map(|_| graph.add_node(())).collect();
    for (&caller, callees) in nodes.iter().zip(callees) {
        callees.iter().for_each(|&callee| _ = graph.add_edge(caller, nodes[callee], ()));
    }
    let in_order = |mut cycle: Vec<NodeIndex<usize>>| {
        cycle.sort_unstable();
        cycle.into_iter().map(NodeIndex::index).collect()
    };
    kosaraju_scc(&graph).into_iter().rev().map(in_order).collect()
}

pub(super) struct Region {
    /// The last is among those through which it is called, and names it from one plan to the next.
    pub functions: Vec<usize>,
    pub weight: f64,
}

/// Going up from the callees, a subtree becomes a region once it weighs `enough`, and else joins one of its callers.
pub(super) fn regions(callees: &[Vec<usize>], weights: &[f64], enough: f64) -> Vec<Region> {
    let mut callers = vec![Vec::new(); callees.len()];
    callees.iter().enumerate().for_each(|(caller, all)| all.iter().for_each(|&callee| callers[callee].push(caller)));
    let (cycles, mut place) = (fold_recursion(callees), vec![0; callees.len()]);
    cycles.iter().enumerate().for_each(|(index, cycle)| cycle.iter().for_each(|&function| place[function] = index));
    let mut below: Vec<_> = cycles.iter().map(|_| Region { functions: Vec::new(), weight: 0.0 }).collect();
    let mut regions = Vec::new();
    for (index, cycle) in cycles.iter().enumerate().rev() {
        let Some(mut region) = below.pop() else { break };
        region.functions.extend(cycle);
        region.weight += cycle.iter().map(|&function| weights[function]).sum::<f64>();
        let caller = cycle.iter().flat_map(|&it| &callers[it]).map(|&it| place[it]).filter(|&it| it < index).max();
        match caller.filter(|_| region.weight < enough) {
            Some(caller) => {
                below[caller].weight += region.weight;
                below[caller].functions.append(&mut region.functions);
            }
            None => regions.push(region),
        }
    }
    regions
}

/// The owner of each region, by its place among the `capacities`. Heavy regions are dealt first.
pub(super) fn deal(
    regions: &[Region],
    capacities: &[f64],
    last_owner: impl Fn(&Region) -> Option<usize>,
) -> Vec<usize> {
    let share = regions.iter().map(|region| region.weight).sum::<f64>() / capacities.iter().sum::<f64>();
    let (mut loads, mut owners) = (vec![0.0; capacities.len()], vec![0; regions.len()]);
    let mut order: Vec<usize> = (0..regions.len()).collect();
    order.sort_by(|&one, &other| regions[other].weight.total_cmp(&regions[one].weight));
    for index in order {
        let load = |&owner: &usize| (loads[owner] + regions[index].weight) / capacities[owner];
        let lightest = || (0..capacities.len()).min_by(|one, other| load(one).total_cmp(&load(other)));
        let stays = |owner: &usize| loads[*owner] == 0.0 || load(owner) <= TOLERANCE * share;
        owners[index] = last_owner(&regions[index]).filter(stays).or_else(lightest).unwrap_or(0);
        loads[owners[index]] += regions[index].weight;
    }
    owners
}

#[cfg(test)]
mod tests {
    use super::*;
    use unmaze_mutate::Random;

    #[test]
    fn recursion_stays_together_and_light_callees_join_their_caller() {
        // 1, 2 and 3 call each other.
        let callees = [vec![1, 4], vec![2], vec![3], vec![1, 5], vec![6], vec![], vec![]];
        let found = regions(&callees, &[1.0, 9.0, 9.0, 9.0, 1.0, 1.0, 1.0], 5.0);
        let mut found: Vec<_> = found.into_iter().map(|region| region.functions).collect();
        found.iter_mut().for_each(|functions| functions.sort_unstable());
        assert_eq!(found, [vec![1, 2, 3, 5], vec![0, 4, 6]]);
    }

    #[test]
    fn each_function_has_one_region_and_loads_follow_capacities_and_then_stay() {
        let mut random = Random::new(1);
        for _ in 0..20 {
            let calls = |caller: usize| (0..2).map(|_| (caller + 1 + random.below(600)).min(599)).collect();
            let callees: Vec<Vec<usize>> = (0..600).map(calls).collect();
            let regions = regions(&callees, &[1.0; 600], 10.0);
            let mut all: Vec<usize> = regions.iter().flat_map(|region| region.functions.clone()).collect();
            all.sort_unstable();
            assert!(all.into_iter().eq(0..600));

            let owners = deal(&regions, &[1.0, 2.0], |_| None);
            let first: f64 = regions.iter().zip(&owners).filter(|it| *it.1 == 0).map(|it| it.0.weight).sum();
            assert!((190.0..210.0).contains(&first), "{first}");
            let last =
                |region: &Region| regions.iter().position(|it| it.functions == region.functions).map(|it| owners[it]);
            assert_eq!(deal(&regions, &[1.0, 2.1], last), owners);
        }
    }
}
