//! The writer of a campaign's folder, and the way to read its status.

use crate::{
    Attempts, Finding, InputId, InputRecord, Rate, Session, StableEdge, Status, StoreError, SurveyNews, Telemetry, afl,
    cap::{Cap, Shortage},
    database::{self, Database, InputRow, fact},
    folder::{self, CRASHES, Folder, HANGS, QUEUE},
    learning, names,
    queries::{QueryChange, StoredQueries},
};
use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};
use unmaze_case::Invocation;

pub(crate) const REACHED: &str = "reached";
const PLOT: &str = "plot_data";

/// What an earlier run left.
#[derive(Debug, Default)]
pub struct Resumed {
    /// The corpus, in the order of admission.
    pub inputs: Vec<(InputRecord, PathBuf)>,
    /// Files that someone else put into `queue/`.
    pub strays: Vec<PathBuf>,
    /// Files in `crashes/` and `hangs/` that the database does not describe.
    pub unexplained: Vec<PathBuf>,
    /// What [`Store::set_build`] was last given.
    pub build: Option<String>,
    pub queries: StoredQueries,
}

impl Resumed {
    pub fn next_id(&self) -> InputId {
        self.inputs.last().map_or(InputId(0), |(record, _)| InputId(record.id.0 + 1))
    }
}

/// A campaign's folder, locked for writing.
pub struct Store {
    database: Database,
    folder: Folder,
    status: Status,
    /// Inputs whose file is written, and whose row waits for the next commit.
    new_rows: Vec<InputRow>,
    /// The seconds and executions of the last point on the curve.
    last_sample: (f64, u64),
    speed: f64,
    filled_disk: Option<PathBuf>,
    cap: Cap,
    /// How long it has spent on writes since this start.
    busy: Duration,
}

