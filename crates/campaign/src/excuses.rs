//! What keeps a finding from failing a run: a list of known ones, or an older build that has it too.

use crate::CampaignError;
use std::{collections::HashSet, path::PathBuf};
use unmaze_store::{Excuse, Finding};

const MAX_FILE_BYTES: usize = 16 << 20;
const ID_DIGITS: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct Excuses {
    pub known: Known,
    /// The older build.
    pub baseline: Option<PathBuf>,
}

impl Excuses {
    pub(crate) fn is_empty(&self) -> bool {
        self.known.0.is_empty() && self.baseline.is_none()
    }
}

/// The ids of findings, without the numbers that set them apart within one campaign.
#[derive(Clone, Debug, Default)]
pub struct Known(HashSet<String>);

impl Known {
    pub fn read(paths: &[PathBuf]) -> Result<Self, CampaignError> {
        let mut known = Self::default();
        for path in paths {
            let file = unmaze_case::read_at_most(path, MAX_FILE_BYTES);
            let file = file.map_err(|cause| CampaignError::Unreadable { path: path.clone(), cause })?;
            for (line, text) in unmaze_case::text::lines_without_comments(&file) {
                known.0.insert(id_in(&text).ok_or_else(|| CampaignError::KnownFindings { path: path.clone(), line })?);
            }
        }
        Ok(known)
    }

    pub fn has(&self, finding: &Finding) -> bool {
        self.0.contains(finding.base_id())
    }

    /// Marks those of `findings` that it has.
    pub fn excuse(&self, findings: &mut [Finding]) {
        findings.iter_mut().filter(|it| self.has(it)).for_each(|it| it.evidence.excused = Some(Excuse::Known));
    }
}

/// The id that a line starts with.
fn id_in(line: &str) -> Option<String> {
    let digits = line.split(|letter: char| !letter.is_alphanumeric()).next()?;
    (digits.len() == ID_DIGITS && digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
        .then(|| digits.to_ascii_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_starts_with_a_whole_id() {
        for line in ["0123abcd", "0123ABCD-2", "0123abcd: overflow", "0123abcd\topen crash"] {
            assert_eq!(id_in(line).as_deref(), Some("0123abcd"));
        }
        assert!(["0123abc", "0123abcde", "0123abcg", "crash 0123abcd"].iter().all(|line| id_in(line).is_none()));
    }
}
