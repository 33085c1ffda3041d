//! Tells the child's files from the set-up's, and from the user's copies.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::error::Result;
use crate::holding::Holding;
use crate::patterns::Patterns;
use crate::stamp::{Moment, Stamp};
use crate::{caches, files};

pub struct Authorship<'a> {
    pub top: &'a Path,
    holding: &'a Holding,
    caches: &'a Patterns,
    trees: HashSet<&'a Path>,
}

/// A file or a link, from the top.
pub struct File {
    pub path: PathBuf,
    pub size: u64,
}

impl<'a> Authorship<'a> {
    pub fn new(top: &'a Path, holding: &'a Holding, caches: &'a Patterns) -> Self {
        let trees = holding.set_up.trees.iter().map(PathBuf::as_path).collect();
        Self { top, holding, caches, trees }
    }

    pub fn stamp(&self, path: &Path) -> Result<Stamp> {
        if !files::has_plain_parents(self.top, path) {
            Ok(Stamp::Absent)
        } else if self.holding.furnishings.plans.iter().any(|plan| plan == path) {
            Stamp::without_ticks(&self.top.join(path))
        } else {
            Stamp::of(&self.top.join(path))
        }
    }

    /// Whether what is at this path, which differs from the start, is the child's doing.
    pub fn is_childs(&self, path: &Path) -> Result<bool> {
        let set_up = &self.holding.set_up;
        let since = match (self.holding.carried.since(path), set_up.files.get(path)) {
            (Some(since), _) => since,
            (None, Some(stamp)) => return Ok(self.stamp(path)? != *stamp),
            (None, None) if self.may_be_unstamped(path) => set_up.ended,
            (None, None) => return Ok(true),
        };
        Ok(files::metadata(&self.top.join(path))?.is_none_or(|file| Moment::of(&file) >= since))
    }

    /// Times are a last resort: the files of a directory that the child moves keep theirs.
    fn may_be_unstamped(&self, path: &Path) -> bool {
        self.is_in_tree_of_set_up(path)
            && (!self.holding.set_up.are_trees_stamped
                || caches::is_litter(path)
                || self.is_in_cache(path))
    }

    pub fn is_in_tree_of_set_up(&self, path: &Path) -> bool {
        path.ancestors().any(|above| self.trees.contains(above))
    }

    /// From when the files at or under this path are the child's.
    pub fn since(&self, path: &Path) -> Moment {
        let set_up = &self.holding.set_up;
        let has_tree = self.is_in_tree_of_set_up(path)
            || set_up.trees.iter().any(|tree| tree.starts_with(path));
        let now =
            if has_tree && !self.holding.is_copy(path) { set_up.ended } else { Moment::default() };
        self.holding.carried.since(path).unwrap_or(now)
    }

    /// The files at or under an ignored path, but for caches.
    pub fn files_under(&self, path: &Path) -> impl Iterator<Item = File> {
        let is_wanted = |entry: &walkdir::DirEntry| {
            let path = entry.path().strip_prefix(self.top).unwrap_or(entry.path());
            if entry.file_type().is_dir()
                && let Ok(file) = entry.metadata()
            {
                _ = files::allow(entry.path(), &file, 0o700);
            }
            let is_cache = entry.file_type().is_dir() && caches::is_cache(entry.path());
            !(is_cache || caches::is_litter(path) || self.caches.covers(path))
        };
        let start: PathBuf = self.top.join(path).components().collect();
        let entries =
            WalkDir::new(start).follow_root_links(false).into_iter().filter_entry(is_wanted);
        entries.filter_map(|entry| {
            let entry = entry.ok()?;
            let file = entry.metadata().ok().filter(|file| file.is_file() || file.is_symlink())?;
            Some(File { path: entry.path().strip_prefix(self.top).ok()?.into(), size: file.len() })
        })
    }

    /// A cache that ignores its own contents may be listed file by file.
    pub fn is_in_cache(&self, path: &Path) -> bool {
        let mut above = path.ancestors().skip(1).filter(|above| !above.as_os_str().is_empty());
        above.any(|above| caches::is_litter(above) || caches::is_cache(&self.top.join(above)))
    }
}
