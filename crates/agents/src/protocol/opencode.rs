//! What OpenCode needs besides the Agent Client Protocol: our plugin, and its options as settings.

use std::ffi::OsString;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstRootNode};
use serde_json::Value;

use super::acp::Setting;
use crate::state::State;
use crate::usage::{Tokens, count};
use crate::{Launch, Turn};

/// It reports each reply's usage, retries and the status of errors, asks for subagents' permissions,
/// and keeps the user's own rules above ours.
pub const OPENCODE_PLUGIN: &str = include_str!("../../opencode-plugin.js");

const CONFIG: &str = "OPENCODE_CONFIG_CONTENT";
/// Options of `opencode run`, and the settings of a session that they stand for.
const SETTINGS: [(&str, &str); 4] =
    [("--model", "model"), ("-m", "model"), ("--variant", "effort"), ("--agent", "mode")];
const ACP_OPTIONS: [&str; 4] = ["--print-logs", "--log-level", "--port", "--hostname"];

/// Whether a word of the user's is an option that only `opencode run` can honour.
pub(crate) fn needs_run(word: &str) -> bool {
    let name = word.split('=').next().unwrap_or_default();
    name.starts_with('-') && !ACP_OPTIONS.contains(&name) && setting_for(name).is_none()
}

fn setting_for(option: &str) -> Option<&'static str> {
    SETTINGS.iter().find(|(name, _)| *name == option).map(|(_, setting)| *setting)
}

/// Returns the settings for the session, or what is wrong with the preset.
pub(crate) fn prepare(turn: &Turn, launch: &mut Launch) -> Result<Vec<Setting>, String> {
    add_plugin(turn, launch)?;
    let is_narrowed = if turn.grant.is_narrowed() { "1" } else { "0" };
    launch.variables.push(("TASKLANE_NARROWED".into(), is_narrowed.into()));
    // It prefers this to the directory that it is really in.
    launch.variables.push(("PWD".into(), turn.directory.into()));
    Ok(take_settings(&mut launch.arguments))
}

/// The order of the rules in the configuration matters, so it is edited in place.
fn add_plugin(turn: &Turn, launch: &mut Launch) -> Result<(), String> {
    let config = match launch.variables.iter().position(|(name, _)| name == CONFIG) {
        Some(index) => launch.variables.remove(index).1.to_string_lossy().into_owned(),
        None => "{}".into(),
    };
    let root = CstRootNode::parse(&config, &ParseOptions::default())
        .map_err(|error| format!("has an `env.{CONFIG}` that is not JSON: {error}"))?;
    let path = turn.opencode_plugin.to_string_lossy().into_owned();
    root.object_value_or_set().array_value_or_set("plugin").append(CstInputValue::String(path));
    launch.variables.push((CONFIG.into(), root.to_string().into()));
    Ok(())
}

fn take_settings(arguments: &mut Vec<OsString>) -> Vec<Setting> {
    let mut settings = Vec::new();
    let mut words = std::mem::take(arguments).into_iter();
    while let Some(word) = words.next() {
        let whole = word.to_string_lossy().into_owned();
        let mut parts = whole.splitn(2, '=');
        let Some(id) = parts.next().and_then(setting_for) else {
            arguments.push(word);
            continue;
        };
        let value = match parts.next() {
            Some(value) => value.into(),
            None => words.next().unwrap_or_default().to_string_lossy().into_owned(),
        };
        // `opencode run` ignores a variant that the model does not have.
        settings.push(Setting { id, value, is_optional: id == "effort" });
    }
    // An agent may bring its own model, and which efforts there are depends on the model.
    settings
        .sort_by_key(|setting| ["mode", "model", "effort"].iter().position(|id| *id == setting.id));
    settings
}

/// One reply of the model, to the agent or to a subagent.
pub(super) fn step(step: &Value, state: &mut State) {
    let counts = &step["tokens"];
    let tokens = Tokens {
        input: count(&counts["input"]) + count(&counts["cache"]["write"]),
        cached: count(&counts["cache"]["read"]),
        output: count(&counts["output"]) + count(&counts["reasoning"]),
    };
    state.model_replied();
    state.add_usage(tokens, step["cost"].as_f64().unwrap_or(0.0));
}
