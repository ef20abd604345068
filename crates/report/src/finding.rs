//! One finding: what happened, where, and how to see it again.

use crate::counted;
use std::{borrow::Cow, fmt::Write, time::Duration};
use unmaze_case::{Invocation, Place, earlier};
use unmaze_store::{Finding, FindingState, Rate, Session, StackFrame};

const SHOWN_FRAMES: usize = 16;
const SHOWN_OUTPUT_LINES: usize = 3;
const SHOWN_LINE_CHARACTERS: usize = 200;
/// The limits of `unmaze replay` when it is given none.
const REPLAY_TIMEOUT_MILLIS: u64 = 10_000;
const REPLAY_MEMORY_BYTES: u64 = 2 << 30;

/// A finding as a campaign announces it.
pub fn finding(finding: &Finding, session: &Session) -> String {
    let mut text = format!("{} {}: {}\n", finding.kind, finding.id, headline(finding));
    if finding.state == FindingState::Fixed {
        return text + "    fixed: its input no longer shows it in this build";
    }
    text.extend(remarks(finding).iter().map(|remark| format!("    {remark}\n")));
    text += &stack(&finding.stack);
    // A sanitizer's report says the same as the stack, at great length.
    if !finding.output.contains("Sanitizer: ") {
        let lines: Vec<_> = finding.output.lines().filter(|line| !line.trim().is_empty()).collect();
        for line in &lines[lines.len().saturating_sub(SHOWN_OUTPUT_LINES)..] {
            let _ = writeln!(text, "    | {}", line.chars().take(SHOWN_LINE_CHARACTERS).collect::<String>());
        }
    }
    if finding.invocation.changes_command() {
        let _ = writeln!(text, "    as: {}", invoked_command(&command_of(finding, session), &finding.invocation));
    }
    text + "    replay: " + &replay_command(finding, session)
}

/// What sets a finding apart from one that its input alone shows in the campaign's program, every time.
pub(crate) fn remarks(finding: &Finding) -> Vec<String> {
    let (evidence, mut remarks) = (&finding.evidence, Vec::new());
    match (finding.state, evidence.rate) {
        (FindingState::Flaky, Some(Rate { sightings, executions, repeats, replays })) => {
            let (times, runs) = (counted(sightings, "time"), counted(executions, "run"));
            remarks.push(format!("flaky: seen {times} in {runs}, and in {repeats} of {replays} fresh processes"));
        }
        (FindingState::Flaky, None) => remarks.push("flaky: it has not repeated in a fresh process".into()),
        (FindingState::Regressed, _) => remarks.push("regressed: an earlier build had fixed it".into()),
        _ => {}
    }
    remarks.extend(finding.invocation.schedule().map(|turns| match turns {
        [] => "with its threads run one at a time".into(),
        _ => format!("with its threads in the turns {}", turns.escape_ascii()),
    }));
    remarks.extend(evidence.excused.map(|excuse| format!("excused: {}", excuse.phrase())));
    remarks.extend(evidence.program.iter().map(|program| format!("in the build {program}")));
    if evidence.earlier_inputs > 0 {
        let (inputs, folder) =
            (counted(evidence.earlier_inputs as u64, "input"), earlier::folder_for(finding.input.as_ref()));
        remarks.push(format!("after the {inputs} in {}", folder.display()));
    }
    remarks
}

/// The build that shows a finding, and its arguments.
fn command_of(finding: &Finding, session: &Session) -> Vec<String> {
    let program = finding.evidence.program.iter().chain(session.command.first()).take(1);
    program.chain(session.command.iter().skip(1)).cloned().collect()
}

/// What happened, and the innermost place in the program's own code.
pub fn headline(finding: &Finding) -> String {
    match finding.stack.iter().find(|frame| frame.in_project).or(finding.stack.first()) {
        Some(frame) => format!("{} in {}", finding.summary, frame),
        None => finding.summary.clone(),
    }
}

/// Of the system's frames around the program's, only the one that it called is left.
pub(crate) fn own_part(frames: &[StackFrame]) -> &[StackFrame] {
    let first = frames.iter().position(|frame| frame.in_project).unwrap_or(0).saturating_sub(1);
    let end = frames.iter().rposition(|frame| frame.in_project).map_or(frames.len(), |last| last + 1);
    &frames[first..end]
}

