//! A contextual bandit (LinUCB) that deals a worker's time to techniques, in slices of a fixed length.
//!
//! Each technique offers the input that it would take next, and has a linear model of its own on each worker. The
//! upper confidence bound on an offer's yield sets the technique's share, between its floor and its ceiling, and
//! a lottery turns shares into slices. No step's cost depends on the corpus or on the campaign's age.

mod context;
mod controller;
mod decision;
mod linear;
mod lottery;
#[cfg(test)]
mod tests;

pub use context::{FEATURES, Features, Offer};
pub use controller::Stance;
pub(crate) use decision::rounded;
pub use decision::{Choice, Decision, LogHeader};

use crate::{
    Prior, Share,
    recent::{self, Recent},
};
use controller::Controller;
use linear::{Evidence, Fit};
use lottery::Lottery;
use std::time::Duration;

const SLICE_SECONDS: f64 = 3e-3;
/// A step counts as at least this long, so that a slice ends also on a clock that stands still.
const LEAST_STEP_SECONDS: f64 = 20e-6;
/// How many confidence widths are added to an expected yield.
const OPTIMISM: f64 = 0.25;
const LEAST_YIELD: f64 = 0.02;
/// Models forget in steps of this part of the half-life.
const FADING_STEP: f64 = 1.0 / 16.0;
/// With no new edge for this part of the age, and at least this long, shares start to even out.
const PATIENCE_PART: f64 = 1.0 / 16.0;
const LEAST_PATIENCE_SECONDS: f64 = 0.5;
/// After twice that time, the ratio of two claims is raised to this power.
const STALLED_CONTRAST: f64 = 0.25;
/// All workers together log about this many decisions each time that their number doubles.
const LOGGED_PER_DOUBLING: u64 = 1024;

/// A technique that can get slices.
#[derive(Clone, Copy)]
pub struct Contender<T> {
    pub technique: T,
    pub name: &'static str,
    pub share: Share,
    /// Whether it is concolic work.
    pub is_solving: bool,
}

#[derive(Clone, Copy)]
pub struct BanditSettings {
    pub seed: u64,
    /// This worker's number, and how many there are.
    pub worker: usize,
    pub workers: usize,
    pub has_controller: bool,
}

struct Arm<T> {
    contender: Contender<T>,
    prior: Features,
    lately: Evidence,
    ever: Evidence,
    fit: Fit,
    /// Of its latest offer.
    features: Features,
    expected_yield: f64,
    /// The time that it has had since its last find.
    barren: Duration,
    has_run: bool,
}

struct Slice {
    arm: usize,
    spent: Recent,
    is_over: bool,
    /// Its entry in the log, if it gets one.
    decision: Option<Decision>,
}

pub struct Bandit<T> {
    settings: BanditSettings,
    arms: Vec<Arm<T>>,
    lottery: Lottery,
    controller: Controller,
    slice: Option<Slice>,
    all: Recent,
    /// The seconds that have been dealt out: until now, the last new edge, and the last fading.
    age: f64,
    age_at_find: f64,
    age_at_fading: f64,
    draws: u64,
    decisions: Vec<Decision>,
}

impl<T: Copy + PartialEq> Bandit<T> {
    /// Each technique gets its first slice as soon as it has work, the earlier first. Every floor must be above 0.
    pub fn new(contenders: impl IntoIterator<Item = Contender<T>>, settings: BanditSettings, prior: &Prior) -> Self {
        let arm = |contender: Contender<T>| {
            let (prior, lately) = (prior.weights_of(contender.name), Evidence::default());
            Arm {
                contender,
                prior,
                fit: lately.fit(&prior),
                lately,
                ever: Evidence::default(),
                features: Features::default(),
                expected_yield: 1.0,
                barren: Duration::ZERO,
                has_run: false,
            }
        };
        let arms: Vec<_> = contenders.into_iter().map(arm).collect();
        Self {
            settings,
            lottery: Lottery::new(arms.len(), SLICE_SECONDS, settings.seed),
            arms,
            controller: Controller::default(),
            slice: None,
            all: Recent::default(),
            age: 0.0,
            age_at_find: 0.0,
            age_at_fading: 0.0,
            draws: 0,
            decisions: Vec::new(),
        }
    }