impl Store {
    /// Opens the campaign in `out`, or starts one if that folder is new or empty.
    pub fn open(out: &Path, session: Session) -> Result<(Self, Resumed), StoreError> {
        check_for_damage(out)?;
        let folder = Folder::claim(out, session.sync)?;
        let (database, mut status, resumed) = load(&folder)?;
        database.set_fact(fact::SESSION, &session)?;
        if database.fact::<u64>(fact::IDENTITY)?.is_none() {
            database.set_fact(fact::IDENTITY, &std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ()))?;
        }
        (status.running, status.session) = (true, session);
        status.telemetry.seconds = status.telemetry.seconds.max(status.last_admission_seconds);
        folder.write("fuzzer_setup", afl::setup(&status).as_bytes())?;
        folder.reserve_space();
        let last_sample = (status.telemetry.seconds, status.telemetry.executions);
        let (new_rows, busy, cap) = (Vec::new(), Duration::ZERO, Cap::default());
        let mut store =
            Self { database, folder, status, new_rows, last_sample, speed: 0.0, filled_disk: None, cap, busy };
        store.write(|store| store.folder.write("fuzzer_stats", afl::stats(&store.status, 0.0).as_bytes()))?;
        // `afl-plot` needs two rows, however short the campaign is.
        if !store.folder.path(PLOT).exists() {
            store.write(Self::append_plot_row)?;
        }
        Ok((store, resumed))
    }

    /// What has been stored so far.
    pub fn status(&self) -> &Status {
        &self.status
    }

    /// Fails once the disk has been full. Writes go on in the space that was held back, so the
    /// campaign should hand over what it has admitted, and end.
    pub fn check_space(&self) -> Result<(), StoreError> {
        self.filled_disk.clone().map_or(Ok(()), |path| Err(StoreError::DiskFull(path)))
    }

    /// Drops what can be made again if the folder takes nearly `bytes`, and tells what is new. Measuring takes a while,
    /// so it is done only now and then, unless it `is_urgent`.
    pub fn keep_within(&mut self, bytes: u64, is_urgent: bool) -> Result<Vec<Shortage>, StoreError> {
        self.cap.enforce(&self.folder, &self.database, bytes, is_urgent)
    }

    /// Records the build of the program that the stored signatures hold for.
    pub fn set_build(&mut self, build: &str) -> Result<(), StoreError> {
        self.write(|store| store.database.set_fact(fact::BUILD, &build))
    }

    /// What the solver has answered for each side that is still open.
    pub fn attempts(&self) -> Result<Vec<(StableEdge, Attempts)>, StoreError> {
        self.database.attempts()
    }

    pub fn save_survey(&mut self, news: SurveyNews) -> Result<(), StoreError> {
        self.write(|Self { database, .. }| database.transaction(|| database.save_survey(&news)))?;
        self.status.blockers = news.blockers;
        Ok(())
    }

    /// Brings the queue of hard queries up to date, at once.
    pub fn change_queries(&mut self, changes: &[QueryChange]) -> Result<(), StoreError> {
        if self.cap.has_come_to(Shortage::NoQueries) {
            return Ok(());
        }
        self.write(|Self { database, .. }| {
            database.transaction(|| changes.iter().try_for_each(|change| database.change_queries(change)))
        })
    }

    /// Adds whole lines to the log of decisions, whose first line is `header`.
    pub fn log_decisions(&mut self, header: &str, lines: &str) -> Result<(), StoreError> {
        if self.cap.has_come_to(Shortage::NoDecisions) {
            return Ok(());
        }
        self.write(|store| learning::append(&store.folder, header, lines, learning::MAX_DECISION_BYTES))
    }

    pub fn save_prior(&mut self, text: &str) -> Result<(), StoreError> {
        self.write(|store| store.folder.write(learning::PRIOR, text.as_bytes()))
    }

    pub fn save_grammar(&mut self, text: &str) -> Result<(), StoreError> {
        self.write(|store| store.folder.write(learning::GRAMMAR, text.as_bytes()))
    }

    /// Puts an input into `queue/`. From then on it survives the death of this process.
    pub fn add_input(&mut self, record: InputRecord, bytes: &[u8]) -> Result<(), StoreError> {
        self.add_case(record, bytes, &Invocation::default())
    }

    /// As [`Self::add_input`], for an input that may have arguments and variables of its own.
    pub fn add_case(&mut self, record: InputRecord, bytes: &[u8], invocation: &Invocation) -> Result<(), StoreError> {
        let file = format!("{QUEUE}/{}", names::of_input(&record));
        self.write(|store| store.folder.write_case(&file, bytes, invocation))?;
        self.status.corpus += 1;
        self.status.last_admission_seconds = record.time.as_secs_f64();
        self.new_rows.push(InputRow::new(record, bytes));
        Ok(())
    }

    /// Keeps an input that reached a target, and returns its path.
    pub fn save_reaching(&mut self, bytes: &[u8], invocation: &Invocation) -> Result<String, StoreError> {
        let folder = self.folder.path(REACHED);
        fs::create_dir_all(&folder).map_err(|cause| StoreError::writing(&folder, cause))?;
        let digest = blake3::Hasher::new().update(bytes).update(invocation.records()).finalize();
        let file = format!("{REACHED}/{}", &digest.to_hex()[..16]);
        self.write(|store| store.folder.write_case(&file, bytes, invocation))?;
        Ok(self.folder.path(&file).to_string_lossy().into_owned())
    }

    /// Stores a finding, in place of any with its id. Unless its `input` names a file of this
    /// campaign already, `bytes` go into a new one.
    pub fn save_finding(&mut self, mut finding: Finding, bytes: &[u8]) -> Result<&Finding, StoreError> {
        let root = format!("{}/", self.folder.root().to_string_lossy());
        let file = match finding.input.strip_prefix(&root) {
            Some(file) => file.to_owned(),
            None => {
                let folder = if finding.is_hang() { HANGS } else { CRASHES };
                let numbers = self.folder.list(folder)?.into_iter().filter_map(|name| names::parse(&name));
                let number = numbers.map(|record| record.id.0 + 1).max().unwrap_or(0);
                let file = format!("{folder}/{}", names::of_finding(number, &finding));
                self.write(|store| store.folder.write_earlier(&file, &finding.evidence.earlier))?;
                self.write(|store| store.folder.write_case(&file, bytes, &finding.invocation))?;
                file
            }
        };
        self.write(|store| store.database.save_finding(&finding, &file))?;
        (finding.input, finding.evidence.earlier) = (root + &file, Vec::new());
        let findings = &mut self.status.findings;
        let index = findings.iter().position(|known| known.id == finding.id).unwrap_or(findings.len());
        findings.splice(index..findings.len().min(index + 1), [finding]);
        Ok(&findings[index])
    }

    /// Changes how often a stored finding shows.
    pub fn set_rate(&mut self, id: &str, rate: Option<Rate>) -> Result<(), StoreError> {
        let Some(mut finding) = self.status.findings.iter().find(|known| known.id == id).cloned() else {
            return Ok(());
        };
        finding.evidence.rate = rate;
        self.save_finding(finding, &[]).map(drop)
    }

    /// Brings the database and the status files up to date.
    pub fn commit(&mut self, telemetry: Telemetry) -> Result<(), StoreError> {
        // Samples thin out with age, so that the curve stays small however long the campaign runs.
        let is_due = telemetry.seconds - self.last_sample.0 >= (telemetry.seconds / 256.0).max(0.9);
        self.commit_and_sample(telemetry, is_due)
    }

    /// Commits for the last time, and returns the final status.
    pub fn close(mut self, telemetry: Telemetry) -> Result<Status, StoreError> {
        self.commit_and_sample(telemetry, true)?;
        self.check_space()?;
        Ok(Status { running: false, ..self.status })
    }

    fn commit_and_sample(&mut self, telemetry: Telemetry, samples: bool) -> Result<(), StoreError> {
        if samples {
            let executions = telemetry.executions.saturating_sub(self.last_sample.1);
            self.speed = executions as f64 / (telemetry.seconds - self.last_sample.0).max(0.001);
            self.last_sample = (telemetry.seconds, telemetry.executions);
        }
        self.status.telemetry = telemetry;
        *self.status.telemetry.phases.entry("store".into()).or_default() += self.busy.as_secs_f64();
        self.status.curve.extend(samples.then_some(self.status.sample()));
        self.write(|Self { database, status, new_rows, .. }| {
            database.transaction(|| {
                database.insert_inputs(new_rows)?;
                database.set_fact(fact::TELEMETRY, &status.telemetry)?;
                if samples { database.add_sample(status) } else { Ok(()) }
            })
        })?;
        self.new_rows.clear();
        self.write(|store| store.folder.write("fuzzer_stats", afl::stats(&store.status, store.speed).as_bytes()))?;
        if samples { self.write(Self::append_plot_row) } else { Ok(()) }
    }

    fn append_plot_row(&self) -> Result<(), StoreError> {
        let path = self.folder.path(PLOT);
        let append = || {
            let mut file = File::options().append(true).create(true).open(&path)?;
            let length = file.metadata()?.len();
            let header = if length == 0 { afl::PLOT_HEADER } else { "" };
            let text = format!("{header}{}", afl::plot_row(&self.status, self.speed));
            file.write_all(text.as_bytes()).inspect_err(|_| drop(file.set_len(length)))
        };
        append().map_err(|cause| StoreError::writing(&path, cause))
    }

    /// Does a write, and does it again in the reserved space if the disk is full.
    fn write(&mut self, write: impl Fn(&Self) -> Result<(), StoreError>) -> Result<(), StoreError> {
        let started = Instant::now();
        let done = match write(self) {
            Err(StoreError::DiskFull(path)) if self.folder.release_space() => {
                self.filled_disk = Some(path);
                write(self)
            }
            done => done,
        };
        self.busy += started.elapsed();
        done
    }
}

