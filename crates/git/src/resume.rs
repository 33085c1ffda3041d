//! Brings a task's earlier work up to the tip.

use std::path::PathBuf;

use crate::context::Context;
use crate::data::{Conflict, ConflictKind};
use crate::error::Result;
use crate::executor::Executor;
use crate::holding::{Carried, Phase};
use crate::lease::Lease;
use crate::merge::{Merger, Sides};
use crate::stage::Staged;
use crate::work_branch::Note;
use crate::{files, left_out, objects, publish, side_work};

/// How 0.4.0 ended a conflict.
const OLD_MARKER: &str = "-G^>{7} [0-9a-f]{40}";

/// What is on a task's branch.
pub struct Work {
    pub commit: String,
    pub tree: String,
    /// `None` if it shares no history with the integration branch.
    pub base: Option<String>,
    pub note: Note,
}

impl Work {
    pub fn read(
        x: &dyn Executor,
        context: &Context,
        commit: &str,
        tip: &str,
        attempt: u32,
    ) -> Result<Self> {
        let git = &context.git;
        let found = objects::read_commit(x, git, commit)?;
        if let (Some(note), [base]) = (Note::parse(&found.message), &found.parents[..]) {
            return Ok(Self { commit: found.id, tree: found.tree, base: Some(base.clone()), note });
        }
        // It is the user's or 0.4.0's, and may have been cut before the branch was restarted.
        let previous = objects::find_commit(x, git, &context.own_ref("previous"))?;
        let others: Vec<&str> = [commit, tip].into_iter().chain(previous.as_deref()).collect();
        let base = objects::merge_base(x, git, &others)?;
        let base_name = context.run()?.base_name.clone();
        let mut note = Note { attempt, base_name, conflicts: Vec::new() };
        if let Some(base) = &base {
            let options = ["-r", "-z", "--name-only", "--text", OLD_MARKER, base, commit];
            for path in git.command("diff-tree").args(options).paths(x)? {
                note.conflicts.push(Conflict {
                    path,
                    kind: ConflictKind::Marked,
                    theirs: base.clone(),
                });
            }
        }
        Ok(Self { commit: found.id, tree: found.tree, base, note })
    }
}

/// Work that was begun on another base may make no sense on this one.
pub fn fits(
    x: &dyn Executor,
    context: &Context,
    base_name: &Option<String>,
    base: &str,
    tip: &str,
) -> Result<bool> {
    let is_same = base_name.is_some() && *base_name == context.run()?.base_name;
    Ok(is_same || objects::is_ancestor(x, &context.git, base, tip)?)
}

/// Makes the tip the holding's base, and the work on it its start. It is neither saved nor checked out.
pub fn rebase(
    x: &dyn Executor,
    lease: &mut Lease,
    commit: &str,
    tree: &str,
    tip: &str,
) -> Result<()> {
    let mut start = tree.to_owned();
    if lease.holding.base != tip {
        let sides = Sides { base: &lease.holding.base, ours: commit, our_tree: tree, theirs: tip };
        let merged = Merger::new(&lease.context, &lease.objects()).merge(x, &sides)?;
        let conflicts = &mut lease.holding.conflicts;
        for (path, kind) in merged.conflicts {
            // A file may still have the markers of one conflict when it loses another.
            conflicts.retain(|old| {
                old.path != path || (old.kind == ConflictKind::Marked && kind != old.kind)
            });
            conflicts.push(Conflict { path, kind, theirs: tip.into() });
        }
        start = merged.tree;
        let old = [tip, &format!("{tip}^{{tree}}")];
        objects::verify_and_sync(x, &lease.git(), &lease.objects(), &start, &old)?;
    }
    lease.holding.base = tip.into();
    lease.holding.start = start;
    Ok(())
}

/// Readies a directory in which a child has worked for the next. Ignored results stay where they are.
pub fn continue_in_place(
    x: &dyn Executor,
    lease: &mut Lease,
    staged: &Staged,
    tip: &str,
) -> Result<()> {
    let commit = if staged.changes.is_empty() {
        None
    } else if staged.is_blocked(lease) {
        lease.secure(x, &staged.tree)?;
        Some(publish::commit(x, lease, staged)?)
    } else {
        Some(publish::publish(x, lease, staged)?)
    };
    if !staged.side_work.to_carry.is_empty() {
        lease.pin(x)?;
    } else if staged.side_work.is_worth_keeping {
        keep_side_work(x, lease, staged)?;
    }
    lease.holding.conflicts = staged.unresolved.clone();
    match commit {
        Some(commit) => rebase(x, lease, &commit, &staged.tree, tip)?,
        None => {
            lease.holding.base = tip.into();
            lease.holding.start = tip.into();
        }
    }
    let survey = &staged.survey;
    let mut left_out = survey.left_out.clone();
    if !left_out.is_empty() {
        let incoming = objects::diff(x, &lease.git(), &staged.tree, &lease.holding.start)?;
        let is_in_the_way = |path: &PathBuf| {
            incoming
                .iter()
                .any(|change| change.path.starts_with(path) || path.starts_with(&change.path))
        };
        let displaced: Vec<_> =
            left_out.extract_if(.., |left_out| is_in_the_way(&left_out.path)).collect();
        let kept = lease.kept_directory();
        left_out::keep(&lease.context, &lease.top(), &displaced, &kept)?;
    }
    // The set-up runs again, and may not expect to find its own files.
    for fixture in &survey.fixtures {
        files::remove(&lease.top().join(fixture))?;
    }
    // The checkout removes only files that the index has.
    files::rename(&staged.index, &lease.slot.index())?;
    let holding = &mut lease.holding;
    holding.carried = Carried {
        left_out: left_out.into_iter().map(|left_out| (left_out.path, left_out.since)).collect(),
        repositories: survey.repositories.clone(),
        submodules: survey.submodule_work.clone(),
        side_work: staged.side_work.to_carry.clone(),
    };
    holding.last_tree = None;
    holding.phase = Phase::Updating;
    Ok(())
}

/// A submodule with work in it may have its git directory in the child's, which is then only copied.
fn keep_side_work(x: &dyn Executor, lease: &mut Lease, staged: &Staged) -> Result<()> {
    if staged.survey.submodule_work.is_empty() {
        return side_work::keep(x, lease);
    }
    let directory = lease.top().join(".git");
    side_work::detach(x, lease, &directory)?;
    files::copy_tree(&directory, &lease.kept_directory().join(".git"))
}
