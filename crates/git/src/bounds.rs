//! Keeps the pool within its bounds.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crate::context::Context;
use crate::error::{ErrorKind, Result};
use crate::executor::Executor;
use crate::lease::Lease;
use crate::lock::{Lock, Mode};
use crate::pool::{Listed, Pool, Role};
use crate::refs::Update;
use crate::{close, files, stage};

/// A repository has at most this many idle directories for each slot, and as many held ones.
const DIRECTORIES_PER_SLOT: usize = 2;
const HELD_MIN: usize = 4;
const IDLE_CHECK_TREES_MAX: usize = 2;
/// Over all repositories.
const IDLE_AGE_MAX: Duration = Duration::from_secs(14 * 24 * 3600);

/// One runner at a time works on a task, or on what it holds.
pub fn task_lock(context: &Context, key: &str) -> PathBuf {
    context.registry().join("tasks").join(format!("{key}.lock"))
}

/// A directory that a task holds and that nobody is using, with the task's lock.
pub fn try_lease(context: &Arc<Context>, listed: &Listed) -> Result<Option<(Lease, Lock)>> {
    let Some(holding) = &listed.record.holding else { return Ok(None) };
    let Some(lock) = Lock::try_take(&task_lock(context, &holding.key), Mode::Transient)? else {
        return Ok(None);
    };
    let slot = context.pool.try_lock(listed.number)?;
    let slot = slot.filter(|slot| slot.record.repository == context.common);
    let lease = slot.and_then(|slot| Lease::of(context, slot));
    Ok(lease.filter(|lease| lease.holding.key == holding.key).map(|lease| (lease, lock)))
}

/// Frees this repository's oldest directories. What cannot be freed now is left for the next time.
pub fn trim(x: &dyn Executor, context: &Arc<Context>) {
    let limit = DIRECTORIES_PER_SLOT * context.settings.slots.max(1);
    let ours = || {
        let listed = context.pool.list().unwrap_or_default().into_iter();
        listed.filter(|listed| listed.record.repository == context.common)
    };
    let held = ours().filter(|listed| {
        listed
            .record
            .holding
            .as_ref()
            .is_some_and(|holding| holding.is_closed && !holding.is_blocked)
    });
    for listed in held.skip(limit.max(HELD_MIN)) {
        if evict(x, context, &listed).is_err_and(|error| error.kind() != ErrorKind::Failed) {
            return;
        }
    }
    for (role, limit) in [(Role::Task, limit), (Role::Check, IDLE_CHECK_TREES_MAX)] {
        let idle =
            ours().filter(|listed| listed.record.role == role && listed.record.holding.is_none());
        for listed in idle.skip(limit) {
            _ = delete_if_idle(&context.pool, listed.number);
        }
    }
}

fn evict(x: &dyn Executor, context: &Arc<Context>, listed: &Listed) -> Result<()> {
    let Some((mut lease, _lock)) = try_lease(context, listed)? else { return Ok(()) };
    if !lease.is_intact(x)? {
        return close::keep_directory(x, &mut lease).map(drop);
    }
    // The user may have edited the files since they were last looked at.
    let staged = stage::stage(x, &mut lease, None)?;
    close::evict(x, &mut lease, &staged)
}

/// Deletes the pins of tasks that no longer have anything held or kept.
pub fn unpin(x: &dyn Executor, context: &Context) -> Result<()> {
    for pin in context.refs.list(x, &[&context.pins()])? {
        let Some((key, _)) = files::name(Path::new(&pin.name)).rsplit_once('.') else { continue };
        let Some(_lock) = Lock::try_take(&task_lock(context, key), Mode::Transient)? else {
            continue;
        };
        if context.pool.find(x, &context.common, key)?.is_none()
            && context.pool.kept_of(key)?.is_empty()
        {
            context.refs.update(x, &[Update::Delete { name: &pin.name, old: None }])?;
        }
    }
    Ok(())
}

/// Frees the idle directories of repositories that are gone, or have long been unused.
pub fn expire(pool: &Pool) -> Result<()> {
    for listed in pool.list()?.iter().filter(|listed| listed.record.holding.is_none()) {
        let is_old = listed.changed.elapsed().is_ok_and(|age| age > IDLE_AGE_MAX);
        if is_old || !files::exists(&listed.record.repository) {
            delete_if_idle(pool, listed.number)?;
        }
    }
    Ok(())
}

fn delete_if_idle(pool: &Pool, number: u16) -> Result<()> {
    match pool.try_lock(number)? {
        Some(slot) if slot.record.holding.is_none() => slot.delete(),
        _ => Ok(()),
    }
}
