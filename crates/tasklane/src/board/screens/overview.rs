//! Every list, and under each its workers.

use itertools::Itertools;
use tasklane_core::model::Status;
use tasklane_core::protocol::{Description, Got, Outcome};
use textwrap::core::display_width;

use super::{Canvas, Pane, Row, Target, ending, padded, within};
use crate::board::sight::{Paged, Screen, column_sizes};
use crate::words::{self, BUSY, FAINT, GOOD, NEEDY, STRONG};

const BAR_WIDTH: usize = 12;

pub fn pane(lists: &Paged<(Description, Vec<Got>)>, canvas: &Canvas) -> Pane {
    // What needs a person comes first, then what is going on.
    let urgency = |list: &Description| {
        let [needs, _, _, active, _] = column_sizes(list);
        (
            needs == 0 && list.outcome != Outcome::Stuck,
            active == 0,
            list.outcome == Outcome::Finished,
        )
    };
    let mut rows = Vec::new();
    for (list, held) in lists.items.iter().sorted_by_key(|(list, _)| urgency(list)) {
        let name = ending(&list.list, canvas.room());
        let goal = list.settings.goal.as_deref().unwrap_or_default();
        let goal = within(goal, canvas.room().saturating_sub(display_width(&name) + 2));
        let target = Target { list: list.list.clone(), screen: Screen::Kanban, task: None };
        rows.push(Row::new(
            &format!("{STRONG}{name}{STRONG:#}  {FAINT}{goal}{FAINT:#}\n{}", summary(list)),
            target,
        ));
        rows.extend(workers(list, held, canvas));
        let unnamed = list.counts.of(Status::InProgress).saturating_sub(held.len());
        rows.extend(
            (unnamed > 0).then(|| Row::new(&format!("  {FAINT}and {unnamed} more{FAINT:#}"), None)),
        );
        rows.push(Row::new("", None));
    }
    Pane { rows, ..canvas.page(0, &lists.next) }
}

/// Its state, its progress and its counts, on one line.
pub fn summary(list: &Description) -> String {
    let [needs, waiting, ready, active, _] = column_sizes(list);
    let (style, state) = match list.outcome {
        _ if list.settings.archived => (FAINT, "archived"),
        Outcome::Finished => (GOOD, "settled"),
        _ if list.settings.paused => (NEEDY, "paused"),
        Outcome::Stuck => (NEEDY, "stuck"),
        _ if active > 0 => (BUSY, "active"),
        _ => (FAINT, "dormant"),
    };
    let done = list.counts.of(Status::Completed) + list.counts.of(Status::Abandoned);
    let filled = (done * BAR_WIDTH).checked_div(list.counts.total()).unwrap_or(0);
    let bar = format!(
        "{GOOD}{}{GOOD:#}{FAINT}{}{FAINT:#}",
        "█".repeat(filled),
        "░".repeat(BAR_WIDTH - filled)
    );
    let needs =
        if needs > 0 { format!(" · {NEEDY}{needs} for you{NEEDY:#}") } else { String::new() };
    format!(
        "{style}{state:<7}{style:#} {bar} ✓ {done} done · {ready} open · {active} active · {waiting} blocked{needs}"
    )
}

fn workers(list: &Description, held: &[Got], canvas: &Canvas) -> Vec<Row> {
    let name = |got: &Got| {
        let role = got.task.spec.role.as_ref().map(|role| format!(" ({role})")).unwrap_or_default();
        within(
            &format!("{}{role}", got.task.state.owner.as_deref().unwrap_or_default()),
            canvas.width / 4,
        )
    };
    let width = held.iter().map(|got| display_width(&name(got))).max().unwrap_or(0);
    let row = |got: &Got| {
        let (task, run) = (&got.task, got.runs.last());
        let state = run.map(|run| words::name(run.status)).unwrap_or_default();
        let start = format!(
            "{BUSY}●{BUSY:#} {}  {FAINT}{state:<7} {:>4}{FAINT:#}  {} ",
            padded(&name(got), width),
            canvas.elapsed(task),
            task.spec.id
        );
        let room = canvas.room().saturating_sub(display_width(&start));
        let progress = got
            .runs
            .iter()
            .rev()
            .find_map(words::progress)
            .map(|progress| within(&format!("  {progress}"), room / 2))
            .unwrap_or_default();
        let title = within(&task.spec.title, room - display_width(&progress).min(room));
        let screen = Screen::Worker(task.state.owner.clone().unwrap_or_default());
        Row::new(
            &format!("{start}{title}{FAINT}{progress}{FAINT:#}"),
            Target { list: list.list.clone(), screen, task: Some((**task).clone()) },
        )
    };
    held.iter().sorted_by_key(|got| &got.task.state.owner).map(row).collect()
}
