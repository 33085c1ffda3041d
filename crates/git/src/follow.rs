//! Makes the integration branch follow its base, as a run starts.

use crate::base::{Base, Head};
use crate::context::Context;
use crate::data::Unmerged;
use crate::error::{Error, Result};
use crate::executor::Executor;
use crate::lock::{Lock, Mode};
use crate::merge::{Merger, Sides};
use crate::merged::{self, State, Verdict};
use crate::refs::{self, Ref, Update};
use crate::remark::Remark;
use crate::{landed, objects};

pub struct Followed {
    pub tip: String,
    /// `None` if the branch is the user's own.
    pub base: Option<Base>,
    pub remarks: Vec<Remark>,
}

struct Follower<'a> {
    context: &'a Context,
    head: &'a Head,
    /// As it was last recorded.
    base: Base,
    remarks: Vec<Remark>,
}

/// `is_live` says that another runner is at work on the branch.
pub fn follow(x: &dyn Executor, context: &Context, head: &Head, is_live: bool) -> Result<Followed> {
    let name = context.settings.branch.clone();
    let record = Base::read(context)?;
    if is_live {
        return join(x, context, head, record);
    }
    let _landing = Lock::take(x, &context.branch_file("lock"), Mode::Exclusive)?;
    let branch = context.refs.find(x, &context.branch_ref())?;
    if let Some(branch) = &branch {
        context.check_not_in_use(branch)?;
    }
    let is_users = match &branch {
        Some(branch) if context.settings.is_branch_chosen => {
            record.is_none() || is_made_by_hand(x, context, branch)?
        }
        _ => false,
    };
    let base = record.unwrap_or(Base { branch: head.branch.clone(), commit: None });
    let mut follower = Follower { context, head, base, remarks: Vec::new() };
    follower.account_for_lost_tip(x, branch.as_ref())?;
    let tip = match branch {
        Some(branch) if is_users => {
            Base::remove(context)?;
            let range = format!("{}..{}", branch.commit, head.commit);
            let behind = context.git.command("rev-list").args(["--count", &range, "--"]).text(x)?;
            let remarks =
                vec![Remark::ExistingBranch { branch: name, behind: behind.parse().unwrap_or(0) }];
            return Ok(Followed { tip: branch.commit, base: None, remarks });
        }
        Some(branch) => follower.update(x, &branch)?,
        None => follower.create(x)?,
    };
    Ok(Followed { tip, base: Some(head.as_base()), remarks: follower.remarks })
}

/// What the user has yet to merge.
pub fn unmerged(x: &dyn Executor, context: &Context) -> Result<Option<Unmerged>> {
    let Some(branch) = context.refs.find(x, &context.branch_ref())? else { return Ok(None) };
    let head = Head::read(x, context)?;
    let base = Base::read(context)?.unwrap_or(Base { branch: head.branch.clone(), commit: None });
    let follower = Follower { context, head: &head, base, remarks: Vec::new() };
    let verdict = follower.judge(x, &branch.commit)?;
    if verdict.state >= State::Merged {
        return Ok(None);
    }
    let mut changes_plan = false;
    if let Some(plan) = &context.plan
        && let Some(fork) = objects::merge_base(x, &context.git, &[&branch.commit, &head.commit])?
    {
        let changes = objects::diff(x, &context.git, &fork, &branch.commit)?;
        changes_plan = changes.iter().any(|change| change.path == *plan);
    }
    Ok(Some(Unmerged { commits: verdict.left, changes_plan }))
}

/// Leaves the branch and its base as the first runner has them.
fn join(x: &dyn Executor, context: &Context, head: &Head, base: Option<Base>) -> Result<Followed> {
    let branch = context.settings.branch.clone();
    if let Some(base) = &base {
        let follower = Follower { context, head, base: base.clone(), remarks: Vec::new() };
        if !follower.is_on_base(x)? {
            let current = head.as_base().name();
            let is_detached = base.branch.is_none();
            return Err(Error::LiveOnOtherBase { branch, base: base.name(), current, is_detached });
        }
    }
    let _settled = Lock::take(x, &context.branch_file("settled"), Mode::Shared)?;
    let tip = context.find_branch(x)?.commit;
    Ok(Followed { tip, base, remarks: vec![Remark::Joined { branch }] })
}

/// The user may have made a branch of a name that was ours, or that 0.4.0 took for its own.
fn is_made_by_hand(x: &dyn Executor, context: &Context, branch: &Ref) -> Result<bool> {
    let options = ["--walk-reflogs", "--format=%gs", &branch.name, "--"];
    let log = context.git.command("log").args(options).text(x)?;
    Ok(log.lines().last().is_some_and(|first| first.starts_with("branch: Created")))
}

