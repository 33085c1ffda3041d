//! Takes up what 0.4.0 left: real git worktrees under `worktrees/`, and branches under the old keys.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use twox_hash::XxHash64;

use crate::context::Context;
use crate::data::{Conflict, ConflictKind, Kept, Landing, Task};
use crate::error::Result;
use crate::executor::Executor;
use crate::holding::{Holding, Phase, Published, Submodule};
use crate::lease::Lease;
use crate::lock::{Lock, Mode};
use crate::refs::{Ref, Update};
use crate::resume::Work;
use crate::stamp::{Moment, Stamp};
use crate::submodules::Submodules;
use crate::work_tree::{WorkTree, is_listed_directory};
use crate::{discover, files, git, objects, work_branch};

const SCRATCH_PREFIX: &str = "scratch-";
/// It is there from the end of a set-up until the next commit: while a child may be at work.
const FIXTURES: &str = "tasklane-fixtures";

struct OldWorktree {
    top: PathBuf,
    /// Its own part of the user's git directory, which also has its notes.
    notes: PathBuf,
}

#[derive(Deserialize)]
struct OldConflict {
    path: OsString,
    kind: String,
    theirs: String,
}

impl OldWorktree {
    /// `None` unless it belongs to this repository.
    fn find(context: &Context, name: &str) -> Result<Option<Self>> {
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

    /// A runner of 0.4.0 has this while it uses the worktree.
    fn lock_file(&self) -> PathBuf {
        self.top.with_extension("lock")
    }

    fn remove(&self) -> Result<()> {
        files::remove(&self.top)?;
        files::remove(&self.notes)
    }
}

pub fn has_leftovers(context: &Context, task: &Task, old_branch: Option<&Ref>) -> bool {
    !task.old_key.is_empty()
        && (files::is_directory(&context.pool.worktrees().join(&task.old_key))
            || (old_branch.is_some() && task.old_key != task.key))
}

/// Removes 0.4.0's scratch worktrees, and returns its others.
pub fn sweep(context: &Context) -> Result<Vec<Kept>> {
    let mut left = Vec::new();
    for path in files::list(&context.pool.worktrees())? {
        let Some(old) = OldWorktree::find(context, files::name(&path))? else { continue };
        if !files::name(&path).starts_with(SCRATCH_PREFIX) {
            left.push(Kept::Path(path));
        } else if let Some(_lock) = Lock::try_take(&old.lock_file(), Mode::Transient)? {
            old.remove()?;
        }
    }
    Ok(left)
}

/// Removes the leftovers of a task that 0.4.0 landed, if they have nothing more than what landed.
pub fn free_landed(
    x: &dyn Executor,
    context: &Context,
    task: &Task,
    branch: Option<&Ref>,
    landing: &Landing,
) -> Result<()> {
    let Some(branch) = branch else { return Ok(()) };
    let names = [&branch.commit, &landing.commit].map(|commit| format!("{commit}^{{tree}}"));
    let trees = objects::resolve(x, &context.git, &names)?;
    if trees[0] != trees[1] {
        return Ok(());
    }
    if let Some(old) = OldWorktree::find(context, &task.old_key)? {
        let _lock = Lock::take(x, &old.lock_file(), Mode::Transient)?;
        if files::exists(&old.notes.join(FIXTURES)) {
            return Ok(());
        }
        old.remove()?;
    }
    work_branch::delete_if_free(x, context, branch)
}

/// Renames the task's branch, and makes its worktree a directory of the pool. `holding` is a new attempt's.
pub fn adopt(
    x: &dyn Executor,
    context: &Arc<Context>,
    task: &Task,
    mut holding: Holding,
    tip: &str,
) -> Result<Option<Lease>> {
    let old = OldWorktree::find(context, &task.old_key)?;
    let _lock =
        old.as_ref().map(|old| Lock::take(x, &old.lock_file(), Mode::Transient)).transpose()?;
    let branch = rename_branch(x, context, task)?;
    let Some(old) = old else { return Ok(None) };
    let name = format!("worktrees/{}/HEAD", files::name(&old.notes));
    let Some(head) = objects::find_commit(x, &context.git, &name)? else { return Ok(None) };
    let work = Work::read(x, context, &head, tip, 0)?;
    let Some(base) = work.base else { return Ok(None) };

    let built_on: Option<String> = files::read_json(&old.notes.join("tasklane-built-on"))?;
    if let Some(built_on) = built_on
        && !objects::is_ancestor(x, &context.git, &built_on, &base)?
    {
        // It was begun on another base, so that this one must not pass for an ancestor of the tip.
        holding.base_name = None;
        holding.base = objects::find_commit(x, &context.git, &built_on)?.unwrap_or(base);
    } else {
        holding.base = base;
    }
    holding.attempt = task.attempt.saturating_sub(1);
    holding.start = work.tree;
    holding.conflicts = work.note.conflicts;
    holding.conflicts.extend(unmarked_conflicts(&old)?);
    holding.published = branch.map(|commit| Published { commit, ..Published::default() });
    holding.adopted = Some(task.old_key.clone());
    holding.phase = Phase::Working;

    let mut lease = Lease::new(context, holding)?;
    let mut tree = context.work_tree(&old.top, &lease.private().join("adopted-index"));
    tree.git = lease.privately(&tree.git);
    tree.read_tree(x, &lease.holding.start)?;
    tree.refresh(x)?;
    if !note_submodules(x, &mut lease, &tree)? {
        return Ok(None);
    }
    note_fixtures(x, &mut lease, &tree, &old)?;
    files::remove(&lease.slot.index())?;
    files::remove(&lease.slot.parent())?;
    lease.save()?;
    finish_adoption(&mut lease)?;
    Ok(Some(lease))
}

/// Moves the worktree into the pool, if a crash or the caller has left that to do.
pub fn finish_adoption(lease: &mut Lease) -> Result<()> {
    let Some(name) = &lease.holding.adopted else { return Ok(()) };
    if let Some(old) = OldWorktree::find(&lease.context, name)? {
        files::remove(&old.notes)?;
    }
    let old_top = lease.context.pool.worktrees().join(name);
    if !files::is_directory(&old_top.join(".git")) {
        files::remove(&old_top.join(".git"))?;
    }
    for submodule in &lease.holding.furnishings.submodules {
        files::remove(&old_top.join(&submodule.path))?;
    }
    files::rename(&old_top, &lease.top())?;
    lease.holding.adopted = None;
    lease.save()
}

/// Returns the commit of the task's branch, if it has one.
fn rename_branch(x: &dyn Executor, context: &Context, task: &Task) -> Result<Option<String>> {
    let name = work_branch::reference(&task.key);
    let new = context.refs.find(x, &name)?;
    let old = context.refs.find(x, &work_branch::reference(&task.old_key))?;
    let Some(old) = old.filter(|old| old.name != name) else {
        return Ok(new.map(|new| new.commit));
    };
    match &new {
        None => context.refs.update(x, &[Update::Create { name: &name, new: &old.commit }])?,
        Some(new) if new.commit == old.commit => {}
        Some(_) => _ = work_branch::keep_aside(x, context, &task.key, 0, &old.commit)?,
    }
    context.refs.sync(&name)?;
    work_branch::delete(x, context, &old)?;
    Ok(Some(new.map_or(old.commit, |new| new.commit)))
}

/// False if a submodule may have work in it. Its git directory cannot move, so the worktree stays.
fn note_submodules(x: &dyn Executor, lease: &mut Lease, tree: &WorkTree) -> Result<bool> {
    let index = tree.read_index(x)?;
    let all: Vec<Submodule> = index
        .gitlinks()
        .map(|gitlink| Submodule {
            path: gitlink.path.into(),
            commit: gitlink.object().id,
            ..Submodule::default()
        })
        .collect();
    let submodules = Submodules { context: &lease.context, top: &tree.top, own: &lease.slot.own() };
    let has_work = submodules.inspect(x, &all, &Default::default())?.iter().any(|inspected| {
        inspected.has_own_commits
            || inspected.head.as_ref().is_some_and(|head| *head != inspected.submodule.commit)
            || !inspected.listing.changed.is_empty()
            || !inspected.listing.untracked.is_empty()
    });
    lease.holding.furnishings.submodules = all;
    Ok(!has_work)
}

/// Translates the old note, which has a hash of each name with one of its size and time.
fn note_fixtures(
    x: &dyn Executor,
    lease: &mut Lease,
    tree: &WorkTree,
    old: &OldWorktree,
) -> Result<()> {
    let note = old.notes.join(FIXTURES);
    let fixtures: Option<HashMap<u64, u64>> = files::read_json(&note)?;
    let listing = tree.list(x)?;
    let context = lease.context.clone();
    let holding = &mut lease.holding;
    // With no note, no child has been there since the last commit.
    holding.set_up.ended = match files::metadata(&note)? {
        Some(file) => Moment::of(&file),
        None => Moment::now(&lease.slot.own().join("clock"))?,
    };
    holding.set_up.trees = listing.ignored;
    for path in listing.changed.iter().chain(&listing.untracked) {
        let file = files::metadata(&tree.top.join(path))?;
        let state = file.map(|file| (file.len(), file.ctime(), file.ctime_nsec()));
        let name = fingerprint(&path.as_os_str().as_bytes());
        let is_fixture = match &fixtures {
            Some(fixtures) if is_listed_directory(path) => fixtures.contains_key(&name),
            Some(fixtures) => fixtures.get(&name) == Some(&fingerprint(&state)),
            None => !files::exists(&note),
        };
        if is_fixture && is_listed_directory(path) {
            holding.set_up.trees.push(path.clone());
        } else if is_fixture {
            holding.set_up.files.insert(path.clone(), Stamp::of(&tree.top.join(path))?);
        }
    }
    let tracked = tree.with_index(&lease.slot.own().join("view.index"));
    tracked.read_tree(x, &holding.base)?;
    let tracked = tracked.read_index(x)?;
    let tracked: Vec<&Path> = tracked.entries().map(|entry| entry.path).collect();
    holding.furnishings.plans.extend(context.plan.clone());
    let copies = context.run()?.copies.paths.iter().chain(&holding.furnishings.plans);
    holding.furnishings.copies =
        copies.filter(|copy| !tracked.contains(&copy.as_path())).cloned().collect();
    holding.furnishings.copies.sort();
    Ok(())
}

fn unmarked_conflicts(old: &OldWorktree) -> Result<Vec<Conflict>> {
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

fn fingerprint(value: &impl Serialize) -> u64 {
    XxHash64::oneshot(0, &serde_json::to_vec(value).unwrap_or_default())
}
