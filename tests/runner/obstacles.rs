//! No conflict, broken directory or hung git stops a run, or the next one.

use super::landing::overtake;
use super::worktrees::{
    BRANCH, COMMIT, assert_has, assert_tidy, files, git, on_branch, repository, start_with_git,
    subjects,
};
use super::{causes, is_alive, paused};
use crate::support::{Home, wait_until};

const RUN: &str = "run --agent fake --worktree";

#[test]
fn a_conflict_in_a_file_that_the_set_up_reads_goes_to_the_agent_and_the_commit_tells_of_the_work() {
    let home = repository(
        "case $this in
            T1.1) pause first; echo : one > src/needs; exec tasklane done -m 'Added one' ;;
            T2.1) echo : two > src/needs ;;
            T1.2) echo : one two > src/needs ;;
        esac
        tasklane done -m 'Resolved the conflict'",
    );
    home.shell(&format!("echo : > src/needs; git add src; {COMMIT} -m Needs")).ok();
    assert_eq!(overtake(&home, "--agent fake --setup 'sh src/needs' --check true"), Some(0));
    assert_has(
        &home.read("T1.2.brief"),
        &["markers:\n- src/needs", "The set-up fails on that work"],
    );
    assert_eq!([causes(&home, "T1"), on_branch(&home, "needs")], ["conflict", ": one two\n"]);

    let message = git(&home, &format!("log -1 --format=%B {BRANCH}"));
    assert!(message.starts_with("T1: One\n\nAdded one\n\nTasklane-Attempt: "), "{message}");
    assert_eq!(home.connect().task("T1")["summary"], "Added one");
    assert_eq!(home.ok("log").matches("completed   T1").count(), 1);
    assert_has(
        &home.read("out"),
        &["released T1   its work conflicts", "This run finished 2 tasks.\n"],
    );
}

#[test]
fn no_conflict_passes_for_resolved_by_an_attribute_or_by_a_name_that_ends_alike() {
    let home = repository(
        r"case $this in
            T1.1) pause first; echo one > src/shared; printf 'one\0' > src/logo.png ;;
            T2.1) echo two > src/shared; printf 'two\0' > src/logo.png ;;
            T1.3) echo both > src/shared ;;
        esac
        tasklane done -m 'See src/logo.png.bak and dark-logo.png'",
    );
    home.shell(&format!("echo 'shared -diff' > src/.gitattributes; git add src; {COMMIT} -m Mark"))
        .ok();
    assert_eq!(overtake(&home, "--agent fake"), Some(1));
    let out = home.read("out");
    assert_has(
        &out,
        &[
            "src/logo.png, src/shared unresolved",
            "3 times: it left the conflicts in src/logo.png unresolved",
        ],
    );
    assert_eq!(subjects(&home), "T2: Two\n");
}

#[test]
fn work_lands_whatever_a_child_does_to_its_directory_and_the_next_child_finds_it_whole() {
    let home = repository(
        r#"git status --porcelain > ~/$this.status || echo broken > ~/$this.status
        touch src/$TASKLANE_TASK; eval "$TASKLANE_TITLE"; tasklane done"#,
    );
    home.connect().add(&[
        "rm -rf .git; git init",
        "rm -rf .git",
        "echo garbage | tee .git/HEAD .git/config > .git/index",
        "mkdir -p locked/in; touch locked/in/file; chmod -R a-w locked src .git",
        "true",
    ]);
    home.run(&format!("{RUN} --check true")).ends(0, "This run finished 5 tasks.\n");
    assert_eq!(files(&home), "T1 T2 T3 T4 T5 shared ");
    assert_eq!(home.shell("cat *.status").ok(), "");
    assert_tidy(&home);
    home.shell("chmod -R u+w state").ok();
}

#[test]
fn a_stale_lock_on_the_branch_does_not_block_the_next_run() {
    let home = repository("touch src/$TASKLANE_TASK; tasklane done");
    home.shell(&format!("tasklane add a; tasklane {RUN}; tasklane add b")).ok();
    home.shell(&format!("touch -d '1 hour ago' .git/refs/heads/{BRANCH}.lock")).ok();
    home.ok(RUN);
    assert_eq!(subjects(&home), "T1: a\nT2: b\n");
}

