//! What the courier does with each thing that the workers have for other ranks, and that those have for them.

use super::{
    Name, Request,
    chores::Chore,
    courier::Courier,
    notes::{Errand, Found, Input, Note, Query, encode},
    parking,
};
use crate::{MAX_LENGTH, campaign::lock, corpus::Entry, supervisor::Message};
use rustc_hash::{FxHashMap, FxHashSet};
use std::{
    path::Path,
    sync::{Arc, atomic::Ordering::SeqCst},
    time::{Duration, Instant},
};
use unmaze_abi::control::Hit;
use unmaze_case::Reproducer;
use unmaze_cluster::{Digest, Event, Loan, Rank};
use unmaze_mutate::{Layout, Trimmed};
use unmaze_store::{Evidence, Finding, QueryChange};

const TERM_OF_A_LOAN: Duration = Duration::from_secs(60);
/// The result of a loan whose work has been done. What it found travels as any input does.
const DONE: &[u8] = b"done";
/// How long something waits for the input that it is about.
const WAIT_FOR_INPUT: Duration = Duration::from_secs(2);
/// The newest inputs of a rank that stalls are worked on again by others, since nobody knows how far it had come.
const MOST_INHERITED: usize = 256;

enum Early {
    Loan(Errand, Loan),
    Lesson(Name, Lesson),
}

/// What another rank has learnt about an input.
enum Lesson {
    Trimmed(Trimmed),
    Layout(Layout),
}

#[derive(Default)]
pub(super) struct Dispatch {
    /// The corpus's version when it was last read.
    version: u64,
    /// The inputs that were found here, by the digests of their items.
    published: FxHashMap<Digest, Arc<Entry>>,
    /// The buckets that the root has missed, and the inputs that have been sent again for one.
    missing: FxHashSet<(u32, u8)>,
    insisted: FxHashSet<Name>,
    early: Vec<(Instant, Early)>,
    /// Those of other ranks, until the stored ones have been checked against this build.
    findings: Vec<Found>,
    has_sent_store: bool,
}

impl Dispatch {
    /// The loans that no worker can see yet.
    pub fn loans(&self) -> usize {
        self.early.iter().filter(|(_, early)| matches!(early, Early::Loan(..))).count()
    }
}

