//! Bad input gets one message that names the cause and the cure, and odd input just works.

use super::{Subject, Way};
use crate::support::{Finished, Scratch, program_source};
use std::{ffi::OsStr, fs, os::unix, os::unix::ffi::OsStrExt};

#[test]
fn a_program_that_is_missing_or_not_instrumented() {
    let scratch = Scratch::default();
    scratch.unmaze(&["fuzz", "-o", "out", "--", "./absent"]).expect_refusal(&["no program", "./absent"]);
    let plain = scratch.build_plain(&program_source("campaign/paths.c"), &[]);
    for command in [&["fuzz", "-o", "out"][..], &["minimize", "-i", ".", "-o", "out"]] {
        scratch.unmaze(&[command, &["--", &plain]].concat()).expect_refusal(&["was not built with `unmaze cc`"]);
    }
    assert!(!scratch.path("out").exists());
}

#[test]
fn a_program_that_never_reads_its_input() {
    let scratch = Scratch::default();
    let fuzz = |name: &str, body: &str, arguments: &[&str]| {
        scratch.write(name, format!("#include <stdio.h>\n#include <unistd.h>\nint main(int n, char **a) {{ {body} }}"));
        let program = scratch.build(name, &[]);
        scratch.unmaze(&[&["fuzz", "-o", &format!("{name}.out"), "--runs", "50", "--", &program], arguments].concat())
    };
    let opens = "return n < 2 || getc(fopen(a[1], \"r\"));";
    fuzz("opens.c", opens, &[]).expect_refusal(&["never reads its standard input", "put @@"]);
    fuzz("careless.c", "return getc(fopen(a[1], \"r\"));", &[]).expect_refusal(&["put @@"]);
    fuzz("pipe.c", "return getchar();", &["@@"]).expect_refusal(&["never opens the file", "leave @@ out"]);
    fuzz("quiet.c", "return getchar();", &[]).expect_status(0);
    // A raw system call is hidden from the trace, but coverage shows that the input arrives.
    let raw = "long got; char c; __asm__ volatile(\"syscall\" : \"=a\"(got) : \"a\"(0), \"D\"(0), \"S\"(&c), \"d\"(1) : \
               \"rcx\", \"r11\", \"memory\"); if (got) puts(\"\");";
    fuzz("raw.c", raw, &[]).expect_status(0);
}

#[test]
fn bad_seeds_dictionaries_and_flags_leave_no_folder() {
    let subject = Subject::new("paths", Way::Harness, &[]);
    subject.scratch.write("words", "\u{feff}\"good\"\r\n\r\nbad\r\n");
    subject.fuzz("-i absent").expect_refusal(&["the seeds absent do not exist", "leave it out"]);
    subject.fuzz("-x absent").expect_refusal(&["the dictionary absent does not exist"]);
    subject.fuzz("-x words").expect_refusal(&["words, line 3: expected"]);
    subject.fuzz("--without luck").expect_refusal(&["no technique `luck`", "mutate"]);
    subject.fuzz("--max-len 1G").expect_refusal(&["--max-len can be at most"]);
    assert!(!subject.scratch.path("out").exists());
}

#[test]
fn an_output_folder_that_cannot_be_ours() {
    let subject = Subject::new("paths", Way::Harness, &[]);
    let fuzz_into = |out: &str| Finished::of(&mut subject.command(&format!("fuzz --runs 10 -o {out}")));
    subject.scratch.write("other/notes", "mine");
    // Root may write to any folder, but nobody may write below a file.
    fuzz_into("other/notes/out").expect_refusal(&["cannot write to other/notes/out", "a folder that you may write to"]);
    fuzz_into("other").expect_refusal(&["other holds something other than a campaign", "new or empty"]);
    subject.scratch.unmaze(&["status", "other"]).expect_refusal(&["holds no campaign"]);
    assert_eq!(fs::read_dir(subject.scratch.path("other")).unwrap().count(), 1);

    let _running = subject.start("");
    fuzz_into("out").expect_refusal(&["out is in use by another campaign"]);
    assert_eq!(subject.scratch.unmaze(&["status", "--json", "out"]).expect_status(0).json()["running"], true);
}

#[test]
fn odd_seeds_work_and_a_huge_one_is_skipped() {
    let subject = Subject::new("paths", Way::File, &[]);
    let scratch = &subject.scratch;
    for (name, content) in
        [("empty", ""), ("deep/er/one", "a"), ("-x y\n$(z)'\x1b", "b"), (".hidden", "c"), (".git/HEAD", "f")]
    {
        scratch.write(&format!("seeds/{name}"), content);
    }
    fs::write(scratch.path("seeds").join(OsStr::from_bytes(b"\xff\xfe")), "d").unwrap();
    scratch.write("lone", "e");
    scratch.write("seeds/huge", vec![b'f'; (1 << 20) + 1]);
    unix::fs::symlink("..", scratch.path("seeds/deep/loop")).unwrap();
    unix::fs::symlink("nowhere", scratch.path("seeds/dangling")).unwrap();
    scratch.run("mkfifo", &["seeds/pipe"]).expect_status(0);

    let run = subject.fuzz("-i seeds -i lone --runs 0").expect_status(0);
    let mut queue = subject.contents("queue");
    queue.sort();
    assert_eq!(queue, ["", "a", "b", "c", "d", "e"].map(Vec::from));
    for warning in ["seeds/huge: it is over the limit of 1048576 bytes; --max-len", "seeds/dangling", "seeds/pipe"] {
        assert!(run.stderr.contains(&format!("warning: skipped {warning}")), "{run}");
    }
}

#[test]
fn a_folder_with_no_seed_is_a_start_from_nothing() {
    let subject = Subject::new("paths", Way::Harness, &[]);
    fs::create_dir(subject.scratch.path("seeds")).unwrap();
    let run = subject.fuzz("-i seeds --runs 500").expect_status(0);
    assert!(run.stderr.contains("no file among the seeds") && run.json()["corpus"].as_u64().unwrap() > 2, "{run}");
}
