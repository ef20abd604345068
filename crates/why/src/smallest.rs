//! Shrinks the inputs of a campaign's findings, for its report.

use crate::lab::Lab;
use std::{path::Path, time::Instant};
use unmaze_case::Reproducer;
use unmaze_minimize::{Examiner, Shrinking, shrink_finding};
use unmaze_runner::MAX_INPUT_BYTES;
use unmaze_store::Finding;

/// For each finding, fewer bytes that give it under the same arguments, if some are found before `deadline`.
pub(crate) fn shrink_all(lab: &Lab, findings: &[Finding], deadline: Instant) -> Vec<Option<Vec<u8>>> {
    // Each step for a hang would take the whole time limit.
    let is_wanted =
        |finding: &&Finding| finding.state.repeats() && !finding.is_hang() && finding.evidence.program.is_none();
    let mut left = findings.iter().filter(is_wanted).count() as u32;
    let mut shrink = |finding: &Finding| {
        let share = deadline.checked_duration_since(Instant::now()).filter(|_| !lab.stop.is_raised())? / left;
        left -= 1;
        let path = Some(Path::new(&finding.input)).filter(|path| path.is_file())?;
        let case = Reproducer::read(path, MAX_INPUT_BYTES).ok()?;
        let examiner =
            Examiner::new(lab.runner.target().clone(), lab.limits, 1, lab.stop.until(Instant::now() + share)).ok()?;
        let shrunk = shrink_finding(&examiner, case, Shrinking::Bytes).ok()?.ok()?;
        (shrunk.finding.summary == finding.summary).then_some(shrunk.reproducer.case.bytes)
    };
    findings.iter().map(|finding| Some(finding).filter(is_wanted).and_then(&mut shrink)).collect()
}
