//! One rank's end of the protocol. Its user calls [`Node::hear`], takes the events, and calls [`Node::speak`], in a loop.

use crate::{
    Appetite, Claim, Condition, Counters, Credit, Digest, Event, Feature, Item, Loan, Rank, Stage, Ticket, Transport,
    View,
    claims::{Claimant, Owner},
    desk::Desk,
    gossip::{Gossip, Neighbours},
    ledger::Ledger,
    loans::Loans,
    reports::{Answer, Progress, Reports},
    wire::{Header, Message, News, Packet},
};
use rustc_hash::FxHashSet;
use std::time::Duration;

/// News is gathered for this long before it goes out. Questions and answers go at once.
const TICK: Duration = Duration::from_millis(25);
/// A neighbour hears of a change of appetite this soon, and hears something this often.
const APPETITE_PERIOD: Duration = Duration::from_millis(50);
const HEARTBEAT: Duration = Duration::from_millis(250);
/// A neighbour that has been silent for this long has stalled.
pub const STALL_TIME: Duration = Duration::from_secs(3);
/// A rank that finds a gap this long in its own time has been stopped. For as long again it only listens for credits.
const OWN_GAP: Duration = Duration::from_secs(1);

struct Neighbour {
    rank: Rank,
    heard_at: Duration,
    appetite: Appetite,
    told_at: Duration,
    told: Header,
}

pub struct Node {
    desk: Desk,
    /// In the order of their ranks.
    neighbours: Vec<Neighbour>,
    gossip: Gossip,
    ledger: Ledger,
    claimant: Claimant,
    owner: Owner,
    loans: Loans,
    reports: Reports,
    progress: Progress,
    condition: Condition,
    appetite: Appetite,
    /// How many times [`TICK`] news is gathered for.
    slowness: u32,
    next_tick: Duration,
    next_report: Duration,
    rules_from: Duration,
}

impl Node {
    /// Its time starts at zero.
    pub fn new(own: Rank, ranks: u32) -> Self {
        let view = View::new(own, ranks);
        let (neighbours, start) = (view.neighbours(), Duration::ZERO);
        let neighbour = |&rank| Neighbour {
            rank,
            heard_at: start,
            appetite: Appetite::default(),
            told_at: start,
            told: Header::default(),
        };
        let (outbox, events, counters) = Default::default();
        Self {
            desk: Desk { view, now: start, outbox, events, counters },
            gossip: Gossip::new(&neighbours),
            neighbours: neighbours.iter().map(neighbour).collect(),
            ledger: Ledger::default(),
            claimant: Claimant::default(),
            owner: Owner::default(),
            loans: Loans::default(),
            reports: Reports::default(),
            progress: Progress::default(),
            condition: Condition::Busy,
            appetite: Appetite::default(),
            slowness: 1,
            next_tick: start,
            next_report: start,
            rules_from: start,
        }
    }

    /// Makes it gather news `factor` times as long, and so send fewer packets. The end is not slowed.
    pub fn slow_down(&mut self, factor: u32) {
        self.slowness = factor;
    }

    pub fn view(&self) -> &View {
        &self.desk.view
    }

    pub fn stage(&self) -> Stage {
        self.progress.stage
    }

    pub fn counters(&self) -> Counters {
        self.desk.counters
    }

    /// Those that this rank has heard of.
    pub fn credits(&self) -> impl Iterator<Item = (Feature, Credit)> {
        self.ledger.credits()
    }

    /// The pieces of work that the live neighbours would borrow.
    pub fn hunger_nearby(&self) -> usize {
        self.neighbours.iter().filter(|it| self.view().is_live(it.rank)).map(|it| it.appetite.hunger as usize).sum()
    }

    pub fn next_event(&mut self) -> Option<Event> {
        self.desk.events.pop_front()
    }

    /// Sends an item to all ranks, and returns its digest. It returns None, and sends nothing, if other items have
    /// brought all of its features.
    pub fn publish(&mut self, features: Vec<Feature>, is_lasting: bool, body: Vec<u8>) -> Option<Digest> {
        let item = Item { origin: self.view().own(), features, is_lasting, body };
        let digest = item.digest();
        self.gossip.keep(digest, &item, Neighbours::default(), &mut self.ledger, &self.desk).then_some(digest)
    }

    /// Asks the owners for some keys. [`Event::Granted`] follows, once they have answered or stalled.
    pub fn claim(&mut self, ticket: Ticket, claims: &[Claim]) {
        self.claimant.ask(ticket, claims, &mut self.desk);
    }

    /// Gives back all that was granted. The work of the keys that are not `done` is left to others.
    pub fn settle(&mut self, ticket: Ticket, done: &FxHashSet<u64>) {
        self.claimant.settle(ticket, done, &mut self.desk);
    }

