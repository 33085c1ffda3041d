//! A client of the Agent Client Protocol, version 1: one session, and one prompt.

mod gemini;
mod incoming;
mod tools;
mod usage;

use std::collections::VecDeque;
use std::path::PathBuf;

use serde_json::{Value, json};

use self::gemini::Gemini;
use self::tools::Tools;
use self::usage::Meter;
use super::{Reader, text};
use crate::state::State;
use crate::{Input, Launch, Outage, OutageKind, Outcome, Turn};

const VERSION: u64 = 1;
const AUTHENTICATION_REQUIRED: i64 = -32000;
/// How often an agent that stops at a denial is told to go on.
const CONTINUATIONS_MAX: u32 = 10;

/// One of a session's configuration options.
pub(crate) struct Setting {
    pub id: &'static str,
    pub value: String,
    /// The turn goes on if the agent refuses it.
    pub is_optional: bool,
}

/// The request of ours that has not been answered yet.
#[derive(Clone, Copy, PartialEq)]
enum Request {
    Initialize,
    NewSession,
    ResumeSession,
    Configure { is_optional: bool },
    Prompt,
}

pub(crate) struct Acp {
    prompt: String,
    /// The parameters that open a session: its directory and our MCP server.
    opening: Value,
    settings: VecDeque<Setting>,
    request: Request,
    request_id: u64,
    words: String,
    tools: Tools,
    meter: Meter,
    /// The last thing that happened was a denial.
    was_denied: bool,
    continuations: u32,
    /// The HTTP status of the last error, if the agent has told it apart from its reply.
    error_status: Option<u64>,
    gemini_home: Option<PathBuf>,
    gemini: Option<Gemini>,
}

impl Acp {
    pub fn begin(
        turn: &Turn,
        launch: &mut Launch,
        settings: Vec<Setting>,
        state: &mut State,
    ) -> Self {
        launch.input = Input::Pipe;
        let variables: Vec<Value> = turn
            .variables
            .iter()
            .map(|(name, value)| json!({ "name": name, "value": value }))
            .collect();
        let command = turn.tasklane.to_string_lossy();
        let server =
            json!({ "name": "tasklane", "command": command, "args": ["mcp"], "env": variables });
        let mut acp = Self {
            prompt: turn.prompt.into(),
            opening: json!({ "cwd": turn.directory.to_string_lossy(), "mcpServers": [server] }),
            settings: settings.into(),
            request: Request::Initialize,
            request_id: 0,
            words: String::new(),
            tools: Tools::default(),
            meter: Meter::default(),
            was_denied: false,
            continuations: 0,
            error_status: None,
            gemini_home: launch.path_variable("GEMINI_CLI_HOME").or(launch.path_variable("HOME")),
            gemini: None,
        };
        let client = json!({ "name": "tasklane", "version": env!("CARGO_PKG_VERSION") });
        let params =
            json!({ "protocolVersion": VERSION, "clientCapabilities": {}, "clientInfo": client });
        acp.send(Request::Initialize, "initialize", params, state);
        acp
    }

    fn send(&mut self, request: Request, method: &str, params: Value, state: &mut State) {
        self.request = request;
        self.request_id += 1;
        state.send(
            &json!({ "jsonrpc": "2.0", "id": self.request_id, "method": method, "params": params }),
        );
    }

    fn answered(&mut self, result: &Value, state: &mut State) {
        match self.request {
            Request::Initialize => self.open_session(result, state),
            Request::NewSession | Request::ResumeSession => {
                let resumed = state.session.id.clone();
                state.session_began(result["sessionId"].as_str().unwrap_or(&resumed));
                if let Some(gemini) = &mut self.gemini {
                    gemini.follow(&state.session.id, state.now);
                }
                self.configure_and_prompt(state);
            }
            Request::Configure { .. } => self.configure_and_prompt(state),
            Request::Prompt => self.prompt_ended(result, state),
        }
    }

