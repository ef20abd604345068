//! Joins a worker to its schedulers: tells them what each technique would do next, and what each step brought.

use crate::{
    Config, Technique,
    corpus::Entry,
    scheduling::{BANDIT, CONTROLLER, MOPT, TUNING},
    supervisor::Message,
    tuning::PARAMETERS,
    worker::Worker,
};
use std::time::Duration;
use unmaze_search::{Bandit, BanditSettings, Contender, EntryIndex, Offer, Prior, Share, Shares, Stance, Tuner};

enum Dealer {
    Shares(Shares<Technique>),
    Bandit(Box<Bandit<Technique>>),
}

pub(crate) struct Spender {
    /// None only while it is choosing, when it asks the rest of the worker for offers.
    dealer: Option<Dealer>,
    pub tuner: Tuner<Technique>,
    stance: Stance,
    /// The moves of MOpt's swarms that have been counted.
    moves: usize,
}

impl Spender {
    pub fn new(config: &Config, worker: usize, seed: u64) -> Self {
        let scheduling = &config.scheduling;
        let contenders = Technique::all().filter_map(|technique| {
            let (Share { floor, ceiling }, is_solving) = (technique.share()?, technique.is_solving());
            let floor = if is_solving { ceiling.min(floor * scheduling.profile.solving_floors) } else { floor };
            Some(Contender { technique, name: technique.name(), share: Share { floor, ceiling }, is_solving })
        });
        let dealer = if scheduling.has_bandit {
            let (workers, has_controller) = (config.jobs, scheduling.has_controller);
            let settings = BanditSettings { seed, worker, workers, has_controller };
            Dealer::Bandit(Box::new(Bandit::new(contenders, settings, &scheduling.prior)))
        } else {
            Dealer::Shares(Shares::new(contenders.map(|it| (it.technique, it.share))))
        };
        let tuner = Tuner::new(PARAMETERS, !seed, &scheduling.prior);
        Self { dealer: Some(dealer), tuner, stance: Stance::default(), moves: 0 }
    }

    /// Credits a technique with a gain that came outside its slices.
    pub fn credit(&mut self, technique: Technique, gain: f64) {
        match &mut self.dealer {
            Some(Dealer::Shares(shares)) => shares.credit(technique, gain),
            Some(Dealer::Bandit(bandit)) => bandit.credit(technique, gain),
            None => {}
        }
    }

    /// Gives the next slice to a technique that has put some work aside.
    pub fn resume(&mut self, technique: Technique) {
        self.bandit().into_iter().for_each(|bandit| bandit.resume(technique));
    }

    pub fn learn_of(&mut self, entry: &Entry) {
        if let Some(bandit) = self.bandit().filter(|_| entry.novelty.edges > 0) {
            bandit.note_new_edge();
        }
    }

    fn bandit(&mut self) -> Option<&mut Bandit<Technique>> {
        if let Some(Dealer::Bandit(bandit)) = &mut self.dealer { Some(bandit) } else { None }
    }
}

