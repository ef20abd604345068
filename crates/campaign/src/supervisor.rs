//! Starts a campaign's workers, writes what they find to the store, and reports progress.

use crate::{
    CampaignError, Config, QueryDump, Technique,
    builds::copy_privately,
    campaign::{Campaign, lock},
    corpus::{Corpus, Entry},
    denylist::Denylist,
    error::Halt,
    inputs,
    loading::Loading,
    opinions::OtherBuild,
    query_queue::QueryQueue,
    registry::Registry,
    seeds::{Seed, Seeds},
    sharing::{Membership, Sharing, courier},
    spending::json_lines,
    surveying::Surveyor,
    targets::Targets,
    worker::Worker,
};
use std::{
    panic::{self, AssertUnwindSafe},
    sync::{
        Arc, Mutex,
        mpsc::{self, Receiver, RecvTimeoutError, Sender},
    },
    thread,
    time::{Duration, Instant},
};
use unmaze_case::Invocation;
use unmaze_program::Program;
use unmaze_runner::Target;
use unmaze_search::{Decision, LogHeader, Prior};
use unmaze_store::{Finding, InputRecord, QueryChange, Rate, Session, Status, Store, TargetRecord};

const COMMIT_PERIOD: Duration = Duration::from_secs(1);
const MAX_WARNINGS: usize = 20;

