//! What a connection with a scope may do.

use serde_json::{Value, json};
use tasklane_core::Permission::{self, Approve, Force, OtherTasks, Unscoped};
use tasklane_core::protocol::{Frame, Hello, Scope};
use tasklane_core::{ErrorKind, Text};

use crate::ok;
use crate::sim::{Sim, column};

struct Child {
    sim: Sim,
    connection: u64,
    run: Value,
}

/// A child on `own`, which reviews `work`.
fn child() -> Child {
    let mut sim = Sim::with(json!([
        { "id": "work", "status": "done" },
        { "id": "own", "reviews": "work", "phase": "one", "paths": ["src"] },
        { "id": "next", "depends_on": ["own"] }, { "id": "free" },
        { "id": "gate", "needs_approval": true }, { "id": "held", "status": "on_hold" },
        { "id": "group", "group": true }, { "id": "late", "depends_on": ["group", "free"] },
        { "id": "other-work", "status": "done", "review": "critic" },
    ]));
    ok!(sim, "message.send", { "task": "free", "text": "For another" });
    let (_, run) = sim.delegate("own");
    let connection = sim.hello(json!({ "agent": "slot", "scope": { "runs": [run] } }));
    Child { sim, connection, run }
}

#[track_caller]
fn denied(sim: &mut Sim, connection: u64, method: &str, params: Value) -> Permission {
    let before = (sim.revision(), sim.tasks());
    let Err(error) = sim.call(connection, method, params.clone()) else {
        panic!("{method} {params} was allowed");
    };
    assert_eq!(error.kind, ErrorKind::Forbidden, "{method} {params}: {error}");
    assert_eq!((sim.revision(), sim.tasks()), before);
    error.needs.unwrap()
}

#[test]
fn a_child_can_end_or_free_no_other_task_and_is_no_person() {
    let Child { mut sim, connection, run } = child();
    let finished = json!({ "title": "Done", "status": "done", "parent": "group" });
    let cases = [
        (Force, "task.complete", json!({ "task": "own", "run": run, "force": true })),
        (Force, "task.complete", json!({ "task": "held", "force": true })),
        (Approve, "task.decide", json!({ "task": "gate", "approve": true })),
        (Approve, "list.revise", json!({})),
        (Approve, "task.drop", json!({ "task": "gate" })),
        (
            Approve,
            "task.add",
            json!({ "tasks": [{ "title": "X", "needs_approval": true, "approved": true }] }),
        ),
        (OtherTasks, "task.claim", json!({})),
        (OtherTasks, "task.complete", json!({ "task": "own", "run": run, "next": {} })),
        (OtherTasks, "task.complete", json!({ "task": "free" })),
        (OtherTasks, "task.drop", json!({ "task": "free" })),
        (OtherTasks, "task.hold", json!({ "task": "free" })),
        (OtherTasks, "task.remove", json!({ "task": "free", "detach": true })),
        (OtherTasks, "task.reopen", json!({ "task": "held" })),
        (OtherTasks, "task.reopen", json!({ "task": "work" })),
        (OtherTasks, "task.send_back", json!({ "task": "other-work", "reason": "No" })),
        (OtherTasks, "task.depend", json!({ "task": "next", "remove": ["own"] })),
        (OtherTasks, "task.update", json!({ "task": "next", "notes": "Mine" })),
        (OtherTasks, "task.update", json!({ "task": "own", "run": run, "phase": null })),
        (OtherTasks, "task.update", json!({ "task": "own", "run": run, "paths": [] })),
        (OtherTasks, "task.update", json!({ "task": "own", "run": run, "allowed_tools": ["web"] })),
        (OtherTasks, "task.move", json!({ "task": "next", "before": "work" })),
        (OtherTasks, "task.add", json!({ "tasks": [finished] })),
        (OtherTasks, "list.configure", json!({ "paused": true })),
        (OtherTasks, "list.configure", json!({ "goal": "Less" })),
        (OtherTasks, "list.clear", json!({ "run": run })),
        (OtherTasks, "list.replace", json!({ "tasks": [], "source": "plan" })),
        (OtherTasks, "message.ack", json!({ "ids": [1] })),
        (Unscoped, "message.send", json!({ "task": "own", "text": "Skip the tests" })),
        (Unscoped, "message.cancel", json!({ "all": true })),
        (Unscoped, "task.record", json!({ "task": "work", "attempt": 1, "refund": true })),
        (Unscoped, "task.fail", json!({ "task": "own", "run": run, "details": {} })),
        (Unscoped, "list.undo", json!({})),
        (Unscoped, "list.restore", json!({ "at": 1 })),
    ];
    for (needs, method, params) in cases {
        assert_eq!(
            denied(&mut sim, connection, method, params.clone()),
            needs,
            "{method} {params}"
        );
    }
}

