//! What a release stored, every later build opens.
//!
//! Each format has a database that has every kind of record, a snapshot and a large revision, and
//! beside it the answers that the release gave from it. Neither is ever made again.

use std::collections::HashMap;

use serde_json::Value;

use crate::support::{Home, shows};

#[test]
fn format_1_opens_whole() {
    let mut home = Home::new();
    std::fs::create_dir(home.path("state")).unwrap();
    home.write("state/tasklane.redb", include_bytes!("data/format-1.redb"));
    home.start("1h");
    let mut client = home.connect();
    for line in include_str!("data/format-1.jsonl").lines() {
        let read: Value = serde_json::from_str(line).unwrap();
        let actual = client.ok(read["method"].as_str().unwrap(), read["params"].clone());
        assert!(shows(&read["result"], &actual, &mut HashMap::new()), "{read}\n{actual}");
    }
    home.ok("done T1 --run r1");
    assert_eq!(home.ok("add Next"), "T5\n");
}
