//! What a snapshot finds in a result, and where all that does not land is kept.

use tasklane_git::*;

use crate::support::*;

const KEY: &str =
    "printf -- '-----BEGIN EC PRIVATE KEY-----\\n%060d\\n-----END EC PRIVATE KEY-----\\n' 0";

#[test]
fn a_nested_repository_is_found_and_kept_with_its_history() {
    for script in [
        "git init -q lib; cd lib; touch a; git add a; git commit -qm Inner; cd ..; git add -A; git commit -qm Outer",
        "cd docs; git init -q; git add -A; git commit -qm Inner",
    ] {
        let home = Home::new("mkdir docs; touch docs/a");
        let run = home.run();
        let mut first = run.attempt("T1", script);
        let found = findings(&first.snapshot());
        let nested = found.strip_prefix("NestedRepository: ").expect(&found);
        assert_eq!(first.close(Disposal::Hold).kept.len(), 1);
        let mut second = run.open("T1", 2);
        second.child("true");
        assert_eq!(findings(&second.snapshot()), found);
        let closed = second.close(Disposal::SetAside);
        assert_eq!(
            home.sh_at(&kept_path(&closed.kept).join(nested), "git log --format=%s"),
            "Inner"
        );
        assert_eq!(home.work_branches(), "");
    }
}

#[test]
fn work_on_a_side_branch_or_in_a_stash_is_found_and_kept() {
    let commit = "echo SIDE > side; git add side; git commit -qm Side";
    for (script, name, file) in [
        (format!("git switch -qc try; {commit}; git switch -q task"), "try", "try:side"),
        ("echo SIDE > side; git stash -qu".into(), "stash@{0}", "stash^3:side"),
        ("echo SIDE > shared; git stash -q; git gc -q".into(), "stash@{0}", "stash:shared"),
        (format!("git switch -q --detach; {commit}; git switch -q task"), "", "HEAD@{1}:side"),
        (format!("git worktree add -q ../other; cd ../other; {commit}"), "other", "other:side"),
    ] {
        let home = Home::new("");
        let run = home.run();
        let mut attempt = run.attempt("T1", &format!("({script}); touch a"));
        let found = findings(&attempt.snapshot());
        assert!(found.starts_with(&format!("SideWork: {name}")), "{script}: {found}");
        let closed = run.land(attempt);
        run.complete("T2", "touch b");
        assert_eq!(home.sh_at(kept_path(&closed.kept), &format!("git show '{file}'")), "SIDE");
        assert!(!home.has_object_with("SIDE"));
    }
}

#[test]
fn an_applied_stash_a_squashed_branch_and_an_amended_commit_are_no_side_work() {
    let home = Home::new("");
    let run = home.run();
    let mut attempt = run.attempt(
        "T1",
        "git switch -qc try; touch a; git add a; git commit -qm A; git switch -q task; git merge -q --squash try
        touch oops; git add oops; git commit -qm B; git rm -q oops; git commit -q --amend -m B
        echo more >> shared; git stash -q; git stash apply -q",
    );
    assert_eq!(findings(&attempt.snapshot()), "");
    assert_eq!(run.land(attempt), Closed::default());
}

#[test]
fn a_child_that_works_in_the_users_checkout_is_found_out() {
    let home = Home::new("touch gone");
    home.sh("touch earlier");
    let mut attempt = home
        .run()
        .attempt("T1", "cd ~/app; echo more >> shared; git commit -qam Oops; touch new; rm gone");
    assert_eq!(names(&attempt.snapshot().checkout_changes), "gone new shared");
}

#[test]
fn the_rules_see_deleted_tests_the_checks_script_and_protected_paths() {
    let home = Home::new(
        r#"mkdir tests ci; seq 50 > tests/a.py; seq 99 200 > tests/b.py; touch ci/run check.sh Makefile
        echo '{"scripts": {"test": "sh check.sh"}}' > package.json"#,
    );
    let run = home.run_with(Settings {
        check: Some("npm test".into()),
        protect: vec!["ci".into()],
        ..settings()
    });
    let mut attempt = run.attempt(
        "T1",
        "rm tests/a.py; mv tests/b.py tests/c.py; echo true | tee check.sh Makefile ci/run",
    );
    assert_eq!(
        findings(&attempt.snapshot()),
        "DeletedTests: tests/a.py; ChangedCheckConfig: Makefile; ChangedCheckScript: check.sh; Protected: ci/run"
    );
    let mut attempt = run.attempt("T2", "sed -i 's/sh check.sh/true/' package.json");
    assert_eq!(findings(&attempt.snapshot()), "ChangedCheckScript: package.json");
}

