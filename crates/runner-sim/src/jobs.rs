//! The jobs that are under way: how they wait, are interrupted and end. `programs` runs the user's.

use std::collections::BTreeMap;
use std::time::Duration;

use tasklane_git::Error;
use tasklane_runner::coordinator::{
    self, ExitStatus, GitJob, Interrupt, Job, JobError, JobOutput, Program, ProgramKind,
};

use crate::checker::AttemptKey;
use crate::child::{Child, ChildStep};
use crate::env::Event;
use crate::git::{GitFailure, GitStep};
use crate::runner::{Holder, RunnerId};
use crate::world::World;

const GIT_TIME: Duration = Duration::from_millis(200);
/// How long a program may outlive its runner.
const ORPHAN_TIME: Duration = Duration::from_secs(3);

pub type Jobs = BTreeMap<JobId, Running>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct JobId(u64);

pub struct Running {
    pub holder: Holder,
    /// The attempt that it is for, if it is for one alone.
    pub attempt: Option<AttemptKey>,
    pub job: Job,
    pub began: Duration,
    pub state: State,
    pub is_interrupted: bool,
    pub is_orphan: bool,
    pub child: Option<Child>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Active,
    /// It waits for a lock or a process.
    Blocked,
    /// It will not end by itself.
    Hung,
    /// Its result is on the way to the coordinator.
    Finishing,
}

pub enum Step {
    Perform,
    /// Ends a job that is no program, unless it is finishing.
    Abort(Box<JobError>),
    Child(ChildStep),
    Exit(ExitStatus),
    Finish(Box<Result<JobOutput, JobError>>),
}

impl Running {
    pub fn program(&self) -> Option<&Program> {
        if let Job::Run(program) = &self.job { Some(program) } else { None }
    }

    /// The key of the task that it is a program for.
    pub fn task_key(&self) -> Option<&str> {
        Some(&self.program()?.assignment.as_ref()?.key)
    }

    pub fn is_child(&self) -> bool {
        self.program().is_some_and(|program| matches!(program.kind, ProgramKind::Child(_)))
    }
}

impl World {
    /// Whether a job of this kind has taken effect, and its coordinator has yet to hear.
    pub fn has_just_done(&self, step: GitStep) -> bool {
        self.jobs.values().any(|running| {
            running.state == State::Finishing
                && matches!(&running.job, Job::Git(job) if GitStep::of(job) == step)
        })
    }

    pub(crate) fn start_job(&mut self, holder: Holder, attempt: Option<AttemptKey>, job: Job) {
        let id = JobId(self.env.number());
        let assignment =
            if let Job::Run(program) = &job { program.assignment.as_ref() } else { None };
        let running = Running {
            holder,
            attempt: assignment.map(|assignment| AttemptKey::of(assignment)).or(attempt),
            job,
            began: self.env.now,
            state: State::Active,
            is_interrupted: false,
            is_orphan: false,
            child: None,
        };
        self.checker.on_job_started(&running, &self.jobs, &self.repository, &mut self.env);
        let is_program = running.program().is_some();
        self.jobs.insert(id, running);
        match is_program {
            true => self.start_program(id),
            false => self.env.within(GIT_TIME, Event::Job(id, Step::Perform)),
        }
    }

    pub(crate) fn job(&mut self, id: JobId) -> &mut Running {
        self.jobs.get_mut(&id).expect("the job is under way")
    }

    pub(crate) fn interrupt_job(&mut self, holder: Holder, interrupt: Interrupt) {
        let Some((&id, running)) = self.jobs.iter_mut().find(|(_, job)| job.holder == holder)
        else {
            return;
        };
        running.is_interrupted = true;
        let error = match running.job {
            Job::Run(_) => return self.interrupt_program(id, interrupt),
            Job::AwaitProcesses(_) => JobError::Interrupted,
            Job::Git(_) => JobError::Git(Error::Interrupted),
        };
        self.env.within(GIT_TIME, Event::Job(id, Step::Abort(error.into())));
    }

    /// Ends a job as if a person had killed its process.
    pub(crate) fn kill_job(&mut self, id: JobId) {
        let step = match self.job(id).job {
            Job::Run(_) => Step::Exit(ExitStatus::Signal(9)),
            _ => Step::Abort(JobError::Git(Error::CannotRun("it was killed".into())).into()),
        };
        self.step_job(id, step);
    }

