//! Results and notifications. A client ignores the fields that it does not know.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::{
    Action, Attempt, Cause, Flag, Message, PastAttempt, Report, RunStatus, Settings, Signals, Spec,
    Status, Totals,
};
use crate::{Text, Time, is_default};

/// Declares structs that omit their empty fields.
macro_rules! replies {
    ($($item:item)*) => {$(
        #[serde_with::apply(
            Option => #[serde(default, skip_serializing_if = "Option::is_none")],
            Vec => #[serde(default, skip_serializing_if = "Vec::is_empty")],
            bool => #[serde(default, skip_serializing_if = "is_default")],
        )]
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        $item
    )*};
}

/// Whatever an engine can answer.
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Reply {
    Edited(Edited),
    Claimed(Claimed),
    Got(Got),
    Page(Page),
    Explanation(Explanation),
    Description(Description),
    Digest(DigestText),
    Sources(Sources),
    Messages(Messages),
    Applied(Applied),
    Recovered(Recovered),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "method", content = "params", rename_all = "snake_case")]
pub enum Notification {
    Event(Event),
    /// Asks a worker for a `running` event for each run that it holds.
    StatusRequest {
        version: u32,
        timestamp: Time,
    },
    Message {
        list: Text,
        message: Arc<Message>,
    },
    /// A run that lived by this connection is over, and not by a call on it.
    RunEnded {
        list: Text,
        task: Text,
        run: Text,
    },
    Stopping {},
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Claimed,
    /// No task is open.
    #[default]
    Finished,
    /// Some task is in progress, or ready but not for this claim.
    Busy,
    /// A person must act.
    Stuck,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StartedBy {
    /// One that needed it.
    #[default]
    Command,
    /// `tasklane serve`.
    Hand,
    Systemd,
}

/// The part of a task that the daemon decides.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StateView {
    #[serde_with(skip_apply)]
    pub status: Status,
    /// Why the task is on hold or awaits approval, or was dropped or rejected.
    pub hold_reason: Option<Text>,
    pub owner: Option<Text>,
    /// The number of the latest attempt, or 0 before the first.
    pub attempt: u32,
    /// Since the task was added or last reopened.
    pub failures: u32,
    pub approved: bool,
    /// It was finished once, and someone thought otherwise.
    pub reopened: bool,
    pub previous_attempts: Vec<PastAttempt>,
    /// The list's revision at this task's last change.
    pub revision: u64,
    pub created_at: Time,
    pub updated_at: Time,
    /// When the latest attempt began.
    pub started_at: Option<Time>,
    pub finished_at: Option<Time>,
}

