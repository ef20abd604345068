//! The object that `explore --json` prints.

use super::{Context, entry::GRAPH};
use serde_json::{Map, Value, json};
use unmaze_executor::Example;
use unmaze_explore::{Found, Outcome, PathRecord, Settings};

pub fn describe(outcome: &Outcome, settings: &Settings, context: &Context) -> Value {
    let (tally, counters) = (&outcome.tally, outcome.tally.counters);
    let inputs: Vec<_> = tally.sizes.iter().map(|(name, bytes)| json!({ "name": name, "max_bytes": bytes })).collect();
    let mut all = json!({
        "verdict": outcome.verdict().name(),
        "scope": {
            "inputs": inputs,
            "memory_model": settings.options.threads.model.name(),
            "checked": super::checked(context.abort_is_bug),
            "unreached_assertions": outcome.unreached_assertions,
        },
        "paths": counters.paths,
        "executions": counters.paths,
        "incomplete": super::reasons(outcome).collect::<Vec<_>>(),
        "bugs": tally.bugs.iter().map(|found| bug(outcome, found)).collect::<Vec<_>>(),
        "tests": tally.tests.end - tally.tests.start,
        "states": outcome.states,
        "edges": { "covered": outcome.edges.0, "total": outcome.edges.1 },
        "counters": {
            "faulted_paths": counters.faulted, "excluded_paths": counters.excluded, "cut_paths": counters.cut,
            "redundant_schedules": counters.redundant,
            "instructions": counters.instructions, "merged_states": counters.merged, "spilled_states": counters.spilled,
            "answered": counters.answered,
        },
        "solver": unmaze_campaign::solver_figures(&outcome.solver),
    });
    if let Some(start) = &context.entry {
        all["scope"]["entry"] = json!({ "function": start.plan.name, "bounds": start.plan.entry.bounds });
        for (index, found) in tally.bugs.iter().enumerate() {
            let (bug, test, upgrade) =
                (&mut all["bugs"][index], outcome.test_path(found.test), start.upgrades.get(&found.test));
            bug["under_constrained"] = upgrade.is_none().into();
            bug["assumes"] = json!(start.assumptions(&found.bug));
            bug["graph"] = test.with_extension(GRAPH).to_string_lossy().into();
            bug["harness"] = start.harness_path(&test).to_string_lossy().into();
            bug["whole_program"] = json!(upgrade.map(|finding| json!({ "id": finding.id, "input": finding.input })));
        }
    }
    if let Some(lending) = outcome.lending {
        all["cluster"] = json!(lending);
    }
    if settings.options.keeps_story {
        all["path_list"] = tally.records.iter().map(|record| path(outcome, record)).collect();
    }
    all
}

fn bug(outcome: &Outcome, Found { bug, test, confirmed_by }: &Found) -> Value {
    json!({
        "kind": bug.kind, "message": bug.message, "file": bug.place.file, "line": bug.place.line, "function": bug.place.function,
        "stack": bug.stack, "test": outcome.test_path(*test).to_string_lossy(), "example": example(&bug.example),
        "confirmed_by": confirmed_by, "under_constrained": false, "interleaving": bug.interleaving,
    })
}

fn path(outcome: &Outcome, record: &PathRecord) -> Value {
    let story = &record.story;
    let turn =
        |turn: &unmaze_executor::Turn| json!({ "file": turn.place.file, "line": turn.place.line, "side": turn.side });
    let output = |(stream, bytes): (&String, &Vec<u8>)| {
        (stream.clone(), json!({ "text": String::from_utf8_lossy(bytes), "hex": hex(bytes) }))
    };
    // A count can be far more than a JSON number holds.
    let count =
        |count: &String| count.parse::<u64>().ok().filter(|&count| count < 1 << 53).map_or(json!(count), Value::from);
    json!({
        "branches": story.turns.iter().map(turn).collect::<Vec<_>>(),
        "condition": story.conditions,
        "result": record.result,
        "status": story.status.as_ref().map(|(_, example)| example),
        "status_formula": story.status.as_ref().map(|(formula, _)| formula),
        "example": example(&record.example),
        "output": story.output.iter().map(output).collect::<Map<_, _>>(),
        "inputs": record.inputs.as_ref().map(count),
        "test": record.test.map(|test| outcome.test_path(test).to_string_lossy().into_owned()),
    })
}

fn example(example: &Example) -> Vec<Value> {
    let objects = unmaze_explore::ktest_of(example, &[]).objects;
    objects.iter().map(|(name, bytes)| json!({ "name": name, "hex": hex(bytes) })).collect()
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
