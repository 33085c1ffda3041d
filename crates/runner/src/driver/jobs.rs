//! Does the coordinator's jobs, each on a thread of a pool. It decides nothing.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread::Scope;

use tasklane_client::Paths;
use tasklane_git::{BranchLock, CheckTree, Opened, Repository, Workspace};

use super::git::Git;
use super::observer::{Observation, Observer};
use super::programs::{Programs, job_error, system_error};
use crate::coordinator::{Event, GitJob, Interrupt, Job, JobError, JobOutput, Owner};
use crate::options::Options;
use crate::process::{Interrupter, Launcher};

/// What reaches the runner's main thread.
pub(super) enum Message {
    Event(Event),
    Finished(Owner, Box<Resources>, Result<JobOutput, JobError>),
}

/// What an owner's jobs have opened. It goes along with each job, so no two threads share any.
#[derive(Default)]
pub(super) struct Resources {
    workspace: Option<Workspace>,
    lock: Option<BranchLock>,
    check_tree: Option<CheckTree>,
}

pub(super) struct Jobs<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    shared: Shared<'env>,
    idle: Vec<Thread>,
    busy: HashMap<Owner, Thread>,
    resources: HashMap<Owner, Box<Resources>>,
}

/// What every thread reads.
#[derive(Clone)]
pub(super) struct Shared<'a> {
    pub options: &'a Options,
    pub paths: &'a Paths,
    pub programs: &'a Programs<'a>,
    pub observe: Observer<'a>,
    pub messages: Sender<Message>,
}

/// The thread ends when this is dropped.
struct Thread {
    jobs: Sender<(Owner, Box<Resources>, Job)>,
    interrupter: Arc<Interrupter>,
}

impl<'scope, 'env> Jobs<'scope, 'env> {
    pub fn new(scope: &'scope Scope<'scope, 'env>, shared: Shared<'env>) -> Self {
        Self { scope, shared, idle: Vec::new(), busy: HashMap::new(), resources: HashMap::new() }
    }

    pub fn start(&mut self, owner: Owner, job: Job) {
        let resources = self.resources.remove(&owner).unwrap_or_default();
        match self.idle.pop().map_or_else(|| self.spawn_thread(), Ok) {
            Ok(thread) => {
                thread.interrupter.set(None);
                thread.jobs.send((owner, resources, job)).expect("the thread waits for jobs");
                self.busy.insert(owner, thread);
            }
            Err(error) => {
                let error = JobError::Fatal(system_error(&error, self.shared.paths));
                _ = self.shared.messages.send(Message::Finished(owner, resources, Err(error)));
            }
        }
    }

    pub fn interrupt(&self, owner: Owner, interrupt: Interrupt) {
        if let Some(thread) = self.busy.get(&owner) {
            thread.interrupter.set(Some(interrupt));
        }
    }

    pub fn finish(&mut self, owner: Owner, resources: Box<Resources>) {
        self.idle.extend(self.busy.remove(&owner));
        self.resources.insert(owner, resources);
    }

    pub fn unlock(&mut self, owner: Owner) {
        self.resources.remove(&owner);
    }

    fn spawn_thread(&self) -> std::io::Result<Thread> {
        let interrupter = Arc::new(Interrupter::new()?);
        let mut launcher = Launcher::new(self.shared.paths.clone(), interrupter.clone());
        let (jobs, received) = mpsc::channel::<(Owner, Box<Resources>, Job)>();
        let shared = self.shared.clone();
        std::thread::Builder::new().spawn_scoped(self.scope, move || {
            for (owner, mut resources, job) in received {
                let result = shared.perform(owner, job, &mut resources, &mut launcher);
                _ = shared.messages.send(Message::Finished(owner, resources, result));
            }
        })?;
        Ok(Thread { jobs, interrupter })
    }
}

impl Shared<'_> {
    fn perform(
        &self,
        owner: Owner,
        job: Job,
        resources: &mut Resources,
        launcher: &mut Launcher,
    ) -> Result<JobOutput, JobError> {
        match job {
            Job::Run(program) => {
                let on_sign = |sign| {
                    if let Owner::Attempt(id) = owner {
                        _ = self.messages.send(Event::Sign(id, sign).into());
                    }
                };
                self.programs.run(&program, launcher, &on_sign).map(JobOutput::Exited)
            }
            Job::AwaitProcesses(key) => match launcher.await_processes(key.as_deref()) {
                Ok(()) => Ok(JobOutput::Done),
                Err(error) => Err(job_error(error, self.paths)),
            },
            Job::Git(job) => {
                let repository = self.options.repository.as_ref().expect("the run is isolated");
                let on_long_wait = || (self.observe)(Observation::WaitingForAnotherRunner);
                let git = Git::new(launcher, self.options.git_timeout, &on_long_wait);
                resources.perform(job, repository, &git).map_err(JobError::Git)
            }
        }
    }
}

impl Resources {
    fn perform(
        &mut self,
        job: GitJob,
        repository: &Repository,
        git: &Git,
    ) -> Result<JobOutput, tasklane_git::Error> {
        Ok(match job {
            GitJob::Open(task, start) => match repository.open(git, &task, start)? {
                Opened::Landed(landing) => JobOutput::AlreadyLanded(landing),
                Opened::Workspace(workspace, contents) => {
                    self.workspace = Some(workspace);
                    JobOutput::Opened(contents)
                }
            },
            GitJob::NoteSetUp { has_run: false } => {
                self.workspace().note_no_set_up(git)?;
                JobOutput::Done
            }
            GitJob::NoteSetUp { has_run: true } => {
                self.workspace().note_set_up(git)?;
                JobOutput::Done
            }
            GitJob::Snapshot { summary } => {
                JobOutput::Snapshot(self.workspace().snapshot(git, summary.as_deref())?)
            }
            GitJob::Publish => JobOutput::Published(self.workspace().publish(git)?),
            GitJob::Close(disposal) => {
                let closed = self.workspace().close(git, disposal)?;
                // The task may be claimed by another runner as soon as the daemon hears.
                self.workspace = None;
                JobOutput::Closed(closed)
            }
            GitJob::Prepare => JobOutput::Prepared(repository.prepare(git)?),
            GitJob::Stack(entries) => {
                if self.lock.is_none() {
                    self.lock = Some(repository.lock(git)?);
                }
                JobOutput::Stacked(self.lock().stack(git, &entries)?)
            }
            GitJob::OpenCheckTree { commit } => {
                self.check_tree = None;
                let tree = self.check_tree.insert(repository.check_tree(git, &commit)?);
                JobOutput::CheckTree(tree.place().clone())
            }
            GitJob::Advance(stack) => {
                self.lock().advance(git, &stack)?;
                JobOutput::Done
            }
            GitJob::Retract => {
                self.lock().retract(git)?;
                JobOutput::Done
            }
        })
    }

    fn workspace(&mut self) -> &mut Workspace {
        self.workspace.as_mut().expect("a workspace is opened first")
    }

    fn lock(&mut self) -> &mut BranchLock {
        self.lock.as_mut().expect("results are stacked first")
    }
}

impl From<Event> for Message {
    fn from(event: Event) -> Self {
        Self::Event(event)
    }
}
