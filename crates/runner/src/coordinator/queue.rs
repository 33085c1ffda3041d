//! The merge queue. Each result in turn is stacked on the tip, checked, and landed.
//!
//! The branch stays locked until the daemon has answered the completion. If it refuses, the commit is
//! taken back before anything can be built on it.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tasklane_core::Error;
use tasklane_git::{Entry, ErrorKind, Landing, Stack, Stacked};

use super::assignment::Assignment;
use super::check::{Check, CheckResult};
use super::context::Context;
use super::job::{AttemptId, GitJob, JobOutput, Owner};
use super::messages::{Command, Notice, Step};
use super::setback::Setback;
use super::supervisor::{Finished, Supervisor};

pub(super) struct Queue {
    pub supervisor: Supervisor,
    waiting: VecDeque<Candidate>,
    head: Option<Head>,
    verdicts: VecDeque<Verdict>,
    /// A commit that the daemon refused could not be taken back.
    pub error: Option<Error>,
}

pub(super) struct Candidate {
    pub attempt: AttemptId,
    pub assignment: Arc<Assignment>,
    /// `None` if there is nothing to land, and only the check to pass.
    pub entry: Option<Entry>,
    pub left_out: Vec<PathBuf>,
}

/// The result whose turn it is.
struct Head {
    candidate: Candidate,
    stage: Stage,
    stack: Option<Stack>,
    check: Option<Check>,
    /// The daemon would refuse its completion, or has.
    is_withdrawn: bool,
}

#[derive(PartialEq)]
enum Stage {
    Stacking,
    Checking,
    Advancing,
    /// It is on the branch, and the daemon is being told.
    Completing,
    Retracting,
}

pub(super) struct Verdict {
    pub attempt: AttemptId,
    /// If it landed a commit, [`Queue::settle`] must follow.
    pub result: Result<Option<Landing>, Setback>,
    pub check_time: Option<Duration>,
    pub log: Option<PathBuf>,
}

impl Queue {
    pub fn new() -> Self {
        Self {
            supervisor: Supervisor::new(Owner::Queue),
            waiting: VecDeque::new(),
            head: None,
            verdicts: VecDeque::new(),
            error: None,
        }
    }

    pub fn is_idle(&self) -> bool {
        self.head.is_none()
    }

    pub fn next_verdict(&mut self) -> Option<Verdict> {
        self.verdicts.pop_front()
    }

    pub fn push(&mut self, candidate: Candidate, context: &mut Context) {
        context.tell(Notice::Step(Some(candidate.assignment.slot), Step::Queued));
        self.waiting.push_back(candidate);
        self.take_next(context);
    }

    /// The attempt still gets a verdict.
    pub fn withdraw(&mut self, attempt: AttemptId, context: &mut Context) {
        if let Some(place) = self.waiting.iter().position(|other| other.attempt == attempt) {
            self.waiting.remove(place);
            self.verdicts.push_back(Verdict::stopped(attempt));
        } else if let Some(head) = &mut self.head
            && head.candidate.attempt == attempt
        {
            head.is_withdrawn = true;
            self.supervisor.cancel(context);
        }
    }

    pub fn halt(&mut self, context: &mut Context) {
        self.supervisor.halt(context);
        self.take_next(context);
    }

    fn take_next(&mut self, context: &mut Context) {
        if context.is_stopping() {
            let stopped = self.waiting.drain(..).map(|other| Verdict::stopped(other.attempt));
            self.verdicts.extend(stopped);
        }
        if self.head.is_some() {
            return;
        }
        let Some(candidate) = self.waiting.pop_front() else { return };
        let mut head = Head {
            candidate,
            stage: Stage::Stacking,
            stack: None,
            check: None,
            is_withdrawn: false,
        };
        match context.config.is_isolated {
            true => head.start_stacking(&mut self.supervisor, context),
            false => head.start_check(&mut self.supervisor, context),
        }
        self.head = Some(head);
    }

    pub fn on_job(&mut self, finished: Finished, context: &mut Context) {
        let head = self.head.as_mut().expect("only the head has a job");
        if head.stage == Stage::Retracting {
            match finished {
                Finished::NotYet => return,
                // The result is still wanted, so the next attempt may as well find it on the branch.
                _ if !head.is_withdrawn => {}
                Finished::Failed(setback) => self.error = Some(head.not_retracted(&setback)),
                _ => {}
            }
            return self.release_head(context);
        }
        let Some(result) = head.on_job(finished, &mut self.supervisor, context) else { return };
        let has_landed = matches!(result, Ok(Some(_)));
        self.verdicts.push_back(Verdict {
            attempt: head.candidate.attempt,
            result,
            check_time: self.supervisor.take_program_time(),
            log: head.check.as_ref().and_then(|check| check.log.clone()),
        });
        if has_landed {
            head.stage = Stage::Completing;
        } else if head.stage == Stage::Advancing {
            // Git may have moved the branch before it failed.
            head.start_retracting(&mut self.supervisor, context);
        } else {
            self.release_head(context);
        }
    }

