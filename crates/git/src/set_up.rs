//! Records what is in a directory as the child starts, so that it is not taken for the child's work.

use std::collections::BTreeSet;
use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::authorship::Authorship;
use crate::data::ConflictKind;
use crate::error::Result;
use crate::executor::Executor;
use crate::holding::{SetUp, is_under_any};
use crate::lease::Lease;
use crate::stamp::Moment;
use crate::submodules::Submodules;
use crate::walk::{Purpose, Walk};
use crate::work_tree::{Listing, is_listed_directory};
use crate::{files, objects, private_git};

/// Ignored files beyond these limits are told from the child's by their times alone.
const STAMPED_FILES_MAX: usize = 1_000;
const STAMPED_BYTES_MAX: u64 = 16 << 20;
/// Some file systems' clocks tick only once in two seconds.
const TICK_WAITS_MAX: usize = 2_500;

/// What can have happened in the directory.
#[derive(Clone, Copy, PartialEq)]
pub enum Activity {
    /// It has only the tracked files, the copies and the caches.
    NoneSinceReset,
    Unknown,
}

pub fn record(x: &dyn Executor, lease: &mut Lease, activity: Activity) -> Result<()> {
    let holding = &lease.holding;
    let carried = &holding.carried;
    let caches = &lease.context.caches;
    let top = lease.top();
    let own = lease.slot.own();
    let began = Moment::now(&own.join("clock"))?;

    let mut set_up = carried_part(&holding.set_up, &carried.submodules);
    let mut listing = Listing::default();
    if activity == Activity::NoneSinceReset {
        listing.ignored = lease.work_tree().list_ignored(x)?;
    } else {
        let walk = Walk { top: &top, purpose: Purpose::Read, caches: Some(caches) };
        set_up.repositories = walk.run(Path::new(""))?.repositories;
        set_up.repositories.retain(|path| !is_under_any(path, &carried.repositories));
        listing = lease.work_tree().list(x)?;
        protect_earlier_work(x, lease, &mut listing.changed)?;
    }

    let submodules = Submodules { context: &lease.context, top: &top, own: &own };
    for inspected in submodules.inspect(x, &holding.furnishings.submodules, &Default::default())? {
        if !carried.submodules.contains(&inspected.outermost) {
            submodules.forbid_push(&inspected.submodule)?;
            set_up
                .submodule_heads
                .extend(inspected.head.map(|head| (inspected.submodule.path, head)));
            listing.changed.extend(inspected.listing.changed);
            listing.untracked.extend(inspected.listing.untracked);
            listing.ignored.extend(inspected.listing.ignored);
        }
    }

    let authorship = Authorship::new(&top, holding, caches);
    let is_earlier_work =
        |path: &Path| carried.since(path).is_some() || is_under_any(path, &carried.repositories);
    let visible =
        listing.changed.iter().chain(&listing.untracked).chain(&holding.furnishings.copies);
    for path in visible.filter(|path| !is_earlier_work(path)) {
        if is_listed_directory(path) {
            set_up.trees.push(path.clone());
        } else if !caches.covers(path) || listing.changed.contains(path) {
            set_up.files.insert(path.clone(), authorship.stamp(path)?);
        }
    }
    // A `git stash -u` that took these could not be popped once the set-up had made them again.
    if files::has_plain_parents(&top, Path::new(".git/info/exclude")) {
        let made = listing.untracked.iter().filter(|path| set_up.files.contains_key(*path));
        let made: Vec<PathBuf> = made.take(STAMPED_FILES_MAX).cloned().collect();
        private_git::exclude(&top.join(".git"), &made)?;
    }
    set_up.trees.extend(listing.ignored.into_iter().filter(|path| !is_earlier_work(path)));
    set_up.are_trees_stamped = stamp_trees(&authorship, &mut set_up)?;

    // The child's files must be newer than the set-up's, however coarse the clock is.
    for _ in 0..TICK_WAITS_MAX {
        set_up.ended = Moment::now(&own.join("clock"))?;
        if set_up.ended > began {
            break;
        }
        x.pause(Duration::from_millis(1))?;
    }
    lease.holding.set_up = set_up;
    Ok(())
}

/// Says whether every file was within the limits.
fn stamp_trees(authorship: &Authorship, set_up: &mut SetUp) -> Result<bool> {
    let trees = set_up.trees.iter().filter(|path| !authorship.is_in_cache(path));
    let mut is_complete = true;
    let mut bytes_left = STAMPED_BYTES_MAX;
    for (number, file) in trees.flat_map(|path| authorship.files_under(path)).enumerate() {
        if number == STAMPED_FILES_MAX {
            return Ok(false);
        }
        if file.size > bytes_left {
            is_complete = false;
        } else if let Entry::Vacant(entry) = set_up.files.entry(file.path) {
            bytes_left -= file.size;
            let stamp = authorship.stamp(entry.key())?;
            entry.insert(stamp);
        }
    }
    Ok(is_complete)
}

/// A submodule that has work in it is not set up anew, so the first record of it stands.
fn carried_part(set_up: &SetUp, submodules: &[PathBuf]) -> SetUp {
    let mut part = set_up.clone();
    part.files.retain(|path, _| is_under_any(path, submodules));
    part.trees.retain(|path| is_under_any(path, submodules));
    part.submodule_heads.retain(|path, _| is_under_any(path, submodules));
    part
}

/// Takes earlier work out of the tracked files that the set-up changed, and puts that work back.
///
/// A file with markers stays as the set-up left it, since a package manager may have resolved them.
fn protect_earlier_work(x: &dyn Executor, lease: &Lease, changed: &mut Vec<PathBuf>) -> Result<()> {
    let holding = &lease.holding;
    let marked = holding.conflicts.iter().filter(|conflict| conflict.kind == ConflictKind::Marked);
    let marked: Vec<&PathBuf> = marked.map(|conflict| &conflict.path).collect();
    changed.retain(|path| !marked.contains(&path));
    if changed.is_empty() {
        return Ok(());
    }
    let earlier = objects::diff(x, &lease.git(), &holding.base, &holding.start)?;
    let earlier: BTreeSet<PathBuf> = earlier.into_iter().map(|change| change.path).collect();
    let overwritten: Vec<PathBuf> = changed.extract_if(.., |path| earlier.contains(path)).collect();
    lease.work_tree().restore(x, &overwritten)
}