replies! {
    pub struct Empty {}

    pub struct Welcome {
        pub protocol: u32,
        pub version: Text,
        pub pid: u32,
        pub started_by: Option<StartedBy>,
    }

    pub struct DaemonStatus {
        pub version: Text,
        pub pid: u32,
        pub started_by: StartedBy,
        pub uptime_ms: u64,
        pub lists: usize,
        /// Tasks, in all of them.
        pub in_progress: usize,
        /// The names of those that are connected.
        pub workers: Vec<Text>,
        pub commits: u64,
        /// Of the last thousand.
        pub commit_ms_median: Option<f64>,
        pub commit_ms_p99: Option<f64>,
        pub database_bytes: u64,
    }

    pub struct BackupPart {
        /// Of the whole copy.
        pub bytes: u64,
        pub base64: String,
    }

    pub struct TaskView {
        #[serde(flatten)]
        pub spec: Arc<Spec>,
        #[serde(flatten)]
        pub state: StateView,
        #[serde_with(skip_apply)]
        pub ready: bool,
        #[serde_with(skip_apply)]
        pub blocked_by: Vec<Brief>,
        /// `blocked_by` was cut short.
        pub more_blockers: bool,
    }

    /// Enough of another task to know it by.
    pub struct Brief {
        pub id: Text,
        pub title: Text,
        pub status: Status,
    }

    /// What an edit changed.
    pub struct Edited {
        pub revision: u64,
        /// The tasks that were added, dropped, removed or otherwise acted on together.
        pub ids: Vec<Text>,
        pub task: Option<Box<TaskView>>,
        #[serde_with(skip_apply)]
        pub unblocked: Vec<Text>,
        /// The tasks that this edit completed, groups included.
        pub completed: Vec<Text>,
        /// The messages that were queued or taken off the queue.
        pub message_ids: Vec<u64>,
        /// The revision that `list.undo` reverted.
        pub undone: Option<u64>,
        pub messages: Vec<Arc<Message>>,
        pub next: Option<Box<Claimed>>,
        /// After a plan is replaced, and in a dry run.
        pub outlook: Option<Outlook>,
        /// The record that `details` were given for.
        pub attempt: Option<Box<Attempt>>,
    }

    /// How much of a plan's work can go on at once.
    pub struct Outlook {
        /// Groups aside.
        pub open: usize,
        pub ready: usize,
        /// The most tasks that must still be done one after another, with those of other plans.
        pub longest_chain: usize,
    }

    pub struct Claimed {
        pub outcome: Outcome,
        pub revision: u64,
        pub task: Option<Box<TaskView>>,
        pub run: Option<Text>,
        pub metadata: Option<RunMetadata>,
        pub previous_attempts: Vec<PastAttempt>,
        pub dependencies: Vec<Dependency>,
        pub messages: Vec<Arc<Message>>,
        /// The run that a claim with `delegate` started, while it is live.
        pub delegated_run: Option<Text>,
        pub briefing: Option<Box<Briefing>>,
    }

    /// All that the worker of a claimed task should be told, besides the task.
    pub struct Briefing {
        /// The list's.
        pub identity: Text,
        pub goal: Option<Text>,
        pub failure_limit: u32,
        pub attempts: Vec<Attempt>,
        pub totals: Totals,
        pub guidance: Vec<Arc<Message>>,
        /// What is on the queue for the task or the claim's agent. It is not marked as sent.
        pub queued: Vec<Arc<Message>>,
        /// What the task waited for, the nearest first.
        pub inputs: Vec<Input>,
        /// `inputs` was cut short.
        pub more_inputs: bool,
    }

    /// What became of a task that another waited for.
    pub struct Input {
        pub id: Text,
        pub title: Text,
        pub status: Status,
        pub summary: Option<Text>,
        /// Those of its records, oldest first.
        pub commits: Vec<Text>,
        /// Those of its last completion.
        pub flags: Vec<Flag>,
    }

    /// What an agent's lifecycle events must carry to be tied to an attempt.
    pub struct RunMetadata {
        #[serde(rename = "pi.todo/list-id")]
        pub list: Text,
        #[serde(rename = "pi.todo/task-id")]
        pub task: Text,
        #[serde(rename = "tasklane/attempt")]
        pub attempt: Text,
    }

    pub struct Dependency {
        pub id: Text,
        pub title: Text,
        pub status: Status,
        pub summary: Option<Text>,
    }

    pub struct Got {
        pub revision: u64,
        pub task: Box<TaskView>,
        pub runs: Vec<RunView>,
        /// The last ten that have ended, oldest first.
        pub attempts: Vec<Attempt>,
        #[serde(default)]
        pub totals: Totals,
        /// What people have said about the task, oldest first.
        pub guidance: Vec<Arc<Message>>,
        /// The present attempt's delegated run has reported that the task is done.
        pub reported: Option<Report>,
    }

    /// A live run, less its id.
    pub struct RunView {
        pub agent: Text,
        pub delegated: bool,
        pub status: RunStatus,
        pub signals: Signals,
        pub progress: Option<Value>,
    }

    pub struct Counts(pub BTreeMap<Status, usize>);

    pub struct Page {
        pub revision: u64,
        pub counts: Counts,
        #[serde_with(skip_apply)]
        pub tasks: Vec<TaskView>,
        pub next_cursor: Option<Text>,
    }

    /// A list at a glance. It is stored with each commit, so an overview loads no list.
    pub struct Summary {
        pub revision: u64,
        pub updated_at: Time,
        /// The start of the goal.
        pub goal: Option<Text>,
        /// Of each status, in the order in which `Status` declares them.
        pub counts: [usize; 7],
        pub ready: usize,
        pub paused: bool,
        pub archived: bool,
        pub shared: bool,
    }

    pub struct Description {
        pub list: Text,
        /// It outlives a rename, and differs in a fork and after a delete.
        pub identity: Option<Text>,
        pub revision: u64,
        pub updated_at: Time,
        pub counts: Counts,
        /// How many tasks are ready.
        pub ready: usize,
        /// What a claim that gets nothing is told.
        pub outcome: Outcome,
        /// The n of the last id `Tn` that has been used.
        #[serde(default, skip_serializing_if = "is_default")]
        pub last_number: u64,
        #[serde(flatten)]
        pub settings: Arc<Settings>,
    }

    pub struct Lists {
        /// Of their settings, only `paused`, `archived`, `shared` and the start of `goal`.
        #[serde_with(skip_apply)]
        pub lists: Vec<Description>,
        pub next_cursor: Option<Text>,
    }

    pub struct Explanation {
        pub revision: u64,
        pub task: Brief,
        /// Empty if nothing keeps the task from starting. What needs a person comes first.
        #[serde_with(skip_apply)]
        pub causes: Vec<WaitCause>,
    }

    pub struct WaitCause {
        /// What the task waits for, what that waits for, and so on to the cause.
        pub chain: Vec<Brief>,
        /// How many tasks were left out before the last of `chain`.
        pub skipped: usize,
        pub reason: String,
        /// What would remove the cause, unless time will.
        pub command: Option<String>,
        pub needs_person: bool,
    }

    pub struct DigestText {
        pub revision: u64,
        pub text: String,
    }

    pub struct Sources {
        /// Sorted.
        #[serde_with(skip_apply)]
        pub sources: Vec<Text>,
        pub next_cursor: Option<Text>,
    }

    pub struct Messages {
        pub messages: Vec<Arc<Message>>,
    }

    pub struct Applied {
        #[serde_with(skip_apply)]
        pub applied: bool,
        pub reason: Option<String>,
        pub messages: Vec<Arc<Message>>,
    }

    pub struct Recovered {
        pub revision: u64,
        #[serde_with(skip_apply)]
        pub released: Vec<Text>,
    }

    pub struct Watching {
        pub revision: u64,
    }

    /// One revision, as `list.watch` and `list.log` tell of it.
    pub struct Event {
        pub list: Text,
        pub revision: u64,
        pub at: Time,
        pub by: Option<Text>,
        pub action: Action,
        pub reason: Option<Text>,
        pub forced: bool,
        /// How many tasks changed. `tasks` has the first of them.
        pub changed: usize,
        pub tasks: Vec<Touched>,
        pub completed: Vec<Text>,
    }

    pub struct Touched {
        pub id: Text,
        /// Absent if the task was removed.
        pub status: Option<Status>,
        pub owner: Option<Text>,
        /// These three are from the record of an attempt that the revision ended or added to.
        pub cause: Option<Cause>,
        pub commit: Option<Text>,
        pub flags: Vec<Flag>,
    }

    pub struct LogPage {
        /// Newest first.
        #[serde_with(skip_apply)]
        pub events: Vec<Event>,
        /// The `before` that gives the next page, if there may be one.
        pub next_before: Option<u64>,
    }
}

impl Applied {
    pub fn stale(reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), ..Self::default() }
    }
}

impl Description {
    /// How many tasks are pending, and not ready.
    pub fn waiting(&self) -> usize {
        self.counts.of(Status::Pending) - self.ready
    }
}

impl Counts {
    pub fn of(&self, status: Status) -> usize {
        self.0.get(&status).copied().unwrap_or(0)
    }

    pub fn open(&self) -> usize {
        self.0.iter().filter(|(status, _)| status.is_open()).map(|(_, count)| count).sum()
    }

    pub fn total(&self) -> usize {
        self.0.values().sum()
    }
}