/// A line for each frame that matters.
pub fn stack(frames: &[StackFrame]) -> String {
    let (mut text, frames) = (String::new(), own_part(frames));
    for (number, frame) in frames.iter().take(SHOWN_FRAMES).enumerate() {
        let _ = writeln!(text, "    #{number:<2} {frame}");
    }
    if frames.len() > SHOWN_FRAMES {
        let _ = writeln!(text, "    and {} more", frames.len() - SHOWN_FRAMES);
    }
    text
}

/// A shell command that runs the finding's input again, under the campaign's limits.
pub fn replay_command(finding: &Finding, session: &Session) -> String {
    let mut limits = String::new();
    if finding.kind == Finding::SLOW {
        let _ = write!(
            limits,
            "--timeout {}ms ",
            Finding::slow_time(Duration::from_millis(session.timeout_millis)).as_millis()
        );
    // A shorter time limit could only turn a crash into a hang.
    } else if finding.kind == Finding::TIMEOUT || session.timeout_millis > REPLAY_TIMEOUT_MILLIS {
        let _ = write!(limits, "--timeout {}ms ", session.timeout_millis);
    }
    if finding.kind == Finding::OOM || ![0, REPLAY_MEMORY_BYTES].contains(&session.memory_bytes) {
        let _ = write!(limits, "--memory {} ", session.memory_bytes);
    }
    let words: Vec<_> = command_of(finding, session).iter().map(|word| quoted(word).into_owned()).collect();
    let confine = if session.confined { "--confine " } else { "" };
    format!("unmaze replay {confine}{limits}{} -- {}", quoted(&finding.input), words.join(" "))
}

/// The user's command with the variables and arguments of an invocation, as a shell takes it.
pub fn invoked_command(command: &[String], invocation: &Invocation) -> String {
    let varied = |place| invocation.texts_at(place).map(quoted_bytes);
    let mut given = command.iter().map(|word| quoted(word).into_owned());
    let env = invocation.texts_at(Place::Environment).next().map(|_| "env".into());
    let start = env.into_iter().chain(varied(Place::Environment)).chain(given.next());
    start.chain(varied(Place::Before)).chain(given).chain(varied(Place::After)).collect::<Vec<_>>().join(" ")
}

fn quoted_bytes(word: &[u8]) -> String {
    match str::from_utf8(word) {
        Ok(text) if word.iter().all(|byte| (b' '..=b'~').contains(byte)) => quoted(text).into(),
        _ => format!("$'{}'", word.escape_ascii()),
    }
}

fn quoted(word: &str) -> Cow<'_, str> {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "%+,-./:=@_".contains(letter);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''")).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn varied_words_stay_text_in_their_places() {
        let invocation = Invocation::from_records(b"\x02$(x)\0\x03A=b c\0\x01-\x1b'\xff\0");
        let command = invoked_command(&["prog", "@@"].map(String::from), &invocation);
        assert_eq!(command, r"env 'A=b c' prog $'-\x1b\'\xff' @@ '$(x)'");
    }

    #[test]
    fn a_finding_shows_its_own_frames_and_a_command_that_a_shell_takes() {
        let frame = |(function, line): (&str, u32)| StackFrame {
            function: function.into(),
            file: if line == 0 { "libc.so.6" } else { "a.c" }.into(),
            line,
            column: 0,
            in_project: line != 0,
        };
        let crash = Finding {
            id: "12ab".into(),
            kind: "crash".into(),
            summary: "SIGABRT".into(),
            input: "/out/id:0,sig:06".into(),
            stack: [("raise", 0), ("abort", 0), ("main", 7), ("_start", 0)].map(frame).into(),
            output: "assertion failed\n\n".into(),
            ..Finding::default()
        };
        let session = Session { command: ["./a b", "it's", "", "@@"].map(String::from).into(), ..Session::default() };
        let expected = "crash 12ab: SIGABRT in main at a.c:7\n    #0  abort (libc.so.6)\n    #1  main at a.c:7\n    \
                        | assertion failed\n    replay: unmaze replay /out/id:0,sig:06 -- './a b' 'it'\\''s' '' @@";
        assert_eq!(finding(&crash, &session), expected);

        let generous = Session { timeout_millis: 60_000, memory_bytes: 1 << 32, ..session };
        assert!(replay_command(&crash, &generous).contains("replay --timeout 60000ms --memory 4294967296 /out/"));
    }
}
