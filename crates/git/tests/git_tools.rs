//! What needs more than git 2.34: git-lfs, git-crypt, strace, and a git that has reftable and
//! hooks in its configuration.

// The other test target uses the rest of it.
#[allow(dead_code, unused_imports)]
mod support;

use support::*;
use tasklane_git::*;

#[test]
fn large_files_land_through_lfs_and_no_child_can_prune_the_users() {
    let home = Home::new("git lfs install; git lfs track '*.bin'; echo old > a.bin");
    live_a_whole_life(&home, "app");
    let run = home.run();
    let stored = || home.sh("find .git/lfs/objects -type f | wc -l");
    let mut attempt = run.attempt("T3", "grep old a.bin; git lfs prune; echo unwanted > b.bin");
    attempt.snapshot();
    attempt.child("seq 2000000 > b.bin");
    assert_eq!([findings(&attempt.snapshot()), stored()], ["", "1"]);
    run.complete("T4", "touch other");
    run.land(attempt);
    assert_eq!(stored(), "2");
    assert!(home.show("b.bin").starts_with("version https://git-lfs"));
    assert_eq!(run.check("tail -1 b.bin; git status --short"), "2000000");
}

#[test]
fn two_changes_to_a_large_file_conflict_as_binary() {
    let home = Home::new("git lfs install; git lfs track '*.bin'; echo old > a.bin");
    let attempt = home.run().conflict("echo one > a.bin", "echo two > a.bin");
    assert_eq!(attempt.contents.conflicts[0].kind, ConflictKind::Binary);
    assert_eq!(attempt.sh("cat a.bin"), "one");
}

#[test]
fn git_crypt_files_are_plain_for_the_child_and_land_encrypted() {
    let home = Home::new(
        "git-crypt init; echo 'vault filter=git-crypt diff=git-crypt' > .gitattributes; echo PLAIN-TEXT-LONGER-THAN-THE-HEADER > vault",
    );
    live_a_whole_life(&home, "app");
    let run = home.run();
    let late = run.attempt("T3", "echo MORE >> vault; git diff | grep +MORE; git commit -qam More");
    run.complete("T4", "touch other");
    run.land(late);
    assert_eq!(run.check("cat vault"), "PLAIN-TEXT-LONGER-THAN-THE-HEADER\nMORE");
    assert!(!home.has_object_with("PLAIN"));
}

#[test]
fn reftable_works_and_its_stale_lock_does_not_block() {
    let home = Home::empty();
    home.sh("git config --global init.defaultRefFormat reftable; git init -q --ref-format=reftable
        echo start > shared; git add -A; git commit -qm Start");
    live_a_whole_life(&home, "app");
    let run = home.run();
    home.sh("touch .git/tasklane/updating .git/reftable/tables.list.lock");
    let closed =
        run.complete("T3", "rm -rf .git; git init -q; touch a; git add -A; git commit -qm All");
    assert!(kept_path(&closed.kept).join(".git").exists());
}

#[test]
fn hooks_in_the_configuration_do_not_run() {
    let home = Home::new("");
    home.sh("git config --global hook.alarm.command 'touch ~/ran #'
        for event in reference-transaction post-index-change pre-commit; do git config --global --add hook.alarm.event $event; done
        git branch probe; rm ~/ran");
    let run = home.run();
    let late = run.attempt("T1", "touch a; git add a; git commit -qm A");
    run.complete("T2", "touch b");
    run.land(late);
    assert!(!home.path("ran").exists());
}

#[test]
fn a_merge_honours_attributes_and_leaves_nothing_in_the_users_git_directory() {
    let home = Home::new("echo 'shared merge=union' > .gitattributes");
    let before = home.users_things();
    let run = home.run();
    let late = run.attempt("T1", "echo one >> shared");
    run.complete("T2", "echo two >> shared");
    run.land(late);
    assert_eq!(home.show("shared"), "start\ntwo\none");
    assert_eq!(home.users_things(), before);
}

#[test]
fn the_objects_and_the_record_are_synced_before_the_branch_moves_and_the_branch_after() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let mut strace = std::process::Command::new("strace");
    strace.args(["-f", "-y", "-e", "trace=fsync,/^rename", "-o"]).arg(log.path());
    strace.arg(std::env::current_exe().unwrap()).arg("a_merge_honours_attributes");
    assert!(strace.output().unwrap().status.success());
    let log = std::fs::read_to_string(log.path()).unwrap();
    let moves = format!("/refs/heads/{BRANCH}\"");
    let (before, after) = log.rsplit_once(&moves).unwrap();
    let (_, before) = before.rsplit_once("/refs/tasklane/stack/").unwrap();
    let (_, since_stacked) = before.split_once("/.git/objects/").unwrap();
    assert!(since_stacked.contains("/.git/objects>"), "{before}");
    assert!(since_stacked.contains("/landed/T1-new.json.new>"), "{before}");
    assert!(after.contains(&format!("/refs/heads/{BRANCH}>")), "{after}");
    assert!(after.contains("/refs/heads/tasklane>"), "{after}");
}
