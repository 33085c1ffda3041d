//! One worker: claim, run the command, report, and again.

use std::process::{Command, Stdio};
use std::time::Instant;

use tasklane_client::{on, once_on};
use tasklane_core::protocol::{
    Claim, Claimed, Complete, Edited, Fail, Release, TaskView, Transition,
};
use tasklane_core::{Error, ErrorKind, Result, Text};

use crate::{Progress, Runner, Verdict};

pub struct Slot<'a> {
    pub runner: &'a Runner,
    pub number: usize,
    pub observe: &'a (dyn Fn(usize, &TaskView, Progress) + Sync),
}

impl Slot<'_> {
    pub fn work(&self) -> Result<()> {
        let Runner { options, session, children, .. } = self.runner;
        let mut next = None;
        while next.is_some() || !children.is_closed() {
            let claimed = match next.take() {
                Some(claimed) => claimed,
                None => session.call(&once_on(&options.list), &self.claim(u64::MAX))?,
            };
            let Claimed { task: Some(task), run: Some(run), .. } = claimed else { break };
            let attempted = self.attempt(&task, &run);
            session.let_go(&run);
            next = attempted?.filter(|next| next.run.is_some());
        }
        Ok(())
    }

    fn agent(&self) -> Text {
        format!("{}/{}", self.runner.options.agent, self.number).into()
    }

    fn claim(&self, wait_ms: u64) -> Claim {
        let options = &self.runner.options;
        let (roles, labels) = (options.roles.clone(), options.labels.clone());
        let (agent, wait_ms) = (Some(self.agent()), Some(wait_ms));
        Claim { agent, roles, labels, wait_ms, until_idle: true, ..Claim::default() }
    }

    /// Returns the next claim, if one came with the report.
    fn attempt(&self, task: &TaskView, run: &Text) -> Result<Option<Claimed>> {
        let (id, began) = (&task.spec.id, Instant::now());
        (self.observe)(self.number, task, Progress::Started);
        let verdict = match self.runner.children.run(&mut self.command(task, run)) {
            Ok(Some(status)) if status.success() => Verdict::Completed,
            Ok(Some(status)) => Verdict::Failed(format!("the command ended with {status}")),
            Ok(None) => Verdict::Released,
            Err(error) => {
                // The fault is the command's, and must not use up the attempts of every task.
                self.report(id, run, &Verdict::Released)?;
                let program = self.runner.options.program.display();
                let hint = "Check its name, and that it is installed and executable.";
                return Err(Error::invalid(format!("cannot run `{program}`: {error}"), hint));
            }
        };
        let took = began.elapsed();
        // Told first, as another slot may start on what this frees before the reply is here.
        (self.observe)(self.number, task, Progress::Ended { verdict: &verdict, took });
        match self.report(id, run, &verdict) {
            Ok(edited) => Ok(edited.next.map(|next| *next)),
            Err(error) if matches!(error.kind, ErrorKind::StaleRun | ErrorKind::NotReady) => {
                // It has gained something to wait for, and will be offered again after that.
                if error.kind == ErrorKind::NotReady {
                    _ = self.report(id, run, &Verdict::Released);
                }
                let verdict = &Verdict::Superseded(error.message);
                (self.observe)(self.number, task, Progress::Ended { verdict, took });
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    fn command(&self, task: &TaskView, run: &str) -> Command {
        let Runner { options, paths, .. } = self.runner;
        let mut command = Command::new(&options.program);
        command
            .args(&options.arguments)
            .env("TASKLANE_LIST", &*options.list)
            .env("TASKLANE_TASK", &*task.spec.id)
            .env("TASKLANE_TITLE", task.spec.title.replace('\0', ""))
            .env("TASKLANE_RUN", run)
            .env("TASKLANE_AGENT", &*self.agent())
            .env("TASKLANE_SOCKET", &paths.socket)
            .envs(paths.remote.iter().map(|remote| ("TASKLANE_REMOTE", &remote.host)))
            .stdin(Stdio::null());
        command
    }

    fn report(&self, task: &Text, run: &Text, verdict: &Verdict) -> Result<Edited> {
        let Runner { options, session, children, .. } = self.runner;
        let (task, run, list) = (task.clone(), Some(run.clone()), &options.list);
        match verdict {
            Verdict::Completed => {
                let next = (!children.is_closed()).then(|| self.claim(0).into());
                session.call(
                    &on(list),
                    &Complete { task: Some(task), run, next, ..Complete::default() },
                )
            }
            Verdict::Failed(reason) => {
                let reason = Some(reason.into());
                session.call(
                    &once_on(list),
                    &Fail(Transition { task, run, reason, ..Transition::default() }),
                )
            }
            Verdict::Released | Verdict::Superseded(_) => session
                .call(&once_on(list), &Release(Transition { task, run, ..Transition::default() })),
        }
    }
}
