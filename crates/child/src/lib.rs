//! Child processes that never outlive us, and what they last said.

use std::{
    fs::File,
    io::{self, ErrorKind},
    os::unix::{fs::FileExt, process::CommandExt},
    process::{self, Child, Command, ExitStatus},
};

const TAIL_BYTES: u64 = 2048;

/// What a child is the leader of. Either keeps the terminal's signals from it, and lets us end all that it starts.
#[derive(Clone, Copy)]
pub enum Leading {
    Group,
    /// It cannot reach the terminal either.
    Session,
}

/// Starts a child that dumps no core, and that is killed when the calling thread ends.
pub fn spawn(command: &mut Command, leading: Leading) -> io::Result<Child> {
    let parent = process::id();
    let set_up = move || {
        // SAFETY: plain system calls, with a pointer to a value that outlives its call.
        let is_orphan = unsafe {
            match leading {
                Leading::Group => libc::setpgid(0, 0),
                Leading::Session => libc::setsid(),
            };
            // A `core_pattern` that is a pipe ignores any limit but 1, and the child's own children could not raise a 0.
            for bytes in [1, 0] {
                if libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: bytes, rlim_max: bytes }) == 0 {
                    break;
                }
            }
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            // A death before that call sends no signal.
            libc::getppid() as u32 != parent
        };
        if is_orphan { Err(ErrorKind::BrokenPipe.into()) } else { Ok(()) }
    };
    // SAFETY: between `fork` and `exec`, `set_up` neither allocates nor takes a lock.
    unsafe { command.pre_exec(set_up) }.spawn()
}

/// The child must not have been reaped, since the number of its group is ours only until then.
pub fn signal_group(child: &Child, signal: i32) {
    // SAFETY: a plain system call.
    unsafe { libc::killpg(child.id() as i32, signal) };
}

/// Ends a child that has not been reaped, with all of its group.
pub fn end(child: &mut Child) -> io::Result<ExitStatus> {
    signal_group(child, libc::SIGKILL);
    child.wait()
}

/// The last `count` lines with words in them, of a file that a child wrote to, as one line of plain text.
pub fn last_lines(log: &File, count: usize) -> String {
    let (length, mut bytes) = (log.metadata().map_or(0, |facts| facts.len()), vec![0; TAIL_BYTES as usize]);
    let read = log.read_at(&mut bytes, length.saturating_sub(TAIL_BYTES)).unwrap_or(0);
    let text = without_colours(&String::from_utf8_lossy(&bytes[..read]));
    let lines: Vec<_> = text.lines().map(str::trim).filter(|line| line.contains(char::is_alphanumeric)).collect();
    lines[lines.len().saturating_sub(count)..].join(" | ")
}

/// AFL++ colours even what goes to a file. Each of its escape sequences ends at the first letter.
fn without_colours(text: &str) -> String {
    let mut pieces = text.split('\x1b');
    let first = pieces.next().unwrap_or_default();
    let rest = pieces.map(|piece| piece.split_once(|it: char| it.is_ascii_alphabetic()).map_or("", |(_, rest)| rest));
    [first].into_iter().chain(rest).flat_map(str::chars).filter(|&it| it == '\n' || !it.is_control()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::{io::Write, os::unix::process::ExitStatusExt, thread};

    #[test]
    fn a_child_ends_with_the_thread_that_started_it() {
        for leading in [Leading::Group, Leading::Session] {
            let starter = thread::spawn(move || spawn(Command::new("sleep").arg("600"), leading));
            assert_eq!(starter.join().unwrap().unwrap().wait().unwrap().signal(), Some(libc::SIGKILL));
        }
    }

    #[test]
    fn the_last_lines_of_a_long_log_are_plain_text() {
        let mut log = tempfile::tempfile().unwrap();
        write!(log, "{}one\n\x1b[1;91mtwo\x1b[0m\x07\n-----\n  three\n\n", "filler\n".repeat(1000)).unwrap();
        assert_eq!(last_lines(&log, 2), "two | three");
        assert_eq!(last_lines(&tempfile::tempfile().unwrap(), 2), "");
    }
}
