//! Reads and changes refs in the user's repository, and gets past the locks that a killed git leaves.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::error::{BranchUse, Error, Result};
use crate::executor::Executor;
use crate::files;
use crate::git::{self, Git};
use crate::lock::{Lock, Mode};

/// Git holds a ref's lock for milliseconds, so one of this age has no owner.
const STALE_AFTER: Duration = Duration::from_secs(2);
const STALE_PAUSE: Duration = Duration::from_millis(100);
/// These cover the user's refs too, and are removed only if a git of ours can have left them.
const SHARED_LOCKS: [&str; 3] =
    ["packed-refs.lock", "packed-refs.new", "reftable/tables.list.lock"];
/// How long after its start a git of ours can have taken one.
const UPDATE_TIME_MAX: Duration = Duration::from_secs(30);

pub struct Refs {
    pub git: Git,
    pub common: PathBuf,
}

#[derive(Clone)]
pub struct Ref {
    pub name: String,
    pub commit: String,
    /// The target of a symbolic ref.
    pub target: Option<String>,
    checkout: Option<PathBuf>,
}

/// One change of a ref. All but `Set` fail unless the ref is as expected.
pub enum Update<'a> {
    Create { name: &'a str, new: &'a str },
    Move { name: &'a str, new: &'a str, old: &'a str },
    Set { name: &'a str, new: &'a str },
    Delete { name: &'a str, old: Option<&'a str> },
}

pub fn of_branch(branch: &str) -> String {
    format!("refs/heads/{branch}")
}

impl Ref {
    pub fn branch(&self) -> &str {
        self.name.strip_prefix("refs/heads/").unwrap_or(&self.name)
    }
}

impl Refs {
    /// A pattern is a ref, a directory of refs or a glob.
    pub fn list(&self, x: &dyn Executor, patterns: &[&str]) -> Result<Vec<Ref>> {
        let format = "--format=%(refname) %(objectname) %(symref) %(worktreepath)%00";
        let output = self.git.command("for-each-ref").arg(format).args(patterns).run(x)?;
        let parse = |line: &[u8]| {
            let mut parts = line.trim_ascii_start().splitn(4, |&byte| byte == b' ');
            Some(Ref {
                name: git::text(parts.next()?),
                commit: git::text(parts.next()?),
                target: parts.next().filter(|part| !part.is_empty()).map(git::text),
                checkout: parts.next().filter(|part| !part.is_empty()).map(git::path),
            })
        };
        Ok(git::fields(&output).filter_map(parse).collect())
    }

    pub fn find(&self, x: &dyn Executor, name: &str) -> Result<Option<Ref>> {
        Ok(self.list(x, &[name])?.into_iter().find(|found| found.name == name))
    }

    /// Which worktree has the branch, if any has. `update-ref` would move it without a word.
    pub fn use_of(&self, branch: &Ref) -> Result<Option<(PathBuf, BranchUse)>> {
        let linked = files::list(&self.common.join("worktrees"))?;
        for directory in linked.iter().chain([&self.common]) {
            for (file, line, how) in [
                ("rebase-merge/head-name", branch.name.as_str(), BranchUse::Rebase),
                ("rebase-merge/update-refs", &branch.name, BranchUse::Rebase),
                ("rebase-apply/head-name", &branch.name, BranchUse::Rebase),
                ("BISECT_START", branch.branch(), BranchUse::Bisect),
            ] {
                let text = files::read_text(&directory.join(file))?.unwrap_or_default();
                if text.lines().any(|found| found == line) {
                    return Ok(Some((worktree_of(directory)?, how)));
                }
            }
        }
        Ok(branch.checkout.clone().map(|place| (place, BranchUse::CheckedOut)))
    }

    pub fn update(&self, x: &dyn Executor, updates: &[Update]) -> Result<()> {
        self.apply(x, updates, &["-m", "tasklane"])
    }

    /// Starts a reflog for each ref, so that its earlier values stay findable.
    pub fn update_with_log(&self, x: &dyn Executor, updates: &[Update]) -> Result<()> {
        self.apply(x, updates, &["-m", "tasklane", "--create-reflog"])
    }

    fn apply(&self, x: &dyn Executor, updates: &[Update], options: &[&str]) -> Result<()> {
        let _alone = Lock::take(x, &self.common.join("tasklane/refs.lock"), Mode::Exclusive)?;
        // This file outlives only an update that failed or was killed.
        let marker = self.common.join("tasklane/updating");
        self.remove_shared_locks(x, &marker)?;
        let mut input = String::new();
        for update in updates {
            let (name, line) = match update {
                Update::Create { name, new } => (name, format!("create {name} {new}")),
                Update::Move { name, new, old } => (name, format!("update {name} {new} {old}")),
                Update::Set { name, new } => (name, format!("update {name} {new}")),
                Update::Delete { name, old: Some(old) } => (name, format!("delete {name} {old}")),
                Update::Delete { name, old: None } => (name, format!("delete {name}")),
            };
            remove_once_stale(x, &self.common.join(format!("{name}.lock")))?;
            input += &format!("option no-deref\n{line}\n");
        }
        let shared = SHARED_LOCKS.iter().map(|name| self.common.join(name));
        let foreign: Vec<PathBuf> = shared.filter(|lock| files::exists(lock)).collect();
        if foreign.is_empty() {
            files::write(&marker, "updating\n")?;
        }
        let git = self.git.clone().setting("core.fsync=committed,reference");
        let result = git.command("update-ref").args(options).arg("--stdin").input(input).run(x);
        match (result, foreign.into_iter().find(|lock| files::exists(lock))) {
            (Ok(_), _) => files::remove(&marker),
            (Err(Error::Git { .. }), Some(lock)) => Err(Error::RefsLocked(lock)),
            (Err(error), _) => Err(error),
        }
    }

    fn remove_shared_locks(&self, x: &dyn Executor, marker: &Path) -> Result<()> {
        let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
        let Some(began) = modified(marker) else { return Ok(()) };
        for lock in SHARED_LOCKS.map(|name| self.common.join(name)) {
            let delay = modified(&lock).and_then(|taken| taken.duration_since(began).ok());
            if delay.is_some_and(|delay| delay < UPDATE_TIME_MAX) {
                remove_once_stale(x, &lock)?;
            }
        }
        files::remove(marker)
    }

    /// Git 2.34 syncs no ref, and no version syncs the directories.
    pub fn sync(&self, name: &str) -> Result<()> {
        let tables = self.common.join("reftable");
        if files::exists(&tables) {
            return files::sync(&tables);
        }
        for path in Path::new(name).ancestors().filter(|path| path.starts_with("refs/heads")) {
            files::sync(&self.common.join(path))?;
        }
        Ok(())
    }
}

fn remove_once_stale(x: &dyn Executor, lock: &Path) -> Result<()> {
    let mut waited = Duration::ZERO;
    while let Some(file) = files::metadata(lock)? {
        let age = file.modified().ok().and_then(|taken| taken.elapsed().ok()).unwrap_or_default();
        if age.max(waited) >= STALE_AFTER {
            return files::remove(lock);
        }
        x.pause(STALE_PAUSE)?;
        waited += STALE_PAUSE;
    }
    Ok(())
}

/// The checkout to which a git directory belongs.
fn worktree_of(directory: &Path) -> Result<PathBuf> {
    let entry = match files::read(&directory.join("gitdir"))? {
        Some(link) => directory.join(git::path(link.trim_ascii_end())),
        None => directory.into(),
    };
    Ok(entry.parent().unwrap_or(directory).into())
}
