//! `todo_update`, `todo_release` and `todo_delete`.

use serde_json::{Map, Value, json};
use tasklane_core::model::Status;
use tasklane_core::protocol::{
    Abandon, Complete, Decide, Edit, Edited, Fail, Hold, Release, Remove, Reopen, SendBack,
    TaskView, Transition, Update,
};
use tasklane_core::{Error, ErrorKind, Result, Text};

use super::desk::{Desk, Reply};
use super::mail::Letter;
use super::reading::details;
use super::tools::{self, NewStatus};
use crate::words;

impl Desk {
    pub(super) fn update(&self, mut update: tools::Update) -> Result<Reply> {
        let (task, mut transition) = self.target(&update.id, update.reason.take(), update.force)?;
        let status = update.status.filter(|&status| !is_already(&task, status, &transition));
        if transition.reason.is_some() && update.status.is_none() {
            return Err(Error::invalid(
                "`reason` goes with a `status`",
                "Give one, or use `notes`.",
            ));
        }
        // The result is that of whoever did complete it.
        if update.status == Some(NewStatus::Completed) && status.is_none() {
            let text =
                format!("It was completed already, so nothing is changed.\n{}", self.row(&task));
            return Ok(self.reply(text, Some(&task.spec.id), || details(&task)));
        }

        // Evidence is added by a completion, where an edit would replace it.
        let result = (status == Some(NewStatus::Completed))
            .then(|| (update.summary.take(), update.evidence.take().unwrap_or_default()));
        transition.expected_revision = update.expected_revision;
        let append_notes = update.append_notes.take();
        let (patch, mut edits) = (into_patch(update), Vec::new());
        if !patch.is_empty() || append_notes.is_some() {
            let Transition { task, run, force, .. } = transition.clone();
            let expected_revision = transition.expected_revision.take();
            edits.push(Edit::Update(Update {
                task,
                run,
                force,
                expected_revision,
                append_notes,
                patch,
            }));
        }
        let run = transition.run.clone();
        if let Some(status) = status {
            edits.push(self.transition(&task, status, transition, result.unwrap_or_default())?);
        }
        let edited = match self.edit(&task, run.filter(|_| status.is_some()), edits) {
            Err(Error { kind: ErrorKind::RunRequired, .. }) => return Err(self.not_yours(&task)),
            edited => edited?,
        };
        self.describe_change(&task, &edited, status.is_some())
    }

    pub(super) fn release(&self, release: tools::Release) -> Result<Reply> {
        let (task, transition) = self.target(&release.id, release.reason, release.force)?;
        let edited =
            self.edit(&task, transition.run.clone(), vec![Edit::Release(Release(transition))])?;
        self.describe_change(&task, &edited, true)
    }

    pub(super) fn delete(&self, delete: tools::Delete) -> Result<Reply> {
        let (task, Transition { run, force, .. }) = self.target(&delete.id, None, delete.force)?;
        let id = task.spec.id.clone();
        let remove = Remove {
            task: Some(id.clone()),
            detach: true,
            run: run.clone(),
            force,
            ..Remove::default()
        };
        let edited = self.edit(&task, run, vec![Edit::Remove(remove)])?;
        let (text, list) = (format!("Deleted {id}.{}", now_ready(&edited, &id)), self.describe()?);
        Ok(self.reply(text, Some(&id), || self.plan_details(&list)))
    }

    /// The task that a call names, and what the call can show in order to end its attempt.
    fn target(
        &self,
        name: &Text,
        reason: Option<Text>,
        force: Option<bool>,
    ) -> Result<(TaskView, Transition)> {
        let (task, force) = (self.task(name)?, force.unwrap_or(false));
        let id = task.spec.id.clone();
        // An assigned run is shown even once it has ended, so that nothing is done in its name.
        let assigned = self.terms.assignment.as_ref().filter(|assignment| assignment.task == id);
        let run = self.run_of(&id).or(assigned.map(|assignment| assignment.run.clone()));
        Ok((task, Transition { task: id, run, force, reason, ..Transition::default() }))
    }

