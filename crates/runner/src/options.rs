//! What a run is asked to do, and the command that this gives for a task.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tasklane_client::Paths;
use tasklane_core::model::Spec;
use tasklane_core::protocol::Claim;
use tasklane_core::{Error, Result, Text};

use crate::agent::Setting;
use crate::{Agent, Briefing, Grant, Job, Patience, Repository};

pub struct Options {
    pub list: Text,
    /// Slot n works as the agent `<name>/n`.
    pub name: Text,
    pub slots: NonZeroUsize,
    /// For tasks with no role.
    pub worker: Arc<Worker>,
    pub roles: BTreeMap<Text, Arc<Worker>>,
    pub labels: Vec<Text>,
    pub grant: Grant,
    pub pi_extension: PathBuf,
    /// A shell command that must pass before a task is completed.
    pub check: Option<String>,
    pub repository: Option<Repository>,
    /// For each of the set-up, the child and the check.
    pub timeout: Option<Duration>,
    /// How many tasks to finish.
    pub budget: Option<usize>,
    pub follow: bool,
    /// `None` charges every failure to its task.
    pub patience: Option<Patience>,
    /// In lower case. With one of these among its last words, an agent failed for no fault of the task.
    pub outage_words: Vec<String>,
    pub brief: fn(&Briefing) -> String,
}

pub enum Worker {
    /// Run as it is, never through a shell. Exit code 0 says that the task is done.
    Command { program: OsString, arguments: Vec<OsString> },
    /// Only its own report says so.
    Agent(Box<Agent>),
}

impl Worker {
    pub fn agent(&self) -> Option<&Agent> {
        if let Self::Agent(agent) = self { Some(agent) } else { None }
    }
}

impl Options {
    pub fn worker_for(&self, task: &Spec) -> &Worker {
        task.role.as_ref().and_then(|role| self.roles.get(role)).unwrap_or(&self.worker)
    }

    pub fn workers(&self) -> impl Iterator<Item = &Worker> {
        [&self.worker].into_iter().chain(self.roles.values()).map(|worker| &**worker)
    }

    /// What each slot asks for.
    pub fn claim(&self) -> Claim {
        let (roles, labels) = (self.roles.keys().cloned().collect(), self.labels.clone());
        Claim { roles, labels, verify: true, ..Claim::default() }
    }

    /// The command for a task, less what differs from one attempt to the next.
    pub fn job(&self, paths: &Paths, task: &Spec, directory: &Path, brief: &Path) -> Result<Job> {
        self.job_of(self.worker_for(task), &task.allowed_tools, paths, [directory, brief])
    }

    fn job_of(
        &self,
        worker: &Worker,
        tools: &[Text],
        paths: &Paths,
        [directory, brief]: [&Path; 2],
    ) -> Result<Job> {
        match worker {
            Worker::Command { program, arguments } => {
                Ok(Job { program: program.clone(), arguments: arguments.clone(), ..Job::default() })
            }
            Worker::Agent(agent) => {
                let setting = Setting {
                    tasklane: &paths.program,
                    pi_extension: &self.pi_extension,
                    directory,
                    brief,
                };
                agent.job(&self.grant.narrowed_to(tools), &setting)
            }
        }
    }

    pub fn check_workers(&self, paths: &Paths) -> Result<()> {
        for worker in self.workers() {
            let Job { program, .. } = self.job_of(worker, &[], paths, [Path::new("."); 2])?;
            if which::which(&program).is_err() {
                let whose = worker.agent().map(|agent| format!(" for the agent {}", agent.name));
                return Err(Error::invalid(
                    format!(
                        "cannot run `{}`{}: there is no such program",
                        program.display(),
                        whose.unwrap_or_default()
                    ),
                    "Check its name, and that it is installed and executable.",
                ));
            }
        }
        Ok(())
    }
}

/// A `PATH` on which `tasklane` is this program, unless ours is one already.
pub(crate) fn search_path(program: &Path) -> Option<String> {
    let (directory, path) = (program.parent()?.to_str()?, std::env::var("PATH").ok()?);
    match which::which("tasklane").map(|found| found.canonicalize()) {
        Ok(Ok(found)) if found == program => None,
        Ok(_) => Some(format!("{directory}:{path}")),
        // Last, where its neighbours hide no other program.
        Err(_) => Some(format!("{path}:{directory}")),
    }
}
