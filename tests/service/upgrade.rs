use std::os::unix::fs::MetadataExt;

use serde_json::json;
use tasklane_core::protocol::RELEASE;

use crate::support::{Agent, Home};

/// Makes `./older`, this very program but for its version, and returns that.
fn make_older(home: &Home) -> String {
    let (pattern, older) = (RELEASE.replace('.', r"\."), format!("{:1<1$}", "0.0.", RELEASE.len()));
    let binary = env!("CARGO_BIN_EXE_tasklane");
    home.shell(&format!("LC_ALL=C sed 's/{pattern}/{older}/g' {binary} > older; chmod +x older"))
        .ok();
    older
}

#[test]
fn a_newer_client_takes_over_and_workers_keep_their_tasks() {
    let mut home = Home::new();
    let older = make_older(&home);
    let version = |home: &Home| home.connect().ok("hello", json!({}))["version"].take();
    let mut server = home.program("./older");
    server.arg("mcp");
    let mut agent = Agent::start_with(server);
    agent.ok("todo_create", json!({ "items": [{ "subject": "Task" }] }));
    agent.ok("todo_claim", json!({}));
    assert_eq!(version(&home), older);

    assert_eq!(home.ok("add Next"), "T2\n");
    assert_eq!(version(&home), RELEASE);
    agent.ok("todo_update", json!({ "id": "T1", "status": "completed" }));
    assert_eq!(home.connect().task("T1")["attempt"], 1);
    home.shell("./older list").ok();
    assert_eq!(version(&home), RELEASE);

    // One that a person runs is theirs to restart.
    drop(agent);
    home.ok("stop");
    let mut by_hand = home.program("./older");
    by_hand.arg("serve");
    home.start_with(by_hand);
    assert_eq!(home.ok("add Last"), "T3\n");
    home.run("doctor").ends(1, &format!("the daemon is {older}"));
}

#[test]
fn a_database_of_a_newer_format_is_refused_untouched() {
    let home = Home::new();
    home.shell("tasklane add Task; tasklane stop").ok();
    let path = home.path("state/tasklane.redb");
    let database = redb::Database::open(&path).unwrap();
    let writing = database.begin_write().unwrap();
    let meta = redb::TableDefinition::<&str, u64>::new("meta");
    writing.open_table(meta).unwrap().insert("format", 99).unwrap();
    writing.commit().unwrap();
    drop(database);

    let file = || (std::fs::read(&path).unwrap(), path.metadata().unwrap().mtime_nsec());
    let before = file();
    home.run("list").ends(5, "Upgrade tasklane");
    assert!(file() == before);
}
