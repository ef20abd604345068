//! The reader of a binary's site table, and the graph that is built from it.
#![no_main]

use std::{io::Write, path::Path};
use unmaze_abi::link::{COUNTER_SECTION, TABLE_SECTION};
use unmaze_program::{Behind, EdgeIndex, Graph, Program, SourceLines};

const COUNTERS: u32 = 64;

/// An ELF file with these sections and no more, each at address 0.
fn elf_with(sections: &[(&str, &[u8])]) -> Vec<u8> {
    const HEADER_BYTES: usize = 64;
    const PROGRAM_BITS: u64 = 1;
    const STRINGS: u64 = 3;
    let names: String = sections.iter().flat_map(|(name, _)| ["\0", name]).chain(["\0"]).collect();
    let count = sections.len() + 2;
    let mut file = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x03\0\x3e\0\x01\0\0\0".to_vec();
    file.extend([0, 0, HEADER_BYTES as u64].map(u64::to_le_bytes).concat());
    file.extend(
        [0, 0, HEADER_BYTES, 0, 0, HEADER_BYTES, count, count - 1].map(|it| (it as u16).to_le_bytes()).concat(),
    );
    file.extend([0; HEADER_BYTES]);
    let all =
        sections.iter().map(|&(name, bytes)| (name, PROGRAM_BITS, bytes)).chain([("", STRINGS, names.as_bytes())]);
    let mut contents = Vec::new();
    for (name, kind, bytes) in all {
        let (name, offset) = (names.find(name).unwrap_or(0) as u64, HEADER_BYTES * (count + 1) + contents.len());
        file.extend(
            [name | kind << 32, 0, 0, offset as u64, bytes.len() as u64, 0, 1, 0].map(u64::to_le_bytes).concat(),
        );
        contents.extend(bytes);
    }
    [file, contents].concat()
}

/// Any table is refused, or gives a graph in which everything can be asked.
fn read(table: &[u8]) {
    let mut library = tempfile::NamedTempFile::new().unwrap();
    library.write_all(&elf_with(&[(COUNTER_SECTION, &[0; COUNTERS as usize]), (TABLE_SECTION, table)])).unwrap();
    let program = Program::open(Path::new("/proc/self/exe")).unwrap();
    if let Err(error) = program.add_module(library.path(), 0, COUNTERS) {
        return assert!(!table.is_empty(), "{error}");
    }
    for edge in (0..COUNTERS).filter_map(|index| program.edge(EdgeIndex(index))) {
        std::hint::black_box((edge.location(), edge.function.name()));
    }
    for site in program.functions().flat_map(|function| function.sites()) {
        std::hint::black_box((site.stable_name(), site.location(), site.region()));
    }
    let graph = Graph::new(&program);
    let reached = graph.reached(|edge| edge.0 % 2 == 0);
    let open: Vec<_> = reached.open_sides().collect();
    let behind: Vec<_> = open.iter().filter_map(|&side| graph.block_after(side)).collect();
    graph.distances(&behind);
    Behind::new(&reached).rank(&SourceLines::new(&program, &graph), &open, 3);
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| read(bytes));
