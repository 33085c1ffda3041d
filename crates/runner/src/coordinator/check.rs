//! One run of the check: a clean tree, the set-up in it, and then the check itself.

use std::path::PathBuf;
use std::sync::Arc;

use tasklane_git::Place;

use super::assignment::Assignment;
use super::context::Context;
use super::job::{GitJob, Job, JobOutput, Program, ProgramKind};
use super::messages::{Notice, Step};
use super::setback::{Failure, Setback};
use super::supervisor::{Finished, Supervisor};

pub(super) struct Check {
    /// Whose result is checked. `None` before any work.
    assignment: Option<Arc<Assignment>>,
    place: Option<Place>,
    is_setting_up: bool,
    pub log: Option<PathBuf>,
}

pub(super) enum CheckResult {
    Passed,
    SetUpFailed(Failure),
    Failed(Failure),
    /// It did not get as far as an answer.
    Aborted(Setback),
}

impl Check {
    /// With no `commit`, it runs where the runner was started.
    pub fn start(
        commit: Option<String>,
        assignment: Option<Arc<Assignment>>,
        supervisor: &mut Supervisor,
        context: &mut Context,
    ) -> Self {
        let mut check = Self { assignment, place: None, is_setting_up: false, log: None };
        let slot = check.assignment.as_ref().map(|assignment| assignment.slot);
        context.tell(Notice::Step(slot, Step::Checking));
        match commit {
            Some(commit) => supervisor.start(GitJob::OpenCheckTree { commit }, context),
            None => check.run(ProgramKind::Check, supervisor, context),
        }
        check
    }

    pub fn on_job(
        &mut self,
        finished: Finished,
        supervisor: &mut Supervisor,
        context: &mut Context,
    ) -> Option<CheckResult> {
        let next = match finished {
            Finished::NotYet => return None,
            Finished::Failed(setback) => return Some(CheckResult::Aborted(setback)),
            Finished::Git(JobOutput::CheckTree(place)) => {
                self.place = Some(place);
                if context.config.has_set_up { ProgramKind::SetUp } else { ProgramKind::Check }
            }
            Finished::Git(output) => unreachable!("{output:?} is not of a job that a check needs"),
            Finished::Program(ran) => {
                self.log = ran.exit.log.clone().or(self.log.take());
                match (ran.is_success(), self.is_setting_up) {
                    _ if ran.was_cancelled() => {
                        return Some(CheckResult::Aborted(Setback::Stopped));
                    }
                    (false, true) => return Some(CheckResult::SetUpFailed(ran.into_failure())),
                    (false, false) => return Some(CheckResult::Failed(ran.into_failure())),
                    (true, true) if context.config.has_check => ProgramKind::Check,
                    (true, _) => return Some(CheckResult::Passed),
                }
            }
        };
        if context.is_stopping() {
            return Some(CheckResult::Aborted(Setback::Stopped));
        }
        self.run(next, supervisor, context);
        None
    }

    fn run(&mut self, kind: ProgramKind, supervisor: &mut Supervisor, context: &mut Context) {
        self.is_setting_up = matches!(kind, ProgramKind::SetUp);
        let program =
            Program { kind, assignment: self.assignment.clone(), place: self.place.clone() };
        supervisor.start(Job::Run(program), context);
    }
}
