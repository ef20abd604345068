//! How the workers of a campaign divide their work: within one process, and across the ranks of a cluster.
//!
//! Each rank is a whole campaign, with one more thread, the [`courier`]. Workers leave requests for it and find its
//! results in their own time, so none waits for the network.

mod arrivals;
mod census;
mod chores;
pub(crate) mod courier;
mod dispatch;
mod notes;
mod parking;
mod partition;
mod regions;
mod splitting;
mod vouching;

pub(crate) use regions::Territory;

use crate::{
    Crowding, Technique,
    campaign::{Campaign, lock},
    corpus::{Entry, Origin},
    error::Halt,
    supervisor::Message,
    worker::Worker,
};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use std::{
    collections::VecDeque,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};
use unmaze_case::Invocation;
use unmaze_cluster::{Claim, Condition, Loan, Rank, Ticket, Transport, View};
use unmaze_concolic::Switch;

pub(crate) const STEALING: Switch = on("stealing", "Lets an idle worker or rank take inputs that wait for another");
pub(crate) const SPLITTING: Switch = on("splitting", "Splits a trace with too many goals among the idle workers");
pub(crate) const CLAIMS: Switch = on("claims", "Under --mpi, asks the owner of a goal before solving it");
pub(crate) const REGIONS: Switch = on("call-regions", "Under --mpi, gives each rank its own parts of the call graph");
pub(crate) const SWITCHES: [Switch; 4] = [STEALING, SPLITTING, CLAIMS, REGIONS];

/// Each rank studies this many of its first inputs itself, since all that follow inherit what is learnt of them.
const FOUNDERS: usize = 4;

const fn on(name: &'static str, summary: &'static str) -> Switch {
    Switch { name, summary, is_on_by_default: true }
}

/// A campaign's place in a cluster.
pub struct Membership {
    pub rank: Rank,
    pub ranks: u32,
    pub host: String,
    pub transport: Box<dyn Transport>,
    /// Measures this process and its descendants.
    pub cpu_seconds: fn() -> f64,
    pub crowding: Crowding,
    /// Whether its folder is a temporary one, which is only there to save its own finds if rank 0 is lost.
    pub is_scratch: bool,
}

/// What all ranks call an input: the start of its digest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Name(u64);

impl Name {
    fn of(bytes: &[u8], invocation: &Invocation) -> Self {
        let digest = blake3::keyed_hash(blake3::hash(invocation.records()).as_bytes(), bytes);
        Self(u64::from_le_bytes(digest.as_bytes().as_chunks().0[0]))
    }
}

/// What a cluster needs to know of an entry. Outside one it is the default.
#[derive(Clone, Copy, Default)]
pub(crate) struct Provenance {
    name: Name,
    parent: Option<Name>,
    /// The rank that does the work which is done once for each input.
    home: Rank,
    /// Whether it is a seed or was stored before, and whether another rank sent it.
    is_loaded: bool,
    pub is_import: bool,
}

/// What the workers of one rank share for this.
pub(crate) struct Sharing {
    seats: Vec<Seat>,
    shelf: chores::Shelf,
    post: Option<Post>,
    pub crowding: Crowding,
}

/// What others may know of one worker.
#[derive(Default)]
struct Seat {
    /// Whether it has no input left to trace or to probe.
    is_hungry: AtomicBool,
    is_idle: AtomicBool,
    /// Whether it has stopped searching, and whether its thread has ended.
    has_ended: AtomicBool,
    has_left: AtomicBool,
    grants: Mutex<Vec<(Ticket, FxHashSet<u64>)>>,
}

/// Where the workers and the courier leave things for each other.
struct Post {
    /// With all ranks live.
    view: View,
    requests: Mutex<Vec<Request>>,
    arrivals: Mutex<VecDeque<notes::Input>>,
    /// Those, and the ones that are being run.
    pending: AtomicUsize,
    vouchers: vouching::Vouchers,
    hunger_nearby: AtomicUsize,
    territory: Mutex<Territory>,
    census: Mutex<census::Census>,
    is_over: AtomicBool,
}

enum Request {
    Publish(notes::Note),
    Queries(Vec<unmaze_store::QueryChange>),
    Claim(Ticket, Vec<Claim>),
    Settle(Ticket, FxHashSet<u64>),
    Finish(Loan),
}

/// A worker's own part.
#[derive(Default)]
pub(crate) struct Cooperation {
    by_name: FxHashMap<Name, Arc<Entry>>,
    glancing_time: Duration,
    borrowed: Vec<(chores::Chore, Loan)>,
    parking: parking::Parking,
    next_plan: Duration,
}

impl Sharing {
    pub fn new(jobs: usize, membership: Option<&Membership>) -> Self {
        let post = |membership: &Membership| Post {
            view: View::new(membership.rank, membership.ranks),
            requests: Mutex::default(),
            arrivals: Mutex::default(),
            pending: 0.into(),
            vouchers: Default::default(),
            hunger_nearby: 0.into(),
            territory: Mutex::default(),
            census: Mutex::default(),
            is_over: false.into(),
        };
        Self {
            seats: (0..jobs).map(|_| Seat::default()).collect(),
            shelf: Default::default(),
            post: membership.map(post),
            crowding: membership.map_or(Crowding::NONE, |membership| membership.crowding),
        }
    }

    pub fn is_cluster(&self) -> bool {
        self.post.is_some()
    }

    /// The post, if there are other ranks.
    fn among_ranks(&self) -> Option<&Post> {
        self.post.as_ref().filter(|post| post.view.ranks().len() > 1)
    }

