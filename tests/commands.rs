//! The words and exit codes of the command line.

use serde_json::{Value, json};

use crate::support::{Home, Ran};

#[test]
fn list_is_aligned_plain_and_ends_with_what_to_do() {
    let home = Home::serving();
    home.run("list").ends(0, "tasklane add TITLE");
    let script = "
        tasklane add 設計する --phase Plan --needs-approval
        tasklane add Build --phase Make --after T1
        tasklane add Parser --parent T2 --id parse";
    home.shell(script).ok();
    let expected = "\
Plan
T1     ? to approve  設計する

Make
T2     · waiting     Build     after T1, parse
parse  · waiting       Parser  after T1

0 of 3 completed, 2 waiting, 1 to approve (test, revision 3)
Nothing can proceed until a person acts:
  T1 is awaiting approval
    $ tasklane approve T1
";
    assert_eq!(home.ok("list"), expected);
    home.run("why parse")
        .ends(0, "waits for T1\n  T1 is awaiting approval\n    $ tasklane approve T1\n");
}

#[test]
fn exit_codes_tell_a_script_what_happened() {
    let home = Home::serving();
    home.ok("add Only");
    let run = home.json("claim --agent first")["run"].as_str().unwrap().to_owned();
    home.run("claim").ends(6, "claim --wait");
    home.run("claim --timeout 1ms --json").ends(6, r#""outcome":"busy""#);
    home.run("done T1").ends(1, "passes the `--run`");
    home.run("done").ends(2, "no task is named");
    home.run("done T1 --no-such-option").ends(2, "Usage");
    home.run(&format!("hold T1 --run {run} -m Stuck")).ends(0, "tasklane reopen T1");
    home.run(&format!("done T1 --run {run}")).ends(4, "claim again");
    home.run("claim --wait").ends(7, "T1 is on hold: Stuck");
    home.run("done T1 --force").ends(0, "No task is open");
    home.run("claim --wait").ends(3, "No task is open");

    let error: Value = serde_json::from_str(&home.run("show T9 --json").out).unwrap();
    assert_eq!([&error["message"], &error["data"]["kind"]], ["there is no task `T9`", "not_found"]);
    home.write("file", "");
    Ran::of(home.command(&["list"]).env("TASKLANE_HOME", home.path("file/under")))
        .ends(5, "file/under");
}

#[test]
fn a_script_works_through_variables_and_its_claim_ends_with_it() {
    let home = Home::serving();
    let script = r#"
        tasklane add First; tasklane add Second --after First
        export TASKLANE_TASK=T1 TASKLANE_RUN=$(tasklane claim --pid $$ | sed -n 's/^Run *//p')
        tasklane edit --notes Going; tasklane edit T2 --priority 1; tasklane heartbeat -m Half
        tasklane done -m Result
        tasklane claim --pid $$"#;
    home.shell(script).ends(0, "Results       T1: Result");
    home.run("claim --wait").ends(0, "1 (ada/script) interrupted: its process exited");
}

#[test]
fn what_destroys_needs_yes() {
    let home = Home::serving();
    home.shell("tasklane add One; tasklane add Two").ok();
    for (command, left) in [("remove One", json!(1)), ("clear", json!(0)), ("delete", Value::Null)]
    {
        let revision = home.json("list")["revision"].take();
        home.run(command).ends(1, "--yes");
        assert_eq!(home.json("list")["revision"], revision);
        home.ok(&format!("{command} --yes"));
        assert_eq!(home.json("lists")["lists"][0]["counts"]["pending"], left);
    }
}

#[test]
fn users_text_cannot_drive_a_terminal() {
    let home = Home::serving();
    let text = "x\u{1b}]0;title\u{7}\u{1b}[2J\u{9b}2J\ry";
    let mut client = home.connect();
    client.ok("list.configure", json!({ "goal": text }));
    client.ok(
        "task.add",
        json!({ "tasks": [{ "title": text, "description": text, "metadata": { text: text } }] }),
    );
    client.ok("message.send", json!({ "task": "T1", "text": text }));
    for command in [
        "list",
        "show T1",
        "queue",
        "claim",
        "hold T1 --force -m \u{1b}[2J",
        "why T1",
        "log",
        "digest",
        "lists",
        "configure",
        "show \u{1b}[2J",
    ] {
        let ran = Ran::of(
            home.command(&command.split(' ').collect::<Vec<_>>()).env("CLICOLOR_FORCE", "1"),
        );
        let output = ran.out + &ran.err;
        let is_style = |escape: &str| {
            escape
                .trim_start_matches(|c: char| c == '[' || c == ';' || c.is_ascii_digit())
                .starts_with('m')
        };
        assert!(
            output.split('\u{1b}').skip(1).all(is_style)
                && !output.contains(['\u{7}', '\u{9b}', '\r']),
            "{command}: {output:?}"
        );
    }
}

#[test]
fn a_message_that_a_command_has_printed_is_off_the_queue() {
    let home = Home::serving();
    home.shell("tasklane add Task; tasklane steer T1 Now; tasklane follow-up --agent w Later").ok();
    home.run("claim --agent w").ends(0, "Steer from ada/script: Now");
    assert_eq!(home.ok("queue"), "2  follow up  for w  Later\n");
    assert_eq!(home.ok("inbox --as w"), "");
    assert_eq!(home.ok("inbox --as w --turn-ended"), "Follow-up from ada/script: Later\n");
    home.run("queue").ends(0, "No message");
}

#[test]
fn a_suggested_command_names_the_list_that_an_option_chose() {
    let home = Home::serving();
    home.shell(
        "tasklane add Gate --needs-approval --list 'my list'; tasklane add Gate --needs-approval",
    )
    .ok();
    home.run("claim --list 'my list'").ends(7, "$ tasklane approve T1 --list 'my list'\n");
    home.run("claim T1 --list 'my list'").ends(1, "`tasklane approve T1 --list 'my list'`");
    home.run("show T1 --list typo").ends(1, "`tasklane lists`");
    home.run("claim").ends(7, "$ tasklane approve T1\n");
}

#[test]
fn json_is_refused_where_the_output_is_a_document() {
    let home = Home::serving();
    home.ok("add Task");
    for command in
        ["guide", "manual", "completions bash", "logs T1", "graph", "export --format dot"]
    {
        home.run(&format!("{command} --json")).ends(2, r#""kind":"invalid""#);
    }
}
