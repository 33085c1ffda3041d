//! Claims that start a delegated run, or bring a briefing, and the list's identity in that.

use serde_json::{Value, json};
use tasklane_core::model::Change;
use tasklane_core::protocol::Notification;
use tasklane_core::{ConnectionId, Effect, Input, limits};

use crate::sim::{GRACE_MS, PLAIN, Sim, column};
use crate::{ok, refused};

fn briefing(sim: &mut Sim, id: &str) -> Value {
    ok!(sim, "task.claim", { "agent": "w", "task": id, "briefing": true })["briefing"].take()
}

fn pushed(sim: &mut Sim) -> Vec<(ConnectionId, Notification)> {
    let push = |effect| if let Effect::Push(to, what) = effect { Some((to, what)) } else { None };
    sim.effects.drain(..).filter_map(push).collect()
}

#[test]
fn a_claim_can_start_its_delegated_run_in_the_same_revision() {
    let mut sim = Sim::of(&["a", "b"]);
    let hello = json!({ "agent": "slot", "worker": true, "ignore_messages": true });
    let runner = sim.hello(hello.clone());
    refused!(sim, Invalid, "task.claim", { "agent": "w", "verify": true, "delegate": true });
    assert!(sim.call(runner, "task.claim", json!({ "delegate": true })).is_err());

    let claim = json!({ "verify": true, "delegate": true, "key": "k" });
    let claimed = sim.call(runner, "task.claim", claim.clone()).unwrap();
    assert_eq!(sim.revision(), 2);
    assert_eq!(column(&sim.got("a")["runs"], "delegated"), json!([null, true]));

    // The repeat alone confirms both runs.
    sim.restart();
    let runner = sim.hello(hello);
    assert_eq!(sim.call(runner, "task.claim", claim).unwrap(), claimed);
    sim.pass(2 * GRACE_MS);

    let child = &claimed["delegated_run"];
    ok!(sim, "message.send", { "task": "a", "text": "Go left" });
    assert_eq!(pushed(&mut sim), []);
    let heard = ok!(sim, "run.heartbeat", { "task": "a", "run": child });
    assert_eq!(heard["messages"][0]["text"], "Go left");
    ok!(sim, "task.complete", { "task": "a", "run": child });
    let run = child.as_str().unwrap().into();
    let ended = Notification::RunEnded { list: "list".into(), task: "a".into(), run };
    assert_eq!(pushed(&mut sim), [(ConnectionId(runner), ended)]);

    let next = json!({ "verify": true, "delegate": true });
    let complete = json!({ "task": "a", "run": claimed["run"], "next": next });
    assert!(
        sim.call(runner, "task.complete", complete).unwrap()["next"]["delegated_run"].is_string()
    );
    assert!(sim.event(PLAIN, "b", ("helper", &json!("sub")), "running"));
    assert_eq!(sim.task("b")["owner"], "helper");
}

#[test]
fn both_runs_of_a_lost_claimant_cost_one_failure() {
    let mut sim = Sim::of(&["a"]);
    let runner = sim.connect("slot", true);
    sim.call(runner, "task.claim", json!({ "verify": true, "delegate": true })).unwrap();
    sim.close(runner);
    assert_eq!(column(&sim.got("a")["attempts"], "outcome"), json!(["interrupted"]));
}

