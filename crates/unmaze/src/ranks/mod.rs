//! `--mpi`: joins the other ranks, agrees with them on the program and on who uses what, and leaves with them.

mod campaign;

pub use campaign::Defaults;

use crate::{Status, terminal};
use anyhow::anyhow;
use serde::{Deserialize, Serialize};
use std::{
    cell::Cell,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::Duration,
};
use unmaze_cluster::Rank;
use unmaze_mpi::{
    Link, Port,
    machine::{self, Affinity},
};

/// How long rank 0 waits for the others to leave, before it ends them.
const PATIENCE: Duration = Duration::from_secs(3);
/// Of another rank's error, this much is shown.
const SHOWN_CHARACTERS: usize = 300;

/// What a rank is about to work on. All but the folder must be the same for all.
#[derive(Default)]
pub struct Terms {
    pub program: [u8; 32],
    pub varies: [bool; 2],
    pub out: PathBuf,
}

/// What a rank has in common with others on its host, itself included.
pub struct Share {
    ranks_on_cores: u64,
    ranks_on_memory: u64,
    /// Whether a lower rank has its folder.
    is_out_taken: bool,
}

/// What a rank tells all others at the start. Names of what they may share are hashed, to bound its size.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Greeting {
    version: String,
    failure: Option<String>,
    host: String,
    program: String,
    varies: [bool; 2],
    cores: String,
    memory: String,
    out: String,
    /// At the second meeting, from rank 0: its mark in OUT.
    mark: String,
}

/// This process as one of the ranks.
pub struct Job {
    link: Link,
    /// The cores that Open MPI has bound it to by default.
    binding: Option<Affinity>,
    /// Whether all ranks know of a failure, so that they can still leave together.
    leaves_together: Cell<bool>,
}

/// Runs `command` as one rank. Only rank 0 shows a result, and the errors that all know of.
pub fn run(command: impl FnOnce(&Job, Port) -> anyhow::Result<Status>) -> anyhow::Result<Status> {
    let binding = Affinity::default_binding();
    binding.iter().for_each(|(_, launchers)| launchers.adopt());
    // SAFETY: no command has started a thread by now.
    let (link, port) = unsafe { Link::open() }?;
    let job = Job { link, binding: binding.map(|(own, _)| own), leaves_together: false.into() };
    let ended = command(&job, port);
    let (is_root, is_together) = (job.is_root(), job.leaves_together.get());
    let status = ended.unwrap_or_else(|error| {
        match error.downcast_ref::<Told>() {
            Some(_) => {}
            None if is_root => terminal::print_error(&error),
            None => terminal::print_error(&error.context(job.link.rank)),
        }
        Status::Failed
    });
    // Rank 0 may have a snapshot to write, so it alone decides when it has waited long enough.
    let patience = if is_together { is_root.then_some(PATIENCE) } else { Some(Duration::ZERO) };
    job.link.close(status as u8, patience);
    Ok(status)
}

/// A failure that rank 0 reports.
#[derive(Debug, thiserror::Error)]
#[error("rank 0 has refused to start")]
struct Told;

fn hashed(parts: &[&str]) -> String {
    blake3::hash(parts.join("\0").as_bytes()).to_hex()[..32].into()
}

/// The same for all that mean one folder on a host, whether or not it exists yet.
fn identity(out: &Path) -> String {
    let out = std::path::absolute(out).unwrap_or_default();
    let nearest = |known: &Path| {
        let (facts, rest) = (known.metadata().ok()?, out.strip_prefix(known).ok()?);
        Some(format!("{} {} {}", facts.dev(), facts.ino(), rest.display()))
    };
    out.ancestors().find_map(nearest).unwrap_or_default()
}

/// Why the ranks that gave these greetings cannot work together, if they cannot.
fn objection(greetings: &[Greeting]) -> Option<String> {
    let (root, mut others) = (&greetings[0], (0..).map(Rank).zip(greetings));
    let who = |rank: Rank, it: &Greeting| format!("{rank} on {}", it.host);
    let unlike = |(rank, it): (Rank, &Greeting)| match () {
        () if it.version != root.version => Some(format!(
            "{} has unmaze {}, and rank 0 has {}; install one version",
            who(rank, it),
            it.version,
            root.version
        )),
        () if it.program != root.program => {
            Some(format!("{} has another program than rank 0; give all ranks copies of one build", who(rank, it)))
        }
        () => (it.varies != root.varies).then(|| format!("{} has another --vary than rank 0", who(rank, it))),
    };
    let failure = others.clone().find_map(|(rank, it)| Some(format!("{}: {}", who(rank, it), it.failure.as_ref()?)));
    failure.or_else(|| others.find_map(unlike))
}

