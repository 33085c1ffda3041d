//! What a run is asked to do, and the command that this gives for a task.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tasklane_client::Paths;
use tasklane_core::model::Spec;
use tasklane_core::{Error, Result, Text};
use tasklane_git::Repository;

use crate::agent::{Agent, Grant, Setting};
use crate::coordinator::{Assignment, BackoffPolicy, Config, Setback, Situation, WorkerKind};
use crate::process::Spawn;

pub struct Options {
    pub list: Text,
    /// Slot n works as the agent `<name>/n`.
    pub name: Text,
    pub slots: NonZeroUsize,
    /// Who does the tasks that have no role.
    pub worker: Arc<Worker>,
    pub roles: BTreeMap<Text, Arc<Worker>>,
    pub labels: Vec<Text>,
    pub grant: Grant,
    pub pi_extension: PathBuf,
    /// A shell command that must pass before a task is completed.
    pub check: Option<String>,
    /// Present with `--worktree`.
    pub repository: Option<Repository>,
    /// A shell command that makes a fresh workspace usable.
    pub set_up: Option<String>,
    pub carry_on: bool,
    /// The limit for each of the set-up, the child and the check.
    pub timeout: Option<Duration>,
    /// The limit for each git process.
    pub git_timeout: Option<Duration>,
    pub max_tasks: Option<usize>,
    pub follow: bool,
    /// `None` counts every failure against its task.
    pub backoff: Option<BackoffPolicy>,
    /// In lower case. With one of these among its last words, an agent failed for no fault of the task.
    pub outage_words: Vec<String>,
    /// Words what a child is told.
    pub brief: fn(&Options, &Assignment, &Situation) -> String,
    /// Words the reason in an attempt's record.
    pub describe: fn(&Options, &Setback) -> String,
}

pub enum Worker {
    /// It is run as it is, never through a shell.
    Command {
        program: OsString,
        arguments: Vec<OsString>,
    },
    Agent(Box<Agent>),
}

impl Worker {
    pub fn agent(&self) -> Option<&Agent> {
        if let Self::Agent(agent) = self { Some(agent) } else { None }
    }

    fn kind(&self) -> WorkerKind {
        match self {
            Self::Command { .. } => WorkerKind::Command,
            Self::Agent(_) => WorkerKind::Agent,
        }
    }
}

impl Options {
    pub(crate) fn config(options: &Arc<Self>) -> Config {
        let roles = options.roles.iter().map(|(role, worker)| (role.clone(), worker.kind()));
        let own = options.clone();
        Config {
            list: options.list.clone(),
            name: options.name.clone(),
            slots: options.slots,
            worker: options.worker.kind(),
            roles: roles.collect(),
            labels: options.labels.clone(),
            is_isolated: options.repository.is_some(),
            has_set_up: options.set_up.is_some(),
            has_check: options.check.is_some(),
            carry_on: options.carry_on,
            timeout: options.timeout,
            max_tasks: options.max_tasks,
            follow: options.follow,
            backoff: options.backoff,
            describe: Arc::new(move |setback| (own.describe)(&own, setback)),
        }
    }

    pub fn worker_for(&self, task: &Spec) -> &Worker {
        task.role.as_ref().and_then(|role| self.roles.get(role)).unwrap_or(&self.worker)
    }

    pub fn workers(&self) -> impl Iterator<Item = &Worker> {
        [&self.worker].into_iter().chain(self.roles.values()).map(|worker| &**worker)
    }

    /// The command for a task, less what differs from one attempt to the next.
    pub fn spawn(
        &self,
        paths: &Paths,
        task: &Spec,
        directory: &Path,
        brief: &Path,
    ) -> Result<Spawn> {
        let setting = Setting {
            tasklane: &paths.program,
            pi_extension: &self.pi_extension,
            directory,
            brief,
        };
        self.spawn_of(self.worker_for(task), &task.allowed_tools, &setting)
    }

    fn spawn_of(&self, worker: &Worker, tools: &[Text], setting: &Setting) -> Result<Spawn> {
        match worker {
            Worker::Command { program, arguments } => Ok(Spawn {
                program: program.clone(),
                arguments: arguments.clone(),
                ..Spawn::default()
            }),
            Worker::Agent(agent) => agent.spawn(&self.grant.narrowed_to(tools), setting),
        }
    }

    pub fn check_workers(&self, paths: &Paths) -> Result<()> {
        let here = Path::new(".");
        let setting = Setting {
            tasklane: &paths.program,
            pi_extension: &self.pi_extension,
            directory: here,
            brief: here,
        };
        for worker in self.workers() {
            let program = self.spawn_of(worker, &[], &setting)?.program;
            if which::which(&program).is_err() {
                let whose = worker.agent().map(|agent| format!(" for the agent {}", agent.name));
                let whose = whose.unwrap_or_default();
                return Err(Error::invalid(
                    format!("cannot run `{}`{whose}: there is no such program", program.display()),
                    "Check its name, and that it is installed and executable.",
                ));
            }
        }
        Ok(())
    }
}