    /// While it is hungry, the node borrows work.
    pub fn set_appetite(&mut self, appetite: Appetite) {
        self.appetite = appetite;
    }

    /// Asks one rank for work, which need not be a neighbour, and may take its time.
    pub fn borrow_from(&mut self, lender: Rank) {
        self.desk.send(lender, Message::Steal(1));
    }

    pub fn lend(&mut self, thief: Rank, work: Vec<Vec<u8>>, term: Duration) {
        self.loans.lend(thief, work, term, &mut self.desk);
    }

    /// All of the result counts, or nothing of it.
    pub fn finish(&mut self, loan: Loan, result: Vec<u8>) {
        Loans::finish(loan, result, &mut self.desk);
    }

    /// The root gets the latest.
    pub fn set_figures(&mut self, figures: Vec<u8>) {
        self.reports.set_figures(self.view().own(), figures);
    }

    /// It must allow for all the events that have been taken.
    pub fn set_condition(&mut self, condition: Condition) {
        self.condition = condition;
    }

    /// Asks all ranks to end.
    pub fn end(&mut self) {
        self.progress.stage = self.progress.stage.max(Stage::Ending);
    }

    /// Takes in a packet.
    pub fn hear(&mut self, from: Rank, packet: &[u8], now: Duration) {
        self.set_time(now);
        self.desk.counters.packets_received += 1;
        let Ok(Packet { header, messages }) = postcard::from_bytes(packet) else { return self.desk.reject() };
        self.progress.stage = self.progress.stage.max(header.progress.stage);
        self.progress.wave = self.progress.wave.max(header.progress.wave);
        if let Some(place) = self.place_of(from) {
            (self.neighbours[place].heard_at, self.neighbours[place].appetite) = (now, header.appetite);
            self.gossip.hear_acknowledgement(place, header.acknowledged);
        }
        messages.into_iter().for_each(|message| self.handle(from, message));
    }

    /// Does what is due, and sends all that there is to send. Call it every few milliseconds.
    pub fn speak(&mut self, transport: &mut dyn Transport, now: Duration) {
        self.set_time(now);
        let (own, is_tick) = (self.view().own(), now >= self.next_tick);
        if is_tick {
            self.next_tick = now + TICK * if self.stage() == Stage::Running { self.slowness } else { 1 };
            self.tick();
        }
        self.gossip.fetch(&self.ledger, &mut self.desk);
        while let Some(messages) = self.desk.outbox.remove(&own) {
            messages.into_iter().for_each(|message| self.handle(own, message));
        }
        // The user may leave once it is over, so that cannot wait for a tick.
        if is_tick || self.stage() == Stage::Over {
            (0..self.neighbours.len()).for_each(|place| self.greet_if_due(place));
        }
        for (to, messages) in std::mem::take(&mut self.desk.outbox) {
            let mut header = Header { progress: self.progress, acknowledged: 0, appetite: self.appetite };
            if let Some(place) = self.place_of(to) {
                header.acknowledged = self.gossip.acknowledge(place);
                (self.neighbours[place].told, self.neighbours[place].told_at) = (header, now);
            }
            let Ok(packet) = postcard::to_allocvec(&Packet { header, messages }) else { continue };
            self.desk.counters.packets_sent += 1;
            self.desk.counters.bytes_sent += packet.len() as u64;
            transport.send(to, packet);
        }
    }

    fn set_time(&mut self, now: Duration) {
        if now >= self.desk.now + OWN_GAP {
            self.neighbours.iter_mut().for_each(|neighbour| neighbour.heard_at = now);
            self.rules_from = now + OWN_GAP;
        }
        self.desk.now = self.desk.now.max(now);
    }

    fn place_of(&self, rank: Rank) -> Option<usize> {
        self.neighbours.binary_search_by_key(&rank, |neighbour| neighbour.rank).ok()
    }

    fn is_silent(&self, place: usize) -> bool {
        self.desk.now >= self.neighbours[place].heard_at + STALL_TIME
    }

    fn handle(&mut self, from: Rank, message: Message) {
        let (place, desk) = (self.place_of(from), &mut self.desk);
        match message {
            Message::News(news) => match place {
                Some(place) => self.hear_news(place, news),
                None => desk.reject(),
            },
            Message::Fetch(digest) => self.gossip.hear_fetch(from, digest, desk),
            Message::Item(item) => self.gossip.hear_item(item, &mut self.ledger, desk),
            Message::Gone(digest) => _ = self.gossip.stop_wanting(&digest),
            Message::Ask(ticket, keys) => self.owner.hear_ask(from, ticket, keys, desk),
            Message::Grant(ticket, token, keys) => self.claimant.hear_grant(from, ticket, token, keys, desk),
            Message::Settle(token, done) => self.owner.hear_settlement(from, token, done, desk),
            Message::Steal(count) => desk.tell(Event::Wanted(from, count as usize)),
            Message::Lend(leases) => self.loans.hear_loans(from, leases, desk),
            Message::Return { token, result, seal } => self.loans.hear_return(from, token, result, seal, desk),
            Message::Report(rank, report) => self.reports.hear(rank, report, desk),
        }
    }

