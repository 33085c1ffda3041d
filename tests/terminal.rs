//! A person at a terminal.

use std::fs::File;
use std::io::{Read, Write};

use rustix::pty::{OpenptFlags, grantpt, ioctl_tiocgptpeer, openpt, unlockpt};

use crate::support::Home;

/// Runs a command on a pseudo-terminal, at which `typed` has been typed. Returns the screen.
fn at_terminal(home: &Home, arguments: &str, typed: &str) -> String {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let mut keyboard = File::from(openpt(flags).unwrap());
    grantpt(&keyboard).and_then(|()| unlockpt(&keyboard)).unwrap();
    let terminal = || ioctl_tiocgptpeer(&keyboard, flags).unwrap();
    let mut command = home.command(&arguments.split(' ').collect::<Vec<_>>());
    let mut child = command
        .env("TERM", "xterm")
        .stdin(terminal())
        .stdout(terminal())
        .stderr(terminal())
        .spawn()
        .unwrap();
    drop(command);
    keyboard.write_all(typed.as_bytes()).unwrap();
    let mut screen = Vec::new();
    // It ends with an error, when the other side closes.
    _ = keyboard.read_to_end(&mut screen);
    child.wait().unwrap();
    String::from_utf8(screen).unwrap()
}

#[test]
fn a_persons_claim_never_expires_and_needs_no_run_typed_back() {
    let home = Home::serving();
    home.ok("add Task");
    assert!(at_terminal(&home, "claim", "").contains("\u{1b}[36m● in progress"));
    assert_eq!(home.json("show T1")["runs"][0]["signals"]["lease_ms"], 0);
    home.run("done T1").ends(1, "in progress with ada");
    assert!(at_terminal(&home, "done", "").contains("Completed T1"));
}

#[test]
fn removing_asks_first() {
    let home = Home::serving();
    home.ok("add Task");
    assert!(at_terminal(&home, "remove T1", "\n").contains("Nothing was changed"));
    assert!(at_terminal(&home, "remove T1", "y\n").contains("Removed T1"));
}
