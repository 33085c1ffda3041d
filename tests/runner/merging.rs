//! The branch follows how people merge, and a task lands once whatever they do meanwhile.

use super::worktrees::{
    BRANCH, COMMIT, assert_has, files, git, on_branch, pause_after_landing, repository,
    start_with_git, subjects,
};
use super::{paused, resume, start};
use crate::support::Home;

const RUN: &str = "run --agent fake --worktree";
const APPEND: &str = "echo $this >> src/shared; tasklane done";

fn with_identity(script: &str) -> Home {
    let home = repository(script);
    home.write(".gitconfig", "[user]\nname = Test\nemail = test@example.com\n");
    home
}

/// T1 and T2 have landed. Each task makes a file of its name, and notes what it saw.
fn with_two_landed() -> Home {
    let home =
        with_identity("ls src | xargs > ~/saw; echo $this > src/$TASKLANE_TASK; tasklane done");
    home.connect().add(&["a", "b"]);
    home.ok(RUN);
    home.ok("add c");
    home
}

const COMMIT_NEW: &str = "touch src/new; git add src; git commit -qm New";

#[test]
fn after_any_kind_of_merge_the_next_run_starts_from_the_base_as_it_is() {
    let merges = [
        (format!("git merge --squash {BRANCH}; git commit -m Squash"), "T1 T2"),
        (format!("git commit --allow-empty -m Other; git cherry-pick ..{BRANCH}"), "T1 T2"),
        (format!("git merge {BRANCH}; git rm src/T1; git commit --amend --no-edit"), "T2"),
        (format!("git merge {BRANCH}; git revert --no-edit HEAD"), "T1"),
    ];
    for (merge, taken) in merges {
        let home = with_two_landed();
        home.shell(&format!("{merge}; {COMMIT_NEW}")).ok();
        home.run(RUN).ends(0, "has 1 commit for you");
        assert_eq!(home.read("saw"), format!("{taken} new shared\n"), "{merge}");
        assert_eq!(subjects(&home), "T3: c\n");
    }
}

#[test]
fn a_squash_that_leaves_a_file_out_is_refused_with_a_command_that_works() {
    let home = with_two_landed();
    home.shell(&format!("git merge --squash {BRANCH}; git rm -f src/T1; {COMMIT_NEW}")).ok();
    let delete = format!("git branch -D {BRANCH}");
    home.run(RUN).ends(1, &format!("If you have all that you want of it, run `{delete}`"));
    home.shell(&delete).ok();
    home.ok(RUN);
    assert_eq!(files(&home), "T2 T3 new shared ");
}

#[test]
fn a_run_says_that_its_work_goes_on_top_of_what_is_not_merged() {
    let home = with_two_landed();
    home.run(RUN).ends(0, "has 2 commits that you have not merged, and new work goes on top");
}

#[test]
fn nothing_lands_on_a_branch_that_the_user_is_rebasing() {
    let home = with_two_landed();
    home.shell(&format!("git -c sequence.editor='sed -i s/pick/edit/' rebase -i main {BRANCH}"))
        .ok();
    home.run(RUN).ends(1, "the branch tasklane/test is being rebased");
    home.shell("git rebase --abort; git switch main").ok();
    home.ok(RUN);
    assert_eq!(subjects(&home), "T1: a\nT2: b\nT3: c\n");
}