/// Reads all of a campaign's database, so that a damaged one is refused before anything is written.
fn check_for_damage(out: &Path) -> Result<(), StoreError> {
    let Ok(root) = folder::find(out) else { return Ok(()) };
    let Some(database) = Database::open_existing(&root)? else { return Ok(()) };
    database.transaction(|| {
        database.check()?;
        database.fact::<String>(fact::BUILD)?;
        database.status(&root).and(database.survey()).map(drop)
    })
}

/// Opens the database, and brings it in line with the files.
fn load(folder: &Folder) -> Result<(Database, Status, Resumed), StoreError> {
    let database = Database::open(folder.root())?;
    let mut resumed = Resumed { build: database.fact(fact::BUILD)?, ..Resumed::default() };
    for name in folder.list(QUEUE)? {
        let path = folder.path(QUEUE).join(&name);
        match names::parse(&name) {
            Some(record) => resumed.inputs.push((record, path)),
            None => resumed.strays.push(path),
        }
    }
    resumed.inputs.sort_by_key(|(record, _)| record.id);

    let status = database.transaction(|| {
        resumed.queries = database.open_queries()?;
        let mut gone = database.input_ids()?;
        let mut missing = Vec::new();
        for (record, path) in resumed.inputs.iter().filter(|(record, _)| !gone.remove(&record.id)) {
            let bytes = fs::read(path).map_err(|cause| StoreError::reading(path, cause))?;
            missing.push(InputRow::new(record.clone(), &bytes));
        }
        database.insert_inputs(&missing)?;
        gone.into_iter().try_for_each(|id| database.delete_input(id))?;
        let mut status = database.status(folder.root())?;
        // Deleting a finding's file is the way to drop it.
        let files = [folder.list(CRASHES)?, folder.list(HANGS)?];
        for (name, files) in [CRASHES, HANGS].into_iter().zip(files) {
            resumed.unexplained.extend(files.into_iter().map(|file| folder.path(name).join(file)));
        }
        let is_input_of = |path: &PathBuf, finding: &Finding| path.to_string_lossy() == finding.input;
        let has_file = |finding: &Finding| resumed.unexplained.iter().any(|path| is_input_of(path, finding));
        for finding in status.findings.extract_if(.., |finding| !has_file(finding)) {
            database.delete_finding(&finding.id)?;
        }
        resumed.unexplained.retain(|path| !status.findings.iter().any(|finding| is_input_of(path, finding)));
        Ok(status)
    })?;
    Ok((database, status, resumed))
}

