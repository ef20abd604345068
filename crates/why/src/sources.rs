//! Reads the source files that a program names, and says which of their lines have run.

use crate::inquiry::Map;
use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
    time::SystemTime,
};
use unmaze_case::read_at_most;
use unmaze_program::{LineIndex, Reached, SiteKind};
use unmaze_report::{SourceFile, Spot};

const MAX_FILE_BYTES: usize = 32 << 20;

pub(crate) struct Sources {
    built: Option<SystemTime>,
    /// The files that were read, and have changed since the program was built.
    edited: RefCell<BTreeSet<String>>,
}

impl Sources {
    pub fn of(program: &Path) -> Self {
        Self { built: fs::metadata(program).and_then(|it| it.modified()).ok(), edited: RefCell::default() }
    }

    /// A `#line` can name anything, so only an ordinary file is opened.
    pub fn text(&self, file: &str) -> Option<String> {
        let metadata = fs::metadata(file).ok().filter(|it| it.is_file() && it.len() > 0)?;
        if metadata.modified().ok().zip(self.built).is_some_and(|(modified, built)| modified > built) {
            self.edited.borrow_mut().insert(file.into());
        }
        let text = String::from_utf8_lossy(&read_at_most(Path::new(file), MAX_FILE_BYTES).ok()?).into_owned();
        // A compiler counts each kind of line end.
        Some(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
    }

    pub fn line(&self, file: &str, line: u32) -> Option<String> {
        Some(self.text(file)?.lines().nth(line.checked_sub(1)? as usize)?.trim().into())
    }

    pub fn spot(&self, file: &str, line: u32, function: String) -> Spot {
        Spot { file: file.into(), line, function, source: self.line(file, line) }
    }

    pub fn notice(&self) -> Option<String> {
        let edited = self.edited.borrow();
        let others = if edited.len() > 1 { format!(" and {} more", edited.len() - 1) } else { String::new() };
        Some(format!("{}{others} changed after the program was built, so lines may have moved", edited.first()?))
    }
}

/// Without their text.
pub(crate) fn files(map: &Map, reached: &Reached) -> Vec<SourceFile> {
    let mut files: BTreeMap<&str, SourceFile> = BTreeMap::new();
    for (has_run, index) in map.lines.covered(reached).into_iter().zip(0..) {
        let (file, line) = map.lines.locate(LineIndex(index));
        files.entry(file).or_default().lines.insert(line, has_run);
    }
    for function in map.program.functions() {
        if let Some((at, file)) = function.location().and_then(|at| Some((at, files.get_mut(at.file)?))) {
            let (_, has_run) = file.functions.entry(function.record().name.clone()).or_insert((at.line, false));
            // Each call of it may have been inlined.
            let first = function.first_statement().and_then(|(_, line)| file.lines.get(&line));
            *has_run |= reached.has_edge(function.entry()) || first == Some(&true);
        }
        for site in function.sites().filter(|site| matches!(site.kind(), SiteKind::Branch | SiteKind::Switch { .. })) {
            let Some((at, file)) = site.location().and_then(|at| Some((at, files.get_mut(at.file)?))) else { continue };
            let sides: Vec<bool> = (0..site.sides()).map(|side| reached.has_edge(site.edge(side))).collect();
            if file.lines.get(&at.line).is_some_and(|&has_run| has_run || !sides.contains(&true)) {
                file.branches.entry(at.line).or_default().push(sides);
            }
        }
    }
    files.into_iter().map(|(path, file)| SourceFile { path: path.into(), ..file }).collect()
}
