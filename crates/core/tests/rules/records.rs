//! The records of attempts: what is in them, adding to them, and proposing a result.

use serde_json::{Value, json};
use tasklane_core::model::{Action, Change};

use crate::sim::{Sim, column};
use crate::{ok, refused};

fn attempts(sim: &mut Sim, id: &str, field: &str) -> Value {
    column(&sim.got(id)["attempts"], field)
}

fn fail(sim: &mut Sim, id: &str) {
    let run = sim.claim(id);
    ok!(sim, "task.fail", { "task": id, "run": run, "reason": "No" });
}

#[test]
fn a_plain_completion_stores_no_record_and_still_shows_one() {
    let mut sim = Sim::of(&["a"]);
    let run = sim.claim("a");
    sim.pass(1_000);
    ok!(sim, "task.complete", { "task": "a", "run": run, "summary": "First" });
    let Change::Task(stored) = &sim.journal.last().unwrap().changes[0] else { panic!() };
    assert_eq!(stored.state.records, None);

    let record = json!([{
        "attempt": 1, "agent": "w", "outcome": "completed", "summary": "First",
        "started_at": "1970-01-01T00:00:00.000Z", "ended_at": "1970-01-01T00:00:01.000Z",
    }]);
    let changes = [
        ("list.get", json!({})),
        ("task.update", json!({ "task": "a", "summary": "Edited" })),
        ("task.reopen", json!({ "task": "a" })),
    ];
    for (method, params) in changes {
        sim.call(0, method, params).unwrap();
        sim.restart();
        let got = sim.got("a");
        assert_eq!(got["attempts"], record, "after {method}");
        assert_eq!(got["totals"], json!({ "attempts": 1, "completions": 1 }));
        assert_eq!(got["task"].get("previous_attempts"), None);
        assert_eq!(got["task"].get("owner"), None);
    }
}

#[test]
fn totals_outlast_the_ten_and_previous_attempts_still_has_ten() {
    let mut sim = Sim::of(&["a"]);
    for _ in 0..12 {
        let details = json!({ "work_ms": 5, "usage": { "output_tokens": 2, "cost_usd": 0.25 } });
        let run = sim.claim("a");
        ok!(sim, "task.release", { "task": "a", "run": run, "details": details });
        let run = sim.claim("a");
        ok!(sim, "task.complete", { "task": "a", "run": run });
        ok!(sim, "task.reopen", { "task": "a" });
    }
    assert_eq!(attempts(&mut sim, "a", "attempt"), json!(Vec::from_iter(15..=24)));
    let previous = column(&sim.task("a")["previous_attempts"], "attempt");
    assert_eq!(previous, json!(Vec::from_iter((5..=23).step_by(2))));
    let usage = json!({ "output_tokens": 24, "cost_usd": 3.0 });
    let totals = json!({ "attempts": 24, "completions": 12, "work_ms": 60, "usage": usage });
    assert_eq!(sim.got("a")["totals"], totals);
}

#[test]
fn a_report_is_logged_as_one_and_its_summary_is_the_attempts_own() {
    let mut sim = Sim::of(&["a"]);
    let (run, child) = sim.delegate("a");
    assert_eq!(sim.got("a").get("reported"), None);
    ok!(sim, "task.complete", { "task": "a", "run": child, "summary": " The work " });
    assert_eq!(sim.journal.last().unwrap().action, Action::Reported);
    assert_eq!(sim.got("a")["reported"], json!({ "summary": "The work" }));
    ok!(sim, "task.fail", { "task": "a", "run": run, "details": { "cause": "check_failed" } });

    let (run, child) = sim.delegate("a");
    assert_eq!(sim.got("a").get("reported"), None);
    ok!(sim, "task.complete", { "task": "a", "run": child });
    assert_eq!(sim.got("a")["reported"], json!({}));
    let details = json!({ "commit": "abc", "flags": ["flaky", "no_change", "flaky"] });
    let complete = json!({ "task": "a", "run": run, "summary": "All of it", "details": details });
    for _repeat in 0..2 {
        let record = sim.call(0, "task.complete", complete.clone()).unwrap()["attempt"].take();
        assert_eq!(record["flags"], json!(["no_change", "flaky"]));
    }
    assert_eq!(attempts(&mut sim, "a", "summary"), json!(["The work", null]));
    assert_eq!(sim.task("a")["summary"], "All of it");
    let event = json!(sim.journal.last().unwrap().event(&"list".into(), None));
    assert_eq!([&event["action"], &event["tasks"][0]["commit"]], ["completed", "abc"]);
}

