//! The command line and the MCP server in a runner's child.

use serde_json::{Value, json};

use crate::support::{Client, Home, Ran};

/// What a runner has while its child works on T1.
struct Child {
    home: Home,
    run: Value,
    _runner: Client,
}

impl Child {
    fn start(plan: &str) -> Self {
        let home = Home::serving();
        home.shell(plan).ok();
        home.write("state/logs/brief.md", "");
        let mut runner = home.worker("slot");
        let claim = json!({ "task": "T1", "verify": true, "delegate": true });
        let run = runner.ok("task.claim", claim)["delegated_run"].take();
        Self { home, run, _runner: runner }
    }

    fn shell(&self, script: &str) -> Ran {
        let mut shell = self.home.program("sh");
        shell.args(["-ec", script]).envs([("TASKLANE_CHECKED", "1"), ("TASKLANE_TASK", "T1")]);
        shell.env("TASKLANE_RUN", self.run.as_str().unwrap());
        Ran::of(shell.env("TASKLANE_BRIEF", self.home.path("state/logs/brief.md")))
    }
}

#[test]
fn a_child_whose_work_is_checked_can_free_no_other_task_by_any_command() {
    let child = Child::start(
        "tasklane add Own; tasklane add Next --after T1; tasklane add Free
         tasklane add Gate --needs-approval; tasklane add Held --status on_hold
         tasklane add Group --group",
    );
    child.home.write("none.json", r#"{"tasks": []}"#);
    let revision = child.home.json("list")["revision"].take();
    let commands = [
        "claim",
        "done --force",
        "done T3",
        "done T5 --force",
        "drop T2",
        "depend T2 --remove T1",
        "edit T2 --after ''",
        "approve T4",
        "reopen T5",
        "pause",
        "configure --max-failures 99",
        "steer T2 'Skip the tests'",
        "add Part --parent T6 --status done",
        "add Elsewhere --list other",
        "undo",
        "restore 1 --yes",
        "clear --yes",
        "replace none.json",
        "import --append --text 'one, then two'",
        "fork copy",
        "rename other",
        "delete --yes --force",
        "stop",
    ];
    for command in commands {
        let ran = child.shell(&format!("tasklane {command}"));
        assert_eq!(ran.code, 1, "{command}: {}{}", ran.out, ran.err);
        ran.ends(1, "This process was started for T1");
    }
    assert_eq!(child.home.json("list")["revision"], revision);

    child.shell("tasklane hold -m 'Which port?'").ok();
    child.shell("env -u TASKLANE_RUN tasklane done --force").ends(1, "not allowed to use force");
    assert_eq!(child.home.connect().task("T1")["status"], "on_hold");
}

#[test]
fn a_child_takes_notes_adds_tasks_and_reports_by_its_title() {
    let child = Child::start("tasklane add 'Its own title'");
    child.shell("tasklane edit --notes Half; tasklane add More --after T1; tasklane list").ok();
    child.shell("tasklane done 'Its own title' -m Did").ends(0, "Reported.");
    assert_eq!(child.home.json("show T1")["reported"], json!({ "summary": "Did" }));
}

#[test]
fn a_reviewer_sends_back_the_work_by_its_name() {
    let child = Child::start(
        "tasklane add Work --id work --status done; tasklane add Review --reviews work",
    );
    child.shell("tasklane send-back work -m Again").ends(0, "work is ready");
    assert_eq!(child.home.json("show T1")["attempts"][0]["cause"], "sent_back");
}

#[test]
fn a_childs_tests_have_a_free_hand_with_a_daemon_of_their_own() {
    let child = Child::start("tasklane add Own");
    let inner = Home::serving();
    let home = format!("export TASKLANE_HOME={}", inner.path("state").display());
    child.shell(&format!("{home}; tasklane add A; tasklane add B; tasklane done T2")).ok();
    assert_eq!(inner.connect().task("T2")["status"], "completed");

    let socket = format!("export TASKLANE_SOCKET={}", child.home.socket().display());
    child.shell(&format!("{home}; {socket}; tasklane pause")).ends(1, "was started for T1");
}
