//! A worker's state, and its loop: catch up with the others, choose a technique, give it a slice.

use crate::{
    Technique,
    argument_finds::ArgumentFinds,
    campaign::{Campaign, lock},
    clock::Clock,
    corpus::{Backlog, Entry},
    directing::Direction,
    dodging::Dodging,
    error::Halt,
    interleaving::Interleaving,
    jobs::Jobs,
    lending::Lent,
    mutating::Parents,
    one_path,
    opinions::Opinions,
    outlook::Outlook,
    parsing::Parsing,
    phases::Stopwatch,
    rescuing::Casualties,
    spending::Spender,
    structuring::Structure,
    supervisor::Message,
    suspects::Suspects,
    syncing::Syncing,
    tally::Tally,
    technique::{engines, outside, within_others},
    varying::Varying,
    waiving::Waivers,
};
use rustc_hash::FxHashMap;
use std::{
    collections::VecDeque,
    sync::{Arc, atomic::Ordering::Relaxed, mpsc::Sender},
    thread,
    time::{Duration, Instant},
};
use unmaze_abi::{control::Hit, probing::FeatureKind};
use unmaze_concolic::{Explorer, Parts};
use unmaze_mutate::{Havoc, Random, Replacer, Shelf, dictionary};
use unmaze_program::EdgeIndex;
use unmaze_runner::{Batch, Runner};
use unmaze_search::{PathCovers, Schedule};

/// How often a worker hands in its counters.
const TALLY_PERIOD: Duration = Duration::from_millis(200);
/// How often it sends the known buckets though they have not changed: a target may have overwritten them.
const KNOWN_PERIOD: Duration = Duration::from_millis(250);
/// When masks are first lifted. That happens again whenever the worker's age has doubled.
const FIRST_AMNESTY: Duration = Duration::from_secs(4);
/// Revaluing one rare edge takes about a hundredth of this. An entry is seldom in the cache, and costs as much as many.
const TIME_PER_REVALUED_ITEM: Duration = Duration::from_micros(2);
const ITEMS_PER_ENTRY: usize = 16;
/// The part of an entry's gain that also goes to the technique that made its parent.
const PARENTS_CREDIT: f64 = 0.25;
const IDLE_PAUSE: Duration = Duration::from_millis(5);

pub(crate) struct Worker<'c> {
    pub campaign: &'c Campaign,
    pub number: usize,
    pub runner: Runner,
    pub clock: Clock,
    pub random: Random,
    pub tally: Tally,
    pub stopwatch: Stopwatch,
    pub sender: Sender<Message>,
    /// A spare batch, so that its memory is used again.
    pub batch: Batch,

    /// Its copy of the corpus, by index.
    pub entries: Vec<Arc<Entry>>,
    /// How far it has caught up with the shared corpus.
    caught_up: CaughtUp,
    /// Its copy of the buckets that are no news, by edge.
    pub known: Vec<u8>,
    /// When the target's copy of those must be replaced. The target adds what it reports to its own.
    pub known_is_due: Duration,

    pub spender: Spender,
    pub schedule: Schedule,
    pub direction: Direction,
    pub outlook: Arc<Outlook>,
    /// The path covers of the functions that have had a hard goal, by their entries.
    pub covers: FxHashMap<EdgeIndex, PathCovers>,
    /// The rare edges of all entries, and when the schedule is next revalued.
    revaluation: (usize, Duration),
    next_amnesty: Duration,
    /// The gain of the current slice.
    gain: f64,

    pub havoc: Havoc,
    pub replacer: Replacer,
    pub to_probe: Backlog,
    pub to_trim: Backlog,
    pub structure: Structure,
    pub parsing: Parsing,
    pub waivers: Waivers,
    /// For each kind of feature, how many of the entries it has run for those.
    pub entries_with_features: [usize; FeatureKind::ALL.len()],
    pub explorer: Explorer,
    pub jobs: Jobs,
    pub suspects: Suspects,
    pub opinions: Opinions,
    pub dodging: Dodging,
    pub casualties: Casualties,
    pub varying: Option<Box<Varying>>,
    /// While only plans choose arguments.
    pub argument_finds: Option<ArgumentFinds>,
    pub interleaving: Interleaving,
    /// When the seeds that loading has left get their next turn.
    pub seeds_are_due: Duration,
    /// The same for the inputs in the inbox.
    pub deliveries_are_due: Duration,
    pub syncing: Option<Box<Syncing>>,
    pub engines: VecDeque<Lent>,
    pub cooperation: crate::sharing::Cooperation,
    /// What is mutated while nothing has been admitted.
    pub stand_in: Vec<u8>,
}

