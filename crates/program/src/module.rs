//! The site table of one ELF object, indexed by counter.

use crate::{Cause, elf::Elf};
use std::{ops::Range, path::PathBuf, sync::OnceLock};
use unmaze_abi::{
    control::MAX_EDGES,
    link::{COUNTER_SECTION, TABLE_SECTION},
    table::{self, HEADER_BYTES, Position},
};

/// The owner of a counter that has none.
const NOBODY: u32 = u32::MAX;

pub struct Module {
    pub path: PathBuf,
    pub first_edge: u32,
    pub counters: u32,
    /// The bytes of the site table.
    table: Vec<u8>,
    /// By first counter.
    entries: Vec<Entry>,
    /// For each counter, an index into `entries`.
    owners: OnceLock<Vec<u32>>,
}

struct Entry {
    /// Up to the next function's first counter.
    counters: Range<u32>,
    body: Range<usize>,
    /// None once it is known to be damaged.
    decoded: OnceLock<Option<Box<Decoded>>>,
}

/// A record whose indices have all been checked.
pub struct Decoded {
    pub record: table::Function,
    pub first_edge: u32,
    /// For each of the function's counters, an index into its sites.
    owners: Vec<u32>,
}

impl Module {
    pub fn read(elf: &Elf, path: PathBuf, first_edge: u32) -> Result<Self, Cause> {
        let (counters_address, counters) = elf.section(COUNTER_SECTION).map_or((0, 0), |at| (at.address, at.size));
        if counters.saturating_add(first_edge.into()) > MAX_EDGES as u64 {
            return Err(Cause::damaged(format_args!("it has over {MAX_EDGES} edges")));
        }
        let counters = counters as u32;
        let mut module = Self { path, first_edge, counters, table: vec![], entries: vec![], owners: OnceLock::new() };
        for section in elf.sections_named(TABLE_SECTION) {
            module.add_records(elf.read(section)?, section.address.wrapping_sub(counters_address))?;
        }
        module.entries.sort_by_key(|entry| entry.counters.start);
        let mut end = counters;
        for entry in module.entries.iter_mut().rev() {
            entry.counters.end = std::mem::replace(&mut end, entry.counters.start);
        }
        Ok(module)
    }

    /// Walks the headers of `records`, which lie `distance` bytes after the first counter.
    fn add_records(&mut self, mut records: Vec<u8>, distance: u64) -> Result<(), Cause> {
        let cut_short = || Cause::damaged("its site table is cut short");
        let mut at = 0;
        while at < records.len() {
            let header = records.get(at..at + HEADER_BYTES).ok_or_else(cut_short)?;
            let [version, length, to_counter] = [0, 1, 2].map(|word| u32::from_le_bytes(header.as_chunks().0[word]));
            if version != unmaze_abi::VERSION {
                return Err(Cause::OtherVersion(version));
            }
            let first = distance.wrapping_add(at as u64).wrapping_add_signed((to_counter as i32).into());
            if first >= self.counters.into() {
                return Err(Cause::damaged("a function's counters lie outside their section"));
            }
            let start = at + HEADER_BYTES;
            at = start + length as usize;
            if at > records.len() {
                return Err(cut_short());
            }
            let body = self.table.len() + start..self.table.len() + at;
            self.entries.push(Entry { counters: first as u32..self.counters, body, decoded: OnceLock::new() });
        }
        if self.table.is_empty() {
            self.table = records;
        } else {
            self.table.append(&mut records);
        }
        Ok(())
    }

    pub fn edges(&self) -> Range<u32> {
        self.first_edge..self.first_edge + self.counters
    }

    /// The counters of its functions. The section starts with one that only holds its place.
    pub fn edge_count(&self) -> usize {
        self.entries.iter().map(|entry| entry.counters.len()).sum()
    }

    pub fn functions(&self) -> impl Iterator<Item = &Decoded> {
        self.entries.iter().filter_map(|entry| self.decode(entry))
    }

    /// The function that has `edge`.
    pub fn function_at(&self, edge: u32) -> Option<&Decoded> {
        let owners = self.owners.get_or_init(|| {
            let mut owners = vec![NOBODY; self.counters as usize];
            for (index, entry) in self.entries.iter().enumerate() {
                owners[entry.counters.start as usize..entry.counters.end as usize].fill(index as u32);
            }
            owners
        });
        let owner = *owners.get(edge.checked_sub(self.first_edge)? as usize)?;
        self.decode(self.entries.get(owner as usize)?)
    }

    fn decode<'a>(&self, entry: &'a Entry) -> Option<&'a Decoded> {
        let decode = || {
            let record = table::Function::decode(&self.table[entry.body.clone()])?;
            let fits = (1..=entry.counters.len()).contains(&(record.counters as usize));
            let owners = (fits && indices_are_valid(&record)).then(|| site_owners(&record))??;
            Some(Box::new(Decoded { record, first_edge: self.first_edge + entry.counters.start, owners }))
        };
        entry.decoded.get_or_init(decode).as_deref()
    }
}

impl Decoded {
    /// The index of the site that has this function's `counter`.
    pub fn site_at(&self, counter: u32) -> Option<u32> {
        self.owners.get(counter as usize).copied().filter(|&owner| owner != NOBODY)
    }
}

fn indices_are_valid(record: &table::Function) -> bool {
    let is_block = |block: &u32| (*block as usize) < record.blocks.len();
    let is_line = |&(file, line): &(u32, u32)| line == 0 || (file as usize) < record.files.len();
    let is_position = |position: Position| is_line(&(position.file, position.line));
    is_position(record.position)
        && record.sites.iter().all(|site| is_block(&site.block) && is_position(site.position))
        && record.blocks.iter().all(|block| block.successors.iter().all(is_block) && block.lines.iter().all(is_line))
}

/// None if the sites' counters overlap, or are not the function's.
fn site_owners(record: &table::Function) -> Option<Vec<u32>> {
    let mut owners = vec![NOBODY; record.counters as usize];
    let mut free = 1;
    for (index, site) in record.sites.iter().enumerate() {
        let first = Some(site.first_counter as usize).filter(|&first| first >= free)?;
        free = first + site.kind.sides() as usize;
        owners.get_mut(first..free)?.fill(index as u32);
    }
    Some(owners)
}