    /// The daemon has answered the attempt's completion.
    pub fn settle(&mut self, attempt: AttemptId, is_refused: bool, context: &mut Context) {
        let is_waiting =
            |head: &&mut Head| head.candidate.attempt == attempt && head.stage == Stage::Completing;
        let Some(head) = self.head.as_mut().filter(is_waiting) else { return };
        if is_refused {
            head.is_withdrawn = true;
            head.start_retracting(&mut self.supervisor, context);
        } else {
            self.release_head(context);
        }
    }

    fn release_head(&mut self, context: &mut Context) {
        self.head = None;
        context.command(Command::Unlock(Owner::Queue));
        self.take_next(context);
    }
}

impl Head {
    fn start_stacking(&mut self, supervisor: &mut Supervisor, context: &mut Context) {
        self.stage = Stage::Stacking;
        supervisor.start(GitJob::Stack(self.candidate.entry.iter().cloned().collect()), context);
    }

    fn start_check(&mut self, supervisor: &mut Supervisor, context: &mut Context) {
        let commit = self.stack.as_ref().map(|stack| stack.head.clone());
        let assignment = Some(self.candidate.assignment.clone());
        self.stage = Stage::Checking;
        self.check = Some(Check::start(commit, assignment, supervisor, context));
    }

    fn start_retracting(&mut self, supervisor: &mut Supervisor, context: &mut Context) {
        self.stage = Stage::Retracting;
        supervisor.start(GitJob::Retract, context);
    }

    fn not_retracted(&self, setback: &Setback) -> Error {
        let task = self.candidate.assignment.id();
        let commit = &self.landing().expect("only a commit is taken back").commit;
        let why = match setback {
            Setback::Git(error) => error.to_string(),
            Setback::Fatal(error) => error.to_string(),
            _ => tasklane_git::Error::Interrupted.to_string(),
        };
        Error::conflict(
            format!(
                "{task} was not completed, and its commit {commit} could not be taken back: {why}"
            ),
            format!(
                "If `git branch --contains {commit}` names the branch, run `git revert {commit}` on it."
            ),
        )
    }

    fn landing(&self) -> Option<&Landing> {
        match self.stack.as_ref()?.entries.first()? {
            Stacked::Commit(landing) => Some(landing),
            Stacked::NoChange | Stacked::Conflict(_) => None,
        }
    }

    /// Returns the verdict, once there is one.
    fn on_job(
        &mut self,
        finished: Finished,
        supervisor: &mut Supervisor,
        context: &mut Context,
    ) -> Option<Result<Option<Landing>, Setback>> {
        let is_cancelled = self.is_withdrawn || context.is_stopping();
        match (&self.stage, finished) {
            (_, Finished::NotYet) => None,
            (Stage::Advancing, Finished::Git(_)) => Some(Ok(self.landing().cloned())),
            _ if is_cancelled => Some(Err(Setback::Stopped)),
            (Stage::Checking, finished) => {
                let check = self.check.as_mut().expect("a check is running");
                match check.on_job(finished, supervisor, context)? {
                    CheckResult::Passed => self.land(supervisor, context),
                    CheckResult::SetUpFailed(failure) => Some(Err(Setback::BrokeSetUp(failure))),
                    CheckResult::Failed(failure) => {
                        let left_out = self.candidate.left_out.clone();
                        Some(Err(Setback::Check { failure, left_out }))
                    }
                    CheckResult::Aborted(setback) => Some(Err(setback)),
                }
            }
            // Someone committed on the branch by hand, so what was checked is not what would land.
            (_, Finished::Failed(Setback::Git(error)))
                if error.kind() == ErrorKind::BranchMoved =>
            {
                self.start_stacking(supervisor, context);
                None
            }
            (_, Finished::Failed(setback)) => Some(Err(setback)),
            (_, Finished::Git(JobOutput::Stacked(stack))) => {
                if let Some(Stacked::Conflict(paths)) = stack.entries.first() {
                    return Some(Err(Setback::Conflict(paths.clone())));
                }
                self.stack = Some(stack);
                if !context.config.has_check {
                    return self.land(supervisor, context);
                }
                self.start_check(supervisor, context);
                None
            }
            _ => unreachable!("the head has no other job"),
        }
    }

    fn land(
        &mut self,
        supervisor: &mut Supervisor,
        context: &mut Context,
    ) -> Option<Result<Option<Landing>, Setback>> {
        let Some(stack) = self.stack.clone().filter(|_| self.landing().is_some()) else {
            return Some(Ok(None));
        };
        self.stage = Stage::Advancing;
        supervisor.start(GitJob::Advance(stack), context);
        None
    }
}

impl Verdict {
    fn stopped(attempt: AttemptId) -> Self {
        Self { attempt, result: Err(Setback::Stopped), check_time: None, log: None }
    }
}