#[derive(Default)]
struct CaughtUp {
    version: u64,
    changed_edges: usize,
    tokens: usize,
    laid_out: usize,
    edge_limit: usize,
}

impl<'c> Worker<'c> {
    pub fn start(campaign: &'c Campaign, number: usize, sender: Sender<Message>) -> Result<Self, Halt> {
        let config = &campaign.config;
        // A resumed campaign must not make the same mutants again.
        let earlier_executions = lock(&campaign.totals).executions;
        let mut random = Random::new(config.seed ^ (number as u64) << 48 ^ earlier_executions.rotate_left(20));
        let mut havoc = Havoc::new(random.bits(), config.max_length);
        havoc.add_tokens(Shelf::Given, &campaign.tokens);
        if config.uses(Technique::Dictionary) {
            havoc.use_hints();
        }
        if config.scheduling.has_swarms {
            havoc.use_swarms();
        }
        Ok(Self {
            campaign,
            number,
            runner: Runner::start(&campaign.target, campaign.stop.clone())?,
            clock: Clock::new(config.is_repeatable(), campaign.sharing.crowding),
            tally: Tally::default(),
            stopwatch: Stopwatch::default(),
            sender,
            batch: Batch::default(),
            entries: Vec::new(),
            caught_up: CaughtUp::default(),
            known: Vec::new(),
            known_is_due: Duration::ZERO,
            spender: Spender::new(config, number, random.clone().bits().rotate_left(32)),
            schedule: Schedule::new(random.bits()).among(campaign.sharing.workers()),
            direction: Direction::new(config.seed ^ number as u64),
            outlook: Arc::default(),
            covers: FxHashMap::default(),
            revaluation: (0, Duration::ZERO),
            next_amnesty: FIRST_AMNESTY,
            gain: 0.0,
            havoc,
            replacer: Replacer::new(random.bits(), config.max_length),
            to_probe: Backlog::default(),
            to_trim: Backlog::default(),
            structure: Structure::default(),
            parsing: Parsing::new(campaign, number, !random.clone().bits()),
            waivers: Waivers::default(),
            entries_with_features: Default::default(),
            explorer: one_path::explorer(&config.switches, random.bits(), config.max_length, &campaign.stop),
            jobs: Jobs::default(),
            suspects: Suspects::default(),
            opinions: Opinions::start(campaign)?,
            dodging: Dodging::default(),
            casualties: Casualties::default(),
            varying: Varying::new(config, config.varied, &mut random),
            argument_finds: config.leaves_arguments_to_plans().then(ArgumentFinds::default),
            interleaving: Interleaving::default(),
            seeds_are_due: Duration::ZERO,
            deliveries_are_due: Duration::ZERO,
            syncing: Syncing::new(config, number),
            engines: Lent::all(campaign, number),
            cooperation: Default::default(),
            stand_in: Vec::new(),
            random,
        })
    }

    pub fn run(mut self) -> Result<(), Halt> {
        if self.number == 0 && self.campaign.config.uses(Technique::Concolic) {
            one_path::missing_smt_warning(&self.campaign.config.switches).into_iter().for_each(|text| self.warn(text));
        }
        let ended = self.load().and_then(|()| self.search()).and_then(|()| self.examine_last_suspects());
        let ended = self.stay_to_the_end(ended);
        self.hand_in_tally();
        self.share_grammar();
        self.hand_in_prior();
        ended
    }

