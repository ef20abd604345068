//! The names of inputs, plans and edges, which are the same in every start and in every process.

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use std::fmt;
use unmaze_case::{Case, side_file};
use unmaze_store::StableEdge;

/// A SHA-256.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct Digest([u8; 32]);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    /// Of its bytes, after the text of its side file if it has one.
    pub fn of_case(case: &Case) -> Self {
        let heading = if case.invocation.is_plain() { String::new() } else { side_file::text(&case.invocation) };
        Self(Sha256::new_with_prefix(heading).chain_update(&case.bytes).finalize().into())
    }

    pub fn seed(self) -> u64 {
        self.0[..8].iter().fold(0, |seed, &byte| seed << 8 | u64::from(byte))
    }
}

/// None unless all of `text` is pairs of hexadecimal digits.
pub(crate) fn from_hex(text: &str) -> Option<Vec<u8>> {
    let digit = |byte: u8| char::from(byte).to_digit(16);
    text.as_bytes().chunks(2).map(|pair| Some((digit(pair[0])? << 4 | digit(*pair.get(1)?)?) as u8)).collect()
}

pub(crate) fn to_hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}

impl fmt::Display for Digest {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(&to_hex(&self.0))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{self:.12}")
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        digest.to_string()
    }
}

impl TryFrom<String> for Digest {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        from_hex(&text).and_then(|bytes| bytes.try_into().ok()).map(Self).ok_or("a SHA-256 is 64 hexadecimal digits")
    }
}

/// A function's entry, written as its stable id, or a side of a site, written `ID.SIDE`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct EdgeName {
    pub site: u64,
    pub side: Option<u32>,
}

impl From<StableEdge> for EdgeName {
    fn from(StableEdge { site, side }: StableEdge) -> Self {
        Self { site, side }
    }
}

impl fmt::Display for EdgeName {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:016x}", self.site)?;
        self.side.map_or(Ok(()), |side| write!(out, ".{side}"))
    }
}

impl From<EdgeName> for String {
    fn from(name: EdgeName) -> Self {
        name.to_string()
    }
}

impl TryFrom<String> for EdgeName {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let (site, side) = text.split_once('.').map_or((text.as_str(), None), |(site, side)| (site, Some(side)));
        let read = || {
            let site = u64::from_be_bytes(from_hex(site)?.try_into().ok()?);
            Some(Self { site, side: side.map(str::parse).transpose().ok()? })
        };
        read().ok_or("a site is 16 hexadecimal digits, and then perhaps a dot and a side")
    }
}
