//! `pi --mode json`.

use serde_json::Value;

use super::{Reader, content_text, items, text, tool_detail};
use crate::state::State;
use crate::usage::{Tokens, count};
use crate::{Launch, Outage, Outcome, Turn};

pub(crate) struct Pi;

pub(crate) fn begin(turn: &Turn, launch: &mut Launch) -> Pi {
    launch.arguments.extend(["--mode".into(), "json".into()]);
    if let Some(session) = turn.resume {
        launch.arguments.extend(["--session".into(), session.id.as_str().into()]);
    }
    Pi
}

impl Reader for Pi {
    fn message(&mut self, message: &Value, state: &mut State) -> bool {
        let call = text(&message["toolCallId"]);
        match text(&message["type"]) {
            "" => return false,
            "session" => state.session_began(text(&message["id"])),
            "turn_start" => state.outcome = None,
            "message_end" if message["message"]["role"] == "assistant" => {
                reply(&message["message"], state);
            }
            "compaction_end" => add_usage(&message["result"]["usage"], state),
            "tool_execution_start" => {
                state.tool_called(call, text(&message["toolName"]), &tool_detail(&message["args"]));
            }
            "tool_execution_end" => {
                let result = content_text(&message["result"]["content"]);
                state.tool_ended(call, message["isError"] == true, &result);
            }
            "auto_retry_start" => {
                let error = text(&message["errorMessage"]);
                state.outcome = None;
                state.retrying(Outage::in_retry(None, error, state.now), error);
            }
            "agent_end" if message["willRetry"] != true => agent_end(message, state),
            _ => {}
        }
        true
    }
}

fn reply(reply: &Value, state: &mut State) {
    if reply["stopReason"] != "error" {
        state.model_replied();
    }
    state.say(&content_text(&reply["content"]));
    add_usage(&reply["usage"], state);
}

fn add_usage(usage: &Value, state: &mut State) {
    let tokens = Tokens {
        input: count(&usage["input"]) + count(&usage["cacheWrite"]),
        cached: count(&usage["cacheRead"]),
        output: count(&usage["output"]),
    };
    state.add_usage(tokens, usage["cost"]["total"].as_f64().unwrap_or(0.0));
}

/// In this mode it exits 0 after an error too.
fn agent_end(message: &Value, state: &mut State) {
    let messages = items(&message["messages"]);
    let last =
        messages.iter().rfind(|message| message["role"] == "assistant").unwrap_or(&Value::Null);
    if matches!(text(&last["stopReason"]), "error" | "aborted") {
        let error = text(&last["errorMessage"]);
        state.failed(Outage::in_error(None, error, state.now), error);
    } else {
        state.outcome = Some(Outcome::Finished);
    }
}