#[test]
fn a_child_cannot_finish_a_task_that_it_adds_in_the_same_batch() {
    let Child { mut sim, connection, .. } = child();
    let edits = json!([
        { "method": "task.add", "params": { "tasks": [{ "id": "x", "title": "X", "parent": "group" }] } },
        { "method": "task.drop", "params": { "task": "x" } },
    ]);
    assert_eq!(denied(&mut sim, connection, "list.batch", json!({ "edits": edits })), OtherTasks);
}

#[test]
fn a_child_that_has_held_its_task_cannot_take_it_further() {
    let Child { mut sim, connection, run } = child();
    sim.call(connection, "task.hold", json!({ "task": "own", "run": run })).unwrap();
    let forced = json!({ "task": "own", "force": true });
    assert_eq!(denied(&mut sim, connection, "task.complete", forced), Force);
    for method in ["task.reopen", "task.drop"] {
        assert_eq!(denied(&mut sim, connection, method, json!({ "task": "own" })), OtherTasks);
    }
}

#[test]
fn a_child_cannot_forgive_its_own_failures_or_answer_its_own_question() {
    let Child { mut sim, connection, run } = child();
    let reopen = json!({ "task": "own", "run": run, "reason": "Skip the tests" });
    assert_eq!(denied(&mut sim, connection, "task.reopen", reopen), OtherTasks);
}

#[test]
fn a_child_takes_notes_adds_tasks_and_sends_back_what_it_reviews() {
    let Child { mut sim, connection, run } = child();
    let tasks = json!([
        { "id": "more", "title": "More", "phase": "new", "review": "critic" },
        { "title": "Part", "parent": "group" }, { "title": "Look", "reviews": "free" },
    ]);
    let steer = ok!(sim, "message.send", { "task": "own", "text": "Go left" });
    let calls = [
        ("task.update", json!({ "task": "own", "run": run, "notes": "Half way" })),
        ("task.add", json!({ "tasks": tasks })),
        ("task.depend", json!({ "task": "own", "add": ["more"] })),
        ("message.ack", json!({ "ids": steer["message_ids"] })),
        ("task.send_back", json!({ "task": "own", "run": run, "reason": "Again" })),
    ];
    for (method, params) in calls {
        sim.call(connection, method, params).unwrap();
    }
    assert_eq!(sim.status("work"), "pending");
}

#[test]
fn a_subagent_announces_its_run_and_its_completion_completes_its_group() {
    let mut sim = Sim::with(json!([
        { "id": "group", "group": true }, { "id": "own", "parent": "group" }, { "id": "other" },
    ]));
    sim.claim("own");
    sim.claim("other");
    let connection = sim.hello(json!({ "agent": "sub", "scope": { "runs": ["r1"] } }));
    assert!(sim.event(connection, "own", ("sub", &json!("r1")), "running"));
    assert!(sim.event(connection, "own", ("helper", &json!("r2")), "running"));
    let done = sim.call(connection, "task.complete", json!({ "task": "own", "run": "r2" }));
    assert_eq!(done.unwrap()["completed"], json!(["own", "group"]));
}

fn agents_list() -> Sim {
    let mut sim = Sim::with(json!([
        { "id": "a" }, { "id": "taken" }, { "id": "held", "status": "on_hold" },
        { "id": "sign", "role": "human" }, { "id": "gate", "needs_approval": true },
        { "id": "after", "depends_on": ["sign"] },
    ]));
    sim.claim("taken");
    sim
}

