//! Modules as bytes: what the plugin hands to the host, and what the host caches.

use crate::Module;
use std::fmt;

const MAGIC: &[u8; 8] = b"unmazeIR";
/// Of the bytes, and of the text form.
pub const FORMAT_VERSION: u32 = 1;

/// The environment variables by which the host has the plugin lower, and not instrument.
pub mod variable {
    /// The file to write the encoded modules to. Clang ends after that.
    pub const LOWER_TO: &str = "__UNMAZE_LOWER_TO";
    /// A file of bitcode units, each behind its length as eight bytes, to lower in place of clang's own module.
    pub const LOWER_FROM: &str = "__UNMAZE_LOWER_FROM";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecodeError {
    OtherVersion(u32),
    Damaged,
}

impl fmt::Display for DecodeError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::OtherVersion(found) => write!(out, "the lowered program has format {found}, not {FORMAT_VERSION}"),
            Self::Damaged => write!(out, "the lowered program is damaged"),
        }
    }
}

impl std::error::Error for DecodeError {}

pub fn encode(modules: &[Module]) -> Vec<u8> {
    let header = [&MAGIC[..], &FORMAT_VERSION.to_le_bytes()].concat();
    postcard::to_extend(modules, header).expect("every sequence of a module knows its length")
}

/// The modules are not verified.
pub fn decode(bytes: &[u8]) -> Result<Vec<Module>, DecodeError> {
    let (version, body) = bytes.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk).ok_or(DecodeError::Damaged)?;
    match (u32::from_le_bytes(*version), body) {
        (FORMAT_VERSION, body) => match postcard::take_from_bytes(body) {
            Ok((modules, [])) => Ok(modules),
            _ => Err(DecodeError::Damaged),
        },
        (other, _) => Err(DecodeError::OtherVersion(other)),
    }
}
