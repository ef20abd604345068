//! `stealing`: the work on single inputs that waits for one worker, and that an idle one may take, here or on another rank.

use super::{Name, Request, STEALING, notes::Errand};
use crate::{Config, Technique, campaign::lock, corpus::Entry, jobs::Job, worker::Worker};
use std::{
    collections::{BTreeMap, VecDeque},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};
use unmaze_cluster::Loan;
use unmaze_search::EntryIndex;

/// A worker would reach this many of its own chores before a thief did.
const KEPT_BY_A_WORKER: usize = 2;

#[derive(Clone)]
pub(super) enum Chore {
    /// With the first event that is worth solving.
    Trace(Arc<Entry>, u32),
    Compare(Arc<Entry>),
    /// A part of a trace that was split.
    Focus(Job),
}

impl Chore {
    pub fn of_entry(entry: &Arc<Entry>, config: &Config) -> impl Iterator<Item = Self> {
        [Self::Trace(entry.clone(), 0), Self::Compare(entry.clone())]
            .into_iter()
            .filter(|it| config.uses(it.technique()))
    }

    pub fn technique(&self) -> Technique {
        match self {
            Self::Trace(..) => Technique::Concolic,
            Self::Compare(_) => Technique::Compare,
            Self::Focus(_) => Technique::Focus,
        }
    }

    /// What says that some worker has taken it.
    fn flag(&self) -> Option<&AtomicBool> {
        match self {
            Self::Trace(entry, _) => Some(&entry.is_traced),
            Self::Compare(entry) => Some(&entry.is_probed),
            Self::Focus(_) => None,
        }
    }

    pub fn errand(&self) -> Errand {
        match self {
            Self::Trace(entry, first_event) => Errand::Trace(entry.provenance.name, *first_event),
            Self::Compare(entry) => Errand::Compare(entry.provenance.name),
            Self::Focus(job) => Errand::Focus {
                entry: job.entry.provenance.name,
                solution: job.solution.as_deref().map(Vec::from),
                bytes: job.focus.to_vec(),
                is_long: job.is_long,
            },
        }
    }

    /// None if this rank lacks the input.
    pub fn of_errand<'e>(errand: &Errand, find: impl Fn(&Name) -> Option<&'e Arc<Entry>>) -> Option<Self> {
        Some(match errand {
            Errand::Trace(name, first_event) => Self::Trace(find(name)?.clone(), *first_event),
            Errand::Compare(name) => Self::Compare(find(name)?.clone()),
            Errand::Focus { entry, solution, bytes, is_long } => Self::Focus(Job {
                solution: solution.as_deref().map(Arc::from),
                focus: bytes.as_slice().into(),
                is_long: *is_long,
                ..Job::of(find(entry)?.clone(), 0)
            }),
        })
    }
}

#[derive(Default)]
struct Contents {
    /// Those that are also in some worker's backlog, in its order. Whoever sets the flag of one first does it.
    offered: BTreeMap<(bool, EntryIndex, bool), Chore>,
    /// Those that are only here, and may be lent.
    loose: VecDeque<Chore>,
    /// Those that may not: what another rank has left undone, and what one has lent, with its loan.
    kept: VecDeque<(Chore, Option<Loan>)>,
}

#[derive(Default)]
pub(super) struct Shelf {
    contents: Mutex<Contents>,
    /// Spares an idle worker the lock.
    has_any: AtomicBool,
}

impl Shelf {
    fn change<T>(&self, change: impl FnOnce(&mut Contents) -> T) -> T {
        let mut contents = lock(&self.contents);
        let result = change(&mut contents);
        self.has_any.store(contents.offered.len() + contents.loose.len() + contents.kept.len() > 0, SeqCst);
        result
    }

    pub fn offer(&self, entry: &Arc<Entry>, config: &Config) {
        let key = |chore: &Chore| (entry.novelty.edges > 0, entry.index, matches!(chore, Chore::Trace(..)));
        self.change(|it| it.offered.extend(Chore::of_entry(entry, config).map(|chore| (key(&chore), chore))));
    }

    pub fn give(&self, chore: Chore) {
        self.change(|it| it.loose.push_back(chore));
    }

