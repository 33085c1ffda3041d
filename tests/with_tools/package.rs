//! The `.deb` that `.ci/package` builds.

use crate::file;
use crate::shared::as_user;
use crate::support::Home;

#[test]
fn the_package_runs_a_plan_for_an_ordinary_user() {
    let (home, binary) = (Home::new(), env!("CARGO_BIN_EXE_tasklane"));
    home.shell(&format!(
        "dpkg-deb --extract \"$({} {binary} .)\" root; chmod 755 .",
        file(".ci/package")
    ))
    .ok();
    let script = "
        export PATH=$PWD/root/usr/bin:/usr/bin:/bin
        plan=$PWD/root/usr/share/doc/tasklane/docs/example-plan.md
        trap 'tasklane stop' EXIT
        mkdir $HOME; cd; cp $plan .; tasklane run --plan example-plan.md -j 4 -- true";
    as_user(&home, 61001, "nogroup", script).ends(0, "completed");

    home.shell("man -M root/usr/share/man tasklane-run").ends(0, "--worktree");
    let complete = "
        . root/usr/share/bash-completion/completions/tasklane
        COMP_WORDS=(tasklane doct) COMP_CWORD=1; _tasklane tasklane doct tasklane; echo $COMPREPLY";
    home.write("complete", complete);
    assert_eq!(home.shell("bash complete").ok(), "doctor\n");
    assert_eq!(home.shell("ls root/usr/lib/systemd/*/tasklane* | wc -l").ok(), "5\n");
}