    /// The technique that does the next step. One that has no work offers nothing.
    pub fn choose(&mut self, mut offer: impl FnMut(T) -> Option<Offer>) -> Option<T> {
        let drought = self.drought();
        let mut ask = |arm: &mut Arm<T>| {
            offer(arm.contender.technique).map(|offer| arm.features = offer.features(drought, arm.barren)).is_some()
        };
        if let Some(slice) = self.slice.as_ref().filter(|slice| !slice.is_over)
            && ask(&mut self.arms[slice.arm])
        {
            return Some(self.arms[slice.arm].contender.technique);
        }
        self.end_slice();
        self.arms.iter_mut().zip(&mut self.lottery.tickets).for_each(|(arm, ticket)| ticket.is_ready = ask(arm));
        self.set_shares(drought);
        let untried = self.arms.iter().zip(&self.lottery.tickets).position(|(arm, it)| it.is_ready && !arm.has_run);
        let arm = untried.or_else(|| self.lottery.draw())?;
        let decision = untried.is_none().then(|| self.describe_draw(arm)).flatten();
        self.slice = Some(Slice { arm, spent: Recent::default(), is_over: false, decision });
        Some(self.arms[arm].contender.technique)
    }

    /// Gives the next step to a technique without a draw, to finish what it had to put aside.
    pub fn resume(&mut self, technique: T) {
        self.end_slice();
        let arm = self.arms.iter().position(|arm| arm.contender.technique == technique);
        self.slice = arm.map(|arm| Slice { arm, spent: Recent::default(), is_over: false, decision: None });
    }

    /// Records the step that was chosen last, and the gain that it brought.
    pub fn charge(&mut self, time: Duration, gain: f64) {
        let Some(slice) = &mut self.slice else { return };
        let (arm, seconds) = (&mut self.arms[slice.arm], time.as_secs_f64().max(LEAST_STEP_SECONDS));
        slice.spent.add(seconds, gain);
        slice.is_over = slice.spent.seconds + seconds / 2.0 >= SLICE_SECONDS;
        self.age += seconds;
        let kept = recent::kept(seconds, self.age);
        self.all.fade(kept);
        self.all.add(seconds, gain);
        self.controller.record(arm.contender.is_solving, seconds, gain, kept);
        for evidence in [&mut arm.lately, &mut arm.ever] {
            evidence.add(&arm.features, seconds * self.all.rate(), gain);
        }
        (arm.has_run, arm.barren) = (true, if gain > 0.0 { Duration::ZERO } else { arm.barren + time });
    }

    /// Credits a technique with a gain that came outside its slices, such as from descendants of its inputs.
    pub fn credit(&mut self, technique: T, gain: f64) {
        let Some(arm) = self.arms.iter_mut().find(|arm| arm.contender.technique == technique) else { return };
        arm.lately.add_to_mean(gain);
        arm.ever.add_to_mean(gain);
        arm.fit = arm.lately.fit(&arm.prior);
        self.all.add(0.0, gain);
        self.controller.record(arm.contender.is_solving, 0.0, gain, 1.0);
    }

    /// Learns that some worker has found a new edge.
    pub fn note_new_edge(&mut self) {
        self.age_at_find = self.age;
    }

    /// Whether nothing has been found for so long that time is being spread widely.
    pub fn is_stalled(&self) -> bool {
        self.drought() > 1.0
    }

    pub fn stance(&self) -> Stance {
        self.controller.stance
    }

    /// The decisions that have been logged since the last call.
    pub fn take_decisions(&mut self) -> Vec<Decision> {
        std::mem::take(&mut self.decisions)
    }

    /// Notes what all its steps, early and late, say of the techniques that have run.
    pub fn save(&self, prior: &mut Prior) {
        for arm in self.arms.iter().filter(|arm| arm.has_run) {
            let weights = FEATURES.map(String::from).into_iter().zip(arm.ever.fit(&arm.prior).weights());
            prior.weights.insert(arm.contender.name.into(), weights.collect());
        }
    }

