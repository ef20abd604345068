//! `unmaze bench --policy`: judges another way to choose techniques by a campaign's log of decisions.

use crate::{Status, terminal};
use anyhow::{Context, ensure};
use std::{
    fs::File,
    io::{ErrorKind, Read},
    path::Path,
};
use unmaze_evidence::{Judgement, Policy};
use unmaze_store::MAX_DECISION_BYTES;

/// `source` is a campaign's folder, or its log.
pub fn run(policy: &str, source: &Path, as_json: bool) -> anyhow::Result<Status> {
    let policy = match Policy::named(policy) {
        Err(_) if Path::new(policy).exists() => Policy::Prior(unmaze_campaign::read_prior(policy.as_ref())?),
        named => named?,
    };
    let path = if source.is_file() { source.into() } else { unmaze_store::decisions_file(source)? };
    let judgement = read(&path).and_then(|log| unmaze_evidence::judge(&policy, &log));
    let judgement = judgement.with_context(|| format!("cannot judge by {}", path.display()))?;
    if as_json {
        terminal::print_json(&judgement)?;
    } else {
        print(&judgement)?;
    }
    Ok(Status::Clean)
}

fn read(path: &Path) -> anyhow::Result<String> {
    let (file, mut log) = (File::open(path), String::new());
    let is_missing = file.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound);
    ensure!(!is_missing, "no decision has been logged; run the campaign with `--with bandit`");
    file?.take(MAX_DECISION_BYTES + 1).read_to_string(&mut log)?;
    ensure!(log.len() as u64 <= MAX_DECISION_BYTES, "it is larger than any log of decisions");
    Ok(log)
}

fn print(Judgement { decisions, finds, logged, estimates, is_reliable }: &Judgement) -> anyhow::Result<()> {
    say!("decisions              {decisions}, of which {finds} brought a gain");
    say!("effective sample size  {:.0}", estimates.effective_sample_size);
    say!("gain per second");
    for (name, value) in [
        ("as logged", *logged),
        ("IPS", estimates.ips),
        ("SNIPS", estimates.snips),
        ("doubly robust", estimates.doubly_robust),
        ("95% lower bound", estimates.lower_bound),
    ] {
        say!("  {name:<21}{value:.2}");
    }
    say!(
        "{}",
        match (is_reliable, estimates.lower_bound > *logged) {
            (false, _) => "The log holds too little of what this policy would do to judge it.",
            (true, true) => "Slice for slice, this policy does better than the logged one did.",
            (true, false) => "The log does not show that this policy does better.",
        }
    );
    Ok(())
}
