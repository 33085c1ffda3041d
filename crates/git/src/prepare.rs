//! The start of a run: the copies, the branch, and what killed runners left.

use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use crate::base::{self, Head};
use crate::context::{Context, Run};
use crate::copies::Copies;
use crate::data::Kept;
use crate::error::{ErrorKind, Result};
use crate::executor::Executor;
use crate::lease::Lease;
use crate::lock::{Lock, Mode};
use crate::remark::{Prepared, Remark};
use crate::scratch::{self, Scratch};
use crate::work_branch::Note;
use crate::{
    bounds, close, files, follow, git, landed, objects, open, refs, stage, upgrade, work_branch,
};

pub fn prepare(x: &dyn Executor, context: &Arc<Context>) -> Result<Prepared> {
    // All else that can fail comes before the branch moves, or a second try would not remark on that.
    let head = Head::read(x, context)?;
    let mut remarks = Vec::new();
    if has_uncommitted_changes(x, context)? {
        remarks.push(Remark::UncommittedChanges);
    }
    let copies = read_copies(x, context)?;
    let template = context.template().with_refs(x, &context.git, head.branch.as_deref())?;
    let leftovers = find_leftovers(x, context)?;
    files::write(&context.registry().join("path"), context.common.as_os_str().as_bytes())?;

    let alone = Lock::take(x, &context.shared().join("prepare.lock"), Mode::Exclusive)?;
    base::migrate(x, context)?;
    let live_file = context.branch_file("live");
    let is_live = Lock::try_take(&live_file, Mode::Exclusive)?.is_none();
    let live = Lock::take(x, &live_file, Mode::Shared)?;
    let followed = follow::follow(x, context, &head, is_live)?;
    drop(alone);
    remarks.extend(followed.remarks);

    let base = followed.base.as_ref();
    _ = context.run.set(Run {
        _live: live,
        copies,
        template,
        base_name: base.and_then(|base| base.branch.clone()),
        base_commit: base.and_then(|base| base.commit.clone()).unwrap_or(head.commit),
    });
    match sweep(x, context, &mut remarks) {
        Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
        // What cannot be tidied now is no reason not to work, and is left for the next run.
        _ => {}
    }
    if !leftovers.is_empty() {
        remarks.push(Remark::Leftovers(leftovers));
    }
    Ok(Prepared { tip: followed.tip, base: base.map(base::Base::name), remarks })
}

/// Ticks that are written back to the plan are not worth a remark.
fn has_uncommitted_changes(x: &dyn Executor, context: &Context) -> Result<bool> {
    let options =
        ["--porcelain", "-z", "--untracked-files=no", "--no-renames", "--ignore-submodules=dirty"];
    let status = context.git.command("status").args(options).run(x)?;
    let mut paths = git::fields(&status).map(|entry| git::path(entry.get(3..).unwrap_or_default()));
    Ok(paths.any(|path| Some(path) != context.plan))
}

fn read_copies(x: &dyn Executor, context: &Context) -> Result<Copies> {
    let mut paths = context.copied.clone();
    if let Some(plan) = context.plan.as_ref().filter(|plan| context.top.join(plan).is_file()) {
        let command = context.git.command("ls-tree").args(["-z", "HEAD", "--"]);
        if command.arg(git::with_path(":(literal)", plan)).run(x)?.is_empty() {
            paths.push(plan.clone());
        }
    }
    Copies::read(&context.top, &paths, Scratch::new(&context.pool.scratch())?)
}

/// The worktrees of 0.4.0, and those of its branches that a task may yet take up.
fn find_leftovers(x: &dyn Executor, context: &Context) -> Result<Vec<Kept>> {
    let mut leftovers = upgrade::sweep(x, context)?;
    let mut branches = context.refs.list(x, &[&refs::of_branch(work_branch::DIRECTORY)])?;
    branches.retain(|branch| !branch.name.contains("-attempt-"));
    if branches.is_empty() {
        return Ok(leftovers);
    }
    let mut selection = vec!["--no-walk"];
    selection.extend(branches.iter().map(|branch| branch.commit.as_str()));
    for commit in objects::log(x, &context.git, &selection)? {
        if Note::parse(&commit.message).is_none() {
            let found = branches.iter().filter(|branch| branch.commit == commit.id);
            leftovers.extend(found.map(|branch| Kept::Branch(branch.branch().into())));
        }
    }
    Ok(leftovers)
}

fn sweep(x: &dyn Executor, context: &Arc<Context>, remarks: &mut Vec<Remark>) -> Result<()> {
    for listed in
        context.pool.list()?.iter().filter(|listed| listed.record.repository == context.common)
    {
        let Some((lease, _lock)) = bounds::try_lease(context, listed)? else { continue };
        if lease.holding.branch != context.settings.branch {
            continue;
        }
        let task = lease.holding.id.clone();
        let directory = lease.top();
        match recover(x, context, lease) {
            Ok(kept) if kept.is_empty() => {}
            Ok(kept) => remarks.push(Remark::Recovered { task, kept }),
            Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
            Err(_) => remarks.push(Remark::NotRecovered { task, directory }),
        }
    }
    for branch in context.refs.list(x, &[&refs::of_branch(work_branch::DIRECTORY)])? {
        let key = branch.name.rsplit('/').next().unwrap_or_default();
        if let Some(_lock) = Lock::try_take(&bounds::task_lock(context, key), Mode::Transient)?
            && landing_of(x, context, key, &branch.commit)?.is_some()
        {
            work_branch::delete_if_free(x, context, &branch)?;
        }
    }
    bounds::trim(x, context);
    bounds::expire(&context.pool)?;
    landed::prune(context)?;
    scratch::sweep(&context.pool.scratch())?;
    bounds::unpin(x, context)
}

/// Frees a directory whose work has landed, and closes one in which a runner was killed.
fn recover(x: &dyn Executor, context: &Context, mut lease: Lease) -> Result<Vec<Kept>> {
    upgrade::finish_adoption(&mut lease)?;
    if let Some(published) = &lease.holding.published
        && let Some(record) = landing_of(x, context, &lease.holding.key, &published.commit)?
    {
        return open::free_landed(x, context, Some(lease), &record);
    }
    if lease.holding.is_closed {
        return Ok(Vec::new());
    }
    if !lease.is_intact(x)? {
        return Ok(close::keep_directory(x, &mut lease)?.into_iter().collect());
    }
    let staged = stage::stage(x, &mut lease, None)?;
    Ok(close::hold(x, &mut lease, &staged)?.kept)
}

/// The record of this very result's landing, if it has landed.
fn landing_of(
    x: &dyn Executor,
    context: &Context,
    key: &str,
    result: &str,
) -> Result<Option<landed::Record>> {
    let Some(record) = landed::read(context, key)?.filter(|record| record.result == result) else {
        return Ok(None);
    };
    let _settled = Lock::take(x, &context.branch_file("settled"), Mode::Shared)?;
    let tip = context.find_branch(x)?.commit;
    landed::confirm(x, context, record, &tip)
}