    fn open_session(&mut self, agent: &Value, state: &mut State) {
        if agent["protocolVersion"] != VERSION {
            let theirs = &agent["protocolVersion"];
            state
                .failed(None, &format!("The agent speaks version {theirs} of ACP, not {VERSION}."));
            state.is_done = true;
            return;
        }
        if agent["agentInfo"]["name"] == "gemini-cli" {
            self.gemini = Some(Gemini::new(self.gemini_home.take()));
            self.tools.titles_are_commands = true;
        }
        let mut params = self.opening.clone();
        if !state.is_resuming {
            return self.send(Request::NewSession, "session/new", params, state);
        }
        params["sessionId"] = state.session.id.as_str().into();
        let capabilities = &agent["agentCapabilities"];
        if capabilities["sessionCapabilities"]["resume"].is_object() {
            self.send(Request::ResumeSession, "session/resume", params, state);
        } else if capabilities["loadSession"] == true {
            self.send(Request::ResumeSession, "session/load", params, state);
        } else {
            state.outcome = Some(Outcome::CannotResume);
            state.is_done = true;
        }
    }

    fn configure_and_prompt(&mut self, state: &mut State) {
        if let Some(Setting { id, value, is_optional }) = self.settings.pop_front() {
            let params = json!({ "sessionId": state.session.id, "configId": id, "value": value });
            self.send(
                Request::Configure { is_optional },
                "session/set_config_option",
                params,
                state,
            );
        } else {
            let prompt = std::mem::take(&mut self.prompt);
            self.send_prompt(&prompt, state);
        }
    }

    fn send_prompt(&mut self, prompt: &str, state: &mut State) {
        let prompt = json!([{ "type": "text", "text": prompt }]);
        let params = json!({ "sessionId": state.session.id, "prompt": prompt });
        self.send(Request::Prompt, "session/prompt", params, state);
    }

    fn prompt_ended(&mut self, result: &Value, state: &mut State) {
        self.poll(state);
        self.meter.prompt_ended(&result["usage"], self.gemini.is_some(), state);
        // Some agents end their turn at a denial, to wait for a person.
        if std::mem::take(&mut self.was_denied) && self.continuations < CONTINUATIONS_MAX {
            self.continuations += 1;
            return self.send_prompt(&state.judge.explanation(), state);
        }
        match text(&result["stopReason"]) {
            "end_turn" => state.outcome = Some(Outcome::Finished),
            reason => state.failed(None, &format!("The agent stopped early: {reason}")),
        }
        state.is_done = true;
    }

    fn refused(&mut self, error: &Value, state: &mut State) {
        self.poll(state);
        let data = &error["data"];
        let mut message = text(&error["message"]).to_owned();
        if let Some(details) =
            data.as_str().or(data["details"].as_str()).or(data["message"].as_str())
        {
            message = format!("{message}: {details}");
        }
        if let Request::Configure { is_optional: true } = self.request {
            state.say(&message);
            return self.configure_and_prompt(state);
        }
        // Gemini CLI gives the HTTP status as the error's code.
        let status = error["code"].as_u64().or(self.error_status);
        let mut outage = match &self.gemini {
            Some(_) => gemini::outage(status, &message, state.now),
            None => Outage::in_error(status, &message, state.now),
        };
        if outage.is_none()
            && error["code"] == AUTHENTICATION_REQUIRED
            && self.request != Request::Prompt
        {
            outage = Some(Outage::of(OutageKind::Login));
        }
        state.failed(outage, &message);
        if outage.is_none() && self.request == Request::ResumeSession {
            state.outcome = Some(Outcome::CannotResume);
        }
        state.is_done = true;
    }
}

impl Reader for Acp {
    fn message(&mut self, message: &Value, state: &mut State) -> bool {
        if message["jsonrpc"] != "2.0" {
            return false;
        }
        if let Some(method) = message["method"].as_str() {
            if message["id"].is_null() {
                self.notification(method, &message["params"], state);
            } else {
                self.answer_request(message, state);
            }
        } else if message["id"] == self.request_id && !state.is_done {
            self.flush_words(state);
            if message["error"].is_object() {
                self.refused(&message["error"], state);
            } else {
                self.answered(&message["result"], state);
            }
        }
        true
    }

    fn poll(&mut self, state: &mut State) {
        if let Some(gemini) = &mut self.gemini {
            gemini.poll(state);
        }
    }

    fn finish(&mut self, state: &mut State) {
        self.flush_words(state);
        self.poll(state);
    }
}
