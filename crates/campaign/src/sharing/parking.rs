//! `claims`: a worker asks the owners of a trace's goals before it solves them, and parks the trace until they answer.

use super::{CLAIMS, Request};
use crate::{
    Technique,
    campaign::lock,
    error::Halt,
    jobs::Job,
    solving::{Progress, is_open},
    tuning::Knob,
    worker::Worker,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::VecDeque;
use unmaze_abi::{
    control::Hit,
    trace::{Event, Node},
};
use unmaze_cluster::{Claim, ClaimKind, Ticket};
use unmaze_concolic::{Goal, Recording};

/// A worker traces nothing new while it has this many parked traces, or this many bytes of them.
const MOST_PARKED: usize = 8;
const MOST_BYTES: usize = 64 << 20;
/// The edges that have one owner. A trace then has few owners, however many ranks there are.
const EDGES_PER_GROUP: u32 = 128;
const GROUPS_WITHOUT_EDGES: u64 = 16;
/// Others have done many of the covered goals that are new here, so it asks for up to this many times as many.
const MOST_OVERASKING: usize = 4;
/// A ticket has the number of its worker above this many bits.
const TICKET_BITS: u32 = 48;

/// The keys of one goal.
struct Keys {
    /// Its query. This must be granted.
    query: u64,
    right: Right,
}

/// What else it needs.
enum Right {
    /// An open goal needs its turn, unless it is under new callers.
    Turn {
        callers: u64,
    },
    /// A covered one needs the key that says when it counts as solved before.
    Once(u64),
    None,
}

struct Parked {
    ticket: Ticket,
    technique: Technique,
    job: Job,
    goals: Vec<(Goal, Keys)>,
    claimed: FxHashMap<u64, Progress>,
    /// A copy of the trace, whose own memory the next one takes.
    nodes: Vec<Node>,
    events: Vec<Event>,
    arena: Vec<u8>,
    hits: Vec<Hit>,
}

#[derive(Default)]
pub(super) struct Parking {
    parked: VecDeque<Parked>,
    tickets: u64,
    /// The one that the next slice solves, with what was granted.
    due: Option<(Parked, FxHashSet<u64>)>,
    /// The queries that have been made since that began.
    queries: FxHashSet<u64>,
}

impl Parking {
    pub fn is_empty(&self) -> bool {
        self.parked.is_empty()
    }

    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.parked.iter().map(|parked| &parked.job)
    }
}

pub(super) fn worker_of(ticket: Ticket) -> usize {
    (ticket.0 >> TICKET_BITS) as usize
}

fn mix(parts: impl IntoIterator<Item = u64>) -> u64 {
    parts.into_iter().fold(0, |mixed, part| {
        let product = u128::from(mixed ^ part ^ 0x2545_f491_4f6c_dd1d) * 0x9e37_79b9_7f4a_7c15;
        product as u64 ^ (product >> 64) as u64
    })
}

/// The same for one goal after the same decisions, with the same bytes labelled.
fn query_key(job: &Job, goal: &Goal) -> u64 {
    let focus = job.focus.iter().map(|range| u64::from(range.start) << 32 | u64::from(range.end));
    mix([goal.key, job.prefix_of(goal)].into_iter().chain(focus))
}

impl Keys {
    fn all(&self, goal: &Goal) -> impl Iterator<Item = (u64, ClaimKind)> + use<> {
        let others = match self.right {
            Right::Turn { callers } => [Some((goal.key, ClaimKind::Turn)), Some((callers, ClaimKind::Once))],
            Right::Once(key) => [Some((key, ClaimKind::Once)), None],
            Right::None => [None; 2],
        };
        others.into_iter().flatten().chain([(self.query, ClaimKind::Once)])
    }

    fn are_granted(&self, goal: &Goal, granted: &FxHashSet<u64>) -> bool {
        granted.contains(&self.query)
            && match self.right {
                Right::Turn { callers } => granted.contains(&goal.key) || granted.contains(&callers),
                Right::Once(key) => granted.contains(&key),
                Right::None => true,
            }
    }
}

