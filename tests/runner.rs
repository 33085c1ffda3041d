//! `tasklane run`.

use std::process::Stdio;

use rustix::process::Signal;
use serde_json::json;

use crate::support::{Home, Process, Ran, signal, wait_until};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/example-plan.md");
/// Says that it has started, and ends when the test says so.
const UNTIL_TOLD: &str = "echo $$ > $TASKLANE_TASK.started; read -r line < go";

fn start(home: &Home, script: &str) -> Process {
    home.shell("mkfifo go").ok();
    Process(
        home.command(&["run", "-j", "2", "--", "sh", "-c", script])
            .stdout(Stdio::null())
            .spawn()
            .unwrap(),
    )
}

#[test]
fn the_example_plan_is_drained_in_order_once_and_can_be_started_over() {
    let home = Home::new();
    let run = |options: &[&str]| {
        Ran::of(home.command(&["run"]).args(options).args([
            "--plan",
            EXAMPLE,
            "-j",
            "4",
            "--",
            "sh",
            "-c",
            "echo $TASKLANE_TASK >> order",
        ]))
    };
    run(&[]).ends(0, "12 of 12 completed");
    let (order, tasks) = (home.read("order"), home.json("list")["tasks"].take());
    let place = |id: &serde_json::Value| order.lines().position(|line| *id == line).unwrap();
    for task in tasks.as_array().unwrap() {
        assert!(
            task["depends_on"]
                .as_array()
                .into_iter()
                .flatten()
                .all(|earlier| place(earlier) < place(&task["id"]))
        );
    }
    assert_eq!((order.lines().count(), place(&tasks[11]["id"])), (12, 11));

    let again = run(&[]).ok();
    let advice = again.split('`').nth(1).unwrap();
    assert!(again.contains("The plan is done") && home.read("order") == order, "{again}");
    run(&[advice]).ends(0, "12 of 12 completed");
    assert_eq!(home.read("order").lines().count(), 24);
}

#[test]
fn slots_work_side_by_side() {
    let home = Home::serving();
    home.shell("mkfifo meet; tasklane add Root; tasklane add Speak --after Root; tasklane add Listen --after Root").ok();
    home.ok(
        "run -j 2 -- sh -c 'case $TASKLANE_TITLE in Speak) echo > meet;; Listen) cat meet;; esac'",
    );
}

#[test]
fn a_failing_task_is_tried_until_it_is_held_and_a_missing_command_costs_no_attempts() {
    let home = Home::serving();
    home.shell(
        "tasklane add Flaky; tasklane add Blocked --after Flaky; tasklane add Human --role human",
    )
    .ok();
    home.run("run -- no-such-program").ends(1, "cannot run `no-such-program`");
    assert_eq!(home.json("show T1")["task"].get("failures"), None);
    home.run("run -j 2 -- false").ends(1, "only for other roles");
    assert_eq!(
        home.json("show T1")["task"]["hold_reason"],
        "failed 3 times: the command ended with exit status: 1"
    );
}

#[test]
fn a_title_never_passes_through_a_shell_and_a_child_may_report_for_itself() {
    let home = Home::serving();
    let title = "$(touch x); \"'";
    home.connect().add(&[title, "Asks"]);
    let script = r#"if [ $TASKLANE_TASK = T1 ]; then tasklane done -m "$TASKLANE_TITLE"; else tasklane hold -m Which?; fi"#;
    Ran::of(&mut home.command(&["run", "--", "sh", "-c", script])).ends(1, "T2 is on hold: Which?");
    assert_eq!(
        (home.json("show T1")["task"]["summary"].take(), home.path("x").exists()),
        (json!(title), false)
    );
}

#[test]
fn asked_to_quit_it_ends_its_children_and_releases_their_tasks() {
    let home = Home::serving();
    home.connect().add(&["a"]);
    let mut runner = start(&home, &format!("trap 'exit 0' TERM; {UNTIL_TOLD}"));
    wait_until("the child starts", || home.read("T1.started").ends_with('\n'));
    signal(runner.0.id(), Signal::INT);
    assert_eq!(runner.code(), Some(1));
    assert_eq!(home.connect().task("T1")["previous_attempts"][0]["outcome"], "released");
    assert!(!std::path::Path::new("/proc").join(home.read("T1.started").trim()).exists());
}

#[test]
fn a_child_works_on_while_the_daemon_is_killed_and_stopped() {
    let home = Home::new();
    home.ok("add Task");
    let mut runner = start(&home, UNTIL_TOLD);
    wait_until("the child starts", || home.path("T1.started").exists());
    let first = home.daemon_pid();
    signal(first.unwrap(), Signal::KILL);
    wait_until("the runner starts another daemon", || {
        home.daemon_pid().is_some_and(|pid| Some(pid) != first)
    });
    assert_eq!(home.json("recover --grace 1m")["released"], json!([]));
    home.ok("stop");
    home.write("go", "\n");
    home.ok("list");
    assert_eq!(runner.code(), Some(0));
    assert_eq!(home.json("show T1")["task"]["attempt"], 1);
}
