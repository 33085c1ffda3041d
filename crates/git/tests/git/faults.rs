//! Fails or kills each git call of a short life in turn.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};

use tasklane_git::*;

use crate::support::*;

const FAULTS: [Fault; 4] =
    [Fault::Exit(1), Fault::Exit(128), Fault::KilledAfter, Fault::KilledDuring];
/// By default the runner is crashed at only one git call in so many.
const CRASH_STRIDE: usize = 8;

#[derive(Clone, Copy, Debug)]
enum Case {
    Smooth,
    /// In every call of the API, the git call of this number goes wrong.
    Failure(usize, Fault),
    /// The runner dies at the git call of this number.
    Crash(usize),
}

/// Counts the git calls of a life.
struct Life<'a> {
    home: &'a Home,
    case: Case,
    calls: usize,
    longest_step: usize,
}

/// What the daemon knows, which outlives a runner.
#[derive(Default)]
struct Daemon {
    attempts: u32,
    is_completed: bool,
}

impl Life<'_> {
    /// The runner tries a failed call again on the same handle.
    #[track_caller]
    fn step<T>(&mut self, mut call: impl FnMut() -> Result<T>) -> T {
        let x = &self.home.x;
        x.take_calls();
        match self.case {
            Case::Failure(number, fault) => x.spoil_call(number, fault),
            Case::Crash(number) if number >= self.calls => {
                x.spoil_call(number - self.calls, Fault::Crash)
            }
            _ => {}
        }
        let mut result = call();
        let calls = x.take_calls().len();
        self.calls += calls;
        self.longest_step = self.longest_step.max(calls);
        if result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Failed) {
            result = call();
        }
        result.unwrap_or_else(|error| panic!("{:?}: {error}", self.case))
    }
}

/// T1 has held work, T2 has landed since, and the base has news. So a run merges, continues and lands.
fn start() -> Home {
    let home = Home::new("echo out > .gitignore");
    let run = home.run();
    run.attempt("T1", "echo one >> shared; echo result > out").close(Disposal::Hold);
    run.complete("T2", "touch two");
    drop(run);
    home.sh("touch news; git add news; git commit -qm News; echo USERS-SECRET > .env; echo mine >> shared");
    home
}

fn run_once(life: &mut Life, daemon: &mut Daemon) {
    let home = life.home;
    let x = &home.x;
    let repository =
        life.step(|| home.discover("app", Settings { copy: vec![".env".into()], ..settings() }));
    life.step(|| repository.prepare(x));
    if daemon.is_completed {
        return;
    }
    daemon.attempts += 1;
    let task = task("T1", 1 + daemon.attempts);
    let Opened::Workspace(mut workspace, contents) =
        life.step(|| repository.open(x, &task, Start::Continue))
    else {
        daemon.is_completed = true;
        return;
    };
    assert!(contents.has_work);
    home.sh_in(&contents.place, "echo SET-UP-SECRET > .npmrc");
    life.step(|| workspace.note_set_up(x));
    home.sh_in(&contents.place, "touch one");
    let snapshot = life.step(|| workspace.snapshot(x, None));
    assert_eq!(
        [names(&snapshot.files), names(&snapshot.left_out), findings(&snapshot)],
        ["one shared", "out", ""]
    );
    let result = life.step(|| workspace.publish(x));
    let entries = [Entry { task, result, message: "T1".into(), note: String::new() }];
    let mut lock = life.step(|| repository.lock(x));
    let stack = life.step(|| lock.stack(x, &entries));
    life.step(|| repository.check_tree(x, &stack.head));
    life.step(|| lock.advance(x, &stack));
    daemon.is_completed = true;
    drop(lock);
    let closed = life.step(|| workspace.close(x, Disposal::Landed));
    assert_eq!(names(&closed.left_out), "out");
}

/// Returns how many git calls it made in all, and the most in one step.
fn live(case: Case) -> (usize, usize) {
    let home = start();
    let before = home.users_things();
    let mut life = Life { home: &home, case, calls: 0, longest_step: 0 };
    let mut daemon = Daemon::default();
    if let Err(panic) = catch_unwind(AssertUnwindSafe(|| run_once(&mut life, &mut daemon))) {
        assert!(panic.is::<Fault>(), "{case:?}");
        life.case = Case::Smooth;
        run_once(&mut life, &mut daemon);
    }
    let state = home.sh(&format!(
        "git log --no-merges --format=%s main..{BRANCH}; git show {BRANCH}:shared; git ls-tree --name-only {BRANCH} | xargs
        git branch --list 'tasklane-work/*'; cat ../state/kept/*/out; git fsck --strict --no-dangling
        find .git -name '*.lock' ! -path '.git/tasklane/*'"
    ));
    assert_eq!(
        state, "T1\nT2: Title\nstart\none\n.gitignore news one shared two\nresult",
        "{case:?}"
    );
    assert!(!home.has_object_with("SECRET"), "{case:?}");
    assert_eq!(home.users_things(), before, "{case:?}");
    (life.calls, life.longest_step)
}

/// Each call fails in one way. With `TASKLANE_SWEEP_ALL` set it fails in every way, and crashes too.
#[test]
fn after_any_failed_or_killed_git_call_the_task_lands_once_and_nothing_is_lost() {
    let is_all = std::env::var_os("TASKLANE_SWEEP_ALL").is_some();
    let (calls, longest_step) = live(Case::Smooth);
    let mut cases: Vec<Case> =
        (0..calls).step_by(if is_all { 1 } else { CRASH_STRIDE }).map(Case::Crash).collect();
    for number in 0..longest_step {
        let faults = if is_all { &FAULTS[..] } else { &[FAULTS[number % FAULTS.len()]] };
        cases.extend(faults.iter().map(|&fault| Case::Failure(number, fault)));
    }
    println!("{} lives of {calls} git calls", cases.len());
    let next = AtomicUsize::new(0);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                while let Some(&case) = cases.get(next.fetch_add(1, Ordering::Relaxed)) {
                    live(case);
                }
            });
        }
    });
}

#[test]
fn no_failed_call_at_the_start_is_taken_for_an_answer() {
    let home = Home::new("");
    home.run().complete("T1", "touch a");
    home.x.take_calls();
    let expected = home.run().prepared;
    for number in 0..home.x.take_calls().len() {
        for fault in [Fault::Exit(1), Fault::KilledAfter] {
            home.x.spoil_call(number, fault);
            match home.try_run("app", settings()) {
                Ok(run) => assert_eq!(run.prepared, expected, "{number} {fault:?}"),
                Err(error) => assert_eq!(error.kind(), ErrorKind::Failed, "{number} {fault:?}"),
            }
        }
    }
    assert_eq!(home.files(), "a shared");
}
