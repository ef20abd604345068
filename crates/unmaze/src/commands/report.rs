//! `unmaze report`: a campaign as a page, an lcov tracefile or a SARIF log.

use crate::{
    Status, flags,
    inspection::{Inspection, OtherProgram},
    terminal::{self, safe},
};
use anyhow::{Context, anyhow, ensure};
use serde_json::json;
use std::{
    fs,
    io::Write,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};
use unmaze_report::{FindingInput, Page};
use unmaze_runner::MAX_INPUT_BYTES;

const DEFAULT_TIME: Duration = Duration::from_secs(6);
/// Coverage is all that a tracefile holds, so measuring it again gets longer.
const DEFAULT_LCOV_TIME: Duration = Duration::from_secs(600);
const BLOCKERS: usize = 10;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
enum Format {
    /// One page with findings, blockers, the curve, the funnel and the source
    Html,
    /// Covered lines, functions and branches, for genhtml and coverage services
    Lcov,
    /// Findings as SARIF 2.1.0, for code scanning in CI
    Sarif,
}

/// Write a campaign's findings and coverage to one file
#[derive(clap::Args)]
#[command(mut_arg("time", |time| time.help("The time for running and solving [default: 6s, or 10m for lcov]")))]
pub struct Arguments {
    /// The folder that `unmaze fuzz -o` was given
    #[arg(value_name = "OUT")]
    out: PathBuf,
    /// The file to write, or `-` for standard output [default: unmaze-report.html, .info or .sarif]
    #[arg(short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// [default: by the ending of FILE, or else html]
    #[arg(long, value_enum)]
    format: Option<Format>,
    #[command(flatten)]
    time: flags::Time,
    #[command(flatten)]
    json: flags::Json,
    #[command(flatten)]
    _idle: flags::Idle,
    #[command(flatten)]
    program: OtherProgram,
}

pub fn run(arguments: Arguments) -> anyhow::Result<Status> {
    let format = arguments.format.unwrap_or(match arguments.output.as_ref().and_then(|it| it.extension()?.to_str()) {
        Some("info" | "lcov") => Format::Lcov,
        Some("sarif") => Format::Sarif,
        _ => Format::Html,
    });
    let (ending, time) = match format {
        Format::Html => ("html", DEFAULT_TIME),
        Format::Lcov => ("info", DEFAULT_LCOV_TIME),
        Format::Sarif => ("sarif", Duration::ZERO),
    };
    let deadline = arguments.time.deadline().unwrap_or(Instant::now() + time);
    let name = arguments.output.clone().unwrap_or_else(|| format!("unmaze-report.{ending}").into());
    let is_printed = name == Path::new("-");
    ensure!(!(is_printed && arguments.json.json), "--json and `-o -` both want standard output; name a file");
    let (harnesses, mut campaigns): (Vec<_>, Vec<_>) = unmaze_store::campaigns_in(&arguments.out)?.into_iter().unzip();
    let out = harnesses.first().map_or(arguments.out.clone(), |name| arguments.out.join(name));
    ensure!(
        harnesses.is_empty() || format == Format::Sarif,
        "only SARIF covers several harnesses; name the campaign of one, such as {}",
        out.display()
    );
    let inspection = Inspection::open(&out)?;
    campaigns.extend(harnesses.is_empty().then(|| inspection.status.clone()));
    let path = inspection.here.join(&name);
    if !is_printed {
        check_destination(&path, &inspection.survey.root)
            .with_context(|| format!("cannot write {}", name.display()))?;
    }

    let (text, notices) = match format {
        Format::Html => page(&inspection, &arguments, deadline)?,
        Format::Lcov => tracefile(&inspection, &arguments, deadline)?,
        Format::Sarif => (terminal::safe_json(&unmaze_report::sarif(&campaigns, &inspection.here))? + "\n", Vec::new()),
    };
    notices.iter().for_each(|notice| warning!("{}", safe(notice)));
    if is_printed {
        terminal::write_output(format_args!("{text}"));
        return Ok(Status::Clean);
    }
    write_whole(&path, &text).with_context(|| format!("cannot write {}", name.display()))?;
    if arguments.json.json {
        let findings: usize = campaigns.iter().map(|status| status.findings.len()).sum();
        terminal::print_json(
            &json!({ "file": path.to_string_lossy(), "format": format, "findings": findings, "notices": notices }),
        )?;
    } else {
        note!("wrote {}", safe(&name.to_string_lossy()));
    }
    Ok(Status::Clean)
}

