//! `--worktree`. The test's home is the repository, and ignores all that is not under `src`.

use serde_json::{Value, json};

use super::{PAUSE, endings, paused, resume, start, told, with_agent};
use crate::support::{Home, LIST, Process, wait_until};

pub const BRANCH: &str = "tasklane/test";
pub const COMMIT: &str = "git -c user.name=Test -c user.email=test@example.com commit -q";

pub fn repository(script: &str) -> Home {
    let home = with_agent(script);
    home.write(".gitignore", "/*\n!/src\n");
    home.write("src/shared", "start\n");
    home.shell(&format!(
        "git init -q -b main; git add src; git add -f .gitignore; {COMMIT} -m Start"
    ))
    .ok();
    home
}

pub fn git(home: &Home, arguments: &str) -> String {
    home.shell(&format!("git {arguments}")).ok()
}

pub fn on_branch(home: &Home, file: &str) -> String {
    git(home, &format!("show {BRANCH}:src/{file}"))
}

pub fn files(home: &Home) -> String {
    git(home, &format!("ls-tree -r --name-only {BRANCH}:src")).replace('\n', " ")
}

/// The subjects of the commits that the user has yet to merge, oldest first.
pub fn subjects(home: &Home) -> String {
    git(home, &format!("log --reverse --format=%s main..{BRANCH}"))
}

/// The task's last record.
pub fn record(home: &Home, id: &str) -> Value {
    home.json(&format!("show {id}"))["attempts"].as_array_mut().unwrap().pop().unwrap()
}

/// The one branch or directory that the task's last record names as having its work.
#[track_caller]
pub fn kept(home: &Home, id: &str) -> String {
    let record = record(home, id);
    let [place] = &record["kept"].as_array().expect("work is kept")[..] else { panic!("{record}") };
    place["branch"].as_str().or(place["path"].as_str()).unwrap().into()
}

/// No task has a branch or a directory any more.
#[track_caller]
pub fn assert_tidy(home: &Home) {
    assert_eq!(
        git(home, "for-each-ref --format='%(refname:short)' refs/heads"),
        format!("main\n{BRANCH}\n")
    );
    assert_eq!(git(home, "worktree list").lines().count(), 1);
    let pool = home.json("clean --dry-run");
    assert_eq!([&pool["held"], &pool["in_use"]], [&json!([]); 2]);
}

/// Starts a run whose `git` is this script, in which `$git` is the real one.
///
/// What the run prints goes to `git.out`, and its pid to `runner.pid`.
pub fn start_with_git(home: &Home, script: &str, arguments: &str) -> Process {
    // A shell writes it, as a file that a thread of the tests has open cannot be run.
    home.write("git.sh", format!("{PAUSE}\n{script}\n"));
    let start = format!(
        r#"mkdir -p bin; {{ echo '#!/bin/sh'; echo "git=$(command -v git)"; cat git.sh; }} > bin/git
        chmod +x bin/git; echo $$ > runner.pid
        PATH=~/bin:$PATH exec tasklane run {arguments} > git.out 2>&1"#
    );
    Process(home.program("sh").args(["-ec", &start]).spawn().unwrap())
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no `{part}` in:\n{text}");
    }
}

