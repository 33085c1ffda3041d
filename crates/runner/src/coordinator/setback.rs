//! Why an attempt did not complete its task, and what that costs the task.

use std::path::PathBuf;
use std::time::Duration;

use tasklane_core::model::Cause;
use tasklane_core::{Error, Text};
use tasklane_git::{Conflict, Snapshot};

use super::availability::ServiceOutage;
use super::budget::BudgetKind;

#[derive(Clone, Debug, PartialEq)]
pub enum Setback {
    /// The child ended without having done its task.
    Child(Failure),
    /// The set-up failed on the branch as it is.
    SetUp(Failure),
    /// The set-up failed on the branch with the result merged.
    BrokeSetUp(Failure),
    Check {
        failure: Failure,
        /// The ignored files and copies that the child changed, which the check does not see.
        left_out: Vec<PathBuf>,
    },
    Conflict(Vec<PathBuf>),
    Unresolved(Vec<Conflict>),
    /// The result has flags of which its agent has yet to be told.
    Flagged(Box<Snapshot>),
    NeedsApproval(Box<Snapshot>),
    CannotLand(Box<Snapshot>),
    /// The task gained something to wait for while it was worked on.
    NotReady(Error),
    /// The agent reported before it had read what a person said.
    Steered,
    GivenBackTooOften(usize),
    Git(tasklane_git::Error),
    ReaperKilled,
    /// Any task would have failed so.
    Outage(Box<Setback>),
    /// The agent's service has been out for longer than the run waits.
    ServiceOutage(ServiceOutage),
    Budget(BudgetKind),
    Stopped,
    /// The run cannot go on.
    Fatal(Error),
}

/// How a program failed.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub status: FailureStatus,
    /// The agent's name, if it was one.
    pub agent: Option<Text>,
    pub output: Excerpt,
    pub took: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FailureStatus {
    /// An agent exited with code 0, but had not reported.
    NoReport,
    Code(i32),
    Signal(i32),
    TimedOut(Duration),
    Silent(Duration),
}

/// The part of a program's output that says why it failed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Excerpt {
    /// The one line that says most.
    pub headline: Option<String>,
    pub text: String,
    /// An agent reported no outage, but its last words tell of one.
    pub names_outage: bool,
}

/// The call by which the runner ends an attempt.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Consequence {
    Fail,
    Release,
    Hold,
    Propose,
}

impl Setback {
    pub fn cause(&self) -> Cause {
        match self {
            Self::Child(failure) => match failure.status {
                FailureStatus::NoReport => Cause::NoReport,
                FailureStatus::TimedOut(_) => Cause::TimeLimit,
                FailureStatus::Silent(_) => Cause::Silence,
                FailureStatus::Code(_) | FailureStatus::Signal(_) => Cause::Crash,
            },
            Self::SetUp(_) | Self::BrokeSetUp(_) => Cause::SetUp,
            Self::Check { .. } => Cause::CheckFailed,
            Self::Conflict(_) => Cause::Conflict,
            Self::Unresolved(_) => Cause::UnresolvedConflict,
            Self::Flagged(_) => Cause::Flagged,
            Self::NeedsApproval(_) => Cause::NeedsApproval,
            Self::CannotLand(_) => Cause::CannotLand,
            Self::NotReady(_) => Cause::NotReady,
            Self::GivenBackTooOften(_) => Cause::GaveBack,
            Self::Git(_) => Cause::Git,
            Self::ReaperKilled | Self::Fatal(_) => Cause::RunnerFault,
            Self::Outage(_) | Self::ServiceOutage(_) => Cause::Outage,
            Self::Steered => Cause::Steered,
            Self::Budget(_) => Cause::Budget,
            Self::Stopped => Cause::Stopped,
        }
    }

    pub(super) fn consequence(&self) -> Consequence {
        match self {
            Self::Child(_)
            | Self::SetUp(_)
            | Self::BrokeSetUp(_)
            | Self::Check { .. }
            | Self::Unresolved(_) => Consequence::Fail,
            Self::NeedsApproval(_) => Consequence::Propose,
            Self::CannotLand(_) | Self::GivenBackTooOften(_) => Consequence::Hold,
            Self::Conflict(_)
            | Self::Flagged(_)
            | Self::NotReady(_)
            | Self::Git(_)
            | Self::ReaperKilled
            | Self::Outage(_)
            | Self::ServiceOutage(_)
            | Self::Steered
            | Self::Budget(_)
            | Self::Stopped
            | Self::Fatal(_) => Consequence::Release,
        }
    }

    /// The failure, if it is of a kind that an outage would cause.
    pub(super) fn crash(&self) -> Option<&Failure> {
        let (Self::Child(failure) | Self::SetUp(failure)) = self else { return None };
        (!matches!(failure.status, FailureStatus::TimedOut(_) | FailureStatus::Silent(_)))
            .then_some(failure)
    }

    /// Whether the child finished its work, which shows that there is no outage.
    pub(super) fn follows_work(&self) -> bool {
        matches!(
            self,
            Self::BrokeSetUp(_)
                | Self::Check { .. }
                | Self::Conflict(_)
                | Self::Unresolved(_)
                | Self::Flagged(_)
                | Self::NeedsApproval(_)
                | Self::CannotLand(_)
                | Self::NotReady(_)
                | Self::Steered
        )
    }

    /// Whether the runner's own tools failed, which says nothing of the work.
    pub(super) fn is_fault(&self) -> bool {
        matches!(self, Self::Git(_) | Self::ReaperKilled)
    }
}

impl From<tasklane_git::Error> for Setback {
    fn from(error: tasklane_git::Error) -> Self {
        match error.kind() {
            tasklane_git::ErrorKind::Refused => Self::Fatal(refusal(&error)),
            _ => Self::Git(error),
        }
    }
}

/// A git error as one that ends a command.
pub fn refusal(error: &tasklane_git::Error) -> Error {
    Error::conflict(error.to_string(), error.remedy())
}
