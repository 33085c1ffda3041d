//! `tasklane hook`, on the payloads that each host documents.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Agent, Home, wait_until};

const HOSTS: [&str; 4] = ["claude", "codex", "gemini", "cursor"];

/// One conversation in a host.
struct Window<'a> {
    home: &'a Home,
    host: &'a str,
    /// Added to each payload.
    more: Value,
    variables: Vec<(&'a str, String)>,
}

impl<'a> Window<'a> {
    fn new(home: &'a Home, host: &'a str, id: &str) -> Self {
        let more = match host {
            "cursor" => json!({
                "conversation_id": id, "generation_id": "g", "cursor_version": "2.4", "user_email": null,
                "workspace_roots": [home.path("project")], "transcript_path": null,
            }),
            _ => json!({ "session_id": id, "cwd": home.path("project"), "transcript_path": null }),
        };
        Self { home, host, more, variables: Vec::new() }
    }

    fn with(&self, name: &str, value: Value) -> Self {
        let mut more = self.more.clone();
        more[name] = value;
        Self { more, variables: self.variables.clone(), ..*self }
    }

    /// `events` has the name in Claude and Codex, in Gemini and in Cursor.
    fn hook(&self, events: [&str; 3], mut payload: Value) -> (String, Option<Value>) {
        let event =
            events[HOSTS.iter().position(|host| *host == self.host).unwrap().saturating_sub(1)];
        payload["hook_event_name"] = event.into();
        payload.as_object_mut().unwrap().extend(self.more.as_object().unwrap().clone());
        let out = run(self.home, &[self.host], &self.variables, payload.to_string().as_bytes());
        (event.into(), (!out.is_empty()).then(|| serde_json::from_str(&out).unwrap()))
    }

    /// The words that the model is given, which must come in just the shape that the host takes.
    fn context(&self, events: [&str; 3], payload: Value) -> String {
        let (event, Some(answer)) = self.hook(events, payload) else { return String::new() };
        let text = answer
            .pointer("/hookSpecificOutput/additionalContext")
            .unwrap_or(&answer["additional_context"]);
        let shape = match self.host {
            "cursor" => json!({ "additional_context": text }),
            _ => {
                json!({ "hookSpecificOutput": { "hookEventName": event, "additionalContext": text } })
            }
        };
        assert_eq!(answer, shape);
        text.as_str().unwrap().into()
    }

    fn start(&self, source: &str) -> String {
        self.context(["SessionStart", "SessionStart", "sessionStart"], json!({ "source": source }))
    }

    fn after_tool(&self, tool: &str, text: &str) -> String {
        let content = json!([{ "type": "text", "text": text }]);
        let (name, field, response) = match self.host {
            "claude" => (format!("mcp__tasklane__{tool}"), "tool_response", content),
            "codex" => {
                (format!("mcp__tasklane__{tool}"), "tool_response", json!({ "content": content }))
            }
            "gemini" => (
                format!("mcp_tasklane_{tool}"),
                "tool_response",
                json!({ "llmContent": [{ "text": text }], "returnDisplay": text }),
            ),
            _ => (
                format!("MCP:{tool}"),
                "tool_output",
                json!({ "content": content }).to_string().into(),
            ),
        };
        let payload =
            json!({ "tool_name": name, "tool_input": {}, field: response, "tool_use_id": "u1" });
        self.context(["PostToolUse", "AfterTool", "postToolUse"], payload)
    }

    fn claim(&self, agent: &mut Agent) {
        assert_eq!(self.after_tool("todo_claim", &agent.ok("todo_claim", json!({}))), "");
    }

    fn stop(&self) -> String {
        let stop = if self.more.get("agent_id").is_some() { "SubagentStop" } else { "Stop" };
        let payload = match self.host {
            "cursor" => json!({ "status": "completed", "loop_count": 0 }),
            _ => json!({ "stop_hook_active": false, "last_assistant_message": "Done." }),
        };
        let (_, Some(answer)) = self.hook([stop, "AfterAgent", "stop"], payload) else {
            return String::new();
        };
        let text = answer.get("reason").unwrap_or(&answer["followup_message"]);
        let shape = match self.host {
            "cursor" => json!({ "followup_message": text }),
            _ => json!({ "decision": "block", "reason": text }),
        };
        assert_eq!(answer, shape);
        text.as_str().unwrap().into()
    }

    fn end(&self) {
        assert_eq!(
            self.hook(["SessionEnd", "SessionEnd", "sessionEnd"], json!({ "reason": "other" })).1,
            None
        );
    }
}

fn run(home: &Home, arguments: &[&str], variables: &[(&str, String)], input: &[u8]) -> String {
    let mut command = home.command(&[&["hook"], arguments].concat());
    command.envs(variables.iter().cloned()).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut hook = command.stderr(Stdio::null()).spawn().unwrap();
    _ = hook.stdin.take().unwrap().write_all(input);
    let output = hook.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(0));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn each_host_gets_the_digest_steering_a_follow_up_and_one_reminder() {
    for host in HOSTS {
        let home = Home::serving();
        let (mut agent, window) = (Agent::start(&home, &[]), Window::new(&home, host, "one"));
        assert_eq!(window.start("startup"), "");
        home.ok("add Parse");
        assert!(window.start("resume").contains("Ready (1):\n- T1: Parse"));
        window.claim(&mut agent);
        assert!(window.start("compact").ends_with("Yours, still to finish: T1."));

        home.shell("tasklane steer T1 'Use tabs'; tasklane follow-up T1 'Then tidy'").ok();
        let after_edit = || window.after_tool("edit", "ok");
        assert_eq!(
            [(); 2].map(|()| after_edit()),
            ["Steering for T1 from ada/script: Use tabs", ""]
        );
        let [follow_up, reminder, silence] = [(); 3].map(|()| window.stop());
        assert_eq!([follow_up, silence], ["Follow-up for T1 from ada/script: Then tidy", ""]);
        assert!(reminder.starts_with("You still hold T1."), "{reminder}");

        window.end();
        assert_eq!(home.connect().task("T1")["previous_attempts"][0]["outcome"], "released");
    }
}

