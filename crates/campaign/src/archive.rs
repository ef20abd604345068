//! A zip archive of seeds. Its members are unpacked into memory one at a time, and never to disk.

use flate2::read::DeflateDecoder;
use rawzip::{CompressionMethod, FileReader, RECOMMENDED_BUFFER_SIZE, ZipArchive, ZipArchiveEntryWayfinder};
use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

const MAX_UNPACKED_BYTES: u64 = 1 << 30;
const MAX_MEMBERS: usize = 1_000_000;
/// Of a member's name, this much is kept for messages.
const SHOWN_NAME_BYTES: usize = 200;

#[derive(Debug, thiserror::Error)]
pub enum ArchiveError {
    #[error("it cannot be read: {0}")]
    Unreadable(#[from] io::Error),
    #[error("it is no whole zip archive: {0}")]
    Damaged(#[from] rawzip::Error),
    #[error("the name {0:?} leads out of it")]
    Escapes(String),
    #[error("it unpacks to more than 1 GiB; if that is meant, unpack it and give -i the folder")]
    TooLarge,
    #[error("it has more than {MAX_MEMBERS} members")]
    TooMany,
    #[error("{0:?} is encrypted, or packed by another method than deflate")]
    Unsupported(String),
    #[error("{0:?} does not unpack to the size and checksum that it states: {1}")]
    Untrue(String, io::Error),
}

pub struct Archive {
    pub path: PathBuf,
    zip: ZipArchive<FileReader>,
    /// Its regular files.
    pub members: Vec<Member>,
}

pub struct Member {
    pub name: String,
    place: ZipArchiveEntryWayfinder,
    is_deflated: bool,
}

impl Member {
    /// What the archive states. No more than that is ever unpacked.
    pub fn size(&self) -> u64 {
        self.place.uncompressed_size_hint()
    }
}

impl Archive {
    /// Checks every name, and the sum of the sizes.
    pub fn open(path: &Path) -> Result<Self, ArchiveError> {
        let mut buffer = vec![0; RECOMMENDED_BUFFER_SIZE];
        let zip = ZipArchive::from_file(File::open(path)?, &mut buffer)?;
        let (mut entries, mut members) = (zip.entries(&mut buffer), Vec::new());
        let (mut count, mut bytes) = (0, 0u64);
        while let Some(entry) = entries.next_entry()? {
            let whole = entry.file_path().as_bytes();
            let name = String::from_utf8_lossy(&whole[..whole.len().min(SHOWN_NAME_BYTES)]).into_owned();
            let method = entry.compression_method();
            let is_deflated = method == CompressionMethod::DEFLATE;
            (count, bytes) = (count + 1, bytes.saturating_add(entry.uncompressed_size_hint()));
            match () {
                () if leads_out(whole) => return Err(ArchiveError::Escapes(name)),
                () if bytes > MAX_UNPACKED_BYTES => return Err(ArchiveError::TooLarge),
                () if count > MAX_MEMBERS => return Err(ArchiveError::TooMany),
                () if entry.is_dir() || entry.mode().is_symlink() => {}
                () if entry.flags().is_encrypted() || !is_deflated && method != CompressionMethod::STORE => {
                    return Err(ArchiveError::Unsupported(name));
                }
                () => members.push(Member { name, place: entry.wayfinder(), is_deflated }),
            }
        }
        Ok(Self { path: path.into(), zip, members })
    }

    pub fn unpack(&self, member: &Member) -> Result<Vec<u8>, ArchiveError> {
        let entry = self.zip.get_entry(member.place)?;
        let reader: Box<dyn Read + '_> =
            if member.is_deflated { Box::new(DeflateDecoder::new(entry.reader())) } else { Box::new(entry.reader()) };
        let mut bytes = Vec::new();
        // The verifier fails at the first byte too many.
        let read = entry.verifying_reader(reader.take(member.size() + 1)).read_to_end(&mut bytes);
        read.map(|_| bytes).map_err(|cause| ArchiveError::Untrue(member.name.clone(), cause))
    }
}

/// Whether some other tool, on any system, would unpack a member of this name outside its folder.
fn leads_out(name: &[u8]) -> bool {
    let is_separator = |byte: &u8| matches!(byte, b'/' | b'\\');
    name.first().is_some_and(is_separator) || name.split(is_separator).any(|part| part == b"..")
}
