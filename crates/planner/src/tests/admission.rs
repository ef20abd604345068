//! Each rejection, fingerprints, and replies of any shape.

use super::*;
use crate::{
    admission::{Flaw, admit},
    advice::Advice,
};
use proptest::prelude::*;

fn flaw_under(frontier: &Frontier, text: &str) -> Option<Flaw> {
    read(text).and_then(|plan| admit(plan, frontier, &corpus())).err().map(|rejection| rejection.flaw)
}

fn guided(changes: Value) -> Value {
    let mut fields = json!({ "mode": "witness-guided", "witness": Digest::of("one") });
    fields.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    fields
}

#[test]
fn each_flaw_is_rejected_as_what_it_is() {
    let cases = [
        (None, json!({})),
        (None, json!({ "target": { "site": PARSE, "function": "parse", "file": "a.c", "line": 7 } })),
        (None, json!({ "arguments": ["-v", "; rm x"], "environment": { "TZ": "UTC" }, "seconds": 600 })),
        (None, guided(json!({ "profile": "explore", "release": "main", "search": "depth-first" }))),
        (None, guided(json!({ "profile": "concolic", "trace": { "focus": [[0, 4]], "method": "smt" } }))),
        (Some(Flaw::UnknownField), json!({ "command": "true" })),
        (Some(Flaw::UnknownField), json!({ "symbolic": { "files": 2 } })),
        (Some(Flaw::Malformed), json!({ "profile": "shell" })),
        (Some(Flaw::Malformed), json!({ "search": "mixed" })),
        (Some(Flaw::Malformed), json!({ "symbolic": { "input": 0 } })),
        (Some(Flaw::Malformed), guided(json!({ "profile": "concolic", "trace": { "focus": [[4, 4]] } }))),
        (Some(Flaw::Budget), json!({ "seconds": 1.5 })),
        (Some(Flaw::Budget), json!({ "seconds": "5" })),
        (Some(Flaw::Budget), json!({ "seconds": true })),
        (Some(Flaw::Budget), json!({ "seconds": -1 })),
        (Some(Flaw::Budget), json!({ "seconds": 0 })),
        (Some(Flaw::Budget), json!({ "seconds": 601 })),
        (Some(Flaw::Budget), json!({ "seconds": 1u64 << 32 })),
        (Some(Flaw::Budget), json!({ "memory_mib": 2049 })),
        (Some(Flaw::Budget), json!({ "memory_mib": 1 })),
        (Some(Flaw::Budget), json!({ "symbolic": { "input": 4097 } })),
        (Some(Flaw::Budget), json!({ "symbolic": { "arguments": [0] } })),
        (Some(Flaw::TargetNotOpen), json!({ "target": { "site": MAIN } })),
        (Some(Flaw::TargetNotOpen), json!({ "target": { "site": PARSE, "line": 8 } })),
        (Some(Flaw::Mode), guided(json!({ "target": { "site": SIDE } }))),
        (Some(Flaw::Mode), json!({ "witness": Digest::of("one") })),
        (Some(Flaw::Mode), json!({ "profile": "concolic", "trace": {} })),
        (Some(Flaw::Witness), json!({ "mode": "witness-guided" })),
        (Some(Flaw::Witness), guided(json!({ "witness": Digest::of("other") }))),
        (Some(Flaw::Witness), guided(json!({ "release": "parse" }))),
        (Some(Flaw::Witness), guided(json!({ "symbolic": { "input": 99 } }))),
        (Some(Flaw::Environment), json!({ "environment": { "HOME": "/" } })),
        (Some(Flaw::Environment), json!({ "environment": { "LD_PRELOAD": "x" } })),
        (Some(Flaw::Arguments), json!({ "arguments": ["a\0b"] })),
        (Some(Flaw::Arguments), json!({ "arguments": vec!["-v"; 65] })),
    ];
    for (flaw, changes) in cases {
        assert_eq!(flaw_under(&frontier(), &proposal(changes.clone()).to_string()), flaw, "{changes}");
    }
    for repeated in [r#"{"seconds":1,"#, r#"{"environment":{"TZ":"a","TZ":"b"},"#] {
        let text = proposal(json!({})).to_string().replacen('{', repeated, 1);
        assert_eq!(flaw_under(&frontier(), &text), Some(Flaw::RepeatedKey));
    }
    let mut fixed = frontier();
    fixed.limits.arguments = false;
    for changes in [json!({ "arguments": ["-v"] }), json!({ "symbolic": { "arguments": [4] } })] {
        assert_eq!(flaw_under(&fixed, &proposal(changes).to_string()), Some(Flaw::Arguments));
    }
}