#[test]
fn only_the_claimant_gives_details_and_only_within_the_limits() {
    let mut sim = Sim::of(&["a", "b"]);
    let (run, child) = sim.delegate("a");
    let details = json!({ "commit": "abc" });
    for method in ["task.complete", "task.fail", "task.release", "task.hold", "task.reopen"] {
        refused!(sim, Forbidden, method, { "task": "a", "run": child, "details": details });
        refused!(sim, Forbidden, method, { "task": "a", "force": true, "details": details });
    }
    refused!(sim, Forbidden, "task.complete", { "task": "b", "details": details });
    refused!(sim, Limit, "task.fail", { "task": "a", "run": run, "details": { "files": vec!["f"; 101] } });
    refused!(sim, Invalid, "task.fail", { "task": "a", "run": run, "details": { "comit": "abc" } });
    refused!(sim, Invalid, "task.fail", { "task": "a", "run": run, "details": { "usage": { "cost_usd": -1 } } });
}

#[test]
fn a_delegated_runs_own_call_gives_the_cause_and_nobody_elses_does() {
    let cases = [
        ("task.hold", "question"),
        ("task.fail", "gave_up"),
        ("task.release", "gave_back"),
        ("task.send_back", "sent_back"),
    ];
    for (method, cause) in cases {
        for caller in ["child", "claimant", "person"] {
            let mut sim = Sim::with(json!([{ "id": "work" }, { "id": "a", "reviews": "work" }]));
            sim.finish("work");
            let (run, child) = sim.delegate("a");
            match caller {
                "child" => ok!(sim, method, { "task": "a", "run": child, "reason": "So" }),
                "claimant" => ok!(sim, method, { "task": "a", "run": run, "reason": "So" }),
                _ => ok!(sim, method, { "task": "a", "force": true, "reason": "So" }),
            };
            let expected = (caller == "child").then_some(cause);
            assert_eq!(attempts(&mut sim, "a", "cause"), json!([expected]), "{method} by {caller}");
        }
    }
}

#[test]
fn a_forced_completion_says_that_it_is_unchecked_and_where_the_work_is() {
    let mut sim = Sim::of(&["a"]);
    let (_, child) = sim.delegate("a");
    ok!(sim, "task.hold", { "task": "a", "run": child, "reason": "Which?" });
    let kept = json!([{ "branch": "kept/a" }]);
    ok!(sim, "task.record", { "task": "a", "attempt": 1, "details": { "kept": kept } });
    sim.finish("a");
    assert_eq!(attempts(&mut sim, "a", "cause"), json!(["question", "forced"]));
    assert_eq!(attempts(&mut sim, "a", "flags"), json!([null, ["unchecked"]]));
    assert_eq!(attempts(&mut sim, "a", "kept"), json!([kept, kept]));
    assert_eq!(sim.got("a")["totals"], json!({ "attempts": 1, "completions": 1 }));

    ok!(sim, "task.reopen", { "task": "a" });
    sim.delegate("a");
    sim.finish("a");
    let late = json!({ "cause": "stopped", "flags": ["side_work"] });
    let record = ok!(sim, "task.record", { "task": "a", "attempt": 2, "details": late });
    assert_eq!(record["attempt"]["cause"], "forced");
    assert_eq!(record["attempt"]["flags"], json!(["unchecked", "side_work"]));
}

#[test]
fn sending_work_back_keeps_the_record_of_its_completion() {
    let mut sim = Sim::with(json!([{ "id": "a", "review": "critic" }]));
    let run = sim.claim("a");
    ok!(sim, "task.complete", { "task": "a", "run": run, "details": { "commit": "abc" } });
    ok!(sim, "task.send_back", { "task": "a", "reason": "Again" });
    assert_eq!(attempts(&mut sim, "a", "outcome"), json!(["completed", "sent_back"]));
    assert_eq!(attempts(&mut sim, "a", "commit"), json!(["abc", null]));
    assert_eq!(column(&sim.task("a")["previous_attempts"], "outcome"), json!(["sent_back"]));
}

