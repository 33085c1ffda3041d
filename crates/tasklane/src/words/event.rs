//! Revisions and messages.

use tasklane_core::Text;
use tasklane_core::model::{Message, MessageKind};
use tasklane_core::protocol::Event;

use super::{FAINT, NEEDY, block, fit, line, name, some, time};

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
    let stamp = format!("{:>5}  {}", event.revision, time(event.at));
    let what = format!("{:<11}{tasks}{by}{forced}{reason}", name(event.action));
    format!("{FAINT}{stamp}{FAINT:#}  {}", fit(what.trim_end(), stamp.len() + 2))
}

pub fn message(message: &Message) -> String {
    let kind = match message.kind {
        MessageKind::Steer => "Steer",
        MessageKind::FollowUp => "Follow-up",
    };
    let by = message.by.as_ref().map(|by| format!(" from {}", line(by))).unwrap_or_default();
    format!("{NEEDY}{kind}{by}:{NEEDY:#} {}", block(&message.text, 2))
}
