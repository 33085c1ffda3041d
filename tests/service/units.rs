//! `tasklane service`, with a stand-in for `systemctl`.

use serde_json::json;

use crate::support::{Home, Ran};

const SYSTEMCTL: &str = r#"#!/bin/sh
echo "$*" >> "$HOME/calls"
cd "$HOME/.config/systemd/user" 2>/dev/null || exit 0
case $2 in
    enable) mkdir -p sockets.target.wants; ln -sf ../tasklane.socket sockets.target.wants ;;
    show) printf 'ActiveState=active\nUnitFileState=enabled\n' ;;
esac
"#;

fn service(home: &Home, systemctl: &str, action: &str) -> Ran {
    home.write("systemctl.txt", systemctl);
    home.shell(&format!(
        "install -D systemctl.txt bin/systemctl; PATH=$PWD/bin:$PATH tasklane service {action}"
    ))
}

#[test]
fn with_units_installed_no_command_starts_a_daemon() {
    let home = Home::new();
    let run = home.shell("tasklane add Task >/dev/null; tasklane claim --json --lease 1h").ok();
    let run = serde_json::from_str::<serde_json::Value>(&run).unwrap()["run"].take();
    service(&home, SYSTEMCTL, "status").ends(0, "not installed");

    service(&home, SYSTEMCTL, "install").ends(0, "loginctl enable-linger");
    assert!(home.read("calls").ends_with("--user restart tasklane.socket tasklane.service\n"));
    let start = format!("ExecStart=\"{}\" serve", env!("CARGO_BIN_EXE_tasklane"));
    assert!(home.read(".config/systemd/user/tasklane.service").contains(&start));
    service(&home, SYSTEMCTL, "status").ends(0, "tasklane.socket: active, enabled");
    home.run("list").ends(5, "systemd's to start");
    assert_eq!(home.daemon_pid(), None);

    service(&home, SYSTEMCTL, "uninstall").ends(0, "Removed");
    assert_eq!(home.shell("find .config -name 'tasklane*'").ok(), "");
    home.connect().ok("task.complete", json!({ "task": "T1", "run": run }));
}

#[test]
fn with_no_manager_nothing_is_written_or_stopped() {
    let home = Home::serving();
    service(&home, "#!/bin/sh\necho 'Failed to connect to bus' >&2; exit 1", "install")
        .ends(1, "to bus");
    assert!(!home.path(".config").exists() && home.daemon_pid().is_some());
}
