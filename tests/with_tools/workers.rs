//! The workers in `docs/workers`.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::file;
use crate::support::{Home, LIST, Process, Ran, wait_until};

/// The first attempt at T1 fails, and T3 is taken from its worker.
const JOB: &str = "echo $TASKLANE_TASK >> order
    case $TASKLANE_TASK in
        T1) [ $(wc -l < order) = 2 ] ;;
        T3) TASKLANE_RUN= tasklane drop T3 --force ;;
    esac";

fn check(worker: &[&str]) {
    let home = Home::serving();
    let start = |job| {
        let mut command = home.program(worker[0]);
        command.args(&worker[1..]).args(["sh", "-c", job]);
        command
    };
    home.shell("tasklane add One; tasklane add Two --after T1; tasklane add Three --after T2").ok();
    Ran::of(&mut start(JOB)).ok();
    assert_eq!(home.read("order"), "T1\nT1\nT2\nT3\n");
    assert_eq!(home.counts(LIST), json!({ "completed": 2, "abandoned": 1 }));

    // Its command ends when the test lets go of its input.
    home.ok("add Four");
    let mut doomed = Process(start("cat").stdin(Stdio::piped()).spawn().unwrap());
    wait_until("it claims", || home.connect().task("T4")["status"] == "in_progress");
    doomed.0.kill().unwrap();
    wait_until("its task is offered again", || home.connect().task("T4")["ready"] == true);
}

#[test]
fn in_shell() {
    check(&["sh", &file("docs/workers/worker.sh")]);
}

#[test]
fn in_python() {
    // A version manager's shim does not work in the test's own home.
    let python =
        Ran::of(Command::new("python3").args(["-c", "import sys; print(sys.executable)"])).ok();
    check(&[python.trim(), &file("docs/workers/worker.py"), LIST]);
}

#[test]
fn in_rust() {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--example", "worker", "--message-format", "json"]).current_dir(file(""));
    let built = Ran::of(&mut cargo).ok();
    let messages = built.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let example =
        messages.into_iter().find(|message| message["target"]["name"] == "worker").unwrap();
    check(&[example["executable"].as_str().unwrap(), LIST]);
}
