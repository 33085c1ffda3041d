//! A directory of files as our own git sees it: with a trusted git directory, and an index outside.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use crate::error::{Error, Result};
use crate::executor::Executor;
use crate::files;
use crate::git::{self, Git};
use crate::index::Index;
use crate::objects::Object;
use crate::patterns::Patterns;
use crate::walk::{Purpose, Walk};

/// The user's settings for their own index would hide changes, or write beside it.
const WHOLE_TREE: [&str; 7] = [
    "core.sparseCheckout=false",
    "index.sparse=false",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "core.ignoreStat=false",
    "core.trustctime=true",
    "core.checkStat=default",
];

/// Git may take two times for the same if they are closer than this.
const STAT_RESOLUTION: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct WorkTree {
    pub git: Git,
    pub top: PathBuf,
    pub index: PathBuf,
}

/// How the files differ from the index. A directory's path ends in a slash.
#[derive(Default)]
pub struct Listing {
    /// Tracked files that may have changed or gone.
    pub changed: Vec<PathBuf>,
    /// A directory here is a repository of its own.
    pub untracked: Vec<PathBuf>,
    /// No entry lies in another.
    pub ignored: Vec<PathBuf>,
}

impl WorkTree {
    /// `git` names the git directory.
    pub fn new(git: &Git, top: &Path, index: &Path) -> Self {
        let mut git = git.clone().directory(top).variable("GIT_WORK_TREE", top);
        for setting in WHOLE_TREE {
            git = git.setting(setting);
        }
        Self { git: git.variable("GIT_INDEX_FILE", index), top: top.into(), index: index.into() }
    }

    pub fn with_index(&self, index: &Path) -> Self {
        let git = self.git.clone().variable("GIT_INDEX_FILE", index);
        Self { git, top: self.top.clone(), index: index.into() }
    }

    /// A killed git leaves its lock. Whoever calls this is the only one to use the index.
    pub fn unlock_index(&self) -> Result<()> {
        files::remove(&self.index.with_added_extension("lock"))
    }

    /// Like [`Self::read_tree`], for a tree that may be damaged. Says whether it could be read.
    pub fn try_read_tree(&self, x: &dyn Executor, tree: &str) -> Result<bool> {
        self.unlock_index()?;
        files::remove(&self.index)?;
        Ok(self.git.command("read-tree").arg(tree).try_run(x)?.is_some())
    }

    /// Makes the index anew, and leaves the files as they are.
    pub fn read_tree(&self, x: &dyn Executor, tree: &str) -> Result<()> {
        self.unlock_index()?;
        files::remove(&self.index)?;
        self.git.command("read-tree").arg(tree).run(x).map(drop)
    }

    /// Notes in the index which files are unchanged.
    pub fn refresh(&self, x: &dyn Executor) -> Result<()> {
        let options = ["-q", "--ignore-submodules", "--unmerged", "--refresh"];
        self.git.command("update-index").args(options).run(x).map(drop)
    }

    pub fn read_index(&self, x: &dyn Executor) -> Result<Index> {
        self.git.command("ls-files").args(["--stage", "-z"]).run(x).map(Index)
    }

    pub fn list(&self, x: &dyn Executor) -> Result<Listing> {
        let changed = ["-z", "--name-only", "--no-renames", "--ignore-submodules=all"];
        let changed = self.git.command("diff-files").args(changed).paths(x)?;
        let others = ["-z", "--others", "--exclude-standard"];
        let untracked = self.git.command("ls-files").args(others).paths(x)?;
        Ok(Listing { changed, untracked, ignored: self.list_ignored(x)? })
    }

    pub fn list_ignored(&self, x: &dyn Executor) -> Result<Vec<PathBuf>> {
        let options = ["-z", "--others", "--exclude-standard", "--ignored", "--directory"];
        let mut ignored = self.git.command("ls-files").args(options).paths(x)?;
        ignored.sort();
        ignored.dedup_by(|inner, outer| inner.starts_with(outer));
        Ok(ignored)
    }

    /// Adds these files to the index as they are on disk.
    pub fn add(&self, x: &dyn Executor, paths: &[PathBuf]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let options = ["-z", "--add", "--replace", "--stdin"];
        self.git.command("update-index").args(options).input_paths(paths).run(x).map(drop)
    }

