//! The source files, with the lines that have run and those that block others.

use super::{Page, Text, bar};
use crate::{SourceFile, numbers::count};
use std::{collections::BTreeMap, fmt};

/// The source that a page holds. Beyond it, the files of which least has run are only listed.
const MAX_SOURCE_BYTES: usize = 24 << 20;

/// The files whose text is in the page, each with its place in the list and its number of lines.
pub(super) struct Anchors<'a>(BTreeMap<&'a str, (usize, usize)>);

impl<'a> Anchors<'a> {
    pub fn of(files: &'a [SourceFile]) -> Self {
        let mut order: Vec<(usize, &SourceFile)> = files.iter().enumerate().collect();
        order.sort_by_cached_key(|(_, file)| std::cmp::Reverse(file.share().covered));
        let mut room = MAX_SOURCE_BYTES;
        let mut fit = |(index, file): (usize, &'a SourceFile)| {
            let text = file.text.as_ref()?;
            room = room.checked_sub(text.len())?;
            Some((file.path.as_str(), (index, text.lines().count())))
        };
        Self(order.into_iter().filter_map(&mut fit).collect())
    }

    pub fn of_line(&self, file: &str, line: u32) -> Option<String> {
        let &(index, lines) = self.0.get(file)?;
        (1..=lines).contains(&(line as usize)).then(|| format!("f{index}-{line}"))
    }
}

pub(super) fn write(out: &mut fmt::Formatter, page: &Page, anchors: &Anchors) -> fmt::Result {
    if page.files.is_empty() {
        return writeln!(out, "<p>The program's lines are not known.</p>");
    }
    writeln!(
        out,
        "<p class=legend><span class=ran>has run</span> <span class=part>has a side not taken</span> \
         <span class=unrun>has not run</span></p>"
    )?;
    for (index, file) in page.files.iter().enumerate() {
        let (share, name) = (file.share(), (page.short)(&file.path));
        let figures = format!("{} of {} lines", count(share.covered), count(share.total));
        let progress = bar(share.covered, share.total);
        write!(
            out,
            "<details class=file><summary><code>{}</code> <span>{figures}</span> {progress}</summary>",
            Text(&name)
        )?;
        match &file.text {
            Some(text) if anchors.0.contains_key(file.path.as_str()) => write_lines(out, page, (index, file), text)?,
            Some(_) => write!(out, "<p>Its text is left out, to keep the page small.</p>")?,
            None => write!(out, "<p>Its text cannot be read.</p>")?,
        }
        writeln!(out, "</details>")?;
    }
    Ok(())
}

fn write_lines(out: &mut fmt::Formatter, page: &Page, (index, file): (usize, &SourceFile), text: &str) -> fmt::Result {
    // The lines that something links to, each with its badges.
    let mut marks: BTreeMap<u32, String> = BTreeMap::new();
    for (explanation, number) in page.answer.blockers.iter().zip(1..) {
        let blocker = &explanation.blocker;
        if blocker.file == file.path {
            let badge = format!("<a class=badge href=#b{number}>blocker {number}: {}</a>", blocker.cause.phrase());
            marks.entry(blocker.line).or_default().push_str(&badge);
        }
        explanation
            .related
            .iter()
            .filter(|it| it.file == file.path)
            .for_each(|it| _ = marks.entry(it.line).or_default());
    }
    for finding in &page.status.findings {
        let frames = finding.stack.iter().filter(|frame| frame.in_project).enumerate();
        for (depth, frame) in frames.filter(|(_, frame)| frame.file == file.path) {
            let badges = marks.entry(frame.line).or_default();
            if depth == 0 {
                *badges += &format!("<a class=\"badge fault\" href=#findings>{}</a>", Text(&finding.summary));
            }
        }
    }

    write!(out, "<ol>")?;
    for (source, line) in text.lines().zip(1..) {
        let is_partial = |sites: &Vec<Vec<bool>>| sites.iter().any(|it| it.contains(&true) && it.contains(&false));
        let class = match file.lines.get(&line) {
            Some(true) if file.branches.get(&line).is_some_and(is_partial) => " class=part",
            Some(true) => " class=ran",
            Some(false) => " class=unrun",
            None => "",
        };
        match marks.get(&line) {
            Some(badges) => write!(out, "<li{class} id=f{index}-{line}>{}{badges}", Text(source))?,
            None => write!(out, "<li{class}>{}", Text(source))?,
        }
    }
    write!(out, "</ol>")
}
