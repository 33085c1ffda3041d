//! Follows the tool calls of an ACP agent, and answers its requests for permission.

use std::collections::VecDeque;

use serde_json::{Value, json};
use tasklane_core::Text;

use crate::event::brief;
use crate::grant::Action;
use crate::protocol::{items, text, tool_detail};
use crate::state::State;

/// An agent need not say that a call has ended.
const CALLS_MAX: usize = 256;
/// How agents begin the names of our MCP server's tools.
const OUR_TOOLS: [&str; 5] =
    ["tasklane_", "mcp_tasklane_", "mcp__tasklane__", "mcp.tasklane.", "tasklane/"];

#[derive(Default)]
pub(super) struct Tools {
    /// The agent gives a shell command only as the title. That of another may be a mere description.
    pub titles_are_commands: bool,
    running: VecDeque<Call>,
}

pub(super) struct Decision {
    pub is_allowed: bool,
    pub outcome: Value,
}

/// What the updates of one call have said so far.
#[derive(Default)]
struct Call {
    id: Text,
    kind: Text,
    /// The tool's own name, where the agent gives it.
    name: Text,
    title: String,
    detail: String,
    command: Option<String>,
    directory: Option<String>,
    paths: Vec<String>,
    is_announced: bool,
}

impl Tools {
    pub fn update(&mut self, update: &Value, state: &mut State) {
        let is_new = update["sessionUpdate"] == "tool_call";
        let status = text(&update["status"]);
        let is_known = self.running.iter().any(|call| call.id == text(&update["toolCallId"]));
        if !is_new && !is_known {
            return;
        }
        let mut call = self.take(update);
        // While a call is pending, its arguments may still be on their way.
        if matches!(status, "in_progress" | "completed" | "failed") {
            call.announce(state);
        }
        if matches!(status, "completed" | "failed") {
            state.tool_ended(&call.id, status == "failed", &result_text(update));
        } else {
            self.keep(call);
        }
    }

    pub fn decide(&mut self, request: &Value, state: &mut State) -> Decision {
        let id = text(&request["toolCall"]["toolCallId"]);
        let is_known = self.running.iter().any(|call| call.id == id);
        let mut call = self.take(&request["toolCall"]);
        let verdict = state.judge.judge(&call.action(self.titles_are_commands));
        let is_allowed = verdict.is_ok();
        // The end of a call that the agent has not announced may never be told either.
        if is_known {
            call.announce(state);
        }
        if let Err(denial) = verdict {
            let (name, detail) = call.describe();
            state.denied(&format!("{name} {detail}"), denial);
        }
        self.keep(call);

        // An answer for always would be saved in the user's settings, and cover other calls.
        let kind = if is_allowed { "allow_once" } else { "reject_once" };
        let outcome = match items(&request["options"]).iter().find(|option| option["kind"] == kind)
        {
            Some(option) => json!({ "outcome": "selected", "optionId": option["optionId"] }),
            None => json!({ "outcome": "cancelled" }),
        };
        Decision { is_allowed, outcome }
    }

    fn take(&mut self, update: &Value) -> Call {
        let id = text(&update["toolCallId"]);
        let index = self.running.iter().position(|call| call.id == id);
        let known = index.and_then(|index| self.running.remove(index));
        let mut call = known.unwrap_or_else(|| Call { id: id.into(), ..Call::default() });
        call.merge(update);
        call
    }

    fn keep(&mut self, call: Call) {
        if self.running.len() == CALLS_MAX {
            self.running.pop_front();
        }
        self.running.push_back(call);
    }
}

