//! The built-in presets, on programs that only note how they were run.

use serde_json::{Value, json};

use crate::support::{Agent, Home, Ran};

/// Returns the arguments of `name`, a line each, and then OpenCode's configuration.
fn run(name: &str, options: &[&str], tools: &[&str]) -> (Home, Vec<String>) {
    let home = Home::serving();
    let events = [
        json!({ "type": "system", "subtype": "init" }),
        json!({ "type": "assistant", "message": { "content": [{ "type": "text", "text": "Looking." }, { "type": "tool_use", "name": "Bash", "input": { "command": "ls\npwd" } }] } }),
        json!({ "type": "result", "is_error": false, "result": "Looking." }),
    ];
    let printed = events.map(|event| format!("printf '%s\\n' '{event}'")).join("\n");
    let note = r#"printf '%s\n' "$@" "$(echo $OPENCODE_CONFIG_CONTENT)" > arguments"#;
    home.write(&format!("bin/{name}"), format!("#!/bin/sh -f\n{note}\ngrep -q 'How to report' $TASKLANE_BRIEF && tasklane done > /dev/null\n{printed}\necho Not JSON"));
    home.connect()
        .ok("task.add", json!({ "tasks": [{ "title": "Task", "allowed_tools": tools }] }));
    let script = format!(
        r#"chmod +x bin/*; PATH=$PWD/bin:$PATH exec tasklane run --agent {name} --check 'true && : "a, b"' "$@""#
    );
    Ran::of(home.program("sh").args(["-c", &script, "sh"]).args(options)).ok();
    let arguments = home.read("arguments").lines().map(String::from).collect();
    (home, arguments)
}

fn after(arguments: &[String], flag: &str) -> String {
    let values = arguments.iter().skip_while(|word| *word != flag).skip(1);
    values
        .take_while(|word| !word.starts_with("--") && !word.is_empty())
        .cloned()
        .collect::<Vec<_>>()
        .join(" | ")
}

fn assert_serves(home: &Home, program: &Value, arguments: &[Value]) {
    let mut command = home.program(program.as_str().unwrap());
    command.args(arguments.iter().map(|word| word.as_str().unwrap()));
    Agent::start_with(command).says("todo_list", json!({}), "1/1 completed");
}

#[test]
fn claude_is_granted_the_check_and_our_server_and_its_log_is_in_words() {
    let (home, arguments) = run("claude", &["--allow", "shell:git diff"], &[]);
    assert_eq!(after(&arguments, "--permission-mode"), "acceptEdits");
    assert_eq!(
        after(&arguments, "--allowedTools"),
        "mcp__tasklane | Bash(tasklane check *) | Bash(git diff *)"
    );
    let [servers, settings] = ["--mcp-config", "--settings"]
        .map(|flag| serde_json::from_str::<Value>(&after(&arguments, flag)).unwrap());
    let server = &servers["mcpServers"]["tasklane"];
    assert_serves(&home, &server["command"], server["args"].as_array().unwrap());
    home.shell(settings["hooks"]["Stop"][0]["hooks"][0]["command"].as_str().unwrap()).ok();
    assert!(
        home.ok("logs T1").starts_with("Looking.\n> Bash ls ⏎ pwd\nNot JSON\n$ true"),
        "{}",
        home.ok("logs T1")
    );

    let (_, narrowed) = run("claude", &["--allow", "all"], &["Read"]);
    assert_eq!(
        ["--permission-mode", "--allowedTools", "--tools"].map(|flag| after(&narrowed, flag)),
        ["dontAsk", "mcp__tasklane", "Read,Grep,Glob"]
    );
}

#[test]
fn codex_is_sandboxed_and_its_server_is_given_our_variables() {
    let (home, arguments) = run("codex", &[], &[]);
    let settings: Vec<&str> =
        arguments.iter().filter_map(|word| word.strip_prefix("--config=")).collect();
    let settings: Value = toml_edit::de::from_str(&settings.join("\n")).unwrap();
    let server = &settings["mcp_servers"]["tasklane"];
    assert_serves(&home, &server["command"], server["args"].as_array().unwrap());
    assert!(server["env_vars"].as_array().unwrap().contains(&json!("TASKLANE_RUN")));
    assert!(
        arguments.contains(&"--sandbox=workspace-write".into())
            && server["default_tools_approval_mode"] == "approve"
    );
    assert!(run("codex", &[], &["Read"]).1.contains(&"--sandbox=read-only".into()));
}

#[test]
fn opencode_without_acp_is_denied_every_command_before_it_is_allowed_the_check() {
    let (home, arguments) = run("opencode", &["--", "--standalone"], &[]);
    let (text, directory) = (arguments.last().unwrap(), home.path("").canonicalize().unwrap());
    let command = serde_json::from_str::<Value>(text).unwrap()["mcp"]["tasklane"]["command"].take();
    assert_serves(&home, &command[0], &command.as_array().unwrap()[1..]);
    assert!(
        text.contains(r#""bash": { "*": "deny", "tasklane check *": "allow""#)
            && directory == arguments[2],
        "{text}"
    );
}

#[test]
fn no_permission_system_is_turned_off_unless_the_user_asks() {
    for (name, off) in
        [("claude", "bypassPermissions"), ("codex", "--dangerously"), ("gemini", "yolo")]
    {
        let is_off = |options, tools| run(name, options, tools).1.concat().contains(off);
        assert!(is_off(&["--allow", "all"], &[]), "{name}");
        assert!(
            !is_off(&["--allow", "shell", "--allow", "web"], &[])
                && !is_off(&["--allow", "all"], &["Bash"]),
            "{name}"
        );
    }
}
