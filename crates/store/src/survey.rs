//! What a campaign has covered and what stands in its way, kept by the stable ids of sites.

use crate::{
    InputId, StoreError,
    database::{Database, fact},
    folder, names,
};
use rusqlite::params;
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

/// An edge, by a name that survives rebuilds which leave its function's shape alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StableEdge {
    /// The stable id of the site, or of the function whose entry it is.
    pub site: u64,
    /// None for an entry.
    pub side: Option<u32>,
}

/// The program that the stored coverage is of.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Subject {
    /// The executable's absolute path.
    pub program: String,
    /// The folder that it ran in.
    pub directory: String,
    /// The digest of the executable and of the libraries that it loaded.
    pub build: String,
}

/// Why a side has not been taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// No way leads to it from code that has run.
    NeverReached,
    /// Only a call through a pointer leads to it.
    Pointer,
    /// A call before it has never returned, or never thrown.
    CutShort,
    Independent,
    /// It depends on the input only through earlier branches.
    Indirect,
    /// It may test the result of a call in which the input decided branches.
    AfterCall,
    Lost,
    Unsat,
    Timeout,
    Diverged,
    /// An input that takes it crashes, hangs or is rejected, and so is not admitted.
    Faults,
    Solvable,
    /// The solver has not been asked.
    #[default]
    #[serde(other)]
    Untried,
}

impl Cause {
    /// A few words, for a table.
    pub fn phrase(self) -> &'static str {
        match self {
            Self::NeverReached => "never reached",
            Self::Pointer => "behind a function pointer",
            Self::CutShort => "cut short by a call",
            Self::Independent => "does not depend on the input",
            Self::Indirect => "decided by an earlier branch",
            Self::AfterCall => "may be decided in a call",
            Self::Lost => "input lost",
            Self::Unsat => "unsat on the paths tried",
            Self::Timeout => "solver time-out",
            Self::Diverged => "solved but diverged",
            Self::Faults => "taken only by inputs that fail",
            Self::Solvable => "solvable now",
            Self::Untried => "no query so far",
        }
    }
}

/// The solver's answers for a side, while no input had taken it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Attempts {
    pub sat: u32,
    pub unsat: u32,
    pub unknown: u32,
    /// The input on whose path, or on a variant of whose path, it was last asked for.
    pub input: Option<u32>,
}

impl Attempts {
    /// What they say of a side that is still open. One query that is not unsat leaves it undecided.
    pub fn cause(&self) -> Cause {
        match self {
            Self { sat: 1.., .. } => Cause::Diverged,
            Self { unknown: 1.., .. } => Cause::Timeout,
            Self { unsat: 1.., .. } => Cause::Unsat,
            _ => Cause::Untried,
        }
    }
}

/// A side that has never been taken, of a site that has run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Blocker {
    pub file: String,
    /// 0 if it is unknown.
    pub line: u32,
    pub column: u32,
    pub function: String,
    /// Which way it never goes: `to line 52`, `to case 7`.
    pub side: String,
    /// The lines and the functions behind it that never ran.
    pub lines: u64,
    pub functions: u64,
    /// The nearest few of those functions.
    pub leads_to: Vec<String>,
    pub cause: Cause,
    pub attempts: Attempts,
}

/// What a campaign has learnt since it last said.
#[derive(Debug, Default)]
pub struct SurveyNews {
    /// Whether this is the first of a start, and so has all that is covered.
    pub is_first: bool,
    pub subject: Option<Subject>,
    /// Each with the first input that took it. An edge that varies between runs may have none.
    pub covered: Vec<(StableEdge, Option<InputId>)>,
    /// Each replaces what is stored of its side.
    pub attempts: Vec<(StableEdge, Attempts)>,
    pub blockers: Vec<Blocker>,
}

