//! Each way in which a call can fail, and what the user can type about it.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::executor::Halted;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The call is worth another try.
    Failed,
    Interrupted,
    TimedOut,
    /// The results must be stacked again.
    BranchMoved,
    /// Only the user can help, and the run stops.
    Refused,
}

/// What one of the user's worktrees is doing with a branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BranchUse {
    CheckedOut,
    Rebase,
    Bisect,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("git was interrupted")]
    Interrupted,
    #[error("git did not finish within {} s", .0.as_secs())]
    TimedOut(Duration),
    #[error("cannot run git: {0}")]
    CannotRun(String),
    #[error("git {command} failed: {said}")]
    Git { command: String, said: String, directory: PathBuf },
    #[error("cannot use {}: {reason}", path.display())]
    Io { path: PathBuf, reason: String },
    #[error("this is git {0}, and `--worktree` needs 2.34 or later")]
    OldGit(String),
    #[error("{} is not in a git checkout: {said}", directory.display())]
    NoRepository { directory: PathBuf, said: String },
    #[error("the repository has no commit to start from")]
    NoCommit,
    #[error("`{0}` cannot be a branch")]
    BadBranchName(String),
    #[error("git cannot have a branch {branch} beside the branch {other}")]
    BranchNameTaken { branch: String, other: String },
    #[error("there is no {} to copy in this checkout", .0.display())]
    MissingCopy(PathBuf),
    #[error("`{pattern}` is not a pattern of paths in this checkout: {reason}")]
    BadPattern { pattern: String, reason: String },
    #[error("the branch {branch} is {} in {}", describe(*how), place.display())]
    BranchInUse { branch: String, place: PathBuf, how: BranchUse },
    #[error("the task's branch {branch} is {} in {}", describe(*how), place.display())]
    WorkBranchInUse { branch: String, place: PathBuf, how: BranchUse },
    #[error("the branch {0} is gone")]
    BranchGone(String),
    #[error("the branch {0} has moved since the results were stacked")]
    BranchMoved(String),
    #[error(
        "the branch {branch} has unmerged work that is built on {base}, and you are on {current}"
    )]
    OtherBase { branch: String, base: String, current: String, is_detached: bool },
    #[error("another runner is building the branch {branch} on {base}, and you are on {current}")]
    LiveOnOtherBase { branch: String, base: String, current: String, is_detached: bool },
    #[error(
        "{base} has some of the work of {branch}, and git cannot tell whether you left out the rest on purpose"
    )]
    PartlyMerged { branch: String, base: String },
    #[error("{base} has been amended, rebased or reset under the unmerged work of {branch}")]
    BaseRewritten { branch: String, base: String, old: String },
    #[error(
        "what is new on {base} conflicts with the unmerged work of {branch}, in {}",
        names(paths)
    )]
    BaseConflicts { branch: String, base: String, paths: Vec<PathBuf> },
    #[error("another git holds {}", .0.display())]
    RefsLocked(PathBuf),
    #[error("the files in {} changed after their snapshot", .0.display())]
    ChangedSinceSnapshot(PathBuf),
    #[error("the pool in {} has no room for another directory", .0.display())]
    PoolFull(PathBuf),
    #[error("the runner called `{0}` out of order")]
    OutOfOrder(&'static str),
}

