//! What each kind of JSON is read as.

use serde_json::{Value, json};
use tasklane_plans::Options;

use crate::board::{Board, parse, remarks};

fn lines(values: &[Value]) -> String {
    values.iter().map(|value| format!("{value}\r\n\r\n")).collect()
}

#[test]
fn task_master_has_subtasks_that_name_siblings_either_way_and_tags() {
    let list = json!({ "tasks": [
        { "id": 1, "title": "a", "status": "Done.", "priority": "low" },
        { "id": 2, "title": "b", "priority": "high", "details": "More", "dependencies": ["1"], "subtasks": [
            { "id": 1, "title": "c", "status": "in-progress" },
            { "id": 2, "title": "d", "status": "deferred", "dependencies": [1] },
            { "id": 3, "title": "e", "status": "cancelled", "dependencies": ["2.2"] },
        ] },
    ] });
    let tagged =
        json!({ "other": { "tasks": [{ "id": 1, "title": "z" }] }, "master": list }).to_string();
    for text in [&list.to_string(), &tagged] {
        let mut board = Board::of(text);
        assert_eq!(
            [board.column("id"), board.column("depends_on")],
            ["1 | 2 | 2.1 | 2.2 | 2.3", "- | 1 | - | 2.1 | 2.2"]
        );
        assert_eq!(board.column("status"), "completed | pending | pending | on_hold | abandoned");
        assert_eq!(board.column("priority"), "-1 | 1 | 1 | 1 | 1");
    }
    assert_eq!(remarks(&tagged), ["plan:1: skipped the tag `other`; `--tag` chooses it"]);
    assert_eq!(
        Board::with(&tagged, &Options { tag: Some("other".into()), ..Options::default() }).rounds(),
        "z"
    );
}

#[test]
fn in_beads_0_is_most_urgent_and_only_some_ties_block() {
    let tie = |to: &str, kind: &str| json!({ "depends_on_id": to, "type": kind });
    let text = lines(&[
        json!({ "id": "x-1", "title": "a", "priority": "4", "dependencies": [tie("x-2", "related"), tie("x-9", "blocks")] }),
        json!({ "id": "x-2", "title": "epic", "issue_type": "epic", "description": "Big", "dependencies": [tie("x-3", "blocks")] }),
        json!({ "id": "x-3", "title": "b", "priority": 0, "dependencies": [tie("x-2", "parent-child")] }),
        json!({ "id": "x-4", "title": "c", "status": "open", "dependencies": [tie("x-2", "Blocks")] }),
        json!({ "id": "x-5", "status": "tombstone" }),
    ]);
    let mut board = Board::of(&text);
    assert_eq!(board.column("priority"), "-2 | - | 2 | -");
    assert_eq!(board.rounds(), "a b, c");
    assert_eq!(
        remarks(&text).iter().map(|remark| &remark[..7]).collect::<Vec<_>>(),
        ["plan:1:", "plan:3:", "plan:9:"]
    );
}

#[test]
fn claude_codes_edges_are_written_at_either_end() {
    let text = lines(&[
        json!({ "id": "10", "subject": "c", "status": "pending", "blockedBy": ["9"] }),
        json!({ "id": "2", "subject": "a", "status": "in_progress", "blocks": ["9", "77"] }),
        json!({ "id": "9", "subject": "b", "activeForm": "Being", "blocks": ["10"] }),
    ]);
    let mut board = Board::of(&text);
    assert_eq!([board.column("id"), board.column("depends_on")], ["2 | 9 | 10", "- | 2 | 9"]);
    assert_eq!(remarks(&text), ["plan:3: 2 blocks 77, which is not in the plan"]);
}

#[test]
fn pi_todo_and_tinyagents_keep_their_fields_but_not_their_claims() {
    let pi = json!({ "global_direction": "Sail", "tasks": [
        { "id": "rig", "subject": "a", "status": "in_progress", "owner": "x", "depends_on": [] },
        { "id": "go", "subject": "b", "status": "pending", "depends_on": ["rig"], "acceptance_criteria": ["Afloat"] },
    ] });
    let mut board = Board::of(&pi.to_string());
    assert_eq!(
        [board.column("acceptance_criteria"), board.column("owner"), board.rounds()],
        ["- | Afloat", "- | -", "a, b"]
    );

    let mut board = Board::of(&json!({ "threadId": "t", "cards": [
        { "id": "c2", "title": "b", "order": 1, "status": "ready", "approvalMode": "required", "sourceMetadata": { "urgency": 0.5 } },
        { "id": "c1", "title": "a", "order": 0, "status": "todo", "approvalMode": "required" },
        { "id": "c3", "title": "c", "order": 2, "status": "blocked", "blocker": "Fog", "assignedAgent": "pilot" },
    ] }).to_string());
    assert_eq!(board.column("status"), "awaiting_approval | pending | on_hold");
    assert_eq!(
        [board.column("priority"), board.column("hold_reason"), board.column("role")],
        ["- | 50 | -", "- | - | Fog", "- | - | pilot"]
    );
    assert_eq!(
        Board::of(r#"{"items": [{"content": "a", "status": "finished"}, {"content": "b"}]}"#)
            .rounds(),
        "b"
    );
}

#[test]
fn an_rpi_session_is_read_along_its_live_branch() {
    let snapshot = |id: &str, parent: &str| {
        let state = json!({ "phases": [{ "name": "P", "tasks": [{ "content": id, "status": "pending" }] }] });
        json!({ "type": "todo_snapshot", "id": id, "parentId": parent, "state": state })
    };
    let text = lines(&[
        json!({ "type": "session", "id": "s" }),
        snapshot("live", "s"),
        snapshot("abandoned", "live"),
        json!({ "type": "message", "id": "m", "parentId": "live" }),
        json!({ "type": "label", "id": "l", "parentId": "abandoned" }),
    ]);
    let mut board = Board::of(&text);
    assert_eq!([board.column("title"), board.column("id")], ["live", "task-228d52599bdf92d7e667"]);
}

#[test]
fn broken_json_is_refused_with_its_line() {
    let cases = [
        ("{\"tasks\": [\n{\"id\": 1, \"title\": \"a\"},\n]}", "plan:3: "),
        (
            "{\"tasks\": [\n{\"id\": 1, \"title\": \"a\"},\n{\"id\": 2,\n\"title\": 5}]}",
            "plan:4: invalid type",
        ),
        (
            "{\"id\": \"a\", \"title\": \"a\"}\n{\"id\": \"b\", \"title\": \" \"}",
            "plan:2: the task has no title",
        ),
        ("{\"name\": \"a package\"}", "plan:1: this JSON is of no known format"),
        ("{\"tasks\": []}", "plan has no tasks"),
    ];
    for (text, start) in cases {
        let message = parse(text, &Options::default()).unwrap_err().message;
        assert!(message.starts_with(start), "{message}");
    }
    assert_eq!(
        remarks(r#"{"id": "a", "title": "a", "status": "dunno"}"#),
        ["plan:1: a is on hold, as its status `dunno` is unknown"]
    );
}
