//! What a run is asked to do, and the command that this gives for a task.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tasklane_agents::{Agent, Driver, Grant, Input, Launch, Session, Turn};
use tasklane_client::Paths;
use tasklane_core::model::Spec;
use tasklane_core::{Error, Result, Text};
use tasklane_git::Repository;

use crate::coordinator::{
    AgentProfile, Assignment, BackoffPolicy, Budget, Config, Setback, Situation, WorkerKind,
};
use crate::process::Spawn;

/// By these `tasklane check` knows the check and where it runs, with no socket: a sandbox may allow none.
pub const CHECK_VARIABLE: &str = "TASKLANE_CHECK";
pub const CHECK_DIRECTORY_VARIABLE: &str = "TASKLANE_CHECK_DIRECTORY";

pub struct Options {
    pub list: Text,
    /// Slot n works as the agent `<name>/n`.
    pub name: Text,
    pub slots: NonZeroUsize,
    /// Who does the tasks that have no role.
    pub worker: Arc<Worker>,
    pub roles: BTreeMap<Text, Arc<Worker>>,
    /// An agent that works while another's service is out.
    pub fallback: Option<Arc<Worker>>,
    pub labels: Vec<Text>,
    pub grant: Grant,
    pub budget: Budget,
    /// How long an agent may give no sign.
    pub silence: Option<Duration>,
    /// That holds even for an agent which does not tell of its tools, and may print nothing until it ends.
    pub is_silence_for_all: bool,
    pub pi_extension: PathBuf,
    pub opencode_plugin: PathBuf,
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
    pub brief: fn(&Options, &Prompt) -> String,
    /// Words the reason in an attempt's record.
    pub describe: fn(&Options, &Setback) -> String,
}

/// What a child's brief is made from.
pub struct Prompt<'a> {
    pub assignment: &'a Assignment,
    pub situation: &'a Situation,
    /// The agent has had a brief for this task, and remembers its work.
    pub is_resuming: bool,
}

/// What differs from one turn of an agent to the next.
pub(crate) struct TurnPlace<'a> {
    pub prompt: &'a str,
    pub prompt_file: &'a Path,
    pub resume: Option<&'a Session>,
    pub directory: &'a Path,
    pub top: &'a Path,
    pub variables: &'a [(String, String)],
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
}

impl Options {
    pub(crate) fn config(options: &Arc<Self>) -> Config {
        let roles =
            options.roles.iter().map(|(role, worker)| (role.clone(), options.kind_of(worker)));
        let own = options.clone();
        Config {
            list: options.list.clone(),
            name: options.name.clone(),
            slots: options.slots,
            worker: options.kind_of(&options.worker),
            fallback: options.fallback_agent().map(|agent| options.profile(agent)),
            budget: options.budget,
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

    fn kind_of(&self, worker: &Worker) -> WorkerKind {
        worker.agent().map_or(WorkerKind::Command, |agent| WorkerKind::Agent(self.profile(agent)))
    }

    fn profile(&self, agent: &Agent) -> AgentProfile {
        let silence = self.silence.filter(|_| self.is_silence_for_all || agent.can_resume());
        AgentProfile { name: agent.name.clone(), silence }
    }

    fn fallback_agent(&self) -> Option<&Agent> {
        self.fallback.as_ref()?.agent()
    }

    fn worker_for(&self, task: &Spec) -> &Worker {
        task.role.as_ref().and_then(|role| self.roles.get(role)).unwrap_or(&self.worker)
    }

    /// The task's own worker, unless the coordinator has chosen the fallback.
    pub fn worker_of_turn(&self, task: &Spec, situation: &Situation) -> &Worker {
        let own = self.worker_for(task);
        let is_own = own.agent().map(|agent| &agent.name) == situation.agent.as_ref();
        self.fallback.as_deref().filter(|_| !is_own).unwrap_or(own)
    }

    pub fn workers(&self) -> impl Iterator<Item = &Worker> {
        [&self.worker]
            .into_iter()
            .chain(self.roles.values())
            .chain(&self.fallback)
            .map(|worker| &**worker)
    }

    pub(crate) fn begin_turn(
        &self,
        paths: &Paths,
        agent: &Agent,
        tools: &[Text],
        place: &TurnPlace,
    ) -> Result<(Launch, Driver)> {
        agent.begin(&Turn {
            prompt: place.prompt,
            prompt_file: place.prompt_file,
            resume: place.resume,
            grant: &self.grant.narrowed_to(tools),
            directory: place.directory,
            top: place.top,
            tasklane: &paths.program,
            pi_extension: &self.pi_extension,
            opencode_plugin: &self.opencode_plugin,
            variables: place.variables,
            outage_words: &self.outage_words,
            now: Timestamp::now(),
        })
    }

    /// The command for a task, with placeholders for what differs from one attempt to the next.
    pub fn preview(&self, paths: &Paths, task: &Spec) -> Result<Spawn> {
        self.preview_of(paths, self.worker_for(task), &task.allowed_tools)
    }

    fn preview_of(&self, paths: &Paths, worker: &Worker, tools: &[Text]) -> Result<Spawn> {
        let agent = match worker {
            Worker::Agent(agent) => agent,
            Worker::Command { program, arguments } => {
                return Ok(Spawn {
                    program: program.clone(),
                    arguments: arguments.clone(),
                    ..Spawn::default()
                });
            }
        };
        let (directory, prompt_file) = (Path::new("DIRECTORY"), Path::new("BRIEF"));
        let variables = tasklane_client::VARIABLES.map(|name| (name.into(), String::new()));
        let place = TurnPlace {
            prompt: "",
            prompt_file,
            resume: None,
            directory,
            top: directory,
            variables: &variables,
        };
        let (launch, _) = self.begin_turn(paths, agent, tools, &place)?;
        Ok(Spawn {
            program: launch.program,
            arguments: launch.arguments,
            variables: launch
                .variables
                .into_iter()
                .map(|(name, value)| (name, Some(value)))
                .collect(),
            directory: None,
            input: (launch.input == Input::Prompt).then(|| prompt_file.into()),
        })
    }

    pub fn check_workers(&self, paths: &Paths) -> Result<()> {
        for worker in self.workers() {
            let program = self.preview_of(paths, worker, &[])?.program;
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
