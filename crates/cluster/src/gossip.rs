//! Spreads news to all ranks, from neighbour to neighbour. Of an item only the digest and the features are pushed.
//!
//! A rank keeps a log of what it has to pass on, and for each neighbour a place in it. So a neighbour that stalls costs
//! no memory, and catches up when it wakes.

use crate::{
    Digest, Event, Feature, Rank,
    desk::Desk,
    ledger::Ledger,
    wire::{Message, News},
};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::{collections::VecDeque, time::Duration};

/// The news that a neighbour may have unacknowledged.
const WINDOW: u64 = 4096;
const MOST_FETCHES: usize = 256;
/// After this long an item is fetched from another neighbour that has it, and after this long from any again.
const FETCH_PATIENCE: Duration = Duration::from_millis(500);
const LAST_PATIENCE: Duration = Duration::from_secs(3);
/// How long a passing item is offered, and how long its digest is remembered.
const PASSING_LIFE: Duration = Duration::from_secs(20);
const PASSING_MEMORY: Duration = Duration::from_secs(120);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub origin: Rank,
    /// If it has any, it stops at each rank that has other items with all of them.
    pub features: Vec<Feature>,
    /// A lasting item reaches even a rank that wakes much later. A passing one is soon forgotten.
    pub is_lasting: bool,
    pub body: Vec<u8>,
}

impl Item {
    pub fn digest(&self) -> Digest {
        let mut hasher = blake3::Hasher::new();
        let head = [self.origin.0, self.is_lasting.into(), self.features.len() as u32];
        let words = head.into_iter().chain(self.features.iter().flat_map(|it| [it.group, it.name]));
        hasher.update(&words.flat_map(u32::to_le_bytes).collect::<Vec<_>>()).update(&self.body).finalize().into()
    }
}

pub(crate) fn short(digest: &Digest) -> u64 {
    u64::from_le_bytes(digest.as_chunks().0[0])
}

/// A bit for each neighbour, by its place in their list.
#[derive(Clone, Copy, Default)]
pub(crate) struct Neighbours(u64);

impl Neighbours {
    pub fn only(place: usize) -> Self {
        Self(1 << place)
    }

    fn has(self, place: usize) -> bool {
        self.0 >> place & 1 != 0
    }
}

/// News in the order in which it came, each with the neighbours that are known to have it.
#[derive(Default)]
struct Log {
    /// How much has been dropped from the front.
    start: usize,
    entries: VecDeque<(News, Neighbours)>,
}

impl Log {
    fn end(&self) -> usize {
        self.start + self.entries.len()
    }
}

/// The state of the exchange with one neighbour.
#[derive(Default)]
struct Channel {
    rank: Rank,
    /// How far it has been told of each log.
    places: [usize; 2],
    sent: u64,
    acknowledged: u64,
    /// How much of its news has been dealt with, and how much of that it has been told.
    resolved: u64,
    confirmed: u64,
}

struct Wanted {
    features: Vec<Feature>,
    offered_by: Neighbours,
    asked: Neighbours,
    asked_at: Duration,
}

pub(crate) struct Gossip {
    channels: Vec<Channel>,
    /// The passing log, and the lasting one.
    logs: [Log; 2],
    /// None for a passing item that has expired.
    items: FxHashMap<Digest, Option<Item>>,
    /// When the passing items came: those that are still offered, and those that are only remembered.
    passing: [VecDeque<(Duration, Digest)>; 2],
    wanted: FxHashMap<Digest, Wanted>,
    /// Those that have not been asked for, in the order of their offers, and those that have.
    waiting: VecDeque<Digest>,
    fetching: Vec<Digest>,
}

impl Gossip {
    pub fn new(neighbours: &[Rank]) -> Self {
        Self {
            channels: neighbours.iter().map(|&rank| Channel { rank, ..Channel::default() }).collect(),
            logs: Default::default(),
            items: FxHashMap::default(),
            passing: Default::default(),
            wanted: FxHashMap::default(),
            waiting: VecDeque::new(),
            fetching: Vec::new(),
        }
    }

    pub fn spread(&mut self, news: News, known_to: Neighbours) {
        self.logs[1].entries.push_back((news, known_to));
    }

    /// How much lasting news there has been.
    pub fn length(&self) -> usize {
        self.logs[1].end()
    }

    /// Keeps an item and offers it, unless it brings nothing. Tells whether it did.
    pub fn keep(
        &mut self,
        digest: Digest,
        item: &Item,
        known_to: Neighbours,
        ledger: &mut Ledger,
        desk: &Desk,
    ) -> bool {
        if self.items.contains_key(&digest) || !ledger.is_news(&item.features) {
            return false;
        }
        ledger.enter(&digest, item, desk.view.own());
        let offer = News::Offer(digest, item.features.clone());
        self.logs[usize::from(item.is_lasting)].entries.push_back((offer, known_to));
        self.passing[0].extend((!item.is_lasting).then_some((desk.now, digest)));
        self.items.insert(digest, Some(item.clone()));
        true
    }

    /// Notes that a piece of a neighbour's news needs nothing more.
    pub fn resolve(&mut self, place: usize) {
        self.channels[place].resolved += 1;
    }

