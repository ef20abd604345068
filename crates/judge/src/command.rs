//! A command as a parser. It gets the input on standard input, or in the file that `@@` names, and accepts it with status 0.

use crate::{JudgeError, TIME_LIMIT};
use std::{
    ffi::{OsStr, OsString},
    fs::{self, File},
    io,
    os::unix::ffi::{OsStrExt, OsStringExt},
    process::{self, ExitStatus, Stdio},
    thread,
    time::{Duration, Instant},
};
use tempfile::TempDir;
use unmaze_child::Leading;

const PAUSE: Duration = Duration::from_micros(300);
/// What a shell ends with when it cannot run a command.
const UNRUNNABLE: [i32; 2] = [126, 127];

pub struct Command {
    /// With the shell's first argument in place of `@@`.
    script: OsString,
    folder: TempDir,
}

impl Command {
    pub fn open(line: &OsStr) -> Result<Self, JudgeError> {
        let (mut script, mut rest) = (Vec::new(), line.as_bytes());
        while let Some(at) = rest.windows(2).position(|pair| pair == b"@@") {
            // Ours take the place of quotes around it.
            let around = (rest[..at].last(), rest.get(at + 2));
            let quotes = usize::from(matches!(around, (Some(one @ (b'"' | b'\'')), Some(other)) if one == other));
            script.extend([&rest[..at - quotes], b"\"$1\""].concat());
            rest = &rest[at + 2 + quotes..];
        }
        script.extend(rest);
        let (name, deadline) = (line.to_string_lossy().into_owned(), Instant::now() + TIME_LIMIT);
        let failed = |cause| JudgeError::Start(name.clone(), cause);
        let command = Self { script: OsString::from_vec(script), folder: TempDir::new().map_err(failed)? };
        let status = command.run(b"", || Instant::now() >= deadline).map_err(failed)?;
        if name.trim().is_empty() || status.and_then(|it| it.code()).is_some_and(|code| UNRUNNABLE.contains(&code)) {
            return Err(JudgeError::NotFound(name));
        }
        Ok(command)
    }

    /// None if it had to be ended.
    pub fn run(&self, input: &[u8], is_late: impl Fn() -> bool) -> io::Result<Option<ExitStatus>> {
        let path = self.folder.path().join("input");
        fs::write(&path, input)?;
        let mut shell = process::Command::new("sh");
        shell.arg("-c").arg(&self.script).arg("sh").arg(&path).stdin(File::open(&path)?);
        let complaints = File::create(self.folder.path().join("complaints"))?;
        let mut child = unmaze_child::spawn(shell.stdout(Stdio::null()).stderr(complaints), Leading::Group)?;
        while !is_late() {
            if let Some(status) = child.try_wait()? {
                return Ok(Some(status));
            }
            thread::sleep(PAUSE);
        }
        unmaze_child::end(&mut child)?;
        Ok(None)
    }

    /// The last line that its latest run wrote to standard error.
    pub fn last_words(&self) -> Option<String> {
        let complaints = File::open(self.folder.path().join("complaints")).ok()?;
        Some(unmaze_child::last_lines(&complaints, 1)).filter(|line| !line.is_empty())
    }
}
