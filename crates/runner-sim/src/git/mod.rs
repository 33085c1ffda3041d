//! A model of the repository and its workspaces, which follows the contract of the git crate.
//!
//! A tree is a set of patches, so it is always known where each piece of a child's work is.

mod branch;
mod faults;
mod workspace;

use std::collections::BTreeMap;
use std::path::PathBuf;

use tasklane_git::{Error, FindingKind, Landing, Place, Prepared, Task};
use tasklane_runner::coordinator::{GitJob, JobOutput};

pub use self::faults::{GitFailure, GitFault, GitFaults, GitStep};
pub use self::workspace::{Workspace, digest, directory};
use crate::runner::Holder;

/// The file that tasks conflict in. The set-up reads it.
const SHARED_FILE: &str = "package.json";

/// One change that a child or a person made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Patch {
    pub id: u64,
    pub kind: PatchKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PatchKind {
    Plain,
    /// It conflicts with any other of its kind that it was not made on top of.
    Shared,
    BreaksCheck,
    HangsCheck,
    BreaksSetUp,
    Ignored,
    Finding(FindingKind),
}

#[derive(Clone, Debug, Default)]
pub struct Commit {
    pub id: String,
    /// `None` if a person made it.
    pub task: Option<Task>,
    pub message: String,
    pub patches: Vec<Patch>,
    pub tree: Vec<Patch>,
    /// The workspace as it was published.
    pub(crate) source: Workspace,
}

pub struct Repository {
    commits: BTreeMap<String, Commit>,
    /// Oldest first.
    branch: Vec<String>,
    lock: Option<BranchLock>,
    landings: Vec<(Task, Landing)>,
    /// By the task's key. Without isolation, it is the task's part of the user's checkout.
    pub workspaces: BTreeMap<String, Workspace>,
    published: BTreeMap<String, Workspace>,
    /// The branches of work that has not landed.
    pub kept: BTreeMap<String, Vec<Patch>>,
    /// The commit that each check tree has.
    check_trees: BTreeMap<Holder, String>,
}

struct BranchLock {
    holder: Holder,
    /// The commits that its holder has put on the branch, and may yet take back.
    advanced: Vec<String>,
}

impl Patch {
    /// Whether it is among the files that a snapshot takes.
    pub fn is_tracked(&self) -> bool {
        !matches!(self.kind, PatchKind::Ignored | PatchKind::Finding(FindingKind::SideWork))
    }

    pub fn finding(&self) -> Option<FindingKind> {
        if let PatchKind::Finding(kind) = self.kind { Some(kind) } else { None }
    }

    pub fn path(&self) -> PathBuf {
        match self.kind {
            PatchKind::Shared => SHARED_FILE.into(),
            _ => format!("file-{}", self.id).into(),
        }
    }
}

impl Repository {
    pub fn new() -> Self {
        let root = Commit { id: "root".into(), ..Commit::default() };
        Self {
            branch: vec![root.id.clone()],
            commits: BTreeMap::from([(root.id.clone(), root)]),
            lock: None,
            landings: Vec::new(),
            workspaces: BTreeMap::new(),
            published: BTreeMap::new(),
            kept: BTreeMap::new(),
            check_trees: BTreeMap::new(),
        }
    }

    pub fn branch(&self) -> impl Iterator<Item = &Commit> {
        self.branch.iter().map(|id| &self.commits[id])
    }

    pub fn tip(&self) -> &Commit {
        &self.commits[self.branch.last().expect("the root stays")]
    }

    pub fn on_branch(&self, id: &str) -> Option<&Commit> {
        self.commits.get(id).filter(|commit| self.branch.contains(&commit.id))
    }

    pub fn check_tree(&self, holder: Holder) -> Option<&Commit> {
        self.check_trees.get(&holder).map(|id| &self.commits[id])
    }

    /// The commits that the holder has put on the branch under the lock that it still has.
    pub fn advanced_by(&self, holder: Holder) -> &[String] {
        match &self.lock {
            Some(lock) if lock.holder == holder => &lock.advanced,
            _ => &[],
        }
    }

    pub fn holders(&self) -> impl Iterator<Item = Holder> {
        let workspaces = self.workspaces.values().filter_map(|workspace| workspace.holder);
        let lock = self.lock.as_ref().map(|lock| lock.holder);
        workspaces.chain(lock).chain(self.check_trees.keys().copied())
    }

    /// A workspace that is let go of keeps its files.
    pub fn release(&mut self, is_chosen: impl Fn(Holder) -> bool) {
        for workspace in self.workspaces.values_mut() {
            workspace.holder.take_if(|holder| is_chosen(*holder));
        }
        self.lock.take_if(|lock| is_chosen(lock.holder));
        self.check_trees.retain(|holder, _| !is_chosen(*holder));
    }

    pub fn must_wait(&self, holder: Holder, job: &GitJob) -> bool {
        let others_lock = self.lock.as_ref().filter(|lock| lock.holder != holder);
        match job {
            GitJob::Open(task, _) => {
                let is_held = self.workspaces.get(&task.key).is_some_and(|w| w.holder.is_some());
                is_held || others_lock.is_some_and(|lock| !lock.advanced.is_empty())
            }
            GitJob::Stack(_) | GitJob::Prepare => others_lock.is_some(),
            _ => false,
        }
    }

    pub fn perform(&mut self, holder: Holder, job: &GitJob) -> Result<JobOutput, Error> {
        Ok(match job {
            GitJob::Open(task, start) => match self.landing_of(task) {
                Some(landing) => JobOutput::AlreadyLanded(landing.clone()),
                None => JobOutput::Opened(self.open(holder, &task.key, *start)),
            },
            GitJob::NoteSetUp { .. } => {
                self.workspace_of(holder);
                JobOutput::Done
            }
            GitJob::Snapshot { .. } => JobOutput::Snapshot(self.workspace_of(holder).snapshot()),
            GitJob::Publish => {
                let id = format!("result-{}", self.published.len());
                let workspace = self.workspace_of(holder).clone();
                self.published.insert(id.clone(), workspace);
                JobOutput::Published(id)
            }
            GitJob::Close(disposal) => JobOutput::Closed(self.close(holder, *disposal)),
            GitJob::Prepare => {
                JobOutput::Prepared(Prepared { tip: self.tip().id.clone(), ..Prepared::default() })
            }
            GitJob::Stack(entries) => JobOutput::Stacked(self.stack(holder, entries)),
            GitJob::OpenCheckTree { commit } => {
                self.check_trees.insert(holder, commit.clone());
                JobOutput::CheckTree(Place { top: "/pool/check".into(), ..Place::default() })
            }
            GitJob::Advance(stack) => {
                self.advance(holder, stack)?;
                JobOutput::Done
            }
            GitJob::Retract => {
                self.retract(holder)?;
                JobOutput::Done
            }
        })
    }

    /// Does as much of a job as can be done before it fails.
    pub fn perform_in_part(&mut self, holder: Holder, job: &GitJob) {
        match job {
            GitJob::Open(task, start) if self.landing_of(task).is_none() => {
                self.ready_workspace(&task.key, *start)
            }
            // The directory is reset last, so it still has its files.
            GitJob::Close(_) => _ = self.keep_on_work_branch(holder),
            _ => _ = self.perform(holder, job),
        }
    }
}
