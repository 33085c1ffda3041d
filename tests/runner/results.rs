//! What a result does decides whether it lands, is flagged, awaits approval or is held.

use serde_json::json;

use super::causes;
use super::worktrees::{
    BRANCH, COMMIT, assert_has, assert_tidy, files, git, kept, on_branch, record, repository,
    subjects,
};
use crate::support::{Home, LIST};

const RUN: &str = "run --agent fake --worktree";
const STASH: &str = "git -c user.name=Test -c user.email=test@example.com stash -q";

fn commit_file(home: &Home, name: &str, content: &str) {
    home.write(name, content);
    home.shell(&format!("git add -f {name}; {COMMIT} -m Add")).ok();
}

/// Whether any object of the user's repository has this text, be it reachable or not.
fn is_in_repository(home: &Home, text: &str) -> bool {
    let objects = "git cat-file --batch-all-objects --batch";
    home.shell(&format!("{objects} | grep -ac {text} || true")).ok() != "0\n"
}

#[test]
fn a_nested_repository_is_held_and_kept_and_its_files_land_once_they_are_ordinary() {
    let home = repository(&format!(
        "case $this in
            T1.1) git init -q src/lib; (cd src/lib; echo only > copy; git add copy; {COMMIT} -m In)
                  git add src; {COMMIT} -m Out ;;
            T1.3) rm -rf src/lib/.git ;;
        esac
        tasklane done"
    ));
    home.ok("add Task");
    home.run(RUN).ends(1, "cannot land, as it has a git repository of its own (src/lib)");
    assert_has(&home.read("T1.2.brief"), &["Remove its `.git`"]);
    assert_eq!([causes(&home, "T1"), subjects(&home)], ["flagged cannot_land", ""]);
    assert_eq!(git(&home, &format!("-C {}/src/lib show HEAD:copy", kept(&home, "T1"))), "only\n");

    home.ok("reopen T1 -m 'Make them ordinary files'");
    home.ok(RUN);
    assert_eq!(on_branch(&home, "lib/copy"), "only\n");
}

/// Two ways to leave work where it does not land, each with the command that brings it back.
fn side_work() -> [(String, &'static str); 2] {
    let on_a_branch =
        format!("git switch -qc side; git add src; {COMMIT} -m Side; git switch -q -");
    [(format!("{STASH} -u"), "git stash pop"), (on_a_branch, "git merge side")]
}

#[test]
fn work_in_a_stash_or_on_a_side_branch_is_still_there_for_the_agent_that_is_told_of_it() {
    for (leave, bring_back) in side_work() {
        let home = repository(&format!(
            "case $this in T1.1) echo work > src/work; {leave} ;; T1.2) {bring_back} || exit ;; esac
            tasklane done"
        ));
        home.ok("add Task");
        home.ok(&format!("{RUN} --setup 'echo Made > src/made'"));
        assert_has(&home.read("T1.2.brief"), &["only in a stash or on another branch"]);
        assert_eq!([causes(&home, "T1"), files(&home)], ["flagged", "shared work "]);
        assert_eq!(record(&home, "T1")["flags"], json!(["unchecked"]));
    }
}

#[test]
fn work_in_a_stash_or_on_a_side_branch_holds_its_task_if_it_stays_there() {
    for (leave, bring_back) in side_work() {
        let home = repository(&format!(
            "[ $this = T1.1 ] && {{ echo work > src/work; {leave}; }}; tasklane done"
        ));
        home.ok("add Task");
        home.run(RUN).ends(1, "T1 is on hold: its result cannot land, as it lacks work");
        let recover = format!("cd {}; {bring_back} > /dev/null; cat src/work", kept(&home, "T1"));
        assert_eq!([home.shell(&recover).ok(), subjects(&home)], ["work\n", ""]);
    }
}

#[test]
fn work_in_a_stash_or_on_a_side_branch_flags_the_other_work_that_lands() {
    for (leave, _) in side_work() {
        let home = repository(&format!(
            "[ $this = T1.1 ] && {{ touch src/aside; {leave}; touch src/work; }}; tasklane done"
        ));
        home.ok("add Task");
        let out = home.ok(RUN);
        assert_has(
            &out,
            &["T1 Task: work left on a side branch or in a stash", "is kept:\n  T1: in"],
        );
        assert_eq!(files(&home), "shared work ");
    }
}

#[test]
fn an_agent_that_edits_the_users_checkout_is_told_and_its_task_is_flagged() {
    let home = repository("[ $this = T1.1 ] && echo stray >> ~/src/shared; tasklane done");
    home.ok("add Task");
    home.run(RUN).ends(0, "look at them first:\n  T1 Task: changed nothing");
    let told = "in the user's own checkout, where no work counts: src/shared";
    assert_has(&home.read("T1.2.brief"), &[told]);
    assert_has(&home.ok("show T1"), &[told]);
}

#[test]
fn a_doubtful_result_is_told_once_and_then_lands_flagged_with_the_agents_reason() {
    let home = repository(
        r#"case $this in
            T1.1|T4.1) rm src/$TASKLANE_TASK.test.js ;;
            T2.1) echo 'test:' > src/Makefile ;;
            T4.2) git checkout HEAD src; touch src/work ;;
        esac
        tasklane done -m "Said in $this""#,
    );
    for test in ["src/T1.test.js", "src/T4.test.js"] {
        commit_file(&home, test, "test()\n");
    }
    home.connect().add(&["Deletes", "Configures", "Idles", "Repents"]);
    let out = home.ok(&format!("{RUN} --check true"));
    let flagged = "look at them first:\n  T1 Deletes: deleted tests\n  \
        T2 Configures: changed the check\n  T3 Idles: changed nothing\n\n";
    assert_has(&out, &[flagged, "This run finished 4 tasks.\n", "has 3 commits"]);
    let flags =
        [json!(["deleted_tests"]), json!(["changed_check"]), json!(["no_change"]), json!(null)];
    for (id, flags) in ["T1", "T2", "T3", "T4"].into_iter().zip(flags) {
        assert_eq!(causes(&home, id), "flagged");
        assert_eq!(record(&home, id)["flags"], flags);
    }
    assert_has(&home.read("T1.2.brief"), &["deletes test files (src/T1.test.js)"]);
    assert_has(&git(&home, &format!("log main..{BRANCH}")), &["Said in T1.1", "Said in T1.2"]);
    assert_eq!(files(&home), "Makefile T4.test.js shared work ");
}

