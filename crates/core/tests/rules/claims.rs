//! Who gets which task, and who waits.

use serde_json::json;
use tasklane_core::{ConnectionId, Input};

use crate::sim::{PLAIN, Sim, got};
use crate::{ok, refused};

fn wait(sim: &mut Sim, connection: u64, mut params: serde_json::Value) -> u64 {
    (params["agent"], params["wait_ms"]) = ("waiter".into(), 1000.into());
    let request = sim.send(connection, "task.claim", params);
    assert_eq!(sim.reply(request), None);
    request
}

#[test]
fn tasks_go_by_priority_then_plan_order_and_only_when_ready() {
    let mut sim = Sim::with(json!([
        { "id": "a" }, { "id": "b", "priority": -1 }, { "id": "c" }, { "id": "d", "priority": 5 },
        { "id": "e", "priority": 9, "depends_on": ["a"] },
    ]));
    assert_eq!([(); 5].map(|()| sim.next()), ["d", "a", "c", "b", "busy"]);
    assert_eq!(sim.finish("a")["unblocked"], json!(["e"]));
    assert_eq!(sim.next(), "e");
}

#[test]
fn an_empty_claim_tells_busy_from_stuck_from_finished() {
    let mut sim =
        Sim::with(json!([{ "id": "a", "role": "human" }, { "id": "b", "depends_on": ["a"] }]));
    assert_eq!(sim.next(), "busy");
    ok!(sim, "task.hold", { "task": "a" });
    assert_eq!(sim.next(), "stuck");
    ok!(sim, "task.drop", { "task": "a" });
    ok!(sim, "list.configure", { "paused": true });
    assert_eq!(sim.next(), "stuck");
    ok!(sim, "task.complete", { "task": "b" });
    assert_eq!(sim.next(), "finished");
}

#[test]
fn a_claim_takes_its_roles_or_none_and_needs_all_its_labels() {
    let mut sim = Sim::with(json!([
        { "id": "a", "role": "writer", "labels": ["x", "y"] }, { "id": "b", "labels": ["x"] },
        { "id": "c", "labels": ["y"] }, { "id": "d", "labels": ["y", "x", "z"] },
    ]));
    assert_eq!(sim.next_with(json!({ "labels": ["x", "y"] })), "d");
    assert_eq!(sim.next_with(json!({ "labels": ["x", "y"] })), "busy");
    assert_eq!(sim.next_with(json!({ "roles": ["writer"] })), "a");
    assert_eq!(sim.next_with(json!({ "roles": ["writer"] })), "b");
}

#[test]
fn declared_roles_are_the_only_ones_and_an_unroutable_task_stops_no_other() {
    let mut sim = Sim::with(json!([{ "id": "a", "role": "coder" }, { "id": "b" }]));
    refused!(sim, Invalid, "list.configure", { "roles": ["tester"] });
    ok!(sim, "list.configure", { "roles": ["coder", "tester"] });
    let error = refused!(sim, Invalid, "task.add", { "tasks": [{ "title": "x", "role": "codr" }] });
    assert!(error.message.contains("coder, tester"), "{error}");
    refused!(sim, Invalid, "task.update", { "task": "b", "role": "codr" });
    refused!(sim, Invalid, "task.claim", { "agent": "w", "roles": ["codr"] });
    assert_eq!(sim.next(), "b");
}

#[test]
fn a_named_claim_never_waits() {
    let mut sim = Sim::of(&["a", "b:a", "c"]);
    refused!(sim, NotReady, "task.claim", { "agent": "w", "task": "b", "wait_ms": 1000 });
    sim.claim("a");
    refused!(sim, Conflict, "task.claim", { "agent": "w", "task": "a", "wait_ms": 1000 });
    ok!(sim, "list.configure", { "max_in_progress": 1 });
    refused!(sim, AtCapacity, "task.claim", { "agent": "w", "task": "c" });
    assert_eq!(sim.next(), "busy");
    ok!(sim, "list.configure", { "max_in_progress": null, "paused": true });
    refused!(sim, NotReady, "task.claim", { "agent": "w", "task": "c" });
}

#[test]
fn waiters_are_served_in_order_and_before_a_next() {
    let mut sim = Sim::of(&["a", "b:a", "c:a"]);
    let run = sim.claim("a");
    let waiters = [(); 3].map(|()| wait(&mut sim, PLAIN, json!({})));
    let completed = ok!(sim, "task.complete", { "task": "a", "run": run, "next": {} });
    assert_eq!(completed["next"]["outcome"], "busy");
    assert_eq!(
        waiters.map(|waiter| sim.reply(waiter).map(|reply| got(&reply))),
        [Some("b".into()), Some("c".into()), None]
    );
    sim.finish("b");
    sim.finish("c");
    assert_eq!(got(&sim.reply(waiters[2]).unwrap()), "finished");
}

