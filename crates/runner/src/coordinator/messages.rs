//! What the coordinator is told, and what it asks its driver to do.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tasklane_core::model::{Attempt, Usage};
use tasklane_core::protocol::{
    AckMessages, Claim, Claimed, Complete, Edited, Fail, Find, Get, Got, Hold, Page, Propose,
    Record, Release, TaskView,
};
use tasklane_core::{Error, Result, Text};
use tasklane_git::{Kept, Prepared};

use super::assignment::Assignment;
use super::availability::ServiceOutage;
use super::budget::BudgetKind;
use super::job::{AttemptId, Interrupt, Job, JobError, JobOutput, Owner, Sign};
use super::setback::{Failure, Setback};

#[derive(Debug)]
pub enum Event {
    Claimed(Result<Claimed>),
    Found(Result<Page>),
    Got(AttemptId, Result<Got>),
    Ended(AttemptId, Result<Edited>),
    Refunded(Text, Result<Edited>),
    /// The daemon says that this run is over.
    RunEnded(Text),
    JobFinished(Owner, Result<JobOutput, JobError>),
    Sign(AttemptId, Sign),
    Halt(Halt),
    Tick,
}

#[derive(Debug)]
pub enum Command {
    /// Answered by [`Event::Claimed`]. One is under way at most.
    Claim(Claim),
    /// Ends that claim's wait. It is still answered.
    CancelClaim,
    /// Answered by [`Event::Found`].
    Find(Find),
    /// Answered by [`Event::Got`].
    Get(AttemptId, Get),
    /// Answered by [`Event::Ended`].
    End(AttemptId, EndCall),
    /// Answered by [`Event::Refunded`].
    Refund(Record),
    /// Not answered.
    Acknowledge(AckMessages),
    /// Stop answering the daemon's status requests for this run.
    ForgetRun(Text),
    /// From now on a call fails, rather than wait for a daemon that is away.
    StopWaitingForDaemon,

    /// Answered by [`Event::JobFinished`].
    Start(Owner, Job),
    Interrupt(Owner, Interrupt),
    /// Lets go of the owner's workspace, check tree and lock. It has no job.
    Unlock(Owner),

    Tell(Notice),
}

/// The call that ends an attempt, or fills in the record of one that was ended elsewhere.
#[derive(Debug)]
pub enum EndCall {
    Complete(Complete),
    Fail(Fail),
    Release(Release),
    Hold(Hold),
    Propose(Propose),
    Record(Record),
}

/// What a person would want to know.
#[derive(Debug)]
pub enum Notice {
    Prepared(Prepared),
    /// The check fails before any work.
    CheckFails(Failure),
    /// All that can be tried before any work has been, and claims begin.
    Ready,
    Began(Arc<Assignment>),
    /// With no slot, it is a step before any work.
    Step(Option<usize>, Step),
    /// Work that will not land is here.
    Kept {
        task: Text,
        places: Vec<Kept>,
        left_out: Vec<PathBuf>,
    },
    Ended(Box<Ended>),
    /// Nothing starts for so long, as this task failed quickly.
    Paused(Text, Duration),
    /// Attempts fail whatever their task, as this one did.
    Outage(Setback),
    /// That agent is left alone for so long. The fallback, if it is named, works meanwhile.
    ServiceOutage {
        outage: ServiceOutage,
        pause: Duration,
        fallback: Option<Text>,
        /// It is not just another try in the same outage.
        is_new: bool,
    },
    /// What the run's agents have used so far.
    Spent(Usage),
    /// This attempt no longer counts as a failure.
    Refunded(Text, Box<Attempt>),
    /// A workspace could not be put in order. It keeps its files.
    NotClosed(Text, tasklane_git::Error),
}

#[derive(Debug)]
pub struct Ended {
    pub assignment: Arc<Assignment>,
    /// The daemon's record of the attempt, or why there is none.
    pub record: Result<Attempt, Unrecorded>,
    /// The task as the attempt left it, unless it is completed or gone.
    pub task: Option<Box<TaskView>>,
}

#[derive(Debug)]
pub enum Unrecorded {
    /// The task was removed, or the list was put back to before the attempt.
    Gone,
    Error(Error),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    SettingUp,
    Working,
    WaitingForService,
    /// The result waits for its turn to be merged and checked.
    Queued,
    Checking,
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Halt {
    /// What is running finishes, and nothing more starts.
    Drain,
    /// Programs get SIGTERM, and their tasks are released.
    Stop,
    Kill,
}

/// Why a run ended.
#[derive(Clone, Debug, PartialEq)]
pub enum Conclusion {
    /// Nothing is running, and nothing is left that it can take.
    Drained,
    MaxTasks,
    Outage,
    ServiceOutage(ServiceOutage),
    Budget(BudgetKind),
    Halted,
    /// The set-up failed before any work.
    SetUpFails(Failure),
    /// Git or the reaper failed for one task after another, the last time like this.
    Faults(Setback),
    Error(Error),
}
