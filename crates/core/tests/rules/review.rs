//! Reviews, and sending work back.

use serde_json::json;

use crate::sim::Sim;
use crate::{ok, refused};

#[test]
fn a_review_stands_between_a_task_and_its_dependents_whenever_they_are_added() {
    let mut sim = Sim::with(
        json!([{ "id": "early", "depends_on": ["work"] }, { "id": "work", "review": "human" }]),
    );
    sim.add(json!([{ "id": "second", "reviews": "work" }]));
    sim.add(json!([{ "id": "late", "depends_on": ["work"] }]));
    assert_eq!(sim.finish("work")["unblocked"], json!(["work-review", "second"]));
    assert_eq!([sim.blockers("early"), sim.blockers("late")], ["work-review second"; 2]);
    refused!(sim, Conflict, "task.depend", { "task": "late", "remove": ["second"] });
    sim.finish("second");
    assert_eq!(sim.next(), "busy");
    assert_eq!(
        ok!(sim, "task.complete", { "task": "work-review" })["unblocked"],
        json!(["early", "late"])
    );
}

#[test]
fn a_plan_with_reviews_is_identical_to_itself() {
    let plan = json!([{ "title": "work", "review": "human" }, { "title": "next", "depends_on": ["work"] }]);
    let mut sim = Sim::new();
    assert_eq!(
        [(); 2].map(|()| ok!(sim, "list.replace", { "tasks": plan })["revision"].take()),
        [1, 1]
    );
}

#[test]
fn sending_back_reopens_the_work_with_the_comments_and_the_review_waits_again() {
    let mut sim = Sim::with(
        json!([{ "id": "work", "review": "critic" }, { "id": "next", "depends_on": ["work"] }]),
    );
    refused!(sim, NotReady, "task.send_back", { "task": "work-review", "reason": "Early" });
    let run = sim.claim("work");
    ok!(sim, "task.complete", { "task": "work", "run": run });
    let review = sim.claim("work-review");
    refused!(sim, RunRequired, "task.send_back", { "task": "work", "reason": "No tests" });
    refused!(sim, Invalid, "task.send_back", { "task": "work-review", "run": review });
    refused!(sim, Invalid, "task.send_back", { "task": "next", "reason": "Not a review" });
    ok!(sim, "task.send_back", { "task": "work-review", "run": review, "reason": "No tests" });
    assert_eq!((sim.ready(), sim.blockers("work-review")), ("work".into(), "work".into()));
    refused!(sim, StaleRun, "task.complete", { "task": "work", "run": run });
    let past = &ok!(sim, "task.claim", { "agent": "w" })["previous_attempts"][0];
    assert_eq!([&past["outcome"], &past["reason"]], ["sent_back", "No tests"]);
}

#[test]
fn sending_back_a_group_reopens_its_subtasks() {
    let mut sim = Sim::with(
        json!([{ "id": "g", "group": true, "review": "critic" }, { "id": "a", "parent": "g" }]),
    );
    sim.finish("a");
    ok!(sim, "task.send_back", { "task": "g", "reason": "Again" });
    assert_eq!((sim.ready(), sim.status("g")), ("a".into(), "pending".into()));
}

#[test]
fn a_task_may_wait_for_thousands_of_reviews() {
    let mut sim = Sim::with((0..5_000).map(|_| json!({ "title": "t", "review": "r" })).collect());
    sim.add(json!([{ "id": "all", "depends_on": (1..=5_000).map(|n| format!("T{n}")).collect::<Vec<_>>() }]));
    assert_eq!(sim.task("all")["depends_on"].as_array().unwrap().len(), 10_000);
}
