//! Keeps a campaign's folder within a size, by giving up what can be made again.

use crate::{StoreError, database::Database, folder::Folder, learning};
use std::{fmt, fs, os::unix::fs::MetadataExt, path::Path, time::Instant};

/// Files are dropped when all but one part in this many of the cap is used, since the folder grows between looks.
const HEADROOM: u64 = 16;
/// After measuring the folder it waits this many times as long as that took.
const REST: u32 = 100;

/// What a lack of room has come to, in the order in which it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shortage {
    /// The log of decisions is dropped, and no longer kept.
    NoDecisions,
    /// So are the stored queries and answers.
    NoQueries,
    /// What is never dropped takes more than the cap.
    Full,
}

impl fmt::Display for Shortage {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::NoDecisions => "OUT is near --max-disk, so it no longer keeps the log of decisions",
            Self::NoQueries => "OUT is near --max-disk, so it no longer keeps hard queries and their answers",
            Self::Full => "the campaign ends, since its inputs and findings fill --max-disk; raise that to go on",
        })
    }
}

#[derive(Default)]
pub(crate) struct Cap {
    worst: Option<Shortage>,
    rests_until: Option<Instant>,
}

impl Cap {
    pub fn has_come_to(&self, shortage: Shortage) -> bool {
        self.worst >= Some(shortage)
    }

    /// Returns the shortages that are new.
    pub fn enforce(
        &mut self,
        folder: &Folder,
        database: &Database,
        bytes: u64,
        is_urgent: bool,
    ) -> Result<Vec<Shortage>, StoreError> {
        let started = Instant::now();
        if !is_urgent && self.rests_until.is_some_and(|until| started < until) {
            return Ok(Vec::new());
        }
        let (mut used, near) = (disk_use(folder.root()), bytes - bytes / HEADROOM);
        self.rests_until = Some(Instant::now() + started.elapsed() * REST);
        if used > near && folder.release_space() {
            used = disk_use(folder.root());
        }
        let mut news = Vec::new();
        for (shortage, limit) in [(Shortage::NoDecisions, near), (Shortage::NoQueries, near), (Shortage::Full, bytes)] {
            if used <= limit || self.has_come_to(shortage) {
                continue;
            }
            match shortage {
                Shortage::NoDecisions => _ = fs::remove_file(folder.path(learning::DECISIONS)),
                Shortage::NoQueries => database.drop_queries()?,
                Shortage::Full => {}
            }
            (self.worst, used) = (Some(shortage), disk_use(folder.root()));
            news.push(shortage);
        }
        Ok(news)
    }
}

/// The bytes that `du` counts for a folder. Links are not followed.
fn disk_use(folder: &Path) -> u64 {
    const BLOCK_BYTES: u64 = 512;
    let of_child = |child: fs::DirEntry| match child.metadata() {
        Ok(facts) if facts.is_dir() => facts.blocks() * BLOCK_BYTES + disk_use(&child.path()),
        facts => facts.map_or(0, |facts| facts.blocks() * BLOCK_BYTES),
    };
    fs::read_dir(folder).into_iter().flatten().flatten().map(of_child).sum()
}
