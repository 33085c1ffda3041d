//! Plain commands, and what a run shows.

use serde_json::json;

use super::{start, told};
use crate::support::{Home, LIST, Process, Ran, wait_until};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/example-plan.md");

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
    home.run("run -j 2 -- false").ends(1, "T3 is for the role human");
    assert_eq!(
        home.json("show T1")["task"]["hold_reason"],
        "failed 3 times: the command exited with code 1"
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
fn when_every_task_fails_at_once_a_command_stops_and_no_attempt_is_used_up() {
    for jobs in [1, 4] {
        let home = Home::serving();
        home.connect().add(&["Task"; 9]);
        home.ok("configure --max-failures 2");
        let ran = home.run(&format!("run -j {jobs} -- sh -c 'echo No database >&2; exit 9'"));
        assert!(
            ran.out.contains("no longer counts as a failure")
                && ran.out.contains("finished 0 tasks.\n"),
            "{}",
            ran.out
        );
        ran.ends(1, "every attempt failed:\n  the command exited with code 9\n  No database");
        assert_eq!(home.counts(LIST), json!({ "pending": 9 }));
        assert!(!home.ok("--json list").contains("\"failures\""));
        home.run(&format!("run -j {jobs} --keep-going -- false")).ends(1, "9 on hold");
    }
}

#[test]
fn a_command_that_keeps_giving_its_task_back_does_not_go_on_for_ever() {
    let home = Home::serving();
    home.ok("add Task");
    home.run("run -j 2 -- tasklane release").ends(1, "on hold: its worker gave it back 3 times");
}

#[test]
fn a_budget_is_of_tasks_and_a_follower_stays_for_more() {
    let home = Home::serving();
    home.connect().add(&["Task"; 9]);
    home.run("run -j 8 --max-tasks 3 -- sh -c '[ $TASKLANE_ATTEMPT = 2 -o $TASKLANE_TASK != T1 ]'")
        .ends(1, "--max-tasks");
    assert_eq!(home.counts(LIST), json!({ "completed": 3, "pending": 6 }));

    let mut follower = start(&home, "--list later -j 2 --follow --max-tasks 3 -- true");
    home.ok("add First --list later");
    wait_until("it is done", || home.counts("later")["completed"] == 1);
    home.shell("tasklane add Second --list later --needs-approval; tasklane add Third --list later; tasklane approve T2 --list later").ok();
    assert_eq!(follower.code(), Some(0));
}

#[test]
fn two_runners_share_a_list_and_a_recovery_takes_nothing_from_them() {
    let home = Home::serving();
    home.connect().add(&["Task"; 60]);
    let job = "-j 3 -- sh -c 'echo $TASKLANE_TASK >> order; tasklane recover --grace 1m'";
    let runners = [(); 2].map(|()| start(&home, job));
    assert_eq!(runners.map(|mut runner| runner.code()), [Some(0); 2]);
    assert_eq!(home.read("order").lines().count(), 60);
}

#[test]
fn output_is_passed_on_and_kept_within_bounds_and_can_be_followed() {
    let home = Home::serving();
    home.connect().add(&["Loud", "Quiet"]);
    home.run("logs T1").ends(1, "T1 has no log");
    let output = std::fs::File::create(home.path("followed")).unwrap();
    let mut follower = Process(
        home.command(&["logs", "T1", "-f"])
            .stdout(output)
            .stderr(std::process::Stdio::null())
            .spawn()
            .unwrap(),
    );
    let job = "case $TASKLANE_TASK.$TASKLANE_ATTEMPT in T1.1) echo First >&2; exit 1;; T1.2) seq 1500000;; esac";
    let ran = home.run(&format!("run --json -- sh -c '{job}'"));
    assert!(ran.err.starts_with("First\n") && ran.err.lines().count() == 1_500_001);
    let account: serde_json::Value = serde_json::from_str(&ran.out).unwrap();
    assert_eq!(
        [&account["done"], &account["failed_attempts"], &account["counts"]["completed"]],
        [2, 1, 2]
    );

    let log = home.ok("logs Loud");
    assert!(
        log.ends_with("\n1499999\n1500000\n")
            && (2 << 20..=4 << 20).contains(&(log.len() + 65_536)),
        "{}",
        log.len()
    );
    assert_eq!((home.ok("logs T1 --attempt 1"), follower.code()), ("First\n".into(), Some(0)));
    assert!(
        home.read("followed").starts_with("First\n")
            && home.read("followed").ends_with("1500000\n")
    );
}

#[test]
fn a_dry_run_shows_the_order_and_the_commands_and_changes_nothing() {
    let home = Home::serving();
    let shown =
        home.ok(&format!("run --dry-run --plan {EXAMPLE} -j 3 --check 'make test' -- touch 'a b'"));
    let rounds: String =
        shown.lines().filter(|line| line.ends_with("command 1")).map(|line| &line[..1]).collect();
    assert!(
        rounds == "122234555667" && shown.contains("Command 1: touch 'a b'\nCheck: make test"),
        "{shown}"
    );
    home.shell(
        "tasklane add Low; tasklane add High --priority 1; tasklane add Theirs --role human",
    )
    .ok();
    let revision = home.json("list")["revision"].take();
    let shown = home.json("run --dry-run -- true");
    assert_eq!([&shown["order"][0]["task"], &shown["left"]], [&json!("T2"), &json!(1)]);
    assert_eq!(
        (
            home.json("list")["revision"].take(),
            home.json("lists")["lists"].as_array().unwrap().len()
        ),
        (revision, 1)
    );
}

#[test]
fn a_dry_run_says_why_a_run_would_not_start() {
    let home = Home::serving();
    home.shell("tasklane add Task; tasklane pause").ok();
    home.run("run --dry-run -- true").ends(0, "The list is paused");
    home.run("run --dry-run -- no-such-program").ends(0, "cannot run `no-such-program`");
}

#[test]
fn a_follower_waits_for_its_list_and_tells_of_needs_that_arise_while_it_is_idle() {
    let home = Home::serving();
    home.run("run --follow --deadline 300ms -- true").ends(0, "0 of 0 completed");
    home.ok("add First");
    let _follower = start(&home, r#"--follow --notify 'echo "$TASKLANE_MESSAGE" >> told' -- true"#);
    told(&home, "done");
    for (option, need) in
        [("--needs-approval", "T2 awaits approval"), ("--role human", "T3 is for the role")]
    {
        home.ok(&format!("add More {option}"));
        wait_until(need, || home.read("told").contains(need));
    }
}

#[test]
fn the_work_is_done_even_if_nobody_reads_of_it() {
    let home = Home::serving();
    home.write("plan.md", "- [ ] Good\n- [ ] Bad\n");
    let (_, closed) = std::io::pipe().unwrap();
    let mut command = home.command(&["run", "--plan", "plan.md", "--write-back", "--", "sh", "-c"]);
    assert_eq!(Ran::of(command.arg("[ $TASKLANE_TASK = T1 ]").stdout(closed)).code, 1);
    assert_eq!(home.counts(LIST), json!({ "completed": 1, "on_hold": 1 }));
}

#[test]
fn waiting_for_the_check_saves_no_time() {
    let home = Home::serving();
    home.connect().add(&["Task"; 8]);
    let account = home.json("run -j 8 --check 'sleep 0.2' -- true");
    let [work, wall] = ["work_ms", "wall_ms"].map(|name| account[name].as_u64().unwrap());
    // With the waits it would be 4.5 times as much.
    assert!(work < 3 * wall, "{account}");
}

#[test]
fn a_phase_is_told_to_be_done_before_the_next_starts() {
    let home = Home::serving();
    let phase = |number| format!("## P{number}\n- [ ] [P] a\n- [ ] [P] b\n- [ ] [P] c\n");
    home.write("plan.md", (0..20).map(phase).collect::<String>());
    let output = home.ok("run --plan plan.md -j 4 -- true");
    let marks: String = output.matches(['●', '✓']).collect();
    let most_at_once = marks.chars().scan(0, |running, mark| {
        *running += if mark == '●' { 1 } else { -1 };
        Some(*running)
    });
    assert!(marks.chars().count() == 120 && most_at_once.max() <= Some(3), "{output}");
}

#[test]
fn a_brief_that_was_pruned_is_written_anew() {
    let home = Home::serving();
    home.shell("tasklane add First; tasklane add Second").ok();
    home.run(r#"run -- sh -c 'rm "$TASKLANE_BRIEF"'"#).ends(0, "2 of 2 completed");
}
