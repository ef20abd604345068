//! Finds the blocks of a place that a user names: `FILE:LINE` or `FUNCTION`.

use super::{BlockIndex, Graph};
use crate::{Function, Program};
use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Component, Path, PathBuf},
};

const MAX_PLACE_BYTES: usize = 4096;
const MOST_SUGGESTIONS: usize = 5;
/// Jaro-Winkler similarity, below which a name is no help.
const LEAST_SIMILARITY: f64 = 0.8;
/// A line that is further below a function's heading may be another function's, inlined into it.
const LONGEST_PREAMBLE: u32 = 24;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// The whole path and the line, or the function's name.
    pub name: String,
    /// All that have code of the line, or the start of each function of that name and of its inlined copies.
    pub blocks: Vec<BlockIndex>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PlaceError {
    #[error("a place is FILE:LINE, with lines from 1, or a function's name, in at most {MAX_PLACE_BYTES} bytes")]
    Malformed,
    #[error("no instrumented code of the program is in a file `{name}`{}", suggest(nearest))]
    NoFile { name: String, nearest: Vec<String> },
    #[error("`{name}` may be {}; give more of its path", files.join(" or "))]
    AmbiguousFile { name: String, files: Vec<String> },
    #[error("{file}:{line} has no code, or the optimiser removed it{}", suggest(nearest))]
    NoCode { file: String, line: u32, nearest: Vec<String> },
    #[error(
        "the program has no function `{name}`{}; if it was inlined, name a line of it as FILE:LINE",
        suggest(nearest)
    )]
    NoFunction { name: String, nearest: Vec<String> },
}

fn suggest(nearest: &[String]) -> String {
    if nearest.is_empty() { String::new() } else { format!(" (nearest: {})", nearest.join(", ")) }
}

impl Graph {
    /// A file may be given by the end of its path, and a column after the line is ignored. A C++
    /// function may be given without its parameters, template arguments or outer scopes.
    pub fn find(&self, program: &Program, place: &str) -> Result<Place, PlaceError> {
        fn split(text: &str) -> Option<(&str, &str)> {
            text.rsplit_once(':').filter(|(_, end)| !end.is_empty() && end.bytes().all(|byte| byte.is_ascii_digit()))
        }
        let place = place.trim();
        if place.is_empty() || place.len() > MAX_PLACE_BYTES || place.ends_with(':') {
            return Err(PlaceError::Malformed);
        }
        match split(place).map(|(start, end)| split(start).unwrap_or((start, end))) {
            Some((file, line)) => match line.parse() {
                Ok(line @ 1..) if !file.is_empty() => self.find_line(program, file, line),
                _ => Err(PlaceError::Malformed),
            },
            None => self.find_function(program, place),
        }
    }

    /// A place for each of `lines` that has code. A patch names `file` from the root of its project,
    /// perhaps after a folder such as `b`, and it need not be a file of the program.
    pub fn find_changed(&self, program: &Program, file: &str, lines: &BTreeSet<u32>) -> Vec<Place> {
        let names = [Some(file), file.split_once('/').map(|(_, rest)| rest)].into_iter().flatten();
        let Some(files) = names.filter_map(|name| matching_files(program, name).ok()).next() else { return Vec::new() };
        let changed = self.blocks_by_line(program, &files).into_iter().filter(|(line, _)| lines.contains(line));
        changed.map(|(line, blocks)| Place { name: format!("{}:{line}", files[0]), blocks }).collect()
    }

    fn find_line(&self, program: &Program, name: &str, line: u32) -> Result<Place, PlaceError> {
        let files = matching_files(program, name)?;
        let mut lines = self.blocks_by_line(program, &files);
        let Some(blocks) = lines.remove(&line) else {
            let around = lines.range(..line).next_back().into_iter().chain(lines.range(line..).next());
            let nearest = around.map(|(number, _)| format!("{name}:{number}")).collect();
            return Err(PlaceError::NoCode { file: name.into(), line, nearest });
        };
        Ok(Place { name: format!("{}:{line}", files[0]), blocks })
    }

    /// The blocks that have code of each line of a file, which has these spellings.
    fn blocks_by_line(&self, program: &Program, files: &[&str]) -> BTreeMap<u32, Vec<BlockIndex>> {
        let mut lines: BTreeMap<u32, Vec<BlockIndex>> = BTreeMap::new();
        for (function, own_blocks) in self.functions(program) {
            let record = function.record();
            let is_wanted: Vec<bool> = record.files.iter().map(|file| files.contains(&file.as_str())).collect();
            if !is_wanted.contains(&true) {
                continue;
            }
            let is_in_file = |&(file, _): &(u32, u32)| is_wanted.get(file as usize) == Some(&true);
            for (index, block) in own_blocks {
                let heading = self.is_entry(index).then_some((record.position.file, record.position.line));
                for (_, number) in block.lines.iter().copied().chain(heading).filter(is_in_file) {
                    lines.entry(number).or_default().push(index);
                }
            }
        }
        lines.remove(&0);
        lines.values_mut().for_each(Vec::dedup);
        lines
    }

