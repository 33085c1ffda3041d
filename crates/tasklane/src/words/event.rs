//! Revisions and messages.

use tasklane_core::Text;
use tasklane_core::model::{Cause, Message, MessageKind};
use tasklane_core::protocol::{Event, Touched};

use super::{FAINT, NEEDY, attempt, block, fit, line, name, some, time};

/// One line: when, what, who and why.
pub fn event(event: &Event) -> String {
    event_with(event, fit)
}

/// The same, however long.
pub fn whole_event(event: &Event) -> String {
    event_with(event, |text, _| line(text))
}

fn event_with(event: &Event, fit: fn(&str, usize) -> String) -> String {
    let ids: Vec<Text> = event.tasks.iter().map(|task| task.id.clone()).collect();
    let tasks = match event.changed {
        0 => String::new(),
        changed if changed == ids.len() && changed <= 10 => format!(" {}", some(&ids)),
        changed if ids.len() == 1 => format!(" {} and {} more", ids[0], changed - 1),
        changed => format!(" {changed} tasks"),
    };
    let by = event.by.as_ref().map(|by| format!(" by {by}")).unwrap_or_default();
    let forced = if event.forced { " (forced)" } else { "" };
    let reason = event.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    let records: String = event.tasks.iter().map(|task| recorded(task, ids.len() > 1)).collect();
    let stamp = format!("{:>5}  {}", event.revision, time(event.at));
    let what = format!("{:<11}{tasks}{by}{forced}{records}{reason}", name(event.action));
    format!("{FAINT}{stamp}{FAINT:#}  {}", fit(what.trim_end(), stamp.len() + 2))
}

/// " [commit 3f2a, changed the check]", from the record of the task's attempt.
fn recorded(task: &Touched, is_among_others: bool) -> String {
    let mut parts = Vec::new();
    // The event says so itself.
    let cause = task.cause.filter(|&cause| cause != Cause::Forced);
    parts.extend(cause.map(|cause| attempt::cause(cause).to_string()));
    parts.extend(task.commit.as_ref().map(|commit| format!("commit {}", attempt::commit(commit))));
    parts.extend(task.flags.iter().map(|&flag| attempt::flag(flag).to_string()));
    match parts.join(", ") {
        none if none.is_empty() => none,
        parts if is_among_others => format!(" [{}: {parts}]", task.id),
        parts => format!(" [{parts}]"),
    }
}

pub fn message(message: &Message) -> String {
    let kind = match message.kind {
        MessageKind::Steer => "Steer",
        MessageKind::FollowUp => "Follow-up",
    };
    let by = message.by.as_ref().map(|by| format!(" from {}", line(by))).unwrap_or_default();
    format!("{NEEDY}{kind}{by}:{NEEDY:#} {}", block(&message.text, 2))
}
