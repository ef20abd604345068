//! Reading experiment files.

use std::{fs, path::Path, time::Duration};
use unmaze_evidence::{Experiment, ExperimentFile};

const SAMPLE: &str = r#"time = "2s"
[[target]]
name = "t"
seeds = "seeds"
[[arm]]
name = "a"
program = """./prog --name 'two words' @@"""
[meter]
command = "./meter {inputs}"
"#;

fn seconds(text: &str) -> Result<Duration, String> {
    text.strip_suffix('s').and_then(|it| it.parse().ok()).map(Duration::from_secs).ok_or("no duration".into())
}

fn read(text: impl AsRef<[u8]>) -> Result<Experiment, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("e.toml");
    fs::write(&path, text).unwrap();
    ExperimentFile::read(&path, seconds).map(|file| file.experiment).map_err(|error| format!("{error:#}"))
}

#[test]
fn other_spellings_give_the_same_experiment() {
    let command = r#""""./prog --name 'two words' @@""""#;
    for text in [
        format!("\u{feff}{SAMPLE}"),
        SAMPLE.replace(" --name", "\n  --name").replace('\n', "\r\n"),
        SAMPLE.replace(command, r#"["./prog", "--name", "two words", "@@"]"#),
        format!("format = 1\ntrials = 10\n{SAMPLE}"),
    ] {
        assert_eq!(read(&text), Ok(read(SAMPLE).unwrap()), "{text}");
    }
}

#[test]
fn a_mistake_is_named_with_its_line() {
    for (right, wrong, message) in [
        ("time", "trails = 3\ntime", "line 1: unknown field `trails`"),
        ("seeds =", "seed = 1\nseeds =", "line 4: unknown field `seed`"),
        ("[meter]", "flag = ''\n[meter]", "line 8: unknown field `flag`"),
        ("[meter]", "flags = '--timeout 1s --time=1s'\n[meter]", "line 8: `flags` cannot hold --time"),
        ("[meter]", "flags = '-o there'\n[meter]", "line 8: `flags` cannot hold -o"),
        ("\"seeds\"", "''", "line 4: `seeds` must name"),
        ("[meter]", "[metre]", "line 8: unknown field `metre`"),
        ("\"2s\"", "\"2\"", "line 1: no duration"),
        ("[[target]]", "trials = 0\n[[target]]", "line 2: trials must be from 1 to 1000"),
        ("[[target]]", "format = 2\n[[target]]", "line 2: this unmaze reads only format 1"),
        ("\"t\"", "\"../t\"", "line 3: `../t` cannot be a name"),
        ("[[arm]]", "goal = 'main'\n[[arm]]", "line 5: a goal is a number"),
        ("[meter]", "[[arm]]\nname = 'a'\n[meter]", "line 9: the name `a` is used twice"),
        ("program", "command", "line 6: an arm has either"),
        ("./prog", "{build.x}/prog", "line 7: there is no build `x`"),
        ("./prog", "./{target.x}", "line 7: the target t has no `x`"),
        ("{inputs}", "{out}", "line 9: there is no placeholder {out} here"),
        ("{inputs}", "{inputs} > log", "line 9: no shell runs this"),
        ("words'", "words", "line 7: a quotation mark is not closed"),
    ] {
        let error = read(SAMPLE.replacen(right, wrong, 1)).unwrap_err();
        assert!(error.contains(&format!("e.toml, {message}")), "{wrong}: {error}");
    }
    assert!(read("").unwrap_err().contains("missing field `time`"));
    assert!(read(b"\xff\xfet\0").unwrap_err().contains("not UTF-8"));
}

#[test]
fn the_repositorys_experiments_are_valid() {
    for name in ["libraries.toml", "grammar.toml"] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../benchmarks").join(name);
        ExperimentFile::read(&path, seconds).unwrap();
    }
}
