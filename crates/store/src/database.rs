//! The SQLite database: its schema, and each statement on it.

use crate::{Finding, FindingState, InputId, InputRecord, Sample, Status, StoreError};
use rusqlite::{Connection, OpenFlags, OptionalExtension, Row, params, types::Type};
use serde::{Serialize, de::DeserializeOwned};
use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    time::Duration,
};

pub(crate) const FILE: &str = "campaign.db";

/// Step `n` takes the schema from version `n` to the next. Add steps, and never change one.
const MIGRATIONS: &[&str] = &[
    "
    CREATE TABLE facts (name TEXT PRIMARY KEY, json TEXT NOT NULL) WITHOUT ROWID;
    CREATE TABLE inputs (
        id INTEGER PRIMARY KEY, parent INTEGER, technique TEXT NOT NULL, millis INTEGER NOT NULL,
        has_new_edge INTEGER NOT NULL, size INTEGER NOT NULL, digest BLOB NOT NULL);
    CREATE TABLE findings (
        id TEXT PRIMARY KEY, kind TEXT NOT NULL, state TEXT NOT NULL, summary TEXT NOT NULL, file TEXT NOT NULL,
        stack TEXT NOT NULL, signal INTEGER, output TEXT NOT NULL, technique TEXT NOT NULL, parent INTEGER,
        seconds REAL NOT NULL, signature TEXT NOT NULL);
    CREATE TABLE samples (
        seconds REAL PRIMARY KEY, executions INTEGER NOT NULL, edges INTEGER NOT NULL, corpus INTEGER NOT NULL);
",
    "
    CREATE TABLE covered (site INTEGER, side INTEGER, input INTEGER, PRIMARY KEY (site, side)) WITHOUT ROWID;
    CREATE TABLE goals (
        site INTEGER, side INTEGER, sat INTEGER NOT NULL, unsat INTEGER NOT NULL, unknown INTEGER NOT NULL,
        input INTEGER, PRIMARY KEY (site, side)) WITHOUT ROWID;
",
    "
    CREATE TABLE queries (
        turn INTEGER PRIMARY KEY, digest BLOB NOT NULL UNIQUE, level INTEGER NOT NULL, parent INTEGER NOT NULL,
        sighting TEXT NOT NULL);
    CREATE TABLE blocks (digest BLOB PRIMARY KEY, bytes BLOB NOT NULL);
    CREATE TABLE query_blocks (
        query BLOB, position INTEGER, block BLOB NOT NULL, PRIMARY KEY (query, position)) WITHOUT ROWID;
    CREATE INDEX uses_of_blocks ON query_blocks (block);
    CREATE TABLE answers (turn INTEGER PRIMARY KEY, digest BLOB NOT NULL UNIQUE, verdict TEXT NOT NULL, patch BLOB);
",
];

/// The names of the rows of `facts`.
pub(crate) mod fact {
    pub const BLOCKERS: &str = "blockers";
    pub const SUBJECT: &str = "subject";
    pub const BUILD: &str = "build";
    /// The id of a finding follows it.
    pub const EVIDENCE: &str = "evidence:";
    /// A random number that a campaign keeps for life, and shares with its snapshots.
    pub const IDENTITY: &str = "identity";
    pub const SESSION: &str = "session";
    pub const TELEMETRY: &str = "telemetry";
}

pub(crate) struct Database {
    connection: Connection,
    path: PathBuf,
}

impl Database {
    /// Opens the database in `root` for its one writer, making or migrating it as needed.
    pub fn open(root: &Path) -> Result<Self, StoreError> {
        let database = Self::connect(root, OpenFlags::SQLITE_OPEN_CREATE)?;
        let version = database.version()?;
        // Without syncs a killed process still loses nothing. A power cut may damage the database,
        // which is then rebuilt from the files.
        database.run("PRAGMA synchronous = OFF; PRAGMA journal_mode = TRUNCATE")?;
        for (step, migration) in MIGRATIONS.iter().enumerate().skip(version) {
            database.run(&format!("BEGIN; {migration} PRAGMA user_version = {}; COMMIT", step + 1))?;
        }
        Ok(database)
    }

