//! A list's tasks: what needs a person across the top, and under it columns or a tree.

use itertools::Itertools;
use tasklane_core::model::Status;
use tasklane_core::protocol::{Description, TaskView};
use textwrap::core::display_width;

use super::{Canvas, FRAME, Pane, Row, columns_in, ending, within};
use crate::board::sight::{Paged, column_sizes};
use crate::words::{self, BUSY, FAINT, NEEDY, STRONG};

const TITLES: [&str; 5] = ["Needs you", "Blocked", "Ready", "Active", "Done"];

pub fn columns(list: &Description, columns: &[Paged<TaskView>], canvas: &Canvas) -> Vec<Pane> {
    let room = (canvas.width / columns_in(canvas.width, TITLES.len() - 1)).saturating_sub(FRAME);
    let pane = |(index, tasks): (usize, &Paged<TaskView>)| match index {
        0 => needs(list, tasks, canvas),
        _ => Pane {
            title: format!(" {STRONG}{}{STRONG:#} ", title(list, index, tasks, canvas)),
            rows: tasks
                .items
                .iter()
                .map(|task| Row::new(&card(task, room, canvas), canvas.target(task)))
                .collect(),
            ..canvas.page(index, &tasks.next)
        },
    };
    columns.iter().enumerate().map(pane).collect()
}

pub fn needs(list: &Description, tasks: &Paged<TaskView>, canvas: &Canvas) -> Pane {
    let row = |task: &TaskView| {
        let why = match (&task.state.hold_reason, task.state.status) {
            (_, Status::AwaitingApproval) => "to approve",
            (reason, _) => reason.as_deref().unwrap_or("on hold"),
        };
        let mark = words::marked(task);
        let room = canvas.room().saturating_sub(display_width(&mark) + 3);
        let title = within(&task.spec.title, room.saturating_sub(display_width(why)).max(room / 3));
        let why = within(why, room.saturating_sub(display_width(&title)));
        Row::new(&format!("{mark} {title}  {NEEDY}{why}{NEEDY:#}"), canvas.target(task))
    };
    Pane {
        title: format!(" {NEEDY}{STRONG}{}{STRONG:#} ", title(list, 0, tasks, canvas)),
        rows: tasks.items.iter().map(row).collect(),
        is_strip: true,
        ..canvas.page(0, &tasks.next)
    }
}

pub fn tree(list: &Description, tasks: &Paged<TaskView>, canvas: &Canvas) -> Pane {
    let mut rows = Vec::new();
    for branch in words::tree(&tasks.items, &list.settings.phases, |text, used| {
        within(text, canvas.room().saturating_sub(used))
    }) {
        rows.extend(branch.heading.map(|heading| Row::new(&heading, None)));
        rows.extend(
            branch.lines.into_iter().map(|(task, line)| Row::new(&line, canvas.target(task))),
        );
    }
    Pane { rows, ..canvas.page(1, &tasks.next) }
}

fn title(list: &Description, column: usize, tasks: &Paged<TaskView>, canvas: &Canvas) -> String {
    let (name, all) = (TITLES[column], column_sizes(list)[column]);
    match canvas.place.filter.is_empty() {
        true => format!("{name} {all}"),
        false => format!(
            "{name} {}{} of {all}",
            tasks.items.len(),
            if tasks.next.is_some() { "+" } else { "" }
        ),
    }
}

fn card(task: &TaskView, room: usize, canvas: &Canvas) -> String {
    let (state, (_, _, detail)) = (&task.state, words::standing(task));
    let mark = words::marked(task);
    let beside = room.saturating_sub(display_width(&mark) + 1);
    let (style, detail) = match state.status {
        Status::InProgress => {
            let elapsed = canvas.elapsed(task);
            (
                BUSY,
                format!("{elapsed} {}", ending(&detail, beside.saturating_sub(elapsed.len() + 1))),
            )
        }
        Status::Pending if state.failures > 0 => (NEEDY, format!("failed {}×", state.failures)),
        Status::Pending if task.spec.priority != 0 => {
            (FAINT, format!("{:+} {detail}", task.spec.priority))
        }
        _ => (FAINT, detail),
    };
    let (detail, title) = (within(&detail, beside), words::line(&task.spec.title));
    let room = room.saturating_sub(2).max(2);
    let first = textwrap::wrap(&title, room).swap_remove(0);
    let rest = within(title.strip_prefix(&*first).unwrap_or_default().trim_start(), room);
    let title = [&*first, &rest].into_iter().filter(|line| !line.is_empty()).join("\n  ");
    format!("{mark} {style}{detail}{style:#}\n  {title}")
}
