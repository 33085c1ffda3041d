//! Work that blocks, which a driver does on a thread: git, and the user's programs.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tasklane_core::model::{Denial, Usage};
use tasklane_core::{Error, Text};
use tasklane_git::{
    Closed, Contents, Disposal, Entry, Landing, Place, Prepared, Snapshot, Stack, Start, Task,
};

use super::assignment::Assignment;
use super::availability::ServiceOutage;
use super::setback::{Excerpt, Failure};

/// Counts the attempts of one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AttemptId(pub u64);

/// Whom a job is done for. Each has one job at a time, and holds what its jobs have opened or locked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Owner {
    Attempt(AttemptId),
    Queue,
}

#[derive(Clone, Debug)]
pub enum Job {
    Run(Program),
    /// Waits until no dead runner has a process left, and no runner has one for the task with this key.
    AwaitProcesses(Option<String>),
    Git(GitJob),
}

/// Each may be tried again after it has failed.
#[derive(Clone, Debug)]
pub enum GitJob {
    // These act on an attempt's workspace.
    Open(Task, Start),
    NoteSetUp {
        has_run: bool,
    },
    Snapshot {
        summary: Option<String>,
    },
    Publish,
    Close(Disposal),

    // These act on the branch.
    Prepare,
    /// Takes the branch's lock first, unless the owner has it.
    Stack(Vec<Entry>),
    OpenCheckTree {
        commit: String,
    },
    Advance(Stack),
    Retract,
}

#[derive(Clone, Debug)]
pub struct Program {
    pub kind: ProgramKind,
    /// `None` before any work.
    pub assignment: Option<Arc<Assignment>>,
    /// `None` is the directory in which the runner was started.
    pub place: Option<Place>,
}

#[derive(Clone, Debug)]
pub enum ProgramKind {
    SetUp,
    Child(Box<Situation>),
    Check,
}

/// What a child must be told besides its assignment.
#[derive(Clone, Debug)]
pub struct Situation {
    pub workspace: Option<Contents>,
    /// The set-up failed on the work that the child goes on from.
    pub set_up_failure: Option<Failure>,
    pub check_failed_before: bool,
    /// The agent that takes this turn, which may be the fallback.
    pub agent: Option<Text>,
    /// The conversation to go on with, if that agent can.
    pub session: Option<Text>,
    pub occasion: Occasion,
}

/// Why a turn is taken.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Occasion {
    NewAttempt,
    /// The last turn ended without a report.
    Reminder,
    Silence,
    Outage,
}

/// What a running child has shown.
#[derive(Clone, Debug)]
pub enum Sign {
    /// It has printed something. Once a second is often enough.
    Output,
    /// Its model has answered, or a tool has ended.
    Progress {
        is_in_tool: bool,
    },
    /// It is waiting to try its service again.
    Waiting(ServiceOutage),
    /// An increment.
    Usage(Usage),
    Quota {
        percent: f64,
    },
    Denied(Denial),
    /// It has nothing more to do, but may not exit by itself.
    TurnOver,
}

/// What a job came to.
#[derive(Debug)]
pub enum JobOutput {
    /// The job has nothing to tell but that it is done.
    Done,
    Exited(Exit),
    Opened(Contents),
    /// The task needs no workspace, as its work is on the branch.
    AlreadyLanded(Landing),
    Snapshot(Snapshot),
    Published(String),
    Closed(Closed),
    Prepared(Prepared),
    Stacked(Stack),
    CheckTree(Place),
}

#[derive(Debug)]
pub enum JobError {
    Git(tasklane_git::Error),
    ReaperKilled,
    /// It was interrupted before it had anything to tell.
    Interrupted,
    /// No task could run: a program is missing, or the state directory cannot be written.
    Fatal(Error),
}

/// A program has ended, and all that it started is gone.
#[derive(Debug)]
pub struct Exit {
    pub status: ExitStatus,
    /// Present if it was an agent.
    pub turn: Option<TurnReport>,
    pub output: Excerpt,
    /// Where its output is, if it had any.
    pub log: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct TurnReport {
    pub agent: Text,
    /// Its conversation, if that can go on.
    pub session: Option<Text>,
    pub end: TurnEnd,
}

#[derive(Clone, Debug, PartialEq)]
pub enum TurnEnd {
    Finished,
    Failed,
    Outage(ServiceOutage),
    CannotResume,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ExitStatus {
    Code(i32),
    Signal(i32),
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Interrupt {
    /// SIGTERM, and SIGKILL after [`Interrupt::GRACE`].
    Terminate,
    Kill,
}

impl Interrupt {
    pub const GRACE: Duration = Duration::from_secs(5);
}

impl From<GitJob> for Job {
    fn from(job: GitJob) -> Self {
        Self::Git(job)
    }
}

impl Job {
    /// Whether it puts things in order, and so is worth a moment even when the run is stopping.
    pub(super) fn is_clean_up(&self) -> bool {
        matches!(self, Self::Git(GitJob::Close(_) | GitJob::Advance(_) | GitJob::Retract))
    }
}
