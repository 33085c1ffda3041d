//! The user's copies, the set-up's files and the plan's ticks never land.

use tasklane_git::*;

use crate::support::*;

fn copying(names: &[&str]) -> Settings {
    Settings { copy: names.iter().map(Into::into).collect(), ..settings() }
}

#[test]
fn copies_and_the_set_ups_files_enter_no_object_whatever_the_child_commits() {
    let home = Home::new("echo /token > .gitignore; echo old > tracked");
    home.sh("echo USERS-SECRET > .env");
    let run = home.run_with(copying(&[".env"]));
    let mut attempt = run.open("T1", 1);
    attempt.sh("echo SET-UP-SECRET | tee .npmrc token tracked; echo locked > lock; rm shared");
    attempt.child(
        "grep USERS .env; git add -A; git add -f .env token; git stash -q; git stash pop -q
        echo more >> lock; git add -A; git add -f .npmrc lock; git commit -qm All",
    );
    let snapshot = attempt.snapshot();
    assert_eq!(
        [names(&snapshot.files), names(&snapshot.left_out), findings(&snapshot)],
        ["lock", "", ""]
    );
    run.land(attempt);
    assert!(!home.has_object_with("SECRET"));
    assert_eq!(home.show("lock"), "locked\nmore");
}

#[test]
fn what_the_set_up_ignored_does_not_land_when_the_child_stops_ignoring_it() {
    let home = Home::new("echo 'node_modules/\n.env' > .gitignore");
    home.sh("echo USERS-SECRET > .env");
    let mut attempt = home.run_with(copying(&[".env"])).open("T1", 1);
    attempt.sh("mkdir -p node_modules/a; touch node_modules/a/index.js");
    attempt.child("rm .gitignore");
    assert_eq!(names(&attempt.snapshot().files), ".gitignore");
}

#[test]
fn with_no_set_up_the_copies_and_the_last_tasks_caches_are_still_nobodys_work() {
    let home = Home::new("echo node_modules/ > .gitignore");
    home.sh("echo A > local");
    let run = home.run_with(copying(&["local"]));
    run.complete("T1", "mkdir node_modules; touch node_modules/a a");
    let mut attempt = run.open("T2", 1);
    attempt.workspace.note_no_set_up(&home.x).unwrap();
    attempt.sh("test -e node_modules/a; rm .gitignore; git add -Af");
    let snapshot = attempt.snapshot();
    assert_eq!([names(&snapshot.files), names(&snapshot.left_out)], [".gitignore", ""]);
}

#[test]
fn earlier_changes_stay_work_when_the_set_up_runs_again() {
    let home = Home::new("");
    let run = home.run();
    let set_up =
        "echo locked > lock; mkdir -p made; ln -s ../shared made/link; echo SET-UP >> .npmrc";
    let mut first = run.open("T1", 1);
    first.sh(set_up);
    first.child("echo more >> lock; touch a");
    first.close(Disposal::Hold);
    let mut second = run.open("T1", 2);
    assert!(second.contents.has_work);
    second.sh(set_up);
    assert_eq!(second.child("cat lock .npmrc"), "locked\nmore\nSET-UP");
    run.land(second);
    assert_eq!([home.files(), home.show("lock")], ["a lock shared", "locked\nmore"]);
}

#[test]
fn a_child_that_is_resumed_keeps_what_it_wrote_before() {
    let home = Home::new("");
    let mut attempt = home.run().attempt("T1", "touch a");
    attempt.child("touch b");
    assert_eq!(names(&attempt.snapshot().files), "a b");
}

#[test]
fn a_file_of_the_set_up_that_another_task_commits_is_no_obstacle() {
    let home = Home::new("");
    home.sh("echo users > local");
    let run = home.run_with(copying(&["local"]));
    let mut late = run.open("T1", 1);
    late.sh("touch lock");
    late.child("touch one");
    run.complete("T2", "echo two > lock");
    late.close(Disposal::Hold);
    let mut late = run.open("T1", 2);
    assert_eq!(late.child("cat lock"), "two");
    run.land(late);
    assert_eq!(home.files(), "lock one shared");
}

#[test]
fn links_are_copied_by_content_and_a_changed_copy_is_kept() {
    let home = Home::new("");
    home.sh("mkdir ../real; echo A > ../real/env; ln -s ~/real/env absolute; ln -s ../real/env relative; ln -s ../real dir");
    let run = home.run_with(copying(&["absolute", "relative", "dir"]));
    let mut first = run.attempt("T1", "echo B >> absolute; touch a");
    assert_eq!(first.sh("cat relative dir/env; git status --short"), "A\nA\n?? a");
    assert_eq!(names(&first.snapshot().left_out), "absolute");
    first.close(Disposal::Hold);
    let mut second = run.open("T1", 2);
    second.child("true");
    let closed = run.land(second);
    assert_eq!(home.sh_at(kept_path(&closed.kept), "cat absolute ~/real/env"), "A\nB\nA");
    assert_eq!(run.check("cat absolute"), "A");
    assert_eq!(home.files(), "a shared");
}

#[test]
fn a_copy_under_another_name_needs_approval() {
    let home = Home::new("");
    home.sh("echo TOKEN=12345 > .env");
    let mut attempt = home.run_with(copying(&[".env"])).attempt("T1", "cp .env .env.example");
    assert_eq!(findings(&attempt.snapshot()), "Secret: .env.example");
}

#[test]
fn a_stash_of_the_untracked_plan_and_copies_does_no_harm() {
    let home = Home::new("");
    home.sh("echo '- [ ] One' | tee plan.md other.md; echo A > local");
    let run = home.run_with(Settings { plan: Some("plan.md".into()), ..copying(&["local"]) });
    let from_other = |id| Task { plan: Some(home.path("app/other.md")), ..task(id, 1) };
    run.open_task(from_other("T1"), Start::Afresh);
    home.sh("git stash -qu");
    let mut attempt = run.open_task(from_other("T2"), Start::Afresh);
    attempt.child("cat local; sed -i 's/\\[ ]/[x]/' plan.md other.md; touch a");
    assert_eq!(run.land(attempt), Closed::default());
    assert_eq!(home.files(), "a shared");
}

#[test]
fn ticks_in_the_tracked_plan_are_no_change_and_other_edits_land() {
    let home = Home::new("printf -- '- [ ] One\\n- [ ] Two\\n- [ ] Three\\n' > plan.md");
    let run = home.run_with(Settings { plan: Some("plan.md".into()), ..settings() });
    let tick = |line: u32| format!("sed -i '{line}s/\\[ ]/[x]/' plan.md");
    assert_eq!(names(&run.attempt("T0", &tick(1)).snapshot().files), "");
    let first = run.attempt("T1", &format!("{}; touch a", tick(1)));
    let second = run.attempt("T2", &format!("{}; touch b", tick(2)));
    let third = run.attempt("T3", &format!("{}; echo '  A note' >> plan.md", tick(3)));
    run.land(first);
    run.land(second);
    assert_eq!(
        run.repository.unmerged(&home.x),
        Ok(Some(Unmerged { commits: 2, changes_plan: false }))
    );
    run.land(third);
    assert_eq!(home.show("plan.md"), "- [ ] One\n- [ ] Two\n- [ ] Three\n  A note");
    assert_eq!(
        run.repository.unmerged(&home.x),
        Ok(Some(Unmerged { commits: 3, changes_plan: true }))
    );
}
