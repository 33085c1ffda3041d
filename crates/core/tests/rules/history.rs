//! Fork, restore and undo, and how much history is kept.

use serde_json::json;
use tasklane_core::history::{Checkpoint, new_floor};
use tasklane_core::{ErrorKind, Input, Time, limits};

use crate::sim::{PLAIN, Sim};
use crate::{ok, refused};

#[test]
fn h9_a_fork_is_its_own_list_without_the_claims() {
    let mut sim = Sim::with(json!([{ "title": "a" }, { "title": "b" }]));
    sim.finish("a");
    let run = sim.claim("b");
    let mut fork = Sim::new();
    let caller = fork.ticket(PLAIN);
    fork.input(Input::Fork { caller, key: None, source: sim.at(3).into() });
    assert_eq!([fork.status("a"), fork.status("b")], ["completed", "pending"]);
    refused!(fork, StaleRun, "task.complete", { "task": "b", "run": run });
    assert_eq!(fork.add(json!([{ "title": "c" }]))["ids"], json!(["T3"]));
    ok!(sim, "task.complete", { "task": "b", "run": run });
}

#[test]
fn restoring_is_a_new_revision_that_revives_no_run_and_ends_none_unasked() {
    let mut sim = Sim::of(&["a", "b", "gone"]);
    let (ended, lasting) = (sim.claim("a"), sim.claim("b"));
    ok!(sim, "task.complete", { "task": "a", "run": ended });
    ok!(sim, "task.remove", { "task": "gone" });
    sim.add(json!([{ "title": "later" }]));
    let late = sim.claim("later");
    refused!(sim, RunRequired, "list.restore", { "at": 3 });
    let restored = ok!(sim, "list.restore", { "at": 3, "force": true });
    assert_eq!([&restored["revision"], &restored["ids"]], [&json!(8), &json!(["a", "gone", "T1"])]);
    assert_eq!((sim.ids(), sim.ready()), ("a b gone".into(), "a gone".into()));
    refused!(sim, StaleRun, "task.complete", { "task": "a", "run": ended });
    refused!(sim, StaleRun, "task.complete", { "task": "T1", "run": late });
    ok!(sim, "run.heartbeat", { "task": "b", "run": lasting });

    ok!(sim, "list.restore", { "at": 1, "force": true });
    assert_eq!(ok!(sim, "task.claim", { "agent": "w" })["task"]["attempt"], 2);
    assert_eq!(sim.add(json!([{ "title": "new" }]))["ids"], json!(["T2"]));
}

#[test]
fn undo_walks_back_through_the_callers_own_edits() {
    let mut sim = Sim::of(&["a", "b:a"]);
    let me = sim.connect("me", false);
    let before = sim.task("b");
    sim.call(me, "task.update", json!({ "task": "b", "title": "mine" })).unwrap();
    sim.call(me, "list.configure", json!({ "goal": "mine" })).unwrap();
    sim.call(me, "task.remove", json!({ "task": "b" })).unwrap();
    sim.add(json!([{ "id": "theirs" }]));
    let undone = [(); 3].map(|()| sim.call(me, "list.undo", json!({})).unwrap()["undone"].take());
    assert_eq!(undone, [4, 3, 2]);
    assert_eq!(sim.ids(), "a b theirs");
    assert_eq!(
        [&sim.task("b")["title"], &sim.task("b")["blocked_by"]],
        [&before["title"], &before["blocked_by"]]
    );
    assert_eq!(ok!(sim, "list.get", {}).get("goal"), None);
    assert_eq!(sim.call(me, "list.undo", json!({})).unwrap_err().kind, ErrorKind::NotFound);
}