/// The folder that has a campaign's `queue/`, `crashes/` and `hangs/`, if `out` holds a campaign.
pub fn instance_folder(out: &Path) -> Result<Option<PathBuf>, StoreError> {
    match folder::find(out) {
        Err(StoreError::NoCampaign(_)) => {
            let unmarked = folder::possible_roots(out).into_iter().find(|root| folder::is_instance(root));
            unmarked.map_or(Ok(None), |root| Err(StoreError::NoMarker(root)))
        }
        found => found.map(Some),
    }
}

/// The campaigns of several harnesses in `out`, each after its name. There are none if `out` is a campaign itself.
pub fn campaigns_in(out: &Path) -> Result<Vec<(String, Status)>, StoreError> {
    let children = fs::read_dir(out).into_iter().flatten().flatten().filter(|_| folder::find(out).is_err());
    let mut found: Vec<_> = children.filter(|child| folder::find(&child.path()).is_ok()).collect();
    found.sort_by_key(|child| child.file_name());
    found.iter().map(|child| Ok((child.file_name().to_string_lossy().into(), read_status(&child.path())?))).collect()
}

/// The inputs and findings of the campaign in `out`, if there is one. It changes nothing, and leaves faults to [`Store::open`].
pub fn stored_files(out: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let folders = folder::find(out).into_iter().flat_map(|root| [QUEUE, CRASHES, HANGS].map(|name| root.join(name)));
    folders.flat_map(fs::read_dir).flatten().flatten().map(|file| file.path())
}

/// Reads the status of a running or finished campaign, and changes nothing.
pub fn read_status(out: &Path) -> Result<Status, StoreError> {
    let root = folder::find(out)?;
    let status = match Database::open_existing(&root)? {
        Some(database) => database.transaction(|| database.status(&root))?,
        None if fs::read_dir(root.join(QUEUE)).is_ok_and(|mut files| files.next().is_some())
            && !folder::is_locked(&root) =>
        {
            return Err(StoreError::NoDatabase(root.join(database::FILE)));
        }
        None => Status::default(),
    };
    Ok(Status { running: folder::is_locked(&root), ..status })
}
