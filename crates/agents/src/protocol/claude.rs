//! Claude Code's `stream-json`, in both directions, so that it can ask for permission.

use std::collections::VecDeque;
use std::ffi::OsString;

use jiff::Timestamp;
use serde_json::{Value, json};
use tasklane_core::Text;

use super::{Reader, Window, content_text, fullest, items, text, tool_detail, unix_time};
use crate::event::brief;
use crate::grant::{Action, Denial};
use crate::state::State;
use crate::usage::{Replies, Tokens, count};
use crate::{Input, Launch, Outage, OutageKind, Outcome, Turn};

const ARGUMENTS: [&str; 5] = [
    "--input-format=stream-json",
    "--output-format=stream-json",
    "--verbose",
    // Only these events have a reply's output tokens before the turn ends.
    "--include-partial-messages",
    "--permission-prompt-tool=stdio",
];
const CALLS_KEPT: usize = 64;

#[derive(Default)]
pub(crate) struct Claude {
    replies: Replies,
    /// The reply that is being streamed.
    reply_id: Text,
    /// The sum of this process's results.
    reported: Tokens,
    /// The latest calls, in words, as a denial names only an id.
    calls: VecDeque<(Text, String)>,
    /// When the limit that has been reached ends.
    limit_resets_at: Option<Timestamp>,
    /// The kind of error that the latest reply stood for.
    error: Text,
    /// It says when it is idle, which is after its last subagent, and so may be after several results.
    reports_idleness: bool,
}

pub(crate) fn begin(turn: &Turn, launch: &mut Launch, state: &mut State) -> Claude {
    launch.arguments.extend(ARGUMENTS.map(OsString::from));
    if let Some(session) = turn.resume {
        launch.arguments.push(format!("--resume={}", session.id).into());
    }
    launch.variables.push(("CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS".into(), "1".into()));
    launch.input = Input::Pipe;
    state.send(&json!({ "type": "user", "message": { "role": "user", "content": turn.prompt } }));
    Claude::default()
}

impl Reader for Claude {
    fn message(&mut self, message: &Value, state: &mut State) -> bool {
        match text(&message["type"]) {
            "system" => self.system(message, state),
            "stream_event" => self.stream_event(&message["event"], state),
            "assistant" => self.assistant(message, state),
            "user" => tool_results(message, state),
            "rate_limit_event" => self.rate_limit(&message["rate_limit_info"], state),
            "control_request" => control_request(message, state),
            "result" => self.result(message, state),
            _ => return message["session_id"].is_string() || message["request_id"].is_string(),
        }
        true
    }
}

impl Claude {
    fn system(&mut self, message: &Value, state: &mut State) {
        match text(&message["subtype"]) {
            "init" if !state.is_done => {
                state.session_began(text(&message["session_id"]));
                state.outcome = None;
                let has_failed =
                    |server: &Value| server["name"] == "tasklane" && server["status"] == "failed";
                if items(&message["mcp_servers"]).iter().any(has_failed) {
                    state.say("Claude Code could not start `tasklane mcp`, so it cannot report.");
                }
            }
            "session_state_changed" => {
                self.reports_idleness = true;
                state.is_done |= message["state"] == "idle" && state.outcome.is_some();
            }
            "api_retry" => {
                let status = message["error_status"].as_u64();
                let detail = match status {
                    Some(status) => format!("{status} {}", text(&message["error"])),
                    None => "no reply".into(),
                };
                let outage = Outage::in_retry(status, &detail, state.now);
                state.retrying(self.with_reset(outage), &detail);
            }
            // A rule of the user's has refused it, or the task's own limits.
            "permission_denied" => {
                let call = self.calls.iter().find(|(id, _)| id == text(&message["tool_use_id"]));
                let what = call.map_or(text(&message["tool_name"]), |(_, what)| what);
                state.denied(what, Denial::default());
            }
            _ => {}
        }
    }

    fn stream_event(&mut self, event: &Value, state: &mut State) {
        let usage = match text(&event["type"]) {
            "message_start" => {
                state.model_replied();
                self.reply_id = text(&event["message"]["id"]).into();
                &event["message"]["usage"]
            }
            "message_delta" => &event["usage"],
            _ => return,
        };
        state.add_usage(self.replies.report(&self.reply_id, api_tokens(usage)), 0.0);
    }

    fn assistant(&mut self, message: &Value, state: &mut State) {
        self.error = text(&message["error"]).into();
        // The result repeats an error's words.
        if !self.error.is_empty() {
            return;
        }
        state.model_replied();
        let reply = &message["message"];
        for block in items(&reply["content"]) {
            match text(&block["type"]) {
                "text" => state.say(text(&block["text"])),
                "tool_use" => self.tool_use(block, state),
                _ => {}
            }
        }
        state.add_usage(self.replies.report(text(&reply["id"]), api_tokens(&reply["usage"])), 0.0);
    }

    fn tool_use(&mut self, block: &Value, state: &mut State) {
        let id = text(&block["id"]);
        let name = text(&block["name"]);
        let detail = tool_detail(&block["input"]);
        state.tool_called(id, name, &detail);
        if self.calls.len() == CALLS_KEPT {
            self.calls.pop_front();
        }
        self.calls.push_back((id.into(), brief(&format!("{name} {detail}"))));
    }

