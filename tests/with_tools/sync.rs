//! What is synced, and a sync that fails, by way of strace.

use serde_json::json;

use crate::support::Home;

#[test]
fn a_failed_sync_is_an_error_and_a_repeat_settles_it_once() {
    let mut home = Home::new();
    let mut traced = home.program("strace");
    // Calls are counted by thread, and only the writer makes this many.
    traced.args([
        "-f",
        "-o",
        "/dev/null",
        "-e",
        "trace=fdatasync",
        "-e",
        "inject=fdatasync:error=EIO:when=40",
    ]);
    traced.args(["tasklane", "serve"]);
    home.start_with(traced);
    let (daemon, mut client) = (home.daemon_pid(), home.connect());
    let mut refusals = Vec::new();
    for key in 0..60 {
        let add = json!({ "key": key.to_string(), "tasks": [{ "title": "Task" }] });
        while let Some(kind) = client.refused("task.add", add.clone()).as_str() {
            refusals.push(kind.to_owned());
        }
    }
    assert_eq!(
        (refusals.first().map(String::as_str), home.daemon_pid()),
        (Some("storage"), daemon)
    );
    assert_eq!(home.counts("test"), json!({ "pending": 60 }));
}

#[test]
fn a_commits_objects_are_synced_before_the_branch_that_has_it() {
    let home = Home::new();
    home.shell(
        "git init -q -b main project; cd project; tasklane add Task
        git -c user.name=Test -c user.email=test@example.com commit -q --allow-empty -m Start
        strace -f -y -e trace=fsync,fdatasync -o ~/synced tasklane run --worktree -- sh -c 'echo Work > file'",
    )
    .ok();
    let synced = home.read("synced");
    let (before, _) =
        synced.rsplit_once("refs/heads/tasklane/test>").expect("the branch is synced");
    let objects =
        home.shell("git -C project rev-parse tasklane/test tasklane/test: tasklane/test:file");
    for id in objects.ok().lines() {
        let (directory, name) = id.split_at(2);
        for path in [format!("{directory}/{name}"), directory.into()] {
            assert!(before.contains(&format!("project/.git/objects/{path}>")), "{path}:\n{synced}");
        }
    }
}
