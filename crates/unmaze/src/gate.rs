//! The flags that decide whether a run fails a pull request.

use crate::{Status, flags::FailOn, terminal::safe};
use std::path::PathBuf;
use unmaze_campaign::excuses::{Excuses, Known};

#[derive(clap::Args, Clone, Debug)]
pub struct KnownFindings {
    /// A file with the id of a finding on each line. Those neither fail the run nor stop it; may be repeated
    #[arg(long, value_name = "FILE")]
    known: Vec<PathBuf>,
}

impl KnownFindings {
    pub fn read(&self) -> anyhow::Result<Known> {
        Ok(Known::read(&self.known)?)
    }
}

#[derive(clap::Args, Clone, Debug)]
pub struct Gate {
    #[command(flatten)]
    known: KnownFindings,
    /// An earlier build. Findings that it also has neither fail the run nor stop it
    #[arg(long, value_name = "OLD_PROG")]
    baseline: Option<PathBuf>,
    /// Give status 2 if fewer edges are covered in the end, as by a broken harness
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    min_edges: u64,
}

impl Gate {
    pub fn excuses(&self, FailOn { fail_on }: &FailOn) -> anyhow::Result<Excuses> {
        Ok(Excuses { known: self.known.read()?, baseline: self.baseline.clone(), failing_kinds: fail_on.clone() })
    }

    /// Names the campaigns that fall short. A finding may have ended them early, so its `status` stays.
    pub fn check_edges<'a>(&self, status: Status, ended: impl IntoIterator<Item = &'a unmaze_store::Status>) -> Status {
        let short: Vec<_> = ended.into_iter().filter(|campaign| campaign.telemetry.edges < self.min_edges).collect();
        for campaign in &short {
            let (program, edges) = (campaign.session.command.join(" "), campaign.telemetry.edges);
            let (label, program) = (if status == Status::Finding { "warning" } else { "error" }, safe(&program));
            note!(
                "{label}: {program} covers {edges} edges, and --min-edges asks for {}; `unmaze doctor -i SEEDS -- {program}` may say why",
                self.min_edges
            );
        }
        if status == Status::Clean && !short.is_empty() { Status::Failed } else { status }
    }
}
