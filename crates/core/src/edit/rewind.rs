//! Bringing an earlier state into a new revision: fork, restore and undo. No run comes back.

use super::{Authority, Transaction};
use crate::error::Problems;
use crate::list::Key;
use crate::model::{Action, Change, Revision, Settings, State, Status, Task};
use crate::protocol::Restore;
use crate::{Error, List, Permission, Result, Text, Time};

/// A request, with the stored state that it needs.
pub enum Rewind {
    Restore {
        past: List,
        restore: Restore,
    },
    /// `before` has, at least, the records that `edit` replaced.
    Undo {
        before: List,
        edit: Revision,
    },
    /// Refused, unless it repeats an undo that has a key.
    NothingToUndo,
}

impl Transaction<'_> {
    pub fn rewind(&mut self, rewind: &Rewind) -> Result<()> {
        self.list.check_not_archived()?;
        if self.scope.is_some() {
            return Err(Error::denied(Permission::Unscoped, "only a person can undo or restore"));
        }
        match rewind {
            Rewind::Restore { past, restore } => self.restore(past, restore),
            Rewind::Undo { before, edit } => self.undo(before, edit),
            Rewind::NothingToUndo => Err(Error::not_found(
                "you have made no recent edit that is left to undo",
                "Edits are known by the `agent` that made them; `tasklane log` shows who did what.",
            )),
        }
    }

    fn restore(&mut self, past: &List, restore: &Restore) -> Result<()> {
        self.list.check_exists()?;
        self.expect_list_revision(restore.expected_revision)?;
        let authority = self.authority(restore.run.as_ref(), restore.force)?;
        self.may_lift_approval = restore.force;
        self.record.action = Action::Restored;
        self.record.reason = Some(format!("to revision {}", past.revision()).into());
        let added =
            self.list.tasks().map(|key| self.list.id(key)).filter(|id| past.key(id).is_none());
        let ids: Vec<Text> = past.tasks().map(|key| past.id(key)).chain(added).cloned().collect();
        self.revert(past, &ids, authority)?;
        // A pause is about the present, not part of the plan.
        let (&Settings { paused, shared, .. }, archived) = (&**self.list.settings(), false);
        self.set_settings(Settings { paused, shared, archived, ..Settings::clone(past.settings()) })
    }

    /// Reverts one revision, provided that nothing it changed has been built on since.
    fn undo(&mut self, before: &List, edit: &Revision) -> Result<()> {
        self.list.check_exists()?;
        let number = edit.revision;
        let refuse = |why: String| {
            let hint = "Make the change by hand, or go back altogether with `tasklane restore`.";
            Error::conflict(format!("revision {number} cannot be undone: {why}"), hint)
        };
        let mut problems = Problems::default();
        for change in &edit.changes {
            self.built_on(change, before, number)
                .into_iter()
                .for_each(|why| problems.add(refuse(why)));
        }
        problems.finish()?;

        let unhindered: Vec<Key> =
            self.list.in_progress().filter(|&key| !self.list.is_waiting(key)).collect();
        self.may_lift_approval = true;
        (self.record.action, self.record.undoes) = (Action::Undone, Some(number));
        self.record.reason = Some(format!("revision {number}").into());
        self.reply.undone = Some(number);
        let ids: Vec<Text> =
            edit.changes.iter().filter_map(|c| Some(c.task()?.0.clone())).collect();
        // A task that the edit did not move stays where it has got to since.
        let unmoved = edit.changes.iter().filter_map(Change::task).filter_map(|(id, state)| {
            let key = self.list.key(id).filter(|_| !was_moved(before, id, state))?;
            Some((key, self.list[key].state.position))
        });
        let unmoved: Vec<(Key, u64)> = unmoved.collect();
        self.revert(before, &ids, Authority { run: None, force: false })?;
        unmoved.into_iter().for_each(|(key, position)| self.set_position(key, position));
        ids.iter().for_each(|id| self.make_room_for(id));
        self.take_back_guidance(edit);
        if edit.changes.iter().any(|change| matches!(change, Change::Settings(_))) {
            self.set_settings(Settings::clone(before.settings()))?;
        }
        let mut problems = Problems::default();
        self.settle(&mut problems);
        for key in unhindered
            .into_iter()
            .filter(|&key| self.list.runs(key).is_some() && self.list.is_waiting(key))
        {
            problems
                .add(Error::conflict(format!("{} has been started since", self.list.id(key)), ""));
        }
        problems.finish().map_err(|error| refuse(error.message))
    }

    /// The reason for a decision goes with it. What other edits keep was said before them.
    fn take_back_guidance(&mut self, edit: &Revision) {
        if !matches!(edit.action, Action::Reopened | Action::Approved | Action::Rejected) {
            return;
        }
        for change in &edit.changes {
            if let Change::Message(message) = change {
                self.put_message(message.id, None);
            }
        }
    }

    /// What has happened since a change that undoing it would undo too.
    fn built_on(&self, change: &Change, before: &List, number: u64) -> Option<String> {
        if let Change::Settings(settings) = change {
            return (settings != self.list.settings())
                .then(|| "the settings have changed since".into());
        }
        let (id, state) = change.task()?;
        let spec = if let Change::Task(task) = change { Some(task) } else { before.task(id) };
        let Some((key, state)) = self.list.key(id).zip(state) else {
            let differs = self.list.key(id).is_some() != state.is_some();
            return differs.then(|| format!("{id} has been added or removed since"));
        };
        let now = &self.list[key];
        let is_placed = before.task(id).is_some() && was_moved(before, id, Some(state));
        let position = if is_placed { state.position } else { now.state.position };
        let then = restamped(State { position, ..state.clone() }, &now.state);
        if spec.is_none_or(|task| task.spec != now.spec) || then != *now.state {
            return Some(format!("{id} changed again in revision {}", now.state.revision));
        }
        let freed = state.status.frees_dependents()
            && before.task(id).is_some_and(|task| !task.state.status.frees_dependents());
        let has_begun = |other: &Key| {
            let state = &self.list[*other].state;
            state.revision > number
                && matches!(state.status, Status::InProgress | Status::Completed)
        };
        let follower = self.list.dependents(key).chain(self.list.parent(key)).find(has_begun);
        follower
            .filter(|_| freed)
            .map(|other| format!("{} has gone on from {id}", self.list.id(other)))
    }

    /// Makes each of these tasks what it was in `past`.
    fn revert(&mut self, past: &List, ids: &[Text], authority: Authority) -> Result<()> {
        let mut problems = Problems::default();
        let mut gone = Vec::new();
        for id in ids {
            let key = self.list.intern(id);
            match past.task(id) {
                Some(task) => drop(problems.note(self.revert_task(key, task, authority))),
                None => gone.extend(self.list.key(id)),
            }
        }
        gone.iter().for_each(|&key| self.report(key));
        problems.note(self.discard(&gone, authority));
        problems.finish()
    }

    fn revert_task(&mut self, key: Key, past: &Task, authority: Authority) -> Result<()> {
        let now = self.list.get(key).cloned();
        let state = match now.as_ref().map(|now| &now.state) {
            // The attempt that was running then has never stopped.
            Some(now)
                if now.runs.is_some()
                    && past.state.runs.is_some()
                    && now.attempt == past.state.attempt =>
            {
                let State { position, approved, .. } = *past.state;
                State { position, approved, ..State::clone(now) }
            }
            Some(now) if restamped(State::clone(&past.state), now) == **now => State::clone(now),
            now => {
                self.check_may_discard(key, authority)?;
                let attempt = past.state.attempt.max(self.list.last_attempt(&past.spec.id));
                let state = State { attempt, ..unclaimed(&past.state) };
                match now {
                    Some(now) => restamped(state, now),
                    None => state,
                }
            }
        };
        let task = Task { spec: past.spec.clone(), state: state.into() };
        if now.as_ref() != Some(&task) {
            self.put(key, Some(task));
            self.report(key);
        }
        Ok(())
    }

    /// A task that comes back may find its place in the plan taken.
    fn make_room_for(&mut self, id: &str) {
        let Some(key) = self.list.key(id) else { return };
        let position = self.list[key].state.position;
        let here = self.list.tasks_after(position - 1, |_| true).take(2);
        if here.filter(|&other| self.list[other].state.position == position).count() > 1 {
            self.place_after(key, position - 1);
        }
    }
}