    fn search(&mut self) -> Result<(), Halt> {
        let mut last_tally = Instant::now();
        while self.campaign.runs_left() > 0 {
            self.check_stop()?;
            self.load_late_seeds(false)?;
            self.look_at_peers();
            self.take_deliveries(false)?;
            self.catch_up()?;
            self.do_chores()?;
            if self.lends_its_core()? {
                continue;
            }
            match self.choose_together()? {
                Some(technique) => self.run_slice(technique)?,
                None => self.in_phase(None, Self::wait_for_work)?,
            }
            if last_tally.elapsed() >= TALLY_PERIOD {
                last_tally = Instant::now();
                self.hand_in_tally();
            }
        }
        Ok(())
    }

    pub fn has_work(&self, technique: Technique) -> bool {
        match technique {
            engines!() => self.has_engine_work(technique),
            Technique::Mutate => self.campaign.config.uses(technique),
            Technique::Compare => !self.to_probe.is_empty(),
            Technique::Custom => self.has_custom_work(),
            Technique::Vary => self.has_varying_work(),
            Technique::Trim => !self.to_trim.is_empty(),
            Technique::Rescue => self.casualties.has_work(),
            Technique::Schedules => self.interleaving.has_work(),
            Technique::Orders => self.campaign.config.uses(technique) && !self.interleaving.to_aim.is_empty(),
            Technique::Concolic
            | Technique::Retry
            | Technique::Paths
            | Technique::Merging
            | Technique::Focus
            | Technique::Sampling => self.has_solving_work(technique),
            Technique::Reach => self.direction.has_work(self.clock.now()),
            Technique::Sizes => self.structure.has_layout_work(),
            Technique::Patches => self.structure.has_patch_work(),
            Technique::Grammar => self.has_grammar_work(),
            Technique::Holes => false,
            Technique::Data | Technique::Callers | Technique::Ngrams | Technique::Splits => {
                self.campaign.config.uses(technique) && !self.entries.is_empty()
            }
            outside!() | within_others!() => false,
        }
    }

    fn run_slice(&mut self, technique: Technique) -> Result<(), Halt> {
        let started = self.clock.now();
        self.gain = 0.0;
        // What runs the bytes of an entry first gives the runner its invocation. Admission keeps the runner's.
        self.runner.invoke(&Default::default());
        let done = match technique {
            Technique::Reach => self.work_on(technique),
            _ => self.in_slice(self.payer(technique), |worker| worker.work_on(technique)),
        };
        self.charge(technique, self.clock.now() - started, self.gain);
        done
    }

    fn work_on(&mut self, technique: Technique) -> Result<(), Halt> {
        if let Some(solved) = self.solve_parked() {
            return solved;
        }
        match technique {
            engines!() => self.lend_core(technique),
            Technique::Mutate => self.mutate(Parents::All),
            Technique::Compare => self.compare(),
            Technique::Custom => self.mutate_by_harness(),
            Technique::Vary => self.vary(),
            Technique::Trim => self.trim(),
            Technique::Rescue => self.rescue(),
            Technique::Schedules => self.interleave(),
            Technique::Orders => self.solve_orders(),
            Technique::Concolic => self.solve_next_entry(),
            Technique::Retry => self.retry(),
            Technique::Focus => self.focus(),
            Technique::Sampling => self.sample(),
            Technique::Paths => self.solve_next_variant(),
            Technique::Merging => self.solve_next_merged(),
            Technique::Reach => self.approach_targets(),
            Technique::Sizes => self.work_on_layouts(),
            Technique::Patches => self.try_patch(),
            Technique::Grammar | Technique::Holes => self.work_on_grammar(),
            Technique::Data | Technique::Callers | Technique::Ngrams | Technique::Splits => {
                self.mutate_for_features(technique)
            }
            outside!() | within_others!() => Ok(()),
        }
    }

    /// Inputs are still probed when only the dictionary needs that, and studied when only `sums` does.
    fn payer(&self, technique: Technique) -> Technique {
        match technique {
            _ if self.campaign.config.uses(technique) => technique,
            Technique::Compare => Technique::Dictionary,
            Technique::Sizes => Technique::Sums,
            _ => technique,
        }
    }

