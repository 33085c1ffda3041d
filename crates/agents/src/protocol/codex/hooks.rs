//! Our hooks, for one run of Codex.

use std::ffi::OsString;
use std::path::Path;

use serde_json::json;
use sha2::{Digest, Sha256};

/// Each event's name in the configuration, and in the record of trust.
const HOOK_EVENTS: [(&str, &str); 2] = [("PostToolUse", "post_tool_use"), ("Stop", "stop")];
const HOOK_TIMEOUT_SECONDS: u32 = 10;

/// Codex runs a hook only if it is given the hash of its definition. This trusts ours alone, for one run.
pub(super) fn arguments(tasklane: &Path) -> Vec<OsString> {
    let program = tasklane.to_string_lossy();
    let command = json!(format!("{} hook codex", shlex::try_quote(&program).unwrap_or_default()));
    let timeout = HOOK_TIMEOUT_SECONDS;
    let mut arguments = Vec::new();
    let mut trusted = Vec::new();
    for (event, label) in HOOK_EVENTS {
        let hook = format!(r#"{{type="command",command={command},timeout={timeout}}}"#);
        arguments.push(format!("--config=hooks.{event}=[{{hooks=[{hook}]}}]").into());
        // It hashes compact JSON with sorted keys.
        let hook = format!(
            r#"{{"async":false,"command":{command},"timeout":{timeout},"type":"command"}}"#
        );
        let hash = Sha256::digest(format!(r#"{{"event_name":"{label}","hooks":[{hook}]}}"#));
        let hash: String = hash.iter().map(|byte| format!("{byte:02x}")).collect();
        trusted.push(format!(
            r#""/<session-flags>/config.toml:{label}:0:0"={{trusted_hash="sha256:{hash}"}}"#
        ));
    }
    arguments.push(format!("--config=hooks.state={{{}}}", trusted.join(",")).into());
    arguments
}
