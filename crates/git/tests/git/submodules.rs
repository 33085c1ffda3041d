//! Each submodule is a workspace too, and work in one never lands.

use tasklane_git::*;

use crate::support::*;

/// `sub` has the file `lib`, and a submodule `inner` of its own.
fn with_submodules() -> Home {
    Home::new(
        "git config --global submodule.recurse true
        for name in inner sub; do git init -q ../$name; (cd ../$name; echo old > lib; git add -A; git commit -qm Start); done
        (cd ../sub; git submodule -q add ~/inner; git commit -qm Inner)
        git submodule -q add ~/sub; git submodule -q update --init --recursive",
    )
}

const CLONE: &str = "git submodule -q update --init --recursive";

#[test]
fn submodules_are_filled_and_cannot_push_and_the_users_are_untouched() {
    let home = with_submodules();
    let users = || {
        home.sh("cat .git/modules/sub/config; git submodule status --recursive")
            + &home.users_things()
    };
    let before = users();
    let run = home.run();
    let mut attempt = run.open("T1", 1);
    assert_eq!(
        attempt.sh(&format!(
            "cat sub/lib sub/inner/lib; git status --short; {CLONE}; touch sub/built"
        )),
        "old\nold"
    );
    attempt.child("touch a; if git -C sub push -q origin HEAD:refs/heads/new; then exit 1; fi");
    assert_eq!(run.land(attempt), Closed::default());
    assert_eq!(run.open("T2", 1).sh("ls sub | xargs"), "inner lib");
    assert_eq!(run.check("cat sub/inner/lib"), "old");
    assert_eq!(users(), before);
}

#[test]
fn work_in_a_submodule_is_found_and_kept_whoever_cloned_it() {
    for is_cloned_by_set_up in [false, true] {
        let home = with_submodules();
        if is_cloned_by_set_up {
            home.sh("git submodule -q deinit --all -f; rm -rf .git/modules");
        }
        let run = home.run();
        for (id, script, proof) in [
            ("T1", "touch sub/new", "ls sub/new"),
            ("T2", "echo new > sub/inner/lib", "grep new sub/inner/lib"),
            (
                "T3",
                "cd sub; echo new > lib; git commit -qam Mine",
                "git -C sub log --oneline | grep Mine",
            ),
            ("T4", "cd sub; echo new > lib; git stash -q", "git -C sub stash list | grep WIP"),
        ] {
            let mut first = run.open(id, 1);
            first.sh(CLONE);
            first.child(script);
            assert_eq!(findings(&first.snapshot()), "SubmoduleWork: sub", "{script}");
            first.close(Disposal::Hold);
            let mut second = run.open(id, 2);
            second.child(proof);
            assert_eq!(findings(&second.snapshot()), "SubmoduleWork: sub", "{script}");
            home.sh_at(kept_path(&second.close(Disposal::SetAside).kept), proof);
        }
    }
}

#[test]
fn files_in_a_submodule_that_is_not_checked_out_are_found() {
    let home = with_submodules();
    home.sh("git submodule -q deinit --all -f; rm -rf .git/modules");
    assert_eq!(
        findings(&home.run().attempt("T1", "touch sub/new").snapshot()),
        "SubmoduleWork: sub"
    );
}

#[test]
fn a_submodule_can_be_moved_to_an_upstream_commit_added_or_removed() {
    let home = with_submodules();
    let upstream = home.sh("cd ../sub; echo new > lib; git commit -qam New; git rev-parse HEAD");
    let run = home.run();
    run.complete("T1", "cd sub; git fetch -q; git checkout -q origin/main");
    assert_eq!(home.sh(&format!("git rev-parse {BRANCH}:sub")), upstream);
    run.complete("T2", "git submodule -q add ~/inner second");
    assert_eq!(home.files(), ".gitmodules second shared sub");
    run.complete("T3", "git rm -q sub");
    assert_eq!(home.files(), ".gitmodules second shared");
}
