//! Presets, and what users can do to them.

use serde_json::{Value, json};
use tasklane_agents::{Channel, Event, Grant, Input, Outcome, Reports, Session, Stream};

use crate::support::{Run, agent, log};

fn session() -> Session {
    serde_json::from_value(json!({ "id": "s1" })).unwrap()
}

#[test]
fn a_resumed_agent_keeps_its_whole_command_line() {
    for (name, ending) in
        [("claude", "--resume=s1"), ("codex", "resume s1 -"), ("pi", "--session s1")]
    {
        let agent = agent(name, "", &["--model", "m"]);
        let first = Run::begin(&agent, None).command_line();
        assert!(first.contains(" --model m "), "{first}");
        let resumed = Run::begin(&agent, Some(&session())).command_line();
        assert_eq!(resumed, format!("{} {ending}", first.trim_end_matches(" -")));
    }
}

#[test]
fn an_agent_that_keeps_no_session_is_not_resumed() {
    assert!(agent("codex", "", &[]).can_resume());
    assert!(!agent("codex", "", &["--ephemeral"]).can_resume());
    assert!(!agent("pi", "agents.pi.args = ['--no-session']", &[]).can_resume());
}

#[test]
fn claude_is_given_no_rule_that_it_could_not_parse() {
    let allowed = ["shell:odd (one".parse().unwrap()];
    let grant = Grant::new(Some("(cd x && npm test) && python3 -c 'print(1, 2)'"), &allowed);
    let run = Run::with_grant(&agent("claude", "", &[]), None, &grant);
    let rules = " mcp__tasklane Bash(tasklane check *) Bash(npm test *) --input-format";
    assert!(run.command_line().contains(rules), "{}", run.command_line());
}

#[test]
fn codex_is_asked_for_json_once() {
    let run = Run::begin(&agent("codex", "agents.codex.args = ['--json']", &[]), None);
    assert_eq!(run.command_line().matches("--json").count(), 1);
}

#[test]
fn a_command_of_the_users_is_run_as_it_is_written() {
    let cases = [
        ("claude", Channel::Mcp),
        ("codex", Channel::Mcp),
        ("gemini", Channel::Cli),
        ("opencode", Channel::Mcp),
        ("pi", Channel::Mcp),
        ("mine", Channel::Cli),
    ];
    for (name, channel) in cases {
        let config = format!("agents.{name}.command = ['own', '{{{{ brief }}}}']");
        let agent = agent(name, &config, &["-x"]);
        assert_eq!(agent.channel(), channel, "{name}");
        assert_eq!(agent.reports(), Reports::default(), "{name}");
        assert!(!agent.can_resume(), "{name}");
        let mut run = Run::begin(&agent, None);
        assert_eq!(run.command_line(), "own /state/brief.md -x");
        assert_eq!(run.launch.input, Input::Prompt);
        run.feed(Stream::Output, b"\x1b[1mWords\x1b[0m\n{\"a\":1}\nunfinished");
        let (events, end) = run.finish(true);
        assert_eq!(log(&events), "Words\n{\"a\":1}\nunfinished\n", "{name}");
        assert_eq!(end.outcome, Outcome::Finished);
    }
}

#[test]
fn the_json_of_a_replaced_command_is_still_understood() {
    let mut run = Run::begin(&agent("claude", "agents.claude.command = ['wrapper']", &[]), None);
    let content =
        json!([{ "type": "tool_use", "id": "1", "name": "Bash", "input": { "command": "ls" } }]);
    run.print(json!({ "type": "assistant", "message": { "content": content } }));
    assert_eq!(log(&run.events), "> Bash ls\n");
}

#[test]
fn a_command_of_the_users_that_asks_for_acp_keeps_it() {
    let agent = agent("gemini", "agents.gemini.command = ['npx', 'gemini', '--acp']", &[]);
    assert_eq!(Run::begin(&agent, None).launch.input, Input::Pipe);
    assert!(agent.reports().tokens);
}