#[test]
fn conversations_and_subagents_that_share_a_server_hear_only_of_their_own_claims() {
    let home = Home::serving();
    home.connect().add(&["a", "b", "c", "d"]);
    let mut agent = Agent::start(&home, &[]);
    let (first, second) =
        (Window::new(&home, "codex", "first"), Window::new(&home, "codex", "second"));
    let (subagent, stranger) =
        (first.with("agent_id", json!("sub")), Window::new(&home, "codex", "stranger"));
    for window in [&first, &second, &subagent] {
        window.claim(&mut agent);
    }
    // No hook sees this one.
    agent.ok("todo_claim", json!({}));
    home.shell("for id in T1 T2 T3 T4; do tasklane steer $id $id; done").ok();
    assert!(!agent.ok("todo_list", json!({})).contains("Steering"));
    let heard =
        [&stranger, &subagent, &second, &first].map(|window| window.after_tool("edit", "ok"));
    assert_eq!(
        heard.map(|text| text.rsplit(' ').next().unwrap().to_owned()),
        ["", "T3", "T2", "T1"]
    );

    assert_eq!([stranger.stop(), first.with("background_tasks", json!([{}])).stop()], ["", ""]);
    assert!(subagent.stop().contains("hold T3.") && subagent.stop().is_empty());
    assert!(first.stop().contains("hold T1, T3."));
    first.end();
    assert_eq!(home.json("list")["counts"]["in_progress"], 2);
}

#[test]
fn a_model_is_told_when_its_task_is_taken_away() {
    let home = Home::serving();
    home.ok("add Task");
    let (mut agent, window) = (Agent::start(&home, &[]), Window::new(&home, "claude", "one"));
    window.claim(&mut agent);
    home.ok("hold T1 --force -m 'Wrong approach'");
    assert_eq!(window.stop(), "");
    let told = window.after_tool("edit", "ok");
    assert!(told.starts_with("T1 is no longer yours") && told.contains("Wrong approach"), "{told}");
}

#[test]
fn an_agent_that_was_started_for_a_task_is_reminded_though_it_called_no_tool() {
    let home = Home::serving();
    home.ok("add Task -d 'In full'");
    let run = home.json("claim")["run"].as_str().unwrap().to_owned();
    let variables = vec![("TASKLANE_TASK", "T1".into()), ("TASKLANE_RUN", run)];
    let window = Window { variables: variables.clone(), ..Window::new(&home, "claude", "one") };
    assert_eq!(window.start("startup"), "");
    let mut command = home.command(&["mcp"]);
    command.envs(variables);
    let _agent = Agent::start_with(command);
    assert!(window.start("compact").contains("Description: In full"));
    home.ok("steer T1 Hurry");
    assert!(
        window.after_tool("edit", "ok").ends_with("Hurry") && window.stop().contains("hold T1")
    );
}

#[test]
fn cursors_list_is_its_workspaces_and_it_hears_nothing_twice_or_after_an_abort() {
    let home = Home::serving();
    home.shell("mkdir project; cd project; TASKLANE_LIST= tasklane add 'In the project'").ok();
    let window = Window {
        variables: vec![("TASKLANE_LIST", String::new())],
        ..Window::new(&home, "cursor", "one")
    };
    assert!(window.start("").contains("In the project"));
    assert_eq!(
        Window { host: "claude", ..window.with("session_id", json!("one")) }.start("startup"),
        ""
    );

    let mut command = home.command(&["mcp", "--project", "project"]);
    command.env_remove("TASKLANE_LIST");
    let mut agent = Agent::start_with(command);
    window.claim(&mut agent);
    assert_eq!(window.with("status", json!("aborted")).stop(), "");
    assert!(window.stop().contains("hold T1"));
}

#[test]
fn a_hook_never_breaks_its_host() {
    let home = Home::new();
    let window = Window::new(&home, "claude", "one");
    assert_eq!((window.start("startup"), home.daemon_pid()), (String::new(), None));
    for input in
        [&b""[..], b"{", b"[]", b"\xff", br#"{"hook_event_name":"Unheard","session_id":"s"}"#]
    {
        assert_eq!(run(&home, &["claude"], &[], input), "");
    }
    for arguments in [&[][..], &["vim"], &["claude", "--new-flag"], &["claude", "--remote", "far"]]
    {
        assert_eq!(run(&home, arguments, &[("TASKLANE_LIST", String::new())], b"{}"), "");
    }
    assert_eq!(window.after_tool("todo_claim", "(ticket ../tasklane.sock-1)"), "");

    home.ok("add Task");
    let mut agent = Agent::start(&home, &[]);
    window.claim(&mut agent);
    drop(agent);
    wait_until("the task is free", || home.connect().task("T1")["ready"] == true);
    assert_eq!([window.after_tool("edit", "ok"), window.stop()], ["", ""]);
    home.ok("stop");
    home.write("state/tasklane.redb", "not a database");
    assert_eq!(window.start("resume"), "");
}
