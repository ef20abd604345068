//! The options, the dictionary and the archive of seeds beside a harness.

use super::{fuzz, harness, unmaze};
use crate::support::Scratch;
use std::fs;

fn zip(scratch: &Scratch, members: &[&str]) -> Vec<u8> {
    _ = fs::remove_file(scratch.path("h_seed_corpus.zip"));
    scratch.run("zip", &[&["-qr", "h_seed_corpus.zip"], members].concat()).expect_status(0);
    fs::read(scratch.path("h_seed_corpus.zip")).unwrap()
}

#[test]
fn all_three_are_used_and_a_flag_wins() {
    let scratch = Scratch::default();
    // Neither a comparison nor a string of the program gives the word away.
    let body = "uint32_t hash = 0; for (size_t at = 0; at < size && at < 6; at++) hash = hash * 31 + data[at];
                if (size > 40) sink = 1;\nif (hash == 3388690096u) abort();";
    harness(&scratch, "h", body, &[]);
    scratch.write("seeds/deep/long", "x".repeat(500));
    zip(&scratch, &["seeds"]);
    scratch.write("h.dict", "\"secret\"\n");
    scratch.write(
        "h.options",
        "# Ours\r\n[libfuzzer]\r\n  max_len=32 \r\ntimeout = 3\r\nrss_limit_mb = 100\r\nclose_fd_mask = 3\r\n",
    );
    let run = fuzz(&scratch, "-o out --runs 50000 --stop-on-crash --without concolic,compare -- ./h").expect_status(1);
    assert!(run.stderr.contains("using h.options, h.dict, h_seed_corpus.zip"), "{run}");
    assert!(run.stderr.contains("ignored: libfuzzer.close_fd_mask"), "{run}");
    assert!(run.json()["timeout_millis"] == 3000 && run.json()["memory_bytes"] == 100 << 20, "{run}");
    assert_eq!(fs::read(&scratch.files("out/unmaze/queue")[0]).unwrap(), [b'x'; 32]);

    let status = fuzz(&scratch, "-o flags --runs 0 --max-len 1K --memory 2G -- ./h").expect_status(0).json();
    assert!(
        status["memory_bytes"] == 2u64 << 30 && fs::read(&scratch.files("flags/unmaze/queue")[0]).unwrap().len() == 500
    );
    scratch.write("h.options", "[libfuzzer]\n\nmax_len = many\n");
    fuzz(&scratch, "-o bad --runs 0 -- ./h").expect_refusal(&["h.options, line 3", "whole number"]);
}

#[test]
fn a_sanitizers_options_hold_in_every_command() {
    let scratch = Scratch::default();
    harness(&scratch, "h", "if (!strstr(getenv(\"UBSAN_OPTIONS\"), \"verbosity=0\")) abort();", &[]);
    scratch.write("input", "x");
    unmaze(&scratch, "replay input -- ./h").expect_status(1);
    scratch.write("h.options", "[ubsan]\nverbosity = 0\n");
    unmaze(&scratch, "replay input -- ./h").expect_status(0);
}

#[test]
fn a_hostile_archive_is_refused_and_writes_nothing() {
    let scratch = Scratch::default();
    harness(&scratch, "h", "sink = size;", &[]);
    scratch.write("xx/evil", vec![0; 100_000]);
    let honest = zip(&scratch, &["-D", "xx"]);
    let replaced = |old: &[u8], new: &[u8]| {
        let mut bytes = honest.clone();
        let places = (0..honest.len()).filter(|&at| honest[at..].starts_with(old));
        places.for_each(|at| bytes[at..][..new.len()].copy_from_slice(new));
        bytes
    };
    let size = |stated: u32| replaced(&100_000u32.to_le_bytes(), &stated.to_le_bytes());
    for (archive, phrase) in [
        (replaced(b"xx/evil", b"../evil"), "\"../evil\" leads out"),
        (replaced(b"xx/evil", b"..\\evil"), "leads out"),
        (replaced(b"xx/evil", b"/x/evil"), "leads out"),
        (size((1 << 30) + 1), "more than 1 GiB"),
        (honest[..honest.len() / 2].to_vec(), "no whole zip"),
    ] {
        scratch.write("h_seed_corpus.zip", archive);
        fuzz(&scratch, "-o deep/out --runs 0 -- ./h").expect_refusal(&["h_seed_corpus.zip are refused", phrase]);
        assert!(!scratch.path("deep").exists() && !scratch.path("evil").exists());
    }
    scratch.write("h_seed_corpus.zip", size(10));
    fuzz(&scratch, "-o out --runs 0 -- ./h").expect_refusal(&["does not unpack to the size"]);
    assert!(scratch.files("out/unmaze/queue").is_empty());
}

#[test]
fn the_limits_hold_outside_a_campaign_too() {
    let scratch = Scratch::default();
    let body = "static char *volatile block; memset(block = malloc(80 << 20), 1, 80 << 20); usleep(size * 100000);";
    harness(&scratch, "h", body, &[]);
    scratch.write("quick", "x");
    scratch.write("h.options", "[libfuzzer]\nrss_limit_mb = 40\n");
    assert!(unmaze(&scratch, "replay quick -- ./h").expect_status(1).stdout.contains("oom"));
    unmaze(&scratch, "replay --memory 1G quick -- ./h").expect_status(0);
    scratch.write("corpus/slow", [b'x'; 22]);
    scratch.write("h.options", "[libfuzzer]\ntimeout = 60\n");
    assert_eq!(unmaze(&scratch, "minimize --json -i corpus -o kept -- ./h").expect_status(0).json()["added"], 1);
}