impl Follower<'_> {
    fn is_on_base(&self, x: &dyn Executor) -> Result<bool> {
        let context = self.context;
        if let Some(branch) = &self.base.branch {
            if self.head.branch.as_ref() == Some(branch) {
                return Ok(true);
            }
            if context.refs.find(x, &refs::of_branch(branch))?.is_some() {
                return Ok(false);
            }
        }
        // The base was detached, or has been renamed or deleted.
        match &self.base.commit {
            Some(commit) => objects::is_ancestor(x, &context.git, commit, &self.head.commit),
            None => Ok(true),
        }
    }

    /// The work may have been merged where the user is, or into the base that they have left.
    fn judge(&self, x: &dyn Executor, tip: &str) -> Result<Verdict> {
        let context = self.context;
        let cut = self.base.commit.as_deref();
        let other =
            match self.base.branch.as_ref().filter(|&base| Some(base) != self.head.branch.as_ref())
            {
                Some(base) => context.refs.find(x, &refs::of_branch(base))?,
                None => None,
            };
        let Some(other) = other else { return merged::judge(x, context, tip, cut, self.head) };
        let other = Head { branch: self.base.branch.clone(), commit: other.commit };
        let there = merged::judge(x, context, tip, cut, &other)?;
        // To detach `HEAD` at the branch is to look at it, and not to merge it.
        if there.state >= State::Merged || self.head.branch.is_none() {
            return Ok(there);
        }
        let here = merged::judge(x, context, tip, cut, self.head)?;
        Ok(if here.state > there.state { here } else { there })
    }

    /// The user may have deleted or reset the branch since the last landing, merged or not.
    fn account_for_lost_tip(&mut self, x: &dyn Executor, branch: Option<&Ref>) -> Result<()> {
        let context = self.context;
        let Some(last) = objects::find_commit(x, &context.git, &context.own_ref("tip"))? else {
            return Ok(());
        };
        if let Some(branch) = branch
            && objects::is_ancestor(x, &context.git, &last, &branch.commit)?
        {
            return Ok(());
        }
        let verdict = self.judge(x, &last)?;
        if verdict.state == State::Empty {
            return Ok(());
        }
        let previous = self.retire(x, &last, &verdict)?;
        if branch.is_none() {
            let branch = context.settings.branch.clone();
            let base = self.head.as_base().name();
            self.remarks.push(match verdict.state {
                State::Merged => Remark::Restarted { branch, base, previous },
                _ => Remark::RestartedAfterDeletion { branch, base, previous },
            });
        }
        Ok(())
    }

    /// Records what has been merged of an old tip, and returns the ref that keeps it findable.
    fn retire(&self, x: &dyn Executor, tip: &str, verdict: &Verdict) -> Result<String> {
        landed::note_merged(self.context, &verdict.taken)?;
        let name = self.context.own_ref("previous");
        self.context.refs.update_with_log(x, &[Update::Set { name: &name, new: tip }])?;
        Ok(name)
    }

    fn create(&self, x: &dyn Executor) -> Result<String> {
        let context = self.context;
        let new = &self.head.commit;
        // The old tip goes first, as it would be misjudged against the new record.
        context.refs.update(x, &[Update::Set { name: &context.own_ref("tip"), new }])?;
        // The record comes before the branch, which would otherwise pass for the user's.
        self.head.as_base().write(context)?;
        context.refs.update_with_log(x, &[Update::Create { name: &context.branch_ref(), new }])?;
        Ok(new.clone())
    }

    fn update(&mut self, x: &dyn Executor, branch: &Ref) -> Result<String> {
        let context = self.context;
        let name = context.settings.branch.clone();
        let base = self.head.as_base().name();
        let verdict = self.judge(x, &branch.commit)?;
        let tip = match verdict.state {
            State::Empty => {
                if !objects::is_ancestor(x, &context.git, &branch.commit, &self.head.commit)? {
                    self.retire(x, &branch.commit, &verdict)?;
                }
                self.head.commit.clone()
            }
            State::Merged => {
                let previous = self.retire(x, &branch.commit, &verdict)?;
                self.remarks.push(Remark::Restarted { branch: name, base, previous });
                self.head.commit.clone()
            }
            _ if !self.is_on_base(x)? => {
                let is_detached = self.base.branch.is_none();
                return Err(Error::OtherBase {
                    branch: name,
                    base: self.base.name(),
                    current: base,
                    is_detached,
                });
            }
            State::Partly => return Err(Error::PartlyMerged { branch: name, base }),
            State::Unmerged => {
                landed::note_merged(context, &verdict.taken)?;
                self.remarks.push(Remark::Unmerged { branch: name, commits: verdict.left });
                self.merge_base_in(x, &branch.commit)?
            }
        };
        let update = Update::Move { name: &branch.name, new: &tip, old: &branch.commit };
        context
            .refs
            .update(x, &[update, Update::Set { name: &context.own_ref("tip"), new: &tip }])?;
        if self.base != self.head.as_base() || Base::read(context)?.is_none() {
            context.refs.sync(&branch.name)?;
            self.head.as_base().write(context)?;
        }
        Ok(tip)
    }

    /// Returns a commit that has both the branch and all that is on the base now.
    fn merge_base_in(&mut self, x: &dyn Executor, tip: &str) -> Result<String> {
        let context = self.context;
        let git = &context.git;
        let head = &self.head.commit;
        let branch = context.settings.branch.clone();
        let base = self.head.as_base().name();
        if let Some(old) = &self.base.commit
            && !objects::is_ancestor(x, git, old, head)?
            && objects::is_ancestor(x, git, old, tip)?
        {
            // A merge would bring back what the user has taken out of the base.
            return Err(Error::BaseRewritten { branch, base, old: old.clone() });
        }
        let Some(fork) = objects::merge_base(x, git, &[tip, head])? else {
            return Err(Error::BaseConflicts { branch, base, paths: Vec::new() });
        };
        if fork == *head {
            return Ok(tip.into());
        }
        let our_tree = objects::tree_of(x, git, tip)?;
        let sides = Sides { base: &fork, ours: tip, our_tree: &our_tree, theirs: head };
        let merged = Merger::new(context, &context.objects()).merge(x, &sides)?;
        if !merged.conflicts.is_empty() {
            let paths = merged.conflicts.into_iter().map(|(path, _)| path).collect();
            return Err(Error::BaseConflicts { branch, base, paths });
        }
        let message = format!("Merge {base} into {branch}\n");
        let commit = objects::commit(x, git, &merged.tree, &[tip, head], &message)?;
        objects::verify_and_sync(x, git, &context.objects(), &commit, &[tip, head])?;
        self.remarks.push(Remark::MergedBase { branch, base });
        Ok(commit)
    }
}
