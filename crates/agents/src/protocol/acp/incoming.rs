//! The requests and notifications that an ACP agent sends during a turn.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Acp, Request};
use crate::protocol::{opencode, text};
use crate::state::State;
use crate::{Outage, OutageKind};

const METHOD_NOT_FOUND: i64 = -32601;
/// Words come in small pieces, and are given out in whole lines or at this size.
const WORDS_BYTES_MAX: usize = 16 << 10;

impl Acp {
    pub(super) fn answer_request(&mut self, request: &Value, state: &mut State) {
        let mut response = json!({ "jsonrpc": "2.0", "id": request["id"] });
        if request["method"] == "session/request_permission" {
            self.flush_words(state);
            let decision = self.tools.decide(&request["params"], state);
            self.was_denied = !decision.is_allowed;
            response["result"] = json!({ "outcome": decision.outcome });
        } else {
            response["error"] = json!({ "code": METHOD_NOT_FOUND, "message": "Method not found" });
        }
        state.send(&response);
    }

    pub(super) fn notification(&mut self, method: &str, params: &Value, state: &mut State) {
        match method {
            // What comes before the prompt is the replay of a session's history.
            "session/update" if self.request == Request::Prompt => {
                self.update(&params["update"], state)
            }
            "_tasklane/step" => {
                self.meter.is_replaced = true;
                opencode::step(params, state);
            }
            "_tasklane/retry" => {
                retry(None, text(&params["message"]), &params["next"], state);
            }
            "qwen/notify/session/retry-status" if params["active"] == true => {
                let status = params["statusCode"].as_u64();
                retry(status, text(&params["errorMessage"]), &params["retryAt"], state);
            }
            "_tasklane/error" if params["sessionId"] == state.session.id.as_str() => {
                self.error_status = params["statusCode"].as_u64();
            }
            _ => {}
        }
    }

    fn update(&mut self, update: &Value, state: &mut State) {
        self.meter.update(update, state);
        match text(&update["sessionUpdate"]) {
            "agent_message_chunk" => self.add_words(text(&update["content"]["text"]), state),
            kind @ ("tool_call" | "tool_call_update") => {
                if kind == "tool_call" {
                    self.was_denied = false;
                    state.model_replied();
                }
                self.flush_words(state);
                self.tools.update(update, state);
            }
            _ => {}
        }
    }

    fn add_words(&mut self, piece: &str, state: &mut State) {
        if piece.is_empty() {
            return;
        }
        self.was_denied = false;
        state.model_replied();
        if let Some((end, rest)) = piece.rsplit_once('\n') {
            self.words.push_str(end);
            self.flush_words(state);
            self.words.push_str(rest);
        } else {
            self.words.push_str(piece);
        }
        if self.words.len() > WORDS_BYTES_MAX {
            self.flush_words(state);
        }
    }

    pub(super) fn flush_words(&mut self, state: &mut State) {
        state.say(&std::mem::take(&mut self.words));
    }
}

/// At a limit, an agent sleeps for as long as the service has asked it to.
fn retry(status: Option<u64>, message: &str, next_try_ms: &Value, state: &mut State) {
    let mut outage = Outage::in_retry(status, message, state.now);
    if outage.kind == OutageKind::Limit && outage.resets_at.is_none() {
        let next_try = Timestamp::from_millisecond(next_try_ms.as_f64().unwrap_or(0.0) as i64);
        outage.resets_at = next_try.ok().filter(|next_try| *next_try > state.now);
    }
    state.retrying(outage, message);
}