#[test]
fn a_git_that_is_killed_as_it_looks_for_the_branch_does_not_reset_it() {
    let home = with_two_landed();
    let script = format!(r#"case $* in *refs/heads/{BRANCH}*) kill -9 $$ ;; esac; exec $git "$@""#);
    assert_eq!(start_with_git(&home, &script, "--agent fake --worktree").code(), Some(1));
    assert_eq!(subjects(&home), "T1: a\nT2: b\n");
}

#[test]
fn a_branch_of_the_users_is_taken_as_it_is_and_a_live_runners_base_stays() {
    let home =
        with_identity("[ $this = T2.1 ] && pause child; touch src/$TASKLANE_TASK; tasklane done");
    home.shell(&format!("git branch release; {COMMIT_NEW}; tasklane add a")).ok();
    home.run(&format!("{RUN} --branch release")).ends(0, "It lacks 1 commit of your HEAD");
    assert_eq!(git(&home, "log --format=%s release"), "T1: a\nStart\n");

    home.shell("git switch -c base; tasklane add b").ok();
    let mut first = start(&home, "--agent fake --worktree");
    paused(&home, "child");
    git(&home, "switch release");
    home.run(RUN).ends(1, "another runner is building the branch tasklane/test on base");
    resume(&home, "child");
    assert_eq!(first.code(), Some(0));
    assert_eq!(files(&home), "T2 new shared ");
    home.shell("git branch -D base; git fsck").ok();
}

#[test]
fn a_task_lands_once_though_the_runner_is_killed_and_the_branch_is_squashed() {
    for afterwards in [":".into(), format!("git branch -D {BRANCH}")] {
        let home = repository(APPEND);
        home.ok("add Task");
        drop(pause_after_landing(&home));
        home.shell(&format!("git merge --squash {BRANCH}; {COMMIT} -m Squash; {afterwards}")).ok();
        home.run(RUN).ends(0, "1 of 1 completed");
        assert_eq!([on_branch(&home, "shared"), subjects(&home)], ["start\nT1.1\n", ""]);
    }
}

#[test]
fn a_task_lands_once_though_the_runner_is_killed_and_the_list_is_renamed() {
    let home = repository(APPEND);
    home.ok("add Task");
    drop(pause_after_landing(&home));
    home.ok("rename other");
    home.run(&format!("{RUN} --list other")).ends(0, "1 of 1 completed");
    assert_eq!(git(&home, "log --branches --topo-order --format=%s"), "T1: Task\nStart\n");
}

#[test]
fn a_renamed_list_goes_on_with_its_branch_its_kept_work_and_its_logs() {
    let home = repository(&format!(
        "echo Log of $this; [ $this = T2.1 ] && {{ touch src/kept; exec tasklane hold; }}; {APPEND}"
    ));
    home.connect().add(&["a", "b"]);
    home.run(RUN).ends(1, "1 on hold");
    home.shell("tasklane reopen T2; tasklane rename other").ok();
    assert_has(&home.ok("logs T2 --list other"), &["Log of T2.1"]);
    let branch = home.json(&format!("{RUN} --list other"))["branch"].take();
    git(&home, &format!("merge {branch}"));
    assert_eq!(home.shell("cat src/kept src/shared").ok(), "start\nT1.1\nT2.2\n");
}

#[test]
fn a_task_lands_once_though_a_backup_is_restored_under_its_runner() {
    let home =
        repository(&format!("[ $TASKLANE_TASK = T2 -a ! -e ~/child.go ] && pause child; {APPEND}"));
    home.connect().add(&["a", "b"]);
    home.ok("backup before.redb");
    let mut runner = start(&home, "--agent fake --worktree");
    paused(&home, "child");
    home.shell("tasklane backup --restore before.redb --yes; tasklane list").ok();
    assert_eq!(runner.code(), Some(0), "{}", home.read("out"));
    assert_eq!(subjects(&home), "T1: a\nT2: b\n");
    assert_eq!(on_branch(&home, "shared"), "start\nT1.1\nT2.1\n");
}

#[test]
fn ticks_in_a_tracked_plan_neither_conflict_nor_keep_the_branch_from_merging() {
    let home = repository(
        r#"sed -i "/$TASKLANE_TITLE/s/\[ \]/[x]/" src/plan.md; touch src/$TASKLANE_TITLE
        pause $TASKLANE_TITLE; tasklane done"#,
    );
    home.write("src/plan.md", "- [ ] [P] one\n- [ ] [P] two\n");
    home.shell(&format!("git add src; {COMMIT} -m Plan")).ok();
    let mut runner = start(&home, "-j 2 --agent fake --worktree --plan src/plan.md --write-back");
    for name in ["one", "two"] {
        paused(&home, name);
    }
    for name in ["one", "two"] {
        resume(&home, name);
    }
    assert_eq!(runner.code(), Some(0));
    git(&home, &format!("merge {BRANCH}"));
    assert_eq!(
        home.shell("cat src/one src/two src/plan.md").ok(),
        "- [x] [P] one\n- [x] [P] two\n"
    );
    assert_eq!(home.shell("ls *.brief").ok(), "T1.1.brief\nT2.1.brief\n");
}