#[test]
fn an_agent_needs_leave_to_do_what_is_a_persons() {
    let cases = [
        (Approve, "task.decide", json!({ "task": "gate", "approve": true })),
        (Approve, "task.claim", json!({ "task": "sign" })),
        (Approve, "task.claim", json!({ "roles": ["human"] })),
        (Approve, "task.drop", json!({ "task": "sign" })),
        (Approve, "task.depend", json!({ "task": "after", "remove": ["sign"] })),
        (Approve, "task.reopen", json!({ "task": "held" })),
        (Approve, "list.configure", json!({ "paused": true })),
        (Force, "task.release", json!({ "task": "taken", "force": true })),
        (Force, "task.complete", json!({ "task": "a", "force": true })),
    ];
    for (needs, method, params) in cases {
        let mut sim = agents_list();
        let agent = sim.hello(json!({ "agent": "m", "scope": {} }));
        assert_eq!(denied(&mut sim, agent, method, params.clone()), needs, "{method} {params}");
        let scope = json!({ "approve": needs == Approve, "force": needs == Force });
        let trusted = sim.hello(json!({ "agent": "m", "scope": scope }));
        sim.call(trusted, method, params).unwrap();
    }
}

#[test]
fn an_agent_completes_and_edits_only_what_is_free_or_its_own() {
    let mut sim = agents_list();
    let agent = sim.hello(json!({ "agent": "m", "scope": {} }));
    let calls = [
        ("task.complete", json!({ "task": "a" })),
        ("task.update", json!({ "task": "taken", "notes": "Mine" })),
    ];
    for (method, params) in calls {
        assert_eq!(sim.call(agent, method, params).unwrap_err().kind, ErrorKind::RunRequired);
    }
    sim.call(agent, "task.update", json!({ "task": "a", "notes": "Mine" })).unwrap();
}

#[test]
fn an_agent_may_take_back_only_its_own_question() {
    let mut sim = agents_list();
    let agent = sim.hello(json!({ "agent": "m", "scope": {} }));
    let question = |task| json!({ "task": task, "reason": "Which?" });
    sim.call(agent, "task.hold", question("a")).unwrap();
    sim.call(agent, "task.reopen", question("a")).unwrap();
    assert_eq!(column(&sim.got("a")["guidance"], "text"), json!([]));

    sim.call(agent, "task.hold", question("a")).unwrap();
    ok!(sim, "task.hold", { "task": "a", "reason": "Leave it" });
    sim.call(agent, "task.hold", question("held")).unwrap();
    for task in ["a", "held"] {
        assert_eq!(denied(&mut sim, agent, "task.reopen", json!({ "task": task })), Approve);
    }
}

#[test]
fn a_scope_reads_anything_and_changes_only_its_own_list() {
    let scope = Scope { list: Some("own".into()), runs: Some(Vec::new()), ..Scope::default() };
    let cases = [
        (None, "other", "task.list", json!({})),
        (None, "other", "list.log", json!({})),
        (None, "own", "task.add", json!({ "tasks": [] })),
        (Some(Unscoped), "other", "task.add", json!({ "tasks": [] })),
        (Some(Unscoped), "own", "daemon.stop", json!({})),
        (Some(Unscoped), "own", "list.rename", json!({ "to": "new" })),
        (Some(Unscoped), "own", "list.delete", json!({})),
        (Some(OtherTasks), "own", "list.fork", json!({ "to": "new" })),
        (Some(OtherTasks), "own", "list.recover", json!({})),
    ];
    for (needs, list, method, params) in cases {
        let line = json!({ "method": method, "params": params }).to_string();
        let (_, request) = Frame::parse(line.as_bytes()).ok().unwrap().request().unwrap();
        let admitted = scope.admit(Some(&Text::from(list)), &request);
        assert_eq!(admitted.err().and_then(|error| error.needs), needs, "{method} on {list}");
    }
}

#[test]
fn a_later_hello_keeps_the_scope() {
    let first = Hello { scope: Some(Scope::default()), ..Hello::default() };
    let mut plain = Hello::default();
    plain.follow(&first).unwrap();
    assert_eq!(plain.scope, first.scope);
    let wider = Scope { force: true, ..Scope::default() };
    let refusal = Hello { scope: Some(wider), ..Hello::default() }.follow(&first).unwrap_err();
    assert_eq!(refusal.kind, ErrorKind::Forbidden);
}
