//! The stored queue of hard queries, and the answers to those that have left it.

use crate::{InputId, StoreError, database::Database};
use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};
use std::{collections::HashMap, sync::Arc};

/// The answers that are kept. The oldest goes first.
pub const MAX_ANSWERS: usize = 1 << 15;

/// The row of `facts` that counts the times that the queue was opened.
const EPOCH: &str = "query_epoch";

/// A BLAKE3 hash.
pub type Digest = [u8; 32];

/// A piece of a query or a whole input, which is stored once however many queries have it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    pub digest: Digest,
    pub bytes: Arc<[u8]>,
}

impl Block {
    pub fn new(bytes: &[u8]) -> Self {
        Self { digest: blake3::hash(bytes).into(), bytes: bytes.into() }
    }
}

/// Where a query's goal was seen, in words that hold for another build of the program too.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sighting {
    /// The same for all queries of one goal.
    pub goal: u64,
    /// The stable id of its site, and the side. A fault has none.
    pub side: Option<(u64, u32)>,
    /// The index of its event in the witness's trace.
    pub event: u32,
    pub is_long: bool,
    pub is_merged: bool,
    /// The only bytes that had labels, if there are any.
    pub focus: Vec<std::ops::Range<u32>>,
    /// The records of the arguments and variables that the witness ran with.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub invocation: Vec<u8>,
}

/// A query that waits for a larger budget.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueryRecord {
    pub digest: Digest,
    /// Its bytes, in order.
    pub blocks: Vec<Block>,
    /// The input whose trace it came from, and the nearest admitted one that this comes from.
    pub witness: Block,
    pub parent: InputId,
    pub sighting: Sighting,
    /// The budgets that its goal has outlasted.
    pub level: u32,
}

