//! The part of a task that the daemon decides.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Records, Runs, records};
use crate::{Text, Time, excerpt, is_default};

/// Clients see a `StateView` of it. A run id is a credential, known only to its holder.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    #[serde_with(skip_apply)]
    pub status: Status,
    /// Why the task is on hold or awaits approval, or was dropped or rejected.
    pub hold_reason: Option<Text>,
    /// Who completed the task, if that record is implied; or who held it, if that was in a scope.
    pub agent: Option<Text>,
    /// The number of the latest attempt, or 0 before the first.
    pub attempt: u32,
    /// Since the task was added or last reopened.
    pub failures: u32,
    pub approved: bool,
    /// It was finished once, and someone thought otherwise.
    pub reopened: bool,
    /// The latest attempt proposed a result, and nobody has approved that or reopened the task.
    pub proposed: bool,
    /// It is on hold only because its failures reached the limit.
    pub exhausted: bool,
    #[serde(alias = "previous_attempts", deserialize_with = "records::deserialize")]
    pub records: Option<Arc<Records>>,
    /// The list's revision at this task's last change.
    pub revision: u64,
    pub created_at: Time,
    pub updated_at: Time,
    /// When the latest attempt began.
    pub started_at: Option<Time>,
    pub finished_at: Option<Time>,
    /// Sorts the plan. There are gaps, so that moving one task changes no other.
    pub position: u64,
    /// The change before the last, by which the log of one task skips all others.
    pub prior_revision: u64,
    /// Present exactly while the task is in progress.
    pub runs: Option<Box<Runs>>,
    /// The run whose completion was accepted, and so may be repeated.
    pub completed_by: Option<Text>,
}

// Every task has one, so this is much of a large list's memory.
const _: () = assert!(size_of::<State>() <= 176);

impl State {
    /// The agent of the current run.
    pub fn owner(&self) -> Option<&Text> {
        let runs = self.runs.as_ref()?;
        Some(&runs.get(runs.current())?.agent)
    }

    /// Drops all that held only in the status before.
    pub(crate) fn enter(&mut self, status: Status, reason: Option<Text>) {
        self.status = status;
        self.hold_reason = reason;
        self.agent = None;
        self.exhausted = false;
        self.runs = None;
        self.completed_by = None;
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", try_from = "Text")]
pub enum Status {
    #[default]
    Pending,
    AwaitingApproval,
    InProgress,
    OnHold,
    Completed,
    Abandoned,
    Rejected,
}

impl Status {
    pub const ALL: [Status; 7] = [
        Self::Pending,
        Self::AwaitingApproval,
        Self::InProgress,
        Self::OnHold,
        Self::Completed,
        Self::Abandoned,
        Self::Rejected,
    ];

    pub fn is_open(self) -> bool {
        !self.frees_dependents() && self != Self::Rejected
    }

    pub fn frees_dependents(self) -> bool {
        matches!(self, Self::Completed | Self::Abandoned)
    }

    /// Our name, then the names that other trackers use.
    fn names(self) -> &'static [&'static str] {
        match self {
            Self::Pending => &["pending", "todo", "ready", "approved", "open", "not_started"],
            Self::AwaitingApproval => &["awaiting_approval"],
            Self::InProgress => &["in_progress", "inprogress", "started", "active"],
            Self::OnHold => &["on_hold", "blocked"],
            Self::Completed => &["completed", "done", "complete", "finished"],
            Self::Abandoned => &["abandoned", "dropped"],
            Self::Rejected => &["rejected", "denied"],
        }
    }

    pub fn name(self) -> &'static str {
        self.names()[0]
    }
}

/// In words, for a sentence: "T1 is on hold".
impl fmt::Display for Status {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.name().replace('_', " "))
    }
}

impl FromStr for Status {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let fold = |c: char| if c == '-' || c == ' ' { '_' } else { c.to_ascii_lowercase() };
        let name: Text = text.trim().chars().map(fold).collect();
        Self::ALL.into_iter().find(|status| status.names().contains(&name.as_str())).ok_or_else(
            || {
                let known = Self::ALL.map(Self::name).join(", ");
                format!("unknown status `{}`, expected one of {known}", excerpt(text, 40))
            },
        )
    }
}

impl TryFrom<Text> for Status {
    type Error = String;

    fn try_from(text: Text) -> Result<Self, String> {
        text.parse()
    }
}
