//! Steers and follow-ups.

use serde_json::{Value, json};
use tasklane_core::Effect;
use tasklane_core::protocol::Notification;

use crate::sim::{PLAIN, Sim};
use crate::{ok, refused};

fn texts(reply: &Value) -> String {
    let messages = reply["messages"].as_array().into_iter().flatten();
    messages.map(|message| message["text"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

fn pushed(sim: &mut Sim) -> Vec<(u64, String)> {
    let push = |effect| match effect {
        Effect::Push(connection, Notification::Message { message, .. }) => {
            (connection.0, message.text.to_string())
        }
        other => panic!("{other:?}"),
    };
    sim.effects.drain(..).map(push).collect()
}

#[test]
fn a_steer_rides_on_the_next_reply_once_and_a_follow_up_waits_for_the_end_of_the_turn() {
    let mut sim = Sim::of(&["a", "b"]);
    ok!(sim, "message.send", { "task": "a", "text": "early" });
    ok!(sim, "message.send", { "task": "b", "text": "not-yours" });
    ok!(sim, "message.send", { "task": "a", "text": "later", "kind": "follow_up" });
    let claimed = ok!(sim, "task.claim", { "agent": "w" });
    let own = json!({ "task": "a", "run": claimed["run"] });
    assert_eq!(texts(&claimed), "early");
    ok!(sim, "message.send", { "agent": "w", "text": "personal" });
    assert_eq!([(); 2].map(|()| texts(&ok!(sim, "run.heartbeat", own))), ["personal", ""]);
    assert_eq!(texts(&ok!(sim, "task.complete", own)), "later");
    assert_eq!(texts(&ok!(sim, "message.list", {})), "not-yours later");
}

#[test]
fn a_steer_is_pushed_to_a_connected_worker_and_not_lost_if_it_dies() {
    let mut sim = Sim::of(&["a"]);
    let (busy, idle) = (sim.connect("busy", true), sim.connect("idle", true));
    sim.call(busy, "task.claim", json!({})).unwrap();
    ok!(sim, "message.send", { "task": "a", "text": "one" });
    ok!(sim, "message.send", { "agent": "idle", "text": "two" });
    ok!(sim, "message.send", { "task": "a", "text": "three", "kind": "follow_up" });
    assert_eq!(pushed(&mut sim), [(busy, "one".into()), (idle, "two".into())]);
    sim.close(busy);
    sim.close(idle);

    let claimed = ok!(sim, "task.claim", { "agent": "idle" });
    assert_eq!(texts(&claimed), "one two");
    ok!(sim, "message.ack", { "ids": [1, 99] });
    sim.restart();
    let taken =
        ok!(sim, "message.take", { "task": "a", "run": claimed["run"], "turn_ended": true });
    assert_eq!(texts(&taken), "two three");
}

#[test]
fn a_tasks_messages_go_to_its_current_run() {
    let mut sim = Sim::of(&["a"]);
    let claimant = sim.claim("a");
    assert!(sim.event(PLAIN, "a", ("child", &json!("r1")), "running"));
    ok!(sim, "message.send", { "task": "a", "text": "hi" });
    assert_eq!(
        [claimant, json!("r1")]
            .map(|run| texts(&ok!(sim, "run.heartbeat", { "task": "a", "run": run }))),
        ["", "hi"]
    );
}

#[test]
fn each_kind_has_its_own_mode() {
    let mut sim = Sim::of(&["a"]);
    ok!(sim, "list.configure", { "steer_mode": "one-at-a-time" });
    for (kind, text) in [("steer", "s1"), ("steer", "s2"), ("follow_up", "f1"), ("follow_up", "f2")]
    {
        ok!(sim, "message.send", { "agent": "w", "kind": kind, "text": text });
    }
    let take = json!({ "agent": "w", "turn_ended": true });
    assert_eq!([(); 2].map(|()| texts(&ok!(sim, "message.take", take))), ["s1 f1 f2", "s2"]);

    let worker = sim.connect("connected", true);
    ["p1", "p2"]
        .iter()
        .for_each(|text| drop(ok!(sim, "message.send", { "agent": "connected", "text": text })));
    assert_eq!(pushed(&mut sim), [(worker, "p1".into())]);
    ok!(sim, "message.ack", { "ids": [5] });
    assert_eq!(pushed(&mut sim), [(worker, "p2".into())]);
}

#[test]
fn messages_are_cancelled_by_number_or_recipient_and_go_with_their_task() {
    let mut sim = Sim::of(&["a", "b", "c"]);
    ["a", "a", "b", "c"]
        .iter()
        .for_each(|task| drop(ok!(sim, "message.send", { "task": task, "text": task })));
    refused!(sim, NotFound, "message.cancel", { "ids": [3, 9] });
    assert_eq!(ok!(sim, "message.cancel", { "task": "a" })["message_ids"], json!([1, 2]));
    ok!(sim, "task.remove", { "task": "b" });
    assert_eq!(texts(&ok!(sim, "message.list", {})), "c");
    sim.finish("a");
    refused!(sim, Conflict, "message.send", { "task": "a", "text": "Too late" });
}
