//! `--snapshot`: keeps a second copy of a campaign up to date while it runs.

use crate::terminal::safe;
use anyhow::{Context, ensure};
use std::{
    path::Path,
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};
use unmaze_campaign::Config;
use unmaze_store::Snapshot;

/// The pause between two copies doubles from the first of these to the second.
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// Restores OUT from `place` if that is newer, and copies it there during `campaign` and after it.
pub fn keep<T>(
    place: Option<&Path>,
    config: Config,
    campaign: impl FnOnce(Config) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let Some(place) = place else { return campaign(config) };
    let out = &config.out.clone();
    let [whole_place, whole_out] = [place, out].map(|path| path.canonicalize().or_else(|_| std::path::absolute(path)));
    let (whole_place, whole_out) = (whole_place?, whole_out?);
    ensure!(
        !whole_place.starts_with(&whole_out) && !whole_out.starts_with(&whole_place),
        "the folders of --snapshot and -o must not lie in each other"
    );
    let failed = || format!("cannot keep a snapshot in {}", place.display());
    let (snapshot, is_restored) = Snapshot::open(place, out, config.sync).with_context(failed)?;
    if is_restored {
        note!("restored the campaign from {}", safe(&place.to_string_lossy()));
    }
    let (running, ended) = mpsc::channel::<()>();
    let result = thread::scope(|scope| {
        let (snapshot, mut pause) = (&snapshot, FIRST_PAUSE);
        scope.spawn(move || {
            while ended.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                pause = LONGEST_PAUSE.min(pause * 2);
                snapshot.update().err().into_iter().for_each(|cause| warning!("{}: {cause}", failed()));
            }
        });
        let _running = running;
        campaign(config)
    });
    let updated = snapshot.update().with_context(failed);
    result.and_then(|value| updated.map(|()| value))
}
