//! Takes up what 0.4.0 left: real git worktrees under `worktrees/`, and branches under the old keys.

use std::collections::{BTreeSet, HashMap};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::context::Context;
use crate::data::{Kept, Landing, Task};
use crate::error::Result;
use crate::executor::Executor;
use crate::holding::{Holding, Phase, Published, Submodule};
use crate::lease::Lease;
use crate::lock::{Lock, Mode};
use crate::old_worktree::{BUILT_ON, FIXTURES, OldWorktree, fingerprint, unmarked_conflicts};
use crate::refs::{Ref, Update};
use crate::resume::Work;
use crate::stamp::{Moment, Stamp};
use crate::submodules::Submodules;
use crate::work_tree::{WorkTree, is_listed_directory};
use crate::{files, objects, work_branch};

pub fn has_leftovers(context: &Context, task: &Task, old_branch: Option<&Ref>) -> bool {
    !task.old_key.is_empty()
        && (files::is_directory(&context.pool.worktrees().join(&task.old_key))
            || (old_branch.is_some() && task.old_key != task.key))
}

/// Removes 0.4.0's scratch worktrees and their branches, and returns its other worktrees.
pub fn sweep(x: &dyn Executor, context: &Context) -> Result<Vec<Kept>> {
    let mut left = Vec::new();
    for path in files::list(&context.pool.worktrees())? {
        let name = files::name(&path);
        let Some(old) = OldWorktree::find(context, name)? else { continue };
        if !old.is_scratch() {
            left.push(Kept::Path(path));
        } else if let Some(_lock) = Lock::try_take(&old.lock_file(), Mode::Transient)? {
            if let Some(branch) = context.refs.find(x, &work_branch::reference(name))? {
                work_branch::delete_if_free(x, context, &branch)?;
            }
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

    let built_on: Option<String> = files::read_json(&old.notes.join(BUILT_ON))?;
    if let Some(built_on) = built_on
        && !objects::is_ancestor(x, &context.git, &built_on, &base)?
    {
        // It was begun on another base. With that as its base, it is set aside and not taken up.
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
    note_copies(x, &mut lease, &tree)?;
    lease.secure(x, &lease.holding.start)?;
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
    let is_noted = |path: &Path| {
        let file = tree.top.join(path).symlink_metadata().ok();
        let state = file.map(|file| (file.len(), file.ctime(), file.ctime_nsec()));
        let stamp =
            fixtures.as_ref().and_then(|all| all.get(&fingerprint(&path.as_os_str().as_bytes())));
        stamp.is_some_and(|&stamp| is_listed_directory(path) || stamp == fingerprint(&state))
    };
    let mut listing = tree.list(x)?;
    let holding = &mut lease.holding;

    // The child may have committed the set-up's files as they were.
    let mut committed = objects::diff(x, &tree.git, &holding.base, &holding.start)?;
    committed.retain(|change| is_noted(&change.path) && !listing.changed.contains(&change.path));
    let undone: Vec<_> = committed.into_iter().map(|change| (change.path, change.old)).collect();
    tree.set_entries(x, &undone, &holding.base)?;
    holding.start = tree.write_tree(x)?;
    listing.changed.extend(undone.into_iter().map(|(path, _)| path));

    // With no note, no child has been there since the last commit.
    let written = files::metadata(&note)?;
    holding.set_up.ended = match &written {
        Some(file) => Moment::of(file),
        None => Moment::now(&lease.slot.own().join("clock"))?,
    };
    holding.set_up.trees = listing.ignored;
    let visible = listing.changed.iter().chain(&listing.untracked);
    for path in visible.filter(|path| written.is_none() || is_noted(path)) {
        if is_listed_directory(path) {
            holding.set_up.trees.push(path.clone());
        } else {
            holding.set_up.files.insert(path.clone(), Stamp::of(&tree.top.join(path))?);
        }
    }
    Ok(())
}

/// Takes this run's copies for those that the worktree was given.
fn note_copies(x: &dyn Executor, lease: &mut Lease, tree: &WorkTree) -> Result<()> {
    let at_base = tree.with_index(&lease.slot.own().join("view.index"));
    at_base.read_tree(x, &lease.holding.base)?;
    let furnishings = &mut lease.holding.furnishings;
    furnishings.plans.extend(lease.context.plan.clone());
    let wanted = lease.context.run()?.copies.paths.iter().chain(&furnishings.plans);
    let mut copies: BTreeSet<PathBuf> = wanted.cloned().collect();
    for entry in at_base.read_index(x)?.entries() {
        copies.remove(entry.path);
    }
    furnishings.copies = copies.into_iter().collect();
    Ok(())
}
