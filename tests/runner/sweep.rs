//! Each git call of a short run goes wrong in turn, and then the run is made again.
//!
//! By default a sample of the calls is tried, which `SWEEP=7` or any other seed changes.
//! `SWEEP=all` tries every call.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use super::worktrees::{
    BRANCH, assert_tidy, git, on_branch, record, repository, start_with_git, subjects,
};
use crate::support::{Home, LIST, wait_until};

/// How many calls a sample has, for each kind of fault.
const SAMPLED: usize = 8;
const KILL_RUNNER: &str = "kill -9 $(cat ~/runner.pid)";
const OPTIONS: &str =
    "--agent fake --worktree --copy .env --check 'cat .env && ls src | xargs >> ~/checked'";

/// All that is the user's. The index is read as bytes, so that even a refresh shows.
const USERS: &str =
    "cksum .git/index .git/config .git/HEAD .git/logs/HEAD .git/hooks/* .git/info/* .env src/*
    git stash list --format=%H; git for-each-ref refs/heads/main refs/tags refs/remotes";

#[test]
fn a_git_call_that_fails_before_it_acts_loses_nothing() {
    sweep("echo 'fatal: it went wrong' >&2; exit 128");
}

#[test]
fn a_git_call_that_is_killed_after_it_has_acted_loses_nothing() {
    sweep(r#"$git "$@"; kill -9 $$"#);
}

#[test]
fn a_runner_that_is_killed_as_a_git_call_begins_loses_nothing() {
    sweep(&format!(r#"{KILL_RUNNER}; exec $git "$@""#));
}

#[test]
fn a_runner_that_is_killed_as_a_git_call_ends_loses_nothing() {
    sweep(&format!(r#"$git "$@"; {KILL_RUNNER}; exit"#));
}

fn sweep(fault: &str) {
    let calls = count_calls();
    let chosen: Vec<usize> = match std::env::var("SWEEP").as_deref().unwrap_or("0") {
        "all" => (1..=calls).collect(),
        seed => {
            let seed: u64 = seed.parse().expect("SWEEP is `all` or a number");
            let mut random = fastrand::Rng::with_seed(seed + fault.len() as u64);
            let stretch = |part: usize| calls * part / SAMPLED..calls * (part + 1) / SAMPLED;
            (0..SAMPLED).map(|part| 1 + random.usize(stretch(part))).collect()
        }
    };
    let finished = AtomicUsize::new(0);
    let fails = |&&call: &&usize| {
        // A thread's name is in the message of its panic, and the other calls are still tried.
        let thread = std::thread::Builder::new().name(format!("call {call}"));
        let case = || finished.fetch_add(try_fault(call, fault).into(), Ordering::Relaxed);
        std::thread::scope(|scope| thread.spawn_scoped(scope, case).unwrap().join().is_err())
    };
    let failed: Vec<_> = chosen.iter().filter(fails).collect();
    println!(
        "{} of {calls} calls tried; {finished:?} of the first runs finished anyway",
        chosen.len()
    );
    assert!(failed.is_empty(), "it went wrong at the calls {failed:?}");
}

fn busy_user() -> Home {
    let home = repository(
        "echo $this | tee -a ~/$TASKLANE_TASK.wrote >> src/$TASKLANE_TASK; tasklane done",
    );
    home.connect().add(&["a", "b"]);
    home.shell(
        "echo stashed >> src/shared; git -c user.name=Test -c user.email=test@example.com stash -q
        echo staged > src/staged; git add src/staged; echo unstaged >> src/shared; touch src/untracked
        git tag v1; git update-ref refs/remotes/origin/main main; echo PRIVATE > .env; mkdir calls
        mkdir -p .git/hooks; cd .git/hooks; rm -f *.sample
        for hook in post-checkout post-index-change reference-transaction; do
            printf '#!/bin/sh\\necho >> ~/.git/hooks/ran\\n' > $hook; chmod +x $hook
        done",
    )
    .ok();
    home
}

/// A git that takes the next number, even if calls overlap, and has the fault at one of them.
fn faulty_git(call: usize, fault: &str) -> String {
    format!(
        r#"n=1; set -C; until true 2> /dev/null > ~/calls/$n; do n=$((n + 1)); done; set +C
        if [ $n = {call} ]; then echo "$*" | sed 's/-c [^ ]* //g' > ~/faulted; {fault}; fi
        exec $git "$@""#
    )
}

fn count_calls() -> usize {
    let home = busy_user();
    assert_eq!(start_with_git(&home, &faulty_git(0, ":"), OPTIONS).code(), Some(0));
    home.path("calls").read_dir().unwrap().count()
}

/// Returns whether the first run finished in spite of the fault.
fn try_fault(call: usize, fault: &str) -> bool {
    let home = busy_user();
    let before = home.shell(USERS).ok();
    let mut runner = start_with_git(&home, &faulty_git(call, fault), OPTIONS);
    let code = runner.code();
    let _story = Story(&home);
    assert_ne!(home.read("faulted"), "", "the run made fewer calls");
    match fault.contains(KILL_RUNNER) {
        true => assert_eq!(runner.0.wait().unwrap().signal(), Some(9)),
        false => assert!(matches!(code, Some(0 | 1)), "{code:?}"),
    }
    if code == Some(0) {
        assert_each_landed_once(&home);
    }
    home.write("again.out", home.ok(&format!("run {OPTIONS}")));

    assert_each_landed_once(&home);
    assert_eq!(home.shell(USERS).ok(), before);
    let objects = "git cat-file --batch-all-objects --batch | grep -ac PRIVATE || true";
    assert_eq!(home.shell(&format!("git fsck --no-dangling 2>&1; {objects}")).ok(), "0\n");
    assert_tidy(&home);
    let daemon = home.daemon_pid().unwrap();
    wait_until("only the daemon is left", || processes(&home) == [daemon]);
    code == Some(0)
}

fn assert_each_landed_once(home: &Home) {
    assert_eq!(home.counts(LIST), json!({ "completed": 2 }));
    let mut landed: Vec<String> = subjects(home).lines().map(String::from).collect();
    landed.sort();
    assert_eq!(landed, ["T1: a", "T2: b"]);
    for id in ["T1", "T2"] {
        let commit = git(home, &format!("log --format=%H {BRANCH} -- src/{id}"));
        assert_eq!(record(home, id)["commit"], commit.trim());
        assert_eq!(on_branch(home, id), home.read(&format!("{id}.wrote")));
    }
    assert_eq!(git(home, &format!("diff --name-only main {BRANCH}")), "src/T1\nsrc/T2\n");
    assert!(home.read("checked").contains("T1 T2 shared\n"), "the tip was not checked");
}

/// Those that have this home in their environment.
fn processes(home: &Home) -> Vec<u32> {
    let variable = [b"HOME=", home.path("").as_os_str().as_bytes()].concat();
    let is_ours = |pid: &u32| {
        let environment = std::fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        environment.split(|&byte| byte == 0).any(|entry| entry == variable)
    };
    let entries = std::fs::read_dir("/proc").unwrap().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).filter(is_ours).collect()
}

/// Prints the call that had the fault and what both runs said, if the case fails.
struct Story<'a>(&'a Home);

impl Drop for Story<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let [call, first, second] =
                ["faulted", "git.out", "again.out"].map(|name| self.0.read(name));
            println!("At git {call}\nThe first run:\n{first}\nThe second run:\n{second}");
        }
    }
}