#[test]
fn thirty_tasks_by_six_agents_land_once_each_and_the_users_checkout_is_untouched() {
    // Each makes a file of its own, and every third adds a line to one that they share.
    let home = repository(&format!(
        r#"for earlier in $(sed -n 's/^Depends on: //p' ~/$this.brief | tr -d ,); do [ -e src/$earlier ] || exit 1; done
        sed -i '/^[<=>]\{{7\}}/d' src/shared
        if [ ! -e src/$TASKLANE_TASK ]; then
            echo $TASKLANE_TASK > src/$TASKLANE_TASK
            case $TASKLANE_TITLE in Shares) echo $TASKLANE_TASK >> src/shared ;; Commits) git add src; {COMMIT} -m Mine ;; esac
        fi
        case $this in T7.1|T20.1) touch src/broken ;; *) rm -f src/broken ;; esac
        tasklane done -m "Made $TASKLANE_TASK""#
    ));
    let task = |number: usize| {
        let earlier = [number.checked_sub(9), number.checked_sub(13)]
            .into_iter()
            .flatten()
            .filter(|&earlier| earlier > 0);
        json!({ "title": (["Shares", "Commits", "Leaves"][number % 3]), "depends_on": earlier.map(|earlier| format!("T{earlier}")).collect::<Vec<_>>() })
    };
    home.connect().ok("task.add", json!({ "tasks": (1..=30).map(task).collect::<Value>() }));
    home.shell("echo mine >> src/shared; echo staged > src/staged; git add src/staged").ok();
    let checkout = || {
        git(&home, "status --porcelain --branch")
            + &git(&home, "rev-parse HEAD")
            + &home.read("src/shared")
    };
    let before = checkout();

    let out = home.ok("run -j 6 --agent fake --worktree --check '[ ! -e src/broken ]'");
    assert!(
        out.contains("uncommitted changes")
            && out.contains("has 30 commits for you")
            && out.contains("2 attempts failed"),
        "{out}"
    );
    let sorted = |text: String| {
        let mut lines: Vec<usize> = text
            .lines()
            .filter_map(|line| line.split(':').next()?.strip_prefix('T')?.parse().ok())
            .collect();
        lines.sort();
        lines
    };
    assert_eq!(
        sorted(git(&home, &format!("log --format=%s main..{BRANCH}"))),
        Vec::from_iter(1..=30)
    );
    assert_eq!(sorted(files(&home).replace(' ', "\n")), Vec::from_iter(1..=30));
    assert_eq!(sorted(on_branch(&home, "shared")), Vec::from_iter((3..=30).step_by(3)));
    assert!(
        git(&home, &format!("log --format=%b main..{BRANCH}"))
            .contains("Made T7\n\nTasklane-Attempt: T7-")
    );
    assert_eq!(
        (checkout(), git(&home, &format!("log --format=%s main..{BRANCH} -- src/broken"))),
        (before, String::new())
    );
    assert_tidy(&home);
}

#[test]
fn a_conflict_costs_no_attempt_and_the_next_goes_on_from_it_and_markers_never_land() {
    let home = repository(
        "case $this in
            T1.1) pause first; echo one > src/shared; touch src/kept ;;
            T2.1) echo two > src/shared ;;
            T1.2) cp src/shared ~/found ;;
            T1.3) echo both > src/shared ;;
        esac
        tasklane done",
    );
    home.shell("tasklane add One; tasklane add Two --needs-approval").ok();
    let mut runner = start(&home, "-j 2 --agent fake --worktree");
    paused(&home, "first");
    home.ok("approve T2");
    wait_until("the other lands", || home.connect().task("T2")["status"] == "completed");
    resume(&home, "first");
    assert_eq!((runner.code(), endings(&home, "T1")), (Some(0), "released failed".into()));
    assert!(
        home.read("found").contains("one\n=======\ntwo")
            && home.read("T1.3.brief").contains("remove the markers:\n- src/shared")
    );
    assert_eq!([on_branch(&home, "shared"), files(&home)], ["both\n", "kept shared "]);
    assert_tidy(&home);
}

#[test]
fn results_are_checked_as_merged() {
    let home = repository(
        "touch src/$TASKLANE_TASK; [ $TASKLANE_ATTEMPT = 1 ] && pause $TASKLANE_TASK; tasklane done",
    );
    home.connect().add(&["a", "b"]);
    let mut runner = start(
        &home,
        "-j 2 --agent fake --worktree --check 'touch src/litter; [ ! -e src/T1 -o ! -e src/T2 ]'",
    );
    for name in ["T1", "T2"] {
        paused(&home, name);
    }
    resume(&home, "T1");
    wait_until("the first lands", || home.connect().task("T1")["status"] == "completed");
    resume(&home, "T2");
    assert_eq!((runner.code(), files(&home)), (Some(1), "T1 shared ".into()));
    let kept = git(&home, "for-each-ref --format='%(refname:short)' refs/heads/tasklane-work");
    assert_eq!(git(&home, &format!("ls-tree --name-only {}:src", kept.trim())), "T1\nT2\nshared\n");
    assert!(
        home.read("out").contains(&format!("Its work so far is on the branch {}", kept.trim())),
        "{}",
        home.read("out")
    );
}