    pub(crate) fn orphan_jobs(&mut self, runner: RunnerId) {
        self.jobs.retain(|_, job| job.holder.runner != runner || job.program().is_some());
        for (&id, job) in self.jobs.iter_mut().filter(|(_, job)| job.holder.runner == runner) {
            job.is_orphan = true;
            job.is_interrupted = true;
            self.env.within(ORPHAN_TIME, Event::Job(id, Step::Exit(ExitStatus::Signal(9))));
        }
        self.wake_blocked_jobs();
    }

    pub(crate) fn wake_blocked_jobs(&mut self) {
        for (&id, job) in self.jobs.iter_mut().filter(|(_, job)| job.state == State::Blocked) {
            job.state = State::Active;
            self.env.within(GIT_TIME, Event::Job(id, Step::Perform));
        }
    }

    pub(crate) fn step_job(&mut self, id: JobId, step: Step) {
        let Some(running) = self.jobs.get(&id) else { return };
        match step {
            Step::Perform => match running.job.clone() {
                Job::Git(job) => self.perform_git(id, &job),
                Job::AwaitProcesses(key) => self.await_processes(id, key.as_deref()),
                Job::Run(_) => unreachable!("a program is started at once"),
            },
            Step::Abort(_) if running.state == State::Finishing => {}
            Step::Abort(error) => self.finish_job(id, Err(*error)),
            Step::Child(step) => self.step_child(id, step),
            Step::Exit(status) => self.exit_program(id, status),
            Step::Finish(result) => self.finish_job(id, *result),
        }
    }

    fn await_processes(&mut self, id: JobId, key: Option<&str>) {
        let is_awaited = |job: &Running| job.is_orphan || (key.is_some() && job.task_key() == key);
        if self.jobs.values().any(is_awaited) {
            self.job(id).state = State::Blocked;
            return self.env.count("job: waited for a process");
        }
        self.finish_job(id, Ok(JobOutput::Done));
    }

    fn perform_git(&mut self, id: JobId, job: &GitJob) {
        let holder = self.job(id).holder;
        if self.repository.must_wait(holder, job) {
            self.job(id).state = State::Blocked;
            return self.env.count("job: waited for a lock");
        }
        let step = GitStep::of(job);
        let Some(fault) = self.git_faults.next(step, &mut self.env) else {
            let result = self.repository.perform(holder, job);
            self.checker.on_git_effect(&self.jobs[&id], result.as_ref().ok(), &self.repository);
            self.env.count(format!("git: {step:?}"));
            return self.finish_soon(id, result.map_err(JobError::Git));
        };
        let when = if fault.takes_effect { "after" } else { "before" };
        self.env.count(format!("fault: git {:?} {when} taking effect", fault.failure));
        if fault.takes_effect {
            self.repository.perform_in_part(holder, job);
            self.checker.on_git_effect(&self.jobs[&id], None, &self.repository);
        }
        let error = match fault.failure {
            GitFailure::Error => Error::CannotRun("it crashed".into()),
            GitFailure::Refusal => Error::PoolFull("/pool".into()),
            GitFailure::Hang => {
                self.job(id).state = State::Hung;
                if let Some(limit) = self.runners[&holder.runner].config.timeout {
                    let error = JobError::Git(Error::TimedOut(limit));
                    self.env.after(limit, Event::Job(id, Step::Abort(error.into())));
                }
                return;
            }
        };
        self.finish_soon(id, Err(JobError::Git(error)));
    }

    fn finish_soon(&mut self, id: JobId, result: Result<JobOutput, JobError>) {
        self.job(id).state = State::Finishing;
        self.env.within(GIT_TIME, Event::Job(id, Step::Finish(result.into())));
    }

    pub(crate) fn finish_job(&mut self, id: JobId, result: Result<JobOutput, JobError>) {
        let running = self.jobs.remove(&id).expect("a job finishes once");
        self.checker.on_job_finished(&running, &result, self.env.now);
        self.wake_blocked_jobs();
        let Holder { runner, owner } = running.holder;
        self.tell_runner(runner, coordinator::Event::JobFinished(owner, result));
    }
}
