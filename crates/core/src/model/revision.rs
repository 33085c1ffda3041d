//! The journal's unit: who changed what, when and why.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Cause, Flag, Message, Settings, State, Task};
use crate::{Text, Time, is_default};

/// Results, not commands: replaying one consults no rule.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Revision {
    pub revision: u64,
    pub at: Time,
    pub by: Option<Text>,
    #[serde_with(skip_apply)]
    pub action: Action,
    pub reason: Option<Text>,
    /// `force` overrode a run or an approval.
    pub forced: bool,
    /// The revision that this one undid.
    pub undoes: Option<u64>,
    /// The tasks that became completed.
    pub completed: Vec<Text>,
    /// The revisions that last changed the tasks that this one removes, in order. Empty if they are
    /// many, or not known.
    pub removed_priors: Vec<u64>,
    /// Of the first attempts that it ended or added to, those that have any of this to tell.
    pub recorded: Vec<Recorded>,
    pub changes: Vec<Change>,
    pub overflow: Overflow,
}

/// What the log shows of an attempt's record.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Recorded {
    pub task: Text,
    pub cause: Option<Cause>,
    pub commit: Option<Text>,
    pub flags: Vec<Flag>,
}

/// The changes of a large revision that are stored apart from its first ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Overflow {
    pub chunks: u32,
    pub tasks: usize,
}

/// A record put or deleted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Task(Task),
    /// Only the daemon's half of a task, which keeps the claim path's rows small.
    State(Text, Arc<State>),
    /// With the number of its last attempt, from which a task of the same id goes on.
    Removed(Text, u32),
    Settings(Arc<Settings>),
    Counters(Counters),
    Message(Arc<Message>),
    MessageRemoved(u64),
    Answer(Arc<Answer>),
}

/// The last numbers handed out. They never go back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counters {
    pub task: u64,
    pub message: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub forgotten: Forgotten,
    /// Tells this list from any other that has had its name. It is drawn once, at random.
    #[serde(skip_serializing_if = "is_default")]
    pub identity: Option<u64>,
}

/// Stands for the removed tasks up to `T{number}`, none of which got past this attempt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Forgotten {
    pub number: u32,
    pub attempt: u32,
}

/// What a request with a `key` was told.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub key: Text,
    pub at: Time,
    /// Of the request, to tell a repeat from a key used twice.
    pub fingerprint: u64,
    pub json: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Added,
    #[default]
    Edited,
    Moved,
    Replaced,
    Removed,
    Cleared,
    Configured,
    Approved,
    Rejected,
    Held,
    Reopened,
    Dropped,
    SentBack,
    Completed,
    Batch,
    Restored,
    Undone,
    Forked,
    Claimed,
    /// A run told of its state or its result, or a record was added to.
    Reported,
    Failed,
    Released,
    Interrupted,
    Recovered,
    Queued,
    Dequeued,
}

impl Action {
    /// Whether `undo` considers it. The comings and goings of workers and messages are not edits.
    pub fn is_edit(self) -> bool {
        use Action::*;
        let of_workers = matches!(self, Claimed | Reported | Failed | Released | Interrupted);
        !of_workers && !matches!(self, Recovered | Queued | Dequeued | Forked | Undone)
    }
}

impl Change {
    /// The task that this changes, and its new state unless it was removed.
    pub fn task(&self) -> Option<(&Text, Option<&State>)> {
        match self {
            Self::Task(task) => Some((&task.spec.id, Some(&task.state))),
            Self::State(id, state) => Some((id, Some(state))),
            Self::Removed(id, _) => Some((id, None)),
            _ => None,
        }
    }
}