#[test]
fn the_run_goes_on_when_the_user_stashes_its_untracked_plan() {
    let home = repository(
        "cp src/plan.md src/$TASKLANE_TASK
        [ $this = T1.1 ] && (cd; git -c user.name=Test -c user.email=test@example.com stash -u)
        tasklane done",
    );
    let plan = "- [ ] One\n- [ ] Two\n";
    home.write("src/plan.md", plan);
    home.run(&format!("{RUN} --plan src/plan.md --write-back"))
        .ends(0, "src/plan.md is not ticked");
    assert_eq!([files(&home), on_branch(&home, "T2")], ["T1 T2 shared ", plan]);
}

/// The first snapshot's git never ends, and ignores SIGTERM.
const HANGS_ONCE: &str = r#"case $* in *write-tree*) [ -e ~/git.go ] || { trap '' TERM; pause git; } ;; esac
    exec $git "$@""#;

fn with_one_task() -> Home {
    let home = repository("touch src/$this; tasklane done");
    home.ok("add Task");
    home
}

#[test]
fn a_hung_git_is_stopped_at_the_time_limit_and_costs_the_task_nothing() {
    let home = with_one_task();
    let mut runner = start_with_git(&home, HANGS_ONCE, "--agent fake --worktree --timeout 3s");
    let hung = paused(&home, "git");
    assert_eq!(runner.code(), Some(0), "{}", home.read("git.out"));
    assert!(!is_alive(hung));
    assert_has(&home.read("git.out"), &["git did not finish within 3 s", "finished 1 task.\n"]);
    assert_eq!(files(&home), "T1.1 T1.2 shared ");
}

#[test]
fn a_hung_git_is_stopped_at_the_deadline() {
    let home = with_one_task();
    let script = r#"case $* in *read-tree*) pause git ;; esac; exec $git "$@""#;
    let mut runner = start_with_git(&home, script, "--agent fake --worktree --deadline 5s");
    let hung = paused(&home, "git");
    assert_eq!(runner.code(), Some(1));
    assert!(!is_alive(hung));
    assert_has(&home.read("git.out"), &["The deadline came."]);
}

#[test]
fn a_hung_git_does_not_outlive_kill_9_of_the_runner_and_the_next_run_lands_the_work() {
    let home = with_one_task();
    let runner = start_with_git(&home, HANGS_ONCE, "--agent fake --worktree");
    let hung = paused(&home, "git");
    drop(runner);
    wait_until("git is gone", || !is_alive(hung));
    home.ok(RUN);
    assert_eq!(files(&home), "T1.1 T1.2 shared ");
}

#[test]
fn a_git_that_is_too_old_is_refused_by_its_version() {
    let home = with_one_task();
    let script = r#"case $* in *version) echo git version 2.30.2 ;; *) exec $git "$@" ;; esac"#;
    assert_eq!(start_with_git(&home, script, "--agent fake --worktree").code(), Some(1));
    assert_has(
        &home.read("git.out"),
        &["this is git 2.30.2, and `--worktree` needs 2.34 or later"],
    );
}

#[test]
fn the_dry_run_of_a_stuck_plan_says_what_it_waits_for() {
    let home = repository("");
    home.shell("tasklane add First; tasklane add Second --after T1; tasklane hold T1 -m 'No key'")
        .ok();
    let out = home.ok(&format!("{RUN} --dry-run"));
    assert!(out.starts_with("No task would start.\nThat would leave 2 tasks open.\n"), "{out}");
    assert_has(&out, &["T1 is on hold: No key\n    $ tasklane reopen T1"]);
    assert_eq!(git(&home, "for-each-ref --format='%(refname)'"), "refs/heads/main\n");
}

#[test]
fn a_task_that_is_given_back_is_told_of_as_released_and_as_no_failure() {
    let home =
        repository("touch src/$this; [ $this = T1.1 ] && exec tasklane release; tasklane done");
    home.ok("add Task");
    assert_has(&home.ok(RUN), &["○ released T1   by its worker\n", "This run finished 1 task.\n"]);
    assert_eq!(files(&home), "T1.1 T1.2 shared ");
}
