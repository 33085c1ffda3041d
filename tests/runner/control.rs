//! Each way in which a child, a runner or the daemon is stopped.

use rustix::process::Signal;
use serde_json::json;

use super::{endings, is_alive, paused, resume, start, told, with_agent};
use crate::support::{LIST, signal, wait_until};

#[test]
fn the_first_ctrl_c_drains_and_the_second_stops_and_releases() {
    let home = with_agent("trap 'exit 0' TERM; pause $TASKLANE_TASK; tasklane done");
    home.connect().add(&["a", "b", "c"]);
    let mut runner = start(&home, "-j 2 --agent fake");
    let [_, second] = ["T1", "T2"].map(|name| paused(&home, name));
    signal(runner.0.id(), Signal::INT);
    told(&home, "Finishing what is running");
    resume(&home, "T1");
    told(&home, "done");
    assert!(is_alive(second));
    signal(runner.0.id(), Signal::INT);
    assert_eq!((runner.code(), is_alive(second)), (Some(1), false));
    assert_eq!([endings(&home, "T2"), endings(&home, "T3")], ["released", ""]);
    assert!(
        home.read("out").contains("Interrupted")
            && home.counts(LIST) == json!({ "completed": 1, "pending": 2 })
    );
}

#[test]
fn sigterm_stops_at_once_and_a_child_that_ignores_it_is_killed() {
    for again in [false, true] {
        let home = with_agent("trap '' TERM; pause child");
        home.ok("add Task");
        let mut runner = start(&home, "--agent fake");
        let child = paused(&home, "child");
        signal(runner.0.id(), Signal::TERM);
        told(&home, "Stopping what is running. What has not ended");
        again.then(|| signal(runner.0.id(), Signal::INT));
        assert_eq!(
            (runner.code(), is_alive(child), endings(&home, "T1")),
            (Some(1), false, "released".into())
        );
    }
}

#[test]
fn at_the_deadline_everything_stops_and_nothing_has_failed() {
    let home = with_agent("pause never");
    home.ok("add Task");
    home.run("run --agent fake --deadline 1s").ends(1, "The deadline came");
    assert!(home.connect().task("T1")["failures"].is_null());
    home.run("run --agent fake --deadline 25:00").ends(2, "07:30");
    home.run("run --dry-run --deadline 7:30 -- true").ends(0, "Task");
}

#[test]
fn a_task_that_is_dropped_held_removed_or_taken_stops_its_child_before_it_is_started_again() {
    for (command, code) in [("drop", 0), ("hold", 1), ("remove --yes", 0), ("release", 0)] {
        let home = with_agent(
            "[ $this = T1.1 ] && { trap 'sleep 0.3; touch ~/gone; exit 0' TERM; pause child; }
            [ -e ~/gone ] && tasklane done",
        );
        home.ok("add Task");
        let mut runner = start(&home, "-j 2 --agent fake");
        let child = paused(&home, "child");
        home.ok(&format!("{command} T1 --force"));
        assert_eq!((runner.code(), is_alive(child)), (Some(code), false), "{command}");
        assert!(
            home.read("out").contains("stopped") && !home.read("out").contains("failed"),
            "{}",
            home.read("out")
        );
    }
}

#[test]
fn a_child_works_on_while_the_daemon_is_killed_and_stopped_and_may_start_it_again() {
    let home = with_agent("pause child; tasklane done");
    home.ok("add Task");
    let mut runner = start(&home, "--agent fake");
    paused(&home, "child");
    let first = home.daemon_pid();
    signal(first.unwrap(), Signal::KILL);
    wait_until("the runner starts another daemon", || {
        home.daemon_pid().is_some_and(|pid| Some(pid) != first)
    });
    assert_eq!(home.json("recover --grace 1m")["released"], json!([]));
    home.ok("stop");
    resume(&home, "child");
    assert_eq!(runner.code(), Some(0));
    assert_eq!(home.connect().task("T1")["attempt"], 1);
    assert_eq!(home.read("state/daemon.log").matches("listening").count(), 3);
}

#[test]
fn with_the_daemon_stopped_sigterm_still_gives_a_tally_and_the_next_run_says_what_it_waits_for() {
    let home = with_agent("[ $this = T2.1 ] && pause child; tasklane done");
    home.connect().add(&["a", "b"]);
    let mut runner = start(&home, "--agent fake");
    paused(&home, "child");
    home.ok("stop");
    signal(runner.0.id(), Signal::TERM);
    assert_eq!(runner.code(), Some(5));
    let out = home.read("out");
    assert!(out.contains("This run finished 1 task.") && !out.contains("released"), "{out}");
    let _next = start(&home, "--agent fake");
    told(&home, "In progress elsewhere: T2.");
}
