//! Gives an attempt its directory, unless the task's work has landed already.

use std::sync::Arc;

use crate::context::{self, Context};
use crate::data::{Contents, Kept, Landing, Start, Task};
use crate::error::{Error, Result};
use crate::executor::Executor;
use crate::holding::{Holding, Phase, Published};
use crate::lease::Lease;
use crate::lock::{Lock, Mode};
use crate::refs::Ref;
use crate::resume::{self, Work};
use crate::workspace::Workspace;
use crate::{bounds, close, furnish, landed, stage, upgrade, work_branch};

pub enum Opened {
    Landed(Landing),
    Workspace(Workspace, Contents),
}

struct Opening<'a> {
    context: &'a Arc<Context>,
    task: &'a Task,
    start: Start,
    tip: String,
    /// The task's own branches, under its new key and its old.
    branches: Vec<Ref>,
}

pub fn open(x: &dyn Executor, context: &Arc<Context>, task: &Task, start: Start) -> Result<Opened> {
    context.run()?;
    let lock = Lock::take(x, &bounds::task_lock(context, &task.key), Mode::Transient)?;
    let held = context.pool.find(x, &context.common, &task.key)?;
    let mut held = held.and_then(|slot| Lease::of(context, slot));

    let settled = Lock::take(x, &context.branch_file("settled"), Mode::Shared)?;
    let mut opening = Opening { context, task, start, tip: String::new(), branches: Vec::new() };
    opening.read_branches(x)?;
    let tip = opening.branches.iter().find(|branch| branch.name == context.branch_ref());
    opening.tip =
        tip.ok_or_else(|| Error::BranchGone(context.settings.branch.clone()))?.commit.clone();
    let record = opening.last_landing(x, held.as_ref())?;
    drop(settled);

    if let Some(record) = record {
        free_landed(x, context, held.take(), &record)?;
        if record.completions >= task.completions {
            return Ok(Opened::Landed(record.landing));
        }
        opening.read_branches(x)?;
    }
    if let Some(landing) = landed::find_old(x, context, task, &opening.tip)? {
        upgrade::free_landed(x, context, task, opening.branch(&task.old_key), &landing)?;
        return Ok(Opened::Landed(landing));
    }
    if held.is_none() && upgrade::has_leftovers(context, task, opening.branch(&task.old_key)) {
        let template = opening.holding()?;
        held = upgrade::adopt(x, context, task, template, &opening.tip)?;
        opening.read_branches(x)?;
    }
    let mut resumed = None;
    if let Some(lease) = held {
        resumed = opening.resume(x, lease)?;
        opening.read_branches(x)?;
    }
    let was_reset = resumed.is_none();
    let (lease, has_work) = match resumed {
        Some(resumed) => resumed,
        None => opening.begin(x)?,
    };
    let contents = Contents {
        place: furnish::place(context, &lease.slot),
        has_work,
        conflicts: lease.holding.conflicts.clone(),
        set_aside: opening.set_aside()?,
    };
    Ok(Opened::Workspace(Workspace::new(lease, lock, was_reset), contents))
}

/// Frees what a task holds whose result has landed. Returns where anything else of it is kept.
pub fn free_landed(
    x: &dyn Executor,
    context: &Context,
    held: Option<Lease>,
    record: &landed::Record,
) -> Result<Vec<Kept>> {
    let Some(mut lease) = held else {
        let branch = context.refs.find(x, &work_branch::reference(&record.key))?;
        if let Some(branch) = branch.filter(|branch| branch.commit == record.result) {
            work_branch::delete_if_free(x, context, &branch)?;
        }
        return Ok(Vec::new());
    };
    if !lease.is_intact(x)? {
        return Ok(close::keep_directory(x, &mut lease)?.into_iter().collect());
    }
    let staged = stage::stage(x, &mut lease, None)?;
    let closed = if lease.holding.has_published(&record.result) {
        close::landed(x, &mut lease, &staged)?
    } else {
        close::set_aside(x, &mut lease, &staged)?
    };
    Ok(closed.kept)
}

