//! What 0.4.0 left. These build it with git.

use std::os::unix::fs::MetadataExt;

use tasklane_git::*;
use twox_hash::XxHash64;

use crate::support::*;

/// The integration branch has T0's commit.
fn old_home() -> Home {
    let home = Home::new("echo out > .gitignore");
    home.sh(&format!(
        "git switch -qc {BRANCH}; touch zero; git add zero; git commit -qm 'T0: Zero' -m 'Tasklane-Attempt: T0-old 2'
        git switch -q main; git symbolic-ref refs/tasklane/base/{BRANCH} refs/heads/main"
    ));
    home
}

/// `committed` is an earlier attempt's work. A runner was then killed while a child ran `child`.
fn old_worktree(home: &Home, id: &str, committed: &str, child: &str) {
    let top = format!("../state/worktrees/{id}-old");
    home.sh(&format!(
        "git worktree add -q --detach {top} {BRANCH}; cd {top}; {committed}; git add -A; git commit -qm 'Work on {id}'
        git branch tasklane-work/{id}-old; echo SET-UP-SECRET > .npmrc"
    ));
    let file = home.path("app").join(&top).join(".npmrc").metadata().unwrap();
    let hash = |json: serde_json::Value| XxHash64::oneshot(0, json.to_string().as_bytes());
    let name = hash(serde_json::json!(b".npmrc"));
    let stamp = hash(serde_json::json!([file.len(), file.ctime(), file.ctime_nsec()]));
    home.sh(&format!(r#"echo '{{"{name}":{stamp}}}' > .git/worktrees/{id}-old/tasklane-fixtures; cd {top}; {child}"#));
}

#[test]
fn an_old_worktree_is_taken_up_with_its_uncommitted_work() {
    let home = old_home();
    home.sh("echo USERS-SECRET > .env");
    old_worktree(
        &home,
        "T1",
        "touch a; cp ~/app/.env .",
        "git add -A; git commit -qm All; touch b; echo result > out",
    );
    let run = home.run_with(Settings { copy: vec![".env".into()], ..settings() });
    run.complete("T2", "touch c");
    let mut attempt = run.open("T1", 3);
    assert!(attempt.contents.has_work);
    attempt.child("git status --short | grep b");
    let closed = run.land(attempt);
    assert_eq!(home.files(), ".gitignore a b c shared zero");
    assert!(kept_path(&closed.kept).join("out").exists());
    assert_eq!(
        home.sh(
            "git worktree list | wc -l; ls ../state/worktrees; git branch --list 'tasklane-work/*'"
        ),
        "1\npool"
    );
}

#[test]
fn an_old_worktree_is_set_aside_for_a_fresh_start() {
    let home = old_home();
    old_worktree(&home, "T1", "touch a", "touch b");
    let attempt = home.run().open_task(task("T1", 3), Start::Afresh);
    let aside = "tasklane-work/T1-new-attempt-2";
    assert_eq!(attempt.contents.set_aside, [Kept::Branch(aside.into())]);
    assert_eq!(home.sh(&format!("git diff --name-only {BRANCH} {aside}")), "a\nb");
}

#[test]
fn an_old_branch_is_taken_up_after_a_squash_with_its_markers() {
    let home = old_home();
    old_worktree(&home, "T1", r#"echo ">>>>>>> $(git rev-parse HEAD)" > a"#, "true");
    home.sh(&format!(
        "git worktree remove -f ../state/worktrees/T1-old
        git merge -q --squash {BRANCH}; git rm -qf zero; git commit -q --no-edit --allow-empty"
    ));
    let mut attempt = home.run().open("T1", 2);
    assert_eq!(attempt.child("ls"), "a\nshared");
    assert_eq!(attempt.snapshot().unresolved.len(), 1);
}

#[test]
fn an_old_trailer_is_recognised_even_after_a_squash() {
    for merge in ["true", "git merge -q --squash $b; git commit -qm Mine"] {
        let home = old_home();
        home.sh(&format!("b={BRANCH}; git branch tasklane-work/T0-old $b; {merge}"));
        let run = home.run();
        assert_eq!(
            run.landed(&task("T0", 3)).map(|landing| names(&landing.files)).as_deref(),
            Some("zero")
        );
        assert_eq!(home.work_branches(), "");
        assert_eq!(run.landed(&Task { unfinished: vec![3], ..task("T0", 4) }), None);
    }
}

#[test]
fn old_scratch_worktrees_and_base_refs_go_and_unclaimed_work_is_named() {
    let home = old_home();
    old_worktree(&home, "scratch", "touch a", "touch b");
    home.sh("git worktree add -q --lock --detach ../state/worktrees/scratch-run-01ab
        git symbolic-ref refs/tasklane/base/other refs/heads/deleted; git switch -qc elsewhere");
    assert!(matches!(home.refusal(settings()), Error::OtherBase { .. }));
    home.sh("git switch -q main");
    let left = vec![
        Kept::Path(home.path("state/worktrees/scratch-old")),
        Kept::Branch("tasklane-work/scratch-old".into()),
    ];
    assert!(home.run().prepared.remarks.contains(&Remark::Leftovers(left)));
    assert_eq!(home.sh("git fsck --strict --no-dangling; git worktree list | wc -l; find .git/refs -path '*/base/*' -type f"), "2");
    assert_eq!(
        clean(&home.x, &home.path("state"), false).unwrap().kept,
        [home.path("state/worktrees/scratch-old")]
    );
}