impl Error {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Interrupted => ErrorKind::Interrupted,
            Self::TimedOut(_) => ErrorKind::TimedOut,
            Self::BranchMoved(_) => ErrorKind::BranchMoved,
            Self::CannotRun(_)
            | Self::Git { .. }
            | Self::Io { .. }
            | Self::WorkBranchInUse { .. }
            | Self::RefsLocked(_)
            | Self::ChangedSinceSnapshot(_)
            | Self::OutOfOrder(_) => ErrorKind::Failed,
            Self::OldGit(_)
            | Self::NoRepository { .. }
            | Self::NoCommit
            | Self::BadBranchName(_)
            | Self::BranchNameTaken { .. }
            | Self::MissingCopy(_)
            | Self::BadPattern { .. }
            | Self::BranchInUse { .. }
            | Self::BranchGone(_)
            | Self::OtherBase { .. }
            | Self::LiveOnOtherBase { .. }
            | Self::PartlyMerged { .. }
            | Self::BaseRewritten { .. }
            | Self::BaseConflicts { .. }
            | Self::PoolFull(_) => ErrorKind::Refused,
        }
    }

    /// A sentence with the command to type.
    pub fn remedy(&self) -> String {
        match self {
            Self::Interrupted
            | Self::BranchGone(_)
            | Self::BranchMoved(_)
            | Self::ChangedSinceSnapshot(_)
            | Self::OutOfOrder(_) => "Start `tasklane run` again. No work has been deleted.".into(),
            Self::TimedOut(_) => "Run `git fetch` to see whether git waits for the network or a password, and run this again.".into(),
            Self::CannotRun(_) | Self::OldGit(_) => {
                "Put git 2.34 or later first on your PATH, and check with `git --version`.".into()
            }
            Self::Git { directory, .. } => format!(
                "Look for damage or a full disk with `git fsck; df -h {}`, and run this again. No work has been deleted.",
                quote(directory)
            ),
            Self::Io { path, .. } => format!(
                "Check its permissions and the disk with `ls -ld {0}; df -h {0}`, and run this again.",
                quote(path.parent().unwrap_or(path))
            ),
            Self::NoRepository { .. } => {
                "`--worktree` needs a repository: run `git init`, and commit once.".into()
            }
            Self::NoCommit => "Commit once: `git commit --allow-empty -m Start`.".into(),
            Self::BadBranchName(_) | Self::BranchNameTaken { .. } => {
                "Choose another name with `--branch NAME`.".into()
            }
            Self::MissingCopy(path) => format!(
                "Check `--copy`: it takes what `git ls-files --others -- {}` lists.",
                quote(path)
            ),
            Self::BadPattern { .. } => "Give a path or a glob, as in `--protect 'ci/*.sh'`.".into(),
            Self::BranchInUse { place, how, .. } | Self::WorkBranchInUse { place, how, .. } => {
                free_the_branch(place, *how)
            }
            Self::OtherBase { branch, base, is_detached, .. } => format!(
                "Start another with `--branch NAME`, go back with `{}`, or give that work up with `git branch -D {}`.",
                switch(base, *is_detached),
                quote(branch)
            ),
            Self::LiveOnOtherBase { base, is_detached, .. } => format!(
                "Start another with `--branch NAME`, or go back with `{}`.",
                switch(base, *is_detached)
            ),
            Self::PartlyMerged { branch, base } => format!(
                "If you have all that you want of it, run `git branch -D {0}`. To take the rest, run `git merge {0}`. To go on with it unmerged, run `git switch {0} && git merge {1} && git checkout {1}`.",
                quote(branch),
                quote(base)
            ),
            Self::BaseRewritten { branch, base, old } => format!(
                "Move the work with `git rebase --onto {1} {old} {0} && git checkout {1}`, or give it up with `git branch -D {0}`.",
                quote(branch),
                quote(base)
            ),
            Self::BaseConflicts { branch, .. } => format!(
                "Run `git merge {0}` and resolve the conflict, give that work up with `git branch -D {0}`, or start another with `--branch NAME`.",
                quote(branch)
            ),
            Self::RefsLocked(path) => format!("If no git is running, run `rm {}`.", quote(path)),
            Self::PoolFull(_) => "Run `tasklane clean`, which also lists what is held.".into(),
        }
    }
}

impl From<Halted> for Error {
    fn from(halted: Halted) -> Self {
        match halted {
            Halted::Interrupted => Self::Interrupted,
            Halted::TimedOut(limit) => Self::TimedOut(limit),
            Halted::CannotRun(reason) => Self::CannotRun(reason),
        }
    }
}

/// Adds the path that an I/O error is about.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|error| Error::Io { path: path.into(), reason: error.to_string() })
    }
}

fn describe(how: BranchUse) -> &'static str {
    match how {
        BranchUse::CheckedOut => "checked out",
        BranchUse::Rebase => "being rebased",
        BranchUse::Bisect => "being bisected",
    }
}

fn free_the_branch(place: &Path, how: BranchUse) -> String {
    let git = format!("git -C {}", quote(place));
    match how {
        BranchUse::CheckedOut => format!(
            "Switch that to another branch, or look at it with `{git} switch --detach`, and run this again."
        ),
        BranchUse::Rebase => format!(
            "End that with `{git} rebase --continue` or `{git} rebase --abort`, switch to another branch, and run this again."
        ),
        BranchUse::Bisect => format!(
            "End that with `{git} bisect reset`, switch to another branch, and run this again."
        ),
    }
}

fn switch(base: &str, is_detached: bool) -> String {
    format!("git switch {}{}", if is_detached { "--detach " } else { "" }, quote(base))
}

fn quote(text: impl AsRef<OsStr>) -> String {
    let text = text.as_ref().to_string_lossy().replace('\0', "");
    shlex::try_quote(&text).map(String::from).unwrap_or_default()
}

fn names(paths: &[PathBuf]) -> String {
    const SHOWN: usize = 5;
    let shown = paths.iter().take(SHOWN);
    let shown: Vec<_> = shown.map(|path| path.to_string_lossy().replace('\n', "\\n")).collect();
    match paths.len().saturating_sub(SHOWN) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
