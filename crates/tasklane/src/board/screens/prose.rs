//! The screens that are read from top to bottom: a task, a worker, and how to begin.

use itertools::Itertools;
use tasklane_core::Text;
use tasklane_core::protocol::{Event, Got, WaitCause};

use super::{Canvas, Pane, Row, Target, styled};
use crate::board::sight::Screen;
use crate::words::{self, LABEL_WIDTH, STRONG};

const LOG_LINES: usize = 30;

pub fn task(
    got: &Got,
    causes: &[WaitCause],
    history: &[Event],
    log: &str,
    canvas: &Canvas,
) -> Pane {
    let log = log.lines().tail(LOG_LINES).map(|line| format!("  {}", words::line(line))).join("\n");
    let sections = [
        (
            "Why it cannot start",
            causes.iter().map(|cause| words::cause(cause, &Default::default())).join("\n"),
        ),
        ("History", history.iter().rev().map(words::whole_event).join("\n")),
        ("The end of its log", log),
    ];
    let sections = sections.iter().filter(|(_, text)| !text.is_empty());
    let rest =
        sections.map(|(heading, text)| format!("\n{STRONG}{heading}{STRONG:#}\n{text}")).join("\n");
    let rows = wrapped(&words::in_full(got), LABEL_WIDTH, canvas)
        .chain(wrapped(&rest, 4, canvas))
        .collect();
    Pane {
        title: " Task ".into(),
        rows,
        subject: Some(canvas.target(&got.task)),
        ..Pane::default()
    }
}

pub fn worker(name: &Text, held: &[Got], canvas: &Canvas) -> Pane {
    let mut fields = vec![("List", canvas.place.list.to_string())];
    for Got { task, runs, .. } in held {
        fields.extend([
            ("Task", format!("{} {}", task.spec.id, task.spec.title)),
            ("Role", task.spec.role.as_deref().unwrap_or_default().into()),
            ("Attempt", format!("{}, for {}", task.state.attempt, canvas.elapsed(task))),
        ]);
        for run in runs {
            fields.extend([
                ("Delegated to", if run.delegated { run.agent.to_string() } else { String::new() }),
                ("State", words::name(run.status)),
                (
                    "Liveness",
                    words::liveness(run)
                        .map(|signal| format!("it keeps the task {signal}"))
                        .join("\n"),
                ),
                ("Progress", words::progress(run).unwrap_or_default()),
            ]);
        }
    }
    fields.extend(held.is_empty().then(|| ("Task", "none at the moment".into())));
    let text =
        format!("{STRONG}{}{STRONG:#}\n{}", words::line(name), words::labelled(fields).join("\n"));
    let subject: Option<Target> = held.first().map(|got| canvas.target(&got.task));
    Pane {
        title: " Worker ".into(),
        rows: wrapped(&text, LABEL_WIDTH, canvas).collect(),
        subject,
        ..Pane::default()
    }
}

pub fn nothing(is_missing: bool, canvas: &Canvas) -> Pane {
    let begin = format!(
        "Press {STRONG}n{STRONG:#} to add a task, or in another terminal:\n\n  tasklane import plan.md\n  tasklane run -j 4 --agent claude"
    );
    let text = match &canvas.place.screen {
        Screen::Task(id) => format!("{id} is gone, or its list is."),
        Screen::Overview if !canvas.place.filter.is_empty() => {
            "No list has that in its name.".into()
        }
        _ if is_missing => format!(
            "This list is not made yet, or was renamed or deleted. {STRONG}Esc{STRONG:#} shows every list.\n\n{begin}"
        ),
        _ => format!("There are no tasks yet. {begin}"),
    };
    Pane { rows: wrapped(&text, 0, canvas).collect(), ..Pane::default() }
}

/// A row for each line. On a wide enough screen, what runs over is indented.
pub fn wrapped(text: &str, indent: usize, canvas: &Canvas) -> impl Iterator<Item = Row> + use<> {
    let indent = " ".repeat(1 + if canvas.room() > 3 * indent { indent } else { 0 });
    let options =
        textwrap::Options::new(canvas.room().max(2)).initial_indent(" ").subsequent_indent(&indent);
    let text = text.lines().map(|line| textwrap::fill(line, &options)).join("\n");
    styled(&text).lines.into_iter().map(|line| Row { text: line.into(), target: None })
}
