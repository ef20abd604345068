//! Takes in the inputs that other ranks have admitted. Only a run admits: one here, or those that a finder vouches for.

use super::{
    Post, Request,
    notes::{Input, Note, seconds_since_epoch},
};
use crate::{
    Technique,
    builds::Depth,
    campaign::lock,
    comparing::probe_of,
    corpus::{Entry, Observation, Origin},
    error::Halt,
    phases::Phase,
    worker::Worker,
};
use std::{
    collections::VecDeque,
    sync::{Arc, atomic::Ordering::SeqCst},
    thread,
    time::{Duration, Instant},
};
use unmaze_abi::control::Hit;
use unmaze_case::Invocation;
use unmaze_cluster::Rank;
use unmaze_runner::{Outcome, Runner, Stop};

/// A worker turns to other work after this long, even if more inputs wait.
const LONGEST_TURN: Duration = Duration::from_millis(100);
const INPUTS_PER_BATCH: usize = 64;
/// A worker spends at most one part in this many of its time on the hints of other ranks' inputs.
const GLANCING_PART: u32 = 25;
/// How long a rank without seeds waits for the root's, before it starts from nothing.
const WAIT_FOR_SEEDS: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(2);

impl Worker<'_> {
    pub(super) fn take_arrivals(&mut self) -> Result<(), Halt> {
        let (Some(post), started) = (self.campaign.sharing.among_ranks(), Instant::now()) else { return Ok(()) };
        while post.pending.load(SeqCst) > 0 && started.elapsed() < LONGEST_TURN {
            let mut waiting = lock(&post.arrivals);
            let is_like_first = |it: &&Input| {
                it.invocation == waiting[0].invocation && it.voucher.is_some() == waiting[0].voucher.is_some()
            };
            let count = waiting.iter().take(INPUTS_PER_BATCH).take_while(is_like_first).count();
            let mut inputs: VecDeque<Input> = waiting.drain(..count).collect();
            drop(waiting);
            if inputs.is_empty() {
                break;
            }
            self.seat().is_idle.store(false, SeqCst);
            let imported = self.in_phase(Phase::Admit, |worker| worker.import_first(post, &mut inputs));
            let mut waiting = lock(&post.arrivals);
            inputs.into_iter().rev().for_each(|input| waiting.push_front(input));
            imported?;
        }
        Ok(())
    }

    /// Runs as many as one batch allows of inputs that have one invocation, and takes those off the list.
    fn import_first(&mut self, post: &Post, inputs: &mut VecDeque<Input>) -> Result<(), Halt> {
        let limits = self.campaign.limits(self.campaign.config.long_timeout());
        self.catch_up()?;
        self.runner.invoke(&Invocation::from_records(&inputs[0].invocation));
        let mut runs: Vec<_> = inputs.iter().filter_map(|it| Some(Ok(it.voucher.as_ref()?.observation()))).collect();
        self.tally.events.add("inputs_vouched_for", runs.len());
        if runs.is_empty() {
            runs = self.observe(&inputs.iter().map(|it| &it.bytes).collect::<Vec<_>>(), &limits, LONGEST_TURN)?;
        }
        // One that fits no batch is dropped.
        let (count, mut runs) = (runs.len().max(1), runs.into_iter());
        for _ in 0..count {
            runs.next().map_or(Ok(()), |run| self.import(&inputs[0], run))?;
            if let Some(sent_at) = inputs.pop_front().and_then(|input| input.sent_at) {
                lock(&post.census).note_delivery(seconds_since_epoch() - sent_at);
            }
            self.tally.events.add("inputs_from_other_ranks", 1);
            post.pending.fetch_sub(1, SeqCst);
        }
        Ok(())
    }

    fn import(&mut self, input: &Input, run: Result<Observation, Outcome>) -> Result<(), Halt> {
        let (campaign, bytes) = (self.campaign, &input.bytes);
        let technique = Technique::named(&input.technique).unwrap_or(Technique::Seed);
        let origin = Origin::new(technique, input.parent.and_then(|name| self.cooperation.by_name.get(&name)));
        let origin = Origin { focus: input.focus, arrival: Some(input.home), ..origin };
        match run {
            Ok(run) => {
                self.note_targets(bytes, &run.hits);
                let news = campaign.coverage.novelty(&run.hits).hits;
                let was_promised = |hit: &Hit| {
                    let place = input.hits.binary_search_by_key(&hit.edge(), |&promised| Hit(promised).edge());
                    place.is_ok_and(|place| Hit(input.hits[place]).bucket() == hit.bucket())
                };
                // What its finder has seen twice needs no third and fourth run here.
                let admitted = match () {
                    () if news.is_empty() => None,
                    () if input.voucher.is_some() || news.iter().all(was_promised) => self.admit(bytes, &run, &origin),
                    () => self.consider(bytes, &news, &origin)?,
                };
                admitted.map_or(Ok(()), |entry| self.glance_at(entry))?;
            }
            Err(_) if input.is_witness => _ = self.diagnose(&[], bytes, Depth::Faults)?,
            Err(outcome) => self.handle_fault(bytes, &outcome, &[], campaign.config.long_timeout(), &origin)?,
        }
        // Other inputs with these hits have been held back for this one's sake.
        let missing: Vec<u32> = input.hits.iter().copied().filter(|&hit| campaign.coverage.is_news(Hit(hit))).collect();
        if campaign.sharing.own_rank() == Rank::ROOT && !missing.is_empty() {
            campaign.sharing.request(|| Request::Publish(Note::Missing(missing)));
        }
        Ok(())
    }

    /// Mutation gains by an input's hints, which are cheaper to make again than to send. Without any it has its parent's.
    fn glance_at(&mut self, entry: Arc<Entry>) -> Result<(), Halt> {
        let (campaign, started) = (self.campaign, Instant::now());
        self.cooperation.by_name.insert(entry.provenance.name, entry.clone());
        let is_affordable = self.cooperation.glancing_time * GLANCING_PART <= campaign.started.elapsed();
        let is_useful = campaign.config.uses(Technique::Dictionary) && !self.seat().has_ended.load(SeqCst);
        if entry.novelty.edges > 0 && is_affordable && is_useful {
            let comparisons = self.probe(&entry.bytes, entry.duration)?;
            let mut found = self.replacer.study(probe_of(&entry.bytes, &comparisons), campaign);
            entry.hints.get_or_init(|| Arc::new(std::mem::take(&mut found.hints)));
            self.keep_tokens(&mut found);
            self.cooperation.glancing_time += started.elapsed();
        }
        Ok(())
    }

    pub fn wait_for_first_arrival(&mut self) -> Result<(), Halt> {
        let started = Instant::now();
        while self.campaign.sharing.own_rank() != Rank::ROOT
            && self.entries.is_empty()
            && started.elapsed() < WAIT_FOR_SEEDS
        {
            self.check_stop()?;
            self.in_phase(None, |_| thread::sleep(PAUSE));
            self.take_arrivals()?;
            self.catch_up()?;
        }
        Ok(())
    }

    /// After its search has `ended`, the first worker of each rank goes on admitting the last inputs of the others.
    pub fn stay_to_the_end(&mut self, ended: Result<(), Halt>) -> Result<(), Halt> {
        let campaign = self.campaign;
        self.drop_parked();
        let Some(post) = campaign.sharing.among_ranks().filter(|_| self.number == 0) else { return ended };
        if matches!(ended, Err(Halt::Failed(_))) {
            return ended;
        }
        self.hand_in_tally();
        self.seat().is_hungry.store(false, SeqCst);
        self.seat().has_ended.store(true, SeqCst);
        let mut has_new_runner = false;
        while !post.is_over.load(SeqCst) {
            if post.pending.load(SeqCst) == 0 {
                self.in_phase(None, |_| thread::sleep(PAUSE));
                continue;
            }
            // The rank stays busy until its figures have these inputs.
            post.pending.fetch_add(1, SeqCst);
            let taken = self.take_last_arrivals(post, &mut has_new_runner);
            self.hand_in_tally();
            post.pending.fetch_sub(1, SeqCst);
            taken?;
        }
        ended
    }

    fn take_last_arrivals(&mut self, post: &Post, has_new_runner: &mut bool) -> Result<(), Halt> {
        let campaign = self.campaign;
        if campaign.stop.is_raised() && !std::mem::replace(has_new_runner, true) {
            let stop = Stop::new(Some(Instant::now() + super::courier::ROOTS_PATIENCE));
            (self.runner, self.known_is_due) = (Runner::start(&campaign.target, stop)?, Duration::ZERO);
        }
        match self.take_arrivals() {
            // An input that fails here would need more than a rank still does once it is told to stop.
            Err(Halt::Stopped) if *has_new_runner => {
                post.pending.fetch_sub(lock(&post.arrivals).pop_front().is_some().into(), SeqCst);
                Ok(())
            }
            Err(Halt::Stopped) => Ok(()),
            taken => taken,
        }
    }
}
