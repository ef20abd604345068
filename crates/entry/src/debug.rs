//! The part of DWARF that describes types, variables and functions, as one tree.

use crate::EntryError;
use gimli::{AttributeValue, DwAte, DwTag, EndianSlice, LittleEndian};
use object::{Object, ObjectSection};
use rustc_hash::FxHashMap;
use std::path::PathBuf;

/// Chains of typedefs and of declarations are followed this far.
const MAX_CHAIN: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DieId(u32);

pub struct Die {
    pub tag: DwTag,
    pub name: String,
    linkage_name: String,
    /// The offsets of its type, and of the declaration that it completes.
    type_offset: Option<usize>,
    origin_offset: Option<usize>,
    pub size: Option<u64>,
    pub encoding: Option<DwAte>,
    /// A member's first bit, and its bits if it is a bit-field.
    pub first_bit: Option<u64>,
    pub bits: Option<u64>,
    /// Of an array's range.
    pub count: Option<u64>,
    pub is_declaration: bool,
    pub is_external: bool,
    pub is_passed_by_reference: bool,
    pub children: Vec<DieId>,
    /// Its source file's index.
    pub unit: usize,
    /// Whether it is in a function.
    is_local: bool,
}

#[derive(Default)]
pub struct Debug {
    dies: Vec<Die>,
    by_offset: FxHashMap<usize, DieId>,
    pub files: Vec<PathBuf>,
    /// Records with a definition, by name. Functions and variables, by the name of their symbol.
    records: FxHashMap<String, DieId>,
    symbols: FxHashMap<String, Vec<DieId>>,
}

impl std::ops::Index<DieId> for Debug {
    type Output = Die;

    fn index(&self, id: DieId) -> &Die {
        &self.dies[id.0 as usize]
    }
}

pub fn is_record(tag: DwTag) -> bool {
    matches!(tag, gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type)
}

pub fn is_pointer(tag: DwTag) -> bool {
    matches!(tag, gimli::DW_TAG_pointer_type | gimli::DW_TAG_reference_type | gimli::DW_TAG_rvalue_reference_type)
}

impl Debug {
    pub fn read(elf: &[u8]) -> Result<Self, EntryError> {
        let file = object::File::parse(elf).map_err(|error| EntryError::Unreadable(error.to_string()))?;
        let section = |id: gimli::SectionId| {
            let bytes = file.section_by_name(id.name()).and_then(|section| section.data().ok());
            Ok::<_, gimli::Error>(EndianSlice::new(bytes.unwrap_or_default(), LittleEndian))
        };
        let mut debug = Self::default();
        let read = gimli::Dwarf::load(section).and_then(|dwarf| debug.add_units(&dwarf));
        read.map_err(|error| EntryError::Unreadable(error.to_string()))?;
        for id in (0..debug.dies.len() as u32).map(DieId) {
            let die = &debug.dies[id.0 as usize];
            if is_record(die.tag) && !die.is_declaration && !die.name.is_empty() {
                debug.records.entry(die.name.clone()).or_insert(id);
            } else if matches!(die.tag, gimli::DW_TAG_subprogram | gimli::DW_TAG_variable) && !die.is_local {
                let name = debug.symbol_name(id).to_owned();
                debug.symbols.entry(name).or_default().push(id);
            }
        }
        Ok(debug)
    }

    fn add_units(&mut self, dwarf: &gimli::Dwarf<EndianSlice<LittleEndian>>) -> gimli::Result<()> {
        let mut headers = dwarf.units();
        while let Some(header) = headers.next()? {
            let unit = dwarf.unit(header)?;
            let parts = [unit.comp_dir, unit.name].map(|part| part.map(|part| part.to_string_lossy().into_owned()));
            self.files.push(parts.into_iter().flatten().collect());
            let (mut entries, mut parents) = (unit.entries(), Vec::<DieId>::new());
            while let Some(entry) = entries.next_dfs()? {
                let text =
                    |name| Some(dwarf.attr_string(&unit, entry.attr_value(name)?).ok()?.to_string_lossy().into_owned());
                let number = |name| entry.attr(name)?.udata_value();
                let reference = |name| match entry.attr_value(name)? {
                    AttributeValue::UnitRef(offset) => Some(offset.to_debug_info_offset(&unit.header)?.0),
                    AttributeValue::DebugInfoRef(offset) => Some(offset.0),
                    _ => None,
                };
                parents.truncate(entry.depth().max(0) as usize);
                let (id, parent) = (DieId(self.dies.len() as u32), parents.last().map(|&parent| &self[parent]));
                let die = Die {
                    tag: entry.tag(),
                    name: text(gimli::DW_AT_name).unwrap_or_default(),
                    linkage_name: text(gimli::DW_AT_linkage_name).unwrap_or_default(),
                    type_offset: reference(gimli::DW_AT_type),
                    origin_offset: reference(gimli::DW_AT_specification).or(reference(gimli::DW_AT_abstract_origin)),
                    size: number(gimli::DW_AT_byte_size),
                    encoding: match entry.attr_value(gimli::DW_AT_encoding) {
                        Some(AttributeValue::Encoding(encoding)) => Some(encoding),
                        _ => None,
                    },
                    first_bit: number(gimli::DW_AT_data_bit_offset)
                        .or(number(gimli::DW_AT_data_member_location).map(|at| at.saturating_mul(8))),
                    bits: number(gimli::DW_AT_bit_size),
                    count: number(gimli::DW_AT_count)
                        .or(number(gimli::DW_AT_upper_bound).map(|last| last.wrapping_add(1))),
                    is_declaration: entry.has_attr(gimli::DW_AT_declaration),
                    is_external: entry.has_attr(gimli::DW_AT_external),
                    is_passed_by_reference: entry.attr_value(gimli::DW_AT_calling_convention)
                        == Some(AttributeValue::CallingConvention(gimli::DW_CC_pass_by_reference)),
                    children: Vec::new(),
                    unit: self.files.len() - 1,
                    is_local: parent.is_some_and(|parent| parent.is_local || parent.tag == gimli::DW_TAG_subprogram),
                };
                self.dies.push(die);
                self.by_offset.extend(entry.offset().to_debug_info_offset(&unit.header).map(|offset| (offset.0, id)));
                parents.last().into_iter().for_each(|parent| self.dies[parent.0 as usize].children.push(id));
                parents.push(id);
            }
        }
        Ok(())
    }

