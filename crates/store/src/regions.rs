//! What is stored of a merged region that a campaign has switched off.

use serde::{Deserialize, Serialize};

/// A region whose solutions kept diverging.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct DeniedRegion {
    /// The stable id of its first site, in hexadecimal. The rest is only shown.
    pub site: String,
    pub function: String,
    pub file: String,
    /// 0 if it is unknown.
    pub line: u32,
}
