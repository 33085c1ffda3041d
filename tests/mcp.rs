//! `tasklane mcp`. The official client drives it in the second suite.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Agent, Home, LIST, running, signal, wait_until};

/// Each task is written as `"id:dependency,dependency"`.
fn plan(tasks: &[&str]) -> Value {
    let item = |task: &&str| {
        let (id, after) = task.split_once(':').unwrap_or((task, ""));
        json!({ "id": id, "subject": format!("Do {id}"), "depends_on": after.split_terminator(',').collect::<Vec<_>>() })
    };
    json!({ "items": tasks.iter().map(item).collect::<Vec<_>>(), "global_direction": "Ship it" })
}

fn with_plan(home: &Home, tasks: &[&str]) -> Agent {
    let mut agent = Agent::start(home, &[]);
    agent.ok("write_todo", plan(tasks));
    agent
}

fn set(id: &str, status: &str) -> Value {
    json!({ "id": id, "status": status })
}

fn last_ending(home: &Home, id: &str) -> Value {
    let mut task = home.connect().task(id);
    task["previous_attempts"].as_array_mut().and_then(Vec::pop).unwrap_or_default()["outcome"]
        .take()
}

#[test]
fn the_tools_are_small_flat_and_show_only_what_is_allowed_and_need_no_daemon() {
    let home = Home::new();
    let tools = |options| {
        Agent::start(&home, options).request("tools/list", json!({}))["result"]["tools"].take()
    };
    let (plain, all) = (tools(&[]), tools(&["--allow", "approve,force"]).to_string());
    let names: Vec<&str> =
        plain.as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()).collect();
    assert_eq!(
        names.join(" "),
        "write_todo todo_create todo_list todo_get todo_update todo_claim todo_release todo_delete"
    );
    assert!(all.len() <= 6_000, "{}", all.len());
    for word in ["$ref", "Of\":", "\"format\"", "\"type\":[", "null", "\"list\"", "\"run\""] {
        assert!(!all.contains(word), "{word}");
    }
    for word in ["\"force\"", "\"approved\""] {
        assert!(all.contains(word) && !plain.to_string().contains(word), "{word}");
    }
    assert_eq!(home.daemon_pid(), None);
}

#[test]
fn a_plan_is_written_worked_through_and_replaced_by_the_next() {
    let home = Home::new();
    let mut agent = Agent::start(&home, &[]);
    agent.says("todo_list", json!({}), "no plan yet");
    agent.refused("todo_claim", json!({}), "write_todo");
    agent.says(
        "write_todo",
        plan(&["a", "b:a"]),
        "0/2 completed; 0 active; 1 ready; 1 blocked\nReady: a",
    );
    agent.refused("todo_update", set("a", "completed"), "It takes a claim");
    agent.refused("todo_claim", json!({ "id": "b" }), "b waits for a");
    agent.says("todo_claim", json!({ "id": null, "owner": null }), "Claimed a, attempt 1");
    let failed = json!({ "id": "a", "status": "failed", "reason": "No luck", "notes": "Try the other lexer" });
    agent.says("todo_update", failed, "[pending] a");
    agent.says("todo_claim", json!({ "id": "Do a" }), "Try the other lexer\nAttempts:\n  1 (host-");
    agent.says("todo_list", json!({}), "(yours)\n[pending] b: Do b depends_on=a");
    let completed = json!({ "id": "a", "status": "completed", "summary": "See lex.rs", "evidence": ["9 tests"] });
    agent.says("todo_update", completed.clone(), "Now ready: b");
    agent.says("todo_update", completed, "completed already");
    agent.says("todo_claim", json!({}), "Result of a: See lex.rs");
    agent.says(
        "todo_update",
        json!({ "id": "b", "status": "on_hold", "reason": "Tabs?" }),
        "reason=Tabs?",
    );
    agent.says("todo_claim", json!({ "wait_seconds": 50 }), "stuck until a person acts");
    agent.ok("todo_update", set("b", "abandoned"));
    agent.says("todo_claim", json!({}), "finished");

    let phased = json!({ "global_direction": "Next", "phases": ["one", "two"], "items": [
        { "id": "a", "subject": "Do a", "phase": "one" }, { "subject": "Later", "phase": "two" },
    ] });
    Agent::start(&home, &[]).says(
        "write_todo",
        phased,
        "0/2 completed; 0 active; 1 ready; 1 blocked",
    );
}

