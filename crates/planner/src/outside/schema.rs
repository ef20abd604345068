//! The shape of a reply, for the servers that can hold a model to one. Admission does not rely on it.

use crate::{
    advice::Briefing,
    plan::{Method, Mode, Profile},
};
use serde_json::{Value, json};

const MOST_ITEMS: u32 = 4;
const LONGEST_TEXT: u32 = 200;

pub(super) fn of_reply(briefing: &Briefing) -> Value {
    let object = |properties: Value, required: &[&str]| json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false });
    let list = |items: &Value| json!({ "type": "array", "items": items, "maxItems": MOST_ITEMS });
    let (text, number) = (json!({ "type": "string", "maxLength": LONGEST_TEXT }), json!({ "type": "integer" }));
    let sites: Vec<_> = briefing.targets.iter().map(|it| it.offer.target.site).collect();
    let plan = json!({
        "target": object(json!({ "site": { "enum": sites } }), &["site"]),
        "mode": { "enum": Mode::ALL },
        "profile": { "enum": Profile::ALL },
        "seconds": { "type": "integer", "minimum": 1, "maximum": briefing.limits.seconds },
        "witness": text, "release": text, "rationale": text, "arguments": list(&text),
        "environment": { "type": "object", "additionalProperties": text },
        "symbolic": object(json!({ "input": number, "arguments": list(&number) }), &[]),
        "trace": object(json!({ "focus": list(&list(&number)), "method": { "enum": Method::ALL } }), &[]),
    });
    let plans = list(&object(plan, &["target", "mode", "profile", "seconds"]));
    let gifts = list(&json!({ "anyOf": [text, object(json!({ "hex": text }), &["hex"])] }));
    object(json!({ "plans": plans, "tokens": gifts, "inputs": gifts }), &["plans"])
}