impl QueryRecord {
    /// The witness, and then the query's blocks.
    pub fn pieces(&self) -> impl Iterator<Item = &Block> {
        [&self.witness].into_iter().chain(&self.blocks)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum QueryVerdict {
    Sat,
    Unsat,
    /// It outlasted the largest budget, which proves nothing.
    Unknown,
}

impl QueryVerdict {
    fn name(self) -> &'static str {
        match self {
            Self::Sat => "sat",
            Self::Unsat => "unsat",
            Self::Unknown => "unknown",
        }
    }

    fn named(name: &str) -> Self {
        [Self::Sat, Self::Unsat].into_iter().find(|verdict| verdict.name() == name).unwrap_or(Self::Unknown)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct QueryAnswer {
    pub verdict: QueryVerdict,
    /// Variables and their new values. Unless the verdict is `Sat`, they satisfy a relaxed query.
    pub patch: Option<Vec<(u32, u8)>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum QueryChange {
    Queued(Box<QueryRecord>),
    /// It has this level now, and goes to the back of the queue.
    Raised(Digest, u32),
    Dropped(Digest),
    /// It leaves the queue too, if it is there.
    Answered(Digest, QueryAnswer),
}

/// What earlier runs left, the oldest first.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct StoredQueries {
    /// Greater at each start, so that no lease of an earlier one can pass for a new one.
    pub epoch: u32,
    pub waiting: Vec<QueryRecord>,
    pub answers: Vec<(Digest, QueryAnswer)>,
}

impl Database {
    /// Begins a new epoch. A query with a block that is missing or damaged is dropped.
    pub fn open_queries(&self) -> Result<StoredQueries, StoreError> {
        let epoch = self.fact::<u32>(EPOCH)?.unwrap_or(0).saturating_add(1);
        self.set_fact(EPOCH, &epoch)?;
        self.with(|sql| Ok(StoredQueries { epoch, waiting: waiting(sql)?, answers: answers(sql)? }))
    }

    /// Forgets all queries and answers, and gives their room back to the file system.
    pub fn drop_queries(&self) -> Result<(), StoreError> {
        const ALL: &str =
            "BEGIN; DELETE FROM queries; DELETE FROM query_blocks; DELETE FROM blocks; DELETE FROM answers; COMMIT";
        self.with(|sql| sql.execute_batch(ALL).and_then(|()| sql.execute_batch("VACUUM")))
    }

    pub fn change_queries(&self, change: &QueryChange) -> Result<(), StoreError> {
        const RAISE: &str = "UPDATE queries SET level = ?, turn = (SELECT max(turn) + 1 FROM queries) WHERE digest = ?";
        self.with(|sql| match change {
            QueryChange::Queued(record) => insert(sql, record),
            QueryChange::Raised(digest, level) => sql.execute(RAISE, params![level, digest]).map(drop),
            QueryChange::Dropped(digest) => remove(sql, digest),
            QueryChange::Answered(digest, QueryAnswer { verdict, patch }) => {
                remove(sql, digest)?;
                let row = params![digest, verdict.name(), patch.as_deref().map(patch_bytes)];
                sql.execute("REPLACE INTO answers (digest, verdict, patch) VALUES (?, ?, ?)", row)?;
                let last_forgotten = sql.last_insert_rowid() - MAX_ANSWERS as i64;
                sql.execute("DELETE FROM answers WHERE turn <= ?", [last_forgotten]).map(drop)
            }
        })
    }
}

fn insert(sql: &Connection, record: &QueryRecord) -> rusqlite::Result<()> {
    remove(sql, &record.digest)?;
    let row = params![record.digest, record.level, record.parent.0, crate::database::to_json(&record.sighting)?];
    sql.execute("INSERT INTO queries (digest, level, parent, sighting) VALUES (?, ?, ?, ?)", row)?;
    let mut keep = sql.prepare("INSERT OR IGNORE INTO blocks VALUES (?, ?)")?;
    let mut link = sql.prepare("INSERT INTO query_blocks VALUES (?, ?, ?)")?;
    record.pieces().zip(0u32..).try_for_each(|(block, position)| {
        keep.execute(params![block.digest, &block.bytes[..]])?;
        link.execute(params![record.digest, position, block.digest]).map(drop)
    })
}

/// Removes a query, with the blocks that no other has.
fn remove(sql: &Connection, digest: &Digest) -> rusqlite::Result<()> {
    [
        "DELETE FROM blocks WHERE digest IN (SELECT block FROM query_blocks WHERE query = ?1)
         AND NOT EXISTS (SELECT 1 FROM query_blocks WHERE block = blocks.digest AND query != ?1)",
        "DELETE FROM query_blocks WHERE query = ?",
        "DELETE FROM queries WHERE digest = ?",
    ]
    .into_iter()
    .try_for_each(|statement| sql.execute(statement, [digest]).map(drop))
}

fn waiting(sql: &Connection) -> rusqlite::Result<Vec<QueryRecord>> {
    let mut blocks = HashMap::<Digest, Block>::new();
    for bytes in sql.prepare("SELECT bytes FROM blocks")?.query_map([], |row| row.get::<_, Vec<u8>>(0))? {
        let block = Block::new(&bytes?);
        blocks.insert(block.digest, block);
    }
    let rows: Vec<(Digest, u32, u32, String)> = sql
        .prepare("SELECT digest, level, parent, sighting FROM queries ORDER BY turn")?
        .query_map([], |row| row.try_into())?
        .collect::<Result<_, _>>()?;
    let mut links = sql.prepare("SELECT block FROM query_blocks WHERE query = ? ORDER BY position")?;
    let mut records = Vec::new();
    for (digest, level, parent, sighting) in rows {
        let pieces: Option<Vec<Block>> = links
            .query_map([digest], |row| Ok(blocks.get(&row.get::<_, Digest>(0)?).cloned()))?
            .collect::<Result<_, _>>()?;
        match (pieces.as_deref(), serde_json::from_str(&sighting)) {
            (Some([witness, blocks @ ..]), Ok(sighting)) => {
                let (witness, blocks, parent) = (witness.clone(), blocks.to_vec(), InputId(parent));
                records.push(QueryRecord { digest, blocks, witness, parent, sighting, level });
            }
            _ => remove(sql, &digest)?,
        }
    }
    Ok(records)
}

fn answers(sql: &Connection) -> rusqlite::Result<Vec<(Digest, QueryAnswer)>> {
    let answer = |row: &rusqlite::Row| {
        let (digest, verdict, patch): (Digest, String, Option<Vec<u8>>) = row.try_into()?;
        Ok((digest, QueryAnswer { verdict: QueryVerdict::named(&verdict), patch: patch.as_deref().map(patch_of) }))
    };
    sql.prepare("SELECT digest, verdict, patch FROM answers ORDER BY turn")?.query_map([], answer)?.collect()
}

/// Five bytes for each change: the little-endian variable, and its value.
fn patch_bytes(patch: &[(u32, u8)]) -> Vec<u8> {
    patch.iter().flat_map(|&(var, value)| var.to_le_bytes().into_iter().chain([value])).collect()
}

fn patch_of(bytes: &[u8]) -> Vec<(u32, u8)> {
    bytes.as_chunks().0.iter().map(|&[a, b, c, d, value]| (u32::from_le_bytes([a, b, c, d]), value)).collect()
}
