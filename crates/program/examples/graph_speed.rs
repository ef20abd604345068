//! Times each use of the graph on the executable that is named, as if a third of it had run.

use std::{path::PathBuf, time::Instant};
use unmaze_program::{Behind, BlockIndex, EdgeIndex, Graph, Program, SourceLines};

fn timed<T>(name: &str, work: impl FnOnce() -> T) -> T {
    let (started, result) = (Instant::now(), work());
    println!("{name:<24}{:>9.1} ms", started.elapsed().as_secs_f64() * 1e3);
    result
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = PathBuf::from(std::env::args_os().nth(1).ok_or("name a program that `unmaze cc` built")?);
    let program = Program::open(&path)?;
    program.add_module(&path, 0, u32::MAX)?;
    let graph = timed("decode and build", || Graph::new(&program));
    let lines = timed("lines", || SourceLines::new(&program, &graph));
    let target: Vec<BlockIndex> =
        program.functions().last().and_then(|it| graph.block_after(it.entry())).into_iter().collect();
    timed("distances", || graph.distances(&target));
    let half = program.edge_count() as u32 / 2;
    let is_covered = |edge: EdgeIndex| edge.0 < half && !edge.0.is_multiple_of(3);
    let reached = timed("reached", || graph.reached(is_covered));
    let open: Vec<EdgeIndex> = timed("open sides", || reached.open_sides().collect());
    timed("rank", || Behind::new(&reached).rank(&lines, &open, 10));
    println!("{} edges, {} blocks, {} open sides", program.edge_count(), graph.block_count(), open.len());
    Ok(())
}