#[test]
fn undo_says_why_it_will_not_take_back_what_others_built_on() {
    let add = ("task.add", json!({ "tasks": [{ "id": "x", "title": "x" }] }));
    let cases = [
        (add.clone(), ("task.claim", json!({ "agent": "w", "task": "x" })), "x changed again"),
        (add.clone(), ("task.depend", json!({ "task": "b", "add": ["x"] })), "b depends on x"),
        (add, ("task.remove", json!({ "task": "x" })), "x has been added or removed"),
        (
            ("task.complete", json!({ "task": "a" })),
            ("task.claim", json!({ "agent": "w" })),
            "b has gone on from a",
        ),
        (
            ("list.configure", json!({ "goal": "1" })),
            ("list.configure", json!({ "goal": "2" })),
            "settings have changed",
        ),
    ];
    for (mine, theirs, why) in cases {
        let mut sim = Sim::of(&["a", "b:a"]);
        let me = sim.connect("me", false);
        sim.call(me, mine.0, mine.1).unwrap();
        ok!(sim, theirs.0, theirs.1);
        let error = sim.call(me, "list.undo", json!({})).unwrap_err();
        assert!(error.kind == ErrorKind::Conflict && error.message.contains(why), "{error}");
        assert_eq!(sim.revision(), 3);
    }
}

#[test]
fn undoing_a_completion_does_not_revive_its_run() {
    let mut sim = Sim::of(&["a"]);
    let (me, run) = (sim.connect("w", false), sim.claim("a"));
    ok!(sim, "task.complete", { "task": "a", "run": run });
    sim.call(me, "list.undo", json!({})).unwrap();
    assert_eq!(sim.ready(), "a");
    refused!(sim, StaleRun, "task.complete", { "task": "a", "run": run });
}

#[test]
fn history_is_kept_for_thirty_days_or_up_to_its_size_and_never_under_a_thousand_revisions() {
    let day = |days: i64| Time::from_millis(days * 86_400_000);
    let checkpoints = |journal_bytes| {
        [0, 1, 2, 3].map(|n| Checkpoint {
            revision: n * 5_000,
            at: day(n as i64 * 10),
            snapshot_bytes: 1,
            journal_bytes,
        })
    };
    assert_eq!(new_floor(&checkpoints(1), 20_000, day(40), limits::HISTORY_AGE), None);
    assert_eq!(new_floor(&checkpoints(1), 20_000, day(51), limits::HISTORY_AGE), Some(10_000));
    assert_eq!(new_floor(&checkpoints(1), 16_000, day(999), limits::HISTORY_AGE), Some(15_000));
    assert_eq!(new_floor(&checkpoints(1), 15_999, day(999), limits::HISTORY_AGE), Some(10_000));
    assert_eq!(
        new_floor(
            &checkpoints(limits::HISTORY_BYTES * 3 / 10),
            20_000,
            day(30),
            limits::HISTORY_AGE
        ),
        Some(5_000)
    );
}

#[test]
fn undo_does_not_hold_up_work_that_has_begun_in_a_later_phase() {
    let mut sim = Sim::with(json!([{ "id": "a", "phase": "p" }, { "id": "b", "phase": "q" }]));
    ok!(sim, "list.configure", { "phases": [{ "name": "p" }, { "name": "q", "after": ["p"] }] });
    let me = sim.connect("me", false);
    sim.call(me, "task.complete", json!({ "task": "a" })).unwrap();
    sim.claim("b");
    assert!(
        sim.call(me, "list.undo", json!({}))
            .unwrap_err()
            .message
            .ends_with("b has been started since")
    );
}

#[test]
fn restore_gives_a_running_task_its_approval_back() {
    let mut sim = Sim::with(json!([{ "id": "a", "needs_approval": true }]));
    ok!(sim, "task.decide", { "task": "a", "approve": true });
    sim.claim("a");
    let approved_at = sim.revision();
    ok!(sim, "list.replace", { "tasks": [{ "id": "a", "title": "a" }], "force": true });
    ok!(sim, "list.restore", { "at": approved_at });
    assert_eq!(sim.status("a"), "in_progress");
    assert_eq!(sim.task("a")["approved"], true);
}
