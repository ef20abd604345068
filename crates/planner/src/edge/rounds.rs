//! The planner's thread: keeps up with the corpus, hears outside planners, and opens rounds.

use super::{
    News, Settings, briefing,
    corpus::{Corpus, files_in},
    lab::{Lab, Subject},
    offers::{Causes, Map},
};
use crate::{
    PlannerError,
    advice::Briefing,
    builtin::Planner,
    frontier::{Frontier, Limits},
    ledger::{Ledger, Proposal},
    names::Digest,
    outside::{Advisor, Reply},
    pace::{self, Pace},
    plan::Plan,
    state::{End, Gift, Origin},
    summary,
};
use std::{
    path::PathBuf,
    sync::mpsc::Sender,
    thread,
    time::{Duration, Instant},
};
use unmaze_campaign::{Config, Delivery, Event, Hold, Technique};
use unmaze_case::Case;
use unmaze_mutate::Random;
use unmaze_runner::{MAX_INPUT_BYTES, RunnerError, Stop};
use unmaze_store::{PlanFolder, Planning};

/// The outputs that earned credit.
pub(super) const KEPT: &str = "inputs";
const POLL_PAUSE: Duration = Duration::from_millis(10);
/// After a look at the corpus it waits this many times as long as the listing took, within these bounds.
const LISTING_REST: u32 = 200;
const SHORTEST_REST: Duration = Duration::from_millis(100);
const LONGEST_REST: Duration = Duration::from_secs(2);
/// `why` gets this part of a plan's time.
const EXAMINATION_SHARE: u32 = 8;
const MAX_TOKENS: usize = 1024;
const LAST_REPLAY: Duration = Duration::from_secs(1);
/// No round begins with less of the campaign's time left.
const SHORTEST_ROUND: Duration = Duration::from_secs(2);

pub(super) struct Rounds<'a> {
    pub config: &'a Config,
    settings: Settings,
    pub lab: Lab,
    pub subject: Subject,
    limits: Limits,
    pub ledger: Ledger<PlanFolder>,
    pub corpus: Corpus,
    map: Option<Map>,
    causes: Causes,
    pace: Pace,
    advisor: Option<Advisor>,
    /// The plans of a reply, which wait for the next round.
    advice: Option<(Origin, Vec<Plan>, Frontier)>,
    /// Those that outside planners gave.
    pub tokens: Vec<Vec<u8>>,
    pub random: Random,
    started: Instant,
    /// The campaign's age then.
    first_age: f64,
    next_look: Instant,
    news: Sender<News<'static>>,
    told_rejections: usize,
}

fn unless_stopped(done: Result<(), PlannerError>) -> Result<bool, PlannerError> {
    match done {
        Err(PlannerError::Runner(RunnerError::Stopped)) => Ok(false),
        done => done.map(|()| true),
    }
}

impl<'a> Rounds<'a> {
    pub fn new(
        config: &'a Config,
        mut settings: Settings,
        (lab, subject, limits): (Lab, Subject, Limits),
        ledger: Ledger<PlanFolder>,
        first_age: f64,
        news: Sender<News<'static>>,
    ) -> Result<Self, PlannerError> {
        let advisor = settings.outside.take().map(|outside| Advisor::start(outside, settings.timeout));
        Ok(Self {
            config,
            settings,
            lab,
            subject,
            limits,
            corpus: Corpus::default(),
            map: None,
            causes: Causes::default(),
            pace: Pace::default(),
            advisor: advisor.transpose().map_err(PlannerError::Thread)?,
            advice: None,
            tokens: Vec::new(),
            random: Random::new(config.seed),
            started: Instant::now(),
            first_age,
            next_look: Instant::now(),
            news,
            told_rejections: ledger.state().rejections.len(),
            ledger,
        })
    }

    /// Until the campaign ends. While planning goes on, `hold` keeps a campaign that has nothing to try from ending.
    pub fn run(&mut self, hold: Hold) -> Result<(), PlannerError> {
        self.ledger.resume()?;
        let (mut hold, mut has_begun) = (Some(hold), false);
        while !self.config.stop.is_raised() {
            if let Some(admitted) = self.config.sideline.admitted().filter(|_| Instant::now() >= self.next_look) {
                if !has_begun {
                    has_begun = unless_stopped(self.deliver_kept())?;
                }
                unless_stopped(self.step(admitted))?;
            }
            let state = self.ledger.state();
            if let Some(end) = state.end.filter(|_| state.pending().next().is_none() && hold.take().is_some()) {
                self.advisor = None;
                self.tell(News::Campaign(match end {
                    End::HistoryFull => Event::Warning("planning stops, since its history is full"),
                    End::NothingAdmitted => Event::Note("planning has ended, since a round admitted nothing"),
                }));
            }
            thread::sleep(POLL_PAUSE);
        }
        if self.advisor.take().is_some_and(|advisor| advisor.is_asked()) {
            self.tell(News::Campaign(Event::Note("the outside planner had not answered its last request")));
        }
        Ok(())
    }