impl Courier<'_> {
    pub fn exchange(&mut self) {
        let campaign = self.campaign;
        self.read_corpus();
        if campaign.loading.is_done() && !std::mem::replace(&mut self.dispatch.has_sent_store, true) {
            self.send_store();
        }
        for request in std::mem::take(&mut *lock(&self.post.requests)) {
            match request {
                Request::Publish(note) => _ = self.publish(&note),
                Request::Queries(changes) => self.publish_queries(changes),
                Request::Claim(ticket, claims) => self.node.claim(ticket, &claims),
                Request::Settle(ticket, done) => self.node.settle(ticket, &done),
                Request::Finish(loan) => self.node.finish(loan, DONE.into()),
            }
        }
        while let Some(event) = self.node.next_event() {
            self.handle(event);
        }
        for (deadline, early) in std::mem::take(&mut self.dispatch.early) {
            self.place(deadline, early);
        }
        if campaign.loading.is_done() || campaign.stop.is_raised() {
            std::mem::take(&mut self.dispatch.findings).into_iter().for_each(|found| self.enter(found));
        }
    }

    fn publish(&mut self, note: &Note) -> Option<Digest> {
        self.node.publish(note.features(self.campaign), note.is_lasting(), encode(note))
    }

    fn read_corpus(&mut self) {
        let version = self.campaign.version.load(SeqCst);
        if std::mem::replace(&mut self.dispatch.version, version) == version {
            return;
        }
        let entries = lock(&self.campaign.corpus).entries[self.entries.len()..].to_vec();
        for entry in entries {
            self.entries.push(entry.clone());
            self.by_name.insert(entry.provenance.name, entry.clone());
            self.inherit_if_orphaned(&entry);
            let voucher = self.post.vouchers.take(&entry);
            if entry.provenance.is_import || self.insist_if_missed(&entry) {
                continue;
            }
            let digest =
                self.publish(&Note::Input(Input { voucher, ..Input::of(&entry, self.home_for_others(&entry)) }));
            match digest {
                Some(digest) => _ = self.dispatch.published.insert(digest, entry),
                None => yield_to_rival(&entry),
            }
        }
    }

    fn home_for_others(&self, entry: &Entry) -> Rank {
        let provenance = entry.provenance;
        if provenance.is_loaded { self.post.view.first_owner(provenance.name.0) } else { provenance.home }
    }

    /// Sends an input past all filters, if the root lacks something that it has. Tells whether it did.
    fn insist_if_missed(&mut self, entry: &Entry) -> bool {
        let is_missed = |hit: &Hit| self.dispatch.missing.contains(&(hit.edge(), hit.bucket()));
        let insists = entry.novelty.hits.iter().any(is_missed) && self.dispatch.insisted.insert(entry.provenance.name);
        if insists {
            self.publish(&Note::Input(Input { hits: Vec::new(), ..Input::of(entry, self.home_for_others(entry)) }));
        }
        insists
    }

    fn inherit_if_orphaned(&self, entry: &Arc<Entry>) {
        let view = self.node.view();
        if !view.is_live(entry.provenance.home) && view.owner(entry.provenance.name.0) == view.own() {
            Chore::of_entry(entry, &self.campaign.config).for_each(|it| self.campaign.sharing.shelf.give(it));
        }
    }

    /// What an earlier start has left here may never have reached the others.
    fn send_store(&mut self) {
        let waiting = lock(&self.campaign.queries).waiting();
        waiting.into_iter().for_each(|record| self.publish_queries(vec![QueryChange::Queued(record.into())]));
        let findings = if self.is_root() { Vec::new() } else { lock(&self.campaign.findings).findings.clone() };
        for finding in findings {
            let Ok(Reproducer { earlier, case }) = Reproducer::read(Path::new(&finding.input), MAX_LENGTH) else {
                continue;
            };
            let finding = Finding { evidence: Evidence { earlier, ..finding.evidence }, ..finding };
            Found::new(&finding, &case.bytes)
                .into_iter()
                .for_each(|found| _ = self.publish(&Note::Finding(found.into())));
        }
    }

    fn publish_queries(&mut self, changes: Vec<QueryChange>) {
        let name_of = |id| self.entries.iter().find(|entry| entry.id == id).map(|entry| entry.provenance.name);
        let queries: Vec<_> = changes.into_iter().map(|change| Query::new(change, name_of)).collect();
        if !queries.is_empty() {
            self.publish(&Note::Queries(queries));
        }
    }

    /// Each rank has all hard queries, and solves those of the goals that it owns.
    pub fn follow_view(&self) {
        lock(&self.campaign.queries).view = Some(self.node.view().clone());
    }

    fn handle(&mut self, event: Event) {
        let sharing = &self.campaign.sharing;
        match event {
            Event::Item(item) => postcard::from_bytes(&item.body).into_iter().for_each(|it| self.read(item.origin, it)),
            Event::Outbid(digest) => self.dispatch.published.remove(&digest).iter().for_each(|it| yield_to_rival(it)),
            Event::Granted(ticket, keys) => {
                lock(&sharing.seats[parking::worker_of(ticket)].grants).push((ticket, keys))
            }
            Event::Wanted(thief, count) => {
                let spare = sharing.shelf.spare(self.campaign.config.jobs);
                let chores = std::iter::from_fn(|| sharing.shelf.take(false)).take(count.min(spare));
                self.node.lend(thief, chores.map(|(chore, _)| encode(&chore.errand())).collect(), TERM_OF_A_LOAN);
            }
            Event::Borrowed(loan, work) => match postcard::from_bytes(&work) {
                Ok(errand) => self.receive(Early::Loan(errand, loan)),
                Err(_) => self.node.finish(loan, Vec::new()),
            },
            Event::Returned { result: Some(result), .. } if result == DONE => {}
            Event::Returned { work, .. } => {
                let chore =
                    postcard::from_bytes(&work).ok().and_then(|it| Chore::of_errand(&it, |it| self.by_name.get(it)));
                chore.into_iter().for_each(|chore| sharing.shelf.keep(chore, None));
            }
            Event::Stalled(rank) => {
                self.follow_view();
                let orphans = self.entries.iter().rev().filter(|entry| entry.provenance.home == rank);
                orphans.take(MOST_INHERITED).for_each(|entry| self.inherit_if_orphaned(entry));
            }
            Event::Revived(_) => self.follow_view(),
            Event::Figures(rank, figures) => {
                lock(&self.post.census).figures.extend(serde_json::from_slice(&figures).ok().map(|it| (rank, it)))
            }
        }
    }

    fn read(&mut self, origin: Rank, note: Note) {
        let campaign = self.campaign;
        match note {
            Note::Input(mut input) => {
                input.voucher.take_if(|voucher| self.is_root() || !voucher.holds_for(campaign));
                self.post.pending.fetch_add(1, SeqCst);
                lock(&self.post.arrivals).push_back(input);
            }
            Note::Finding(found) => self.dispatch.findings.push(*found),
            Note::Warning(text) => self.send(Message::Warning(format!("{origin}: {text}"))),
            Note::Missing(hits) => {
                self.dispatch.missing.extend(hits.into_iter().map(|hit| (Hit(hit).edge(), Hit(hit).bucket())));
                let own: Vec<_> = self.entries.iter().filter(|entry| !entry.provenance.is_import).cloned().collect();
                own.iter().for_each(|entry| _ = self.insist_if_missed(entry));
            }
            Note::Trimmed(name, bytes, focus) => {
                let trimmed = Trimmed { focus: focus.min(bytes.len()), bytes };
                self.receive(Early::Lesson(name, Lesson::Trimmed(trimmed)));
            }
            Note::Layout(name, layout) => self.receive(Early::Lesson(name, Lesson::Layout(layout))),
            Note::Queries(queries) => {
                let (mut queue, id_of) = (lock(&campaign.queries), |name| self.by_name.get(&name).map(|it| it.id));
                queries.into_iter().filter_map(|query| query.unpack(id_of)).for_each(|change| queue.adopt(change));
                self.send(Message::Queries(queue.take_changes()));
            }
            Note::Plan(plan) => lock(&self.post.territory).adopt(plan, self.node.view().own()),
        }
    }

    fn receive(&mut self, early: Early) {
        self.place(Instant::now() + WAIT_FOR_INPUT, early);
    }

    /// Hands something to the workers if they have its input, and otherwise lets it wait until `deadline`.
    fn place(&mut self, deadline: Instant, early: Early) {
        let (campaign, may_wait) = (self.campaign, Instant::now() < deadline);
        match early {
            Early::Loan(errand, loan) => match Chore::of_errand(&errand, |name| self.by_name.get(name)) {
                Some(chore) if campaign.config.uses(chore.technique()) => {
                    campaign.sharing.shelf.keep(chore, Some(loan))
                }
                None if may_wait => self.dispatch.early.push((deadline, Early::Loan(errand, loan))),
                _ => self.node.finish(loan, Vec::new()),
            },
            Early::Lesson(name, lesson) => match (self.by_name.get(&name), lesson) {
                (Some(entry), Lesson::Trimmed(trimmed)) => _ = entry.trimmed.set(trimmed),
                (Some(entry), Lesson::Layout(layout)) => _ = campaign.lay_out(entry, layout),
                (None, lesson) => {
                    self.dispatch.early.extend(may_wait.then_some((deadline, Early::Lesson(name, lesson))))
                }
            },
        }
    }

    /// Its finder has confirmed it, in the same program.
    fn enter(&self, found: Found) {
        let campaign = self.campaign;
        let ((finding, input), mut registry) = (found.unpack(campaign.age().as_secs_f64()), lock(&campaign.findings));
        let is_known = |known: &Finding| known.signature == finding.signature && !finding.state.repeats();
        if registry.findings.iter().any(is_known) {
            return;
        }
        let Some(finding) = registry.enter(finding) else { return };
        registry.leaks.extend((finding.kind == Finding::LEAK).then(|| finding.signature.clone()));
        if campaign.config.stop_on_crash && finding.fails_on(&campaign.config.excuses.failing_kinds) {
            campaign.stop.raise();
        }
        self.send(Message::Found(finding.into(), input));
    }
}

/// Another rank has found the same at the same time, and does the work on its own input.
fn yield_to_rival(entry: &Entry) {
    if !entry.provenance.is_loaded {
        _ = (entry.claim_trace(), entry.claim_probe());
    }
}
