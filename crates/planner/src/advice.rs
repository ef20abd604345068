//! What an outside planner is told, and what is taken from its reply.

use crate::{
    admission::{self, Flaw, Rejection},
    frontier::{Limits, Offer},
    names::from_hex,
    plan::Plan,
    state::State,
    strict::Json,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(crate) const MAX_REPLY_BYTES: usize = 4 << 20;
const MAX_PLANS: usize = 32;
const MAX_GIFTS: usize = 256;
const MAX_TOKEN_BYTES: usize = 128;
const TOLD_PLANS: usize = 64;
const TOLD_REJECTIONS: usize = 16;

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Described {
    #[serde(flatten)]
    pub offer: Offer,
    /// Numbered lines around its gate.
    pub source: String,
    /// The start of its first witness.
    pub witness_hex: String,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Briefing {
    format: &'static str,
    version: u32,
    round: u32,
    command: Vec<String>,
    pub limits: Limits,
    pub targets: Vec<Described>,
    /// The latest plans and rejections, the oldest first.
    pub history: Vec<Value>,
    pub rejections: Vec<Value>,
}

impl Briefing {
    pub fn new(command: Vec<String>, limits: Limits, targets: Vec<Described>, state: &State) -> Self {
        let history = last(&state.plans, TOLD_PLANS).iter().map(|record| {
            let outcome = record.outcome.as_ref();
            json!({
                "plan": record.plan, "origin": record.origin, "new_edges": outcome.map(|outcome| outcome.gain()),
                "outcome": outcome.map_or("pending", |outcome| outcome.class.name()),
            })
        });
        let rejections = last(&state.rejections, TOLD_REJECTIONS).iter();
        let rejections = rejections.map(|it| json!({ "kind": it.flaw, "reason": it.reason })).collect();
        let (format, version, round) = ("unmaze briefing", 1, state.rounds + 1);
        Self { format, version, round, command, limits, targets, history: history.collect(), rejections }
    }

    /// Keeps the first targets, and as many of the latest plans and rejections.
    pub fn shorten_to(&mut self, count: usize) {
        self.targets.truncate(count);
        (self.history, self.rejections) = (last(&self.history, count).into(), last(&self.rejections, count).into());
    }

    pub fn text(&self) -> String {
        serde_json::to_string(self).expect("every key is a string")
    }
}

fn last<T>(items: &[T], count: usize) -> &[T] {
    &items[items.len().saturating_sub(count)..]
}

#[derive(Debug, Default)]
pub(crate) struct Advice {
    pub plans: Vec<Plan>,
    pub tokens: Vec<Vec<u8>>,
    pub inputs: Vec<Vec<u8>>,
    /// Of single proposals.
    pub rejections: Vec<Rejection>,
}

impl Advice {
    /// An error is of the whole reply, which is then asked for again.
    pub fn read(reply: &[u8], input_bytes: u32) -> Result<Self, Rejection> {
        let reply = reply.strip_prefix("\u{feff}".as_bytes()).unwrap_or(reply);
        let json =
            serde_json::from_slice(reply).map_err(|error| Flaw::Malformed.because(format!("not JSON: {error}")))?;
        let Json::Object(members) = json else { return Err(Flaw::Malformed.because("the reply is not an object")) };
        let (mut advice, mut seen) = (Self::default(), Vec::new());
        for (key, member) in members {
            let is_known = ["plans", "tokens", "inputs"].contains(&key.as_str());
            Flaw::UnknownField
                .unless(is_known, format!("a reply has `plans`, `tokens` and `inputs`, but no `{key}`"))?;
            Flaw::RepeatedKey.unless(!seen.contains(&key), format!("`{key}` is given twice"))?;
            let Json::List(items) = member else {
                return Err(Flaw::Malformed.because(format!("`{key}` is not a list")));
            };
            match key.as_str() {
                "plans" => advice.plans = advice.take(items, MAX_PLANS, admission::read_plan),
                "tokens" => advice.tokens = advice.take(items, MAX_GIFTS, |it| bytes_of(it, 1..=MAX_TOKEN_BYTES)),
                _ => advice.inputs = advice.take(items, MAX_GIFTS, |it| bytes_of(it, 0..=input_bytes as usize)),
            }
            seen.push(key);
        }
        Ok(advice)
    }

    fn take<T>(&mut self, items: Vec<Json>, most: usize, read: impl Fn(Json) -> Result<T, Rejection>) -> Vec<T> {
        let reason = format!("only the first {most} of a list of {} were read", items.len());
        self.rejections.extend(Flaw::TooMany.unless(items.len() <= most, reason).err());
        let read = items.into_iter().take(most).map(read);
        read.filter_map(|item| item.map_err(|rejection| self.rejections.push(rejection)).ok()).collect()
    }
}

/// A string stands for its UTF-8, and `{"hex": "00ff"}` for any bytes.
fn bytes_of(json: Json, lengths: std::ops::RangeInclusive<usize>) -> Result<Vec<u8>, Rejection> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Hex {
        hex: String,
    }
    let bytes = match json {
        Json::Scalar(Value::String(text)) => text.into_bytes(),
        other => from_hex(&admission::read::<Hex>(other, &[])?.hex)
            .ok_or_else(|| Flaw::Malformed.because("`hex` is not pairs of hexadecimal digits"))?,
    };
    let reason =
        format!("a token or input has {} bytes, and not {} to {}", bytes.len(), lengths.start(), lengths.end());
    Flaw::Budget.unless(lengths.contains(&bytes.len()), reason).map(|()| bytes)
}
