//! Merging into a worktree, and the conflicts that are left in it for a child to resolve.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tasklane_core::Result;

use super::Worktree;

/// The end of a conflict, as git marks it in a merge of ours.
const MARKER: &str = "^>{7} [0-9a-f]{40,64}";
/// Nothing in the files shows these conflicts, so they are noted beside them.
const UNMARKED: &str = "tasklane-conflicts";

#[derive(Serialize, Deserialize)]
pub struct Conflict {
    pub path: OsString,
    /// "changed here and deleted there".
    pub kind: String,
    /// The commit that has the other side.
    pub theirs: String,
    /// The merge. A file that is still as it is there has not been seen to.
    merge: String,
}

impl Worktree<'_> {
    /// Files that conflict are committed as git leaves them. All work must have been committed.
    pub fn merge(&self, other: &str, message: &str) -> Result<Vec<Conflict>> {
        self.git.text(&["reset", "--quiet", "--hard"])?;
        // The other side may track a file that the set-up made.
        self.git.text(&["clean", "--quiet", "-fd"])?;
        let merged =
            self.git.text(&["merge", "--quiet", "--ff", "--no-commit", "--no-squash", other]);
        let mut stages: BTreeMap<PathBuf, Vec<u8>> = BTreeMap::new();
        for (_, stage, path) in self.index_entries("--unmerged")? {
            stages.entry(path).or_default().push(stage);
        }
        if stages.is_empty() {
            merged?;
        }
        self.git.update_index(&["--add", "--remove"], stages.keys())?;
        self.commit_index(message)?;
        self.make_directory()?;
        let merge = self.head()?;
        let conflict = |(path, stages): (PathBuf, Vec<u8>)| {
            let kind = match [b'2', b'3'].map(|side| stages.contains(&side)) {
                [true, true] => "changed on both sides",
                [true, false] => "changed here, and deleted or moved there",
                [false, _] => "deleted or moved here, and changed there",
            };
            Conflict {
                path: path.into(),
                kind: kind.into(),
                theirs: other.into(),
                merge: merge.clone(),
            }
        };
        Ok(stages.into_iter().map(conflict).collect())
    }

    /// The files in which a conflict of ours is still marked.
    pub fn marked_conflicts(&self, tip: &str) -> Result<Vec<PathBuf>> {
        let since = format!("{tip}...HEAD");
        self.git.paths(&["diff", "--name-only", "-z", "--no-ext-diff", "-G", MARKER, &since])
    }

    /// Those that were noted, and whose files have not been changed since.
    pub fn unmarked_conflicts(&self) -> Result<Vec<Conflict>> {
        let mut conflicts: Vec<Conflict> = self.read_note(UNMARKED)?.unwrap_or_default();
        conflicts.retain(|Conflict { path, merge, .. }| {
            let diff =
                ["--literal-pathspecs", "diff", "--quiet", merge, "HEAD", "--"].map(OsStr::new);
            self.git.run(&[&diff[..], &[path]].concat(), b"").is_ok()
        });
        Ok(conflicts)
    }

    pub fn note_unmarked_conflicts(&self, conflicts: &[Conflict]) -> Result<()> {
        self.write_note(UNMARKED, &conflicts)
    }

    /// Each entry's mode, stage and path.
    pub(super) fn index_entries(&self, which: &str) -> Result<Vec<(Vec<u8>, u8, PathBuf)>> {
        let parse = |entry: &PathBuf| {
            let entry = entry.as_os_str().as_bytes();
            let (fields, path) = entry.split_at(entry.iter().position(|&byte| byte == b'\t')?);
            Some((fields.get(..6)?.into(), *fields.last()?, OsStr::from_bytes(&path[1..]).into()))
        };
        Ok(self.git.paths(&["ls-files", which, "-z"])?.iter().filter_map(parse).collect())
    }
}
