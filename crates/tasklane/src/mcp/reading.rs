//! `todo_list` and `todo_get`.

use std::sync::Arc;

use serde_json::{Value, json};
use tasklane_client::on;
use tasklane_core::model::{Message, Status};
use tasklane_core::protocol::{Description, Find, Got, Page, TaskView};
use tasklane_core::{Error, Result};

use super::desk::{BODY_CHARS, Desk, Reply};
use super::tools::{self, NO_PLAN, given};
use crate::words::model;

const ROWS: usize = 50;
/// What a page leaves for its heading and for the words on how to read on.
const FRAME_CHARS: usize = 1_500;
const GOAL_CHARS: usize = 500;

impl Desk {
    pub(super) fn list(&self, arguments: tools::List) -> Result<Reply> {
        let tools::List { ready_only, status, phase, text, cursor } = arguments;
        let status = match given(status) {
            None => Vec::new(),
            Some(open) if open == "open" => {
                Status::ALL.into_iter().filter(|s| s.is_open()).collect()
            }
            Some(one) => vec![one.parse().map_err(|why| Error::invalid(why, "Or say `open`."))?],
        };
        let find = Find {
            status,
            ready: ready_only.filter(|&only| only),
            phase: given(phase),
            text: given(text),
            cursor: given(cursor),
            blockers: Some(10),
            limit: Some(ROWS),
            ..Find::default()
        };
        let (found, list) = (self.session.send(&on(&self.terms.list), &find), self.describe()?);
        let (page, rows) = match list.counts.total() {
            0 => (Page::default(), vec![NO_PLAN.into()]),
            _ => self.rows(found.wait()?, find)?,
        };
        let goal = list.settings.goal.as_ref();
        let goal = goal.map(|goal| model::field("Goal", model::split(goal, GOAL_CHARS).0));
        let ending = match &page.next_cursor {
            Some(cursor) => Some(format!("There are more: call again with cursor \"{cursor}\".")),
            None => rows.is_empty().then(|| "No task matches.".into()),
        };
        let lines: Vec<String> =
            [heading(&list)].into_iter().chain(goal).chain(rows).chain(ending).collect();
        Ok(self.reply(lines.join("\n"), None, || {
            json!({
                "list_id": self.terms.list, "revision": list.revision,
                "global_direction": list.settings.goal, "summary": summary(&list),
                "tasks": page.tasks.iter().map(details).collect::<Vec<_>>(),
                "truncated_tasks": page.next_cursor.is_some(),
            })
        }))
    }

    /// Only the daemon can make a cursor, so a page that does not fit is asked for again, shorter.
    fn rows(&self, page: Page, find: Find) -> Result<(Page, Vec<String>)> {
        let (rows, mut used): (Vec<String>, _) =
            (page.tasks.iter().map(|task| self.row(task)).collect(), 0);
        let fits = |row: &&String| {
            used += row.chars().count() + 1;
            used <= BODY_CHARS - FRAME_CHARS
        };
        match rows.iter().take_while(fits).count() {
            fitting if fitting < rows.len() => {
                let find = Find { limit: Some(fitting), ..find };
                self.rows(self.read(&find)?, find)
            }
            _ => Ok((page, rows)),
        }
    }

    pub(super) fn get(&self, tools::Get { id, offset }: tools::Get) -> Result<Reply> {
        let got = self.got(&id)?;
        let task = &got.task;
        let text = format!("{}\n{}", self.row(task), self.page(&got, offset.unwrap_or(0)));
        Ok(self.reply(text, Some(&task.spec.id), || details(task)))
    }

    /// The task's fields from `offset`, as far as a reply has room.
    pub(super) fn page(&self, got: &Got, offset: usize) -> String {
        let mut task = got.task.clone();
        // The plan's path leads into the user's checkout, and a child's brief has the one in its workspace.
        if self.terms.assignment.is_some() {
            Arc::make_mut(&mut task.spec).source = None;
        }
        let particulars = model::particulars(&task, &got.attempts);
        let whole = format!("{particulars}\n{}", self.guidance(&got.guidance));
        page_of(whole.trim_end(), offset, BODY_CHARS - 2 * FRAME_CHARS)
    }

    /// Leaves out the messages that are about to be delivered by themselves.
    pub(super) fn guidance(&self, guidance: &[Arc<Message>]) -> String {
        let books = self.books.lock();
        let mut guidance = guidance.to_vec();
        guidance.retain(|message| !books.has_letter(message.id));
        model::guidance(&guidance)
    }
}

pub fn page_of(whole: &str, offset: usize, chars: usize) -> String {
    match model::split(model::split(whole, offset).1, chars) {
        (all, "") => all.into(),
        (part, _) => {
            format!("{part}…\nFor the rest, call todo_get with offset {}.", offset + chars)
        }
    }
}

pub fn heading(list: &Description) -> String {
    let of = |status| list.counts.of(status);
    let (completed, total, active) =
        (of(Status::Completed), list.counts.total(), of(Status::InProgress));
    let (ready, blocked) = (list.ready, list.waiting());
    let others = [Status::AwaitingApproval, Status::OnHold, Status::Abandoned, Status::Rejected];
    let others = others.into_iter().filter(|&status| of(status) > 0);
    let others: String = others.map(|status| format!("; {} {status}", of(status))).collect();
    let paused = if list.settings.paused { "; paused" } else { "" };
    format!(
        "{completed}/{total} completed; {active} active; {ready} ready; {blocked} blocked{others}{paused}"
    )
}

fn summary(list: &Description) -> Value {
    let of = |status| list.counts.of(status);
    json!({
        "total": list.counts.total(), "pending": of(Status::Pending),
        "in_progress": of(Status::InProgress), "completed": of(Status::Completed),
        "ready": list.ready, "blocked": list.waiting(),
    })
}

/// The task with the fields that pi-todo always has.
pub fn details(task: &TaskView) -> Value {
    let mut details = json!(task);
    (details["subject"], details["depends_on"]) =
        (json!(task.spec.title), json!(task.spec.depends_on));
    details
}
