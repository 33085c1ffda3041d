//! One task's worktree. Its work is also kept on a branch, until that has landed.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use tasklane_core::protocol::TaskView;
use tasklane_core::{Result, fingerprint};

use super::{Git, Repository, trouble};
use crate::task_key;

/// In the state directory. Agents refuse to edit under `.git`.
pub(super) const DIRECTORY: &str = "worktrees";
/// The end of a conflict, as git marks it in a merge of ours.
const MARKER: &str = "^>{7} [0-9a-f]{40,64}";

pub(crate) struct Worktree<'a> {
    repository: &'a Repository,
    git: Git,
    branch: String,
}

/// The files that the set-up left, by a hash of their names, each with one of its size and time.
type Fixtures = HashMap<u64, u64>;

impl Repository {
    /// It is not made until [`Worktree::check_out`].
    pub(crate) fn worktree(&self, key: &str) -> Worktree<'_> {
        Worktree {
            repository: self,
            git: self.git.at(&self.worktrees.join(key)),
            branch: format!("tasklane-work/{key}"),
        }
    }

    /// The branch that has a task's unmerged work, if there is one.
    pub fn unmerged(&self, list: &str, task: &TaskView) -> Option<String> {
        let worktree = self.worktree(&task_key(list, task));
        self.git.commit_of(&worktree.reference()).map(|_| worktree.branch)
    }

    /// At the tip, for work that is not to be kept.
    pub(crate) fn scratch(&self) -> Result<Worktree<'_>> {
        let scratch = self.worktree(&format!("scratch-{}", &tasklane_client::unique()[16..]));
        scratch.check_out()?;
        Ok(scratch)
    }
}