impl List {
    /// Turns a list that was loaded for the purpose into the first revision of a new one, which
    /// saves building its indexes a second time.
    pub(crate) fn fork(
        &mut self,
        name: Text,
        identity: u64,
        at: Time,
        by: Option<Text>,
    ) -> Revision {
        let reason = Some(format!("from {} at revision {}", self.name(), self.revision()).into());
        for key in self.tasks().collect::<Vec<_>>() {
            if self.status(key) == Status::InProgress {
                let Task { spec, state } = self[key].clone();
                self.put(key, Some(Task { spec, state: unclaimed(&state).into() }));
            }
            self.stamp(key, |state| {
                (state.revision, state.prior_revision, state.completed_by) = (1, 0, None)
            });
        }
        self.put_settings(
            Settings { archived: false, shared: false, ..Settings::clone(self.settings()) }.into(),
        );
        self.begin_anew(name, identity, at);
        Revision { by, action: Action::Forked, reason, ..self.snapshot() }
    }
}

/// A task that was added or removed counts as moved.
fn was_moved(before: &List, id: &str, after: Option<&State>) -> bool {
    before.task(id).map(|task| task.state.position) != after.map(|state| state.position)
}

fn unclaimed(state: &State) -> State {
    let status = if state.status == Status::InProgress { Status::Pending } else { state.status };
    State { status, runs: None, completed_by: None, ..state.clone() }
}

/// With the other's marks of when it changed, and what never goes back of its records, so that the
/// two compare by substance.
fn restamped(mut state: State, other: &State) -> State {
    if state.records.is_some() || other.records.is_some() || state.status != other.status {
        state.carry_records_from(other);
    }
    let State { revision, prior_revision, updated_at, .. } = *other;
    State { revision, prior_revision, updated_at, ..state }
}
