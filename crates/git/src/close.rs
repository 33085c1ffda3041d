//! What becomes of a directory, and of all in it, when a task leaves it.
//!
//! The record is freed last. Until then a crash leaves the task holding whatever has not been moved.

use std::path::Path;

use crate::data::{Closed, Kept};
use crate::error::Result;
use crate::executor::Executor;
use crate::holding::Phase;
use crate::lease::Lease;
use crate::objects::{self, Change};
use crate::stage::Staged;
use crate::walk::{Purpose, Walk};
use crate::{files, left_out, publish, side_work, work_branch};

/// Keeps the directory for the task, and puts on its branch what may go there.
pub fn hold(x: &dyn Executor, lease: &mut Lease, staged: &Staged) -> Result<Closed> {
    let mut closed = Closed { kept: Vec::new(), left_out: staged.left_out() };
    let is_blocked = staged.is_blocked(lease);
    if is_blocked {
        lease.secure(x, &staged.tree)?;
    } else if staged.changes.is_empty() {
        closed.kept.extend(set_branch_aside(x, lease)?);
    } else {
        publish::publish(x, lease, staged)?;
        closed.kept.push(Kept::Branch(work_branch::name(&lease.holding.key)));
    }
    if is_blocked || staged.side_work.is_worth_keeping || !closed.left_out.is_empty() {
        closed.kept.push(Kept::Path(lease.top()));
    }
    if staged.side_work.is_worth_keeping {
        lease.pin(x)?;
    }
    let holding = &mut lease.holding;
    holding.phase = Phase::Working;
    holding.is_blocked = is_blocked;
    holding.is_closed = true;
    lease.save()?;
    Ok(closed)
}

/// Frees the directory of a task whose snapshot has landed. Anything more is set aside.
pub fn landed(x: &dyn Executor, lease: &mut Lease, staged: &Staged) -> Result<Closed> {
    let published = lease.holding.published.as_ref();
    if staged.is_blocked(lease)
        || published.is_none_or(|published| published.digest != staged.digest)
    {
        return set_aside(x, lease, staged);
    }
    let reference = work_branch::reference(&lease.holding.key);
    let mut kept = Vec::new();
    match lease.context.refs.find(x, &reference)? {
        Some(branch) if lease.holding.knows(&branch.commit) => {
            work_branch::delete_if_free(x, &lease.context, &branch)?;
        }
        Some(_) => kept.extend(set_branch_aside(x, lease)?),
        None => {}
    }
    vacate(x, lease, staged, kept)
}

pub fn set_aside(x: &dyn Executor, lease: &mut Lease, staged: &Staged) -> Result<Closed> {
    if staged.is_blocked(lease) {
        remove_ignored_caches(x, lease, &staged.changes)?;
        let mut kept: Vec<Kept> = set_branch_aside(x, lease)?.into_iter().collect();
        kept.extend(keep_directory(x, lease)?);
        return Ok(Closed { kept, left_out: staged.left_out() });
    }
    if !staged.changes.is_empty() && lease.set_aside.is_none() {
        publish::publish(x, lease, staged)?;
    }
    let kept = set_branch_aside(x, lease)?;
    vacate(x, lease, staged, kept.into_iter().collect())
}

/// Frees the directory, and leaves the work on the task's branch for a later attempt.
pub fn evict(x: &dyn Executor, lease: &mut Lease, staged: &Staged) -> Result<()> {
    hold(x, lease, staged)?;
    if !lease.holding.is_blocked {
        vacate(x, lease, staged, Vec::new())?;
    }
    Ok(())
}

/// Moves the whole directory under `kept`, for work that git cannot or may not hold.
pub fn keep_directory(x: &dyn Executor, lease: &mut Lease) -> Result<Option<Kept>> {
    let top = lease.top();
    if files::is_directory(&top) {
        if objects::find_commit(x, &lease.context.git, &lease.holding.base)?.is_some() {
            side_work::detach(x, lease, &top.join(".git"))?;
        }
        lease.forget_kept_directory();
        files::make_private_directory(&lease.context.pool.kept())?;
        files::rename(&top, &lease.kept_directory())?;
        files::sync(&lease.context.pool.kept())?;
    }
    files::remove(&lease.slot.index())?;
    release(lease)
}

/// Spares one in which the child has force-added a file.
fn remove_ignored_caches(x: &dyn Executor, lease: &Lease, work: &[Change]) -> Result<()> {
    let top = lease.top();
    let walk = Walk { top: &top, purpose: Purpose::Read, caches: Some(&lease.context.caches) };
    let caches = walk.run(Path::new(""))?.caches;
    let tree = lease.work_tree().with_index(&lease.private().join("no-index"));
    for (cache, is_ignored) in caches.iter().zip(tree.are_ignored(x, &caches)?) {
        if is_ignored && !work.iter().any(|change| change.path.starts_with(cache)) {
            files::remove(&top.join(cache))?;
        }
    }
    Ok(())
}

/// Renames the task's branch, if it has one, so that no later attempt takes it up.
fn set_branch_aside(x: &dyn Executor, lease: &mut Lease) -> Result<Option<Kept>> {
    let context = &lease.context;
    let holding = &lease.holding;
    if let Some(branch) = context.refs.find(x, &work_branch::reference(&holding.key))? {
        let aside =
            work_branch::keep_aside(x, context, &holding.key, holding.attempt, &branch.commit)?;
        lease.set_aside = Some(aside);
        work_branch::delete(x, context, &branch)?;
    }
    Ok(lease.set_aside.clone().map(Kept::Branch))
}

/// Keeps what is not in the tree, and frees the directory.
pub fn vacate(
    x: &dyn Executor,
    lease: &mut Lease,
    staged: &Staged,
    mut kept: Vec<Kept>,
) -> Result<Closed> {
    if staged.side_work.is_worth_keeping {
        side_work::keep(x, lease)?;
    }
    let directory = lease.kept_directory();
    left_out::keep(&lease.context, &lease.top(), &staged.survey.left_out, &directory)?;
    kept.extend(release(lease)?);
    Ok(Closed { kept, left_out: staged.left_out() })
}

/// Gives the directory back to the pool. Returns where files have been kept, if any have.
fn release(lease: &mut Lease) -> Result<Option<Kept>> {
    let top = lease.top();
    let directory = lease.kept_directory();
    // A child may have made a worktree or a clone next to its directory.
    for stranger in files::list(&lease.slot.parent())?.iter().filter(|path| **path != top) {
        let name = stranger.file_name().unwrap_or_default();
        files::rename(stranger, &directory.join("tasklane-outside").join(name))?;
    }
    lease.slot.record.holding = None;
    lease.slot.save()?;
    files::remove(&lease.private())?;
    Ok(files::exists(&directory).then_some(Kept::Path(directory)))
}
