//! What the command line shows of attempts and guidance, and what the daemon stores of them.

use serde_json::json;

use crate::support::Home;

#[test]
fn show_log_and_claim_are_made_from_the_records() {
    let mut home = Home::serving();
    home.shell("tasklane add Parse --phase one; tasklane add Print --phase two").ok();
    let mut client = home.connect();
    let phases = json!([{ "name": "one" }, { "name": "two", "after": ["one"] }]);
    client.ok("list.configure", json!({ "phases": phases }));
    let run = client.ok("task.claim", json!({ "agent": "w" }))["run"].take();
    let details = json!({ "cause": "check_failed", "kept": [{ "branch": "kept/T1" }] });
    client
        .ok("task.fail", json!({ "task": "T1", "run": run, "reason": "Red", "details": details }));
    let run = client.ok("task.claim", json!({ "agent": "w" }))["run"].take();
    let details = json!({
        "commit": "0123456789abcdef", "files": ["a.rs"], "files_changed": 3,
        "flags": ["deleted_tests"], "usage": { "output_tokens": 9, "cost_usd": 0.5 },
    });
    let complete = json!({ "task": "T1", "run": run, "summary": "It parses", "details": details });
    client.ok("task.complete", complete);
    home.shell("tasklane hold T2 -m 'Which font?'; tasklane reopen T2 -m Courier").ok();
    home.ok("steer T2 'In bold'");

    let before = [home.json("show T1"), home.json("show T2")];
    home.restart("1h");
    assert_eq!([home.json("show T1"), home.json("show T2")], before);

    let shown = home.ok("show T1");
    let expected = [
        "1 (w) failed, the check failed: Red",
        "Kept: on the branch kept/T1",
        "2 (w) completed\n",
        "Commit: 0123456789ab\n",
        "Files: a.rs and 2 more",
        "Flags: deleted tests",
        "2 attempts, 9 tokens out, $0.50",
    ];
    for words in expected {
        assert!(shown.contains(words), "{words}:\n{shown}");
    }
    home.run("log T1").ends(0, "T1 by w [the check failed]: Red");
    home.run("log T1").ends(0, "T1 by w [commit 0123456789ab, deleted tests]");

    let claimed = home.ok("claim");
    assert!(
        claimed.contains("T1: It parses") && claimed.contains("ada/script: Courier"),
        "{claimed}"
    );
    assert_eq!(claimed.matches("In bold").count(), 1, "{claimed}");
    home.run("show T2").ends(0, "ada/script: In bold");
}

#[test]
fn forcing_a_task_says_that_its_kept_work_is_not_on_the_branch() {
    let home = Home::serving();
    home.ok("add Task");
    let mut client = home.connect();
    let run = client.ok("task.claim", json!({ "agent": "w" }))["run"].take();
    let details = json!({ "kept": [{ "branch": "kept/T1" }] });
    client.ok("task.hold", json!({ "task": "T1", "run": run, "details": details }));
    home.run("done T1 --force").ends(0, "is not on the branch. It is kept on the branch kept/T1.");
}

#[test]
fn a_lists_identity_outlives_a_rename_and_not_a_delete() {
    let home = Home::serving();
    let identity = |list| home.connect().ok("list.get", json!({ "list": list }))["identity"].take();
    home.ok("add Task");
    let first = identity("test");
    home.ok("rename other");
    assert_eq!(identity("other"), first);
    home.shell("tasklane delete --list other --yes; tasklane add Task --list other").ok();
    assert!(identity("other").as_str().is_some_and(|second| second != first));
}
