//! What the recordings do not show: the answers that we send, and agents that behave otherwise.

use serde_json::{Value, json};
use tasklane_agents::{End, Event, OutageKind, Outcome, Session, Stream};

use crate::support::{Run, agent, log, tokens};

const ACP: &str = "agents.mine = { protocol = 'acp', command = ['mine'] }";

fn answer(run: &mut Run, id: u32, result: Value) {
    run.print(json!({ "jsonrpc": "2.0", "id": id, "result": result }));
}

fn update(run: &mut Run, update: Value) {
    run.print(
        json!({ "jsonrpc": "2.0", "method": "session/update", "params": { "update": update } }),
    );
}

/// The prompt has been sent, with the id 3.
fn prompted(resume: Option<&Session>) -> Run {
    let mut run = Run::begin(&agent("mine", ACP, &[]), resume);
    answer(
        &mut run,
        1,
        json!({ "protocolVersion": 1, "agentCapabilities": { "loadSession": true } }),
    );
    answer(&mut run, 2, json!({ "sessionId": "s1" }));
    run
}

fn ask(run: &mut Run, call: Value) -> Value {
    let options = ["allow_always", "allow_once", "reject_always", "reject_once"]
        .map(|kind| json!({ "optionId": kind, "kind": kind }));
    let params = json!({ "toolCall": call, "options": options });
    run.print(json!({ "jsonrpc": "2.0", "id": "q", "method": "session/request_permission", "params": params }));
    run.sent().pop().unwrap()["result"]["outcome"]["optionId"].take()
}

#[test]
fn an_acp_session_gets_our_server_with_its_variables() {
    let sent = prompted(None).sent();
    let variables = json!([{ "name": "TASKLANE_RUN", "value": "r1" }]);
    let server = json!({ "name": "tasklane", "command": "/bin/tasklane", "args": ["mcp"], "env": variables });
    assert_eq!(sent[1]["params"], json!({ "cwd": "/home/user/repo", "mcpServers": [server] }));
    assert_eq!(sent[2]["params"]["prompt"][0]["text"], "The brief");
}

#[test]
fn an_acp_request_for_permission_is_answered_from_the_grant_and_never_for_always() {
    let cases = [
        (
            json!({ "kind": "execute", "rawInput": { "command": ["bash", "-lc", "make test"] } }),
            true,
        ),
        (json!({ "kind": "execute", "rawInput": { "command": "ls", "workdir": "/" } }), false),
        (json!({ "kind": "execute", "title": "ls" }), false),
        (
            json!({ "kind": "execute", "title": "tasklane_x", "rawInput": { "command": "tasklane_x" } }),
            false,
        ),
        (json!({ "kind": "other", "title": "tasklane_todo_update" }), true),
        (json!({ "kind": "other", "title": "github_merge" }), false),
        (json!({ "kind": "delete", "locations": [{ "path": "a" }] }), true),
        (json!({ "kind": "move", "locations": [{ "path": "a" }, { "path": "/a" }] }), false),
        (json!({ "kind": "fetch" }), false),
        (json!({ "kind": "switch_mode" }), false),
    ];
    for (call, is_allowed) in cases {
        let expected = if is_allowed { "allow_once" } else { "reject_once" };
        assert_eq!(ask(&mut prompted(None), call.clone()), expected, "{call}");
    }
}

#[test]
fn an_acp_agent_that_stops_at_each_denial_is_told_to_go_on_but_not_for_ever() {
    let mut run = prompted(None);
    let mut prompts = 0;
    while !run.driver.is_done() {
        ask(&mut run, json!({ "kind": "fetch" }));
        answer(&mut run, 3 + prompts, json!({ "stopReason": "end_turn" }));
        prompts += 1;
    }
    assert_eq!(prompts, 11);
}

#[test]
fn acp_usage_means_the_same_whether_or_not_input_includes_the_cache() {
    let usages = [
        json!({ "inputTokens": 120, "cachedReadTokens": 20, "outputTokens": 8, "totalTokens": 128 }),
        json!({ "inputTokens": 100, "cachedReadTokens": 20, "outputTokens": 8, "thoughtTokens": 3, "totalTokens": 128 }),
        json!({ "inputTokens": 90, "cachedWriteTokens": 10, "cachedReadTokens": 20, "outputTokens": 5,
                "thoughtTokens": 3, "totalTokens": 128 }),
    ];
    for usage in usages {
        let mut run = prompted(None);
        answer(&mut run, 3, json!({ "stopReason": "end_turn", "usage": usage }));
        assert_eq!(tokens(&run.events), [100, 20, 8], "{usage}");
    }
}

