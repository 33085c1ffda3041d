//! The list that a directory belongs to. Git's files are read directly, which is far quicker than
//! running it.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use tasklane_core::Text;
use twox_hash::XxHash64;

/// All worktrees of a repository share a list. Outside one, each directory has its own.
pub fn project_list(directory: &Path) -> Text {
    let root = directory.ancestors().find_map(common_git_directory);
    let root = root.unwrap_or_else(|| directory.into());
    let root = root.canonicalize().unwrap_or(root);
    let project = if root.ends_with(".git") { root.parent().unwrap_or(&root) } else { &root };
    let name = project.file_name().unwrap_or("root".as_ref()).to_string_lossy();
    let plain = |c: char| if c.is_alphanumeric() || "._".contains(c) { c } else { '-' };
    let name: String =
        name.chars().map(plain).skip_while(|c| !c.is_alphanumeric()).take(40).collect();
    // By the project's own path, so that `git init` in it does not change the list.
    let hash = XxHash64::oneshot(0, project.as_os_str().as_bytes()) >> 24;
    format!("{name}-{hash:010x}").trim_start_matches('-').into()
}

/// The top of the worktree that a directory is in, or else the directory itself.
pub fn project_root(directory: &Path) -> &Path {
    directory.ancestors().find(|above| above.join(".git").exists()).unwrap_or(directory)
}

fn common_git_directory(directory: &Path) -> Option<PathBuf> {
    let dot_git = directory.join(".git");
    if dot_git.metadata().ok()?.is_dir() {
        return Some(dot_git);
    }
    let pointer = std::fs::read_to_string(&dot_git).ok()?;
    let own = directory.join(pointer.strip_prefix("gitdir:")?.trim());
    // A submodule has no `commondir`: it is a repository of its own.
    let common = std::fs::read_to_string(own.join("commondir")).unwrap_or_default();
    Some(own.join(common.trim()))
}