#[test]
fn inputs_are_what_the_task_waited_for_nearest_first() {
    let done = |id: &str, mut task: Value| {
        task["id"] = id.into();
        task["status"] = "done".into();
        task
    };
    let mut sim = Sim::with(json!([
        done("far", json!({ "phase": "zero" })),
        done("early", json!({ "phase": "one", "summary": "Early" })),
        done("group", json!({ "group": true })),
        done("member", json!({ "parent": "group" })),
        done("reviewed", json!({})),
        done("review", json!({ "reviews": "reviewed" })),
        done("inherited", json!({})),
        done("unrelated", json!({})),
        { "id": "work" },
        { "id": "parent", "depends_on": ["inherited"], "phase": "three" },
        { "id": "a", "parent": "parent", "depends_on": ["group", "review"], "reviews": "work" },
        done("subtask", json!({ "parent": "a" })),
    ]));
    let phases = json!([
        { "name": "zero" }, { "name": "one", "after": ["zero"] },
        { "name": "empty", "after": ["one"] }, { "name": "three", "after": ["empty"] },
    ]);
    ok!(sim, "list.configure", { "phases": phases, "goal": "Ship" });
    for (commit, flag) in [("c1", "flaky"), ("c2", "no_change")] {
        ok!(sim, "task.reopen", { "task": "work" });
        let run = sim.claim("work");
        let details = json!({ "commit": commit, "flags": [flag] });
        ok!(sim, "task.complete", { "task": "work", "run": run, "details": details });
    }
    ok!(sim, "message.send", { "agent": "w", "text": "Hurry", "kind": "follow_up" });

    let briefing = briefing(&mut sim, "a");
    let nearest_first = ["work", "member", "review", "reviewed", "inherited", "subtask", "early"];
    assert_eq!(column(&briefing["inputs"], "id"), json!(nearest_first));
    assert_eq!(briefing["inputs"][0]["commits"], json!(["c1", "c2"]));
    assert_eq!(briefing["inputs"][0]["flags"], json!(["no_change"]));
    assert_eq!(briefing["inputs"][6]["summary"], "Early");
    assert_eq!(briefing.get("more_inputs"), None);
    assert_eq!(json!([briefing["goal"], briefing["failure_limit"]]), json!(["Ship", 3]));
    assert_eq!(briefing["queued"][0]["text"], "Hurry");
    let taken = ok!(sim, "message.take", { "agent": "w", "turn_ended": true });
    assert_eq!(taken["messages"][0]["text"], "Hurry");
}

#[test]
fn inputs_are_bounded_in_count_in_bytes_and_in_work() {
    let cases = [
        (json!({}), limits::INPUTS),
        (json!({ "summary": "x".repeat(limits::TEXT_BYTES) }), 3),
        (json!({ "group": true }), 0),
    ];
    for (mut task, shown) in cases {
        let count = if shown == 3 { 10 } else { 2 * limits::INPUTS_STEPS };
        task["title"] = "Early".into();
        task["status"] = "done".into();
        task["phase"] = "one".into();
        let mut sim = Sim::with(json!(vec![task; count]));
        ok!(sim, "list.configure", { "phases": [{ "name": "one" }, { "name": "two", "after": ["one"] }] });
        sim.add(json!([{ "id": "a", "phase": "two" }]));
        let briefing = briefing(&mut sim, "a");
        assert_eq!(briefing["inputs"].as_array().map_or(0, Vec::len), shown);
        assert_eq!(briefing["more_inputs"], true);
    }
}

#[test]
fn a_list_keeps_its_identity_and_a_fork_gets_another() {
    let identity = |sim: &mut Sim| ok!(sim, "list.get", {})["identity"].take();
    let mut sim = Sim::of(&["a"]);
    let first = identity(&mut sim);
    assert_eq!(first.as_str().unwrap().len(), 16);
    let person = sim.connect("ada", false);
    sim.call(person, "list.clear", json!({})).unwrap();
    sim.call(person, "list.undo", json!({})).unwrap();
    ok!(sim, "list.restore", { "at": 2 });
    sim.restart();
    assert_eq!(identity(&mut sim), first);

    let mut fork = Sim::new();
    fork.engine.host = sim.engine.host.clone();
    let caller = fork.ticket(PLAIN);
    fork.input(Input::Fork { caller, key: None, source: sim.at(1).into() });
    fork.restart();
    assert!(identity(&mut fork).as_str().is_some_and(|other| other != first));
}

#[test]
fn a_list_that_was_stored_without_an_identity_gets_one_with_its_next_revision() {
    let mut sim = Sim::of(&["a"]);
    sim.journal[0].changes.retain(|change| !matches!(change, Change::Counters(_)));
    sim.restart();
    refused!(sim, NotFound, "task.hold", { "task": "none" });
    assert_eq!(ok!(sim, "list.get", {}).get("identity"), None);
    let identity = briefing(&mut sim, "a")["identity"].take();
    sim.restart();
    assert_eq!(ok!(sim, "list.get", {})["identity"], identity);
}