    /// The last replay, of what was stored since the one before.
    pub fn finish(mut self) -> Result<Planning, PlannerError> {
        let is_behind = self.folders().iter().flat_map(|it| files_in(it)).any(|path| !self.corpus.has_seen(&path));
        let restart = |rounds: &mut Self| rounds.lab.restart(Stop::new(Some(Instant::now() + LAST_REPLAY)));
        if is_behind && !unless_stopped(restart(&mut self).and_then(|()| self.replay_corpus().map(drop)))? {
            self.tell(News::Campaign(Event::Warning(
                "the planner's last replay ran out of time, so its counts are too low",
            )));
        }
        self.ledger.advance(&self.corpus.snapshot)?;
        Ok(summary::of(self.ledger.state(), self.ledger.coverage()))
    }

    pub fn tell(&self, news: News<'static>) {
        _ = self.news.send(news);
    }

    pub fn tell_rejections(&mut self) {
        let rejections = &self.ledger.state().rejections;
        let new = &rejections[std::mem::replace(&mut self.told_rejections, rejections.len())..];
        new.iter().for_each(|rejected| self.tell(News::Rejection(summary::rejection(rejected))));
    }

    fn folders(&self) -> [PathBuf; 3] {
        let own = self.ledger.disk.root();
        [own.with_file_name("queue"), own.with_file_name("crashes"), own.join(KEPT)]
    }

    /// Replays what is new, and returns how many files the queue has.
    pub fn replay_corpus(&mut self) -> Result<usize, PlannerError> {
        let started = Instant::now();
        let files = self.folders().map(|folder| files_in(&folder));
        let (queued, rest) = (files[0].len(), (started.elapsed() * LISTING_REST).clamp(SHORTEST_REST, LONGEST_REST));
        self.corpus.take_in(files.concat(), &mut self.lab)?;
        self.next_look = Instant::now() + rest;
        Ok(queued)
    }

    /// An earlier start may have ended between giving credit for an input and storing it in the queue.
    fn deliver_kept(&mut self) -> Result<(), PlannerError> {
        let [queue, crashes, kept] = self.folders().map(|folder| files_in(&folder));
        self.corpus.take_in([queue, crashes].concat(), &mut self.lab)?;
        let cases = kept.iter().filter_map(|path| Case::read(path, MAX_INPUT_BYTES).ok());
        cases
            .filter(|case| !self.corpus.snapshot.has_input(Digest::of_case(case)))
            .for_each(|it| self.deliver(Technique::Plan, it));
        Ok(())
    }

    /// Waits while the campaign's inbox is full.
    pub fn deliver(&self, source: Technique, case: Case) {
        let mut delivery = Delivery::new(source, case);
        while let Err(refused) = self.config.inbox.deliver(delivery) {
            if self.config.stop.is_raised() {
                return;
            }
            delivery = refused;
            thread::sleep(POLL_PAUSE);
        }
    }

    fn now(&self) -> f64 {
        self.started.elapsed().as_secs_f64()
    }

    fn limits(&self) -> Limits {
        let seconds = pace::longest_seconds(self.first_age + self.now()).min(self.limits.seconds);
        Limits { seconds, ..self.limits.clone() }
    }

    /// How many plans run at once.
    pub fn slots(&self) -> usize {
        (self.config.jobs / 2).max(1)
    }

    fn step(&mut self, admitted: usize) -> Result<(), PlannerError> {
        let is_idle = self.config.sideline.take_idleness();
        let is_stored = self.replay_corpus()? >= admitted;
        let (now, edges) = (self.now(), self.corpus.edge_count());
        self.pace.observe(now, edges as u64);
        while let Some((origin, reply)) = self.advisor.as_mut().and_then(|it| Some((it.origin, it.reply()?))) {
            self.hear(origin, reply)?;
        }
        if !is_stored || self.config.stop.time_left().is_some_and(|left| left < SHORTEST_ROUND) {
            return Ok(());
        }
        let is_due = is_idle
            || (edges > 0 && self.pace.is_due(now))
            || ((self.advice.is_some() || (edges > 0 && self.has_untried_arguments())) && self.pace.is_rested(now));
        if is_due && self.ledger.state().end.is_none() && self.ledger.state().pending().next().is_none() {
            self.open_round()?;
        }
        if self.ledger.state().pending().next().is_some() && (is_idle || self.pace.is_rested(now)) {
            let stretch = Duration::from_secs(self.limits().seconds.into());
            let (speed, gain) = (self.pace.speed(now), self.run_pending(stretch)?);
            let (length, share) = (self.now() - now, self.slots() as f64 / self.config.jobs as f64);
            self.pace.note_round(self.now(), length, gain, speed * length * share);
            self.config.sideline.take_idleness();
        }
        Ok(())
    }