    fn hear_news(&mut self, place: usize, news: News) {
        match news {
            News::Offer(digest, features) => return self.gossip.hear_offer(place, digest, features, &self.ledger),
            News::Generation(rank, generation) => self.learn_generation(rank, generation),
            News::Credit(feature, credit) => {
                if self.ledger.learn(feature, credit) {
                    self.gossip.spread(news, Neighbours::only(place));
                }
            }
        }
        self.gossip.resolve(place);
    }

    fn learn_generation(&mut self, rank: Rank, generation: u32) {
        let was_live = self.view().is_live(rank);
        if !self.desk.view.learn(rank, generation) {
            return;
        }
        self.gossip.spread(News::Generation(rank, self.view().generation(rank)), Neighbours::default());
        self.reports.send_again();
        let is_live = self.view().is_live(rank);
        if let Some(place) = self.place_of(rank).filter(|_| is_live) {
            self.neighbours[place].heard_at = self.desk.now;
        }
        if is_live != was_live {
            self.desk.tell(if is_live { Event::Revived(rank) } else { Event::Stalled(rank) });
        }
    }

    fn tick(&mut self) {
        let now = self.desk.now;
        for place in 0..self.neighbours.len() {
            let rank = self.neighbours[place].rank;
            if self.is_silent(place) && self.view().is_live(rank) {
                self.learn_generation(rank, self.view().generation(rank) + 1);
            }
        }
        if now >= self.rules_from {
            for (feature, credit) in self.ledger.rule(&self.desk) {
                self.gossip.spread(News::Credit(feature, credit), Neighbours::default());
            }
        }
        self.ledger.review_bids(&mut self.desk);
        self.gossip.expire(now);
        self.claimant.stop_waiting(&mut self.desk);
        self.owner.recall(&mut self.desk);
        self.loans.recall(&mut self.desk);
        let spare = self.neighbours.iter().map(|neighbour| (neighbour.appetite.spare, neighbour.rank));
        let victim = self.loans.steal(self.appetite.hunger, spare, &mut self.desk);
        // Its answer tells what it has left. If none comes, another is asked next.
        if let Some(place) = victim.and_then(|victim| self.place_of(victim)) {
            self.neighbours[place].appetite.spare = 0;
        }
        for place in 0..self.neighbours.len() {
            if !self.is_silent(place) {
                self.gossip.inform(place, &mut self.desk);
            }
        }
        self.report();
    }

    fn report(&mut self) {
        let (own, is_asked) = (self.view().own(), self.progress.wave > 0);
        if is_asked {
            // Once the end has been asked for, nobody waits for work that is lent.
            let is_settled = self.desk.events.is_empty()
                && self.gossip.is_settled(&self.desk)
                && self.ledger.is_settled()
                && (self.loans.are_all_back() || self.stage() > Stage::Running);
            let answer = match if is_settled { self.condition } else { Condition::Busy } {
                Condition::Busy => Answer::default(),
                condition => {
                    let arrivals = self.gossip.length() as u64 + self.loans.arrivals;
                    Answer { wave: self.progress.wave, condition, arrivals }
                }
            };
            self.reports.set_answer(own, answer);
        }
        if own == Rank::ROOT {
            self.reports.judge(self.condition, &mut self.progress, &self.desk);
        } else if is_asked || self.desk.now >= self.next_report {
            self.next_report = self.desk.now + HEARTBEAT;
            self.reports.pass_up(&mut self.desk);
        }
    }

    /// Has a packet go to a neighbour even if there is no message for it.
    fn greet_if_due(&mut self, place: usize) {
        let Neighbour { rank, told, told_at, .. } = self.neighbours[place];
        let pause = self.desk.now - told_at;
        let is_due = told.progress.stage != self.stage()
            || match self.is_silent(place) {
                true => pause >= STALL_TIME,
                false => {
                    pause >= HEARTBEAT
                        || pause >= APPETITE_PERIOD && told.appetite.gist() != self.appetite.gist()
                        || told.progress != self.progress
                        || self.gossip.owes_acknowledgement(place, self.progress.wave > 0)
                }
            };
        if is_due {
            self.desk.outbox.entry(rank).or_default();
        }
    }
}