/// What a campaign has to tell while it runs.
pub enum Event<'a> {
    /// The output folder is open, and holds this much from earlier runs.
    Started(&'a Status),
    /// About once a second.
    Progress(&'a Status),
    /// A finding is new, or its state has changed.
    Finding(&'a Finding, &'a Session),
    /// An input is the first to reach a target.
    Reached(&'a TargetRecord),
    Warning(&'a str),
    Note(&'a str),
}

/// From a worker to the one thread that writes the store.
pub(crate) enum Message {
    Admitted(InputRecord, Arc<Entry>),
    /// A finding and its input.
    Found(Box<Finding>, Vec<u8>),
    /// The id of a flaky finding, and how often it shows now.
    Rate(String, Option<Rate>),
    /// The stored findings have been checked against this build.
    Build(String),
    /// The number of a target, and the first input to reach it.
    Reached(usize, Vec<u8>, Invocation),
    Queries(Vec<QueryChange>),
    Decisions(Vec<Decision>),
    /// What a worker has learned by its end.
    Learned(Prior),
    /// The text of the grammar as it is now.
    Grammar(String),
    Warning(String),
    Note(&'static str),
    Failed(CampaignError),
}

/// Runs a campaign to its end, and returns its last status.
pub fn run(config: Config, observe: &mut dyn FnMut(Event)) -> Result<Status, CampaignError> {
    run_in(config, None, observe)
}

/// The same, perhaps as one rank of a cluster. Only the status of rank 0 is that of the whole.
pub fn run_in(
    config: Config,
    cluster: Option<Membership>,
    observe: &mut dyn FnMut(Event),
) -> Result<Status, CampaignError> {
    let (sender, receiver) = mpsc::channel();
    let (campaign, store) = prepare(config, cluster.as_ref(), &sender)?;
    observe(Event::Started(store.status()));
    let surveyor = Surveyor::new(store.attempts()?);
    let is_scratch = cluster.as_ref().is_some_and(|membership| membership.is_scratch);
    let mut supervisor = Supervisor {
        campaign: &campaign,
        store,
        is_scratch,
        surveyor,
        observe,
        priors: Vec::new(),
        failure: None,
        warnings: 0,
    };
    thread::scope(|scope| {
        if let Some(membership) = cluster {
            let (campaign, earlier, sender) = (&campaign, lock(&campaign.totals).clone(), sender.clone());
            scope.spawn(move || courier::serve(campaign, membership, earlier, sender));
        }
        for number in 0..campaign.config.jobs {
            let (campaign, sender) = (&campaign, sender.clone());
            let thread = thread::Builder::new().name(format!("worker {number}"));
            if let Err(cause) = thread.spawn_scoped(scope, move || work(campaign, number, sender)) {
                supervisor.fail(CampaignError::Thread(cause));
                (number..campaign.config.jobs).for_each(|number| campaign.sharing.leave(number));
                break;
            }
        }
        drop(sender);
        supervisor.serve(&receiver);
    });
    if let (None, left @ 1..) = (&supervisor.failure, campaign.loading.left()) {
        let advice = "the smallest seeds go first, and `unmaze minimize` makes fewer of them";
        (supervisor.observe)(Event::Warning(&format!("the run ended with {left} inputs not yet run; {advice}")));
    }
    if let Err(error) = supervisor.survey(true).and_then(|()| supervisor.keep_within_cap(true)) {
        supervisor.fail(error);
    }
    let closed = supervisor.store.close(campaign.telemetry());
    supervisor.failure.map_or(closed.map_err(CampaignError::from), Err)
}

/// Checks all that the user gave before it touches the output folder.
fn prepare(
    config: Config,
    cluster: Option<&Membership>,
    sender: &Sender<Message>,
) -> Result<(Campaign, Store), CampaignError> {
    let started = Instant::now();
    let target = Target::new(&config.program, &config.arguments)?.confined_if(config.is_confined());
    let target = Arc::new(target.taking_turns_if(config.uses(Technique::Schedules)));
    Program::open(target.program())?;
    target.limit_allocations(config.memory);
    if config.uses(Technique::Restore) && !config.isolate {
        target.restorations().switch_on();
    }
    let copied = copy_privately(&target);
    let program = Program::open(target.image())?;
    let mut seeds = Seeds::find(&config.seeds, &config.out)?;
    target.confine_for(seeds.found.iter().filter_map(Seed::path));
    target.confine_for(unmaze_store::stored_files(&config.out));
    let tokens = config.dictionaries.iter().map(|name| inputs::tokens(name)).collect::<Result<Vec<_>, _>>()?.concat();

    let warn = |warning| drop(sender.send(Message::Warning(warning)));
    if let Err(cause) = copied {
        warn(format!("cannot make a private copy of the program, so do not rebuild it while this runs: {cause}"));
    }
    let grammars = crate::syntax::Grammars::open(&config, warn)?;
    let others = OtherBuild::open_all(&config, target.is_confined())?;
    let open = |path| crate::builds::Build::open(path, &config.arguments, target.is_confined(), config.memory);
    let baseline = config.excuses.baseline.as_deref().map(open).transpose()?;
    let targets = Targets::find(&config, &target, &program, warn)?;
    let dump = config.dump_queries.as_deref().map(QueryDump::open).transpose()?;

    let words = [config.program.as_os_str()].into_iter().chain(config.arguments.iter().map(AsRef::as_ref));
    let session = Session {
        command: words.map(|word| word.to_string_lossy().into_owned()).collect(),
        seed: config.seed,
        jobs: config.jobs,
        timeout_millis: config.timeout.as_millis() as u64,
        memory_bytes: config.memory,
        max_length: Some(config.max_length),
        confined: target.is_confined(),
        sync: config.sync,
    };
    let (store, mut resumed) = Store::open(&config.out, session)?;

    if seeds.found.is_empty() && !config.seeds.is_empty() {
        seeds.warnings.push("there is no file among the seeds".into());
    }
    if tokens.is_empty() && !config.dictionaries.is_empty() {
        seeds.warnings.push("the dictionaries hold no token of the level that was asked for".into());
    }
    seeds.warnings.into_iter().for_each(warn);
    let mut totals = store.status().telemetry.clone();
    for technique in config.techniques.iter().filter(|&&technique| config.uses(technique)) {
        if technique.only_steers() {
            totals.parts.entry(technique.name().into()).or_default();
        } else {
            totals.techniques.entry(technique.name().into()).or_default();
        }
    }
    if config.is_directed() && resumed.build == Some(blake3::Hash::from(program.build_digest()?).to_string()) {
        targets.adopt(&totals.targets);
    }
    let campaign = Campaign {
        target,
        program,
        symbolizer: Default::default(),
        others,
        baseline,
        tokens,
        grammars,
        stop: config.stop.clone(),
        started,
        earlier: Duration::try_from_secs_f64(totals.seconds).unwrap_or_default(),
        coverage: Default::default(),
        corpus: Mutex::new(Corpus { next_id: resumed.next_id(), ..Corpus::default() }),
        version: Default::default(),
        pools: Default::default(),
        seen: Default::default(),
        frontier: Default::default(),
        prefixes: Default::default(),
        targets,
        graph: Default::default(),
        lookout: Default::default(),
        queries: Mutex::new(QueryQueue::new(std::mem::take(&mut resumed.queries), config.switches.seeks_faults)),
        dump,
        answers: Default::default(),
        tried: Default::default(),
        denylist: Mutex::new(Denylist::new(totals.denied_regions.clone())),
        solver: Default::default(),
        findings: Mutex::new(Registry::new(&store.status().findings)),
        lacks_leak_check: false.into(),
        strikes: Default::default(),
        loading: Loading::new(resumed, seeds.found, config.jobs),
        sharing: Sharing::new(config.jobs, cluster),
        executions: Default::default(),
        idle_at: (0..config.jobs).map(|_| 0.into()).collect(),
        totals: Mutex::new(totals),
        config,
    };
    Ok((campaign, store))
}

fn work(campaign: &Campaign, number: usize, sender: Sender<Message>) {
    // After a panic the store is still closed, and the others do not wait for this worker.
    let run = AssertUnwindSafe(|| Worker::start(campaign, number, sender.clone()).and_then(Worker::run));
    if let Err(Halt::Failed(error)) = panic::catch_unwind(run).unwrap_or(Err(CampaignError::Panic.into())) {
        let _ = sender.send(Message::Failed(error));
        campaign.stop.raise();
    }
    campaign.sharing.leave(number);
}

struct Supervisor<'a> {
    campaign: &'a Campaign,
    store: Store,
    /// Whether the store needs no more than this rank's own inputs, and the findings.
    is_scratch: bool,
    surveyor: Surveyor,
    observe: &'a mut dyn FnMut(Event),
    /// Those of the workers that have ended.
    priors: Vec<Prior>,
    /// The first error. Later ones are most often its echoes.
    failure: Option<CampaignError>,
    warnings: usize,
}

impl Supervisor<'_> {
    /// Goes on until every worker has ended, so that all they admitted is stored even after a failure.
    fn serve(&mut self, receiver: &Receiver<Message>) {
        let mut last_commit = Instant::now();
        loop {
            let mut done = match receiver.recv_timeout(COMMIT_PERIOD.saturating_sub(last_commit.elapsed())) {
                Ok(message) => self.handle(message),
                Err(RecvTimeoutError::Timeout) => Ok(()),
                Err(RecvTimeoutError::Disconnected) => return,
            };
            if last_commit.elapsed() >= COMMIT_PERIOD {
                last_commit = Instant::now();
                done = done.and_then(|()| self.commit());
            }
            if let Err(error) = done.and_then(|()| Ok(self.store.check_space()?)) {
                self.fail(error);
            }
        }
    }

    fn survey(&mut self, is_last: bool) -> Result<(), CampaignError> {
        if self.is_scratch {
            return Ok(());
        }
        Ok(self.surveyor.news(self.campaign, is_last).map_or(Ok(()), |news| self.store.save_survey(news))?)
    }

    fn keep_within_cap(&mut self, is_last: bool) -> Result<(), CampaignError> {
        for shortage in self.store.keep_within(self.campaign.config.max_disk, is_last)? {
            (self.observe)(Event::Warning(&shortage.to_string()));
            if shortage == unmaze_store::Shortage::Full {
                self.campaign.stop.raise();
            }
        }
        Ok(())
    }

    fn commit(&mut self) -> Result<(), CampaignError> {
        self.survey(false)?;
        self.store.commit(self.campaign.telemetry())?;
        self.keep_within_cap(false)?;
        if !self.campaign.stop.is_raised() {
            (self.observe)(Event::Progress(self.store.status()));
        }
        Ok(())
    }

    fn handle(&mut self, message: Message) -> Result<(), CampaignError> {
        match message {
            Message::Admitted(_, entry) if self.is_scratch && entry.provenance.is_import => {}
            Message::Queries(_) | Message::Decisions(_) | Message::Grammar(_) if self.is_scratch => {}
            Message::Admitted(record, entry) => self.store.add_case(record, &entry.bytes, &entry.invocation)?,
            Message::Found(finding, input) => {
                let is_old = |it: &Finding| (&it.id, it.state, &it.kind) == (&finding.id, finding.state, &finding.kind);
                let is_news = !self.store.status().findings.iter().any(is_old);
                let finding = self.store.save_finding(*finding, &input)?.clone();
                if is_news {
                    (self.observe)(Event::Finding(&finding, &self.store.status().session));
                }
            }
            Message::Rate(id, rate) => self.store.set_rate(&id, rate)?,
            Message::Reached(number, bytes, invocation) => {
                let (targets, path) = (&self.campaign.targets, self.store.save_reaching(&bytes, &invocation)?);
                lock(&targets.records)[number].input = Some(path);
                let record = lock(&targets.records)[number].clone();
                (self.observe)(Event::Reached(&record));
            }
            Message::Queries(changes) => self.store.change_queries(&changes)?,
            Message::Grammar(text) => self.store.save_grammar(&text)?,
            Message::Build(build) => self.store.set_build(&build)?,
            Message::Decisions(decisions) => {
                self.store.log_decisions(&json_lines(&[LogHeader::default()]), &json_lines(&decisions))?
            }
            Message::Learned(prior) => {
                self.priors.push(prior);
                let text = serde_json::to_string_pretty(&Prior::mean(&self.priors)).unwrap_or_default();
                self.store.save_prior(&(text + "\n"))?
            }
            Message::Note(text) => (self.observe)(Event::Note(text)),
            Message::Warning(warning) => {
                self.warnings += 1;
                match self.warnings {
                    ..MAX_WARNINGS => (self.observe)(Event::Warning(&warning)),
                    MAX_WARNINGS => (self.observe)(Event::Warning("further warnings are not shown")),
                    _ => {}
                }
            }
            Message::Failed(error) => return Err(error),
        }
        Ok(())
    }

    fn fail(&mut self, error: CampaignError) {
        self.failure.get_or_insert(error);
        self.campaign.stop.raise();
    }
}
