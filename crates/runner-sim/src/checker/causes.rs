//! Notes what each job really came to, and so which causes a record could truly give.

use std::time::Duration;

use tasklane_core::model::Cause;
use tasklane_git::{Entry, Snapshot, Stack, Stacked};
use tasklane_runner::coordinator::{
    ExitStatus, GitJob, Job, JobError, JobOutput, Owner, ProgramKind, WorkerKind,
};

use super::landing::{can_keep_from_landing, needs_approval};
use super::{AttemptKey, Checker};
use crate::child::Child;
use crate::git::Repository;
use crate::jobs::Running;
use crate::runner::RunnerId;

/// How a program ended.
#[derive(Clone, Copy, PartialEq)]
enum End {
    Success,
    Failure,
    TimeLimit,
    /// It was stopped before its time limit, so it says nothing of the work.
    Stopped,
}

impl Checker {
    /// There is no `output` if the job then failed.
    pub fn on_git_effect(
        &mut self,
        job: &Running,
        output: Option<&JobOutput>,
        repository: &Repository,
    ) {
        self.check_new_commits(job.holder, repository);
        match (&job.job, &job.attempt, output) {
            (Job::Git(GitJob::Stack(entries)), _, Some(JobOutput::Stacked(stack))) => {
                self.note_conflicts(job.holder.runner, entries, stack)
            }
            (_, Some(key), Some(JobOutput::Snapshot(snapshot))) => {
                self.note_findings(key, snapshot)
            }
            (_, Some(key), Some(output)) => self.note_whereabouts(key, output, repository),
            _ => {}
        }
    }

    fn note_conflicts(&mut self, runner: RunnerId, entries: &[Entry], stack: &Stack) {
        for (entry, stacked) in entries.iter().zip(&stack.entries) {
            let Stacked::Conflict(_) = stacked else { continue };
            for key in self.run(runner).under_way.clone() {
                if key.task == entry.task.id {
                    self.attempt(&key).causes.push(Cause::Conflict);
                }
            }
        }
    }

    fn note_findings(&mut self, key: &AttemptKey, snapshot: &Snapshot) {
        let causes = &mut self.attempt(key).causes;
        let kinds = || snapshot.findings.iter().map(|finding| finding.kind);
        if !snapshot.unresolved.is_empty() {
            causes.push(Cause::UnresolvedConflict);
        }
        if snapshot.files.is_empty() || !snapshot.findings.is_empty() {
            causes.push(Cause::Flagged);
        }
        if kinds().any(needs_approval) {
            causes.push(Cause::NeedsApproval);
        }
        if kinds().any(can_keep_from_landing) {
            causes.push(Cause::CannotLand);
        }
    }

    pub fn on_exit(
        &mut self,
        job: &Running,
        status: ExitStatus,
        repository: &Repository,
        now: Duration,
    ) {
        let Some(key) = &job.attempt else { return };
        let limit = self.run(job.holder.runner).config.timeout;
        let end = match status {
            _ if limit.is_some_and(|limit| now - job.began >= limit) => End::TimeLimit,
            _ if job.is_interrupted => End::Stopped,
            ExitStatus::Code(0) => End::Success,
            _ => End::Failure,
        };
        if let Some(child) = &job.child {
            let facts = self.attempt(key);
            let silence = match &facts.assignment.worker {
                WorkerKind::Agent(agent) => agent.silence,
                WorkerKind::Command => None,
            };
            facts.causes.extend(
                silence.is_some_and(|most| now - job.began >= most).then_some(Cause::Silence),
            );
            facts.causes.extend(child.service_outage.is_some().then_some(Cause::Outage));
        }
        let kind = &job.program().expect("only a program exits").kind;
        match (&job.child, kind, end) {
            (Some(child), ..) if child.has_done_its_task(status, job.is_interrupted) => {
                self.attempt(key).has_done_its_task = true
            }
            (Some(child), ..) => self.note_child_failure(key, child, end),
            (None, ProgramKind::Check, End::Success) => {
                self.attempt(key).has_passed_check = true;
                self.passed
                    .extend(repository.check_tree(job.holder).map(|commit| commit.id.clone()));
            }
            (None, _, End::Success | End::Stopped) => {}
            (None, ProgramKind::Check, _) => self.attempt(key).causes.push(Cause::CheckFailed),
            _ if job.holder.owner == Owner::Queue => self.attempt(key).causes.push(Cause::SetUp),
            _ => self.note_set_up_failure(key, repository),
        }
    }

    fn note_child_failure(&mut self, key: &AttemptKey, child: &Child, end: End) {
        let cause = match end {
            End::Stopped => return,
            End::TimeLimit => return self.attempt(key).causes.push(Cause::TimeLimit),
            End::Success => Cause::NoReport,
            End::Failure => Cause::Crash,
        };
        let is_first = self.note_crash(key, cause);
        self.attempt(key).met_clear_outage = is_first && child.names_outage;
    }

    fn note_set_up_failure(&mut self, key: &AttemptKey, repository: &Repository) {
        // On unfinished work, only a child can put the set-up right.
        if repository.workspaces[&self.attempt(key).assignment.key].patches.is_empty() {
            self.note_crash(key, Cause::SetUp);
        }
    }

    /// Any crash may pass for an outage. Says whether it is the task's first in this run.
    fn note_crash(&mut self, key: &AttemptKey, cause: Cause) -> bool {
        let facts = self.attempt(key);
        facts.causes.extend([cause, Cause::Outage]);
        let runner = facts.runner;
        self.run(runner).crashed.insert(key.task.clone())
    }

    pub fn on_job_finished(
        &mut self,
        job: &Running,
        result: &Result<JobOutput, JobError>,
        now: Duration,
    ) {
        let runner = job.holder.runner;
        if let Some(key) = &job.attempt {
            let facts = self.attempt(key);
            match (&job.job, job.holder.owner) {
                (Job::Run(_), Owner::Queue) => facts.check_time += now - job.began,
                (Job::Run(_), Owner::Attempt(_)) => facts.work_time += now - job.began,
                _ => {}
            }
        }
        let cause = match result {
            Ok(_) | Err(JobError::Interrupted) => return,
            Err(JobError::Git(error)) if error.kind() != tasklane_git::ErrorKind::Refused => {
                Cause::Git
            }
            Err(_) => Cause::RunnerFault,
        };
        self.run(runner).failed_jobs += 1;
        match &job.attempt {
            Some(key) => self.attempt(key).causes.push(cause),
            None => self.note_cause_for_all(runner, cause),
        }
    }
}
