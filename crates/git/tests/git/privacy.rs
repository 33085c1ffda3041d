//! Nothing that a child does with git in its directory reaches the user, another child or our own git.

use tasklane_git::*;

use crate::support::*;

#[test]
fn a_childs_stash_config_and_refs_are_its_own() {
    let home = Home::new("");
    home.sh("git branch other; git tag v1; echo mine >> shared; git stash -q");
    let before = home.users_things();
    let run = home.run();
    let first = run.attempt("T1", "echo one >> shared; git stash -q");
    let second = run.attempt(
        "T2",
        "if git stash pop; then exit 1; fi; git describe --tags | grep v1
        git tag -d v1; git checkout -q -B other; git branch -f main; touch a; git add a; git commit -qm A
        git gc -q --prune=now; git config core.bare true",
    );
    run.land(second);
    first.close(Disposal::SetAside);
    assert_eq!(home.files(), "a shared");
    assert_eq!(home.users_things(), before);
    home.sh("git fsck --strict");
}

#[test]
fn a_child_can_fetch_but_not_push() {
    let home = Home::new("");
    home.sh(r#"git clone -q --bare . ../remote.git; git remote add origin ../remote.git; git fetch -q
        git config remote.origin.pushurl ../remote.git; git config --global "url.$HOME/.pushInsteadOf" "$HOME/""#);
    home.run().attempt(
        "T1",
        r#"git fetch -q origin; git rev-parse origin/main
        for to in origin ../../../../../remote.git; do if git push -q $to HEAD:refs/heads/new; then exit 1; fi; done"#,
    );
    assert_eq!(home.sh("git -C ../remote.git branch"), "* main");
}

#[test]
fn a_child_has_the_identity_that_the_user_has_in_this_repository() {
    let home = Home::new("");
    home.sh(r#"git config -f ../work.inc user.name 'At "Work"'; git config --global includeIf.gitdir:app/.path ~/work.inc"#);
    assert_eq!(home.run().open("T1", 1).sh("git config user.name"), r#"At "Work""#);
}

#[test]
fn work_lands_for_a_user_with_no_identity() {
    let home = Home::new("");
    home.sh("git config --global --remove-section user; git config user.useConfigOnly true");
    home.run().complete("T1", "touch a; git add a; git commit -qm A");
    assert_eq!(home.sh(&format!("git log -1 --format=%an {BRANCH}")), "tasklane");
}

#[test]
fn no_hook_or_signer_runs_and_nothing_from_a_childs_configuration() {
    let home = Home::new("");
    home.sh(r#"printf '#!/bin/sh\ntouch ~/ran; exit 1' > ../alarm; chmod +x ../alarm
        for hook in pre-commit post-checkout post-merge reference-transaction post-index-change; do cp ../alarm .git/hooks/$hook; done
        git config commit.gpgSign true; git config gpg.program ~/alarm"#);
    let run = home.run();
    let late = run.attempt(
        "T1",
        r#"git switch -qc side; touch side; git add side; git commit -qm Side; git switch -q task
        echo '* filter=mine' > .git/info/attributes; echo a > a; cp ~/app/.git/hooks/p* .git/hooks
        for key in filter.mine.clean core.fsmonitor core.pager diff.external; do git config $key ~/alarm; done"#,
    );
    run.complete("T2", "touch b");
    run.land(late);
    run.complete("T3", "touch c");
    assert!(!home.path("ran").exists());
}

#[test]
fn a_child_that_has_deleted_its_git_directory_finds_no_other() {
    let home = Home::new("");
    home.sh("git init -q ..");
    let run = home.run();
    run.complete("T1", "rm -rf .git; touch a; if git status; then exit 1; fi");
    run.complete("T2", "rm -rf .git; git init -q; touch b; git add -A; git commit -qm All");
    run.complete(
        "T3",
        "git log --format=%s | grep T2; touch c .git/index.lock; echo junk > .git/HEAD",
    );
    assert_eq!(home.files(), "a b c shared");
}

#[test]
fn a_child_that_switches_to_the_base_does_not_undo_other_tasks() {
    let home = Home::new("");
    let run = home.run();
    run.complete("T1", "touch a");
    run.complete("T2", "git switch -qc feature main; touch b");
    assert_eq!(home.files(), "a b shared");
    assert_eq!(run.check("git diff --name-only main"), "a\nb");
}

#[test]
fn discovery_changes_nothing_and_refuses_what_cannot_work() {
    let home = Home::empty();
    assert!(matches!(home.refusal(settings()), Error::NoRepository { .. }));
    home.sh("git init -q");
    let error = home.refusal(settings());
    assert_eq!(error, Error::NoCommit);
    home.follow(&error, 0);
    home.sh("git branch deep/er");
    let on = |branch: &str| home.refusal(Settings { branch: branch.into(), ..settings() });
    for bad in ["a b", "-x", "HEAD", "a..b", "", "tasklane-work/x"] {
        assert_eq!(on(bad), Error::BadBranchName(bad.into()));
    }
    assert_eq!(
        on("main/work"),
        Error::BranchNameTaken { branch: "main/work".into(), other: "main".into() }
    );
    assert!(matches!(on("deep"), Error::BranchNameTaken { .. }));
    assert!(matches!(on("main"), Error::BranchInUse { .. }));
    for copy in ["it's.evn", "../.gitconfig"] {
        let error = home.refusal(Settings { copy: vec![copy.into()], ..settings() });
        assert_eq!(error, Error::MissingCopy(copy.into()));
    }
    let listing = || home.sh("find .. -type f | sort");
    let before = listing();
    assert_eq!(home.discover("app", settings()).unwrap().unmerged(&home.x), Ok(None));
    assert_eq!(listing(), before);
}

#[test]
fn an_old_git_is_refused_by_its_version() {
    struct Old;
    impl Executor for Old {
        fn run(&self, _: Invocation) -> Result<Output, Halted> {
            Ok(Output { stdout: b"git version 2.30.2\n".into(), ..Output::default() })
        }

        fn pause(&self, _: std::time::Duration) -> Result<(), Halted> {
            Ok(())
        }
    }
    let here = std::env::temp_dir();
    assert_eq!(
        Repository::discover(&Old, &here, &here, settings()).err(),
        Some(Error::OldGit("2.30.2".into()))
    );
}
