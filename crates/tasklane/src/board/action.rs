//! What the board can change. Each change to a task names the revision of it that was on screen.

use serde_json::{Map, Value};
use tasklane_core::model::{Spec, Status};
use tasklane_core::protocol::{
    Abandon, Add, Batch, Decide, Edit, Get, Hold, NewTask, Release, Reopen, SendMessage, TaskView,
    Transition, Update,
};
use tasklane_core::{Error, Text};

use crate::context::Context;
use crate::exit::Result;
use crate::words;

pub enum Action {
    Add(Text),
    Undo,
    /// With what the person typed for it.
    On(Box<TaskView>, Verb, Text),
}

#[derive(Clone, PartialEq)]
pub enum Verb {
    Approve,
    Reject,
    Hold,
    Reopen,
    Release,
    Drop,
    Steer,
    Prioritise(i64),
    Edit(Map<String, Value>),
}

impl Action {
    /// The task, if this is a draft of it.
    pub fn edited_task(&self) -> Option<Text> {
        if let Self::On(task, Verb::Edit(_), _) = self { Some(task.spec.id.clone()) } else { None }
    }

    /// Returns what came of it, in a line.
    pub fn send(self, context: &mut Context) -> Result<String> {
        match self {
            Self::Add(title) => {
                let task = NewTask {
                    spec: Spec { title, ..Spec::default() }.into(),
                    ..NewTask::default()
                };
                Ok(words::did("Added", &context.change(&Add { tasks: vec![task] })?.ids, ""))
            }
            Self::Undo => {
                let (what, tasks) = context
                    .undo()?
                    .map(|event| (words::name(event.action), event.tasks))
                    .unwrap_or_default();
                let ids = Vec::from_iter(tasks.into_iter().map(|task| task.id));
                Ok(format!("Undone: {what} {}", words::some(&ids)))
            }
            Self::On(task, verb, text) => verb.send(context, &task, text),
        }
    }
}

impl Verb {
    fn send(self, context: &mut Context, shown: &TaskView, text: Text) -> Result<String> {
        let (task, expected_revision) = (shown.spec.id.clone(), Some(shown.state.revision));
        // A list that is made anew counts its ids and revisions from 1 again.
        let made = context.fetch(&Get { task: task.clone(), at: None })?.task.state.created_at;
        if made != shown.state.created_at {
            return Err(
                Error::conflict(format!("{task} is another task by now"), "Look again.").into()
            );
        }
        let reason = Some(text.clone()).filter(|text| !text.trim().is_empty());
        // The person was told that it ends the attempt.
        let force = shown.state.status == Status::InProgress;
        let transition = Transition {
            details: None,
            task: task.clone(),
            run: None,
            force,
            reason: reason.clone(),
            expected_revision,
        };
        let edited = match self {
            Self::Approve | Self::Reject => context.change(&Decide {
                task,
                approve: self == Self::Approve,
                reason,
                expected_revision,
            })?,
            Self::Hold => context.change(&Hold(transition))?,
            Self::Reopen if reason.is_none() => context.change(&Reopen(transition))?,
            Self::Reopen => {
                let answer =
                    SendMessage { task: Some(task.clone()), text, ..SendMessage::default() };
                let edits = vec![Edit::Reopen(Reopen(transition)), Edit::SendMessage(answer)];
                context.change(&Batch { edits, ..Batch::default() })?;
                return Ok(format!("Reopened {task}. Its next worker gets your answer"));
            }
            Self::Release => context.change(&Release(transition))?,
            Self::Drop => {
                let abandon = Abandon {
                    task: Some(task),
                    force,
                    reason,
                    expected_revision,
                    ..Abandon::default()
                };
                return Ok(words::did(
                    "Dropped",
                    &context.change(&abandon)?.ids,
                    "Nothing was left to drop.",
                ));
            }
            Self::Steer => {
                context.change(&SendMessage {
                    task: Some(task.clone()),
                    text,
                    ..SendMessage::default()
                })?;
                return Ok(format!("Queued for whoever has {task}"));
            }
            Self::Prioritise(priority) => {
                Self::Edit(Map::from_iter([("priority".into(), priority.into())]))
                    .send(context, shown, text)?;
                return Ok(format!("{task} has priority {priority}"));
            }
            Self::Edit(patch) => {
                context.change(&Update {
                    task: task.clone(),
                    patch,
                    expected_revision,
                    ..Update::default()
                })?;
                return Ok(format!("Edited {task}"));
            }
        };
        Ok(words::new_status(&edited))
    }
}
