//! Ranks that share no folder end with the same coverage, and those that do not belong together are refused.

use super::{column, finish, states};
use crate::{
    campaign::{Subject, Way, findings},
    launcher::LOOPBACK,
    support::{Finished, UNMAZE},
};
use std::{fs, io::Write};

const HOSTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/campaign/cluster/hosts");
const ISOLATED: [&str; 5] = ["unshare", "--map-root-user", "--net", "--mount", HOSTS];
const DOORS: [&str; 3] = ["first-door", "second-door", "third-door"];

#[test]
fn three_hosts_with_folders_of_their_own_end_with_the_same_coverage() {
    let subject = Subject::new("spread", Way::Harness, &[]);
    let has_hosts = subject.scratch.command(ISOLATED[0]).args(&ISOLATED[1..]).arg("true").output();
    let has_hosts = has_hosts.is_ok_and(|output| output.status.success());
    let mut command = if has_hosts {
        let network = "--mca btl_tcp_if_include 10.77.0.0/24 --mca oob_tcp_if_include 10.77.0.0/24";
        let mut command = subject.mpirun(&ISOLATED, network);
        command.args(["--mca", "plm_rsh_agent", HOSTS, "--mca", "plm_rsh_no_tree_spawn", "1"]);
        command
    } else {
        // Unlike `eprintln!`, this is shown when the test passes.
        _ = writeln!(
            std::io::stderr(),
            "note: network namespaces cannot be made here, so the three ranks use loopback"
        );
        subject.mpirun(&[], LOOPBACK)
    };
    subject.scratch.write("2/seeds/crash", "trap-door");
    for (rank, seed) in DOORS.into_iter().enumerate() {
        subject.scratch.write(&format!("{rank}/seeds/door"), seed);
        command.args((rank > 0).then_some(":")).arg("--wdir").arg(subject.scratch.path(&rank.to_string()));
        command.args(["--host".into(), format!("10.77.0.{}", 2 + rank)].iter().filter(|_| has_hosts));
        command.args(subject.ranks_of(1, "spread", "-i seeds -o out --runs 60000 --without retry"));
    }
    let status = finish(command).expect_status(1).json();
    assert_eq!(states(&status), ["ended"; 3]);
    assert!(!has_hosts || (0..3).all(|rank| status["cluster"]["ranks"][rank]["host"] == format!("node{}", rank + 2)));
    assert_eq!(column(&status, "credited_edges").iter().sum::<u64>(), status["edges"]);
    assert!(column(&status, "credited_edges").iter().all(|&edges| edges > 0), "{status}");
    for rank in 0..3 {
        let own = subject.scratch.unmaze(&["status", "--json", &format!("{rank}/out")]).json();
        assert_eq!((&own["edges"], findings(&own).len()), (&status["edges"], 1));
        let queue = subject.scratch.files(&format!("{rank}/out/unmaze/queue"));
        assert!(DOORS.iter().all(|door| queue.iter().any(|file| fs::read(file).unwrap() == door.as_bytes())));
    }
    assert_eq!(fs::read(status["findings"][0]["input"].as_str().unwrap()).unwrap(), b"trap-door");
    let text = subject.scratch.unmaze(&["status", "0/out"]).stdout;
    assert!(text.contains("3 ranks, 3 workers") && text.contains("credited"), "{text}");
}

#[test]
fn ranks_have_the_edges_of_slow_inputs_that_they_have_not_run() {
    let subject = Subject::new("spread", Way::Harness, &["-DSLOW"]);
    subject.scratch.write("seed", [b'.'; 32]);
    let status = finish(subject.job(3, "-i seed --without mutate,paths,merging,retry")).expect_status(0).json();
    let [vouched, all] = ["inputs_vouched_for", "inputs_from_other_ranks"].map(|it| status["events"][it].as_u64());
    assert!(Some(0) < vouched && vouched <= all, "{status}");
    assert_eq!(column(&status, "edges"), [status["edges"].as_u64().unwrap(); 3]);
    subject.assert_counted_once(&status, 0);
}

#[test]
fn a_crash_on_any_rank_ends_all_under_stop_on_crash() {
    let subject = Subject::new("spread", Way::Harness, &[]);
    subject.scratch.write("seeds/crash", "trap-door");
    let mut command = subject.mpirun(&[], LOOPBACK);
    let flags = "-o out --time 5m --stop-on-crash --without retry";
    command.args(subject.ranks_of(2, "spread", flags)).arg(":");
    command.args(subject.ranks_of(1, "spread", &format!("{flags} -i seeds")));
    let status = finish(command).expect_status(1).json();
    assert_eq!(findings(&status), ["open, crash, SIGABRT, LLVMFuzzerTestOneInput"]);
    assert!(status["seconds"].as_f64() < Some(299.0) && states(&status) == ["ended"; 3], "{status}");
}

#[test]
fn ranks_with_another_program_or_with_none_are_refused_before_anything_is_written() {
    let mut subject = Subject::new("spread", Way::Harness, &["-DOTHER"]);
    fs::rename(subject.scratch.path("spread"), subject.scratch.path("other")).unwrap();
    subject.build("spread", Way::Harness, &[]);
    for (program, phrase) in [("other", "has another program than rank 0"), ("absent", "absent")] {
        let mut command = subject.mpirun(&[], LOOPBACK);
        command.args(subject.ranks_of(1, "spread", "-o out")).arg(":").args(subject.ranks_of(1, program, "-o out"));
        let refused = finish(command).expect_refusal(&["rank 1 on ", phrase]);
        assert!(refused.stderr.matches("error:").count() == 1 && !subject.scratch.path("out").exists(), "{refused}");
    }
    subject.scratch.write("out/other", "");
    finish(subject.job(2, "")).expect_refusal(&["holds something other than a campaign"]);
}

#[test]
fn without_mpi_or_the_relay_it_says_how_to_get_them() {
    let scratch = crate::support::Scratch::default();
    let line = ["fuzz", "--mpi", "-o", "out", "--", "true"];
    Finished::of(scratch.command(UNMAZE).args(line).env("UNMAZE_LIBMPI", scratch.path("libmpi.so")))
        .expect_refusal(&["--mpi needs Open MPI", "apt-get install openmpi-bin"]);
    scratch.run("cp", &[UNMAZE, "unmaze"]).expect_status(0);
    scratch.run("./unmaze", &line).expect_refusal(&["unmaze-mpi", "make install"]);
}
