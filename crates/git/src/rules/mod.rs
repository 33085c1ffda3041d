//! The rules that turn what a result does into findings. Nothing here reads a file or runs git.

mod change;
mod check;
mod links;
mod names;
mod secrets;
mod shell;

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use change::{FileChange, Files, Status};
pub use names::has_test_settings;
pub use secrets::count_private_keys;

use crate::data::{Finding, FindingKind};
use crate::patterns::Patterns;
use check::Script;

/// A larger file needs approval.
pub const FILE_BYTES_MAX: u64 = 10_000_000;

pub struct Rules<'a> {
    pub check: Option<&'a str>,
    /// Where the check runs, from the top.
    pub directory: &'a Path,
    pub protect: &'a Patterns,
}

impl Rules<'_> {
    pub fn findings(&self, changes: &[FileChange], files: &dyn Files) -> Vec<Finding> {
        let scripts = self.scripts(changes, files);
        let mut found: BTreeMap<FindingKind, Vec<PathBuf>> = BTreeMap::new();
        for change in changes {
            let path = change.path.as_path();
            let is_new = change.status == Status::Added && !change.is_moved_here;
            let is_secret = change.has_new_private_key
                || change.duplicates_copy
                || (change.status == Status::Added
                    && !change.is_link
                    && secrets::is_secret_name(path));
            let is_large = change.size > FILE_BYTES_MAX
                && (is_new
                    || (change.status == Status::Modified && change.old_size <= FILE_BYTES_MAX));
            let escapes = change.is_link && links::resolve(path, files).is_none();
            let kinds = [
                deletes_test(change, changes).then_some(FindingKind::DeletedTests),
                check::judge(change, &scripts),
                self.protect.covers(path).then_some(FindingKind::Protected),
                is_large.then_some(FindingKind::LargeFile),
                is_secret.then_some(FindingKind::Secret),
                escapes.then_some(FindingKind::EscapingLink),
            ];
            for kind in kinds.into_iter().flatten() {
                found.entry(kind).or_default().push(path.into());
            }
        }
        found.into_iter().map(|(kind, paths)| Finding { kind, paths }).collect()
    }

    /// What the check ran before these changes.
    fn scripts(&self, changes: &[FileChange], files: &dyn Files) -> Vec<Script> {
        let Some(command) = self.check else { return Vec::new() };
        let read_old = |path: &Path| match changes.iter().find(|change| change.path == path) {
            Some(change) if change.status == Status::Added => None,
            Some(change) => Some(change.old_text.clone()),
            None => files.read(path),
        };
        let mut scripts = check::scripts(command, self.directory, &read_old);
        let targets = scripts.iter().filter_map(|script| match script {
            Script::File(path) => links::resolve(path, files).map(Script::File),
            Script::Entry { .. } => None,
        });
        let targets: Vec<Script> = targets.collect();
        scripts.extend(targets);
        scripts
    }
}

/// A move is no deletion. A new name that no test runner would pick up, such as `.bak`, is one.
fn deletes_test(change: &FileChange, changes: &[FileChange]) -> bool {
    if change.status != Status::Deleted || !names::is_test(&change.path) {
        return false;
    }
    let name = change.path.file_name();
    if let Some(to) = &change.moved_to {
        return !names::is_test(to) && to.file_name() != name;
    }
    // Git does not see a move if much of the file changes with it.
    !changes.iter().any(|other| {
        other.status == Status::Added
            && other.path.file_name() == name
            && names::is_test(&other.path)
    })
}
