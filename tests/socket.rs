//! How requests, replies and notifications share a connection.

use std::net::Shutdown;

use serde_json::{Value, json};

use crate::support::Home;

#[test]
fn a_waiting_request_holds_up_no_other_and_can_be_cancelled() {
    let home = Home::serving();
    let mut client = home.connect();
    client.add(&["a"]);
    client.ok("task.claim", json!({ "agent": "w" }));
    let waits: Vec<u64> = (0..300).map(|_| client.start_waiting("w")).collect();
    client.ok("cancel", json!({ "id": waits[0] }));
    assert_eq!(client.reply(waits[0])["result"]["outcome"], "busy");
    client.add(&["b"]);
    assert_eq!(client.reply(waits[1])["result"]["task"]["id"], "T2");
    assert_eq!(client.ok("task.claim", json!({ "agent": "w", "wait_ms": 1 }))["outcome"], "busy");
}

#[test]
fn a_half_close_ends_waits_and_runs_but_every_reply_still_comes() {
    let home = Home::serving();
    let mut client = home.worker("w");
    let requests = [
        client.send("task.add", json!({ "tasks": [{ "title": "a" }] })),
        client.send("task.claim", json!({})),
        client.send("task.claim", json!({ "wait_ms": 600_000 })),
    ];
    client.write("\r\n{\"id\":\"no newline\",\"method\":\"hello\"}").unwrap();
    client.reader.get_ref().shutdown(Shutdown::Write).unwrap();
    assert_eq!(
        requests.map(|id| client.reply(id)["result"]["outcome"].take()),
        [Value::Null, json!("claimed"), json!("busy")]
    );
    assert_eq!(client.next(|_| true).unwrap()["id"], "no newline");
    assert_eq!(client.next(|_| true), None);
    let mut other = home.connect();
    crate::support::wait_until("the run ends", || other.task("T1")["status"] == "pending");
}

#[test]
fn h16_a_watch_has_each_revision_once_from_the_past_into_the_present() {
    let mut home = Home::serving();
    home.connect().add(&["first"]);
    home.restart("1h");
    let mut writer = home.connect();
    let complete = |writer: &mut crate::support::Client, number: u64| {
        writer.send("task.add", json!({ "tasks": [{ "title": "t" }] }));
        writer.send("task.complete", json!({ "task": format!("T{number}") }))
    };
    (1..=100).for_each(|number| _ = complete(&mut writer, number));
    let mut watcher = home.connect();
    watcher.ok("list.watch", json!({ "since": 0 }));
    (101..=200).for_each(|number| _ = complete(&mut writer, number));

    let events: Vec<Value> = (0..401).map(|_| watcher.notification()["params"].take()).collect();
    assert!(
        events
            .iter()
            .zip(1..)
            .all(|(event, revision)| event["revision"] == revision && event["list"] == "test")
    );
    let completed = events.iter().filter_map(|event| event["completed"][0].as_str());
    assert!(completed.eq((1..=200).map(|number| format!("T{number}"))));
    assert_eq!(watcher.refused("list.watch", json!({ "since": 402 })), "not_found");
}

#[test]
fn a_request_may_come_in_parts() {
    let home = Home::serving();
    let mut client = home.connect();
    let whole = json!({ "id": "whole", "method": "task.add", "params": { "list": "test", "tasks": [{ "title": "a" }] } }).to_string();
    client.ok("part", json!({ "text": whole[..30] }));
    client.send("part", json!({ "text": whole[30..], "last": true }));
    assert_eq!(client.next(|line| line["id"] == "whole").unwrap()["result"]["ids"], json!(["T1"]));

    let tasks: Value =
        (0..300).map(|_| json!({ "title": "é\"", "description": "é\"".repeat(20_000) })).collect();
    home.write("large.json", json!({ "tasks": tasks }).to_string());
    assert_eq!(home.json("replace large.json")["ids"].as_array().unwrap().len(), 300);
}

#[test]
fn a_steer_is_pushed_to_its_worker_and_outlives_the_daemon() {
    let mut home = Home::serving();
    let mut worker = home.worker("w");
    worker.add(&["a"]);
    let claimed = worker.ok("task.claim", json!({}));
    home.ok("steer T1 'Use the other port'");
    let pushed = worker.notification();
    assert_eq!(
        [&pushed["method"], &pushed["params"]["message"]["text"]],
        ["message", "Use the other port"]
    );
    home.restart("1h");
    let reply = home.connect().ok("run.heartbeat", json!({ "task": "T1", "run": claimed["run"] }));
    assert_eq!(reply["messages"][0], pushed["params"]["message"]);
}
