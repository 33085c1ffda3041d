//! The names under which a task's work, logs and commits are kept.

use serde::Serialize;
use tasklane_core::fingerprint;
use tasklane_core::protocol::TaskView;

/// `list` is the list's identity, or for what 0.4.0 left, its name. Another task that comes to have
/// the same id gets another key.
pub fn task_key(list: &str, task: &TaskView) -> String {
    slug(&task.spec.id, &(list, &task.spec.id, task.state.created_at))
}

/// A name that is safe for a file or a git ref, and is told from others by `identity`.
pub fn slug(name: &str, identity: &impl Serialize) -> String {
    let plain = name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' });
    let plain: String = plain.skip_while(|&c| c == '-').take(40).collect();
    format!("{plain}-{:08x}", fingerprint(identity) >> 32).trim_start_matches('-').into()
}
