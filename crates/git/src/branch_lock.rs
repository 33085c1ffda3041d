//! Stacks results on the integration branch, and moves it.

use std::collections::HashMap;
use std::sync::Arc;

use crate::context::Context;
use crate::data::{Entry, Landing, Stack, Stacked};
use crate::error::{Error, Result};
use crate::executor::Executor;
use crate::landed::{self, Record};
use crate::lock::{Lock, Mode};
use crate::merge::{Merger, Sides};
use crate::objects::{self, Commit};
use crate::refs::Update;
use crate::trailer;

/// One runner at a time has it for a branch, from stacking through to landing.
pub struct BranchLock {
    context: Arc<Context>,
    /// What to record of each commit that this lock has stacked, should it land.
    stacked: HashMap<String, Record>,
    advance: Option<Advance>,
    _lock: Lock,
}

/// A move of the branch that may yet be taken back.
struct Advance {
    from: String,
    to: String,
    keys: Vec<String>,
    /// Keeps every `open` waiting.
    unsettled: Lock,
}

impl BranchLock {
    pub(crate) fn take(x: &dyn Executor, context: &Arc<Context>) -> Result<Self> {
        let lock = Lock::take(x, &context.branch_file("lock"), Mode::Exclusive)?;
        Ok(Self { context: context.clone(), stacked: HashMap::new(), advance: None, _lock: lock })
    }

    /// Makes one commit for each entry, on the tip and in order. The branch does not move.
    ///
    /// An entry that has landed already is answered with that landing, and adds no commit.
    pub fn stack(&mut self, x: &dyn Executor, entries: &[Entry]) -> Result<Stack> {
        let context = self.context.clone();
        let tip = context.find_branch(x)?.commit;
        let mut stack = Stack { head: tip.clone(), tip, entries: Vec::new() };
        if entries.is_empty() {
            return Ok(stack);
        }
        let mut wanted = vec!["--no-walk", &stack.tip];
        wanted.extend(entries.iter().map(|entry| entry.result.as_str()));
        let commits = objects::log(x, &context.git, &wanted)?;
        let commit = |id: &str| {
            commits.iter().find(|commit| commit.id == id).ok_or(Error::OutOfOrder("stack"))
        };
        let mut head = commit(&stack.tip)?.clone();
        let mut merger = Merger::new(&context, &context.objects());
        for entry in entries {
            let stacked = match landed::find(x, &context, &entry.task, &stack.tip)? {
                Some(record) => Stacked::Commit(record.landing),
                None => self.push(x, &mut merger, &mut head, entry, commit(&entry.result)?)?,
            };
            stack.entries.push(stacked);
        }
        stack.head = head.id;
        if stack.head != stack.tip {
            // A check takes long enough for a `git gc` to come by.
            context
                .refs
                .update(x, &[Update::Set { name: &context.own_ref("stack"), new: &stack.head }])?;
        }
        Ok(stack)
    }

    /// Applies what `result` changes from its parent, so that nothing of an older base comes along.
    fn push(
        &mut self,
        x: &dyn Executor,
        merger: &mut Merger,
        head: &mut Commit,
        entry: &Entry,
        result: &Commit,
    ) -> Result<Stacked> {
        let git = &self.context.git;
        let base = result.parents.first().ok_or(Error::OutOfOrder("stack"))?;
        let mut tree = result.tree.clone();
        if *base != head.id {
            let sides = Sides { base, ours: &head.id, our_tree: &head.tree, theirs: &result.id };
            let merged = merger.merge(x, &sides)?;
            if !merged.conflicts.is_empty() {
                return Ok(Stacked::Conflict(
                    merged.conflicts.into_iter().map(|(path, _)| path).collect(),
                ));
            }
            tree = merged.tree;
        }
        if tree == head.tree {
            return Ok(Stacked::NoChange);
        }
        let task = &entry.task;
        let changes = objects::diff(x, git, &head.tree, &tree)?;
        let message = trailer::sign(&entry.message, &task.key, task.attempt);
        let id = objects::commit(x, git, &tree, &[&head.id], &message)?;
        let files = changes.into_iter().map(|change| change.path).collect();
        let landing = Landing { commit: id.clone(), files, note: entry.note.clone() };
        let record = Record {
            key: task.key.clone(),
            attempt: task.attempt,
            completions: task.completions,
            result: entry.result.clone(),
            landing: landing.clone(),
        };
        self.stacked.insert(id.clone(), record);
        *head = Commit { parents: vec![head.id.clone()], id, tree, message };
        Ok(Stacked::Commit(landing))
    }

