//! The user's untracked files that every directory gets. They are read once for a run.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::error::{At, Error, Result};
use crate::executor::Executor;
use crate::files;
use crate::git::Git;
use crate::scratch::Scratch;

pub struct Copies {
    store: Scratch,
    /// From the top.
    pub paths: Vec<PathBuf>,
}

/// The untracked paths that a pathspec names, from the top. `git` is where the user is.
pub fn find(x: &dyn Executor, git: &Git, top: &Path, spec: &OsStr) -> Result<Vec<PathBuf>> {
    let list = |which: &str| {
        git.command("ls-files").args([which, "--full-name", "-z", "--"]).arg(spec).try_run(x)
    };
    let missing = || Error::MissingCopy(spec.into());
    let output = list("--others")?.ok_or_else(missing)?;
    let mut paths: Vec<PathBuf> = crate::git::fields(&output).map(crate::git::path).collect();
    paths.retain(|path| top.join(path).exists());
    if paths.is_empty() && list("--cached")?.is_none_or(|tracked| tracked.is_empty()) {
        return Err(missing());
    }
    Ok(paths)
}

impl Copies {
    /// Links are followed, as a child could write through one to the user's file.
    pub fn read(top: &Path, paths: &[PathBuf], store: Scratch) -> Result<Self> {
        let mut copies = Self { store, paths: Vec::new() };
        for path in paths {
            let walk = WalkDir::new(top.join(path)).follow_links(true).into_iter();
            for entry in walk.filter_entry(|entry| entry.file_name() != ".git") {
                let entry = match entry {
                    Ok(entry) => entry,
                    // A link that dangles or loops has nothing to copy.
                    Err(error) if error.path().is_some_and(Path::is_symlink) => continue,
                    Err(error) => return Err(std::io::Error::from(error)).at(&top.join(path)),
                };
                if let Ok(name) = entry.path().strip_prefix(top)
                    && entry.file_type().is_file()
                {
                    files::copy(entry.path(), &copies.source(name))?;
                    copies.paths.push(name.into());
                }
            }
        }
        Ok(copies)
    }

    /// Reads a plan when the first task names it. Says whether there is one to copy.
    pub fn add_plan(&self, top: &Path, plan: &Path) -> Result<bool> {
        let stored = self.source(plan);
        if !files::exists(&stored)
            && let Some(text) = files::read(&top.join(plan))?
        {
            let file = tempfile::NamedTempFile::new_in(self.store.path()).at(&stored)?;
            files::write(file.path(), text)?;
            files::rename(file.path(), &stored)?;
        }
        Ok(files::exists(&stored))
    }

    pub fn source(&self, path: &Path) -> PathBuf {
        self.store.path().join("files").join(path)
    }
}
