//! Takes up what 0.4.0 left: real git worktrees under `worktrees/`, and branches under the old keys.

use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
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