impl Call {
    fn merge(&mut self, update: &Value) {
        // OpenCode asks about a directory outside the project as `other`, whatever the tool is.
        if let Some(kind) = update["kind"].as_str()
            && (kind != "other" || self.kind.is_empty())
        {
            self.kind = kind.into();
        }
        if let Some(title) = update["title"].as_str() {
            self.title = title.into();
        }
        if let Some(name) = tool_name(update) {
            self.name = name.into();
        }

        let input = &update["rawInput"];
        if self.detail.is_empty() && self.kind != "execute" {
            self.detail = brief(&tool_detail(input));
        }
        if let Some(command) = command_in(&input["command"]) {
            self.command = Some(command);
        }
        let directory_names = ["workdir", "cwd", "directory", "dir_path"];
        if let Some(directory) = directory_names.iter().find_map(|name| input[name].as_str()) {
            self.directory = Some(directory.into());
        }

        let located = items(&update["locations"]).iter().chain(items(&update["content"]));
        let mut paths: Vec<&Value> = located.map(|item| &item["path"]).collect();
        paths.extend(["file_path", "filePath", "path"].map(|name| &input[name]));
        // OpenCode's patches can move files.
        paths.extend(
            items(&input["files"]).iter().flat_map(|file| [&file["filePath"], &file["movePath"]]),
        );
        for path in paths.into_iter().filter_map(Value::as_str) {
            if !self.paths.iter().any(|known| known == path) {
                self.paths.push(path.into());
            }
        }
    }

    fn action(&self, titles_are_commands: bool) -> Action<'_> {
        let paths = self.paths.iter().map(String::as_str).collect();
        let directory = self.directory.as_deref();
        if self.is_ours() {
            return Action::Harmless;
        }
        match (self.kind.as_str(), &self.command) {
            ("execute", Some(script)) => Action::Run { script, directory },
            ("execute", None) if titles_are_commands => {
                Action::Run { script: &self.title, directory }
            }
            ("read" | "search", _) => Action::Read(paths),
            ("edit" | "delete" | "move", _) => Action::Edit(paths),
            ("fetch", _) => Action::Web,
            ("think", _) => Action::Harmless,
            _ => Action::Unknown,
        }
    }

    /// The title of any other kind of call has words of the model's in it, so it proves nothing.
    fn is_ours(&self) -> bool {
        let is_untyped = matches!(self.kind.as_str(), "" | "other");
        let name =
            if self.name.is_empty() && is_untyped { &self.title } else { self.name.as_str() };
        OUR_TOOLS.iter().any(|start| name.starts_with(start))
    }

    /// The name and the detail for the log.
    fn describe(&self) -> (&str, String) {
        let name = match self.kind.as_str() {
            "execute" => return ("Shell", self.command.as_ref().unwrap_or(&self.title).clone()),
            "edit" => "Edit",
            "delete" => "Delete",
            "move" => "Move",
            "read" => "Read",
            "search" => "Search",
            "fetch" => "Fetch",
            "think" => "Think",
            _ => "",
        };
        if name.is_empty() || self.is_ours() {
            let name = if self.name.is_empty() { &self.title } else { self.name.as_str() };
            return (name, self.detail.clone());
        }
        let detail = if !self.detail.is_empty() {
            self.detail.clone()
        } else if self.paths.is_empty() || self.kind == "search" {
            self.title.clone()
        } else {
            self.paths.join(" ")
        };
        (name, detail)
    }

    fn announce(&mut self, state: &mut State) {
        if !std::mem::replace(&mut self.is_announced, true) {
            let (name, detail) = self.describe();
            state.tool_called(&self.id, name, &detail);
        }
    }
}

/// The protocol has no field for it, so each agent has its own.
fn tool_name(update: &Value) -> Option<String> {
    let meta = &update["_meta"];
    let mcp = &meta["gemini-cli"]["mcp"];
    if let Some(server) = mcp["server_name"].as_str() {
        return Some(format!("mcp.{server}.{}", text(&mcp["tool_name"])));
    }
    meta["toolName"].as_str().or(meta["claudeCode"]["toolName"].as_str()).map(String::from)
}

/// A command is a script, or a program with its arguments.
fn command_in(command: &Value) -> Option<String> {
    if let Some(script) = command.as_str() {
        return Some(script.into());
    }
    let words: Option<Vec<&str>> = command.as_array()?.iter().map(Value::as_str).collect();
    match words?.as_slice() {
        ["sh" | "bash" | "/bin/sh" | "/bin/bash", "-c" | "-lc", script] => Some((*script).into()),
        words => shlex::try_join(words.iter().copied()).ok(),
    }
}

fn result_text(update: &Value) -> String {
    let blocks = items(&update["content"]).iter();
    let texts: Vec<&str> = blocks.filter_map(|block| block["content"]["text"].as_str()).collect();
    texts.join("\n")
}
