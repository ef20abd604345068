//! The manual: its commands run, or at least parse, and what it lists or links to is there.

mod pages;

use crate::support::{Finished, Scratch, UNMAZE};
use pages::{Page, ROOT};
use std::{env, fs, path::Path};

/// Goes before a page's commands. A campaign gets a seed and a budget of executions in place of its time, and the
/// status of a finding is no failure.
const PRELUDE: &str = r#"set -e; exec 2>&1
repeatable() {
  local words=() word before=
  for word; do
    if [ "$before" = --time ]; then words+=(--runs 40000 --jobs 1 --seed 1); elif [ "$word" != --time ]; then words+=("$word"); fi
    before=$word
  done
  command "${words[@]}" || [ $? = 1 ]
}
unmaze() { repeatable unmaze "$@"; }
cargo() { repeatable cargo "$@"; }
"#;
const TESTED_PAGES: [&str; 4] = ["README.md", "docs/tutorial.md", "docs/coming-from.md", "docs/rust.md"];

/// Whether a line has the parts of `pattern` in order. An ellipsis parts them.
fn fits(pattern: &str, line: &str) -> bool {
    pattern.trim().split('…').try_fold(line, |rest, part| Some(rest.split_once(part)?.1)).is_some()
}

/// Runs the tested blocks of a page in one shell. A block of `text` after one has lines that must be printed.
fn run_page(name: &str) {
    let (page, scratch) = (Page::read(name), Scratch::default());
    let blocks = page.blocks();
    let script: Vec<_> = blocks.iter().filter(|block| block.is_tested).map(|block| block.text).collect();
    assert!(!script.is_empty(), "{name} has no tested block");
    scratch.run("cp", &["-r", &format!("{ROOT}/examples"), "."]).expect_status(0);
    let path = format!("{}:{}", Path::new(UNMAZE).parent().unwrap().display(), env::var("PATH").unwrap());
    let mut shell = scratch.command("bash");
    shell.args(["-c", &format!("{PRELUDE}{}", script.join("\n"))]).env("PATH", path).env_remove("CARGO_TARGET_DIR");
    let ran = Finished::of(&mut shell).expect_status(0);
    for pair in blocks.windows(2).filter(|pair| pair[0].is_tested && pair[1].language == "text") {
        for pattern in pair[1].text.lines() {
            assert!(ran.stdout.lines().any(|line| fits(pattern, line)), "no `{pattern}` from {ran}");
        }
    }
}

#[test]
fn the_readme_finds_its_crash() {
    run_page(TESTED_PAGES[0]);
}

#[test]
fn the_tutorial_goes_from_a_library_to_a_fix() {
    run_page(TESTED_PAGES[1]);
}

#[test]
fn what_replaces_other_tools_works() {
    run_page(TESTED_PAGES[2]);
}

#[test]
fn a_cargo_fuzz_project_gives_a_panic_and_an_overflow() {
    run_page(TESTED_PAGES[3]);
}

/// The commands of unmaze on one line for the shell, each as its words.
fn commands_in(line: &str) -> Vec<Vec<String>> {
    let words = shlex::split(&line.trim_start_matches("$ ").replace(';', " ;")).unwrap_or_default();
    let commands = words.split(|word| ["|", "&&", "&", ";"].contains(&word.as_str()));
    let own = |words: &[String]| {
        let program = words.iter().find(|word| !word.contains('='))?;
        let start = words.iter().position(|word| word == "unmaze")?;
        ["unmaze", "mpirun", "srun"].contains(&program.as_str()).then(|| words[start..].to_vec())
    };
    commands.filter_map(own).collect()
}

#[test]
fn every_other_command_parses() {
    let mut count = 0;
    for page in Page::all() {
        let blocks = page.blocks();
        let is_run = TESTED_PAGES.iter().any(|name| page.path.ends_with(name));
        assert!(is_run || blocks.iter().all(|block| !block.is_tested), "no test runs {}", page.path.display());
        for block in blocks.iter().filter(|block| ["", "sh"].contains(&block.language)) {
            for words in block.text.replace("\\\n", "").lines().flat_map(commands_in) {
                let refusal = unmaze::help::command().try_get_matches_from(&words).err().map(|it| it.to_string());
                // An engine's program is looked for while the line is parsed.
                let refusal = refusal.filter(|message| !message.contains("there is no executable"));
                assert_eq!(refusal, None, "{}: {words:?}", page.path.display());
                count += 1;
            }
        }
    }
    assert!(count > 80, "{count}");
}

#[test]
fn every_link_leads_somewhere() {
    let pages = Page::all();
    for page in &pages {
        for link in page.prose().split("](").skip(1).filter_map(|rest| rest.split(')').next()) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let path = if file.is_empty() { page.path.clone() } else { page.path.parent().unwrap().join(file) };
            let is_there = path.exists()
                && (anchor.is_empty() || Page::read(path.to_str().unwrap()).anchors().iter().any(|it| it == anchor));
            assert!(is_there, "{} links to {link}", page.path.display());
        }
    }
    let readme = Page::read("README.md").text;
    for page in pages.iter().filter(|page| page.path.parent().unwrap().ends_with("docs")) {
        let link = format!("(docs/{})", page.path.file_name().unwrap().display());
        assert!(readme.contains(&link), "the README lacks {link}");
    }
}

#[test]
fn every_technique_has_its_source_and_its_limit() {
    let (page, listed) =
        (Page::read("docs/techniques.md"), Scratch::default().unmaze(&["fuzz", "--techniques", "--json"]));
    let firsts: Vec<_> = page.text.lines().filter_map(|row| row.strip_prefix("| ")?.split(" | ").next()).collect();
    for name in listed.expect_status(0).json().as_object().unwrap().keys() {
        assert!(firsts.iter().any(|cell| cell.contains(&format!("`{name}`"))), "`{name}` has no row");
    }
}

#[test]
fn the_reference_is_the_generated_one() {
    let scratch = Scratch::default();
    scratch.unmaze(&["manual", "-o", "share"]).expect_status(0);
    let read = |name: &str| fs::read_to_string(scratch.path("share").join(name)).unwrap();
    assert!(read("doc/unmaze/docs/reference.md") == Page::read("docs/reference.md").text, "run `make reference`");
    assert!(
        read("man/man1/unmaze-fuzz.1").contains(r"\-\-planner\-url")
            && read("man/man1/cargo-unmaze.1").contains("fuzz")
    );
    let completing =
        "source share/bash-completion/completions/unmaze; COMP_WORDS=(unmaze fuzz --stop-on-c); COMP_CWORD=2
                      _unmaze unmaze --stop-on-c fuzz; echo $COMPREPLY";
    assert_eq!(scratch.run("bash", &["-c", completing]).stdout, "--stop-on-crash\n");
}