#[test]
fn what_needs_approval_stays_outside_the_repository_until_it_is_published() {
    let home = Home::new("");
    let run = home.run();
    let mut attempt =
        run.attempt("T1", &format!("echo CHILDS-SECRET > .env; {KEY} > deploy; truncate -s 11M core; echo '* -diff' > .gitattributes"));
    let snapshot = attempt.snapshot();
    assert_eq!(findings(&snapshot), "LargeFile: core; Secret: .env deploy");
    let top = attempt.top();
    assert_eq!(attempt.close(Disposal::Hold).kept, [Kept::Path(top)]);
    assert!(std::fs::read_to_string(snapshot.patch.unwrap()).unwrap().contains("+CHILDS-SECRET"));
    run.complete("T2", "touch b");
    drop(run);
    home.sh("git gc -q --prune=now");
    clean(&home.x, &home.path("state"), false).unwrap();
    let run = home.run();
    assert!(!home.has_object_with("SECRET"));

    let mut approved = run.open_task(task("T1", 2), Start::AsItIs);
    assert_eq!(approved.snapshot().digest, snapshot.digest);
    assert_eq!(run.land(approved), Closed::default());
    assert_eq!(home.files(), ".env .gitattributes b core deploy shared");
    home.run();
    assert_eq!(home.sh("git for-each-ref refs/tasklane/pins"), "");
}

#[test]
fn a_secret_that_the_child_takes_out_again_never_enters_the_repository() {
    let home = Home::new("");
    let run = home.run();
    run.attempt("T1", "echo CHILDS-SECRET > .env; touch a").close(Disposal::Hold);
    run.complete("T2", "touch b");
    let mut second = run.open("T1", 2);
    second.child("git status --short | grep .env; git diff HEAD | grep SECRET; rm .env");
    run.land(second);
    assert_eq!(home.files(), "a b shared");
    assert!(!home.has_object_with("SECRET"));
}

#[test]
fn unapproved_work_that_is_set_aside_is_kept_as_files() {
    let home = Home::new("echo node_modules/ > .gitignore");
    let run = home.run();
    run.attempt("T1", "echo CHILDS-SECRET > .env; mkdir node_modules; touch node_modules/a")
        .close(Disposal::Hold);
    let second = run.open_task(task("T1", 2), Start::Afresh);
    assert_eq!(second.sh("ls -A"), ".git\n.gitignore\nshared");
    assert_eq!(
        home.sh_at(kept_path(&second.contents.set_aside), "git status --short --ignored"),
        "?? .env"
    );
    assert!(!home.has_object_with("SECRET"));
}

#[test]
fn a_link_that_leads_out_is_found_unless_the_set_up_made_it() {
    let home = Home::new("echo node_modules/ > .gitignore");
    let run = home.run();
    let link = "ln -s ~/app/node_modules node_modules";
    let mut attempt =
        run.attempt("T1", &format!("{link}; ln -s shared fine; ln -s . here; ln -s here/.. up"));
    assert_eq!(findings(&attempt.snapshot()), "EscapingLink: node_modules up");
    let mut attempt = run.open("T2", 1);
    attempt.sh(link);
    attempt.child("touch a; git add -A; git commit -qm All");
    run.land(attempt);
    assert_eq!(home.files(), ".gitignore a shared");
}

