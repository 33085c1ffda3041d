//! Whether a path is in the workspace, once links are followed.

use std::path::{Component, Path, PathBuf};

/// By writing these an agent could widen its own grant, or have git run a command.
#[rustfmt::skip]
const PROTECTED: [&str; 10] = [
    ".git", ".claude", ".codex", ".gemini", ".opencode", ".pi", ".qwen", ".mcp.json", "opencode.json", "opencode.jsonc",
];

pub(super) struct Workspace {
    pub top: PathBuf,
}

impl Workspace {
    pub fn new(top: &Path) -> Self {
        Self { top: resolve(top).unwrap_or_else(|| top.into()) }
    }

    pub fn contains(&self, path: &Path) -> bool {
        self.relative(path).is_some()
    }

    pub fn may_write(&self, path: &Path) -> bool {
        self.relative(path).is_some_and(|relative| !is_protected(&relative))
    }

    pub fn may_remove(&self, path: &Path) -> bool {
        self.relative(path)
            .is_some_and(|relative| relative != Path::new("") && !is_protected(&relative))
    }

    fn relative(&self, path: &Path) -> Option<PathBuf> {
        Some(resolve(path)?.strip_prefix(&self.top).ok()?.into())
    }
}

fn is_protected(relative: &Path) -> bool {
    relative.iter().any(|name| PROTECTED.iter().any(|protected| name == *protected))
}

/// Like `canonicalize`, but the end of the path need not exist. `None` for a link that leads nowhere.
fn resolve(path: &Path) -> Option<PathBuf> {
    let mut resolved = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = resolved.pop(),
            _ => resolved.push(component),
        }
        if resolved.is_symlink() {
            resolved = resolved.canonicalize().ok()?;
        }
    }
    Some(resolved)
}