    /// Moves the branch from `stack.tip` to `stack.head`, durably.
    ///
    /// Those two may be any part of a stack that this lock has made. `stack.entries` is not read.
    pub fn advance(&mut self, x: &dyn Executor, stack: &Stack) -> Result<()> {
        let context = self.context.clone();
        let moved = || Error::BranchMoved(context.settings.branch.clone());
        let branch = context.find_branch(x)?;
        if branch.commit != stack.tip
            && !objects::is_ancestor(x, &context.git, &stack.head, &branch.commit)?
        {
            return Err(moved());
        }
        if stack.head == stack.tip {
            return Ok(());
        }
        let range = format!("{}..{}", stack.tip, stack.head);
        let commits = context.git.command("rev-list").args([&range, "--"]).text(x)?;
        let records: Option<Vec<Record>> =
            commits.lines().map(|commit| self.stacked.get(commit).cloned()).collect();
        let records = records.ok_or_else(moved)?;
        let is_due = branch.commit == stack.tip;
        if is_due {
            context.check_not_in_use(&branch)?;
            objects::verify_and_sync(
                x,
                &context.git,
                &context.objects(),
                &stack.head,
                &[&stack.tip],
            )?;
            for record in &records {
                landed::write(&context, record)?;
            }
        }
        let unsettled = match self.advance.take() {
            Some(earlier) => earlier.unsettled,
            None => Lock::take(x, &context.branch_file("settled"), Mode::Exclusive)?,
        };
        let keys = records.into_iter().map(|record| record.key).collect();
        self.advance =
            Some(Advance { from: stack.tip.clone(), to: stack.head.clone(), keys, unsettled });
        let last = Update::Set { name: &context.own_ref("tip"), new: &stack.head };
        if is_due {
            let update = Update::Move { name: &branch.name, new: &stack.head, old: &stack.tip };
            context.refs.update(x, &[update, last])?;
        } else {
            context.refs.update(x, &[last])?;
        }
        context.refs.sync(&branch.name)?;
        // About once in 256 landings is often enough for a run that never ends.
        if stack.head.starts_with("00") {
            landed::prune(&context)?;
        }
        Ok(())
    }

    /// Takes back the last advance, whether or not it succeeded.
    pub fn retract(&mut self, x: &dyn Executor) -> Result<()> {
        let context = &self.context;
        let Some(advance) = &self.advance else { return Ok(()) };
        let branch = context.find_branch(x)?;
        let last = Update::Set { name: &context.own_ref("tip"), new: &advance.from };
        if branch.commit == advance.to {
            context.check_not_in_use(&branch)?;
            let update = Update::Move { name: &branch.name, new: &advance.from, old: &advance.to };
            context.refs.update(x, &[update, last])?;
        } else if branch.commit == advance.from {
            context.refs.update(x, &[last])?;
        } else {
            return Err(Error::BranchMoved(context.settings.branch.clone()));
        }
        context.refs.sync(&branch.name)?;
        for key in &advance.keys {
            landed::remove(context, key)?;
        }
        self.advance = None;
        Ok(())
    }

    /// Says that the last advance will not be taken back. `open` goes on, and this lock is kept.
    pub fn confirm(&mut self) {
        self.advance = None;
    }
}