#[test]
fn details_that_come_later_count_once_and_outlive_an_undo() {
    let mut sim = Sim::of(&["a"]);
    let person = sim.connect("ada", false);
    sim.claim("a");
    refused!(sim, Conflict, "task.record", { "task": "a", "attempt": 1 });
    sim.call(person, "task.hold", json!({ "task": "a", "force": true })).unwrap();
    refused!(sim, NotFound, "task.record", { "task": "a", "attempt": 2 });

    let details =
        json!({ "kept": [{ "path": "/kept" }], "work_ms": 7, "usage": { "cost_usd": 0.1 } });
    let record = json!({ "task": "a", "attempt": 1, "details": details });
    let revision = sim.call(person, "task.record", record.clone()).unwrap()["revision"].take();
    assert_eq!(sim.call(person, "task.record", record).unwrap()["revision"], revision);
    ok!(sim, "task.record", { "task": "a", "attempt": 1, "details": { "work_ms": 9 } });

    assert_eq!(sim.call(person, "list.undo", json!({})).unwrap()["undone"], 3);
    assert_eq!(sim.status("a"), "pending");
    assert_eq!(attempts(&mut sim, "a", "kept"), json!([[{ "path": "/kept" }]]));
    let totals = json!({ "attempts": 1, "work_ms": 9, "usage": { "cost_usd": 0.1 } });
    assert_eq!(sim.got("a")["totals"], totals);
}

#[test]
fn a_refund_takes_back_exactly_one_failure_that_still_stands() {
    fn refund(sim: &mut Sim, attempt: u32) -> Value {
        let task =
            &ok!(sim, "task.record", { "task": "a", "attempt": attempt, "refund": true })["task"];
        json!([task["status"], task["failures"]])
    }

    let mut sim = Sim::of(&["a"]);
    for _ in 0..3 {
        fail(&mut sim, "a");
    }
    assert_eq!(refund(&mut sim, 2), json!(["pending", 2]));
    assert_eq!(refund(&mut sim, 2), json!(["pending", 2]));
    assert_eq!(attempts(&mut sim, "a", "outcome"), json!(["failed", "released", "failed"]));

    let run = sim.claim("a");
    assert_eq!(refund(&mut sim, 1), json!(["in_progress", 1]));
    ok!(sim, "task.fail", { "task": "a", "run": run });
    fail(&mut sim, "a");
    ok!(sim, "task.hold", { "task": "a", "reason": "Mine now" });
    assert_eq!(refund(&mut sim, 5), json!(["on_hold", 2]));

    ok!(sim, "task.reopen", { "task": "a" });
    fail(&mut sim, "a");
    assert_eq!(refund(&mut sim, 4), json!(["pending", 1]));
}

fn proposed() -> Sim {
    let mut sim = Sim::of(&["a", "b:a"]);
    let (run, child) = sim.delegate("a");
    let details = json!({ "diff": "d1" });
    refused!(sim, Invalid, "task.propose", { "task": "a", "run": run });
    refused!(sim, Forbidden, "task.propose", { "task": "a", "run": child, "details": details });
    ok!(sim, "task.propose", { "task": "a", "run": run, "reason": "Adds .env", "details": details });
    sim
}

#[test]
fn an_approval_binds_the_one_result_that_was_proposed() {
    let mut sim = proposed();
    let task = sim.task("a");
    assert_eq!([&task["status"], &task["hold_reason"]], ["awaiting_approval", "Adds .env"]);
    assert_eq!(task.get("failures"), None);
    assert_eq!(attempts(&mut sim, "a", "outcome"), json!(["released"]));
    assert_eq!(attempts(&mut sim, "a", "cause"), json!(["needs_approval"]));

    let task = ok!(sim, "task.decide", { "task": "a", "approve": true })["task"].take();
    assert_eq!(
        json!([task["ready"], task["approved"], task["hold_reason"]]),
        json!([true, null, null])
    );
    refused!(sim, Conflict, "task.record", { "task": "a", "attempt": 1, "details": { "diff": "d2" } });
    let run = sim.claim("a");
    ok!(sim, "task.propose", { "task": "a", "run": run, "details": { "diff": "d2" } });
    assert_eq!(attempts(&mut sim, "a", "approved"), json!([true, null]));
}

#[test]
fn nothing_but_an_approval_approves_or_completes_a_proposal() {
    let mut sim = proposed();
    refused!(sim, NotReady, "task.complete", { "task": "a", "force": true });
    for method in ["task.reopen", "task.drop"] {
        let edits = json!([{ "method": method, "params": { "task": "a" } }]);
        refused!(sim, Forbidden, "list.batch", { "edits": edits, "guard": [] });
    }
    ok!(sim, "task.hold", { "task": "a" });
    refused!(sim, NotReady, "task.complete", { "task": "a", "force": true });
    ok!(sim, "list.replace", { "tasks": [{ "title": "a", "status": "done" }, { "title": "b" }] });
    assert_eq!(sim.status("a"), "on_hold");

    ok!(sim, "task.reopen", { "task": "a" });
    ok!(sim, "task.update", { "task": "a", "needs_approval": true });
    ok!(sim, "task.decide", { "task": "a", "approve": true });
    assert_eq!(attempts(&mut sim, "a", "approved"), json!([null]));
}