    pub fn hear_offer(&mut self, place: usize, digest: Digest, features: Vec<Feature>, ledger: &Ledger) {
        if let Some(wanted) = self.wanted.get_mut(&digest).filter(|wanted| !wanted.offered_by.has(place)) {
            wanted.offered_by.0 |= 1 << place;
        } else if self.wanted.contains_key(&digest) || self.items.contains_key(&digest) || !ledger.is_news(&features) {
            self.resolve(place);
        } else {
            let (offered_by, asked) = (Neighbours::only(place), Neighbours::default());
            self.wanted.insert(digest, Wanted { features, offered_by, asked, asked_at: Duration::ZERO });
            self.waiting.push_back(digest);
        }
    }

    pub fn hear_fetch(&self, from: Rank, digest: Digest, desk: &mut Desk) {
        desk.send(from, self.items.get(&digest).cloned().flatten().map_or(Message::Gone(digest), Message::Item));
    }

    pub fn hear_item(&mut self, item: Item, ledger: &mut Ledger, desk: &mut Desk) {
        let digest = item.digest();
        desk.counters.items_received += 1;
        match self.stop_wanting(&digest) {
            Some(offered_by) if self.keep(digest, &item, offered_by, ledger, desk) => desk.tell(Event::Item(item)),
            Some(_) => {}
            None => desk.reject(),
        }
    }

    /// Returns the neighbours that had offered it.
    pub fn stop_wanting(&mut self, digest: &Digest) -> Option<Neighbours> {
        let offered_by = self.wanted.remove(digest)?.offered_by;
        (0..self.channels.len()).filter(|&place| offered_by.has(place)).for_each(|place| self.resolve(place));
        Some(offered_by)
    }

    /// Asks for the next items, and again for those that have not come.
    pub fn fetch(&mut self, ledger: &Ledger, desk: &mut Desk) {
        self.fetching.retain(|digest| self.wanted.contains_key(digest));
        // What a stalled neighbour owes must not keep all else out.
        let is_fresh = |digest: &&Digest| desk.now < self.wanted[*digest].asked_at + FETCH_PATIENCE;
        let mut room = MOST_FETCHES.saturating_sub(self.fetching.iter().filter(is_fresh).count());
        while room > 0
            && let Some(digest) = self.waiting.pop_front()
        {
            if self.wanted.get(&digest).is_some_and(|wanted| ledger.is_news(&wanted.features)) {
                self.fetching.push(digest);
                room -= 1;
            } else {
                self.stop_wanting(&digest);
            }
        }
        for digest in &self.fetching {
            let Some(wanted) = self.wanted.get_mut(digest) else { continue };
            let waited = desk.now.saturating_sub(wanted.asked_at);
            if wanted.asked.0 != 0 && waited < FETCH_PATIENCE {
                continue;
            }
            let can_give =
                |place: &usize| wanted.offered_by.has(*place) && desk.view.is_live(self.channels[*place].rank);
            let mut givers = (0..self.channels.len()).filter(can_give);
            let giver = givers.clone().find(|&place| !wanted.asked.has(place));
            if let Some(place) = giver.or_else(|| givers.next().filter(|_| waited >= LAST_PATIENCE)) {
                (wanted.asked.0, wanted.asked_at) = (wanted.asked.0 | 1 << place, desk.now);
                desk.send(self.channels[place].rank, Message::Fetch(*digest));
            }
        }
    }

    /// Tells a neighbour what it has not heard, as far as its window allows.
    pub fn inform(&mut self, place: usize, desk: &mut Desk) {
        let channel = &mut self.channels[place];
        for (log, next) in self.logs.iter().zip(&mut channel.places) {
            *next = log.start.max(*next);
            while channel.sent < channel.acknowledged + WINDOW
                && let Some((news, known_to)) = log.entries.get(*next - log.start)
            {
                *next += 1;
                if !known_to.has(place) {
                    channel.sent += 1;
                    desk.send(channel.rank, Message::News(news.clone()));
                }
            }
        }
    }

    pub fn expire(&mut self, now: Duration) {
        let [offered, remembered] = &mut self.passing;
        while let Some((since, digest)) = offered.pop_front_if(|(since, _)| now >= *since + PASSING_LIFE) {
            self.logs[0].entries.pop_front();
            self.logs[0].start += 1;
            self.items.insert(digest, None);
            remembered.push_back((since, digest));
        }
        while let Some((_, digest)) = remembered.pop_front_if(|(since, _)| now >= *since + PASSING_MEMORY) {
            self.items.remove(&digest);
        }
    }

    pub fn hear_acknowledgement(&mut self, place: usize, count: u64) {
        let channel = &mut self.channels[place];
        channel.acknowledged = count.clamp(channel.acknowledged, channel.sent);
    }

    /// The acknowledgement for the packet that is about to go to a neighbour.
    pub fn acknowledge(&mut self, place: usize) -> u64 {
        let channel = &mut self.channels[place];
        channel.confirmed = channel.resolved;
        channel.confirmed
    }

    /// Whether an acknowledgement is worth a packet of its own. Any is, if the neighbour `is_waiting` to come to rest.
    pub fn owes_acknowledgement(&self, place: usize, is_waiting: bool) -> bool {
        let channel = &self.channels[place];
        channel.resolved - channel.confirmed >= if is_waiting { 1 } else { WINDOW / 4 }
    }

    /// Whether each live neighbour has dealt with all that there is to tell.
    pub fn is_settled(&self, desk: &Desk) -> bool {
        let is_told = |it: &Channel| it.places[1] == self.length() && it.acknowledged == it.sent;
        self.channels.iter().all(|channel| is_told(channel) || !desk.view.is_live(channel.rank))
    }
}
