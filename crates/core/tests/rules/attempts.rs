//! Who may end an attempt, and what comes of it. `tests/lifecycle.rs` has the lifecycle table.

use serde_json::json;
use tasklane_core::limits;

use crate::sim::{PLAIN, Sim};
use crate::{ok, refused};

const ENDINGS: [&str; 7] = [
    "task.complete",
    "task.fail",
    "task.release",
    "task.hold",
    "task.reopen",
    "task.drop",
    "task.remove",
];

#[test]
fn h7_h12_ending_an_attempt_takes_a_live_run_or_force() {
    for method in ENDINGS {
        let mut sim = Sim::of(&["a", "b"]);
        let old = sim.claim("a");
        ok!(sim, "task.release", { "task": "a", "run": old });
        let (live, other) = (sim.claim("a"), sim.claim("b"));
        refused!(sim, RunRequired, method, { "task": "a" });
        for run in [&old, &other, &json!("made-up")] {
            refused!(sim, StaleRun, method, { "task": "a", "run": run });
            refused!(sim, StaleRun, method, { "task": "a", "run": run, "force": true });
        }
        refused!(sim, StaleRun, "task.update", { "task": "a", "run": old, "notes": "mine" });
        refused!(sim, StaleRun, "run.heartbeat", { "task": "a", "run": old });
        ok!(sim, method, { "task": "a", "force": true });
        assert!(sim.journal.last().unwrap().forced);
        refused!(sim, StaleRun, "run.heartbeat", { "task": "a", "run": live });
    }
}

#[test]
fn h7_a_running_task_that_gains_a_dependency_runs_on_but_cannot_complete() {
    let mut sim = Sim::of(&["a", "b"]);
    let run = sim.claim("a");
    ok!(sim, "task.depend", { "task": "a", "add": ["b"] });
    assert_eq!((sim.status("a"), sim.blockers("a")), ("in_progress".into(), "b".into()));
    refused!(sim, NotReady, "task.complete", { "task": "a", "run": run });
    sim.finish("b");
    ok!(sim, "task.complete", { "task": "a", "run": run });
}

#[test]
fn only_a_task_that_was_never_attempted_is_completed_with_no_run() {
    let mut sim = Sim::of(&["a", "b", "c:b"]);
    ok!(sim, "task.complete", { "task": "a" });
    refused!(sim, NotReady, "task.complete", { "task": "c", "force": true });
    let run = sim.claim("b");
    ok!(sim, "task.release", { "task": "b", "run": run });
    refused!(sim, RunRequired, "task.complete", { "task": "b" });
    assert_eq!(sim.finish("b")["completed"], json!(["b"]));
}

#[test]
fn h13_h15_failures_are_bounded_told_to_the_next_and_reset_by_reopening() {
    let mut sim = Sim::of(&["base", "a:base"]);
    ok!(sim, "task.complete", { "task": "base", "summary": "Use port 80" });
    ok!(sim, "list.configure", { "max_failures": 2 });
    let run = sim.claim("a");
    ok!(sim, "task.update", { "task": "a", "run": run, "notes": "Tried X" });
    ok!(sim, "task.fail", { "task": "a", "run": run, "reason": "X is wrong" });
    sim.restart();

    let claimed = ok!(sim, "task.claim", { "agent": "second" });
    let past = &claimed["previous_attempts"][0];
    assert_eq!(
        [&past["agent"], &past["outcome"], &past["reason"], &past["notes"]],
        ["w", "failed", "X is wrong", "Tried X"]
    );
    assert_eq!(claimed["dependencies"][0]["summary"], "Use port 80");
    assert_eq!(
        claimed["metadata"],
        json!({ "pi.todo/list-id": "list", "pi.todo/task-id": "a", "tasklane/attempt": "2" })
    );
    let held = ok!(sim, "task.fail", { "task": "a", "run": claimed["run"], "reason": "So is Y" });
    assert_eq!(held["task"]["hold_reason"], "failed 2 times: So is Y");

    ok!(sim, "task.update", { "task": "a", "title": "An edit retries nothing" });
    assert_eq!(sim.next(), "stuck");
    assert_eq!(ok!(sim, "task.reopen", { "task": "a" })["task"].get("hold_reason"), None);
    let run = sim.claim("a");
    assert_eq!(ok!(sim, "task.fail", { "task": "a", "run": run })["task"]["status"], "pending");
}

#[test]
fn a_release_or_a_stop_is_no_failure() {
    let mut sim = Sim::of(&["a"]);
    ok!(sim, "list.configure", { "max_failures": 1 });
    let run = sim.claim("a");
    ok!(sim, "task.release", { "task": "a", "run": run });
    let run = sim.claim("a");
    assert!(sim.event(PLAIN, "a", ("w", &run), "stopped"));
    let run = sim.claim("a");
    assert!(sim.event(PLAIN, "a", ("w", &run), "completed"));
    assert_eq!(sim.status("a"), "on_hold");
}

#[test]
fn with_verify_only_the_claimant_completes_or_discards() {
    let mut sim = Sim::of(&["a", "b:a"]);
    let run = ok!(sim, "task.claim", { "agent": "runner", "verify": true })["run"].take();
    assert!(sim.event(PLAIN, "a", ("child", &json!("r1")), "running"));
    refused!(sim, Conflict, "task.drop", { "task": "a", "run": "r1", "force": true });
    refused!(sim, Conflict, "task.remove", { "task": "a", "run": "r1", "detach": true });
    refused!(sim, Conflict, "list.clear", { "run": "r1" });
    refused!(sim, Conflict, "task.update", { "task": "a", "run": "r1", "group": true });
    for _ in 0..2 {
        assert_eq!(
            ok!(sim, "task.complete", { "task": "a", "run": "r1", "summary": "Did it" })["unblocked"],
            json!([])
        );
    }
    let task = sim.task("a");
    assert_eq!(
        [&task["status"], &task["owner"], &task["summary"]],
        ["in_progress", "runner", "Did it"]
    );
    assert_eq!(ok!(sim, "task.complete", { "task": "a", "run": run })["unblocked"], json!(["b"]));
}

#[test]
fn an_attempt_refuses_new_runs_rather_than_forget_ended_ones() {
    let mut sim = Sim::of(&["a"]);
    sim.claim("a");
    let applied = (0..2 * limits::ENDED_RUNS)
        .filter(|n| sim.event(PLAIN, "a", ("x", &json!(format!("r{n}"))), "running"));
    assert_eq!(applied.count(), limits::ENDED_RUNS + 1);
    assert!(!sim.event(PLAIN, "a", ("x", &json!("r0")), "running"));
}

#[test]
fn no_read_shows_a_run_id() {
    let mut sim = Sim::of(&["a"]);
    let run = sim.claim("a");
    let mut seen = json!([ok!(sim, "task.get", { "task": "a" }), sim.tasks()]).to_string();
    ok!(sim, "task.complete", { "task": "a", "run": run });
    seen += &sim.task("a").to_string();
    assert!(!seen.contains(run.as_str().unwrap()), "{seen}");
}

#[test]
fn a_live_run_is_not_called_stale_for_being_of_another_task() {
    let mut sim = Sim::of(&["a"]);
    let run = sim.claim("a");
    sim.add(json!([{ "id": "sub", "parent": "a" }]));
    sim.claim("sub");
    refused!(sim, RunRequired, "task.drop", { "task": "a", "run": run });
}