    pub fn keep(&self, chore: Chore, loan: Option<Loan>) {
        self.change(|it| it.kept.push_back((chore, loan)));
    }

    /// How many are in no worker's backlog.
    pub fn given(&self) -> usize {
        self.change(|it| it.loose.len() + it.kept.len())
    }

    /// How many could be lent.
    pub fn spare(&self, workers: usize) -> usize {
        self.change(|it| {
            it.offered.retain(|_, chore| chore.flag().is_some_and(|flag| !flag.load(SeqCst)));
            it.offered.len().saturating_sub(KEPT_BY_A_WORKER * workers) + it.loose.len()
        })
    }

    pub fn take(&self, is_for_worker: bool) -> Option<(Chore, Option<Loan>)> {
        self.change(|Contents { offered, loose, kept }| {
            let mut offers = std::iter::from_fn(|| Some(offered.pop_last()?.1));
            let is_won = |chore: &Chore| chore.flag().is_some_and(|flag| !flag.swap(true, SeqCst));
            kept.pop_front_if(|_| is_for_worker)
                .or_else(|| Some((loose.pop_front().or_else(|| offers.find(is_won))?, None)))
        })
    }
}

impl Worker<'_> {
    /// The other workers, here and on neighbouring ranks, that are idle and have no chore waiting for them.
    pub(super) fn idle_others(&self) -> usize {
        let sharing = &self.campaign.sharing;
        let here =
            sharing.count_seats(|seat| &seat.is_hungry).saturating_sub(self.seat().is_hungry.load(SeqCst).into());
        let idle = here + sharing.among_ranks().map_or(0, |post| post.hunger_nearby.load(SeqCst));
        idle.saturating_sub(sharing.shelf.given())
    }

    /// The admitted solutions that a worker is to trace are its own, until it has too many while others are idle.
    fn shed_follow_ups(&mut self) {
        let surplus = self.jobs.follow_ups.len().saturating_sub(KEPT_BY_A_WORKER);
        if surplus > 0 && self.campaign.config.scheduling.shares(STEALING) {
            let count = surplus.min(self.idle_others());
            for Job { entry, first_event, .. } in self.jobs.follow_ups.drain(..count) {
                self.campaign.sharing.shelf.give(Chore::Trace(entry, first_event));
            }
        }
    }

    /// Reports the borrowed chores that are done, and takes another chore if it has none of its own.
    pub(super) fn tend_chores(&mut self) {
        self.shed_follow_ups();
        let (sharing, jobs, parking) = (&self.campaign.sharing, &self.jobs, &self.cooperation.parking);
        let is_done = |(chore, _): &mut (Chore, Loan)| match chore {
            Chore::Compare(entry) => entry.is_probed.load(SeqCst),
            Chore::Trace(entry, _) | Chore::Focus(Job { entry, .. }) => {
                let mut waiting = jobs.follow_ups.iter().chain(&jobs.focused).chain(parking.jobs());
                waiting.all(|job| job.entry.index != entry.index)
            }
        };
        for (_, loan) in self.cooperation.borrowed.extract_if(.., is_done) {
            sharing.request(|| Request::Finish(loan));
        }
        let is_hungry = jobs.follow_ups.is_empty() && jobs.to_trace.is_empty() && jobs.focused.is_empty();
        let is_hungry = is_hungry && self.to_probe.is_empty();
        let taken = (is_hungry && sharing.shelf.has_any.load(SeqCst)).then(|| {
            self.seat().is_idle.store(false, SeqCst);
            sharing.shelf.take(true)
        });
        let taken = taken.flatten();
        self.seat().is_hungry.store(is_hungry && taken.is_none(), SeqCst);
        let Some((chore, loan)) = taken else { return };
        self.tally.part(STEALING.name).add(if loan.is_some() { "from_other_ranks" } else { "within_a_process" }, 1);
        self.cooperation.borrowed.extend(loan.map(|loan| (chore.clone(), loan)));
        match chore {
            Chore::Trace(entry, first_event) => self.jobs.follow_ups.push(Job::of(entry, first_event)),
            Chore::Focus(job) => self.jobs.focused.push(job),
            Chore::Compare(entry) => {
                entry.is_probed.store(false, SeqCst);
                self.to_probe.push(&entry);
            }
        }
    }
}