impl Worktree<'_> {
    pub fn top(&self) -> &Path {
        &self.git.directory
    }

    /// The place in it that the user is at in their own checkout.
    pub fn directory(&self) -> PathBuf {
        self.top().join(&self.repository.prefix).components().collect()
    }

    /// Another runner may not yet have stopped the task's last child.
    pub fn try_lock(&self) -> Result<Option<File>> {
        std::fs::create_dir_all(&self.repository.worktrees).map_err(trouble)?;
        let path = self.top().with_extension("lock");
        let file = File::options().create(true).append(true).open(&path).map_err(trouble)?;
        // Whoever had it may have removed it meanwhile.
        let is_ours = file.try_lock().is_ok() && file.metadata().is_ok_and(|file| file.nlink() > 0);
        Ok(is_ours.then_some(file))
    }

    pub fn exists(&self) -> bool {
        self.top().join(".git").exists()
    }

    pub fn head(&self) -> Result<String> {
        self.git.text(&["rev-parse", "HEAD"])
    }

    /// With the task's earlier work if there is any, and otherwise at the tip.
    pub fn check_out(&self) -> Result<()> {
        if !self.exists() {
            let repository = self.repository;
            let start =
                repository.git.commit_of(&self.reference()).map_or_else(|| repository.tip(), Ok)?;
            let _alone = repository.lock_references()?;
            let add = ["worktree", "add", "--force", "--detach", "--no-checkout"].map(Path::new);
            repository.git.run(&[&add[..], &[self.top(), Path::new(&start)]].concat(), b"")?;
        }
        // With no record of a set-up, no child has been here since the last commit.
        if self.fixtures()?.is_none() {
            self.git.text(&["reset", "--quiet", "--hard"])?;
        }
        std::fs::create_dir_all(self.directory()).map_err(trouble)
    }

    /// To be called before the set-up command, which must then be followed by [`Worktree::note_fixtures`].
    pub fn copy_in(&self) -> Result<()> {
        self.forget_fixtures()?;
        for name in self.copies()? {
            let (from, to) = (self.repository.git.directory.join(name), self.top().join(name));
            let copy = || {
                std::fs::create_dir_all(to.parent().unwrap_or(self.top()))?;
                _ = std::fs::remove_file(&to);
                match from.read_link() {
                    Ok(target) => std::os::unix::fs::symlink(target, &to),
                    Err(_) => std::fs::copy(&from, &to).map(drop),
                }
            };
            copy().map_err(|error| trouble(format!("cannot copy {}: {error}", from.display())))?;
        }
        Ok(())
    }

    /// What is there now is nobody's work, unless it changes.
    pub fn note_fixtures(&self) -> Result<()> {
        let fixtures: Fixtures = self.changed()?.iter().map(|name| self.stamp(name)).collect();
        std::fs::write(self.fixtures_file()?, serde_json::json!(fixtures).to_string())
            .map_err(trouble)
    }

    /// Commits what the child left, but for fixtures and copies.
    pub fn commit(&self, message: &str) -> Result<()> {
        let Some(fixtures) = self.fixtures()? else { return Ok(()) };
        // The child may have checked out a branch of the user's.
        self.git.text(&["update-ref", "--no-deref", "HEAD", &self.head()?])?;
        let (mut work, copies) = (self.changed()?, self.copies()?);
        work.retain(|name| {
            let (name_hash, stamp) = self.stamp(name);
            !copies.contains(&name) && fixtures.get(&name_hash) != Some(&stamp)
        });
        if let Some(nested) = work.iter().find(|name| name.as_os_str().as_bytes().ends_with(b"/")) {
            return Err(trouble(format!(
                "{} is a git repository of its own, whose files cannot be merged",
                nested.display()
            )));
        }
        // Removals first, as a directory may have taken a file's place.
        let is_file = |name: &&PathBuf| {
            self.top()
                .join(name)
                .symlink_metadata()
                .is_ok_and(|file| !file.is_dir() || self.is_submodule(name))
        };
        let (present, absent): (Vec<&PathBuf>, Vec<&PathBuf>) = work.iter().partition(is_file);
        self.git.update_index(&["--force-remove"], absent.into_iter().chain(copies))?;
        self.git.update_index(&["--add", "--replace"], present.into_iter())?;
        self.commit_index(message)?;
        self.forget_fixtures()
    }

    /// Returns the files that conflict. They are committed with their markers, for a child to resolve.
    pub fn merge(&self, other: &str, message: &str) -> Result<Vec<PathBuf>> {
        self.git.text(&["reset", "--quiet", "--hard"])?;
        let merged =
            self.git.text(&["merge", "--quiet", "--ff", "--no-commit", "--no-squash", other]);
        let conflicts = self.git.paths(&["diff", "--name-only", "--diff-filter=U", "-z"])?;
        if conflicts.is_empty() {
            merged?;
        }
        self.git.update_index(&["--add", "--remove"], conflicts.iter())?;
        self.commit_index(message)?;
        Ok(conflicts)
    }

    pub fn reset_to(&self, commit: &str) -> Result<()> {
        self.git.text(&["reset", "--quiet", "--hard", commit])?;
        self.keep()
    }

    pub fn contains(&self, commit: &str) -> bool {
        self.git.is_ancestor(commit, "HEAD")
    }

    /// The files in which a conflict of ours is still marked.
    pub fn unresolved(&self, tip: &str) -> Result<Vec<PathBuf>> {
        self.git.paths(&[
            "diff",
            "--name-only",
            "-z",
            "--no-ext-diff",
            "-G",
            MARKER,
            &format!("{tip}...HEAD"),
        ])
    }

    /// Whether it holds anything that the branch has not.
    pub fn has_work(&self) -> Result<bool> {
        Ok(!self.git.succeeds(&["diff", "--quiet", &format!("{}...HEAD", self.repository.tip()?)]))
    }

    /// Keeps the work under another name, so that no later attempt takes it up. Returns that name.
    pub fn set_aside(&self, attempt: u32) -> Result<String> {
        let aside = format!("{}-attempt-{attempt}", self.branch);
        self.git.text(&["update-ref", &format!("refs/heads/{aside}"), "HEAD"])?;
        self.remove().map(|_| aside)
    }

    /// Only once its work is on the branch, or has been set aside. Says whether it is gone: what was done
    /// inside a submodule is nowhere else.
    pub fn remove(&self) -> Result<bool> {
        let git = &self.repository.git;
        if self.exists() && self.has_submodule_work()? {
            return Ok(false);
        }
        // Outside the lock, as a build's output can take long to delete.
        _ = std::fs::remove_dir_all(self.top());
        let _alone = self.repository.lock_references()?;
        _ = git.run(
            &[Path::new("worktree"), Path::new("remove"), Path::new("--force"), self.top()],
            b"",
        );
        git.text(&["update-ref", "-d", &self.reference()])?;
        _ = std::fs::remove_file(self.top().with_extension("lock"));
        Ok(true)
    }

    fn has_submodule_work(&self) -> Result<bool> {
        let unshared =
            "git status --porcelain; git rev-list --max-count=1 HEAD --not --remotes --tags";
        let has_any = self.top().join(".gitmodules").exists();
        Ok(has_any
            && !self
                .git
                .text(&["submodule", "--quiet", "foreach", "--recursive", unshared])?
                .is_empty())
    }

    fn is_submodule(&self, name: &Path) -> bool {
        self.top().join(name).join(".git").exists()
    }

    fn commit_index(&self, message: &str) -> Result<()> {
        let is_merging = self.git.commit_of("MERGE_HEAD").is_some();
        if is_merging || !self.git.succeeds(&["diff", "--cached", "--quiet"]) {
            self.git
                .run(&["commit", "--quiet", "--allow-empty", "--file=-"], message.as_bytes())?;
        }
        self.keep()
    }

    fn keep(&self) -> Result<()> {
        self.git.text(&["update-ref", &self.reference(), "HEAD"]).map(drop)
    }

    fn reference(&self) -> String {
        format!("refs/heads/{}", self.branch)
    }

    /// A file that the branch has come to track is no longer the user's to copy in.
    fn copies(&self) -> Result<HashSet<&PathBuf>> {
        let mut copies: HashSet<&PathBuf> = self.repository.copies.iter().collect();
        if !copies.is_empty() {
            let tracked = self.git.paths(&[
                "ls-tree",
                "-r",
                "--name-only",
                "-z",
                &self.repository.reference(),
            ])?;
            tracked.iter().for_each(|name| _ = copies.remove(name));
        }
        Ok(copies)
    }

    fn changed(&self) -> Result<Vec<PathBuf>> {
        self.git.paths(&[
            "ls-files",
            "--others",
            "--modified",
            "--exclude-standard",
            "--deduplicate",
            "-z",
        ])
    }

    fn stamp(&self, name: &Path) -> (u64, u64) {
        let file = self.top().join(name).symlink_metadata().ok();
        let state = file.map(|file| (file.len(), file.ctime(), file.ctime_nsec()));
        (fingerprint(&name.as_os_str().as_bytes()), fingerprint(&state))
    }

    /// Present from the end of a set-up until the next commit: for as long as a child may be at work.
    fn fixtures(&self) -> Result<Option<Fixtures>> {
        let json = std::fs::read(self.fixtures_file()?).ok();
        Ok(json.map(|json| serde_json::from_slice(&json).unwrap_or_default()))
    }

    fn forget_fixtures(&self) -> Result<()> {
        _ = std::fs::remove_file(self.fixtures_file()?);
        Ok(())
    }

    fn fixtures_file(&self) -> Result<PathBuf> {
        Ok(Path::new(&self.git.text(&["rev-parse", "--absolute-git-dir"])?)
            .join("tasklane-fixtures"))
    }
}
