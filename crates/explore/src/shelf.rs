//! The blobs of saved states: one file that only grows, and its newest part in memory.
//!
//! Each blob follows its length, as four little-endian bytes.

use rustc_hash::FxHashMap;
use std::{
    fs::File,
    io::{self, BufReader, Read},
    os::unix::fs::FileExt,
    path::PathBuf,
};
use unmaze_executor::persist::{self, Blobs, Damaged, Digest};

const MAX_UNWRITTEN_BYTES: usize = 4 << 20;
const LENGTH_BYTES: usize = 4;

#[derive(Default)]
pub struct Shelf {
    /// Without one the file is a temporary one. Either is made when it is first needed.
    path: Option<PathBuf>,
    file: Option<File>,
    written: u64,
    unwritten: Vec<u8>,
    places: FxHashMap<Digest, u64>,
    /// Why the last write failed. What it was to write is still here.
    failure: Option<io::Error>,
}

impl Shelf {
    pub fn new(path: Option<PathBuf>) -> Self {
        Self { path, ..Self::default() }
    }

    /// The first `length` bytes of a file, for reading.
    pub fn open(file: File, length: u64) -> Result<Self, Damaged> {
        let (mut reader, mut places, mut at, mut blob) = (BufReader::new(&file), FxHashMap::default(), 0, Vec::new());
        while at < length {
            let mut header = [0; LENGTH_BYTES];
            reader.read_exact(&mut header).map_err(|_| Damaged)?;
            blob.clear();
            reader.by_ref().take(u32::from_le_bytes(header).into()).read_to_end(&mut blob).map_err(|_| Damaged)?;
            places.insert(Digest::of(&blob), at);
            at += (LENGTH_BYTES + blob.len()) as u64;
        }
        Ok(Self { file: Some(file), written: at, places, ..Self::default() })
    }

    /// Takes from `other` all that `roots` refer to.
    pub fn copy_from(&mut self, other: &mut Self, roots: impl Iterator<Item = Digest>) -> Result<(), Damaged> {
        let mut pending: Vec<Digest> = roots.collect();
        while let Some(digest) = pending.pop() {
            if !self.places.contains_key(&digest) {
                let blob = other.get(digest).ok_or(Damaged)?;
                pending.extend(persist::split_blob(&blob)?.0);
                self.put(digest, &blob);
            }
        }
        Ok(())
    }

    pub fn has(&self, digest: Digest) -> bool {
        self.places.contains_key(&digest)
    }

    pub fn path(&self) -> PathBuf {
        self.path.clone().unwrap_or_else(std::env::temp_dir)
    }

    pub fn take_failure(&mut self) -> Option<io::Error> {
        self.failure.take()
    }

    fn write(&mut self) -> io::Result<()> {
        let file = match (self.file.take(), &self.path) {
            (Some(file), _) => file,
            (None, Some(path)) => File::options().read(true).write(true).create(true).truncate(true).open(path)?,
            (None, None) => tempfile::tempfile()?,
        };
        self.file.insert(file).write_all_at(&self.unwritten, self.written)?;
        self.written += self.unwritten.len() as u64;
        self.unwritten.clear();
        Ok(())
    }

    /// Writes all that it has, and returns the length and another handle of its file, if it needs one.
    pub fn flush(&mut self) -> io::Result<(u64, Option<File>)> {
        if !self.unwritten.is_empty() {
            self.write()?;
        }
        Ok((self.written, self.file.as_ref().map(File::try_clone).transpose()?))
    }

    fn read(&self, into: &mut [u8], at: u64) -> Option<()> {
        match at.checked_sub(self.written) {
            Some(at) => self.unwritten.get(at as usize..)?.read_exact(into).ok(),
            None => self.file.as_ref()?.read_exact_at(into, at).ok(),
        }
    }
}

impl Blobs for Shelf {
    fn put(&mut self, digest: Digest, blob: &[u8]) {
        let std::collections::hash_map::Entry::Vacant(place) = self.places.entry(digest) else { return };
        place.insert(self.written + self.unwritten.len() as u64);
        self.unwritten.extend((blob.len() as u32).to_le_bytes());
        self.unwritten.extend(blob);
        if self.unwritten.len() > MAX_UNWRITTEN_BYTES && self.failure.is_none() {
            self.failure = self.write().err();
        }
    }

    fn get(&mut self, digest: Digest) -> Option<Vec<u8>> {
        let (at, mut header) = (*self.places.get(&digest)?, [0; LENGTH_BYTES]);
        self.read(&mut header, at)?;
        let length = u64::from(u32::from_le_bytes(header)).min(self.written + self.unwritten.len() as u64 - at);
        let mut blob = vec![0; length as usize];
        self.read(&mut blob, at + LENGTH_BYTES as u64).map(|()| blob)
    }
}
