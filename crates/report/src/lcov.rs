//! Coverage by source file, and its form as an lcov tracefile.

use crate::Share;
use std::{collections::BTreeMap, fmt::Write};

/// Whether code has run is all that is known, so every count is 0 or 1.
#[derive(Clone, Debug, Default)]
pub struct SourceFile {
    pub path: String,
    /// None if it cannot be read.
    pub text: Option<String>,
    /// The lines that have code, and whether each has run.
    pub lines: BTreeMap<u32, bool>,
    /// By linkage name: the first line, and whether it has been called.
    pub functions: BTreeMap<String, (u32, bool)>,
    /// By line: for each branch or switch, whether each of its sides has been taken.
    pub branches: BTreeMap<u32, Vec<Vec<bool>>>,
}

impl SourceFile {
    pub fn share(&self) -> Share {
        Share {
            covered: self.lines.values().filter(|&&has_run| has_run).count() as u64,
            total: self.lines.len() as u64,
        }
    }

    /// The format has no escapes, and its tools stop at a file or a line that is not there.
    pub fn fits_lcov(&self) -> bool {
        let last = self.lines.last_key_value().map_or(0, |(&line, _)| line as usize);
        !self.path.contains(char::is_control) && self.text.as_ref().is_some_and(|text| text.lines().count() >= last)
    }
}

/// A record for each of the files that [`SourceFile::fits_lcov`].
pub fn lcov(files: &[SourceFile]) -> String {
    let mut text = String::new();
    for file in files.iter().filter(|file| file.fits_lcov()) {
        _ = writeln!(text, "TN:\nSF:{}", file.path);
        let name = |name: &str| name.replace(|it: char| it.is_control() || it == ',', "_");
        file.functions.iter().for_each(|(it, (line, _))| _ = writeln!(text, "FN:{line},{}", name(it)));
        file.functions.iter().for_each(|(it, &(_, ran))| _ = writeln!(text, "FNDA:{},{}", u8::from(ran), name(it)));
        let called = file.functions.values().filter(|(_, ran)| *ran).count();
        _ = writeln!(text, "FNF:{}\nFNH:{called}", file.functions.len());
        let mut sides = Share::default();
        for (line, sites) in &file.branches {
            for (block, site) in sites.iter().enumerate() {
                for (side, &is_taken) in site.iter().enumerate() {
                    let count = if site.contains(&true) { ["0", "1"][usize::from(is_taken)] } else { "-" };
                    _ = writeln!(text, "BRDA:{line},{block},{side},{count}");
                    sides = Share { covered: sides.covered + u64::from(is_taken), total: sides.total + 1 };
                }
            }
        }
        _ = writeln!(text, "BRF:{}\nBRH:{}", sides.total, sides.covered);
        file.lines.iter().for_each(|(line, &has_run)| _ = writeln!(text, "DA:{line},{}", u8::from(has_run)));
        _ = writeln!(text, "LF:{}\nLH:{}\nend_of_record", file.share().total, file.share().covered);
    }
    text
}