impl Job {
    pub fn is_root(&self) -> bool {
        self.link.rank == Rank::ROOT
    }

    /// Waits for all ranks, and returns their greetings.
    fn meet(&self, own: Result<Greeting, &anyhow::Error>) -> anyhow::Result<Vec<Greeting>> {
        let failure = |error: &anyhow::Error| Some(format!("{error:#}").chars().take(SHOWN_CHARACTERS).collect());
        let own = own.unwrap_or_else(|error| Greeting { failure: failure(error), ..Greeting::default() });
        let version = format!("{} (protocol {})", env!("CARGO_PKG_VERSION"), unmaze_cluster::VERSION);
        let parts = self.link.gather(serde_json::to_vec(&Greeting { version, host: machine::host_name(), ..own })?)?;
        Ok(parts.iter().map(|part| serde_json::from_slice(part).unwrap_or_default()).collect())
    }

    /// Ends all ranks in the same way. Rank 0 says why.
    fn refuse(&self, reason: anyhow::Error) -> anyhow::Error {
        self.leaves_together.set(true);
        if self.is_root() { reason } else { Told.into() }
    }

    /// Goes on only if all ranks have `prepared`, and on the same terms.
    pub fn agree<T>(
        &self,
        prepared: anyhow::Result<T>,
        terms_of: impl FnOnce(&T) -> anyhow::Result<Terms>,
    ) -> anyhow::Result<(T, Share)> {
        let (terms, prepared) = match prepared.and_then(|prepared| Ok((terms_of(&prepared)?, prepared))) {
            Ok(both) => both,
            Err(error) => return self.meet(Err(&error)).and_then(|_| Err(self.refuse(error))),
        };
        let (host, rank) = (machine::host_name(), self.link.rank);
        let greetings = self.meet(Ok(Greeting {
            program: blake3::Hash::from(terms.program).to_hex()[..32].into(),
            varies: terms.varies,
            cores: hashed(&[&host, &machine::cores().source]),
            memory: hashed(&[&host, &machine::memory().map(|memory| memory.source).unwrap_or_default()]),
            out: hashed(&[&host, &identity(&terms.out)]),
            ..Greeting::default()
        }))?;
        if let Some(objection) = objection(&greetings) {
            return Err(self.refuse(anyhow!(objection)));
        }
        let own = &greetings[rank.at()];
        let share = Share {
            ranks_on_cores: greetings.iter().filter(|other| other.cores == own.cores).count() as u64,
            ranks_on_memory: greetings.iter().filter(|other| other.memory == own.memory).count() as u64,
            is_out_taken: greetings[..rank.at()].iter().any(|other| other.out == own.out),
        };
        Ok((prepared, share))
    }

    /// Returns the number of its workers. It stays where Open MPI has bound it if that has a core for each.
    pub fn take_cores(&self, share: &Share, asked: Option<usize>) -> usize {
        let jobs = asked.unwrap_or_else(|| (machine::cores().amount / share.ranks_on_cores).max(1) as usize);
        self.binding.iter().filter(|bound| bound.count() == jobs).for_each(Affinity::adopt);
        jobs
    }

    /// Its rank, and how many there are.
    pub fn place(&self) -> (Rank, u32) {
        (self.link.rank, self.link.ranks)
    }

    /// From here on the other ranks hear of its end, and need not be ended by force.
    pub fn leave_together(&self) {
        self.leaves_together.set(true);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_of_other_versions_are_refused_and_a_failure_comes_first() {
        let greeting = |version: &str| Greeting { version: version.into(), host: "node".into(), ..Greeting::default() };
        assert_eq!(objection(&[greeting("1"), greeting("1")]), None);
        let refusal = objection(&[greeting("1"), greeting("1"), greeting("2")]).unwrap();
        assert!(refusal.starts_with("rank 2 on node has unmaze 2, and rank 0 has 1"), "{refusal}");
        let failed = Greeting { failure: Some("no disk".into()), ..greeting("1") };
        assert_eq!(objection(&[greeting("1"), greeting("2"), failed]).unwrap(), "rank 2 on node: no disk");
    }
}