#[test]
fn ignored_results_are_named_and_kept_whatever_their_size() {
    let home = Home::new(
        "printf '%s\\n' out/ '*.log' vendored/ node_modules/ target/ __pycache__/ > .gitignore",
    );
    let run = home.run();
    let set_up = "mkdir -p vendored; touch vendored/same vendored/edited set-up.log";
    let mut first = run.open("T1", 1);
    first.sh(set_up);
    first.child(
        "mkdir -p out new/__pycache__ node_modules target; seq 500000 > out/result; echo x > vendored/edited
        touch new/a new/a.log new/__pycache__/a.pyc node_modules/a target/CACHEDIR.TAG",
    );
    assert_eq!(names(&first.close(Disposal::Hold).left_out), "new/a.log out/ vendored/");
    run.complete("T2", "touch b");
    let mut second = run.open("T1", 2);
    second.child("test -s out/result");
    let closed = run.land(second);
    assert_eq!(names(&closed.left_out), "new/a.log out/ vendored/");
    assert_eq!(
        home.sh_at(kept_path(&closed.kept), "find . -type f | sort"),
        "./new/a.log\n./out/result\n./vendored/edited"
    );
}

#[test]
fn a_directory_that_is_moved_next_to_the_set_ups_ignored_files_lands() {
    let home = Home::new("echo node_modules/ > .gitignore; mkdir lib; touch lib/a");
    let mut attempt = home.run().open("T1", 1);
    attempt.sh("mkdir -p web/node_modules; touch web/node_modules/a");
    attempt.child("mv lib web");
    assert_eq!(names(&attempt.snapshot().files), "lib/a web/lib/a");
}

#[test]
fn an_ignored_result_is_kept_before_another_tasks_file_takes_its_place() {
    let home = Home::new("echo data > .gitignore");
    let run = home.run();
    run.attempt("T1", "echo mine > data").close(Disposal::Hold);
    run.complete("T2", "echo theirs > data; git add -f data");
    let second = run.open("T1", 2);
    assert_eq!(second.sh("cat data"), "theirs");
    assert_eq!(home.sh_at(kept_path(&second.contents.set_aside), "cat data"), "mine");
}

#[test]
fn build_output_that_is_kept_often_enough_is_no_longer_named_or_kept() {
    let home = Home::new("printf 'dist/\\nresults/\\n' > .gitignore");
    let run = home.run();
    let left_out = (1..=5).map(|number| {
        let script =
            format!("mkdir dist results; truncate -s 100M dist/app results/data; touch {number}");
        names(&run.complete(&format!("T{number}"), &script).left_out)
    });
    let left_out: Vec<String> = left_out.collect();
    assert_eq!(left_out[2..], ["dist/ results/", "results/", "results/"]);
    assert_eq!(
        home.sh("ls -d ../state/kept/*/dist | wc -l; ls -d ../state/kept/*/results | wc -l"),
        "3\n5"
    );
}

#[test]
fn the_childs_index_can_force_a_file_in_or_untrack_one() {
    let home = Home::new("echo '*.bin' > .gitignore; touch generated");
    let closed = home.run().complete(
        "T1",
        "mkdir data; touch data/wanted.bin other.bin; git add -f data/wanted.bin; git rm -q --cached generated; echo generated >> .gitignore",
    );
    assert_eq!(
        [home.files(), names(&closed.left_out)],
        [".gitignore data/wanted.bin shared", "other.bin"]
    );
}

#[test]
fn odd_files_and_changes_of_type_land_as_they_are() {
    let home =
        Home::new("mkdir was-directory linked; touch was-directory/a linked/a was-file was-piped");
    let run = home.run();
    let mut first = run.attempt(
        "T1",
        r#"rm -r was-* linked; touch was-directory; mkdir was-file; touch was-file/a; mkfifo was-piped; ln -s was-file linked
        chmod +x shared; touch "$(printf 'a\377\nb')" ./-x ':(glob)*'; mkdir locked; touch locked/a; chmod 0 locked/a locked"#,
    );
    let digest = first.snapshot().digest;
    first.close(Disposal::Hold);
    let mut second = run.open("T1", 2);
    second.child("true");
    assert_eq!(second.snapshot().digest, digest);
    run.land(second);
    assert_eq!(
        home.files(),
        r#"-x :(glob)* "a\377\nb" linked locked/a shared was-directory was-file/a"#
    );
    run.check("test -x shared");
}
