//! One task's worktree. Its work is also kept on a branch, until that has landed.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tasklane_core::protocol::TaskView;
use tasklane_core::{Result, fingerprint};

use super::{Git, Repository, Strays, trouble};
use crate::task_key;

/// In the state directory. Agents refuse to edit under `.git`.
pub(super) const DIRECTORY: &str = "worktrees";
pub(super) const BRANCHES: &str = "tasklane-work";
/// Present from the end of a set-up until the next commit: for as long as a child may be at work.
const FIXTURES: &str = "tasklane-fixtures";

pub(crate) struct Worktree<'a> {
    pub(super) repository: &'a Repository,
    pub(super) git: Git,
    branch: String,
}

/// The files that the set-up left, by a hash of their names, each with one of its size and time.
pub(super) type Fixtures = HashMap<u64, u64>;

impl Repository {
    /// It is not made until [`Worktree::check_out`].
    pub(crate) fn worktree(&self, key: &str) -> Worktree<'_> {
        Worktree {
            repository: self,
            git: self.git.at(&self.worktrees.join(key)),
            branch: format!("{BRANCHES}/{key}"),
        }
    }

    /// The branch that has a task's unmerged work, if there is one.
    pub fn unmerged(&self, list: &str, task: &TaskView) -> Option<String> {
        let worktree = self.worktree(&task_key(list, task));
        self.git.commit_of(&worktree.reference()).map(|_| worktree.branch)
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
        self.remove_stale_locks()?;
        if !self.may_have_uncommitted_work() {
            self.git.text(&["reset", "--quiet", "--hard"])?;
        }
        self.make_directory()
    }

    /// With no record of a set-up, no child has been here since the last commit.
    pub(super) fn may_have_uncommitted_work(&self) -> bool {
        self.exists() && !matches!(self.read_note::<Fixtures>(FIXTURES), Ok(None))
    }

    pub(super) fn make_directory(&self) -> Result<()> {
        std::fs::create_dir_all(self.directory()).map_err(trouble)
    }

    /// A git that is killed leaves these. Only for when none of our programs is running here.
    pub(super) fn remove_stale_locks(&self) -> Result<()> {
        let directory = self.git_directory()?;
        ["index.lock", "HEAD.lock"]
            .iter()
            .for_each(|name| _ = std::fs::remove_file(directory.join(name)));
        Ok(())
    }

    /// To be called before the set-up command, which must then be followed by [`Worktree::note_fixtures`].
    pub fn copy_in(&self) -> Result<()> {
        self.forget_fixtures()?;
        for name in self.copies()? {
            let (from, to) = (self.repository.git.directory.join(name), self.top().join(name));
            copy_file(&from, &to)
                .map_err(|error| trouble(format!("cannot copy {}: {error}", from.display())))?;
        }
        Ok(())
    }

    /// What is there now is nobody's work, unless it changes.
    pub fn note_fixtures(&self) -> Result<()> {
        let names = [self.changed()?, self.unmergeable()?].concat();
        self.write_note(
            FIXTURES,
            &names.iter().map(|name| self.stamp(name)).collect::<Fixtures>(),
        )?;
        self.note_submodules()
    }

    /// Commits what the child left, but for fixtures, copies and ignored files.
    pub fn commit(&self, message: &str, attempt: u32) -> Result<Strays> {
        let Some(fixtures) = self.read_note(FIXTURES)? else { return Ok(Strays::default()) };
        self.remove_stale_locks()?;
        // The child may have checked out a branch of the user's.
        self.git.text(&["update-ref", "--no-deref", "HEAD", &self.head()?])?;
        let (mut work, copies) = (self.changed()?, self.copies()?);
        work.retain(|name| !copies.contains(&name) && !self.is_fixture(name, &fixtures));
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
        let strays = self.keep_strays(&fixtures, attempt)?;
        self.forget_fixtures().map(|()| strays)
    }

    pub fn reset_to(&self, commit: &str) -> Result<()> {
        self.git.text(&["reset", "--quiet", "--hard", commit])?;
        self.keep()
    }

    pub fn contains(&self, commit: &str) -> bool {
        self.git.is_ancestor(commit, "HEAD")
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
        if self.exists() && self.has_submodule_work()? {
            return Ok(false);
        }
        self.discard().map(|()| true)
    }

    /// Whatever it holds.
    pub fn discard(&self) -> Result<()> {
        let git = &self.repository.git;
        // Outside the lock, as a build's output can take long to delete.
        _ = std::fs::remove_dir_all(self.top());
        let _alone = self.repository.lock_references()?;
        _ = git.run(
            &[Path::new("worktree"), Path::new("remove"), Path::new("--force"), self.top()],
            b"",
        );
        git.text(&["update-ref", "-d", &self.reference()])?;
        _ = std::fs::remove_file(self.top().with_extension("lock"));
        Ok(())
    }

    pub(super) fn is_submodule(&self, name: &Path) -> bool {
        self.top().join(name).join(".git").exists()
    }

    pub(super) fn commit_index(&self, message: &str) -> Result<()> {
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

    pub(super) fn reference(&self) -> String {
        format!("refs/heads/{}", self.branch)
    }

    /// A file that the branch has come to track is no longer the user's to copy in.
    pub(super) fn copies(&self) -> Result<HashSet<&PathBuf>> {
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

    pub(super) fn is_fixture(&self, name: &Path, fixtures: &Fixtures) -> bool {
        let (name_hash, stamp) = self.stamp(name);
        fixtures.get(&name_hash) == Some(&stamp)
    }

    fn stamp(&self, name: &Path) -> (u64, u64) {
        let state = |file: &Metadata| (file.len(), file.ctime(), file.ctime_nsec());
        let stamp = match self.top().join(name).symlink_metadata().ok() {
            Some(file) if file.is_dir() => {
                let files = self.small_files(name).unwrap_or_default();
                fingerprint(&files.iter().map(|(_, file)| state(file)).collect::<Vec<_>>())
            }
            file => fingerprint(&file.as_ref().map(state)),
        };
        (fingerprint(&name.as_os_str().as_bytes()), stamp)
    }

    fn forget_fixtures(&self) -> Result<()> {
        _ = std::fs::remove_file(self.git_directory()?.join(FIXTURES));
        Ok(())
    }

    /// Notes lie among git's own files for the worktree, and go with them.
    pub(super) fn read_note<T: DeserializeOwned + Default>(&self, name: &str) -> Result<Option<T>> {
        let json = std::fs::read(self.git_directory()?.join(name)).ok();
        Ok(json.map(|json| serde_json::from_slice(&json).unwrap_or_default()))
    }

    pub(super) fn write_note(&self, name: &str, note: &impl Serialize) -> Result<()> {
        std::fs::write(self.git_directory()?.join(name), serde_json::json!(note).to_string())
            .map_err(trouble)
    }

    /// Read from `.git`, which spares a process.
    fn git_directory(&self) -> Result<PathBuf> {
        let link = std::fs::read(self.top().join(".git")).unwrap_or_default();
        let path = link.trim_ascii_end().strip_prefix(b"gitdir: ");
        path.map(|path| self.top().join(OsStr::from_bytes(path)))
            .ok_or_else(|| trouble(format!("{} is no longer a git worktree", self.top().display())))
    }
}

/// A link is copied as a link.
pub(super) fn copy_file(from: &Path, to: &Path) -> std::io::Result<()> {
    to.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    _ = std::fs::remove_file(to);
    match from.read_link() {
        Ok(target) => std::os::unix::fs::symlink(target, to),
        Err(_) => std::fs::copy(from, to).map(drop),
    }
}
