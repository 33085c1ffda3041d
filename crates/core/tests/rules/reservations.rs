//! Paths and counted resources.

use serde_json::json;

use crate::sim::Sim;
use crate::{ok, refused};

#[test]
fn paths_overlap_by_whole_components_up_to_the_first_glob() {
    let cases = [
        ("src/a.rs", "src/a.rs", true),
        ("src", "src/deep/a.rs", true),
        ("./src//a.rs", "src/", true),
        ("src/*.rs", "src/b/c.md", true),
        ("**/*.md", "anything", true),
        ("a/../b", "b/c", true),
        ("src/a", "src/ab", false),
        ("src/a/*.rs", "src/b/*.rs", false),
        ("src/a.rs", "a.rs", false),
    ];
    for (first, second, overlap) in
        cases.into_iter().flat_map(|(a, b, overlap)| [(a, b, overlap), (b, a, overlap)])
    {
        let mut sim =
            Sim::with(json!([{ "id": "a", "paths": [first] }, { "id": "b", "paths": [second] }]));
        sim.next();
        assert_eq!(sim.next(), if overlap { "busy" } else { "b" }, "{first} and {second}");
    }
}

#[test]
fn resources_are_counted() {
    let mut sim =
        Sim::with(["a", "b", "c", "d"].map(|id| json!({ "id": id, "resources": ["gpu"] })).into());
    assert_eq!([(); 2].map(|()| sim.next()), ["a", "busy"]);
    refused!(sim, AtCapacity, "task.claim", { "agent": "w", "task": "b" });
    ok!(sim, "list.configure", { "resources": { "gpu": 3 } });
    assert_eq!([(); 3].map(|()| sim.next()), ["b", "c", "busy"]);
    sim.finish("b");
    assert_eq!(sim.next(), "d");
}

#[test]
fn a_task_that_was_passed_over_is_not_starved() {
    let mut sim = Sim::with(json!([
        { "id": "small", "paths": ["src/a"] }, { "id": "wide", "paths": ["src"], "role": "rare" },
        { "id": "eager", "paths": ["src/b"] }, { "id": "apart", "paths": ["docs"] },
    ]));
    assert_eq!(sim.next(), "small");
    assert_eq!(sim.next_with(json!({ "roles": ["rare"] })), "apart");
    refused!(sim, Conflict, "task.claim", { "agent": "w", "task": "eager" });
    sim.finish("small");
    ok!(sim, "task.update", { "task": "wide", "notes": "An edit keeps its turn" });
    assert_eq!(sim.next(), "busy");
    assert_eq!(
        ok!(sim, "task.why", { "task": "eager" })["causes"][0]["command"],
        "tasklane claim wide"
    );
    assert_eq!(sim.next_with(json!({ "roles": ["rare"] })), "wide");
    sim.finish("wide");
    assert_eq!(sim.next(), "eager");
}

#[test]
fn a_task_that_nobody_asked_for_bars_nothing() {
    let mut sim = Sim::with(
        json!([{ "id": "a", "paths": ["x"], "role": "human" }, { "id": "b", "paths": ["x"] }]),
    );
    assert_eq!(sim.next(), "b");
}

#[test]
fn reservations_never_stop_what_their_task_waits_for() {
    let mut sim = Sim::with(json!([
        { "id": "parent", "paths": ["src"], "resources": ["db"] }, { "id": "rival", "paths": ["src"] },
        { "id": "needed", "paths": ["src/a"], "resources": ["db"] },
    ]));
    assert_eq!([(); 2].map(|()| sim.next()), ["parent", "busy"]);
    sim.add(
        json!([{ "id": "sub", "parent": "parent", "paths": ["src/a"], "depends_on": ["needed"] }]),
    );
    for task in ["needed", "sub"] {
        assert_eq!([(); 2].map(|()| sim.next()), [task, "busy"]);
        sim.finish(task);
    }
    sim.finish("parent");
    assert_eq!(sim.next(), "rival");
}

#[test]
fn a_running_task_takes_more_only_if_it_is_free() {
    let mut sim = Sim::with(
        json!([{ "id": "a", "paths": ["x"], "resources": ["db"] }, { "id": "b", "paths": ["y"] }]),
    );
    assert_eq!([(); 2].map(|()| sim.next()), ["a", "b"]);
    refused!(sim, Conflict, "task.update", { "task": "b", "paths": ["x/1"] });
    refused!(sim, Conflict, "task.update", { "task": "b", "resources": ["db"] });
    ok!(sim, "task.update", { "task": "b", "paths": ["y", "y/1", "z"] });
}