    /// An entry, and then the declarations that it completes.
    pub fn with_origins(&self, id: DieId) -> impl Iterator<Item = &Die> {
        std::iter::successors(Some(&self[id]), |die| Some(&self[*self.by_offset.get(&die.origin_offset?)?]))
            .take(MAX_CHAIN)
    }

    pub fn name(&self, id: DieId) -> &str {
        self.with_origins(id).map(|die| die.name.as_str()).find(|name| !name.is_empty()).unwrap_or_default()
    }

    fn symbol_name(&self, id: DieId) -> &str {
        self.with_origins(id)
            .map(|die| die.linkage_name.as_str())
            .find(|name| !name.is_empty())
            .unwrap_or(self.name(id))
    }

    /// The record with this tag, or else the one that a typedef of this name stands for.
    pub fn record_named(&self, name: &str) -> Option<DieId> {
        self.records.get(name).copied().or_else(|| {
            let mut all = (0..self.dies.len() as u32).map(DieId);
            all.find(|&id| {
                self[id].tag == gimli::DW_TAG_typedef
                    && self[id].name == name
                    && self.bare(Some(id)).0.is_some_and(|bare| is_record(self[bare].tag))
            })
        })
    }

    /// The entries of the functions or variables that have this symbol.
    pub fn of_symbol(&self, name: &str) -> impl Iterator<Item = DieId> {
        self.symbols.get(name).into_iter().flatten().copied()
    }

    /// `None` stands for `void`.
    pub fn type_of(&self, id: DieId) -> Option<DieId> {
        self.by_offset.get(&self.with_origins(id).find_map(|die| die.type_offset)?).copied()
    }

    /// A type without its qualifiers and typedefs, and the name of the innermost typedef.
    pub fn bare(&self, mut id: Option<DieId>) -> (Option<DieId>, &str) {
        let mut alias = "";
        for _ in 0..MAX_CHAIN {
            let Some(current) = id else { break };
            match self[current].tag {
                gimli::DW_TAG_typedef => alias = &self[current].name,
                gimli::DW_TAG_const_type
                | gimli::DW_TAG_volatile_type
                | gimli::DW_TAG_restrict_type
                | gimli::DW_TAG_atomic_type => {}
                tag if is_record(tag) && self[current].is_declaration => {
                    return (self.records.get(&self[current].name).copied(), alias);
                }
                _ => return (id, alias),
            }
            id = self.type_of(current);
        }
        (None, alias)
    }

    /// Zero for what has none.
    pub fn size(&self, id: Option<DieId>) -> u64 {
        let (mut id, mut count) = (self.bare(id).0, 1u64);
        for _ in 0..MAX_CHAIN {
            let Some(current) = id else { break };
            match self[current].tag {
                gimli::DW_TAG_array_type => count = count.saturating_mul(self.length(current)),
                tag if is_pointer(tag) => return count.saturating_mul(8),
                _ => return count.saturating_mul(self[current].size.unwrap_or(0)),
            }
            id = self.bare(self.type_of(current)).0;
        }
        0
    }

    /// The elements of an array, over all its dimensions.
    pub fn length(&self, array: DieId) -> u64 {
        self[array].children.iter().fold(1, |length, &range| length.saturating_mul(self[range].count.unwrap_or(0)))
    }

    pub fn parameters(&self, function: DieId) -> impl Iterator<Item = DieId> {
        self[function].children.iter().copied().filter(|&child| self[child].tag == gimli::DW_TAG_formal_parameter)
    }
}
