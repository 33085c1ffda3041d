//! Directories are held, reset, repaired and bounded.

use tasklane_git::*;

use crate::support::*;

const IGNORES: &str = "printf '%s\\n' dist/ node_modules/ target/ __pycache__/ > .gitignore";
const BUILD: &str = "mkdir -p dist lib/node_modules target .venv mine __pycache__ fixtures/.tox; echo '*' > .venv/.gitignore
    touch dist/a lib/node_modules/a target/CACHEDIR.TAG .venv/pyvenv.cfg mine/a __pycache__/a fixtures/.tox/a";
const LIST: &str = "find . -name .git -prune -o ! -type d -print | sort | xargs";
const CLEAN: &str = "./.gitignore ./.venv/.gitignore ./.venv/pyvenv.cfg ./lib/node_modules/a ./mine/a ./shared ./target/CACHEDIR.TAG";

fn cleaned(home: &Home, dry_run: bool) -> Cleaned {
    clean(&home.x, &home.path("state"), dry_run).unwrap()
}

#[test]
fn a_check_tree_keeps_only_its_caches_and_no_child_works_in_it() {
    let home = Home::new(IGNORES);
    let run = home.run_with(Settings { cache: vec!["mine".into()], ..settings() });
    let directory =
        run.check(&format!("{BUILD}; echo changed > shared; git config core.bare true; pwd"));
    assert_eq!(run.check(LIST), CLEAN);
    assert_eq!(
        run.check("cat shared; git status --short -uno; pwd"),
        format!("start\n{directory}")
    );
    assert_eq!(run.open("T1", 1).sh(LIST), "./.gitignore ./shared");
}

#[test]
fn the_next_task_gets_the_same_directory_with_its_caches_and_nothing_else() {
    let home = Home::new(IGNORES);
    let run = home.run_with(Settings { cache: vec!["mine".into()], ..settings() });
    let first = run.attempt(
        "T1",
        &format!(
            "{BUILD}; mkfifo pipe; mkdir ro; touch ro/a; chmod a-w shared ro; mkfifo lib/.gitignore"
        ),
    );
    let place = first.contents.place.clone();
    let other = run.open("T2", 1).contents.place;
    assert!(other.top != place.top && other.port.abs_diff(place.port) >= 10);
    first.close(Disposal::SetAside);
    let next = run.open("T3", 1);
    assert_eq!(next.contents, Contents { place, ..Contents::default() });
    assert_eq!(next.sh(LIST), CLEAN);
    assert_eq!(next.sh("find shared -perm -u+w; git stash list"), "shared");
}

#[test]
fn files_take_the_form_of_new_attributes() {
    let home = Home::new("");
    home.run().complete("T1", "echo 'shared text eol=crlf' > .gitattributes");
    assert_eq!(home.run().open("T2", 1).sh("wc -c < shared"), "7");
}

#[test]
fn after_a_kill_work_goes_on_in_place_or_is_set_aside() {
    let home = Home::new("");
    let top = home.run().attempt("T1", "echo one >> shared").top();
    let run = home.run();
    let branch = Kept::Branch("tasklane-work/T1-new".into());
    assert_eq!(run.prepared.remarks, [Remark::Recovered { task: "T1".into(), kept: vec![branch] }]);
    let mut second = run.open("T1", 2);
    assert_eq!(second.top(), top);
    assert_eq!(second.child("echo two >> shared; git diff HEAD --numstat"), "2\t0\tshared");
    drop(second);
    let third = run.open_task(task("T1", 3), Start::Afresh);
    let aside = "tasklane-work/T1-new-attempt-2";
    assert_eq!(third.contents.set_aside, [Kept::Branch(aside.into())]);
    assert!(!third.contents.has_work);
    assert_eq!(
        [home.work_branches(), home.sh(&format!("git show {aside}:shared"))],
        [aside, "start\none\ntwo"]
    );
}

#[test]
fn close_takes_what_was_written_after_the_last_snapshot() {
    let home = Home::new("");
    let run = home.run();
    let mut attempt = run.attempt("T1", "touch a");
    run.submit(&mut attempt);
    attempt.child("touch late");
    let aside = "tasklane-work/T1-new-attempt-1";
    assert_eq!(attempt.close(Disposal::Landed).kept, [Kept::Branch(aside.into())]);
    home.sh(&format!("git cat-file -e {aside}:late"));
}