    fn own_rank(&self) -> Rank {
        self.post.as_ref().map_or(Rank::ROOT, |post| post.view.own())
    }

    /// The number of this rank, and how many there are.
    pub fn place(&self) -> (usize, usize) {
        (self.own_rank().at(), self.post.as_ref().map_or(1, |post| post.view.ranks().len()))
    }

    /// Those of all ranks, if the others have as many as this one.
    pub fn workers(&self) -> usize {
        self.seats.len() * self.place().1
    }

    fn is_alone(&self) -> bool {
        self.seats.len() == 1 && self.among_ranks().is_none()
    }

    fn request(&self, request: impl FnOnce() -> Request) {
        if let Some(post) = self.among_ranks() {
            lock(&post.requests).push(request());
        }
    }

    /// That of an input that is about to become the entry at `index`.
    pub fn provenance(&self, bytes: &[u8], invocation: &Invocation, origin: &Origin, index: usize) -> Provenance {
        let Some(Post { view, .. }) = &self.post else { return Provenance::default() };
        let (name, parent) = (Name::of(bytes, invocation), origin.parent.as_ref().map(|it| it.provenance.name));
        // Loaded inputs come in bulk, and to one rank or to all. So they are dealt out, and not left to their finder.
        let is_loaded = origin.stored_as.is_some() || origin.technique == Technique::Seed;
        let home = match origin.arrival {
            _ if index < FOUNDERS => view.own(),
            Some(home) => home,
            None if is_loaded => view.first_owner(name.0),
            None => view.own(),
        };
        Provenance { name, parent, home, is_loaded, is_import: origin.arrival.is_some() }
    }

    /// Hears what a worker tells the supervisor, and passes on what other ranks must know.
    pub fn overhear(&self, message: &Message) {
        let Some(post) = self.among_ranks() else { return };
        match message {
            Message::Build(build) => lock(&post.census).build = Some(build.clone()),
            Message::Queries(changes) => self.request(|| Request::Queries(changes.clone())),
            _ => lock(&post.requests).extend(notes::Note::of(message).map(Request::Publish)),
        }
    }

    /// Notes that a worker's thread has ended, or has never begun.
    pub fn leave(&self, worker: usize) {
        let seat = &self.seats[worker];
        [&seat.has_ended, &seat.has_left].into_iter().for_each(|flag| flag.store(true, SeqCst));
        seat.is_hungry.store(false, SeqCst);
    }

    fn count_seats(&self, flag: impl Fn(&Seat) -> &AtomicBool) -> usize {
        self.seats.iter().filter(|seat| flag(seat).load(SeqCst)).count()
    }
}

impl Campaign {
    fn condition(&self) -> Condition {
        let Sharing { seats, shelf, post, .. } = &self.sharing;
        // Read first: a worker stops being idle before it takes from these.
        let has_arrivals = post.as_ref().is_some_and(|post| post.pending.load(SeqCst) > 0);
        let expects_work = shelf.given() > 0 || self.loading.left() > 0 || self.config.inbox.expects_more();
        let is_resting = |seat: &Seat| seat.is_idle.load(SeqCst) || seat.has_ended.load(SeqCst);
        match self.sharing.count_seats(|seat| &seat.has_ended) == seats.len() {
            _ if has_arrivals && !seats[0].has_left.load(SeqCst) => Condition::Busy,
            true => Condition::Ended,
            false if !expects_work && seats.iter().all(is_resting) => Condition::Idle,
            false => Condition::Busy,
        }
    }
}

impl<'c> Worker<'c> {
    fn seat(&self) -> &'c Seat {
        &self.campaign.sharing.seats[self.number]
    }

    /// Takes in what other workers and ranks have left for it, and then chooses the technique of the next slice.
    pub fn choose_together(&mut self) -> Result<Option<Technique>, Halt> {
        if self.campaign.sharing.is_alone() {
            return Ok(self.choose());
        }
        self.take_arrivals()?;
        self.plan_regions_if_due();
        self.tend_chores();
        // The chore's input may be newer than the worker's copy of the corpus.
        self.catch_up()?;
        let chosen = self.resume_parked().or_else(|| self.choose());
        self.seat().is_idle.store(chosen.is_none() && self.cooperation.parking.is_empty(), SeqCst);
        Ok(chosen)
    }

    /// Whether the work that is done once for an entry falls to this worker. It is dealt out in turn, which needs no lock.
    pub fn is_dealt(&self, entry: &Entry) -> bool {
        let Campaign { sharing, config, .. } = self.campaign;
        entry.provenance.home == sharing.own_rank() && entry.index.0 as usize % config.jobs == self.number
    }

    /// Lets a new entry be found by its name, and lets idle workers take the work on it.
    pub fn list_for_others(&mut self, entry: &Arc<Entry>) {
        let Campaign { sharing, config, .. } = self.campaign;
        if sharing.among_ranks().is_some() {
            self.cooperation.by_name.insert(entry.provenance.name, entry.clone());
        }
        if self.is_dealt(entry) && !sharing.is_alone() && config.scheduling.shares(STEALING) {
            sharing.shelf.offer(entry, config);
        }
    }

    pub fn share_layout(&self, entry: &Entry) {
        let note = || notes::Note::Layout(entry.provenance.name, entry.layout().clone());
        self.campaign.sharing.request(|| Request::Publish(note()));
    }

    pub fn share_trimmed(&self, entry: &Entry) {
        if let Some(trimmed) = entry.trimmed.get() {
            let note = || notes::Note::Trimmed(entry.provenance.name, trimmed.bytes.clone(), trimmed.focus);
            self.campaign.sharing.request(|| Request::Publish(note()));
        }
    }
}