    fn find_function(&self, program: &Program, name: &str) -> Result<Place, PlaceError> {
        let functions: Vec<(Function, String)> =
            self.functions(program).map(|(function, _)| (function, function.name())).collect();
        let entries = |is_wanted: &dyn Fn(Function, &str) -> bool| -> Vec<BlockIndex> {
            let wanted = functions.iter().filter(|(function, full)| is_wanted(*function, full));
            wanted.filter_map(|(function, _)| self.block_after(function.entry())).collect()
        };
        let mut blocks = entries(&|it, full| it.record().name == name || full == name || bare_name(full) == name);
        if blocks.is_empty() {
            blocks = entries(&|_, full| bare_name(full).strip_suffix(name).is_some_and(|scope| scope.ends_with("::")));
        }
        if blocks.is_empty() {
            let names: BTreeSet<String> = functions.iter().map(|(_, full)| bare_name(full)).collect();
            let nearest = nearest(names.iter().map(String::as_str), name, "::");
            return Err(PlaceError::NoFunction { name: name.into(), nearest });
        }
        let first_lines: BTreeSet<(&str, u32)> =
            blocks.iter().filter_map(|&block| self.describe(program, block)?.0.first_statement()).collect();
        for (function, own_blocks) in self.functions(program) {
            let files = &function.record().files;
            let is_first =
                |&(file, line): &(u32, u32)| line != 0 && first_lines.contains(&(&files[file as usize], line));
            if function.first_statement().is_none_or(|own| !first_lines.contains(&own)) {
                blocks.extend(own_blocks.filter(|(_, block)| block.lines.iter().any(is_first)).map(|(index, _)| index));
            }
        }
        Ok(Place { name: name.into(), blocks })
    }
}

impl<'p> Function<'p> {
    /// The file and the line that its body starts with. Copies that were inlined have that line too.
    pub fn first_statement(self) -> Option<(&'p str, u32)> {
        let (record, heading) = (self.record(), self.location()?);
        let lines = record.blocks.first()?.lines.iter().filter(|&&(file, _)| file == record.position.file);
        let first =
            lines.map(|&(_, line)| line).filter(|line| line.wrapping_sub(heading.line) <= LONGEST_PREAMBLE).min();
        first.map(|line| (heading.file, line))
    }
}

/// The spellings of the one file that `name` means.
fn matching_files<'p>(program: &'p Program, name: &str) -> Result<Vec<&'p str>, PlaceError> {
    let all: BTreeSet<&str> = program.functions().flat_map(|it| &it.record().files).map(String::as_str).collect();
    let is_step = |part: &Component| matches!(part, Component::CurDir | Component::ParentDir);
    let ending: PathBuf = Path::new(name).components().skip_while(is_step).collect();
    let files: Vec<&str> = all.iter().copied().filter(|file| Path::new(file).ends_with(&ending)).collect();
    match files[..] {
        [] => Err(PlaceError::NoFile { name: name.into(), nearest: nearest(all.into_iter(), name, "/") }),
        [first, ..] if files.iter().all(|file| Path::new(file) == Path::new(first)) => Ok(files),
        _ => {
            let files = files.into_iter().take(MOST_SUGGESTIONS).map(Into::into).collect();
            Err(PlaceError::AmbiguousFile { name: name.into(), files })
        }
    }
}

/// A demangled name without its result, template arguments and parameters.
fn bare_name(full: &str) -> String {
    let full = full.replace("(anonymous namespace)::", "");
    let (mut bare, mut depth) = (String::new(), 0_u32);
    for character in full.chars() {
        let is_operator = bare.trim_end_matches(|it: char| it.is_ascii_punctuation()).ends_with("operator");
        match character {
            '<' | '[' if !is_operator => depth += 1,
            '>' | ']' if depth > 0 => depth -= 1,
            _ if depth > 0 => {}
            '(' if !bare.ends_with("operator") => break,
            ' ' if !is_operator => bare.clear(),
            _ => bare.push(character),
        }
    }
    bare
}

/// The names whose last part is most like that of `wanted`.
fn nearest<'a>(names: impl Iterator<Item = &'a str>, wanted: &str, separator: &str) -> Vec<String> {
    let last = |name: &str| name.rsplit(separator).next().unwrap_or(name).to_lowercase();
    let wanted = last(wanted);
    let similarity = |name: &str| {
        let floor = if name.contains(&wanted) { LEAST_SIMILARITY } else { 0.0 };
        strsim::jaro_winkler(name, &wanted).max(floor)
    };
    let mut scored: Vec<(f64, &str)> = names.map(|name| (similarity(&last(name)), name)).collect();
    scored.retain(|&(score, _)| score >= LEAST_SIMILARITY);
    scored.sort_by(|left, right| right.0.total_cmp(&left.0));
    scored.into_iter().take(MOST_SUGGESTIONS).map(|(_, name)| name.into()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_name_keeps_only_scopes() {
        for (full, bare) in [
            ("parse", "parse"),
            ("json::Reader::parse(char const*, int) const", "json::Reader::parse"),
            ("int (anonymous namespace)::Box<std::pair<int, int> >::get<3>(int)", "Box::get"),
            ("name[abi:cxx11](int)", "name"),
            ("Key::operator<(Key const&)", "Key::operator<"),
            ("Key::operator()(int)", "Key::operator()"),
        ] {
            assert_eq!(bare_name(full), bare);
        }
    }
}
