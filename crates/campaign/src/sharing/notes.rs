//! What the ranks of a campaign tell each other, as the bodies of the cluster's items.

use super::{Name, regions::Plan, vouching::Voucher};
use crate::{campaign::Campaign, corpus::Entry, supervisor::Message};
use serde::{Deserialize, Serialize};
use std::{ops::Range, time::SystemTime};
use unmaze_abi::control::Hit;
use unmaze_case::Invocation;
use unmaze_cluster::{Feature, Rank};
use unmaze_mutate::Layout;
use unmaze_program::EdgeIndex;
use unmaze_store::{
    Block, Digest, Evidence, Finding, FindingState, InputId, QueryAnswer, QueryChange, QueryRecord, StackFrame,
};

#[derive(Serialize, Deserialize)]
pub(super) enum Note {
    Input(Input),
    Finding(Box<Found>),
    Warning(String),
    /// The hits that an input was sent for, and that it did not show at the root.
    Missing(Vec<u32>),
    /// An input's shorter copy, and the focus in that.
    Trimmed(Name, Vec<u8>, usize),
    Layout(Name, Layout),
    Queries(Vec<Query>),
    Plan(Plan),
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Input {
    pub bytes: Vec<u8>,
    pub invocation: Vec<u8>,
    pub technique: String,
    pub parent: Option<Name>,
    pub focus: Option<usize>,
    pub home: Rank,
    /// What it was admitted for. Without any it goes to all ranks, whatever they have.
    pub hits: Vec<u32>,
    /// When it was sent, by the sender's clock, unless it was only loaded.
    pub sent_at: Option<f64>,
    /// Whether it is sent for reaching a target, which it may do by failing.
    pub is_witness: bool,
    pub voucher: Option<Voucher>,
}

/// A finding has no form that could be read back, since `--json` leaves some of it out.
#[derive(Serialize, Deserialize)]
pub(super) struct Found {
    id: String,
    kind: String,
    repeats: bool,
    summary: String,
    stack: Vec<StackFrame>,
    signal: Option<i32>,
    output: String,
    technique: String,
    signature: String,
    /// As JSON.
    evidence: String,
    earlier: Vec<Vec<u8>>,
    invocation: Vec<u8>,
    input: Vec<u8>,
}

/// A change to the queue of hard queries.
#[derive(Serialize, Deserialize)]
pub(super) enum Query {
    Queued { digest: Digest, pieces: Vec<Vec<u8>>, parent: Option<Name>, sighting: String, level: u32 },
    Raised(Digest, u32),
    Dropped(Digest),
    Answered(Digest, QueryAnswer),
}

/// Work on an input that one rank lends to another.
#[derive(Serialize, Deserialize)]
pub(super) enum Errand {
    Trace(Name, u32),
    Compare(Name),
    Focus { entry: Name, solution: Option<Vec<u8>>, bytes: Vec<Range<u32>>, is_long: bool },
}

pub(super) fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(value).unwrap_or_default()
}

pub(super) fn seconds_since_epoch() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}

/// Whether a feature stands for an edge itself. Others stand for one of its buckets, or for a text.
pub(super) fn is_edge(feature: Feature) -> bool {
    feature.name as u8 == 0
}

impl Note {
    /// What other ranks are told of a worker's message, if anything.
    pub fn of(message: &Message) -> Option<Self> {
        Some(match message {
            Message::Found(finding, input) => Self::Finding(Found::new(finding, input)?.into()),
            Message::Warning(text) => Self::Warning(text.clone()),
            Message::Reached(_, bytes, invocation) => {
                let (bytes, invocation) = (bytes.clone(), invocation.records().into());
                Self::Input(Input { bytes, invocation, is_witness: true, ..Input::default() })
            }
            _ => return None,
        })
    }

    pub fn is_lasting(&self) -> bool {
        matches!(self, Self::Input(_) | Self::Finding(_) | Self::Warning(_) | Self::Missing(_))
    }

    /// Those by which two ranks' notes of the same thing are known for one.
    pub fn features(&self, campaign: &Campaign) -> Vec<Feature> {
        let of_text = |text: &str| {
            let digest = blake3::hash(text.as_bytes());
            let [group, name] = [0, 1].map(|word| u32::from_le_bytes(digest.as_bytes().as_chunks().0[word]));
            vec![Feature { group, name: name | 0xff }]
        };
        // With its function's id, an edge is not taken for another where ranks have opened libraries in another order.
        let of_hit = |hit: Hit| {
            let function = campaign.program.edge(EdgeIndex(hit.edge())).map(|edge| edge.function.record().stable_id);
            let group = function.map_or(0, |id| (id ^ id >> 32) as u32);
            [0, hit.bucket()].map(|bucket| Feature { group, name: hit.edge() << 8 | u32::from(bucket) })
        };
        match self {
            Self::Input(input) => input.hits.iter().flat_map(|&hit| of_hit(Hit(hit))).collect(),
            Self::Finding(found) => of_text(&format!("{} {} {}", found.kind, found.repeats, found.signature)),
            Self::Warning(text) => of_text(text),
            _ => Vec::new(),
        }
    }
}