fn page(inspection: &Inspection, arguments: &Arguments, deadline: Instant) -> anyhow::Result<(String, Vec<String>)> {
    let status = &inspection.status;
    let read = |finding: &unmaze_store::Finding| {
        let path = Some(Path::new(&finding.input)).filter(|path| path.is_file())?;
        Some(FindingInput::stored(&unmaze_case::read_at_most(path, MAX_INPUT_BYTES).ok()?))
    };
    let mut inputs: Vec<_> = status.findings.iter().map(read).collect();
    let (answer, files) = match inspection.inquire(&arguments.program, deadline)? {
        Ok(mut inquiry) => {
            for (input, smaller) in inputs.iter_mut().zip(inquiry.shrink(&status.findings)) {
                if let Some((input, smaller)) = input.as_mut().zip(smaller) {
                    input.shrink_to(&smaller);
                }
            }
            let (files, _) = inquiry.files();
            (inquiry.rank(BLOCKERS)?, files)
        }
        Err(error) => (unmaze_why::stored_answer(status, &error, BLOCKERS), Vec::new()),
    };
    let page = Page { status, answer: &answer, files: &files, inputs: &inputs, short: &|path| inspection.short(path) };
    Ok((page.to_string(), answer.notices))
}

fn tracefile(
    inspection: &Inspection,
    arguments: &Arguments,
    deadline: Instant,
) -> anyhow::Result<(String, Vec<String>)> {
    let refusal = |error| anyhow!("cannot give the coverage of the campaign in {}: {error}", arguments.out.display());
    let (files, mut notices) = inspection.inquire(&arguments.program, deadline)?.map_err(refusal)?.files();
    let unfit: Vec<_> = files.iter().filter(|file| !file.fits_lcov()).collect();
    ensure!(unfit.len() < files.len(), "none of the program's source files can be read, and lcov's tools need them");
    notices.extend(unfit.first().map(|file| {
        let others = if unfit.len() > 1 { format!(" and {} more", unfit.len() - 1) } else { String::new() };
        format!("left out {}{others}: lcov's tools need a file that has each line, and a plain name", file.path)
    }));
    Ok((unmaze_report::lcov(&files), notices))
}

/// Refuses early what would fail after all the work, or would harm the campaign.
fn check_destination(path: &Path, campaign: &Path) -> anyhow::Result<()> {
    ensure!(!path.is_dir(), "it is a folder; name a file");
    let real = path.canonicalize().or_else(|_| path.parent().unwrap_or(path).canonicalize());
    let real = if is_special(path) { return Ok(()) } else { real? };
    ensure!(!real.starts_with(campaign.canonicalize()?), "only the campaign writes there; name a file elsewhere");
    Ok(())
}

/// A device or a pipe, which must be written and not replaced.
fn is_special(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| !metadata.is_file())
}

/// An earlier report stays until the new one is whole.
fn write_whole(path: &Path, text: &str) -> anyhow::Result<()> {
    if is_special(path) || path.is_symlink() {
        return Ok(fs::write(path, text)?);
    }
    let mut builder = tempfile::Builder::new();
    let mut file = builder.permissions(fs::Permissions::from_mode(0o666)).tempfile_in(path.parent().unwrap_or(path))?;
    file.write_all(text.as_bytes())?;
    Ok(file.persist(path).map(drop)?)
}
