//! The record from which an exploration goes on: a header, the BLAKE3 hash of the rest, and the rest in postcard's form.

use crate::{Settings, ledger::Root, tally::Tally};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use unmaze_executor::Code;

const MAGIC: &[u8] = b"unmaze explore checkpoint ";
/// The digit after the magic. It covers the blobs too.
const VERSION: u8 = b'1';

#[derive(Serialize, Deserialize)]
pub struct Checkpoint<'a> {
    pub identity: [u8; 32],
    /// Which file holds the blobs, and how much of it counts.
    pub generation: u32,
    pub length: u64,
    pub roots: Cow<'a, [Root]>,
    pub covered: Vec<u32>,
    pub tally: Cow<'a, Tally>,
}

pub enum Refusal {
    Damaged,
    LaterVersion,
}

/// A digest of all that decides which states there are, and what they hold.
pub fn identity(code: &Code, settings: &Settings) -> [u8; 32] {
    let options = &settings.options;
    let inputs = (
        options.arguments.get(1..),
        &options.symbolic_arguments,
        options.max_length,
        &options.witness,
        &code.entry,
        options.threads,
    );
    let all = (
        <[u8; 32]>::from(blake3::hash(settings.program.bytes())),
        inputs,
        code.release_blocks(),
        options.keeps_story,
        options.merges,
        settings.max_depth,
    );
    blake3::hash(&postcard::to_allocvec(&all).unwrap_or_default()).into()
}

impl Checkpoint<'_> {
    pub fn encode(&self) -> Vec<u8> {
        let body = postcard::to_allocvec(self).expect("all its fields can be encoded");
        [MAGIC, &[VERSION, b'\n'], blake3::hash(&body).as_bytes(), &body].concat()
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Refusal> {
        let rest = match bytes.strip_prefix(MAGIC) {
            Some([VERSION, b'\n', rest @ ..]) => rest,
            Some([version, b'\n', ..]) if (VERSION..=b'9').contains(version) => return Err(Refusal::LaterVersion),
            _ => return Err(Refusal::Damaged),
        };
        let (_, body) = rest
            .split_first_chunk::<32>()
            .filter(|(hash, body)| blake3::hash(body) == **hash)
            .ok_or(Refusal::Damaged)?;
        postcard::from_bytes(body).map_err(|_| Refusal::Damaged)
    }
}
