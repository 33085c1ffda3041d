//! A task that needs approval is neither claimed nor completed until a person has given it.

use foldhash::HashSet;

use super::Transaction;
use super::records::End;
use crate::error::Problems;
use crate::list::{Key, Shelf};
use crate::model::{Cause, Ending, Spec, Status, Task};
use crate::protocol::{Decide, Revise, Transition};
use crate::{Error, Result};

impl Transaction<'_> {
    pub(super) fn decide(&mut self, decide: Decide) -> Result<()> {
        let key = self.target(&decide.task, None, decide.expected_revision)?;
        let reason = self.give_reason(decide.reason)?;
        let status = self.list.status(key);
        if status != Status::AwaitingApproval {
            return Err(Error::conflict(
                format!("{} is {status}, not awaiting approval", self.list.id(key)),
                "Someone may have decided already; `tasklane log` shows who.",
            ));
        }
        if decide.approve {
            self.approve(key);
        } else {
            self.close(key, Status::Rejected, reason.clone());
        }
        self.add_guidance(key, reason);
        self.subject = Some(key);
        Ok(())
    }

    fn approve(&mut self, key: Key) {
        let needs_approval = self.list[key].spec.needs_approval;
        self.change_state(key, |state| {
            state.enter(Status::Pending, None);
            state.approved = needs_approval;
            if std::mem::take(&mut state.proposed) {
                let attempts = &mut state.records_mut().attempts;
                if let Some(proposal) = attempts.iter_mut().rfind(|r| r.details.diff.is_some()) {
                    proposal.approved = true;
                }
            }
        });
    }

    /// Ends an attempt whose result may be used only if a person approves it.
    pub(super) fn propose(&mut self, mut propose: Transition) -> Result<()> {
        let (key, reason) = self.begin_transition(&propose)?;
        let given = Some(propose.details.take().unwrap_or_default());
        let mut details = self.details_of_call(key, propose.authority(), given, None)?;
        if details.diff.is_none() {
            let hint = "Give a digest of the result as `details.diff`.";
            return Err(Error::invalid("the proposal names no result", hint));
        }
        details.cause = Some(Cause::NeedsApproval);
        self.end_attempt(key, End { details, ..End::new(Ending::Released, reason.clone()) });
        self.change_state(key, |state| {
            state.enter(Status::AwaitingApproval, reason);
            state.proposed = true;
        });
        Ok(())
    }

    pub(super) fn reject_all(&mut self, revise: Revise) -> Result<()> {
        self.expect_list_revision(revise.expected_revision)?;
        let reason = self.give_reason(revise.reason)?;
        let waiting: Vec<Key> = self.list.shelf(Shelf::Status(Status::AwaitingApproval)).collect();
        for key in waiting {
            self.close(key, Status::Rejected, reason.clone());
            self.report(key);
        }
        Ok(())
    }

    /// Replaces what people wrote of a task, and asks for approval again if that calls for it.
    pub(super) fn rewrite(&mut self, key: Key, mut spec: Spec) -> Result<()> {
        spec.tidy()?;
        let old = self.list[key].spec.clone();
        if spec == *old {
            return Ok(());
        }
        if spec.summary != old.summary || spec.notes != old.notes {
            self.store_implied_record(key);
        }
        let mut state = self.list[key].state.clone();
        let asks_again =
            spec.needs_approval && (!old.needs_approval || spec.asks_for_other_work(&old));
        let is_stopped = |running: &Key| {
            *running == key || asks_again && self.list.lineage(*running).any(|above| above == key)
        };
        if let Some(running) = self
            .list
            .in_progress()
            .take_while(|_| asks_again || spec.group && !old.group)
            .find(is_stopped)
        {
            let edit =
                if asks_again { "this edit needs approval" } else { "a group is never worked on" };
            return Err(Error::conflict(
                format!("{} is in progress, and {edit}", self.list.id(running)),
                "Release or hold the task first.",
            ));
        }
        if asks_again || spec.needs_approval != old.needs_approval {
            let state = std::sync::Arc::make_mut(&mut state);
            state.approved = false;
            if matches!(state.status, Status::Pending | Status::AwaitingApproval) {
                let awaits = asks_again || state.proposed;
                state.status = if awaits { Status::AwaitingApproval } else { Status::Pending };
            }
        }
        self.put(key, Some(Task { spec: spec.into(), state }));
        Ok(())
    }

    /// Looks at the outcome, not the method, so that no sequence of edits gets round an approval.
    pub(super) fn check_approvals_kept(&mut self, problems: &mut Problems) {
        let mut lifted = Vec::new();
        for (&key, before) in &self.tasks_before {
            let (Some(before), Some(now)) = (before, self.list.get(key)) else { continue };
            // With no revision yet, it is another task under the id of one that was removed.
            if now.state.revision == 0 {
                continue;
            }
            let id = &now.spec.id;
            if before.spec.needs_approval && !now.spec.needs_approval {
                lifted.push(format!("{id} would no longer need approval"));
            }
            if before.spec.parent != now.spec.parent {
                let escaped = self.escaped_ancestor(key).map(|ancestor| self.list.id(ancestor));
                lifted.extend(
                    escaped.map(|other| format!("{id} would leave {other}, which is unapproved")),
                );
            }
        }
        if self.may_lift_approval {
            self.record.forced |= !lifted.is_empty();
            return;
        }
        for message in lifted {
            problems
                .add(Error::conflict(message, "A person can approve it, or insist with `force`."));
        }
    }

    /// An unapproved task that was above this one, and no longer is.
    fn escaped_ancestor(&self, key: Key) -> Option<Key> {
        let parent_before =
            |key: &Key| self.list.slot_of(self.original(*key)?.spec.parent.as_ref()?);
        let still_unapproved = |key: &Key| {
            self.original(*key).is_some_and(Task::is_unapproved)
                && self.list.get(*key).is_none_or(|now| !now.state.approved)
        };
        let above_before = std::iter::successors(parent_before(&key), parent_before);
        let mut unapproved = above_before.filter(still_unapproved).peekable();
        unapproved.peek()?;
        let above_now: HashSet<Key> = self.list.lineage(key).collect();
        unapproved.find(|ancestor| !above_now.contains(ancestor))
    }
}
