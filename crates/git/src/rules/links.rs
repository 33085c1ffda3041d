//! Where a symbolic link leads.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::change::Files;

/// As many as Linux follows.
const LINKS_MAX: usize = 40;

/// Follows every link in a path from the top. `None` if it leaves the repository's files on the way.
pub fn resolve(path: &Path, files: &dyn Files) -> Option<PathBuf> {
    let mut resolved = PathBuf::new();
    let mut left: Vec<OsString> = path.iter().rev().map(OsString::from).collect();
    let mut followed = 0;
    while let Some(part) = left.pop() {
        if part == "/" || part == ".git" {
            return None;
        } else if part == ".." {
            if !resolved.pop() {
                return None;
            }
        } else if part != "." {
            resolved.push(part);
            // A loop leads nowhere, and so not out.
            if let Some(target) = files.read_link(&resolved).filter(|_| followed < LINKS_MAX) {
                followed += 1;
                resolved.pop();
                left.extend(target.iter().rev().map(OsString::from));
            }
        }
    }
    Some(resolved)
}