#[test]
fn a_worktree_is_set_up_and_given_copies_that_are_never_committed() {
    let home = repository(&format!(
        "cat .env made ../plan.md > seen; pwd > ~/place; echo more >> lock; mkdir -p shared.d/x; echo 'é' > 'shared.d/x/a b'; rm shared
        git add -f .env; {COMMIT} --no-verify -m Oops; git checkout -q -B other; tasklane done"
    ));
    home.write("src/.env", "SECRET\n");
    home.write("plan.md", "- [ ] $(touch x); \"'\n");
    home.shell("git branch other; printf '#!/bin/sh\\nexit 1' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit").ok();
    let run = |options| {
        home.shell(&format!(
            "cd src; tasklane run --agent fake --worktree --plan ../plan.md {options}"
        ))
    };
    run("--copy .evn").ends(1, "there is no .evn to copy");
    run("--setup 'echo No registry; false'")
        .ends(1, "the set-up `echo No registry; false` failed: No registry");
    assert!(!home.ok("log").contains("claimed"));
    run("--copy .env --setup 'echo Built > made; echo Locked > lock'").ok();
    assert!(
        home.read("place").ends_with("/src\n")
            && on_branch(&home, "seen").starts_with("SECRET\nBuilt\n- [ ]")
    );
    assert_eq!(files(&home), "lock seen shared.d/x/a b ");
    assert_eq!(subjects(&home), "T1: $(touch x); \"'\n");
    assert_eq!(git(&home, "log --format=%s other"), "Start\n");
}

#[test]
fn nothing_is_merged_of_an_attempt_that_is_taken_away_and_nothing_of_it_is_deleted() {
    for stage in ["child", "check"] {
        let home = repository(&format!(
            "touch src/$this; [ $this = T1.1 -a {stage} = child ] && pause child; tasklane done"
        ));
        home.ok("add Task");
        home.write("check.sh", format!("{PAUSE}\n[ -e src/T1.1 ] && pause check; true"));
        let mut runner = start(&home, "-j 2 --agent fake --worktree --check 'sh ~/check.sh'");
        paused(&home, stage);
        home.ok("reopen T1 --force");
        assert_eq!((runner.code(), files(&home)), (Some(0), "T1.2 shared ".into()));
        let aside = git(&home, "for-each-ref --format='%(refname:short)' refs/heads/tasklane-work");
        assert!(aside.ends_with("-attempt-1\n") && home.read("out").contains(aside.trim()));
        git(&home, &format!("cat-file -e {}:src/T1.1", aside.trim()));
    }
}

#[test]
fn after_kill_9_an_agent_goes_on_from_what_is_there_and_a_command_starts_afresh() {
    for (worker, expected) in
        [("--agent fake", "start\nT1.1\nT1.2\n"), ("-- sh -c 'sh ~/agent.sh'", "start\nT1.2\n")]
    {
        let home =
            repository("echo $this >> src/shared; [ $this = T1.1 ] && pause child; tasklane done");
        home.ok("add Task");
        let runner = start(&home, &format!("--worktree {worker}"));
        paused(&home, "child");
        drop(runner);
        home.ok(&format!("run --worktree {worker}"));
        assert_eq!(on_branch(&home, "shared"), expected);
    }
}

/// Runs T1 with a git that pauses once it has moved the branch to its commit.
pub fn pause_after_landing(home: &Home) -> Process {
    let script = format!(
        r#"$git "$@" || exit
        cd ~/.git/refs/heads
        [ ! -e {BRANCH} -o -e ~/landed.go ] || cmp -s main {BRANCH} || pause landed"#
    );
    let runner = start_with_git(home, &script, "--agent fake --worktree");
    paused(home, "landed");
    assert_eq!(subjects(home), "T1: Task\n");
    assert_eq!(home.connect().task("T1")["status"], "in_progress");
    runner
}

#[test]
fn a_crash_between_the_merge_and_the_completion_neither_loses_nor_repeats_the_work() {
    let home = repository("echo $this >> src/shared; tasklane done -m Summed");
    home.ok("add Task");
    drop(pause_after_landing(&home));
    home.ok("run --agent fake --worktree");
    assert_eq!(
        (on_branch(&home, "shared"), home.connect().task("T1")["summary"].take()),
        ("start\nT1.1\n".into(), json!("Summed"))
    );
    assert_tidy(&home);

    // To be asked for again is another matter.
    home.shell("tasklane reopen T1; tasklane run --agent fake --worktree").ok();
    assert_eq!(on_branch(&home, "shared"), "start\nT1.1\nT1.3\n");
}

#[test]
fn a_task_that_is_held_as_it_lands_is_taken_off_the_branch_again() {
    let home = repository("touch src/new; tasklane done");
    home.ok("add Task");
    let mut runner = pause_after_landing(&home);
    home.ok("hold T1 --force");
    resume(&home, "landed");
    assert_eq!(
        (runner.code(), files(&home), home.counts(LIST)),
        (Some(1), "shared ".into(), json!({ "on_hold": 1 }))
    );
}

