//! What each host gives a hook, and what it wants back.

use std::path::PathBuf;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tasklane_core::Text;

use super::{Moment, Talker, Ticket, Visit};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Dialect {
    Claude,
    Codex,
    Gemini,
    Cursor,
}

/// The fields of all hosts, each of which sends some.
#[derive(Deserialize)]
pub struct Payload<'a> {
    hook_event_name: Text,
    session_id: Option<Text>,
    conversation_id: Option<Text>,
    agent_id: Option<Text>,
    cwd: Option<PathBuf>,
    workspace_roots: Option<Vec<PathBuf>>,
    tool_name: Option<Text>,
    #[serde(borrow, alias = "tool_output")]
    tool_response: Option<&'a RawValue>,
    status: Option<Text>,
    background_tasks: Option<Vec<IgnoredAny>>,
    cursor_version: Option<IgnoredAny>,
}

impl Dialect {
    /// The host's names for the events that we listen to: the start, a tool, the end of the
    /// conversation, and then the ends of turns.
    pub fn events(self) -> &'static [&'static str] {
        match self {
            Self::Claude | Self::Codex => {
                &["SessionStart", "PostToolUse", "SessionEnd", "Stop", "SubagentStop"]
            }
            Self::Gemini => &["SessionStart", "AfterTool", "SessionEnd", "AfterAgent"],
            Self::Cursor => &["sessionStart", "postToolUse", "sessionEnd", "stop"],
        }
    }

    /// `None` if there is nothing in it for us.
    pub fn read(self, payload: &Payload) -> Option<(Visit, Option<Ticket>)> {
        // Cursor runs Claude's hooks as well as its own.
        if payload.cursor_version.is_some() && self != Self::Cursor {
            return None;
        }
        let is_claim = payload.tool_name.as_ref().is_some_and(|name| name.ends_with("todo_claim"));
        let ticket =
            payload.tool_response.filter(|_| is_claim).and_then(|reply| Ticket::find(reply.get()));
        // Claude Code has another event for a tool that fails.
        let name = match &*payload.hook_event_name {
            "PostToolUseFailure" => "PostToolUse",
            name => name,
        };
        let moment = match self.events().iter().position(|event| *event == name)? {
            0 => Moment::Start,
            1 => Moment::AfterTool { ticket: ticket.as_ref().map(|ticket| ticket.number) },
            2 => Moment::End,
            // A turn that the user broke off is not ours to go on with.
            _ if payload.status.as_ref().is_some_and(|status| status != "completed") => {
                return None;
            }
            _ => {
                let has_tasks =
                    payload.background_tasks.as_ref().is_some_and(|tasks| !tasks.is_empty());
                Moment::TurnEnd { is_busy: has_tasks && payload.agent_id.is_none() }
            }
        };
        let conversation = payload.conversation_id.clone().or(payload.session_id.clone())?;
        let talker = Talker { conversation, subagent: payload.agent_id.clone() };
        Some((Visit { moment, talker }, ticket))
    }

    pub fn answer(self, payload: &Payload, moment: Moment, text: &str) -> Value {
        match (self, moment) {
            (Self::Cursor, Moment::TurnEnd { .. }) => json!({ "followup_message": text }),
            (Self::Cursor, _) => json!({ "additional_context": text }),
            (_, Moment::TurnEnd { .. }) => json!({ "decision": "block", "reason": text }),
            _ => json!({
                "hookSpecificOutput": { "hookEventName": payload.hook_event_name, "additionalContext": text }
            }),
        }
    }
}

impl Payload<'_> {
    /// A hook is not always run in the project.
    pub fn directory(&self) -> Option<&PathBuf> {
        self.workspace_roots.iter().flatten().next().or(self.cwd.as_ref())
    }
}