impl Worker<'_> {
    pub fn claims_first(&self) -> bool {
        self.campaign.sharing.among_ranks().is_some() && self.campaign.config.scheduling.shares(CLAIMS)
    }

    /// How many goals on covered sides it chooses of a trace, if it may solve `most`.
    pub fn covered_goals_to_choose(&self, most: usize) -> usize {
        let ranks = self.campaign.sharing.among_ranks().filter(|_| self.claims_first()).map(|it| it.view.ranks().len());
        most * ranks.unwrap_or(1).min(MOST_OVERASKING)
    }

    pub fn may_trace(&self) -> bool {
        let parked = &self.cooperation.parking.parked;
        let bytes = |it: &Parked| size_of_val(&it.nodes[..]) + size_of_val(&it.events[..]) + it.arena.len();
        parked.len() < MOST_PARKED && parked.iter().map(bytes).sum::<usize>() < MOST_BYTES
    }

    /// `claimed` has the open goals that the rank's own frontier has let through.
    pub fn park(
        &mut self,
        (technique, job): (Technique, &Job),
        (recording, hits): (&Recording, &[Hit]),
        goals: Vec<Goal>,
        claimed: FxHashMap<u64, Progress>,
    ) {
        let campaign = self.campaign;
        // From here on it is the owners that keep others out.
        let mut frontier = lock(&campaign.frontier);
        claimed.keys().for_each(|&key| frontier.release(key));
        drop(frontier);
        let with_keys = |goal: Goal| {
            let is_on_route = goal.edge().is_some_and(|edge| self.outlook.pull(edge) > 0.0);
            let right = match claimed.contains_key(&goal.key) {
                true if is_on_route || job.solution.is_some() && goal.visit == 0 => Right::None,
                true => Right::Turn { callers: mix([!goal.key, goal.context.into()]) },
                false if is_open(campaign, &goal) => Right::Once(goal.key_on_path()),
                false => job.sameness.key(&goal).map_or(Right::None, Right::Once),
            };
            (goal, Keys { query: query_key(job, &goal), right })
        };
        let goals: Vec<_> = goals.into_iter().map(with_keys).collect();
        let (mut claims, mut asked) = (Vec::new(), FxHashSet::default());
        for (goal, keys) in &goals {
            let group = goal.edge().map_or(!(goal.key % GROUPS_WITHOUT_EDGES), |edge| (edge / EDGES_PER_GROUP).into());
            claims.extend(keys.all(goal).filter(|it| asked.insert(it.0)).map(|(key, kind)| Claim { group, key, kind }));
        }
        let parking = &mut self.cooperation.parking;
        parking.tickets += 1;
        let ticket = Ticket((self.number as u64) << TICKET_BITS | parking.tickets);
        let (job, hits) = (job.clone(), hits.to_vec());
        let (nodes, events, arena) = (recording.nodes.to_vec(), recording.events.to_vec(), recording.arena.to_vec());
        parking.parked.push_back(Parked { ticket, technique, job, goals, claimed, nodes, events, arena, hits });
        campaign.sharing.request(|| Request::Claim(ticket, claims));
    }

    /// If the owners have answered for a trace: its technique, whose next slice solves it.
    pub(super) fn resume_parked(&mut self) -> Option<Technique> {
        let (seat, parking) = (self.seat(), &mut self.cooperation.parking);
        let (ticket, granted) = (!parking.is_empty()).then(|| lock(&seat.grants).pop())??;
        let parked = parking.parked.remove(parking.parked.iter().position(|parked| parked.ticket == ticket)?)?;
        let technique = parked.technique;
        parking.due = Some((parked, granted));
        self.spender.resume(technique);
        Some(technique)
    }

    /// Solves the trace that [`Self::resume_parked`] has chosen, if it has.
    pub fn solve_parked(&mut self) -> Option<Result<(), Halt>> {
        let (parked, granted) = self.cooperation.parking.due.take()?;
        let Parked { ticket, technique, job, mut goals, mut claimed, nodes, events, arena, hits } = parked;
        let (campaign, asked, mut room) = (self.campaign, goals.len(), self.knob(Knob::CoveredGoals));
        goals.retain(|(goal, keys)| keys.are_granted(goal, &granted));
        let refused = asked - goals.len();
        goals.retain(|(goal, _)| {
            let is_kept = is_open(campaign, goal) || !claimed.contains_key(&goal.key) && room > 0;
            room -= usize::from(is_kept && !is_open(campaign, goal));
            is_kept
        });
        self.tally.funnel.add("skipped_as_claimed", refused);
        self.tally.funnel.add("skipped_as_covered", asked - refused - goals.len());
        self.tally.part(CLAIMS.name).add("granted", asked - refused);
        self.tally.part(CLAIMS.name).add("refused", refused);

        let (chosen, left): (Vec<Goal>, FxHashSet<u64>) = goals.iter().map(|(goal, _)| (*goal, goal.key)).unzip();
        claimed.retain(|key, _| left.contains(key));
        let recording = Recording { input: job.input(), nodes: &nodes, events: &events, arena: &arena };
        self.cooperation.parking.queries.clear();
        let solved = match chosen.is_empty() {
            true => Ok(()),
            false => self.solve_chosen((technique, &job), (&recording, &hits), &chosen, claimed),
        };
        let queries = &self.cooperation.parking.queries;
        let tried = goals.iter().filter(|(_, keys)| queries.contains(&keys.query));
        let done = tried.flat_map(|(goal, keys)| keys.all(goal)).map(|(key, _)| key).collect();
        campaign.sharing.request(|| Request::Settle(ticket, done));
        Some(solved)
    }

    /// Hears of each query that is made on a trace.
    pub fn note_query(&mut self, job: &Job, goal: &Goal) {
        if let Some(post) = self.campaign.sharing.among_ranks() {
            let key = query_key(job, goal);
            lock(&post.census).sample.add(key);
            if self.claims_first() {
                self.cooperation.parking.queries.insert(key);
            }
        }
    }

    pub(super) fn drop_parked(&mut self) {
        for Parked { ticket, technique, goals, .. } in std::mem::take(&mut self.cooperation.parking.parked) {
            self.tally.of(technique).funnel.add("skipped_for_budget", goals.len());
            self.campaign.sharing.request(|| Request::Settle(ticket, FxHashSet::default()));
        }
    }
}