    /// Sets or removes entries, whatever is on disk. `like` is any id of this repository.
    pub fn set_entries(
        &self,
        x: &dyn Executor,
        entries: &[(PathBuf, Option<Object>)],
        like: &str,
    ) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        let removed = Object { mode: "0".into(), id: "0".repeat(like.len()) };
        let lines = entries.iter().map(|(path, object)| {
            let Object { mode, id } = object.as_ref().unwrap_or(&removed);
            git::with_path(&format!("{mode} {id}\t"), path)
        });
        let command = self.git.command("update-index").args(["-z", "--index-info"]);
        command.input_paths(lines).run(x).map(drop)
    }

    pub fn write_tree(&self, x: &dyn Executor) -> Result<String> {
        self.git.command("write-tree").text(x)
    }

    /// Writes these files again from the index.
    pub fn restore(&self, x: &dyn Executor, paths: &[PathBuf]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let options = ["--force", "--index", "-z", "--stdin"];
        self.unlock_index()?;
        self.git.command("checkout-index").args(options).input_paths(paths).run(x).map(drop)
    }

    /// Whether the last checkout ran to its end.
    pub fn is_sound(&self) -> bool {
        files::exists(&self.index) && files::exists(&self.attributes_note())
    }

    /// Makes the tracked files those of `tree`. Unchanged files keep their times.
    pub fn check_out(&self, x: &dyn Executor, tree: &str) -> Result<Index> {
        let note = self.attributes_note();
        let before = files::read_text(&note)?;
        let had_index = files::exists(&self.index);
        files::remove(&note)?;
        files::write(&self.start_note(), "began\n")?;
        self.unlock_index()?;
        let read_tree = || self.git.command("read-tree").args(["--reset", "-u", tree]).run(x);
        let read = read_tree();
        if before.is_none() && matches!(read, Err(Error::Git { .. })) {
            // This is the second failure in a row, and the index may be the cause.
            files::remove(&self.index)?;
        }
        read?;
        let index = self.read_index(x)?;
        let attributes = index.hash_of_attributes();
        if had_index && before.as_ref() != Some(&attributes) {
            // Files would otherwise keep the form that the old attributes gave them.
            files::remove(&self.index)?;
            read_tree()?;
        }
        files::write(&note, attributes)?;
        Ok(index)
    }

    /// Leaves only the files of `tree` and the caches, but does not enter submodules.
    pub fn reset(&self, x: &dyn Executor, tree: &str, caches: &Patterns) -> Result<Index> {
        if !self.is_sound() || !files::is_directory(&self.top) {
            files::remove(&self.index)?;
            files::remove(&self.top)?;
            files::make_directory(&self.top)?;
            return self.check_out(x, tree);
        }
        let reset = self.reset_in_place(x, tree, caches);
        if matches!(reset, Err(Error::Git { .. } | Error::Io { .. })) {
            // The next try starts from nothing, which gets past whatever is broken here.
            files::remove(&self.attributes_note())?;
        }
        reset
    }

    fn reset_in_place(&self, x: &dyn Executor, tree: &str, caches: &Patterns) -> Result<Index> {
        let began = self.start_note().metadata().and_then(|note| note.modified());
        let since = began.map_or(UNIX_EPOCH, |began| began - STAT_RESOLUTION);
        let purpose = Purpose::Reset { since };
        let walk = Walk { top: &self.top, purpose, caches: Some(caches) };
        let mut candidates = walk.run(Path::new(""))?.caches;
        let index = self.check_out(x, tree)?;
        candidates.retain(|path| files::has_plain_parents(&self.top, path));
        let (mut spared, mut others): (Vec<_>, Vec<_>) =
            candidates.into_iter().partition(|path| caches.covers(path));
        others.retain(|path| files::is_directory(&self.top.join(path)));
        for (path, is_ignored) in others.iter().zip(self.are_ignored(x, &others)?) {
            if is_ignored {
                spared.push(path.clone());
            } else {
                Walk { caches: None, ..walk }.run(path)?;
            }
        }
        let mut clean = self.git.command("clean").arg("-ffdxq");
        for path in spared {
            clean = clean.arg("-e").arg(OsStr::from_bytes(&git::ignore_pattern(&path)));
        }
        clean.run(x)?;
        Ok(index)
    }

    /// Asks about a file in each directory, as some caches ignore their own contents.
    pub fn are_ignored(&self, x: &dyn Executor, directories: &[PathBuf]) -> Result<Vec<bool>> {
        if directories.is_empty() {
            return Ok(Vec::new());
        }
        let options = ["--no-index", "--verbose", "--non-matching", "-z", "--stdin"];
        let probes = directories.iter().map(|directory| Path::new(".").join(directory).join("x"));
        let command = self.git.command("check-ignore").args(options).input_paths(probes);
        let output = command.run_allowing_one(x)?.stdout;
        let fields: Vec<&[u8]> = output.split(|&byte| byte == 0).collect();
        let patterns = fields.chunks_exact(4).map(|answer| answer[2]);
        Ok(patterns.map(|pattern| !pattern.is_empty() && !pattern.starts_with(b"!")).collect())
    }

    /// Its time is when the last checkout began.
    fn start_note(&self) -> PathBuf {
        self.index.with_added_extension("began")
    }

    /// Holds a hash of the attributes with which the files were written.
    fn attributes_note(&self) -> PathBuf {
        self.index.with_added_extension("attributes")
    }
}

/// Whether git listed a directory.
pub fn is_listed_directory(path: &Path) -> bool {
    path.as_os_str().as_bytes().ends_with(b"/")
}
