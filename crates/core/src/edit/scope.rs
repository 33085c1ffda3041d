//! What a transaction may do for a caller that has a scope.
//!
//! Tasks and settings are judged by the outcome, so no method or sequence of edits gets round a
//! limit. Only what leaves no sure trace there is judged by the request.

use foldhash::HashSet;

use super::Transaction;
use super::guard::Guard;
use crate::list::Key;
use crate::model::{Settings, Spec, State, Status, Task};
use crate::protocol::{
    Abandon, Clear, Complete, Edit, Fail, Hold, Propose, Release, Remove, Reopen, Replace, Scope,
    SendBack, Transition, Update,
};
use crate::scope::{HUMAN, not_allowed};
use crate::{Error, ErrorKind, Permission, Result, Text};

impl Transaction<'_> {
    /// Returns the guard that the outcome must pass, if the edit needs one.
    pub(super) fn admit_to_scope(&self, edit: &Edit) -> Result<Option<Guard>> {
        let Some(scope) = self.scope else { return Ok(None) };
        let edits = match edit {
            Edit::Batch(batch) if batch.dry_run => return Ok(None),
            Edit::Batch(batch) => &batch.edits[..],
            edit => std::slice::from_ref(edit),
        };
        for edit in edits {
            self.admit_edit(scope, edit)?;
        }
        if scope.approve { Ok(None) } else { Guard::before(self.list, edits, vec![HUMAN.into()]) }
    }

    fn admit_edit(&self, scope: &Scope, edit: &Edit) -> Result<()> {
        if has_force(edit) && !scope.force {
            return Err(not_allowed(Permission::Force, "use force"));
        }
        if writes_details(edit) {
            return Err(not_allowed(Permission::Unscoped, "write an attempt's record"));
        }
        match edit {
            Edit::Decide(_) | Edit::Revise(_) => scope.check_approve("approve or reject a task"),
            // Of its own task, that would forgive the failures and pass for an answer.
            Edit::Reopen(_) => scope.check_unassigned("reopen a task"),
            Edit::Replace(_) | Edit::Clear(_) => scope.check_unassigned("replace the plan"),
            Edit::SendMessage(_) | Edit::CancelMessages(_) => {
                Err(not_allowed(Permission::Unscoped, "send or cancel a message"))
            }
            Edit::AckMessages(ack) => {
                let messages = ack.ids.iter().filter_map(|id| self.list.messages.get(id));
                for task in messages.filter_map(|message| self.list.task(message.task.as_ref()?)) {
                    if !acts_for(scope, &task.state) {
                        scope.check_unassigned(&format!("take a message for {}", task.spec.id))?;
                    }
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    pub(super) fn check_outcome_in_scope(&self) -> Result<()> {
        let Some(scope) = self.scope.filter(|_| !self.is_dry_run) else { return Ok(()) };
        if self.sent_back.iter().any(|&review| !self.is_own(scope, review)) {
            scope.check_unassigned("send back work that you do not review")?;
        }
        for (&key, before) in &self.tasks_before {
            let now = self.list.get(key);
            match (before, now) {
                (None, Some(added)) => check_added(scope, added)?,
                (Some(before), now) if now != Some(before) => {
                    if scope.runs.is_some() {
                        self.check_assigned_change(scope, key, before)?;
                    }
                    if let Some(now) = now {
                        self.check_change(scope, before, now)?;
                    }
                }
                _ => {}
            }
        }
        check_settings(scope, &self.settings_before, self.list.settings())
    }

    /// What holds in every scope.
    fn check_change(&self, scope: &Scope, before: &Task, now: &Task) -> Result<()> {
        let id = &now.spec.id;
        // With no revision yet, it is another task under the id of one that was removed.
        if now.state.revision == 0 {
            return check_added(scope, now);
        }
        let is_own_hold =
            before.state.agent.is_some() && before.state.agent.as_ref() == self.scoped_agent();
        match (before.state.status, now.state.status) {
            (Status::OnHold, Status::Pending | Status::AwaitingApproval) if !is_own_hold => {
                scope.check_approve(&format!("reopen {id}, which waits for a person"))
            }
            (Status::Pending, Status::InProgress) if now.spec.role.as_deref() == Some(HUMAN) => {
                scope.check_approve("take a task that is for a person")
            }
            (Status::Pending | Status::OnHold, Status::Completed)
                if !now.spec.group && !self.record.forced =>
            {
                let message = format!("{id} is not claimed");
                Err(Error::new(ErrorKind::RunRequired, message, "Claim it, and then complete it."))
            }
            _ => Ok(()),
        }
    }

    /// What holds for a caller that was started for some runs.
    fn check_assigned_change(&self, scope: &Scope, key: Key, before: &Task) -> Result<()> {
        let id = &before.spec.id;
        let now = self.list.get(key);
        if self.is_own(scope, key) {
            if now.is_some_and(|now| !keeps_its_place(before, now)) {
                return scope.check_unassigned(&format!("change the place or the limits of {id}"));
            }
            // Its run is over, so what becomes of the task is for others to say.
            if before.state.runs.is_none() && now.is_none_or(|now| now.state != before.state) {
                return scope.check_unassigned(&format!("change {id} once its attempt is over"));
            }
            return Ok(());
        }
        match now {
            Some(now) if self.is_consequence(before, now) => Ok(()),
            _ => scope.check_unassigned(&format!("change {id}")),
        }
    }

    /// A run that the transaction starts counts too, as a subagent announces its own.
    fn is_own(&self, scope: &Scope, key: Key) -> bool {
        let mut versions = self.original(key).into_iter().chain(self.list.get(key));
        versions.any(|task| acts_for(scope, &task.state))
    }

    /// Whether another task has changed only as it must when the caller reports or adds a task.
    fn is_consequence(&self, before: &Task, now: &Task) -> bool {
        if before.spec != now.spec && !self.has_only_gained_reviews(&before.spec, &now.spec) {
            return false;
        }
        match (before.state.status, now.state.status) {
            _ if before.state == now.state => true,
            // A group reopens when it gains a subtask, and work when its review sends it back.
            (Status::Completed, Status::Pending | Status::AwaitingApproval) => {
                now.spec.group || !self.sent_back.is_empty()
            }
            // Whatever the caller adds is unfinished, so only its own task can have done this.
            (Status::Pending, Status::Completed) => now.spec.group,
            _ => false,
        }
    }

    fn has_only_gained_reviews(&self, before: &Spec, now: &Spec) -> bool {
        let Some(gained) = now.depends_on.strip_prefix(&before.depends_on[..]) else {
            return false;
        };
        let is_review = |id: &Text| self.list.task(id).is_some_and(|t| t.spec.reviews.is_some());
        gained.iter().all(is_review)
            && *before == Spec { depends_on: before.depends_on.clone(), ..now.clone() }
    }
}

/// Whether one of the scope's runs belongs to the attempt in progress, or completed the task.
fn acts_for(scope: &Scope, state: &State) -> bool {
    scope.runs.iter().flatten().any(|run| match &state.runs {
        Some(runs) => runs.find(run).is_some() || runs.ended.contains(run),
        None => state.completed_by.as_ref() == Some(run),
    })
}

fn check_added(scope: &Scope, task: &Task) -> Result<()> {
    if task.state.approved {
        scope.check_approve("add a task as approved")?;
    }
    // It could complete a group, and would pass for work that was checked.
    if task.state.status.frees_dependents() {
        scope.check_unassigned("add a task that is finished already")?;
    }
    Ok(())
}

/// A worker may reword its task, and make it wait for or reserve more. Less could free another.
fn keeps_its_place(before: &Task, now: &Task) -> bool {
    let old = &*before.spec;
    let new = &*now.spec;
    before.state.position == now.state.position
        && old.phase == new.phase
        && old.parent == new.parent
        && old.group == new.group
        && old.reviews == new.reviews
        && old.role == new.role
        && old.needs_approval == new.needs_approval
        && old.allowed_tools == new.allowed_tools
        && old.source == new.source
        && old.imported == new.imported
        && has_all(&new.depends_on, &old.depends_on)
        && has_all(&new.paths, &old.paths)
        && has_all(&new.resources, &old.resources)
}

fn has_all(entries: &[Text], wanted: &[Text]) -> bool {
    if entries.starts_with(wanted) {
        return true;
    }
    let entries: HashSet<&Text> = entries.iter().collect();
    wanted.iter().all(|entry| entries.contains(entry))
}

fn check_settings(scope: &Scope, before: &Settings, now: &Settings) -> Result<()> {
    const WHAT: &str = "change the list's settings";
    if std::ptr::eq(before, now) {
        return Ok(());
    }
    let plan_aside =
        Settings { goal: before.goal.clone(), phases: before.phases.clone(), ..now.clone() };
    // A task that names a new phase adds it, with no order.
    let added_phases = now.phases.strip_prefix(&before.phases[..]);
    let keeps_plan = now.goal == before.goal
        && added_phases.is_some_and(|added| added.iter().all(|phase| phase.after.is_empty()));
    if !keeps_plan || plan_aside != *before {
        scope.check_unassigned(WHAT)?;
    }
    if plan_aside != *before {
        scope.check_approve(WHAT)?;
    }
    Ok(())
}

fn has_force(edit: &Edit) -> bool {
    match edit {
        Edit::Update(Update { force, .. })
        | Edit::Complete(Complete { force, .. })
        | Edit::Abandon(Abandon { force, .. })
        | Edit::Remove(Remove { force, .. })
        | Edit::Replace(Replace { force, .. })
        | Edit::Clear(Clear { force, .. }) => *force,
        edit => transition(edit).is_some_and(|transition| transition.force),
    }
}

fn writes_details(edit: &Edit) -> bool {
    match edit {
        Edit::Record(_) | Edit::Propose(_) => true,
        Edit::Complete(complete) => complete.details.is_some(),
        edit => transition(edit).is_some_and(|transition| transition.details.is_some()),
    }
}

fn transition(edit: &Edit) -> Option<&Transition> {
    match edit {
        Edit::Fail(Fail(transition))
        | Edit::Release(Release(transition))
        | Edit::Hold(Hold(transition))
        | Edit::Propose(Propose(transition))
        | Edit::Reopen(Reopen(transition))
        | Edit::SendBack(SendBack(transition)) => Some(transition),
        _ => None,
    }
}