    /// However well a campaign does on the input, it has stalled on the arguments from its start.
    fn has_untried_arguments(&self) -> bool {
        self.config.leaves_arguments_to_plans()
            && self.settings.uses_built_in
            && !self.ledger.state().plans.iter().any(|record| record.plan.varies_arguments())
    }

    /// Tokens and inputs go to the campaign at once. Its own admission judges them.
    fn hear(
        &mut self,
        origin: Origin,
        Reply { advice, frontier, model_tokens, is_last }: Reply,
    ) -> Result<(), PlannerError> {
        let kinds = [(Gift::Token, &advice.tokens), (Gift::Input, &advice.inputs)];
        let gifts = kinds.into_iter().flat_map(|(kind, all)| all.iter().map(move |bytes| (kind, Digest::of(bytes))));
        self.ledger.note_reply(origin, gifts, advice.rejections, model_tokens)?;
        self.tell_rejections();
        for token in advice.tokens {
            if self.tokens.len() < MAX_TOKENS && !self.tokens.contains(&token) {
                self.config.sideline.add_token(token.clone());
                self.tokens.push(token);
            }
        }
        advice.inputs.into_iter().for_each(|bytes| self.deliver(Technique::Advice, Case { bytes, ..Case::default() }));
        self.advice = frontier.map(|frontier| (origin, advice.plans, frontier));
        if is_last {
            self.tell(News::Campaign(Event::Warning("the outside planner has failed, and is not asked again")));
        }
        Ok(())
    }

    fn open_round(&mut self) -> Result<(), PlannerError> {
        let advice = self.advice.take();
        let is_awaited = |rounds: &Self| rounds.advisor.as_ref().is_some_and(Advisor::is_asked);
        if is_awaited(self) && !self.settings.uses_built_in {
            return Ok(());
        }
        let seconds = pace::plan_seconds(self.first_age + self.now());
        let frontier = self.frontier(Duration::from_secs(seconds.into()) / EXAMINATION_SHARE);
        if advice.is_none() && !frontier.offers.is_empty() {
            self.ask(&frontier);
        }
        let (planner, count) = (Planner { frontier: &frontier, state: self.ledger.state(), seconds }, self.slots());
        let (origin, own) = match self.settings {
            Settings { uses_built_in: false, .. } => (Origin::BuiltIn, Vec::new()),
            Settings { is_random: true, .. } => (Origin::Random, planner.random_plans(count, &mut self.random)),
            _ => (Origin::BuiltIn, planner.plans(count)),
        };
        let mut proposals = Vec::new();
        let own = (origin, own, frontier);
        for (origin, plans, frontier) in advice.iter().chain([&own]) {
            proposals.extend(plans.iter().cloned().map(|plan| Proposal { origin: *origin, plan, frontier }));
        }
        if proposals.is_empty() && is_awaited(self) {
            self.next_look = Instant::now() + LONGEST_REST;
            return Ok(());
        }
        let is_decisive = !is_awaited(self);
        self.ledger.open_round(&self.corpus.snapshot, proposals, is_decisive)?;
        self.tell_rejections();
        Ok(())
    }

    fn frontier(&mut self, examination: Duration) -> Frontier {
        let (Config { out, stop, .. }, program) = (self.config, &self.lab.program);
        self.map.take_if(|map| map.edge_count != program.edge_count());
        self.causes.read_attempts(out);
        let longest = self.settings.offers_witnesses.then_some(self.limits.input_bytes);
        let mut offers =
            self.map.get_or_insert_with(|| Map::of(program)).offers(&self.lab, &self.corpus, &self.causes, longest);
        offers.retain(|offer| !self.ledger.coverage().has(offer.target.site));
        if !self.settings.is_random {
            self.causes.examine(&mut offers, out, examination, stop);
        }
        Frontier { offers, limits: self.limits() }
    }

    fn ask(&mut self, frontier: &Frontier) {
        let Some(advisor) = self.advisor.as_mut().filter(|advisor| advisor.can_be_asked()) else { return };
        let words = [&self.subject.program].into_iter().chain(&self.subject.arguments);
        let command = words.map(|word| word.to_string_lossy().into_owned()).collect();
        let targets = frontier.offers.iter().map(|offer| briefing::describe(offer, &self.corpus)).collect();
        advisor.ask(Briefing::new(command, frontier.limits.clone(), targets, self.ledger.state()), frontier.clone());
    }
}