#[test]
fn edits_take_pi_todos_parameters_and_a_refused_one_changes_nothing() {
    let home = Home::serving();
    let mut agent = with_plan(&home, &["a", "b:a", "c:b"]);
    agent.ok("todo_update", json!({ "id": "b", "subject": "Better", "description": "Long", "acceptance_criteria": ["x"] }));
    agent.refused(
        "todo_update",
        json!({ "id": "b", "subject": "Old", "expected_revision": 1 }),
        "at revision 2",
    );
    agent.ok("todo_update", json!({ "id": "b", "description": null, "subject": null }));
    agent.says("todo_get", json!({ "id": "b" }), "Description: Long");
    agent.ok("todo_update", json!({ "id": "b", "description": null, "expected_revision": 2 }));
    let text = agent.ok("todo_get", json!({ "id": "b" }));
    assert!(text.contains("Title: Better\nCriteria: - x") && !text.contains("Long"), "{text}");

    let revision = home.json("list")["revision"].take();
    agent.refused(
        "todo_update",
        json!({ "id": "a", "subject": "Lost", "status": "failed" }),
        "Error: a is pending, not",
    );
    agent.refused("todo_update", json!({ "id": "a", "depends_on": ["c"] }), "cycle");
    agent.refused(
        "todo_create",
        json!({ "items": [{ "subject": "x" }, { "titel": "y" }] }),
        "items[1]",
    );
    agent.refused("todo_create", json!({ "items": [] }), "empty");
    agent.refused("todo_list", json!({ "list": "another" }), "unknown field `list`");
    agent.refused("todo_get", json!({ "id": "z" }), "todo_list");
    assert_eq!(home.json("list")["revision"], revision);

    agent.says("todo_delete", json!({ "id": "a" }), "Now ready: b");
    agent.says(
        "todo_create",
        json!({ "items": [{ "subject": "More", "depends_on": ["c"] }] }),
        "Added T1",
    );
    assert!(!agent.ok("todo_list", json!({ "ready_only": true })).contains("More"));
}

#[test]
fn one_server_can_do_nothing_to_anothers_task_or_plan() {
    let home = Home::serving();
    let (mut first, mut second) = (with_plan(&home, &["a", "b"]), Agent::start(&home, &[]));
    first.ok("todo_claim", json!({ "id": "a" }));
    second.refused("todo_claim", json!({ "id": "a" }), "already claimed by host-");
    for status in ["completed", "failed", "pending", "on_hold", "abandoned", "in_progress"] {
        second.refused("todo_update", set("a", status), "not yours");
    }
    second.refused("todo_update", json!({ "id": "a", "notes": "Mine now" }), "not yours");
    second.refused("todo_release", json!({ "id": "a" }), "not yours");
    second.refused("todo_delete", json!({ "id": "a" }), "not yours");
    second.refused("todo_release", json!({ "id": "a", "force": true }), "--allow force");
    second.refused("write_todo", plan(&["z"]), "2 open tasks from outside any plan of yours");
    assert!(!second.ok("todo_list", json!({})).contains("yours"));

    second.ok("todo_claim", json!({ "id": "b" }));
    first.refused("write_todo", plan(&["a"]), "b is in progress");
    Agent::start(&home, &["--allow", "force"])
        .ok("todo_release", json!({ "id": "b", "force": true }));
    wait_until("the owner is told", || {
        second.ok("todo_list", json!({})).contains("b is no longer yours")
    });
    second.refused("todo_update", set("b", "completed"), "not yours");
    first.ok("todo_claim", json!({ "id": "b" }));
    first.ok("todo_update", json!({ "id": "b", "status": "completed", "summary": "Real" }));
    second.says(
        "todo_update",
        json!({ "id": "b", "status": "completed", "summary": "Stale" }),
        "nothing is changed",
    );
    assert_eq!(home.connect().task("b")["summary"], "Real");
}