    /// Opens it for a reader, if it has been made. It is writable only so that SQLite can roll back
    /// what a killed writer left half done.
    pub fn open_existing(root: &Path) -> Result<Option<Self>, StoreError> {
        if !root.join(FILE).exists() {
            return Ok(None);
        }
        let database = Self::connect(root, OpenFlags::empty())?;
        if database.version()? > 0 {
            return Ok(Some(database));
        }
        // One that a campaign has only just made is empty.
        const STRANGE: &str = "SELECT count(*) FROM sqlite_schema, pragma_user_version WHERE user_version = 0";
        match database.with(|sql| sql.query_row(STRANGE, [], |row| row.get(0)))? {
            0u32 => Ok(None),
            _ => Err(database.damaged("its tables are not a campaign's".into())),
        }
    }

    /// Looks for damage in every page, also those that no query of ours would read for a long time.
    pub fn check(&self) -> Result<(), StoreError> {
        let verdict: String = self.with(|sql| sql.query_row("PRAGMA quick_check(1)", [], |row| row.get(0)))?;
        if verdict == "ok" { Ok(()) } else { Err(self.damaged(verdict.lines().last().unwrap_or_default().into())) }
    }

    fn damaged(&self, cause: String) -> StoreError {
        StoreError::Damaged { path: self.path.clone(), cause }
    }

    fn connect(root: &Path, flags: OpenFlags) -> Result<Self, StoreError> {
        let path = root.join(FILE);
        let failed = |cause| StoreError::database(&path, cause);
        let connection =
            Connection::open_with_flags(&path, flags | OpenFlags::SQLITE_OPEN_READ_WRITE).map_err(failed)?;
        connection.busy_timeout(Duration::from_secs(5)).map_err(failed)?;
        Ok(Self { connection, path })
    }

    fn version(&self) -> Result<usize, StoreError> {
        let version: u32 = self.with(|sql| sql.query_row("PRAGMA user_version", [], |row| row.get(0)))?;
        if version as usize > MIGRATIONS.len() {
            return Err(StoreError::TooNew(self.path.clone()));
        }
        Ok(version as usize)
    }

    pub fn with<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T, StoreError> {
        work(&self.connection).map_err(|cause| StoreError::database(&self.path, cause))
    }

    fn run(&self, statements: &str) -> Result<(), StoreError> {
        self.with(|sql| sql.execute_batch(statements))
    }

    /// Does all of `work`, or none of it.
    pub fn transaction<T>(&self, work: impl FnOnce() -> Result<T, StoreError>) -> Result<T, StoreError> {
        self.run("BEGIN")?;
        let done = work().and_then(|value| self.run("COMMIT").map(|()| value));
        if done.is_err() && !self.connection.is_autocommit() {
            self.run("ROLLBACK")?;
        }
        done
    }

    pub fn fact<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, StoreError> {
        self.with(|sql| sql.query_row("SELECT json FROM facts WHERE name = ?", [name], |row| json(row, 0)).optional())
    }

    pub fn set_fact(&self, name: &str, value: &impl Serialize) -> Result<(), StoreError> {
        self.with(|sql| sql.execute("REPLACE INTO facts VALUES (?, ?)", [name, &to_json(value)?]).map(drop))
    }

    pub fn input_ids(&self) -> Result<HashSet<InputId>, StoreError> {
        self.with(|sql| sql.prepare("SELECT id FROM inputs")?.query_map([], |row| row.get(0).map(InputId))?.collect())
    }

    pub fn insert_inputs(&self, inputs: &[InputRow]) -> Result<(), StoreError> {
        self.with(|sql| {
            let mut insert = sql.prepare("REPLACE INTO inputs VALUES (?, ?, ?, ?, ?, ?, ?)")?;
            inputs.iter().try_for_each(|InputRow { record, size, digest }| {
                let (parent, millis) = (record.parent.map(|parent| parent.0), record.time.as_millis() as i64);
                let row = params![record.id.0, parent, record.technique, millis, record.has_new_edge, size, digest];
                insert.execute(row).map(drop)
            })
        })
    }

    pub fn delete_input(&self, id: InputId) -> Result<(), StoreError> {
        self.with(|sql| sql.execute("DELETE FROM inputs WHERE id = ?", [id.0]).map(drop))
    }

