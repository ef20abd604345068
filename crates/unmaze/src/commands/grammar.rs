//! `unmaze grammar`: the grammar that a campaign has learned, sentences of it, and how another parser agrees.

use crate::{Status, flags, terminal};
use anyhow::{anyhow, ensure};
use serde_json::json;
use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};
use unmaze_grammar::{Agreement, Grammar, Opinion, Weights, notation};
use unmaze_judge::Judge;
use unmaze_runner::Stop;

const JUDGED_SENTENCES: u32 = 1000;
/// Of a campaign's inputs, the parser sees this many, and none that is longer than this.
const JUDGED_INPUTS: usize = 1000;
const MAX_INPUT_BYTES: usize = 1 << 16;

/// Print the grammar that a campaign has learned of its program's input
#[derive(clap::Args)]
#[command(mut_arg("time", |time| time.help("Stop asking the parser after this long")))]
pub struct Arguments {
    /// The folder that `unmaze fuzz -o` was given, or a grammar's file
    #[arg(value_name = "OUT")]
    out: PathBuf,
    /// Print so many random sentences instead, each as a literal on one line
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    sentences: Option<u32>,
    /// Report how a tree-sitter grammar's library, or a command, agrees on the sentences and on the corpus
    #[arg(long, value_name = "LIBRARY|COMMAND")]
    parser: Option<OsString>,
    #[command(flatten)]
    seed: flags::Seed,
    #[command(flatten)]
    time: flags::Time,
    #[command(flatten)]
    json: flags::Json,
}

pub fn run(arguments: Arguments) -> anyhow::Result<Status> {
    let out = &arguments.out;
    let path = if out.is_file() { out.clone() } else { unmaze_store::grammar_file(out)? };
    ensure!(
        path.exists(),
        "the campaign in {} has learned no grammar; that takes inputs of text, some of which the program accepts",
        out.display()
    );
    let grammar = unmaze_campaign::read_grammar(&path)?;
    let count = arguments.sentences.or(arguments.parser.as_ref().map(|_| JUDGED_SENTENCES)).unwrap_or(0);
    let sentences = || unmaze_grammar::sentences(&grammar, arguments.seed.value()).take(count as usize);
    let text = || notation::write(&grammar, &Weights::default());
    if let Some(parser) = &arguments.parser {
        let (mut judge, stop) = (Judge::open(parser)?, Stop::new(arguments.time.deadline()));
        crate::signals::stop_on_signals(&stop)?;
        let of_sentences = compare(&grammar, &mut judge, sentences(), &stop)?;
        let of_corpus = compare(&grammar, &mut judge, corpus(out), &stop)?;
        if let Some(doubt) = judge.doubt_after(of_sentences.inputs() + of_corpus.inputs()) {
            warning!("{}", terminal::safe(&doubt));
        }
        print_agreement(&of_sentences, &of_corpus, arguments.json.json)?;
    } else if arguments.json.json {
        let sentences: Vec<_> = sentences().map(|it| String::from_utf8_lossy(&it).into_owned()).collect();
        terminal::print_json(&json!({ "grammar": text(), "sentences": sentences }))?;
    } else if count > 0 {
        sentences().for_each(|sentence| say!("{}", notation::quoted(&sentence)));
    } else {
        say!("{}", text().trim_end());
    }
    Ok(Status::Clean)
}

/// Inputs from all ages of a campaign.
fn corpus(out: &Path) -> impl Iterator<Item = Vec<u8>> {
    let is_queued = |path: &PathBuf| path.is_file() && path.parent().is_some_and(|folder| folder.ends_with("queue"));
    let mut paths: Vec<_> = unmaze_store::stored_files(out).filter(is_queued).collect();
    paths.sort_unstable();
    let step = paths.len().div_ceil(JUDGED_INPUTS).max(1);
    paths.into_iter().step_by(step).flat_map(|path| unmaze_case::read_at_most(&path, MAX_INPUT_BYTES))
}

fn compare(
    grammar: &Grammar,
    judge: &mut Judge,
    inputs: impl Iterator<Item = Vec<u8>>,
    stop: &Stop,
) -> anyhow::Result<Agreement> {
    let (mut agreement, is_late) = (Agreement::default(), || stop.is_raised());
    for input in inputs {
        let verdict = judge.judge(&input, is_late);
        if is_late() {
            break;
        }
        let verdict = verdict.map_err(|failure| anyhow!("the parser {failure}"))?;
        agreement.add(grammar, &input, &Opinion { is_accepted: verdict.is_accepted, boundaries: verdict.boundaries });
    }
    Ok(agreement)
}

fn print_agreement(of_sentences: &Agreement, of_corpus: &Agreement, as_json: bool) -> anyhow::Result<()> {
    if as_json {
        let object =
            |it: &Agreement| serde_json::Map::from_iter(it.counts().map(|(name, count)| (name.into(), count.into())));
        return terminal::print_json(&json!({ "on_sentences": object(of_sentences), "on_corpus": object(of_corpus) }));
    }
    say!("{:24}{:>10}{:>10}", "", "sentences", "corpus");
    for ((name, one), (_, other)) in of_sentences.counts().into_iter().zip(of_corpus.counts()) {
        say!("{:24}{one:>10}{other:>10}", name.replace('_', " "));
    }
    Ok(())
}
