//! Walks a directory before git does, to mend what git would skip, trip on or hang on.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::caches;
use crate::error::{At, Result};
use crate::files;
use crate::patterns::Patterns;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// The files are somebody's work. Only directories are mended, as git skips an unreadable one.
    Read,
    /// Nothing there is work. What `git clean` would leave is removed.
    ///
    /// Git rewrites a file that was made read-only, unless that was in the second of its checkout.
    /// So files are made writable only in directories that have been written to since this time.
    Reset { since: SystemTime },
}

/// Paths are relative to the top.
#[derive(Default)]
pub struct Found {
    /// The directories below the top that have a `.git`.
    pub repositories: Vec<PathBuf>,
    /// What looks like a cache, which is not entered.
    pub caches: Vec<PathBuf>,
}

pub struct Walk<'a> {
    pub top: &'a Path,
    pub purpose: Purpose,
    /// `None` enters caches too.
    pub caches: Option<&'a Patterns>,
}

impl Walk<'_> {
    pub fn run(&self, start: &Path) -> Result<Found> {
        let mut found = Found::default();
        let mut left = vec![start.to_owned()];
        while let Some(directory) = left.pop() {
            self.visit(directory, &mut left, &mut found)?;
        }
        found.repositories.sort();
        Ok(found)
    }

    fn visit(&self, directory: PathBuf, left: &mut Vec<PathBuf>, found: &mut Found) -> Result<()> {
        let path = self.top.join(&directory);
        let Some(file) = files::metadata(&path)?.filter(|file| file.is_dir()) else {
            return Ok(());
        };
        // Another user's directory cannot be mended, but may well be readable.
        _ = files::allow(&path, &file, 0o700);
        let entries = path.read_dir().at(&path)?.collect::<Result<Vec<_>, _>>().at(&path)?;
        let is_top = directory.as_os_str().is_empty();
        if self.caches.is_some() && !is_top {
            let mut names = entries.iter().map(|entry| entry.file_name());
            if caches::has_cache_name(&directory)
                || names.any(|name| caches::is_marker(&directory, &name.to_string_lossy()))
            {
                found.caches.push(directory);
                return Ok(());
            }
        }
        let is_reset = self.purpose != Purpose::Read;
        let is_recent = match self.purpose {
            Purpose::Read => false,
            Purpose::Reset { since } => file.modified().at(&path)? >= since,
        };
        let has_patterns = self.caches.is_some_and(|caches| !caches.is_empty());
        for entry in entries {
            let name = entry.file_name();
            let kind = entry.file_type().at(&path)?;
            let is_special = !(kind.is_dir() || kind.is_file() || kind.is_symlink());
            if is_special {
                // Git would open a FIFO that is named `.gitignore`, and wait for ever.
                if is_reset || name.as_bytes().starts_with(b".git") {
                    files::remove(&entry.path())?;
                }
            } else if name == ".git" {
                if is_reset {
                    files::remove(&entry.path())?;
                } else if !is_top {
                    found.repositories.push(directory.clone());
                }
            } else if kind.is_dir() || is_recent || (is_reset && has_patterns) {
                let relative = directory.join(name);
                if self.caches.is_some_and(|caches| caches.covers(&relative)) {
                    found.caches.push(relative);
                } else if kind.is_dir() {
                    left.push(relative);
                } else if kind.is_file() && is_recent {
                    let file = entry.metadata().at(&path)?;
                    files::allow(&self.top.join(relative), &file, 0o600)?;
                }
            }
        }
        Ok(())
    }
}
