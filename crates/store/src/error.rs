//! What can go wrong with an output folder. Each message names the cause and the cure.

use std::{
    io,
    path::{Path, PathBuf},
};

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot write to {path}: {cause}; give -o a folder that you may write to")]
    NotWritable { path: PathBuf, cause: io::Error },
    #[error("{0} is in use by another campaign; stop that one, or give -o another folder")]
    InUse(PathBuf),
    #[error(
        "{0} holds something other than a campaign; give -o a new or empty folder, or add --sync to work beside the fuzzers in it"
    )]
    Foreign(PathBuf),
    #[error("{0} holds no campaign; name the folder that `unmaze fuzz -o` was given")]
    NoCampaign(PathBuf),
    #[error("it holds another campaign than {0} does; give --snapshot or -o another folder")]
    OtherCampaign(PathBuf),
    #[error("{0} is a campaign's folder, but its file `format` is missing or damaged; its inputs are in queue/")]
    NoMarker(PathBuf),
    #[error("{0} was written by a newer unmaze; use that version")]
    TooNew(PathBuf),
    #[error("there is no room to write {0}; free some disk space, and the same command resumes the campaign")]
    DiskFull(PathBuf),
    #[error("{path} is damaged ({cause}); move it away, and `unmaze fuzz` rebuilds it from the inputs")]
    Damaged { path: PathBuf, cause: String },
    #[error("{0} is missing; `unmaze fuzz` rebuilds it from the inputs when it resumes")]
    NoDatabase(PathBuf),
    #[error("cannot use {path}: {cause}")]
    Other { path: PathBuf, cause: String },
}

impl StoreError {
    pub(crate) fn writing(path: &Path, cause: io::Error) -> Self {
        use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
        match cause.kind() {
            StorageFull | QuotaExceeded | FileTooLarge => Self::DiskFull(path.into()),
            _ => Self::NotWritable { path: path.into(), cause },
        }
    }

    pub(crate) fn reading(path: &Path, cause: io::Error) -> Self {
        Self::Other { path: path.into(), cause: cause.to_string() }
    }

    pub(crate) fn database(path: &Path, cause: rusqlite::Error) -> Self {
        use rusqlite::ErrorCode::{DatabaseCorrupt, DiskFull, NotADatabase, Unknown};
        match cause.sqlite_error_code() {
            Some(DiskFull) => Self::DiskFull(path.into()),
            // `Unknown` is a missing table or column, and no code is a value of the wrong type.
            Some(DatabaseCorrupt | NotADatabase | Unknown) | None => {
                Self::Damaged { path: path.into(), cause: cause.to_string() }
            }
            Some(_) => Self::Other { path: path.into(), cause: cause.to_string() },
        }
    }
}
