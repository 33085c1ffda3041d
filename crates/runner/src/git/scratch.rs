//! Worktrees that hold nobody's work, and sweeping up those that a killed runner left.

use std::path::Path;

use tasklane_core::Result;

use super::repository::TRAILER;
use super::worktree::BRANCHES;
use super::{Repository, Worktree};

const PREFIX: &str = "scratch-";

impl Repository {
    /// It is swept away unless it is locked.
    pub(crate) fn scratch(&self, name: &str) -> Worktree<'_> {
        self.worktree(&format!("{PREFIX}{name}"))
    }

    /// What cannot be removed now is left for the next run.
    pub(crate) fn sweep(&self) {
        let listed = self.git.text(&["worktree", "list", "--porcelain"]).unwrap_or_default();
        let places =
            listed.lines().filter_map(|line| line.strip_prefix("worktree ")).map(Path::new);
        let ours = self.worktrees.canonicalize().ok();
        let names = places.filter(|place| place.parent() == ours.as_deref());
        for name in names.filter_map(|place| place.file_name()?.to_str()?.strip_prefix(PREFIX)) {
            let scratch = self.scratch(name);
            if let Ok(Some(_abandoned)) = scratch.try_lock() {
                _ = scratch.discard();
            }
        }
        let branches =
            ["for-each-ref", "--format=%(refname:lstrip=3)", &format!("refs/heads/{BRANCHES}")];
        for key in self.git.text(&branches).unwrap_or_default().lines() {
            let worktree = self.worktree(key);
            if self.has_landed_whole(key)
                && let Ok(Some(_abandoned)) = worktree.try_lock()
                && !worktree.may_have_uncommitted_work()
            {
                _ = worktree.remove();
            }
        }
    }

    /// Whether a commit of this task on the branch has the very tree of its work.
    fn has_landed_whole(&self, key: &str) -> bool {
        let work = self.worktree(key).reference();
        let (grep, since) =
            (format!("--grep=^{TRAILER}: {key} "), format!("{work}..{}", self.reference()));
        let landed = self.git.text(&["rev-list", "--format=%T", &grep, &since]).unwrap_or_default();
        !landed.is_empty()
            && self
                .git
                .text(&["rev-parse", &format!("{work}^{{tree}}")])
                .is_ok_and(|tree| landed.lines().any(|line| line == tree))
    }
}

impl Worktree<'_> {
    /// Leaves only this commit's files, the copies, and what git ignores, such as a build's cache.
    pub fn show_only(&self, commit: &str) -> Result<()> {
        self.remove_stale_locks()?;
        // A check may have switched to a branch of the user's.
        self.git.text(&["checkout", "--quiet", "--force", "--detach", commit])?;
        self.git.text(&["clean", "--quiet", "-ffd"])?;
        self.make_directory()?;
        self.copy_in()
    }
}
