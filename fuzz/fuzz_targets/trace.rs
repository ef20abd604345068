//! The readers of a trace, which a buggy target can fill with anything.
#![no_main]

use libfuzzer_sys::arbitrary::{Result, Unstructured};
use std::{path::Path, sync::LazyLock};
use unmaze_abi::{
    control::MAX_EDGES,
    trace::{Event, Label, Node},
};
use unmaze_concolic::{Describer, Explorer, Recording, Switches, dependence, fields, goals, looks, mismatches};
use unmaze_program::Program;
use unmaze_solver::{Budget, Config};

/// The sites that events name are this harness's own.
static PROGRAM: LazyLock<Program> = LazyLock::new(|| {
    let path = Path::new("/proc/self/exe");
    let program = Program::open(path).unwrap();
    program.add_module(path, 0, MAX_EDGES as u32).unwrap();
    program
});

/// Mostly small numbers, which are the labels and offsets that mean something.
fn number(bytes: &mut Unstructured) -> Result<u64> {
    match bytes.arbitrary::<u8>()? {
        u8::MAX => bytes.arbitrary(),
        small => Ok(small.into()),
    }
}

fn node(bytes: &mut Unstructured) -> Result<Node> {
    let (kind, op, width, a) = (bytes.arbitrary()?, bytes.arbitrary()?, number(bytes)? as u16, number(bytes)? as u32);
    Ok(Node { kind, op, width, a: Label(a), rest: number(bytes)? ^ number(bytes)? << 32, value: number(bytes)? })
}

fn event(bytes: &mut Unstructured) -> Result<Event> {
    Ok(Event { kind: number(bytes)? as u16, context: 0, label: Label(number(bytes)? as u32), place: number(bytes)? })
}

fn read(mut bytes: Unstructured) -> Result<()> {
    let (event_count, node_count) = (bytes.int_in_range(1..=4)?, bytes.int_in_range(1..=24)?);
    let events: Vec<_> = (0..event_count).map(|_| event(&mut bytes)).collect::<Result<_>>()?;
    let mut nodes = vec![Node::default()];
    nodes.extend((0..node_count).map_while(|_| node(&mut bytes).ok()));
    let recording = Recording { input: b"12 words\0-3.5e1,", nodes: &nodes, events: &events, arena: bytes.take_rest() };

    mismatches(&recording, 1, || false);
    std::hint::black_box((
        fields::checksum_sites(&recording),
        fields::size_uses(&recording),
        dependence::costs(&recording),
    ));
    looks::each(&recording, &PROGRAM, drop);
    for branch in (0..events.len()).filter_map(|index| goals::Branch::at(&recording, &PROGRAM, index)) {
        Describer::default().condition(&recording, &branch, 80);
    }
    let config = Config { disabled: Vec::new(), seed: 0, smt_solvers: Vec::new(), smt_memory: 0, should_stop: None };
    let mut explorer = Explorer::new(&Switches::choose(|switch| switch.is_on_by_default), config, 64);
    explorer.begin(&recording);
    goals::each(&recording, &PROGRAM, |goal| {
        dependence::bytes_of(&recording, &goal, 100);
        explorer.solve(&recording, &PROGRAM, &goal, Budget::CHEAP.with_work(300));
    });
    explorer.repair(&recording);
    Ok(())
}

libfuzzer_sys::fuzz_target!(init: LazyLock::force(&PROGRAM), |bytes: &[u8]| read(Unstructured::new(bytes)).unwrap_or(()));
