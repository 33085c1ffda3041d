use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Home, Ran, signal, wait_until};

const OWN: &str = "state/config.toml";
const SYSTEM: &str = "etc/tasklane/config.toml";

#[test]
fn the_example_has_every_key_with_its_default() {
    let home = Home::new();
    let defaults = home.json("config");
    home.write(OWN, include_str!("../../config/config.toml"));
    let example = home.json("config");
    let (defaults, example) = (defaults.as_object().unwrap(), example.as_object().unwrap());
    assert_eq!(defaults.len(), example.len());
    for (key, setting) in example.iter().filter(|(key, _)| key.contains('.')) {
        assert_eq!(setting, &json!({ "value": defaults[key]["value"], "source": home.path(OWN) }));
    }
}

#[test]
fn flags_override_variables_which_override_the_files() {
    let home = Home::new();
    let shown = |variables: &[(&str, &str)], flags: &[&str]| {
        let mut command = home.command(&[flags, &["--json", "config"]].concat());
        let config: Value =
            serde_json::from_str(&Ran::of(command.envs(variables.iter().copied())).ok()).unwrap();
        ["value", "source"].map(|part| config["remote.link_timeout"][part].clone())
    };
    assert_eq!(shown(&[], &[]), ["20s", "default"]);
    for (file, time) in [(SYSTEM, "21s"), (OWN, "22s")] {
        home.write(file, format!("[remote]\nlink_timeout = '{time}'"));
        assert_eq!(shown(&[], &[]), [time, home.path(file).to_str().unwrap()]);
    }
    let variable = [("TASKLANE_LINK_TIMEOUT", "23s")];
    assert_eq!(shown(&variable, &[]), ["23s", "TASKLANE_LINK_TIMEOUT"]);
    assert_eq!(shown(&variable, &["--link-timeout", "24s"]), ["24s", "--link-timeout"]);
}

#[test]
fn a_mistake_is_named_by_its_line() {
    let home = Home::new();
    for (mistake, words) in [
        ("idel = '1h'", "idel"),
        ("idle = 'soon'", "soon"),
        ("idle = 8", "string"),
        ("idle = '1h", "'"),
    ] {
        home.write(OWN, format!("\u{feff}# Mine\r\n[daemon]\r\n{mistake}\r\n"));
        let Ran { code, err, .. } = home.run("list");
        let is_named = ["config.toml", "line 3", words].iter().all(|part| err.contains(part));
        assert!(code != 0 && is_named, "{err}");
        home.run("doctor").ends(1, "line 3");
    }
}

#[test]
fn a_bad_reload_changes_nothing_and_stop_still_works() {
    let home = Home::new();
    home.ok("add Task");
    home.write(OWN, "daemon.idle = 'soon'");
    signal(home.daemon_pid().unwrap(), Signal::HUP);
    wait_until("it refuses", || home.read("state/daemon.log").contains("stays as it was"));
    assert_eq!(home.connect().task("T1")["title"], "Task");
    home.run("stop").ends(0, "Stopped");
}

#[test]
fn nothing_in_a_repository_is_read() {
    let home = Home::serving();
    for name in
        ["config.toml", "tasklane.toml", ".tasklane/config.toml", ".config/tasklane/config.toml"]
    {
        home.write(&format!("clone/{name}"), "run.notify = 'touch planted'");
    }
    home.shell("cd clone; git init -q; tasklane add Task; tasklane run -- true; test ! -e planted")
        .ok();
}
