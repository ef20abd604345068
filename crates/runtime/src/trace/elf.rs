//! Reads a loaded ELF object: its segments, its sections and the functions that it imports.

use crate::{kernel, sys};
use core::{ffi::CStr, ops::Range, slice};
use libc::{Elf64_Ehdr, Elf64_Phdr, Elf64_Shdr, Elf64_Sym, dl_phdr_info};
use unmaze_abi::{
    control::PAGE_BYTES,
    link::{GLOBALS_SECTION, GlobalBounds, SYMBOL_PREFIX},
};

const DT_PLTRELSZ: u64 = 2;
const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;
const DT_RELA: u64 = 7;
const DT_RELASZ: u64 = 8;
const DT_JMPREL: u64 = 23;
const DT_RELACOUNT: u64 = 0x6fff_fff9;
const R_X86_64_GLOB_DAT: u32 = 6;
const R_X86_64_JUMP_SLOT: u32 = 7;
const SHF_ALLOC: u64 = 2;
const SHF_EXECINSTR: u64 = 4;
const NAME_BYTES: usize = 32;

#[repr(C)]
struct Relocation {
    offset: u64,
    kind: u32,
    symbol: u32,
    addend: i64,
}

/// An entry of the global offset table that the loader fills with another object's symbol.
pub struct Import {
    pub name: &'static [u8],
    pub slot: usize,
    /// If not, the object may also take the function's address from it.
    pub is_only_called: bool,
}

pub struct Object<'a> {
    bias: usize,
    /// Empty for the executable.
    path: &'a CStr,
    segments: &'a [Elf64_Phdr],
}

impl<'a> Object<'a> {
    pub fn new(info: &dl_phdr_info, segments: &'a [Elf64_Phdr]) -> Self {
        let path = if info.dlpi_name.is_null() { c"" } else { c!(CStr::from_ptr(info.dlpi_name)) };
        Self { bias: info.dlpi_addr as usize, path, segments }
    }

    fn ranges(&self, kind: u32) -> impl Iterator<Item = (Range<usize>, u32)> {
        self.segments.iter().filter(move |segment| segment.p_type == kind).map(|segment| {
            let start = self.bias.wrapping_add(segment.p_vaddr as usize);
            (start..start + segment.p_memsz as usize, segment.p_flags)
        })
    }

    pub fn contains(&self, address: usize) -> bool {
        self.ranges(libc::PT_LOAD).any(|(range, _)| range.contains(&address))
    }

    /// The protection that the loader has left one of its addresses with.
    pub fn access_at(&self, address: usize) -> i32 {
        let page = |address: usize| address / PAGE_BYTES;
        let is_sealed = self
            .ranges(libc::PT_GNU_RELRO)
            .any(|(range, _)| (page(range.start)..page(range.end)).contains(&page(address)));
        let flags =
            self.ranges(libc::PT_LOAD).find(|(range, _)| range.contains(&address)).map_or(0, |(_, flags)| flags);
        let access = [(libc::PF_R, libc::PROT_READ), (libc::PF_W, libc::PROT_WRITE), (libc::PF_X, libc::PROT_EXEC)];
        let given = access.iter().filter(|(flag, _)| flags & flag != 0).fold(0, |all, (_, access)| all | access);
        if is_sealed { libc::PROT_READ } else { given }
    }

    fn dynamic(&self, tag: u64) -> Option<usize> {
        let (range, _) = self.ranges(libc::PT_DYNAMIC).next()?;
        // SAFETY: the loader has read these same pairs of a tag and a value.
        let entries = unsafe { slice::from_raw_parts(range.start as *const [u64; 2], range.len() / 16) };
        entries.iter().take_while(|entry| entry[0] != 0).find(|entry| entry[0] == tag).map(|entry| entry[1] as usize)
    }

    /// The loader relocates these addresses, unless the dynamic section is read-only.
    fn table(&self, tag: u64) -> Option<usize> {
        let address = self.dynamic(tag)?;
        [address, address.wrapping_add(self.bias)].into_iter().find(|&address| self.contains(address))
    }