#[test]
fn a_wait_ends_at_its_time_or_when_cancelled() {
    let mut sim = Sim::of(&["a"]);
    sim.claim("a");
    let [first, second] = [(); 2].map(|()| wait(&mut sim, PLAIN, json!({})));
    sim.input(Input::Cancel { connection: ConnectionId(77), id: second.into() });
    sim.pass(999);
    assert_eq!((sim.reply(first), sim.reply(second)), (None, None));
    sim.input(Input::Cancel { connection: ConnectionId(PLAIN), id: second.into() });
    assert_eq!((sim.reply(first), got(&sim.reply(second).unwrap())), (None, "busy".into()));
    sim.pass(1);
    assert_eq!(got(&sim.reply(first).unwrap()), "busy");
}

#[test]
fn a_waiter_that_has_gone_is_never_given_a_task() {
    let mut sim = Sim::of(&["a", "b:a"]);
    sim.claim("a");
    let connection = sim.connect("gone", false);
    sim.engine.host.processes.insert(7);
    wait(&mut sim, connection, json!({}));
    wait(&mut sim, PLAIN, json!({ "pid": 7 }));
    let last = wait(&mut sim, PLAIN, json!({}));
    sim.vanish(connection);
    sim.engine.host.processes.clear();
    sim.finish("a");
    assert_eq!(sim.reply(last).unwrap()["task"]["attempt"], 1);
}

#[test]
fn until_idle_gives_up_sooner_and_follow_never_does() {
    let mut sim = Sim::new();
    refused!(sim, NotFound, "task.claim", { "agent": "w", "wait_ms": 1000 });
    let follower = wait(&mut sim, PLAIN, json!({ "follow": true }));
    sim.add(json!([{ "id": "a", "role": "other" }, { "id": "b", "role": "other" }]));
    sim.claim("a");
    let (patient, hasty) =
        (wait(&mut sim, PLAIN, json!({})), wait(&mut sim, PLAIN, json!({ "until_idle": true })));
    sim.finish("a");
    assert_eq!((got(&sim.reply(hasty).unwrap()), sim.reply(patient)), ("busy".into(), None));
    sim.finish("b");
    assert_eq!((got(&sim.reply(patient).unwrap()), sim.reply(follower)), ("finished".into(), None));
    sim.add(json!([{ "id": "c" }]));
    assert_eq!(got(&sim.reply(follower).unwrap()), "c");
}

#[test]
fn a_next_may_wait_while_its_completion_stands() {
    let mut sim = Sim::of(&["a", "b", "c:b"]);
    let (run, _) = (sim.claim("a"), sim.claim("b"));
    refused!(sim, Invalid, "task.complete", { "task": "a", "run": run, "next": { "pid": 404 } });
    let request = sim.send(
        PLAIN,
        "task.complete",
        json!({ "task": "a", "run": run, "next": { "wait_ms": 50 } }),
    );
    assert_eq!((sim.reply(request), sim.status("a")), (None, "completed".into()));
    sim.finish("b");
    assert_eq!(got(&sim.reply(request).unwrap()["next"]), "c");
}

#[test]
fn h15_nothing_is_in_progress_without_a_claim() {
    let mut sim = Sim::of(&["a", "b:a"]);
    refused!(sim, Invalid, "task.add", { "tasks": [{ "title": "x", "status": "in_progress" }] });
    refused!(sim, Invalid, "task.update", { "task": "a", "status": "in_progress" });
    ok!(sim, "task.drop", { "task": "a" });
    assert_eq!(ok!(sim, "task.list", {})["counts"]["in_progress"], 0);
}

#[test]
fn until_idle_outlasts_the_instant_between_a_completion_and_its_next() {
    let mut sim =
        Sim::with(json!([{ "id": "a" }, { "id": "b", "depends_on": ["a"], "role": "dev" }]));
    let run = sim.claim("a");
    let waiter = wait(&mut sim, PLAIN, json!({ "until_idle": true }));
    ok!(sim, "task.complete", { "task": "a", "run": run, "next": { "roles": ["dev"] } });
    assert_eq!(sim.reply(waiter), None);
}

#[test]
fn a_waiter_gets_nothing_from_an_archived_list() {
    let mut sim = Sim::of(&["a"]);
    ok!(sim, "list.configure", { "paused": true });
    let waiter = wait(&mut sim, PLAIN, json!({ "follow": true }));
    ok!(sim, "list.configure", { "paused": false, "archived": true });
    assert_eq!(sim.reply(waiter), None);
}
