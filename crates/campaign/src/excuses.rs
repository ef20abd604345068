//! What keeps a finding from failing a run: a list of known ones, or an older build that has it too.

use crate::CampaignError;
use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
};
use unmaze_store::{Excuse, Finding, FindingState};

const MAX_FILE_BYTES: usize = 16 << 20;
const ID_DIGITS: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct Excuses {
    pub known: Known,
    /// The older build.
    pub baseline: Option<PathBuf>,
    /// As [`Finding::fails_on`] takes them.
    pub failing_kinds: Vec<String>,
}

impl Excuses {
    pub(crate) fn is_empty(&self) -> bool {
        self.known.0.is_empty() && self.baseline.is_none()
    }
}

/// The listed ids, by their hash. The numbers that set apart those of one hash go by the order of discovery, so any
/// finding may take the place of another. But each id excuses only one, or a new bug could hide beside an old one.
#[derive(Clone, Debug, Default)]
pub struct Known(HashMap<String, HashSet<String>>);

impl Known {
    pub fn read(paths: &[PathBuf]) -> Result<Self, CampaignError> {
        let mut known = Self::default();
        for path in paths {
            let file = unmaze_case::read_at_most(path, MAX_FILE_BYTES);
            let file = file.map_err(|cause| CampaignError::Unreadable { path: path.clone(), cause })?;
            for (line, text) in unmaze_case::text::lines_without_comments(&file) {
                known.add(id_in(&text).ok_or_else(|| CampaignError::KnownFindings { path: path.clone(), line })?);
            }
        }
        Ok(known)
    }

    fn add(&mut self, id: String) {
        self.0.entry(id[..ID_DIGITS].into()).or_default().insert(id);
    }

    /// Whether an id is left for a new finding, after those that are `stored` have had theirs.
    pub(crate) fn has_room_for(&self, new: &Finding, stored: &[Finding]) -> bool {
        let is_rival = |it: &&Finding| {
            it.base_id() == new.base_id()
                && it.signature != new.signature
                && it.state != FindingState::Fixed
                && it.evidence.excused == Some(Excuse::Known)
        };
        self.0.get(new.base_id()).is_some_and(|ids| stored.iter().filter(is_rival).count() < ids.len())
    }

    /// Which findings of one campaign it excuses. Those whose own id is listed go first.
    pub(crate) fn choose(&self, findings: &[Finding]) -> Vec<bool> {
        let mut left = HashMap::<&str, HashSet<&String>>::new();
        left.extend(findings.iter().filter_map(|it| Some((it.base_id(), self.0.get(it.base_id())?.iter().collect()))));
        let mut chosen: Vec<bool> =
            findings.iter().map(|it| left.get_mut(it.base_id()).is_some_and(|ids| ids.remove(&it.id))).collect();
        let mut spare: HashMap<&str, usize> = left.into_iter().map(|(hash, ids)| (hash, ids.len())).collect();
        for (finding, is_chosen) in findings.iter().zip(&mut chosen).filter(|(_, is_chosen)| !**is_chosen) {
            if let Some(count @ 1..) = spare.get_mut(finding.base_id()).filter(|_| finding.state != FindingState::Fixed)
            {
                (*count, *is_chosen) = (*count - 1, true);
            }
        }
        chosen
    }

    /// Marks those findings of one campaign that it excuses.
    pub fn excuse(&self, findings: &mut [Finding]) {
        let chosen = self.choose(findings).into_iter().zip(findings);
        chosen.filter(|(is_chosen, _)| *is_chosen).for_each(|(_, it)| it.evidence.excused = Some(Excuse::Known));
    }
}

/// The id that a line starts with, and its number if it has one.
fn id_in(line: &str) -> Option<String> {
    let mut words = line.split(|letter: char| !letter.is_alphanumeric());
    let hash = words.next().filter(|it| it.len() == ID_DIGITS && it.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
    let number = words.next().and_then(|it| it.parse::<u32>().ok()).filter(|_| line[ID_DIGITS..].starts_with('-'));
    Some(hash.to_ascii_lowercase() + &number.map(|number| format!("-{number}")).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_starts_with_a_whole_id() {
        for line in ["0123abcd", "0123ABCD-old", "0123abcd: overflow", "0123abcd\t2 crashes"] {
            assert_eq!(id_in(line).as_deref(), Some("0123abcd"));
        }
        assert_eq!(id_in("0123ABCD-2: overflow").as_deref(), Some("0123abcd-2"));
        assert!(["0123abc", "0123abcde", "0123abcg", "crash 0123abcd"].iter().all(|line| id_in(line).is_none()));
    }

    #[test]
    fn each_id_excuses_one_finding_and_its_own_first() {
        let findings = ["0123abcd", "0123abcd-2", "0123abcd-3", "ffffffff"];
        let findings = findings.map(|id| Finding { id: id.into(), ..Finding::default() });
        let chosen = |ids: &[&str]| {
            let mut known = Known::default();
            ids.iter().for_each(|&id| known.add(id.into()));
            known.choose(&findings)
        };
        assert_eq!(chosen(&["0123abcd-3", "0123abcd-3"]), [false, false, true, false]);
        assert_eq!(chosen(&["0123abcd-7", "0123abcd"]), [true, true, false, false]);
    }
}
