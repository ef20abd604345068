//! Takes an experiment from its file to its tables, or on from where it was interrupted.

use crate::{
    ExperimentFile, Host, Summary,
    archive::{self, Archive, Manifest},
    builds::Builds,
    files,
    preparation::{self, Prepared},
    running::{Ran, Run, cores},
    schedule::{RunId, schedule},
};
use anyhow::{Context, Result, anyhow, ensure};
use std::{
    fs,
    path::Path,
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

/// Makes the builds that the experiment needs, and checks all else short of running it.
pub fn build_all(file: &ExperimentFile, host: &Host) -> Result<()> {
    prepare(&Builds::new(&file.experiment, &file.here, host)).map(drop)
}

/// Makes the runs that `out` lacks, until the host stops it, and writes the tables of all that are there.
pub fn conduct(file: &ExperimentFile, out: &Path, host: &Host) -> Result<Summary> {
    let experiment = &file.experiment;
    let cannot_resume = || format!("cannot resume in {}, so choose another folder", out.display());
    let slots = cores::divide(experiment.cores, host.jobs)?;
    let earlier = if archive::is_started(out)? { Some((archive::lock(out)?, open(out)?)) } else { None };
    if let Some((_, archive)) = &earlier {
        archive.manifest.check_settings(experiment).with_context(cannot_resume)?;
        if archive.records.len() == experiment.run_count() {
            (host.tell)(
                "the experiment is finished, so this is its stored result; to run it anew, choose another folder",
            );
            for path in archive.manifest.changed_files() {
                (host.tell)(&format!("warning: {path} has changed or gone since the runs were made"));
            }
            return conclude(archive);
        }
    }

    let builds = Builds::new(experiment, &file.here, host);
    let prepared = prepare(&builds)?;
    let manifest = Manifest::new(experiment, &file.here, slots.len(), preparation::digests(&prepared)?);
    let (_lock, archive) = match earlier {
        Some((lock, archive)) => {
            archive.manifest.check_conditions(&manifest).with_context(cannot_resume)?;
            (lock, archive)
        }
        None => {
            fs::create_dir_all(out).with_context(|| files::unwritable(out))?;
            let lock = archive::lock(out)?;
            ensure!(!archive::is_started(out)?, "another experiment has just started in {}", out.display());
            (lock, Archive::create(out, manifest, &file.text)?)
        }
    };

    let mut pending = schedule(experiment);
    pending.retain(|(run, _)| !archive.records.contains_key(run));
    let time = Duration::from_millis(experiment.millis);
    let (count, jobs) = (pending.len(), slots.len());
    let minutes = (time.as_secs_f64() * count.div_ceil(jobs) as f64 / 60.0).ceil();
    (host.tell)(&format!("{count} runs to make, {jobs} at a time: up to {minutes} min, and the metering"));
    let (work, archive) = (archive.root.join(archive::WORK), Mutex::new(archive));
    let archive = || archive.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    share_out(&slots, &pending, |cores, &(run, seed)| {
        if (host.is_stopped)() || host.deadline.is_some_and(|deadline| Instant::now() + time > deadline) {
            return Ok(());
        }
        cores::pin(cores)?;
        let copies = tempfile::tempdir().context("cannot make a temporary folder")?;
        if let Some(mut ran) = run_and_meter(&builds, &prepared[run.target], run, seed, &work, copies.path())? {
            ran.record.cores.clone_from(cores);
            let (outcome, mut archive) = (outcome(&ran), archive());
            archive.add_run(run, ran)?;
            let (done, all) = (archive.records.len(), experiment.run_count());
            (host.tell)(&format!("[{done}/{all}] {}: {outcome}", run.name(experiment)));
        }
        Ok(())
    })?;
    conclude(&archive())
}

fn open(out: &Path) -> Result<Archive> {
    Archive::open(out).map_err(|changes| {
        let more = if changes.len() > 1 { " (`unmaze bench --verify` lists the rest)" } else { "" };
        anyhow!("{} is damaged, and was left as it is: {}{more}", out.display(), changes[0])
    })
}

fn prepare(builds: &Builds) -> Result<Vec<Prepared>> {
    let prepared =
        share_out(&vec![(); builds.host.jobs], &builds.experiment.targets, |(), target| Prepared::new(builds, target))?;
    builds.remove_old();
    Ok(prepared)
}

/// Gives nothing if the run was stopped.
fn run_and_meter(
    builds: &Builds,
    prepared: &Prepared,
    run: RunId,
    seed: u32,
    work: &Path,
    copies: &Path,
) -> Result<Option<Ran>> {
    let experiment = builds.experiment;
    let (target, arm) = (&experiment.targets[run.target], &experiment.arms[run.arm]);
    let folder = &work.join(run.name(experiment));
    let Some(mut ran) = Run { builds, target, arm, seed, folder }.run(&prepared.seeds, copies)? else {
        return Ok(None);
    };
    if ran.record.failure.is_none() {
        match prepared.meter.measure(&ran.inputs, &experiment.sample_millis(), builds.host) {
            Ok(coverage) => ran.record.coverage = Some(coverage),
            Err(_) if (builds.host.is_stopped)() => return Ok(None),
            Err(error) => ran.record.failure = Some(format!("could not be metered: {error:#}")),
        }
    }
    prepared.check_unchanged()?;
    Ok(Some(ran))
}

fn outcome(ran: &Ran) -> String {
    match ran.record.coverage.as_ref().and_then(|coverage| coverage.branches.last()) {
        Some(branches) => format!("{branches} branches"),
        None => format!("FAILED, {}", ran.record.failure.as_deref().unwrap_or_default()),
    }
}

fn conclude(archive: &Archive) -> Result<Summary> {
    let summary = Summary::of(&archive.manifest, &archive.records, archive.seal.digest());
    for (name, text) in summary.files()? {
        files::write_whole(&archive.root.join(name), text.as_bytes())?;
    }
    Ok(summary)
}

/// Has a thread for each slot take the items in their order. After an error, none takes another.
fn share_out<S: Sync, T: Sync, R: Send>(
    slots: &[S],
    items: &[T],
    work: impl Fn(&S, &T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let next = AtomicUsize::new(0);
    let take_all = |slot| {
        let taken = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|&it| it < items.len());
        let give_up = |_: &_| next.store(items.len(), Ordering::Relaxed);
        taken.map(|index| (index, work(slot, &items[index]).inspect_err(give_up))).collect::<Vec<_>>()
    };
    let mut results: Vec<_> = thread::scope(|scope| {
        let threads: Vec<_> = slots.iter().take(items.len()).map(|slot| scope.spawn(move || take_all(slot))).collect();
        threads.into_iter().flat_map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
