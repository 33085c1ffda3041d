//! Reading revisions for people, and deciding how many to keep.

use std::time::Duration;

use crate::model::{Change, Recorded, Revision, State};
use crate::protocol::{Event, Touched};
use crate::{Text, Time, limits};

impl Revision {
    /// With `only`, the event names that task and no other.
    pub fn event(&self, list: &Text, only: Option<&str>) -> Event {
        let tasks = || self.changes.iter().filter_map(Change::task);
        let shown = tasks().filter(|(id, _)| only.is_none_or(|only| only == *id));
        let touched = shown.take(limits::NAMED_TASKS).map(|(id, state)| {
            let recorded = self.recorded.iter().rfind(|recorded| recorded.task == id);
            let Recorded { cause, commit, flags, .. } = recorded.cloned().unwrap_or_default();
            Touched {
                id: id.clone(),
                status: state.map(|state| state.status),
                owner: state.and_then(State::owner).cloned(),
                cause,
                commit,
                flags,
            }
        });
        Event {
            list: list.clone(),
            revision: self.revision,
            at: self.at,
            by: self.by.clone(),
            action: self.action,
            reason: self.reason.clone(),
            forced: self.forced,
            changed: tasks().count().saturating_add(self.overflow.tasks),
            tasks: touched.collect(),
            completed: self.completed.clone(),
        }
    }

    /// If this revision changed the task: the latest earlier one that may have, or 0 if none did.
    pub fn prior_change_of(&self, task: &str) -> Option<u64> {
        let (_, state) =
            self.changes.iter().filter_map(Change::task).find(|(id, _)| *id == task)?;
        let if_removed = self.removed_priors.last().copied().unwrap_or(self.revision - 1);
        Some(state.map_or(if_removed, |state| state.prior_revision))
    }
}

/// The agent's latest edit that has not been undone, from revisions given newest first.
pub fn last_edit<E>(
    agent: Option<&str>,
    revisions: impl Iterator<Item = Result<Revision, E>>,
) -> Result<Option<Revision>, E> {
    let mut undone = Vec::new();
    for revision in revisions.take(limits::UNDO_REACH) {
        let revision = revision?;
        undone.extend(revision.undoes);
        let is_own = agent.is_some() && revision.by.as_deref() == agent;
        if is_own && revision.action.is_edit() && !undone.contains(&revision.revision) {
            return Ok(Some(revision));
        }
    }
    Ok(None)
}

/// A point from which a list can be replayed: one of its snapshots, or its beginning.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(default)]
pub struct Checkpoint {
    pub revision: u64,
    pub at: Time,
    pub snapshot_bytes: u64,
    /// Of the journal between the checkpoint before and this one.
    pub journal_bytes: u64,
}

impl Checkpoint {
    /// Whether replaying from here costs several times what loading a new snapshot would. A journal
    /// that has mostly added tasks does not: it is as good as a snapshot.
    pub fn is_outgrown_by(&self, journal_bytes: u64, tasks: usize) -> bool {
        const TASK_BYTES: u64 = 300;
        let new_snapshot = self.snapshot_bytes.max(tasks as u64 * TASK_BYTES);
        journal_bytes > limits::SNAPSHOT_JOURNAL_BYTES_MIN
            && self.snapshot_bytes + journal_bytes > 3 * new_snapshot
    }
}

/// The revision of the oldest checkpoint that a list at `head` still needs, if any before it can go.
pub fn new_floor(checkpoints: &[Checkpoint], head: u64, now: Time, age: Duration) -> Option<u64> {
    let mut bytes: u64 = checkpoints.iter().map(|c| c.snapshot_bytes + c.journal_bytes).sum();
    let spare = checkpoints.windows(2).take_while(|pair| {
        let (oldest, next) = (pair[0], pair[1]);
        let is_due = bytes > limits::HISTORY_BYTES || now.since(next.at) > age;
        bytes -= oldest.snapshot_bytes + next.journal_bytes;
        is_due && head >= next.revision + limits::HISTORY_REVISIONS_MIN
    });
    spare.last().map(|pair| pair[1].revision)
}