#[test]
fn rewriting_a_plan_keeps_progress_and_others_tasks_but_gives_no_status_to_new_work() {
    let home = Home::serving();
    let mut agent = with_plan(&home, &["done", "reused", "held", "gone"]);
    home.shell("tasklane add Theirs --after reused; tasklane edit held --priority 5").ok();
    let mut other = Agent::start(&home, &[]);
    other.ok("todo_create", json!({ "items": [{ "subject": "A bug" }] }));
    other.refused("write_todo", plan(&["z"]), "outside any plan of yours");
    home.ok("remove T2 --yes");
    for id in ["done", "reused", "held", "gone"] {
        agent.ok("todo_claim", json!({ "id": id }));
    }
    for id in ["done", "reused"] {
        agent.ok("todo_update", set(id, "completed"));
    }
    let mut again = plan(&["done", "reused", "held", "new:reused"]);
    again["items"][1]["subject"] = "Other work".into();
    agent.says("write_todo", again, "leaves them out: gone");
    assert_eq!(
        [&home.connect().task("held")["priority"], &home.connect().task("T1")["ready"]],
        [&json!(5), &json!(false)]
    );
    let tasks = home.json("list")["tasks"].take();
    let mut standing: Vec<String> = tasks
        .as_array()
        .unwrap()
        .iter()
        .map(|task| format!("{}={}", task["id"], task["status"]).replace('"', ""))
        .collect();
    standing.sort();
    assert_eq!(
        standing,
        ["T1=pending", "done=completed", "held=in_progress", "new=pending", "reused=pending"]
    );
    agent.ok("todo_update", set("held", "completed"));
}

