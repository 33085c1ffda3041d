//! Several users, on one daemon or on none.

use serde_json::json;

use crate::support::{Home, Ran};

const GROUP: &str = "users";
const MEMBERS: [u32; 2] = [61001, 61002];

/// Runs a script with the test's `/etc` and its copy of the binary, and no other variable.
pub fn as_user(home: &Home, uid: u32, group: &str, script: &str) -> Ran {
    let sudo = if rustix::process::geteuid().is_root() { "" } else { "sudo -n" };
    let script = shlex::try_quote(script).unwrap();
    home.shell(&format!(
        "mkdir -p -m 1777 homes; {sudo} setpriv --reuid {uid} --regid {group} --clear-groups \
         env -i HOME=$PWD/homes/{uid} PATH=$PWD:/usr/bin:/bin TASKLANE_ETC=$PWD/etc sh -ec {script}"
    ))
}

fn open_home() -> Home {
    let home = Home::new();
    home.shell(&format!("chmod 755 .; cp {} .", env!("CARGO_BIN_EXE_tasklane"))).ok();
    home
}

fn shared_daemon() -> Home {
    let mut home = open_home();
    let socket = home.socket().display().to_string();
    home.write(
        "etc/tasklane/config.toml",
        format!("[shared]\nsocket = '{socket}'\ngroup = '{}'", own_group(&home)),
    );
    home.shell("mkdir -m 755 state").ok();
    home.start("1h");
    home
}

/// The daemon can give its socket only to a group that it is in.
fn own_group(home: &Home) -> String {
    home.shell("id -gn").ok().trim().into()
}

#[test]
fn a_list_is_its_makers_until_they_share_it() {
    let home = shared_daemon();
    let (group, [maker, other]) = (own_group(&home), MEMBERS);
    let run = |uid, arguments: &str| as_user(&home, uid, &group, &format!("tasklane {arguments}"));
    let theirs = format!("--list '~{maker}/plan'");
    assert_eq!(run(maker, "--list plan add Secret").ok(), "T1\n");
    assert_eq!(run(other, "--list plan add Mine").ok(), "T1\n");
    for refused in ["list", "add Planted", "claim", "log", "watch", "fork copy", "share"] {
        run(other, &format!("{theirs} {refused}")).ends(1, "shared with you");
    }
    assert!(!run(other, "lists").ok().contains(&maker.to_string()));

    run(maker, "--list plan share").ends(0, &format!("~{maker}/plan"));
    run(other, &format!("{theirs} run -- true")).ends(0, "1 of 1");
    run(other, &format!("{theirs} delete --yes")).ends(1, "only the owner");
    run(maker, "--list plan share --undo").ok();
    run(other, &format!("{theirs} add Late")).ends(1, "shared with you");

    run(other, "stop").ends(1, "only root");
    run(other, "backup /tmp/never --yes").ends(1, "only root");
    run(other, "doctor").ends(0, "the daemon answers");
    assert_eq!(home.counts(&format!("~{maker}/plan")), json!({ "completed": 1 }));
}

#[test]
fn a_stranger_is_refused_whatever_the_sockets_mode() {
    let mut private = open_home();
    private.start("1h");
    for home in [private, shared_daemon()] {
        let list = format!("TASKLANE_SOCKET={} tasklane --list plan list", home.socket().display());
        as_user(&home, 61003, GROUP, &list).ends(5, "Permission denied");
        home.shell("chmod 755 state; chmod 666 state/tasklane.sock").ok();
        let refusal = as_user(&home, 61003, GROUP, &list);
        assert!(refusal.code != 0 && refusal.err.contains("user"), "{}", refusal.err);
    }
}

#[test]
fn a_socket_that_another_user_planted_is_refused() {
    let home = open_home();
    home.shell("mkdir -m 1777 open").ok();
    let theirs = "export TASKLANE_HOME=$PWD/open/theirs TASKLANE_SOCKET=$PWD/open/socket";
    let planted = as_user(
        &home,
        61001,
        GROUP,
        &format!("{theirs}; tasklane add Bait; chmod 666 open/socket"),
    );
    let ran = home.shell("TASKLANE_SOCKET=$PWD/open/socket tasklane claim");
    as_user(&home, 61001, GROUP, &format!("{theirs}; tasklane stop; rm -r open/theirs")).ok();
    planted.ok();
    ran.ends(5, "served by another user");
}
