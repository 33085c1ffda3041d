//! From a result to the branch, exactly once.

use tasklane_git::*;

use crate::support::*;

fn kinds(stack: &Stack) -> Vec<String> {
    let kind = |stacked: &Stacked| match stacked {
        Stacked::Commit(landing) => names(&landing.files),
        Stacked::NoChange => "no change".into(),
        Stacked::Conflict(paths) => format!("conflict in {}", names(paths)),
    };
    stack.entries.iter().map(kind).collect()
}

#[test]
fn a_task_lands_as_one_commit_and_leaves_nothing_behind() {
    let home = Home::new("");
    home.sh("echo mine >> shared; echo staged > staged; git add staged");
    let before = home.users_things();
    let run = home.run();
    assert_eq!(run.prepared.remarks, [Remark::UncommittedChanges]);
    assert_eq!(run.prepared.base.as_deref(), Some("main"));
    let closed =
        run.complete("T1", "echo a > a; git add a; git commit -qm Mine; echo b > 'b é'; rm shared");
    assert_eq!(closed, Closed::default());
    assert_eq!(
        home.sh(&format!("git log --format=%B main..{BRANCH}")),
        "T1: Title\n\nSummary\n\nTasklane-Attempt: T1-new 1"
    );
    assert_eq!(run.check("ls; git status --short; git log -1 --format=%s"), "a\nb é\nT1: Title");
    assert_eq!(
        run.repository.unmerged(&home.x),
        Ok(Some(Unmerged { commits: 1, changes_plan: false }))
    );
    assert_eq!(home.work_branches(), "");
    assert_eq!(home.users_things(), before);
    home.sh("git fsck --strict");
}

#[test]
fn a_warm_task_takes_few_git_processes() {
    let home = Home::new("");
    let run = home.run();
    run.complete("T1", "touch a");
    run.check("true");
    home.x.take_calls();
    run.complete("T2", "touch b");
    run.check("true");
    let calls = home.x.take_calls();
    assert!(calls.len() <= 36, "{calls:?}");
}

#[test]
fn a_stack_has_one_commit_for_each_result_that_merges_and_changes_something() {
    let home =
        Home::new("mkdir deep; echo 'log merge=union' > deep/.gitattributes; echo 0 > deep/log");
    let run = home.run();
    let scripts = [
        "echo one > shared; echo 1 >> deep/log",
        "echo two > shared; touch lost",
        "echo one > shared",
        "echo 4 >> deep/log",
        "touch new",
    ];
    let entries: Vec<Entry> = (1..)
        .zip(scripts)
        .map(|(number, script)| run.attempt(&format!("T{number}"), script).entry())
        .collect();
    let mut lock = run.repository.lock(&home.x).unwrap();
    let stack = lock.stack(&home.x, &entries).unwrap();
    assert_eq!(
        kinds(&stack),
        ["deep/log shared", "conflict in shared", "no change", "deep/log", "new"]
    );
    assert_eq!(home.show("shared"), "start");
    lock.advance(&home.x, &stack).unwrap();
    lock.advance(&home.x, &stack).unwrap();
    assert_eq!(home.show("deep/log"), "0\n1\n4");
    assert_eq!(home.sh(&format!("git rev-list --count main..{BRANCH}")), "3");

    let again = lock.stack(&home.x, &entries[3..]).unwrap();
    assert_eq!(again.entries, stack.entries[3..]);
    assert_eq!(again.head, again.tip);
}

#[test]
fn the_front_of_a_stack_can_land_before_the_rest() {
    let home = Home::new("");
    let run = home.run();
    let entries = [run.attempt("T1", "touch a").entry(), run.attempt("T2", "touch b").entry()];
    let mut lock = run.repository.lock(&home.x).unwrap();
    let stack = lock.stack(&home.x, &entries).unwrap();
    let Stacked::Commit(first) = &stack.entries[0] else { panic!() };
    lock.advance(&home.x, &Stack { head: first.commit.clone(), ..stack.clone() }).unwrap();
    lock.confirm();
    assert_eq!(run.landed(&task("T1", 2)).as_ref(), Some(first));
    lock.advance(&home.x, &Stack { tip: first.commit.clone(), ..stack.clone() }).unwrap();
    lock.retract(&home.x).unwrap();
    assert_eq!(home.files(), "a shared");
    assert_eq!(run.landed(&task("T2", 2)), None);
}