    /// Ends the campaign if no worker has anything left to do.
    fn wait_for_work(&mut self) -> Result<(), Halt> {
        if self.load_late_seeds(true)? || self.take_deliveries(true)? {
            return Ok(());
        }
        let campaign = self.campaign;
        campaign.idle_at[self.number].store(self.caught_up.version + 1, Relaxed);
        let are_all_idle = campaign.idle_at.iter().all(|seen| seen.load(Relaxed) == campaign.version.load(Relaxed) + 1);
        if are_all_idle {
            campaign.config.sideline.note_idleness();
        }
        if are_all_idle && !campaign.config.inbox.expects_more() && !campaign.sharing.is_cluster() {
            self.examine_last_suspects()?;
            self.warn("the techniques that are switched on have nothing left to try".into());
            campaign.stop.raise();
        }
        thread::sleep(IDLE_PAUSE);
        campaign.idle_at[self.number].store(0, Relaxed);
        Ok(())
    }

    /// Takes in what has been admitted, masked or mined since the last time, by any worker.
    pub fn catch_up(&mut self) -> Result<(), Halt> {
        let campaign = self.campaign;
        if self.runner.edge_limit() != self.caught_up.edge_limit {
            self.caught_up.edge_limit = self.runner.edge_limit();
            self.learn_of_modules()?;
        }
        let version = campaign.version.load(Relaxed);
        if version != self.caught_up.version {
            let corpus = lock(&campaign.corpus);
            let entries = corpus.entries[self.entries.len()..].to_vec();
            let edges = corpus.log.changed_edges()[self.caught_up.changed_edges..].to_vec();
            let tokens = corpus.tokens[self.caught_up.tokens..].to_vec();
            let laid_out = corpus.laid_out[self.caught_up.laid_out..].to_vec();
            drop(corpus);

            self.caught_up.version = version;
            self.caught_up.changed_edges += edges.len();
            self.caught_up.tokens += tokens.len();
            self.caught_up.laid_out += laid_out.len();
            for edge in edges {
                self.known.resize(self.known.len().max(edge as usize + 1), 0);
                self.known[edge as usize] = campaign.coverage.known(edge);
                self.known_is_due = Duration::ZERO;
            }
            self.havoc.add_tokens(Shelf::Mined, &tokens);
            entries.into_iter().for_each(|entry| self.learn_of(entry));
            laid_out.into_iter().for_each(|index| self.learn_of_layout(index));
        }
        let now = self.clock.now();
        if now >= self.known_is_due {
            self.known_is_due = now + KNOWN_PERIOD;
            self.known.resize(self.known.len().max(self.caught_up.edge_limit), 0);
            self.runner.set_known(&self.known);
            self.waivers.forget_known();
        }
        Ok(())
    }

    fn learn_of_modules(&mut self) -> Result<(), Halt> {
        self.campaign.add_modules()?;
        if self.campaign.config.uses(Technique::Strings) {
            for data in self.campaign.program.read_only_data()? {
                self.havoc.add_tokens(Shelf::Strings, &dictionary::strings(&data));
                self.parsing.add_data(&data);
            }
        }
        Ok(())
    }

    /// Every worker learns of every entry here, in the order of admission.
    fn learn_of(&mut self, entry: Arc<Entry>) {
        let config = &self.campaign.config;
        self.schedule
            .push(entry.standing.worth(&self.campaign.coverage, |edge| self.outlook.weight(edge)), entry.duration);
        if config.uses(Technique::Reach) {
            self.direction.schedule.push(0.0, entry.duration);
        }
        self.revaluation.0 += ITEMS_PER_ENTRY + entry.standing.edges().len();
        self.spender.learn_of(&entry);
        self.havoc.add_donor(&entry.bytes, entry.focus.unwrap_or(entry.bytes.len() / 2));
        self.reward_if_mutated_elsewhere(&entry);
        self.list_for_others(&entry);
        if let Some(finds) = &mut self.argument_finds {
            finds.note(entry.technique, &entry.invocation);
        }
        if self.is_dealt(&entry) {
            if config.uses(Technique::Compare) || config.uses(Technique::Dictionary) {
                self.to_probe.push(&entry);
            }
            if config.uses(Technique::Trim) {
                self.to_trim.push(&entry);
            }
            if config.uses(Technique::Schedules) {
                self.interleaving.learn_of(&entry);
            }
            if config.uses(Technique::Concolic) {
                self.jobs.learn_of(&entry);
            }
            self.structure.learn_of(&entry, |technique| config.uses(technique));
        }
        self.entries.push(entry);
    }

