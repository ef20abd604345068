//! Starts ranks of `unmaze` with a real `mpirun`.

use crate::support::{Scratch, UNMAZE};
use std::process::{Command, Stdio};

pub const LOOPBACK: &str = "--mca btl_tcp_if_include lo --mca oob_tcp_if_include lo";

impl Scratch {
    /// `mpirun`, after the words of a command that wraps it, with the options for a network.
    pub fn mpirun(&self, wrapper: &[&str], network: &str) -> Command {
        let words = [wrapper, &["mpirun", "--oversubscribe", "--bind-to", "none"]].concat();
        let mut command = self.command(words[0]);
        command.args(&words[1..]).args("--mca pml ob1 --mca btl self,tcp".split(' ')).args(network.split(' '));
        command.env("OMPI_ALLOW_RUN_AS_ROOT", "1").env("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1");
        // What a killed rank leaves behind goes with the test's folder.
        command.env("TMPDIR", self.path("")).stdin(Stdio::null());
        command
    }

    /// The arguments of `mpirun` for ranks that run `unmaze LINE`. Each leaves its process id in a file.
    pub fn ranks(&self, count: u32, line: &str) -> Vec<String> {
        let note_id = format!("echo $$ >{}$OMPI_COMM_WORLD_RANK; exec \"$@\"", self.path("pid").display());
        let words = ["-np", &count.to_string(), "sh", "-c", &note_id, "sh", UNMAZE].map(String::from);
        words.into_iter().chain(line.split_whitespace().map(String::from)).collect()
    }

    pub fn signal_rank(&self, rank: u32, name: &str) {
        self.run("sh", &["-c", &format!("kill -{name} $(cat pid{rank})")]).expect_status(0);
    }
}