#[test]
fn the_branch_follows_the_one_that_it_was_cut_from_and_is_never_moved_under_a_checkout() {
    let home = repository("ls src > src/$TASKLANE_TASK; tasklane done");
    let run = || home.shell("tasklane add Task; tasklane run --agent fake --worktree");
    run().ok();
    home.shell(&format!("touch src/fix; git add src; {COMMIT} -m Fix")).ok();
    run().ends(0, "Merged what is new on main");
    assert!(on_branch(&home, "T2").contains("T1\nT2\nfix"));
    git(&home, &format!("switch -q {BRANCH}"));
    run().ends(1, "is checked out in");

    let elsewhere = with_agent("");
    elsewhere.shell("tasklane add Task; tasklane run --worktree -- true").ends(1, "git init");
}

#[test]
fn unmerged_work_on_another_base_is_refused_as_is_a_name_that_git_cannot_have() {
    let home = repository("touch src/$TASKLANE_TASK; tasklane done");
    let run = |options| {
        home.shell(&format!("tasklane add Task; tasklane run --agent fake --worktree {options}"))
    };
    home.shell(&format!("git switch -qc first; touch src/first; git add src; {COMMIT} -m First"))
        .ok();
    run("").ends(0, "tasklane/test, which is built on first.");
    git(&home, "switch -qc second main");
    run("").ends(1, "built on first, and you are on second\nhint: Start another with `--branch");
    run("--branch main/work")
        .ends(1, "beside the branch main\nhint: Choose another name with `--branch NAME`");
    git(&home, "switch -q --detach");
    run("--branch other").ok();
    run("--branch other").ok();
    git(&home, "switch -q first");
    run("").ok();
}

#[test]
fn a_runner_waits_for_another_that_is_making_the_branch() {
    let home = repository("");
    home.connect().add(&["a", "b"]);
    let run = "--worktree -- sh -c 'touch src/$TASKLANE_TASK'";
    let script = r#"case $* in *--create-reflog*) [ -e ~/making.go ] || pause making ;; esac
        exec $git "$@""#;
    let mut first = start_with_git(&home, script, run);
    paused(&home, "making");
    let mut second = start(&home, run);
    told(&home, "Waiting for another runner");
    resume(&home, "making");
    assert_eq!([first.code(), second.code()], [Some(0); 2]);
    assert_eq!(files(&home), "T1 T2 shared ");
}

#[test]
fn an_error_that_ends_the_run_leaves_a_tally_and_the_branch_to_merge() {
    let home = repository(&format!(
        "touch src/$this; [ $this = T2.1 ] && git -C ~ worktree add -q ~/look {BRANCH}; tasklane done"
    ));
    home.connect().add(&["a", "b"]);
    let ran = home.run("run --agent fake --worktree");
    assert_has(
        &ran.out,
        &["finished 1 task.", "T2: on the branch tasklane-work/T2-", "tasklane/test has 1 commit"],
    );
    ran.ends(1, "error: the branch tasklane/test is checked out in");
}

#[test]
fn what_a_killed_runner_leaves_is_swept_up_once_it_has_landed() {
    let home = repository("touch src/new; tasklane done");
    home.ok("add Task");
    home.write("check.sh", format!("{PAUSE}\npause check"));
    let runner = start(&home, "--agent fake --worktree --check 'sh ~/check.sh'");
    paused(&home, "check");
    drop(runner);
    drop(pause_after_landing(&home));
    wait_until("the task is offered again", || endings(&home, "T1") == "interrupted");
    home.shell("tasklane done T1 --force; tasklane run --worktree -- true").ok();
    assert_tidy(&home);
}

#[test]
fn a_branch_with_nothing_to_merge_moves_to_a_new_base_and_no_task_brings_the_old_one_along() {
    let home = repository("touch src/$this; [ $this = T1.1 ] && exec tasklane hold; tasklane done");
    home.shell(&format!(
        "git switch -qc first; touch src/first; git add src; {COMMIT} -m First; tasklane add Task"
    ))
    .ok();
    home.run("run --agent fake --worktree").ends(1, "1 on hold");
    home.shell("git switch -q main; tasklane reopen T1; tasklane run --agent fake --worktree")
        .ends(0, "is set aside");
    assert_eq!(files(&home), "T1.2 shared ");
}

#[test]
fn a_relative_directory_on_the_path_is_looked_in_from_the_worktree() {
    let home = repository("");
    home.write("src/tool", "#!/bin/sh\nrealpath $0 > src/found\n");
    home.shell(&format!("chmod +x src/tool; git add src; {COMMIT} -m Tool; tasklane add Task"))
        .ok();
    home.shell("it=$(command -v tasklane); PATH=src:/usr/bin:/bin $it run --worktree -- tool").ok();
    assert!(on_branch(&home, "found").contains("/worktrees/"));
}
