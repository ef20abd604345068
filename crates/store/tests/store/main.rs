//! The store, through its interface.

mod queries;

use std::{fs, path::Path, time::Duration};
use unmaze_store::{
    Finding, FindingState, InputId, InputRecord, Resumed, Session, StackFrame, Store, StoreError, Telemetry,
    read_status,
};

fn open(out: &Path) -> (Store, Resumed) {
    Store::open(out, Session { command: vec!["./a$(b) `c`\nd".into()], ..Session::default() }).unwrap()
}

fn record(id: u32) -> InputRecord {
    let time = Duration::from_millis(id.into());
    InputRecord {
        id: InputId(id),
        parent: id.checked_sub(1).map(InputId),
        technique: "mutate".into(),
        time,
        has_new_edge: true,
    }
}

fn crash() -> Finding {
    let frame = StackFrame { function: "parse'); DROP TABLE findings".into(), line: 3, ..StackFrame::default() };
    Finding { id: "f1".into(), kind: "crash".into(), signal: Some(6), stack: vec![frame], ..Finding::default() }
}

#[test]
fn what_was_written_is_read_back() {
    let out = tempfile::tempdir().unwrap();
    let (mut store, _) = open(out.path());
    store.add_input(record(0), b"one").unwrap();
    let finding = store.save_finding(crash(), b"boom").unwrap().clone();
    store.save_finding(Finding { state: FindingState::Fixed, ..finding.clone() }, b"").unwrap();
    assert!(read_status(out.path()).unwrap().running);
    let written = store.close(Telemetry { executions: 7, seconds: 2.0, ..Telemetry::default() }).unwrap();
    assert_eq!(read_status(out.path()).unwrap(), written);
    assert_eq!((written.corpus, written.findings.len(), written.findings[0].state), (1, 1, FindingState::Fixed));
    assert_eq!(fs::read(finding.input).unwrap(), b"boom");
}

#[test]
fn inputs_survive_without_a_commit() {
    let out = tempfile::tempdir().unwrap();
    let (mut store, _) = open(out.path());
    (0..3).for_each(|id| store.add_input(record(id), &[id as u8]).unwrap());
    drop(store);
    let (store, resumed) = open(out.path());
    assert_eq!(resumed.inputs.iter().map(|input| input.0.clone()).collect::<Vec<_>>(), [0, 1, 2].map(record));
    assert_eq!((store.status().corpus, resumed.next_id()), (3, InputId(3)));
}

#[test]
fn an_older_database_is_read_as_it_is_and_migrated_by_its_writer() {
    let out = tempfile::tempdir().unwrap();
    let (mut store, _) = open(out.path());
    store.add_input(record(0), b"one").unwrap();
    store.save_finding(crash(), b"boom").unwrap();
    let written = store.close(Telemetry { executions: 7, ..Telemetry::default() }).unwrap();
    let database = rusqlite::Connection::open(out.path().join("unmaze/campaign.db")).unwrap();
    let schema = || -> (u32, String) {
        let query = "SELECT user_version, group_concat(sql ORDER BY name) FROM sqlite_schema, pragma_user_version";
        database.query_row(query, [], |row| row.try_into()).unwrap()
    };
    let latest = schema();
    let later_tables = ["covered", "goals", "queries", "blocks", "query_blocks", "answers"];
    let undo = later_tables.map(|table| format!("DROP TABLE {table};")).concat();
    database.execute_batch(&format!("{undo} PRAGMA user_version = 1")).unwrap();

    assert_eq!((read_status(out.path()).unwrap(), schema().0), (written.clone(), 1));
    let (store, resumed) = open(out.path());
    assert_eq!((schema(), resumed.next_id()), (latest, InputId(1)));
    assert_eq!((&store.status().findings, store.status().telemetry.executions), (&written.findings, 7));
}

#[test]
fn a_damaged_database_is_refused_and_rebuilt_once_it_is_gone() {
    let out = tempfile::tempdir().unwrap();
    let (mut store, _) = open(out.path());
    store.add_input(record(0), b"one").unwrap();
    let input = store.save_finding(crash(), b"boom").unwrap().input.clone();
    store.close(Telemetry::default()).unwrap();
    let database = out.path().join("unmaze/campaign.db");
    fs::write(&database, [7; 5000]).unwrap();

    assert!(matches!(read_status(out.path()), Err(StoreError::Damaged { .. })));
    assert!(matches!(Store::open(out.path(), Session::default()), Err(StoreError::Damaged { .. })));
    assert_eq!(fs::read(&database).unwrap(), [7; 5000]);
    fs::remove_file(&database).unwrap();
    assert!(matches!(read_status(out.path()), Err(StoreError::NoDatabase(_))));
    let (store, resumed) = open(out.path());
    assert_eq!((store.status().corpus, resumed.unexplained), (1, vec![input.into()]));
}

#[test]
fn deleted_files_are_forgotten() {
    let out = tempfile::tempdir().unwrap();
    let (mut store, _) = open(out.path());
    store.add_input(record(0), b"one").unwrap();
    store.save_finding(crash(), b"boom").unwrap();
    store.close(Telemetry::default()).unwrap();
    for folder in ["queue", "crashes"] {
        fs::remove_dir_all(out.path().join("unmaze").join(folder)).unwrap();
    }
    let (store, _) = open(out.path());
    assert_eq!((store.status().corpus, store.status().findings.len()), (0, 0));
}

#[test]
fn folders_of_others_are_refused_and_left_alone() {
    let out = tempfile::tempdir().unwrap();
    let refusal = |path: &Path| Store::open(path, Session::default()).err().unwrap();
    let notes = out.path().join("notes");
    fs::write(&notes, "mine").unwrap();
    assert!(matches!(refusal(out.path()), StoreError::Foreign(_)));
    assert!(matches!(refusal(&notes), StoreError::Foreign(_)));
    assert!(matches!(refusal(&notes.join("below")), StoreError::NotWritable { .. }));
    assert!(matches!(read_status(out.path()), Err(StoreError::NoCampaign(_))));
    assert_eq!(fs::read_dir(out.path()).unwrap().count(), 1);

    let campaign = out.path().join("campaign");
    let first = open(&campaign);
    assert!(matches!(refusal(&campaign), StoreError::InUse(_)));
    drop(first);
    fs::write(campaign.join("unmaze/format"), "unmaze campaign 999\n").unwrap();
    assert!(matches!(refusal(&campaign), StoreError::TooNew(_)));
}

#[test]
fn status_files_are_safe_for_a_shell() {
    let out = tempfile::tempdir().unwrap();
    open(out.path()).0.close(Telemetry::default()).unwrap();
    let read = |name: &str| fs::read_to_string(out.path().join("unmaze").join(name)).unwrap();
    assert!(read("fuzzer_stats").contains("afl_banner        : a__b___c__d\n"));
    assert!(read("fuzzer_stats").contains("corpus_count      : 1\n"));
    assert!(!read("fuzzer_setup").contains(['$', '`']));
    assert!(read("plot_data").lines().all(|line| line.split(", ").count() == 13));
}