    /// Adds or updates a finding whose input is `file`, within the instance folder.
    pub fn save_finding(&self, finding: &Finding, file: &str) -> Result<(), StoreError> {
        let Finding { id, kind, state, summary, stack, signal, output, technique, parent, seconds, signature, .. } =
            finding;
        self.set_fact(&format!("{}{id}", fact::EVIDENCE), &finding.evidence)?;
        self.with(|sql| {
            let (state, stack) = (state.name(), to_json(stack)?);
            let row =
                params![id, kind, state, summary, file, stack, signal, output, technique, parent, seconds, signature];
            sql.execute("REPLACE INTO findings VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row).map(drop)
        })
    }

    pub fn delete_finding(&self, id: &str) -> Result<(), StoreError> {
        self.with(|sql| sql.execute("DELETE FROM facts WHERE name = ? || ?", [fact::EVIDENCE, id]))?;
        self.with(|sql| sql.execute("DELETE FROM findings WHERE id = ?", [id]).map(drop))
    }

    /// Adds a point to the campaign's curve.
    pub fn add_sample(&self, status: &Status) -> Result<(), StoreError> {
        let figures = &status.telemetry;
        let row = params![figures.seconds, figures.executions as i64, figures.edges as i64, status.corpus as i64];
        self.with(|sql| sql.execute("REPLACE INTO samples VALUES (?, ?, ?, ?)", row).map(drop))
    }

    /// All that is stored of the campaign in `root`. Call it within a transaction.
    pub fn status(&self, root: &Path) -> Result<Status, StoreError> {
        const INPUTS: &str = "SELECT count(*), coalesce(max(millis), 0) FROM inputs";
        const FINDINGS: &str = "SELECT id, kind, state, summary, file, stack, signal, output, technique, parent, \
                                seconds, signature, coalesce(json, '{}') FROM findings \
                                LEFT JOIN facts ON name = ? || id ORDER BY seconds, id";
        const CURVE: &str = "SELECT seconds, executions, edges, corpus FROM samples ORDER BY seconds";
        let (corpus, last_millis): (u32, i64) = self.with(|sql| sql.query_row(INPUTS, [], |row| row.try_into()))?;
        Ok(Status {
            running: false,
            planning: crate::Planning::read(root),
            corpus: corpus.into(),
            last_admission_seconds: last_millis as f64 / 1000.0,
            session: self.fact(fact::SESSION)?.unwrap_or_default(),
            telemetry: self.fact(fact::TELEMETRY)?.unwrap_or_default(),
            blockers: self.fact(fact::BLOCKERS)?.unwrap_or_default(),
            findings: self
                .with(|sql| sql.prepare(FINDINGS)?.query_map([fact::EVIDENCE], |row| finding(row, root))?.collect())?,
            curve: self.with(|sql| sql.prepare(CURVE)?.query_map([], sample)?.collect())?,
        })
    }
}

/// A row of `inputs`.
pub(crate) struct InputRow {
    record: InputRecord,
    size: i64,
    digest: [u8; 32],
}

impl InputRow {
    pub fn new(record: InputRecord, bytes: &[u8]) -> Self {
        Self { record, size: bytes.len() as i64, digest: blake3::hash(bytes).into() }
    }
}

fn sample(row: &Row) -> rusqlite::Result<Sample> {
    let count = |column| row.get(column).map(|count: i64| count.max(0) as u64);
    Ok(Sample { seconds: row.get(0)?, executions: count(1)?, edges: count(2)?, corpus: count(3)? })
}

fn finding(row: &Row, root: &Path) -> rusqlite::Result<Finding> {
    let input = root.join(row.get::<_, String>(4)?);
    Ok(Finding {
        id: row.get(0)?,
        kind: row.get(1)?,
        state: FindingState::named(&row.get::<_, String>(2)?).unwrap_or_default(),
        summary: row.get(3)?,
        input: input.to_string_lossy().into_owned(),
        // Whoever runs the input hears of a side file that is of no use.
        invocation: unmaze_case::side_file::read(&input).unwrap_or_default(),
        stack: json(row, 5)?,
        signal: row.get(6)?,
        output: row.get(7)?,
        technique: row.get(8)?,
        parent: row.get(9)?,
        seconds: row.get(10)?,
        signature: row.get(11)?,
        evidence: json(row, 12)?,
    })
}

fn json<T: DeserializeOwned>(row: &Row, column: usize) -> rusqlite::Result<T> {
    serde_json::from_str(&row.get::<_, String>(column)?)
        .map_err(|cause| rusqlite::Error::FromSqlConversionFailure(column, Type::Text, cause.into()))
}

pub(crate) fn to_json(value: &impl Serialize) -> rusqlite::Result<String> {
    serde_json::to_string(value).map_err(|cause| rusqlite::Error::ToSqlConversionFailure(cause.into()))
}