impl Input {
    pub fn of(entry: &Entry, home: Rank) -> Self {
        Self {
            bytes: entry.bytes.to_vec(),
            invocation: entry.invocation.records().into(),
            technique: entry.technique.name().into(),
            parent: entry.provenance.parent,
            focus: entry.focus,
            home,
            hits: entry.novelty.hits.iter().map(|hit| hit.0).collect(),
            sent_at: (!entry.provenance.is_loaded).then(seconds_since_epoch),
            is_witness: false,
            voucher: None,
        }
    }
}

impl Found {
    /// None for one that is fixed, which each rank finds out for itself.
    pub fn new(finding: &Finding, input: &[u8]) -> Option<Self> {
        let Finding { kind, state, summary, stack, signal, output, technique, signature, evidence, invocation, .. } =
            Some(finding).filter(|finding| finding.state != FindingState::Fixed)?.clone();
        Some(Self {
            id: finding.base_id().into(),
            kind,
            repeats: state.repeats(),
            summary,
            stack,
            signal,
            output,
            technique,
            signature,
            evidence: serde_json::to_string(&evidence).ok()?,
            earlier: evidence.earlier,
            invocation: invocation.records().into(),
            input: input.into(),
        })
    }

    /// The finding, as of `seconds`, and its input.
    pub fn unpack(self, seconds: f64) -> (Finding, Vec<u8>) {
        let Self { id, kind, summary, stack, signal, output, technique, signature, earlier, .. } = self;
        let finding = Finding {
            id,
            kind,
            state: if self.repeats { FindingState::Open } else { FindingState::Flaky },
            summary,
            invocation: Invocation::from_records(&self.invocation),
            stack,
            signal,
            output,
            // It becomes part of a file's name.
            technique: technique.replace(|it: char| !it.is_ascii_alphanumeric() && it != '-', "_"),
            seconds,
            evidence: Evidence { earlier, ..serde_json::from_str(&self.evidence).unwrap_or_default() },
            signature,
            ..Finding::default()
        };
        (finding, self.input)
    }
}

impl Query {
    pub fn new(change: QueryChange, name_of: impl Fn(InputId) -> Option<Name>) -> Self {
        match change {
            QueryChange::Queued(record) => Self::Queued {
                digest: record.digest,
                pieces: record.pieces().map(|block| block.bytes.to_vec()).collect(),
                parent: name_of(record.parent),
                sighting: serde_json::to_string(&record.sighting).unwrap_or_default(),
                level: record.level,
            },
            QueryChange::Raised(digest, level) => Self::Raised(digest, level),
            QueryChange::Dropped(digest) => Self::Dropped(digest),
            QueryChange::Answered(digest, answer) => Self::Answered(digest, answer),
        }
    }

    pub fn unpack(self, id_of: impl Fn(Name) -> Option<InputId>) -> Option<QueryChange> {
        Some(match self {
            Self::Queued { digest, pieces, parent, sighting, level } => {
                let mut pieces = pieces.iter().map(|bytes| Block::new(bytes));
                let (witness, sighting) = (pieces.next()?, serde_json::from_str(&sighting).ok()?);
                let parent = parent.and_then(id_of).unwrap_or_default();
                QueryChange::Queued(
                    QueryRecord { digest, blocks: pieces.collect(), witness, parent, sighting, level }.into(),
                )
            }
            Self::Raised(digest, level) => QueryChange::Raised(digest, level),
            Self::Dropped(digest) => QueryChange::Dropped(digest),
            Self::Answered(digest, answer) => QueryChange::Answered(digest, answer),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use unmaze_store::{Severity, Sighting};

    fn sent<T: Serialize + serde::de::DeserializeOwned>(value: T) -> T {
        postcard::from_bytes(&encode(&value)).unwrap()
    }

    #[test]
    fn a_finding_and_a_query_arrive_whole() {
        let evidence = Evidence {
            severity: Severity::High,
            earlier_inputs: 1,
            earlier: vec![b"first".into()],
            ..Evidence::default()
        };
        let finding = Finding {
            id: "ab".into(),
            state: FindingState::Flaky,
            stack: vec![StackFrame { line: 3, ..StackFrame::default() }],
            invocation: Invocation::from_records(b"\x03A=2\0"),
            signature: "f\n3".into(),
            evidence,
            ..Finding::default()
        };
        assert_eq!(sent(Found::new(&finding, b"input").unwrap()).unpack(0.0), (finding, b"input".into()));

        let (blocks, witness) = (vec![Block::new(b"one"), Block::new(b"two")], Block::new(b"input"));
        let sighting = Sighting { goal: 7, side: Some((1, 2)), ..Sighting::default() };
        let record = QueryRecord { digest: [1; 32], blocks, witness, parent: InputId(5), sighting, level: 2 };
        let change = QueryChange::Queued(record.into());
        let query = sent(Query::new(change.clone(), |id| Some(Name(id.0.into()))));
        assert_eq!(query.unpack(|name| Some(InputId(name.0 as u32))), Some(change));
    }
}
