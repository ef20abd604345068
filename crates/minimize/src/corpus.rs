//! Copies to a folder the few inputs that give it all the coverage of many.

use crate::{
    Examiner, Folders, MinimizeError,
    cover::{Contenders, Feature, Run},
    files::{check_is_no_campaign, list_inputs, write_whole},
};
use rustc_hash::FxHashSet;
use std::{
    fs,
    path::{Path, PathBuf},
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};
use unmaze_case::Case;
use unmaze_runner::{Batch, MAX_INPUT_BYTES, Outcome, Report, Runner};

/// A worker takes at most this many files at a time, and runs them when it has read this many bytes.
const MOST_FILES_PER_TURN: usize = 128;
const BYTES_PER_BATCH: usize = 4 << 20;
const BATCH_TIME: Duration = Duration::from_millis(100);
const BUCKET_BITS: u32 = 3;
/// A file's name is this many digits of its digest.
const NAME_DIGITS: usize = 40;

/// What [`reduce_corpus`] did.
#[derive(Debug, Default)]
pub struct Reduction {
    /// The files that were given, and those that the output folder had before.
    pub inputs: usize,
    pub existing: usize,
    /// The new files of the output folder, and their bytes.
    pub added: Vec<PathBuf>,
    pub added_bytes: u64,
    /// What the output folder now covers: edges, and buckets of their counts.
    pub edges: usize,
    pub features: usize,
    /// The files that did not end well, which count for nothing.
    pub failed: Vec<(PathBuf, Outcome)>,
    /// How many a stop left out.
    pub not_run: usize,
    /// What was passed over, and why.
    pub warnings: Vec<String>,
}

/// What some runs showed.
#[derive(Default)]
struct Survey {
    contenders: Contenders,
    /// The features of the output folder's own files.
    had: FxHashSet<Feature>,
    failed: Vec<(usize, Outcome)>,
    warnings: Vec<String>,
    done: usize,
}

/// Adds to the folder `out` the fewest inputs found that give it every bucket of every edge that `sources`
/// have. Its own files stay, and count. After a stop, that holds for the inputs that were run.
pub fn reduce_corpus(examiner: &Examiner, sources: &[PathBuf], out: &Path) -> Result<Reduction, MinimizeError> {
    check_is_no_campaign(out)?;
    let unwritable = |cause| MinimizeError::Unwritable { path: out.into(), cause };
    if out.exists() && !out.is_dir() {
        return Err(unwritable(std::io::Error::other("it is not a folder")));
    }
    let given = list_inputs(sources, Folders::Queue)?;
    let existing = list_inputs(out.exists().then(|| out.to_owned()).as_slice(), Folders::Queue)?;
    let files = [&existing.found[..], &given.found].concat();
    examiner.confine_for(files.iter().map(|(path, _)| path));
    let mut survey = survey(examiner, &files, existing.found.len())?;
    survey.failed.sort_by_key(|(index, _)| *index);

    let features: FxHashSet<_> = survey.contenders.features().chain(survey.had.iter().copied()).collect();
    let mut reduction = Reduction {
        inputs: given.found.len(),
        existing: existing.found.len(),
        edges: features.iter().map(|feature| feature >> BUCKET_BITS).collect::<FxHashSet<_>>().len(),
        features: features.len(),
        failed: survey.failed.into_iter().map(|(index, outcome)| (files[index].0.clone(), outcome)).collect(),
        not_run: files.len() - survey.done,
        warnings: [given.warnings, existing.warnings, survey.warnings].concat(),
        ..Reduction::default()
    };
    fs::create_dir_all(out).map_err(unwritable)?;
    let chosen = survey.contenders.choose(&survey.had);
    // A program whose coverage varies may make a file seem new that the folder has under another name.
    let sizes: FxHashSet<u64> = chosen.iter().map(|&index| files[index].1).collect();
    let alike = existing.found.iter().filter(|(_, size)| sizes.contains(size));
    let mut names: FxHashSet<String> = alike.flat_map(|(path, _)| read(path)).map(|case| name_of(&case)).collect();
    for index in chosen {
        let case = read(&files[index].0)?;
        let name = name_of(&case);
        let path = out.join(&name);
        if names.insert(name) {
            write_whole(&path, &case)?;
            reduction.added.push(path);
            reduction.added_bytes += case.bytes.len() as u64;
        }
    }
    reduction.added.sort();
    Ok(reduction)
}