#[test]
fn a_risky_result_awaits_approval_outside_the_repository_and_then_lands_with_no_child() {
    let cases = [
        ("echo '# RISKY' >> src/check.sh", "edits the script that the check runs (src/check.sh)"),
        ("mkdir src/ci; echo RISKY > src/ci/job", "changes a protected path (src/ci/job)"),
        ("echo KEY=RISKY > src/.env", "adds a file of secrets (src/.env)"),
        ("echo RISKY > src/core; truncate -s 11M src/core", "adds a file of over 10 MB (src/core)"),
    ];
    for (work, words) in cases {
        let home = repository(&format!("[ $this = T1.1 ] && {{ {work}; }}; tasklane done"));
        commit_file(&home, "src/check.sh", "git rev-parse HEAD > ~/checked\n");
        home.ok("add Task");
        let run = format!("{RUN} --check 'sh src/check.sh' --protect 'src/ci/*'");
        let ran = home.run(&run);
        assert_has(&ran.out, &["$ tasklane approve T1"]);
        ran.ends(1, &format!("T1 awaits approval: its result {words}"));
        assert_has(&home.read("T1.2.brief"), &[words]);
        assert!(!is_in_repository(&home, "RISKY"));

        home.ok("approve T1");
        home.run(&run).ends(0, "look at them first:\n  T1 Task: ");
        assert!(is_in_repository(&home, "RISKY") && !home.path("T1.3.brief").exists());
        assert_eq!(git(&home, &format!("rev-parse {BRANCH}")), home.read("checked"));
        assert_tidy(&home);
    }
}

#[test]
fn an_approval_does_not_cover_what_is_changed_after_it() {
    let home = repository("[ $this = T1.1 ] && echo A=1 > src/.env; tasklane done");
    home.ok("add Task");
    home.run(RUN).ends(1, "T1 awaits approval");
    home.shell(&format!("tasklane approve T1; echo B=2 >> {}/src/.env", kept(&home, "T1"))).ok();
    home.run(RUN).ends(1, "T1 awaits approval");
    assert_eq!(subjects(&home), "");
}

#[test]
fn the_check_cannot_pass_on_its_own_old_output() {
    let home = repository("");
    home.ok("add Task");
    let check = "mkdir -p dist; cp src/* dist; cat dist/shared";
    home.run(&format!("run --worktree --check '{check}' -- sh -c 'rm src/shared'"))
        .ends(1, "T1 is on hold: failed 3 times: the check");
    assert_eq!(subjects(&home), "");
}