    fn do_chores(&mut self) -> Result<(), Halt> {
        let (campaign, now) = (self.campaign, self.clock.now());
        if campaign.config.stop_on_reach && campaign.targets.are_all_reached() {
            campaign.stop.raise();
            return Err(Halt::Stopped);
        }
        self.show_news_to_learner();
        self.take_over_arguments();
        if self.update_outlook() && campaign.config.uses(Technique::Reach) {
            self.revalue_for_targets();
        }
        if now >= self.revaluation.1 {
            self.revaluation.1 = now + TIME_PER_REVALUED_ITEM * self.revaluation.0 as u32;
            if !self.impose_power() {
                let weight = |edge| self.outlook.weight(edge);
                self.schedule
                    .revalue(|index| self.entries[index.0 as usize].standing.worth(&campaign.coverage, weight));
            }
        }
        if self.number == 0 && now >= self.next_amnesty {
            self.next_amnesty = now * 2;
            campaign.change(|corpus| campaign.coverage.unmask_all(&mut corpus.log));
            campaign.strikes.forgive();
        }
        self.examine_due_suspect()
    }

    /// Credits the admission of an entry to the current slice, and in part to what made its parent.
    pub fn credit(&mut self, entry: &Entry, parent: Option<&Entry>) {
        self.gain += entry.gain();
        self.tally.of(entry.technique).admitted += 1;
        if let Some(parent) = parent.filter(|parent| parent.technique != entry.technique) {
            let maker = Some(parent.technique).filter(|maker| maker.share().is_some()).unwrap_or(Technique::Mutate);
            self.spender.credit(maker, PARENTS_CREDIT * entry.gain());
        }
    }

    /// The hits that would be news if no other worker had admitted anything since this one last caught up.
    pub fn news_to_worker(&self, hits: &[Hit]) -> Vec<Hit> {
        let is_unknown = |hit: Hit| self.known.get(hit.edge() as usize).is_none_or(|known| known & hit.bucket() == 0);
        hits.iter().copied().filter(|&hit| is_unknown(hit) || self.campaign.coverage.is_news(hit)).collect()
    }

    /// Takes in, ahead of its next catching up, what has become of hits that it has just considered.
    pub fn learn_of_hits(&mut self, hits: &[Hit]) {
        for edge in hits.iter().map(|hit| hit.edge()) {
            if let Some(known) = self.known.get_mut(edge as usize) {
                *known = self.campaign.coverage.known(edge);
            }
        }
    }

    /// Counts runs of the program, of any body.
    pub fn count_executions(&mut self, count: usize) {
        self.campaign.executions.fetch_add(count as u64, Relaxed);
        self.clock.charge_executions(count);
    }

    pub fn check_stop(&self) -> Result<(), Halt> {
        if self.campaign.stop.is_raised() { Err(Halt::Stopped) } else { Ok(()) }
    }

    /// The supervisor outlives every worker, so this cannot fail.
    pub fn send(&self, message: Message) {
        self.campaign.sharing.overhear(&message);
        let _ = self.sender.send(message);
    }

    pub fn warn(&self, warning: String) {
        self.send(Message::Warning(warning));
    }

    pub fn hand_in_tally(&mut self) {
        self.hand_in_decisions();
        self.count_time();
        let (config, statistics) = (&self.campaign.config, self.explorer.solver().take_statistics());
        self.tally.count_stages(&statistics, Parts::of(&config.switches).only_if(config.uses(Technique::Concolic)));
        self.tally.drain_into(&mut lock(&self.campaign.totals));
        lock(&self.campaign.solver).merge(&statistics);
        for script in self.explorer.solver().take_disputes() {
            self.warn(crate::QueryDump::save_dispute(&self.campaign.config.out.join("unmaze"), &script));
        }
    }
}
