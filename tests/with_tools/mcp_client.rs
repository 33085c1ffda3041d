//! Eight servers under the official TypeScript client, which `tests/node/team.mjs` drives.

use serde_json::{Value, json};

use crate::file;
use crate::support::{Home, Ran};

fn check(era: &str, version: &str) {
    let home = Home::new();
    let report = Ran::of(home.program("node").args([&file("tests/node/team.mjs"), era])).ok();
    let report: Value = serde_json::from_str(&report).unwrap();
    assert_eq!(report["versions"], json!([version]));

    // Only the task of the server that was killed is claimed twice, and then by one that was waiting.
    let claims = report["claims"].as_array().unwrap();
    let tasks = home.json("list --limit 1000")["tasks"].take();
    for task in tasks.as_array().unwrap() {
        let times = claims.iter().filter(|claim| claim["task"] == task["id"]).count();
        let expected = if task["id"] == "root" { 2 } else { 1 };
        assert_eq!(
            (&task["status"], &task["attempt"], times),
            (&json!("completed"), &json!(expected), expected)
        );
    }
    assert_eq!(tasks[0]["previous_attempts"][0]["reason"], "its connection closed");
    assert_eq!((tasks.as_array().unwrap().len(), claims.len()), (121, 122));
}

#[test]
fn on_the_oldest_protocol_version() {
    check("oldest", "2024-11-05");
}

#[test]
fn on_the_newest_protocol_version() {
    check("newest", "2026-07-28");
}
