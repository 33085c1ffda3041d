//! What is on disk about a task's hold on a directory. It is enough to go on from after any crash.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::child_git::Tip;
use crate::data::Conflict;
use crate::stamp::{Moment, Stamp};
use crate::stored;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Holding {
    pub key: String,
    pub id: String,
    pub attempt: u32,
    pub branch: String,
    /// The user's branch that the integration branch followed when the work began.
    pub base_name: Option<String>,
    /// The commit of the integration branch against which the work is a diff.
    pub base: String,
    /// What was checked out: the base, or a tree that adds earlier work to it.
    pub start: String,
    pub phase: Phase,
    pub conflicts: Vec<Conflict>,
    pub furnishings: Furnishings,
    pub set_up: SetUp,
    pub carried: Carried,
    /// The tree of the last snapshot, in case the directory is deleted.
    pub last_tree: Option<String>,
    /// What the last snapshot left out. It has been named, so it is kept even if it is build output.
    #[serde(with = "stored::paths")]
    pub named: Vec<PathBuf>,
    pub published: Option<Published>,
    /// What the task's branch had before that, in case the update did not happen.
    pub replaced: Option<String>,
    /// The runner closed the workspace, and was not killed in it.
    pub is_closed: bool,
    /// The directory has work that may not or cannot go on a branch.
    pub is_blocked: bool,
    /// A worktree of 0.4.0 by this name is yet to be moved here.
    pub adopted: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Phase {
    /// Nothing in the directory is work, and it is yet to be made `start`.
    #[default]
    Resetting,
    /// The tracked files are yet to be made `start`. Other files may be work.
    Updating,
    /// The set-up may be running. No child has been here since the checkout.
    Filled,
    /// The files are the work.
    Working,
}

/// What a directory was given besides its tracked files. All paths are from its top.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Furnishings {
    #[serde(with = "stored::paths")]
    pub copies: Vec<PathBuf>,
    /// Plans, whether tracked or copied.
    #[serde(with = "stored::paths")]
    pub plans: Vec<PathBuf>,
    pub submodules: Vec<Submodule>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Submodule {
    #[serde(with = "stored::path")]
    pub path: PathBuf,
    /// Empty for one that the child has added.
    pub commit: String,
    /// The user's git directory for it. Empty if we did not fill it.
    #[serde(with = "stored::path")]
    pub source: PathBuf,
    pub inner: Vec<Submodule>,
}

/// What was there as the child started, and so is nobody's work unless it changes.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SetUp {
    pub ended: Moment,
    #[serde(with = "stored::by_path")]
    pub files: BTreeMap<PathBuf, Stamp>,
    /// Ignored paths and repositories, which may be too large to stamp.
    #[serde(with = "stored::paths")]
    pub trees: Vec<PathBuf>,
    /// All of their files but the caches' are among those with a stamp.
    pub are_trees_stamped: bool,
    /// Directories that had a `.git`.
    #[serde(with = "stored::paths")]
    pub repositories: Vec<PathBuf>,
    #[serde(with = "stored::by_path")]
    pub submodule_heads: BTreeMap<PathBuf, String>,
}

/// Earlier attempts' work that no tree can hold. It must not pass for the next set-up's.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Carried {
    /// Each with the time from which its files are the child's.
    #[serde(with = "stored::by_path")]
    pub left_out: BTreeMap<PathBuf, Moment>,
    #[serde(with = "stored::paths")]
    pub repositories: Vec<PathBuf>,
    #[serde(with = "stored::paths")]
    pub submodules: Vec<PathBuf>,
    /// The branches and stashes of the child's git directory, whose objects stay there.
    pub side_work: Vec<Tip>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Published {
    pub commit: String,
    /// That of the snapshot.
    pub digest: String,
    /// Of the base, the tree and the conflicts.
    pub identity: String,
}

impl Holding {
    pub fn has_published(&self, commit: &str) -> bool {
        self.published.as_ref().is_some_and(|published| published.commit == commit)
    }

    /// Whether this task put that commit on its branch, or took it from there.
    pub fn knows(&self, commit: &str) -> bool {
        self.has_published(commit) || self.replaced.as_deref() == Some(commit)
    }

    pub fn is_copy(&self, path: &Path) -> bool {
        self.furnishings.copies.binary_search_by(|copy| copy.as_path().cmp(path)).is_ok()
    }
}

impl Carried {
    /// From when the files at this path are an earlier attempt's, if they are.
    pub fn since(&self, path: &Path) -> Option<Moment> {
        path.ancestors().find_map(|above| self.left_out.get(above).copied())
    }

    pub fn is_empty(&self) -> bool {
        self.left_out.is_empty()
            && self.repositories.is_empty()
            && self.submodules.is_empty()
            && self.side_work.is_empty()
    }
}

pub fn is_under_any(path: &Path, directories: &[PathBuf]) -> bool {
    directories.iter().any(|directory| path.starts_with(directory))
}
