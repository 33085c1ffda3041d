//! Before any claim: the branch is readied, and the set-up and the check are tried on it.

use super::check::{Check, CheckResult};
use super::context::Context;
use super::job::{GitJob, Job, JobOutput, Owner};
use super::messages::{Command, Conclusion, Notice};
use super::setback::{Setback, refusal};
use super::supervisor::{Finished, Supervisor};

pub(super) struct Startup {
    pub supervisor: Supervisor,
    check: Option<Check>,
}

/// Whether claims can begin, or else how the run ends.
pub(super) type Readiness = Result<(), Conclusion>;

impl Startup {
    pub fn begin(context: &mut Context) -> Self {
        let mut supervisor = Supervisor::new(Owner::Queue);
        supervisor.start(Job::AwaitProcesses(None), context);
        Self { supervisor, check: None }
    }

    pub fn on_job(&mut self, finished: Finished, context: &mut Context) -> Option<Readiness> {
        let readiness = match &mut self.check {
            Some(check) => judge(check.on_job(finished, &mut self.supervisor, context)?, context),
            None => self.prepare(finished, context)?,
        };
        context.command(Command::Unlock(Owner::Queue));
        Some(readiness)
    }

    fn prepare(&mut self, finished: Finished, context: &mut Context) -> Option<Readiness> {
        let tip = match finished {
            Finished::NotYet => return None,
            Finished::Failed(setback) => return Some(Err(conclusion_of(setback))),
            _ if context.halt.is_some() => return Some(Err(Conclusion::Halted)),
            Finished::Git(JobOutput::Prepared(prepared)) => {
                let tip = prepared.tip.clone();
                context.tell(Notice::Prepared(prepared));
                Some(tip)
            }
            _ if context.config.is_isolated => {
                self.supervisor.start(GitJob::Prepare, context);
                return None;
            }
            _ => None,
        };
        if !context.config.has_check && !context.config.has_set_up {
            return Some(Ok(()));
        }
        self.check = Some(Check::start(tip, None, &mut self.supervisor, context));
        None
    }
}

fn judge(result: CheckResult, context: &mut Context) -> Readiness {
    match result {
        CheckResult::Passed => {}
        // The run goes on, as a task may be meant to fix it.
        CheckResult::Failed(failure) => {
            context.check_failed_before = true;
            context.tell(Notice::CheckFails(failure));
        }
        CheckResult::SetUpFailed(failure) => return Err(Conclusion::SetUpFails(failure)),
        CheckResult::Aborted(setback) => return Err(conclusion_of(setback)),
    }
    Ok(())
}

fn conclusion_of(setback: Setback) -> Conclusion {
    match setback {
        Setback::Stopped => Conclusion::Halted,
        Setback::Fatal(error) => Conclusion::Error(error),
        Setback::Git(error) => Conclusion::Error(refusal(&error)),
        other => Conclusion::Faults(other),
    }
}