#[test]
fn an_ignored_result_of_any_size_is_kept_and_named_and_outlasts_the_pool() {
    let home = repository(
        "[ $this = T1.1 ] && { mkdir out; head -c 2700000 /dev/zero > out/model; }
        ls > src/$TASKLANE_TASK; tasklane done",
    );
    home.connect().add(&["Train", "Next"]);
    let out = home.ok(RUN);
    let place = kept(&home, "T1");
    assert_has(&out, &["which do not land: out/", &format!("is kept:\n  T1: in {place}\n")]);
    assert_eq!(on_branch(&home, "T2"), "src\n");
    assert_has(&home.ok("clean"), &[&format!("Kept until you delete it:\n  {place}\n")]);
    assert_eq!(std::fs::metadata(format!("{place}/out/model")).unwrap().len(), 2_700_000);
}

#[test]
fn copies_and_the_set_ups_files_are_in_no_commit_whatever_the_child_adds() {
    let home = repository(&format!(
        "cat src/.env src/.npmrc > ~/seen; touch src/work; git add -A; git add -f src; {COMMIT} -m All
        [ $this = T1.1 ] && exec tasklane hold; tasklane done"
    ));
    home.write("src/.env", "PRIVATE=copy\n");
    home.ok("add Task");
    let run = format!("{RUN} --copy src/.env --setup 'echo PRIVATE=made > src/.npmrc'");
    home.run(&run).ends(1, "Its work so far is on the branch tasklane-work/T1-");
    home.ok("reopen T1");
    let out = home.ok(&run);
    assert!(!out.contains("There is earlier work"), "{out}");
    assert_eq!([home.read("seen"), files(&home)], ["PRIVATE=copy\nPRIVATE=made\n", "shared work "]);
    assert!(!is_in_repository(&home, "PRIVATE"));
}

#[test]
fn a_copy_of_a_link_has_its_content_and_cannot_reach_the_real_file() {
    let home = repository(
        "cat absolute relative > src/seen; echo new | tee absolute > relative; tasklane done",
    );
    home.shell("echo real > real; ln -s ~/real absolute; ln -s real relative; tasklane add Task")
        .ok();
    home.ok(&format!("{RUN} --copy absolute --copy relative"));
    assert_eq!([on_branch(&home, "seen"), home.read("real")], ["real\nreal\n", "real\n"]);
}

#[test]
fn a_link_to_the_users_own_directory_never_lands() {
    let link = "ln -sfn ~/src/node_modules src/node_modules";
    let home =
        repository(&format!("[ $this = T1.1 ] && {link}; touch src/$TASKLANE_TASK; tasklane done"));
    commit_file(&home, "src/.gitignore", "node_modules/\n");
    home.write("src/node_modules/real", "real\n");
    home.ok("add Links");
    home.run(RUN).ends(1, "it has a link that leads out of the repository (src/node_modules)");
    home.ok("add Other");
    home.run(&format!("{RUN} --setup '{link}'")).ends(1, "This run finished 1 task.");
    git(&home, &format!("merge {BRANCH}"));
    assert_eq!(
        [files(&home), home.read("src/node_modules/real")],
        [".gitignore T2 shared ", "real\n"]
    );
}

#[test]
fn a_childs_git_reaches_neither_the_users_stash_nor_their_configuration_nor_their_refs() {
    let home = repository(
        "git stash pop; git tag mine; git branch -D main; git push ~ HEAD:refs/heads/pushed
        git config core.bare true; touch src/work; tasklane done",
    );
    home.shell(&format!("echo mine >> src/shared; {STASH}; tasklane add Task")).ok();
    let users = || home.shell("git stash list; git tag; git rev-parse main; cat .git/config").ok();
    let before = users();
    home.ok(RUN);
    assert_eq!([users(), on_branch(&home, "shared")], [before, "start\n".into()]);
    assert_tidy(&home);
}

#[test]
fn forcing_a_held_task_says_that_its_work_is_not_on_the_branch() {
    let home = repository("touch src/work; tasklane hold");
    home.ok("add Task");
    home.run(RUN).ends(1, "1 on hold");
    let words = format!("is not on the branch. It is kept on the branch {}", kept(&home, "T1"));
    home.run("done T1 --force").ends(0, &words);
    assert_eq!(record(&home, "T1")["flags"], json!(["unchecked"]));
    assert_eq!(home.counts(LIST), json!({ "completed": 1 }));
}
