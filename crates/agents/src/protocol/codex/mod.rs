//! `codex exec --json`.

mod denials;
mod hooks;

use std::path::PathBuf;

use serde_json::Value;
use tasklane_core::Text;

use self::denials::{report_refused_write, report_refused_writes, sandbox_denial};
use super::{Reader, Window, content_text, fullest, items, text, tool_detail, unix_time};
use crate::session_file::SessionFile;
use crate::state::State;
use crate::usage::{Tokens, count};
use crate::{Launch, Outage, OutageKind, Outcome, Turn};

#[derive(Default)]
pub(crate) struct Codex {
    /// Where its session files are.
    sessions: Option<PathBuf>,
    session_file: Option<SessionFile>,
    window: Option<Window>,
    /// The tools that have started and not ended.
    running: Vec<Text>,
}

pub(crate) fn begin(turn: &Turn, launch: &mut Launch) -> Codex {
    launch.arguments.retain(|word| word != "-" && word != "--json");
    launch.arguments.extend(hooks::arguments(turn.tasklane));
    launch.arguments.push("--json".into());
    // The options stay before `resume`, which does not accept those of the sandbox.
    if let Some(session) = turn.resume {
        launch.arguments.extend(["resume".into(), session.id.as_str().into()]);
    }
    launch.arguments.push("-".into());

    let home = launch.path_variable("CODEX_HOME");
    let home = home.or_else(|| Some(launch.path_variable("HOME")?.join(".codex")));
    let mut codex = Codex { sessions: home.map(|home| home.join("sessions")), ..Codex::default() };
    if let Some(session) = turn.resume {
        codex.follow(&session.id);
        if let Some(file) = &mut codex.session_file {
            file.skip_to_end();
        }
    }
    codex
}

impl Reader for Codex {
    fn message(&mut self, message: &Value, state: &mut State) -> bool {
        match text(&message["type"]) {
            "thread.started" => {
                state.session_began(text(&message["thread_id"]));
                self.follow(text(&message["thread_id"]));
            }
            "item.started" => self.item_started(&message["item"], state),
            "item.completed" => self.item_completed(&message["item"], state),
            "turn.started" | "item.updated" => {}
            "turn.completed" => {
                count_total(&message["usage"], state);
                state.outcome = Some(Outcome::Finished);
            }
            "turn.failed" => self.turn_failed(text(&message["error"]["message"]), state),
            "error" => {
                let error = text(&message["message"]);
                // `turn.failed` repeats any other.
                if error.starts_with("Reconnecting") {
                    self.poll(state);
                    state.retrying(Outage::in_retry(None, error, state.now), error);
                } else {
                    state.last_words.push(error);
                }
            }
            _ => return false,
        }
        true
    }

    fn poll(&mut self, state: &mut State) {
        let Some(file) = &mut self.session_file else { return };
        file.read(|record| {
            let payload = &record["payload"];
            if text(&payload["type"]).ends_with("_call_output") {
                report_refused_writes(&payload["output"], state);
            }
            if payload["type"] != "token_count" {
                return;
            }
            count_total(&payload["info"]["total_token_usage"], state);
            let windows = ["primary", "secondary"].into_iter().filter_map(|name| {
                let window = &payload["rate_limits"][name];
                let percent = window["used_percent"].as_f64()?;
                Some(Window { percent, resets_at: unix_time(&window["resets_at"]) })
            });
            if let Some(window) = fullest(windows).filter(|window| self.window != Some(*window)) {
                self.window = Some(window);
                state.quota(window.percent, window.resets_at);
            }
        });
    }
}

impl Codex {
    fn follow(&mut self, id: &str) {
        if let Some(sessions) = self.sessions.take() {
            self.session_file = Some(SessionFile::new(sessions, 4, format!("-{id}.jsonl")));
        }
    }

    fn item_started(&mut self, item: &Value, state: &mut State) {
        let id = text(&item["id"]);
        if let Some((name, detail)) = describe_tool(item) {
            state.model_replied();
            state.tool_called(id, &name, &detail);
            self.running.push(id.into());
        }
    }

    fn item_completed(&mut self, item: &Value, state: &mut State) {
        let id = text(&item["id"]);
        match text(&item["type"]) {
            "agent_message" => {
                state.model_replied();
                state.say(text(&item["text"]));
            }
            "error" => state.say(text(&item["message"])),
            _ => {}
        }
        let Some((name, detail)) = describe_tool(item) else { return };
        if !self.running.iter().any(|running| running == id) {
            self.item_started(item, state);
        }
        self.running.retain(|running| running != id);

        let output = match item["aggregated_output"].as_str().or(item["error"]["message"].as_str())
        {
            Some(output) => output.into(),
            None => content_text(&item["result"]["content"]),
        };
        let is_error = matches!(text(&item["status"]), "failed" | "declined");
        let is_in_file = self.session_file.as_ref().is_some_and(SessionFile::is_found);
        if is_error && !is_in_file {
            report_refused_write(&output, state);
        }
        if is_error && let Some(denial) = sandbox_denial(item, &output, state) {
            state.denied(&format!("{name} {detail}"), denial);
        }
        state.tool_ended(id, is_error, &output);
    }

    fn turn_failed(&mut self, message: &str, state: &mut State) {
        self.poll(state);
        let mut outage = Outage::in_error(None, message, state.now);
        // Its message gives the time only to the minute.
        if let Some(outage) = outage.as_mut().filter(|outage| outage.kind == OutageKind::Limit)
            && let Some(window) = self.window.filter(|window| window.percent >= 100.0)
        {
            outage.resets_at = window.resets_at.or(outage.resets_at);
        }
        state.failed(outage, message);
    }
}

/// Its totals are the whole session's, and its input includes what was cached.
fn count_total(usage: &Value, state: &mut State) {
    let cached = count(&usage["cached_input_tokens"]);
    let input = count(&usage["input_tokens"]).saturating_sub(cached);
    let total = Tokens { input, cached, output: count(&usage["output_tokens"]) };
    let new = total.above(state.session.tokens);
    state.session.tokens = state.session.tokens.plus(new);
    state.add_usage(new, 0.0);
}

/// The name and the detail of an item that is a tool's call.
fn describe_tool(item: &Value) -> Option<(String, String)> {
    match text(&item["type"]) {
        "command_execution" => Some(("Shell".into(), script_of(text(&item["command"])))),
        "file_change" => Some(("Edit".into(), changed_paths(item).join(" "))),
        "mcp_tool_call" => {
            let name = format!("{}.{}", text(&item["server"]), text(&item["tool"]));
            Some((name, tool_detail(&item["arguments"])))
        }
        "web_search" => Some(("WebSearch".into(), text(&item["query"]).into())),
        "collab_tool_call" => Some((text(&item["tool"]).into(), text(&item["prompt"]).into())),
        _ => None,
    }
}

fn changed_paths(item: &Value) -> Vec<&str> {
    items(&item["changes"]).iter().map(|change| text(&change["path"])).collect()
}

/// The script in `/bin/bash -lc 'SCRIPT'`.
fn script_of(command: &str) -> String {
    match shlex::split(command).as_deref() {
        Some([_, flag, script]) if flag == "-lc" || flag == "-c" => script.clone(),
        _ => command.into(),
    }
}