fn read(path: &Path) -> Result<Case, MinimizeError> {
    Case::read(path, MAX_INPUT_BYTES).map_err(|cause| MinimizeError::Unreadable { path: path.into(), cause })
}

fn name_of(case: &Case) -> String {
    let mut digest = blake3::hash(&case.bytes);
    if !case.invocation.is_plain() {
        digest = blake3::keyed_hash(digest.as_bytes(), case.invocation.records());
    }
    digest.to_hex()[..NAME_DIGITS].into()
}

/// Runs all files. The first so many are `existing`.
fn survey(examiner: &Examiner, files: &[(PathBuf, u64)], existing: usize) -> Result<Survey, MinimizeError> {
    let (next, all) = (AtomicUsize::new(0), Mutex::new(Survey::default()));
    let per_turn = (files.len() / (8 * examiner.jobs)).clamp(1, MOST_FILES_PER_TURN);
    let take_turns = |runner: &mut Runner, own: &mut Survey| -> Result<(), MinimizeError> {
        while let first = next.fetch_add(per_turn, Relaxed)
            && first < files.len()
        {
            let (mut cases, mut bytes) = (Vec::new(), 0);
            for (index, (path, size)) in (first..).zip(&files[first..files.len().min(first + per_turn)]) {
                match Case::read(path, MAX_INPUT_BYTES) {
                    Ok(case) => cases.push((index, case)),
                    Err(cause) => own.skip(path, &cause),
                }
                bytes += *size as usize;
                if bytes >= BYTES_PER_BATCH {
                    own.run(examiner, runner, &std::mem::take(&mut cases), existing)?;
                    bytes = 0;
                }
            }
            own.run(examiner, runner, &cases, existing)?;
        }
        Ok(())
    };
    let work = |runner: &mut Runner| {
        let mut own = Survey::default();
        let done = take_turns(runner, &mut own);
        all.lock().unwrap_or_else(PoisonError::into_inner).merge(own);
        done
    };
    examiner.on_workers(files.len(), work, || {})?;
    Ok(all.into_inner().unwrap_or_else(PoisonError::into_inner))
}

impl Survey {
    fn run(
        &mut self,
        examiner: &Examiner,
        runner: &mut Runner,
        mut cases: &[(usize, Case)],
        existing: usize,
    ) -> Result<(), MinimizeError> {
        let mut batch = Batch::default();
        while !cases.is_empty() {
            batch.clear();
            for (at, (_, case)) in cases.iter().enumerate() {
                if !batch.push(&case.bytes) {
                    break;
                }
                batch.invoke(at..at + 1, &case.invocation);
            }
            let executions = runner.run(&batch, Report::AllHits, &examiner.limits, BATCH_TIME)?;
            for (&(index, ref case), execution) in cases.iter().zip(executions.iter()) {
                let features =
                    execution.hits.iter().map(|hit| hit.edge() << BUCKET_BITS | hit.bucket().trailing_zeros());
                if !execution.outcome.is_normal() {
                    self.failed.push((index, execution.outcome.clone()));
                } else if index < existing {
                    self.had.extend(features);
                } else {
                    self.contenders
                        .enter(Run { index, size: case.bytes.len() as u64, features: features.collect() }.into());
                }
            }
            self.done += executions.len();
            cases = &cases[executions.len().max(1)..];
        }
        Ok(())
    }

    fn skip(&mut self, path: &Path, cause: &std::io::Error) {
        self.warnings.push(format!("skipped {}: {cause}", path.display()));
        self.done += 1;
    }

    fn merge(&mut self, other: Self) {
        other.contenders.runs().into_iter().for_each(|run| self.contenders.enter(run));
        self.had.extend(other.had);
        self.failed.extend(other.failed);
        self.warnings.extend(other.warnings);
        self.done += other.done;
    }
}
