//! The files of an exploration under OUT.

use crate::{
    ExploreError, Program,
    checkpoint::{Checkpoint, Refusal},
    ledger::Root,
    shelf::Shelf,
    tally::Tally,
    tests,
};
use std::{
    fs::{self, File},
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
};
use unmaze_executor::Example;

const OWN_FOLDER: &str = "explore";
/// The tests as plain inputs, where a campaign in the same OUT finds them.
pub const QUEUE_FOLDER: &str = "explore/queue";
const CHECKPOINT: &str = "explore/checkpoint";
const PROGRAM: &str = "explore/program";

pub struct Folder {
    /// Without OUT, a temporary folder is made for the first test, and stays.
    out: Option<PathBuf>,
    /// Held by one that can be resumed.
    lock: Option<File>,
    identity: [u8; 32],
    generation: u32,
}

/// Where an exploration stands.
pub struct Standing {
    pub roots: Vec<Root>,
    pub covered: Vec<u32>,
    pub tally: Tally,
    pub shelf: Shelf,
}

fn cannot_write(path: &Path) -> impl FnOnce(io::Error) -> ExploreError {
    |error| ExploreError::CannotWrite { path: path.into(), error }
}

/// The program of the checkpoint in `out`, if there is one.
pub fn kept_program(out: &Path) -> Option<Vec<u8>> {
    out.join(CHECKPOINT).exists().then(|| fs::read(out.join(PROGRAM)).ok())?
}

