//! The sections and symbols of one ELF file, read on demand.

use crate::Cause;
use object::{Architecture, CompressionFormat, LittleEndian, Object, ObjectKind, ObjectSection, ObjectSymbol};
use object::{ReadCache, SymbolKind, read::elf::ElfFile64};
use std::{
    fs::{self, File},
    os::unix::fs::FileExt,
    path::Path,
};

/// Enough of a file's start to tell what it is.
const SNIFFED_BYTES: u64 = 512;

pub struct Elf {
    file: File,
    length: u64,
    sections: Vec<Section>,
    pub is_object_file: bool,
    pub has_entry_point: bool,
}

pub struct Section {
    name: Vec<u8>,
    pub address: u64,
    pub size: u64,
    /// The offset of its bytes. None if the file holds none, or holds them compressed.
    offset: Option<u64>,
}

pub struct FunctionSymbol {
    pub name: String,
    pub address: u64,
    pub size: u64,
}

impl Elf {
    pub fn open(path: &Path) -> Result<Self, Cause> {
        // Opening a FIFO would block, so look first.
        if !fs::metadata(path)?.is_file() {
            return Err(Cause::NotAFile);
        }
        let file = File::open(path)?;
        let length = file.metadata()?.len();
        let mut start = vec![0; length.min(SNIFFED_BYTES) as usize];
        file.read_exact_at(&mut start, 0)?;
        check_kind(&start)?;

        let cache = ReadCache::new(&file);
        let parsed = ElfFile64::<LittleEndian, _>::parse(&cache)?;
        if parsed.architecture() != Architecture::X86_64 {
            return Err(Cause::OtherArchitecture);
        }
        let describe = |section: object::read::elf::ElfSection64<_, _>| {
            let is_plain = section.compressed_file_range()?.format == CompressionFormat::None;
            let offset = section.file_range().filter(|_| is_plain).map(|(offset, _)| offset);
            Ok(Section {
                name: section.name_bytes()?.to_vec(),
                address: section.address(),
                size: section.size(),
                offset,
            })
        };
        let sections = parsed.sections().map(describe).collect::<Result<_, Cause>>()?;
        let (is_object_file, has_entry_point) = (parsed.kind() == ObjectKind::Relocatable, parsed.entry() != 0);
        Ok(Self { file, length, sections, is_object_file, has_entry_point })
    }

    pub fn sections_named(&self, name: &str) -> impl Iterator<Item = &Section> {
        self.sections.iter().filter(move |section| section.name == name.as_bytes())
    }

    pub fn section(&self, name: &str) -> Option<&Section> {
        self.sections_named(name).next()
    }

    pub fn read(&self, section: &Section) -> Result<Vec<u8>, Cause> {
        self.read_start(section, u64::MAX)
    }

    pub fn read_start(&self, section: &Section, limit: u64) -> Result<Vec<u8>, Cause> {
        let fits = |offset: &u64| offset.checked_add(section.size).is_some_and(|end| end <= self.length);
        let offset = section.offset.filter(fits).ok_or_else(|| Cause::damaged("a section lies outside the file"))?;
        let mut bytes = vec![0; section.size.min(limit) as usize];
        self.file.read_exact_at(&mut bytes, offset)?;
        Ok(bytes)
    }

    /// The BLAKE3 hash of the whole file.
    pub fn digest(&self) -> Result<[u8; 32], Cause> {
        const CHUNK_BYTES: u64 = 1 << 16;
        let mut hasher = blake3::Hasher::new();
        let mut buffer = vec![0; CHUNK_BYTES as usize];
        for offset in (0..self.length).step_by(buffer.len()) {
            let chunk = &mut buffer[..CHUNK_BYTES.min(self.length - offset) as usize];
            self.file.read_exact_at(chunk, offset)?;
            hasher.update(chunk);
        }
        Ok(hasher.finalize().into())
    }

    /// The functions of both symbol tables, by address. Those that it only imports have address 0.
    /// This moves the file's cursor, so only one thread may call it at a time.
    pub fn function_symbols(&self) -> Result<Vec<FunctionSymbol>, Cause> {
        let cache = ReadCache::new(&self.file);
        let parsed = ElfFile64::<LittleEndian, _>::parse(&cache)?;
        let mut symbols = Vec::new();
        for (table, names) in [(parsed.symbols(), ".strtab"), (parsed.dynamic_symbols(), ".dynstr")] {
            // One read for all the names, where the cache would make one for each.
            let Some(names) = self.section(names) else { continue };
            let names = self.read(names)?;
            for symbol in table.filter(|symbol| symbol.kind() == SymbolKind::Text) {
                let start = names.get(symbol.elf_symbol().st_name.get(LittleEndian) as usize..).unwrap_or_default();
                let name = String::from_utf8_lossy(start.split(|&byte| byte == 0).next().unwrap_or_default());
                symbols.push(FunctionSymbol {
                    name: name.into_owned(),
                    address: symbol.address(),
                    size: symbol.size(),
                });
            }
        }
        symbols.sort_by_key(|symbol| symbol.address);
        Ok(symbols)
    }
}

fn check_kind(start: &[u8]) -> Result<(), Cause> {
    const CLASS_64: u8 = 2;
    const LITTLE_ENDIAN: u8 = 1;
    match start {
        [0x7f, b'E', b'L', b'F', CLASS_64, LITTLE_ENDIAN, ..] => Ok(()),
        [0x7f, b'E', b'L', b'F', _, _, ..] => Err(Cause::OtherArchitecture),
        [b'#', b'!', ..] if String::from_utf8_lossy(start).contains("libtool") => Err(Cause::LibtoolWrapper),
        [b'#', b'!', ..] => Err(Cause::Script),
        _ => Err(Cause::NotElf),
    }
}
