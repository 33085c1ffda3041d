//! What the integration branch is cut from: a branch of the user's, or the commit of a detached `HEAD`.

use tasklane_core::{Error, Result};

use super::{Repository, Worktree};

/// The tip that a worktree's last attempt began from.
const BUILT_ON: &str = "tasklane-built-on";

impl Repository {
    /// `None` for a branch that somebody else made.
    pub fn base(&self) -> Option<String> {
        self.name_of(&if self.has_unmerged_work() { self.base_reference() } else { "HEAD".into() })
    }

    /// Children would see another branch's files, and the advised merge would bring all of it in.
    pub(super) fn check_base(&self) -> Result<()> {
        let (git, record) = (&self.git, self.base_reference());
        let is_on_base = match git.succeeds(&["symbolic-ref", &record]) {
            true => self.name_of(&record) == self.name_of("HEAD"),
            false => git.is_ancestor(&record, "HEAD"),
        };
        match self.name_of(&record).filter(|_| !is_on_base && self.has_unmerged_work()) {
            None => Ok(()),
            Some(base) => Err(Error::conflict(
                format!(
                    "the branch {} has unmerged work that is built on {base}, and you are on {}",
                    self.isolation.branch,
                    self.name_of("HEAD").unwrap_or_default()
                ),
                format!(
                    "Start another with `--branch NAME`, switch back to {base}, or merge or delete that branch."
                ),
            )),
        }
    }

    /// Makes the branch, or brings it up to date with its base.
    pub(crate) fn prepare(&self, remark: impl Fn(&str)) -> Result<()> {
        let (git, branch) = (&self.git, self.reference());
        let status = ["--no-optional-locks", "status", "--porcelain", "--untracked-files=no"];
        if !git.text(&status)?.is_empty() {
            remark("Your uncommitted changes will not be in the worktrees.");
        }
        let _landing = match self.try_lock_landing()? {
            Some(lock) => lock,
            // Another runner is landing a result, and has seen to this.
            None if git.commit_of(&branch).is_some() => return Ok(()),
            None => {
                remark("Waiting for another runner, which is making the branch.");
                self.lock_landing()?
            }
        };
        if self.has_unmerged_work() {
            return self.merge_base(remark);
        }
        let (tip, record) = (git.commit_of(&branch).unwrap_or_default(), self.base_reference());
        git.text(&["update-ref", &branch, "HEAD", &tip])?;
        _ = match git.text(&["symbolic-ref", "HEAD"]) {
            Ok(current) => git.text(&["symbolic-ref", &record, &current]),
            Err(_) => git.text(&["update-ref", "--no-deref", &record, "HEAD"]),
        };
        Ok(())
    }

    fn merge_base(&self, remark: impl Fn(&str)) -> Result<()> {
        let (git, name, tip) = (&self.git, &self.isolation.branch, self.tip()?);
        let newer =
            git.commit_of(&self.base_reference()).filter(|newer| !git.is_ancestor(newer, &tip));
        let Some((newer, from)) = newer.zip(self.base()) else { return Ok(()) };
        let scratch = self.scratch(&tasklane_client::unique()[16..]);
        let _ours = scratch.try_lock()?;
        scratch.check_out()?;
        if scratch.merge(&newer, &format!("Merge {from} into {name}"))?.is_empty() {
            git.text(&["update-ref", &self.reference(), &scratch.head()?, &tip])?;
            remark(&format!("Merged what is new on {from} into {name}."));
        } else {
            remark(&format!(
                "What is new on {from} conflicts with {name}, so the work goes on without it."
            ));
        }
        scratch.discard()
    }

    pub(super) fn has_unmerged_work(&self) -> bool {
        let is_in = |other: &str| self.git.is_ancestor(&self.reference(), other);
        self.git.commit_of(&self.reference()).is_some()
            && !is_in("HEAD")
            && !is_in(&self.base_reference())
    }

    fn base_reference(&self) -> String {
        format!("refs/tasklane/base/{}", self.isolation.branch)
    }

    /// The branch that a reference stands for, or else its commit.
    fn name_of(&self, reference: &str) -> Option<String> {
        let branch = self.git.text(&["symbolic-ref", "--short", reference]);
        branch.or_else(|_| self.git.text(&["rev-parse", "--verify", "--short", reference])).ok()
    }
}

impl Worktree<'_> {
    pub fn note_base(&self, tip: &str) -> Result<()> {
        self.write_note(BUILT_ON, &tip)
    }

    /// Work that was begun on another base would bring all of that with it.
    pub fn fits(&self, tip: &str) -> Result<bool> {
        Ok(self.read_note::<String>(BUILT_ON)?.is_none_or(|base| self.git.is_ancestor(&base, tip)))
    }
}
