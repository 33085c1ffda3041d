//! The records of a list. Each is declared once, for the wire, memory and disk.
//!
//! Field names are stored, so renaming one needs a migration; adding one with a default does not.

mod attempt;
mod message;
mod records;
mod revision;
mod runs;
mod settings;
pub(crate) mod spec;
mod state;
mod totals;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use attempt::{Attempt, Cause, Denial, Details, Ending, Flag, Kept, PastAttempt, Report};
pub use message::{Message, MessageKind};
pub use records::Records;
pub use revision::{Action, Answer, Change, Counters, Forgotten, Overflow, Recorded, Revision};
pub use runs::{Process, Run, RunStatus, Runs, Seat, Signals};
pub use settings::{Phase, QueueMode, Settings};
pub use spec::Spec;
pub use state::{State, Status};
pub use totals::{Totals, Usage};

/// What people wrote, and what the daemon decided. Cloning one copies neither.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub spec: Arc<Spec>,
    pub state: Arc<State>,
}

impl Task {
    pub(crate) fn is_unapproved(&self) -> bool {
        self.spec.needs_approval && !self.state.approved
    }

    /// Whether a person has yet to approve the task, or a result that was proposed for it.
    pub(crate) fn needs_decision(&self) -> bool {
        self.is_unapproved() || self.state.proposed
    }

    /// Whether this task keeps all that is under it from starting.
    pub(crate) fn bars_subtasks(&self) -> bool {
        match self.state.status {
            Status::AwaitingApproval | Status::OnHold | Status::Rejected => true,
            // Or dropping a parent and reopening a subtask would get round its approval.
            Status::Abandoned => self.is_unapproved(),
            Status::Pending | Status::InProgress | Status::Completed => false,
        }
    }
}
