//! What a child does to ignored files and to copies. It is never merged, so it is named and kept.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

use tasklane_core::Result;

use super::worktree::{Fixtures, copy_file};
use super::{Worktree, trouble};

/// More than this under one name is taken for a build's output.
const FILES_MAX: usize = 200;
const BYTES_MAX: u64 = 1 << 20;

#[derive(Default)]
pub(crate) struct Strays {
    pub kept: Vec<PathBuf>,
    pub too_large: Vec<PathBuf>,
    /// Where the kept ones are.
    pub place: PathBuf,
}

impl Worktree<'_> {
    /// Files, and directories that are ignored as a whole.
    pub(super) fn unmergeable(&self) -> Result<Vec<PathBuf>> {
        let ignored =
            ["ls-files", "--others", "--ignored", "--exclude-standard", "--directory", "-z"];
        let mut names = self.git.paths(&ignored)?;
        names.extend(self.copies()?.into_iter().cloned());
        names.retain(|name| {
            !name.ends_with("__pycache__") && !self.top().join(name).join("CACHEDIR.TAG").exists()
        });
        names.sort();
        names.dedup();
        Ok(names)
    }

    pub(super) fn keep_strays(&self, fixtures: &Fixtures, attempt: u32) -> Result<Strays> {
        let key = self.top().file_name().unwrap_or_default();
        let place = self.repository.kept.join(key).with_extension(attempt.to_string());
        let mut strays = Strays { place, ..Strays::default() };
        for name in self.unmergeable()?.into_iter().filter(|name| !self.is_fixture(name, fixtures))
        {
            match self.small_files(&name) {
                None => strays.too_large.push(name),
                Some(files) if files.is_empty() => {}
                Some(files) => {
                    for (file, _) in files {
                        copy_file(&self.top().join(&file), &strays.place.join(&file)).map_err(
                            |error| trouble(format!("cannot keep {}: {error}", file.display())),
                        )?;
                    }
                    strays.kept.push(name);
                }
            }
        }
        Ok(strays)
    }

    /// The files and links at or under a name, in order, unless they are too many or too large.
    pub(super) fn small_files(&self, name: &Path) -> Option<Vec<(PathBuf, Metadata)>> {
        let (mut files, mut left, mut bytes) = (Vec::new(), vec![name.to_owned()], 0);
        while let Some(name) = left.pop() {
            let path = self.top().join(&name);
            match path.symlink_metadata() {
                Ok(file) if file.is_dir() => {
                    left.extend(
                        path.read_dir().ok()?.flatten().map(|entry| name.join(entry.file_name())),
                    );
                }
                Ok(file) if file.is_file() || file.is_symlink() => {
                    bytes += file.len();
                    files.push((name, file));
                }
                _ => {}
            }
            if files.len() + left.len() > FILES_MAX || bytes > BYTES_MAX {
                return None;
            }
        }
        files.sort_by(|(one, _), (other, _)| one.cmp(other));
        Some(files)
    }
}
