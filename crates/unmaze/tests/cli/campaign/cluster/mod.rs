//! `unmaze fuzz --mpi`, under a real `mpirun`, and what its ranks have in common with the workers of one process.

mod dividing;
mod faults;
mod spreading;

use super::{Running, Subject, wait_until};
use crate::{launcher::LOOPBACK, support::Finished};
use serde_json::Value;
use std::{
    collections::BTreeSet,
    fs,
    process::{Command, Stdio},
};

impl Subject {
    fn mpirun(&self, wrapper: &[&str], network: &str) -> Command {
        let mut command = self.scratch.mpirun(wrapper, network);
        command.env(self.variable.0, &self.variable.1);
        command
    }

    /// The arguments of `mpirun` for ranks that fuzz `program` with these flags.
    fn ranks_of(&self, count: u32, program: &str, flags: &str) -> Vec<String> {
        let program = self.scratch.path(program);
        self.scratch.ranks(count, &format!("fuzz --mpi --json --jobs 1 --seed 1 {flags} -- {}", program.display()))
    }

    fn job(&self, ranks: u32, flags: &str) -> Command {
        let mut command = self.mpirun(&[], LOOPBACK);
        command.args(self.ranks_of(ranks, &self.words[0], &format!("-o out {flags}")));
        command
    }

    /// Starts a job that has no end, and waits until all ranks are at work.
    fn start_job(&self, ranks: u32, flags: &str) -> Running {
        let mut command = self.job(ranks, &format!("--time 5m {flags}"));
        let running = Running(Some(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()));
        self.wait_for(|status| column(status, "executions").iter().filter(|&&it| it > 100).count() == ranks as usize);
        running
    }

    #[track_caller]
    fn wait_for(&self, holds: impl Fn(&Value) -> bool) {
        wait_until(|| {
            std::thread::sleep(std::time::Duration::from_millis(200));
            serde_json::from_str(&self.scratch.unmaze(&["status", "--json", "out"]).stdout).is_ok_and(|it| holds(&it))
        });
    }

    /// Checks that rank 0 has stored and counted each input once, and each execution since `earlier` ones.
    #[track_caller]
    fn assert_counted_once(&self, status: &Value, earlier: u64) {
        let (files, corpus) = (self.scratch.files("out/unmaze/queue"), status["corpus"].as_u64().unwrap());
        let is_numbered = |(number, path): (usize, &std::path::PathBuf)| {
            path.file_name().unwrap().to_str().unwrap().starts_with(&format!("id:{number:06},"))
        };
        assert!(files.iter().enumerate().all(is_numbered), "{files:?}");
        assert_eq!(files.iter().map(|file| fs::read(file).unwrap()).collect::<BTreeSet<_>>().len() as u64, corpus);
        assert_eq!(column(status, "credited_edges").iter().sum::<u64>(), status["edges"], "{status}");
        assert_eq!(earlier + column(status, "executions").iter().sum::<u64>(), status["executions"], "{status}");
        let admitted = status["techniques"].as_object().unwrap().values().map(|it| it["admitted"].as_u64().unwrap());
        assert!(earlier > 0 || admitted.sum::<u64>() == corpus, "{status}");
    }
}

/// One figure of each rank.
fn column(status: &Value, name: &str) -> Vec<u64> {
    status["cluster"]["ranks"].as_array().into_iter().flatten().map(|rank| rank[name].as_u64().unwrap()).collect()
}

fn states(status: &Value) -> Vec<&str> {
    status["cluster"]["ranks"].as_array().into_iter().flatten().map(|rank| rank["state"].as_str().unwrap()).collect()
}

fn finish(mut command: Command) -> Finished {
    Finished::of(&mut command)
}
