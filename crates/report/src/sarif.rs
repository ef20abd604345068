//! The findings of one or more campaigns as a SARIF 2.1.0 log.

use crate::{headline, replay_command};
use serde_json::{Value, json};
use std::{collections::BTreeSet, fmt::Write, path::Path};
use unmaze_store::{Finding, FindingState, StackFrame, Status};

const SCHEMA: &str = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const ROOT: &str = "SRCROOT";

/// Fixed findings are left out. Files under `root`, which is absolute, get relative addresses.
pub fn sarif(campaigns: &[Status], root: &Path) -> Value {
    let all = || campaigns.iter().flat_map(|status| status.findings.iter().map(move |finding| (finding, status)));
    let findings = || all().filter(|(finding, _)| finding.state != FindingState::Fixed);
    let rules: Vec<String> =
        findings().map(|(finding, _)| rule_id(finding)).collect::<BTreeSet<_>>().into_iter().collect();
    let result = |(finding, status): (&Finding, &Status)| {
        let place = finding.stack.iter().find(|frame| frame.in_project && frame.line > 0);
        let input = json!({ "physicalLocation": { "artifactLocation": artifact(&finding.input, root) } });
        let is_certain = finding.state.repeats() && !finding.is_hang();
        let replay = replay_command(finding, &status.session);
        let mut result = json!({
            "ruleId": rule_id(finding),
            "ruleIndex": rules.binary_search(&rule_id(finding)).unwrap_or_default(),
            "level": if is_certain { "error" } else { "warning" },
            "message": message(&format!("{}. Replay it with: {replay}", headline(finding))),
            "locations": [place.map_or(input, |frame| location(frame, root))],
            "attachments": [{ "description": message("The input"), "artifactLocation": artifact(&finding.input, root) }],
            "partialFingerprints": { "unmazeFinding/v1": finding.id },
            "properties": { "state": finding.state.name(), "replay": replay, "output": finding.output },
        });
        if let Some(excuse) = finding.evidence.excused {
            result["level"] = "note".into();
            result["suppressions"] = json!([{ "kind": "external", "justification": excuse.phrase() }]);
        }
        if !finding.stack.is_empty() {
            let frames: Vec<Value> = finding.stack.iter().map(|it| json!({ "location": location(it, root) })).collect();
            result["stacks"] = json!([{ "frames": frames }]);
        }
        result
    };
    let rule = |id: &String| json!({ "id": id, "shortDescription": message(&id.replace('/', ": ")) });
    let root_uri = format!("file://{}/", encoded(root.to_string_lossy().trim_end_matches('/')));
    json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": "unmaze",
                "semanticVersion": env!("CARGO_PKG_VERSION"),
                "rules": rules.iter().map(rule).collect::<Vec<_>>(),
            } },
            "originalUriBaseIds": { ROOT: { "uri": root_uri } },
            "results": findings().map(result).collect::<Vec<_>>(),
        }],
    })
}

/// `crash/SIGSEGV`, `timeout`.
fn rule_id(finding: &Finding) -> String {
    let is_name = |text: &str| !text.is_empty() && text.chars().all(|it| it.is_ascii_alphanumeric() || it == '-');
    if is_name(&finding.summary) { format!("{}/{}", finding.kind, finding.summary) } else { finding.kind.clone() }
}

/// In a message, braces mark placeholders and brackets mark links.
fn message(text: &str) -> Value {
    let escapes = [("\\", "\\\\"), ("[", "\\["), ("]", "\\]"), ("{", "{{"), ("}", "}}")];
    json!({ "text": escapes.iter().fold(text.to_owned(), |text, (plain, escaped)| text.replace(plain, escaped)) })
}

fn location(frame: &StackFrame, root: &Path) -> Value {
    let mut location = json!({ "logicalLocations": [{ "fullyQualifiedName": frame.function, "kind": "function" }] });
    if frame.line > 0 {
        let mut region = json!({ "startLine": frame.line });
        if frame.column > 0 {
            region["startColumn"] = frame.column.into();
        }
        location["physicalLocation"] = json!({ "artifactLocation": artifact(&frame.file, root), "region": region });
    }
    location
}

fn artifact(file: &str, root: &Path) -> Value {
    match Path::new(file).strip_prefix(root) {
        Err(_) if file.starts_with('/') => json!({ "uri": format!("file://{}", encoded(file)) }),
        relative => {
            let relative = relative.map_or(file.into(), Path::to_string_lossy);
            json!({ "uri": encoded(&relative), "uriBaseId": ROOT })
        }
    }
}

/// A path as part of a URI.
fn encoded(path: &str) -> String {
    let mut uri = String::new();
    for byte in path.bytes() {
        if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
            uri.push(byte.into());
        } else {
            _ = write!(uri, "%{byte:02X}");
        }
    }
    uri
}
