//! Output for a model: no styles and no padding, as each costs tokens.

use std::sync::Arc;

use itertools::Itertools;
use tasklane_core::model::{Attempt, Message, MessageKind, Status};
use tasklane_core::protocol::{Input, TaskView};
use tasklane_core::{Text, excerpt};

use super::task::fields;
use super::{attempt, line, some};

/// How the `source` of a task that a model wrote begins.
pub const AGENT_SOURCE: &str = "agent:";

/// "[pending] T2: Print depends_on=T1 revision=4", as pi-todo has it, and then what else is set.
pub fn row(task: &TaskView, is_yours: bool) -> String {
    let TaskView { spec, state, .. } = task;
    let blockers: Vec<Text> = task.blocked_by.iter().map(|blocker| blocker.id.clone()).collect();
    let marks = [
        ("owner", state.owner.as_deref().unwrap_or_default().into()),
        ("depends_on", some(&spec.depends_on).replace(", ", ",")),
        ("revision", state.revision.to_string()),
        ("waits_for", if blockers == *spec.depends_on { String::new() } else { some(&blockers) }),
        ("phase", spec.phase.as_deref().unwrap_or_default().into()),
        ("role", spec.role.as_deref().unwrap_or_default().into()),
        ("reason", state.hold_reason.as_deref().unwrap_or_default().into()),
    ];
    let marks = marks.iter().filter(|(_, value)| !value.is_empty());
    let marks = marks.format_with("", |(name, value), write| {
        write(&format_args!(" {name}={}", excerpt(&line(value), 160)))
    });
    let standing = match state.status {
        _ if is_yours => " (yours)",
        Status::Pending if task.ready => " (ready)",
        _ => "",
    };
    let title = excerpt(&line(&spec.title), 160);
    format!("[{}] {}: {title}{marks}{standing}", state.status.name(), spec.id)
}

/// Every field that is set.
pub fn particulars(task: &TaskView, attempts: &[Attempt]) -> String {
    let title = ("Title", task.spec.title.to_string());
    let all = [title].into_iter().chain(fields(task, attempts));
    // Only a plan's file is worth knowing of.
    let is_telling = |(label, value): &(&str, String)| {
        !(value.is_empty() || *label == "Source" && value.starts_with(AGENT_SOURCE))
    };
    all.filter(is_telling).map(|(label, value)| field(label, &value)).join("\n")
}

/// What the tasks before this one came to.
pub fn inputs(inputs: &[Input]) -> String {
    let describe = |input: &Input| Some(field(&format!("Result of {}", input.id), &result(input)?));
    inputs.iter().filter_map(describe).join("\n")
}

/// The summary, then the commits and flags. `None` if the task left none of those.
pub fn result(input: &Input) -> Option<String> {
    let mut lines: Vec<String> = input.summary.iter().map(Text::to_string).collect();
    if !input.commits.is_empty() {
        let commits = input.commits.iter().map(|commit| attempt::commit(commit)).join(", ");
        lines.push(format!("Commits: {commits}"));
    }
    if !input.flags.is_empty() {
        lines.push(format!("Flags: {}", attempt::flags(&input.flags)));
    }
    (!lines.is_empty()).then(|| lines.join("\n"))
}

/// What people have said about a task, oldest first.
pub fn guidance(messages: &[Arc<Message>]) -> String {
    let describe = |message: &Arc<Message>| match &message.by {
        Some(by) => field(&format!("Guidance from {by}"), &message.text),
        None => field("Guidance", &message.text),
    };
    messages.iter().map(describe).join("\n")
}

pub fn message(message: &Message) -> String {
    let kind = match message.kind {
        MessageKind::Steer => "Steering",
        MessageKind::FollowUp => "Follow-up",
    };
    let about = message.task.as_ref().map(|task| format!(" for {task}")).unwrap_or_default();
    let by = message.by.as_ref().map(|by| format!(" from {by}")).unwrap_or_default();
    field(&format!("{kind}{about}{by}"), &message.text)
}

/// Indented, so that no line of a user's text can pose as one of ours.
pub fn field(label: &str, value: &str) -> String {
    let separator = if value.contains('\n') { "\n  " } else { " " };
    format!("{label}:{separator}{}", value.lines().format("\n  "))
}

/// The first `chars` characters, and the rest.
pub fn split(text: &str, chars: usize) -> (&str, &str) {
    text.split_at(text.char_indices().nth(chars).map_or(text.len(), |(at, _)| at))
}
