//! Reads a git directory that a child has used, as plain files. Git itself is never run in one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::files;
use crate::git::{self, Git, is_object_id};

/// Lists the refs that the directory began with. A directory without it is not one that we made.
pub const INITIAL_REFS: &str = "tasklane-refs";

pub struct ChildGit {
    pub directory: PathBuf,
}

/// A commit that the child has given a name, or has left behind.
#[derive(Clone, Serialize, Deserialize)]
pub struct Tip {
    pub name: String,
    pub commit: String,
    pub is_stash: bool,
}

impl ChildGit {
    /// The git directory of the checkout at `top`, if it has one.
    pub fn find(top: &Path) -> Option<Self> {
        let entry = top.join(".git");
        if files::is_directory(&entry) {
            return Some(Self { directory: entry });
        }
        let link = files::read(&entry).ok()??;
        let directory = top.join(git::path(link.trim_ascii_end().strip_prefix(b"gitdir: ")?));
        directory.is_dir().then_some(Self { directory })
    }

    /// False once the child has replaced it.
    pub fn is_original(&self) -> bool {
        files::exists(&self.directory.join(INITIAL_REFS))
    }

    pub fn objects(&self) -> PathBuf {
        self.directory.join("objects")
    }

    /// Lets a git of ours read its commits.
    pub fn lend_objects(&self, git: Git) -> Git {
        let shallow = self.directory.join("shallow");
        let git = git.borrowing(&self.objects());
        if shallow.is_file() { git.variable("GIT_SHALLOW_FILE", shallow) } else { git }
    }

    /// With no objects of its own, it has no commit and no stash of its own.
    pub fn has_objects(&self) -> bool {
        let entries = WalkDir::new(self.objects()).min_depth(2).max_depth(2).into_iter();
        let mut entries = entries.filter_map(Result::ok);
        entries.any(|entry| entry.path().parent().is_some_and(|parent| !parent.ends_with("info")))
    }

    /// Whether its refs are in a format that cannot be read as text.
    pub fn is_opaque(&self) -> bool {
        files::exists(&self.directory.join("reftable"))
    }

    pub fn head(&self) -> Option<String> {
        let head = self.read("HEAD");
        match head.trim().strip_prefix("ref: ") {
            Some(name) => self.refs().remove(name),
            None => is_object_id(head.trim()).then(|| head.trim().into()),
        }
    }

    /// The commits that came from elsewhere: those that it began with, and those that it fetched.
    pub fn known_commits(&self) -> Vec<String> {
        let fetched = self.refs().into_iter().filter(|(name, _)| name.starts_with("refs/remotes/"));
        let initial = parse_refs(&self.read(INITIAL_REFS));
        fetched.chain(initial).map(|(_, commit)| commit).collect()
    }

    /// Its branches, its stashes, its worktrees, and the commits that it left on a detached `HEAD`.
    pub fn tips(&self) -> Vec<Tip> {
        let mut tips = Vec::new();
        for (name, commit) in self.refs() {
            if let Some(branch) = name.strip_prefix("refs/heads/") {
                tips.push(Tip { name: branch.into(), commit, is_stash: false });
            }
        }
        for (number, line) in self.read("logs/refs/stash").lines().rev().enumerate() {
            if let Some(commit) = line.split(' ').nth(1) {
                tips.push(Tip {
                    name: format!("stash@{{{number}}}"),
                    commit: commit.into(),
                    is_stash: true,
                });
            }
        }
        let log = self.read("logs/HEAD");
        let moves = log.lines().filter_map(|line| line.split_once("\tcheckout: moving from "));
        let left = moves.filter_map(|(_, rest)| rest.split(' ').next()).map(String::from);
        let worktrees = files::list(&self.directory.join("worktrees")).unwrap_or_default();
        let heads = worktrees.iter().map(|worktree| self.read(worktree.join("HEAD")));
        for commit in left.chain(heads) {
            let commit = commit.trim();
            tips.push(Tip {
                name: commit.chars().take(12).collect(),
                commit: commit.into(),
                is_stash: false,
            });
        }
        let known = self.known_commits();
        tips.retain(|tip| is_object_id(&tip.commit) && !known.contains(&tip.commit));
        tips
    }

    fn refs(&self) -> BTreeMap<String, String> {
        let mut refs = parse_refs(&self.read("packed-refs"));
        for entry in WalkDir::new(self.directory.join("refs")).into_iter().filter_map(Result::ok) {
            let commit = self.read(entry.path());
            if let Ok(name) = entry.path().strip_prefix(&self.directory)
                && is_object_id(commit.trim())
            {
                refs.insert(name.to_string_lossy().into(), commit.trim().into());
            }
        }
        refs
    }

    fn read(&self, name: impl AsRef<Path>) -> String {
        files::read_text(&self.directory.join(name)).ok().flatten().unwrap_or_default()
    }
}

fn parse_refs(text: &str) -> BTreeMap<String, String> {
    let lines = text.lines().filter_map(|line| line.split_once(' '));
    let lines = lines.filter(|(commit, _)| is_object_id(commit));
    lines.map(|(commit, name)| (name.into(), commit.into())).collect()
}
