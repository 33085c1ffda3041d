//! What the rules are told about a result.

use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Status {
    #[default]
    Added,
    Modified,
    Deleted,
}

/// What is known of one changed path.
#[derive(Clone, Debug, Default)]
pub struct FileChange {
    pub path: PathBuf,
    pub status: Status,
    /// Where a deleted file went.
    pub moved_to: Option<PathBuf>,
    /// An added file that is a deleted one, byte for byte.
    pub is_moved_here: bool,
    /// The size of what git stores, which under LFS is a pointer. Small sizes may be given as 0.
    pub size: u64,
    pub old_size: u64,
    pub is_link: bool,
    pub has_new_private_key: bool,
    /// It has the contents of one of the user's copies.
    pub duplicates_copy: bool,
    /// Before and after, for a file that has test settings among others.
    pub old_text: String,
    pub new_text: String,
}

/// The result's files, for the rules that look beyond what has changed.
pub trait Files {
    fn read(&self, path: &Path) -> Option<String>;
    fn read_link(&self, path: &Path) -> Option<PathBuf>;
}