#[test]
fn a_model_gets_round_a_person_only_if_it_is_allowed_to() {
    let home = Home::serving();
    home.shell("tasklane add Gate --needs-approval; tasklane add Check --role human; tasklane add Work --after Gate
        tasklane add Parent; tasklane edit Check --parent Parent --phase one; tasklane add Later --phase two
        tasklane configure --phase two --after one; tasklane add Parked; tasklane hold Parked").ok();
    let mut agent = Agent::start(&home, &[]);
    for (tool, arguments) in [
        ("todo_update", set("T1", "approved")),
        ("todo_update", set("T1", "abandoned")),
        ("todo_delete", json!({ "id": "T2" })),
        ("todo_update", json!({ "id": "T3", "depends_on": [] })),
        ("todo_update", set("Parent", "abandoned")),
        ("todo_update", json!({ "id": "Later", "phase": "one" })),
        ("todo_update", set("Parked", "pending")),
        ("todo_claim", json!({ "id": "T2" })),
        ("todo_claim", json!({ "role": "human" })),
    ] {
        agent.refused(tool, arguments, "--allow approve");
    }
    agent.says("todo_update", set("T1", "pending"), "[awaiting_approval]");
    for status in ["on_hold", "pending"] {
        agent.says("todo_update", set("Later", status), &format!("[{status}]"));
    }
    let mut planner = Agent::start(&home, &["--list", "own"]);
    let gated = |subject, flag| json!({ "global_direction": "Go", "items": [{ "id": "d", "subject": subject, "needs_approval": flag }] });
    planner.ok("write_todo", gated("Deploy", true));
    planner.refused("write_todo", gated("Deploy.", false), "--allow approve");
    planner.says("write_todo", gated("Deploy", false), "1 awaiting approval");
    Agent::start(&home, &["--allow", "approve"]).says(
        "todo_update",
        set("T1", "approved"),
        "(ready)",
    );
}

#[test]
fn a_review_is_claimed_by_its_role_and_can_send_the_work_back() {
    let home = Home::serving();
    home.shell("tasklane add Work --review reviewer; tasklane done T1").ok();
    let mut agent = Agent::start(&home, &[]);
    agent.says("todo_claim", json!({}), "other roles");
    agent.says("todo_claim", json!({ "role": "reviewer" }), "Claimed T1-review");
    agent.says(
        "todo_update",
        json!({ "id": "T1-review", "status": "sent_back", "reason": "No tests" }),
        "Reopened: T1",
    );
    agent.says("todo_claim", json!({}), "sent back: No tests");
}

#[test]
fn subagents_each_hold_a_task_and_get_only_their_own_steering() {
    let home = Home::serving();
    let mut agent = with_plan(&home, &["a", "b"]);
    for owner in ["left", "right"] {
        agent.ok("todo_claim", json!({ "owner": owner }));
    }
    agent.refused("todo_claim", json!({ "id": "a" }), "already claimed from this session");
    home.shell("tasklane steer b Cancelled; tasklane queue cancel 1; tasklane steer b 'Use tabs'; tasklane follow-up b Tidy").ok();
    let listed = agent.ok("todo_list", json!({}));
    assert!(
        listed.matches("(yours)").count() == 2
            && listed.contains("/right")
            && !listed.contains("tabs"),
        "{listed}"
    );
    assert!(!agent.ok("todo_get", json!({ "id": "a" })).contains("tabs"));
    let done = agent
        .ok("todo_update", json!({ "id": "b", "status": "completed", "notes": "With an edit" }));
    assert!(
        done.ends_with(
            "\n\nSteering for b from ada/script: Use tabs\nFollow-up for b from ada/script: Tidy"
        ),
        "{done}"
    );

    home.ok("steer a 'For whoever is next'");
    agent.ok("todo_release", json!({ "id": "a" }));
    assert!(home.ok("claim").contains("For whoever is next"));
    assert_eq!(home.json("queue").get("messages"), None);
}

#[test]
fn whatever_is_long_comes_in_pages_that_leave_nothing_out() {
    let home = Home::serving();
    let long = |number| format!("{number}-{}", "界".repeat(190));
    let items: Vec<Value> = (0..120).map(|n| json!({ "id": long(n), "subject": "字".repeat(500), "phase": long(n), "description": "é".repeat(30_000) })).collect();
    let mut agent = Agent::start(&home, &[]);
    agent.ok("write_todo", json!({ "items": items, "global_direction": "goal\n".repeat(4_000) }));
    let after = |text: &str, opening, closing| {
        Some(text.split_once(opening)?.1.split_once(closing)?.0.to_owned())
    };

    let (mut rows, mut cursor) = (0, None);
    while cursor.is_some() || rows == 0 {
        let page = agent.ok("todo_list", json!({ "cursor": cursor }));
        (rows, cursor) = (rows + page.matches("[pending]").count(), after(&page, "cursor \"", '"'));
    }
    assert_eq!(rows, 120);

    home.connect().ok("message.send", json!({ "task": long(0), "text": "¿".repeat(9_000) }));
    let mut pages = vec![agent.ok("todo_claim", json!({}))];
    assert!(pages[0].contains("status completed and a summary"));
    while let Some(offset) = after(pages.last().unwrap(), "with offset ", '.') {
        pages.push(
            agent
                .ok("todo_get", json!({ "id": long(0), "offset": offset.parse::<u64>().unwrap() })),
        );
    }
    // The steer comes once as mail, and is then part of the task's guidance.
    assert_eq!(['é', '¿'].map(|c| pages.concat().matches(c).count()), [30_000, 2 * 9_000]);
}

#[test]
fn a_claim_waits_holding_up_no_other_call_and_takes_nothing_if_it_is_cancelled() {
    let home = Home::serving();
    let mut agent = with_plan(&home, &["a", "b:a", "c:a"]);
    agent.ok("todo_claim", json!({}));
    let [cancelled, waiting] =
        [(); 2].map(|()| agent.begin("todo_claim", json!({ "wait_seconds": 9_999 })));
    agent.notify("notifications/cancelled", json!({ "requestId": cancelled }));
    agent.ok("todo_update", set("a", "completed"));
    assert!(agent.finish(waiting).unwrap().starts_with("Claimed"));
    wait_until("only one is claimed", || home.counts(LIST)["in_progress"] == 1);

    // OpenCode cancels each call after its answer.
    agent.notify("notifications/cancelled", json!({ "requestId": waiting }));
    agent.says("todo_list", json!({}), "(yours)");
    agent.says("todo_claim", json!({}), "Claimed c");
    assert_eq!(home.counts(LIST), json!({ "completed": 1, "in_progress": 2 }));
}

#[test]
fn a_model_that_fills_unused_arguments_with_zeros_erases_nothing() {
    let home = Home::serving();
    let mut agent = with_plan(&home, &["a", "b:a"]);
    home.ok("edit b --description Kept --priority 3");
    let filled = |meant: Value| {
        let mut arguments = json!({
            "status": "", "summary": "", "evidence": [], "reason": "", "notes": "", "append_notes": "",
            "subject": "", "description": "", "active_form": "", "acceptance_criteria": [],
            "depends_on": [], "steps": [], "paths": [], "phase": "", "priority": 0, "expected_revision": 0,
        });
        arguments.as_object_mut().unwrap().extend(meant.as_object().unwrap().clone());
        arguments
    };
    let claim = json!({ "id": "", "wait_seconds": 0, "role": "", "labels": [], "owner": "", "expected_revision": 0 });
    agent.says("todo_claim", claim, "Claimed a");
    agent.ok("todo_update", filled(json!({ "id": "a", "status": "completed", "summary": "Done" })));
    for line in ["One", "Two"] {
        agent.ok("todo_update", filled(json!({ "id": "b", "append_notes": line })));
    }
    home.ok("edit b --append-notes Three");
    let task = home.connect().task("b");
    let kept = ["description", "priority", "depends_on", "notes"].map(|field| task[field].clone());
    assert_eq!(kept, [json!("Kept"), json!(3), json!(["a"]), json!("One\nTwo\nThree")]);

    // By themselves they are meant.
    agent.ok("todo_update", json!({ "id": "b", "depends_on": [], "priority": 0 }));
    assert_eq!(home.connect().task("b").get("depends_on"), None);
}

#[test]
fn a_server_that_is_closed_releases_its_tasks_and_one_that_is_killed_or_silent_loses_them() {
    let home = Home::serving();
    with_plan(&home, &["a", "b:a"]).close();
    let holder = |options| {
        let mut agent = Agent::start(&home, options);
        agent.says("todo_claim", json!({ "wait_seconds": 50 }), "Claimed a");
        agent
    };
    let mut closed = holder(&[]);
    closed.begin("todo_claim", json!({ "wait_seconds": 50 }));
    closed.close();
    assert_eq!(last_ending(&home, "a"), "released");
    for quit in [Signal::INT, Signal::TERM, Signal::HUP] {
        let mut agent = holder(&[]);
        signal(agent.process.0.id(), quit);
        assert_eq!((agent.process.code(), last_ending(&home, "a")), (Some(0), json!("released")));
    }
    drop(holder(&[]));
    let mut silent = holder(&["--lease", "20ms"]);
    wait_until("the lease runs out", || home.connect().task("a")["failures"] == 2);
    silent.refused("todo_update", set("a", "completed"), "yours");
    assert_eq!(
        home.path("state/desks").read_dir().unwrap().count(),
        2,
        "the killed one's, and the silent one's"
    );
}

#[test]
fn claims_outlive_the_daemon_however_it_ends() {
    let home = Home::new();
    let mut agent = with_plan(&home, &["a", "b"]);
    agent.ok("todo_claim", json!({}));
    agent.ok("todo_claim", json!({}));
    let first = home.daemon_pid();
    signal(first.unwrap(), Signal::KILL);
    wait_until("the server starts another", || {
        home.daemon_pid().is_some_and(|pid| Some(pid) != first)
    });
    assert_eq!(home.json("recover --grace 1m")["released"], json!([]));
    agent.ok("todo_update", set("a", "completed"));
    // Stopped, the server reads of the daemon's end and the next call in either order.
    for _ in 0..5 {
        signal(agent.process.0.id(), Signal::STOP);
        home.ok("stop");
        let call = agent.begin("todo_list", json!({}));
        signal(agent.process.0.id(), Signal::CONT);
        agent.finish(call).unwrap();
    }
    agent.says("todo_update", set("b", "completed"), "[completed] b");
}

#[test]
fn a_daemon_that_cannot_start_is_an_error_of_the_call_and_not_the_end_of_the_server() {
    let home = Home::new();
    home.write("state/tasklane.redb", "not a database");
    let mut agent = Agent::start(&home, &[]);
    agent.refused("todo_list", json!({}), "tasklane.redb");
    std::fs::remove_file(home.path("state/tasklane.redb")).unwrap();
    agent.ok("write_todo", plan(&["a"]));
}

#[test]
fn started_for_a_run_it_reports_on_that_alone_and_leaves_its_life_to_the_claimant() {
    let home = Home::serving();
    let mut claimant = home.worker("runner");
    claimant.add(&["Mine", "Other"]);
    let claimed = claimant.ok("task.claim", json!({ "verify": true }));
    let mut event = running(&claimed);
    event["runId"] = "child".into();
    claimant.ok("agent.lifecycle", event);
    let start = || {
        let mut command = home.command(&["mcp"]);
        command.env("TASKLANE_TASK", "T1").env("TASKLANE_RUN", "child");
        Agent::start_with(command)
    };
    start().close();
    let mut agent = start();
    assert!(agent.instructions.contains("started for the task T1"));
    agent.says("todo_claim", json!({}), "T1 is already yours");
    for (tool, arguments) in [
        ("todo_claim", json!({ "id": "T2" })),
        ("todo_update", set("T2", "abandoned")),
        ("write_todo", plan(&["z"])),
    ] {
        agent.refused(tool, arguments, "started for T1");
    }
    agent.refused("todo_update", set("T1", "abandoned"), "only the claimant");
    agent.ok("todo_create", json!({ "items": [{ "subject": "Found on the way" }] }));
    agent.says(
        "todo_update",
        json!({ "id": "T1", "status": "completed", "summary": "Did it" }),
        "report on T1 is recorded",
    );
    agent.refused("todo_update", set("T1", "failed"), "no longer yours");
    agent.close();
    let task = claimant.task("T1");
    assert_eq!([&task["status"], &task["summary"]], ["in_progress", "Did it"]);
}

#[test]
fn given_only_a_claims_metadata_it_works_as_a_delegated_run_of_its_own() {
    let home = Home::serving();
    home.ok("add Task --list other");
    let mut command = home.command(&["mcp"]);
    command.env("PI_AGENT_CONTEXT", home.json("claim --list other")["metadata"].to_string());
    Agent::start_with(command).ok("todo_update", set("T1", "completed"));
    assert_eq!(home.json("show T1 --list other")["task"]["status"], "completed");
}

#[test]
fn calls_take_effect_in_order_and_a_claim_can_wait_for_the_plan() {
    let home = Home::serving();
    let (mut worker, mut planner) = (Agent::start(&home, &[]), Agent::start(&home, &[]));
    let waiting = worker.begin("todo_claim", json!({ "wait_seconds": 50 }));
    let calls = [
        ("write_todo", plan(&["a", "b:a", "c"])),
        ("todo_claim", json!({ "id": "c" })),
        ("todo_update", set("c", "completed")),
    ];
    for call in calls.map(|(tool, arguments)| planner.begin(tool, arguments)) {
        planner.finish(call).unwrap();
    }
    assert!(worker.finish(waiting).unwrap().starts_with("Claimed a"));
}

#[test]
fn the_rest_of_a_long_message_comes_even_after_its_task_is_finished() {
    let home = Home::serving();
    let mut agent = with_plan(&home, &["a", "b"]);
    agent.ok("todo_claim", json!({}));
    home.shell(&format!("tasklane steer a {}; tasklane follow-up a Tidy", "¿".repeat(3_000))).ok();
    let replies =
        agent.ok("todo_update", set("a", "completed")) + &agent.ok("todo_claim", json!({}));
    assert!(replies.matches('¿').count() == 3_000 && replies.ends_with("Tidy"), "{replies}");
}

#[test]
fn a_claim_does_not_wait_for_a_daemon_that_has_been_stopped() {
    let home = Home::new();
    let mut agent = with_plan(&home, &["a"]);
    agent.ok("todo_claim", json!({}));
    let waiting = agent.begin("todo_claim", json!({ "wait_seconds": 50 }));
    std::thread::scope(|scope| {
        let reply = scope.spawn(|| agent.finish(waiting));
        // A claim that comes after the stop starts the daemon again.
        wait_until("it is answered", || {
            home.ok("stop").contains("not running") && reply.is_finished()
        });
        assert!(reply.join().unwrap().unwrap_err().contains("has been stopped"));
    });
}

#[test]
fn rewriting_a_plan_pairs_namesakes_in_order_and_changes_what_it_says() {
    let home = Home::serving();
    let mut agent = Agent::start(&home, &[]);
    let write = |items: Value| json!({ "global_direction": "Go", "items": items });
    let twins = ["parser", "printer"].map(|what| json!({ "subject": "Test", "description": what }));
    let child = json!({ "subject": "Child", "parent": "Parent", "priority": 2, "steps": ["One"] });
    agent.ok("write_todo", write(json!([twins[0], twins[1], { "subject": "Parent" }, child])));
    agent.ok("todo_claim", json!({ "id": "T1" }));
    agent.ok("todo_update", set("T1", "completed"));
    let child = json!({ "subject": "Child", "priority": 0, "steps": [] });
    agent.says("write_todo", write(json!([twins[0], twins[1], child])), "leaves them out: T3\n");
    let [first, second, child] = ["T1", "T2", "T4"].map(|id| home.connect().task(id));
    assert_eq!([&first["description"], &first["status"]], ["parser", "completed"]);
    assert_eq!([&second["description"], &second["status"]], ["printer", "pending"]);
    assert_eq!(["parent", "priority", "steps"].map(|field| child.get(field)), [None; 3]);
}

#[test]
fn rewriting_a_plan_gets_round_no_person() {
    let home = Home::serving();
    let mut agent = Agent::start(&home, &[]);
    let plan = json!({ "global_direction": "Go", "phases": ["one", "two"], "items": [
        { "id": "gate", "subject": "Gate", "phase": "one", "needs_approval": true },
        { "id": "work", "subject": "Work", "depends_on": ["gate"] },
        { "id": "later", "subject": "Later", "phase": "two" },
        { "id": "check", "subject": "Check", "role": "human" },
    ]});
    agent.ok("write_todo", plan.clone());
    let with = |pointer, value| {
        let mut plan = plan.clone();
        *plan.pointer_mut(pointer).unwrap() = value;
        plan
    };
    for (pointer, value) in [
        ("/items/1/depends_on", json!([])),
        ("/items/3/role", json!("dev")),
        ("/phases", json!(["two", "one"])),
    ] {
        agent.refused("write_todo", with(pointer, value), "--allow approve");
    }
    agent.ok("write_todo", with("/items/1/depends_on", json!(["Gate"])));
}

#[test]
fn steering_that_was_not_told_in_full_goes_to_the_next_claimant() {
    let home = Home::serving();
    let mut agent = with_plan(&home, &["a"]);
    agent.ok("todo_claim", json!({}));
    home.shell(&format!("tasklane steer a {}; tasklane steer a Careful", "x".repeat(6_000))).ok();
    wait_until("it is told the start", || {
        agent.ok("todo_get", json!({ "id": "a" })).contains("xxx")
    });
    agent.ok("todo_release", json!({ "id": "a" }));
    assert_eq!(home.json("claim")["messages"].as_array().map(Vec::len), Some(2));
}

#[test]
fn no_part_of_a_long_message_is_told_once_it_is_cancelled() {
    let home = Home::serving();
    let mut agent = with_plan(&home, &["a"]);
    agent.ok("todo_claim", json!({}));
    let long = "x".repeat(3_000);
    home.shell(&format!(
        "tasklane steer a {long}; tasklane queue cancel --all; tasklane steer a Instead"
    ))
    .ok();
    wait_until("it is told the second", || {
        let reply = agent.ok("todo_get", json!({ "id": "a" }));
        assert!(!reply.contains("xxx"), "{reply}");
        reply.contains("Instead")
    });
}

#[test]
fn a_claim_brings_the_guidance_once_and_the_results_of_the_phase_before() {
    let home = Home::serving();
    home.shell(
        "tasklane add Parse --phase one; tasklane add Print --phase two
         tasklane configure --phase two --after one; tasklane done T1 -m 'It parses'
         tasklane hold T2 -m 'Which font?'; tasklane reopen T2 -m Courier; tasklane steer T2 'In bold'",
    )
    .ok();
    let mut agent = Agent::start(&home, &[]);
    for (tool, arguments) in [("todo_claim", json!({})), ("todo_get", json!({ "id": "T2" }))] {
        let reply = agent.ok(tool, arguments);
        assert!(reply.contains("Guidance from ada/script: Courier"), "{reply}");
        assert_eq!(reply.matches("In bold").count(), 1, "{reply}");
        assert_eq!(reply.contains("Result of T1: It parses"), tool == "todo_claim", "{reply}");
    }
}