impl Worker<'_> {
    /// The technique that does the next step, with its parameters set.
    pub fn choose(&mut self) -> Option<Technique> {
        let mut dealer = self.spender.dealer.take()?;
        let chosen = match &mut dealer {
            Dealer::Shares(shares) => shares.choose(|technique| self.has_work(technique)),
            Dealer::Bandit(bandit) => {
                bandit.choose(|technique| self.has_work(technique).then(|| self.offer(technique)))
            }
        };
        self.spender.dealer = Some(dealer);
        if self.campaign.config.scheduling.tunes {
            let changed = self.spender.tuner.begin(chosen?);
            self.tally.part(TUNING.name).add("other_values_tried", changed);
        }
        chosen
    }

    /// Records the step that was chosen last.
    pub fn charge(&mut self, technique: Technique, time: Duration, gain: f64) {
        let (scheduling, spender) = (&self.campaign.config.scheduling, &mut self.spender);
        if scheduling.tunes {
            spender.tuner.end(technique, time, gain);
        }
        match &mut spender.dealer {
            Some(Dealer::Shares(shares)) => shares.charge(technique, time, gain),
            Some(Dealer::Bandit(bandit)) => {
                bandit.charge(time, gain);
                let counters = self.tally.part(BANDIT.name);
                counters.add("steps", 1);
                counters.add("stalled_steps", bandit.is_stalled().into());
                if scheduling.has_controller {
                    let (before, now) = (std::mem::replace(&mut spender.stance, bandit.stance()), spender.stance);
                    let counters = self.tally.part(CONTROLLER.name);
                    counters.add("raised", (now > before).into());
                    counters.add("lowered", (now < before).into());
                }
            }
            None => {}
        }
    }

    /// A technique that draws many inputs, or one from a shared queue, is described by the newest entry.
    fn offer(&self, technique: Technique) -> Offer {
        let entry_at = |index: Option<EntryIndex>| index.map(|index| &self.entries[index.0 as usize]);
        let (job, entry) = match technique {
            Technique::Compare => (None, entry_at(self.to_probe.peek())),
            Technique::Trim => (None, entry_at(self.to_trim.peek())),
            Technique::Concolic => (self.jobs.follow_ups.last(), entry_at(self.jobs.to_trace.peek())),
            Technique::Paths => (self.jobs.pool.peek(), entry_at(self.jobs.to_vary.peek())),
            Technique::Merging => (None, entry_at(self.jobs.to_merge.peek())),
            Technique::Focus => (self.jobs.focused.last().or(self.jobs.surveys.last().map(|it| &it.job)), None),
            Technique::Sampling => (self.jobs.to_sample.last().map(|it| &it.job), None),
            _ => (None, None),
        };
        let Some(entry) = job.map(|job| &job.entry).or(entry).or(self.entries.last()) else { return Offer::default() };
        let solution = job.and_then(|job| job.solution.as_deref());
        Offer {
            length: solution.unwrap_or(&entry.bytes).len(),
            duration: self.clock.execution(entry.duration),
            depth: entry.depth,
            new_edges: if solution.is_some() { 0 } else { entry.novelty.edges as usize },
            is_solved: solution.is_some() || entry.technique.is_solving(),
            is_seed: solution.is_none() && entry.technique == Technique::Seed,
            successors: self.entries.len().saturating_sub(entry.index.0 as usize + 1),
        }
    }

    /// Weighs the entries by the power schedule, if there is one, and tells whether there is.
    pub fn impose_power(&mut self) -> bool {
        let Some((power, name)) = self.campaign.config.scheduling.power else { return false };
        self.schedule.impose(power, |index| {
            let entry = &self.entries[index.0 as usize];
            entry.standing.traits(&self.campaign.coverage, entry.depth)
        });
        self.tally.part(name).add("inputs_weighed", self.entries.len());
        true
    }

    pub fn hand_in_decisions(&mut self) {
        if let Some(moves) = self.havoc.swarm_moves() {
            self.tally.part(MOPT.name).add("swarm_moves", moves - std::mem::replace(&mut self.spender.moves, moves));
        }
        let decisions = self.spender.bandit().map(Bandit::take_decisions).unwrap_or_default();
        if !decisions.is_empty() {
            self.tally.part(BANDIT.name).add("decisions_logged", decisions.len());
            self.send(Message::Decisions(decisions));
        }
    }

    pub fn hand_in_prior(&mut self) {
        let mut prior = self.campaign.config.scheduling.prior.clone();
        self.spender.bandit().into_iter().for_each(|bandit| bandit.save(&mut prior));
        self.spender.tuner.save(&mut prior);
        if prior != Prior::default() {
            self.send(Message::Learned(prior));
        }
    }
}

/// Values as lines of JSON.
pub(crate) fn json_lines<T: serde::Serialize>(values: &[T]) -> String {
    values.iter().filter_map(|value| serde_json::to_string(value).ok()).map(|line| line + "\n").collect()
}
