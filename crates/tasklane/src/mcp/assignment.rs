//! A task that the server was started for, by a runner or by the agent that claimed it.

use serde_json::Value;
use tasklane_client::{on, running, unique};
use tasklane_core::protocol::{Lifecycle, RunMetadata};
use tasklane_core::{Text, fingerprint};

use super::desk::{Desk, Holding};
use crate::options::variable;

#[derive(Clone)]
pub struct Assignment {
    pub list: Option<Text>,
    pub task: Text,
    pub run: Text,
    /// Given if the run is of our own making, and the daemon has yet to hear of it.
    attempt: Option<Text>,
}

impl Assignment {
    /// `PI_AGENT_CONTEXT` comes first, as a subagent inherits the other variables from its parent.
    pub fn from_env() -> Option<Self> {
        let context =
            variable("PI_AGENT_CONTEXT").and_then(|json| serde_json::from_str(&json).ok());
        context.and_then(Self::from_context).or_else(|| {
            let (task, run) = variable("TASKLANE_TASK").zip(variable("TASKLANE_RUN"))?;
            Some(Self { list: None, task, run, attempt: None })
        })
    }

    fn from_context(context: Value) -> Option<Self> {
        let metadata = context.get("metadata").unwrap_or(&context);
        let text = |value: &Value| value.as_str().map(Text::from);
        let (list, task) =
            (text(&metadata[Lifecycle::LIST_KEY])?, text(&metadata[Lifecycle::TASK_KEY])?);
        let (run, attempt) = match text(&context["runId"]) {
            Some(run) => (run, None),
            None => (unique(), text(&metadata[Lifecycle::ATTEMPT_KEY]).or(Some("1".into()))),
        };
        Some(Self { list: Some(list), task, run, attempt })
    }

    /// The same in the server and in its hooks, and no way back to the run's id.
    pub fn tag(&self) -> Text {
        format!(
            "{:016x}",
            fingerprint(&(&self.list, &self.task, self.attempt.as_ref().unwrap_or(&self.run)))
        )
        .into()
    }

    pub(super) fn instructions(&self) -> String {
        // A brief says how to report. These words also reach subagents, which must not.
        if variable("TASKLANE_BRIEF").is_some() {
            return format!(
                "This server was started for the task {}. Replies may carry steering from the user: follow it.",
                self.task
            );
        }
        format!(
            "You were started for the task {0}, which is already claimed for you. todo_get shows it. Before you \
             stop, call todo_update with id {0} and a status: completed with a summary, failed with a reason, or \
             on_hold with your question. Work that is not reported does not count. Replies may carry steering \
             from the user: follow it.",
            self.task
        )
    }

    pub(super) fn take_up(&self, desk: &Desk) {
        let Self { task, run, .. } = self;
        if let Some(attempt) = self.attempt.clone() {
            let metadata =
                RunMetadata { list: desk.terms.list.clone(), task: task.clone(), attempt };
            let event = running(run.clone(), desk.agent.clone(), &metadata);
            // If it is stale, the first call that names the run says so.
            desk.session.send(&on(&desk.terms.list), &event);
        }
        desk.books.lock().holdings.push(Holding::new(task.clone(), run.clone()));
    }
}
