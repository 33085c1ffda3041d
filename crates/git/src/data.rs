//! The plain data that goes in and out of the API.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::stored;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    /// The integration branch, without `refs/heads/`.
    pub branch: String,
    /// The user named the branch, so one that exists already may be their own.
    pub is_branch_chosen: bool,
    /// Pathspecs of untracked files that every directory gets.
    pub copy: Vec<OsString>,
    /// Patterns of paths that stay in a directory from one task to the next, and never land.
    pub cache: Vec<OsString>,
    /// Patterns of paths whose change needs approval.
    pub protect: Vec<OsString>,
    pub check: Option<String>,
    /// Absolute, or relative to where the user is.
    pub plan: Option<PathBuf>,
    pub slots: usize,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Unmerged {
    pub commits: usize,
    /// The commits edit the tracked plan, so git will not merge them over uncommitted ticks.
    pub changes_plan: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Task {
    /// Safe in a file name and in a ref.
    pub key: String,
    /// The key that 0.4.0 gave the task.
    pub old_key: String,
    pub id: String,
    pub attempt: u32,
    /// How often the daemon knows the task to have been completed.
    pub completions: u32,
    /// The attempts since its last completion.
    pub unfinished: Vec<u32>,
    /// The task's source: absolute, or relative to the top of the checkout.
    pub plan: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Start {
    /// Sets earlier work aside.
    #[default]
    Afresh,
    /// Brings earlier work up to the tip, with conflict markers.
    Continue,
    /// Touches nothing, so that an approved result keeps its digest.
    AsItIs,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Contents {
    pub place: Place,
    /// The directory has the work of an earlier attempt.
    pub has_work: bool,
    pub conflicts: Vec<Conflict>,
    pub set_aside: Vec<Kept>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Place {
    pub top: PathBuf,
    /// The counterpart of where the user is in their own checkout.
    pub directory: PathBuf,
    /// The first of ten that no other directory of this state directory has.
    pub port: u16,
    /// Changes to the environment of programs that run there. `None` removes a variable.
    pub variables: Vec<(String, Option<OsString>)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Conflict {
    #[serde(with = "stored::path")]
    pub path: PathBuf,
    pub kind: ConflictKind,
    /// The commit that has the other tasks' side.
    pub theirs: String,
}

/// "Us" is the task, and "them" is the branch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ConflictKind {
    #[default]
    Marked,
    /// The file has the task's side.
    Binary,
    /// The file has the branch's side.
    DeletedByUs,
    /// The file has the task's side.
    DeletedByThem,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kept {
    Branch(String),
    Path(PathBuf),
}

impl fmt::Display for Kept {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Branch(branch) => write!(formatter, "on the branch {branch}"),
            Self::Path(path) => write!(formatter, "in {}", path.display()),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot {
    /// Identifies exactly this diff.
    pub digest: String,
    /// Empty if nothing has changed.
    pub files: Vec<PathBuf>,
    pub findings: Vec<Finding>,
    pub unresolved: Vec<Conflict>,
    /// Ignored files and copies that the child changed.
    pub left_out: Vec<PathBuf>,
    /// What changed in the user's checkout while the child ran. Only sought if `files` is empty.
    pub checkout_changes: Vec<PathBuf>,
    /// A readable diff outside the repository, if a finding needs approval.
    pub patch: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub kind: FindingKind,
    /// For side work, the names of refs.
    pub paths: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FindingKind {
    DeletedTests,
    ChangedCheckConfig,
    SideWork,
    ChangedCheckScript,
    Protected,
    LargeFile,
    Secret,
    NestedRepository,
    EscapingLink,
    SubmoduleWork,
}

impl FindingKind {
    pub fn needs_approval(self) -> bool {
        matches!(self, Self::ChangedCheckScript | Self::Protected | Self::LargeFile | Self::Secret)
    }

    pub fn never_lands(self) -> bool {
        matches!(self, Self::NestedRepository | Self::EscapingLink | Self::SubmoduleWork)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disposal {
    /// The last snapshot has landed, or had nothing to land.
    Landed,
    /// The task may go on in this directory.
    Hold,
    /// No later attempt takes the work up.
    SetAside,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Closed {
    /// Where all that did not land now is.
    pub kept: Vec<Kept>,
    pub left_out: Vec<PathBuf>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entry {
    pub task: Task,
    /// The commit that `publish` returned.
    pub result: String,
    /// Subject and body, without the trailer.
    pub message: String,
    /// Handed back in the [`Landing`].
    pub note: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stack {
    pub tip: String,
    /// The last commit, or the tip if there is none.
    pub head: String,
    /// One for each entry, in order.
    pub entries: Vec<Stacked>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Stacked {
    Commit(Landing),
    NoChange,
    Conflict(Vec<PathBuf>),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Landing {
    pub commit: String,
    #[serde(with = "stored::paths")]
    pub files: Vec<PathBuf>,
    pub note: String,
}

/// What `clean` did or, in a dry run, would do.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cleaned {
    pub freed: Vec<PathBuf>,
    pub freed_bytes: u64,
    /// Directories that a live runner is using.
    pub in_use: Vec<PathBuf>,
    pub held: Vec<Held>,
    /// The entries of `kept/`, and worktrees of 0.4.0 that no task has claimed.
    pub kept: Vec<PathBuf>,
    pub branches: Vec<KeptBranches>,
}

/// A directory that has a task's unlanded work.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Held {
    /// The task's id.
    pub task: String,
    pub directory: PathBuf,
    /// The repository's git directory, which may be gone.
    pub repository: PathBuf,
}

/// The branches of one repository that have unlanded work.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct KeptBranches {
    /// The repository's git directory.
    pub repository: PathBuf,
    pub branches: Vec<String>,
}
