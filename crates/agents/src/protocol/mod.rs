//! One reader for each format that agents speak.
//!
//! They read loose JSON, as agents add fields and events in every release, and leave others out.

pub(crate) mod acp;
pub(crate) mod claude;
pub(crate) mod codex;
pub(crate) mod opencode;
pub(crate) mod pi;

use jiff::Timestamp;
use serde_json::Value;

use crate::state::State;

pub(crate) trait Reader: Send {
    /// A line of standard output. Returns whether it belongs to this protocol.
    fn message(&mut self, message: &Value, state: &mut State) -> bool;

    /// Looks for what the agent has recorded but not printed.
    fn poll(&mut self, _state: &mut State) {}

    fn finish(&mut self, state: &mut State) {
        self.poll(state);
    }
}

/// Empty if it is no string.
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Empty if it is no array.
fn items(value: &Value) -> &[Value] {
    value.as_array().map(Vec::as_slice).unwrap_or_default()
}

fn unix_time(value: &Value) -> Option<Timestamp> {
    Timestamp::from_second(value.as_i64()?).ok()
}

/// The words in a string, or in a list of content blocks.
fn content_text(content: &Value) -> String {
    if let Some(text) = content.as_str() {
        return text.into();
    }
    let texts: Vec<&str> =
        items(content).iter().filter_map(|block| block["text"].as_str()).collect();
    texts.join("\n")
}

/// The one argument of a tool that says most about the call, or else all of them.
fn tool_detail(input: &Value) -> String {
    let names = ["command", "pattern", "file_path", "filePath", "filepath", "path", "url", "query"];
    if let Some(detail) = names.iter().find_map(|name| input[name].as_str()) {
        return detail.into();
    }
    match input.as_object() {
        Some(arguments) if !arguments.is_empty() => input.to_string(),
        _ => String::new(),
    }
}

/// How full one of a subscription's windows is.
#[derive(Clone, Copy, PartialEq)]
struct Window {
    percent: f64,
    resets_at: Option<Timestamp>,
}

/// Of two that are equally full, it is the one that resets later.
fn fullest(windows: impl Iterator<Item = Window>) -> Option<Window> {
    windows.max_by(|a, b| a.percent.total_cmp(&b.percent).then(a.resets_at.cmp(&b.resets_at)))
}
