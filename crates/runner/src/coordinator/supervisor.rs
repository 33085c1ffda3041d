//! Sees one owner's jobs through: their time limits, their interruption, and retries of git.

use std::time::Duration;

use tasklane_git::ErrorKind;

use super::context::Context;
use super::job::{Exit, ExitStatus, Interrupt, Job, JobError, JobOutput, Owner, ProgramKind};
use super::messages::{Command, Halt};
use super::setback::{Failure, FailureStatus, Setback};

/// How often a git job is tried before its failure is believed.
const TRIES: u32 = 3;
/// How long a job that puts things in order may take once the run is stopping.
const CLEAN_UP_TIME: Duration = Duration::from_secs(5);

pub(super) struct Supervisor {
    owner: Owner,
    running: Option<Running>,
    /// How long programs have run since it was last taken, however they ended.
    program_time: Option<Duration>,
}

struct Running {
    job: Job,
    tries: u32,
    began: Duration,
    deadline: Option<Duration>,
    interrupt: Option<Interrupt>,
    has_timed_out: bool,
}

pub(super) enum Finished {
    /// The job is being tried again.
    NotYet,
    Git(JobOutput),
    Program(Ran),
    Failed(Setback),
}

pub(super) struct Ran {
    pub exit: Exit,
    took: Duration,
    /// Many programs exit 0 when they are asked to stop, with their work half done.
    was_interrupted: bool,
    /// The time limit, if that is why it was interrupted.
    timed_out: Option<Duration>,
}

impl Supervisor {
    pub fn new(owner: Owner) -> Self {
        Self { owner, running: None, program_time: None }
    }

    pub fn take_program_time(&mut self) -> Option<Duration> {
        self.program_time.take()
    }

    pub fn deadline(&self) -> Option<Duration> {
        self.running.as_ref()?.deadline
    }

    pub fn start(&mut self, job: impl Into<Job>, context: &mut Context) {
        let job = job.into();
        assert!(self.running.is_none(), "an owner has one job at a time");
        // The driver holds each git process to the limit, as a job may also wait for a lock.
        // A child's limit covers all of its turns, so `Child` sees to that.
        let is_script =
            matches!(&job, Job::Run(program) if !matches!(program.kind, ProgramKind::Child(_)));
        let limit = context.config.timeout.filter(|_| is_script);
        context.command(Command::Start(self.owner, job.clone()));
        self.running = Some(Running {
            job,
            tries: 1,
            began: context.now,
            deadline: limit.and_then(|limit| context.now.checked_add(limit)),
            interrupt: None,
            has_timed_out: false,
        });
        self.halt(context);
    }

    /// Applies the run's halt to the job.
    pub fn halt(&mut self, context: &mut Context) {
        let Some(running) = &mut self.running else { return };
        match context.halt {
            None | Some(Halt::Drain) => {}
            Some(Halt::Stop) if running.job.is_clean_up() => {
                running.deadline.get_or_insert(context.now + CLEAN_UP_TIME);
            }
            Some(Halt::Stop) => self.interrupt(Interrupt::Terminate, context),
            Some(Halt::Kill) => self.interrupt(Interrupt::Kill, context),
        }
    }

    /// Interrupts the job, unless it puts things in order.
    pub fn cancel(&mut self, context: &mut Context) {
        if self.running.as_ref().is_some_and(|running| !running.job.is_clean_up()) {
            self.interrupt(Interrupt::Terminate, context);
        }
    }

    pub fn tick(&mut self, context: &mut Context) {
        let Some(running) = &mut self.running else { return };
        if running.deadline.is_some_and(|deadline| deadline <= context.now) {
            running.has_timed_out = true;
            running.deadline = None;
            self.interrupt(Interrupt::Terminate, context);
        }
    }

    fn interrupt(&mut self, interrupt: Interrupt, context: &mut Context) {
        let Some(running) = &mut self.running else { return };
        if running.interrupt < Some(interrupt) {
            running.interrupt = Some(interrupt);
            running.deadline = None;
            context.command(Command::Interrupt(self.owner, interrupt));
        }
    }

    pub fn finish(
        &mut self,
        result: Result<JobOutput, JobError>,
        context: &mut Context,
    ) -> Finished {
        let mut running = self.running.take().expect("only a job that was started finishes");
        let was_interrupted = running.interrupt.is_some();
        let took = context.now - running.began;
        if let Job::Run(_) = running.job {
            *self.program_time.get_or_insert_default() += took;
        }
        match result {
            Ok(JobOutput::Exited(exit)) => Finished::Program(Ran {
                exit,
                took,
                was_interrupted,
                timed_out: context.config.timeout.filter(|_| running.has_timed_out),
            }),
            Ok(output) => Finished::Git(output),
            Err(JobError::Fatal(error)) => Finished::Failed(Setback::Fatal(error)),
            Err(JobError::Interrupted) => Finished::Failed(Setback::Stopped),
            Err(JobError::ReaperKilled) if context.is_stopping() => {
                Finished::Failed(Setback::Stopped)
            }
            Err(JobError::ReaperKilled) => Finished::Failed(Setback::ReaperKilled),
            Err(_) if was_interrupted => Finished::Failed(Setback::Stopped),
            Err(JobError::Git(error))
                if error.kind() == ErrorKind::Failed && running.tries < TRIES =>
            {
                running.tries += 1;
                context.command(Command::Start(self.owner, running.job.clone()));
                self.running = Some(running);
                Finished::NotYet
            }
            Err(JobError::Git(error)) => Finished::Failed(error.into()),
        }
    }
}

impl Ran {
    pub fn is_success(&self) -> bool {
        self.exit.status == ExitStatus::Code(0) && !self.was_interrupted
    }

    /// Whether it was stopped for a reason other than its time limit, and so says nothing of its work.
    pub fn was_cancelled(&self) -> bool {
        self.was_interrupted && self.timed_out.is_none()
    }

    pub fn into_failure(self) -> Failure {
        let status = match (self.timed_out, self.exit.status) {
            (Some(limit), _) => FailureStatus::TimedOut(limit),
            (None, ExitStatus::Code(0)) => FailureStatus::NoReport,
            (None, ExitStatus::Code(code)) => FailureStatus::Code(code),
            (None, ExitStatus::Signal(signal)) => FailureStatus::Signal(signal),
        };
        let agent = self.exit.turn.map(|turn| turn.agent);
        Failure { status, agent, output: self.exit.output, took: self.took }
    }
}