#[test]
fn an_acp_agent_reports_through_mcp_and_says_what_it_counts() {
    let config = "agents.mine = { protocol = 'acp', command = ['mine'], usage = ['cost'] }";
    let agent = agent("mine", config, &[]);
    assert_eq!(agent.channel(), Channel::Mcp);
    assert_eq!(agent.reports(), Reports { tokens: false, cost: true, quota: false });
}

#[test]
fn a_transcript_words_the_log() {
    let transcript =
        "transcript = '{% if event.type == \"say\" %}{{ event.inner.text }}{% endif %}'";
    for preset in ["command = ['mine']", "like = 'pi'"] {
        let mut run = Run::begin(
            &agent("mine", &format!("[agents.mine]\n{preset}\n{transcript}"), &[]),
            None,
        );
        run.print(json!({ "type": "tool_execution_start", "toolCallId": "1", "toolName": "bash" }));
        run.print(json!({ "type": "say", "inner": { "text": "Hello" } }));
        run.feed(Stream::Output, b"no JSON\n");
        assert_eq!(log(&run.events), "Hello\nno JSON\n");
        let has_call = run.events.iter().any(|event| matches!(event, Event::ToolCall { .. }));
        assert_eq!(has_call, preset.starts_with("like"));
    }
}

#[test]
fn a_plain_agents_last_words_are_a_guess_at_an_outage_only_if_it_fails() {
    for succeeded in [true, false] {
        let mut run = Run::begin(&agent("mine", "agents.mine.command = ['mine']", &[]), None);
        run.feed(Stream::Errors, b"Usage limit reached. Try again in 2 hours.\n");
        match run.finish(succeeded).1.outcome {
            Outcome::Outage(outage, _) => {
                assert!(!succeeded && outage.is_guess);
                assert_eq!(outage.resets_at.unwrap().as_second(), 7200);
            }
            outcome => assert!(succeeded && outcome == Outcome::Finished),
        }
    }
}

#[test]
fn opencodes_model_becomes_a_setting_of_its_session() {
    let mut run =
        Run::begin(&agent("opencode", "", &["--variant=max", "-m", "a/b", "--print-logs"]), None);
    assert_eq!(run.command_line(), "opencode acp --print-logs");
    run.print(json!({ "jsonrpc": "2.0", "id": 1, "result": { "protocolVersion": 1 } }));
    run.print(json!({ "jsonrpc": "2.0", "id": 2, "result": { "sessionId": "s1" } }));
    run.print(json!({ "jsonrpc": "2.0", "id": 3, "result": {} }));
    run.print(json!({ "jsonrpc": "2.0", "id": 4, "error": { "message": "effort not found" } }));
    let sent = run.sent();
    assert_eq!(
        sent[2]["params"],
        json!({ "sessionId": "s1", "configId": "model", "value": "a/b" })
    );
    assert_eq!(sent[4]["method"], "session/prompt");
}

#[test]
fn an_option_that_only_opencode_run_has_is_given_to_that() {
    let agent = agent("opencode", "", &["--standalone", "-m", "a/b"]);
    let run = Run::begin(&agent, None);
    assert_eq!(run.command_line(), "opencode run --dir /home/user/repo --standalone -m a/b");
    let config: Value = serde_json::from_str(run.variable("OPENCODE_CONFIG_CONTENT")).unwrap();
    assert_eq!(config["mcp"]["tasklane"]["command"], json!(["/bin/tasklane", "mcp"]));
    assert_eq!(agent.reports(), Reports::default());
}

#[test]
fn the_users_own_configuration_of_opencode_gains_the_plugin() {
    let config =
        r#"agents.opencode.env.OPENCODE_CONFIG_CONTENT = '{"z": 1, "plugin": ["theirs"]}'"#;
    let run = Run::begin(&agent("opencode", config, &[]), None);
    let text: String = run.variable("OPENCODE_CONFIG_CONTENT").split_whitespace().collect();
    assert_eq!(text, r#"{"z":1,"plugin":["theirs","/state/opencode.js"]}"#);
}
