//! The thread that speaks for a rank: drives its node, tells it how the workers are doing, and reports their figures.

use super::{
    Membership, Name, Post, STEALING,
    census::{Figures, Standing, add_counts},
    dispatch::Dispatch,
    notes,
};
use crate::{
    CampaignError,
    campaign::{Campaign, lock},
    corpus::Entry,
    supervisor::Message,
};
use rustc_hash::FxHashMap;
use std::{
    panic::{self, AssertUnwindSafe},
    sync::{Arc, atomic::Ordering::SeqCst, mpsc::Sender},
    thread,
    time::{Duration, Instant},
};
use unmaze_cluster::{Appetite, Condition, Node, Rank, Stage};
use unmaze_store::{RankState, RankStatus, Telemetry};

/// The longest that a worker's request waits.
const POLL: Duration = Duration::from_millis(5);
const PACKETS_PER_ROUND: usize = 256;
const APPETITE_PERIOD: Duration = Duration::from_millis(20);
/// Figures are sent this often for each so many ranks, which bounds what the root must read.
const FIGURES_PERIOD: Duration = Duration::from_secs(1);
const RANKS_PER_PERIOD: usize = 128;
/// After measuring the CPU time it waits this many times as long as that took, up to the limit.
const METERS_REST: u32 = 1000;
const LONGEST_REST: Duration = Duration::from_secs(10);
/// Once the end has been asked for, the root waits this long for the others, and they wait longer for it.
pub(super) const ROOTS_PATIENCE: Duration = Duration::from_secs(5);
const OTHERS_PATIENCE: Duration = Duration::from_secs(7);

pub(super) struct Courier<'c> {
    pub campaign: &'c Campaign,
    pub post: &'c Post,
    pub node: Node,
    pub sender: Sender<Message>,
    /// Its copy of the corpus, in order and by name.
    pub entries: Vec<Arc<Entry>>,
    pub by_name: FxHashMap<Name, Arc<Entry>>,
    pub dispatch: Dispatch,
    membership: Membership,
    /// The counters of earlier starts.
    earlier: Telemetry,
    /// The last condition, and when the figures were last set.
    reported: Option<(Condition, Instant)>,
    /// The CPU time, and when it is next measured. That is None once it has been measured at the end.
    meter: (f64, Option<Instant>),
}

/// Returns when all ranks have ended, or have been waited for long enough.
pub(crate) fn serve(campaign: &Campaign, membership: Membership, earlier: Telemetry, sender: Sender<Message>) {
    let Some(post) = &campaign.sharing.post else { return };
    let mut node = Node::new(membership.rank, membership.ranks);
    node.slow_down(membership.crowding.slowness_of_talk());
    let ((entries, by_name, dispatch, reported), meter) = (Default::default(), (0.0, Some(Instant::now())));
    let mut courier =
        Courier { campaign, post, node, sender, entries, by_name, dispatch, membership, earlier, reported, meter };
    if let Err(error) = panic::catch_unwind(AssertUnwindSafe(|| courier.run())).unwrap_or(Err(CampaignError::Panic)) {
        courier.send(Message::Failed(error));
    }
    post.is_over.store(true, SeqCst);
    campaign.stop.raise();
}

