//! Gathers the facts about a result that the rules need, and applies the rules.

use std::path::{Path, PathBuf};

use crate::data::Finding;
use crate::error::Result;
use crate::executor::Executor;
use crate::lease::Lease;
use crate::objects::{self, Change, LINK, Object};
use crate::rules::{self, FILE_BYTES_MAX, FileChange, Rules, Status};
use crate::stamp::Stamp;
use crate::{files, git};

/// A shorter file, such as `{}`, may equal a copy by chance.
const COPY_BYTES_MIN: u64 = 8;

/// The directory's files, which are those of the snapshot.
struct Disk(PathBuf);

impl rules::Files for Disk {
    fn read(&self, path: &Path) -> Option<String> {
        files::read_text(&self.0.join(path)).ok()?
    }

    fn read_link(&self, path: &Path) -> Option<PathBuf> {
        self.0.join(path).read_link().ok()
    }
}

pub fn findings(
    x: &dyn Executor,
    lease: &Lease,
    tree: &str,
    changes: &[Change],
) -> Result<Vec<Finding>> {
    let context = &lease.context;
    let has_moves = changes.iter().any(|change| change.new.is_none())
        && changes.iter().any(|change| change.old.is_none());
    let mut moves = Default::default();
    if has_moves {
        moves = objects::renames(x, &lease.git(), &lease.holding.base, tree)?;
    }
    let deleted: Vec<&Object> = changes
        .iter()
        .filter(|change| change.new.is_none())
        .filter_map(|change| change.old.as_ref())
        .collect();
    let copies = stamps_of_copies(lease);
    let mut facts = Vec::new();
    for change in changes {
        let mut fact = describe(x, lease, change, &copies)?;
        fact.moved_to = moves.remove(&change.path);
        fact.is_moved_here = change.old.is_none()
            && (fact.size > 0 || fact.has_new_private_key)
            && change.new.as_ref().is_some_and(|new| deleted.iter().any(|old| old.id == new.id));
        fact.has_new_private_key &= !fact.is_moved_here;
        facts.push(fact);
    }
    let check = context.settings.check.as_deref();
    let rules = Rules { check, directory: &context.prefix, protect: &context.protect };
    Ok(rules.findings(&facts, &Disk(lease.top())))
}

/// The size and hash of each copy but the plans.
fn stamps_of_copies(lease: &Lease) -> Vec<(u64, u64)> {
    let furnishings = &lease.holding.furnishings;
    let copies = furnishings.copies.iter().filter(|copy| !furnishings.plans.contains(copy));
    let stamps = copies.filter_map(|copy| match lease.holding.set_up.files.get(copy)? {
        Stamp::File { size, hash, .. } if *size >= COPY_BYTES_MIN => Some((*size, *hash)),
        _ => None,
    });
    stamps.collect()
}

fn describe(
    x: &dyn Executor,
    lease: &Lease,
    change: &Change,
    copies: &[(u64, u64)],
) -> Result<FileChange> {
    let status = match (&change.old, &change.new) {
        (None, _) => Status::Added,
        (_, None) => Status::Deleted,
        _ => Status::Modified,
    };
    let is_link = change.new.as_ref().is_some_and(|new| new.mode == LINK);
    let mut fact =
        FileChange { path: change.path.clone(), status, is_link, ..FileChange::default() };
    let old = change.old.as_ref().filter(|old| old.is_file());
    let read_old = || match old {
        Some(old) => {
            let command = lease.work_tree().git.command("cat-file").arg("--filters");
            command.arg(git::with_path("--path=", &change.path)).arg(&old.id).run(x)
        }
        None => Ok(Vec::new()),
    };
    let has_settings = rules::has_test_settings(&change.path);
    if has_settings {
        fact.old_text = git::text(&read_old()?);
    }
    let Some(new) = change.new.as_ref().filter(|new| new.is_file()) else { return Ok(fact) };
    let path = lease.top().join(&change.path);
    let size = files::metadata(&path)?.map_or(0, |file| file.len());
    if copies.iter().any(|copy| copy.0 == size)
        && let Stamp::File { size, hash, .. } = Stamp::of(&path)?
    {
        fact.duplicates_copy = copies.contains(&(size, hash));
    }
    if size > FILE_BYTES_MAX {
        fact.size = objects::blob_size(x, &lease.git(), &new.id)?;
        if let Some(old) = old {
            fact.old_size = objects::blob_size(x, &lease.git(), &old.id)?;
        }
        return Ok(fact);
    }
    let contents = files::read(&path)?.unwrap_or_default();
    let keys = rules::count_private_keys(&contents);
    fact.has_new_private_key = keys > 0 && keys > rules::count_private_keys(&read_old()?);
    if has_settings {
        fact.new_text = git::text(&contents);
    }
    Ok(fact)
}