    fn drought(&self) -> f64 {
        (self.age - self.age_at_find) / (self.age * PATIENCE_PART).max(LEAST_PATIENCE_SECONDS)
    }

    fn end_slice(&mut self) {
        let Some(Slice { arm, spent: Recent { gain, seconds }, decision, .. }) = self.slice.take() else { return };
        self.lottery.charge(arm, seconds);
        self.decisions.extend(decision.map(|decision| Decision {
            seconds: rounded(seconds, 6),
            gain: rounded(gain, 3),
            reward: rounded(gain / seconds.max(SLICE_SECONDS), 3),
            ..decision
        }));
        let unfaded = self.age - self.age_at_fading;
        let mut changed = arm..arm + 1;
        if unfaded >= FADING_STEP * recent::half_life(self.age) {
            let kept = recent::kept(unfaded, self.age);
            self.arms.iter_mut().for_each(|arm| arm.lately.fade(kept));
            (self.age_at_fading, changed) = (self.age, 0..self.arms.len());
        }
        self.arms[changed].iter_mut().for_each(|arm| arm.fit = arm.lately.fit(&arm.prior));
        if self.settings.has_controller {
            self.controller.review(self.age, self.is_stalled());
        }
    }

    fn set_shares(&mut self, drought: f64) {
        let contrast = 1.0 - (1.0 - STALLED_CONTRAST) * (drought - 1.0).clamp(0.0, 1.0);
        let mut claims = 0.0;
        for (arm, ticket) in self.arms.iter_mut().zip(&mut self.lottery.tickets) {
            ticket.share = arm.contender.share.floor;
            if ticket.is_ready {
                let (mean, width) = arm.fit.predict(&arm.features);
                arm.expected_yield = mean.max(0.0);
                ticket.share = (ticket.share * (mean + OPTIMISM * width).max(LEAST_YIELD)).powf(contrast);
                claims += ticket.share;
            }
        }
        let (mut solving, mut other) = (0.0, 0.0);
        for (arm, ticket) in self.arms.iter().zip(&mut self.lottery.tickets).filter(|(_, ticket)| ticket.is_ready) {
            let Contender { share: Share { floor, ceiling }, is_solving, .. } = arm.contender;
            ticket.share = (ticket.share / claims).clamp(floor, ceiling);
            *if is_solving { &mut solving } else { &mut other } += ticket.share;
        }
        if self.settings.has_controller && solving > 0.0 && other > 0.0 {
            let (odds, most) = self.controller.stance.terms();
            let factor = odds.min(most / (1.0 - most) * other / solving);
            let tickets = self.arms.iter().zip(&mut self.lottery.tickets);
            tickets.filter(|(arm, _)| arm.contender.is_solving).for_each(|(_, ticket)| ticket.share *= factor);
        }
    }

    /// The log thins out with age. Whether a draw is in it never depends on its outcome.
    fn describe_draw(&mut self, drawn: usize) -> Option<Decision> {
        let open = || self.arms.iter().zip(&self.lottery.tickets).enumerate().filter(|(_, it)| it.1.probability > 0.0);
        open().nth(1)?;
        self.draws += 1;
        let period = 1 << (self.draws * self.settings.workers as u64 / LOGGED_PER_DOUBLING).max(1).ilog2();
        let choices = open().map(|(_, (arm, ticket))| Choice {
            technique: arm.contender.name.into(),
            probability: rounded(ticket.probability, 7),
            expected: rounded(arm.expected_yield * self.all.rate(), 3),
            features: arm.features.map(|feature| rounded(feature, 2)),
        });
        self.draws.is_multiple_of(period).then(|| Decision {
            worker: self.settings.worker,
            age: rounded(self.age, 3),
            choices: choices.collect(),
            chosen: open().take_while(|(index, _)| *index < drawn).count(),
            seconds: 0.0,
            gain: 0.0,
            reward: 0.0,
        })
    }
}
