//! Words for a worker, queued until it has them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Text, Time, is_default};

/// It is for a `task` or for an `agent`, never both.
#[serde_with::apply(Option => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Message {
    pub id: u64,
    pub kind: MessageKind,
    pub task: Option<Text>,
    pub agent: Option<Text>,
    pub text: Text,
    pub by: Option<Text>,
    pub at: Time,
    /// It is not on the queue, but is kept as guidance for its task.
    #[serde(default, skip_serializing_if = "is_default")]
    pub kept: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MessageKind {
    /// Delivered into the running turn.
    #[default]
    Steer,
    /// Delivered when the turn ends.
    FollowUp,
}

impl Message {
    pub(crate) fn is_for(&self, task: Option<&Text>, agent: Option<&Text>) -> bool {
        (task.is_some() && self.task.as_ref() == task)
            || (agent.is_some() && self.agent.as_ref() == agent)
    }
}
