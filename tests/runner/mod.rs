//! `tasklane run`, with shell scripts that stand in for agents.

mod agents;
mod briefs;
mod commands;
mod control;
mod landing;
mod merging;
mod obstacles;
mod outages;
mod pool;
mod presets;
mod processes;
mod results;
mod sweep;
mod worktrees;

use std::process::Stdio;

use crate::support::{Home, Process, wait_until};

/// Notes its pid, and waits until the test lets it go on.
const PAUSE: &str =
    "pause() { mkfifo ~/$1.go; echo $$ > ~/$1.pid; read -r _ 2> /dev/null < ~/$1.go; }";

/// A home whose agent `fake` is this script. It finds its brief in `~/T1.1.brief` and so on.
fn with_agent(script: &str) -> Home {
    let home = Home::new();
    let this = "$TASKLANE_TASK.$TASKLANE_ATTEMPT";
    home.write("agent.sh", format!("{PAUSE}\nthis={this}\ncat > ~/$this.brief\n{script}"));
    let preset =
        format!("[agents.fake]\ncommand = ['sh', '{}']\n", home.path("agent.sh").display());
    home.write("state/config.toml", format!("[run]\nbackoff = '10ms'\n{preset}"));
    home.ok("lists");
    home
}

/// What it prints goes to `out`.
fn start(home: &Home, arguments: &str) -> Process {
    let output = std::fs::File::create(home.path("out")).unwrap();
    let mut command = home.command(&["run"]);
    command.args(shlex::split(arguments).unwrap()).stdout(output).stderr(Stdio::null());
    Process(command.spawn().unwrap())
}

/// Returns the pid of the script that has called `pause NAME`.
fn paused(home: &Home, name: &str) -> u32 {
    wait_until(&format!("{name} pauses"), || home.read(&format!("{name}.pid")).ends_with('\n'));
    home.read(&format!("{name}.pid")).trim().parse().unwrap()
}

fn resume(home: &Home, name: &str) {
    home.write(&format!("{name}.go"), "\n");
}

fn told(home: &Home, words: &str) {
    wait_until(&format!("it says {words}"), || home.read("out").contains(words));
}

fn is_alive(pid: u32) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

/// "failed released": how the task's earlier attempts ended.
fn endings(home: &Home, id: &str) -> String {
    let task = home.connect().task(id);
    let past = task["previous_attempts"].as_array().into_iter().flatten();
    past.map(|past| past["outcome"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

/// "check_failed conflict": why those of the task's attempts ended that have a cause.
fn causes(home: &Home, id: &str) -> String {
    let got = home.json(&format!("show {id}"));
    let records = got["attempts"].as_array().into_iter().flatten();
    records.filter_map(|record| record["cause"].as_str()).collect::<Vec<_>>().join(" ")
}