#[test]
fn a_deleted_directory_is_not_a_deletion_of_every_file() {
    for script in [
        r#"rm -rf "$PWD""#,
        r#"rm -rf "$(dirname "$PWD")""#,
        r#"d=$PWD; rm -rf "$d"; ln -s ~/app "$d""#,
    ] {
        let home = Home::new("");
        let before = home.users_things();
        let run = home.run();
        run.attempt("T1", "touch a").close(Disposal::Hold);
        let mut second = run.open("T1", 2);
        second.child(script);
        assert_eq!(names(&second.snapshot().files), "a");
        run.land(second);
        assert_eq!(home.users_things(), before);
    }
}

#[test]
fn damage_to_the_pools_own_files_is_repaired_or_set_aside() {
    for damage in [
        "echo junk > 0.own/index",
        "rm 0.own/index",
        "touch 0.own/index.lock",
        "rm -r 0.own/private",
    ] {
        let home = Home::new("");
        let run = home.run();
        let spoil = || home.sh(&format!("cd ../state/worktrees/pool; {damage} || true"));
        let open = |id, attempt| {
            _ = run.repository.open(&home.x, &task(id, attempt), Start::Continue);
            run.open(id, attempt)
        };
        drop(run.attempt("T1", "touch a"));
        spoil();
        run.land(open("T1", 2));
        spoil();
        assert_eq!(open("T2", 1).sh("ls; git status --short"), "a\nshared", "{damage}");
    }
    let home = Home::new("");
    drop(home.run().attempt("T1", "touch a"));
    home.sh("rm -r ../state/worktrees/pool/0.own");
    home.run().complete("T1", "touch b");
    home.sh("ls ../state/kept/*/*/a");
}

#[test]
fn the_oldest_held_directory_is_freed_and_its_task_goes_on_from_its_branch() {
    let home = Home::new("echo out > .gitignore");
    let run = home.run_with(Settings { slots: 1, ..settings() });
    run.attempt("Secret", "touch .env").close(Disposal::Hold);
    for number in 1..=7 {
        run.attempt(&format!("T{number}"), &format!("touch {number} out")).close(Disposal::Hold);
    }
    let held: Vec<String> = cleaned(&home, true).held.into_iter().map(|held| held.task).collect();
    assert!(
        held.len() == 5 && held.contains(&"Secret".into()) && !held.contains(&"T1".into()),
        "{held:?}"
    );
    run.complete("T8", "touch 8");
    let again = run.open("T1", 2);
    assert!(again.contents.has_work && kept_path(&again.contents.set_aside).join("out").exists());
    run.land(again);
    assert_eq!(home.files(), ".gitignore 1 8 shared");
}

#[test]
fn idle_directories_are_bounded() {
    let home = Home::new("");
    let run = home.run_with(Settings { slots: 1, ..settings() });
    let attempts: Vec<Attempt> = (1..=5).map(|number| run.open(&format!("T{number}"), 1)).collect();
    for attempt in attempts {
        assert_eq!(attempt.close(Disposal::SetAside), Closed::default());
    }
    assert_eq!(cleaned(&home, true).freed.len(), 2);
}

#[test]
fn a_commit_that_the_user_adds_to_a_tasks_branch_is_taken_up() {
    let home = Home::new("");
    let run = home.run();
    run.attempt("T1", "touch a").close(Disposal::Hold);
    home.sh("git switch -q tasklane-work/T1-new; touch fix; git add fix; git commit -qm Fix");
    let mut second = run.open("T1", 2);
    second.child("touch b");
    second.snapshot();
    let error = second.workspace.publish(&home.x).unwrap_err();
    assert!(matches!(error, Error::WorkBranchInUse { .. }), "{error}");
    home.follow(&error, 0);
    run.land(second);
    assert_eq!(home.files(), "a b fix shared");
}

#[test]
fn clean_frees_only_what_is_idle_even_if_the_repository_is_gone() {
    let home = Home::new("echo out > .gitignore");
    let run = home.run();
    let busy = run.open("T1", 1);
    let held = run.attempt("T2", "touch b");
    let held_top = held.top();
    held.close(Disposal::Hold);
    let closed = run.attempt("T3", "touch c out").close(Disposal::SetAside);
    run.check("true");
    let planned = cleaned(&home, true);
    assert_eq!(
        planned.branches[0].branches,
        ["tasklane-work/T2-new", "tasklane-work/T3-new-attempt-1"]
    );
    assert!(planned.freed.len() == 2 && planned.freed.iter().all(|path| path.exists()));

    home.sh("rm -rf .git");
    let done = cleaned(&home, false);
    assert_eq!(done, Cleaned { branches: Vec::new(), ..planned });
    assert!(done.freed.iter().all(|path| !path.exists()) && held_top.join("b").exists());
    assert_eq!(done.in_use, [busy.top()]);
    assert_eq!(done.held[0].directory, held_top);
    assert_eq!(done.kept, [kept_path(&closed.kept)]);
}