#[test]
fn a_merge_driver_can_run_a_script_of_the_project() {
    let home = Home::new(
        r#"echo 'shared merge=sorted' > .gitattributes; echo 'sort -u "$1" "$2" -o "$1"' > merge.sh
        git config merge.sorted.driver 'sh merge.sh %A %B'"#,
    );
    let run = home.run();
    let late = run.attempt("T1", "echo b >> shared");
    run.complete("T2", "echo a >> shared");
    run.land(late);
    assert_eq!(home.show("shared"), "a\nb\nstart");
    assert_eq!(run.check("git status --short"), "");
}

#[test]
fn an_open_waits_until_an_advance_is_settled() {
    let home = Home::new("");
    let run = home.run();
    let entry = run.attempt("T1", "touch refused").entry();
    let mut lock = run.repository.lock(&home.x).unwrap();
    let stack = lock.stack(&home.x, &[entry]).unwrap();
    lock.advance(&home.x, &stack).unwrap();
    std::thread::scope(|scope| {
        let other = scope.spawn(|| home.run().open("T2", 1).sh("ls"));
        while !home.x.has_paused() {
            std::thread::yield_now();
        }
        lock.retract(&home.x).unwrap();
        assert_eq!(other.join().unwrap(), "shared");
    });
    assert_eq!(run.open("T1", 2).sh("ls"), "refused\nshared");
}

#[test]
fn a_branch_that_has_moved_is_not_overwritten() {
    let home = Home::new("");
    let run = home.run();
    let entry = run.attempt("T1", "touch a").entry();
    let mut lock = run.repository.lock(&home.x).unwrap();
    let stack = lock.stack(&home.x, &[entry]).unwrap();
    home.sh(&format!("touch mine; git add mine; git commit -qm Mine; git branch -f {BRANCH}"));
    assert_eq!(lock.advance(&home.x, &stack).unwrap_err().kind(), ErrorKind::BranchMoved);
    assert_eq!(home.files(), "mine shared");
}

#[test]
fn nothing_lands_while_the_branch_is_checked_out_rebased_or_bisected() {
    for (script, how) in [
        ("true", BranchUse::CheckedOut),
        ("git rebase -q --exec false HEAD~ || true", BranchUse::Rebase),
        ("git bisect start HEAD HEAD~2", BranchUse::Bisect),
    ] {
        let home = Home::new("");
        let run = home.run();
        run.complete("T1", "touch a");
        run.complete("T2", "touch b");
        let entry = run.attempt("T3", "touch c").entry();
        let mut lock = run.repository.lock(&home.x).unwrap();
        let stack = lock.stack(&home.x, &[entry]).unwrap();
        home.sh(&format!("git worktree add -q ../look {BRANCH}; cd ../look; {script}"));
        let refusal = Error::BranchInUse { branch: BRANCH.into(), place: home.path("look"), how };
        assert_eq!(lock.advance(&home.x, &stack), Err(refusal.clone()));
        assert_eq!(home.discover("app", settings()).err(), Some(refusal));
        assert_eq!(home.files(), "a b shared");
    }
}