#[test]
fn an_acp_sessions_running_cost_is_counted_once() {
    let mut session = None;
    let mut costs = Vec::new();
    for total in [0.5, 2.0] {
        let mut run = prompted(session.as_ref());
        update(
            &mut run,
            json!({ "sessionUpdate": "agent_message_chunk", "content": { "text": "Hi" } }),
        );
        update(
            &mut run,
            json!({ "sessionUpdate": "usage_update", "cost": { "amount": total, "currency": "USD" } }),
        );
        let (events, end) = run.finish(false);
        session = end.session;
        for event in events {
            if let Event::Usage(usage) = event {
                costs.extend(usage.cost_usd);
            }
        }
    }
    assert_eq!(costs, [0.5, 1.5]);
}

#[test]
fn an_acp_agent_may_want_a_login_be_unable_to_resume_or_leave_early() {
    let mut run = Run::begin(&agent("mine", ACP, &[]), None);
    answer(&mut run, 1, json!({ "protocolVersion": 1 }));
    run.print(json!({ "jsonrpc": "2.0", "id": 2, "error": { "code": -32000, "message": "No" } }));
    let outcome = run.finish(true).1.outcome;
    assert!(matches!(outcome, Outcome::Outage(outage, _) if outage.kind == OutageKind::Login));

    let session = serde_json::from_value(json!({ "id": "s1" })).unwrap();
    let mut run = Run::begin(&agent("mine", ACP, &[]), Some(&session));
    answer(&mut run, 1, json!({ "protocolVersion": 1 }));
    assert_eq!(run.finish(true).1.outcome, Outcome::CannotResume);

    // The model never replied, so the agent may not have kept the brief.
    let mut run = prompted(None);
    run.feed(Stream::Errors, b"It crashed\n");
    let (events, end) = run.finish(true);
    assert_eq!(log(&events), "It crashed\n");
    assert_eq!(end, End { session: None, outcome: Outcome::Failed });
}

#[test]
fn a_resume_that_is_stopped_before_it_says_anything_keeps_its_session() {
    let session: Session = serde_json::from_value(json!({ "id": "s1" })).unwrap();
    let (_, end) = Run::begin(&agent("claude", "", &[]), Some(&session)).finish(false);
    assert_eq!(end, End { session: Some(session), outcome: Outcome::Failed });
}

#[test]
fn claude_is_refused_what_the_users_own_rule_wants_a_person_for() {
    for (reason, behavior) in [("other", "allow"), ("rule", "deny")] {
        let mut run = Run::begin(&agent("claude", "", &[]), None);
        let request = json!({ "subtype": "can_use_tool", "tool_name": "Bash", "input": { "command": "make test" },
                              "decision_reason_type": reason });
        run.print(json!({ "type": "control_request", "request_id": "q", "request": request }));
        assert_eq!(run.sent()[1]["response"]["response"]["behavior"], behavior);
    }
}

#[test]
fn claude_is_not_done_while_a_subagent_works() {
    let mut run = Run::begin(&agent("claude", "", &[]), None);
    let state =
        |state| json!({ "type": "system", "subtype": "session_state_changed", "state": state });
    run.print(state("running"));
    run.print(json!({ "type": "result", "is_error": false }));
    assert!(!run.driver.is_done());
    run.print(state("idle"));
    assert!(run.driver.is_done());
}

#[test]
fn what_the_model_or_a_tool_says_of_quotas_is_no_outage() {
    let mut run = Run::begin(&agent("codex", "", &[]), None);
    let item = json!({ "type": "agent_message", "text": "I will fix the rate limit: 429." });
    run.print(json!({ "type": "item.completed", "item": item }));
    assert_eq!(run.finish(false).1.outcome, Outcome::Failed);
}

#[test]
fn a_huge_line_is_passed_over_and_the_next_is_read() {
    let mut run = Run::begin(&agent("pi", "", &[]), None);
    for _ in 0..40 {
        run.feed(Stream::Output, &[b'x'; 1 << 20]);
    }
    run.feed(Stream::Output, b"\n\xff\n");
    run.print(json!({ "type": "session", "id": "s1" }));
    assert!(log(&run.events).len() < 400);
    assert_eq!(run.events.last(), Some(&Event::Session("s1".into())));
}
