//! No process outlives its attempt, whoever is killed, and none holds a run up.

use rustix::process::Signal;

use super::{causes, endings, is_alive, paused, resume, start, told, with_agent};
use crate::support::screen::Screen;
use crate::support::{Home, signal, wait_until};

/// Leaves two processes that have left their parent, group and session, and ignore SIGTERM. One has
/// lost its environment, and the other its descriptors.
const ESCAPE: &str = r#"(setsid env -i sh -c "trap '' TERM; echo \$\$ > $HOME/bare.pid; exec sleep 600" &)
    (setsid bash -c 'for n in $(seq 3 50); do eval "exec $n<&-"; done; trap "" TERM; echo $$ > ~/closed.pid; exec sleep 600' &)
    until [ -s ~/bare.pid -a -s ~/closed.pid ]; do sleep 0.01; done"#;

/// Succeeds only if none of the first attempt's processes is left.
const IS_ALONE: &str = r#"for name in bare closed child; do
        grep -qs '^State:.[^Z]' /proc/$(cat ~/$name.pid)/status && exit 1
    done"#;

fn escaping_agent() -> Home {
    let first = format!("{ESCAPE}; echo $PPID > ~/reaper.pid; trap '' TERM; pause child");
    let home =
        with_agent(&format!("if [ $this = T1.1 ]; then {first}; fi\n{IS_ALONE}\ntasklane done"));
    home.ok("add Task");
    home
}

#[test]
fn after_kill_9_of_the_runner_no_descendant_works_on() {
    let home = escaping_agent();
    let runner = start(&home, "--agent fake");
    let descendants = ["child", "bare", "closed"].map(|name| paused(&home, name));
    drop(runner);
    wait_until("they are gone", || !descendants.into_iter().any(is_alive));
    wait_until("the task is offered again", || endings(&home, "T1") == "interrupted");
}

#[test]
fn a_killed_reaper_takes_every_descendant_with_it_and_the_run_goes_on_at_no_cost_to_the_task() {
    let home = escaping_agent();
    let mut runner = start(&home, "--agent fake");
    paused(&home, "child");
    signal(paused(&home, "reaper"), Signal::KILL);
    assert_eq!(runner.code(), Some(0));
    assert_eq!([endings(&home, "T1"), causes(&home, "T1")], ["released", "runner_fault"]);
}

#[test]
fn what_survives_both_its_runner_and_its_reaper_is_killed_before_the_next_run_begins() {
    let home = escaping_agent();
    let runner = start(&home, "--agent fake");
    let child = paused(&home, "child");
    signal(runner.0.id(), Signal::STOP);
    signal(paused(&home, "reaper"), Signal::KILL);
    drop(runner);
    assert!(is_alive(child));
    home.ok("run --agent fake");
    assert_eq!(endings(&home, "T1"), "interrupted");
    assert_eq!(home.path("state/reapers").read_dir().unwrap().count(), 0);
}

#[test]
fn what_a_child_leaves_running_is_gone_before_the_check() {
    let home = with_agent(&format!("{ESCAPE}; echo $$ > ~/child.pid; tasklane done"));
    home.write("check.sh", format!("[ -e ~/child.pid ] || exit 0\n{IS_ALONE}\ntrue"));
    home.ok("add Task");
    home.run("run --agent fake --check 'sh check.sh'").ends(0, "finished 1 task.");
}

#[test]
fn a_descendant_that_only_looks_like_the_daemon_is_stopped_too() {
    let home = with_agent(
        "(setsid sh -c 'echo $$ > ~/lookalike.pid; while :; do sleep 1; done' serve --detached &)
        TASKLANE_SOCKET= TASKLANE_HOME=~/other tasklane lists
        until [ -s ~/lookalike.pid ]; do sleep 0.01; done; tasklane done",
    );
    home.shell("tasklane add Task; tasklane run --agent fake").ok();
    let other_daemon = home.read("other/daemon.log");
    assert!(other_daemon.contains("listening") && !home.path("other/tasklane.sock").exists());
    assert!(!is_alive(paused(&home, "lookalike")));
}

#[test]
fn a_second_runner_starts_no_child_for_a_task_until_the_first_runners_is_gone() {
    let home = with_agent(
        "[ $this = T1.1 ] && { trap '' TERM; pause child; touch ~/gone; exit; }
        [ -e ~/gone ] && tasklane done",
    );
    home.ok("add Task");
    let first = start(&home, "--agent fake --max-tasks 1");
    paused(&home, "child");
    // Stopped, it cannot hear that its task has been taken away.
    signal(first.0.id(), Signal::STOP);
    home.shell("tasklane hold T1 --force; tasklane reopen T1").ok();
    let mut second = start(&home, "--agent fake");
    told(&home, "start");
    resume(&home, "child");
    signal(first.0.id(), Signal::CONT);
    assert_eq!(second.code(), Some(0));
    assert_eq!(endings(&home, "T1"), "withdrawn");
}

#[test]
fn closing_the_terminal_stops_the_run_and_still_notifies() {
    let home = with_agent("pause child");
    home.ok("add Task");
    let notify = r#"echo Notifying; echo "$TASKLANE_EVENT" > told"#;
    let mut command = home.program("bash");
    command.args(["--norc", "-i"]).env("TERM", "xterm");
    let mut screen = Screen::open(&command, 100, 30);
    screen.press(&format!("tasklane run --agent fake --notify '{notify}'\n"));
    let child = paused(&home, "child");
    let (spare, _) = pty_process::blocking::open().unwrap();
    drop(std::mem::replace(&mut screen.pty, spare));
    wait_until("it notifies", || home.read("told") == "stopped\n");
    assert_eq!((is_alive(child), causes(&home, "T1")), (false, "stopped".into()));
}

#[test]
fn a_detached_run_outlives_its_terminal_and_says_how_to_watch_and_stop_it() {
    let home = with_agent("pause $TASKLANE_TASK; tasklane done");
    home.connect().add(&["a", "b"]);
    home.run("run --detach --agent missing").ends(1, "there is no agent `missing`");

    let mut screen = Screen::open(&home.command(&["run", "--detach", "--agent", "fake"]), 200, 30);
    let shown = screen.sees("stop now").shown.screen().contents();
    assert!(
        screen.child.wait().unwrap().success() && shown.contains("$ tasklane board"),
        "{shown}"
    );
    drop(screen);
    let command = |start: &str| {
        let line = shown.lines().rfind(|line| line.contains(start)).unwrap();
        line.trim_start_matches([' ', '$']).to_owned()
    };
    paused(&home, "T1");
    resume(&home, "T1");
    let second = paused(&home, "T2");
    home.shell(&command("$ kill")).ok();
    let output = || home.shell(&command("$ tail").replace("tail -f", "cat")).ok();
    wait_until("it gives its summary", || output().contains("This run finished 1 task."));
    assert_eq!((is_alive(second), endings(&home, "T2")), (false, "released".into()));
}
