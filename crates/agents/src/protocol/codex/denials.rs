//! Recognises what Codex's sandbox has refused.

use serde_json::Value;

use super::changed_paths;
use crate::grant::{Action, Denial};
use crate::protocol::{items, text};
use crate::state::State;

/// Its sandbox tells nobody what it refuses, so these are what commands print when it does.
const NO_WRITING: &str = "Read-only file system";
const NO_NETWORK: [&str; 4] =
    ["Could not resolve host", "Temporary failure in name resolution", "EAI_AGAIN", "ENOTFOUND"];

pub(super) fn sandbox_denial(item: &Value, output: &str, state: &State) -> Option<Denial> {
    let judge = &state.judge;
    if item["type"] == "file_change" {
        judge.judge(&Action::Edit(changed_paths(item))).err()
    } else if item["status"] == "declined" {
        judge.judge(&Action::Unknown).err()
    } else if NO_NETWORK.iter().any(|sign| output.contains(sign)) {
        judge.judge(&Action::Web).err()
    } else {
        None
    }
}

/// A command that its sandbox stops at once is left out of its output, but not of its session file.
pub(super) fn report_refused_writes(tool_output: &Value, state: &mut State) {
    for block in items(tool_output) {
        if let Ok(result) = serde_json::from_str::<Value>(text(&block["text"]))
            && result["exit_code"].as_i64().is_some_and(|code| code != 0)
        {
            report_refused_write(text(&result["output"]), state);
        }
    }
    // Models without a code mode get the result as prose.
    let prose = text(tool_output);
    if prose.contains("exited with code") && !prose.contains("exited with code 0") {
        report_refused_write(prose, state);
    }
}

pub(super) fn report_refused_write(output: &str, state: &mut State) {
    if let Some(line) = output.lines().find(|line| line.contains(NO_WRITING))
        && let Err(denial) = state.judge.judge(&Action::Unknown)
    {
        state.denied(line, denial);
    }
}
