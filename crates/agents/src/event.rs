//! What an agent does, in the same terms for all of them, and the log that is made from that.

use jiff::Timestamp;
use tasklane_core::Text;
use tasklane_core::model::Usage;

use crate::{Outage, Permission};

/// A tool's detail or result is cut to this many characters.
const BRIEF_CHARACTERS: usize = 300;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stream {
    Output,
    Errors,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Session(Text),
    /// One or more whole lines of the agent's words.
    Text(String),
    /// The name is empty if the user's `transcript` tells of the call instead.
    ToolCall {
        id: Text,
        name: Text,
        detail: String,
    },
    ToolResult {
        id: Text,
        is_error: bool,
        brief: String,
    },
    /// `allow` is the `--allow` that would permit it, if one would.
    Denied {
        what: String,
        allow: Option<Permission>,
    },
    /// The agent is waiting for the network or a quota, until its next words, tool call or usage.
    Retry {
        outage: Outage,
        detail: String,
    },
    /// An increment. `cached_tokens` were read from the cache, and `input_tokens` are all the other
    /// input, including what was written to the cache. `output_tokens` include reasoning.
    Usage(Usage),
    /// Of the subscription's fullest window.
    Quota {
        percent: f64,
        resets_at: Option<Timestamp>,
    },
    /// One or more lines that were not understood, or of standard error.
    Output(Stream, Vec<u8>),
}

impl Event {
    /// It has no escape codes and no final newline, but may be several lines.
    pub fn log_line(&self) -> Option<String> {
        let line = match self {
            Self::Session(_) | Self::Usage(_) | Self::Quota { .. } => return None,
            Self::Text(text) => text.clone(),
            Self::ToolCall { name, .. } if name.is_empty() => return None,
            Self::ToolCall { name, detail, .. } => format!("> {name} {detail}"),
            Self::ToolResult { is_error: true, brief, .. } => format!("  failed: {brief}"),
            Self::ToolResult { brief, .. } if brief.is_empty() => return None,
            Self::ToolResult { brief, .. } => format!("  {brief}"),
            Self::Denied { what, allow } => match allow.as_ref().and_then(Permission::flag) {
                Some(flag) => format!("! Denied: {what} (`{flag}` would permit it)"),
                None => format!("! Denied: {what}"),
            },
            Self::Retry { outage, detail } => format!("! Retrying, as {}: {detail}", outage.kind),
            Self::Output(_, bytes) => String::from_utf8_lossy(bytes).into_owned(),
        };
        Some(printable(&line).trim_end().to_owned())
    }
}

/// Without escape codes, or control characters that would move the cursor.
pub(crate) fn printable(text: &str) -> String {
    let stripped = anstream::adapter::strip_str(text).to_string().replace("\r\n", "\n");
    let is_kept = |c: &char| !c.is_control() || matches!(c, '\n' | '\t');
    stripped.replace('\r', "\n").chars().filter(is_kept).collect()
}

/// The start of a text, on one line.
pub(crate) fn brief(text: &str) -> String {
    let start = printable(&text[..text.floor_char_boundary(BRIEF_CHARACTERS * 16)]);
    let lines: Vec<&str> = start.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let mut line = lines.join(" ⏎ ");
    if let Some((end, _)) = line.char_indices().nth(BRIEF_CHARACTERS) {
        line.truncate(end);
        line.push('…');
    }
    line
}
