//! The worktrees of 0.4.0, and the notes that it kept about them.

use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use twox_hash::XxHash64;

use crate::context::Context;
use crate::data::{Conflict, ConflictKind};
use crate::error::Result;
use crate::{discover, files, git};

/// It is there from the end of a set-up until the next commit: while a child may be at work.
pub const FIXTURES: &str = "tasklane-fixtures";
/// Has the tip from which the last attempt began.
pub const BUILT_ON: &str = "tasklane-built-on";

pub struct OldWorktree {
    pub top: PathBuf,
    /// Its own part of the user's git directory, which also has its notes.
    pub notes: PathBuf,
}

#[derive(Deserialize)]
struct OldConflict {
    path: OsString,
    kind: String,
    theirs: String,
}

impl OldWorktree {
    /// `None` unless it belongs to this repository.
    pub fn find(context: &Context, name: &str) -> Result<Option<Self>> {
        let top = context.pool.worktrees().join(name);
        if name.is_empty() || !files::is_directory(&top) {
            return Ok(None);
        }
        // Its `.git` may be gone, so the repository is asked.
        for notes in files::list(&context.common.join("worktrees"))? {
            let link = files::read(&notes.join("gitdir"))?.unwrap_or_default();
            let entry = notes.join(git::path(link.trim_ascii_end()));
            if entry.parent().is_some_and(|parent| discover::real_path(parent) == top) {
                return Ok(Some(Self { top, notes }));
            }
        }
        Ok(None)
    }

    /// A task may be called `scratch` too, but only a task's worktree has notes.
    pub fn is_scratch(&self) -> bool {
        let has_note =
            [FIXTURES, BUILT_ON].iter().any(|note| files::exists(&self.notes.join(note)));
        files::name(&self.top).starts_with("scratch-") && !has_note
    }

    /// A runner of 0.4.0 has this while it uses the worktree.
    pub fn lock_file(&self) -> PathBuf {
        self.top.with_extension("lock")
    }

    pub fn remove(&self) -> Result<()> {
        files::remove(&self.top)?;
        files::remove(&self.notes)
    }
}

pub fn unmarked_conflicts(old: &OldWorktree) -> Result<Vec<Conflict>> {
    let noted: Vec<OldConflict> =
        files::read_json(&old.notes.join("tasklane-conflicts"))?.unwrap_or_default();
    let convert = |conflict: OldConflict| {
        // The old format has the kind only as these fixed phrases.
        let kind = match conflict.kind.as_str() {
            "changed here, and deleted or moved there" => ConflictKind::DeletedByThem,
            "deleted or moved here, and changed there" => ConflictKind::DeletedByUs,
            _ => ConflictKind::Binary,
        };
        Conflict { path: conflict.path.into(), kind, theirs: conflict.theirs }
    };
    Ok(noted.into_iter().map(convert).collect())
}

/// The hash of the fixtures note.
pub fn fingerprint(value: &impl Serialize) -> u64 {
    XxHash64::oneshot(0, &serde_json::to_vec(value).unwrap_or_default())
}