impl Courier<'_> {
    pub fn is_root(&self) -> bool {
        self.node.view().own() == Rank::ROOT
    }

    pub fn send(&self, message: Message) {
        _ = self.sender.send(message);
    }

    fn run(&mut self) -> Result<(), CampaignError> {
        let (campaign, started) = (self.campaign, Instant::now());
        let (mut ending_since, mut next_appetite) = (None, started);
        self.follow_view();
        while self.node.stage() != Stage::Over {
            // On a crowded core it does not wake for each packet, and so answers many with one.
            let slowness = if ending_since.is_none() { self.membership.crowding.slowness_of_talk() } else { 1 };
            thread::sleep(POLL * (slowness - 1));
            for wait in [POLL].into_iter().chain([Duration::ZERO; PACKETS_PER_ROUND]) {
                let Some((from, packet)) = self.membership.transport.receive(wait).map_err(CampaignError::Link)? else {
                    break;
                };
                self.node.hear(from, &packet, started.elapsed());
            }
            // What the workers did before they came to rest is sent, and what has come for them wakes them.
            let before = campaign.condition();
            self.exchange();
            let condition = before.min(campaign.condition());
            self.report_if_due(condition);
            self.node.set_condition(condition);
            if Instant::now() >= next_appetite {
                next_appetite = Instant::now() + APPETITE_PERIOD;
                self.tell_appetite();
            }
            if campaign.stop.is_raised() {
                self.node.end();
            }
            let was_running = self.node.stage() == Stage::Running;
            self.node.speak(self.membership.transport.as_mut(), started.elapsed());
            if self.node.stage() > Stage::Running {
                if was_running && condition == Condition::Idle {
                    self.send(Message::Warning("the techniques that are switched on have nothing left to try".into()));
                }
                campaign.stop.raise();
                let patience = if self.is_root() { ROOTS_PATIENCE } else { OTHERS_PATIENCE };
                if ending_since.get_or_insert_with(Instant::now).elapsed() > patience {
                    break;
                }
            }
        }
        self.conclude()
    }

    fn conclude(&mut self) -> Result<(), CampaignError> {
        if !self.is_root() {
            return if self.node.stage() == Stage::Over { Ok(()) } else { Err(CampaignError::RootLost) };
        }
        self.exchange();
        self.report(Condition::Ended);
        let (view, census) = (self.node.view(), lock(&self.post.census));
        let has_ended = |rank| census.figures.get(&rank).is_some_and(|it| it.row.state == RankState::Ended);
        let lost: Vec<_> = view.ranks().filter(|&rank| !has_ended(rank) || !view.is_live(rank)).collect();
        if let [first, others @ ..] = &lost[..] {
            let others = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
            self.send(Message::Warning(format!(
                "{first}{others} did not end in time, so its last finds may be missing"
            )));
        }
        Ok(())
    }

    fn tell_appetite(&mut self) {
        let (sharing, config) = (&self.campaign.sharing, &self.campaign.config);
        let spare = sharing.shelf.spare(config.jobs);
        let hunger =
            sharing.count_seats(|seat| &seat.is_hungry).saturating_sub(sharing.shelf.given() + self.dispatch.loans());
        let appetite = Appetite { spare: spare as u32, hunger: hunger as u32 };
        let takes_part = config.scheduling.shares(STEALING) && self.node.stage() == Stage::Running;
        self.node.set_appetite(if takes_part { appetite } else { Appetite::default() });
        self.post.hunger_nearby.store(self.node.hunger_nearby(), SeqCst);
    }

    fn report_if_due(&mut self, condition: Condition) {
        let period = FIGURES_PERIOD * self.node.view().ranks().len().div_ceil(RANKS_PER_PERIOD) as u32;
        // The figures of a rank that has ended must be its last, also if it has been busy again for a moment.
        let is_due = |(before, at): (Condition, Instant)| {
            at.elapsed() >= period || condition == Condition::Ended && before != condition
        };
        if self.reported.is_none_or(is_due) {
            self.report(condition);
        } else if let Some((before, _)) = &mut self.reported {
            *before = condition;
        }
    }

    fn cpu_seconds(&mut self, is_last: bool) -> f64 {
        let started = Instant::now();
        if self.meter.1.is_some_and(|due| is_last || started >= due) {
            // A process that ends while the others are read may be missed once.
            let seconds = (self.membership.cpu_seconds)().max(self.meter.0);
            self.meter = (seconds, (!is_last).then(|| started + LONGEST_REST.min(started.elapsed() * METERS_REST)));
        }
        self.meter.0
    }

    fn report(&mut self, condition: Condition) {
        let (campaign, counters, own) = (self.campaign, self.node.counters(), self.node.view().own());
        let mut counts = Telemetry::default();
        if !self.is_root() {
            add_counts(&mut counts, &campaign.telemetry(), 1.0);
            add_counts(&mut counts, &self.earlier, -1.0);
        }
        let cpu_seconds = self.cpu_seconds(condition == Condition::Ended);
        self.reported = Some((condition, Instant::now()));
        let (searching, edges) = (campaign.sharing.seats.iter(), lock(&campaign.corpus).log.covered_edges() as u64);
        let active_workers = searching.filter(|it| !it.has_ended.load(SeqCst) && !it.is_idle.load(SeqCst)).count();
        let mut census = lock(&self.post.census);
        let row = RankStatus {
            host: self.membership.host.clone(),
            state: match condition {
                Condition::Busy => RankState::Running,
                Condition::Idle => RankState::Idle,
                Condition::Ended => RankState::Ended,
            },
            workers: campaign.config.jobs,
            active_workers,
            cpu_seconds,
            executions: campaign.executions.load(SeqCst),
            edges,
            packets: counters.packets_sent + counters.packets_received,
            bytes_sent: counters.bytes_sent,
            leases_expired: counters.leases_expired,
            results_rejected: counters.rejected,
            slowest_delivery_seconds: census.slowest_delivery,
            ..RankStatus::default()
        };
        let figures = Figures { row, build: census.build.clone(), sample: census.sample.clone(), counts };
        if own != Rank::ROOT {
            return self.node.set_figures(serde_json::to_vec(&figures).unwrap_or_default());
        }
        let view = self.node.view();
        let standing = |rank| Standing { is_live: view.is_live(rank), stalls: view.stalls(rank), credited_edges: 0 };
        census.standings = view.ranks().map(standing).collect();
        for (_, credit) in self.node.credits().filter(|&(feature, _)| notes::is_edge(feature)) {
            census.standings.get_mut(credit.finder.at()).into_iter().for_each(|it| it.credited_edges += 1);
        }
        census.figures.insert(own, figures);
        let is_other = |build: &Option<String>| build.is_some() && census.build.is_some() && *build != census.build;
        if let Some((&rank, _)) = census.figures.iter().find(|(_, figures)| is_other(&figures.build)) {
            self.send(Message::Failed(CampaignError::OtherLibraries(rank)));
        }
    }
}