    fn relocations(&self, table: u64, size: u64) -> &'static [Relocation] {
        let Some((start, bytes)) = self.table(table).zip(self.dynamic(size)) else { return &[] };
        // SAFETY: the loader has applied these.
        unsafe { slice::from_raw_parts(start as *const Relocation, bytes / size_of::<Relocation>()) }
    }

    pub fn imports(&self) -> impl Iterator<Item = Import> {
        let tables = self.table(DT_SYMTAB).zip(self.table(DT_STRTAB));
        // The relative ones come first, and there can be millions of them.
        let data = self.relocations(DT_RELA, DT_RELASZ).iter().skip(self.dynamic(DT_RELACOUNT).unwrap_or(0));
        let all = data.chain(self.relocations(DT_JMPREL, DT_PLTRELSZ));
        all.filter(|entry| matches!(entry.kind, R_X86_64_GLOB_DAT | R_X86_64_JUMP_SLOT)).filter_map(move |entry| {
            let (symbols, names) = tables?;
            // SAFETY: the loader looks this symbol up by this name.
            let (symbol, name) = unsafe {
                let symbol = &*(symbols as *const Elf64_Sym).add(entry.symbol as usize);
                (symbol, CStr::from_ptr((names + symbol.st_name as usize) as *const _))
            };
            (symbol.st_shndx == 0).then(|| Import {
                name: name.to_bytes(),
                slot: self.bias.wrapping_add(entry.offset as usize),
                is_only_called: entry.kind == R_X86_64_JUMP_SLOT,
            })
        })
    }

    /// Whether the plugin compiled any of it.
    pub fn is_instrumented(&self) -> bool {
        self.path.is_empty() || self.imports().any(|import| import.name.starts_with(SYMBOL_PREFIX.as_bytes()))
    }

    /// Calls `visit` with the header, the addresses and the start of the name of each section that
    /// is loaded. Only the object's file tells those.
    fn each_section(&self, mut visit: impl FnMut(&Elf64_Shdr, Range<usize>, &[u8; NAME_BYTES])) -> Option<()> {
        fn read<T: Copy>(file: i32, offset: u64) -> Option<T> {
            let mut value: T = sys::blank();
            (c!(kernel::pread(file, (&raw mut value).cast(), size_of::<T>(), offset)) > 0).then_some(value)
        }
        let path = if self.path.is_empty() { c"/proc/self/exe" } else { self.path };
        let file = c!(kernel::open(path.as_ptr(), libc::O_RDONLY | libc::O_CLOEXEC, 0));
        let visited = read::<Elf64_Ehdr>(file, 0).and_then(|header| {
            let section = |index: u16| {
                read::<Elf64_Shdr>(file, header.e_shoff + u64::from(index) * size_of::<Elf64_Shdr>() as u64)
            };
            let names = section(header.e_shstrndx)?.sh_offset;
            for section in (0..header.e_shnum).filter_map(section).filter(|section| section.sh_flags & SHF_ALLOC != 0) {
                let start = self.bias.wrapping_add(section.sh_addr as usize);
                let end = start.saturating_add(section.sh_size as usize);
                if self.ranges(libc::PT_LOAD).any(|(segment, _)| segment.start <= start && end <= segment.end) {
                    visit(&section, start..end, &read(file, names + u64::from(section.sh_name))?);
                }
            }
            Some(())
        });
        c!(kernel::close(file));
        visited
    }

    /// The bounds that the plugin recorded.
    pub fn globals(&self) -> &'static [GlobalBounds] {
        let mut table: &[GlobalBounds] = &[];
        self.each_section(|_, range, name| {
            let is_table = name.split(|&byte| byte == 0).next() == Some(GLOBALS_SECTION.as_bytes());
            if is_table && range.start.is_multiple_of(align_of::<GlobalBounds>()) {
                // SAFETY: it lies in a loaded segment, and any bytes are a value of the type.
                table =
                    unsafe { slice::from_raw_parts(range.start as *const _, range.len() / size_of::<GlobalBounds>()) };
            }
        });
        table
    }

    /// Calls `visit` with each stub that jumps through a slot, as the address of the jump's
    /// displacement and the slot's.
    pub fn each_stub(&self, mut visit: impl FnMut(usize, usize)) {
        self.each_section(|section, range, _| {
            if section.sh_flags & SHF_EXECINSTR == 0 || section.sh_entsize < 8 {
                return;
            }
            // SAFETY: it lies in a loaded segment.
            let code = unsafe { slice::from_raw_parts(range.start as *const u8, range.len()) };
            for stub in code.chunks_exact(section.sh_entsize as usize) {
                // `endbr64` and a `bnd` prefix may come before the jump.
                let stub = if let [0xf3, 0x0f, 0x1e, 0xfa, rest @ ..] = stub { rest } else { stub };
                if let &([0xff, 0x25, a, b, c, d, ref rest @ ..] | [0xf2, 0xff, 0x25, a, b, c, d, ref rest @ ..]) = stub
                {
                    let next = rest.as_ptr() as usize;
                    visit(next - size_of::<i32>(), next.wrapping_add_signed(i32::from_le_bytes([a, b, c, d]) as isize));
                }
            }
        });
    }
}