    fn rate_limit(&mut self, info: &Value, state: &mut State) {
        let is_reached = info["status"] == "rejected";
        self.limit_resets_at = unix_time(&info["resetsAt"]).filter(|_| is_reached);
        let named = info["unifiedWindows"].as_object().into_iter().flat_map(|all| all.values());
        let windows = named.chain([info]).filter_map(|window| {
            let percent = (window["utilization"].as_f64()? * 10_000.0).round() / 100.0;
            Some(Window { percent, resets_at: unix_time(&window["resetsAt"]) })
        });
        if let Some(window) = fullest(windows) {
            state.quota(window.percent, window.resets_at);
        }
    }

    fn result(&mut self, result: &Value, state: &mut State) {
        self.count_result(result, state);
        if result["is_error"] != true {
            state.outcome = Some(Outcome::Finished);
            state.is_done |= !self.reports_idleness;
            return;
        }
        state.is_done = true;
        let errors: Vec<&str> = items(&result["errors"]).iter().map(text).collect();
        let message = match result["result"].as_str() {
            Some(message) => message.into(),
            None if errors.is_empty() => text(&result["subtype"]).into(),
            None => errors.join("\n"),
        };
        let status = result["api_error_status"].as_u64();
        let kind = match self.error.as_str() {
            "rate_limit" | "billing_error" => Some(OutageKind::Limit),
            "authentication_failed" => Some(OutageKind::Login),
            "server_error" if status.is_none() => Some(OutageKind::Unreachable),
            _ => None,
        };
        let outage = Outage::in_error(status, &message, state.now).or(kind.map(Outage::of));
        state.failed(outage.map(|outage| self.with_reset(outage)), &message);
    }

    /// Only a result has the cost, the output of subagents, and requests outside the conversation.
    fn count_result(&mut self, result: &Value, state: &mut State) {
        let mut cost = state.cost_increment(result["total_cost_usd"].as_f64().unwrap_or(0.0));
        if let Some(models) = result["model_usage_since_last_result"].as_object() {
            for usage in models.values() {
                self.reported = self.reported.plus(Tokens {
                    input: count(&usage["inputTokens"]) + count(&usage["cacheCreationInputTokens"]),
                    cached: count(&usage["cacheReadInputTokens"]),
                    output: count(&usage["outputTokens"]),
                });
            }
            // The session's total forgets a process that was killed before it could save it.
            cost = cost.max(models.values().filter_map(|usage| usage["costUSD"].as_f64()).sum());
        } else {
            self.reported = self.reported.plus(api_tokens(&result["usage"]));
        }
        state.add_usage(self.reported.above(state.counted), cost);
    }

    fn with_reset(&self, mut outage: Outage) -> Outage {
        if outage.kind == OutageKind::Limit {
            outage.resets_at = self.limit_resets_at.or(outage.resets_at);
        }
        outage
    }
}

fn api_tokens(usage: &Value) -> Tokens {
    Tokens {
        input: count(&usage["input_tokens"]) + count(&usage["cache_creation_input_tokens"]),
        cached: count(&usage["cache_read_input_tokens"]),
        output: count(&usage["output_tokens"]),
    }
}

fn tool_results(message: &Value, state: &mut State) {
    for block in items(&message["message"]["content"]) {
        if block["type"] == "tool_result" {
            let result = content_text(&block["content"]);
            state.tool_ended(text(&block["tool_use_id"]), block["is_error"] == true, &result);
        }
    }
}

fn control_request(message: &Value, state: &mut State) {
    let id = &message["request_id"];
    let response = if message["request"]["subtype"] == "can_use_tool" {
        let decision = decide(&message["request"], state);
        json!({ "subtype": "success", "request_id": id, "response": decision })
    } else {
        json!({ "subtype": "error", "request_id": id, "error": "tasklane does not offer this" })
    };
    state.send(&json!({ "type": "control_response", "response": response }));
}

fn decide(request: &Value, state: &mut State) -> Value {
    let name = text(&request["tool_name"]);
    let input = &request["input"];
    let path_names = ["file_path", "notebook_path", "path"];
    let paths = path_names.iter().filter_map(|name| input[name].as_str()).collect();
    let action = match name {
        "Bash" => Action::Run { script: text(&input["command"]), directory: None },
        "Write" | "Edit" | "MultiEdit" | "NotebookEdit" => Action::Edit(paths),
        "Read" | "Grep" | "Glob" => Action::Read(paths),
        "WebFetch" | "WebSearch" => Action::Web,
        _ => Action::Unknown,
    };
    // The user's own rule or hook asks for a person, and there is none.
    let needs_person = matches!(text(&request["decision_reason_type"]), "rule" | "hook")
        || !request["matched_ask_rule"].is_null()
        || matches!(name, "AskUserQuestion" | "ExitPlanMode");
    let verdict = if needs_person { Err(Denial::default()) } else { state.judge.judge(&action) };
    match verdict {
        Ok(()) => json!({ "behavior": "allow", "updatedInput": input }),
        Err(denial) => {
            state.denied(&format!("{name} {}", tool_detail(input)), denial);
            json!({ "behavior": "deny", "message": state.judge.explanation() })
        }
    }
}