#[test]
fn a_target_that_was_covered_since_it_was_offered_is_not_open() {
    let mut coverage = corpus();
    coverage.add(PARSE);
    assert_eq!(admit(plan(json!({})), &frontier(), &coverage).unwrap_err().flaw, Flaw::TargetNotOpen);
}

#[test]
fn a_fingerprint_covers_just_what_affects_execution() {
    let of = |changes| admit(plan(changes), &frontier(), &corpus()).unwrap().0.fingerprint();
    let same =
        [json!({ "rationale": "why", "distance": 9 }), json!({ "memory_mib": 2048, "symbolic": { "input": 64 } })];
    assert_eq!(same.map(of), [of(json!({})); 2]);
    assert_eq!(of(guided(json!({ "release": "main" }))), of(guided(json!({}))));
    let different = [
        json!({}),
        json!({ "target": { "site": SIDE } }),
        json!({ "seconds": 6 }),
        json!({ "memory_mib": 512 }),
        json!({ "arguments": ["a", "b"] }),
        json!({ "arguments": ["a b"] }),
        json!({ "environment": { "TZ": "" } }),
        json!({ "symbolic": { "input": 65 } }),
        json!({ "symbolic": { "arguments": [4] } }),
        json!({ "profile": "explore" }),
        json!({ "profile": "explore", "search": "random-path" }),
        guided(json!({})),
        guided(json!({ "witness": Digest::of("two") })),
        guided(json!({ "profile": "explore" })),
        guided(json!({ "profile": "explore", "release": "main" })),
    ];
    let count = different.len();
    assert_eq!(std::collections::BTreeSet::from(different.map(of)).len(), count);
    let plan = plan(json!({}));
    assert_eq!(plan.id(3), Digest::of(format!("3:{}", plan.fingerprint())));
}

#[test]
fn one_bad_proposal_does_not_spoil_a_reply_but_a_bad_reply_is_refused_whole() {
    let reply = json!({
        "plans": [proposal(json!({})), 7], "tokens": ["key", { "hex": "00ff" }, { "hex": "0" }, ""],
        "inputs": vec!["x"; 257],
    });
    let advice = Advice::read(reply.to_string().as_bytes(), 16).unwrap();
    assert_eq!((advice.plans.len(), advice.inputs.len()), (1, 256));
    assert_eq!(advice.tokens, [b"key".to_vec(), vec![0, 255]]);
    let flaws: Vec<_> = advice.rejections.iter().map(|rejection| rejection.flaw).collect();
    assert_eq!(flaws, [Flaw::TooMany, Flaw::Malformed, Flaw::Malformed, Flaw::Budget]);
    for (reply, flaw) in [
        ("[]", Flaw::Malformed),
        (r#"{"plans":{}}"#, Flaw::Malformed),
        (&"[".repeat(100_000), Flaw::Malformed),
        (r#"{"run":[]}"#, Flaw::UnknownField),
        (r#"{"plans":[],"plans":[]}"#, Flaw::RepeatedKey),
    ] {
        assert_eq!(Advice::read(reply.as_bytes(), 16).unwrap_err().flaw, flaw);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

    #[test]
    fn what_is_admitted_of_a_changed_reply_is_admitted_again_as_the_same(at in 0..400usize, byte in 32..127u8) {
        let plan = proposal(guided(json!({ "profile": "explore", "arguments": ["-v"], "symbolic": { "input": 128 } })));
        let mut reply = json!({ "plans": [plan] }).to_string().into_bytes();
        let at = at % reply.len();
        reply[at] = byte;
        for plan in Advice::read(&reply, 16).unwrap_or_default().plans {
            if let Ok((plan, _)) = admit(plan, &frontier(), &corpus()) {
                let again = read(&serde_json::to_string(&plan).unwrap()).unwrap();
                prop_assert_eq!(admit(again, &frontier(), &corpus()).unwrap().0, plan);
            }
        }
    }
}