#[test]
fn a_crash_after_landing_never_lands_the_task_twice_however_it_is_merged() {
    for merge in [
        "true",
        "git merge -q $b",
        "git merge -q $b; git commit -q --amend -m Mine; git branch -D $b",
        "git merge -q --squash $b; git commit -qm Mine",
        "git merge -q --squash $b; git commit -qm Mine; git branch -D $b; git reflog expire --all --expire=now; git gc -q --prune=now",
        "git merge -q --squash $b; git commit -qm Mine; git branch -f $b",
        "git commit -q --allow-empty -m Mine; git rebase -q main $b; git switch -q main",
    ] {
        let home = Home::new("echo /out > .gitignore");
        let run = home.run();
        let stacked = run.submit(&mut run.attempt("T1", "echo one >> shared; echo result > out"));
        let Stacked::Commit(landing) = stacked else { panic!() };
        drop(run);
        home.sh(&format!("b={BRANCH}; {merge}"));
        let run = home.run();
        let recovered = run.prepared.remarks.iter().find_map(|remark| match remark {
            Remark::Recovered { kept, .. } => Some(kept_path(kept)),
            _ => None,
        });
        assert!(recovered.unwrap().join("out").exists(), "{merge}");
        // A restored backup has forgotten the attempt too.
        let found = run.landed(&task("T1", 1)).expect(merge);
        assert_eq!((found.files, found.note), (landing.files, landing.note));
        assert_eq!(home.show("shared"), "start\none");
        assert_eq!(home.work_branches(), "");
        assert_eq!(clean(&home.x, &home.path("state"), true).unwrap().held, []);
    }
}

#[test]
fn a_task_is_done_again_if_it_is_reopened_or_its_commit_is_thrown_away() {
    let home = Home::new("");
    let run = home.run();
    run.submit(&mut run.attempt("T1", "touch a"));
    let reopened = Task { completions: 1, unfinished: Vec::new(), ..task("T1", 2) };
    assert!(!run.open_task(reopened, Start::Continue).contents.has_work);
    for throw_away in ["git branch -f $b $b~", "git branch -D $b"] {
        let home = Home::new("");
        home.run().complete("T1", "touch a");
        home.sh(&format!("b={BRANCH}; {throw_away}"));
        assert_eq!(home.run().landed(&task("T1", 2)), None);
    }
}

#[test]
fn a_stale_lock_on_our_refs_does_not_block() {
    let home = Home::new("");
    home.run().complete("T1", "touch a");
    home.sh(&format!(
        "cd .git/refs/heads; mkdir -p tasklane-work; touch {BRANCH}.lock tasklane-work/T2-new.lock"
    ));
    home.run().complete("T2", "touch b");
    assert_eq!(home.files(), "a b shared");
}

#[test]
fn a_lock_that_is_not_ours_is_left_and_stops_no_landing() {
    let home = Home::new("");
    home.sh("touch .git/packed-refs.lock");
    home.run().complete("T1", "touch a");
    home.sh("rm .git/packed-refs.lock");
    home.run();
    assert_eq!(home.work_branches(), "");
}

#[test]
fn a_gc_at_any_step_loses_nothing() {
    let home = Home::new("");
    let gc = || home.sh("git gc -q --prune=now");
    // The snapshot finds this blob in the repository, and so does not store it.
    home.sh("echo loose | git hash-object -w --stdin");
    let run = home.run();
    let mut attempt = run.attempt("T1", "echo loose > a");
    attempt.snapshot();
    gc();
    let result =
        attempt.workspace.publish(&home.x).or_else(|_| attempt.workspace.publish(&home.x)).unwrap();
    gc();
    let mut lock = run.repository.lock(&home.x).unwrap();
    let stack =
        lock.stack(&home.x, &[Entry { task: task("T1", 1), result, ..Entry::default() }]).unwrap();
    gc();
    lock.advance(&home.x, &stack).unwrap();
    assert_eq!(home.show("a"), "loose");
    home.sh("git fsck --strict");
}

#[test]
fn six_threads_of_two_runners_land_each_task_once() {
    let home = Home::new("");
    let runs = [home.run(), home.run()];
    std::thread::scope(|scope| {
        for slot in 0..6 {
            let run = &runs[slot % 2];
            scope.spawn(move || {
                for round in 0..3 {
                    run.complete(&format!("T{slot}{round}"), &format!("touch {slot}{round}"));
                }
            });
        }
    });
    assert_eq!(home.files().split(' ').count(), 19);
    assert_eq!(home.sh(&format!("git rev-list --count main..{BRANCH}")), "18");
    assert_eq!(home.work_branches(), "");
}
