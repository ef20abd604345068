//! What `report` writes, as a browser, genhtml and a reader of SARIF see it.

use super::{Gates, fuzz};
use crate::support::{Scratch, program_source};
use serde_json::Value;
use std::{fs, os::unix::fs::MetadataExt};

const HOSTILE_NAME: &str = "<u id=acted>\"a&b'\u{1b}[2J {0}[x](y).c";

/// A campaign with a finding and a blocker, on a program that is full of markup and escapes.
fn hostile_campaign() -> Scratch {
    let scratch = Scratch::default();
    let source = fs::read_to_string(program_source("why/hostile.c")).unwrap();
    scratch.write(HOSTILE_NAME, source.replace("ESCAPE", "\u{1b}\u{202e}"));
    scratch.unmaze(&["cc", "-O1", "-w", "-fsanitize=fuzzer", HOSTILE_NAME, "-o", "<s id=acted>"]).expect_status(0);
    scratch.write("seeds/good", "a");
    scratch.write("seeds/bad", "<q id=acted> and a tail that does not matter");
    fuzz(&scratch, "./<s id=acted>", 1);
    scratch
}

/// The document that Chromium makes of a file, as markup.
fn in_browser(scratch: &Scratch, name: &str) -> String {
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                 --disable-component-update --disable-sync --user-data-dir=browser --dump-dom";
    let is_root = fs::metadata(scratch.path(name)).unwrap().uid() == 0;
    let address = format!("file://{}", scratch.path(name).display());
    let words = flags.split(' ').chain(is_root.then_some("--no-sandbox")).chain([address.as_str()]);
    scratch.run("chromium", &words.collect::<Vec<_>>()).expect_status(0).stdout
}

#[test]
fn hostile_text_stays_text() {
    let scratch = hostile_campaign();
    let printed = scratch.unmaze(&["why", "out"]).expect_status(0).stdout;
    assert!(!printed.contains(['\u{1b}', '\u{202e}']) && printed.matches("\\u{1b}").count() == 2, "{printed}");

    scratch.unmaze(&["report", "out", "--time", "5m"]).expect_status(0);
    let document = in_browser(&scratch, "unmaze-report.html");
    for tag in ["script", "img", "b id", "i id", "u id", "s id", "q id"] {
        assert!(!document.contains(&format!("<{tag}")), "<{tag}> is an element in {document}");
    }
    for tag in ["script", "img", "b id", "i id", "u id", "s id"] {
        assert!(document.contains(&format!("&lt;{tag}")), "<{tag}> is not shown in {document}");
    }
    assert!(!document.contains(['\u{1b}', '\u{202e}']));
    for part in [
        "SIGABRT in",
        "1 byte, shrunk from 44",
        "unmaze replay",
        "<svg",
        "class=\"ran\"",
        "class=\"unrun\"",
        "blocker 1: does not depend",
    ] {
        assert!(document.contains(part), "no `{part}` in {document}");
    }
    for link in document.split("href=\"#").skip(1) {
        let target = format!("id=\"{}\"", link.split('"').next().unwrap());
        assert!(document.contains(&target), "nothing has {target}");
    }
}

#[test]
fn sarif_has_each_finding_at_an_address_that_is_a_uri() {
    let scratch = hostile_campaign();
    assert_eq!(
        scratch.unmaze(&["report", "out", "-o", "a.sarif", "--json"]).expect_status(0).json()["format"],
        "sarif"
    );
    let log: Value = serde_json::from_slice(&fs::read(scratch.path("a.sarif")).unwrap()).unwrap();
    let (run, result) = (&log["runs"][0], &log["runs"][0]["results"][0]);
    assert_eq!(log["version"], "2.1.0");
    assert_eq!([&result["ruleId"], &run["tool"]["driver"]["rules"][0]["id"]], ["crash/SIGABRT"; 2]);
    let location = &result["locations"][0]["physicalLocation"];
    assert_eq!(
        location["artifactLocation"]["uri"],
        "%3Cu%20id%3Dacted%3E%22a%26b%27%1B%5B2J%20%7B0%7D%5Bx%5D%28y%29.c"
    );
    assert_eq!(location["region"]["startLine"], 14);
    assert!(result["message"]["text"].as_str().unwrap().contains(r"{{0}}\[x\](y)"), "{result:#}");

    scratch.unmaze(&["report", "out", "-o", "out/unmaze/campaign.db"]).expect_refusal(&["only the campaign writes"]);
    scratch.unmaze(&["report", "out", "-o", "absent/a.html"]).expect_refusal(&["cannot write absent/a.html"]);
    scratch.unmaze(&["report", "out", "--format", "lcov"]).expect_refusal(&["lcov's tools need"]);
}

#[test]
fn genhtml_reads_the_tracefile() {
    let gates = Gates::new("-O1");
    gates.scratch.unmaze(&["report", "out", "--format", "lcov"]).expect_status(0);
    let tracefile = fs::read_to_string(gates.scratch.path("unmaze-report.info")).unwrap();
    let (covered, open) = (format!("DA:{},1", gates.line("option")), format!("DA:{},0", gates.line("solvable")));
    for record in [&covered, &open, "FNDA:0,explain", "FNDA:1,inlined"] {
        assert!(tracefile.lines().any(|line| line == record), "no {record} in {tracefile}");
    }
    let lines = gates.scratch.unmaze(&["why", "out", "--top", "1", "--json"]).json()["coverage"]["lines"].take();
    let made =
        gates.scratch.run("genhtml", &["--branch-coverage", "-o", "html", "unmaze-report.info"]).expect_status(0);
    assert!(made.stdout.contains(&format!("({} of {} lines)", lines["covered"], lines["total"])), "{made}");
}