/// All that is stored, for a reader.
#[derive(Debug, Default)]
pub struct Survey {
    /// The instance folder.
    pub root: PathBuf,
    /// None until a campaign that keeps a survey has run its corpus.
    pub subject: Option<Subject>,
    pub covered: Vec<(StableEdge, Option<InputId>)>,
    pub attempts: Vec<(StableEdge, Attempts)>,
    /// The files of `queue/`, each with whether it was the first to take some edge.
    pub inputs: BTreeMap<InputId, (PathBuf, bool)>,
}

impl StableEdge {
    /// SQLite's integers are signed, and a key has no null.
    fn columns(self) -> (i64, i64) {
        (self.site as i64, self.side.map_or(-1, i64::from))
    }

    fn of_row(row: &rusqlite::Row) -> rusqlite::Result<Self> {
        Ok(Self { site: row.get::<_, i64>(0)? as u64, side: row.get::<_, i64>(1)?.try_into().ok() })
    }
}

impl Database {
    /// Call it within a transaction.
    pub fn save_survey(&self, news: &SurveyNews) -> Result<(), StoreError> {
        self.with(|sql| {
            if news.is_first {
                sql.execute_batch("DELETE FROM covered; DELETE FROM goals")?;
            }
            let mut save = sql.prepare("REPLACE INTO goals VALUES (?, ?, ?, ?, ?, ?)")?;
            for (edge, Attempts { sat, unsat, unknown, input }) in &news.attempts {
                save.execute(params![edge.columns().0, edge.columns().1, sat, unsat, unknown, input])?;
            }
            let mut cover = sql.prepare("REPLACE INTO covered VALUES (?, ?, ?)")?;
            let mut close = sql.prepare("DELETE FROM goals WHERE site = ? AND side = ?")?;
            news.covered.iter().try_for_each(|(edge, input)| {
                cover.execute(params![edge.columns().0, edge.columns().1, input.map(|id| id.0)])?;
                close.execute(edge.columns()).map(drop)
            })
        })?;
        news.subject.iter().try_for_each(|subject| self.set_fact(fact::SUBJECT, subject))?;
        self.set_fact(fact::BLOCKERS, &news.blockers)
    }

    pub fn attempts(&self) -> Result<Vec<(StableEdge, Attempts)>, StoreError> {
        let read = |row: &rusqlite::Row| {
            let attempts = Attempts { sat: row.get(2)?, unsat: row.get(3)?, unknown: row.get(4)?, input: row.get(5)? };
            Ok((StableEdge::of_row(row)?, attempts))
        };
        const GOALS: &str = "SELECT site, side, sat, unsat, unknown, input FROM goals";
        self.with(|sql| sql.prepare(GOALS)?.query_map([], read)?.collect())
    }

    pub fn survey(&self) -> Result<Survey, StoreError> {
        // A database that has no subject may be from before these tables.
        let Some(subject) = self.fact(fact::SUBJECT)? else { return Ok(Survey::default()) };
        let read = |row: &rusqlite::Row| Ok((StableEdge::of_row(row)?, row.get::<_, Option<u32>>(2)?.map(InputId)));
        let covered =
            self.with(|sql| sql.prepare("SELECT site, side, input FROM covered")?.query_map([], read)?.collect())?;
        Ok(Survey { subject: Some(subject), covered, attempts: self.attempts()?, ..Survey::default() })
    }
}

/// Reads the survey of a running or finished campaign, and changes nothing.
pub fn read_survey(out: &Path) -> Result<Survey, StoreError> {
    let root = folder::find(out)?;
    let mut survey = match Database::open_existing(&root)? {
        Some(database) => database.transaction(|| database.survey())?,
        None => Survey::default(),
    };
    let queue = root.join(folder::QUEUE);
    for entry in fs::read_dir(&queue).map_err(|cause| StoreError::reading(&queue, cause))?.flatten() {
        let record = entry.file_name().to_str().and_then(names::parse);
        survey.inputs.extend(record.map(|record| (record.id, (entry.path(), record.has_new_edge))));
    }
    Ok(Survey { root, ..survey })
}
