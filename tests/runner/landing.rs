//! What lands of a worktree, and what becomes of the rest.

use serde_json::json;

use super::worktrees::{
    BRANCH, COMMIT, assert_has, assert_tidy, files, git, kept, on_branch, repository,
};
use super::{endings, paused, resume, start};
use crate::support::{Home, LIST, wait_until};

/// T2 lands while T1 is in `pause first`. Returns the run's exit code.
pub fn overtake(home: &Home, options: &str) -> Option<i32> {
    home.shell("tasklane add One; tasklane add Two --needs-approval").ok();
    let mut runner = start(home, &format!("-j 2 --worktree {options}"));
    paused(home, "first");
    home.ok("approve T2");
    wait_until("the other lands", || home.connect().task("T2")["status"] == "completed");
    resume(home, "first");
    runner.code()
}

#[test]
fn the_check_sees_only_what_is_committed_and_ignored_work_is_named_and_kept() {
    let home = repository(
        "case $this in
            T1.1) mkdir lib big; echo true > lib/u.sh; echo '. lib/u.sh' > src/main.sh; echo B >> .env; seq 300000 > big/out ;;
            T1.2) echo true > src/main.sh ;;
        esac
        tasklane done",
    );
    home.write(".env", "A\n");
    home.ok("add Task");
    let check = "mkdir -p node_modules; echo >> node_modules/runs; cp node_modules/runs ~/cache; [ -e .env -a -e made ] && cat src/*.sh | sh -e";
    let out = home.ok(&format!(
        "run --agent fake --worktree --copy .env --setup 'touch made' --check '{check}'"
    ));
    assert_has(&out, &["T1 changed ignored or copied files, which do not land: .env, big/, lib/."]);
    assert_has(&home.read("T1.2.brief"), &["which never land: .env, big/, lib/"]);
    assert_eq!([endings(&home, "T1"), home.read("cache")], ["failed", "\n\n\n"]);
    let kept = home.shell(&format!("cd {}; cat .env lib/u.sh; wc -l < big/out", kept(&home, "T1")));
    assert_eq!(kept.ok(), "A\nB\ntrue\n300000\n");
    assert_tidy(&home);
}

#[test]
fn a_command_starts_afresh_after_a_failed_check_unless_it_is_to_carry_on() {
    for (option, expected) in [("", "start\nT1.2\n"), ("--carry-on", "start\nT1.1\nT1.2\n")] {
        let home = repository("cp $TASKLANE_BRIEF ~/brief; echo $this >> src/shared");
        home.ok("add Task");
        home.ok(&format!(r#"run --worktree {option} --check '[ "$TASKLANE_ATTEMPT" != 1 ]' -- sh -c 'sh ~/agent.sh'"#));
        assert_eq!(on_branch(&home, "shared"), expected);
        let aside = git(&home, "for-each-ref --format='%(refname:short)' refs/heads/tasklane-work");
        assert!(aside.is_empty() != option.is_empty() && home.read("brief").contains(aside.trim()));
    }
}

#[test]
fn a_command_gets_past_a_conflict() {
    let home = repository("[ $this = T1.1 ] && pause first; echo $this >> src/shared");
    assert_eq!(overtake(&home, "-- sh -c 'sh ~/agent.sh'"), Some(0));
    assert_eq!(on_branch(&home, "shared"), "start\nT2.1\nT1.2\n");
}

#[test]
fn a_conflict_with_no_markers_is_told_to_each_attempt_and_lands_only_once_it_is_seen_to() {
    let home = repository(
        r"case $this in
            T1.1) pause first; printf 'one\0' > src/logo; rm src/shared; exec tasklane done -m 'src/logo, src/shared' ;;
            T2.1) printf 'two\0' > src/logo; echo two > src/shared ;;
            T1.2) exit 1 ;;
            T1.4) printf 'both\0' > src/logo; exec tasklane done -m 'src/shared is to stay' ;;
        esac
        tasklane done",
    );
    assert_eq!(
        (overtake(&home, "--agent fake"), endings(&home, "T1")),
        (Some(0), "released failed failed".into())
    );
    let (brief, theirs) = (home.read("T1.3.brief"), git(&home, &format!("rev-parse {BRANCH}~")));
    assert!(
        brief.contains(&format!(
            "src/logo: changed on both sides. The other side is in commit {theirs}"
        )) && brief.contains("src/shared: deleted or moved here")
            && !brief.contains("remove the markers"),
        "{brief}"
    );
    assert_eq!([on_branch(&home, "logo"), on_branch(&home, "shared")], ["both\0", "two\n"]);
}

#[test]
fn a_file_of_the_set_up_that_another_task_commits_is_no_obstacle() {
    let home = repository(
        "case $this in T1.1) pause first; touch src/one ;; T2.1) echo two > src/lock ;; esac; tasklane done",
    );
    assert_eq!(overtake(&home, "--agent fake --setup 'touch src/lock'"), Some(0));
    assert_eq!([endings(&home, "T1"), on_branch(&home, "lock")], ["", "two\n"]);
}

#[test]
fn the_lock_of_a_git_that_was_killed_costs_no_further_attempt() {
    let home = repository(
        "touch src/$this; [ $this = T1.1 ] && exec touch $(git rev-parse --git-dir)/index.lock; tasklane done",
    );
    home.shell("tasklane add Task; tasklane run --agent fake --worktree").ok();
    assert_eq!(files(&home), "T1.1 T1.2 shared ");
}

#[test]
fn work_in_a_submodule_holds_its_task_and_other_work_lands_though_git_is_told_to_recurse() {
    let home = repository(&format!(
        "case $TASKLANE_TITLE in
            Commits) cd src/sub; touch new; git add new; {COMMIT} -m New ;;
            Leaves) touch src/sub/new ;;
            Outside) touch src/outside ;;
        esac
        tasklane done"
    ));
    home.write(".gitconfig", "[protocol.file]\nallow = always\n[submodule]\nrecurse = true\n");
    home.shell(&format!(
        "git init -q origin; (cd origin; {COMMIT} --allow-empty -m Start)
        git submodule -q add -f ~/origin src/sub; {COMMIT} -m Sub"
    ))
    .ok();
    let set_up = "--setup '[ \"$TASKLANE_TASK\" = T4 ] || (git submodule -q update --init; touch src/sub/built)'";
    home.connect().add(&["Commits", "Leaves", "Outside", "Leaves"]);
    home.run(&format!("run --agent fake --worktree --check true {set_up}")).ends(
        1,
        "T1 is on hold: its result cannot land, as it has work inside a submodule (src/sub)",
    );
    assert_eq!(home.counts(LIST), json!({ "completed": 1, "on_hold": 3 }));
    assert_eq!(git(&home, &format!("diff --name-only main {BRANCH}")), "src/outside\n");
}
