//! Kinds of repository.

use crate::support::*;

/// A clone of a repository with two commits and a directory `far`.
fn clone(options: &str) -> Home {
    let home = Home::new("mkdir far; echo old > far/a");
    home.sh(&format!(
        r#"echo new > far/a; git commit -qam New; git config uploadpack.allowFilter true
        cd ..; mv app origin; git clone -q {options} "file://$(echo $PWD | sed 's/ /%20/')/origin" app"#
    ));
    home
}

#[test]
fn a_shallow_clone_works() {
    live_a_whole_life(&clone("--depth 1"), "app");
}

#[test]
fn a_sparse_and_partial_clone_gives_the_child_the_whole_tree() {
    let home = clone("--filter=blob:none --sparse");
    home.sh("git sparse-checkout init --cone --sparse-index");
    let mut attempt = home.run().open("T0", 1);
    assert_eq!(attempt.child("cat far/a; git show HEAD~:far/a"), "new\nold");
    assert_eq!(names(&attempt.snapshot().checkout_changes), "");
    attempt.close(tasklane_git::Disposal::Landed);
    live_a_whole_life(&home, "app");
    assert_eq!(home.sh("test ! -e far; git show HEAD:far/a"), "new");
}

#[test]
fn sha_256_works() {
    let home = Home::empty();
    home.sh(
        "git init -q --object-format=sha256; echo start > shared; git add -A; git commit -qm Start",
    );
    live_a_whole_life(&home, "app");
}

#[test]
fn a_linked_worktree_of_a_bare_repository_works() {
    let home = clone("--bare");
    home.sh("git worktree add -q -b feature ../linked");
    live_a_whole_life(&home, "linked");
}

#[test]
fn a_monorepos_subdirectory_works() {
    let home = Home::new("mkdir -p web; echo start > web/shared; touch web/check.sh check.sh");
    live_a_whole_life(&home, "app/web");
    home.sh("echo A > web/local");
    let mut settings = settings();
    settings.copy = vec!["local".into()];
    settings.check = Some("sh check.sh".into());
    let mut attempt = home
        .try_run("app/web", settings)
        .unwrap()
        .attempt("T3", "cat local | tee check.sh ../check.sh");
    assert_eq!(attempt.contents.place.directory, attempt.top().join("web"));
    assert_eq!(findings(&attempt.snapshot()), "ChangedCheckScript: web/check.sh");
}

#[test]
fn the_users_settings_for_their_own_index_hide_no_change() {
    let home = Home::new("");
    home.sh("for key in core.splitIndex core.untrackedCache; do git config --global $key true; done
        git config diff.renames copies; git config merge.conflictStyle diff3; git config color.ui always");
    live_a_whole_life(&home, "app");
    home.sh("git config core.ignoreStat true; git config core.autocrlf true");
    home.run().complete("T3", r"printf 'more\r\n' >> shared");
    assert_eq!(home.show("shared"), "both\nmore");
}
