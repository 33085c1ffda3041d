//! The pooled directories: their caches, their ports, `tasklane clean`, and what 0.4.0 left.

use std::path::Path;

use serde_json::json;

use super::worktrees::{
    BRANCH, COMMIT, assert_has, assert_tidy, files, git, kept, on_branch, repository,
};
use super::{paused, resume, start};
use crate::support::{Home, LIST};

const RUN: &str = "run --agent fake --worktree";

#[test]
fn only_caches_pass_from_task_to_task_and_from_check_to_check_and_never_between_the_two() {
    let home = repository("sh ~/build.sh task; touch src/$this; tasklane done");
    home.write(
        "build.sh",
        "for each in named node_modules tagged dist; do mkdir -p $each; echo $1 >> $each/runs; done
        echo 'Signature: 8a477f597d28d172789f06886806bc55' > tagged/CACHEDIR.TAG
        for runs in */runs; do echo $runs $(cat $runs); done > ~/$1.saw",
    );
    home.connect().add(&["a", "b"]);
    home.ok(&format!("{RUN} --cache named --check 'sh ~/build.sh check'"));
    let saw = |last: &str, all: &str| {
        format!("dist/runs {last}\nnamed/runs {all}\nnode_modules/runs {all}\ntagged/runs {all}\n")
    };
    assert_eq!(home.read("task.saw"), saw("task", "task task"));
    assert_eq!(home.read("check.saw"), saw("check", "check check check"));
    assert_eq!(home.shell(&format!("ls {}", kept(&home, "T2"))).ok(), "dist\n");
}

#[test]
fn each_directory_has_ten_ports_of_its_own_and_port_is_the_first_unless_the_user_set_it() {
    let home = repository(
        "echo $TASKLANE_PORT $PORT > ~/$TASKLANE_TASK.ports
        [ $TASKLANE_TASK = T3 ] || pause $TASKLANE_TASK; touch src/$this; tasklane done",
    );
    home.connect().add(&["a", "b"]);
    let check = "echo $TASKLANE_PORT $PORT > ~/check.ports";
    let mut runner = start(&home, &format!("-j 2 --agent fake --worktree --check '{check}'"));
    for name in ["T1", "T2"] {
        paused(&home, name);
    }
    for name in ["T1", "T2"] {
        resume(&home, name);
    }
    assert_eq!(runner.code(), Some(0));
    assert_eq!(home.shell("sort *.ports").ok(), "20000 20000\n20010 20010\n20020 20020\n");
    let first: u16 = home.read("T1.ports")[..5].parse().unwrap();
    assert_has(&home.read("T1.1.brief"), &[&format!("the ports {first} to {}.", first + 9)]);

    home.shell(&format!("tasklane add c; PORT=8080 tasklane {RUN}")).ok();
    assert!(home.read("T3.ports").ends_with("0 8080\n"));
}

#[test]
fn clean_frees_only_idle_directories_and_lists_the_rest() {
    let home = repository(
        "pwd > ~/$TASKLANE_TASK.place; touch src/$this
        case $this in T1.1) exec tasklane hold ;; T2.1) pause child ;; esac; tasklane done",
    );
    let place = |id: &str| home.read(&format!("{id}.place")).trim().to_owned();
    home.connect().add(&["Held", "Busy"]);
    let mut runner = start(&home, "--agent fake --worktree");
    paused(&home, "child");
    let held = format!("Held by tasks that are not finished:\n  T1  {}\n", place("T1"));
    let in_use = format!("In use by a runner:\n  {}\n", place("T2"));
    assert_has(&home.ok("clean"), &["No directory is idle.", &held, &in_use, &kept(&home, "T1")]);
    resume(&home, "child");
    assert_eq!(runner.code(), Some(1));

    assert_eq!(home.json("clean --dry-run")["freed"], json!([place("T2")]));
    assert!(Path::new(&place("T2")).exists());
    assert_has(&home.ok("clean"), &["Freed 1 workspace, ", &held]);
    assert!(!Path::new(&place("T2")).exists());
    home.shell(&format!("tasklane reopen T1; tasklane {RUN}")).ok();
    assert_eq!(files(&home), "T1.1 T1.2 T2.1 shared ");
}

/// The name that 0.4.0 gave to a task's worktree and branch.
fn old_key(home: &Home, id: &str) -> String {
    let identity = json!([LIST, id, home.connect().task(id)["created_at"]]);
    format!("{id}-{:08x}", tasklane_core::fingerprint(&identity) >> 32)
}

#[test]
fn the_work_that_0_4_0_left_in_a_worktree_or_on_a_branch_lands() {
    let home = repository("echo new >> src/$TASKLANE_TASK; tasklane done");
    home.connect().add(&["Killed", "Held", "Only on its branch"]);
    let [killed, held, branched] = ["T1", "T2", "T3"].map(|id| old_key(&home, id));
    home.shell(&format!(
        r#"git branch {BRANCH}; git symbolic-ref refs/tasklane/base/{BRANCH} refs/heads/main
        for key in {killed} {held} {branched}; do
            git worktree add -q --detach state/worktrees/$key; git branch tasklane-work/$key
            echo "\"$(git rev-parse main)\"" > .git/worktrees/$key/tasklane-built-on
            echo '{{}}' > .git/worktrees/$key/tasklane-fixtures
            echo old > state/worktrees/$key/src/${{key%-*}}
        done
        for key in {held} {branched}; do
            (cd state/worktrees/$key; git add src; {COMMIT} -m Work; git branch -f tasklane-work/$key)
            rm .git/worktrees/$key/tasklane-fixtures
        done
        git worktree remove state/worktrees/{branched}"#
    ))
    .ok();
    assert_has(&home.ok("clean"), &[&format!("worktrees/{killed}\n")]);
    home.run(RUN).ends(0, "There is earlier work");
    for id in ["T1", "T2", "T3"] {
        assert_eq!(on_branch(&home, id), "old\nnew\n");
    }
    assert_tidy(&home);
    assert_eq!(git(&home, "for-each-ref refs/tasklane/base"), "");
}
