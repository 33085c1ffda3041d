//! A list as Markdown.

use tasklane_core::model::Status;
use tasklane_core::protocol::TaskView;

/// A checklist with the markers of a kanban board.
pub fn markdown(tasks: &[TaskView]) -> String {
    let line = |task: &TaskView| {
        let marker = match task.state.status {
            Status::Pending => ' ',
            Status::AwaitingApproval => '?',
            Status::InProgress => '~',
            Status::OnHold => '!',
            Status::Completed => 'x',
            Status::Abandoned | Status::Rejected => '-',
        };
        format!("- [{marker}] {}  `({})`\n", escape(&task.spec.title), task.spec.id)
    };
    tasks.iter().map(line).collect()
}

fn escape(text: &str) -> String {
    let escaped = |c: char| match c {
        _ if c.is_control() => format!("&#{};", c as u32),
        _ if "\\`*_[]<>&~|".contains(c) => format!("\\{c}"),
        _ => c.into(),
    };
    text.chars().map(escaped).collect()
}
