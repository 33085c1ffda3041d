//! One task, in a word and in full.

use std::sync::Arc;

use anstyle::Style;
use itertools::Itertools;
use tasklane_core::model::{Attempt, Message, Status};
use tasklane_core::protocol::{Edited, Got, TaskView};
use tasklane_core::{Text, excerpt};

use super::{BAD, BUSY, FAINT, GOOD, NEEDY, PLAIN, STRONG, attempt, block, line, run, some, time};

pub const LABEL_WIDTH: usize = 14;

/// Where the task stands, and the detail of that: who has it, what it waits for, why it is held.
pub fn standing(task: &TaskView) -> (Style, &'static str, String) {
    let (style, word) = match task.state.status {
        Status::Pending if task.ready => (PLAIN, "○ ready"),
        Status::Pending if task.spec.group => (FAINT, "· group"),
        Status::Pending => (FAINT, "· waiting"),
        Status::AwaitingApproval => (NEEDY, "? to approve"),
        Status::InProgress => (BUSY, "● in progress"),
        Status::OnHold => (NEEDY, "! on hold"),
        Status::Completed => (GOOD, "✓ completed"),
        Status::Abandoned => (FAINT, "× dropped"),
        Status::Rejected => (BAD, "× rejected"),
    };
    let blockers: Vec<Text> = task.blocked_by.iter().map(|blocker| blocker.id.clone()).collect();
    let detail =
        match (task.state.owner.as_ref().or(task.state.hold_reason.as_ref()), &task.spec.role) {
            (Some(detail), _) => line(detail),
            _ if task.more_blockers => {
                format!("after {} and many more", blockers.iter().take(3).join(", "))
            }
            _ if !blockers.is_empty() => format!("after {}", some(&blockers)),
            (_, Some(role)) if task.ready => format!("for the role {}", line(role)),
            _ => String::new(),
        };
    (style, word, detail)
}

/// "✓ T3".
pub fn marked(task: &TaskView) -> String {
    let (style, word, _) = standing(task);
    format!("{style}{} {}{style:#}", word.split(' ').next().unwrap_or_default(), task.spec.id)
}

/// "T3 is on hold: failed 3 times".
pub fn new_status(edited: &Edited) -> String {
    let Some(task) = &edited.task else { return String::new() };
    let (id, status) = (&task.spec.id, task.state.status);
    match standing(task).2 {
        _ if task.ready => format!("{id} is ready"),
        detail if detail.is_empty() => format!("{id} is {status}"),
        detail => format!("{id} is {status} ({detail})"),
    }
}

/// Each field with its label, but for the id, title and status. One that is not set is empty.
pub(super) fn fields(task: &TaskView, attempts: &[Attempt]) -> Vec<(&'static str, String)> {
    let spec = &task.spec;
    let optional = |text: &Option<Text>| text.as_deref().unwrap_or_default().to_owned();
    let bullets = |entries: &[Text]| entries.iter().map(|entry| format!("- {entry}")).join("\n");
    let approval = if task.state.approved { "given" } else { "needed" };
    vec![
        ("Description", optional(&spec.description)),
        (
            "Steps",
            spec.steps.iter().zip(1..).map(|(step, number)| format!("{number}. {step}")).join("\n"),
        ),
        ("Criteria", bullets(&spec.acceptance_criteria)),
        ("Active form", optional(&spec.active_form)),
        ("Phase", optional(&spec.phase)),
        ("Parent", optional(&spec.parent)),
        ("Depends on", spec.depends_on.join(", ")),
        ("Reviews", optional(&spec.reviews)),
        ("Priority", if spec.priority == 0 { String::new() } else { spec.priority.to_string() }),
        ("Role", optional(&spec.role)),
        ("Labels", spec.labels.join(", ")),
        ("Paths", spec.paths.join("\n")),
        ("Resources", spec.resources.join(", ")),
        ("Tools", spec.allowed_tools.join(", ")),
        ("Approval", if spec.needs_approval { approval.into() } else { String::new() }),
        ("Notes", optional(&spec.notes)),
        ("Summary", optional(&spec.summary)),
        ("Evidence", bullets(&spec.evidence)),
        ("Session", optional(&spec.session)),
        ("Source", optional(&spec.source)),
        ("Metadata", spec.metadata.iter().map(|(key, value)| format!("{key}: {value}")).join("\n")),
        ("Attempts", history(task, attempts)),
    ]
}

/// Every field that is set, then the caller's own.
pub fn details(task: &TaskView, attempts: &[Attempt], more: Vec<(&str, String)>) -> String {
    let (spec, (style, word, detail)) = (&task.spec, standing(task));
    let status = after_label("Status", format!("{style}{word}{style:#}  {detail}").trim_end());
    let fields = labelled(fields(task, attempts).into_iter().chain(more));
    let heading = format!("{STRONG}{}{STRONG:#}  {}", spec.id, line(&spec.title));
    [heading, status].into_iter().chain(fields).join("\n")
}

/// With what blocks it and who runs it.
pub fn in_full(got: &Got) -> String {
    let Got { task, runs, .. } = got;
    let blockers = task
        .blocked_by
        .iter()
        .map(|other| format!("{} {} ({})", other.id, excerpt(&other.title, 60), other.status));
    let state = &task.state;
    let reported =
        got.reported.as_ref().map(|_| "done, which its claimant has yet to check".into());
    let more = vec![
        ("In all", attempt::totals(&got.totals)),
        ("Guidance", guidance(&got.guidance)),
        ("Blocked by", blockers.chain(task.more_blockers.then(|| "and more".into())).join("\n")),
        ("Runs", runs.iter().map(run).join("\n")),
        ("Reported", reported.unwrap_or_default()),
        ("Changed", format!("{}, in revision {}", time(state.updated_at), state.revision)),
    ];

    details(task, &got.attempts, more)
}

/// A line for each field that is set.
pub fn labelled<'a>(
    fields: impl IntoIterator<Item = (&'a str, String)>,
) -> impl Iterator<Item = String> {
    let set = fields.into_iter().filter(|(_, value)| !value.is_empty());
    set.map(|(label, value)| after_label(label, &block(&value, LABEL_WIDTH)))
}

fn after_label(label: &str, value: &str) -> String {
    format!("{FAINT}{label:LABEL_WIDTH$}{FAINT:#}{value}")
}

/// What people have said about a task, a message to a line.
pub fn guidance(messages: &[Arc<Message>]) -> String {
    let describe = |message: &Arc<Message>| {
        let by = message.by.as_deref().unwrap_or("someone");
        let queued = if message.kept { "" } else { " (queued)" };
        format!("{by}{queued}: {}", message.text.lines().join("\n  "))
    };
    messages.iter().map(describe).join("\n")
}

/// A summary that the task itself shows is not repeated.
fn history(task: &TaskView, attempts: &[Attempt]) -> String {
    let describe = |record: &Attempt| {
        let mut record = record.clone();
        record.summary.take_if(|summary| task.spec.summary.as_ref() == Some(summary));
        attempt::attempt(&record)
    };
    attempts.iter().map(describe).join("\n")
}
