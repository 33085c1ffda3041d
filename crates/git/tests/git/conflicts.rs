//! Work that goes on after a conflict.

use tasklane_git::*;

use crate::support::*;

fn describe(conflicts: &[Conflict]) -> String {
    let describe = |conflict: &Conflict| format!("{:?} {}", conflict.kind, conflict.path.display());
    conflicts.iter().map(describe).collect::<Vec<_>>().join(", ")
}

#[test]
fn markers_are_unresolved_until_they_are_gone_even_in_a_file_marked_no_diff() {
    let home = Home::new("echo 'shared -diff' > .gitattributes");
    let run = home.run();
    let mut second =
        run.conflict("echo one > shared; echo '>>>>>>> other-tasks' > about", "echo two > shared");
    assert!(second.contents.has_work);
    let tip = home.sh(&format!("git rev-parse {BRANCH}"));
    assert_eq!(
        second.contents.conflicts,
        [Conflict { path: "shared".into(), kind: ConflictKind::Marked, theirs: tip }]
    );
    assert_eq!(
        second.child("cat shared"),
        "<<<<<<< this-task\none\n=======\ntwo\n>>>>>>> other-tasks"
    );
    let snapshot = second.workspace.snapshot(&home.x, Some("Resolved shared")).unwrap();
    assert_eq!(describe(&snapshot.unresolved), "Marked shared");
    second.close(Disposal::Hold);

    run.complete("T3", "touch c");
    let mut third = run.open("T1", 3);
    assert_eq!(describe(&third.contents.conflicts), "Marked shared");
    third.child("sed -i '/^[<=>]/d' shared");
    run.land(third);
    assert_eq!([home.show("shared"), home.files()], ["one\ntwo", ".gitattributes about c shared"]);
}

#[test]
fn a_set_up_may_fail_on_markers_or_resolve_them() {
    let home = Home::new("touch lock");
    let run = home.run();
    let mut second = run.conflict("echo one | tee shared lock", "echo two | tee shared lock");
    second.sh("echo regenerated > lock");
    second.child("echo both > shared");
    run.land(second);
    assert_eq!([home.show("lock"), home.show("shared")], ["regenerated", "both"]);
}

#[test]
fn a_conflict_with_no_markers_is_resolved_by_a_change_or_by_its_exact_path() {
    let home = Home::new("seq 9 > ours; seq 20 29 > theirs");
    let run = home.run();
    let mut second = run.conflict(
        r"printf 'one\0' > logo.png; rm ours; echo 1 >> theirs",
        r"printf 'two\0' > logo.png; echo 2 >> ours; rm theirs",
    );
    let all = "Binary logo.png, DeletedByUs ours, DeletedByThem theirs";
    assert_eq!(describe(&second.contents.conflicts), all);
    second.child("true");
    let unresolved = |attempt: &mut Attempt, summary| {
        describe(&attempt.workspace.snapshot(&home.x, Some(summary)).unwrap().unresolved)
    };
    assert_eq!(unresolved(&mut second, "Yours is dark-logo.png"), all);
    second.child("rm ours");
    assert_eq!(unresolved(&mut second, "Kept logo.png."), "DeletedByThem theirs");
    second.close(Disposal::Hold);

    // The conflicts go with the branch, should the directory be lost.
    home.sh("rm -rf ../state");
    let run = home.run();
    let mut third = run.open("T1", 3);
    assert_eq!(describe(&third.contents.conflicts), "DeletedByThem theirs");
    third.child("echo 3 >> theirs");
    run.land(third);
    assert_eq!([home.files(), home.show("logo.png")], ["logo.png shared theirs", "one\0"]);
}

#[test]
fn a_file_and_a_directory_of_one_name_are_both_kept() {
    for (first, second, expected) in [
        ("echo one > name", "mkdir name; echo two > name/a", "name/a name~this-task shared"),
        ("mkdir name; echo one > name/a", "echo two > name", "name/a name~other-tasks shared"),
    ] {
        let home = Home::new("");
        let attempt = home.run().conflict(first, second);
        assert_eq!(attempt.sh("git ls-files | xargs"), expected);
        assert_eq!(attempt.contents.conflicts.len(), 1);
    }
}

#[test]
fn an_edit_follows_a_file_that_another_task_has_renamed() {
    let home = Home::new("seq 100 > old");
    let run = home.run();
    let late = run.attempt("T1", "echo 101 >> old");
    run.complete("T2", "mv old new");
    run.land(late);
    assert_eq!(run.check("ls; tail -1 new"), "new\nshared\n101");
}
