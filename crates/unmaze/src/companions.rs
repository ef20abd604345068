//! The files that OSS-Fuzz keeps beside a harness: its options, its dictionary and its seeds.

use crate::terminal::safe;
use std::path::PathBuf;
use unmaze_campaign::seeds::ARCHIVE_ENDING;
use unmaze_runner::{Options, Target, beside};

pub struct Companions {
    pub options: Options,
    pub dictionary: Option<PathBuf>,
    pub seeds: Option<PathBuf>,
}

impl Companions {
    pub fn of(target: &Target) -> Self {
        let existing = |ending| Some(beside(target.program(), ending)).filter(|path| path.is_file());
        let options = target.options().clone();
        let dictionary = options.dictionary.clone().filter(|path| path.exists()).or_else(|| existing(".dict"));
        Self { options, dictionary, seeds: existing(ARCHIVE_ENDING) }
    }

    pub fn announce(&self) {
        self.used().into_iter().for_each(|text| note!("{}", safe(&text)));
        self.ignored().into_iter().for_each(|text| warning!("{}", safe(&text)));
    }

    /// A sentence that names them, if there are any.
    pub fn used(&self) -> Option<String> {
        let paths = [&self.options.path].into_iter().chain(&self.dictionary).chain(&self.seeds);
        let names: Vec<_> = paths.filter_map(|path| Some(path.file_name()?.to_string_lossy())).collect();
        (!names.is_empty()).then(|| format!("using {}, from beside the program", names.join(", ")))
    }

    /// A sentence for the keys of the options that have no effect, if there are any.
    pub fn ignored(&self) -> Option<String> {
        let absent = self.options.dictionary.iter().filter(|path| !path.exists());
        let absent = absent.map(|path| format!("libfuzzer.dict (there is no {})", path.display()));
        let keys: Vec<_> = self.options.ignored.iter().cloned().chain(absent).collect();
        (!keys.is_empty())
            .then(|| format!("{} has keys that are ignored: {}", self.options.path.display(), keys.join(", ")))
    }
}