impl Opening<'_> {
    fn read_branches(&mut self, x: &dyn Executor) -> Result<()> {
        let mut patterns = vec![self.context.branch_ref()];
        for key in [&self.task.key, &self.task.old_key].into_iter().filter(|key| !key.is_empty()) {
            patterns.extend([work_branch::reference(key), work_branch::aside_pattern(key)]);
        }
        let patterns: Vec<&str> = patterns.iter().map(String::as_str).collect();
        self.branches = self.context.refs.list(x, &patterns)?;
        Ok(())
    }

    /// It matters if the daemon does not know of it, or if the task has been reopened and still
    /// has the result that landed.
    fn last_landing(
        &self,
        x: &dyn Executor,
        held: Option<&Lease>,
    ) -> Result<Option<landed::Record>> {
        let Some(record) = landed::read(self.context, &self.task.key)? else { return Ok(None) };
        let is_left_over = held.is_some_and(|lease| lease.holding.has_published(&record.result))
            || self.branch(&record.key).is_some_and(|branch| branch.commit == record.result);
        if record.completions < self.task.completions && !is_left_over {
            return Ok(None);
        }
        landed::confirm(x, self.context, record, &self.tip)
    }

    fn branch(&self, key: &str) -> Option<&Ref> {
        let name = work_branch::reference(key);
        self.branches.iter().find(|branch| branch.name == name)
    }

    /// It is read from the disk, so that a try which follows a failed one names the same.
    fn set_aside(&self) -> Result<Vec<Kept>> {
        let mut kept = Vec::new();
        for key in [&self.task.old_key, &self.task.key].into_iter().filter(|key| !key.is_empty()) {
            let prefix = format!("{}-attempt-", work_branch::name(key));
            let branches =
                self.branches.iter().map(Ref::branch).filter(|name| name.starts_with(&prefix));
            kept.extend(branches.map(|name| Kept::Branch(name.into())));
            kept.extend(self.context.pool.kept_of(key)?.into_iter().map(Kept::Path));
            if self.task.key == self.task.old_key {
                break;
            }
        }
        Ok(kept)
    }

    /// That of an attempt which starts at the tip with no work.
    fn holding(&self) -> Result<Holding> {
        let mut holding =
            Holding { base: self.tip.clone(), start: self.tip.clone(), ..Holding::default() };
        self.assign(&mut holding)?;
        Ok(holding)
    }

    fn assign(&self, holding: &mut Holding) -> Result<()> {
        let context = self.context;
        holding.key = self.task.key.clone();
        holding.id = self.task.id.clone();
        holding.attempt = self.task.attempt;
        holding.branch = context.settings.branch.clone();
        holding.base_name = context.run()?.base_name.clone();
        let plan =
            self.task.plan.as_ref().and_then(|plan| context::path_within(&context.top, plan));
        holding.furnishings.plans.extend(plan);
        Ok(())
    }

    /// Goes on in the directory that the task holds. `None` if that has been given up instead.
    fn resume(&self, x: &dyn Executor, mut lease: Lease) -> Result<Option<(Lease, bool)>> {
        upgrade::finish_adoption(&mut lease)?;
        if !lease.is_intact(x)? {
            close::keep_directory(x, &mut lease)?;
            return Ok(None);
        }
        let staged = stage::stage(x, &mut lease, None)?;
        let holding = &lease.holding;
        let has_work = !staged.changes.is_empty() || staged.is_blocked(&lease);
        let is_unchanged =
            holding.published.as_ref().is_some_and(|published| published.digest == staged.digest);
        if let Some(branch) = self.branch(&self.task.key)
            && !holding.knows(&branch.commit)
            && !staged.is_blocked(&lease)
            && (is_unchanged || !has_work)
        {
            // The user, or a runner with another home, has taken the work further on its branch.
            close::vacate(x, &mut lease, &staged, Vec::new())?;
            return Ok(None);
        }
        let goes_on = match self.start {
            Start::Afresh => false,
            Start::Continue => {
                !has_work
                    || resume::fits(x, self.context, &holding.base_name, &holding.base, &self.tip)?
            }
            Start::AsItIs => true,
        };
        if !goes_on {
            close::set_aside(x, &mut lease, &staged)?;
            return Ok(None);
        }
        if self.start == Start::AsItIs {
            lease.begin(self.task.attempt);
            lease.holding.conflicts = staged.unresolved;
            lease.holding.phase = Phase::Working;
            lease.save()?;
            return Ok(Some((lease, has_work)));
        }
        resume::continue_in_place(x, &mut lease, &staged, &self.tip)?;
        lease.begin(self.task.attempt);
        self.assign(&mut lease.holding)?;
        lease.save()?;
        lease.fill(x)?;
        let has_work = has_work || !lease.holding.carried.is_empty();
        Ok(Some((lease, has_work)))
    }

    /// Fills a directory from the pool, with the work of the task's branch if there is any to take up.
    fn begin(&mut self, x: &dyn Executor) -> Result<(Lease, bool)> {
        let work = self.work_to_take_up(x)?;
        let mut lease = Lease::new(self.context, self.holding()?)?;
        if let Some(Work { commit, tree, base: Some(base), note }) = &work {
            let holding = &mut lease.holding;
            holding.published = Some(Published { commit: commit.clone(), ..Published::default() });
            holding.conflicts = note.conflicts.clone();
            holding.base = base.clone();
            holding.start = tree.clone();
            if self.start == Start::Continue {
                resume::rebase(x, &mut lease, commit, tree, &self.tip)?;
            }
        }
        // Until it is saved the directory is idle, and whoever takes it next resets it.
        lease.fill(x)?;
        Ok((lease, work.is_some()))
    }

    /// Sets the branch aside if its work is not to be taken up.
    fn work_to_take_up(&mut self, x: &dyn Executor) -> Result<Option<Work>> {
        let context = self.context;
        let Some(branch) = self.branch(&self.task.key) else { return Ok(None) };
        let work =
            Work::read(x, context, &branch.commit, &self.tip, self.task.attempt.saturating_sub(1))?;
        let goes_on = match (self.start, &work.base) {
            (Start::Afresh, _) | (_, None) => false,
            (Start::Continue, Some(base)) => {
                resume::fits(x, context, &work.note.base_name, base, &self.tip)?
            }
            (Start::AsItIs, Some(_)) => true,
        };
        if goes_on {
            return Ok(Some(work));
        }
        work_branch::keep_aside(x, context, &self.task.key, work.note.attempt, &branch.commit)?;
        work_branch::delete(x, context, branch)?;
        self.read_branches(x)?;
        Ok(None)
    }
}