    fn transition(
        &self,
        view: &TaskView,
        status: NewStatus,
        transition: Transition,
        (summary, evidence): (Option<Text>, Vec<Text>),
    ) -> Result<Edit> {
        let Transition { task, run, force, reason, expected_revision, .. } = transition.clone();
        Ok(match status {
            NewStatus::Completed => {
                let task = Some(task);
                Edit::Complete(Complete {
                    task,
                    run,
                    force,
                    summary,
                    evidence,
                    expected_revision,
                    ..Complete::default()
                })
            }
            NewStatus::InProgress => return Err(self.not_yours(view)),
            NewStatus::Pending if view.state.owner.is_some() => Edit::Release(Release(transition)),
            NewStatus::Pending => Edit::Reopen(Reopen(transition)),
            NewStatus::Failed => Edit::Fail(Fail(transition)),
            NewStatus::OnHold => Edit::Hold(Hold(transition)),
            NewStatus::SentBack => Edit::SendBack(SendBack(transition)),
            NewStatus::Abandoned => {
                let (task, phase) = (Some(task), None);
                Edit::Abandon(Abandon { task, phase, run, force, reason, expected_revision })
            }
            NewStatus::Approved | NewStatus::Rejected => {
                let approve = status == NewStatus::Approved;
                Edit::Decide(Decide { task, approve, reason, expected_revision })
            }
        })
    }

    fn not_yours(&self, task: &TaskView) -> Error {
        let hint = match task.state.owner {
            Some(_) => "Leave it to its owner, and call todo_claim for one of your own.",
            None => "It takes a claim: todo_claim.",
        };
        Error::conflict(format!("{} is not yours: {}", task.spec.id, self.row(task)), hint)
    }

    /// Makes the edits as one. `ending` is our run, if they end it.
    fn edit(&self, task: &TaskView, ending: Option<Text>, edits: Vec<Edit>) -> Result<Edited> {
        let completes = matches!(edits.last(), Some(Edit::Complete(_)));
        if completes {
            // The daemon takes a completion to mean that these were read.
            let is_for_task =
                |letter: &Letter| letter.task.as_ref().is_none_or(|id| *id == task.spec.id);
            match self.terms.assignment {
                Some(_) => self.copy_from_queue(is_for_task),
                None => self.take_off_queue(is_for_task),
            }
        }
        let result = self.change_all(edits, None);
        let is_over = result.as_ref().err().is_none_or(|error| error.kind == ErrorKind::StaleRun);
        if let Some(run) = ending.filter(|_| is_over) {
            self.let_go(&run);
            if !completes || result.is_err() {
                self.books.lock().forward_mail(&task.spec.id);
            }
        }
        result.inspect(|edited| self.books.lock().receive(edited.messages.iter().cloned()))
    }

    fn describe_change(
        &self,
        before: &TaskView,
        edited: &Edited,
        is_report: bool,
    ) -> Result<Reply> {
        let task = self.task(&before.spec.id)?;
        let id = &task.spec.id;
        let text = match is_report && self.terms.assignment.is_some() {
            true => format!(
                "Your report on {id} is recorded. See to any message below, and then end your turn."
            ),
            false => {
                let is_review =
                    task.spec.reviews.as_ref().is_some_and(|work| edited.ids.contains(work));
                let reopened = if is_review {
                    words::did("\nReopened:", &edited.ids, "")
                } else {
                    String::new()
                };
                format!("{}{reopened}{}", self.row(&task), now_ready(edited, id))
            }
        };
        Ok(self.reply(text, Some(id), || details(&task)))
    }
}

/// Whether the task is as the call would have it, so that a repeat does no harm.
fn is_already(task: &TaskView, status: NewStatus, transition: &Transition) -> bool {
    match status {
        NewStatus::InProgress => transition.run.is_some(),
        NewStatus::Completed => task.state.status == Status::Completed && transition.run.is_none(),
        NewStatus::Pending => task.state.status == Status::Pending,
        _ => false,
    }
}

fn into_patch(update: tools::Update) -> Map<String, Value> {
    let Value::Object(mut fields) = json!(update) else { return Map::new() };
    fields.retain(|name, _| !["id", "status", "expected_revision", "force"].contains(&&**name));
    fields
}

fn now_ready(edited: &Edited, except: &Text) -> String {
    let others: Vec<Text> = edited.unblocked.iter().filter(|id| *id != except).cloned().collect();
    words::did("\nNow ready:", &others, "")
}