impl Folder {
    pub fn open(out: Option<&Path>, identity: [u8; 32]) -> Result<Self, ExploreError> {
        let lock = |out: &Path| {
            fs::create_dir_all(out.join(OWN_FOLDER)).map_err(cannot_write(out))?;
            let lock = File::open(out.join(OWN_FOLDER)).map_err(cannot_write(out))?;
            // Where the file system has no locks, nothing keeps a second run out.
            if matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock)) {
                Err(ExploreError::Busy(out.into()))
            } else {
                Ok(lock)
            }
        };
        Ok(Self { out: out.map(PathBuf::from), lock: out.map(lock).transpose()?, identity, generation: 0 })
    }

    fn path(&self, name: &str) -> PathBuf {
        self.out.as_deref().unwrap_or(Path::new("")).join(name)
    }

    /// The folder that the tests are in, once there is one.
    pub fn out(&self) -> Option<&Path> {
        self.out.as_deref()
    }

    pub fn test_path(&self, number: u64) -> PathBuf {
        self.path(&test_name(number))
    }

    fn input_path(&self, number: u64) -> PathBuf {
        self.path(&format!("{QUEUE_FOLDER}/id:{number:06}"))
    }

    fn shelf_path(&self, generation: u32) -> PathBuf {
        self.path(&format!("{OWN_FOLDER}/states-{generation}"))
    }

    /// From the checkpoint if there is one. `None` if that is damaged, and then nothing is changed.
    pub fn resume(&mut self, program: &Program) -> Result<Option<Standing>, ExploreError> {
        let path = self.path(CHECKPOINT);
        let bytes = match self.lock.as_ref().map(|_| fs::read(&path)) {
            Some(Ok(bytes)) => bytes,
            Some(Err(error)) if error.kind() != ErrorKind::NotFound => {
                return Err(ExploreError::CannotRead { path, error });
            }
            _ => return self.start(program).map(Some),
        };
        let checkpoint = match Checkpoint::decode(&bytes) {
            Ok(checkpoint) if checkpoint.identity == self.identity => checkpoint,
            Ok(_) => return Err(ExploreError::OtherProgram(self.out.clone().unwrap_or_default())),
            Err(Refusal::LaterVersion) => return Err(ExploreError::LaterVersion(path)),
            Err(Refusal::Damaged) => return Ok(None),
        };
        // Copying the blobs that are still needed checks them all, and leaves the others behind.
        self.generation = checkpoint.generation + 1;
        let (old, mut shelf) =
            (self.shelf_path(checkpoint.generation), Shelf::new(Some(self.shelf_path(self.generation))));
        let mut digests = checkpoint.roots.iter().filter_map(|root| root.digest).peekable();
        if digests.peek().is_some() {
            let saved = File::open(&old).ok().and_then(|file| Shelf::open(file, checkpoint.length).ok());
            if saved.is_none_or(|mut saved| shelf.copy_from(&mut saved, digests).is_err()) {
                let _ = fs::remove_file(shelf.path());
                return Ok(None);
            }
        }
        let (roots, tally) = (checkpoint.roots.into_owned(), checkpoint.tally.into_owned());
        self.save(&roots, checkpoint.covered.clone(), &tally, shelf.flush())?;
        let _ = fs::remove_file(old);
        // The paths of tests that were written after the checkpoint will run again.
        for number in (tally.tests.end..).take_while(|&number| fs::remove_file(self.test_path(number)).is_ok()) {
            let _ = fs::remove_file(self.input_path(number));
        }
        Ok(Some(Standing { roots, covered: checkpoint.covered, tally, shelf }))
    }

    /// Tests are numbered after any that OUT has already.
    fn start(&mut self, program: &Program) -> Result<Standing, ExploreError> {
        if self.lock.is_some() {
            fs::write(self.path(PROGRAM), program.bytes()).map_err(cannot_write(&self.path(PROGRAM)))?;
        }
        let names = self.out.iter().flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.file_name());
        let numbers =
            names.filter_map(|name| name.to_str()?.strip_prefix("test")?.strip_suffix(".ktest")?.parse::<u32>().ok());
        let first = u64::from(numbers.max().unwrap_or(0)) + 1;
        let (roots, tally) = (vec![Root::default()], Tally { tests: first..first, ..Tally::default() });
        self.save(&roots, Vec::new(), &tally, Ok((0, None)))?;
        Ok(Standing {
            roots,
            covered: Vec::new(),
            tally,
            shelf: Shelf::new(self.lock.as_ref().map(|_| self.shelf_path(0))),
        })
    }

    /// `flushed` is from the shelf that holds `roots`. A checkpoint appears whole, and after the blobs that it needs.
    pub fn save(
        &self,
        roots: &[Root],
        covered: Vec<u32>,
        tally: &Tally,
        flushed: io::Result<(u64, Option<File>)>,
    ) -> Result<(), ExploreError> {
        if self.lock.is_none() {
            return Ok(());
        }
        let (path, shelf) = (self.path(CHECKPOINT), self.shelf_path(self.generation));
        let (length, blobs) = flushed.map_err(cannot_write(&shelf))?;
        let (identity, generation, tally) = (self.identity, self.generation, std::borrow::Cow::Borrowed(tally));
        let bytes = Checkpoint { identity, generation, length, roots: roots.into(), covered, tally }.encode();
        let write = || {
            let mut file = File::create(path.with_extension("new"))?;
            file.write_all(&bytes)?;
            if let Some(blobs) = blobs.filter(|_| !roots.is_empty()) {
                blobs.sync_data().and_then(|()| file.sync_data())?;
            }
            fs::rename(path.with_extension("new"), &path)
        };
        write().map_err(cannot_write(&path))?;
        if roots.is_empty() {
            let _ = fs::remove_file(shelf);
        }
        Ok(())
    }

    pub fn write_test(&mut self, number: u64, example: &Example, arguments: &[Vec<u8>]) -> Result<(), ExploreError> {
        if self.out.is_none() {
            let folder = tempfile::Builder::new().prefix("unmaze-explore-").tempdir();
            self.out = Some(folder.map_err(cannot_write(&std::env::temp_dir()))?.keep());
        }
        let path = self.test_path(number);
        fs::write(&path, tests::ktest_of(example, arguments).encode()).map_err(cannot_write(&path))?;
        let Some(input) = tests::plain_input(example).filter(|_| self.lock.is_some()) else { return Ok(()) };
        let (path, draft) = (self.input_path(number), self.path(&format!("{OWN_FOLDER}/input.new")));
        let write = || fs::create_dir_all(self.path(QUEUE_FOLDER)).and_then(|()| fs::write(&draft, input));
        write().and_then(|()| fs::rename(&draft, &path)).map_err(cannot_write(&path))
    }
}

pub fn test_name(number: u64) -> String {
    format!("test{number:06}.ktest")
}
