//! What a task costs with `--worktree` in a large repository, beside another tasklane binary.
//!
//! The peer is the binary that `TASKLANE_PEER` names, or else 0.4.0, built from this repository.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use crate::server::{LIST, Server, run_to_end, tasklane_at};
use crate::stats::{median, millis, spread};

const PEER_COMMIT: &str = "972ff1d";
const FILES: usize = 50_000;
const FILES_IN_DIRECTORY: usize = 50;
/// A run's own start and end are timed too, and shared among this many tasks.
const TASKS: usize = 10;
const ROUNDS: usize = 5;
const EDIT: &str = "echo $TASKLANE_TASK >> 0/0.txt";

pub fn run() {
    let programs = [PathBuf::from(env!("CARGO_BIN_EXE_tasklane")), peer()];
    let version = run_to_end(Command::new(&programs[1]).arg("--version"));
    println!("The peer is {}, at {}.\n", version.trim(), programs[1].display());
    println!("| Files | Check | A task, ms | The peer's, ms | Time against the peer |");
    println!("|--:|---|--:|--:|--:|");
    for files in crate::sizes().unwrap_or(vec![FILES]) {
        let sides = programs.each_ref().map(|program| Side::new(program, files));
        compare(&sides, files, None);
        compare(&sides, files, Some("true"));
    }
}

fn compare(sides: &[Side; 2], files: usize, check: Option<&str>) {
    // This fills the pool.
    for side in sides {
        side.time_a_task(2, check);
    }
    let round = |round: usize| {
        let mut times = [0.0; 2];
        // They take turns at going first, as each leaves the disk with writing to do.
        for side in [round % 2, 1 - round % 2] {
            times[side] = sides[side].time_a_task(TASKS, check);
        }
        times
    };
    let times: Vec<[f64; 2]> = (0..ROUNDS).map(round).collect();
    let [ours, peers] = [0, 1].map(|side| median(times.iter().map(|pair| pair[side])));
    let ratio = spread(times.iter().map(|[ours, peers]| ours / peers));
    println!("| {files} | {} | {ours:.0} | {peers:.0} | {ratio} |", check.unwrap_or("none"));
}

/// One binary, with a daemon and a repository of its own.
struct Side<'a> {
    program: &'a Path,
    server: Server,
}

impl<'a> Side<'a> {
    fn new(program: &'a Path, files: usize) -> Self {
        let server = Server::start("tasklane.sock", |home| tasklane_at(program, home, &["serve"]));
        server.write(
            ".gitconfig",
            "[user]\nname = Bench\nemail = bench@example.com\n[gc]\nauto = 0\n",
        );
        for file in 0..files {
            let directory = format!("repository/{}", file / FILES_IN_DIRECTORY);
            std::fs::create_dir_all(server.path(&directory)).unwrap();
            let text = format!("A line of file {file}.\n").repeat(20);
            server.write(&format!("{directory}/{file}.txt"), &text);
        }
        let side = Self { program, server };
        side.shell("git init -q -b main; git add .; git commit -qm Start; git gc -q");
        side
    }

    fn shell(&self, script: &str) -> String {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).env("HOME", self.server.path(""));
        run_to_end(shell.current_dir(self.server.path("repository")))
    }

    fn commits(&self) -> usize {
        let count = format!("git rev-list --count --ignore-missing main tasklane/{LIST}");
        self.shell(&count).trim().parse().unwrap()
    }

    /// In milliseconds.
    fn time_a_task(&self, tasks: usize, check: Option<&str>) -> f64 {
        self.server.client().add((0..tasks).map(|_| json!({ "title": "Edit a file" })));
        let mut run = tasklane_at(self.program, &self.server.path(""), &["run", "--worktree"]);
        if let Some(check) = check {
            run.args(["--check", check]);
        }
        run.args(["--", "sh", "-c", EDIT]).current_dir(self.server.path("repository"));
        // Cargo sets this, and it slows the start of every program.
        run.env_remove("LD_LIBRARY_PATH");
        let before = self.commits();
        let time = millis(|| run_to_end(&mut run));
        assert_eq!(self.commits(), before + tasks);
        time / tasks as f64
    }
}

fn peer() -> PathBuf {
    if let Some(program) = std::env::var_os("TASKLANE_PEER") {
        return std::fs::canonicalize(program).expect("TASKLANE_PEER is the path of a binary");
    }
    let source = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("peer-{PEER_COMMIT}"));
    let program = source.join("target/release/tasklane");
    if !program.exists() {
        eprintln!("Building the peer in {}, once.", source.display());
        std::fs::create_dir_all(&source).unwrap();
        let archive = source.join("source.tar");
        let mut git = Command::new("git");
        git.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../.."));
        run_to_end(git.args(["archive", PEER_COMMIT, "--output"]).arg(&archive));
        run_to_end(Command::new("tar").arg("-xf").arg(&archive).current_dir(&source));
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args([
            "build",
            "--release",
            "--locked",
            "--bin",
            "tasklane",
            "--target-dir",
            "target",
        ]);
        run_to_end(cargo.current_dir(&source));
    }
    program
}
